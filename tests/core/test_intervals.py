"""The 95% intervals that `dlx run` and `dlx eval` print."""

import numpy as np
import pytest
from scipy import stats

import dlx
from dlx.training.metrics import MetricAccumulator


def summarize(**metrics):
    accumulator = MetricAccumulator()
    arrays = {name: np.asarray(values, dtype=float) for name, values in metrics.items()}
    accumulator.add_batch(arrays)
    return dlx.MetricSummary.from_accumulator(accumulator)


@pytest.mark.parametrize(
    ("successes", "expected"),
    # At a rate of 1, the lower bound is n / (n + 1.96 ** 2) = 100 / 103.84.
    [(100, "success 100.0% (96.3 to 100.0)"), (0, "success 0.0% (0.0 to 3.7)")],
)
def test_rate_of_zero_or_one_has_a_wilson_interval(successes, expected):
    summary = summarize(success=np.arange(100) < successes)

    assert str(summary) == expected
    assert summary.intervals["success"] == pytest.approx(0.037, abs=1e-4)


def test_wilson_interval_equals_scipy_away_from_the_boundary():
    expected = stats.binomtest(81, 263).proportion_ci(method="wilson")

    assert dlx.compute_wilson_interval(81, 263) == pytest.approx(expected)


def test_wilson_interval_covers_every_rate_in_at_least_90_percent_of_samples():
    rates = np.linspace(0.0005, 0.5, 1000)[:, None]
    for count in (1, 2, 5, 10, 30, 100, 1000):
        events = np.arange(count + 1)
        low, high = np.array([dlx.compute_wilson_interval(k, count) for k in events]).T
        is_covered = (low <= rates) & (rates <= high)

        assert (stats.binom.pmf(events, count, rates) * is_covered).sum(axis=1).min() >= 0.9


def test_mean_has_a_t_interval():
    # The sample variance of 0 and 4, each 20 times, is 4 * 40 / 39. t(39) is 2.0227.
    summary = summarize(turns=[0, 4] * 20)

    assert summary.intervals["turns"] == pytest.approx(2.0227 * (4 / 39) ** 0.5, abs=1e-4)


@pytest.mark.parametrize("rewards", [[3, 9], [3, 9] * 14, [500] * 1000])
def test_few_or_constant_values_have_no_interval(rewards):
    assert str(summarize(reward=rewards)) == f"reward {np.mean(rewards):.2f}"


@pytest.mark.parametrize("dialogue_count", [30, 100, 500, 1000])
@pytest.mark.parametrize("failure_rate", [0.002, 0.005, 0.02, 0.05, 0.5])
def test_reward_interval_covers_the_mean_despite_rare_failures(dialogue_count, failure_rate):
    rng = np.random.default_rng(dialogue_count)
    true_mean = (1 - failure_rate) * (20 - 7) + failure_rate * -25
    is_covered = []
    for _ in range(2000):
        success = rng.random(dialogue_count) >= failure_rate
        turns = np.where(success, 3 + rng.poisson(4, dialogue_count), 25)
        bounds = summarize(reward=20 * success - turns, success=success).bounds
        if "reward" in bounds:
            is_covered.append(bounds["reward"][0] <= true_mean <= bounds["reward"][1])

    assert np.mean(is_covered) >= 0.9
