"""A Gymnasium environment as a dlx simulator."""

import contextlib
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import get_env_id, parse_env_id
from gymnasium.wrappers import TimeLimit

import dlx
from dlx_gym.plugin import GymOptions

DEFAULT_MAX_STEPS = 10_000  # Without a limit, an episode of a greedy policy may never terminate.


class GymSimulator:
    """A `dlx.Simulator` that runs each dialogue in one instance of a Gymnasium environment."""

    scripted_actions: Sequence[dlx.Action] = ()
    max_batch_size = 32  # Each concurrent episode of an evaluation requires an environment.

    def __init__(self, options: GymOptions) -> None:
        self._options = options
        self._exit_stack = contextlib.ExitStack()
        # The finalizer also closes the environments of a simulator that its holder only discards.
        self.close = weakref.finalize(self, self._exit_stack.close)
        self.has_success_flag = False  # whether any episode's `info` has had one
        env = self._create_env()
        if not isinstance(env.action_space, spaces.Discrete):
            self.close()
            raise dlx.InputError(
                f"{options.id} has the action space {env.action_space}. "
                "Choose an environment with a Discrete action space."
            )
        self.action_offset = int(env.action_space.start)
        self.actions = [
            dlx.Action(f"action_{self.action_offset + index}", "action")
            for index in range(env.action_space.n)
        ]
        self.observation_space = env.observation_space
        self.reward_threshold = env.spec.reward_threshold if env.spec else None
        self.provenance = {
            "data": f"Gymnasium environment {env.spec.id if env.spec else options.id}"
        }
        self.env_name = get_env_id(*parse_env_id(env.spec.id)[:2], None) if env.spec else options.id
        self._env_pool = [env]

    def _create_env(self) -> gymnasium.Env[Any, Any]:
        options = self._options
        try:
            env = gymnasium.make(options.id, options.max_steps, **options.arguments or {})
        except (gymnasium.error.Error, ImportError, TypeError, ValueError, KeyError) as error:
            raise dlx.InputError(f'Gymnasium cannot create "{options.id}": {error}') from error
        self._exit_stack.callback(env.close)
        return env if env.spec and env.spec.max_episode_steps else TimeLimit(env, DEFAULT_MAX_STEPS)

    def start(self, seeds: dlx.Seeds) -> EpisodeBatch:
        envs = [self._env_pool.pop() if self._env_pool else self._create_env() for _ in seeds]
        return EpisodeBatch(self, envs, seeds)

    def release_envs(self, envs: list[gymnasium.Env[Any, Any]]) -> None:
        """Keep `envs` for later batches, because creating one takes as long as many steps."""
        self._env_pool += envs

    def save(self) -> dlx.StateDict:
        return {"has_success_flag": self.has_success_flag}

    def restore(self, state: dlx.StateDict) -> None:
        self.has_success_flag = state["has_success_flag"]


@attrs.define
class _Episode:
    observation: Any
    info: dict[str, Any]
    total_reward: float = 0.0
    is_success: bool | None = None  # the latest success flag in `info`


class EpisodeBatch:
    """A `dlx.Dialogues` over Gymnasium environments. Its state is a list of observations."""

    def __init__(
        self, simulator: GymSimulator, envs: list[gymnasium.Env[Any, Any]], seeds: dlx.Seeds
    ) -> None:
        self._simulator = simulator
        self._envs = envs
        self.close = weakref.finalize(self, simulator.release_envs, envs)
        self._episodes: dict[int, _Episode] = {}
        self.restart(np.arange(len(seeds)), seeds)

    def restart(self, batch_indices: dlx.Ints, seeds: dlx.Seeds) -> None:
        # Some environments pass their seed to generators that accept only 32 bits.
        for batch_index, seed in zip(batch_indices.tolist(), (seeds >> 32).tolist(), strict=True):
            self._episodes[batch_index] = _Episode(*self._envs[batch_index].reset(seed=seed))

    def state(self, batch_indices: dlx.Ints) -> list[Any]:
        return [self._episodes[batch_index].observation for batch_index in batch_indices.tolist()]

    def legal(self, batch_indices: dlx.Ints) -> dlx.Bools:
        action_masks = np.ones((len(batch_indices), len(self._simulator.actions)), dtype=bool)
        for index, batch_index in enumerate(batch_indices.tolist()):
            mask = self._episodes[batch_index].info.get("action_mask")
            if mask is not None and np.any(mask):  # A terminal state may mask every action.
                action_masks[index] = mask
        return action_masks

    def step(self, batch_indices: dlx.Ints, actions: dlx.Ints) -> dlx.Step:
        batch_size = len(batch_indices)
        step = dlx.Step(np.zeros(batch_size), *np.zeros((2, batch_size), dtype=bool))
        indexed_actions = zip(batch_indices.tolist(), actions.tolist(), strict=True)
        for index, (batch_index, action) in enumerate(indexed_actions):
            episode = self._episodes[batch_index]
            result = self._envs[batch_index].step(self._simulator.action_offset + action)
            episode.observation, reward, terminated, truncated, episode.info = result
            episode.total_reward += float(reward)
            if (flag := episode.info.get("is_success", episode.info.get("success"))) is not None:
                episode.is_success, self._simulator.has_success_flag = flag, True
            step.reward[index], step.ended[index] = reward, terminated
            step.cut_off[index] = truncated and not terminated
        return step

    def measures(self, batch_indices: dlx.Ints) -> Mapping[str, dlx.Floats]:
        episodes = [self._episodes[batch_index] for batch_index in batch_indices.tolist()]
        metrics = {"reward": np.array([episode.total_reward for episode in episodes])}
        if self._simulator.has_success_flag:  # An episode without the flag is then a failure.
            metrics["success"] = np.array([each.is_success or 0 for each in episodes], dtype=float)
        elif (threshold := self._simulator.reward_threshold) is not None:
            metrics["success"] = (metrics["reward"] >= threshold).astype(float)
        return metrics


class FlatteningEncoder:
    """A `dlx.Encoder` that flattens each observation of `simulator` into a feature vector."""

    def __init__(self, simulator: GymSimulator) -> None:
        space = simulator.observation_space
        if not space.is_np_flattenable:
            raise dlx.InputError(
                f'encoder "observation" cannot flatten {space}, whose observations vary in size. '
                "Use another encoder."
            )
        self._space = space
        first_action, last_action = simulator.actions[0].name, simulator.actions[-1].name
        signature = f"{simulator.env_name}: {space}, {first_action} to {last_action}"
        self.layout = dlx.Layout({"observation": (spaces.flatdim(space),)}, signature=signature)

    def encode(self, state: list[Any]) -> dlx.Floats:
        features = [spaces.flatten(self._space, observation) for observation in state]
        return np.array(features, dtype=np.float32)
