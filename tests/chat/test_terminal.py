import subprocess

from chat.campsites import SCRIPT, collect_reply_texts
from click.testing import CliRunner

from dlx.cli import main
from support import invoke_cli, spawn_cli


def test_piped_reply_is_flushed_before_the_next_line_is_read(run_directory, agent):
    lines = [*SCRIPT, "", "north"]
    environment = {"PYTHONUNBUFFERED": ""}
    with spawn_cli("chat", run_directory, stdin=subprocess.PIPE, env=environment) as process:
        actual = [process.stdout.readline()]
        for line in lines:
            print(line, file=process.stdin, flush=True)
            actual.append(process.stdout.readline())
        process.stdin.close()
        assert process.stdout.read() == ""

    conversation = agent.start()
    expected = [conversation.greeting, *collect_reply_texts(conversation, lines)]
    assert actual == [f"{text}\n" for text in expected]
    assert process.returncode == 0


def test_explain_writes_to_stderr_and_invalid_bytes_get_a_reply(run_directory):
    arguments = ["chat", str(run_directory), "--explain"]

    result = CliRunner().invoke(main, arguments, input=b"north\n\xff\x00\n")

    assert len(result.stdout.splitlines()) == 3
    assert "belief  region: north 0.77" in result.stderr
    assert "values  confirm_region 1.00" in result.stderr


def test_unknown_nlg_is_reported_by_key_with_a_suggestion(run_directory):
    result = invoke_cli("chat", run_directory, "--set", "wording.use=template")

    assert result.exit_code == 2
    assert '\n  wording.use: no wording "template" is installed. Did you' in result.stderr


def test_directory_without_a_run_is_rejected(tmp_path):
    assert invoke_cli("chat", tmp_path).exit_code == 2
