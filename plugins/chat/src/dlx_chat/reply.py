"""The result of a turn."""

import unicodedata
from collections.abc import Mapping, Sequence

import attrs

from dlx_chat.acts.user_acts import get_requested_slots
from dlx_dialogue import Move, Reading


@attrs.frozen(kw_only=True)
class Reply:
    """The system's turn.

    Attributes:
        text: the utterance, on one line.
        move: the system act, with the row of the entity under discussion.
        heard: the user's n-best list, in descending order of confidence.
        action: the name of the executed action, or None if the turn bypassed the policy.
        scores: the policy's scores of the legal actions by name, in descending order.
        overruled: always None, since the executed action is the selected one.
        error: the message of the NLU's `NluError`, if the turn failed and changed no state.
    """

    text: str
    move: Move
    heard: Sequence[Reading]
    action: str | None = None
    scores: Mapping[str, float] = attrs.Factory(dict)
    overruled: str | None = None
    error: str | None = None

    @property
    def ended(self) -> bool:
        """Whether this turn ends the dialogue."""
        return self.move.act.type == "bye"

    @property
    def requested_slots(self) -> tuple[str, ...]:
        """The slots whose values the user asked for in this turn."""
        return get_requested_slots(self.heard[0].act)

    @property
    def offered_rows(self) -> tuple[int, ...]:
        """The rows that this turn offers. The first is `move.row`."""
        return self.move.presented_rows if self.move.act.type == "offer" else ()


def sanitize_line(text: str) -> str:
    """Return `text` with control characters and runs of whitespace replaced by single spaces.

    A line break in a cell would desynchronize a pipe, and a terminal would run an escape sequence.
    """
    if not text.isprintable():
        text = "".join(" " if unicodedata.category(char) in ("Cc", "Cs") else char for char in text)
    return " ".join(text.split())
