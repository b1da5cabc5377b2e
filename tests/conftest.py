import os
from pathlib import Path

import pytest

import dlx_sweep.runner
from dlx_sweep.worker import run_trials

# Otherwise each of the tests' subprocesses compiles the source of an editable installation again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# Workers take files in this order, and then the rest. The first three compile different numba
# kernels. The others have long files, one of which would leave a core idle if it came last.
FIRST_TEST_PATHS = (
    "tests/integration/test_random_domains.py",
    "tests/agenda/test_action_filters.py",
    "tests/multiwoz/test_components.py",
    *("tests/packaging/", "tests/extensions/", "tests/serve/", "tests/sweep/"),
    *("tests/slotnet/", "tests/stored/", "tests/integration/"),
)


def pytest_collection_modifyitems(items):
    def get_rank(item):
        ranks = (rank for rank, path in enumerate(FIRST_TEST_PATHS) if item.nodeid.startswith(path))
        return next(ranks, len(FIRST_TEST_PATHS))

    items.sort(key=get_rank)


@pytest.fixture(scope="session")
def test_data():
    if not os.environ.get("DLX_TEST_DATA"):
        pytest.skip("DLX_TEST_DATA does not name a directory of PyDial's domains and recordings")
    return Path(os.environ["DLX_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def real_domains(test_data):
    return test_data / "pydial/domains"


@pytest.fixture
def in_process_sweep_worker(monkeypatch):
    """Run the trials of a sweep in the test's process, which saves the start of a worker."""

    def run_in_process(jobs, worker_count):
        yield from enumerate(map(run_trials, jobs))

    monkeypatch.setattr(dlx_sweep.runner, "run_locally", run_in_process)
