"""The limits of the HTTP protocol, and random requests."""

import contextlib
import json
import random
import re
import socket

import pytest
from serve.servers import TIMEOUT_SECONDS, serve_in_thread

from dlx_dialogue import DialogueLog
from dlx_serve.export import export_dialogues
from dlx_serve.settings import MAX_HEADER_BYTES, MAX_PIPELINED_REQUESTS

HEALTH_REQUEST = b"GET /health HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED_REQUEST = (
    b"POST /conversations/a/feedback HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    b'Transfer-Encoding: chunked\r\n\r\n11\r\n{"success": true}\r\n0\r\n'
)
ACT_TYPES = ["inform", "request", "confirm", "deny", "negate", "affirm", "reqalts", "repeat"]
ACT_TYPES += ["restart", "bye", "hello", "help", "null", "thankyou", "reqmore", "offer", ""]
SLOTS = ["region", "price", "dogs", "name", "phone", "shelter", "setting", None, ["type"], ["none"]]
VALUES = ["north", "tent", "yes", "20", "under 20", "Barley Rigg", "", "\0", "1e999", "nan", "-1"]
OPERATORS = ["=", "!=", "<", "<=", ">", ">=", "any"]


@pytest.fixture(scope="module")
def shared_client(deployment, tmp_path_factory):
    with serve_in_thread(deployment, tmp_path_factory.mktemp("protocol") / "shared.db") as client:
        yield client


def send_bytes(client, content):
    """Return the status codes of the responses to `content`, until the server disconnects."""
    address, response = ("127.0.0.1", client.base_url.port), b""
    with (
        socket.create_connection(address, TIMEOUT_SECONDS) as connection,
        contextlib.suppress(ConnectionError),
    ):
        connection.sendall(content)
        while data := connection.recv(65_536):
            response += data
    return [*map(int, re.findall(rb"HTTP/1\.1 (\d+)", response))]


@pytest.mark.parametrize(("excess", "expected_status"), [(0, 200), (1, 400)])
def test_header_limit_is_exact(shared_client, excess, expected_status):
    start = HEALTH_REQUEST + b"Connection: close\r\nCookie: "
    request = start.ljust(MAX_HEADER_BYTES + excess - 4, b"a") + b"\r\n\r\n"

    assert send_bytes(shared_client, request) == [expected_status]


def test_header_limit_applies_to_each_request_of_a_connection(shared_client):
    for _ in range(3):
        assert shared_client.get("/health", headers={"Cookie": "a" * 15_000}).status_code == 200


@pytest.mark.parametrize(
    "content",
    [
        b"GET /" + b"a" * MAX_HEADER_BYTES,
        HEALTH_REQUEST + b"A: b\r\n" * MAX_HEADER_BYTES,
        CHUNKED_REQUEST + b"A: " + b"a" * 2 * MAX_HEADER_BYTES,
        (HEALTH_REQUEST + b"\r\n") * 2 * MAX_PIPELINED_REQUESTS,
    ],
    ids=["target", "header count", "trailer", "pipeline"],
)
def test_unbounded_input_is_400_before_it_ends(shared_client, content):
    assert send_bytes(shared_client, content)[-1] == 400


def test_trailer_is_not_a_header(shared_client):
    request = CHUNKED_REQUEST + b"Origin: http://other.example\r\n\r\n"

    assert send_bytes(shared_client, request) == [422]  # As a header, it would give 403.


def test_random_headers_cause_no_server_error(shared_client):
    names = [b"Host", b"Origin", b"Sec-Fetch-Site", b"X-Forwarded-For", b"X-Forwarded-Proto"]
    names += [b"Content-Type", b"Range", b"If-None-Match", b"If-Modified-Since", b"Accept"]
    fragments = [b"localhost", b"[", b"]", b":", b"::1", b"%", b",", b";", b"=", b"\xff", b"-"]
    fragments += [b"bytes=", b"9" * 5000, b"1", b"/", b"application/json", b"http://", b'"', b" "]
    targets = [b"GET /", b"GET /chat.js", b"HEAD /%00", b"GET /%ff/", b"POST /conversations"]
    targets += [b"POST /conversations/a/messages", b"GET /health/", b"GET /" + b"a" * 5000]
    rng, statuses = random.Random(0), set()
    for _ in range(200):
        headers = {b"Host": b"localhost", b"Connection": b"close", b"Content-Length": b"2"}
        for name in rng.sample(names, 2):
            headers[name] = b"".join(rng.choices(fragments, k=rng.randrange(4)))
        lines = [rng.choice(targets) + b" HTTP/1.1", *map(b": ".join, headers.items())]
        request = b"\r\n".join([*lines, b"", b"{}"])

        (status,) = send_bytes(shared_client, request)

        assert status < 500, request
        statuses.add(status)
    assert {200, 400, 403, 404, 422} <= statuses


def test_dialogue_stops_growing_before_a_log_would_reject_it(client, store, tmp_path):
    value = "\x7f" * 900  # A log escapes each as six bytes.
    item = ["phone", {"slot": "phone", "operator": "!=", "values": [value] * 16}]
    path = f"/conversations/{client.start_conversation()}/messages"

    statuses = [
        client.post(path, json={"acts": [[["inform", item], 1]]}).status_code for _ in range(14)
    ]

    assert (statuses[0], statuses[-1]) == (200, 409)
    export_dialogues(store, tmp_path / "log.jsonl")
    assert len(DialogueLog(tmp_path / "log.jsonl")[0].turns) == statuses.count(200)


def generate_act(rng):
    """Return an act that is close to the schema, so that most reach the conversation."""

    def generate_list(generate_element):
        return [generate_element() for _ in range(rng.choice([0, 1, 1, 1, 2, 3]))]

    def generate_item():
        slot, values = rng.choice(SLOTS), generate_list(lambda: rng.choice(VALUES))
        constraint = {"slot": slot, "operator": rng.choice(OPERATORS), "values": values}
        value = rng.choice([rng.choice(VALUES), rng.choice(VALUES), constraint, None, ["dontcare"]])
        return [slot, value, *[True] * (rng.random() < 0.2)]

    kinds = ["ordinal", "previous", "last", "current", "all"]
    options = {
        "sort": generate_list(lambda: [rng.choice(SLOTS), rng.random() < 0.5]),
        "relative": generate_list(lambda: [rng.choice(SLOTS), rng.random() < 0.5]),
        "count": rng.choice([0, 1, 3, 1000]),
        "references": generate_list(lambda: [rng.choice(kinds), rng.choice([0, 1, 1000])]),
        "compare": True,
        "removed": generate_list(lambda: rng.choice(SLOTS)),
        "unapplied": [[rng.choice(VALUES), rng.choice(["entity", "value"]), rng.choice(SLOTS)]],
    }
    options = dict(rng.sample([*options.items()], rng.choice([0, 0, 1, 2])))
    return [rng.choice(ACT_TYPES), *generate_list(generate_item), options]


def test_random_acts_are_answered_or_rejected_and_can_be_exported(client, store, tmp_path):
    rng, statuses = random.Random(0), []
    for _ in range(20):
        path = f"/conversations/{client.start_conversation()}/messages"
        for _ in range(10):
            acts = [[generate_act(rng), score] for score in rng.choice([[1], [1], [0.6, 0.4], [0]])]

            statuses.append(client.post(path, json={"acts": acts}).status_code)

            assert statuses[-1] in (200, 422), json.dumps(acts)
    count = export_dialogues(store, tmp_path / "log.jsonl")

    assert min(statuses.count(200), statuses.count(422)) > 30
    assert len([*DialogueLog(tmp_path / "log.jsonl")]) == count >= 20
