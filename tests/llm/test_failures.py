"""Failed requests, invalid options, and the handling of the API key."""

import asyncio
import threading
import time

import pytest
from click.testing import CliRunner
from llm.mock_server import build_constraint, format_completion, start_server

import dlx
import dlx_chat
from dlx.cli import main
from support import format_set_flags

API_KEY = "test-key-1234"


def assert_turn_fails(conversation, expected_error):
    saved_state = conversation.save()
    reply = conversation.say("somewhere in the south")
    assert reply.text.startswith("Sorry, I could not process that. Please try again.")
    assert expected_error in reply.error
    assert conversation.save() == saved_state


def format_constraint(*arguments):
    """Return a completion with a valid constraint, followed by the given one."""
    valid_constraint = build_constraint("region", "=", "south")
    return format_completion(constraints=[valid_constraint, build_constraint(*arguments)])


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        (None, "no complete JSON"),
        ("Sure! Here you are.", "no complete JSON"),
        (format_completion()[:-9], "max_tokens = 512"),
        pytest.param("[" * 200_000, "no complete JSON", id="nested"),
        pytest.param(" " * 300_000, "exceeds 262,144 bytes", id="long"),
        ("[]", '"type"'),
        ('{"intent": "search"}', '"required"'),
        (format_completion(reply="Hello"), '"additionalProperties"'),
        (format_completion(requested=["owner"]), "$.requested[0]"),
        (format_completion(count=11), "$.count"),
        (format_constraint("region", "=", "west"), "$.constraints[1]"),
        (format_constraint("region", "<", "north"), "$.constraints[1]"),
        (format_constraint("price", "<"), "$.constraints[1]"),
        (format_constraint("price", "<", 1, 2), '2 values for "price <"'),
        (format_constraint("price", "<", float("nan")), 'invalid number for "price"'),
        (format_constraint("day", "=", "2027-13-45"), 'invalid date for "day"'),
    ],
)
def test_invalid_completion_leaves_state_unchanged(server, conversation, content, expected_error):
    server.set_completion(constraints=[build_constraint("region", "=", "north")])
    conversation.say("north")
    server.set_content(content)
    assert_turn_fails(conversation, expected_error)


@pytest.mark.parametrize(
    ("status", "body", "expected_error"),
    [(500, "", "status 500"), (200, "<html>", "no complete JSON"), (200, "{}", "no complete JSON")],
)
def test_invalid_response_leaves_state_unchanged(
    server, conversation, status, body, expected_error
):
    server.set_response(status, body)
    assert_turn_fails(conversation, expected_error)


def test_closed_connection_leaves_state_unchanged(server, conversation):
    server.write_response = lambda handler: None
    assert_turn_fails(conversation, "failed with RemoteProtocolError")


@pytest.mark.parametrize("prefix", [b"HTTP/1.0 200 OK\r\nX: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_deadline_cancels_a_response_that_never_ends(server, load_agent, prefix):
    is_disconnected = threading.Event()

    def write_endless_response(handler):
        try:
            handler.wfile.write(prefix)
            while True:
                handler.wfile.write(b"x")
                time.sleep(0.02)
        finally:
            is_disconnected.set()

    server.write_response = write_endless_response
    assert_turn_fails(load_agent(timeout=1).start(), "understanding.timeout = 1 s")
    assert not server.requests or is_disconnected.wait(60)


def test_turn_runs_inside_an_event_loop(server, conversation):
    async def run_turn():
        return conversation.say("hm")

    server.set_completion(intent="other")
    assert asyncio.run(run_turn()).move.note == "sorry"


def test_key_is_sent_only_if_its_variable_is_set(server, load_agent, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", API_KEY)
    load_agent().start().say("hi")
    load_agent(key_variable="OTHER_KEY", url=f"{server.url}/?version=2").start().say("hi")
    assert [(request.path, request.headers["Authorization"]) for request in server.requests] == [
        ("/v1/chat/completions", None),
        ("/v1/chat/completions?version=2", f"Bearer {API_KEY}"),
    ]


@pytest.mark.parametrize("status", [302, 307])
def test_redirect_is_not_followed(server, conversation, status):
    with start_server() as other_server:
        server.set_response(status, Location=other_server.url)
        assert_turn_fails(conversation, f"status {status}")
        assert other_server.requests == []


def test_chat_command_survives_a_failure_and_does_not_leak_the_key(server, run_directory):
    server.set_response(401, f"Incorrect API key: {API_KEY}")
    flags = format_set_flags({"understanding": {"use": "llm", "url": server.url, "model": "tiny"}})
    arguments = ["chat", str(run_directory), "--explain", *flags]
    result = CliRunner().invoke(main, arguments, "a\nb\n", env={"DLX_LLM_API_KEY": API_KEY})
    assert (result.exit_code, len(result.stdout.splitlines())) == (0, 3)
    assert result.stderr.count("status 401") == 2
    assert API_KEY not in result.output
    files = (file for file in run_directory.rglob("*") if file.is_file())
    assert not any(API_KEY.encode() in file.read_bytes() for file in files)


def test_malformed_key_is_rejected_without_being_printed(load_agent, monkeypatch):
    monkeypatch.setenv("DLX_LLM_API_KEY", f"{API_KEY}\n{API_KEY}")
    with pytest.raises(dlx.InputError, match="printable ASCII") as error:
        load_agent()
    assert API_KEY not in str(error.value)


@pytest.mark.parametrize("scheme", ["", "ftp://", "http://:", f"http://user:{API_KEY}@"])
def test_invalid_url_is_rejected_without_being_printed(server, load_agent, scheme):
    with pytest.raises(dlx.InputError, match=r"understanding\.url") as error:
        load_agent(url=server.url.replace("http://", scheme))
    assert API_KEY not in str(error.value)


def test_url_has_no_default(run_directory):
    with pytest.raises(dlx.SpecError, match=r"understanding\.url"):
        dlx_chat.load(run_directory, {"understanding": {"use": "llm", "model": "tiny"}})
