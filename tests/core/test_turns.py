"""Turns of several steps, and what a policy knows about its dialogues."""

import attrs
import numpy as np
import pytest

import dlx
from dlx.testing.corridor import FORWARD, Corridor, CorridorEncoder, CorridorEpisodes
from dlx.training.collector import RolloutCollector
from dlx.training.trainer import Trainer
from dlx_n_step.returns import compute_n_step_transitions
from dlx_ppo.advantages import compute_generalized_advantages
from support import load_corridor_spec

LINEAR_NETWORK = {"use": "mlp", "hidden": []}


class PairedEpisodes(CorridorEpisodes):
    """A turn ends at each even position."""

    def step(self, batch_indices, actions):
        step = super().step(batch_indices, actions)
        return step._replace(ends_turn=self.state(batch_indices) % 2 == 0)


@attrs.frozen
class PairedCorridor(Corridor):
    def start(self, seeds):
        return PairedEpisodes(seeds)


class CountingLearner:
    """Moves forward, and counts each dialogue's steps in `turn.memory`."""

    def __init__(self):
        self.calls = []

    def scores(self, turn):
        ids = turn.dialogue_ids.tolist()
        counts = [turn.memory.get(dialogue_id, np.zeros(1)) + 1 for dialogue_id in ids]
        turn.memory.update(zip(ids, counts, strict=True))
        self.calls.append((ids, turn.is_first.tolist(), np.concatenate(counts).tolist()))
        return np.eye(3)[[FORWARD] * len(ids)]

    def learn(self, transitions, progress):
        pass


def collect_rollout(simulator, policy, start_positions):
    collector = RolloutCollector(simulator, CorridorEncoder(), policy)
    progress = dlx.Progress(total_dialogues=1)
    return collector.collect_rollout(np.uint64(start_positions), progress, dlx.best_legal)


@pytest.fixture
def transitions():
    """Return the steps to the positions 2 to 5: three turns, and the rewards -1, -1, -1 and 19."""
    return collect_rollout(PairedCorridor(), CountingLearner(), [1]).transitions


def test_policy_sees_stable_ids_and_a_memory_that_each_rollout_resets():
    policy = CountingLearner()
    for _ in range(2):
        rollout = collect_rollout(Corridor(), policy, [2, 1])

    assert policy.calls == 2 * [
        ([0, 1], [True, True], [1, 1]),
        ([0, 1], [False, False], [2, 2]),
        ([0, 1], [False, False], [3, 3]),
        ([1], [False], [4]),
    ]
    assert rollout.transitions.dialogue_ids.tolist() == [0, 0, 0, 1, 1, 1, 1]
    assert rollout.transitions.ends_turn is None


def test_turns_metric_counts_marked_steps_and_the_final_one():
    rollout = collect_rollout(PairedCorridor(), CountingLearner(), [0, 2])

    assert rollout.metrics["turns"].tolist() == [3, 2]
    assert rollout.step_count == 8
    assert rollout.transitions.ends_turn.tolist() == [0, 1, 0, 1, 1, 0, 1, 1]
    assert rollout.transitions.take(np.array([1, 2])).ends_turn.tolist() == [True, False]


def test_reward_shift_applies_once_per_turn(transitions):
    shifted = transitions.shift_rewards(2)

    assert (shifted.reward.tolist(), shifted.reward.dtype) == ([1, -1, 1, 21], np.float32)


def test_returns_are_discounted_per_turn(transitions):
    # From the end: 19, -1 + 19/2, -1 + 8.5 within the turn, and -1 + 7.5/2.
    assert dlx.compute_discounted_returns(transitions, 0.5).tolist() == [2.75, 7.5, 8.5, 19]


def test_advantages_decay_per_turn(transitions):
    # With all values 2, the TD errors are -2, -1, -2 and 17. A turn's end multiplies by 1/4.
    values = np.full(4, 2.0)
    actual = compute_generalized_advantages(transitions, 0.5, values, values, gae_lambda=0.5)

    assert actual.tolist() == [-1.6875, 1.25, 2.25, 17]


def test_n_step_returns_are_discounted_per_turn(transitions):
    actual = compute_n_step_transitions(transitions, 0.5, steps=2)

    assert actual.reward.tolist() == [-1.5, -2, 8.5, 19]
    assert (0.5 * actual.discount).tolist() == [0.5, 0.5, 0, 0]


def test_folding_needs_a_positive_discount(transitions):
    assert (0.5 * transitions.fold_turn_ends(0.5).discount).tolist() == [0.5, 1, 0.5, 0]
    with pytest.raises(dlx.InputError, match=r"policy\.discount is 0"):
        transitions.fold_turn_ends(0)


def test_turn_marks_are_not_among_the_tuple_fields(transitions):
    assert len(transitions) == 8
    assert tuple(dlx.Step(1, 2, 3, ends_turn=4)) == (1, 2, 3)


def test_dqn_stores_per_turn_discounts_and_shifts(transitions):
    policy = {"use": "dqn", "discount": 0.5, "reward_shift": 2, "network": LINEAR_NETWORK}
    trainer = Trainer(load_corridor_spec({"policy": policy, "replay.use": "uniform"}))

    trainer.components.policy.learn(transitions, trainer.progress)

    stored = trainer.components.replay.ring.take(np.arange(4))
    assert stored.reward.tolist() == [1, -1, 1, 21]
    assert (0.5 * stored.discount).tolist() == [0.5, 1, 0.5, 0]


def test_ppo_targets_are_per_turn_returns(transitions):
    policy = {"use": "ppo", "discount": 0.5, "reward_shift": 2, "reward_scale": 1, "gae_lambda": 1}
    spec = load_corridor_spec(
        {"policy": policy | {"network": LINEAR_NETWORK}, "selector": "greedy"}
    )

    batch = Trainer(spec).components.policy.build_batch(transitions)

    # From the end: 21, 1 + 21/2, -1 + 11.5 within the turn, and 1 + 10.5/2.
    assert batch.value_targets.tolist() == pytest.approx([6.25, 10.5, 11.5, 21])
