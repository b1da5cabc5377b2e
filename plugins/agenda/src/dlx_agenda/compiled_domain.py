"""The integer representation of a domain, which compiled code operates on."""

import copy
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

import dlx
from dlx_agenda.common import acts
from dlx_agenda.common.actions import GENERAL_ACTIONS, SLOT_ACTIONS
from dlx_agenda.common.database import ROWS_PER_WORD, Database
from dlx_agenda.common.schema import FIRST_SLOT_ENTRY, Schema
from dlx_dialogue import NOT_AVAILABLE, Constraint, Domain, compute_row_mask, find_yes_no_indices

type Conjunction = tuple[Constraint, ...]
"""Constraints on one slot, all of which must hold."""


@attrs.frozen(kw_only=True)
class RuleOptions:
    """The variants of the simulator's rules. The defaults are the benchmark's.

    Attributes:
        goals_from_rows: Whether goals are sampled from a table row instead of by U8.
        corrected_tracker: Whether the tracker omits the quirks S35 and S55.
        near_quirk: Whether U36 applies to a system-requestable slot named `near`.
        yes_no_words: Whether a binary slot (S32) may have words such as yes and no as its values,
            or only one value of a pair. Otherwise its values are exactly 1 and 0.
        exact_constraints: Whether goals have constraints other than a plain equality.
        filter_actions: Whether the action filters apply to simulated dialogues.
    """

    goals_from_rows: bool = False
    corrected_tracker: bool = False
    near_quirk: bool = True
    yes_no_words: bool = False
    exact_constraints: bool = False
    filter_actions: bool = False


BENCHMARK_RULES = RuleOptions()


