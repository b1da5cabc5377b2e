"""The union of the planned trials and the finished trials of earlier invocations."""

import contextlib
import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

import dlx
from dlx import storage
from dlx_sweep.directory import SweepDirectory
from dlx_sweep.labels import format_trial_directory, relativize_paths
from dlx_sweep.plan import SweepPlan
from dlx_sweep.stored_run import Status, StatusChecker, StoredRun, inspect_run
from dlx_sweep.trial import Trial, TrialGroup

type GroupKey = tuple[str, str]  # the variant, and the axis values as JSON


@attrs.frozen
class TrialRecord:
    """A trial that the current spec can run, with the status of its directory."""

    trial: Trial
    status: Status
    diff: str  # the differences that make it stale
    is_planned: bool  # False if only an earlier invocation requested it


@attrs.frozen(kw_only=True)
class Inventory:
    """Everything that a sweep directory holds after an invocation."""

    name: str
    implied_options: Mapping[str, Any]
    records: list[TrialRecord]
    # By run directory. It includes the trials of variants that the spec no longer has.
    entries: dict[Path, storage.TrialEntry]
    # Earlier and planned entries, whose first occurrences order the variants and axis values.
    display_order: Sequence[storage.TrialEntry]

    def mark_done(self, trial: Trial) -> None:
        path = trial.relative_directory
        self.entries[path] = attrs.evolve(self.entries[path], is_done=True)

    def build_manifest(self) -> storage.SweepManifest:
        """Return the manifest, with its trials sorted by variant, axis values and seed."""
        variants = list(dict.fromkeys(entry.variant for entry in self.display_order))
        axes: dict[str, dict[str, Any]] = {}
        for entry in self.display_order:
            for key, value in entry.axes.items():
                axes.setdefault(key, {}).setdefault(_serialize(value), value)
        ranks = {key: {text: rank for rank, text in enumerate(axes[key])} for key in axes}

        def get_sort_key(entry: storage.TrialEntry) -> tuple[int, ...]:
            axis_ranks = (ranks[key].get(_serialize(entry.axes.get(key)), -1) for key in axes)
            return variants.index(entry.variant), *axis_ranks, entry.seed

        values = {key: [*axes[key].values()] for key in axes}
        trials = sorted(self.entries.values(), key=get_sort_key)
        return storage.SweepManifest(self.name, variants, values, trials, self.implied_options)


def build_inventory(plan: SweepPlan, directory: SweepDirectory) -> Inventory:
    """Match the planned trials with the stored ones, and compute their statuses. Write nothing.

    A finished trial outside the plan is compared with the trial that the current spec defines for
    its variant, axis values and seed, so that a variant never mixes settings.

    Args:
        plan: The trials of this invocation.
        directory: The sweep directory, which need not exist.

    Raises:
        InputError: If the directory holds an unrelated sweep, or has a newer format.
    """
    manifest = directory.read_manifest()
    runs = {
        path: inspect_run(directory.get_run_directory(path))
        for path in directory.list_trial_directories()
    }
    stored = list(_iter_stored_entries(plan, manifest, runs))
    if manifest:
        _validate_related(plan, manifest.name, stored, runs, directory.path)
    groups, stored = _align_axes(plan, stored, runs)

    entries_by_key = {(_get_group_key(e.variant, e.axes), e.seed): e for e in stored}
    trials: dict[Path, Trial] = {}
    for planned in plan.trials:
        trial = Trial(group := groups[planned.group], planned.seed)
        if entry := entries_by_key.get((_get_group_key(group.variant, group.axes), trial.seed)):
            trial = attrs.evolve(trial, relative_directory=entry.directory)
        trials[trial.relative_directory] = trial
    planned_paths = dict.fromkeys(trials)
    earlier = [e for e in entries_by_key.values() if e.is_done and e.directory not in trials]
    trials |= {t.relative_directory: t for t in _load_earlier_trials(plan, earlier, trials)}

    entries = {e.directory: attrs.evolve(e, is_done=runs[e.directory].is_finished) for e in earlier}
    records, checker = [], StatusChecker()
    for path, trial in trials.items():
        run = runs.get(path) or StoredRun(storage.RunDirectory(directory.path / path))
        status, diff = checker.compute_status(run, trial)
        records.append(TrialRecord(trial, status, diff, path in planned_paths))
        is_done = run.is_finished and status != "corrupt"
        group = trial.group
        entries[path] = storage.TrialEntry(group.variant, group.axes, trial.seed, path, is_done)
    # An invocation that covers only part of the directory does not reorder it.
    ordered_paths = [*(e.directory for e in stored if earlier), *planned_paths]
    display_order = [entries[path] for path in ordered_paths if path in entries]
    return Inventory(
        name=plan.config.name,
        implied_options=plan.implied_options,
        records=records,
        entries=entries,
        display_order=display_order,
    )


def _iter_stored_entries(
    plan: SweepPlan, manifest: storage.SweepManifest | None, runs: Mapping[Path, StoredRun]
) -> Iterator[storage.TrialEntry]:
    """Yield an entry per run directory. `is_done` means that it was finished, even if corrupt."""
    listed = {e.directory: e for e in (manifest.trials if manifest else ()) if e.directory in runs}
    for path, entry in listed.items():
        # `sweep.json` is not updated after every trial, and may hold absolute paths.
        is_done = entry.is_done or runs[path].directory.summary_file.exists()
        axes = relativize_paths(entry.axes, plan.base_directory)
        yield attrs.evolve(entry, axes=axes, is_done=is_done)
    # A finished run that `sweep.json` lacks is recovered if its directory name confirms its label.
    for path, run in runs.items():
        if path not in listed and run.identity and run.is_finished:
            variant = run.directory.read_manifest().spec_name or path.parent.name
            axes = plan.complete_axes({}, plan.config.get_axis_keys(variant), run.spec_table)
            if path == format_trial_directory(variant, axes, run.identity.seed):
                yield storage.TrialEntry(variant, axes, run.identity.seed, path, is_done=True)


