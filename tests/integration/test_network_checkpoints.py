"""Checkpoint keys of the networks. Renaming or reordering a parameter breaks stored runs."""

import pytest
from dqn.factories import load_small_spec

import dlx
from dlx.training.trainer import Trainer
from support import SPECS

MLP = {"use": "mlp", "hidden": [4]}
DUELING = {"use": "dueling", "shared": [4], "value": [5], "advantage": [6]}
SLOTNET = {"use": "slotnet", "slot_units": 4, "summary": [5, 6]}

# Each layer's name and output size, in order, for the 16 actions of CR and 2 outputs per action.
LAYERS = {
    "mlp": (MLP, {"0": 4, "2.linear": 32}),
    "dueling": (
        DUELING,
        {"shared.0": 4, "value.0": 5, "value.2": 2, "advantage.0": 6, "advantage.2.linear": 32},
    ),
    "slotnet": (
        SLOTNET,
        {
            "code.0": 4,
            "summary.0": 5,
            "summary.2": 6,
            "gate": 4,
            "slot_actions": 6,
            "all_kinds": 20,
        },
    ),
    "dueling mlp": ({"use": "dueling", "inner": MLP}, {"inner.0": 4, "inner.2.linear": 34}),
    "dueling slotnet": (
        {"use": "dueling", "inner": SLOTNET},
        {
            "inner.code.0": 4,
            "inner.summary.0": 5,
            "inner.summary.2": 6,
            "inner.gate": 4,
            "inner.slot_actions": 6,
            "inner.all_kinds": 22,
        },
    ),
    "nested dueling": (
        {"use": "dueling", "inner": DUELING},
        {
            "inner.shared.0": 4,
            "inner.value.0": 5,
            "inner.value.2": 2,
            "inner.advantage.0": 6,
            "inner.advantage.2.linear": 34,
        },
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_network_tensor_names_order_and_output_sizes_are_stable(name):
    network, output_sizes = LAYERS[name]
    overrides = {"policy.network": network, "policy.head": {"use": "quantile", "atoms": 2}}
    task_overrides = {"simulator.domain": "cr", "encoder.use": "slots"}
    spec = dlx.load_spec(SPECS / "dqn_lap.toml", overrides | task_overrides)

    arrays = Trainer(spec).components.policy.save()["network"]

    assert [(key, len(array)) for key, array in arrays.items()] == [
        (f"{layer}.{parameter}", output_size)
        for layer, output_size in output_sizes.items()
        for parameter in ("weight", "bias")
    ]


def test_noisy_tensor_names_and_training_state_keys_are_stable():
    spec = load_small_spec(["noisy", "prioritized"], {"policy.network.hidden": []})

    state = Trainer(spec).save()

    training = state["policy"]["training"]
    assert set(state["replay"]) == {"ring", "priorities", "highest"}
    assert set(training) == {"other_network", "optimizer", "updates", "updates_due"}
    assert list(state["policy"]["network"]) == [
        "0.linear.parametrizations.weight.original",
        "0.linear.parametrizations.weight.0.scale",
        "0.linear.parametrizations.bias.original",
        "0.linear.parametrizations.bias.0.scale",
    ]
    assert set(training["optimizer"]) == {
        f"{group}.{index}" for group in ("mean", "square", "step") for index in range(4)
    }
