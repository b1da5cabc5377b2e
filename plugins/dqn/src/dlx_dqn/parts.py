"""Protocols of the `head`, `target` and `returns` components, which are mutually independent.

In shapes, B is the batch size, A the action count, F the feature count and W the head's `width`.

A component that is an `nn.Module` is seeded, trained, checkpointed and loaded with the network.
The target network has its own copy of such a head.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import attrs
import numpy as np
import torch
from torch import Tensor

import dlx
from dlx_networks.device import is_array_compatible
from dlx_networks.outputs import Outputs, to_outputs


class Head(Protocol):
    """Defines the score and the loss of the W network outputs of an action."""

    @property
    def width(self) -> int:
        """W, the number of network outputs per action."""

    def scores(self, outputs: Tensor, /) -> Tensor:
        """Return the [B, A] action scores.

        Args:
            outputs: [B, A, W] network outputs.
        """

    def loss(
        self, predicted: Tensor, next_outputs: Tensor, reward: Tensor, discount: Tensor, /
    ) -> tuple[Tensor, Tensor]:
        """Compute the loss of `predicted` against the target `reward + discount * next_outputs`.

        Args:
            predicted: [B, W] outputs of the executed actions.
            next_outputs: [B, W] outputs of the next states and actions, with no gradient
                in the networks.
            reward: [B] scaled rewards.
            discount: [B] discount factors, 0 where the dialogue terminated.

        Returns:
            [B] losses, and [B] non-negative errors from which replay computes priorities.
        """


@runtime_checkable
class BoundedHead(Protocol):
    """A head that can represent only a range of returns."""

    def validate_returns(self, returns: dlx.Floats, /) -> None:
        """Raise `dlx.InputError` if a return is out of range. It is called once per rollout.

        Args:
            returns: [N] scaled, discounted returns from each turn to the end of its dialogue. A
                truncated dialogue is completed with the online network's highest score.
        """


class LinearHead:
    """Base class of heads whose score is a weighted sum, which networks compute much faster.

    Args:
        score_weights: [W] weights of the sum.
    """

    def __init__(self, score_weights: Tensor) -> None:
        self.score_weights = score_weights
        self.width = len(score_weights)

    def scores(self, outputs: Tensor) -> Tensor:
        """Return the [B, A] weighted sums of the [B, A, W] `outputs`."""
        return outputs @ self.cast_score_weights(outputs)

    def cast_score_weights(self, reference: Tensor) -> Tensor:
        """Return the [W] score weights.

        Args:
            reference: A tensor whose device and dtype the result has.
        """
        if self.score_weights.device != reference.device:
            # A CUDA graph cannot contain a copy from the host, so the weights are moved once.
            with torch.inference_mode(False):
                self.score_weights = self.score_weights.to(reference.device)
        return self.score_weights.to(reference.dtype)


@attrs.frozen
class QEstimate:
    """One network's Q-value estimates for B states. The forward pass runs on first use."""

    network: Callable[[Tensor], Tensor | Outputs]
    head: Head
    features: Tensor  # [B, F]
    action_mask: Tensor  # [B, A]

    @functools.cached_property
    def outputs(self) -> Outputs:
        """The result of the forward pass."""
        return to_outputs(self.network(self.features))

    def compute_scores(self) -> Tensor:
        """Return the [B, A] scores of all actions, including masked ones."""
        if isinstance(self.head, LinearHead):
            return self.outputs.compute_scores(self.head.cast_score_weights(self.features))
        return self.head.scores(self.outputs.to_tensor())

    def select_greedy_actions(self) -> Tensor:
        """Return the [B] highest-scoring actions that `action_mask` allows."""
        if isinstance(self.head, LinearHead):
            weights = self.head.cast_score_weights(self.features)
            scores = self.outputs.compute_unnormalized_scores(weights)
        else:
            scores = self.compute_scores()
        if is_array_compatible(scores):
            masked_scores = np.where(self.action_mask.numpy(), scores.numpy(), -np.inf)
            return torch.from_numpy(masked_scores.argmax(axis=1))
        return torch.where(self.action_mask, scores, -torch.inf).argmax(dim=1)

    def gather_outputs(self, actions: Tensor) -> Tensor:
        """Return the [B, W] outputs of one action per state, in the dtype of `features`.

        Args:
            actions: [B] action indices.
        """
        return self.outputs.gather_actions(actions).to(self.features.dtype)


