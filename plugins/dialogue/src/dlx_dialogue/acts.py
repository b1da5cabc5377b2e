"""Dialogue acts: what the NLU, the dialogue state tracker and the NLG exchange."""

import enum
import json
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import attrs

from dlx_dialogue.constraints import Constraint, Relaxation, SortKey

MAX_HYPOTHESES = 6
"""The maximum length of an n-best list."""

SYSTEM_ACT_TYPES = (
    *("hello", "request", "confirm", "select", "offer", "answer"),
    *("no_match", "no_more", "reqmore", "help", "bye"),
)
"""The values of `Move.act.type`."""

type MovePrefix = Literal["sorry", "unavailable", "no_offer_yet", "no_referent", "yes", "no"]
"""The name of an NLG template that can precede an utterance."""


class Reserved(enum.Enum):
    """Reserved slots and values, which cannot collide with the strings of a domain."""

    TYPE = "type"  # the slot of the entity type
    DONTCARE = "dontcare"  # the value of "I don't care"
    NONE = "none"  # the absence of a value

    def __str__(self) -> str:
        return self.value


class Item(NamedTuple):
    """An argument of an act: `slot=value`, `slot!=value`, `=value`, or `slot` alone to request it.

    Any condition other than a plain equality has a `Constraint` as its value.

    Attributes:
        slot: the slot, or None for a value that answers the system's question.
        value: the value, or None in a request.
        negated: whether the relation is `!=`.
    """

    slot: str | Reserved | None
    value: str | Reserved | Constraint | None = None
    negated: bool = False

    @classmethod
    def from_constraint(cls, constraint: Constraint) -> Item:
        """Return the simplest item that states a constraint.

        Args:
            constraint: any constraint.
        """
        if constraint.operator == "any":
            return cls(constraint.slot, Reserved.DONTCARE)
        is_plain = constraint.operator == "=" and len(constraint.values) == 1
        return cls(constraint.slot, constraint.values[0] if is_plain else constraint)

    def to_constraint(self) -> Constraint | None:
        """Return the constraint that the item states, or None if it lacks a slot or a value."""
        if isinstance(self.value, Constraint):
            return self.value
        if isinstance(self.slot, str) and isinstance(self.value, str):
            return Constraint(self.slot, "!=" if self.negated else "=", (self.value,))
        if isinstance(self.slot, str) and self.value is Reserved.DONTCARE:
            return Constraint(self.slot, "any")
        return None

    def __str__(self) -> str:
        if isinstance(self.value, Constraint):
            return str(self.value)
        relation = "" if self.value is None else f"{'!=' if self.negated else '='}{self.value}"
        return f"{self.slot or ''}{relation}"


class Reference(NamedTuple):
    """A reference to offered entities: "the second" is `Reference("ordinal", 1)`, "these" `all`."""

    kind: Literal["ordinal", "previous", "last", "current", "all"]
    index: int = 0  # type: ignore[assignment]  # It shadows `tuple.index`.


class Unapplied(NamedTuple):
    """A part of an utterance that cannot be applied, and the slot that it concerns, if known."""

    text: str
    kind: Literal["condition", "entity", "value"] = "condition"
    slot: str | None = None


class DialogueAct(NamedTuple):
    """An act type and its arguments, such as `inform(area=north)`.

    Attributes:
        type: the act type.
        items: the constraints and the requested slots.
        sort: the order of the results, as in "the cheapest".
        relative: orders in which a result must precede the current entity, as in "cheaper".
        count: the number of results to list.
        references: the offered entities that the act is about.
        compare: whether the entities are to be compared.
        removed: the slots whose constraints are withdrawn.
        unapplied: the parts of the utterance that no other attribute expresses.
    """

    type: str
    items: tuple[Item, ...] = ()
    sort: tuple[SortKey, ...] = ()
    relative: tuple[SortKey, ...] = ()
    count: int | None = None  # type: ignore[assignment]  # It shadows `tuple.count`.
    references: tuple[Reference, ...] = ()
    compare: bool = False
    removed: tuple[str, ...] = ()
    unapplied: tuple[Unapplied, ...] = ()

    def __str__(self) -> str:
        options = (f"{key}: {json.dumps(value)}" for key, value in _get_options(self).items())
        return f"{self.type}({', '.join([*map(str, self.items), *options])})"