def _validate_related(
    plan: SweepPlan,
    stored_name: str,
    stored: Sequence[storage.TrialEntry],
    runs: Mapping[Path, StoredRun],
    path: Path,
) -> None:
    """Raise InputError unless the plan shares a trial group, or its file name and a simulator."""
    stored_groups = {
        (entry.variant, identity.task, identity.agent)
        for entry in stored
        if (identity := runs[entry.directory].identity)
    }
    groups = {trial.group for trial in plan.trials}
    planned_groups = {(g.variant, g.identity.task, g.identity.agent) for g in groups}
    if not stored_groups or stored_groups & planned_groups:
        return
    stored_simulators, simulators = (
        {task.options["simulator.use"] for _, task, _ in each}
        for each in (stored_groups, planned_groups)
    )
    has_simulator_axis = not {"simulator", "simulator.use"}.isdisjoint(plan.trials[0].group.axes)
    spec_files = filter(None, [plan.raw_spec.source, *plan.raw_spec.origins.values()])
    has_same_name = stored_name in {file.stem for file in spec_files}
    if not (has_same_name and (has_simulator_axis or stored_simulators & simulators)):
        raise dlx.InputError(
            f'{path} holds an unrelated sweep, "{stored_name}" with the simulator '
            f"{', '.join(sorted(stored_simulators))}: it has no trial in common with "
            f"{plan.raw_spec.source}. Choose another --out."
        )


def _align_axes(
    plan: SweepPlan, stored: Sequence[storage.TrialEntry], runs: Mapping[Path, StoredRun]
) -> tuple[dict[TrialGroup, TrialGroup], list[storage.TrialEntry]]:
    """Give the planned groups and the stored entries a value for each other's axes."""
    finished_keys = dict.fromkeys((e.variant, key) for e in stored if e.is_done for key in e.axes)

    @functools.cache
    def list_keys(variant: str) -> list[str]:
        # An axis over an agent's option belongs only to the variants that have or had it.
        old_keys = (key for name, key in finished_keys if name == variant or dlx.is_task_key(key))
        return list(dict.fromkeys([*plan.config.get_axis_keys(variant), *old_keys]))

    axes_by_identity: dict[object, dict[GroupKey, Mapping[str, Any]]] = {}
    for entry in stored:
        if identity := runs[entry.directory].identity:
            candidates = axes_by_identity.setdefault(
                (entry.variant, identity.task, identity.agent), {}
            )
            candidates[_get_group_key(entry.variant, entry.axes)] = entry.axes

    groups: dict[TrialGroup, TrialGroup] = {}
    new_axes: dict[GroupKey, Mapping[str, Any]] = {}
    for group in dict.fromkeys(trial.group for trial in plan.trials):
        keys = list_keys(group.variant)
        axes = plan.complete_axes(group.axes, keys, group.spec.table)
        # A declared value, such as a path, may differ from its form in a resolved spec.
        identity_key = (group.variant, group.identity.task, group.identity.agent)
        for group_key, old in axes_by_identity.get(identity_key, {}).items():
            if group_key not in new_axes and all(group.axes.get(k, v) == v for k, v in old.items()):
                axes = plan.complete_axes({**old, **group.axes}, keys, group.spec.table)
                new_axes[group_key] = axes
                break
        groups[group] = group if axes == group.axes else attrs.evolve(group, axes=axes)

    def align_entry(entry: storage.TrialEntry) -> storage.TrialEntry:
        axes = new_axes.get(_get_group_key(entry.variant, entry.axes), entry.axes)
        if axes.keys() != {*(keys := list_keys(entry.variant))}:
            axes = plan.complete_axes(axes, keys, runs[entry.directory].spec_table)
        return attrs.evolve(entry, axes=axes)

    return groups, [align_entry(entry) for entry in stored]


def _load_earlier_trials(
    plan: SweepPlan, entries: Sequence[storage.TrialEntry], planned: Mapping[Path, Trial]
) -> list[Trial]:
    """Return a trial for each of `entries` whose variant and axis values the spec still accepts."""
    variants = {variant.name: variant for variant in plan.config.variants}
    groups: dict[GroupKey, TrialGroup | None] = {
        _get_group_key(group.variant, group.axes): group
        for group in {trial.group for trial in planned.values()}
    }
    trials = []
    for entry in entries:
        key = _get_group_key(entry.variant, entry.axes)
        if key not in groups and entry.variant in variants:
            groups[key] = None
            with contextlib.suppress(dlx.InputError):
                loaded = plan.load_group(variants[entry.variant], entry.axes, is_stored=True)
                _ = loaded.identity  # Its data may be invalid by now.
                groups[key] = loaded
        if group := groups.get(key):
            trials.append(Trial(group, entry.seed, entry.directory))
    return trials


def _get_group_key(variant: str, axes: Mapping[str, Any]) -> GroupKey:
    return variant, _serialize(axes)


def _serialize(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str)
