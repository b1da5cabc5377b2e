"""GAE, the PPO loss and its targets, against values derived by hand."""

import math

import numpy as np
import pytest
import torch
from learner_factories import FEATURE_COUNT, build_policy, build_trainer, generate_transitions

import dlx
from dlx_ppo.advantages import compute_generalized_advantages
from dlx_ppo.learner import Batch
from dlx_ppo.loss import compute_clipped_surrogate_loss, compute_entropy, compute_log_probabilities

LINEAR_NETWORK = {"use": "mlp", "hidden": []}


def build_transitions():
    """Return a terminated dialogue of two turns, then a truncated one. Feature 0 is the value."""
    first_feature = np.eye(1, FEATURE_COUNT, dtype=np.float32)
    return generate_transitions([2, 2])._replace(
        features=np.float32([[2], [4], [6], [8]]) * first_feature,
        next_features=np.float32([[4], [100], [8], [20]]) * first_feature,
        reward=np.float32([1, 12, 3, 2]),
        discount=np.float32([1, 0, 1, 1]),
        action=np.array([0, 1, 1, 2]),
        legal=np.array([[1, 1, 1], [1, 1, 0], [0, 1, 0], [1, 0, 1]], dtype=bool),
    )


@torch.no_grad()
def set_weights(learner):
    """Make the unmasked probabilities 1/8, 3/8 and 4/8, and the value equal to feature 0."""
    weight, bias = learner.policy.network.parameters()
    weight.zero_()[3, 0] = 1
    bias.copy_(torch.tensor([1.0, 3.0, 4.0, 1.0]).log())


# With a discount of 1/2, the TD errors are 1 + 4/2 - 2 = 1, 12 - 4 = 8 (terminated),
# 3 + 8/2 - 6 = 1 and 2 + 20/2 - 8 = 4 (truncated). A first turn adds λ/2 of the second's.
@pytest.mark.parametrize(
    ("gae_lambda", "expected"), [(0, [1, 8, 1, 4]), (0.25, [2, 8, 1.5, 4]), (1, [5, 8, 3, 4])]
)
def test_advantages_bootstrap_on_truncation_and_stay_within_a_dialogue(gae_lambda, expected):
    transitions = build_transitions()
    values, next_values = transitions.features[:, 0], transitions.next_features[:, 0]

    advantages = compute_generalized_advantages(
        transitions, 0.5, values, next_values, gae_lambda=gae_lambda
    )

    assert advantages.tolist() == expected


def test_surrogate_is_clipped_only_where_the_objective_would_improve():
    ratios = torch.tensor([1.5, 0.5, 1.5, 0.5, 1.1], requires_grad=True)
    advantages = torch.tensor([2.0, 2.0, -2.0, -2.0, 2.0])

    losses = compute_clipped_surrogate_loss(ratios, advantages, clip_range=0.2)
    losses.sum().backward()

    assert losses.tolist() == pytest.approx([-2.4, -1, 3, 1.6, -2.2])
    assert ratios.grad.tolist() == [0, -2, 2, 0, -2]


def test_masked_action_has_no_probability_entropy_or_gradient():
    logits = torch.tensor([[0.0, math.log(3), 50.0]], requires_grad=True)
    action_mask = torch.tensor([[True, True, False]])

    log_probabilities = compute_log_probabilities(logits, action_mask)
    entropy = compute_entropy(log_probabilities, action_mask)
    entropy.backward()

    assert log_probabilities.exp()[0].tolist() == pytest.approx([0.25, 0.75, 0])
    assert entropy.item() == pytest.approx(math.log(4) - 0.75 * math.log(3))
    # The gradient is -p (log p + H), which is 1/4 * 3/4 * log 3 for the first action.
    gradient = 3 / 16 * math.log(3)
    assert logits.grad[0].tolist() == pytest.approx([gradient, -gradient, 0])


def test_batch_has_shaped_value_targets_and_standardized_advantages():
    learner = build_policy(
        "ppo", network=LINEAR_NETWORK, discount=0.5, gae_lambda=1, reward_shift=3, reward_scale=0.25
    )
    set_weights(learner)
    transitions = build_transitions()

    batch = learner.build_batch(transitions._replace(reward=4 * transitions.reward - 3))

    # The advantages 5, 8, 3 and 4 have the mean 5 and the variance 14/4.
    assert batch.value_targets.tolist() == [7, 12, 9, 12]
    np.testing.assert_allclose(batch.advantages, np.array([0, 3, -2, -1]) / 3.5**0.5, rtol=1e-6)
    probabilities = batch.behaviour_log_probabilities.exp()
    assert probabilities.tolist() == pytest.approx([1 / 8, 3 / 4, 1, 4 / 5])


def test_loss_adds_the_weighted_value_error_and_subtracts_the_weighted_entropy():
    learner = build_policy(
        "ppo", network=LINEAR_NETWORK, clip_range=0.25, value_weight=0.5, entropy_weight=2
    )
    set_weights(learner)
    batch = Batch(
        features=torch.zeros(2, FEATURE_COUNT),
        action_mask=torch.tensor([[True, True, False], [False, True, False]]),
        actions=torch.tensor([[1], [1]]),
        behaviour_log_probabilities=torch.tensor([0.5, 1.0]).log(),
        advantages=torch.tensor([4.0, -1.0]),
        value_targets=torch.tensor([1.0, 3.0]),
    )

    # The ratios are 3/2, clipped to 5/4, and 1. The values are 0. One state has entropy.
    policy_loss, value_loss = -(1.25 * 4 - 1) / 2, (1 + 9) / 2
    entropy = (math.log(4) - 0.75 * math.log(3)) / 2
    expected = policy_loss + 0.5 * value_loss - 2 * entropy
    assert learner.compute_loss(batch).item() == pytest.approx(expected)


@pytest.mark.parametrize(("anneal", "expected"), [(True, [4, 3, 2, 1]), (False, [4, 4, 4, 4])])
def test_learning_rate_follows_the_progress_before_each_rollout(anneal, expected, monkeypatch):
    trainer = build_trainer("ppo", learning_rate=4, anneal=anneal, epochs=1, batch_size=1000)
    trainer.progress = dlx.Progress(total_dialogues=40)
    learning_rates = []
    monkeypatch.setattr(
        "dlx_networks.optimizer.AdamW.apply_gradients",
        lambda _optimizer, _gradients, learning_rate: learning_rates.append(learning_rate),
    )

    for _ in range(4):
        trainer.train(10)

    assert learning_rates == expected
