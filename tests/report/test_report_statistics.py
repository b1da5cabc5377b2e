"""Estimates compared with hand-derived values and SciPy, and the coverage of their intervals."""

import numpy as np
import pytest
from report.interval_coverage import (
    NOISE_SAMPLERS,
    RATE_SAMPLERS,
    STATISTICS,
    measure_coverage,
    to_task_scores,
)
from scipy import stats

from dlx_report import statistics


def make_scores(values, first_seed=0):
    return {seed: [value] for seed, value in enumerate(values, first_seed)}


def get_bounds(estimate):
    return estimate.low[0], estimate.high[0]


def compute_expected_bounds(t_test, difference):
    """Return the interval of a SciPy `t_test`, widened by 2.5 standard errors on each side."""
    low, high = t_test.confidence_interval()
    allowance = 2.5 * difference / t_test.statistic
    return pytest.approx((low - allowance, high + allowance))


def test_mean_has_widened_student_t_interval_over_per_seed_means():
    # The per-seed means 1, 2 and 6 have variance 7. Pooling six runs gives a smaller margin.
    estimate = statistics.estimate_mean([make_scores([0, 1, 5]), make_scores([2, 3, 7])])

    margin = (4.302653 + 2.5) * (7 / 3) ** 0.5
    assert estimate.value == pytest.approx([3])
    assert get_bounds(estimate) == pytest.approx((3 - margin, 3 + margin))


@pytest.mark.parametrize(
    ("spreads", "allowance"),
    [
        ([1] * 10, 2.5 * 25 / 40),
        ([1] * 100, 2 / 4**0.5),
        ([1] + [0] * 99, 2.5),  # Only 4 of the 400 runs contribute to the variance.
    ],
)
def test_allowance_decreases_with_the_effective_run_count(spreads, allowance):
    values = np.array([-3, -1, 1, 3])

    estimate = statistics.estimate_mean([make_scores(spread * values) for spread in spreads])

    standard_error = np.mean(spreads) * stats.sem(values)
    assert estimate.high == pytest.approx([(3.182446 + allowance) * standard_error])


def test_tasks_have_equal_weight_regardless_of_seed_count():
    tasks = [make_scores([0, 0, 0, 0, 0, 0]), make_scores([4, 12])]

    assert statistics.estimate_mean(tasks).value == pytest.approx([4])
    # The interquartile range has weight 1/4 on 0 and weight 1/4 on 4.
    assert statistics.estimate_iqm(tasks).value == pytest.approx([2])


def test_iqm_equals_25_percent_trimmed_mean():
    rewards = np.random.default_rng(0).exponential(size=(1, 4, 5))

    assert statistics.estimate_iqm(to_task_scores(rewards)).value == pytest.approx(
        [stats.trim_mean(rewards.ravel(), 0.25)]
    )
    # Each outer run has weight 1/12 in the interquartile range: (0 + 4 * 3 + 12) / 6.
    assert statistics.estimate_iqm([make_scores([12, 0, 3])]).value == pytest.approx([4])


def test_difference_pairs_shared_seeds_and_excludes_other_seeds():
    estimate = statistics.estimate_difference(
        [make_scores([1, 5, 10])], [make_scores([0, 3, 9.5, 100])]
    )

    t_test = stats.ttest_rel([1, 5, 10], [0, 3, 9.5])
    assert get_bounds(estimate) == compute_expected_bounds(t_test, 3.5 / 3)


def test_disjoint_seeds_give_widened_welch_interval():
    variant, baseline = [1, 5, 10], [0, 1, 1.5, 2, 0.5]

    estimate = statistics.estimate_difference(
        [make_scores(variant)], [make_scores(baseline, first_seed=10)]
    )

    t_test = stats.ttest_ind(variant, baseline, equal_var=False)
    assert get_bounds(estimate) == compute_expected_bounds(t_test, 16 / 3 - 1)


@pytest.mark.parametrize("seed_count", [1, 2])
def test_fewer_than_three_seeds_give_seed_values_and_no_interval(seed_count):
    variant = [make_scores([x, 2 * x][:seed_count]) for x in (1, 4, 10)]
    baseline = [make_scores([x, 0, 50]) for x in (0, 3, 9)]

    mean = statistics.estimate_mean(variant)
    difference = statistics.estimate_difference(variant, baseline)

    assert not mean.has_interval
    assert not difference.has_interval
    assert not statistics.estimate_iqm(variant).has_interval
    assert mean.seed_values[:, 0] == pytest.approx([5, 10][:seed_count])
    assert difference.seed_values[:, 0] == pytest.approx([1, 10][:seed_count])


@pytest.mark.parametrize("value", [0, 0.1, 1, 13.7e6])
def test_identical_scores_give_no_interval(value):
    scores = [make_scores([value] * 7)] * 3

    assert not statistics.estimate_mean(scores).has_interval
    assert not statistics.estimate_iqm(scores).has_interval
    assert not statistics.estimate_difference(scores, scores).has_interval


def test_rate_has_wilson_interval_with_the_variance_between_seeds():
    estimate = statistics.estimate_mean([make_scores([0.97, 0.98, 0.99])], is_rate=True)

    # The margin m = 6.8027 * 0.01 / sqrt(3) = 0.039275 is that of n = 48.81 trials:
    # 0.98 * 0.02 * (1.96 / m)^2. Wilson's bound solves (0.98 - p)^2 = 1.96^2 * p * (1 - p) / n.
    low = estimate.low[0]
    assert low < 0.98 - 0.039275
    assert (0.98 - low) ** 2 == pytest.approx(1.96**2 * low * (1 - low) / 48.81, rel=1e-3)
    assert estimate.high == [1]


def test_intervals_of_rates_and_their_differences_stay_in_range():
    rng = np.random.default_rng(0)
    variant, baseline = (to_task_scores(rng.integers(5, size=(500, 1, 3)) / 4) for _ in range(2))

    for estimate, lowest in [
        (statistics.estimate_mean(variant, is_rate=True), 0),
        (statistics.estimate_iqm(variant, is_rate=True), 0),
        (statistics.estimate_difference(variant, baseline, is_rate=True), -1),
    ]:
        assert (np.nanmin(estimate.low), np.nanmax(estimate.high)) == (lowest, 1)
        assert np.nanmin(estimate.high - estimate.low) > 0


def test_grouped_jackknife_approximates_normal_interval():
    rewards = np.random.default_rng(0).normal(size=1050)

    estimate = statistics.estimate_mean([make_scores(rewards)])

    assert estimate.high - estimate.value == pytest.approx([1.96 * stats.sem(rewards)], rel=0.15)


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("case", [*NOISE_SAMPLERS, *RATE_SAMPLERS])
def test_interval_coverage_is_at_least_90_percent(statistic, case):
    for task_count, seed_count in [(1, 3), (1, 5), (1, 10), (3, 10), (18, 3)]:
        coverage, interval_fraction = measure_coverage(
            statistic, case, task_count, seed_count, trial_count=1000, seed=1
        )

        assert coverage >= 0.90, (task_count, seed_count)
        assert interval_fraction > (0.5 if case in RATE_SAMPLERS else 0.999)
