"""Durability, ordering and sharing of stored conversations, on SQLite and on PostgreSQL."""

import contextlib
import itertools
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
import sqlalchemy as sa
from chat.campsites import SCRIPT, collect_reply_texts
from serve.servers import (
    POSTGRESQL_PASSWORD,
    run_postgresql,
    serve_in_subprocess,
    serve_in_thread,
    wait_until,
)

import dlx
from dlx_dialogue import DialogueLog
from dlx_serve import batch, service
from dlx_serve import store as store_module
from dlx_serve.batch import BatchProcessor, Request
from dlx_serve.database import Database, DatabaseError
from dlx_serve.models import Message
from dlx_serve.records import conversation_table, dialogue_table, turn_table
from dlx_serve.store import Store
from support import invoke_cli

# Each repetition of the second message offers the next campsite, so a lost turn changes a reply.
FIRST_TEXT, NEXT_TEXT = "the cheapest", "anything else?"


@pytest.fixture(scope="module")
def postgresql_url():
    with run_postgresql() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "conversations.db")
    url = request.getfixturevalue("postgresql_url")
    with contextlib.closing(Store(url)) as store:
        store.delete_conversations()
    return url


def count_rows(database):
    """Return the numbers of conversations, dialogues and turns."""
    with contextlib.closing(Database(database, create=False)) as pool, pool.connect() as connection:
        tables = conversation_table, dialogue_table, turn_table
        return [connection.scalar(sa.select(sa.func.count()).select_from(t)) for t in tables]


def compute_offers(deployment, count):
    return collect_reply_texts(deployment.agent.start(), [FIRST_TEXT] + [NEXT_TEXT] * (count - 1))


def test_sigkill_under_load_loses_no_answered_turn(run_directory, deployment, tmp_path):
    database, answered, turn_count = tmp_path / "killed.db", {}, 30

    def send_until_killed(client):
        with contextlib.suppress(httpx2.TransportError):
            while True:
                replies = answered[conversation_id := client.start_conversation()] = []
                for index in range(turn_count):
                    text = NEXT_TEXT if index else FIRST_TEXT
                    replies.append(client.send_text(conversation_id, text, message_id=str(index)))

    with (
        ThreadPoolExecutor(20) as executor,
        serve_in_subprocess(run_directory, database) as (process, client),
    ):
        futures = [executor.submit(send_until_killed, client) for _ in range(20)]
        wait_until(lambda: sum(map(len, [*answered.values()])) > 100)
        process.kill()
        for future in futures:
            future.result()

    expected = compute_offers(deployment, turn_count + 1)
    with serve_in_thread(deployment, database) as client:
        for conversation_id, replies in answered.items():
            # Were a turn lost, "bye" would be answered in place of its stored reply.
            for index, reply in enumerate(replies):
                assert client.send_text(conversation_id, "bye", message_id=str(index)) == reply
            # The unanswered message may or may not have been committed.
            text = NEXT_TEXT if replies else FIRST_TEXT
            replies.append(client.send_text(conversation_id, text, message_id=str(len(replies))))
            assert [reply["text"] for reply in replies] == expected[: len(replies)]


def test_two_processes_on_postgresql_reply_as_one(postgresql_url, run_directory, deployment):
    script = [*SCRIPT, FIRST_TEXT, "show me three", "the second one", "anything cheaper?"]
    with serve_in_thread(deployment, postgresql_url) as client:
        conversation_id = client.start_conversation()
        expected = [client.send_text(conversation_id, text) for text in script]

    with (
        serve_in_subprocess(run_directory, postgresql_url) as (first_process, first),
        serve_in_thread(deployment, postgresql_url) as second,
    ):
        conversation_id = second.start_conversation()
        turns = zip(itertools.cycle([first, second]), script)
        replies = [client.send_text(conversation_id, text) for client, text in turns]
        first_process.terminate()
        assert (first_process.wait(), first_process.stdout.read()) == (0, "")

    assert replies == expected


