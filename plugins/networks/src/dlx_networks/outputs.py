"""Lazily evaluated network outputs: [B, A, W] per action and, optionally, [B, S] per state."""

import abc
import functools
import math
from collections.abc import Sequence

import attrs
from torch import Tensor


class Outputs(abc.ABC):
    """The result of a forward pass, of which a learner usually needs only a part.

    A subclass implements `to_tensor`, and `state_values` if it has state outputs. It overrides
    the other methods where it can avoid computing the full tensor.
    """

    @abc.abstractmethod
    def to_tensor(self) -> Tensor:
        """Return the [B, A, W] outputs of all actions."""

    def state_values(self) -> Tensor:
        """Return the [B, S] outputs that depend on the state only, such as a critic's value."""
        raise TypeError(
            f"{type(self).__name__} has no state outputs. Build the network with "
            "dlx_networks.builder.build_network and a state_output_size of at least 1."
        )

    def gather_actions(self, actions: Tensor) -> Tensor:
        """Return the [B, W] outputs of one action per state.

        Args:
            actions: [B] action indices.
        """
        outputs = self.to_tensor()
        return outputs.gather(1, actions.view(-1, 1, 1).expand(-1, 1, outputs.shape[2])).squeeze(1)

    def gather_centered(self, actions: Tensor) -> Tensor:
        """Return the [B, W] outputs of one action per state, minus the mean over all actions.

        Args:
            actions: [B] action indices.
        """
        outputs = self.to_tensor()
        return DenseOutputs(outputs).gather_actions(actions) - outputs.mean(dim=1)

    def compute_scores(self, weights: Tensor) -> Tensor:
        """Return the [B, A] weighted sums of each action's outputs.

        Args:
            weights: [W] weights of the sum.
        """
        return self.to_tensor() @ weights

    def compute_unnormalized_scores(self, weights: Tensor) -> Tensor:
        """Return `compute_scores(weights)` up to an additive constant per state, for an argmax.

        Args:
            weights: [W] weights of the sum.
        """
        return self.compute_scores(weights)


@attrs.frozen
class DenseOutputs(Outputs):
    """Outputs that are already computed in full."""

    action_outputs: Tensor  # [B, A, W]
    state_outputs: Tensor | None = None  # [B, S]

    def to_tensor(self) -> Tensor:
        return self.action_outputs

    def state_values(self) -> Tensor:
        return super().state_values() if self.state_outputs is None else self.state_outputs


@attrs.frozen
class ColumnOutputs(Outputs):
    """Action outputs followed by state outputs, as the columns of one tensor."""

    columns: Tensor  # [B, A * W + S]
    action_shape: tuple[int, int]  # (A, W)

    @functools.cached_property
    def _parts(self) -> Sequence[Tensor]:
        action_column_count = math.prod(self.action_shape)
        sizes = action_column_count, self.columns.shape[1] - action_column_count
        return self.columns.split_with_sizes(sizes, dim=1)

    def to_tensor(self) -> Tensor:
        return self._parts[0].view(-1, *self.action_shape)

    def state_values(self) -> Tensor:
        return self._parts[1]


def to_outputs(result: Tensor | Outputs) -> Outputs:
    """Convert the return value of a network to `Outputs`.

    Args:
        result: A [B, A, W] tensor, or `Outputs`, which are returned unchanged.
    """
    return result if isinstance(result, Outputs) else DenseOutputs(result)


def split_outputs(columns: Tensor, action_shape: tuple[int, int]) -> Outputs:
    """Split a flat output tensor into action outputs and state outputs, without copying.

    Args:
        columns: [B, A * W + S] outputs, with the state outputs last.
        action_shape: (A, W).
    """
    return ColumnOutputs(columns, action_shape)
