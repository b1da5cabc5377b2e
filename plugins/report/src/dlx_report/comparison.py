"""Estimates by variant, task set and metric for the runs of one report section."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs

from dlx_report import statistics
from dlx_report.published import PublishedResult
from dlx_report.runs import (
    RECORDED_PREFIX,
    TRAIN_PREFIX,
    VALIDATION_PREFIX,
    FinishedRun,
    SectionKey,
    TaskKey,
    get_base_metric,
    is_component_metric,
)
from dlx_report.statistics import IntervalEstimate, SeedScores
from dlx_report.text import format_label

type TaskSet = tuple[TaskKey, ...]
"""Distinct tasks, in display order."""

MAX_TASK_SETS = 4


class LearningCurve(NamedTuple):
    """The mean of one metric after each count of training dialogues in `steps`."""

    steps: Sequence[int]  # [0] for a policy that does not train
    estimate: IntervalEstimate


@attrs.frozen(kw_only=True, slots=False)
class Comparison:
    """The runs and published results that share `section_key`.

    An estimate is None unless the variant has a value of the metric on every requested task.
    """

    section_key: SectionKey
    axes: Sequence[str]
    agent_axes: Sequence[str]
    tasks: TaskSet
    runs: Mapping[str, Mapping[TaskKey, Sequence[FinishedRun]]]  # by variant
    published_results: Mapping[str, Mapping[TaskKey, PublishedResult]]  # by variant
    metrics: Sequence[str]
    diagnostic_metrics: Sequence[str]  # plotted, but not tabulated
    baseline: str
    step: int | None  # the value of --at; None selects each run's final step

    @functools.cached_property
    def task_sets(self) -> list[TaskSet]:
        """The sets to average over: the largest that variants cover, and the one all runs share."""
        run_sets = [set(tasks) for tasks in self.runs.values()]
        published_sets = [
            set(tasks)
            for tasks in self.published_results.values()
            if len(tasks) > 1 and any(tasks.keys() <= run_set for run_set in run_sets)
        ]
        shared_set = self._sort_tasks(set.intersection(*run_sets))
        covered_sets = dict.fromkeys(map(self._sort_tasks, [*run_sets, *published_sets]))
        other_sets = [tasks for tasks in covered_sets if tasks != shared_set]
        largest_sets = sorted(other_sets, key=len, reverse=True)[: MAX_TASK_SETS - 1]
        return sorted(filter(None, [*largest_sets, shared_set]), key=len, reverse=True)

    @functools.cached_property
    def axis_names(self) -> list[str]:
        """The last component of each dotted key in `axes` if those are unique, else the keys."""
        short_names = [axis.rpartition(".")[2] for axis in self.axes]
        return short_names if len(set(short_names)) == len(short_names) else list(self.axes)

    @functools.cached_property
    def ranking_metric(self) -> str | None:
        """The first reward or success in `metrics`, if the variants come from `agent_axes`."""
        candidates = (m for m in self.metrics if get_base_metric(m) in ("reward", "success"))
        return next(candidates, None) if self.agent_axes and len(self.runs) > 1 else None

    def list_non_standard_labels(self, tasks: TaskSet) -> list[str]:
        """Return the distinct labels of those `tasks` that depart from their benchmark."""
        return list(dict.fromkeys(filter(None, map(self._non_standard_labels.get, tasks))))

    @functools.cached_property
    def _non_standard_labels(self) -> dict[TaskKey, str]:
        return {
            task: format_label(runs[0].identity.task.non_standard)
            for runs_by_task in self.runs.values()
            for task, runs in runs_by_task.items()
        }

    @functools.cached_property
    def _unbounded_metrics(self) -> set[str]:
        runs = (run for tasks in self.runs.values() for runs in tasks.values() for run in runs)
        rows = (row for run in runs for row in run.metrics_by_step.values())
        return {metric for row in rows for metric, value in row.items() if not 0 <= value <= 1}

    def is_rate(self, metric: str) -> bool:
        """Return whether `metric` is a fraction of dialogues, judging by its name and its range."""
        is_total = get_base_metric(metric) in ("reward", "turns")
        return not (is_total or is_component_metric(metric) or metric in self._unbounded_metrics)

    def rank_variants(self, tasks: TaskSet) -> dict[str, int]:
        """Return each variant's rank by its mean `ranking_metric` over `tasks`, the best first.

        Equal means share a rank. The result is empty if there is no `ranking_metric`.
        """
        means = {
            variant: estimate.value[0]
            for variant in self.runs
            if self.ranking_metric
            and (estimate := self.estimate_mean(variant, tasks, self.ranking_metric))
        }
        ranks_by_mean: dict[float, int] = {}
        return {
            variant: ranks_by_mean.setdefault(means[variant], rank)
            for rank, variant in enumerate(sorted(means, key=lambda name: -means[name]), start=1)
        }

    def sort_variants(self) -> Comparison:
        """Return a copy in order of rank on the largest task set, with unranked variants last."""
        variants = [*self.rank_variants(self.task_sets[0]), *self.runs]
        return attrs.evolve(self, runs={variant: self.runs[variant] for variant in variants})

    def find_covering_variants(self, tasks: TaskSet) -> list[str]:
        """Return the variants that have results on all of `tasks`, published variants last."""
        return [
            variant
            for variant, results in {**self.runs, **self.published_results}.items()
            if all(task in results for task in tasks)
        ]

    def iter_baseline_comparisons(self) -> Iterator[tuple[str, TaskSet]]:
        """Yield each other variant that shares tasks with `baseline`, and those tasks."""
        for variant, tasks in self.runs.items():
            shared_tasks = self._sort_tasks(tasks.keys() & self.runs.get(self.baseline, {}).keys())
            if shared_tasks and variant != self.baseline:
                yield variant, shared_tasks

    def estimate_mean(self, variant: str, tasks: TaskSet, metric: str) -> IntervalEstimate | None:
        """Estimate the mean of `metric` over `tasks` for `variant`."""
        scores = self._collect_scores(variant, tasks, metric)
        return statistics.estimate_mean(scores, is_rate=self.is_rate(metric)) if scores else None

    def estimate_iqm(self, variant: str, tasks: TaskSet, metric: str) -> IntervalEstimate | None:
        """Estimate the interquartile mean of `metric` over `tasks` for `variant`."""
        scores = self._collect_scores(variant, tasks, metric)
        return statistics.estimate_iqm(scores, is_rate=self.is_rate(metric)) if scores else None

    def estimate_difference(
        self, variant: str, tasks: TaskSet, metric: str
    ) -> IntervalEstimate | None:
        """Estimate `variant` minus `baseline` in `metric`, averaged over `tasks`."""
        variant_scores = self._collect_scores(variant, tasks, metric)
        baseline_scores = self._collect_scores(self.baseline, tasks, metric)
        if not (variant_scores and baseline_scores):
            return None
        return statistics.estimate_difference(
            variant_scores, baseline_scores, is_rate=self.is_rate(metric)
        )

    def compute_published_mean(self, variant: str, tasks: TaskSet, metric: str) -> float | None:
        """Return the mean over `tasks` of the published values of `metric` for `variant`."""
        results = self.published_results.get(variant, {})
        if not all(task in results and metric in results[task].metrics for task in tasks):
            return None
        return sum(results[task].metrics[metric] for task in tasks) / len(tasks)

    def estimate_curve(self, variant: str, tasks: TaskSet, metric: str) -> LearningCurve | None:
        """Estimate the mean of `metric` over `tasks` at the steps common to `variant`'s runs."""
        task_runs = [self.runs.get(variant, {}).get(task, ()) for task in tasks]
        all_runs = [run for runs in task_runs for run in runs]
        step_sets = [set(run.metrics_by_step) for run in all_runs if run.final_step] or [{0}]
        steps = [
            step
            for step in sorted(set.intersection(*step_sets))
            if all(run.get_metric(metric, step) is not None for run in all_runs)
        ]
        if not (steps and all(task_runs)):
            return None
        scores = [
            {
                run.identity.seed: [run.get_metric(metric, step) or 0.0 for step in steps]
                for run in runs
            }
            for runs in task_runs
        ]
        return LearningCurve(steps, statistics.estimate_mean(scores, is_rate=self.is_rate(metric)))

    def format_task(self, task: TaskKey) -> str:
        """Return the axis names and values of `task`, such as "environment 3, domain lap"."""
        pairs = zip(self.axis_names, task, strict=True)
        return ", ".join(f"{axis} {value}" for axis, value in pairs if value)

    def format_task_set(self, tasks: TaskSet) -> str:
        """Return a phrase that identifies `tasks` in a title, such as "over 6 of the 18 tasks"."""
        if len(tasks) == 1:
            return f"on {self.format_task(tasks[0]) or 'one task'}"
        subset_prefix = "" if tasks == self.tasks else f"{len(tasks):,} of the "
        return f"over {subset_prefix}{len(self.tasks):,} tasks"

    def _collect_scores(self, variant: str, tasks: TaskSet, metric: str) -> list[SeedScores] | None:
        task_scores: list[SeedScores] = []
        for task in tasks:
            runs = self.runs.get(variant, {}).get(task, ())
            scores = {run.identity.seed: run.compute_score(metric, self.step) for run in runs}
            task_scores.append({seed: [s] for seed, s in scores.items() if s is not None})
        return task_scores if all(task_scores) else None

    def _sort_tasks(self, tasks: set[TaskKey]) -> TaskSet:
        return tuple(task for task in self.tasks if task in tasks)


def get_display_scale(metric: str) -> int:
    """Return the factor that `metric` is displayed with: 100 for a success rate, else 1."""
    return 100 if get_base_metric(metric) == "success" else 1


def format_metric_name(metric: str) -> str:
    """Return the column header or plot title for `metric`, such as "training success (%)"."""
    labels = {TRAIN_PREFIX: "training ", VALIDATION_PREFIX: "validation ", RECORDED_PREFIX: ""}
    prefix = next(filter(metric.startswith, labels), "")
    name = labels.get(prefix, "") + metric.removeprefix(prefix)
    return f"{name} (%)" if get_display_scale(metric) == 100 else name
