"""Format migrations, spec comparison and CSV escaping."""

from pathlib import Path

import attrs
import pytest

import dlx
from dlx.storage import FileFormat, RunManifest, SweepManifest, TrialEntry, escape_csv_formula
from support import load_corridor_spec, read_results

THIRD_FORMAT = FileFormat(
    [lambda old: {"metres": old["km"] * 1000}, lambda old: {"length": {"m": old["metres"]}}]
)


@pytest.mark.parametrize(
    "document",
    [{"format": 1, "km": 2}, {"format": 2, "metres": 2000}, {"format": 3, "length": {"m": 2000}}],
)
def test_every_earlier_format_migrates_to_the_current_one(document):
    assert THIRD_FORMAT.migrate(document, "file") == {"format": 3, "length": {"m": 2000}}


@pytest.mark.parametrize(
    ("version", "message"),
    [(4, "has format 4"), (0, "cannot be 0"), (True, "cannot be true"), (None, "is missing")],
)
def test_invalid_format_version_is_rejected(version, message):
    with pytest.raises(dlx.InputError, match=f"file.*{message}"):
        THIRD_FORMAT.migrate({"format": version}, "file")


def make_selector_plugin(fields):
    options_class = attrs.make_class(
        "Options", fields, class_body={"build": lambda self, context: dlx.best_legal}
    )

    class SelectorPlugin:
        @dlx.hookimpl
        def dlx_action_selectors(self):
            return {"versioned": options_class}

    return SelectorPlugin()


def test_new_option_blocks_resume_only_if_it_differs_from_its_default(tmp_path):
    old_plugin = make_selector_plugin({})
    new_plugin = make_selector_plugin({"level": attrs.field(default=1, type=int)})
    overrides = {"selector.use": "versioned"}
    dlx.run(load_corridor_spec(overrides, [old_plugin]), out=tmp_path)
    expected = read_results(tmp_path)

    dlx.run(load_corridor_spec(overrides, [new_plugin]), out=tmp_path, resume=True)

    assert read_results(tmp_path) == expected
    changed_spec = load_corridor_spec(overrides | {"selector.level": 2}, [new_plugin])
    with pytest.raises(dlx.InputError, match=r"selector\.level: was 1, is now 2"):
        dlx.run(changed_spec, out=tmp_path, resume=True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"threads = {dlx.RunOptions().threads}\n", ""),
        ("[run]", '[replay]\nuse = "uniform"\n[run]'),
    ],
)
def test_missing_default_or_unused_replay_in_stored_spec_does_not_block_resume(old, new, tmp_path):
    expected = dlx.run(load_corridor_spec(), out=tmp_path)
    text = (tmp_path / "spec.toml").read_text()
    assert old in text
    (tmp_path / "spec.toml").write_text(text.replace(old, new))

    assert dlx.run(load_corridor_spec(), out=tmp_path, resume=True) == expected


def test_plugin_of_an_unused_stored_replay_does_not_block_resume(tmp_path):
    expected = dlx.run(load_corridor_spec(), out=tmp_path)
    with (tmp_path / "spec.toml").open("a") as file:
        file.write('[replay]\nuse = "prioritized"\n')
    manifest = RunManifest.read(tmp_path)
    attrs.evolve(manifest, plugins={**manifest.plugins, "prioritized": "0.1.0"}).write(tmp_path)

    assert dlx.run(load_corridor_spec(), out=tmp_path, resume=True) == expected


def test_sweep_manifest_round_trips(tmp_path):
    trial = TrialEntry("dqn", {"run.parallel": 4}, 1, Path("cells/dqn/seed-1"), is_done=True)
    manifest = SweepManifest("study", ["dqn"], {"run.parallel": [4]}, [trial])

    manifest.write(tmp_path)

    assert SweepManifest.read(tmp_path) == manifest


@pytest.mark.parametrize(
    ("text", "expected"),
    [("=1+1", "'=1+1"), (" @a", "' @a"), ("-1+2", "'-1+2"), ("-1.5", "-1.5"), ("a=b", "a=b")],
)
def test_only_formulas_are_escaped(text, expected):
    assert escape_csv_formula(text) == expected
