import pytest
from chat.campsites import make_run, write_domain
from llm.mock_server import start_server

import dlx_chat

TOURS = [
    ["name", "region", "price", "starts", "day", "meals", "note"],
    ["Alder Walk", "north", "£12", "09:00", "2027-05-01", "lunch, tea", "bring boots"],
    ["Birch Ride", "north", "£30", "14:30", "2027-05-02", "tea", "steep"],
    ["Cedar Sail", "south", "£18", "10:15", "2027-05-03", "lunch, dinner", "wet"],
    ["Dune Trek", "east", "£45", "17:00", "2027-05-04", "dinner", "sandy"],
]


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("DLX_LLM_API_KEY", raising=False)


@pytest.fixture
def server():
    with start_server() as server:
        yield server


@pytest.fixture(scope="session")
def run_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("llm")
    domain_directory = write_domain(
        directory / "domain",
        TOURS,
        format=2,
        entity="tour",
        search=["region"],
        details=["price", "starts", "day", "meals", "note"],
        types={"meals": "set", "note": "text"},
    )
    return make_run(directory / "run", domain_directory)


@pytest.fixture
def load_agent(run_directory, server):
    def load_agent(**options):
        defaults = {"use": "llm", "url": server.url, "model": "tiny"}
        return dlx_chat.load(run_directory, {"understanding": defaults | options})

    return load_agent


@pytest.fixture
def conversation(load_agent):
    return load_agent().start()
