"""Greedy evaluation on the evaluation stream's dialogues."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import threadpoolctl

from dlx.array_types import Ints, Seeds
from dlx.context import Context
from dlx.errors import InputError, report_system_errors
from dlx.experience.recording import RecordingCollector, create_log_file
from dlx.inference import load_policy
from dlx.protocols import Dialogues, Progress, Renderable, get_max_batch_size
from dlx.rng import Stream, generate_dialogue_seeds
from dlx.training.collector import RolloutCollector
from dlx.training.metrics import MetricAccumulator
from dlx.training.results import EvaluationResult, MetricSummary

MAX_TRANSCRIPTS = 10_000


@report_system_errors()
def evaluate(
    run: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    dialogues: int | None = None,
    show: int = 0,
    iteration: int | None = None,
    log: str | os.PathLike[str] | None = None,
    random_actions: float = 0.0,
    plugins: Iterable[object] = (),
) -> EvaluationResult:
    """Evaluate a run's policy, as `dlx eval` does. It writes no file but `log`.

    Args:
        run: the run directory.
        overrides: changes to its spec, such as `{"simulator.environment": 6}`.
        dialogues: the number of dialogues; by default the run's `test_dialogues`.
        show: the number of dialogues, from the first, to return transcripts of.
        iteration: as for `load_policy`.
        log: a new file to write the dialogues to.
        random_actions: with `log`, the probability that a turn's action is a random legal one.
            Above 0, the users are not the test's.
        plugins: as for `load_spec`.
    """
    if not 0 <= show <= MAX_TRANSCRIPTS:
        raise InputError(f"show must be from 0 to {MAX_TRANSCRIPTS:,}, got {show}.")
    if not 0 <= random_actions <= 1:
        raise InputError(f"random_actions must be from 0 to 1, got {random_actions}.")
    if random_actions and (log is None or show):
        raise InputError("--random-actions applies only to a log. Give --log, and omit --show.")
    overrides = dict(overrides or {})
    if dialogues is not None:
        overrides["run.test_dialogues"] = dialogues
    trained = load_policy(run, overrides, iteration=iteration, plugins=plugins)
    collector = RolloutCollector(trained.simulator, trained.encoder, trained.policy)
    context, progress = trained.context, trained.progress
    stream = Stream.EXPLORATION if random_actions else Stream.EVALUATION
    with contextlib.ExitStack() as stack:
        stack.callback(context.close)
        stack.enter_context(threadpoolctl.threadpool_limits(1))
        transcripts = _render_transcripts(collector, context, progress, show) if show else []
        if log is not None:
            file = stack.enter_context(create_log_file(Path(log)))
            rng = np.random.default_rng([trained.run.seed, stream])
            collector = RecordingCollector(collector, file, random_actions, rng)
        dialogue_count = trained.run.test_dialogues
        return EvaluationResult(
            transcripts=transcripts,
            test=evaluate_policy(collector, context, progress, dialogue_count, stream=stream),
            provenance=trained.simulator.provenance,
        )


def evaluate_policy(
    collector: RolloutCollector,
    context: Context,
    progress: Progress,
    dialogue_count: int,
    on_rollout: Callable[[int], None] = lambda dialogue_count: None,
    stream: Stream = Stream.EVALUATION,
) -> MetricSummary:
    """Run the first `dialogue_count` dialogues of `stream`, leaving training's RNG state intact."""
    accumulator = MetricAccumulator()
    with context.rng_streams.use_evaluation_stream():
        for _, seeds in _iter_batches(collector, context, stream, dialogue_count):
            accumulator.add_batch(collector.collect_evaluation_rollout(seeds, progress).metrics)
            on_rollout(len(seeds))
    return MetricSummary.from_accumulator(accumulator)


def _render_transcripts(
    collector: RolloutCollector, context: Context, progress: Progress, dialogue_count: int
) -> list[list[str]]:
    transcripts: list[list[str]] = [[] for _ in range(dialogue_count)]

    def append_lines(start: int, dialogues: Dialogues, batch_indices: Ints) -> None:
        if not isinstance(dialogues, Renderable):
            raise InputError("the simulator's dialogues have no narrate method. Omit --show.")
        for batch_index in batch_indices.tolist():
            transcripts[start + batch_index] += dialogues.narrate(batch_index)

    with context.rng_streams.use_evaluation_stream():
        for start, seeds in _iter_batches(collector, context, Stream.EVALUATION, dialogue_count):
            collector.collect_rollout(seeds, progress, None, functools.partial(append_lines, start))
    return transcripts


def _iter_batches(
    collector: RolloutCollector, context: Context, stream: Stream, dialogue_count: int
) -> Iterator[tuple[int, Seeds]]:
    """Yield the start index and the seeds of each batch of the stream's first dialogues."""
    max_size = get_max_batch_size(collector.simulator)
    for start in range(0, dialogue_count, max_size):
        size = min(max_size, dialogue_count - start)
        yield start, generate_dialogue_seeds(context.run.seed, stream, start, size)
