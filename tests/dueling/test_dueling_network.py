import pytest
import torch
from networks.references import (
    BATCH_SIZE,
    FEATURE_COUNT,
    OUTPUT_METHODS,
    Plain,
    assert_method_matches_dense,
    compute_dueling_outputs,
    create_network_spec,
)

from dlx_dueling.plugin import Dueling
from dlx_networks.mlp import Mlp


@pytest.mark.parametrize("action_output_size", [1, 3])
@pytest.mark.parametrize(
    "options",
    [Dueling(shared=(6,), value=(3,), advantage=(7,)), Dueling(inner=Mlp(hidden=(7,)))],
    ids=["two streams", "inner mlp"],
)
@pytest.mark.parametrize("method", OUTPUT_METHODS)
def test_lazy_outputs_match_dueling_equation(method, options, action_output_size):
    torch.manual_seed(0)
    network = options.build(create_network_spec(action_output_size))
    features = torch.randn(BATCH_SIZE, FEATURE_COUNT)

    dense = compute_dueling_outputs(network, features, action_output_size)

    assert_method_matches_dense(method, network(features), dense, network.parameters())


@pytest.mark.parametrize("state_values", [[], [-7, -8]], ids=["no state outputs", "state outputs"])
@pytest.mark.parametrize("inner", [None, Mlp(hidden=()), Plain()], ids=["none", "mlp", "plain"])
def test_q_is_value_plus_mean_centered_advantage(inner, state_values):
    # The advantages have mean 3. Subtracting their maximum instead would make the highest Q 10.
    advantages, value_outputs = [1, 2, 3, 6], [10, *state_values]
    options = Dueling(shared=(), value=(), advantage=(), inner=inner)
    network = options.build(create_network_spec(1, len(state_values)))
    biases = [advantages + value_outputs] if inner else [value_outputs, advantages]
    layers = [module for module in network.modules() if isinstance(module, torch.nn.Linear)]
    for layer, bias in zip(layers, biases, strict=True):
        layer.weight.data.zero_()
        layer.bias.data.copy_(torch.tensor(bias))

    outputs = network(torch.ones(1, FEATURE_COUNT))

    assert outputs.to_tensor().flatten().tolist() == [8, 9, 10, 13]
    if state_values:
        assert outputs.state_values().tolist() == [state_values]
    else:
        with pytest.raises(TypeError, match="has no state outputs"):
            outputs.state_values()


@pytest.mark.parametrize("method", OUTPUT_METHODS)
def test_scalar_outputs_are_the_same_without_gradients(method):
    torch.manual_seed(0)
    network = Dueling(inner=Mlp(hidden=())).build(create_network_spec(1))
    features = torch.randn(BATCH_SIZE, FEATURE_COUNT)
    arguments = [torch.arange(BATCH_SIZE) % 4] if "gather" in method else [torch.tensor([0.5])]
    arguments = [] if method == "to_tensor" else arguments

    with torch.no_grad():
        actual = getattr(network(features), method)(*arguments)

    torch.testing.assert_close(actual, getattr(network(features), method)(*arguments))


def test_equal_advantages_have_exactly_equal_scores():
    torch.manual_seed(0)
    network = Dueling(inner=Mlp(hidden=())).build(create_network_spec(1))
    for parameter in network.parameters():
        parameter.data[-2] = parameter.data[0]  # The last row is the value's.

    scores = network(torch.randn(100, FEATURE_COUNT)).compute_scores(torch.ones(1))

    assert torch.equal(scores[:, 0], scores[:, -1])
