"""Sweeps on a Dask cluster that the tests start on loopback."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import types
from pathlib import Path

import distributed
import pytest
from sweep.helpers import (
    read_result_labels,
    read_result_rows,
    run_sweep,
)

import dlx
import dlx_sweep
from dlx import storage
from support import (
    HANDCRAFTED,
    RAINBOW,
    TINY_RAINBOW_OVERRIDES,
    format_set_flags,
    install_fake_distribution,
    invoke_cli,
    read_results,
    spawn_cli,
    wait_for_process,
)


def test_cluster_option_without_dask_names_missing_package(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "distributed", None)
    spec = tmp_path / "sweep.toml"
    spec.write_text(f"extends = '{HANDCRAFTED}'\nsweep.seeds = 1")

    with pytest.raises(dlx.InputError, match="distributed"):
        dlx_sweep.run(spec, out=tmp_path / "out", cluster=f"inproc://{tmp_path.name}")


@contextlib.contextmanager
def start_cluster(directory, env, worker_flags=("--nthreads", "2")):
    """Start a Dask scheduler and one worker, and yield the scheduler's address and process."""
    scheduler_file = directory / "scheduler.json"
    common_flags = ["--scheduler-file", scheduler_file, "--host", "127.0.0.1", "--no-dashboard"]
    common_flags += ["--dashboard-address", "127.0.0.1:0"]
    with contextlib.ExitStack() as stack:
        processes = []
        for command in (["scheduler", "--port", "0"], ["worker", *worker_flags]):
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *command, *common_flags],
                cwd=directory,
                env=os.environ | env | {"TMPDIR": str(directory)},
                stderr=subprocess.DEVNULL,
            )
            stack.enter_context(process)
            stack.callback(process.kill if "--no-nanny" in command else process.terminate)
            processes.append(process)
            while not (scheduler_file.exists() and scheduler_file.read_text().endswith("}")):
                assert process.poll() is None
                time.sleep(0.1)
        address = json.loads(scheduler_file.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(1, timeout=120)
        yield types.SimpleNamespace(address=address, scheduler=processes[0])


@pytest.fixture(scope="module")
def scheduler_address(tmp_path_factory, plugin_env_factory):
    with start_cluster(tmp_path_factory.mktemp("cluster"), plugin_env_factory()) as cluster:
        yield cluster.address


def test_local_and_cluster_trials_match_standalone_run(scheduler_address, tmp_path):
    spec = tmp_path / "two.toml"
    spec.write_text(f"extends = '{RAINBOW}'\nsweep.seeds = 2")
    standalone = dlx.run(
        RAINBOW, TINY_RAINBOW_OVERRIDES | {"run.seed": 2}, out=tmp_path / "standalone"
    )

    for directory_name, flags in [
        ("local", ["--jobs", 1]),
        ("remote", ["--cluster", scheduler_address]),
    ]:
        result = invoke_cli(
            "sweep",
            spec,
            "--out",
            tmp_path / directory_name,
            *format_set_flags(TINY_RAINBOW_OVERRIDES),
            *flags,
        )
        run_directory = tmp_path / directory_name / "cells/two/seed-2"

        assert result.exit_code == 0, result.output
        assert read_results(run_directory) == read_results(standalone.directory)
        assert dlx.evaluate(run_directory).test == standalone.test
        assert "replay" not in storage.RunDirectory(run_directory).load_checkpoint()["assembly"]
    # A run creates a lock file in its directory, so no lock file means that it ran elsewhere.
    assert not list((tmp_path / "remote/cells").rglob(".lock"))


def test_trial_is_retried_after_cluster_worker_is_killed(
    scheduler_address, spec_factory, plugin_env_factory, reference_rows
):
    spec, env = spec_factory("kill worker once"), plugin_env_factory()

    assert run_sweep(spec, env, "--cluster", scheduler_address)[0] == 0
    assert not (spec.parent / "trigger").exists()
    assert read_result_rows(spec.parent / "out") == reference_rows


@pytest.mark.parametrize(
    ("version", "rules", "expected_message"),
    [("2.0", "1", 'fake: was "2.0", is now "1.0"'), ("1.0", "2", 'rules: was "2", is now "1"')],
)
def test_trials_fail_on_worker_with_different_plugin_or_rules_version(
    version, rules, expected_message, scheduler_address, spec_factory, plugin_env_factory
):
    status, output = run_sweep(
        spec_factory(),
        plugin_env_factory(version) | {"FAKE_RULES_VERSION": rules},
        "--cluster",
        scheduler_address,
    )

    assert status == 1
    assert output.count(expected_message) == 6


def test_trial_error_names_plugin_missing_on_worker(
    scheduler_address, spec_factory, plugin_env_factory, tmp_path
):
    source = "import dlx\nfrom dlx.testing import CorridorEncoder\n"
    source += "class ExtraEncoder(CorridorEncoder): pass\n"
    source += "dlx_state_encoders = dlx.hookimpl(lambda: {'extra': ExtraEncoder})"
    env = plugin_env_factory()
    install_fake_distribution(Path(env["PYTHONPATH"]), "extra", source)

    _, output = run_sweep(
        spec_factory(), env, "--cluster", scheduler_address, "--set", "encoder.use=extra"
    )

    assert output.count('no encoder "extra" is installed') == 6


def test_trial_error_names_file_missing_on_worker(scheduler_address, real_domains, tmp_path):
    data = shutil.copytree(real_domains, tmp_path / "data")
    (tmp_path / "missing_data.toml").write_text(f"extends = '{HANDCRAFTED}'\nsweep.seeds = 1")

    result = dlx_sweep.run(
        tmp_path / "missing_data.toml",
        {"simulator.data": data},
        out=tmp_path / "out",
        cluster=scheduler_address,
        # The first callback comes after planning, which reads the data, and before any trial.
        progress_callback=lambda *_: shutil.rmtree(data, ignore_errors=True),
    )

    assert f"there is no file or directory {data}" in result.failures["missing_data seed=1"]


SINGLE_GROUP = ["--set", "policy.step_size=0.1"]


def test_trial_that_kills_its_cluster_worker_is_attempted_three_times(
    spec_factory, plugin_env_factory, tmp_path
):
    spec, env = spec_factory("kill worker always"), plugin_env_factory()

    with start_cluster(tmp_path, env) as cluster:
        status, output = run_sweep(spec, env, *SINGLE_GROUP, "--cluster", cluster.address)

    assert (tmp_path / "attempts").read_text().count("started") == 3
    assert status == 1
    assert output.count("the Dask worker died 3 times") == 1
    assert read_result_labels(tmp_path / "out", "seed") == [("1",), ("3",)]


def test_sweep_reports_and_ends_wait_after_last_worker_is_lost(
    spec_factory, plugin_env_factory, tmp_path
):
    spec, env = spec_factory("kill worker once"), plugin_env_factory()

    with start_cluster(tmp_path, env, ["--no-nanny"]) as cluster:
        flags = ["--cluster", cluster.address, "--worker-timeout", 2]
        status, output = run_sweep(spec, env, *flags)

    assert status == 1
    assert "has no worker. Waiting up to 2 s" in output
    assert f"error: the Dask scheduler at {cluster.address} has had no worker for 2 s" in output
    assert "Traceback" not in output


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_lost_scheduler_gives_one_message_and_keeps_finished_trials(
    signal_number, spec_factory, plugin_env_factory, tmp_path
):
    spec, env = spec_factory("block"), plugin_env_factory()

    with start_cluster(tmp_path, env, ["--no-nanny", "--nthreads", "1"]) as cluster:
        flags = ["--out", tmp_path / "out", "--cluster", cluster.address, *SINGLE_GROUP]
        process = spawn_cli("sweep", spec, *flags, env=env)
        first_line = process.stdout.readline()
        cluster.scheduler.send_signal(signal_number)
        status, output = wait_for_process(process)

    assert first_line.startswith("1/3")
    assert status == 1
    lines = [line for line in output.splitlines() if not line.startswith("2/3")]
    assert len(lines) == 1, output
    assert lines[0].startswith(
        f"error: lost the connection to the Dask scheduler at {cluster.address}"
    )
    assert read_result_labels(tmp_path / "out", "seed")
