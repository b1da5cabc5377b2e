"""What the columns of a domain mean in English: their concepts, units and kinds of value."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence

import numpy as np

from dlx_chat.nlu.english.spelling import find_stem, is_common_word
from dlx_chat.nlu.english.tokenizer import split_words
from dlx_chat.nlu.english.vocabulary import (
    CONCEPTS,
    DIMENSION_CONCEPTS,
    KEYWORDS,
    VALUE_CLASSES,
    Adjective,
    Concept,
    Tag,
    iter_section,
)
from dlx_dialogue import SCALAR_TYPES, WORD_TYPES, Column, ColumnType, Domain, Unit, find_unit

DEMONYM_PATTERN = re.compile(r"[a-z]{3,}(?:an|ese|ish)")
YEARS = range(1800, 2200)
MIN_AFFIX_LENGTH = 4  # of a noun inside a compound label, and of an abbreviated label
MAX_INDEXED_VALUES = 20_000  # per column, other than the names

_ABBREVIATIONS = dict(iter_section("abbreviations"))
_RATE_PATTERN = re.compile(r"(?<=.)(?<!m)(?: ?/| per | an? | p[a-z.]{1,3}$| each$).*")
_CAMEL_CASE_PATTERN = re.compile(r"(?<=[a-z])(?=[A-Z])")


class Schema:
    """Relates the slots of `domain` to the concepts of `data/semantics.toml`.

    Attributes:
        columns: the columns other than the names, with the search slots first.
        label_words: by slot, the words of its label.
        values: by slot, the values that are words.
    """

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        slots = dict.fromkeys([*domain.search, *domain.columns])
        self.columns = {slot: domain.get_column(slot) for slot in slots if slot != domain.name}
        self.label_words = {slot: _split_label(domain.labels.get(slot, slot)) for slot in slots}
        self.values = {
            slot: self._list_word_values(column) for slot, column in self.columns.items()
        }
        entity_keyword = KEYWORDS.get(domain.entity.casefold())
        self.has_common_entity_type = bool(
            entity_keyword and Tag.ENTITY_NOUN in entity_keyword.tags
        )
        self._slots_by_concept = {
            name: self._find_concept_slots(name, concept) for name, concept in CONCEPTS.items()
        }
        self._ranges = {
            slot: (float(np.nanmin(column.numbers)), float(np.nanmax(column.numbers)))
            for slot, column in self.columns.items()
            if column.type in SCALAR_TYPES and not np.isnan(column.numbers).all()
        }
        self._add_implied_concepts()

    def _add_implied_concepts(self) -> None:
        """Give a numeric slot whose label names no concept the one that its values imply."""
        labelled_slots = set(self.get_slots(*CONCEPTS))
        for slot, (low, high) in self._ranges.items():
            column = self.columns[slot]
            is_rate = "per" in self.label_words[slot]
            if slot in labelled_slots or is_rate or column.type is not ColumnType.NUMBER:
                continue
            is_year = not column.unit and low in YEARS and high in YEARS
            concepts = (
                ("year",) if is_year else DIMENSION_CONCEPTS.get(self.get_unit(slot).dimension, ())
            )
            for concept in concepts[:1] if len(concepts) == 1 else ():
                self._slots_by_concept[concept].append(slot)

    def get_slots(self, *concepts: str) -> list[str]:
        """Return the slots that have any of `concepts`, in the order of `concepts`."""
        return [slot for concept in concepts for slot in self._slots_by_concept.get(concept, ())]

    def get_range(self, slot: str) -> tuple[float, float] | None:
        """Return the minimum and the maximum of `slot`, or None if it is not scalar."""
        return self._ranges.get(slot)

    def get_unit(self, slot: str) -> Unit:
        """Return the unit of `slot` or of its label, without a rate: dollars for "$ per night"."""
        words = (word for word in reversed(self.label_words[slot]) if len(word) > 2 or word == "km")
        units = (KEYWORDS[word].unit for word in words if word in KEYWORDS)
        return find_unit(
            _RATE_PATTERN.sub("", self.columns[slot].unit) or next(filter(None, units), "")
        )

    def has_type(self, slot: str, *types: ColumnType) -> bool:
        """Return whether `slot` has one of `types`. The name slot has none."""
        return slot in self.columns and self.columns[slot].type in types

    def is_free_text(self, slot: str) -> bool:
        """Return whether `slot` is a detail such as an address, which users request."""
        return slot not in self.domain.search and self.has_type(slot, ColumnType.TEXT)

    def find_direction(self, adjective: Adjective, slot: str) -> bool | None:
        """Return whether `adjective` means more of `slot`, or None if it does not apply to it."""
        if slot not in self.columns or not self.columns[slot].is_ordered:
            return None
        for concept, is_more in adjective.directions.items():
            if concept == "any" or slot in self._slots_by_concept[concept]:
                return is_more
        return None

    def find_graded_slots(self, adjective: Adjective) -> list[str]:
        """Return the ordered slots that `adjective` implies, with scalar slots first."""
        slots = [s for s in self.get_slots(*adjective.directions) if self.columns[s].is_ordered]
        if "rating" in adjective.directions:  # "The best" does not mean the cheapest.
            slots = [slot for slot in slots if slot in self.get_slots("rating")]
        return self.sort_by_precision(slots)

    def sort_by_precision(self, slots: Iterable[str]) -> list[str]:
        """Return `slots` with the scalar ones first, unless those are several details."""
        slots = list(slots)
        details = [
            slot for slot in slots if slot in self._ranges and slot not in self.domain.search
        ]
        is_ambiguous = len(details) > 1 and slots[0] in self.domain.search
        return slots if is_ambiguous else sorted(slots, key=lambda slot: slot not in self._ranges)

    @functools.cached_property
    def absent_values(self) -> dict[str, list[str]]:
        """By slot with several members of a closed class, such as colours, the other members."""
        absent_values = {}
        for (slot, values), members in itertools.product(self.values.items(), VALUE_CLASSES):
            known = set(map(str.casefold, values))
            if len(known.intersection(members)) > 1:
                absent_values[slot] = [member for member in members if member not in known]
        return absent_values

    @functools.cached_property
    def modifier_slot(self) -> str | None:
        """The slot whose values are adjectives of origin, as in "a Danish chair", if any."""
        for slot, values in self.values.items():
            count = sum(bool(DEMONYM_PATTERN.fullmatch(value.casefold())) for value in values)
            if count > 1 and 3 * count >= len(values):
                return slot
        origins = self.get_slots("origin") if self.get_slots("destination") else ()
        countries = (slot for slot in self.get_slots("country") if slot not in origins)
        return next(iter([*self.get_slots("cuisine"), *countries]), None)

    def _list_word_values(self, column: Column) -> Sequence[str]:
        if column.type not in WORD_TYPES:
            return ()
        is_small = len(set(self.domain.columns[column.name])) <= MAX_INDEXED_VALUES
        is_indexed = is_small or column.name in self.domain.search or column.type is ColumnType.SET
        return column.values if is_indexed else ()

    def _find_concept_slots(self, name: str, concept: Concept) -> list[str]:
        """Return the slots of `concept`, in the order of its nouns and whole labels first."""
        nouns = (*concept.nouns, *concept.labels)
        columns = [c for c in self.columns.values() if _can_have_concept(c, name, concept)]
        ranks = {c.name: _rank_label(self.label_words[c.name], nouns) for c in columns}
        slots = sorted(filter(ranks.get, ranks), key=ranks.__getitem__)
        if name in (ColumnType.TIME, ColumnType.DATE):
            slots = [column.name for column in columns if column.type == name] + slots
        if name == "money" or (name == "price" and not slots):
            salaries = CONCEPTS["salary"].nouns
            currencies = (
                column.name for column in columns if self.get_unit(column.name).is_currency
            )
            slots = [s for s in currencies if not _rank_label(self.label_words[s], salaries)]
        return list(dict.fromkeys(slots))


def _split_label(label: str) -> list[str]:
    words = split_words(_CAMEL_CASE_PATTERN.sub(" ", label))
    return [_ABBREVIATIONS.get(word, word) for word in words]


def _can_have_concept(column: Column, name: str, concept: Concept) -> bool:
    """Return whether the type, the unit and the values of `column` permit the concept `name`."""
    if concept.types and column.type not in concept.types:
        return False
    if name == "year":  # A column `age_years` has no calendar years.
        return bool((column.numbers >= YEARS.start).any())
    dimension = find_unit(column.unit).dimension
    if name == "price":
        return dimension != "ratio"  # An interest rate is no price.
    return not (concept.dimensions and dimension) or dimension in concept.dimensions


def _rank_label(label_words: Sequence[str], nouns: Sequence[str]) -> tuple[int, ...]:
    """Return the sort key of a label that has one of `nouns`, or else an empty tuple.

    A label has a noun if it contains it, begins with it or abbreviates it before any "per".
    """
    label_words = list(itertools.takewhile("per".__ne__, label_words))
    stems, label = f" {' '.join(map(find_stem, label_words))} ", "".join(label_words)
    for index, noun in enumerate(nouns):
        compound = noun.replace(" ", "")
        remainder = label.removeprefix(compound)
        is_abbreviation = len(label) == MIN_AFFIX_LENGTH and compound.startswith(label)
        is_prefix = len(compound) >= MIN_AFFIX_LENGTH <= len(remainder) < len(label)
        if (
            compound == label
            or f" {' '.join(map(find_stem, noun.split()))} " in stems
            or (is_abbreviation and not is_common_word(label))
            or (is_prefix and is_common_word(remainder))
        ):
            return compound not in (label, label.removesuffix("s")), index
    return ()
