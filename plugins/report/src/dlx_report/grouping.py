"""Labels runs with a task and a variant.

The core's identities decide which runs belong together. This module only names the groups, and
gives distinct identities distinct labels.
"""

import hashlib
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

import attrs

import dlx
from dlx_report.runs import FinishedRun, TaskKey
from dlx_report.text import format_label, format_option_value

type Labels = Mapping[str, str]
"""Formatted values by dotted key."""

# The section title and the data hash already identify these.
IMPLIED_KEYS = {"simulator.use", "simulator.data"}
SEED_SUFFIX_PATTERN = re.compile(r"-seed\d+(-\d+)?$")


def assign_tasks(
    runs: Sequence[FinishedRun], sweep_axes: Sequence[str] = ()
) -> tuple[list[str], list[FinishedRun]]:
    """Return the axes that distinguish the tasks of `runs`, and the runs with `task` set.

    Args:
        runs: The first run on each task provides that task's labels.
        sweep_axes: The simulator keys that are axes even if they do not vary.
    """
    first_runs = [group[0] for group in group_by(runs, _get_task_id)]
    axes = list(dict.fromkeys([*sweep_axes, *_find_varying_options(first_runs)]))
    tasks: list[TaskKey] = [tuple(_get_axis_label(run, a) for a in axes) for run in first_runs]
    tables = [_format_task_identity(run.identity.task) for run in first_runs]
    for key in [key for key in _find_varying_keys(tables) if key not in axes]:
        labels = [(run.section_key, task) for run, task in zip(first_runs, tasks, strict=True)]
        if _find_ambiguous_labels(labels, tables, key):
            axes.append(key)
            tasks = [(*task, table.get(key, "")) for task, table in zip(tasks, tables, strict=True)]
    task_by_id = dict(zip(map(_get_task_id, first_runs), tasks, strict=True))
    return axes, [attrs.evolve(run, task=task_by_id[_get_task_id(run)]) for run in runs]


def assign_sweep_variants(
    runs: Sequence[FinishedRun], agent_axes: Sequence[str]
) -> list[FinishedRun]:
    """Return `runs` with one `variant` per variant of the sweep and agent, in each section.

    Args:
        runs: The trials of a sweep.
        agent_axes: The sweep's axes over options of the agent, which labels use first.
    """
    renamed_runs = []
    for section_runs in group_by(runs, lambda run: run.section_key):
        groups = group_by(section_runs, lambda run: (run.sweep_variant, run.identity.agent))
        names = [group[0].sweep_variant or "" for group in groups]
        names = _extend_names(names, [group[0].sweep_axes for group in groups], agent_axes)
        renamed_runs += _rename_groups(groups, names)
    return renamed_runs


def assign_standalone_variants(runs: Sequence[FinishedRun]) -> list[FinishedRun]:
    """Return `runs` with one `variant` per agent, named by its directories or else by its spec."""
    groups = group_by(runs, lambda run: run.identity.agent)
    path_groups = [[run.directory.resolve() for run in group] for group in groups]
    run_names = [{SEED_SUFFIX_PATTERN.sub("", p.name) for p in paths} for paths in path_groups]
    parent_names = [{path.parent.name for path in paths} for paths in path_groups]
    for name_sets in [run_names, parent_names] if len(groups) > 1 else [run_names]:
        names = [format_label(name) for name_set in name_sets for name in name_set]
        if len(names) == len(set(names)) == len(groups):
            return _rename_groups(groups, names)
    return _rename_groups(groups, [_get_spec_name(group) for group in groups])


def group_by[T](items: Iterable[T], get_key: Callable[[T], Hashable]) -> list[list[T]]:
    """Return `items` in groups of equal `get_key`, in order of first occurrence."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(get_key(item), []).append(item)
    return list(groups.values())


def _get_task_id(run: FinishedRun) -> dlx.TaskIdentity:
    return run.identity.task


def _find_varying_options(runs: Sequence[FinishedRun]) -> list[str]:
    """Return the simulator options that vary in the specs of `runs`, and have an effect."""
    keys = []
    for group in group_by(runs, lambda run: run.section_key.simulator):
        effective_keys = _find_varying_keys([_format_task_identity(r.identity.task) for r in group])
        keys += [k for k in _find_varying_keys([r.settings for r in group]) if k in effective_keys]
    return [key for key in keys if key not in IMPLIED_KEYS]


def _get_axis_label(run: FinishedRun, axis: str) -> str:
    if axis in run.sweep_axes:
        return run.sweep_axes[axis]
    return run.settings.get(axis, "") if axis in run.identity.task.options else ""


def _get_spec_name(runs: Sequence[FinishedRun]) -> str:
    """Return the name of the spec file that all of `runs` used, or else that of their policy."""
    spec_name, *other_names = {run.spec_name for run in runs}
    if spec_name and not other_names:
        return spec_name
    return runs[0].settings.get("policy.use", "policy")


def _rename_groups(
    groups: Sequence[Sequence[FinishedRun]], names: Sequence[str]
) -> list[FinishedRun]:
    """Set `variant` in each of `groups` to its name, plus the settings that make it unique."""
    tables = [_format_agent_identity(group[0].identity.agent) for group in groups]
    # Component names are the most informative settings, so they are appended first.
    keys = sorted(_find_varying_keys(tables), key=lambda k: (k == "hash", not k.endswith(".use")))
    return [
        attrs.evolve(run, variant=name)
        for name, group in zip(_extend_names(names, tables, keys), groups, strict=True)
        for run in group
    ]


def _extend_names(names: Sequence[str], tables: Sequence[Labels], keys: Sequence[str]) -> list[str]:
    """Append each of `keys`, with its value in `tables`, to the equal `names` that it separates."""
    for key in keys:
        ambiguous_names = _find_ambiguous_labels(names, tables, key)
        names = [
            f"{name} {key}={table.get(key, 'unset')}" if name in ambiguous_names else name
            for name, table in zip(names, tables, strict=True)
        ]
    return list(names)


def _format_task_identity(task: dlx.TaskIdentity) -> Labels:
    labels = {"data hash": task.data_hash or "", **_format_values(task.options)}
    return labels | {"task hash": _compute_hash(task)}


def _format_agent_identity(agent: dlx.AgentIdentity) -> Labels:
    versions = {f"{plugin} version": version for plugin, version in agent.plugins.items()}
    return _format_values({**agent.options, **versions}) | {"hash": _compute_hash(agent)}


def _format_values(table: Mapping[str, object]) -> dict[str, str]:
    return {format_label(key): format_option_value(value) for key, value in table.items()}


def _compute_hash(identity: dlx.TaskIdentity | dlx.AgentIdentity) -> str:
    """Return the label of last resort, for identities whose formatted values are all equal."""
    entries = sorted(dlx.flatten_mapping(identity.to_table()), key=lambda entry: entry[0])
    return hashlib.sha256(ascii(entries).encode()).hexdigest()[:12]


def _find_ambiguous_labels[T](labels: Sequence[T], tables: Sequence[Labels], key: str) -> set[T]:
    """Return the `labels` that are shared by `tables` with different values of `key`."""
    values_by_label: dict[T, set[str | None]] = {}
    for label, table in zip(labels, tables, strict=True):
        values_by_label.setdefault(label, set()).add(table.get(key))
    return {label for label, values in values_by_label.items() if len(values) > 1}


def _find_varying_keys(tables: Sequence[Labels]) -> list[str]:
    keys = dict.fromkeys(key for table in tables for key in table)
    return [key for key in keys if len({table.get(key) for table in tables}) > 1]
