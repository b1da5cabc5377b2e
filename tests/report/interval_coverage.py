"""Measures the coverage of the report's 95% confidence intervals on synthetic results.

`python tests/report/interval_coverage.py` prints the table in docs/reports.md.
"""

import numpy as np

from dlx_report import statistics

STATISTICS = ("mean", "iqm", "difference")
TEST_DIALOGUES = 500


def share_noise(sample_noise):
    """Return a sampler in which half of the variance is common to a seed's tasks."""
    return lambda rng, shape: (
        (sample_noise(rng, shape) + sample_noise(rng, (shape[0], 1, shape[2]))) / np.sqrt(2)
    )


# [trial, task, seed] noise with mean 0 and variance 1. Rewards have a long lower tail.
NOISE_SAMPLERS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: (2 - rng.gamma(2, size=shape)) / np.sqrt(2),
    "very skewed": lambda rng, shape: 1 - rng.exponential(size=shape),
    "collapsing": lambda rng, shape: (
        0.31 * rng.normal(size=shape) - 3.17 * ((rng.random(shape) < 0.1) - 0.1)
    ),
}
NOISE_SAMPLERS["shared"] = share_noise(NOISE_SAMPLERS["normal"])
NOISE_SAMPLERS["shared, very skewed"] = share_noise(NOISE_SAMPLERS["very skewed"])

# [trial, task, seed] success probabilities.
RATE_SAMPLERS = {
    "rate 0.8": lambda rng, shape: rng.beta(8, 2, size=shape),
    "rate 0.98": lambda rng, shape: rng.beta(49, 1, size=shape),
    "rate 0.999": lambda rng, shape: np.full(shape, 0.999),
}


def sample_scores(rng, case, shape):
    """Sample scores of `shape` [trial, task, seed]. Tasks with lower rewards have more variance."""
    if case in RATE_SAMPLERS:
        return rng.binomial(TEST_DIALOGUES, RATE_SAMPLERS[case](rng, shape)) / TEST_DIALOGUES
    means, standard_deviations = np.linspace(4, 14, shape[1]), np.linspace(2, 0.3, shape[1])
    return means[:, None] + standard_deviations[:, None] * NOISE_SAMPLERS[case](rng, shape)


def to_task_scores(scores):
    """Convert [trial, task, seed] `scores`. Each trial becomes one point of a learning curve."""
    return [dict(enumerate(task)) for task in scores.transpose(1, 2, 0)]


def measure_coverage(statistic, case, task_count, seed_count, *, trial_count, seed):
    """Return the fraction of intervals that contain the true value, and of trials that have one."""
    rng = np.random.default_rng(seed)
    shape, is_rate = (trial_count, task_count, seed_count), case in RATE_SAMPLERS
    population = sample_scores(rng, case, (360_000 // task_count, task_count, 1))
    scores = to_task_scores(sample_scores(rng, case, shape))
    if statistic == "difference":
        # The baseline has half of the variant's noise, so that the difference is skewed too.
        baseline = to_task_scores(sample_scores(rng, case, shape) / 2)
        estimate = statistics.estimate_difference(scores, baseline, is_rate=is_rate)
        true_value = population.mean() / 2
    elif statistic == "mean":
        estimate, true_value = statistics.estimate_mean(scores, is_rate=is_rate), population.mean()
    else:
        estimate = statistics.estimate_iqm(scores, is_rate=is_rate)
        true_value = np.sort(population, axis=None)[90_000:270_000].mean()
    has_interval = ~np.isnan(estimate.low)
    is_covered = (estimate.low <= true_value) & (true_value <= estimate.high)
    return is_covered[has_interval].mean(), has_interval.mean()


if __name__ == "__main__":
    for case in (*NOISE_SAMPLERS, *RATE_SAMPLERS):
        coverages = [
            min(
                measure_coverage(statistic, case, task_count, count, trial_count=2000, seed=1)[0]
                for task_count in (1, 3, 18)
                if task_count > 1 or not case.startswith("shared")
            )
            for statistic in STATISTICS
            for count in (3, 5, 10, 20)
        ]
        print(f"| {case} |", *(f"{100 * value:.1f} |" for value in coverages))
