"""The saved form of a session: its events, with names in place of row and action indices."""

from collections.abc import Iterator, Sequence
from typing import Any

import dlx
from dlx.storage import FileFormat
from dlx_agenda.common.database import get_next_row_with_name
from dlx_agenda.compiled_domain import CompiledDomain
from dlx_dialogue import DialogueAct, DialogueStateTracker, Move, deserialize_act, serialize_act


def _migrate_format_1(document: dict[str, Any]) -> dict[str, Any]:
    """Label each event, which was an n-best list or an action index, and drop the table's hash."""
    events = [
        {"user": event} if isinstance(event, list) else {"action_index": event}
        for event in document["events"]
    ]
    return {"tracker": document["tracker"], "seed": document["seed"], "events": events}


SAVED_FORMAT = FileFormat([_migrate_format_1])


class EventLog:
    """The calls that have changed one session, as JSON data that outlasts an edit of the table.

    Args:
        compiled_domain: The session's domain.
        action_names: The names of the summary and scripted actions, by index.
    """

    def __init__(self, compiled_domain: CompiledDomain, action_names: Sequence[str]) -> None:
        self._compiled, self._action_names = compiled_domain, action_names
        self.events: list[dict[str, Any]] = []

    def add_user_turn(self, hypotheses: Sequence[tuple[DialogueAct, float]]) -> None:
        """Record a call of `update_state` with `hypotheses`."""
        self.events.append({"user": [[serialize_act(act), float(p)] for act, p in hypotheses]})

    def add_action(self, action: int, move: Move, *, is_row_forced: bool) -> None:
        """Record that `action` generated `move`, and whether the caller chose its row."""
        # The names in a `no_more` act are not replayed, and can be as many as the rows.
        act = DialogueAct("no_more") if move.act.type == "no_more" else move.act
        event = {"action": self._action_names[action], "forced": is_row_forced}
        self.events.append(event | self._serialize_move(Move(act, move.row)))

    def add_context(self, move: Move, offered_rows: Sequence[int]) -> None:
        """Record a call of `set_context` with `move` and `offered_rows`."""
        if self.events and self.events[-1].get("forced") is False:
            # The user never heard that act, so its entity can leave the table.
            self.events[-1] = {"action": self.events[-1]["action"]}
        offered = [self._serialize_row(row) for row in offered_rows]
        self.events.append(self._serialize_move(move) | {"offered": offered})

    def add_removal(self, slot: str) -> None:
        """Record a call of `remove_constraints` with `slot`."""
        self.events.append({"removed": slot})

    def replay_event(self, event: dict[str, Any], tracker: DialogueStateTracker) -> None:
        """Repeat the call that a saved event records.

        Args:
            event: An entry of another log's `events`.
            tracker: The session that this log belongs to.

        Raises:
            dlx.InputError: The event refers to an action, slot or entity that the domain lacks.
        """
        if "user" in event:
            tracker.update_state([(deserialize_act(act), p) for act, p in event["user"]])
        elif "removed" in event:
            tracker.remove_constraints(event["removed"])
        elif "action_index" in event:
            tracker.generate_system_act(event["action_index"])
        elif "system" not in event:
            tracker.generate_system_act(self._find_action(event["action"]))
        else:
            row = None if event["entity"] is None else self._find_row(*event["entity"])
            move = Move(deserialize_act(event["system"]), row)
            if "action" in event:
                self._replay_action(event["action"], move, tracker, is_row_forced=event["forced"])
            else:
                tracker.set_context(move, [self._find_row(*each) for each in event["offered"]])

    def _replay_action(
        self, name: str, move: Move, tracker: DialogueStateTracker, *, is_row_forced: bool
    ) -> None:
        """Execute the action `name`, and substitute `move` if an edit has changed the result."""
        tracker.generate_system_act(self._find_action(name), move.row if is_row_forced else None)
        actual = tracker.last_move
        has_other_items = move.asked is not None and actual.act != move.act
        if (actual.act.type, actual.row) != (move.act.type, move.row) or has_other_items:
            tracker.set_context(move)

    def _find_action(self, name: str) -> int:
        if name not in self._action_names:
            raise dlx.InputError(f'the domain has no action "{name}". Start a new conversation.')
        return self._action_names.index(name)

    def _serialize_move(self, move: Move) -> dict[str, Any]:
        entity = None if move.row is None else self._serialize_row(move.row)
        return {"system": serialize_act(move.act), "entity": entity}

    def _serialize_row(self, row: int) -> list[Any]:
        """Return the name of `row`, and its index among the rows with that name."""
        domain = self._compiled.domain
        name = domain.columns[domain.name][row]
        return [name, [*self._iter_rows(name)].index(row)]

    def _find_row(self, name: str, occurrence: int) -> int:
        rows = [*self._iter_rows(name)]
        if occurrence >= len(rows):
            raise dlx.InputError(
                f'it refers to "{name}", which the table no longer has. Start a new conversation.'
            )
        return rows[occurrence]

    def _iter_rows(self, name: str) -> Iterator[int]:
        compiled, database = self._compiled, self._compiled.database
        name_count = len(database.first_row_with_name)
        name_id = compiled.value_ids[compiled.schemas[0].name_slot].get(name, name_count)
        row = database.first_row_with_name[name_id] if name_id < name_count else -1
        while row >= 0:
            yield int(row)
            row = get_next_row_with_name(database, row)
