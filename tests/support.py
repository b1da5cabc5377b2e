"""Specs and process helpers that several test modules share."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from click.testing import CliRunner

import dlx
from dlx.cli import main
from dlx.testing import Corridor, CorridorEncoder

ROOT = Path(__file__).parent.parent
SPECS = ROOT / "specs"
RAINBOW = SPECS / "rainbow_lap.toml"
HANDCRAFTED = SPECS / "handcrafted_lap.toml"

# Rainbow with all its components, small enough to train in under a second.
TINY_RAINBOW_OVERRIDES = {
    "simulator.domain": "cr",
    "policy.network": {"use": "dueling", "shared": [16], "value": [8], "advantage": [8]},
    "policy.head.atoms": 5,
    "policy.batch_size": 16,
    "policy.warm_up": 50,
    "replay.capacity": 300,
    "run.iterations": 3,
    "run.train_dialogues": 40,
    "run.test_dialogues": 30,
    "run.parallel": 10,
}

CORRIDOR = {
    "simulator": {"use": "corridor"},
    "encoder": {"use": "corridor"},
    "policy": {"use": "q-table"},
    "selector": {"use": "epsilon-greedy"},
    "run": {"iterations": 3, "train_dialogues": 50, "test_dialogues": 20},
}


class FakePlugins:
    @dlx.hookimpl
    def dlx_simulators(self):
        return {"corridor": Corridor}

    @dlx.hookimpl
    def dlx_state_encoders(self):
        return {"corridor": CorridorEncoder}


def load_corridor_spec(overrides=None, plugins=()):
    return dlx.load_spec(CORRIDOR, overrides, plugins=[FakePlugins(), *plugins])


def format_set_flags(overrides):
    def format_toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {format_toml(v)}" for key, v in value.items()) + "}"
        return json.dumps(value, default=str)

    return [
        part
        for key, value in overrides.items()
        for part in ("--set", f"{key}={format_toml(value)}")
    ]


def invoke_cli(*arguments):
    """Run a command in this process. An uncaught exception fails the test."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def spawn_cli(*arguments, **options):
    """Start a dlx command in a subprocess."""
    return spawn_python("-m", "dlx", *arguments, **options)


def spawn_python(*arguments, env=None, **options):
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def wait_for_process(process):
    output, _ = process.communicate(timeout=300)
    return process.returncode, output


def run_forked_script(script, *arguments):
    """Return the exit code and output of `python -c script`, without its start-up time.

    The process is forked from a server that has imported torch and numba. Its environment
    variables are those at the time of the first call.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["forkserver_preload"])
    with tempfile.NamedTemporaryFile("r") as output_file:
        process = context.Process(
            target=_execute_script, args=(script, [*map(str, arguments)], output_file.name)
        )
        process.start()
        process.join(300)
        process.kill()
        return process.exitcode, output_file.read()


def _execute_script(script, arguments, output_path):
    descriptor = os.open(output_path, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(descriptor, stream.fileno())
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv = ["-c", *arguments]
    exec(script, {"__name__": "__main__"})


def read_results(directory):
    """Return the summary and the metrics of a run, without wall-clock times."""
    texts = [(directory / "summary.json").read_text()]
    texts += (directory / "metrics.jsonl").read_text().splitlines()
    return [json.loads(text) | {"seconds": None} for text in texts]


def install_fake_distribution(directory, name, source, version="1.0"):
    """Write a distribution as pip would, and return the environment variables that expose it."""
    (directory / f"{name}.py").write_text(source)
    info = directory / f"{name}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (info / "entry_points.txt").write_text(f"[dlx]\n{name} = {name}\n")
    return {"PYTHONPATH": str(directory)}
