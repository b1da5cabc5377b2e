"""Builds the plain-text tables of a comparison. Escaping is left to each renderer."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import attrs

from dlx_report.comparison import Comparison, TaskSet, format_metric_name, get_display_scale
from dlx_report.runs import TRAIN_PREFIX, get_base_metric
from dlx_report.statistics import MIN_SEEDS, IntervalEstimate
from dlx_report.text import format_count, format_list

MISSING_VALUE = "-"


@attrs.frozen(kw_only=True)
class ReportTable:
    """Unescaped cells. The first `label_column_count` columns identify a row."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    label_column_count: int = 1
    notes: Sequence[str] = ()

    @property
    def column_alignments(self) -> list[str]:
        """The alignment of each column: "left" for labels and "right" for values."""
        value_column_count = len(self.header) - self.label_column_count
        return ["left"] * self.label_column_count + ["right"] * value_column_count

    def iter_pages(self, *, max_rows: int, max_columns: int) -> Iterator[Self]:
        """Yield subtables that each repeat the label columns. Only the last has the notes.

        Args:
            max_rows: The maximum number of body rows per page.
            max_columns: The maximum number of value columns per page.
        """
        offsets = [
            (row_offset, column_offset)
            for column_offset in range(self.label_column_count, len(self.header), max_columns)
            for row_offset in range(0, len(self.rows), max_rows)
        ]
        for page_index, (row_offset, column_offset) in enumerate(offsets):
            header, *body = (
                [*row[: self.label_column_count], *row[column_offset : column_offset + max_columns]]
                for row in (self.header, *self.rows[row_offset : row_offset + max_rows])
            )
            title = self.title if page_index == 0 else f"{self.title}, continued"
            notes = self.notes if page_index == len(offsets) - 1 else ()
            yield attrs.evolve(self, title=title, header=header, rows=body, notes=notes)


def build_summary_tables(comparison: Comparison) -> list[ReportTable]:
    """Return a table of means per task set of `comparison`, then the table of differences."""
    tables = [_build_means_table(comparison, tasks) for tasks in comparison.task_sets]
    return [table for table in [*tables, _build_differences_table(comparison)] if table.rows]


def build_per_task_tables(comparison: Comparison) -> list[ReportTable]:
    """Return a table of per-task means for each metric, or none if `comparison` has one task."""
    metrics = comparison.metrics if len(comparison.tasks) > 1 else ()
    return [_build_per_task_table(comparison, metric) for metric in metrics]


def _build_means_table(comparison: Comparison, tasks: TaskSet) -> ReportTable:
    metrics, variants = comparison.metrics, comparison.find_covering_variants(tasks)
    ranks = comparison.rank_variants(tasks)
    variants.sort(key=lambda variant: ranks.get(variant, math.inf))
    rows, all_estimates = [], []
    for variant in variants:
        if variant in comparison.published_results:
            means = [_format_published_mean(comparison, variant, tasks, m) for m in metrics]
            cells = [cell for mean in means for cell in (mean, MISSING_VALUE)]
            rows.append([variant, MISSING_VALUE, MISSING_VALUE, *cells])
            continue
        task_runs = [comparison.runs[variant][task] for task in tasks]
        seed_counts = [len(runs) for runs in task_runs]
        steps = [
            min(run.final_step, comparison.step or run.final_step)
            for runs in task_runs
            for run in runs
        ]
        cells = []
        for metric in metrics:
            mean = comparison.estimate_mean(variant, tasks, metric)
            iqm = comparison.estimate_iqm(variant, tasks, metric)
            cells += [_format_estimate(mean, metric), _format_interval(iqm, metric)]
            all_estimates += [mean, iqm]
        rows.append([variant, _format_range(seed_counts), _format_range(steps), *cells])

    notes = _build_interval_notes(all_estimates) + _build_training_notes(metrics)
    if 1 < len(tasks) < len(comparison.tasks):
        task_names = format_list([comparison.format_task(task) for task in tasks], max_count=8)
        notes.append(f"These tasks are: {task_names}.")
    column_names = [name for metric in metrics for name in (format_metric_name(metric), "IQM")]
    label_columns = ["variant"]
    if ranks and comparison.ranking_metric:
        label_columns.insert(0, "rank")
        rows = [[str(ranks.get(row[0], MISSING_VALUE)), *row] for row in rows]
        notes.append(
            f"Ranked by mean {format_metric_name(comparison.ranking_metric)}, "
            "on which the best of many variants is overestimated."
        )
    return ReportTable(
        title=f"Mean and interquartile mean (IQM) {comparison.format_task_set(tasks)}",
        header=[*label_columns, "seeds", "trained on", *column_names],
        label_column_count=len(label_columns),
        rows=rows,
        notes=notes + _build_citation_notes(comparison, variants),
    )


