"""The queries on the stored conversations. Any number of threads and processes can share them."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

import dlx
from dlx_serve.database import Database
from dlx_serve.records import (
    SCHEMA_FORMAT,
    StoredConversation,
    StoredDialogue,
    conversation_table,
    dialogue_table,
    metadata_table,
    schema,
    turn_table,
)

PAGE_SIZE = 500  # rows in one transaction of a scan, an expiry or a deletion
SCHEMA_LOCK_KEY = 0x646C78  # of PostgreSQL's advisory lock

_conversations, _dialogues, _turns = conversation_table.c, dialogue_table.c, turn_table.c
_IDS = sa.bindparam("ids", expanding=True, type_=sa.Text)
_SELECT_CONVERSATIONS = sa.select(
    *_conversations["version", "turn_count", "updated_at", "is_expired"], dialogue_table
).join_from(
    conversation_table,
    dialogue_table,
    (_dialogues.conversation_id == _conversations.id)
    & (_dialogues.dialogue_index == _conversations.dialogue_index),
)
_SELECT_BY_ID = _SELECT_CONVERSATIONS.where(_conversations.id.in_(_IDS))
_DELETE_BY_ID = sa.delete(conversation_table).where(_conversations.id.in_(_IDS))
_SELECT_REPLIES = sa.select(*_turns["conversation_id", "message_id", "reply"]).where(
    _turns.conversation_id.in_(_IDS),
    _turns.message_id.in_(sa.bindparam("message_ids", expanding=True)),
)
# Locking in the order of the ids prevents a deadlock between processes.
_LOCK_VERSIONS = (
    sa.select(*_conversations["id", "version"])
    .where(_conversations.id.in_(_IDS))
    .order_by(_conversations.id)
    .with_for_update()
)
# Unlike a sequence, this row stays locked until the commit, so numbers become visible in order.
_RESERVE_SEQUENCE_NUMBERS = (
    sa.update(metadata_table)
    .values(last_sequence_number=metadata_table.c.last_sequence_number + sa.bindparam("count"))
    .returning(metadata_table.c.last_sequence_number)
)


class Store:
    """The conversations in one database.

    Args:
        location: the value of `--database`.
        create: whether to create the file and the tables if they are missing.

    Raises:
        dlx.RunError: the database cannot be used. Every method can raise `DatabaseError`.
    """

    def __init__(self, location: str, *, create: bool = True) -> None:
        self._database = Database(location, create=create)
        self.name = self._database.name
        tables = (conversation_table, dialogue_table, turn_table)
        self._upserts = {table: self._build_upsert(table) for table in tables}
        try:
            self._prepare_schema(create=create)
        except dlx.RunError:
            self.close()
            raise

    def close(self) -> None:
        """Close all connections."""
        self._database.close()

    def read_conversations(
        self, ids: Collection[str], message_ids: Collection[str] = ()
    ) -> tuple[dict[str, StoredConversation], dict[tuple[str, str], str]]:
        """Return conversations by id, and their replies by conversation id and message id.

        Args:
            ids: the conversations to read. Unknown ones are omitted.
            message_ids: the messages whose replies to read.
        """
        with self._database.connect() as connection:
            # In this order, a turn that is committed in between causes a version conflict.
            rows = connection.execute(_SELECT_BY_ID, {"ids": [*ids]}).all()
            parameters = {"ids": [*ids], "message_ids": [*message_ids]}
            replies = connection.execute(_SELECT_REPLIES, parameters).all() if message_ids else ()
        return (
            {row.conversation_id: _build_conversation(row) for row in rows},
            {(row.conversation_id, row.message_id): row.reply for row in replies},
        )

    def commit(self, conversations: Sequence[StoredConversation]) -> set[str]:
        """Write conversations in one durable transaction, and return the ids that conflict.

        A conversation conflicts, and is not written, if it was changed or deleted since its read.

        Args:
            conversations: new or changed conversations.
        """
        if not conversations:
            return set()
        with self._database.begin_write() as connection:
            ids = [conversation.id for conversation in conversations]
            rows = connection.execute(_LOCK_VERSIONS, {"ids": ids})
            versions = {row.id: row.version for row in rows}
            current = [each for each in conversations if versions.get(each.id, 0) == each.version]
            dialogues = [dialogue for each in current for dialogue in each.dialogues]
            _assign_sequence_numbers(connection, dialogues)
            for conversation in current:
                conversation.version += 1
            self._write_rows(connection, conversation_table, current)
            self._write_rows(connection, dialogue_table, dialogues)
            self._write_rows(connection, turn_table, [t for c in current for t in c.new_turns])
        return set(ids) - {conversation.id for conversation in current}

    def expire_conversations(self, updated_before: float) -> None:
        """Close the idle conversations, and finish their dialogues.

        Args:
            updated_before: the Unix time before which a conversation was last used.
        """
        is_idle = (_conversations.is_expired == sa.false()) & (
            _conversations.updated_at < updated_before
        )
        self._delete_where(is_idle & (_conversations.turn_count == 0))
        query = _SELECT_CONVERSATIONS.where(is_idle).limit(PAGE_SIZE)
        while conversations := [*map(_build_conversation, self._read_rows(query))]:
            for conversation in conversations:
                conversation.is_expired = True
                conversation.dialogue.finish("abandoned")
            self.commit(conversations)

    def count_open_conversations(self) -> int:
        """Return the number of conversations that have not expired."""
        query = sa.select(sa.func.count()).where(_conversations.is_expired == sa.false())
        return int(self._read_rows(query)[0][0])

    def read_last_sequence_number(self) -> int:
        """Return the number of dialogues that have ever finished, including deleted ones."""
        return int(self._read_rows(sa.select(metadata_table.c.last_sequence_number))[0][0])

    def read_dialogues(self, after: int = 0, limit: int = PAGE_SIZE) -> list[StoredDialogue]:
        """Return finished dialogues in commit order, so that a reader can resume at any time.

        Args:
            after: the `sequence_number` of the last dialogue that the caller has read.
            limit: the maximum number of dialogues.
        """
        number = _dialogues.sequence_number
        query = sa.select(dialogue_table).where(number > after).order_by(number).limit(limit)
        return [*map(_build_dialogue, self._read_rows(query))]

    def iter_dialogues(self) -> Iterator[StoredDialogue]:
        """Yield every dialogue, finished or not, in the order of the conversations' ids."""
        key = sa.tuple_(*dialogue_table.primary_key)
        page = query = sa.select(dialogue_table).order_by(*key.clauses).limit(PAGE_SIZE)
        while rows := self._read_rows(page):
            yield from map(_build_dialogue, rows)
            page = query.where(key > (rows[-1].conversation_id, rows[-1].dialogue_index))

    def delete_conversations(
        self, *, ids: Collection[str] | None = None, updated_before: float | None = None
    ) -> int:
        """Delete conversations with their turns and dialogues, and return their number.

        Args:
            ids: if given, delete only these.
            updated_before: if given, delete only those last used before this Unix time.
        """
        count = self._delete_where(
            sa.true() if ids is None else _conversations.id.in_(ids),
            sa.true() if updated_before is None else _conversations.updated_at < updated_before,
        )
        if self._database.is_sqlite:  # The write-ahead log still has the deleted text.
            with self._database.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        return count

    def _delete_where(self, *conditions: sa.ColumnElement[bool]) -> int:
        """Delete by pages, so that a running server is never locked out for long."""
        page = sa.select(_conversations.id).where(*conditions).order_by(_conversations.id)
        page = first_page = page.limit(PAGE_SIZE).with_for_update()
        total = 0
        while True:
            with self._database.begin_write() as connection:
                if ids := connection.scalars(page).all():
                    connection.execute(_DELETE_BY_ID, {"ids": ids})
            total += len(ids)
            if len(ids) < PAGE_SIZE:
                return total
            page = first_page.where(_conversations.id > ids[-1])  # Kept rows are scanned once.

    def _read_rows(self, query: sa.Executable) -> Sequence[Any]:
        with self._database.connect() as connection:
            return connection.execute(query).all()

    def _write_rows(
        self, connection: sa.Connection, table: sa.Table, records: Iterable[object]
    ) -> None:
        names = table.c.keys()
        if rows := [{name: getattr(record, name) for name in names} for record in records]:
            connection.execute(self._upserts[table], rows)

    def _build_upsert(self, table: sa.Table) -> sa.Insert:
        insert = sqlite.insert(table) if self._database.is_sqlite else postgresql.insert(table)
        values = {c.name: insert.excluded[c.name] for c in table.c if not c.primary_key}
        return insert.on_conflict_do_update(index_elements=[*table.primary_key], set_=values)

    def _prepare_schema(self, *, create: bool) -> None:
        with self._database.begin_write() as connection:
            if not self._database.is_sqlite:  # Several processes may start together.
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(SCHEMA_LOCK_KEY)))
            if not sa.inspect(connection).has_table(metadata_table.name):
                if not create:
                    raise dlx.InputError(
                        f"{self.name} has no conversations. Give the --database of dlx serve."
                    )
                schema.create_all(connection)
                first_row = {"format": SCHEMA_FORMAT, "last_sequence_number": 0}
                connection.execute(sa.insert(metadata_table), first_row)
            stored_format = connection.scalar(sa.select(metadata_table.c.format))
        if stored_format != SCHEMA_FORMAT:
            raise dlx.NewerFormatError(
                f"{self.name} has format {stored_format}, and this release reads format "
                f"{SCHEMA_FORMAT}. Upgrade dlx, or give another --database."
            )


def _assign_sequence_numbers(
    connection: sa.Connection, dialogues: Sequence[StoredDialogue]
) -> None:
    if finished := [dialogue for dialogue in dialogues if dialogue.needs_sequence_number]:
        last = connection.execute(_RESERVE_SEQUENCE_NUMBERS, {"count": len(finished)}).scalar_one()
        for dialogue, number in zip(finished, itertools.count(last - len(finished) + 1)):
            dialogue.sequence_number, dialogue.needs_sequence_number = number, False


def _build_dialogue(row: Any) -> StoredDialogue:
    return StoredDialogue(**{column.name: getattr(row, column.name) for column in _dialogues})


def _build_conversation(row: Any) -> StoredConversation:
    return StoredConversation(
        id=row.conversation_id,
        version=row.version,
        turn_count=row.turn_count,
        updated_at=row.updated_at,
        is_expired=row.is_expired,
        dialogues=[_build_dialogue(row)],
    )