_DEFAULT_OPTIONS = DialogueAct("null")[2:]
_OPTION_CLASSES: dict[str, Callable[..., object]] = {
    "sort": SortKey,
    "relative": SortKey,
    "references": Reference,
    "unapplied": Unapplied,
}


def _get_options(act: DialogueAct) -> dict[str, Any]:
    """Return the attributes after `items` that differ from their defaults, as JSON data."""
    if act[2:] == _DEFAULT_OPTIONS:
        return {}
    return {
        key: json.loads(json.dumps(value))
        for key, value in zip(act._fields[2:], act[2:], strict=True)
        if value != act._field_defaults[key]
    }


class Reading(NamedTuple):
    """One hypothesis of an n-best list: a user act and its confidence score."""

    act: DialogueAct
    confidence: float = 1.0


@attrs.frozen
class Move:
    """A system act with the context that the NLG needs.

    Attributes:
        act: the system act, whose type is one of `SYSTEM_ACT_TYPES`.
        row: the table row of the entity under discussion, or None before the first offer.
        note: the name of a phrase that precedes the utterance, if any.
        rows: the rows that a list or a comparison presents.
        relaxations: for `no_match`, the constraints whose removal would leave a match.
        unapplied: the parts of the user's utterance that were not applied.
        sort: the order in which `row` or `rows` come first.
        alternatives: for `no_match`, values that the first relaxation would make available.
        match_count: for an offer that responds to a request for a list, the number of matches.
    """

    act: DialogueAct
    row: int | None = None
    note: MovePrefix | None = None
    rows: tuple[int, ...] = ()
    relaxations: tuple[Relaxation, ...] = ()
    unapplied: tuple[Unapplied, ...] = ()
    sort: tuple[SortKey, ...] = ()
    alternatives: tuple[Item, ...] = ()
    match_count: int | None = None

    @property
    def presented_rows(self) -> tuple[int, ...]:
        """`rows`, or else `row` alone, if it is set."""
        return self.rows or (() if self.row is None else (self.row,))

    @property
    def asked(self) -> str | None:
        """The slot of a `request`, `confirm` or `select` act, or None for other act types."""
        is_question = self.act.type in ("request", "confirm", "select")
        return str(self.act.items[0].slot) if is_question and self.act.items else None


def serialize_act(act: DialogueAct) -> list[Any]:
    """Convert an act to the JSON value `[type, [slot, value], ..., {option: value}]`.

    A `Reserved` member becomes a one-element list, and a `Constraint` an object. A negated item
    has a third element, `true`. The final object is omitted if it would be empty.

    Args:
        act: the act.
    """
    data: list[Any] = [act.type]
    for slot, value, is_negated in act.items:
        entry = [  # Most terms are strings, and a call for each would double the time.
            slot if type(slot) is str else _serialize_term(slot),
            value if type(value) is str else _serialize_term(value),
        ]
        data.append([*entry, True] if is_negated else entry)
    if options := _get_options(act):
        data.append(options)
    return data


def _serialize_term(term: str | Reserved | Constraint | None) -> object:
    if isinstance(term, Constraint):
        return attrs.asdict(term, recurse=False) | {"values": list(term.values)}
    return [term.value] if isinstance(term, Reserved) else term


def deserialize_act(data: Any) -> DialogueAct:
    """Convert a JSON value to an act.

    Args:
        data: a value that `serialize_act` returned.

    Raises:
        TypeError, ValueError: `data` has another structure.
    """
    act_type, *entries = data
    options = dict(entries.pop()) if entries and isinstance(entries[-1], dict) else {}
    for key, option_class in _OPTION_CLASSES.items():
        if key in options:
            options[key] = tuple(option_class(*fields) for fields in options[key])
    if "removed" in options:
        options["removed"] = tuple(options["removed"])
    items = (
        Item(_deserialize_term(slot), _deserialize_term(value), *negated)
        for slot, value, *negated in entries
    )
    return DialogueAct(act_type, tuple(items), **options)


def _deserialize_term(data: Any) -> Any:
    if isinstance(data, dict):
        return Constraint(**data)
    return Reserved(*data) if isinstance(data, list) else data