def test_concurrent_messages_to_two_servers_are_each_applied_once(deployment, database):
    with (
        serve_in_thread(deployment, database) as first,
        serve_in_thread(deployment, database, thread_count=2) as second,
        ThreadPoolExecutor(24) as executor,
    ):
        conversation_id = first.start_conversation()
        first.send_text(conversation_id, FIRST_TEXT)
        futures = [
            executor.submit(client.send_text, conversation_id, NEXT_TEXT, message_id=str(index))
            for index in range(12)
            for client in (first, second)
        ]
        texts = [future.result()["text"] for future in futures]

    assert texts[::2] == texts[1::2]
    assert sorted(texts[::2]) == sorted(compute_offers(deployment, 13)[1:])
    assert count_rows(database) == [1, 1, 13]


def test_conflicting_turn_is_discarded_and_can_be_applied_again(deployment, store, monkeypatch):
    slow, fast = (BatchProcessor(deployment, store, idle_timeout=1000) for _ in range(2))
    slow.process_requests([Request("a", None), Request("b", None)])
    first_a, first_b = (Request(id_, Message(text=FIRST_TEXT)) for id_ in "ab")
    next_a, commit = Request("a", Message(text=NEXT_TEXT)), store.commit

    def commit_after_other_process(conversations):
        monkeypatch.undo()
        fast.process_requests([first_a])
        return commit(conversations)

    monkeypatch.setattr(store, "commit", commit_after_other_process)
    outcomes = slow.process_requests([next_a, first_b, first_b])

    assert [*outcomes] == [1]  # The first conflicts, and the last waits for the second.
    assert compute_offers(deployment, 2)[1] in slow.process_requests([next_a])[0]


def test_failed_commit_is_503_and_its_turn_is_not_applied(deployment, tmp_path, monkeypatch):
    def fail(*_):
        raise DatabaseError("the disk is full")

    monkeypatch.setattr(service, "MAX_EXPIRY_INTERVAL_SECONDS", 0.02)
    with serve_in_thread(deployment, tmp_path / "full.db") as client:
        path = f"/conversations/{client.start_conversation()}/messages"
        client.post_json(path, {"text": FIRST_TEXT})
        with monkeypatch.context() as patch:
            patch.setattr(Database, "begin_write", fail)
            assert client.post(path, json={"text": NEXT_TEXT}).status_code == 503
            wait_until(lambda: client.get("/health").status_code == 503)

        wait_until(lambda: client.get("/health").status_code == 200)
        reply = client.post_json(path, {"text": NEXT_TEXT})

    assert reply["text"] == compute_offers(deployment, 2)[1]


def test_conversations_beyond_the_cache_are_restored(deployment, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "CACHE_SIZE", 1)
    with serve_in_thread(deployment, tmp_path / "small.db") as client:
        ids = client.start_conversation(), client.start_conversation()
        texts = [client.send_text(id_, text)["text"] for text in SCRIPT for id_ in ids]

    assert texts[::2] == texts[1::2] == collect_reply_texts(deployment.agent.start(), SCRIPT)


def test_finished_dialogues_are_read_once_from_a_cursor(client, store):
    rated_id, restarted_id, idle_id, _unused_id = (client.start_conversation() for _ in range(4))
    for conversation_id in (rated_id, restarted_id, idle_id):
        client.send_text(conversation_id, FIRST_TEXT)
    assert store.read_dialogues() == []

    client.send_feedback(rated_id, False)
    (rated,) = store.read_dialogues()
    client.send_text(rated_id, "bye")
    client.send_feedback(rated_id, True)
    client.send_text(restarted_id, "start over")
    (restarted,) = store.read_dialogues(after=rated.sequence_number)
    store.expire_conversations(updated_before=1e12)
    expired = store.read_dialogues(after=restarted.sequence_number)

    assert (rated.conversation_id, rated.termination, rated.success) == (
        rated_id,
        "feedback",
        False,
    )
    assert (restarted.conversation_id, restarted.termination) == (restarted_id, "restart")
    assert {(each.conversation_id, each.dialogue_index, each.termination) for each in expired} == {
        (idle_id, 0, "abandoned"),
        (restarted_id, 1, "abandoned"),
    }
    assert [(each.termination, each.success) for each in store.read_dialogues(limit=1)] == [
        ("bye", True)
    ]
    assert store.count_open_conversations() == 0


