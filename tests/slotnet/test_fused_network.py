"""The CPU fast path of the slot-shared network, against its torch operators."""

import pytest
import torch
from networks.references import assert_values_and_gradients_close

import dlx
from dlx_networks.spec import NetworkSpec
from dlx_slotnet.plugin import Slotnet

SLOT_COUNT, SLOT_SIZE = 4, 6


def create_network(options, *, is_padded=False):
    slot_actions = [(kind, f"slot{index}") for kind in "abc" for index in range(SLOT_COUNT)]
    pairs = [("first", None), *slot_actions[:-1], ("last", None)]  # One slot lacks an action.
    actions = [dlx.Action(f"{kind}_{slot}", kind, slot) for kind, slot in pairs]
    layout = dlx.Layout({"slots": (SLOT_COUNT, SLOT_SIZE), "general": (5,)}, is_padded=is_padded)
    spec = NetworkSpec(layout=layout, actions=actions, action_output_size=1, state_output_size=2)
    return options.build(spec)


def generate_features(*batch_shape):
    features = torch.randn(*batch_shape, SLOT_COUNT * SLOT_SIZE + 5).relu()
    slots = features[..., :-5].unflatten(-1, (SLOT_COUNT, SLOT_SIZE))
    slots[..., 1, :] = slots[..., 0, :]  # The maximum has ties.
    slots[..., ::2, 3, :] = 0  # padding
    return features


@pytest.mark.parametrize("is_padded", [False, True])
@pytest.mark.parametrize(
    "options", [Slotnet(), Slotnet(slot_units=5, summary=()), Slotnet(summary=(7, 70, 3))]
)
def test_outputs_and_gradients_equal_those_of_torch_operators(options, is_padded):
    torch.manual_seed(0)
    network, features = create_network(options, is_padded=is_padded), generate_features(70)

    actual, expected = network(features).columns, network.compute_columns(features)

    assert "Fused" in actual.grad_fn.name()
    with torch.no_grad():
        assert torch.equal(network(features).columns, actual)
    assert_values_and_gradients_close(actual, expected, network.parameters(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("feature_axis", [0, None])
def test_stacked_networks_equal_single_networks_under_vmap(feature_axis):
    torch.manual_seed(0)
    networks, features = [create_network(Slotnet()) for _ in range(2)], generate_features(2, 9)
    if feature_axis is None:
        features[1] = features[0]
    parameters, _ = torch.func.stack_module_state(networks)

    def compute_loss(parameters, features):
        return torch.func.functional_call(networks[0], parameters, features).columns.square().sum()

    arguments = parameters, features if feature_axis == 0 else features[0]
    losses = torch.func.vmap(compute_loss, (0, feature_axis))(*arguments)
    losses.sum().backward()
    inner_gradients = torch.func.vmap(torch.func.grad(compute_loss), (0, feature_axis))(*arguments)

    for index, network in enumerate(networks):
        loss = network.compute_columns(features[index]).square().sum()
        loss.backward()
        torch.testing.assert_close(losses[index], loss)
        for name, parameter in network.named_parameters():
            torch.testing.assert_close(parameters[name].grad[index], parameter.grad)
            torch.testing.assert_close(inner_gradients[name][index], parameter.grad)


def test_features_that_require_a_gradient_receive_it():
    features = generate_features(3).requires_grad_()

    create_network(Slotnet())(features).columns.sum().backward()

    assert features.grad.any()
