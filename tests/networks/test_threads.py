"""`run_concurrently` under `limit_threads`."""

import threading

import pytest
import torch

from dlx_networks.threads import limit_threads, run_concurrently

TIMEOUT_SECONDS = 60


def test_functions_overlap_with_one_torch_thread_each_and_leave_no_thread():
    barrier, initial_threads = threading.Barrier(3, timeout=TIMEOUT_SECONDS), threading.enumerate()

    def get_state():
        barrier.wait()
        return torch.get_num_threads(), torch.is_grad_enabled()

    with limit_threads(3):
        states = run_concurrently(get_state, get_state, get_state)

    assert states == [(1, True), (1, False), (1, False)]
    assert set(threading.enumerate()) <= set(initial_threads)


@pytest.mark.parametrize(("thread_count", "is_worthwhile"), [(1, True), (2, False)])
def test_caller_runs_every_function(thread_count, is_worthwhile):
    with limit_threads(thread_count):
        thread_ids = run_concurrently(*[threading.get_ident] * 2, is_worthwhile=is_worthwhile)

    assert thread_ids == [threading.get_ident()] * 2


def test_nested_calls_return_results_in_order_with_fewer_threads_than_functions():
    def create_function(start):
        return lambda: run_concurrently(lambda: start, lambda: start + 1, lambda: start + 2)

    with limit_threads(2):
        results = run_concurrently(*map(create_function, (0, 3, 6)))

    assert results == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]


def test_error_of_another_thread_reaches_the_caller():
    has_started = threading.Event()

    def raise_error():
        has_started.set()
        raise KeyError("from the worker")

    with limit_threads(2), pytest.raises(KeyError, match="from the worker"):
        run_concurrently(lambda: has_started.wait(TIMEOUT_SECONDS), raise_error)