def test_export_writes_each_dialogue_with_its_feedback(client, database, tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "PAGE_SIZE", 2)
    conversation_id, _unused_id = client.start_conversation(), client.start_conversation()
    for text in ("north", FIRST_TEXT, "bye"):
        client.send_text(conversation_id, text)
    client.send_feedback(conversation_id, True)
    client.send_text(conversation_id, "south")
    arguments = "conversations", "export", tmp_path / "log.jsonl", "--database", database

    result, repeated = invoke_cli(*arguments), invoke_cli(*arguments)

    assert "exported 2 dialogues" in result.output
    assert (repeated.exit_code, "already exists" in repeated.output) == (2, True)
    missing = invoke_cli("conversations", "export", tmp_path / "a/b", "--database", database)
    assert (missing.exit_code, "Give another FILE" in missing.output) == (2, True)
    assert [
        (len(dialogue.turns), dialogue.success, dialogue.termination)
        for dialogue in DialogueLog(tmp_path / "log.jsonl")
    ] == [(3, True, "user_bye"), (1, None, "open")]
    assert conversation_id not in (tmp_path / "log.jsonl").read_text()


def test_delete_removes_only_the_selected_conversations(client, database, monkeypatch):
    def delete(*arguments):
        return invoke_cli("conversations", "delete", *arguments, "--database", database)

    monkeypatch.setattr(store_module, "PAGE_SIZE", 2)
    ids = [client.start_conversation() for _ in range(4)]
    for conversation_id in ids:
        client.send_text(conversation_id, "north")

    assert delete().exit_code == delete(ids[0], "--all").exit_code == delete("a").exit_code == 2
    assert delete("--older-than", "nan").exit_code == 2
    assert delete("--older-than", 1).output == "deleted 0 conversations\n"
    assert delete(ids[0]).exit_code == 0
    assert count_rows(database) == [3, 3, 3]
    assert client.post(f"/conversations/{ids[0]}/messages", json={"text": "hi"}).status_code == 404
    assert delete("--all").output == "deleted 3 conversations\n"
    assert count_rows(database) == [0, 0, 0]


def test_sqlite_files_are_private_and_keep_no_deleted_text(deployment, tmp_path):
    with serve_in_thread(deployment, tmp_path / "private.db") as client:
        client.send_text(client.start_conversation(), "my name is Rumpelstiltskin")
        files = [*tmp_path.iterdir()]
        assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
        assert any(b"Rumpelstiltskin" in file.read_bytes() for file in files)

        invoke_cli("conversations", "delete", "--all", "--database", tmp_path / "private.db")

        assert not any(b"Rumpelstiltskin" in file.read_bytes() for file in files)


def test_sqlite_synchronizes_each_commit(tmp_path):
    pool = Database(str(tmp_path / "durable.db"), create=True)

    with contextlib.closing(pool), pool.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # FULL


def test_newer_format_is_rejected(tmp_path):
    Store(location := str(tmp_path / "newer.db")).close()
    with contextlib.closing(sqlite3.connect(location)) as connection, connection:
        connection.execute("UPDATE dlx_metadata SET format = 2")

    with pytest.raises(dlx.NewerFormatError, match="has format 2"):
        Store(location)


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("missing.db", "is not a file"),
        ("text.csv", "file is not a database"),
        ("postgresql://dlx:a@secret@/name", "percent-encoded"),
        ("postgresql://dlx:secret/name", "percent-encoded"),
        ("user=dlx password=secret", "percent-encoded"),
        ("mysql://dlx:secret@/name", "must be a file or postgresql://"),
    ],
)
def test_bad_database_gets_one_message(tmp_path, monkeypatch, location, expected):
    monkeypatch.chdir(tmp_path)
    (table := tmp_path / "text.csv").write_text(content := "name,price\n" * 100)

    result = invoke_cli("conversations", "delete", "--all", "--database", location)

    assert result.exit_code != 0
    assert expected in result.output
    assert "secret" not in result.output
    assert ([*tmp_path.iterdir()], table.read_text()) == ([table], content)


def test_password_is_in_no_message(postgresql_url):
    wrong_url = postgresql_url.replace(POSTGRESQL_PASSWORD, "secret") + "?password=secret"

    result = invoke_cli("conversations", "delete", "--all", "--database", wrong_url)

    assert (result.exit_code, "authentication failed" in result.output) == (1, True)
    assert "secret" not in result.output
