"""Targets and heads that read the estimates of the current states."""

import attrs
import pytest
import torch
from dqn.factories import LINEAR_DQN_OVERRIDES, create_transition

import dlx
from dlx.training.trainer import Trainer
from dlx_dqn.parts import LinearHead, TdTarget
from support import load_corridor_spec


@attrs.frozen
class AdvantageTarget:
    """Adds the target network's advantage of the executed action to the reward."""

    def build(self, context):
        return self

    def compute_target(self, estimates):
        batch, next_q = estimates.batch, estimates.next_target_q
        value = estimates.target_q.compute_scores().amax(dim=1)
        advantage = estimates.target_q.gather_outputs(batch.action)[:, 0] - value
        next_outputs = next_q.gather_outputs(next_q.select_greedy_actions())
        return TdTarget(next_outputs, batch.reward + advantage, batch.discount)


class DistillationHead(LinearHead):
    def compute_losses(self, estimates, target):
        scores, target_scores = (q.compute_scores() for q in estimates[1:3])
        return (scores * target_scores).sum(dim=1), target.reward


@attrs.frozen
class Distillation:
    def build(self, context):
        return DistillationHead(torch.ones(1))


class Plugin:
    @dlx.hookimpl
    def dlx_components(self):
        return {"target": {"advantage": AdvantageTarget}, "head": {"distillation": Distillation}}


def create_learner(overrides):
    """Create a learner whose networks both return (1, 5, 3), plus the first feature."""
    spec = load_corridor_spec(LINEAR_DQN_OVERRIDES | overrides, [Plugin()])
    learner = Trainer(spec).components.policy
    for policy in (learner.online_policy, learner.target_policy):
        layer = policy.network[0].linear
        layer.weight.data.zero_()[:, 0] = 1
        layer.bias.data.copy_(torch.tensor([1.0, 5.0, 3.0]))
    return learner


def test_transition_target_reads_current_and_next_states():
    transition = create_transition()
    transition = transition._replace(next_features=transition.features + 2)

    _, errors = create_learner({"policy.target": "advantage"}).compute_losses(transition)

    # The target is 1 + (1 - 5) + 0.5 * (5 + 2) = 0.5, and the prediction is 1.
    assert errors.item() == pytest.approx(0.5)


def test_transition_head_has_gradient_through_online_outputs_only():
    learner = create_learner({"policy.head": "distillation"})

    losses, errors = learner.compute_losses(create_transition())

    (gradient,) = torch.autograd.grad(losses.sum(), learner.online_policy.network[0].linear.bias)
    assert (losses.item(), errors.item()) == (35, 1)
    assert gradient.tolist() == [1, 5, 3]
