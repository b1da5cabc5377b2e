"""The routes, their validation and their limits."""

import json
import re
import types

import pytest
from chat.campsites import FULL_QUERY, SCRIPT, collect_reply_texts
from fastapi import HTTPException
from serve.servers import serve_in_thread, wait_until

from dlx_serve import batch, guards, service, worker

INFORM_NORTH = ["inform", ["region", "north"]]


@pytest.fixture(scope="module")
def client(deployment, tmp_path_factory):
    with serve_in_thread(deployment, tmp_path_factory.mktemp("api") / "shared.db") as client:
        yield client


@pytest.fixture
def messages_path(client):
    return f"/conversations/{client.start_conversation()}/messages"


def test_replies_equal_those_of_the_embedding_api(client, deployment):
    created, expected = client.post_json("/conversations"), deployment.agent.start()

    replies = [client.send_text(created["id"], text) for text in SCRIPT]

    assert re.fullmatch("[0-9a-f]{32}", created["id"])
    assert created["text"] == expected.greeting
    assert [reply["text"] for reply in replies] == collect_reply_texts(expected, SCRIPT)
    assert [reply["ended"] for reply in replies] == [False] * (len(SCRIPT) - 1) + [True]


def test_offer_has_its_cells_and_details_appear_on_request(client):
    conversation_id = client.start_conversation()

    offer = client.send_text(conversation_id, "the cheapest on a farm in the north")
    answer = client.send_acts(conversation_id, [[offer["choices"][0]["act"], 1]])

    (item,) = offer["items"]
    assert offer["act"][:2] == ["offer", ["name", "Barley Rigg"]]
    assert item["name"] == "Barley Rigg"
    assert {field["slot"]: field["value"] for field in item["fields"]} == {
        "region": "north",
        "setting": "farm",
        "shelter": "tent",
        "dogs": "yes",
        "price": "9",
    }
    assert [choice["label"] for choice in offer["choices"]] == [
        *("Phone?", "Anything else?", "That's all")
    ]
    assert answer["items"][0]["fields"] == [
        {"slot": "phone", "label": "phone", "value": "01632 960102"}
    ]


def test_every_choice_is_understood(client):
    labels = set()
    for index in range(5):
        conversation_id = client.start_conversation()
        reply = client.send_text(conversation_id, "hello")
        while not reply["items"] and reply["act"][0] != "no_match":
            choice = reply["choices"][min(index, len(reply["choices"]) - 1)]
            labels.add(choice["label"])
            previous, reply = reply, client.send_acts(conversation_id, [[choice["act"], 1]])
            assert "could not" not in reply["text"]
            assert reply["act"] != previous["act"]

    assert {"Any", "Yes", "No", "under 20", "north"} <= labels


def test_confidences_reach_the_tracker(client):
    def get_act(acts):
        return client.send_acts(client.start_conversation(), acts)["act"]

    assert get_act([[INFORM_NORTH, 0.6]]) == ["confirm", ["region", "north"]]
    assert get_act([[INFORM_NORTH, 1]])[0] == "request"


def test_unused_column_is_in_no_response(client, messages_path):
    texts = ("the cheapest on a farm in the north", "its address?", "tell me more", "show me ten")
    bodies = [*({"text": text} for text in texts), {"acts": [[["request", ["address", None]], 1]]}]

    responses = [client.post(messages_path, json=body) for body in bodies]

    assert "Barley Rigg" in responses[0].text
    assert responses[-1].status_code == 422
    assert not any("Road" in each.text or "Lane" in each.text for each in responses)


def test_repeated_message_id_gets_the_stored_reply_of_its_own_conversation(client):
    first_id, second_id = client.start_conversation(), client.start_conversation()
    client.send_text(first_id, "the cheapest")

    reply = client.send_text(first_id, "anything else?", message_id="a")
    later_reply = client.send_text(first_id, "anything else?", message_id="b")

    assert client.send_text(first_id, "anything else?", message_id="a") == reply != later_reply
    assert client.send_text(second_id, "bye", message_id="a")["ended"]


