"""Execution of trials on a Dask cluster."""

import contextlib
import logging
import queue
import threading
import time
import uuid
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

lazy import distributed

import dlx
from dlx_sweep.worker import MAX_ATTEMPTS, JobOutcome, TrialOutcome, WorkerJob, run_trials

CONNECT_TIMEOUT_SECONDS = 10
SCHEDULER_TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 1.0
FIRST_WORKER_TIMEOUT_SECONDS = 3600  # A batch system may queue the workers.
LOST_WORKER_TIMEOUT_SECONDS = 60

_WORKER_DEATH_MESSAGE = (
    f"the Dask worker died {MAX_ATTEMPTS} times. If it ran out of memory, raise its --memory-limit."
)
_RETRY_SUGGESTION = "Finished trials are kept, so repeat the command to run the others."

_logger = logging.getLogger(__name__)
# A Dask worker may have several threads, but libraries keep seeds and thread limits per process.
_trial_lock = threading.Lock()


def run_on_cluster(
    jobs: Sequence[WorkerJob], address: str, worker_timeout: float | None
) -> Generator[tuple[int, JobOutcome]]:
    """Yield the index and the outcome of each job, in order of completion.

    Args:
        jobs: The trials to run.
        address: The scheduler's address, such as `tcp://127.0.0.1:8786`.
        worker_timeout: The seconds to wait while there is no worker, or None for the defaults.

    Raises:
        RunError: If the scheduler is lost, or has no worker for `worker_timeout` seconds.
    """
    with _connect(address) as client:
        monitor = _WorkerMonitor(client, address, worker_timeout)
        sweep_id = f"dlx-sweep-{uuid.uuid4()}"
        completed: queue.SimpleQueue[Any] = queue.SimpleQueue()
        running: dict[Any, tuple[int, int]] = {}  # job index and submission count, by future

        def submit_job(index: int, submission_count: int) -> None:
            arguments = jobs[index], [sweep_id, str(index)]
            future = client.submit(_run_attempt, *arguments, pure=False, priority=-index)
            running[future] = index, submission_count
            future.add_done_callback(completed.put)

        try:
            for index in range(len(jobs)):
                submit_job(index, 1)
            while running:
                try:
                    future = completed.get(timeout=POLL_INTERVAL_SECONDS)
                except queue.Empty:
                    monitor.poll_workers()
                    continue
                index, submission_count = running.pop(future)
                outcome = future.exception() or future.result(SCHEDULER_TIMEOUT_SECONDS)
                if isinstance(outcome, distributed.KilledWorker):
                    # Dask also counts a death against the trials that were only queued there.
                    if submission_count < MAX_ATTEMPTS:
                        submit_job(index, submission_count + 1)
                        continue
                    outcome = dlx.RunError(_WORKER_DEATH_MESSAGE)
                yield index, outcome
            client.set_metadata([sweep_id], None)
        except Exception as error:
            if client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise dlx.RunError(
                f"lost the connection to the Dask scheduler at {address}. Restart it. "
                f"{_RETRY_SUGGESTION}"
            ) from error


def _run_attempt(job: WorkerJob, counter_key: list[str]) -> list[TrialOutcome]:
    """Run `job` on a worker, unless it has been started `MAX_ATTEMPTS` times already."""
    with _trial_lock:
        # The scheduler's own retry limit applies to all its clients, so it is left unchanged.
        client: Any = distributed.get_client()
        attempt_count = client.get_metadata(counter_key, default=0)
        if attempt_count >= MAX_ATTEMPTS:
            raise dlx.RunError(_WORKER_DEATH_MESSAGE)
        client.set_metadata(counter_key, attempt_count + 1)
        return run_trials(job)


class _WorkerMonitor:
    """Reports that a scheduler has no worker, and limits the wait for one."""

    def __init__(self, client: Any, address: str, timeout: float | None) -> None:
        self._client, self._address = client, address
        self._timeout = timeout or FIRST_WORKER_TIMEOUT_SECONDS
        self._lost_worker_timeout = timeout or LOST_WORKER_TIMEOUT_SECONDS
        self._deadline: float | None = None

    def poll_workers(self) -> None:
        """Raise RunError if the timeout has expired, or OSError if the scheduler is lost."""
        if self._client.nthreads(callback_timeout=SCHEDULER_TIMEOUT_SECONDS):
            self._deadline, self._timeout = None, self._lost_worker_timeout
        elif self._deadline is None:
            self._deadline = time.monotonic() + self._timeout
            _logger.warning(
                "the Dask scheduler at %s has no worker. Waiting up to %g s for one.",
                self._address,
                self._timeout,
            )
        elif time.monotonic() > self._deadline:
            raise dlx.RunError(
                f"the Dask scheduler at {self._address} has had no worker for {self._timeout:g} s. "
                f"Start a worker, or raise --worker-timeout. {_RETRY_SUGGESTION}"
            )


@contextlib.contextmanager
def _connect(address: str) -> Iterator[Any]:
    dlx.require_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise dlx.InputError(
            f"cannot connect to a Dask scheduler at {address}: {error}. "
            "Start one with: dask scheduler"
        ) from error
    # The client logs a lost connection with tracebacks; `run_on_cluster` reports it once.
    client_logger = logging.getLogger("distributed.client")
    was_disabled, client_logger.disabled = client_logger.disabled, True
    try:
        yield client
    finally:
        with contextlib.suppress(OSError):
            client.close(CONNECT_TIMEOUT_SECONDS)  # type: ignore[no-untyped-call]
        client_logger.disabled = was_disabled
