"""Loads the runs of a report from a sweep directory or from run directories."""

import collections
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

import dlx
from dlx.storage import RunDirectory, SweepManifest, TrialEntry
from dlx_report import grouping
from dlx_report.runs import FinishedRun, RunSet, is_run_finished
from dlx_report.text import format_count, format_label, format_list, format_option_value

DIRECTORY_SUGGESTION = "Pass an output directory of dlx sweep or dlx run."


def load_runs(directories: Sequence[Path]) -> RunSet:
    """Load finished runs, and assign each to a variant and a task.

    Args:
        directories: One sweep directory, or any number of directories to search for runs.

    Raises:
        dlx.InputError: If there is no finished run, or a file is corrupt.
    """
    for directory in directories:
        if not directory.is_dir():
            raise dlx.InputError(f"{directory} is not a directory. {DIRECTORY_SUGGESTION}")
        if _is_sweep(directory):
            if len(directories) > 1:
                raise dlx.InputError(f"{directory} is a sweep. Pass it as the only directory.")
            return _load_sweep(directory)
    return _load_standalone_runs(directories)


def _is_sweep(directory: Path) -> bool:
    return (directory / SweepManifest.FILE_NAME).exists()


def _load_sweep(directory: Path) -> RunSet:
    manifest = SweepManifest.read(directory)
    runs = []
    missing_counts: collections.Counter[str] = collections.Counter()
    for trial in manifest.trials:
        if trial.is_done and is_run_finished(directory / trial.directory):
            runs.append(_load_trial(directory, trial))
        else:
            missing_counts[format_label(trial.variant)] += 1
    if not runs:
        raise dlx.InputError(f"{directory} has no finished trial. Run its trials with dlx sweep.")
    breakdown = format_list([f"{count:,} of {name}" for name, count in missing_counts.items()])
    warning = (
        f"Missing: {missing_counts.total():,} of {format_count(len(manifest.trials), 'trial')} "
        f"({breakdown}). Repeat dlx sweep to run them."
    )

    sweep_axes = [format_label(axis) for axis in manifest.axes]
    task_axes = list(filter(dlx.is_task_key, sweep_axes))
    agent_axes = [axis for axis in sweep_axes if axis not in task_axes]
    axes, runs = grouping.assign_tasks(runs, task_axes)
    ranks = {format_label(variant): rank for rank, variant in enumerate(manifest.variants)}
    tasks = list(dict.fromkeys(run.task for run in runs))
    runs.sort(key=lambda run: ranks.get(run.sweep_variant or "", len(ranks)))
    runs, duplicate_warnings = _exclude_duplicates(grouping.assign_sweep_variants(runs, agent_axes))
    return RunSet(
        name=format_label(manifest.name),
        axes=axes,
        agent_axes=agent_axes,
        tasks=tasks,
        runs=runs,
        warnings=[warning] * bool(missing_counts) + duplicate_warnings,
    )


def _load_trial(sweep_directory: Path, trial: TrialEntry) -> FinishedRun:
    label = format_option_value(trial.directory.as_posix())
    return attrs.evolve(
        FinishedRun.from_directory(sweep_directory / trial.directory, label),
        sweep_variant=format_label(trial.variant),
        sweep_axes={format_label(key): format_option_value(v) for key, v in trial.axes.items()},
    )


def _load_standalone_runs(directories: Sequence[Path]) -> RunSet:
    """Load the runs at or below `directories`, excluding those inside a sweep."""
    labels = _find_labelled_directories(directories)
    sweep_paths = [path for path in labels if _is_sweep(path)]
    run_paths = [path for path in labels if not _is_sweep(path)]
    unfinished_paths = [path for path in run_paths if not is_run_finished(path)]
    runs = [FinishedRun.from_directory(p, labels[p]) for p in run_paths if is_run_finished(p)]
    if not runs:
        suggestion = DIRECTORY_SUGGESTION
        if sweep_paths:
            suggestion = f"Pass one sweep: {format_list(list(map(str, sweep_paths)))}."
        elif unfinished_paths:
            suggestion = "Use dlx run --resume."
        searched_paths = format_list(list(map(str, directories)))
        raise dlx.InputError(f"{searched_paths}: no finished run. {suggestion}")
    warnings = [
        f"Excluded: {format_count(len(paths), noun)} ({format_list([labels[p] for p in paths])})."
        for noun, paths in (("unfinished run", unfinished_paths), ("separate sweep", sweep_paths))
        if paths
    ]

    axes, runs = grouping.assign_tasks(runs)
    runs, duplicate_warnings = _exclude_duplicates(grouping.assign_standalone_variants(runs))
    tasks = {run.task for run in runs}
    return RunSet(
        name=format_label(directories[0].resolve().name if len(directories) == 1 else "runs"),
        axes=axes,
        agent_axes=(),
        tasks=sorted(tasks, key=lambda task: [*map(_compute_natural_sort_key, task)]),
        runs=runs,
        warnings=warnings + duplicate_warnings,
    )


def _exclude_duplicates(runs: Sequence[FinishedRun]) -> tuple[list[FinishedRun], list[str]]:
    """Return the first of `runs` with each variant and identity, and a warning about the rest."""
    groups = grouping.group_by(runs, lambda run: (run.variant, run.identity))
    duplicates = [run.label for group in groups for run in group[1:]]
    warning = (
        f"Excluded: {format_count(len(duplicates), 'run')} with a duplicate spec and seed "
        f"({format_list(duplicates)})."
    )
    return [group[0] for group in groups], [warning] if duplicates else []


def _find_labelled_directories(roots: Sequence[Path]) -> Mapping[Path, str]:
    """Map each run or sweep directory under `roots` to its path from its root's parent."""
    entries = {
        path.resolve(): (path, (root.resolve().name / path.relative_to(root)).as_posix())
        for root in roots
        for path in _find_output_directories(root)
    }
    return dict(entries.values())


def _find_output_directories(root: Path) -> Iterator[Path]:
    """Yield the run and sweep directories at or below `root`, following each symlink once."""
    visited_paths = set()
    for parent, subdirectories, file_names in os.walk(root, followlinks=True):
        path = Path(parent)
        manifest_names = {SweepManifest.FILE_NAME, RunDirectory(path).manifest_file.name}
        has_manifest = not manifest_names.isdisjoint(file_names)
        if has_manifest or path.resolve() in visited_paths:
            subdirectories.clear()
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        visited_paths.add(path.resolve())
        if has_manifest:
            yield path


def _compute_natural_sort_key(text: str) -> tuple[float, str]:
    """Return a sort key that orders numeric `text` by value, before non-numeric text."""
    try:
        return float(text), text
    except ValueError:
        return float("inf"), text