class Target(Protocol):
    """Selects the outputs that the TD target bootstraps from."""

    def __call__(self, online_q: QEstimate, target_q: QEstimate, /) -> Tensor:
        """Return the [B, W] outputs to bootstrap from.

        Args:
            online_q: The online network's estimates for the next states.
            target_q: The target network's estimates for the next states.
        """


class Minibatch(NamedTuple):
    """B transitions on the learner's device."""

    features: Tensor  # [B, F]
    action_mask: Tensor  # [B, A]
    action: Tensor  # [B]
    reward: Tensor  # [B] multiplied by `reward_scale`
    discount: Tensor  # [B] multiplied by the learner's discount factor
    next_features: Tensor  # [B, F]
    next_action_mask: Tensor  # [B, A]


class TransitionEstimates(NamedTuple):
    """A minibatch, and both networks' lazy estimates for its current and its next states."""

    batch: Minibatch
    online_q: QEstimate  # of the online network, for `batch.features`
    target_q: QEstimate  # of the target network, for `batch.features`
    next_online_q: QEstimate  # of the online network, for `batch.next_features`
    next_target_q: QEstimate  # of the target network, for `batch.next_features`


class TdTarget(NamedTuple):
    """The terms of the TD target `reward + discount * next_outputs`."""

    next_outputs: Tensor  # [B, W]
    reward: Tensor  # [B]
    discount: Tensor  # [B]


@runtime_checkable
class TransitionTarget(Protocol):
    """A `target` that reads the current states, or that changes the reward or the discount."""

    def compute_target(self, estimates: TransitionEstimates, /) -> TdTarget:
        """Return the TD target. It replaces `Target.__call__`.

        Args:
            estimates: The minibatch and its estimates, with no gradient in the networks.
        """


@runtime_checkable
class TransitionHead(Protocol):
    """A `head` whose loss reads more than the outputs of the executed actions."""

    def compute_losses(
        self, estimates: TransitionEstimates, target: TdTarget, /
    ) -> tuple[Tensor, Tensor]:
        """Return [B] losses and [B] non-negative errors. It replaces `Head.loss`.

        Args:
            estimates: The gradient flows through `online_q`. `target_q.head` is the target
                network's copy of a head that is a module.
            target: The result of the `target` component.
        """


class Returns(Protocol):
    """Transforms one-step transitions before they are added to the replay buffer."""

    def __call__(self, transitions: dlx.Transitions, discount: float, /) -> dlx.Transitions:
        """Return the transitions to store.

        Args:
            transitions: Complete dialogues, each in chronological order.
            discount: The learner's discount factor. The learner multiplies the returned
                `discount` column by it, so that column must omit one factor.
        """


@runtime_checkable
class RingReplay(Protocol):
    """A replay buffer that a GPU can sample from, given random numbers that the host draws.

    One with priorities also has `stack_priorities(replays, device) -> StackedPriorities`.
    """

    ring: dlx.TransitionRing

    def draw_variates(self, shape: tuple[int, ...], /) -> np.ndarray:
        """Return the random numbers of [..., B] samples. Without priorities they are indices."""


class StackedPriorities(Protocol):
    """The priorities of R replay buffers on a device. Only `export_state` synchronizes."""

    def add(self, run_indices: Tensor, indices: Tensor, /) -> None:
        """Set the priorities of new transitions at [N] `indices` of the runs `run_indices`."""

    def sample(self, variates: Tensor, /) -> tuple[Tensor, Tensor]:
        """Return the [R, B] indices and weights that the [R, B] `variates` select."""

    def update(self, active: Sequence[int], indices: Tensor, errors: Tensor, /) -> None:
        """Set the priorities at [R, B] `indices` from `errors`, in the runs of `active` only."""

    def export_state(self, run_index: int, /) -> None:
        """Copy the priorities of run `run_index` to its buffer."""
