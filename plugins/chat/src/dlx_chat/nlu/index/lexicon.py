"""The phrase index of a domain: its slots, values, entity names and their synonyms."""

import enum
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from dlx_chat.nlu.english.literals import CALENDAR_WORDS
from dlx_chat.nlu.english.spelling import (
    SpellingCorrector,
    find_stem,
    is_common_word,
    is_dictionary_word,
)
from dlx_chat.nlu.english.tokenizer import make_lookup_key, split_words
from dlx_chat.nlu.english.vocabulary import (
    CONCEPTS,
    ENTITY_SYNONYMS,
    KEYWORDS,
    VALUE_SYNONYMS,
    Tag,
    find_keyword,
    is_function_word,
    iter_section,
    split_phrases,
)
from dlx_chat.nlu.index.schema import Schema
from dlx_dialogue import ColumnType

# Match confidences. All exceed the tracker's acceptance threshold, even in a noisy environment.
EXACT_CONFIDENCE, PARTIAL_CONFIDENCE, TYPO_CONFIDENCE = 1.0, 0.9, 0.85
MAX_PHRASE_WORDS = 16
MAX_PHRASE_LENGTH = 600  # characters of a cell that are indexed
MAX_PARTIAL_WORDS = 4  # of a value whose single words also denote it
ROOT_LENGTH = 5  # the letters that a label shares with a derived word: "furnished", "furniture"

_KEYWORD_CORRECTOR = SpellingCorrector(
    word for word in (*KEYWORDS, *CALENDAR_WORDS) if is_dictionary_word(word)
)


class Relation(enum.IntEnum):
    """How a phrase refers to a slot or a value, in order of precedence."""

    ENTITY = enum.auto()
    LABEL = enum.auto()
    NOUN = enum.auto()
    QUESTION = enum.auto()
    VERB = enum.auto()
    VALUE = enum.auto()
    SYNONYM = enum.auto()
    PARTIAL = enum.auto()


class Entry(NamedTuple):
    """One meaning of a phrase in a domain."""

    relation: Relation
    slot: str = ""
    value: str = ""


class Match(NamedTuple):
    """The meanings of `words[start:end]`."""

    start: int
    end: int
    entries: Sequence[Entry]
    confidence: float