def _build_differences_table(comparison: Comparison) -> ReportTable:
    rows, all_estimates = [], []
    for variant, tasks in comparison.iter_baseline_comparisons():
        by_metric = {
            metric: comparison.estimate_difference(variant, tasks, metric)
            for metric in comparison.metrics
        }
        if estimates := [estimate for estimate in by_metric.values() if estimate]:
            cells = [_format_estimate(e, metric, sign="+") for metric, e in by_metric.items()]
            seed_counts = _format_range(estimates[0].seed_count_range)
            rows.append([variant, f"{len(tasks):,}", seed_counts, *cells])
            all_estimates += estimates
    notes = [
        "Each variant minus the baseline, on the tasks that the two share, "
        "paired by seed where they share seeds."
    ]
    return ReportTable(
        title=f"Paired differences from {comparison.baseline}",
        header=["variant", "tasks", "seeds", *map(format_metric_name, comparison.metrics)],
        rows=rows,
        notes=notes + _build_interval_notes(all_estimates),
    )


def _build_per_task_table(comparison: Comparison, metric: str) -> ReportTable:
    published_variants = [
        variant
        for variant, results in comparison.published_results.items()
        if any(metric in result.metrics for result in results.values())
    ]
    rows, all_estimates = [], []
    for task in comparison.tasks:
        estimates = [comparison.estimate_mean(v, (task,), metric) for v in comparison.runs]
        cells = [_format_estimate(estimate, metric) for estimate in estimates]
        cells += [
            _format_published_mean(comparison, variant, (task,), metric)
            for variant in published_variants
        ]
        rows.append([*task, *cells])
        all_estimates += estimates
    return ReportTable(
        title=f"Mean {format_metric_name(metric)} on each task",
        header=[*comparison.axis_names, *comparison.runs, *published_variants],
        rows=rows,
        label_column_count=len(comparison.axes),
        notes=[
            *_build_interval_notes(all_estimates),
            *_build_training_notes([metric]),
            *_build_citation_notes(comparison, published_variants),
        ],
    )


def _format_estimate(estimate: IntervalEstimate | None, metric: str, sign: str = "") -> str:
    """Format `estimate` with its interval, or else with the value of each seed in braces."""
    text = _format_interval(estimate, metric, sign)
    if estimate is None or estimate.has_interval or max(estimate.seed_count_range) == 1:
        return text
    values = [_format_number(value, metric, sign) for value in estimate.seed_values[:, 0]]
    if len(values) >= MIN_SEEDS and len(set(values)) == 1:
        values = [f"all {values[0]}"]
    return f"{text} {{{', '.join(values)}}}" if values else text


def _format_interval(estimate: IntervalEstimate | None, metric: str, sign: str = "") -> str:
    """Format the value of `estimate`, and its interval if it has one."""
    if estimate is None:
        return MISSING_VALUE
    value, low, high = estimate.value[0], estimate.low[0], estimate.high[0]
    if not estimate.has_interval:
        return _format_number(value, metric, sign)
    # A narrow interval gets more decimals, so that rounding does not remove its width.
    decimals = _count_decimals((high - low) / 2 * get_display_scale(metric))
    text = _format_number(value, metric, sign, decimals)
    if math.isclose(value - low, high - value, rel_tol=1e-3):
        return f"{text} ± {_format_number(high - value, metric, min_decimals=decimals)}"
    bounds = (_format_number(bound, metric, sign, decimals) for bound in (low, high))
    return f"{text} ({' to '.join(bounds)})"


def _count_decimals(margin: float) -> int:
    """Return the number of decimals up to the first significant digit of `margin`."""
    return -math.floor(math.log10(margin))


def _format_published_mean(
    comparison: Comparison, variant: str, tasks: TaskSet, metric: str
) -> str:
    value = comparison.compute_published_mean(variant, tasks, metric)
    return MISSING_VALUE if value is None else _format_number(value, metric)


def _format_number(value: float, metric: str, sign: str = "", min_decimals: int = 0) -> str:
    """Scale and round `value` for `metric`. A small rate keeps two significant digits."""
    value = round(value * get_display_scale(metric), max(9, min_decimals))
    decimals = 1 if get_display_scale(metric) == 100 else 2
    has_fixed_precision = get_base_metric(metric) in ("reward", "success", "turns")
    if not has_fixed_precision and 0 < abs(value) < 1:
        decimals = min(6, max(3, 1 - math.floor(math.log10(abs(value)))))
    return f"{value:{sign}z.{max(decimals, min_decimals)}f}"


def _format_range(counts: Sequence[int]) -> str:
    low, high = min(counts), max(counts)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _build_interval_notes(estimates: Iterable[IntervalEstimate | None]) -> list[str]:
    note = (
        f"An interval requires {MIN_SEEDS} seeds on each task, and values that vary. "
        "Without one, braces list the value of each seed if there are several."
    )
    return [note] if any(e and not e.has_interval for e in estimates) else []


def _build_training_notes(metrics: Sequence[str]) -> list[str]:
    note = "A training metric is the mean over all training dialogues so far."
    return [note] if any(metric.startswith(TRAIN_PREFIX) for metric in metrics) else []


def _build_citation_notes(comparison: Comparison, variants: Iterable[str]) -> list[str]:
    notes = []
    for variant in variants:
        if results := comparison.published_results.get(variant):
            citations = list(dict.fromkeys(result.citation for result in results.values()))
            sources = format_list(citations, max_count=len(citations)).removesuffix(".")
            notes.append(f"{variant}, {format_count(len(results), 'task')}: {sources}.")
    if notes and comparison.section_key.data_kind == "generated":
        notes.append("The runs use generated data, so they are not directly comparable with these.")
    return notes
