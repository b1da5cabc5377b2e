"""Hidden layers and the output layer, from which networks are composed."""

import itertools
from collections.abc import Sequence

import attrs
import torch
from torch import Tensor, nn
from torch.nn import functional

from dlx_networks.action_linear import apply_action_linear
from dlx_networks.device import is_plain_cpu_tensor
from dlx_networks.hidden_linear import HiddenLinear
from dlx_networks.modes import mark_deterministic
from dlx_networks.outputs import DenseOutputs, Outputs, split_outputs
from dlx_networks.spec import NetworkSpec


def build_hidden_layers(
    spec: NetworkSpec, input_size: int, hidden_sizes: Sequence[int]
) -> nn.Sequential:
    """Build linear layers, each followed by a ReLU.

    Args:
        spec: Supplies the linear layer factory.
        input_size: Number of inputs of the first layer.
        hidden_sizes: Units per layer. With none, the result is the identity.
    """
    layers, linear = nn.Sequential(), HiddenLinear if spec.linear is nn.Linear else spec.linear
    for layer_sizes in itertools.pairwise([input_size, *hidden_sizes]):
        layers.extend([linear(*layer_sizes), nn.ReLU(inplace=True)])
    return layers


def build_output_stream(
    spec: NetworkSpec, input_size: int, hidden_sizes: Sequence[int]
) -> nn.Sequential:
    """Build hidden layers followed by an `OutputLayer`.

    Args:
        spec: Supplies the output sizes and the linear layer factory.
        input_size: Number of inputs of the first layer.
        hidden_sizes: Units per hidden layer.
    """
    # The order of creation determines the seeded initial parameters: the output layer is first.
    output_layer = OutputLayer(spec, [input_size, *hidden_sizes][-1])
    return build_hidden_layers(spec, input_size, hidden_sizes).append(output_layer)


class OutputLayer(nn.Module):
    """A linear layer from [B, H] activations to [B, A, W] action and [B, S] state outputs.

    For W > 1 it holds most of a network's parameters. Without state outputs, it then returns
    `LazyLinearOutputs`, which skip nearly all of the matrix product.

    Args:
        spec: Supplies A, W, S and the linear layer factory.
        input_size: H.
    """

    def __init__(self, spec: NetworkSpec, input_size: int) -> None:
        super().__init__()
        self._action_shape = len(spec.actions), spec.action_output_size
        self._has_state_outputs = spec.state_output_size > 0
        output_size = len(spec.actions) * spec.action_output_size + spec.state_output_size
        self.linear = spec.linear(input_size, output_size)

    @mark_deterministic
    def forward(self, hidden: Tensor) -> Outputs:
        shape = self._action_shape
        if self._has_state_outputs:
            return split_outputs(self.linear(hidden), shape)
        if shape[1] == 1:
            return DenseOutputs(self.linear(hidden)[:, :, None])
        weight, bias = self.linear.weight, self.linear.bias
        return LazyLinearOutputs(hidden, weight.view(*shape, -1), bias.view(shape))


@attrs.frozen
class LazyLinearOutputs(Outputs):
    """Outputs of a linear layer that select or reduce its weights before the matrix product."""

    hidden: Tensor  # [B, H]
    weight: Tensor  # [A, W, H]
    bias: Tensor  # [A, W]

    def to_tensor(self) -> Tensor:
        flat = functional.linear(self.hidden, self.weight.flatten(end_dim=1), self.bias.flatten())
        return flat.view(-1, *self.bias.shape)

    def gather_actions(self, actions: Tensor) -> Tensor:
        return self._gather(actions, centered=False)

    def gather_centered(self, actions: Tensor) -> Tensor:
        return self._gather(actions, centered=True)

    def _gather(self, actions: Tensor, *, centered: bool) -> Tensor:
        hidden, weight, bias = self.hidden, self.weight, self.bias
        if is_plain_cpu_tensor(weight):
            return apply_action_linear(hidden, weight, bias, actions, centered=centered)
        # On a GPU, the full product is faster than a gather of the weights, and a weighted sum
        # has a cheaper backward pass than indexing.
        is_selected = actions[:, None] == torch.arange(len(bias), device=actions.device)
        coefficients = is_selected.to(bias.dtype) - centered / len(bias)  # [B, A]
        products = functional.linear(hidden, weight.flatten(end_dim=1)).view(-1, *bias.shape)
        return (products * coefficients[:, :, None]).sum(dim=1) + coefficients @ bias

    def compute_scores(self, weights: Tensor) -> Tensor:
        # Casting `self.weight` to a lower precision would cost more than it saves.
        with torch.autocast(self.hidden.device.type, enabled=False):
            weight, bias = weights @ self.weight, self.bias @ weights  # [A, H], [A]
        return functional.linear(self.hidden, weight, bias)
