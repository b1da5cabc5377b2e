"""Builds a `Report` from run directories and the options of `dlx report`."""

import os
from collections.abc import Sequence
from pathlib import Path

import attrs

import dlx
from dlx_report.comparison import Comparison
from dlx_report.document import Report, ReportSection
from dlx_report.loader import load_runs
from dlx_report.mixtures import split_mixtures
from dlx_report.published import PublishedResult, read_published_results
from dlx_report.runs import (
    VALIDATION_PREFIX,
    FinishedRun,
    RunSet,
    SectionKey,
    TaskKey,
    is_component_metric,
    is_test_metric,
)
from dlx_report.tables import build_per_task_tables, build_summary_tables
from dlx_report.text import format_count, format_label, format_list

type PathArgument = str | os.PathLike[str]


def build_report(
    directories: PathArgument | Sequence[PathArgument],
    *,
    baseline: str | None = None,
    step: int | None = None,
    metrics: Sequence[str] = (),
    published_file: PathArgument | None = None,
) -> Report:
    """Load runs and compute the tables of their report.

    Args:
        directories: A sweep directory, or one or several directories to search for runs.
        baseline: The variant that differences are relative to. The default is the first.
        step: The count of training dialogues to report at. The default is each run's last.
        metrics: The metrics to report. The default is every test metric, and a plot of the
            validation reward and the components' metrics.
        published_file: A CSV file of published results. The default is `published.csv` in a
            single directory, if that file exists.

    Raises:
        dlx.InputError: If a file is invalid, or no run has `baseline`, `step` or a metric.
    """
    if isinstance(directories, str | os.PathLike):
        directories = [directories]
    if not (paths := [Path(directory) for directory in directories]):
        raise dlx.InputError("directories is empty. Pass at least one directory.")
    run_set = load_runs(paths)
    if step is not None:
        run_set = _filter_runs_by_step(run_set, step)
    run_count, update_warnings = len(run_set.runs), _build_update_warnings(run_set)
    run_set = split_mixtures(run_set)
    recorded_metrics = _list_recorded_metrics(run_set)
    diagnostic_metrics = [] if metrics else list(filter(_is_diagnostic_metric, recorded_metrics))
    metrics = _select_metrics(metrics, recorded_metrics)
    if baseline is not None:
        names = (name for run in run_set.runs for name in (run.sweep_variant, run.variant))
        choices = list(dict.fromkeys(filter(None, names)))
        baseline = _resolve_choice("--baseline", baseline, choices)
    default_file = paths[0] / "published.csv"
    if published_file is None and len(paths) == 1 and default_file.exists():
        published_file = default_file
    published_results, warnings = (
        read_published_results(Path(published_file), run_set, recorded_metrics)
        if published_file
        else ([], [])
    )

    if published_results and step is not None:
        warnings.append("Published results are shown unchanged: --at does not apply to them.")
    section_keys = dict.fromkeys(run.section_key for run in run_set.runs)
    if len(section_keys) > 1:
        warnings.append(
            "Runs that differ in data kind, simulator or rules are in separate sections."
        )
    test_name = "last test" if step is None else f"test after {step:,} training dialogues"
    comparisons = [
        _build_comparison(
            run_set, section_key, published_results, metrics, diagnostic_metrics, baseline, step
        )
        for section_key in section_keys
    ]
    return Report(
        name=run_set.name,
        description=f"{format_count(run_count, 'run')}, each at its {test_name}. "
        "± and (low to high) give a 95% interval over seeds.",
        warnings=[*run_set.warnings, *update_warnings, *warnings],
        sections=[_build_section(comparison) for comparison in comparisons],
    )


def _filter_runs_by_step(run_set: RunSet, step: int) -> RunSet:
    """Exclude the trained runs of `run_set` that have no test at exactly `step`.

    Substituting the nearest test would compare runs with different amounts of training.
    """
    trained_runs = [run for run in run_set.runs if run.final_step]
    test_steps = {test_step for run in trained_runs for test_step in run.metrics_by_step} or {0}
    if step not in test_steps:
        nearest_steps = sorted(sorted(test_steps, key=lambda other: abs(other - step))[:3])
        raise dlx.InputError(
            f"--at: no run was tested after {step:,} dialogues. "
            f"Choose one such as {', '.join(map(str, nearest_steps))}."
        )
    included_runs = [r for r in run_set.runs if step in r.metrics_by_step or not r.final_step]
    excluded_variants = [run.variant for run in trained_runs if step not in run.metrics_by_step]
    if not excluded_variants:
        return run_set
    warning = (
        f"Excluded: {format_count(len(excluded_variants), 'run')} with no test after {step:,} "
        f"dialogues ({format_list(list(dict.fromkeys(excluded_variants)))})."
    )
    return attrs.evolve(run_set, runs=included_runs, warnings=[*run_set.warnings, warning])


def _build_update_warnings(run_set: RunSet) -> list[str]:
    variants = [run.variant for run in run_set.runs if run.final_step and run.update_count == 0]
    warning = (
        f"Untrained: {format_count(len(variants), 'run')} made 0 updates "
        f"({format_list(list(dict.fromkeys(variants)))}). Each run's summary.json has the reason."
    )
    return [warning] if variants else []


