"""A run directory under concurrent use, spec changes, crashes and corruption."""

import errno
import json
import os
import shutil
import signal

import pytest

import dlx
from dlx.storage import RunDirectory
from dlx.training import runner
from support import (
    RAINBOW,
    TINY_RAINBOW_OVERRIDES,
    FakePlugins,
    format_set_flags,
    invoke_cli,
    load_corridor_spec,
    read_results,
    run_forked_script,
    spawn_cli,
    wait_for_process,
)

CLI_SCRIPT = "from dlx.cli import main; main()"
FILE_SIZE_LIMIT_SCRIPT = f"""
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
{CLI_SCRIPT}
"""
# Runs the command line, and signals itself at the nth rename or flush to disk.
CRASH_SCRIPT = """
import os, sys
from dlx.cli import main
signal_number, remaining = map(int, sys.argv[1:3])
def count_calls(call):
    def call_counted(*arguments):
        global remaining
        remaining -= 1
        if remaining == 0:
            os.kill(os.getpid(), signal_number)
        return call(*arguments)
    return call_counted
os.fsync = count_calls(os.fsync)
main(sys.argv[3:])
"""


def build_run_arguments(output_directory):
    return ["run", RAINBOW, *format_set_flags(TINY_RAINBOW_OVERRIDES), "--out", output_directory]


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference_run")
    assert invoke_cli(*build_run_arguments(directory)).exit_code == 0
    return directory


def assert_resumes_to(directory, reference_run):
    assert invoke_cli(*build_run_arguments(directory), "--resume").exit_code == 0
    assert read_results(directory) == read_results(reference_run)
    weights = [
        RunDirectory(f).load_inference_state()["policy"]["network"]
        for f in (directory, reference_run)
    ]
    assert all((weights[0][name] == weights[1][name]).all() for name in weights[1])


# Flushes: the spec, the manifest, then metrics and a checkpoint per iteration, then the summary.
@pytest.mark.parametrize(
    ("signal_number", "flush_index"),
    [*((signal.SIGKILL, n) for n in (1, 2, 4, 5, 8, 9)), (signal.SIGINT, 6)],
)
def test_killed_run_resumes_to_identical_result(
    signal_number, flush_index, reference_run, tmp_path
):
    arguments = int(signal_number), flush_index, *build_run_arguments(tmp_path)

    exit_code, output = run_forked_script(CRASH_SCRIPT, *arguments)

    assert exit_code == (1 if signal_number == signal.SIGINT else -signal_number)
    assert "Traceback" not in output
    assert not (tmp_path / "summary.json").exists()
    assert_resumes_to(tmp_path, reference_run)