class CompiledDomain:
    """A domain's schema and database records, with the mappings between strings and ids.

    Args:
        domain: The domain to compile.
        rules: The rule variants that the schema selects.

    Attributes:
        slots: The slot names, by slot index.
        value_ids: For each slot index, the id of each value.
        schemas: [1] the schema. Entry points take a record as an array of length 1.
        database: The entity table and its indexes.
        conjunctions: The interned constraints, by value id minus FIRST_CONSTRAINT.
        conjunction_ids: The value id of each of them.
    """

    def __init__(self, domain: Domain, rules: RuleOptions = BENCHMARK_RULES) -> None:
        self.domain, self.rules = domain, rules
        self.slots = list(domain.columns)
        self.value_ids = [_assign_value_ids(domain, slot) for slot in self.slots]
        self._confusable_slots = [*domain.search, domain.name]
        self.schemas = Schema.create_array()
        self._fill_schema(self.schemas[0])
        self.database = self._build_database(self.schemas[0])
        self.conjunctions: list[Conjunction] = []
        self.conjunction_ids: dict[Conjunction, int] = {}

    def fork(self) -> Self:
        """Return a domain that shares this table, and interns constraints of its own."""
        forked = copy.copy(self)
        forked.actions, forked.value_texts = self.actions, self.value_texts
        schemas: Any = self.schemas
        forked.schemas, forked.conjunctions = schemas.copy(), [*self.conjunctions]
        forked.conjunction_ids = {**self.conjunction_ids}
        forked.schemas[0].has_constraints = True
        return forked

    def intern_conjunctions(self, conjunctions: Sequence[Conjunction]) -> list[int]:
        """Return the value id of each conjunction, compiling the new ones to row bitsets.

        Args:
            conjunctions: Valid constraints. This domain must be a result of `fork`.
        """
        new = [each for each in dict.fromkeys(conjunctions) if each not in self.conjunction_ids]
        if new:
            bitsets = np.vstack([self.database.constraint_bitsets, *map(self.compute_bitset, new)])
            self.database = self.database._replace(constraint_bitsets=bitsets)
            first_id = acts.FIRST_CONSTRAINT + len(self.conjunctions)
            self.conjunction_ids.update(zip(new, itertools.count(first_id)))
            self.conjunctions += new
        return [self.conjunction_ids[each] for each in conjunctions]

    def compute_bitset(self, constraints: Iterable[Constraint]) -> NDArray[np.int64]:
        """Return the [words] bitset of the rows that satisfy all of `constraints`."""
        bits = np.zeros((self.database.bitsets.shape[1], ROWS_PER_WORD), dtype=bool)
        bits.ravel()[: self.domain.row_count] = compute_row_mask(self.domain, constraints)
        return np.packbits(bits, axis=1, bitorder="little").view("<i8").ravel()

    @functools.cached_property
    def actions(self) -> list[dlx.Action]:
        """The summary actions, by action index (S49)."""
        slot_actions = [
            dlx.Action(f"{action_type}_{slot}", action_type, slot)
            for slot in self.domain.search
            for action_type in SLOT_ACTIONS
        ]
        return slot_actions + [dlx.Action(name, name) for name in GENERAL_ACTIONS]

    @functools.cached_property
    def domain_hash(self) -> str:
        """The result of `domain.compute_hash()`."""
        return self.domain.compute_hash()

    @functools.cached_property
    def value_texts(self) -> list[dict[int, str]]:
        """For each slot index, the value of each id."""
        return [{value_id: text for text, value_id in ids.items()} for ids in self.value_ids]

    @property
    def confusion_vocabularies(self) -> list[Sequence[str]]:
        """The vocabularies of S27, in the order that `Slot.first_confusion_entry` assumes."""
        values = [
            [*map(str.lower, self.domain.values[slot]), "dontcare"]
            for slot in self._confusable_slots
        ]
        return [acts.USER_TYPES, self.slots, *values]

    def _fill_schema(self, schema: Schema) -> None:
        """Write the slot metadata and the offsets of features, bitsets and confusion entries."""
        domain, get_index = self.domain, self.slots.index
        schema.slot_count, schema.system_requestable_count = len(self.slots), len(domain.search)
        schema.name_slot = get_index(domain.name)
        has_near_quirk = self.rules.near_quirk and "near" in domain.search
        schema.near_slot = get_index("near") if has_near_quirk else -1
        schema.corrected = self.rules.corrected_tracker
        for index in range(len(self.slots)):
            schema.slots[index].first_confusion_entry = -1

        feature_offset = 0
        for name, values in domain.values.items():
            slot = schema.slots[get_index(name)]
            slot.value_count, slot.first_feature = len(values), feature_offset
            yes_index, no_index = find_yes_no_indices(
                values,
                digits_only=not self.rules.yes_no_words,
                allow_partial=self.rules.yes_no_words,
            )
            slot.affirm_value = acts.NONE if yes_index is None else yes_index
            slot.negate_value = acts.NONE if no_index is None else no_index
            feature_offset += len(values) + 2

        bitset_offset = 1
        for index, name in enumerate(domain.search):
            schema.system_requestable[index] = get_index(name)
            slot = schema.slots[get_index(name)]
            slot.is_system_requestable, slot.first_bitset = True, bitset_offset
            bitset_offset += slot.value_count

        entry_offset = FIRST_SLOT_ENTRY + len(self.slots)
        for name in self._confusable_slots:
            schema.slots[get_index(name)].first_confusion_entry = entry_offset
            entry_offset += len(domain.values[name]) + 1

    def _build_database(self, schema: Schema) -> Database:
        """Return the table as value ids, with a row bitset per value and an index of names."""
        domain = self.domain
        cells = np.empty((domain.row_count, len(self.slots) + 1), dtype=np.int32)
        for index, column in enumerate(domain.columns.values()):
            cells[:, index] = [self.value_ids[index][text] for text in column]

        words, bits = np.divmod(np.arange(domain.row_count), ROWS_PER_WORD)
        value_count = sum(len(domain.values[slot]) for slot in domain.search)
        bitsets = np.zeros((1 + value_count, words[-1] + 1), dtype=np.int64)
        np.add.at(bitsets[0], words, 1 << bits)
        for index in map(self.slots.index, domain.search):
            slot = schema.slots[index]
            is_listed = cells[:, index] < slot.value_count
            bitset_indices = slot.first_bitset + cells[is_listed, index]
            np.add.at(bitsets, (bitset_indices, words[is_listed]), 1 << bits[is_listed])

        first_row = np.full(len(domain.values[domain.name]), -1)
        next_row = cells[:, -1]
        for row, name in reversed(list(enumerate(cells[:, schema.name_slot].tolist()))):
            next_row[row], first_row[name] = first_row[name], row
        return Database(cells, bitsets, first_row, bitsets[:0].copy())


def _assign_value_ids(domain: Domain, slot: str) -> dict[str, int]:
    """Return consecutive ids for the listed values of `slot`, and then for its other cells."""
    listed_values = domain.values.get(slot, [])
    distinct_values = dict.fromkeys([*listed_values, *domain.columns[slot]])
    ids = {text: value_id for value_id, text in enumerate(distinct_values)}
    if NOT_AVAILABLE not in listed_values:
        ids[NOT_AVAILABLE] = acts.UNAVAILABLE
    return ids
