"""The tutorial's commands and transcript, and the documentation samples that depend on them."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import dlx_chat
from dlx.cli import main
from dlx_dialogue import SYSTEM_ACT_TYPES
from support import ROOT, invoke_cli

SHORT_TRAINING_FLAGS = ["--set", "run.iterations=1", "--set", "run.train_dialogues=100"]


def read_code_blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.fixture(scope="module", autouse=True)
def tutorial_directory(tmp_path_factory):
    """Run the tutorial's commands in a temporary working directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory := tmp_path_factory.mktemp("tutorial"))
        for name in ("specs", "examples"):
            (directory / name).symlink_to(ROOT / name)
        for line in "".join(read_code_blocks("docs/tutorial.md", "sh")).splitlines():
            flags = SHORT_TRAINING_FLAGS if "slotnet" in line else []
            result = invoke_cli(*shlex.split(line)[1:], *flags)
            assert result.exit_code == 0, result.output
        yield


def test_transcript_equals_the_chat_output():
    (transcript,) = read_code_blocks("docs/tutorial.md", "text")
    lines = transcript.splitlines(keepends=True)
    user_input = "".join(line[2:] for line in lines if line.startswith("> "))
    arguments = shlex.split(read_code_blocks("docs/tutorial.md", "sh")[-1])[1:]

    result = CliRunner().invoke(main, arguments, input=user_input)

    assert result.stdout == "".join(line for line in lines if not line.startswith("> "))


def test_embedding_sample_prints_the_beliefs(capsys):
    (sample,) = read_code_blocks("docs/chat.md", "python")

    exec(sample, {})

    assert "'region': {'north': 0.6, 'south': 0.3}" in capsys.readouterr().out


def test_docs_list_every_system_act_type():
    page = (ROOT / "docs/chat.md").read_text(encoding="utf-8")
    section = page.partition("## System acts")[2].partition("\n## ")[0]
    first_cells = "".join(re.findall(r"^\| (`[^|]*)", section, re.MULTILINE))

    assert set(re.findall(r"`(\w+)`", first_cells)) == set(SYSTEM_ACT_TYPES)


def test_edited_domain_applies_to_a_run_only_through_an_override():
    (config,) = read_code_blocks("docs/catalogues.md", "toml")
    Path("domains/campsites/domain.toml").write_text(config)

    original = dlx_chat.load("runs/campsites").start()
    edited = dlx_chat.load("runs/campsites", {"simulator.domain": "domains/campsites"}).start()

    assert original.greeting.startswith("Hello!")
    assert edited.greeting.startswith("Welcome")
    assert str(edited.say("by the seaside").heard[0].act) == "inform(setting=coast)"
