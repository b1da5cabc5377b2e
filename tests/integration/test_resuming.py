"""Resuming after SIGKILL, for each kind of learner, selector and simulator."""

import pytest

import dlx
from support import SPECS, TINY_RAINBOW_OVERRIDES, format_set_flags, read_results, run_forked_script

SHORT_RUN = {"run.iterations": 3, "run.train_dialogues": 40, "run.test_dialogues": 10}
SMALL_BATCH = {"policy.batch_size": 16, "policy.warm_up": 20}
OVERRIDES_BY_SPEC = {
    "slotnet_lap": SHORT_RUN | SMALL_BATCH | {"policy.early_updates": 20},
    "gp_sarsa_lap": SHORT_RUN,
    "enac_lap": SHORT_RUN,
    "ppo_lap": SHORT_RUN,
    "safe_on": SHORT_RUN,
    "safe/rainbow": TINY_RAINBOW_OVERRIDES
    | {"policy.linear.use": "noisy", "policy.returns.use": "n-step"},
    "cartpole": SHORT_RUN | SMALL_BATCH | {"run.train_dialogues": 4},
}
# The process is killed after it writes the checkpoint of iteration 2.
KILL_SCRIPT = """
import os, signal
from dlx.cli import main
from dlx.console import ConsoleObserver
ConsoleObserver.on_iteration = lambda _, i: i.number == 2 and os.kill(os.getpid(), signal.SIGKILL)
main()
"""


@pytest.mark.parametrize("name", OVERRIDES_BY_SPEC)
def test_resumed_run_has_the_same_results_as_an_uninterrupted_run(name, tmp_path):
    spec, overrides = SPECS / f"{name}.toml", OVERRIDES_BY_SPEC[name]
    command = ["run", spec, *format_set_flags(overrides), "--out", tmp_path / "killed"]

    exit_code, output = run_forked_script(KILL_SCRIPT, *command)
    assert exit_code == -9, output
    dlx.run(spec, overrides, out=tmp_path / "killed", resume=True)
    dlx.run(spec, overrides, out=tmp_path / "uninterrupted")

    assert read_results(tmp_path / "killed") == read_results(tmp_path / "uninterrupted")