@pytest.mark.parametrize("conversation_id", ["0" * 32, "unknown", "%00", "%27%20OR%201=1"])
def test_unknown_id_is_404(client, conversation_id):
    path = f"/conversations/{conversation_id}"

    assert client.post(f"{path}/messages", json={"text": "hi"}).status_code == 404
    assert client.post(f"{path}/feedback", json={"success": True}).status_code == 404


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("{", "expected a JSON object"),
        ("[" * 8000, "body"),
        (b'{"text": "\xff"}', "body"),
        ("{}", 'exactly one of "text" and "acts"'),
        ({"text": "hi", "acts": [[INFORM_NORTH, 1]]}, 'exactly one of "text" and "acts"'),
        ({"txt": "hi"}, "txt: Extra"),
        ({"text": 3}, "text: "),
        ({"text": "\ud800"}, "in UTF-8 (unexpected end of hex escape at line 1 column 17)"),
        ({"text": "a" * 1001}, "at most 1000 characters"),
        ({"text": "hi", "message_id": "\0"}, "message_id: "),
        ({"acts": []}, "acts: "),
        ({"acts": [[INFORM_NORTH, 0.1]] * 7}, "at most 6"),
        ({"acts": [[["help"], 0.7]] * 2}, "sum to at most 1"),
        ({"acts": [[INFORM_NORTH, float("nan")]]}, "acts.0: expected [[type"),
        ({"acts": [[["inform", "ab"], 1]]}, "an act must be"),
        ({"acts": [[["inform", {"count": "many"}], 1]]}, "acts.0: expected [[type"),
        ({"acts": [[["shout"], 1]]}, "shout"),
        ({"acts": [[["inform", ["regoin", "north"]], 1]]}, 'Did you mean "region"'),
        (
            {"acts": [[["inform", ["dogs", {"slot": "x", "operator": "=", "values": ["1"]}]], 1]]},
            'a constraint on the slot "x"',
        ),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_bad_body_is_422_and_changes_nothing(client, messages_path, body, expected):
    offer = client.post_json(messages_path, {"text": "the cheapest"})
    content = json.dumps(body) if isinstance(body, dict) else body

    response = client.post(
        messages_path, content=content, headers={"Content-Type": "application/json"}
    )

    assert response.status_code == 422
    assert expected in response.json()["detail"]
    assert client.post_json(messages_path, {"text": "pardon?"})["items"] == offer["items"]


def test_feedback_must_be_a_boolean(client):
    path = f"/conversations/{client.start_conversation()}/feedback"

    assert client.post(path, json={"success": "no"}).status_code == 422
    assert client.post_json(path, {"success": False}) == {"success": False}


def test_fault_in_a_turn_is_500_and_changes_nothing(client, deployment, monkeypatch):
    conversation_id, expected = client.start_conversation(), deployment.agent.start()

    with monkeypatch.context() as patch:
        patch.setattr(deployment.agent, "nlg", lambda move: {}["secret"])
        response = client.post(f"/conversations/{conversation_id}/messages", json={"text": "south"})

    assert response.status_code == 500
    assert "secret" not in response.text
    assert client.send_text(conversation_id, "a lake")["text"] == expected.say("a lake").text


def test_large_body_is_413_with_and_without_a_length(client, messages_path):
    content = json.dumps({"text": "a" * 20_000}).encode()

    assert client.post(messages_path, content=content).status_code == 413
    assert client.post(messages_path, content=iter([content])).status_code == 413


def test_turn_limit_is_409_but_allows_a_retry_and_feedback(client, monkeypatch):
    monkeypatch.setattr(batch, "MAX_TURNS", 2)
    conversation_id = client.start_conversation()
    client.send_text(conversation_id, "hello")
    reply = client.send_text(conversation_id, FULL_QUERY, message_id="last")

    response = client.post(f"/conversations/{conversation_id}/messages", json={"text": "phone?"})

    assert response.status_code == 409
    assert client.send_text(conversation_id, FULL_QUERY, message_id="last") == reply
    client.send_feedback(conversation_id, True)


