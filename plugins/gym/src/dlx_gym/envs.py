"""A dlx simulator as a Gymnasium environment, single or vectorized."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

import dlx

SEED_STRIDE = np.uint64(0x9E3779B97F4A7C15)  # Odd, so that a seed sequence has period 2**64.


class _EnvBatch:
    """A batch of dialogues, one per sub-environment, each with its own sequence of seeds."""

    def __init__(self, spec: dlx.Spec, env_count: int) -> None:
        if spec.encoder is None:
            raise dlx.InputError(
                f"{spec.name} has no [encoder] table, which defines the observations. Add one."
            )
        self._context = context = dlx.build_task_context(spec)
        self.simulator, self.encoder = context.simulator, context.encoder
        layout = self.encoder.layout
        self.observation_space = Box(*layout.bounds, shape=(layout.size,), dtype=np.float32)
        self.action_space: Discrete[np.int64] = Discrete(len(self.simulator.actions))
        self.action_names = [action.name for action in self.simulator.actions]
        self.indices = np.arange(env_count)
        self._seeds = np.zeros(env_count, dtype=np.uint64)
        self._dialogues: dlx.Dialogues | None = None

    @property
    def is_started(self) -> bool:
        return self._dialogues is not None

    @property
    def dialogues(self) -> dlx.Dialogues:
        if self._dialogues is None:
            raise gymnasium.error.ResetNeeded("The environment is not started. Call reset() first.")
        return self._dialogues

    def reseed_env(self, env_index: int, rng: np.random.Generator) -> None:
        """Sample the start of the seed sequence of sub-environment `env_index` from `rng`."""
        self._seeds[env_index] = rng.integers(2**64, dtype=np.uint64)

    def reset_envs(self, env_indices: dlx.Ints) -> None:
        """Start a dialogue in each of `env_indices`, with the next seed of its sequence."""
        seeds = self._seeds[env_indices] = self._seeds[env_indices] + SEED_STRIDE
        if self._dialogues is None:
            self._dialogues = self.simulator.start(seeds)
        else:
            self._dialogues.restart(env_indices, seeds)

    def compute_observations(self) -> tuple[dlx.Floats, dlx.Bools]:
        """Return the [B, F] features and the [B, A] action masks of all sub-environments."""
        dialogues = self.dialogues
        return self.encoder.encode(dialogues.state(self.indices)), dialogues.legal(self.indices)

    def get_info(self, env_index: int) -> Mapping[str, Any]:
        """Return the simulator's own `info` entries for sub-environment `env_index`, if any."""
        return self.dialogues.get_info(env_index) if hasattr(self.dialogues, "get_info") else {}

    def close(self) -> None:
        """Close the dialogues, the simulator and the encoder. A second call has no effect."""
        if close_dialogues := getattr(self._dialogues, "close", None):
            close_dialogues()
        self._dialogues = None
        self._context.close()
        self._context.built_components.clear()


class DialogueEnv(gymnasium.Env[dlx.Floats, np.int64]):
    """An environment in which each episode is one dialogue.

    `info["action_mask"]` is int8, as `Discrete.sample` requires. The final step's `info` also has
    the dialogue's metrics, such as `success`. A masked action is executed like any other.
    """

    def __init__(self, spec: dlx.Spec) -> None:
        self._batch = batch = _EnvBatch(spec, 1)
        self.observation_space, self.action_space = batch.observation_space, batch.action_space
        self.action_names = batch.action_names
        self._needs_reset = True
        if not spec.plugins:  # `spec.table` cannot recreate plugins that are not installed.
            self.spec = EnvSpec("dlx/Dialogue", "dlx_gym:make", kwargs={"spec": spec.table})

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dlx.Floats, dict[str, Any]]:
        """Start a dialogue, and return its first observation and `info`.

        Args:
            seed: Determines this dialogue and those of later resets without a seed.
            options: Ignored.
        """
        super().reset(seed=seed)
        batch = self._batch
        if seed is not None or not batch.is_started:
            batch.reseed_env(0, self.np_random)
        batch.reset_envs(batch.indices)
        self._needs_reset = False
        features, action_masks = batch.compute_observations()
        return features[0], {"action_mask": action_masks[0].view(np.int8), **batch.get_info(0)}

    def step(self, action: np.int64 | int) -> tuple[dlx.Floats, float, bool, bool, dict[str, Any]]:
        """Execute one action.

        Args:
            action: An index into `action_names`.
        """
        batch = self._batch
        if self._needs_reset:
            raise gymnasium.error.ResetNeeded("No dialogue is in progress. Call reset() first.")
        if not 0 <= action < len(self.action_names) or action != int(action):
            raise ValueError(f"action {action} is not in {self.action_space}.")
        step = batch.dialogues.step(batch.indices, np.array([int(action)]))
        terminated, truncated = step.ended.item(), step.cut_off.item()
        features, action_masks = batch.compute_observations()
        info: dict[str, Any] = {"action_mask": action_masks[0].view(np.int8), **batch.get_info(0)}
        if terminated or truncated:
            self._needs_reset = True
            metrics = batch.dialogues.measures(batch.indices)
            info |= {name: values.item() for name, values in metrics.items()}
        return features[0], step.reward.item(), terminated, truncated, info

    def action_masks(self) -> dlx.Bools:
        """Return the [A] action mask. sb3-contrib requires this method name."""
        mask: dlx.Bools = self._batch.dialogues.legal(self._batch.indices)[0]
        return mask

    def close(self) -> None:
        self._batch.close()


