"""A complete run: iterations of training and evaluation, with checkpoints and observers."""

import contextlib
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import threadpoolctl

from dlx.array_types import StateDict
from dlx.errors import report_system_errors
from dlx.protocols import Progress, UpdateCounter
from dlx.rng import Stream
from dlx.spec.loader import Spec, load_spec
from dlx.storage.checkpoint import extract_inference_state, has_training_state
from dlx.storage.run_writer import RunWriter, choose_default_directory, inherit_stored_options
from dlx.training.batching import BatchMember, BatchOptions, serve_requests
from dlx.training.components import get_built_layout
from dlx.training.observers import Observer
from dlx.training.results import IterationResult, MetricSummary, RunResult
from dlx.training.run_state import RunState
from dlx.training.trainer import Trainer

CHECKPOINT_INTERVAL_SECONDS = 60.0
"""The maximum training time between checkpoints within an iteration."""

GPU_BATCH_CHECKPOINT_INTERVAL_SECONDS = 300.0
"""On a GPU, writing every run's replay buffer takes longer than an iteration of the batch."""


@report_system_errors()
def run(
    spec: Spec | str | os.PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    observers: Iterable[Observer] = (),
) -> RunResult:
    """Train and evaluate a policy, as `dlx run` does.

    Args:
        spec: any source that `load_spec` takes.
        overrides: values by dotted key.
        out: the run directory; by default a new one under `runs/`.
        resume: continue the run in that directory, if there is one. A greater `run.iterations`
            extends it.
        observers: receive progress events, in addition to the spec's observers.
    """
    if out is None:
        existing_runs = Path("runs").glob("*") if resume else ()
        candidate = load_spec(spec, overrides, run_directories=existing_runs)
        out = choose_default_directory(candidate, resume=resume)
    spec = load_spec(spec, overrides, run_directories=[Path(out)] if resume else [])
    return run_in_directory(spec, Path(out), resume, observers, Scheduler())


class Scheduler:
    """Supplies the clock and the batch of a run that is alone in its thread."""

    def get_seconds(self) -> float:
        return time.perf_counter()

    def join_batch(
        self, spec: Spec, trainer: Trainer, was_batched: bool | None
    ) -> BatchMember | None:
        """Return the run's membership, if any. `was_batched` is None unless the run is resumed."""
        options = spec.policy
        # A run keeps its arithmetic on resume, so that an interruption does not change its result.
        if not isinstance(options, BatchOptions) or not (was_batched or options.is_accelerated):
            return None
        if not (batch := options.create_batch([trainer.components.policy])):
            return None
        return BatchMember(batch, 0, 1, lambda request: serve_requests(batch, {0: request})[0])


def run_in_directory(
    spec: Spec, path: Path, resume: bool, observers: Iterable[Observer], scheduler: Scheduler
) -> RunResult:
    """Do the work of `run`, once `spec` is loaded and its directory `path` is chosen."""
    if resume:
        spec = inherit_stored_options(spec, path)
    start_time = scheduler.get_seconds()
    writer = RunWriter(path, spec)
    manifest = writer.validate_directory(resume=resume)
    trainer = Trainer(spec, stored_provenance=manifest.provenance if manifest else None)
    components = trainer.components
    with contextlib.ExitStack() as stack:
        stack.callback(components.context.close)
        all_observers = [*observers]
        for observer in all_observers:
            stack.callback(observer.close)
        for index, options in enumerate(spec.observers):
            all_observers.append(components.context.build(f"observers[{index}]", options))
        layout = get_built_layout(components.encoder)
        signature = layout.signature if layout else None
        stack.enter_context(
            writer.open_for_training(components.provenance, signature, resume=resume)
        )
        training_run = _TrainingRun(trainer, writer, all_observers, scheduler, start_time)
        training_run.join_batch(spec)
        # The rounding of a multithreaded BLAS or OpenMP operator may depend on the thread count.
        stack.enter_context(threadpoolctl.threadpool_limits(1))
        return training_run.run_iterations()