def test_mid_iteration_checkpoint_resumes_to_identical_result(reference_run, tmp_path, monkeypatch):
    class InterruptingObserver(dlx.Observer):
        rollout_count = 0

        def on_wave(self, dialogue_count):
            self.rollout_count += 1
            if self.rollout_count == 7:
                raise KeyboardInterrupt

    monkeypatch.setattr(runner, "CHECKPOINT_INTERVAL_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        dlx.run(RAINBOW, TINY_RAINBOW_OVERRIDES, out=tmp_path, observers=[InterruptingObserver()])

    assert RunDirectory(tmp_path).load_inference_state()["progress"]["dialogues"] % 40
    assert_resumes_to(tmp_path, reference_run)


def test_failed_write_leaves_resumable_directory(reference_run, tmp_path):
    status, output = run_forked_script(FILE_SIZE_LIMIT_SCRIPT, *build_run_arguments(tmp_path))

    assert status == 1
    assert f"cannot write to {tmp_path}: {os.strerror(errno.EFBIG)}" in output
    assert_resumes_to(tmp_path, reference_run)


@pytest.fixture(scope="module")
def subprocess_run(tmp_path_factory):
    """Return the directory and the piped output of a run with another hash seed than the test's."""
    directory = tmp_path_factory.mktemp("subprocess_run")
    env = {"PYTHONHASHSEED": "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"}
    status, output = wait_for_process(spawn_cli(*build_run_arguments(directory), env=env))
    assert status == 0, output
    return directory, output


def test_result_is_independent_of_python_hash_seed(reference_run, subprocess_run):
    directory, _ = subprocess_run

    assert read_results(directory) == read_results(reference_run)


def test_different_seed_changes_result(reference_run, tmp_path):
    invoke_cli(*build_run_arguments(tmp_path), "--seed", 1)

    assert read_results(tmp_path)[0]["train"] != read_results(reference_run)[0]["train"]


def test_non_finite_loss_stops_run_and_keeps_checkpoint(tmp_path):
    diverging = {**TINY_RAINBOW_OVERRIDES, "policy.learning_rate": 1e30, "policy.warm_up": 1200}

    result = invoke_cli("run", RAINBOW, *format_set_flags(diverging), "--out", tmp_path)

    assert result.exit_code == 1
    assert "not finite" in result.output
    assert dlx.evaluate(tmp_path).test.dialogues == 30


def test_existing_run_is_not_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = dlx.run(load_corridor_spec()), dlx.run(load_corridor_spec())

    assert (first.directory.name, second.directory.name) == ("run-seed0", "run-seed0-2")
    assert dlx.run(load_corridor_spec(), resume=True).directory == second.directory
    with pytest.raises(dlx.InputError, match="already holds a run"):
        dlx.run(load_corridor_spec(), out=first.directory)


def test_directory_with_unrelated_files_is_rejected_unchanged(tmp_path):
    (tmp_path / "spec.toml").write_text("mine = true")

    with pytest.raises(dlx.InputError, match="not a run"):
        dlx.run(load_corridor_spec(), out=tmp_path, resume=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine = true"]


def test_second_process_cannot_lock_run_directory(tmp_path):
    results = []

    class ConcurrentRunObserver(dlx.Observer):
        def on_start(self, *_):
            results.append(
                run_forked_script(CLI_SCRIPT, *build_run_arguments(tmp_path), "--resume")
            )

    dlx.run(RAINBOW, TINY_RAINBOW_OVERRIDES, out=tmp_path, observers=[ConcurrentRunObserver()])

    assert results[0][0] == 2
    assert "another process" in results[0][1]


def test_resume_with_changed_spec_reports_diff(tmp_path):
    dlx.run(load_corridor_spec(), out=tmp_path)

    with pytest.raises(dlx.InputError, match=r"selector\.start: was 0\.3, is now 0\.5"):
        dlx.run(load_corridor_spec({"selector.start": 0.5}), out=tmp_path, resume=True)


@pytest.mark.parametrize(
    ("file", "corrupt_content", "message"),
    [
        ("checkpoint.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        ("checkpoint.safetensors", lambda data: data[:100], "corrupt"),
        ("run.json", lambda data: b"[]", "corrupt"),
        ("run.json", lambda data: data.replace(b'"format": 2', b'"format": 7'), "format 7"),
        ("spec.toml", lambda data: data[:-3] + b"[", "not valid TOML"),
    ],
)
def test_corrupt_file_is_reported(file, corrupt_content, message, tmp_path):
    dlx.run(load_corridor_spec(), out=tmp_path)
    (tmp_path / file).write_bytes(corrupt_content((tmp_path / file).read_bytes()))

    with pytest.raises(dlx.InputError, match=message):
        dlx.evaluate(tmp_path, plugins=[FakePlugins()])


def test_stored_iteration_count_of_another_type_is_reported_on_resume(tmp_path):
    dlx.run(load_corridor_spec(), out=tmp_path)
    spec_file = tmp_path / "spec.toml"
    spec_file.write_text(spec_file.read_text().replace("iterations = 3", "iterations = []"))

    with pytest.raises(dlx.InputError, match=r"spec\.toml is corrupt: run\.iterations"):
        dlx.run(load_corridor_spec(), out=tmp_path, resume=True)


@pytest.mark.parametrize("key", ["dialogues", "updates"])
@pytest.mark.parametrize("value", [10**400, "1", [1]], ids=["overflow", "string", "list"])
def test_metric_that_is_not_a_float_is_reported(key, value, reference_run, tmp_path):
    directory = RunDirectory(shutil.copytree(reference_run, tmp_path / "run"))
    rows = directory.read_metrics()
    rows[1][key] = value
    directory.metrics_file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))

    with pytest.raises(dlx.InputError, match="line 2 is not the metrics"):
        directory.read_metrics()


def test_moved_run_reproduces_last_evaluation(reference_run, tmp_path):
    moved = shutil.copytree(reference_run, tmp_path / "moved")
    summary = json.loads((moved / "summary.json").read_text())

    printed = json.loads(invoke_cli("eval", moved, "--json").output)

    assert summary["format"] == 2
    reasons = ("user_bye", "user_gave_up", "user_out_of_patience", "system_bye", "max_turns")
    termination_metrics = {f"ended_{reason}" for reason in reasons}
    assert set(summary["train"]) == {
        "dialogues",
        "reward",
        "success",
        "turns",
        *termination_metrics,
    }
    assert {key: printed[key] for key in summary["test"]} == summary["test"]


def test_evaluation_rejects_weights_of_another_domain(reference_run):
    result = invoke_cli("eval", reference_run, "--set", "simulator.domain=lap")

    assert result.exit_code == 2
    assert "does not fit" in result.output


def test_eval_show_prints_transcripts(reference_run):
    output = invoke_cli("eval", reference_run, "--show", 2).output

    assert output.count("system  hello()") == output.count("  end     ") == 2


def test_piped_output_has_no_progress_bar_or_escape_codes(subprocess_run):
    _, output = subprocess_run

    assert output.count("trained on") == 3
    assert "generated stand-in (cr)" in output
    assert not {"\r", "\x1b", "|"} & set(output)
