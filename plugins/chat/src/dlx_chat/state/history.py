"""The part of a conversation's state that the dialogue state tracker does not hold."""

import attrs

from dlx_dialogue import Constraint, DialogueAct, Move, Reference, SortKey

GREETING = Move(DialogueAct("hello"))
MAX_PRESENTED_ROWS = 10  # in one list or comparison


@attrs.define(kw_only=True)
class DialogueHistory:
    """The entities that the system has presented, and the user's open requests about results.

    Attributes:
        last_move: the system's previous turn, without its note and its unapplied parts.
        repeat_count: the number of consecutive turns that had the act of `last_move`.
        has_ended: whether the next turn starts a new dialogue.
        focus_rows: the entities under discussion, which are several after a list.
        previous_rows: the stack of the entities that were under discussion.
        listed_rows: what ordinals index: the latest list, then each new entity.
        presented_rows: every entity that was presented, with the latest last.
        sort: the order of the results.
        bounds: the constraints of a relative request, such as "cheaper".
        pending_slots: the requested slots that the next offer answers.
    """

    last_move: Move = GREETING
    repeat_count: int = 1
    has_ended: bool = False
    focus_rows: tuple[int, ...] = ()
    previous_rows: tuple[int, ...] = ()
    listed_rows: tuple[int, ...] = ()
    presented_rows: tuple[int, ...] = ()
    sort: tuple[SortKey, ...] = ()
    bounds: tuple[Constraint, ...] = ()
    pending_slots: tuple[str, ...] = ()

    @property
    def focus_row(self) -> int | None:
        """The first entity under discussion, or None."""
        return self.focus_rows[0] if self.focus_rows else None

    def resolve_reference(self, reference: Reference) -> tuple[int, ...]:
        """Return the rows that `reference` denotes, which are none if it has no referent."""
        listed, focus = self.listed_rows, self.focus_rows
        match reference.kind:
            case "ordinal":
                return listed[reference.index :][:1]
            case "last":
                return listed[-1:]
            case "all":
                return focus if len(focus) > 1 else listed[-MAX_PRESENTED_ROWS:]
            case "previous" if self.previous_rows:
                return self.previous_rows[-1:]
            case "previous":
                return listed[: listed.index(focus[0])][-1:] if focus and focus[0] in listed else ()
        return focus

    def record_move(self, move: Move, *, is_going_back: bool = False) -> None:
        """Store a system turn, and update the entities that references denote.

        Args:
            move: the system's turn.
            is_going_back: whether `move` responds to a reference to the previous entity.
        """
        self.repeat_count = self.repeat_count + 1 if move.act == self.last_move.act else 1
        self.last_move = attrs.evolve(move, note=None, unapplied=())
        if move.act.type not in ("offer", "answer") and move.row == self.focus_row:
            return
        rows = move.presented_rows
        if rows == self.focus_rows:
            return
        if is_going_back and rows == self.previous_rows[-1:]:
            self.previous_rows = self.previous_rows[:-1]
        elif len(self.focus_rows) > 1:
            self.previous_rows = ()
        elif not is_going_back:
            self.previous_rows += self.focus_rows
        new_rows = tuple(row for row in rows if row not in self.listed_rows)
        is_new_list = len(rows) > 1 and (move.act.type == "offer" or bool(new_rows))
        self.listed_rows = rows if is_new_list else self.listed_rows + new_rows
        self.presented_rows = (*(row for row in self.presented_rows if row not in rows), *rows)
        self.focus_rows = rows
