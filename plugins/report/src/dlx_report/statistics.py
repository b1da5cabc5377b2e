"""Estimates over tasks, with 95% confidence intervals for small seed counts.

Tasks are fixed and equally weighted, and seeds are the random sample. Runs with the same seed
sample the same users on every task, so their errors are correlated. The jackknife therefore omits
a seed on all tasks at once. Student's t corrects for the small sample size, and is increased by an
allowance for the skew that a small sample does not reveal.

In shapes, N counts runs, J groups of seeds, and P the points of a learning curve.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit  # type: ignore[import-untyped]

import dlx
from dlx import Floats

type SeedScores = Mapping[int, Sequence[float]]
"""The scores of one variant on one task: P values for each seed."""

type WeightedScores = tuple[float, SeedScores]
"""One term of a statistic. The weight is divided equally among the term's runs."""

MIN_SEEDS = 3
"""The seed count that an interval requires on every task."""

MAX_SEED_GROUPS = 100
"""Above this seed count, seeds are omitted in groups, which keeps the cost linear in the runs."""

# Allowances are in standard errors. tests/report/interval_coverage.py measures their effect.
SKEW_ALLOWANCE = 2.0
"""Divided by the root of the seed count, as in the Edgeworth expansion of a t statistic."""
COLLAPSE_ALLOWANCE, COLLAPSE_RUN_COUNT = 2.5, 25
"""Up to 25 runs often include no run of a kind that occurs once in ten, such as a collapse."""


class IntervalEstimate(NamedTuple):
    """A point estimate and its 95% confidence interval. Without an interval, the bounds are NaN."""

    value: Floats  # [P]
    low: Floats  # [P]
    high: Floats  # [P]
    seed_count_range: tuple[int, int]  # minimum and maximum over tasks
    seed_values: Floats  # [seeds, P] the statistic of each seed that every task has

    @property
    def has_interval(self) -> bool:
        """Whether every point has an interval."""
        return not np.isnan(self.low).any()


def estimate_mean(task_scores: Sequence[SeedScores], *, is_rate: bool = False) -> IntervalEstimate:
    """Estimate the mean of the per-task means.

    Args:
        task_scores: One variant's scores on each task.
        is_rate: Whether a score is a fraction of dialogues.
    """
    terms = [(1 / len(task_scores), scores) for scores in task_scores]
    estimate = _compute_jackknife_estimate(np.matmul, terms)
    return _convert_to_rate_interval(estimate) if is_rate else estimate


def estimate_iqm(task_scores: Sequence[SeedScores], *, is_rate: bool = False) -> IntervalEstimate:
    """Estimate the interquartile mean of all runs (Agarwal et al., 2021).

    Args:
        task_scores: One variant's scores on each task.
        is_rate: Whether a score is a fraction of dialogues.
    """
    terms = [(1 / len(task_scores), scores) for scores in task_scores]
    estimate = _compute_jackknife_estimate(_compute_iqm, terms)
    return _convert_to_rate_interval(estimate) if is_rate else estimate


def estimate_difference(
    variant_scores: Sequence[SeedScores],
    baseline_scores: Sequence[SeedScores],
    *,
    is_rate: bool = False,
) -> IntervalEstimate:
    """Estimate the mean over tasks of the variant's score minus the baseline's.

    Args:
        variant_scores: The variant's scores on each task.
        baseline_scores: The baseline's scores on the same tasks, in the same order.
        is_rate: Whether a score is a fraction of dialogues.
    """
    task_terms = map(_build_difference_terms, variant_scores, baseline_scores, strict=True)
    terms = [(sign / len(variant_scores), scores) for each in task_terms for sign, scores in each]
    estimate = _compute_jackknife_estimate(np.matmul, terms)
    limit = 1 if is_rate else np.inf
    return estimate._replace(low=estimate.low.clip(min=-limit), high=estimate.high.clip(max=limit))


def _build_difference_terms(variant: SeedScores, baseline: SeedScores) -> list[WeightedScores]:
    """Return signed terms for `variant - baseline`, paired by seed if enough seeds are shared."""
    shared_seeds = sorted(variant.keys() & baseline.keys())
    if len(shared_seeds) < min(MIN_SEEDS, len(variant), len(baseline)):
        return [(1, variant), (-1, baseline)]
    paired = {seed: np.subtract(variant[seed], baseline[seed]).tolist() for seed in shared_seeds}
    return [(1, paired)]


