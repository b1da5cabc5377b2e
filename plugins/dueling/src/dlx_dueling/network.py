"""Q = V + A - mean(A) (Wang et al., 2016, equation 9), for each of an action's W outputs.

V has W + S outputs. The last S are the state outputs that the caller's spec requests.
"""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dlx_dueling.plugin import Dueling
from dlx_networks.builder import build_network, build_with_pseudo_actions
from dlx_networks.device import is_array_compatible
from dlx_networks.layers import build_hidden_layers, build_output_stream
from dlx_networks.modes import mark_deterministic
from dlx_networks.outputs import ColumnOutputs, Outputs, to_outputs
from dlx_networks.spec import NetworkOptions, NetworkSpec

MAX_LINEAR_MAP_ACTION_COUNT = 128  # The size of `coefficients` is quadratic in A.


@attrs.frozen
class DuelingOutputs(Outputs):
    """Combines advantages with a value that is computed on demand, as an argmax ignores it."""

    advantages: Outputs
    compute_value_stream: Callable[[], Tensor]  # returns [B, W + S]
    state_output_size: int

    def to_tensor(self) -> Tensor:
        advantages = self.advantages.to_tensor()
        return self._compute_value()[:, None] + advantages - advantages.mean(dim=1, keepdim=True)

    def state_values(self) -> Tensor:
        if not self.state_output_size:
            return super().state_values()
        return self.compute_value_stream()[:, -self.state_output_size :]

    def gather_actions(self, actions: Tensor) -> Tensor:
        return self.advantages.gather_centered(actions) + self._compute_value()

    def compute_scores(self, weights: Tensor) -> Tensor:
        advantages = self.advantages.compute_scores(weights)  # [B, A]
        return advantages + (self._compute_value() @ weights - advantages.mean(dim=1))[:, None]

    def compute_unnormalized_scores(self, weights: Tensor) -> Tensor:
        return self.advantages.compute_unnormalized_scores(weights)

    def _compute_value(self) -> Tensor:
        """Return the [B, W] value term of Q."""
        outputs = self.compute_value_stream()
        return outputs[:, : -self.state_output_size] if self.state_output_size else outputs


@attrs.frozen
class ScalarDuelingOutputs(Outputs):
    """Q for W = 1 and S = 0, as one linear map, which takes the fewest torch operators."""

    columns: Tensor  # [B, A + 1] the advantages, and then the value
    coefficients: Tensor  # [A + 1, A + 1] of the columns in each Q, and then in V - mean(A)

    def to_tensor(self) -> Tensor:
        return self._apply(_compute_q_values).unsqueeze(2)

    def gather_actions(self, actions: Tensor) -> Tensor:
        return self._apply(_compute_action_q_values, actions)

    def compute_scores(self, weights: Tensor) -> Tensor:
        return self._apply(
            lambda columns, rows, scale: _compute_q_values(columns, rows) * scale, weights
        )

    def compute_unnormalized_scores(self, weights: Tensor) -> Tensor:
        return self._apply(lambda columns, _, scale: columns[:, :-1] * scale, weights)

    def _apply(self, function: Callable[..., Any], *arguments: Tensor) -> Tensor:
        """Call `function` on the two attributes and `arguments`, as numpy arrays if possible."""
        tensors = self.columns, self.coefficients, *arguments
        if is_array_compatible(self.columns) and not any(each.requires_grad for each in arguments):
            with np.errstate(all="ignore"):  # The learner reports divergence.
                return torch.from_numpy(function(*map(Tensor.numpy, tensors)))
        result: Tensor = function(*tensors)
        return result


def _compute_q_values(columns: Any, coefficients: Any) -> Any:
    # A product with all coefficients would round equal advantages to different values.
    return columns[:, :-1] + (columns * coefficients[-1]).sum(1, keepdims=True)


def _compute_action_q_values(columns: Any, coefficients: Any, actions: Any) -> Any:
    return (columns * coefficients[actions]).sum(1, keepdims=True)


class DuelingMlp(nn.Module):
    """Shared hidden layers, followed by a value stream and an advantage stream."""

    def __init__(self, options: Dueling, spec: NetworkSpec) -> None:
        super().__init__()
        self._state_output_size = spec.state_output_size
        shared_size = [spec.layout.size, *options.shared][-1]
        value_size = spec.action_output_size + spec.state_output_size
        advantage_spec = attrs.evolve(spec, state_output_size=0)
        # The attribute names are checkpoint keys.
        self.shared = build_hidden_layers(spec, spec.layout.size, options.shared)
        self.value = build_hidden_layers(spec, shared_size, options.value)
        self.value.append(spec.linear([shared_size, *options.value][-1], value_size))
        self.advantage = build_output_stream(advantage_spec, shared_size, options.advantage)

    @mark_deterministic
    def forward(self, features: Tensor) -> Outputs:
        hidden = self.shared(features)
        advantages = self.advantage(hidden)
        return DuelingOutputs(advantages, lambda: self.value(hidden), self._state_output_size)


class DuelingWrapper(nn.Module):
    """Uses another network's action outputs as advantages and its state outputs as the value."""

    coefficients: Tensor | None

    def __init__(self, inner: NetworkOptions, spec: NetworkSpec) -> None:
        super().__init__()
        self._state_output_size = spec.state_output_size
        value_size = spec.action_output_size + spec.state_output_size
        # Checkpoints of a nested dueling network store this value in its advantage stream.
        build_inner = build_with_pseudo_actions if isinstance(inner, Dueling) else build_network
        self.inner = build_inner(inner, attrs.evolve(spec, state_output_size=value_size))
        action_count, coefficients = len(spec.actions), None
        if value_size == 1 and action_count <= MAX_LINEAR_MAP_ACTION_COUNT:
            centering = torch.eye(action_count + 1, action_count) - 1 / action_count
            coefficients = functional.pad(centering, (0, 1), value=1)
        self.register_buffer("coefficients", coefficients, persistent=False)

    @mark_deterministic
    def forward(self, features: Tensor) -> Outputs:
        outputs = to_outputs(self.inner(features))
        if (coefficients := self.coefficients) is not None and isinstance(outputs, ColumnOutputs):
            return ScalarDuelingOutputs(outputs.columns, coefficients)
        return DuelingOutputs(outputs, outputs.state_values, self._state_output_size)
