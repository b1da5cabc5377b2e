"""Adapters between dlx and Gymnasium. They require the `gym` extra.

`make` and `make_vec` expose a dlx simulator as a Gymnasium environment. The simulator `gym` exposes
a Gymnasium environment to dlx.
"""

import os
from collections.abc import Mapping
from typing import Any

import dlx
lazy from dlx_gym.envs import DialogueEnv, DialogueVectorEnv

__all__ = ["make", "make_vec"]

type SpecSource = dlx.Spec | str | os.PathLike[str] | Mapping[str, Any]


def make(
    spec: SpecSource, overrides: Mapping[str, Any] | None = None, *, render_mode: None = None
) -> DialogueEnv:
    """Build a `gymnasium.Env` from the simulator and the encoder of `spec`.

    Args:
        spec: A spec's name or path, its parsed table, or a loaded spec.
        overrides: Values by dotted key, as for `--set`.
        render_mode: `gymnasium.make` passes this argument on. There are no render modes.
    """
    dlx.require_extra("gymnasium", "gym")
    _validate_render_mode(render_mode)
    return DialogueEnv(dlx.load_spec(spec, overrides))


def make_vec(
    spec: SpecSource,
    overrides: Mapping[str, Any] | None = None,
    num_envs: int = 1,
    *,
    render_mode: None = None,
) -> DialogueVectorEnv:
    """Build a `gymnasium.vector.VectorEnv` that steps all its dialogues in one simulator call.

    Args:
        spec: A spec's name or path, its parsed table, or a loaded spec.
        overrides: Values by dotted key, as for `--set`.
        num_envs: The number of sub-environments.
        render_mode: As for `make`.
    """
    dlx.require_extra("gymnasium", "gym")
    _validate_render_mode(render_mode)
    return DialogueVectorEnv(dlx.load_spec(spec, overrides), num_envs)


def _validate_render_mode(render_mode: object) -> None:
    if render_mode is not None:
        raise ValueError(f"render_mode must be None, got {render_mode!r}: dlx has no render modes.")
