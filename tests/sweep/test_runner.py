"""Sweeps that run as subprocesses, with local workers."""

import os
import signal
import time

import pytest
from sweep.helpers import read_result_rows, run_sweep

from dlx import storage
from support import spawn_cli, wait_for_process

# Pauses a worker at its start until the test has sent its signal.
WORKER_START_SCRIPT = """
import pathlib, sys, time
if "--multiprocessing-fork" in sys.orig_argv:
    pathlib.Path(__file__).with_name("attempts").touch()
    while not pathlib.Path(__file__).with_name("signalled").exists():
        time.sleep(0.02)
"""


def test_repeated_sweep_runs_only_pending_trials(spec_factory, plugin_env_factory, reference_rows):
    spec, env = spec_factory(), plugin_env_factory()

    assert "4 trials run, 0 already done" in run_sweep(spec, env, "--set", "sweep.seeds=2")[1]
    listing = run_sweep(spec, env, "--dry-run")[1]
    assert (listing.count("done "), listing.count("to do")) == (4, 2)
    assert "2 trials run, 4 already done" in run_sweep(spec, env)[1]
    assert read_result_rows(spec.parent / "out") == reference_rows


@pytest.mark.parametrize(
    ("flags", "rules", "expected_diff"),
    [
        (["--set", "selector.start=0.9"], "1", "selector.start: was 0.3, is now 0.9"),
        ([], "2", 'rules: was "1", is now "2"'),
    ],
)
def test_stale_trials_are_rejected_unless_replace_is_set(
    flags, rules, expected_diff, finished_spec, plugin_env_factory
):
    spec, env = finished_spec, plugin_env_factory()
    original_rows = read_result_rows(spec.parent / "out")

    status, output = run_sweep(spec, env | {"FAKE_RULES_VERSION": rules}, *flags)

    assert (status, read_result_rows(spec.parent / "out")) == (2, original_rows)
    assert expected_diff in output
    assert (
        "6 trials run"
        in run_sweep(spec, env | {"FAKE_RULES_VERSION": rules}, *flags, "--replace")[1]
    )


@pytest.mark.parametrize("is_finished", [True, False])
def test_new_option_with_default_does_not_make_trials_stale(
    is_finished, spec_factory, plugin_env_factory, reference_rows
):
    spec = spec_factory(None if is_finished else "raise")
    run_sweep(spec, plugin_env_factory())
    (spec.parent / "trigger").unlink(missing_ok=True)
    upgraded_env = plugin_env_factory(simulator_field="added_option: int = 7")

    status, output = run_sweep(spec, upgraded_env)

    assert status == 0, output
    assert f"trials run, {6 if is_finished else 4} already done" in output
    assert read_result_rows(spec.parent / "out") == reference_rows


def test_new_option_with_non_default_value_makes_trials_stale(finished_spec, plugin_env_factory):
    spec = finished_spec
    upgraded_env = plugin_env_factory(simulator_field="added_option: int = 7")

    _, output = run_sweep(spec, upgraded_env, "--set", "simulator.added_option=8", "--dry-run")

    assert output.count("stale  ") == 6


@pytest.mark.parametrize(
    ("failure_mode", "expected_message"),
    [("raise", "ZeroDivisionError: injected failure"), ("kill worker always", "died 3 times")],
)
def test_failed_trial_does_not_abort_other_trials(
    failure_mode, expected_message, spec_factory, plugin_env_factory
):
    spec = spec_factory(failure_mode)

    status, output = run_sweep(spec, plugin_env_factory(), "--jobs", 2)

    assert status == 1
    assert output.count(expected_message) == 2
    assert "Traceback" not in output
    assert {row["seed"] for row in read_result_rows(spec.parent / "out")} == {"1", "3"}


def test_trial_is_retried_after_local_worker_is_killed(
    spec_factory, plugin_env_factory, reference_rows
):
    spec, env = spec_factory("kill worker once"), plugin_env_factory()

    assert run_sweep(spec, env)[0] == 0
    assert not (spec.parent / "trigger").exists()
    assert read_result_rows(spec.parent / "out") == reference_rows


def test_workers_exit_when_parent_is_killed_and_sweep_resumes(
    spec_factory, plugin_env_factory, reference_rows
):
    spec, env = spec_factory("kill parent"), plugin_env_factory()

    # The worker inherits stdout and blocks in signal.pause(), so EOF shows that it has exited.
    assert run_sweep(spec, env)[0] == -9
    assert "4 trials run, 2 already done" in run_sweep(spec, env)[1]
    assert read_result_rows(spec.parent / "out") == reference_rows


@pytest.mark.parametrize("moment", ["worker start", "training"])
def test_ctrl_c_prints_one_message(moment, spec_factory, plugin_env_factory, tmp_path):
    flags = ["--jobs", 1, "--out", tmp_path / "out", "--set", "run.seed=2"]
    spec = spec_factory("block")
    spec.write_text(spec.read_text().replace("observers = [", 'observers = ["tensorboard", '))
    env = plugin_env_factory()
    # The worker's interpreter imports this module, before it runs any of dlx.
    (tmp_path / "sitecustomize.py").write_text(WORKER_START_SCRIPT)
    if moment == "worker start":
        env["PYTHONPATH"] += f"{os.pathsep}{tmp_path}"
    process = spawn_cli(
        *("sweep", spec, *flags),
        env=env,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (tmp_path / "attempts").exists():
        assert process.poll() is None
        time.sleep(0.02)

    os.killpg(process.pid, signal.SIGINT)
    (tmp_path / "signalled").touch()

    status, output = wait_for_process(process)
    assert status == 1
    assert output == "error: interrupted. Repeat the command, for dlx run with --resume.\n"


def test_results_csv_escapes_formula_in_variant_name(spec_factory, plugin_env_factory):
    spec = spec_factory()
    run_sweep(spec, plugin_env_factory(), "--set", 'sweep.variants={ "=1+1" = {} }')

    assert read_result_rows(spec.parent / "out")[0]["variant"] == "'=1+1"


def test_output_directory_with_unrelated_files_is_rejected(spec_factory, plugin_env_factory):
    status, output = run_sweep(spec_factory(), plugin_env_factory(), directory_name=".")

    assert status == 2
    assert "neither an empty directory nor a sweep directory" in output


def test_locked_output_directory_is_rejected(spec_factory, plugin_env_factory):
    spec = spec_factory()

    with storage.lock_directory(spec.parent / "out"):
        status, output = run_sweep(spec, plugin_env_factory())

    assert status == 2
    assert "another process" in output
