"""The served sources, and their reload after an edit."""

import json
import shutil

import pytest
from chat.campsites import CAMPSITE_TABLE, write_domain
from serve.servers import serve_in_thread, wait_until

from dlx_serve import service
from dlx_serve.batch import TABLE_CHANGED_NOTICE, BatchProcessor, Request
from dlx_serve.deployment import Deployment
from dlx_serve.models import Message
from dlx_serve.server import create_listener
from support import invoke_cli


@pytest.fixture(scope="module")
def table_deployment(tmp_path_factory):
    table = shutil.copy(CAMPSITE_TABLE, tmp_path_factory.mktemp("table") / "campsites.csv")
    return Deployment(table, {})


def replace_text(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_changed_table_reaches_open_conversations(table_deployment, database, monkeypatch):
    def edit_table(old, new):
        agent = table_deployment.agent
        replace_text(table_deployment.source, old, new)
        wait_until(lambda: table_deployment.agent is not agent)

    monkeypatch.setattr(service, "RELOAD_INTERVAL_SECONDS", 0.02)
    with serve_in_thread(table_deployment, database) as client:
        conversation_id = client.start_conversation()
        offer = client.send_text(conversation_id, "the cheapest on a farm in the north")
        edit_table("01632 960102", "01632 960999")
        answer = client.send_text(conversation_id, "its phone number?")
        edit_table("Barley Rigg", "Oat Rigg")
        restarted = client.send_text(conversation_id, "the cheapest on a farm in the north")

    assert "Barley Rigg" in offer["text"]
    assert answer["text"] == "The phone number of Barley Rigg is 01632 960999."
    assert restarted["text"].startswith(f"{TABLE_CHANGED_NOTICE} How about Oat Rigg?")


def test_run_follows_a_named_domain_and_keeps_it_if_invalid(run_directory, tmp_path, caplog):
    domain = write_domain(tmp_path / "domain")
    deployment, hooked_agents = Deployment(run_directory, {"simulator.domain": str(domain)}), []
    deployment.add_agent_hook(hooked_agents.append)
    original_agent = deployment.agent

    replace_text(domain / "table.csv", "name,region", "name,area")
    for _ in range(4):
        deployment.reload_if_changed()
    assert caplog.text.count("the previous table stays in use") == 1

    replace_text(domain / "table.csv", "name,area", "name,region")
    deployment.reload_if_changed()
    assert deployment.agent is original_agent  # The file might still be incomplete.
    deployment.reload_if_changed()
    assert hooked_agents == [original_agent, deployment.agent]


def test_batch_has_the_replies_of_single_turns_with_one_call_of_the_policy(
    table_deployment, store, monkeypatch
):
    texts = ["north", "a tent by a lake", "blah", "with dogs, under 30", "the cheapest", "bye"]
    agent, batch_sizes = table_deployment.agent, []
    expected = [agent.start().say(text).text for text in texts]
    processor = BatchProcessor(table_deployment, store, idle_timeout=1000)
    monkeypatch.setattr("dlx_serve.batch.MAX_BATCH_SECONDS", 1000)
    processor.process_requests([Request(text, None) for text in texts])
    compute_scores = type(agent.policy.policy).scores

    def record_batch_size(policy, turn):
        batch_sizes.append(len(turn.legal))
        return compute_scores(policy, turn)

    monkeypatch.setattr(type(agent.policy.policy), "scores", record_batch_size)
    outcomes = processor.process_requests([Request(text, Message(text=text)) for text in texts])

    assert [json.loads(outcomes[index])["text"] for index in range(len(texts))] == expected
    assert len(batch_sizes) == 1 < batch_sizes[0]


def test_port_in_use_gets_one_message_and_creates_no_database(run_directory, database):
    with create_listener("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
        result = invoke_cli("serve", run_directory, "--port", port, "--database", database)

    assert (result.exit_code, database.exists()) == (2, False)
    assert "Give another --host or --port" in result.output
