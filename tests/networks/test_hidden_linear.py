"""The fast paths of `HiddenLinear`, against torch's linear layer."""

import pytest
import torch
from networks.references import assert_values_and_gradients_close
from torch.nn import functional

from dlx_networks import hidden_linear
from dlx_networks.hidden_linear import HiddenLinear
from dlx_networks.threads import limit_threads


def create_layer_and_inputs(input_density):
    torch.manual_seed(0)
    inputs = torch.randn(200, 150) * (torch.rand(200, 150) < input_density)
    return HiddenLinear(150, 170), inputs.requires_grad_()


@pytest.mark.parametrize("tile_multiplication_count", [2**20, 2**30])
@pytest.mark.parametrize("gradient_density", [0.1, 1.0])
@pytest.mark.parametrize("input_density", [0.1, 1.0])
def test_outputs_and_gradients_equal_those_of_torch(
    input_density, gradient_density, tile_multiplication_count, monkeypatch
):
    monkeypatch.setattr(hidden_linear, "TILE_MULTIPLICATION_COUNT", tile_multiplication_count)
    layer, inputs = create_layer_and_inputs(input_density)
    mask = torch.rand(200, 170) < gradient_density

    with limit_threads(3):
        actual, expected = layer(inputs), functional.linear(inputs, layer.weight, layer.bias)

        assert actual.grad_fn.name() == "_LinearBackward"
        assert_values_and_gradients_close(
            actual * mask, expected * mask, [inputs, *layer.parameters()], atol=1e-4, rtol=1e-4
        )


def test_second_derivative_equals_that_of_torch():
    layer, inputs = create_layer_and_inputs(0.1)

    actual, expected = (
        torch.autograd.grad(outputs.square().sum(), inputs, create_graph=True)[0]
        for outputs in (layer(inputs), functional.linear(inputs, layer.weight, layer.bias))
    )

    assert_values_and_gradients_close(actual, expected, layer.parameters(), atol=1e-3, rtol=1e-4)
