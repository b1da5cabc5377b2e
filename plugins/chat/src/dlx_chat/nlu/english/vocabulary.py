"""The domain-independent English vocabulary, which the files in `data/` define."""

import enum
import functools
import importlib.resources
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import attrs

from dlx_chat.nlu.english.spelling import find_stem
from dlx_chat.nlu.english.tokenizer import split_words
from dlx_dialogue import UNITS_BY_NAME


class Tag(enum.IntEnum):
    """The word classes of `data/keywords.toml`, and `ENTITY` for the domain's entity type."""

    HELLO = enum.auto()
    BYE = enum.auto()
    THANKS = enum.auto()
    YES = enum.auto()
    ACK = enum.auto()
    NO = enum.auto()
    REPEAT = enum.auto()
    RESTART = enum.auto()
    HELP = enum.auto()
    ALTERNATIVE = enum.auto()
    PROPOSAL = enum.auto()
    CORRECTION = enum.auto()
    NEGATION = enum.auto()
    POSTFIX_NEGATION = enum.auto()
    DONTCARE = enum.auto()
    WAIVER = enum.auto()
    ANY = enum.auto()
    REMOVE = enum.auto()
    REQUEST = enum.auto()
    CONFIRM = enum.auto()
    AUXILIARY = enum.auto()
    SEARCH = enum.auto()
    DESIRE = enum.auto()
    NAME_CUE = enum.auto()
    SHOW = enum.auto()
    RESULT = enum.auto()
    IMMEDIATE = enum.auto()
    SEVERAL = enum.auto()
    EVERYTHING = enum.auto()
    PREVIOUS = enum.auto()
    LAST = enum.auto()
    PLURAL_REFERENCE = enum.auto()
    COMPARE = enum.auto()
    SORT = enum.auto()
    DESCENDING = enum.auto()
    ASCENDING = enum.auto()
    APPROXIMATE = enum.auto()
    RANGE_START = enum.auto()
    RANGE_END = enum.auto()
    LIMIT = enum.auto()
    MINIMUM = enum.auto()
    RATE = enum.auto()
    FREE = enum.auto()
    CONJUNCTION = enum.auto()
    OR = enum.auto()
    AND = enum.auto()
    DETERMINER = enum.auto()
    POSSESSIVE = enum.auto()
    SUBJECT = enum.auto()
    KIND = enum.auto()
    PREPOSITION = enum.auto()
    ATTRIBUTE_CUE = enum.auto()
    FUNCTION = enum.auto()
    NEUTRAL = enum.auto()
    DESCRIPTIVE = enum.auto()
    ENTITY = enum.auto()
    ENTITY_NOUN = enum.auto()
    FALLBACK = enum.auto()
    THAN = enum.auto()
    CURRENT = enum.auto()
    INVENTORY = enum.auto()
    COMPOUND_HEAD = enum.auto()
    CIRCUMSTANCE = enum.auto()
    ANAPHOR = enum.auto()


class Degree(enum.StrEnum):
    """The degree of an adjective: "cheap", "cheaper" or "cheapest"."""

    # Phrases are in lower case, so these values equal none.
    POSITIVE, COMPARATIVE, SUPERLATIVE = "POSITIVE", "COMPARATIVE", "SUPERLATIVE"


class Adjective(NamedTuple):
    """A gradable adjective. `directions` tells for each concept whether it means more of it."""

    directions: Mapping[str, bool]
    degree: Degree

    def invert(self) -> Adjective:
        """Return the antonym, as "less" makes of "expensive"."""
        return self._replace(directions={key: not value for key, value in self.directions.items()})


class Comparator(NamedTuple):
    """An operator, and the concept that its operand belongs to, if the phrase implies one."""

    operator: str
    concept: str = ""


class Concept(NamedTuple):
    """The column types and the phrases of an attribute such as a price."""

    types: tuple[str, ...] = ()
    dimensions: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    nouns: tuple[str, ...] = ()
    verbs: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()


@attrs.define
class Keyword:
    """Every domain-independent meaning of one phrase."""

    tags: set[Tag] = attrs.Factory(set)
    adjective: Adjective | None = None
    prefix: Comparator | None = None
    postfix: Comparator | None = None
    roles: tuple[str, ...] = ()
    unit: str = ""
    implied_number: tuple[str, float] | None = None


def split_phrases(text: str) -> tuple[str, ...]:
    """Return the comma-separated phrases of `text`, with single spaces between their words."""
    return tuple(" ".join(phrase.split()) for phrase in text.split(","))


def _read_data(name: str) -> dict[str, Any]:
    path = importlib.resources.files("dlx_chat.nlu.english") / "data" / f"{name}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


_SEMANTICS = _read_data("semantics")