class DialogueVectorEnv(VectorEnv[dlx.Floats, dlx.Ints, np.ndarray]):
    """A vector environment equivalent to a `SyncVectorEnv` of `DialogueEnv`, seeding included.

    The autoreset mode is `NEXT_STEP`, Gymnasium's default: the step after a dialogue's final step
    ignores its action, and returns the first observation of a new dialogue with reward 0.
    """

    def __init__(self, spec: dlx.Spec, num_envs: int) -> None:
        if num_envs < 1:
            raise ValueError(f"num_envs must be at least 1, got {num_envs}.")
        self._batch = batch = _EnvBatch(spec, num_envs)
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs = num_envs
        self.single_observation_space = batch.observation_space
        self.single_action_space = batch.action_space
        self.observation_space = batch_space(batch.observation_space, num_envs)
        self.action_space = batch_space(batch.action_space, num_envs)
        self.action_names = batch.action_names
        self._needs_reset = np.zeros(num_envs, dtype=bool)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[dlx.Floats, dict[str, Any]]:
        """Start new dialogues, and return the [B, F] observations and `info`.

        Args:
            seed: One seed per sub-environment, or an integer s for s, s + 1 and so on.
            options: Its `"reset_mask"`, [B] booleans, selects the sub-environments to reset.
        """
        batch = self._batch
        if isinstance(seed, int):
            super().reset(seed=seed)
            seed = range(seed, seed + self.num_envs)
        seeds = [None] * self.num_envs if seed is None else seed
        if len(seeds) != self.num_envs:
            raise ValueError(f"seed must be an integer or {self.num_envs} seeds, got {len(seeds)}.")
        reset_mask = np.array((options or {}).get("reset_mask", np.ones(self.num_envs, dtype=bool)))
        if reset_mask.dtype != bool or reset_mask.shape != (self.num_envs,):
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, got {reset_mask!r}.")
        if not (batch.is_started or reset_mask.all()):
            raise gymnasium.error.ResetNeeded(
                f"reset_mask must be all True on the first reset, got {reset_mask!r}."
            )
        env_indices = batch.indices[reset_mask]
        for env_index in env_indices.tolist():
            if seeds[env_index] is not None or not batch.is_started:
                batch.reseed_env(env_index, seeding.np_random(seeds[env_index])[0])
        batch.reset_envs(env_indices)
        self._needs_reset[env_indices] = False
        return self._compute_observations(reset_mask)

    def step(
        self, actions: dlx.Ints
    ) -> tuple[dlx.Floats, dlx.Floats, dlx.Bools, dlx.Bools, dict[str, Any]]:
        """Execute one action in each active dialogue, and reset the finished ones.

        Args:
            actions: [B] indices into `action_names`.
        """
        batch, dialogues, actions = self._batch, self._batch.dialogues, np.asarray(actions)
        if not self.action_space.contains(actions):
            raise ValueError(
                f"actions must be {self.num_envs} values in {self.single_action_space}, "
                f"got {actions!r}."
            )
        rewards = np.zeros(self.num_envs)
        terminated, truncated = np.zeros((2, self.num_envs), dtype=bool)
        if (active_indices := batch.indices[~self._needs_reset]).size:
            step = dialogues.step(active_indices, actions[active_indices].astype(np.int64))
            rewards[active_indices], terminated[active_indices], truncated[active_indices] = step
        if self._needs_reset.any():
            batch.reset_envs(batch.indices[self._needs_reset])
        self._needs_reset = is_done = terminated | truncated

        features, info = self._compute_observations(np.ones(self.num_envs, dtype=bool))
        for name, values in dialogues.measures(batch.indices[is_done]).items():
            if len(values):
                info[name], info[f"_{name}"] = np.zeros(self.num_envs), is_done.copy()
                info[name][is_done] = values
        return features, rewards, terminated, truncated, info

    def action_masks(self) -> dlx.Bools:
        """Return the [B, A] action masks."""
        return self._batch.dialogues.legal(self._batch.indices)

    def close_extras(self, **kwargs: Any) -> None:
        self._batch.close()

    def _compute_observations(self, is_updated: dlx.Bools) -> tuple[dlx.Floats, dict[str, Any]]:
        """Return the features of all sub-environments, and `info` for those in `is_updated`."""
        features, action_masks = self._batch.compute_observations()
        action_masks[~is_updated] = False
        info = {"action_mask": action_masks.view(np.int8), "_action_mask": is_updated}
        if hasattr(self._batch.dialogues, "get_info"):
            for env_index in np.flatnonzero(is_updated).tolist():
                info = self._add_info(info, {**self._batch.get_info(env_index)}, env_index)
        return features, info
