"""95% confidence intervals for means over dialogues."""

import math
from collections.abc import Mapping, Sequence

from dlx.training.metrics import TASK_SEPARATOR, TERMINATION_PREFIX

Z_95 = 1.959964
MIN_DIALOGUES = 30
"""With fewer, the skew of rewards makes a t-interval too narrow."""
MIN_DIALOGUES_WITH_ONE_OUTCOME = 500
"""With fewer, an outcome that never occurred could still shift the mean past its interval."""

# One-sided 95% lower bounds on a Poisson mean, given 1, 2 or 3 events.
_POISSON_LOWER_BOUNDS = {1: 0.051293, 2: 0.355362, 3: 0.817691}


def compute_bounds(sums: Mapping[str, Sequence[float]]) -> dict[str, tuple[float, float]]:
    """Return the interval of each metric for which one is reliable.

    Args:
        sums: for each metric, the count, the sum and the sum of squares of its values.
    """
    labels = {name: name.partition(TASK_SEPARATOR)[0] for name in sums}
    # x equals x * x only for 0 and 1. A reward or a turn count is never a rate.
    rates = {
        name: (int(total), int(count))
        for name, (count, total, square_sum) in sums.items()
        if count and total == square_sum and float(total).is_integer()
        if labels[name] not in ("reward", "turns")
    }
    # A termination reason only subdivides the outcomes, so a rare one adds no uncertainty.
    minority_counts = {
        name: min(k, count - k)
        for name, (k, count) in rates.items()
        if not name.startswith(TERMINATION_PREFIX)
    }
    # The variance is known only as well as the rarest outcome's frequency.
    max_degrees = 2 * min(filter(None, minority_counts.values()), default=math.inf)
    has_one_outcome = any(labels[n] == "success" and not k for n, k in minority_counts.items())
    min_count = MIN_DIALOGUES_WITH_ONE_OUTCOME if has_one_outcome else MIN_DIALOGUES

    bounds = {}
    for name, (count, total, square_sum) in sums.items():
        if name in rates:
            bounds[name] = compute_wilson_interval(*rates[name])
        elif count >= min_count and square_sum - total**2 / count > 1e-12 * square_sum:
            variance = (square_sum - total**2 / count) / (count - 1)
            margin = _compute_t_quantile(min(count - 1, max_degrees)) * math.sqrt(variance / count)
            bounds[name] = (total / count - margin, total / count + margin)
    return bounds


def compute_wilson_interval(event_count: int, trial_count: int) -> tuple[float, float]:
    """Return the 95% Wilson interval of a rate.

    Its coverage dips near 0 and 1, so it has the modification of Brown et al. (2001) there.

    Args:
        event_count: the number of trials with the event.
        trial_count: the number of independent trials, at least 1.
    """

    def compute_lower_bound(count: int) -> float:
        spread = Z_95 * math.sqrt(count * (trial_count - count) / trial_count + Z_95**2 / 4)
        bound = max((count + Z_95**2 / 2 - spread) / (trial_count + Z_95**2), 0.0)
        return (
            min(bound, _POISSON_LOWER_BOUNDS.get(count, math.inf) / trial_count) if count else 0.0
        )

    return compute_lower_bound(event_count), 1 - compute_lower_bound(trial_count - event_count)


def _compute_t_quantile(degrees: float) -> float:
    """Return Student's 97.5% quantile by its Cornish-Fisher series: within 1% from 2 degrees."""
    return Z_95 + 2.3723 / degrees + 2.8225 / degrees**2 + 2.5559 / degrees**3 + 1.5895 / degrees**4
