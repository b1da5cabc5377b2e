"""The offline learners, which are the DQN learner with another loss."""

import torch
from torch import Tensor, nn

import dlx
from dlx_dqn.learner import DqnLearner
from dlx_networks.device import move_to_device
from dlx_networks.modes import use_training_mode
from dlx_offline.plugin import Cql


def compute_softmax_gap(
    scores: Tensor, action_mask: Tensor, actions: Tensor, temperature: float
) -> Tensor:
    """Return the [B] soft maximum of the legal actions' scores, minus the executed action's score.

    At temperature 1, this is both the cross-entropy of logits and the penalty of Kumar et al.
    (2020, equation 4) on Q-values.

    Args:
        scores: [B, A] logits or Q-values.
        action_mask: [B, A] legal actions.
        actions: [B] executed actions, which must be legal.
        temperature: As it approaches 0, the soft maximum approaches the maximum.
    """
    logits = (scores / temperature).masked_fill(~action_mask, -torch.inf)
    return temperature * nn.functional.cross_entropy(logits, actions, reduction="none")


def _compute_online_gap(
    learner: DqnLearner, transitions: dlx.Transitions, temperature: float
) -> Tensor:
    """Return `compute_softmax_gap` of the scores of the learner's online network."""
    policy = learner.online_policy
    features, action_mask, actions = (
        move_to_device(array, policy.device)
        for array in (transitions.features, transitions.legal, transitions.action)
    )
    with use_training_mode(nn.ModuleDict(policy.modules)):
        scores = policy.estimate_q(features, action_mask).compute_scores()
    return compute_softmax_gap(scores, action_mask, actions, temperature)


class CloningLearner(DqnLearner):
    """Minimizes the cross-entropy of the executed actions, with the scores as logits."""

    def compute_losses(self, transitions: dlx.Transitions) -> tuple[Tensor, Tensor]:
        losses = _compute_online_gap(self, transitions, temperature=1.0)
        return losses, losses.detach()


class ConservativeLearner(DqnLearner):
    """Adds to the TD loss a penalty on Q-values above the executed action's."""

    def __init__(self, options: Cql, context: dlx.Context) -> None:
        super().__init__(options, context)
        self._penalty_weight, self._temperature = options.penalty_weight, options.temperature

    def compute_losses(self, transitions: dlx.Transitions) -> tuple[Tensor, Tensor]:
        losses, errors = super().compute_losses(transitions)
        if self._penalty_weight:
            penalties = _compute_online_gap(self, transitions, self._temperature)
            losses = losses + self._penalty_weight * penalties
        return losses, errors
