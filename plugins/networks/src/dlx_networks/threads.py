"""CPU threads: independent computations run side by side, and each operator on one thread.

How torch and BLAS divide an operator among threads can change its rounding, and their idle threads
spin, which is slow on a busy machine. The threads here block, and cannot change a result.
"""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait

import threadpoolctl
import torch

_EXECUTOR_GETTER = contextvars.ContextVar[Callable[[], ThreadPoolExecutor] | None](
    "executor_getter", default=None
)


class _TorchController(threadpoolctl.LibController):  # type: ignore[misc]
    """Extends the core's limit on a run or an evaluation to the MKL that torch links statically."""

    user_api = internal_api = "torch"
    filename_prefixes = ("libtorch_cpu", "torch_cpu")

    def get_num_threads(self) -> int:
        return torch.get_num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        torch.set_num_threads(num_threads)

    def get_version(self) -> str:
        return torch.__version__


threadpoolctl.register(_TorchController)


@contextlib.contextmanager
def limit_threads(thread_count: int) -> Iterator[None]:
    """Run torch's operators on one thread, and `run_concurrently` on up to `thread_count`.

    It applies to the calling thread only, and leaves the host program's settings unchanged.

    Args:
        thread_count: The value of `run.threads`.
    """
    executors: list[ThreadPoolExecutor] = []

    def get_executor() -> ThreadPoolExecutor:  # Most callers never need one.
        if not executors:
            executors.append(ThreadPoolExecutor(thread_count - 1, "dlx", _limit_operator_threads))
        return executors[0]

    token = _EXECUTOR_GETTER.set(get_executor if thread_count > 1 else None)
    try:
        with _limit_operator_threads():
            yield
    finally:
        _EXECUTOR_GETTER.reset(token)
        for executor in executors:
            executor.shutdown()


def _limit_operator_threads() -> contextlib.AbstractContextManager[object]:
    """Apply the limit at once, and return a context manager that lifts it on exit."""
    if torch.get_num_threads() == 1:  # as within `dlx.run` and `dlx.evaluate`
        return contextlib.nullcontext()
    # `torch.set_num_threads` would also affect other threads, and clear oneDNN's kernel cache.
    openmp = threadpoolctl.get_cached_controller().select(user_api="openmp")
    limiter: contextlib.AbstractContextManager[object] = openmp.limit(limits=1)
    return limiter


def run_concurrently[Result](
    *functions: Callable[[], Result], is_worthwhile: bool = True
) -> list[Result]:
    """Return the results of independent functions, run on the threads of `limit_threads`.

    The caller runs the first function, and then each that no other thread has started, so calls
    may be nested.

    Args:
        *functions: At least one. All but the first run without gradients, and must set any other
            thread-local state that they need, such as autocast. They must release the GIL to gain.
        is_worthwhile: If false, the caller runs them all. Waking a thread takes about 0.1 ms.
    """
    first, *others = functions
    if not (others and is_worthwhile and (get_executor := _EXECUTOR_GETTER.get())):
        return [first(), *map(_run_without_gradients, others)]
    futures = [
        get_executor().submit(contextvars.copy_context().run, _run_without_gradients, function)
        for function in others
    ]
    try:
        first_result = first()
        own_results = {
            future: _run_without_gradients(function)
            for future, function in zip(reversed(futures), reversed(others), strict=True)
            if future.cancel()
        }
    except BaseException:
        wait([future for future in futures if not future.cancel()])
        raise
    return [first_result, *(own_results[f] if f in own_results else f.result() for f in futures)]


def _run_without_gradients[Result](function: Callable[[], Result]) -> Result:
    with torch.no_grad():
        return function()
