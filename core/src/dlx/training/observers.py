"""Callbacks for the progress of a run."""

from pathlib import Path

from dlx.options import RunOptions
from dlx.protocols import Progress
from dlx.training.results import IterationResult, RunResult


class Observer:
    """Receives a run's events and must not change the run. Override the methods that you need."""

    def on_start(
        self, directory: Path, run: RunOptions, progress: Progress, iteration_count: int, /
    ) -> None:
        """Handle the start of the run in `directory`, after `iteration_count` done iterations."""

    def on_wave(self, dialogue_count: int, /) -> None:
        """Handle a training or evaluation rollout of `dialogue_count` dialogues."""

    def on_iteration(self, iteration: IterationResult, /) -> None:
        """Handle a finished `iteration`. Its metrics and checkpoint are already written."""

    def on_finish(self, result: RunResult, /) -> None:
        """Handle the `result` of the run, after its summary is written."""

    def close(self) -> None:
        """Release resources. This is the last call, also after an error."""
