"""The stored records, and their tables."""

import json
from typing import Literal

import attrs
import sqlalchemy as sa

import dlx_chat
from dlx_dialogue import LoggedDialogue

SCHEMA_FORMAT = 1

type Termination = Literal[
    "open", "bye", "feedback", "restart", "abandoned", "turn_limit", "table_changed"
]

schema = sa.MetaData()
metadata_table = sa.Table(
    "dlx_metadata",
    schema,
    sa.Column("format", sa.Integer, nullable=False),
    sa.Column("last_sequence_number", sa.BigInteger, nullable=False),
)
conversation_table = sa.Table(
    "dlx_conversations",
    schema,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("turn_count", sa.Integer, nullable=False),
    sa.Column("dialogue_index", sa.Integer, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False),
    sa.Column("is_expired", sa.Boolean, nullable=False),
    sa.Index("dlx_conversations_by_expiry", "is_expired", "updated_at"),
)


def _create_conversation_key() -> sa.Column[str]:
    foreign_key = sa.ForeignKey(conversation_table.c.id, ondelete="CASCADE")
    return sa.Column("conversation_id", sa.Text, foreign_key, primary_key=True)


dialogue_table = sa.Table(
    "dlx_dialogues",
    schema,
    _create_conversation_key(),
    sa.Column("dialogue_index", sa.Integer, primary_key=True),
    sa.Column("sequence_number", sa.BigInteger, unique=True),
    sa.Column("termination", sa.Text, nullable=False),
    sa.Column("success", sa.Boolean),
    sa.Column("state", sa.Text),
)
turn_table = sa.Table(
    "dlx_turns",
    schema,
    _create_conversation_key(),
    sa.Column("turn_index", sa.Integer, primary_key=True),
    sa.Column("message_id", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("message", sa.Text, nullable=False),
    sa.Column("reply", sa.Text, nullable=False),
)


@attrs.define(kw_only=True)
class StoredDialogue:
    """A conversation's turns up to a goodbye or a restart, after which a new dialogue begins.

    Attributes:
        conversation_id: the id of its conversation.
        dialogue_index: its index in the conversation.
        sequence_number: its position among the finished dialogues, in commit order, or None.
        termination: why it ended, or "open".
        success: the user's feedback, if any.
        state: the JSON text of `Conversation.save`, or None before the first turn.
        needs_sequence_number: whether the next commit publishes it as finished.
    """

    conversation_id: str
    dialogue_index: int = 0
    sequence_number: int | None = None
    termination: Termination = "open"
    success: bool | None = None
    state: str | None = None
    needs_sequence_number: bool = False

    def finish(self, termination: Termination) -> None:
        """Mark the dialogue as finished, unless it has no turn.

        Args:
            termination: the reason, unless the dialogue already has one.
        """
        if self.state is not None:
            self.needs_sequence_number = self.sequence_number is None
            if self.termination == "open":
                self.termination = termination

    def to_logged_dialogue(self) -> LoggedDialogue | None:
        """Return the record for a dialogue log, or None if the dialogue has no turn."""
        if self.state is None:
            return None
        termination = None if self.termination == "bye" else self.termination  # It knows whose.
        return dlx_chat.read_logged_dialogue(json.loads(self.state), self.success, termination)


@attrs.frozen(kw_only=True)
class StoredTurn:
    """A message and its reply, both as the JSON text of their HTTP bodies."""

    conversation_id: str
    turn_index: int
    message_id: str | None
    created_at: float
    message: str
    reply: str


@attrs.define(kw_only=True)
class StoredConversation:
    """A conversation as it was read, with the changes that `Store.commit` has yet to write.

    Attributes:
        id: the secret that gives access to it.
        version: the number of its commits, which is 0 for a new conversation.
        turn_count: the number of its turns, over all dialogues.
        updated_at: the Unix time of its creation or its latest message.
        is_expired: whether it has been closed after the idle timeout.
        dialogues: the latest stored dialogue, followed by the new ones.
        new_turns: the turns to insert.
    """

    id: str
    version: int = 0
    turn_count: int = 0
    updated_at: float
    is_expired: bool = False
    dialogues: list[StoredDialogue]
    new_turns: list[StoredTurn] = attrs.Factory(list)

    @property
    def dialogue(self) -> StoredDialogue:
        """The current dialogue."""
        return self.dialogues[-1]

    @property
    def dialogue_index(self) -> int:
        """The index of the current dialogue."""
        return self.dialogue.dialogue_index

    def start_dialogue(self, termination: Termination) -> None:
        """Finish the current dialogue and begin the next.

        Args:
            termination: the reason that the current dialogue ends.
        """
        self.dialogue.finish(termination)
        index = self.dialogue_index + 1
        self.dialogues.append(StoredDialogue(conversation_id=self.id, dialogue_index=index))
