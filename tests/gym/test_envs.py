"""dlx simulators as Gymnasium environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import dlx
import dlx_gym
from dlx.testing.corridor import FORWARD, STAY, TURN_LIMIT
from support import HANDCRAFTED, RAINBOW, load_corridor_spec

RESTAURANT_OVERRIDES = {"simulator.domain": "cr", "simulator.environment": 1}
ENV_COUNT = 5


@pytest.mark.parametrize(("domain", "environment"), [("cr", 1), ("sfr", 4), ("lap", 6)])
def test_env_passes_gymnasium_checker_without_warnings(domain, environment):
    overrides = {"simulator.domain": domain, "simulator.environment": environment}

    check_env(dlx_gym.make(RAINBOW, overrides))


def test_env_exposes_documented_action_names_masks_and_metrics():
    env = dlx_gym.make(str(RAINBOW), RESTAURANT_OVERRIDES)
    names = env.unwrapped.action_names
    assert names[:4] == ["request_area", "confirm_area", "select_area", "request_food"]
    assert names[9:13] == ["inform", "inform_byname", "inform_alternatives", "bye"]
    assert (env.action_space.n, env.observation_space.shape) == (16, (268,))

    env.action_space.seed(0)
    success_values = set()
    for seed in range(30):
        (_, info), rewards, terminated = env.reset(seed=seed), [], False
        while not terminated:
            assert "success" not in info
            assert info["action_mask"].tolist() == env.action_masks().tolist()
            action = env.action_space.sample(info["action_mask"])
            features, reward, terminated, truncated, info = env.step(action)
            assert features in env.observation_space
            assert not truncated  # The turn limit is a termination, not a truncation.
            rewards.append(reward)
        assert info["action_mask"].any()
        assert sum(rewards) == info["reward"] == 20 * info["success"] - len(rewards)
        success_values.add(info["success"])
    assert success_values == {0, 1}


def test_reset_seed_determines_subsequent_dialogues():
    env = dlx_gym.make(RAINBOW)

    def get_initial_observations(seed):
        return [env.reset(seed=None if index else seed)[0].tobytes() for index in range(5)]

    assert get_initial_observations(0) == get_initial_observations(0)
    assert len({*get_initial_observations(0), *get_initial_observations(1)}) == 10


@pytest.mark.parametrize(
    ("action", "expected_flags"), [(FORWARD, (True, False)), (STAY, (False, True))]
)
def test_step_distinguishes_termination_from_truncation(action, expected_flags):
    env = dlx_gym.make(load_corridor_spec())
    env.reset(seed=0)
    steps = (env.step(action) for _ in range(TURN_LIMIT))

    assert next(step[2:4] for step in steps if any(step[2:4])) == expected_flags
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(action)


def test_make_and_make_vec_work_as_gymnasium_entry_points(monkeypatch):
    env_spec = gymnasium.envs.registration.EnvSpec(
        "Laptops-v0",
        "dlx_gym:make",
        vector_entry_point="dlx_gym:make_vec",
        kwargs={"spec": RAINBOW},
    )
    monkeypatch.setitem(gymnasium.registry, env_spec.id, env_spec)
    single_env, vector_env = (
        gymnasium.make(env_spec.id),
        gymnasium.make_vec(env_spec.id, num_envs=2),
    )
    recreated_env = gymnasium.make(dlx_gym.make(RAINBOW).spec)

    assert isinstance(vector_env, dlx_gym.envs.DialogueVectorEnv)
    assert (single_env.reset(seed=1)[0] == vector_env.reset(seed=0)[0][1]).all()
    assert (single_env.reset(seed=1)[0] == recreated_env.reset(seed=1)[0]).all()


class VectorEnvComparison:
    """Asserts that `DialogueVectorEnv` returns the same values as a reference `SyncVectorEnv`."""

    def __init__(self, spec):
        self.native = dlx_gym.make_vec(spec, num_envs=ENV_COUNT)
        self.reference = SyncVectorEnv([lambda: dlx_gym.make(spec)] * ENV_COUNT)
        self.rng = np.random.default_rng(0)

    def reset_envs(self, seed=None, **options):
        actual = self.native.reset(seed=seed, options=dict(options))
        assert data_equivalence(
            actual, self.reference.reset(seed=seed, options=options), exact=True
        )

    def run_steps(self, step_count):
        """Take `step_count` random steps, and return the counts of terminations and truncations."""
        done_counts = np.zeros(2)
        for _ in range(step_count):
            action_masks = self.native.action_masks()
            assert (action_masks == self.reference.call("action_masks")).all()
            actions = (self.rng.random(action_masks.shape) * action_masks).argmax(axis=1)
            actual = self.native.step(actions)
            assert data_equivalence(actual, self.reference.step(actions), exact=True)
            done_counts += np.sum(actual[2:4], axis=1)
        return done_counts


@pytest.mark.parametrize(
    ("load_spec", "truncates"),
    [(lambda: dlx.load_spec(RAINBOW), False), (load_corridor_spec, True)],
    ids=["agenda", "corridor"],
)
def test_vector_env_matches_sync_vector_env(load_spec, truncates):
    comparison = VectorEnvComparison(load_spec())
    for name in ("observation_space", "action_space", "single_observation_space", "num_envs"):
        assert getattr(comparison.native, name) == getattr(comparison.reference, name)
    assert comparison.native.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP

    comparison.reset_envs(seed=7)
    terminated, truncated = comparison.run_steps(120)
    assert terminated > ENV_COUNT
    assert (truncated > 0) == truncates

    reset_mask = np.array([True, False, False, True, False])
    for arguments in [
        {},
        {"seed": [3, None, 3, 0, None]},
        {"reset_mask": reset_mask},
        {"seed": 20, "reset_mask": reset_mask},
    ]:
        comparison.reset_envs(**arguments)
        comparison.run_steps(30)


def test_step_after_termination_autoresets_and_ignores_action():
    envs = dlx_gym.make_vec(HANDCRAFTED, {"simulator.environment": 2}, num_envs=2)
    bye, request = envs.action_names.index("bye"), 0
    envs.reset(seed=0)

    _, reward, terminated, _, info = envs.step(np.array([bye, request]))
    assert (reward.tolist(), terminated.tolist()) == ([-1, -1], [True, False])
    assert info["_success"].tolist() == [True, False]

    _, reward, terminated, _, info = envs.step(np.array([bye, request]))
    assert (reward.tolist(), terminated.tolist()) == ([0, -1], [False, False])
    assert "success" not in info


def test_env_rejects_step_before_reset_and_invalid_actions():
    env = dlx_gym.make(RAINBOW, RESTAURANT_OVERRIDES)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)

    env.reset(seed=0)
    for action in (-1, 16, 0.5):  # 16 is a scripted action, which is outside the action space.
        with pytest.raises(ValueError, match=r"not in Discrete\(16\)"):
            env.step(action)


def test_vector_env_rejects_step_before_reset_and_invalid_arguments():
    envs = dlx_gym.make_vec(RAINBOW, RESTAURANT_OVERRIDES, num_envs=2)
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step([0, 0])
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(ValueError, match="an integer or 2 seeds, got 3"):
        envs.reset(seed=[1, 2, 3])

    envs.reset(seed=0)
    with pytest.raises(ValueError, match="2 booleans"):
        envs.reset(options={"reset_mask": np.array([1, 1])})
    for actions in ([0], [0, 16], [0, -1], [0, 0.5]):
        with pytest.raises(ValueError, match="actions must be 2 values"):
            envs.step(actions)
    with pytest.raises(ValueError, match="at least 1"):
        dlx_gym.make_vec(RAINBOW, num_envs=0)


def test_spec_without_encoder_is_rejected():
    components = {"simulator": "agenda", "policy": "handcrafted", "selector": "greedy"}

    with pytest.raises(dlx.InputError, match=r"no \[encoder\]"):
        dlx_gym.make({kind: {"use": name} for kind, name in components.items()})
