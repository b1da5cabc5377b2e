"""Generalized advantage estimation (GAE)."""

import dlx


def compute_generalized_advantages(
    transitions: dlx.Transitions,
    discount: float,
    values: dlx.Floats,
    next_values: dlx.Floats,
    *,
    gae_lambda: float,
) -> dlx.Floats:
    """Return the [N] float64 generalized advantage estimates (Schulman et al., 2016, equation 16).

    Args:
        transitions: N turns of complete dialogues.
        discount: the discount factor per turn.
        values: [N] values of the states.
        next_values: [N] values of the next states, which have no effect on termination.
        gae_lambda: the decay per turn. 0 gives the TD errors, and 1 the returns minus `values`.
    """
    factors = transitions.compute_discount_factors(discount) * transitions.discount
    td_errors = transitions.reward + factors * next_values - values
    return dlx.compute_discounted_returns(
        transitions._replace(reward=td_errors), discount * gae_lambda
    )