def iter_section(name: str) -> Iterator[tuple[str, Any]]:
    """Yield each phrase of the table `name` of `data/semantics.toml`, with its value."""
    for phrases, value in _SEMANTICS[name].items():
        yield from ((phrase, value) for phrase in split_phrases(phrases))


VALUE_SYNONYMS, ENTITY_SYNONYMS, VALUE_CLASSES = (
    [split_phrases(group) for group in _SEMANTICS[name]]
    for name in ("value_synonyms", "entity_synonyms", "value_classes")
)
DIMENSION_CONCEPTS = {key: split_phrases(text) for key, text in iter_section("dimension_concepts")}
CONCEPTS = {
    name: Concept(**{key: split_phrases(text) for key, text in table.items()})
    for name, table in _SEMANTICS["concepts"].items()
}


def _iter_adjective_forms(base: str, concepts: str) -> Iterator[tuple[str, Adjective]]:
    """Yield the forms of the adjective `base`, including unattested ones, which do no harm."""
    directions = {concept[1:]: concept[0] == "+" for concept in split_phrases(concepts)}
    yield base, Adjective(directions, Degree.POSITIVE)
    stem = re.sub(r"y$", "i", re.sub(r"^([^aeiou]+[aeiou])([dgnt])$", r"\1\2\2", base))
    irregular = _SEMANTICS["irregular_adjectives"].get(base, ",")
    degrees = {
        Degree.COMPARATIVE: ("er", "more", "less"),
        Degree.SUPERLATIVE: ("est", "most", "least"),
    }
    for form, degree in zip(split_phrases(irregular), degrees, strict=True):
        adjective, (suffix, more, less) = Adjective(directions, degree), degrees[degree]
        yield stem.removesuffix("e") + suffix, adjective
        yield f"{more} {base}", adjective
        yield f"{less} {base}", adjective.invert()
        yield from ((variant, adjective) for variant in form.split("/") if variant)
    yield f"too {base}", Adjective(directions, Degree.COMPARATIVE).invert()


def _build_keywords() -> dict[str, Keyword]:
    keywords: dict[str, Keyword] = defaultdict(Keyword)
    for tag, phrases in _read_data("keywords").items():
        for phrase in split_phrases(phrases):
            keywords[phrase].tags.add(Tag[tag.upper()])
    for base, concepts in iter_section("adjectives"):
        for phrase, adjective in _iter_adjective_forms(base, concepts):
            keywords[phrase].adjective = adjective
    for phrase, value in iter_section("prefix_comparators"):
        keywords[phrase].prefix = Comparator(*value.split())
    for phrase, value in iter_section("postfix_comparators"):
        keywords[phrase].postfix = Comparator(*value.split())
    for phrase, value in iter_section("roles"):
        keywords[phrase].roles = split_phrases(value)
    for phrase, (concept, number) in iter_section("implied_numbers"):
        keywords[phrase].implied_number = concept, number
    for phrase, unit in (*((name, name) for name in UNITS_BY_NAME), *iter_section("unit_aliases")):
        if phrase not in ("in", "second", '"'):
            keywords[" ".join(split_words(phrase))].unit = unit
    return dict(keywords)


KEYWORDS = _build_keywords()
KEYWORD_PREFIXES = frozenset(
    phrase[: match.start()] for phrase in KEYWORDS for match in re.finditer(" ", phrase)
)
_CONTENT_TAGS = frozenset(
    (
        Tag.NEUTRAL,
        Tag.DESCRIPTIVE,
        Tag.FREE,
        Tag.RESULT,
        Tag.MINIMUM,
        Tag.COMPOUND_HEAD,
        Tag.ENTITY_NOUN,
    )
)


@functools.lru_cache(maxsize=4096)
def is_function_word(phrase: str) -> bool:
    """Return whether `phrase` has a grammatical or conversational meaning of its own."""
    keyword = KEYWORDS.get(phrase)
    if keyword is None:
        return False
    return bool(keyword.tags - _CONTENT_TAGS or keyword.prefix or keyword.postfix)


_KEYWORD_STEMS = frozenset(
    find_stem(word)
    for word, keyword in KEYWORDS.items()
    if " " not in word and keyword.tags - {Tag.DESCRIPTIVE, Tag.ENTITY_NOUN}
)


@functools.lru_cache(maxsize=4096)
def find_keyword(word: str) -> Keyword | None:
    """Return the meanings of `word`, if any. An inflection, such as "visiting", is neutral."""
    singular = KEYWORDS.get(word.removesuffix("s"))
    if word in KEYWORDS or (singular and Tag.ENTITY_NOUN in singular.tags):
        return KEYWORDS.get(word, singular)
    return Keyword({Tag.NEUTRAL}) if find_stem(word) in _KEYWORD_STEMS else None
