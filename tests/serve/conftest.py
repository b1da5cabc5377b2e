import contextlib

import pytest
from chat.campsites import make_run, write_domain
from serve.servers import serve_in_thread

from dlx_serve.deployment import Deployment
from dlx_serve.store import Store


@pytest.fixture(scope="session")
def run_directory(tmp_path_factory):
    """Return a run of the handcrafted policy on campsites, whose `address` column is unused."""
    directory = tmp_path_factory.mktemp("serve")
    return make_run(directory / "run", write_domain(directory / "domain", details=["phone"]))


@pytest.fixture(scope="session")
def deployment(run_directory):
    return Deployment(run_directory, {})


@pytest.fixture
def database(tmp_path):
    return tmp_path / "conversations.db"


@pytest.fixture
def store(database):
    with contextlib.closing(Store(str(database))) as store:
        yield store


@pytest.fixture
def client(deployment, database):
    with serve_in_thread(deployment, database) as client:
        yield client