class _TrainingRun:
    """A run in progress, restored from the directory's checkpoint if there is one."""

    def __init__(
        self,
        trainer: Trainer,
        writer: RunWriter,
        observers: Sequence[Observer],
        scheduler: Scheduler,
        start_time: float,
    ) -> None:
        self._trainer, self._writer, self._observers = trainer, writer, observers
        self._options, self._scheduler = trainer.run, scheduler
        checkpoint = writer.directory.load_checkpoint()
        self._state = RunState.from_checkpoint(checkpoint) if checkpoint else RunState()
        self._start_time = start_time - self._state.seconds
        writer.truncate_metrics(self._state.iteration_count)
        self._is_resumed = bool(checkpoint)
        self._checkpoint_time = time.perf_counter()
        self._min_checkpoint_interval = 0.0
        if checkpoint:
            self._restore_trainer(checkpoint["assembly"])

    def join_batch(self, spec: Spec) -> None:
        """Let the scheduler make the run a member of a batch, unless its training is complete."""
        state = self._state
        if state.iteration_count == self._options.iterations:
            return
        was_batched = bool(state.batch_run_count) if self._is_resumed else None
        if member := self._scheduler.join_batch(spec, self._trainer, was_batched):
            self._trainer.join_batch(member)
            state.batch_run_count = max(state.batch_run_count or 0, member.run_count)
            self._checkpoint_time = time.perf_counter()
            if member.batch.is_accelerated and member.run_count > 1:
                self._min_checkpoint_interval = GPU_BATCH_CHECKPOINT_INTERVAL_SECONDS

    def run_iterations(self) -> RunResult:
        """Run the remaining iterations, and write the summary."""
        state, path = self._state, self._writer.directory.path
        progress = attrs.evolve(
            self._trainer.progress,
            dialogues=self._get_dialogue_count(),
            total_dialogues=self._options.iterations * self._options.train_dialogues,
        )
        for observer in self._observers:
            observer.on_start(path, self._options, progress, state.iteration_count)
        while state.iteration_count < self._options.iterations:
            self._train_iteration()
            iteration = self._evaluate_iteration()
            if iteration.number == self._options.iterations or self._is_checkpoint_due(0):
                self._save_checkpoint()
            for observer in self._observers:
                observer.on_iteration(iteration)
        assert state.evaluation is not None
        result = RunResult(
            directory=path,
            seconds=state.seconds,
            updates=state.update_count,
            batch_runs=state.batch_run_count,
            no_update_reason=self._explain_missing_updates(),
            selected_iteration=state.selected_iteration,
            train=MetricSummary.from_accumulator(state.run_metrics),
            test=state.evaluation,
            provenance=self._trainer.components.provenance,
        )
        self._writer.write_summary(result.to_json())
        for observer in self._observers:
            observer.on_finish(result)
        return result

    def _restore_trainer(self, trainer_state: StateDict) -> None:
        state, trainer = self._state, self._trainer
        trainer.restore(trainer_state)
        is_extension = state.iteration_count < self._options.iterations
        if is_extension and not has_training_state(trainer_state):
            # The replay buffer is empty, so the warm-up and the schedules must start again.
            state.dialogue_offset += trainer.progress.dialogues
            state.update_offset = state.update_count or 0
            trainer.progress = Progress(total_dialogues=0)
        trainer.skip_dialogues(state.dialogue_offset)

    def _train_iteration(self) -> None:
        state, options = self._state, self._options
        target_count = (state.iteration_count + 1) * options.train_dialogues
        while (remaining_count := target_count - self._get_dialogue_count()) > 0:
            if (
                self._is_checkpoint_due(CHECKPOINT_INTERVAL_SECONDS)
                and state.iteration_metrics.sums
            ):
                self._save_checkpoint()
            rollout = self._trainer.train(min(remaining_count, options.parallel))
            state.run_metrics.add_batch(rollout.metrics)
            state.iteration_metrics.add_batch(rollout.metrics)
            self._notify_rollout(rollout.dialogue_count)

    def _evaluate_iteration(self) -> IterationResult:
        state, options, trainer = self._state, self._options, self._trainer
        state.iteration_count += 1
        validation = self._validate_policy() if options.validation_dialogues else None
        is_selected = state.selected_iteration == state.iteration_count
        if is_selected or not validation or not state.evaluation:
            state.evaluation = trainer.evaluate(options.test_dialogues, self._notify_rollout)
        if is_selected or options.keep_policies:
            self._writer.save_policy(state.iteration_count, extract_inference_state(trainer.save()))
        if isinstance(policy := trainer.components.policy, UpdateCounter):
            state.update_count = state.update_offset + policy.update_count
        recorded_metrics = trainer.components.context.recorded_metrics
        iteration = IterationResult(
            number=state.iteration_count,
            dialogues=self._get_dialogue_count(),
            updates=state.update_count,
            batch_runs=state.batch_run_count,
            seconds=self._get_elapsed_seconds(),
            train=MetricSummary.from_accumulator(state.iteration_metrics),
            validation=validation,
            selected_iteration=state.selected_iteration,
            test=state.evaluation,
            recorded=recorded_metrics.compute_means(),
        )
        self._writer.append_metrics(iteration.to_json())
        state.iteration_metrics.sums.clear()
        recorded_metrics.sums.clear()
        return iteration

    def _validate_policy(self) -> MetricSummary:
        """Evaluate the policy on the validation users, and select it if it is the best so far."""
        state, dialogue_count = self._state, self._options.validation_dialogues
        validation = self._trainer.evaluate(dialogue_count, self._notify_rollout, Stream.VALIDATION)
        if state.selected_reward is None or validation["reward"] > state.selected_reward:
            state.selected_iteration = state.iteration_count
            state.selected_reward = validation["reward"]
        return validation

    def _explain_missing_updates(self) -> str | None:
        policy = self._trainer.components.policy
        if self._state.update_count != 0 or not isinstance(policy, UpdateCounter):
            return None
        if self._options.train_dialogues == 0:
            return "run.train_dialogues is 0."
        return policy.explain_missing_updates(self._trainer.progress)

    def _is_checkpoint_due(self, interval_seconds: float) -> bool:
        unsaved_seconds = time.perf_counter() - self._checkpoint_time
        return unsaved_seconds >= max(interval_seconds, self._min_checkpoint_interval)

    def _save_checkpoint(self) -> None:
        state, options, trainer_state = self._state, self._options, self._trainer.save()
        if state.iteration_count == options.iterations and not options.keep_training_state:
            trainer_state = extract_inference_state(trainer_state)
        state.seconds = self._get_elapsed_seconds()
        self._writer.save_checkpoint(state.to_checkpoint(trainer_state))
        self._checkpoint_time = time.perf_counter()
        if state.selected_iteration:
            self._writer.remove_unselected_policies(state.selected_iteration)

    def _notify_rollout(self, dialogue_count: int) -> None:
        for observer in self._observers:
            observer.on_wave(dialogue_count)

    def _get_dialogue_count(self) -> int:
        return self._state.dialogue_offset + self._trainer.progress.dialogues

    def _get_elapsed_seconds(self) -> float:
        return self._scheduler.get_seconds() - self._start_time
