"""Rollout collection, the trainer's steps and dialogue seeds."""

import attrs
import numpy as np
import pytest

import dlx
from dlx.rng import Stream, generate_dialogue_seeds
from dlx.testing import Corridor, CorridorEncoder
from dlx.training.collector import RolloutCollector
from dlx.training.trainer import Trainer
from support import load_corridor_spec


class FixedLearner:
    """Stays at position 0, and moves forward from any other position."""

    def scores(self, turn):
        return np.where(turn.state[:, None] == 0, [0.0, 1, 0], [0.0, 0, 1])

    def learn(self, transitions, progress):
        pass


def collect_rollout(seeds, selector=dlx.best_legal):
    collector = RolloutCollector(Corridor(), CorridorEncoder(), FixedLearner())
    seeds = np.array(seeds, dtype=np.uint64)
    return collector.collect_rollout(seeds, dlx.Progress(total_dialogues=0), selector)


def test_transitions_are_grouped_by_dialogue_and_only_termination_zeroes_discount():
    # Seed 2 starts at position 2 and terminates at 5. Seed 0 stays at 0 until it is truncated.
    transitions, metrics = collect_rollout([2, 0])

    assert transitions.features.argmax(axis=1).tolist() == [2, 3, 4] + [0] * 12
    assert transitions.next_features.argmax(axis=1).tolist() == [3, 4, 5] + [0] * 12
    assert transitions.reward.tolist() == [-1, -1, 19] + [-1] * 12
    assert transitions.discount.tolist() == [1, 1, 0] + [1] * 12
    assert np.flatnonzero(transitions.last).tolist() == [2, 14]
    assert transitions.next_legal[:, 0].tolist() == [True] * 3 + [False] * 12
    assert metrics["turns"].tolist() == [3, 12]


def test_discounted_returns_bootstrap_on_truncation_but_not_on_termination():
    transitions = collect_rollout([2, 0]).transitions

    returns = dlx.compute_discounted_returns(transitions, 0.5, np.full(15, 10.0))

    # Terminated: 19, -1 + 19 / 2 and -1 + 8.5 / 2. Truncated: -1 + 10 / 2 and -1 + 4 / 2.
    assert returns[:3].tolist() == [3.25, 8.5, 19]
    assert returns[-2:].tolist() == [1, 4]


def test_masked_action_from_selector_is_reported_with_its_batch_index():
    with pytest.raises(dlx.RunError, match="masked action 0 at batch index 1"):
        collect_rollout([2, 0], lambda scores, turn: np.zeros(len(scores), dtype=int))


def test_collecting_a_rollout_changes_neither_progress_nor_policy():
    trainer = Trainer(load_corridor_spec())

    rollout = trainer.collect_rollout(5)

    assert trainer.progress.dialogues == len(trainer.save()["policy"]["values"]) == 0
    trainer.update(rollout)
    assert (trainer.progress.dialogues, trainer.progress.steps) == (5, rollout.transitions.size)
    assert len(trainer.save()["policy"]["values"]) > 0


def test_trainer_learns_from_a_source_other_than_its_simulator():
    @attrs.frozen
    class RecordedSource:
        def build(self, context):
            return self

        def collect_rollout(self, dialogue_count, progress):
            return collect_rollout([1] * dialogue_count)

    class SourcePlugin:
        @dlx.hookimpl
        def dlx_experience_sources(self):
            return {"recorded": RecordedSource}

    trainer = Trainer(load_corridor_spec({"experience": "recorded"}, [SourcePlugin()]))

    trainer.train(20)

    # The recorded dialogues visit positions 1 to 4 and never position 0.
    assert sorted(trainer.save()["policy"]["features"].argmax(axis=1)) == [1, 2, 3, 4]


@attrs.frozen
class UnbuildableEncoder:
    def build(self, context):
        raise dlx.InputError("too many features")

    @dlx.hookimpl
    def dlx_state_encoders(self):
        return {"unbuildable": UnbuildableEncoder}


def test_encoder_is_built_only_if_a_component_uses_it():
    def load_spec(policy_name):
        overrides = {"encoder.use": "unbuildable", "policy.use": policy_name}
        return load_corridor_spec(overrides, [UnbuildableEncoder()])

    assert Trainer(load_spec("random")).evaluate(3).dialogues == 3
    with pytest.raises(dlx.InputError, match="too many features"):
        Trainer(load_spec("q-table"))


def test_dialogue_seeds_are_independent_of_batching_and_disjoint_between_streams():
    seeds = generate_dialogue_seeds(7, Stream.TRAINING, 0, 100)

    assert generate_dialogue_seeds(7, Stream.TRAINING, 60, 40).tolist() == seeds[60:].tolist()
    assert not set(seeds) & set(generate_dialogue_seeds(7, Stream.EVALUATION, 0, 100))


def test_dialogue_counts_are_exact_and_evaluation_does_not_affect_training(tmp_path):
    overrides = {"run.train_dialogues": 37}
    short = dlx.run(load_corridor_spec(overrides), out=tmp_path / "short")
    long = dlx.run(
        load_corridor_spec(overrides | {"run.test_dialogues": 501}), out=tmp_path / "long"
    )

    assert (short.train.dialogues, long.test.dialogues) == (111, 501)
    assert short.train == long.train
    assert short.test["success"] == 1
