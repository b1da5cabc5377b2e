"""One run on several tasks of different sizes."""

import numpy as np
import pytest

import dlx
from dlx import testing
from dlx.training.collector import RolloutCollector
from dlx.training.mixture import MixtureSimulator
from support import SPECS, invoke_cli

SLOTNET = SPECS / "slotnet_lap.toml"
OVERRIDES = {
    "tasks": [{"domain": "cr"}, {"domain": "sfr", "environment": 6}],
    "policy.warm_up": 50,
    "policy.early_updates": 0,
    "run": {"iterations": 1, "train_dialogues": 40, "test_dialogues": 60, "parallel": 10},
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return dlx.run(SLOTNET, OVERRIDES, out=tmp_path_factory.mktemp("mixture"))


def test_mixture_passes_contract_checks():
    testing.check_spec(dlx.load_spec(SLOTNET, OVERRIDES), dialogues=16)


def test_result_has_metrics_of_each_task(result):
    rewards = [
        result.test[f"reward@domain={task}"] for task in ("cr,environment=3", "sfr,environment=6")
    ]

    assert min(rewards) < result.test["reward"] < max(rewards)
    assert dlx.evaluate(result.directory).test == result.test
    assert invoke_cli("eval", result.directory).output.count("\ntask    domain=") == 2


def test_padded_task_has_the_same_dialogues_as_the_single_task(result):
    def collect_rewards(overrides):
        trained = dlx.load_policy(result.directory, overrides)
        collector = RolloutCollector(trained.simulator, trained.encoder, trained.policy)
        even_seeds = np.arange(0, 100, 2, dtype=np.uint64)  # These select the first task.
        return collector.collect_rollout(even_seeds, trained.progress).metrics["reward"].tolist()

    expected = collect_rewards({"simulator.domain": "cr"})

    assert len(set(expected)) > 1
    assert collect_rewards({}) == expected


def test_override_of_the_simulator_reaches_every_task():
    spec = dlx.load_spec(SLOTNET, OVERRIDES | {"simulator.environment": 1})

    assert [task.environment for task in spec.tasks] == [1, 6]
    assert dlx.load_spec(spec.table).tasks == spec.tasks


def test_domain_specific_encoder_mixes_environments_but_not_domains(tmp_path):
    overrides = {"run": OVERRIDES["run"], "simulator.domain": "cr"}
    environments = {"tasks": [{"environment": 1}, {"environment": 3}]}

    result = dlx.run(SPECS / "enac_lap.toml", overrides | environments, out=tmp_path / "a")

    assert "success@environment=3" in result.test.means
    with pytest.raises(dlx.InputError, match="another meaning"):
        dlx.run(
            SPECS / "enac_lap.toml", overrides | {"tasks": OVERRIDES["tasks"]}, out=tmp_path / "b"
        )


def test_policy_that_reads_the_state_is_rejected():
    with pytest.raises(dlx.SpecError, match='"handcrafted" reads the state of one task'):
        dlx.load_spec(SPECS / "handcrafted_lap.toml", {"tasks": OVERRIDES["tasks"]})


def test_mixture_keeps_the_smallest_evaluation_batch_limit():
    limited = type("LimitedCorridor", (testing.Corridor,), {"max_batch_size": 7})()

    assert MixtureSimulator([testing.Corridor(), limited], ["a", "b"]).max_batch_size == 7
