"""Shipped components pass the contract checks, and faulty components fail them."""

import attrs
import numpy as np
import pytest

import dlx
from dlx import testing
from dlx_basics.replay import UniformReplay
from support import HANDCRAFTED, RAINBOW, SPECS, TINY_RAINBOW_OVERRIDES, load_corridor_spec


@pytest.mark.parametrize(
    "load_spec",
    [
        lambda: dlx.load_spec(RAINBOW, TINY_RAINBOW_OVERRIDES),
        lambda: dlx.load_spec(HANDCRAFTED),
        lambda: dlx.load_spec(HANDCRAFTED, {"policy.use": "handcrafted-summary"}),
        lambda: dlx.load_spec(HANDCRAFTED, {"policy.use": "random", "simulator.environment": 4}),
        lambda: dlx.load_spec(SPECS / "cartpole.toml", {"policy.updates_per_dialogue": 0.2}),
        lambda: load_corridor_spec(),
    ],
    ids=["rainbow", "handcrafted", "handcrafted-summary", "random", "gym", "q-table"],
)
def test_shipped_components_pass_contract_checks(load_spec):
    testing.check_spec(load_spec())


@attrs.frozen
class StubOptions:
    build: object


def test_uniform_replay_passes_contract_check():
    testing.check_replay(dlx.list_components("replay")["uniform"]())


def test_selector_that_ignores_masks_fails():
    with pytest.raises(dlx.RunError, match="masked"):
        testing.check_selector(StubOptions(lambda _: lambda scores, turn: scores.argmax(axis=1)))


def test_selector_with_its_own_generator_fails():
    rng = np.random.default_rng(0)

    def select_actions(scores, turn):
        return dlx.best_legal(rng.random(scores.shape), turn)

    with pytest.raises(AssertionError, match="one seed must give one result"):
        testing.check_selector(StubOptions(lambda _: select_actions))


def test_learner_with_unsaved_state_fails():
    class UnsavedLearner:
        rollout_count = 0

        def scores(self, turn):
            return np.broadcast_to([0, 1, self.rollout_count / 10], turn.legal.shape)

        def learn(self, transitions, progress):
            self.rollout_count += 1

    with pytest.raises(AssertionError, match="save and restore"):
        testing.check_policy(StubOptions(lambda _: UnsavedLearner()))


def test_replay_buffer_that_misaligns_fields_fails():
    class MisalignedReplay(UniformReplay):
        def add(self, transitions):
            super().add(transitions._replace(reward=transitions.reward[::-1]))

    with pytest.raises(AssertionError, match="belong together"):
        testing.check_replay(StubOptions(lambda context: MisalignedReplay(100, context.rng)))


def test_float64_encoder_fails():
    class Float64Encoder(testing.CorridorEncoder):
        def encode(self, state):
            return super().encode(state).astype(float)

    with pytest.raises(AssertionError, match="float32"):
        testing.check_encoder(Float64Encoder())


def test_simulator_with_batch_dependent_dialogues_fails():
    class BatchDependentSimulator(testing.Corridor):
        def start(self, seeds):
            return super().start(np.roll(seeds, 1))

    with pytest.raises(AssertionError, match="others in its batch"):
        testing.check_simulator(BatchDependentSimulator())


def test_check_names_the_unmet_need():
    with pytest.raises(AssertionError, match='needs "replay"'):
        testing.check_policy(dlx.list_components("policy")["dqn"]())
    with pytest.raises(AssertionError, match='needs "belief state"'):
        testing.check_encoder(dlx.list_components("encoder")["belief"]())
