"""Discounted returns over the transitions of complete dialogues."""

import numpy as np

from dlx.array_types import Floats
from dlx.experience.transitions import Transitions


def compute_discounted_returns(
    transitions: Transitions, discount: float, bootstrap_values: Floats | None = None
) -> Floats:
    """Return the [N] float64 return from each turn to the end of its dialogue.

    Args:
        transitions: N turns of complete dialogues.
        discount: the discount factor per turn.
        bootstrap_values: [N] values of the next states, read only where a dialogue is truncated.
            By default they are 0.
    """
    if bootstrap_values is None:
        bootstrap_values = np.zeros(transitions.size)
    returns = transitions.reward.astype(np.float64)
    factors = transitions.compute_discount_factors(discount) * transitions.discount.astype(float)
    for index in reversed(range(transitions.size)):
        next_value = bootstrap_values[index] if transitions.last[index] else returns[index + 1]
        returns[index] += factors[index] * next_value
    return returns
