import pytest
from chat.campsites import make_run, write_domain

import dlx_chat


@pytest.fixture(scope="session")
def domain_directory(tmp_path_factory):
    return write_domain(tmp_path_factory.mktemp("chat") / "domain")


@pytest.fixture(scope="session")
def run_directory(domain_directory):
    return make_run(domain_directory.parent / "run", domain_directory)


@pytest.fixture(scope="session")
def agent(run_directory):
    return dlx_chat.load(run_directory)
