"""The saved form of a conversation, which identifies entities by name and not by row."""

from collections.abc import Iterable
from typing import Any

import dlx
from dlx.storage import FileFormat
from dlx_chat.state.history import DialogueHistory
from dlx_chat.table import find_named_rows, get_constraints
from dlx_dialogue import (
    SYSTEM_ACT_TYPES,
    Constraint,
    DeployableSimulator,
    DialogueAct,
    DialogueStateTracker,
    Domain,
    Item,
    Move,
    Relaxation,
    SortKey,
    deserialize_act,
    serialize_act,
)

_ROW_LISTS = ("focus_rows", "previous_rows", "listed_rows", "presented_rows")


def _migrate_format_1(document: dict[str, Any]) -> dict[str, Any]:
    """Convert format 1, whose entities are known only from a replay of its tracker's events."""
    return {
        "tracker": document["tracker"],
        "said": document["said"],
        "has_ended": document["said"][0] == "bye",
        "unreplayed_events": document["tracker"]["events"],
    }


CONVERSATION_FORMAT = FileFormat([_migrate_format_1])


def serialize_history(history: DialogueHistory, domain: Domain) -> dict[str, Any]:
    """Return `history` as JSON data."""
    move = history.last_move
    return {
        "said": serialize_act(move.act),
        "match_count": move.match_count,
        "said_sort": [list(key) for key in move.sort],
        "relaxations": [
            [_serialize_constraints(constraints), count] for constraints, count in move.relaxations
        ],
        "repeat_count": history.repeat_count,
        "has_ended": history.has_ended,
        **{
            key: [_identify_row(row, domain) for row in getattr(history, key)] for key in _ROW_LISTS
        },
        "sort": [list(key) for key in history.sort],
        "bounds": _serialize_constraints(history.bounds),
        "pending_slots": list(history.pending_slots),
    }


def deserialize_history(document: Any, simulator: DeployableSimulator) -> DialogueHistory:
    """Read the keys that `serialize_history` writes, and validate them against the domain.

    Args:
        document: a migrated conversation.
        simulator: provides the domain, and a tracker to replay format 1.

    Raises:
        dlx.InputError: `document` refers to an entity or a slot that the domain lacks.
        AttributeError, LookupError, TypeError, ValueError: `document` is corrupt.
    """
    domain = simulator.domain
    row_lists: dict[str, Any] = {
        key: tuple(_find_row(entity, domain) for entity in document.get(key, ()))
        for key in _ROW_LISTS
    }
    history = DialogueHistory(
        repeat_count=int(document.get("repeat_count", 1)),
        has_ended=bool(document["has_ended"]),
        sort=tuple(SortKey(*key) for key in document.get("sort", ())),
        bounds=_deserialize_constraints(document.get("bounds", ["inform"])),
        pending_slots=tuple(document.get("pending_slots", ())),
        **row_lists,
    )
    act = deserialize_act(document["said"])
    if "unreplayed_events" in document:
        tracker = simulator.create_tracker(document["tracker"]["seed"])
        _replay_events(document["unreplayed_events"], tracker, history)
        if act.type in ("offer", "answer"):  # After an edit, the replay may have chosen another.
            entity = {"name": act.items[0].value, "row": history.focus_row}
            history.record_move(Move(act, _find_row(entity, domain)))
    rows = history.focus_rows
    is_presentation = act.type in ("offer", "answer")
    history.last_move = move = Move(
        act,
        history.focus_row,
        rows=rows if is_presentation and len(rows) > 1 else (),
        relaxations=tuple(
            Relaxation(_deserialize_constraints(constraints), int(count))
            for constraints, count in document.get("relaxations", ())
        ),
        sort=tuple(SortKey(*key) for key in document.get("said_sort", ())),
        match_count=int(document["match_count"]) if document.get("match_count") else None,
    )
    needs_items = act.type not in ("hello", "reqmore", "help", "bye")
    if (
        act.type not in SYSTEM_ACT_TYPES
        or (needs_items and not act.items)
        or (is_presentation and not rows)
    ):
        raise ValueError(f"said = {act} with {len(rows)} entities is not a valid system act")
    slots = [item.slot for item in act.items] + [key.slot for key in (*history.sort, *move.sort)]
    relaxed = (each for relaxation in move.relaxations for each in relaxation.constraints)
    slots += [constraint.slot for constraint in (*history.bounds, *relaxed)]
    for slot in (*slots, *history.pending_slots):
        if slot not in domain.columns:
            raise dlx.InputError(
                f'cannot restore the conversation: the table has no slot "{slot}".'
            )
    return history


def _replay_events(events: Any, tracker: DialogueStateTracker, history: DialogueHistory) -> None:
    """Record in `history` the moves of format-1 `events`, which are n-best lists and actions."""
    for event in events:
        if isinstance(event, list):
            tracker.update_state([(deserialize_act(act), score) for act, score in event])
        else:
            tracker.generate_system_act(event)
            history.record_move(tracker.last_move)


def _serialize_constraints(constraints: Iterable[Constraint]) -> list[Any]:
    return serialize_act(DialogueAct("inform", tuple(map(Item.from_constraint, constraints))))


def _deserialize_constraints(data: Any) -> tuple[Constraint, ...]:
    return tuple(get_constraints(deserialize_act(data).items))


def _identify_row(row: int, domain: Domain) -> dict[str, Any]:
    """Return the name of `row`, and its index, which only tells namesakes apart."""
    return {"name": domain.columns[domain.name][row], "row": row}


def _find_row(entity: Any, domain: Domain) -> int:
    """Return the current row of a saved `entity`."""
    row = entity["row"]
    if rows := find_named_rows(domain, entity["name"]):
        return int(row) if row in rows else rows[0]
    raise dlx.InputError(
        f'cannot restore the conversation: "{entity["name"]}" is no longer in the table.'
    )
