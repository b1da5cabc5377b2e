"""The slot-shared network, and transfer between domains."""

import pytest
import torch

import dlx
from dlx import testing
from dlx.training.trainer import Trainer
from dlx_agenda.plugin import Agenda
from dlx_networks.spec import NetworkSpec
from dlx_slotnet.features import GlobalFeatures, SlotFeatures
from dlx_slotnet.plugin import Slotnet, Slots
from support import HANDCRAFTED, SPECS, invoke_cli

SLOTNET = SPECS / "slotnet_lap.toml"
FAST_OVERRIDES = {"policy.early_updates": 10, "policy.batch_size": 16, "policy.warm_up": 20}


def test_network_is_equivariant_to_slot_permutation():
    simulator = Agenda(domain="sfr").build(dlx.Context())
    layout = Slots().build(dlx.Context(simulator=simulator)).layout
    torch.manual_seed(0)
    spec = NetworkSpec(layout=layout, actions=simulator.actions, action_output_size=2)
    network = Slotnet().build(spec)
    slot_features = torch.rand(4, 6, SlotFeatures.size)
    global_features = torch.rand(4, GlobalFeatures.size)

    outputs, swapped = (
        network(torch.cat([slot_features[:, order].flatten(1), global_features], dim=1))
        for order in ([0, 1, 2, 3, 4, 5], [1, 0, 2, 3, 4, 5])
    )

    assert not torch.allclose(outputs[:, :3], outputs[:, 3:6])
    torch.testing.assert_close(swapped, outputs[:, [3, 4, 5, 0, 1, 2, *range(6, 25)]])


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"policy.network": {"use": "slotnet"}, "policy.head": {"use": "quantile", "atoms": 4}},
        {"policy.linear.use": "noisy", "policy.head": {"use": "categorical", "high": 1.0}},
        {"replay.use": "prioritized", "policy.returns.use": "n-step"},
    ],
)
def test_combinations_with_other_methods_satisfy_the_contracts(overrides):
    testing.check_spec(dlx.load_spec(SLOTNET, FAST_OVERRIDES | overrides), dialogues=16)


def test_network_is_rejected_without_the_slots_encoder():
    result = invoke_cli("check", SLOTNET, "--set", "encoder.use=belief")

    assert (result.exit_code, "features by slot" in result.stderr) == (2, True)


def test_prefix_of_a_long_run_equals_a_short_run(tmp_path):
    short_run = {"run.iterations": 1, "run.train_dialogues": 40, "run.test_dialogues": 50}
    trainer = Trainer(dlx.load_spec(SLOTNET, FAST_OVERRIDES))
    for _ in range(2):
        trainer.train(20)

    assert trainer.evaluate(50) == dlx.run(SLOTNET, FAST_OVERRIDES | short_run, out=tmp_path).test


@pytest.fixture(scope="module")
def trained_run(tmp_path_factory):
    overrides = {"simulator.domain": "sfr", "run.iterations": 1, "run.train_dialogues": 600}
    return dlx.run(SLOTNET, overrides, out=tmp_path_factory.mktemp("sfr")).directory


@pytest.mark.parametrize("domain", ["sfr", "cr"])
def test_trained_policy_beats_handcrafted_in_and_out_of_domain(trained_run, domain, tmp_path):
    overrides = {"simulator.domain": domain, "run.test_dialogues": 3000}

    baseline = dlx.run(HANDCRAFTED, overrides, out=tmp_path).test

    assert dlx.evaluate(trained_run, overrides).test["reward"] > baseline["reward"]


def test_start_from_loads_weights_of_another_domain(trained_run, tmp_path):
    overrides = {"simulator.domain": "cr", "run.test_dialogues": 200}
    no_training = {"run.iterations": 1, "run.train_dialogues": 0, "policy.start_from": trained_run}

    result = dlx.run(SLOTNET, overrides | no_training, out=tmp_path)

    assert result.test == dlx.evaluate(trained_run, overrides).test


def test_trained_policy_serves_as_safe_source_on_another_domain(trained_run, tmp_path):
    selector = {"use": "safe-transfer", "source": {"use": "trained", "run": str(trained_run)}}
    overrides = {"simulator.domain": "cr", "selector": selector | {"transfer_end": 0.95}}
    overrides |= {"run.iterations": 1, "run.train_dialogues": 100, "run.test_dialogues": 1}

    assert dlx.run(SLOTNET, FAST_OVERRIDES | overrides, out=tmp_path).train["success"] > 0.85
