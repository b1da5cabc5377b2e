"""Loading a run's policy without its training components."""

import attrs
import numpy as np
import pytest

import dlx
from dlx.testing import Corridor
from support import FakePlugins, load_corridor_spec

FORWARD = 2


@pytest.fixture
def run_directory(tmp_path):
    return dlx.run(load_corridor_spec(), out=tmp_path).directory


def replace_in_spec(run_directory, old, new):
    text = (run_directory / "spec.toml").read_text()
    assert old in text
    (run_directory / "spec.toml").write_text(text.replace(old, new))


def test_loaded_policy_scores_states_without_the_selector_plugin(run_directory):
    replace_in_spec(run_directory, '"epsilon-greedy"', '"uninstalled"')

    trained = dlx.load_policy(run_directory, plugins=[FakePlugins()])

    scores = trained.compute_scores(np.array([3, 4]), np.ones((2, 3), dtype=bool))
    assert scores.argmax(axis=1).tolist() == [FORWARD, FORWARD]
    assert [action.name for action in trained.action_space.actions] == ["back", "stay", "forward"]
    assert trained.progress.dialogues == 150


def test_policy_loaded_with_a_context_does_not_load_its_own_simulator(run_directory):
    replace_in_spec(run_directory, '[simulator]\nuse = "corridor"', '[simulator]\nuse = "deleted"')
    context = dlx.Context(simulator=Corridor())

    trained = dlx.load_policy(run_directory, plugins=[FakePlugins()], context=context)

    assert trained.simulator is context.simulator


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"selector.start": 0.1}, "only to training"), ({"policy.use": "random"}, 'use = "q-table"')],
)
def test_override_that_cannot_apply_is_rejected(run_directory, overrides, message):
    with pytest.raises(dlx.InputError, match=message):
        dlx.load_policy(run_directory, overrides, plugins=[FakePlugins()])


@attrs.frozen
class ReplayPolicy:
    needs = ("replay",)
    has_replay: bool = False

    def build(self, context):
        return ReplayPolicy(has_replay=len(context.replay) == 0)

    def scores(self, turn):
        return np.zeros(turn.legal.shape)

    @dlx.hookimpl
    def dlx_policies(self):
        return {"plain": ReplayPolicy, "light": InferencePolicy}


@attrs.frozen
class InferencePolicy(ReplayPolicy):
    def build_inference_policy(self, context):
        return self


@pytest.mark.parametrize(("name", "has_replay"), [("plain", True), ("light", False)])
def test_replay_is_built_only_without_build_inference_policy(name, has_replay, tmp_path):
    spec = load_corridor_spec({"policy.use": name, "replay.use": "uniform"}, [ReplayPolicy()])
    dlx.run(spec, out=tmp_path)

    trained = dlx.load_policy(tmp_path, plugins=[FakePlugins(), ReplayPolicy()])

    assert trained.policy.has_replay is has_replay
