import shutil

import pytest
from sweep.helpers import read_result_rows, run_sweep

from support import install_fake_distribution

# The corridor simulator, with faults that a trigger file or an environment variable enables.
FAKE_PLUGIN_SOURCE = """
import os, pathlib, signal, attrs, dlx
from dlx.testing import Corridor, CorridorEncoder

@attrs.frozen
class VersionedCorridor(Corridor):
    # added option
    @property
    def provenance(self):
        return {"data": "generated", "rules": os.environ.get("FAKE_RULES_VERSION", "1")}

@attrs.frozen
class FailingObserver(dlx.Observer):
    trigger_directory: pathlib.Path
    failure_mode: str

    def build(self, context):
        return self if context.run.seed == 2 else dlx.Observer()

    def on_start(self, directory, run, progress, iteration_count):
        with (self.trigger_directory / "attempts").open("a") as file:
            file.write("started\\n")
        self.inject_failure(iteration_count)  # A resumed trial fails again.

    def on_iteration(self, iteration):
        self.inject_failure(iteration.number)

    def inject_failure(self, iteration_count):
        trigger_file = self.trigger_directory / "trigger"
        if iteration_count < 2 or not trigger_file.exists():
            return
        if self.failure_mode == "raise":
            raise ZeroDivisionError("injected failure")
        if self.failure_mode == "block":
            signal.pause()
        if self.failure_mode != "kill worker always":
            trigger_file.unlink()
        pid = os.getppid() if self.failure_mode == "kill parent" else os.getpid()
        os.kill(pid, signal.SIGKILL)
        signal.pause()

@dlx.hookimpl
def dlx_simulators(): return {"corridor": VersionedCorridor}
@dlx.hookimpl
def dlx_state_encoders(): return {"corridor": CorridorEncoder}
@dlx.hookimpl
def dlx_observers(): return {"failing": FailingObserver}
"""

SWEEP_TEMPLATE = """
simulator = "corridor"
encoder = "corridor"
policy = "q-table"
selector = "epsilon-greedy"
observers = [{{ use = "failing", trigger_directory = ".", failure_mode = "{failure_mode}" }}]
run = {{ iterations = 3, train_dialogues = 20, test_dialogues = 10 }}

[sweep]
seeds = 3
axes = {{ "policy.step_size" = [0.1, 0.5] }}
"""


@pytest.fixture(scope="session")
def plugin_env_factory(tmp_path_factory):
    """Return a function that installs the fake plugin and returns the environment to import it."""

    def install_plugin(version="1.0", simulator_field=""):
        source = FAKE_PLUGIN_SOURCE.replace("# added option", simulator_field)
        env = install_fake_distribution(tmp_path_factory.mktemp("site"), "fake", source, version)
        return env | {"OPENBLAS_NUM_THREADS": "1"}  # Starting more is a third of the start-up time.

    return install_plugin


@pytest.fixture
def spec_factory(tmp_path):
    """Return a function that writes a sweep of six trials; seed 2 fails with `failure_mode`."""

    def write_spec(failure_mode=None):
        (tmp_path / "sweep.toml").write_text(SWEEP_TEMPLATE.format(failure_mode=failure_mode))
        if failure_mode:
            (tmp_path / "trigger").touch()
        return tmp_path / "sweep.toml"

    return write_spec


@pytest.fixture(scope="session")
def reference_directory(tmp_path_factory, plugin_env_factory):
    """Return the output of the sweep of `spec_factory` without failures."""
    spec = tmp_path_factory.mktemp("reference") / "sweep.toml"
    spec.write_text(SWEEP_TEMPLATE.format(failure_mode=None))
    assert run_sweep(spec, plugin_env_factory())[0] == 0
    return spec.parent / "out"


@pytest.fixture
def reference_rows(reference_directory):
    rows = read_result_rows(reference_directory)
    assert len(rows) == 6 * 3
    return rows


@pytest.fixture
def finished_spec(spec_factory, reference_directory, tmp_path):
    """Return the spec of `spec_factory`, whose directory `out` holds all six trials."""
    shutil.copytree(reference_directory, tmp_path / "out")
    return spec_factory()
