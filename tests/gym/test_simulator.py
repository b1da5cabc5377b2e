"""Gymnasium environments as dlx simulators."""

import contextlib
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

import dlx
import dlx_gym
from dlx import testing
from dlx.training.trainer import Trainer
from dlx_gym import simulator
from support import SPECS, format_set_flags, invoke_cli

TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi-"))
SEEDS = np.random.default_rng(0).integers(2**64, size=20, dtype=np.uint64)


class Countdown(gymnasium.Env):
    """Terminates after `length` steps. The actions are 5 and 6; the reward equals the action."""

    action_space = spaces.Discrete(2, start=5)
    observation_space = spaces.Box(0, 100, shape=(1,), dtype=np.float64)

    def __init__(self, length=3, final_info=None):
        self._length, self._final_info = length, final_info or {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._remaining_steps = self._length
        return np.array([self._remaining_steps], dtype=float), {}

    def step(self, action):
        self._remaining_steps -= 1
        terminated = self._remaining_steps == 0
        info = dict(self._final_info) if terminated else {}
        return np.array([self._remaining_steps], dtype=float), action, terminated, False, info


class Lottery(Countdown):
    """Reports `is_success` only at the step of a win, which has reward 1 and ends no episode."""

    def __init__(self, win_probability, win_step=3, key="is_success"):
        super().__init__()
        self._win_probability, self._win_step, self._key = win_probability, win_step, key

    def step(self, action):
        observation, _, terminated, truncated, _ = super().step(action)
        is_win_step = 3 - self._remaining_steps == self._win_step
        is_win = is_win_step and self.np_random.random() < self._win_probability
        return (
            observation,
            float(is_win),
            terminated,
            truncated,
            {self._key: True} if is_win else {},
        )


@pytest.fixture
def close_counts(monkeypatch):
    """Return a list with the number of `close` calls of each `Countdown` that is created."""
    counts, initialize = [], Countdown.__init__

    def initialize_and_register(env, *arguments, **options):
        initialize(env, *arguments, **options)
        env.index = len(counts)
        counts.append(0)

    def count_close(env):
        counts[env.index] += 1

    monkeypatch.setattr(Countdown, "__init__", initialize_and_register)
    monkeypatch.setattr(Countdown, "close", count_close)
    return counts


@pytest.fixture(autouse=True)
def countdown_registry(monkeypatch):
    for name, threshold in {
        "Countdown-v0": None,
        "Countdown15-v0": 15,
        "Countdown16-v0": 16,
    }.items():
        env_spec = EnvSpec(name, Countdown, reward_threshold=threshold)
        monkeypatch.setitem(gymnasium.registry, name, env_spec)
    monkeypatch.setitem(gymnasium.registry, "Lottery-v0", EnvSpec("Lottery-v0", Lottery))


def load_gym_spec(name, **options):
    components = {"encoder": "observation", "policy": "q-table", "selector": "greedy"}
    tables = {kind: {"use": use} for kind, use in components.items()}
    return dlx.load_spec({"simulator": {"use": "gym", "id": name, **options}, **tables})


def select_first_legal_actions(scores, turn):
    return turn.legal.argmax(axis=1)


def collect_rollout(spec, episode_count=1, selector=select_first_legal_actions):
    trainer = Trainer(spec)
    return trainer.collector.collect_rollout(SEEDS[:episode_count], trainer.progress, selector)


@pytest.mark.parametrize(
    ("max_steps", "discounts", "final_observation"),
    [(None, [1, 1, 0], 0), (2, [1, 1], 1), (3, [1, 1, 0], 0)],
    ids=["terminated", "truncated", "terminated and truncated"],
)
def test_truncation_bootstraps_and_termination_does_not(max_steps, discounts, final_observation):
    limit = {"max_steps": max_steps} if max_steps else {}
    transitions = collect_rollout(load_gym_spec("Countdown-v0", **limit)).transitions

    assert transitions.discount.tolist() == discounts
    # The bootstrap state is the final state of this episode, not the initial state of the next.
    assert transitions.next_features[-1].tolist() == [final_observation]


def test_env_without_step_limit_is_truncated_at_default_limit(monkeypatch):
    monkeypatch.setattr(simulator, "DEFAULT_MAX_STEPS", 7)
    rollout = collect_rollout(load_gym_spec("Countdown-v0", arguments={"length": 100}))

    assert rollout.transitions.discount.tolist() == [1] * 7


def test_actions_are_offset_by_action_space_start():
    spec = load_gym_spec("Countdown-v0")
    actions = dlx.build_task_context(spec).simulator.actions

    assert [action.name for action in actions] == ["action_5", "action_6"]
    assert collect_rollout(spec).transitions.reward.tolist() == [5, 5, 5]


@pytest.mark.parametrize(
    ("name", "final_info", "success"),
    [
        ("Countdown-v0", {}, {}),
        ("Countdown15-v0", {}, {"success": 1}),
        ("Countdown16-v0", {}, {"success": 0}),
        ("Countdown16-v0", {"is_success": True}, {"success": 1}),
        ("Countdown15-v0", {"success": False}, {"success": 0}),
    ],
)
def test_success_comes_from_info_or_else_reward_threshold(name, final_info, success):
    metrics = collect_rollout(load_gym_spec(name, arguments={"final_info": final_info})).metrics
    actual = {key: values.item() for key, values in metrics.items()}

    assert actual == {"reward": 15, "turns": 3, **success}


@pytest.mark.parametrize(
    "arguments",
    [
        {"win_probability": 0.76},
        {"win_probability": 0.5, "win_step": 1, "key": "success"},
        {"win_probability": 0.02},  # The first batches have no win.
    ],
    ids=["frequent", "before the final step", "rare"],
)
def test_episode_without_success_flag_is_a_failure(arguments, tmp_path):
    spec = load_gym_spec("Lottery-v0", arguments=arguments)
    run_options = {"iterations": 1, "train_dialogues": 400, "test_dialogues": 501, "parallel": 1}

    result = dlx.run(spec, {"run": run_options}, out=tmp_path)

    for metrics in (result.train, result.test, dlx.evaluate(tmp_path).test):
        assert 0 < metrics.means.get("success", 0) == pytest.approx(metrics["reward"])


def test_resumed_run_counts_episodes_without_success_flag_as_failures():
    spec = load_gym_spec("Lottery-v0", arguments={"win_probability": 0.01})
    trainer, resumed = Trainer(spec), Trainer(spec)
    trainer.train(300)

    resumed.restore(trainer.save())

    assert resumed.evaluate(1).means == {"reward": 0, "success": 0, "turns": 3}


def test_run_and_evaluation_close_each_of_few_environments_once(close_counts, tmp_path):
    run_options = {"iterations": 1, "train_dialogues": 50, "test_dialogues": 1000}

    dlx.run(load_gym_spec("Countdown-v0"), {"run": run_options}, out=tmp_path)
    assert set(close_counts) == {1}
    assert len(close_counts) < 40
    dlx.evaluate(tmp_path)
    assert set(close_counts) == {1}


def test_rejected_environment_is_closed(close_counts, monkeypatch):
    monkeypatch.setattr(Countdown, "action_space", spaces.Box(0, 1))

    with pytest.raises(dlx.SpecError, match="Discrete"):
        load_gym_spec("Countdown-v0")

    assert close_counts == [1]


@pytest.mark.parametrize("make_env", [dlx_gym.make, dlx_gym.make_vec])
def test_closing_an_adapter_closes_its_simulator(make_env, close_counts):
    with contextlib.closing(make_env(load_gym_spec("Countdown-v0"))) as env:
        env.reset(seed=0)
        assert 0 in close_counts

    assert set(close_counts) == {1}


@pytest.mark.parametrize("make_env", [gymnasium.make, gymnasium.make_vec])
def test_registered_adapter_accepts_only_render_mode_none(make_env, monkeypatch):
    entry_points = {"entry_point": "dlx_gym:make", "vector_entry_point": "dlx_gym:make_vec"}
    env_spec = EnvSpec("Form-v0", **entry_points, kwargs={"spec": str(SPECS / "safe_on.toml")})
    monkeypatch.setitem(gymnasium.registry, "Form-v0", env_spec)

    assert make_env("Form-v0", render_mode=None).render_mode is None
    with pytest.raises(ValueError, match="render_mode must be None, got 'human'"):
        make_env("Form-v0", render_mode="human")


def test_weights_fit_only_the_same_environment_and_spaces(tmp_path):
    run_options = {"iterations": 1, "train_dialogues": 4, "test_dialogues": 1}
    dlx.run(load_gym_spec("Countdown-v0"), {"run": run_options}, out=tmp_path)

    assert dlx.evaluate(tmp_path, {"simulator.arguments": {"length": 2}}).test["turns"] == 2
    with pytest.raises(dlx.InputError, match="does not fit this task"):
        dlx.evaluate(tmp_path, {"simulator.id": "Countdown15-v0"})


@pytest.mark.parametrize(
    ("options", "is_same_task"),
    [
        ({"max_steps": 100}, True),
        ({"arguments": {}}, True),
        ({"arguments": {"map_name": "4x4", "is_slippery": True}}, True),
        ({"max_steps": 99}, False),
        ({"arguments": {"is_slippery": False}}, False),
    ],
)
def test_options_that_repeat_defaults_do_not_change_the_task(options, is_same_task):
    default, changed = (
        dlx.compute_identity(load_gym_spec("FrozenLake-v1", **each), {}) for each in ({}, options)
    )

    assert (default.task == changed.task) == is_same_task


def test_transitions_contain_taxi_action_masks_and_one_hot_states():
    rng, taxi = np.random.default_rng(0), gymnasium.make(TAXI).unwrapped

    def select_random_actions(scores, turn):
        return dlx.best_legal(rng.random(scores.shape), turn)

    transitions = collect_rollout(
        load_gym_spec(TAXI, max_steps=15), 20, select_random_actions
    ).transitions

    for features, action_masks in [
        (transitions.features, transitions.legal),
        (transitions.next_features, transitions.next_legal),
    ]:
        assert features.shape == (transitions.size, 500)
        assert (features.sum(axis=1) == 1).all()
        expected_masks = [taxi.action_mask(state) for state in features.argmax(axis=1)]
        assert (action_masks == expected_masks).all()
    assert -10 not in transitions.reward  # The penalty for a masked pickup or drop-off.


def test_taxi_passes_contract_checks():
    testing.check_spec(load_gym_spec(TAXI, max_steps=10), dialogues=16)


def test_q_table_solves_frozen_lake(tmp_path):
    spec = load_gym_spec("FrozenLake-v1", arguments={"is_slippery": False})
    run_options = {"iterations": 1, "train_dialogues": 1000, "test_dialogues": 5}
    selector = {"use": "epsilon-greedy", "start": 1.0, "end": 1.0}
    result = dlx.run(spec, {"run": run_options, "selector": selector}, out=tmp_path)

    assert result.train["success"] < 0.1
    assert (result.test["success"], result.test["turns"]) == (1, 6)  # The shortest path.


def get_error_output(command, overrides, *flags):
    """Run `command` on cartpole.toml, assert exit status 2, and return the output."""
    result = invoke_cli(command, SPECS / "cartpole.toml", *format_set_flags(overrides), *flags)
    assert result.exit_code == 2, result.output
    return result.output


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"simulator.id": "MountainCarContinuous-v0"}, "with a Discrete action space"),
        ({"simulator.id": "CartPol-v1"}, "Did you mean: `CartPole`"),
        ({"simulator.id": "CartPole-v9"}, 'cannot create "CartPole-v9"'),
        ({"simulator.id": ""}, 'cannot create ""'),
        ({"simulator.id": "no_such_module:Maze-v0"}, "No module named 'no_such_module'"),
        ({"simulator.arguments": {"poles": 2}}, "unexpected keyword argument 'poles'"),
    ],
)
def test_invalid_or_unsupported_env_is_rejected(overrides, message):
    output = get_error_output("check", overrides)

    assert "simulator.id: " in output
    assert message in output


def test_variable_size_observations_are_rejected(monkeypatch, tmp_path):
    monkeypatch.setattr(Countdown, "observation_space", spaces.Sequence(spaces.Discrete(3)))

    assert "vary in size" in get_error_output(
        "run", {"simulator.id": "Countdown-v0"}, "--out", tmp_path
    )


def test_missing_gymnasium_error_names_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)

    assert "pip install gymnasium" in get_error_output("check", {})
