"""Whether a phrase that equals a value or a name also denotes it, as "a" and "Up" seldom do."""

from dlx_chat.nlu.english.spelling import find_stem, is_common_word
from dlx_chat.nlu.english.vocabulary import Tag, find_keyword, is_function_word
from dlx_chat.nlu.index.lexicon import Entry, Relation
from dlx_chat.nlu.spans.utterance import NO_KEYWORD, Span, Utterance

_WORDS_BEFORE_NAME = ("about", "called", "named", "of", "titled")
_WORDS_BEFORE_PLACE = ("in", "near", "around", "to", "from", "with")


def is_plausible_value(utterance: Utterance, span: Span, entry: Entry, labels: set[str]) -> bool:
    """Return whether `span` can denote `entry`.

    Args:
        utterance: the utterance, whose spans are not yet selected.
        span: a candidate span that matches `entry`.
        entry: a value or an entity name.
        labels: the slots that are mentioned next to `span`.
    """
    words, is_labelled = utterance.words[span.start : span.end], entry.slot in labels
    is_short = len(span.phrase) < 3 or span.phrase.replace(".", "").isdigit()
    is_ambiguous = is_short or all(map(is_function_word, words))
    if entry.slot == utterance.domain.name:
        has_cue = is_labelled or _get_previous_word(utterance, span) in _WORDS_BEFORE_NAME
        return _is_plausible_name(
            utterance, span, entry, has_cue=has_cue, is_ambiguous=is_ambiguous
        )
    if span.has(Tag.ENTITY):
        return entry.relation is Relation.VALUE and len(utterance.schema.values[entry.slot]) > 1
    if entry.relation is Relation.PARTIAL and (span.slots or _ends_proper_name(utterance, span)):
        return False
    if is_ambiguous and (is_short or entry.relation is not Relation.SYNONYM):
        return _has_value_context(utterance, span, entry, is_labelled=is_labelled)
    return is_labelled or entry.slot in utterance.domain.search or not span.has(Tag.NEUTRAL)


def _get_previous_word(utterance: Utterance, span: Span) -> str:
    return utterance.words[span.start - 1] if span.start else ""


def _ends_proper_name(utterance: Utterance, span: Span) -> bool:
    if span.boundary or not utterance.is_capitalized(span):
        return False
    previous = utterance.tokens[span.start - 1]
    return utterance.text[previous.start].isupper() and not find_keyword(previous.word)


def _has_value_context(
    utterance: Utterance, span: Span, entry: Entry, *, is_labelled: bool
) -> bool:
    """Return whether the context marks a number, a letter or a function word as a value."""
    text, is_expected = utterance.get_text(span), entry.slot in utterance.expected_slots
    is_emphasized = len(text) > 1 and text.isupper() and not utterance.text.isupper()
    if is_emphasized and span.tags == {Tag.FUNCTION}:
        return True  # "US", "IT"
    if span.keyword is NO_KEYWORD or span.keyword.unit:
        is_acronym = text.isupper() or (
            entry.value.isupper() and len(text) > 1 and not span.keyword.unit
        )
        is_code = is_acronym and not span.scalar and not utterance.is_attached(span)
        is_code |= not span.scalar and _get_previous_word(utterance, span) == "or"
        return is_labelled or is_expected or is_code or (" " in span.phrase and not span.scalar)
    is_last = span.end == len(utterance.words) or bool(utterance.tokens[span.end].boundary)
    if span.has(Tag.ANY, Tag.NEGATION, Tag.DETERMINER, Tag.PREPOSITION) and not is_last:
        return is_labelled and text.isupper() and span.start > 0
    if is_labelled or (is_expected and is_last) or " " in span.phrase:
        return True
    if text == entry.value and utterance.is_capitalized(span) and text != "I":
        return True
    # A verb such as "book" is a noun after an article.
    previous_word = _get_previous_word(utterance, span)
    if span.has(Tag.FUNCTION, Tag.RESULT) or (span.keyword.prefix and not is_last):
        return False
    if previous_word in ("a", "an", "with"):
        return is_last or not span.has(Tag.ACK)
    return is_last and previous_word in ("and", "or", "no", "not", "by")


def _is_plausible_name(
    utterance: Utterance, span: Span, entry: Entry, *, has_cue: bool, is_ambiguous: bool
) -> bool:
    words = utterance.words[span.start : span.end]
    is_whole_text = words == utterance.words and not utterance.asked_slots
    is_marked = is_whole_text or (utterance.is_capitalized(span) and len(span.phrase) > 1)
    if is_ambiguous:
        is_verbatim = entry.value.casefold().replace(" ", "") == "".join(words)
        is_cued = has_cue and (len(words) > 1 or span.end == len(utterance.words))
        return is_verbatim and (is_cued or (is_marked and span.tags <= {Tag.FUNCTION}))
    if span.slots or span.scalar or span.has(Tag.ENTITY):
        return entry.relation is Relation.VALUE and has_cue
    if entry.relation is Relation.VALUE:
        return span.keyword is NO_KEYWORD or has_cue or is_marked
    if _starts_other_name(utterance, span):
        return False
    if len(words) > 1:
        return not is_function_word(words[0]) and not is_function_word(words[-1])
    is_place = _get_previous_word(utterance, span) in _WORDS_BEFORE_PLACE
    is_proper = has_cue or is_marked or not is_common_word(span.phrase)
    return is_proper and not is_place and span.keyword is NO_KEYWORD


def _starts_other_name(utterance: Utterance, span: Span) -> bool:
    """Return whether the prefix `span` continues differently, as "Heron" does in "Heron Park"."""
    for token in utterance.tokens[span.end : span.end + 1]:
        is_entity_type = find_stem(token.word) == find_stem(utterance.domain.entity)
        if not (token.boundary or is_entity_type or find_keyword(token.word)):
            return " " not in span.phrase or utterance.text[token.start].isupper()
    return False
