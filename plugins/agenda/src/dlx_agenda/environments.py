"""The benchmark's six environments (S1), with their error models (S19) and users (U6)."""

from typing import Any, NamedTuple

import numpy as np

from dlx_agenda.channel.error_model import ErrorModel
from dlx_agenda.common import acts
from dlx_agenda.common.jit import Array
from dlx_agenda.compiled_domain import CompiledDomain
from dlx_agenda.turn_loop import EnvironmentConfig
from dlx_agenda.user import state as user_state
from dlx_agenda.variations import Variations

STANDARD_USER = {
    user_state.GREET: (0.3, 0.7),
    user_state.VOLUNTEER: (0.2, 0.7),
    user_state.VOLUNTEER_ON_AFFIRM: (0.2, 0.7),
    user_state.RELAX_TO_DONTCARE: (0.5, 0.8),
    user_state.ANNOUNCE_CHANGE: (0.4, 0.6),
    user_state.INFORM_OTHER_SLOT: (0.1, 0.4),
    user_state.INFORM_DONTCARE: (0.1, 0.4),
    user_state.DROP_SLOT: (0.7, 0.9),
    user_state.REQMORE_AFFIRM_WITH_ITEM: (0.01, 0.2),
    user_state.REQMORE_NEGATE: (0.8, 0.9),
    user_state.REQMORE_AFFIRM: (0.2, 0.3),
    user_state.CONFIRM_CONSTRAINT: (0.01, 0.3),
    user_state.CONFIRM_INSTEAD: (0.01, 0.2),
    user_state.CORRECT_NEGATE: (0.3, 0.5),
    user_state.CORRECT_DENY: (0.3, 0.5),
    user_state.REJECT_FIRST: (0.01, 0.3),
    user_state.CHANGE_GOAL: (0.01, 0.3),
    user_state.INFORMS_TO_CONFIRMS: (0.01, 0.2),
    user_state.THANK: (0.01, 0.2),
    user_state.ACKNOWLEDGE: (0.01, 0.2),
    user_state.PENDING_FIRST: (0.4, 0.6),
    user_state.EXTRA_REQUEST: (0.2, 0.4),
    user_state.NAME_IN_REQUEST: (0.01, 0.2),
}
UNFRIENDLY_USER = STANDARD_USER | {
    user_state.GREET: (0.1, 0.4),
    user_state.VOLUNTEER: (0.0, 0.4),
    user_state.VOLUNTEER_ON_AFFIRM: (0.0, 0.4),
    user_state.RELAX_TO_DONTCARE: (0.2, 0.5),
    user_state.ANNOUNCE_CHANGE: (0.2, 0.4),
}


def _build_error_model(weights: list[list[float]], score_distributions: list[Any]) -> Any:
    """Return an `ErrorModel` record without its error rate. The arguments are the rows of S19."""
    cumulative = np.cumsum(weights, axis=1) / np.sum(weights, axis=1, keepdims=True)
    return np.array((0.0, *cumulative, *score_distributions), dtype=ErrorModel.dtype)


NOISY = _build_error_model(
    [
        [0.264, 0.215, 0.138, 0.099, 0.080],
        [0.300, 0.068, 0.085, 0.072, 0.079],
        [0.000, 0.179, 0.063, 0.027, 0.017],
    ],
    [
        ([0.871, 0.103, 0.045, 0.032, 0.027, 0.049], [0.029, 0.010, 0.002, 0.001, 0, 0.001]),
        ([0.757, 0.179, 0.077, 0.048, 0.037, 0.065], [0.052, 0.014, 0.003, 0.001, 0, 0.002]),
    ],
)
VERY_NOISY = _build_error_model(
    [
        [0.147, 0.430, 0.212, 0.147, 0.048],
        [0.351, 0.388, 0.158, 0.071, 0.020],
        [0.000, 0.116, 0.027, 0.007, 0.002],
    ],
    [
        ([0.905, 0.101, 0.017, 0.008, 0.005, 0.010], [0.016, 0.013, 0.002, 0.001, 0, 0.001]),
        ([0.871, 0.164, 0.065, 0.043, 0.030, 0.054], [0.029, 0.020, 0.005, 0.002, 0.001, 0.003]),
    ],
)


class Environment(NamedTuple):
    """The domain-independent parameters of a benchmark environment."""

    error_model: Any  # unused at the error rate 0
    masks: bool
    behaviour_intervals: dict[int, tuple[float, float]]


ENVIRONMENTS = {
    1: Environment(NOISY, masks=True, behaviour_intervals=STANDARD_USER),
    2: Environment(NOISY, masks=False, behaviour_intervals=STANDARD_USER),
    3: Environment(NOISY, masks=True, behaviour_intervals=STANDARD_USER),
    4: Environment(NOISY, masks=False, behaviour_intervals=STANDARD_USER),
    5: Environment(NOISY, masks=True, behaviour_intervals=UNFRIENDLY_USER),
    6: Environment(VERY_NOISY, masks=True, behaviour_intervals=STANDARD_USER),
}


def build_environment_config(
    compiled_domain: CompiledDomain,
    environment: Environment,
    variations: Variations,
    *,
    early_bye: bool,
) -> Array[EnvironmentConfig]:
    """Return the parameters of the turn loop, as an array of one record.

    Args:
        compiled_domain: The domain, with its rule options.
        environment: A value of `ENVIRONMENTS`.
        variations: The error rate, the turn limit and the rewards.
        early_bye: Whether `bye` is always legal if `environment` has no masks.
    """
    configs = EnvironmentConfig.create_array()
    config, distribution = configs[0], configs[0].user_distribution
    config.schema, config.error_model = compiled_domain.schemas[0], environment.error_model
    config.mask_config.enabled, config.mask_config.early_bye = environment.masks, early_bye
    config.error_model.error_rate, config.max_turns = variations.error_rate, variations.max_turns
    config.turn_reward, config.success_reward = variations.turn_reward, variations.success_reward
    config.has_filters = compiled_domain.rules.filter_actions
    distribution.goals_from_rows = compiled_domain.rules.goals_from_rows
    for parameter_index, (low, high) in environment.behaviour_intervals.items():
        distribution.low[parameter_index], distribution.high[parameter_index] = low, high
    for index, slot in enumerate(compiled_domain.slots):
        if slot not in compiled_domain.domain.search:
            acts.append_item(distribution.request_pool, acts.pack_item(index, acts.NO_VALUE))
    return configs
