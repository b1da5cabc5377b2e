"""The semantic frame, which the rules fill from the spans of an utterance."""

from typing import NamedTuple

import attrs

from dlx_chat.nlu.spans.utterance import Span, Utterance
from dlx_dialogue import Constraint, Reference, SortKey, Unapplied


class Condition(NamedTuple):
    """A constraint, and the first and last span that state it."""

    constraint: Constraint
    first: Span
    last: Span


@attrs.define
class SemanticFrame:
    """The content of an utterance, under the attribute names of `DialogueAct`.

    Attributes:
        default_sort: the sort keys that apply if `sort` is empty.
        alternatives: for a constraint whose slot is ambiguous, the second best one.
    """

    conditions: list[Condition] = attrs.Factory(list)
    requested_slots: list[str] = attrs.Factory(list)
    sort: list[SortKey] = attrs.Factory(list)
    default_sort: list[SortKey] = attrs.Factory(list)
    relative: list[SortKey] = attrs.Factory(list)
    count: int | None = None
    references: list[Reference] = attrs.Factory(list)
    compare: bool = False
    removed: list[str] = attrs.Factory(list)
    unapplied: list[Unapplied] = attrs.Factory(list)
    alternatives: dict[Constraint, Constraint] = attrs.Factory(dict)

    def add_constraint(self, constraint: Constraint, first: Span, last: Span | None = None) -> None:
        """Add `constraint`, which the spans from `first` to `last`, or `first` alone, state."""
        self.conditions.append(Condition(constraint, first, last or first))

    def add_unapplied(self, utterance: Utterance, first: Span, last: Span | None = None) -> None:
        """Report the spans of `utterance` from `first` to `last`, and mark them as used."""
        self.unapplied.append(Unapplied(utterance.get_text(first, last)))
        utterance.mark_used(first, last)

    @property
    def constrained_slots(self) -> set[str]:
        """The slots of `conditions`."""
        return {condition.constraint.slot for condition in self.conditions}