def test_full_queue_is_503(client, monkeypatch):
    monkeypatch.setattr(worker, "MAX_QUEUED_REQUESTS", 0)

    response = client.post("/conversations")

    assert (response.status_code, response.headers["Retry-After"]) == (503, "1")


@pytest.fixture
def clock(monkeypatch):
    clock = types.SimpleNamespace(seconds=0.0, monotonic=lambda: clock.seconds)
    monkeypatch.setattr(guards, "time", clock)
    return clock


def test_token_bucket_allows_a_burst_and_then_its_rate(clock):
    limiter = guards.RateLimiter(2, "address")

    def count_accepted():
        for count in range(100):
            try:
                limiter.consume_token("key")
            except HTTPException:
                return count
        return None

    counts = []
    for clock.seconds in (0, 1.5, 1000):
        counts.append(count_accepted())

    assert counts == [12, 3, 12]  # A burst is 6 seconds at 2 per second.


def test_rate_limits_apply_per_conversation_and_per_remote_address(
    deployment, database, clock, monkeypatch
):
    monkeypatch.setattr(service, "CONVERSATION_RATE", 0.5)
    with serve_in_thread(deployment, database, address_rate=1) as client:
        path = f"/conversations/{client.start_conversation()}/messages"
        message_statuses = [client.post(path, json={"text": "help"}).status_code for _ in range(4)]
        client.send_text(client.start_conversation(), "help")
        # A proxy on loopback names the client. These two addresses are in one subnet.
        addresses = [*["2001:db8::1", "2001:db8::2"] * 4, "192.0.2.1"]
        address_statuses = [
            client.get("/health", headers={"X-Forwarded-For": address}).status_code
            for address in addresses
        ]

    assert message_statuses == [200, 200, 200, 429]
    assert address_statuses == [200] * 6 + [429, 429, 200]


def test_open_conversations_are_limited_until_they_expire(deployment, database, store):
    with serve_in_thread(deployment, database, max_conversations=2) as client:
        conversation_id, _ = client.start_conversation(), client.start_conversation()
        client.send_text(conversation_id, "north")
        assert client.post("/conversations").status_code == 503

    with serve_in_thread(deployment, database, max_conversations=2, idle_timeout=0.05) as client:
        (dialogue,) = wait_until(store.read_dialogues)
        wait_until(lambda: client.post("/conversations").status_code == 200)
        response = client.post(f"/conversations/{conversation_id}/messages", json={"text": "hi"})

    assert response.status_code == 404
    assert (dialogue.conversation_id, dialogue.termination) == (conversation_id, "abandoned")


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({"Host": "rebound.example"}, 400),
        ({"Host": "localhost.example:8000"}, 400),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_rejected(client, headers, expected_status):
    response = client.post("/conversations", headers=headers)

    assert response.status_code == expected_status
    assert "access-control-allow-origin" not in response.headers


def test_allowed_host_is_accepted(deployment, database):
    with serve_in_thread(deployment, database, allowed_hosts=("Chat.example",)) as client:
        assert client.get("/health", headers={"Host": "chat.example"}).json() == {"status": "ok"}


def test_body_that_a_form_can_send_is_rejected(client, messages_path):
    headers = {"Content-Type": "text/plain"}

    response = client.post(messages_path, content='{"text": "hi"}', headers=headers)

    assert response.status_code == 422
    assert "application/json" in response.json()["detail"]


def test_only_the_page_and_the_described_routes_exist(client, messages_path):
    paths = client.get("/openapi.json").json()["paths"]
    page = client.get("/")

    assert {path: [*methods] for path, methods in paths.items()} == {
        "/conversations": ["post"],
        "/conversations/{id}/messages": ["post"],
        "/conversations/{id}/feedback": ["post"],
        "/health": ["get"],
    }
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    for path in ("/docs", "/conversations", messages_path, "/%2e%2e/app.py", "/..%2fapp.py"):
        assert client.get(path).status_code in (404, 405), path