class Lexicon:
    """Indexes the phrases of `schema` by their words and, except for names, by their stems."""

    def __init__(self, schema: Schema) -> None:
        self._schema, self._domain = schema, schema.domain
        self.punctuation_values: list[Entry] = []  # values that tokenize to no word
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        self._stem_entries: dict[str, list[Entry]] = defaultdict(list)
        self._vocabulary: set[str] = set()

        self._add_entity_type()
        self._add_slots()
        for slot, values in schema.values.items():
            self._add_values(slot, values)
        self._add_value_synonyms()
        self._add_value_groups()
        known = set(self._entries)
        for slot, members in schema.absent_values.items():
            for member in (member for member in members if member not in known):
                value = member if schema.values[slot][0].islower() else member.title()
                self._entries[member].append(Entry(Relation.SYNONYM, slot, value))
        labels = (word for words in schema.label_words.values() for word in words)
        self._label_roots = {word[:ROOT_LENGTH]: word for word in labels if len(word) > ROOT_LENGTH}
        # Names have their own corrector, so that one of 100,000 cannot match a misspelt value.
        self._term_corrector, self._vocabulary = SpellingCorrector(self._vocabulary), set()
        self._add_names()
        self._name_corrector = SpellingCorrector(self._vocabulary)
        self._max_key_length = max(map(len, self._entries))

    def _add_words(self, words: Sequence[str], entry: Entry, *, has_stems: bool = True) -> None:
        if words:
            self._vocabulary.update(words)
            self._entries[make_lookup_key(words)].append(entry)
            if has_stems and not all(map(is_function_word, words)):
                self._stem_entries[make_lookup_key(map(find_stem, words))].append(entry)

    def _add_phrases(self, phrases: Iterable[str], entry: Entry) -> None:
        for phrase in phrases:
            self._add_words(split_words(phrase), entry)

    def _add_entity_type(self) -> None:
        entity = " ".join(split_words(self._domain.entity))
        stem = find_stem(entity)
        groups = (group for group in ENTITY_SYNONYMS if stem in map(find_stem, group))
        phrases = [entity, *next(groups, ())]
        self._add_phrases(phrases, Entry(Relation.ENTITY))
        for slot in self._schema.get_slots("genre")[:1]:
            kinds = (f"{kind} of {noun}" for kind in ("kind", "type", "sort") for noun in phrases)
            self._add_phrases(kinds, Entry(Relation.NOUN, slot))

    def _add_slots(self) -> None:
        for slot, words in self._schema.label_words.items():
            labels = (slot, self._domain.labels.get(slot, slot), " ".join(words))
            self._add_phrases(
                (*labels, *self._domain.slot_synonyms.get(slot, ())), Entry(Relation.LABEL, slot)
            )
        # "Bid" denotes `current_bid` before `bid_count`.
        for _, part, entry in sorted(self._iter_label_parts()):
            self._add_words(part, entry)
        for name, concept in CONCEPTS.items():
            for slot in self._schema.get_slots(name):
                nouns = (noun for noun in concept.nouns if not is_function_word(noun))
                self._add_phrases(nouns, Entry(Relation.NOUN, slot))
                self._add_phrases(concept.verbs, Entry(Relation.VERB, slot))
                self._add_phrases(concept.questions, Entry(Relation.QUESTION, slot))
        for slot, column in self._schema.columns.items():
            if column.type is ColumnType.BOOLEAN:
                self._add_boolean_forms(slot, no_value=column.values[1])
            if column.type is ColumnType.NUMBER and not column.is_currency:
                self._add_phrases(column.unit_names, Entry(Relation.VERB, slot))

    def _iter_label_parts(self) -> Iterator[tuple[bool, Sequence[str], Entry]]:
        """Yield the words and word pairs of each label, after whether they precede its head."""
        entity = self._domain.entity.casefold()
        for slot, words in self._schema.label_words.items():
            parts = [word for word in (*split_words(slot), *words) if _is_label_part(word, entity)]
            for word in dict.fromkeys(parts) if len(words) > 1 else ():
                # "Allowed" in "pets allowed" must not stand for the slot by itself.
                keyword = find_keyword(word)
                is_weak = keyword and Tag.NEUTRAL in keyword.tags and word != parts[0]
                yield (
                    word != parts[-1],
                    (word,),
                    Entry(Relation.VERB if is_weak else Relation.NOUN, slot),
                )
            for first, second in itertools.pairwise(words):
                if second in parts and len(first) > 3:
                    yield False, (first, second), Entry(Relation.NOUN, slot)

    def _add_boolean_forms(self, slot: str, no_value: str) -> None:
        """Index the antonyms of a Boolean: "unfurnished", or the "gluten" of "gluten free"."""
        label_words = self._schema.label_words[slot]
        for word in [word for word in label_words if not is_function_word(word)][:1]:
            is_inverted = label_words[-1] == "free" or label_words[0] in ("no", "non")
            antonyms = [word] if is_inverted and word != "free" else [f"un{word}", f"out of {word}"]
            self._add_phrases(antonyms, Entry(Relation.VALUE, slot, no_value))
        for phrase, labels in iter_section("antonyms"):
            if not {*label_words, "".join(label_words)}.isdisjoint(split_phrases(labels)):
                self._add_phrases([phrase], Entry(Relation.VALUE, slot, no_value))

    def _add_values(self, slot: str, values: Sequence[str]) -> None:
        is_text = self._schema.is_free_text(slot)
        has_parts = not is_text or slot in self._schema.get_slots(
            "creator", "cast", "maker", "origin", "destination", "locality"
        )
        for value in values:
            words = split_words(value[:MAX_PHRASE_LENGTH])
            if not words:
                self.punctuation_values.append(Entry(Relation.VALUE, slot, value))
            if len(words) > MAX_PHRASE_WORDS:
                continue
            self._add_words(words, Entry(Relation.VALUE, slot, value), has_stems=not is_text)
            initials = "".join(word[0] for word in words)
            is_distinct = len(words) == 2 or not is_common_word(initials)
            is_acronym = is_distinct and (value.istitle() or not is_dictionary_word(initials))
            if has_parts and len(words) > 1 and is_acronym:
                self._add_words([initials], Entry(Relation.PARTIAL, slot, value), has_stems=False)
            if has_parts:
                for part in _iter_value_parts(words) if len(words) > 1 or value.islower() else ():
                    entry = Entry(Relation.PARTIAL, slot, value)
                    self._add_words(part, entry, has_stems=not is_text)
        for value, synonyms in self._domain.synonyms.get(slot, {}).items():
            self._add_phrases(synonyms, Entry(Relation.VALUE, slot, value))

    def _add_value_synonyms(self) -> None:
        for group in VALUE_SYNONYMS:
            keys = (make_lookup_key(split_words(phrase)) for phrase in group)
            forms = (form for key in keys for form in (key, f"{key}s" * (len(key) > 2)))
            entries = [entry for form in forms for entry in self._entries.get(form, ())]
            values = {e.slot: e.value for e in reversed(entries) if e.relation is Relation.VALUE}
            labels = (
                entry for entry in entries if entry.relation in (Relation.LABEL, Relation.NOUN)
            )
            for entry in labels:
                self._add_phrases(group, entry._replace(relation=Relation.NOUN))
            for slot, value in values.items():
                self._add_phrases(group, Entry(Relation.SYNONYM, slot, value))

    def _add_value_groups(self) -> None:
        for phrase, members in iter_section("value_groups"):
            for member in split_phrases(members):
                for entry in self._entries.get(member, ()):
                    if entry.relation in (Relation.VALUE, Relation.SYNONYM):
                        self._add_phrases([phrase], entry._replace(relation=Relation.PARTIAL))

    def _add_names(self) -> None:
        slot = self._domain.name
        for name in self._domain.values[slot]:
            words = split_words(name[:MAX_PHRASE_LENGTH])
            self._add_words(words, Entry(Relation.VALUE, slot, name), has_stems=False)
            if not words:
                self.punctuation_values.append(Entry(Relation.VALUE, slot, name))
            if len(words) > 1:
                entry = Entry(Relation.PARTIAL, slot, name)
                words = words[words[0] == "the" :]
                for end in range(1, min(len(words), MAX_PARTIAL_WORDS) + 1):
                    self._entries[make_lookup_key(words[:end])].append(entry)
        for name, synonyms in self._domain.synonyms.get(slot, {}).items():
            self._add_phrases(synonyms, Entry(Relation.VALUE, slot, name))

    def find_matches(self, words: Sequence[str]) -> Iterator[Match]:
        """Yield the matches in `words`, in their stems and in their corrections, with overlaps."""
        yield from self._match_phrases(words, words, self._entries, EXACT_CONFIDENCE)
        terms = [self._correct_word(word, self._term_corrector) for word in words]
        stems = [word if is_function_word(word) else find_stem(word) for word in terms]
        for match in self._match_phrases(words, stems, self._stem_entries, EXACT_CONFIDENCE):
            is_corrected = terms[match.start : match.end] != words[match.start : match.end]
            yield match._replace(confidence=TYPO_CONFIDENCE) if is_corrected else match
        names = [self._correct_word(word, self._name_corrector) for word in words]
        for spelling in (terms, names):
            if spelling != words:
                yield from self._match_phrases(words, spelling, self._entries, TYPO_CONFIDENCE)

    def correct_keyword(self, word: str) -> str:
        """Return the keyword that `word` misspells, unless English or the domain explains it."""
        if len(word) < 4 or not word.isalpha() or word in KEYWORDS or is_dictionary_word(word):
            return word
        correctors = (self._term_corrector, self._name_corrector)
        is_known = word in self._entries or find_stem(word) in self._stem_entries
        if is_known or any(
            word in c.vocabulary or self._correct_word(word, c) != word for c in correctors
        ):
            return word
        keyword = _KEYWORD_CORRECTOR.find_closest_word(word) or word
        # "Wifi" is no misspelling of "wife".
        return keyword if len(word) > 4 or len(keyword) > 4 else word

    def _correct_word(self, word: str, corrector: SpellingCorrector) -> str:
        if word in KEYWORDS or not word.isalpha() or word in corrector.vocabulary:
            return word
        if word in self._entries or find_stem(word) in self._stem_entries:
            return word
        if corrector is self._name_corrector:
            return corrector.find_closest_word(word) or word
        if word in self._name_corrector.vocabulary and not is_common_word(word):
            return word  # A word of a name is no misspelling of a value.
        label = word if find_keyword(word) else self._label_roots.get(word[:ROOT_LENGTH], word)
        match = corrector.find_base_word(word) or corrector.find_closest_word(word)
        return match or corrector.find_completion(word) or label

    def _match_phrases(
        self,
        words: Sequence[str],
        spelling: Sequence[str],
        index: dict[str, list[Entry]],
        confidence: float,
    ) -> Iterator[Match]:
        for start in range(len(words)):
            key = ""
            for end, word in enumerate(spelling[start : start + MAX_PHRASE_WORDS], start + 1):
                key += f" {word}" if key[-1:].isdigit() and word[0].isdigit() else word
                if len(key) > self._max_key_length:
                    break
                # The stems of "guest houses" do not join to that of "guesthouse".
                entries = index.get(key) or (
                    end > start + 1 and word != "s" and index.get(key.removesuffix("s"))
                )
                if entries and not self._is_accidental_compound(words[start:end], key):
                    yield Match(start, end, entries, confidence)

    def _is_accidental_compound(self, words: Sequence[str], key: str) -> bool:
        """Return whether `words` spell another word only when joined, as "a cross" does."""
        has_function_word = is_function_word(words[0]) or is_function_word(words[-1])
        return len(words) > 1 and has_function_word and is_common_word(key) and len(words[0]) < 3


def _is_label_part(word: str, entity: str) -> bool:
    """Return whether `word` of a label can denote its slot, unlike "of", "kg" and `entity`."""
    is_generic = is_function_word(word) or (word in KEYWORDS and KEYWORDS[word].unit)
    is_entity = find_stem(word) == find_stem(entity)
    return len(word) > 1 and word.isalpha() and not (is_generic or is_entity)


def _iter_value_parts(words: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yield the phrases that abbreviate a value, as "core i5" does "intel core i5"."""
    if len(words) > 1:
        for index, word in enumerate(words):
            if word.isalpha() and len(word) > 2 and word not in KEYWORDS:
                yield [word]
            if 0 < index < len(words) - 1 and (
                not is_function_word(word) or words[index + 1].isdigit()
            ):
                yield words[index:]
                yield words[: index + 1]
    elif words and words[0].isalpha():
        # A compound that the table writes as one word: "pool" for "swimmingpool".
        word = words[0]
        for index in range(4, len(word) - 3) if not is_common_word(word) else ():
            if is_common_word(word[:index]) and is_common_word(word[index:]):
                yield from ([part] for part in (word[:index], word[index:]) if part not in KEYWORDS)
