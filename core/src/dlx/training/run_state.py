"""The part of a checkpoint that belongs to the run and not to a component."""

from typing import Self

import attrs

from dlx.array_types import StateDict
from dlx.training.intervals import compute_bounds
from dlx.training.metrics import MetricAccumulator
from dlx.training.results import MetricSummary


@attrs.define(kw_only=True)
class RunState:
    """Counters and metrics of a run in progress."""

    iteration_count: int = 0
    seconds: float = 0.0
    update_count: int | None = None
    run_metrics: MetricAccumulator = attrs.Factory(MetricAccumulator)
    iteration_metrics: MetricAccumulator = attrs.Factory(MetricAccumulator)
    evaluation: MetricSummary | None = None  # of the selected policy, or else the latest
    selected_iteration: int | None = None  # the one with the best validation reward
    selected_reward: float | None = None
    # What was done before the learner last restarted from its weights alone.
    dialogue_offset: int = 0
    update_offset: int = 0
    batch_run_count: int | None = None  # of the largest batch that it has trained in

    @classmethod
    def from_checkpoint(cls, checkpoint: StateDict) -> Self:
        """Read the state. A format-1 checkpoint lacks the keys that are read with `get`."""
        evaluation = _migrate_evaluation(checkpoint["last_test"])
        return cls(
            iteration_count=checkpoint["iterations"],
            seconds=checkpoint["seconds"],
            update_count=checkpoint.get("updates"),
            run_metrics=MetricAccumulator(checkpoint["whole_run"]),
            iteration_metrics=MetricAccumulator(checkpoint["this_iteration"]),
            evaluation=MetricSummary.from_state_dict(evaluation) if evaluation else None,
            selected_iteration=checkpoint.get("selected_iteration"),
            selected_reward=checkpoint.get("selected_reward"),
            dialogue_offset=checkpoint.get("dialogue_offset", 0),
            update_offset=checkpoint.get("update_offset", 0),
            batch_run_count=checkpoint.get("batch_runs"),
        )

    def to_checkpoint(self, trainer_state: StateDict) -> StateDict:
        return {
            "assembly": trainer_state,
            "iterations": self.iteration_count,
            "seconds": self.seconds,
            "updates": self.update_count,
            "whole_run": self.run_metrics.sums,
            "this_iteration": self.iteration_metrics.sums,
            "last_test": self.evaluation.to_state_dict() if self.evaluation else {},
            "selected_iteration": self.selected_iteration,
            "selected_reward": self.selected_reward,
            "dialogue_offset": self.dialogue_offset,
            "update_offset": self.update_offset,
            "batch_runs": self.batch_run_count,
        }


def _migrate_evaluation(state: StateDict) -> StateDict:
    """Convert the half-widths that a format-1 checkpoint holds to bounds."""
    if "intervals" not in state:
        return state
    count, sums = state["dialogues"], {}
    for name, mean in state["means"].items():
        # A half-width was 1.96 standard errors. Rounding restores a rate's integer sums.
        variance = (state["intervals"].get(name, 0) / 1.96) ** 2 * count
        square_sum = variance * (count - 1) + mean**2 * count
        sums[name] = [count, round(mean * count, 6), round(square_sum, 6)]
    return {"dialogues": count, "means": state["means"], "bounds": compute_bounds(sums)}
