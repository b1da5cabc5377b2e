"""Splits each run on a task mixture into one run per task."""

from collections.abc import Iterator

import attrs

import dlx
from dlx_report.runs import FinishedRun, RunSet, is_component_metric

MIXTURE_AXIS = "task"


def split_mixtures(run_set: RunSet) -> RunSet:
    """Return `run_set` with a further axis, whose values are the tasks of its mixtures.

    The parts of a run share its seed, so the jackknife treats them as one sample.
    """
    if not any(map(_is_mixture, run_set.runs)):
        return run_set
    runs = [part for run in run_set.runs for part in _split_run(run)]
    ranks = {task: rank for rank, task in enumerate(run_set.tasks)}
    tasks = sorted(dict.fromkeys(run.task for run in runs), key=lambda task: ranks[task[:-1]])
    return attrs.evolve(run_set, axes=[*run_set.axes, MIXTURE_AXIS], tasks=tasks, runs=runs)


def _is_mixture(run: FinishedRun) -> bool:
    return "tasks" in run.identity.task.options


def _split_run(run: FinishedRun) -> Iterator[FinishedRun]:
    """Yield `run` with each task's `METRIC@TASK` as `METRIC`, and with its component metrics."""
    metrics = (m for row in run.metrics_by_step.values() for m in row if not is_component_metric(m))
    names = dict.fromkeys(filter(None, (m.partition(dlx.TASK_SEPARATOR)[2] for m in metrics)))
    if not (names and _is_mixture(run)):
        yield attrs.evolve(run, task=(*run.task, ""))
        return
    for name in names:
        suffix = dlx.TASK_SEPARATOR + name
        metrics_by_step = {
            step: {
                metric.removesuffix(suffix): value
                for metric, value in row.items()
                if metric.endswith(suffix) or is_component_metric(metric)
            }
            for step, row in run.metrics_by_step.items()
        }
        yield attrs.evolve(run, task=(*run.task, name), metrics_by_step=metrics_by_step)
