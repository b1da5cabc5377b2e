"""An utterance as a sequence of spans, each with every meaning that its phrase can have."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import attrs

from dlx_chat.nlu.english.literals import Scalar
from dlx_chat.nlu.english.tokenizer import Boundary, Token
from dlx_chat.nlu.english.vocabulary import Degree, Keyword, Tag
from dlx_chat.nlu.index.lexicon import Entry, Relation
from dlx_chat.nlu.index.schema import Schema
from dlx_dialogue import ColumnType, Move

NO_KEYWORD = Keyword()
_NO_TAGS: frozenset[Tag] = frozenset()
_QUESTION_TYPES = ("request", "confirm", "select")


@attrs.define(eq=False)
class Span:
    """The tokens `start` to `end` of an utterance, and their meanings.

    Attributes:
        phrase: the words, joined by spaces.
        slots: the slots that the phrase can denote, in order of preference.
        relation: how it denotes `slots`.
        values: the values that it can denote.
        index: its position in `Utterance.spans`, or -1 for the empty span beyond either end.
        is_used: whether a rule has accounted for it.
    """

    start: int = -1
    end: int = -1
    phrase: str = ""
    keyword: Keyword = NO_KEYWORD
    tags: frozenset[Tag] = _NO_TAGS
    slots: Sequence[str] = ()
    relation: Relation | None = None
    values: Sequence[Entry] = ()
    scalar: Scalar | None = None
    confidence: float = 1.0
    index: int = -1
    clause: int = -1
    boundary: Boundary = Boundary.SENTENCE
    is_used: bool = False

    def __bool__(self) -> bool:
        return self.index >= 0

    def has(self, *classes: Tag | Degree | str) -> bool:
        """Return whether any of `classes` is a tag of the span, its degree or its phrase."""
        if self.phrase in classes or not self.tags.isdisjoint(classes):
            return True
        return self.keyword.adjective is not None and self.keyword.adjective.degree in classes

    @property
    def is_unknown(self) -> bool:
        """Whether the span is a content word that neither the vocabulary nor the domain has."""
        if self.slots or self.values or self.scalar or self.index < 0:
            return False
        return self.tags == {Tag.DESCRIPTIVE} if self.tags else self.keyword is NO_KEYWORD

    @property
    def all_slots(self) -> set[str]:
        """The slots of `values`, or else `slots`."""
        return {entry.slot for entry in self.values} or set(self.slots)

    @property
    def is_complaint(self) -> bool:
        """Whether the span is a predicate such as "too late" or "not enough"."""
        return self.keyword.adjective is not None and self.phrase.startswith(("too ", "not "))

    @property
    def is_noun_slot(self) -> bool:
        """Whether the span names a slot, as opposed to implying it by a verb or a question."""
        return self.relation in (Relation.LABEL, Relation.NOUN)


type Pattern = Tag | Degree | str | Callable[[Span], object]
"""An argument of `Span.has`, or a predicate."""


def has_any(spans: Iterable[Span], *classes: Tag | Degree | str) -> bool:
    """Return whether any of `spans` has any of `classes`."""
    return any(span.has(*classes) for span in spans)


def _find_span(spans: Iterator[Span], skipped: Sequence[Pattern]) -> Span:
    for span in spans:
        for pattern in skipped:
            if pattern(span) if callable(pattern) else span.has(pattern):
                break
        else:
            return span
    return Span()


class Utterance:
    """The `tokens` of `text`, which responds to the system act `last_move`, and their spans.

    Attributes:
        is_opening: whether it responds to the greeting.
        asked_slots: the slots that the system asked about.
        expected_slots: `asked_slots`, or else those that the system suggested changing.
        spans: disjoint spans that cover `tokens`, which `segment_utterance` sets.
        clauses: by clause index, its spans.
        unread_excerpt: the start of the text beyond the limits on length, if there is any.
    """

    def __init__(self, text: str, tokens: Sequence[Token], last_move: Move, schema: Schema) -> None:
        self.text, self.tokens, self.last_move = text, tokens, last_move
        self.schema, self.domain = schema, schema.domain
        self.is_opening = last_move.act.type == "hello"
        self.words = [token.word for token in tokens]
        self.spans: list[Span] = []
        self.clauses: dict[int, list[Span]] = {}
        self.unread_excerpt = ""
        slots = (
            str(item.slot) for item in last_move.act.items if last_move.act.type in _QUESTION_TYPES
        )
        self.asked_slots = [slot for slot in dict.fromkeys(slots) if slot in self.domain.columns]
        relaxations = (c.slot for r in last_move.relaxations[:1] for c in r.constraints)
        self.expected_slots = self.asked_slots or list(relaxations)

    @functools.cached_property
    def tags(self) -> frozenset[Tag]:
        """The tags of all spans."""
        return _NO_TAGS.union(*(span.tags for span in self.spans))

    def get_text(self, first: Span, last: Span | None = None) -> str:
        """Return the original text from `first` to `last`, or of `first` alone."""
        return self.text[self.tokens[first.start].start : self.tokens[(last or first).end - 1].end]

    def get_gap(self, span: Span) -> str:
        """Return the text between `span` and the token before it."""
        return self.text[self.tokens[span.start - 1].end : self.tokens[span.start].start]

    def is_capitalized(self, span: Span) -> bool:
        """Return whether `span` has a capital that neither its position nor the style explains."""
        is_initial = span.boundary is Boundary.SENTENCE
        return self.get_text(span)[0].isupper() and not is_initial and not self.text.isupper()

    def get_sentence_end(self, span: Span) -> str:
        """Return the punctuation mark that ends the sentence of `span`, or "" if it has none."""
        match = re.search(r"[!?]|\.(?!\w)", self.text[self.tokens[span.start].start :])
        return match[0] if match else ""

    def is_attached(self, span: Span) -> bool:
        """Return whether `span` directly follows a letter, as the number in "PS5" does."""
        offset = self.tokens[span.start].start
        return self.text[offset - 1 : offset].isalpha()

    def iter_neighbours(self, span: Span, step: int) -> Iterator[Span]:
        """Yield the spans of the clause of `span` that follow it (`step` 1) or precede it (-1)."""
        clause = self.get_clause(span)
        offset = span.index - clause[0].index if clause else 0
        return iter(clause[offset + 1 :]) if step > 0 else reversed(clause[:offset])

    def get_previous(self, span: Span, *skipped: Pattern) -> Span:
        """Return the nearest earlier span in the clause not in `skipped`, or an empty span."""
        return _find_span(self.iter_neighbours(span, -1), skipped)

    def get_next(self, span: Span, *skipped: Pattern) -> Span:
        """Return the nearest later span in the clause not in `skipped`, or an empty span."""
        return _find_span(self.iter_neighbours(span, 1), skipped)

    def get_clause(self, span: Span, offset: int = 0) -> Sequence[Span]:
        """Return the spans of the clause that contains `span`, or of the one `offset` later."""
        return self.clauses.get(span.clause + offset, ())

    def has_before(self, span: Span, *classes: Tag | str) -> bool:
        """Return whether an earlier span in the clause of `span` has any of `classes`."""
        return has_any(self.iter_neighbours(span, -1), *classes)

    def get_boolean_slot(self, span: Span) -> str | None:
        """Return the Boolean slot that `span` names, if any."""
        slots = span.slots[:1] if span.is_noun_slot and not span.values else ()
        return next((s for s in slots if self.schema.has_type(s, ColumnType.BOOLEAN)), None)

    def has_concept(self, span: Span, *concepts: str) -> bool:
        """Return whether `span` can denote a slot, or a value of one, with any of `concepts`."""
        return not span.all_slots.isdisjoint(self.schema.get_slots(*concepts))

    def has_numeric_noun(self, span: Span) -> bool:
        """Return whether `span` names a column of numbers."""
        return span.is_noun_slot and self.schema.has_type(span.slots[0], ColumnType.NUMBER)

    def mark_used(self, first: Span, last: Span | None = None) -> None:
        """Mark the spans from `first` to `last`, or `first` alone, as accounted for."""
        for span in self.spans[first.index : (last or first).index + 1] if first else ():
            span.is_used = True