def _compute_jackknife_estimate(
    statistic: Callable[[Floats, Floats], Floats], terms: Sequence[WeightedScores]
) -> IntervalEstimate:
    """Evaluate `statistic` with a leave-one-seed-out confidence interval.

    For means, the standard error and the degrees of freedom equal those of Student's, the paired
    or Welch's interval wherever one of them applies.

    Args:
        statistic: Maps [J, N] weights and [N, P] values to [J, P] results.
        terms: The weighted scores. Each needs `MIN_SEEDS` seeds, or there is no interval.
    """
    values = np.concatenate([_stack_scores(scores) for _, scores in terms])
    seed_counts = [len(scores) for _, scores in terms]
    weights = np.repeat([weight / len(scores) for weight, scores in terms], seed_counts)[None]
    value = statistic(weights, values)[0]
    margin = np.full_like(value, np.nan)
    if min(seed_counts) >= MIN_SEEDS:
        weight_deltas = _compute_weight_deltas(terms)
        deviations = statistic(weights + weight_deltas, values) - value  # [J, P]
        standard_error = np.sqrt((deviations**2).sum(axis=0))
        variances = np.repeat(  # [N, P]
            [_stack_scores(scores).var(axis=0, ddof=1) for _, scores in terms], seed_counts, axis=0
        )
        run_count = _compute_effective_count(weights.T**2 * variances)
        allowance = np.maximum(
            SKEW_ALLOWANCE / np.sqrt(min(seed_counts)),
            COLLAPSE_ALLOWANCE * COLLAPSE_RUN_COUNT / run_count.clip(min=COLLAPSE_RUN_COUNT),
        )
        degrees_of_freedom = _compute_degrees_of_freedom(weight_deltas, variances.mean(axis=1))
        # Equal scores bound nothing. The threshold is above the rounding error of the weights.
        has_variance = standard_error > 1e-12 * np.maximum(np.abs(values).max(axis=0), 1)
        critical_value = stdtrit(degrees_of_freedom, 0.975) + allowance
        margin = np.where(has_variance, critical_value * standard_error, np.nan)
    return IntervalEstimate(
        value=value,
        low=value - margin,
        high=value + margin,
        seed_count_range=(min(seed_counts), max(seed_counts)),
        seed_values=_compute_seed_values(statistic, terms).reshape(-1, len(value)),
    )


def _compute_seed_values(
    statistic: Callable[[Floats, Floats], Floats], terms: Sequence[WeightedScores]
) -> Floats:
    """Return `statistic` of each seed that all `terms` have, in the order of the seeds."""
    seeds = sorted(set.intersection(*(set(scores) for _, scores in terms)))
    weights = np.array([[weight for weight, _ in terms]])
    values = np.array([[scores[seed] for seed in seeds] for _, scores in terms], dtype=float)
    return statistic(weights, values.reshape(len(terms), -1)) if seeds else np.empty(0)


def _compute_effective_count(variances: Floats) -> Floats:
    """Return the [P] numbers of equal terms that [N, P] `variances` are equivalent to (Kish)."""
    count: Floats = variances.sum(axis=0) ** 2 / (variances**2).sum(axis=0).clip(min=1e-300)
    return count


def _convert_to_rate_interval(estimate: IntervalEstimate) -> IntervalEstimate:
    """Extend the interval of a rate to Wilson's, and clip it to [0, 1].

    The trial count is the one whose binomial margin equals that of `estimate` (Korn and Graubard,
    1998), so it reflects the variance between seeds and not the number of dialogues.
    """
    low, high = estimate.low.clip(min=0), estimate.high.clip(max=1)
    for index in np.flatnonzero(~np.isnan(low)):
        rate = estimate.value[index]
        trial_count = rate * (1 - rate) * (1.96 / (estimate.high[index] - rate)) ** 2
        if trial_count > 0:
            wilson_low, wilson_high = dlx.compute_wilson_interval(rate * trial_count, trial_count)
            low[index], high[index] = min(low[index], wilson_low), max(high[index], wilson_high)
        else:  # An IQM can be 0 or 1 although its jackknife varies.
            low[index] = high[index] = np.nan
    return estimate._replace(low=low, high=high)


def _compute_weight_deltas(terms: Sequence[WeightedScores]) -> Floats:
    """Return the [J, N] changes in run weights that result from omitting each group of seeds.

    They include the jackknife factor (n - 1) / n, because the seed count n varies between `terms`.
    """
    seeds = sorted({seed for _, scores in terms for seed in scores})
    group_by_seed = {seed: rank % MAX_SEED_GROUPS for rank, seed in enumerate(seeds)}
    group_indices = np.arange(min(len(seeds), MAX_SEED_GROUPS))[:, None]
    blocks = []
    for weight, scores in terms:
        is_omitted = group_indices == [group_by_seed[seed] for seed in scores]  # [J, n]
        omitted_fraction = is_omitted.mean(axis=1, keepdims=True)
        retained_fraction = np.maximum(1 - omitted_fraction, 1 / len(scores))
        blocks.append(
            weight / len(scores) * (omitted_fraction - is_omitted) / np.sqrt(retained_fraction)
        )
    return np.concatenate(blocks, axis=1)


def _compute_degrees_of_freedom(weight_deltas: Floats, variances: Floats) -> float:
    """Return Satterthwaite's degrees of freedom for [J, N] `weight_deltas` and [N] `variances`.

    The result is n - 1 if all tasks have the same n seeds.
    """
    if not variances.any():
        return 1.0
    covariance = (weight_deltas * variances / variances.max()) @ weight_deltas.T  # [J, J]
    return max(1.0, float(np.trace(covariance) ** 2 / max((covariance**2).sum(), 1e-300)))


def _compute_iqm(weights: Floats, values: Floats) -> Floats:
    """Return the [J, P] interquartile means of [N, P] `values` under [J, N] `weights`.

    A run that spans a quartile contributes the fraction of its weight that is inside the range.
    """
    order = values.argsort(axis=0)
    cumulative_weights = weights[:, order].cumsum(axis=1).clip(0.25, 0.75)  # [J, N, P]
    inner_weights = 2 * np.diff(cumulative_weights, axis=1, prepend=0.25)
    means: Floats = (inner_weights * np.take_along_axis(values, order, axis=0)).sum(axis=1)
    return means


def _stack_scores(scores: SeedScores) -> Floats:
    return np.array(list(scores.values()), dtype=float)
