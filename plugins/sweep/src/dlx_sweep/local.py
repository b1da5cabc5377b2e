"""Execution of trials in local worker processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent import futures
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import Any

import dlx
from dlx_sweep.worker import MAX_ATTEMPTS, JobOutcome, WorkerJob, run_trials


def run_locally(jobs: Sequence[WorkerJob], worker_count: int) -> Generator[tuple[int, JobOutcome]]:
    """Yield the index and the outcome of each job, in order of completion.

    Args:
        jobs: The trials to run.
        worker_count: The number of worker processes.
    """
    with LocalExecutor(worker_count) as executor:
        indices = {executor.submit(run_trials, job): index for index, job in enumerate(jobs)}
        for future in futures.as_completed(indices):
            yield indices.pop(future), future.exception() or future.result()


class LocalExecutor(futures.Executor):
    """Persistent worker processes. A worker that dies is replaced, and its call is retried."""

    def __init__(self, worker_count: int) -> None:
        # A dead worker fails every future of its pool, so each thread owns a pool of size 1.
        self._thread_pool = futures.ThreadPoolExecutor(worker_count, initializer=_block_sigint)
        self._process_pools: dict[int, futures.ProcessPoolExecutor] = {}
        self._pipe_reader, self._pipe_writer = multiprocessing.Pipe(duplex=False)

    def submit(
        self, function: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> futures.Future[Any]:
        return self._thread_pool.submit(self._call_with_retries, function, *args, **kwargs)

    def _call_with_retries(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        thread_id = threading.get_ident()
        for _ in range(MAX_ATTEMPTS):
            if self._pipe_writer.closed:
                break
            if thread_id not in self._process_pools:
                self._process_pools[thread_id] = futures.ProcessPoolExecutor(
                    max_workers=1,
                    mp_context=multiprocessing.get_context("spawn"),
                    initializer=_initialize_worker,
                    initargs=(self._pipe_reader,),
                )
            try:
                return self._process_pools[thread_id].submit(function, *args, **kwargs).result()
            except BrokenProcessPool:
                self._process_pools.pop(thread_id).shutdown()
        raise dlx.RunError(
            f"the worker process died {MAX_ATTEMPTS} times. "
            "If it ran out of memory, lower --jobs or --batch-runs."
        )

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """Terminate the workers immediately. Interrupted trials can resume from checkpoints."""
        self._pipe_writer.close()
        self._thread_pool.shutdown(cancel_futures=True)
        for pool in self._process_pools.values():
            pool.shutdown()
        self._pipe_reader.close()


def _block_sigint() -> None:
    """Block SIGINT in this thread. Its workers inherit that until `_initialize_worker` runs."""
    if hasattr(signal, "pthread_sigmask"):  # Windows has no signal masks.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def _initialize_worker(parent_pipe: Connection) -> None:
    """Make this process ignore SIGINT, and exit when the parent closes `parent_pipe`."""

    def exit_on_pipe_close() -> None:
        parent_pipe.poll(None)  # The OS closes the pipe on any exit of the parent, even SIGKILL.
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_on_pipe_close, daemon=True).start()
