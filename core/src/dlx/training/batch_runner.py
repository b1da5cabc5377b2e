"""Several complete runs in one thread, whose learners are batched.

Each run is the ordinary training loop in a greenlet, which is suspended while it waits for its
batch. So simulators, experience sources and observers need no support for batching.
"""

import os
import time
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import threadpoolctl
lazy import greenlet

from dlx.errors import report_system_errors
from dlx.spec.loader import Spec, load_spec
from dlx.training.batching import (
    BatchMember,
    BatchOptions,
    LearnerBatch,
    compute_batch_key,
    serve_requests,
)
from dlx.training.observers import Observer
from dlx.training.results import RunResult
from dlx.training.runner import Scheduler, run_in_directory
from dlx.training.trainer import Trainer


class BatchJob(NamedTuple):
    """The arguments of `run` for one run of a batch."""

    spec: Spec
    out: str | os.PathLike[str]
    observers: Iterable[Observer] = ()


def run_batch(jobs: Sequence[BatchJob], *, resume: bool = False) -> list[RunResult | Exception]:
    """Train runs together where their learners can be batched, and otherwise one after another.

    Args:
        jobs: the runs, each with its own directory.
        resume: as for `run`.

    Returns:
        For each job, its result or the exception that ended it. A failure ends no other run.
    """
    coroutines = [_RunCoroutine(job, resume) for job in jobs]
    try:
        groups: dict[Hashable, list[_RunCoroutine]] = {}
        for coroutine in coroutines:
            coroutine.resume(None)  # It builds its trainer, and ends here unless it can be batched.
            if coroutine.outcome is None:
                groups.setdefault(coroutine.batch_key, []).append(coroutine)
        for group in groups.values():
            _run_group(group)
    finally:
        for coroutine in coroutines:
            coroutine.close()
    return [coroutine.outcome for coroutine in coroutines if coroutine.outcome is not None]


class _RunCoroutine(Scheduler):
    """One run, and the time that it has used."""

    trainer: Trainer
    options: BatchOptions

    def __init__(self, job: BatchJob, resume: bool) -> None:
        self._job, self._resume = job, resume
        self._greenlet = greenlet.greenlet(self._run)
        self._resume_time = 0.0
        self.seconds = 0.0
        self.batch_key: Hashable = None
        self.request: Any = None
        self.outcome: RunResult | Exception | None = None

    def _run(self, _response: None) -> None:
        spec, out, observers = self._job
        try:
            with report_system_errors():
                spec = load_spec(spec, run_directories=[Path(out)] if self._resume else [])
                self.outcome = run_in_directory(spec, Path(out), self._resume, observers, self)
        except Exception as error:
            self.outcome = error

    def resume(self, response: object) -> None:
        """Run until the next request or the end. `response` answers the previous request."""
        self._resume_time = time.perf_counter()
        self.request = self._greenlet.switch(response)
        self.seconds = self.get_seconds()

    def suspend(self, request: object) -> Any:
        """Return the argument of the next `resume`."""
        assert self._greenlet.parent is not None
        return self._greenlet.parent.switch(request)

    def close(self) -> None:
        """Unwind an unfinished run, which releases its directory and its components."""
        if self._greenlet:
            self._greenlet.throw()

    def get_seconds(self) -> float:
        return self.seconds + time.perf_counter() - self._resume_time

    def join_batch(
        self, spec: Spec, trainer: Trainer, was_batched: bool | None
    ) -> BatchMember | None:
        if was_batched is False or not isinstance(spec.policy, BatchOptions):
            return super().join_batch(spec, trainer, was_batched)
        self.trainer, self.options = trainer, spec.policy
        self.batch_key = compute_batch_key(spec, trainer.components.context)
        if isinstance(member := self.suspend(None), Exception):
            raise member
        assert member is None or isinstance(member, BatchMember)
        return member


def _run_group(coroutines: Sequence[_RunCoroutine]) -> None:
    """Run `coroutines`, which have equal batch keys and wait in `join_batch`, to their end."""
    # Each run sets this limit too, but the first to end would lift it for the others.
    with threadpoolctl.threadpool_limits(1):
        try:
            learners = [each.trainer.components.policy for each in coroutines]
            batch = coroutines[0].options.create_batch(learners)
            for index, each in enumerate(coroutines):
                each.resume(batch and BatchMember(batch, index, len(coroutines), each.suspend))
            while batch and _serve_waiting_runs(batch, coroutines):
                pass
        except Exception as error:  # It is not specific to one run.
            for each in coroutines:
                while each.outcome is None:
                    each.resume(error)


def _serve_waiting_runs(batch: LearnerBatch, coroutines: Sequence[_RunCoroutine]) -> bool:
    """Respond to the next requests, and return whether there were any."""
    requests = {i: each.request for i, each in enumerate(coroutines) if each.outcome is None}
    if not requests:
        return False
    start_time = time.perf_counter()
    responses = serve_requests(batch, requests)
    seconds_per_run = (time.perf_counter() - start_time) / len(responses)
    for index, response in responses.items():
        coroutines[index].seconds += seconds_per_run
        coroutines[index].resume(response)
    return True
