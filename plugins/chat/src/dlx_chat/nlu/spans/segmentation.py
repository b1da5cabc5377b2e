"""Segmentation of text into spans: the longest phrases of the vocabulary and of the domain."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from dlx_chat.nlu.english.literals import find_scalars
from dlx_chat.nlu.english.tokenizer import Boundary, tokenize_text
from dlx_chat.nlu.english.vocabulary import (
    KEYWORD_PREFIXES,
    KEYWORDS,
    Keyword,
    Tag,
    find_keyword,
    is_function_word,
)
from dlx_chat.nlu.index.lexicon import PARTIAL_CONFIDENCE, Entry, Lexicon, Relation
from dlx_chat.nlu.index.schema import Schema
from dlx_chat.nlu.spans.plausibility import is_plausible_value
from dlx_chat.nlu.spans.utterance import NO_KEYWORD, Span, Utterance
from dlx_dialogue import Move

MAX_TEXT_LENGTH = 600  # characters
MAX_TOKENS = 120  # Rules scan a clause once per span, which takes quadratic time.
EXCERPT_LENGTH = 30  # characters of the text beyond those limits that the reply quotes
MAX_NAMES_PER_PREFIX = 10  # for a prefix of several words; one word must be unique

_ATTRIBUTE_WORDS = frozenset(("with", "without", "has", "near", "no"))
_CLAUSE_OPENERS = frozenset(("i", "we", "it", "what", "can", "could", "is", "does", "do", "how"))
_COPULAS = ("is", "of", "be", "=")
_OPERAND_PATTERN = re.compile(r"(to )?[\d$£€¥₹]")
# "Id like" is "I'd like", also in a table with the column `id`.
_CONTRACTION_PATTERN = re.compile(
    r"\b(i)d(?= (?:really )?(?:like|love|prefer|rather|want|be|say)\b)", re.I
)


def segment_utterance(text: str, last_move: Move, schema: Schema, lexicon: Lexicon) -> Utterance:
    """Return `text`, up to `MAX_TEXT_LENGTH` and `MAX_TOKENS`, as an utterance with its spans.

    Args:
        text: the user's utterance.
        last_move: the system act to which `text` responds.
        schema: the domain's schema.
        lexicon: the phrase index of `schema`.
    """
    text = unicodedata.normalize("NFC", text[: MAX_TEXT_LENGTH + EXCERPT_LENGTH])
    text = _CONTRACTION_PATTERN.sub(r"\1'd", text)
    all_tokens = tokenize_text(text)
    # A cut between characters would turn "under 1000" into "under 10".
    tokens = [token for token in all_tokens[:MAX_TOKENS] if token.end <= MAX_TEXT_LENGTH]
    for index, token in enumerate(tokens):
        if token.boundary is Boundary.SENTENCE or not text[token.start : token.end].istitle():
            tokens[index] = token._replace(word=lexicon.correct_keyword(token.word))
    utterance = Utterance(text, tokens, last_move, schema)
    for token in all_tokens[len(tokens) :][:1]:
        utterance.unread_excerpt = f"{text[token.start :][:EXCERPT_LENGTH].strip()}..."
    utterance.spans = _select_spans(_build_candidates(utterance, lexicon))
    clause = 0
    for index, span in enumerate(utterance.spans):
        is_joined = span.phrase == "and" and not _CLAUSE_OPENERS.isdisjoint(
            utterance.words[span.end :][:1]
        )
        clause += bool(span.boundary or is_joined or span.has(Tag.CONJUNCTION, Tag.FALLBACK))
        span.index, span.clause = index, clause
        utterance.clauses.setdefault(clause, []).append(span)
        if span.has(Tag.ENTITY_NOUN) and not span.has(Tag.ENTITY) and not span.values:
            # In "a hotel with a restaurant", the second noun is a condition.
            is_head = _ATTRIBUTE_WORDS.isdisjoint(utterance.words[: span.start][-2:])
            is_entity = is_head and not schema.has_common_entity_type
            span.tags = frozenset((Tag.ENTITY if is_entity else Tag.DESCRIPTIVE,))
    return utterance


def _build_candidates(utterance: Utterance, lexicon: Lexicon) -> Iterable[Span]:
    """Return a span for each word and for each longer match, with overlaps."""
    words, tokens = utterance.words, utterance.tokens
    candidates: dict[tuple[int, int], Span] = {}

    def get_span(start: int, end: int) -> Span:
        if (start, end) not in candidates:
            phrase = " ".join(words[start:end])
            candidates[start, end] = Span(start, end, phrase, boundary=tokens[start].boundary)
        return candidates[start, end]

    for start, end, keyword in _find_keywords(utterance):
        span = get_span(start, end)
        span.keyword, span.tags = keyword, frozenset(keyword.tags)
    for start, end, scalar in find_scalars(words):
        if all(token.boundary is not Boundary.SENTENCE for token in tokens[start + 1 : end]):
            get_span(start, end).scalar = scalar
    matches: dict[Span, dict[Entry, float]] = defaultdict(dict)
    for start, end, entries, confidence in lexicon.find_matches(words):
        is_interrupted = any(token.boundary for token in tokens[start + 1 : end])
        for entry in entries:
            if not is_interrupted or re.search(r"[^\w ]", entry.value):
                matches[get_span(start, end)].setdefault(entry, confidence)
    for span, confidences in matches.items():
        _add_slots(utterance, span, list(confidences))
    slot_spans = [span for span in matches if span.slots]
    for span, confidences in matches.items():
        _add_values(utterance, span, confidences, slot_spans)
    return candidates.values()


def _find_keywords(utterance: Utterance) -> Iterator[tuple[int, int, Keyword]]:
    for start, phrase in enumerate(utterance.words):
        yield start, start + 1, find_keyword(phrase) or NO_KEYWORD
        for end, token in enumerate(utterance.tokens[start + 1 :], start + 2):
            if phrase not in KEYWORD_PREFIXES or token.boundary:
                break
            keyword = KEYWORDS.get(phrase := f"{phrase} {token.word}")
            if keyword and _is_keyword_in_context(utterance, phrase, end):
                yield start, end, keyword


def _is_keyword_in_context(utterance: Utterance, phrase: str, end: int) -> bool:
    """Return False for "and under" in "over 2 and under 5", and "north of" without a number."""
    keyword, following = KEYWORDS[phrase], " ".join(utterance.words[end : end + 2])
    has_operand = bool(_OPERAND_PATTERN.match(following)) and not utterance.tokens[end].boundary
    if Tag.RATE in keyword.tags:  # "Under a year" is a quantity, unlike "20 a year".
        previous = KEYWORDS.get(" ".join(utterance.words[: end - 2][-1:]), NO_KEYWORD)
        return not (previous.prefix or previous.adjective or Tag.THAN in previous.tags)
    if Tag.PLURAL_REFERENCE in keyword.tags and following:  # "the two", but not "the two cheapest"
        return is_function_word(utterance.words[end]) or bool(utterance.tokens[end].boundary)
    if keyword.postfix and phrase.endswith((" more", " less")):  # unlike "no more than"
        return not following or bool(utterance.tokens[end].boundary)
    if keyword.postfix and phrase.startswith(("and ", "or ")):
        return not has_operand
    return has_operand or not (keyword.prefix and phrase.endswith("th of"))


def _add_slots(utterance: Utterance, span: Span, entries: Sequence[Entry]) -> None:
    """Set the slots of `span` from `entries`, in which exact matches precede those by stem."""
    if any(entry.relation is Relation.ENTITY for entry in entries):
        span.tags |= {Tag.ENTITY}
    if entries := [entry for entry in entries if entry.slot and not entry.value]:
        span.relation = entries[0].relation
        if span.is_noun_slot:  # A whole label precedes a part of another.
            span.relation = min(entry.relation for entry in entries)
            span.tags -= {Tag.REMOVE}
            span.scalar = (
                None if span.scalar and span.scalar.kind == "month" else span.scalar
            )  # "APR"
        entries.sort(key=lambda entry: (entry.relation != span.relation, entry.relation))
        span.slots = list(dict.fromkeys(entry.slot for entry in entries))
        is_ambiguous = is_function_word(span.phrase) and not utterance.get_boolean_slot(span)
        if span.is_noun_slot and is_ambiguous:
            span.relation = Relation.VERB  # Labels such as "from" and "make" have other uses.


def _add_values(
    utterance: Utterance, span: Span, confidences: Mapping[Entry, float], slot_spans: Sequence[Span]
) -> None:
    """Set the values of `span` to the best plausible ones among the keys of `confidences`."""
    name_slot, start = utterance.domain.name, span.start
    has_copula = start > 0 and utterance.words[start - 1] in _COPULAS
    ends = (start, start - has_copula)
    adjacent_spans = (other for other in slot_spans if other.end in ends or other.start == span.end)
    adjacent_slots = {slot for other in adjacent_spans for slot in other.slots}
    entries = [entry for entry in confidences if entry.value]
    prefixes = {e for e in entries if e.slot == name_slot and e.relation is Relation.PARTIAL}
    if len(prefixes) > (1 if span.end == start + 1 else MAX_NAMES_PER_PREFIX):
        entries = [entry for entry in entries if entry not in prefixes]

    def compute_rank(entry: Entry) -> tuple[bool, float, bool, Relation]:
        is_partial = entry.relation is Relation.PARTIAL and entry.slot not in adjacent_slots
        return is_partial, -confidences[entry], entry.slot == name_slot, entry.relation

    entries = [e for e in entries if is_plausible_value(utterance, span, e, adjacent_slots)]
    if entries:
        best_rank = min(map(compute_rank, entries))
        span.values = [entry for entry in entries if compute_rank(entry) == best_rank]
        span.confidence = min(-best_rank[1], PARTIAL_CONFIDENCE if best_rank[0] else 1)


def _select_spans(candidates: Iterable[Span]) -> list[Span]:
    """Return disjoint `candidates` that cover the text, the longest and values first."""
    covered: set[int] = set()
    spans = []
    for span in sorted(candidates, key=lambda s: (s.start - s.end, not s.values, s.start)):
        indices = range(span.start, span.end)
        has_meaning = span.tags or span.slots or span.values or span.scalar
        is_candidate = has_meaning or span.keyword is not NO_KEYWORD or len(indices) == 1
        if is_candidate and covered.isdisjoint(indices):
            covered.update(indices)
            spans.append(span)
    return sorted(spans, key=lambda span: span.start)
