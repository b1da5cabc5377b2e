"""The terms of the PPO loss. Each is a pure function."""

import torch
from torch import Tensor


def compute_log_probabilities(logits: Tensor, action_mask: Tensor) -> Tensor:
    """Return the [B, A] log-softmax over the legal actions, which is −∞ for the others.

    Args:
        logits: [B, A] network outputs. Those of masked actions receive no gradient.
        action_mask: [B, A] legal actions, at least one per state.
    """
    return logits.masked_fill(~action_mask, -torch.inf).log_softmax(dim=1)


def compute_entropy(log_probabilities: Tensor, action_mask: Tensor) -> Tensor:
    """Return the [B] entropies in nats.

    Args:
        log_probabilities: [B, A] result of `compute_log_probabilities`.
        action_mask: [B, A] legal actions. The others would contribute 0 × −∞.
    """
    return -(log_probabilities.exp() * log_probabilities.masked_fill(~action_mask, 0)).sum(dim=1)


def compute_clipped_surrogate_loss(ratios: Tensor, advantages: Tensor, clip_range: float) -> Tensor:
    """Return the [B] negated clipped objectives (Schulman et al., 2017, equation 7).

    Args:
        ratios: [B] probabilities of the actions, divided by those under the behaviour policy.
        advantages: [B] advantage estimates.
        clip_range: A ratio beyond 1 ± `clip_range` improves the objective no further.
    """
    clipped_ratios = ratios.clamp(1 - clip_range, 1 + clip_range)
    return -torch.minimum(ratios * advantages, clipped_ratios * advantages)
