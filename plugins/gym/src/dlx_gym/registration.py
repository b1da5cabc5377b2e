"""The defaults of a registered Gymnasium environment."""

import inspect
from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from dlx_gym.simulator import DEFAULT_MAX_STEPS


def remove_default_options(table: Mapping[str, Any]) -> dict[str, Any]:
    """Return `table` without a `max_steps` or `arguments` that equal the environment's own.

    Args:
        table: The resolved options of the `gym` simulator. No environment is created.
    """
    canonical, defaults = dict(table), {}
    if (env_spec := gymnasium.registry.get(table["id"])) and (creator := env_spec.entry_point):
        signature = inspect.signature(creator if callable(creator) else load_env_creator(creator))
        defaults = {name: each.default for name, each in signature.parameters.items()}
        defaults |= env_spec.kwargs
        if table.get("max_steps") == (env_spec.max_episode_steps or DEFAULT_MAX_STEPS):
            del canonical["max_steps"]
    arguments = {
        name: value
        for name, value in canonical.pop("arguments", {}).items()
        # A default of another type, such as an array, may not support the comparison.
        if type(default := defaults.get(name)) is not type(value) or default != value
    }
    return canonical | ({"arguments": arguments} if arguments else {})
