import numpy as np
import pytest
from dqn.factories import create_linear_trainer, create_transition, load_small_spec

import dlx
from dlx.training.trainer import Trainer
from dlx_n_step.plugin import NStep


@pytest.fixture
def transitions():
    """Create a terminated and a truncated dialogue. Each next state encodes its turn index."""
    turn_indices = np.arange(6)
    return dlx.Transitions(
        features=np.zeros((6, 1), dtype=np.float32),
        legal=np.ones((6, 6), dtype=bool),
        action=turn_indices,
        reward=np.float32([1, 2, 4, 8, 16, 32]),
        discount=np.float32([1, 1, 1, 0, 1, 1]),
        next_features=np.float32(turn_indices[:, None]),
        next_legal=np.eye(6, dtype=bool),
        last=np.isin(turn_indices, [3, 5]),
    )


def compute_returns(transitions, steps):
    return NStep(steps=steps).build(dlx.Context())(transitions, 0.5)


def test_returns_stop_at_dialogue_boundary_and_bootstrap_at_truncation(transitions):
    actual = compute_returns(transitions, steps=3)

    # Turn 0 has 1 + 2/2 + 4/4. Turn 2 has 4 + 8/2, which excludes the next dialogue's 16.
    assert actual.reward.tolist() == [3, 6, 8, 8, 32, 32]
    assert actual.discount.tolist() == [0.25, 0, 0, 0, 0.5, 1]
    assert actual.next_features[:, 0].tolist() == [2, 3, 3, 3, 5, 5]
    assert actual.next_legal.argmax(axis=1).tolist() == [2, 3, 3, 3, 5, 5]


def test_one_step_returns_leave_transitions_unchanged(transitions):
    np.testing.assert_equal(compute_returns(transitions, steps=1), transitions)


def test_steps_above_dialogue_length_give_monte_carlo_returns(transitions):
    assert compute_returns(transitions, steps=10**12).reward.tolist() == [4, 6, 8, 8, 32, 32]


def test_learner_stores_returns_computed_with_its_discount(transitions):
    trainer = Trainer(load_small_spec(["n-step"]))

    trainer.components.policy.learn(transitions, trainer.progress)

    stored = trainer.components.replay.save()["columns"]
    assert stored["reward"][0] == pytest.approx(1 + 0.9 * 2 + 0.81 * 4)
    assert stored["discount"][0] == pytest.approx(0.81)


def test_reward_shift_applies_to_every_turn_of_a_return():
    overrides = {"policy.returns": {"use": "n-step", "steps": 2}, "policy.reward_shift": 2}
    trainer = create_linear_trainer(overrides)
    dialogue = create_transition().take(np.array([0, 0]))._replace(last=np.array([False, True]))

    trainer.components.policy.learn(dialogue, trainer.progress)

    # Each shifted reward is 10 + 2, and the discount is 1/2.
    assert set(trainer.components.replay.sample(50).transitions.reward) == {12 + 6, 12}
