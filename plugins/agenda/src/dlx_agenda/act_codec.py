"""Conversion between act records and `DialogueAct` objects, for transcripts and real users."""

from collections.abc import Iterator, Sequence

import numpy as np

import dlx
from dlx_agenda.common import acts
from dlx_agenda.common.database import find_next_match
from dlx_agenda.compiled_domain import CompiledDomain
from dlx_dialogue import MAX_HYPOTHESES, DialogueAct, Item, Move, Reserved

_TYPE_NAMES = (*acts.USER_TYPES, "select", "inform", "inform", "inform")


def validate_confidences(scores: Sequence[float]) -> None:
    """Raise `dlx.InputError` unless `scores` can be those of an n-best list."""
    if len(scores) > MAX_HYPOTHESES or not (min(scores, default=0) >= 0 and sum(scores) < 1.001):
        raise dlx.InputError(
            f"a turn is at most {MAX_HYPOTHESES} acts, with confidences that are not negative "
            f"and sum to 1 at most. Got the confidences {scores}."
        )


class ActCodec:
    """Converts the acts of one domain between integer records and strings.

    Args:
        compiled_domain: The domain that defines the slot indices and value ids.
    """

    def __init__(self, compiled_domain: CompiledDomain) -> None:
        self._compiled = compiled_domain
        self._name_slot = compiled_domain.domain.name

    def decode_items(self, items: acts.Items) -> tuple[Item, ...]:
        """Return the valid entries of `items` as `Item` objects."""
        entries = np.asarray(items.entries)[: items.count].tolist()
        return tuple(item for entry in entries for item in self.decode_item(entry))

    def decode_act(self, act: acts.Act) -> DialogueAct:
        """Return the record `act` as a `DialogueAct`."""
        return DialogueAct(_TYPE_NAMES[act.type], self.decode_items(act.items))

    def decode_system_act(self, system_act: acts.SystemAct) -> DialogueAct:
        """Return `system_act` with its implicit `name=none` and `name!=` items (S52)."""
        act, act_type = self.decode_act(system_act.act), system_act.act.type
        if act_type not in (acts.NO_MATCH, acts.NO_MORE):
            return act
        names = self._iter_matching_names(system_act.scope) if act_type == acts.NO_MORE else ()
        excluded = (Item(self._name_slot, name, negated=True) for name in names)
        return DialogueAct(act.type, (Item(self._name_slot, Reserved.NONE), *excluded, *act.items))

    def decode_move(self, system_act: acts.SystemAct, row: int | None, *, is_answer: bool) -> Move:
        """Return a system act as a move.

        Args:
            system_act: The record to decode.
            row: The entity that was under discussion before it.
            is_answer: Whether its action answers a question about an entity.
        """
        act = self.decode_act(system_act.act)
        if system_act.act.type == acts.OFFER:
            return Move(act._replace(type="answer" if is_answer else "offer"), int(system_act.row))
        if system_act.act.type == acts.NO_MORE:
            items = self.decode_system_act(system_act).items
            names = tuple(Item(item.slot, item.value) for item in items if item.negated)
            return Move(DialogueAct("no_more", names), row)
        is_no_match = system_act.act.type == acts.NO_MATCH
        return Move(act._replace(type="no_match") if is_no_match else act, row)

    def decode_item(self, item: int) -> tuple[Item, ...]:
        """Return the packed `item` as one `Item`, or as one per constraint of a conjunction."""
        slot, value = acts.get_slot(item), acts.get_value(item)
        if acts.is_constraint(value):
            conjunction = self._compiled.conjunctions[value - acts.FIRST_CONSTRAINT]
            return tuple(map(Item.from_constraint, conjunction))
        return (self._decode_plain_item(slot, value),)

    def _decode_plain_item(self, slot: int, value: int) -> Item:
        compiled = self._compiled
        if slot == acts.TYPE:
            return Item(Reserved.TYPE, compiled.domain.entity)
        if slot == acts.NO_SLOT:
            return Item(None, Reserved.DONTCARE)
        if slot == acts.NOT_NAME and value == acts.DONTCARE:
            return Item(self._name_slot, Reserved.DONTCARE)
        if slot == acts.NOT_NAME:
            name = compiled.value_texts[compiled.schemas[0].name_slot][value]
            return Item(self._name_slot, name, negated=True)
        if value in (acts.NO_VALUE, acts.DONTCARE):
            return Item(compiled.slots[slot], None if value == acts.NO_VALUE else Reserved.DONTCARE)
        if value >= acts.NEAR_VALUE:
            near_values = compiled.value_texts[compiled.schemas[0].near_slot]
            return Item(compiled.slots[slot], near_values[value - acts.NEAR_VALUE])
        return Item(compiled.slots[slot], compiled.value_texts[slot][value])

    def encode_item(self, item: Item) -> int:
        """Return `item`, which has no `Constraint`, as a packed integer.

        Raises:
            KeyError, ValueError: The domain does not have the value or the slot of `item`.
        """
        if item.slot is None:
            return acts.pack_item(acts.NO_SLOT, acts.DONTCARE)
        if isinstance(item.slot, Reserved):
            return acts.pack_item(acts.TYPE, 0)
        slot = self._compiled.slots.index(item.slot)
        if item.value is None or isinstance(item.value, Reserved):
            return acts.pack_item(slot, acts.NO_VALUE if item.value is None else acts.DONTCARE)
        return acts.pack_item(slot, self._compiled.value_ids[slot][str(item.value)])

    def _iter_matching_names(self, query: acts.Items) -> Iterator[str]:
        """Yield the name of each row that matches `query`, in table order."""
        schema, database, row = self._compiled.schemas[0], self._compiled.database, -1
        while (row := find_next_match(schema, database, query, query.count, row)) >= 0:
            yield self._compiled.domain.columns[self._name_slot][row]
