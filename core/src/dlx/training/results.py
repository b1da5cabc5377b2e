"""The results of iterations, runs and evaluations."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import attrs

from dlx.array_types import StateDict
from dlx.training.intervals import compute_bounds
from dlx.training.metrics import TASK_SEPARATOR, TERMINATION_PREFIX, MetricAccumulator


@attrs.frozen(kw_only=True)
class MetricSummary:
    """Mean metrics over a number of dialogues. `summary["reward"]` is one mean."""

    dialogues: int
    means: Mapping[str, float]
    bounds: Mapping[str, tuple[float, float]]  # the 95% interval of each mean that has one

    @property
    def intervals(self) -> dict[str, float]:
        """The greatest distance from each mean to a bound of its interval."""
        return {
            name: max(self[name] - low, high - self[name])
            for name, (low, high) in self.bounds.items()
        }

    @classmethod
    def from_accumulator(cls, accumulator: MetricAccumulator) -> Self:
        """Return the means and intervals of the sums in `accumulator`."""
        dialogue_count, means = accumulator.get_count("turns"), accumulator.compute_means()
        # A metric that is undefined in every dialogue keeps its key.
        for name in accumulator.sums if dialogue_count else ():
            if TASK_SEPARATOR not in name:
                means.setdefault(name, math.nan)
        return cls(
            dialogues=dialogue_count,
            means=means,
            bounds={
                name: bounds
                for sums in _group_by_task(accumulator.sums).values()
                for name, bounds in compute_bounds(sums).items()
            },
        )

    @classmethod
    def from_state_dict(cls, state: StateDict) -> Self:
        """Return the summary that `to_state_dict` converted to `state`."""
        bounds = {name: (low, high) for name, (low, high) in state["bounds"].items()}
        return cls(dialogues=state["dialogues"], means=state["means"], bounds=bounds)

    def to_state_dict(self) -> StateDict:
        """Return the form that a checkpoint stores."""
        return {"dialogues": self.dialogues, "means": self.means, "bounds": self.bounds}

    def to_json(self) -> dict[str, Any]:
        """Return `dialogues` and the mean of each metric."""
        return {"dialogues": self.dialogues, **self.means}

    def __getitem__(self, metric: str) -> float:
        return self.means[metric]

    def __str__(self) -> str:
        return self.format_tasks().get("", "")

    def format_tasks(self) -> dict[str, str]:
        """Return a line of metrics for each task of a mixture, and under "" for all dialogues."""
        groups = _group_by_task(
            {k: mean for k, mean in self.means.items() if not k.startswith(TERMINATION_PREFIX)}
        )
        return {task: "  ".join(map(self._format_metric, means)) for task, means in groups.items()}

    def format_termination_reasons(self) -> str:
        """Return the share of each termination reason that occurred, or "" if there is none."""
        return "  ".join(
            f"{name.removeprefix(TERMINATION_PREFIX)} {mean:.1%}"
            for name, mean in _group_by_task(self.means).get("", {}).items()
            if name.startswith(TERMINATION_PREFIX) and mean
        )

    def _format_metric(self, metric: str) -> str:
        label = metric.partition(TASK_SEPARATOR)[0]
        scale, digits, unit = (100, 1, "%") if label == "success" else (1, 2, "")
        text = f"{label} {self[metric] * scale:.{digits}f}{unit}"
        if metric not in self.bounds:
            return text
        low, high = (bound * scale for bound in self.bounds[metric])
        if math.isclose(low + high, 2 * self[metric] * scale, abs_tol=1e-9) and unit != "%":
            return f"{text} ± {(high - low) / 2:.{digits}f}"
        return f"{text} ({low:.{digits}f} to {high:.{digits}f})"


@attrs.frozen(kw_only=True)
class IterationResult:
    """One training phase and the evaluation after it."""

    number: int  # from 1
    dialogues: int  # training dialogues so far
    updates: int | None  # so far, if the learner counts them
    seconds: float  # since the start of the run
    train: MetricSummary
    validation: MetricSummary | None  # with `run.validation_dialogues`
    selected_iteration: int | None  # the one with the best validation reward so far
    test: MetricSummary  # of the selected policy, or else of this iteration's
    recorded: Mapping[str, float]  # means of the values passed to `Context.record`
    batch_runs: int | None = None  # as in `RunResult`

    def to_json(self) -> dict[str, Any]:
        """Return the row of `metrics.jsonl`."""
        return {
            "iteration": self.number,
            "dialogues": self.dialogues,
            "updates": self.updates,
            **({"batch_runs": self.batch_runs} if self.batch_runs else {}),
            "seconds": self.seconds,
            "train": self.train.to_json(),
            **({"validation": self.validation.to_json()} if self.validation else {}),
            **({"selected_iteration": self.selected_iteration} if self.validation else {}),
            "test": self.test.to_json(),
            "test_interval_95": self.test.intervals,
            "test_bounds_95": self.test.bounds,
            "recorded": self.recorded,
        }


@attrs.frozen(kw_only=True)
class RunResult:
    """A finished run."""

    directory: Path  # the run directory
    seconds: float  # including resumptions; in a batch, the run's share
    updates: int | None  # if the learner counts them
    no_update_reason: str | None  # if it made none
    selected_iteration: int | None  # with `run.validation_dialogues`
    train: MetricSummary  # over all training dialogues
    test: MetricSummary  # of the selected policy, or else of the last
    provenance: Mapping[str, str]  # of the simulator and the other components
    batch_runs: int | None = None  # the size of the largest batch that it trained in, if any

    def to_json(self) -> dict[str, Any]:
        """Return the content of `summary.json`, without its `format`."""
        return {
            "seconds": self.seconds,
            "updates": self.updates,
            **({"batch_runs": self.batch_runs} if self.batch_runs else {}),
            **({"no_update_reason": self.no_update_reason} if self.no_update_reason else {}),
            **({"selected_iteration": self.selected_iteration} if self.selected_iteration else {}),
            # Without training dialogues, the metrics are present as nulls.
            "train": {**dict.fromkeys(self.test.to_json()), **self.train.to_json()},
            "test": self.test.to_json(),
            "test_interval_95": self.test.intervals,
            "test_bounds_95": self.test.bounds,
            "provenance": self.provenance,
        }


@attrs.frozen(kw_only=True)
class EvaluationResult:
    """An evaluation of a saved policy."""

    test: MetricSummary  # over the evaluated dialogues
    provenance: Mapping[str, str]  # of the simulator
    transcripts: Sequence[Sequence[str]]  # the lines of each of the first `show` dialogues

    def to_json(self) -> dict[str, Any]:
        """Return the document that `dlx eval --json` prints."""
        return {
            **self.test.to_json(),
            "interval_95": self.test.intervals,
            "bounds_95": self.test.bounds,
            "provenance": self.provenance,
            **({"transcripts": self.transcripts} if self.transcripts else {}),
        }


def _group_by_task[Value](values: Mapping[str, Value]) -> dict[str, dict[str, Value]]:
    groups: dict[str, dict[str, Value]] = {}
    for name, value in values.items():
        groups.setdefault(name.partition(TASK_SEPARATOR)[2], {})[name] = value
    return groups
