"""The assignment of trials to batches, and a sweep that is killed while it trains a batch."""

import pytest
from sweep.helpers import read_result_labels, read_result_rows, run_sweep

import dlx
import dlx_sweep
from dlx_sweep.batches import plan_batches
from dlx_sweep.plan import build_plan
from support import SPECS

DQN_FLAGS = [
    '--set=policy={use="dqn", network={use="mlp", hidden=[8]}, warm_up=0, batch_size=8}',
    "--set=replay=uniform",
    '--set=sweep.axes={"policy.learning_rate"=[0.01, 0.02]}',
    "--jobs=1",
    "--batch-runs=6",
]


def plan_sizes(spec_name, sweep, batch_runs=None, worker_count=2):
    """Return the size of each batch, with 0 for a trial that runs singly."""
    raw_spec = dlx.read_raw_spec(SPECS / f"{spec_name}.toml").merge_overrides({"sweep": sweep})
    batches = plan_batches(build_plan(raw_spec, {}).trials, batch_runs, worker_count)
    return [len(batch.trials) * batch.is_batched for batch in batches]


def test_environments_and_scalar_options_share_a_batch_but_domains_do_not():
    axes = {
        "simulator.domain": ["cr", "sfr"],
        "simulator.environment": [1, 2],
        "policy.discount": [0.8, 0.9],
    }

    assert plan_sizes("slotnet_lap", {"seeds": 3, "axes": axes}, batch_runs=5) == [4] * 6


@pytest.mark.parametrize(
    ("spec_name", "seed_count", "batch_runs", "expected"),
    [
        ("slotnet_lap", 10, None, [5, 5]),
        ("slotnet_lap", 4, None, [0] * 4),
        ("slotnet_lap", 10, 1, [0] * 10),
        ("rainbow_lap", 10, None, [0] * 10),
        ("rainbow_lap", 10, 10, [10]),
        ("handcrafted_lap", 10, 10, [0] * 10),
    ],
)
def test_batches_are_automatic_only_for_enough_small_networks(
    spec_name, seed_count, batch_runs, expected
):
    sweep = {"seeds": seed_count, "axes": {"simulator.domain": ["cr"]}}

    assert plan_sizes(spec_name, sweep, batch_runs) == expected


@pytest.mark.parametrize("batch_runs", [0, 257])
def test_batch_size_out_of_range_is_rejected(tmp_path, batch_runs):
    with pytest.raises(dlx.InputError, match=f"from 1 to 256, got {batch_runs}"):
        dlx_sweep.run(SPECS / "rainbow_paper.toml", out=tmp_path, batch_runs=batch_runs)


def test_batch_resumes_after_its_worker_is_killed(spec_factory, plugin_env_factory):
    spec, env = spec_factory("kill worker once"), plugin_env_factory()
    spec.write_text(spec.read_text().replace('axes = { "policy.step_size" = [0.1, 0.5] }', ""))

    assert run_sweep(spec, env, *DQN_FLAGS)[0] == 0

    assert not (spec.parent / "trigger").exists()
    assert read_result_labels(spec.parent / "out", "batch_runs") == [("6",)] * 6
    assert run_sweep(spec, env, *DQN_FLAGS, directory_name="reference")[0] == 0
    assert read_result_rows(spec.parent / "out") == read_result_rows(spec.parent / "reference")
