"""Encoding of a real conversation's acts, whose constraints are interned as they occur."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

import dlx
from dlx_agenda.act_codec import ActCodec
from dlx_agenda.common import acts
from dlx_agenda.compiled_domain import CompiledDomain
from dlx_dialogue import (
    ColumnType,
    Constraint,
    DialogueAct,
    Item,
    merge_constraints,
    validate_constraint,
)


class ActEncoder:
    """Validates items, and converts them to packed integers.

    Args:
        compiled_domain: A fork that belongs to one conversation, which gains its constraints.
    """

    def __init__(self, compiled_domain: CompiledDomain) -> None:
        self._compiled, self._domain = compiled_domain, compiled_domain.domain
        self._codec = ActCodec(compiled_domain)

    def encode_user_act(
        self, act: DialogueAct, in_force: Sequence[Constraint], target: acts.Act
    ) -> None:
        """Validate a user act and write it to a record.

        Args:
            act: The user act.
            in_force: The constraints with which its statements are merged.
            target: The record to overwrite.

        Raises:
            dlx.InputError: The type, a slot, a constraint or an entity name is invalid.
        """
        if act.type not in acts.USER_TYPES:
            suggestion = dlx.format_suggestion(str(act.type), acts.USER_TYPES)
            raise dlx.InputError(f'a user has no act "{act.type}". {suggestion}')
        acts.init_act(target, acts.USER_TYPES.index(act.type))
        denied_count = int(act.type == "deny")
        denied = self.encode_items(act.items[:denied_count])
        stated = self.encode_items(
            act.items[denied_count:], () if act.type == "confirm" else in_force
        )
        for item in itertools.chain(denied, stated):
            acts.append_item(target.items, item)

    def encode_known_items(
        self, items: Sequence[Item], in_force: Sequence[Constraint] = ()
    ) -> list[int]:
        """Return the result of `encode_items` for those `items` that are valid and have a slot."""
        known = []
        for item in items:
            with contextlib.suppress(dlx.InputError):
                self._validate_item(item)
                known += [item] if isinstance(item.slot, str) else []
        return [*self.encode_items(known, in_force)]

    def encode_items(
        self, items: Sequence[Item], in_force: Sequence[Constraint] = ()
    ) -> Iterator[int]:
        """Yield packed items, with one value for the conjunction of each slot's constraints.

        Args:
            items: The items of an act.
            in_force: Earlier constraints, which are kept unless `items` replace them.

        Raises:
            dlx.InputError: A slot, a constraint or an entity name is invalid.
        """
        for item in items:
            self._validate_item(item)
        constraints = [None if self._is_entity(item) else item.to_constraint() for item in items]
        merged_slots = {each.slot for each in constraints if each and self._needs_merging(each)}
        encoded_slots = set()
        for item, constraint in zip(items, constraints, strict=True):
            if constraint is None or constraint.slot not in merged_slots:
                plain_item = Item.from_constraint(constraint) if constraint else item
                yield self._codec.encode_item(plain_item)
            elif (slot := constraint.slot) not in encoded_slots:
                encoded_slots.add(slot)
                old, new = _select_slot(in_force, slot), _select_slot(constraints, slot)
                yield self._encode_conjunction(slot, merge_constraints(self._domain, old, new))
            if constraint and constraint == Constraint(self._domain.name, "any"):
                has_name_constraint = bool(_select_slot(in_force, constraint.slot))
                yield from [acts.pack_item(acts.NOT_NAME, acts.DONTCARE)] * has_name_constraint

    def get_slot_index(self, slot: object) -> int:
        """Return the index of `slot`, or raise `dlx.InputError` if the domain lacks it."""
        if slot not in self._compiled.slots:
            suggestion = dlx.format_suggestion(str(slot), self._compiled.slots)
            raise dlx.InputError(f'the domain has no slot "{slot}". {suggestion}')
        return self._compiled.slots.index(str(slot))

    def _validate_item(self, item: Item) -> None:
        if not isinstance(item.slot, str):
            return
        ids = self._compiled.value_ids[self.get_slot_index(item.slot)]
        if self._is_entity(item) and ids.get(str(item.value), acts.NONE) >= acts.FIRST_CONSTRAINT:
            raise dlx.InputError(
                f'"{item.slot}" has no value "{item.value}". Name an entity of the table.'
            )
        if isinstance(item.value, Constraint):
            if item.value.slot != item.slot:
                raise dlx.InputError(
                    f'an item on the slot "{item.slot}" has the constraint {item.value}. '
                    "Give both the same slot."
                )
            validate_constraint(self._domain, item.value)

    def _is_entity(self, item: Item) -> bool:
        return item.slot == self._domain.name and isinstance(item.value, str) and not item.negated

    def _needs_merging(self, constraint: Constraint) -> bool:
        """Return False for `any` and for a listed value, which replace the slot's constraints."""
        if constraint.operator == "any":
            return False
        domain = self._domain
        is_set = domain.from_table and domain.get_column(constraint.slot).type is ColumnType.SET
        return is_set or not self._is_listed_value(constraint)

    def _is_listed_value(self, constraint: Constraint) -> bool:
        """Return whether `constraint` selects exactly the rows of one value of a search slot.

        In a user's table it may not: a set cell contains a value, and "free" is under 20.
        """
        compiled, (_, value, _) = self._compiled, Item.from_constraint(constraint)
        # The benchmark also tracks listed values of other slots, but never queries by them.
        slots = self._domain.search if compiled.schemas[0].is_deployed else self._domain.values
        if constraint.slot not in slots or not isinstance(value, str):
            return False
        index = compiled.slots.index(constraint.slot)
        slot = compiled.schemas[0].slots[index]
        value_id = compiled.value_ids[index].get(value, acts.NONE)
        return value_id < slot.value_count and (
            not self._domain.from_table
            or np.array_equal(
                compiled.database.bitsets[slot.first_bitset + value_id],
                compiled.compute_bitset([constraint]),
            )
        )

    def _encode_conjunction(self, slot: str, constraints: Sequence[Constraint]) -> int:
        conjunction = tuple(each for each in constraints if each.operator != "any")
        if len(conjunction) == 1 and self._is_listed_value(conjunction[0]):
            return self._codec.encode_item(Item.from_constraint(conjunction[0]))
        index = acts.NOT_NAME if slot == self._domain.name else self.get_slot_index(slot)
        return acts.pack_item(index, *self._compiled.intern_conjunctions([conjunction]))


def _select_slot(constraints: Iterable[Constraint | None], slot: str) -> list[Constraint]:
    return [each for each in constraints if each and each.slot == slot]
