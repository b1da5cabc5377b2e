"""The estimates of a report as flat records, for programs and for `estimates.csv`."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import attrs

from dlx_report.comparison import Comparison, TaskSet
from dlx_report.statistics import IntervalEstimate

type Statistic = Literal["mean", "iqm", "task mean", "difference"]


@attrs.frozen(kw_only=True)
class Estimate:
    """One statistic of one metric, for one variant on a set of tasks."""

    data_kind: str  # "real", "generated" or "other"
    simulator: str
    rules_version: str
    statistic: Statistic
    variant: str
    axes: Mapping[str, str]  # labels by dotted key; those of a task only if there is one task
    task_count: int
    metric: str
    value: float
    low: float | None = None  # of the 95% interval, if there is one
    high: float | None = None
    seed_count: int | None = None  # the minimum over tasks; None for a published result
    seed_values: tuple[float, ...] = ()  # the statistic of each seed that every task has
    baseline: str | None = None  # of a difference
    rank: int | None = None  # of a mean of the ranking metric, from 1
    citation: str | None = None  # of a published result
    non_standard: str = ""  # the options by which any of the tasks departs from its benchmark


def iter_estimates(comparison: Comparison) -> Iterator[Estimate]:
    """Yield every estimate of `comparison`, grouped by metric."""
    for metric in comparison.metrics:
        yield from _iter_metric_estimates(comparison, metric)


def _iter_metric_estimates(comparison: Comparison, metric: str) -> Iterator[Estimate]:
    build_estimate = functools.partial(_build_estimate, comparison, metric)
    aggregates: list[tuple[Statistic, TaskSet]] = []
    for tasks in comparison.task_sets:
        aggregates += [("mean", tasks), ("iqm", tasks)]
    aggregates += [("task mean", (task,)) for task in comparison.tasks]
    for statistic, tasks in aggregates:
        estimator = comparison.estimate_iqm if statistic == "iqm" else comparison.estimate_mean
        is_ranked = statistic == "mean" and metric == comparison.ranking_metric
        ranks = comparison.rank_variants(tasks) if is_ranked else {}
        for variant in comparison.find_covering_variants(tasks):
            published_mean = comparison.compute_published_mean(variant, tasks, metric)
            if estimate := estimator(variant, tasks, metric):
                fields = _convert_to_fields(estimate)
                yield build_estimate(statistic, variant, tasks, rank=ranks.get(variant), **fields)
            elif published_mean is not None and statistic != "iqm":
                results = comparison.published_results[variant]
                citation = "; ".join(dict.fromkeys(results[task].citation for task in tasks))
                yield build_estimate(
                    statistic, variant, tasks, value=published_mean, citation=citation
                )
    for variant, tasks in comparison.iter_baseline_comparisons():
        if estimate := comparison.estimate_difference(variant, tasks, metric):
            fields = _convert_to_fields(estimate) | {"baseline": comparison.baseline}
            yield build_estimate("difference", variant, tasks, **fields)


def _build_estimate(
    comparison: Comparison,
    metric: str,
    statistic: Statistic,
    variant: str,
    tasks: TaskSet,
    **fields: Any,
) -> Estimate:
    axes = dict(zip(comparison.axes, tasks[0], strict=True)) if len(tasks) == 1 else {}
    if runs := comparison.runs.get(variant, {}).get(tasks[0]):
        axes |= {axis: runs[0].sweep_axes.get(axis, "") for axis in comparison.agent_axes}
    return Estimate(
        **comparison.section_key._asdict(),
        statistic=statistic,
        variant=variant,
        axes={axis: label for axis, label in axes.items() if label},
        task_count=len(tasks),
        metric=metric,
        non_standard="; ".join(comparison.list_non_standard_labels(tasks)),
        **fields,
    )


def _convert_to_fields(estimate: IntervalEstimate) -> dict[str, Any]:
    bounds = {"low": float(estimate.low[0]), "high": float(estimate.high[0])}
    return {
        "value": float(estimate.value[0]),
        "seed_count": min(estimate.seed_count_range),
        "seed_values": tuple(estimate.seed_values[:, 0].tolist()),
        **(bounds if estimate.has_interval else {}),
    }