def _list_recorded_metrics(run_set: RunSet) -> list[str]:
    rows = (metrics for run in run_set.runs for metrics in run.metrics_by_step.values())
    return list(dict.fromkeys(metric for row in rows for metric in row))


def _is_diagnostic_metric(metric: str) -> bool:
    return is_component_metric(metric) or metric == f"{VALIDATION_PREFIX}reward"


def _select_metrics(requested: Sequence[str], recorded: Sequence[str]) -> list[str]:
    """Return the distinct `requested` metrics, or else the test metrics but termination rates."""
    names = [_resolve_choice("--measure", m.removeprefix("test."), recorded) for m in requested]
    defaults = (
        m for m in recorded if is_test_metric(m) and not m.startswith(dlx.TERMINATION_PREFIX)
    )
    return list(dict.fromkeys(names) or defaults)


def _resolve_choice(option: str, value: str, choices: Sequence[str]) -> str:
    """Return `value` as a label. Raise an error for `option` if that is not in `choices`."""
    label = format_label(value)
    if label not in choices:
        suggestion = dlx.format_suggestion(label, choices)
        raise dlx.InputError(f'{option}: no finished run has "{label}". {suggestion}')
    return label


def _build_comparison(
    run_set: RunSet,
    section_key: SectionKey,
    published_results: Sequence[PublishedResult],
    metrics: Sequence[str],
    diagnostic_metrics: Sequence[str],
    baseline: str | None,
    step: int | None,
) -> Comparison:
    runs = [run for run in run_set.runs if run.section_key == section_key]
    grouped_runs: dict[str, dict[TaskKey, list[FinishedRun]]] = {}
    for run in runs:
        grouped_runs.setdefault(run.variant, {}).setdefault(run.task, []).append(run)
    grouped_results: dict[str, dict[TaskKey, PublishedResult]] = {}
    for result in published_results:
        if result.section_key == section_key:
            unique_name = result.variant + "*" * (result.variant in grouped_runs)
            grouped_results.setdefault(unique_name, {})[result.task] = result
    tasks = {run.task for run in runs}
    if baseline is None:
        baseline = runs[0].variant
    elif baseline not in grouped_runs:  # A variant of a sweep that is split selects its first part.
        baseline = next((run.variant for run in runs if run.sweep_variant == baseline), baseline)
    section_metrics = {
        metric for run in runs for row in run.metrics_by_step.values() for metric in row
    }
    return Comparison(
        section_key=section_key,
        axes=run_set.axes,
        agent_axes=run_set.agent_axes,
        tasks=tuple(task for task in run_set.tasks if task in tasks),
        runs=grouped_runs,
        published_results=grouped_results,
        metrics=[m for m in metrics if any(run.compute_score(m, step) is not None for run in runs)],
        diagnostic_metrics=[metric for metric in diagnostic_metrics if metric in section_metrics],
        baseline=baseline,
        step=step,
    ).sort_variants()


def _build_missing_value_notes(comparison: Comparison, runs: Sequence[FinishedRun]) -> list[str]:
    """Name the `runs` that lack a metric which other runs of their variant have."""
    notes = []
    for metric in comparison.metrics:
        scores = [(run, run.compute_score(metric, comparison.step)) for run in runs]
        variants = {run.variant for run, score in scores if score is not None}
        missing = (run.label for run, score in scores if score is None and run.variant in variants)
        if labels := list(dict.fromkeys(missing)):
            notes.append(
                f"Excluded from {metric}: {format_count(len(labels), 'run')} with no finite value "
                f"({format_list(labels)})."
            )
    return notes


def _build_section(comparison: Comparison) -> ReportSection:
    runs = [run for tasks in comparison.runs.values() for runs in tasks.values() for run in runs]
    data_sets = dict.fromkeys((run.data_source, run.identity.task.data_hash) for run in runs)
    names = [name + (f", hash {digest}" if digest else "") for name, digest in data_sets if name]
    notes = [f"Data: {format_list(names)}."] if names else []
    compared_variants = {comparison.baseline, *dict(comparison.iter_baseline_comparisons())}
    if disjoint_variants := [name for name in comparison.runs if name not in compared_variants]:
        notes.append(
            f"No task here is shared with {comparison.baseline} by: "
            f"{format_list(disjoint_variants)}."
        )
    notes += _build_missing_value_notes(comparison, runs)
    title = str(comparison.section_key)
    if labels := comparison.list_non_standard_labels(comparison.tasks):
        title += ", with non-standard tasks"
        notes.append(
            "Tasks with these options are not the benchmark's, so published results do not apply "
            f"to them: {'; '.join(labels)}."
        )
    return ReportSection(
        title=title[0].upper() + title[1:],
        comparison=comparison,
        notes=notes,
        summary_tables=build_summary_tables(comparison),
        per_task_tables=build_per_task_tables(comparison),
    )
