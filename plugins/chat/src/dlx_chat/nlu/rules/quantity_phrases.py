"""Chunking of a scalar with its unit, comparator and slot mention into a quantity phrase."""

import re
from collections.abc import Iterator, Sequence

import attrs

from dlx_chat.nlu.english.literals import Scalar
from dlx_chat.nlu.english.tokenizer import parse_ordinal
from dlx_chat.nlu.english.vocabulary import (
    KEYWORDS,
    Adjective,
    Comparator,
    Degree,
    Tag,
    iter_section,
)
from dlx_chat.nlu.index.measures import convert_scalar
from dlx_chat.nlu.spans.utterance import NO_KEYWORD, Span, Utterance
from dlx_dialogue import ColumnType, find_unit

DISTANT_COMPARATORS = dict(iter_section("distant_comparators"))
MEASURE_ADJECTIVES = dict(iter_section("measure_adjectives"))


@attrs.define
class QuantityPhrase:
    """A phrase such as "under £20", "2 or 3 bedrooms" or "no later than 9".

    Attributes:
        scalars: the operand, the two ends of a range, or the alternatives.
        operator: a constraint's operator, `~` for "about", `..` for a range, `?` for an unknown
            comparison, or "" for none.
        concept: the concept that the comparator implies, if any.
        adjective: the adjective of "cheaper than 20", where `operator` is in its direction.
        noun: the span that the number counts or measures, as "stars" in "4 stars", if any.
        antecedent: the first span of the operand, if the phrase has a pronoun instead.
    """

    first: Span
    last: Span
    scalars: list[Scalar]
    operator: str = ""
    concept: str = ""
    adjective: Adjective | None = None
    noun: Span = attrs.Factory(Span)
    antecedent: Span = attrs.Factory(Span)

    @property
    def is_bare(self) -> bool:
        """Whether the operand is a number without a unit."""
        return self.scalars[0].kind == "number" and not self.scalars[0].unit

    def set_comparator(self, comparator: Comparator) -> None:
        self.operator, self.concept = comparator.operator, comparator.concept or self.concept


def iter_quantity_phrases(utterance: Utterance) -> Iterator[QuantityPhrase]:
    """Yield the quantity phrases of `utterance` from left to right. The caller marks each used."""
    previous_phrase = None
    for span in utterance.spans:
        scalar = _get_scalar(utterance, span)
        if scalar is None or span.is_used:
            continue
        phrase = QuantityPhrase(span, span, [scalar])
        if _is_currency(previous := utterance.get_previous(span)) and not previous.is_used:
            phrase.first, phrase.scalars[0] = previous, scalar._replace(unit=previous.keyword.unit)
        _read_leading_noun(utterance, phrase)
        _read_suffixes(utterance, phrase)
        while _read_next_operand(utterance, phrase):
            _read_suffixes(utterance, phrase)
        _share_context(phrase, utterance.get_text(phrase.first, phrase.last))
        _resolve_anaphor(utterance, phrase)
        _read_prefix(utterance, phrase)
        _read_postfix(utterance, phrase)
        _read_distant_comparator(utterance, phrase)
        if span.phrase != "one" or _is_numeral_one(utterance, phrase):
            if previous_phrase and _shares_comparator(utterance, previous_phrase, phrase):
                phrase.operator = previous_phrase.operator
            previous_phrase = phrase
            yield phrase


def _read_leading_noun(utterance: Utterance, phrase: QuantityPhrase) -> None:
    """Extend `phrase` over a noun after its comparator: "above floor 8", "a top price of 20"."""
    noun = utterance.get_previous(phrase.first, _is_prefix_filler)
    cue = utterance.get_previous(noun, "the")
    is_governed = (cue.keyword.prefix or cue.has(Tag.THAN, Tag.RANGE_START)) and not cue.is_used
    if is_governed and utterance.has_numeric_noun(noun) and not noun.is_used:
        phrase.first = phrase.noun = noun


def _resolve_anaphor(utterance: Utterance, phrase: QuantityPhrase) -> None:
    """Move `phrase` to a later bound that refers to it: "I earn 50k and want more (than that)"."""
    for span in utterance.spans[phrase.last.index + 1 :]:
        if span.scalar and span.phrase != "one":
            return
        previous, last = utterance.get_previous(span), utterance.get_next(span)
        last = last if last.has("day", "date", "time") else span
        has_postfix = utterance.get_next(last).phrase.startswith("or")
        is_operand = previous.keyword.prefix or previous.has(Tag.THAN) or has_postfix
        if _is_relative_to(utterance, phrase, span):
            phrase.operator, phrase.adjective = ">", span.keyword.adjective
        elif not (is_operand and span.has("that", "then", "this")):
            continue
        for other in utterance.get_clause(phrase.first):
            other.is_used |= other.is_unknown
        utterance.mark_used(phrase.first, phrase.last)
        phrase.antecedent, phrase.first, phrase.last = phrase.first, span, last
        return


def _is_relative_to(utterance: Utterance, phrase: QuantityPhrase, span: Span) -> bool:
    """Return whether `span` is a comparative, and `phrase` the status quo that it refers to."""
    adjective = span.keyword.adjective
    if not adjective or adjective.degree is not Degree.COMPARATIVE:
        return False
    cue = next((s for s in utterance.spans[: span.index] if s.has(Tag.DESIRE, Tag.SEARCH)), Span())
    if cue.index < phrase.last.index:
        return False
    following = utterance.get_next(span)
    slots = utterance.schema.find_graded_slots(adjective)
    is_fit = not slots or any(convert_scalar(phrase.scalars[0], s, utterance.schema) for s in slots)
    is_stated = (
        utterance.has_before(phrase.first, Tag.SUBJECT)
        and not utterance.get_previous(phrase.first).keyword.prefix
    )
    return is_fit and is_stated and not (following.has(Tag.THAN) or following.slots)


def _shares_comparator(utterance: Utterance, first: QuantityPhrase, second: QuantityPhrase) -> bool:
    """Return whether "at least" covers both counts, as in "at least 3 rooms and 2 baths"."""
    link = utterance.get_previous(second.first)
    is_conjunct = link.phrase == "and" and link.index == first.last.index + 1
    has_nouns = first.noun.is_noun_slot and second.noun.is_noun_slot
    return is_conjunct and has_nouns and first.first.phrase == "at least" and not second.operator


def _get_scalar(utterance: Utterance, span: Span) -> Scalar | None:
    if span.values or not span:
        return None
    if span.scalar:
        is_code = utterance.is_attached(span) and not utterance.get_previous(span).keyword.prefix
        return None if is_code else span.scalar
    previous, following = utterance.get_previous(span), utterance.get_next(span)
    if span.has("a", "an") and following.keyword.unit:
        comparator = utterance.get_next(following, "or").keyword
        has_prefix = previous.has("than") or previous.keyword.prefix
        is_operand = has_prefix or comparator.postfix or comparator.adjective
        return Scalar("number", 1, 1) if is_operand else None  # "under a mile"
    if ordinal := parse_ordinal(span.phrase):
        if utterance.has_numeric_noun(following):  # "the third floor"
            return Scalar("number", ordinal, ordinal)
        return Scalar("day", text=str(ordinal)) if span.phrase[0].isdigit() else None
    return None


def _is_currency(span: Span) -> bool:
    return bool(span.keyword.unit) and find_unit(span.keyword.unit).is_currency


def _is_numeral_one(utterance: Utterance, phrase: QuantityPhrase) -> bool:
    """Return whether "one" is a numeral ("one star") and not a pronoun ("one leaving at 9")."""
    previous = utterance.get_previous(phrase.first)
    is_pronoun = previous.has("the", "that", "this", "which", "another") or (
        previous.keyword.adjective or parse_ordinal(previous.phrase)
    )
    is_counted = phrase.noun.is_noun_slot or phrase.noun.has("person", "adult")
    if is_counted or phrase.scalars[0].unit or len(phrase.scalars) > 1:
        return not is_pronoun and not utterance.get_boolean_slot(phrase.noun)
    is_answer = len(utterance.words) <= 2 and bool(utterance.asked_slots) and not is_pronoun
    is_party = previous.has("for") and not utterance.get_next(phrase.last)
    is_answer |= is_party and bool(utterance.schema.get_slots("capacity"))
    is_operand = phrase.first.phrase != "one" and phrase.operator != "~" and not phrase.concept
    return is_answer or (is_operand and not utterance.get_next(phrase.last).phrase.startswith("of"))


def _read_suffixes(utterance: Utterance, phrase: QuantityPhrase) -> None:
    """Extend `phrase` over a unit, a counted noun and a rate, with a comparator between them."""
    while (span := utterance.get_next(phrase.last)) and phrase.scalars[-1].kind == "number":
        scalar, following = phrase.scalars[-1], utterance.get_next(span)
        starts_operand = following.scalar and len(span.phrase) == 1 and _is_currency(span)
        if span.keyword.unit and not starts_operand and (not scalar.unit or _is_currency(span)):
            phrase.scalars[-1] = scalar._replace(unit=span.keyword.unit)
            phrase.noun = span if span.slots and not phrase.noun else phrase.noun
        elif span.slots and not span.values and _is_counted_noun(utterance, phrase, span):
            phrase.noun = span
        elif span.has("of", "to", "for", "on", "in") and _measures_slot(
            utterance, phrase, following
        ):
            span = phrase.noun = following  # "16 GB of memory", "an hour to cook"
        elif span.phrase in MEASURE_ADJECTIVES and (scalar.unit or following.has("", "and")):
            phrase.concept = phrase.concept or MEASURE_ADJECTIVES[span.phrase]
        elif not phrase.noun and _has_infix(utterance, span) and _read_postfix(utterance, phrase):
            continue
        elif not span.has(Tag.RATE):
            break
        phrase.last = span


def _has_infix(utterance: Utterance, span: Span) -> bool:
    """Return whether `span` can be a comparator before a noun or a unit: "4 or more stars"."""
    head = utterance.get_next(span, "more", "fewer", "less")
    return (
        bool(head.slots or head.keyword.unit or head.phrase in MEASURE_ADJECTIVES)
        and not utterance.get_next(head).scalar
    )


def _measures_slot(utterance: Utterance, phrase: QuantityPhrase, span: Span) -> bool:
    """Return whether `span` names a numeric slot that fits `phrase` and has no own number."""
    following = utterance.get_next(span, lambda other: other.keyword.prefix)
    slots = (slot for slot in span.slots if utterance.schema.has_type(slot, ColumnType.NUMBER))
    is_fit = any(convert_scalar(phrase.scalars[-1], slot, utterance.schema) for slot in slots)
    is_open = not phrase.noun or bool(phrase.noun.keyword.unit)
    has_operand = following.scalar or _is_currency(following) or following.has(Tag.RANGE_START)
    return is_fit and is_open and not (span.values or has_operand or span.has(Tag.ENTITY))


def _is_counted_noun(utterance: Utterance, phrase: QuantityPhrase, span: Span) -> bool:
    """Return whether `span` belongs to the number before it, and not to one after it."""
    if not any(utterance.schema.get_range(slot) for slot in span.slots):
        return False
    noun = phrase.noun
    if noun and set(noun.slots).isdisjoint(span.slots) and not noun.keyword.unit:
        return False
    if not span.is_noun_slot:
        return not re.search("(ing|[^e]ed)$", span.phrase) and not span.has(
            Tag.FUNCTION, Tag.MINIMUM
        )
    # In "price under 20 stars over 3", each noun precedes its number.
    following = utterance.get_next(span, lambda s: s.keyword.prefix or s.has("of", "is"))
    previous = utterance.get_previous(phrase.first, lambda s: s.keyword.prefix or s.has("of", "is"))
    has_own_slot = previous.is_noun_slot and not previous.is_used
    return not (following.scalar and (has_own_slot or _is_currency(phrase.first)))


def _read_next_operand(utterance: Utterance, phrase: QuantityPhrase) -> bool:
    """Extend `phrase` over the end of a range or an alternative, and return whether it did."""
    index = phrase.last.index + 1
    following = [*utterance.spans[index : index + 4], Span(), Span(), Span()]
    link = following.pop(0)
    if link.scalar and link.boundary and link.scalar.kind == "number" and following[0].has(Tag.OR):
        following, link = [link, *following], following[0]  # "2, 3 or 4"
    operand = following[0] if _is_currency(link) else link
    is_same_kind = operand.scalar and operand.scalar.kind == phrase.scalars[0].kind
    is_dash = is_same_kind and re.search("[-\u2013]", utterance.get_gap(link))
    following[:0] = [link] if is_dash else []  # "May 3 - May 9"
    previous = utterance.get_previous(phrase.first, "the")
    is_limit = link.clause > phrase.last.clause and link.keyword.prefix  # "2 kg, up to 50"
    is_between = link.has("and") and previous.has("between")
    is_range = is_dash or is_between or (link.has(Tag.RANGE_END) and not is_limit)
    if phrase.operator == ".." or not (is_range or link.has(Tag.OR, "maybe", "possibly")):
        return False
    unit = following[0].keyword.unit if _is_currency(following[0]) else ""
    operand = following[bool(unit) or following[0].has("the", "in", "on", "at")]
    if (scalar := _get_scalar(utterance, operand)) is None:
        return False
    noun = phrase.noun
    if noun and not is_range and utterance.get_next(operand).slots not in ((), noun.slots):
        return False
    phrase.scalars.append(scalar._replace(unit=unit or scalar.unit))
    phrase.last, phrase.operator = operand, ".." if is_range else phrase.operator
    phrase.concept = "time" if link.has("until", "till", "til") else phrase.concept
    if is_range and previous.has(Tag.RANGE_START):
        phrase.first = previous
    return True


def _share_context(phrase: QuantityPhrase, text: str) -> None:
    """Give each operand the unit, scale, month or half of the day that only another states."""
    final = phrase.scalars[-1]
    if final.scale == 1:  # "ten to fifteen thousand"
        final = final._replace(
            scale=1000 if "thousand" in text else 100 if "hundred" in text else 1
        )
    unit = next((scalar.unit for scalar in reversed(phrase.scalars) if scalar.unit), "")
    for index, scalar in enumerate(phrase.scalars):
        if scalar.kind == "number" and scalar.scale == 1 and scalar.low * final.scale <= final.low:
            scalar = scalar._replace(low=scalar.low * final.scale, high=scalar.high * final.scale)
        if final.kind == "time" and scalar.kind in ("number", "hour") and scalar.low == scalar.high:
            minutes = scalar.low * (60 if scalar.kind == "number" else 1)
            minutes += 720 * (minutes + 720 <= final.low)
            scalar = Scalar("time", minutes, minutes)
        elif _is_day_of_month(scalar) and (month := _find_month(phrase.scalars)):
            scalar = Scalar("day", text=f"{scalar.text or int(scalar.low)} {month}")
        phrase.scalars[index] = scalar._replace(unit=scalar.unit or unit)


def _is_day_of_month(scalar: Scalar) -> bool:
    return scalar.text.isdigit() or (scalar.kind == "number" and 1 <= scalar.low <= 31)


def _find_month(scalars: Sequence[Scalar]) -> str:
    """Return the month name in `scalars`, with its year if stated, or else ""."""
    words = next((scalar.text.split() for scalar in scalars if " " in scalar.text), [])
    return " ".join(word for word in words if len(word) > 2)


def _is_prefix_filler(span: Span) -> bool:
    is_article = span.has("the", "a", "an", "of", "is", "be", "like", "say", "just")
    return is_article or (span.has(Tag.APPROXIMATE) and not span.keyword.prefix)


def _read_prefix(utterance: Utterance, phrase: QuantityPhrase) -> None:
    """Extend `phrase` over a preceding "under", "cheaper than" or "about"."""
    adjacent = utterance.get_previous(phrase.first)
    span = utterance.get_previous(phrase.first, _is_prefix_filler)
    if phrase.operator or span.is_used:
        return
    if span.has(Tag.THAN):
        operator, span = ">" if span.phrase == "than" else ">=", utterance.get_previous(span)
        if span.slots and not span.keyword.adjective:  # "more stars than 3"
            phrase.noun, span = phrase.noun or span, utterance.get_previous(span)
        phrase.first, phrase.adjective = span or phrase.first, span.keyword.adjective
        phrase.operator = operator if phrase.adjective else "?"
    elif comparator := span.keyword.prefix:
        # "After" is no comparator in "I am after a 2 bedroom flat".
        # Nor is "by" in "reduced by 30%".
        if not (comparator.concept and (adjacent.has("a", "an") or phrase.scalars[0].unit == "%")):
            phrase.first = span
            phrase.set_comparator(comparator)
    elif span.slots and (comparator := KEYWORDS.get(span.phrase.split()[-1], NO_KEYWORD).prefix):
        phrase.set_comparator(comparator)  # A label such as "available from" ends in a comparator.
    elif adjacent.has(Tag.APPROXIMATE):
        phrase.first, phrase.operator = adjacent, "~"


def _read_distant_comparator(utterance: Utterance, phrase: QuantityPhrase) -> None:
    """Read the bound in "80 is the most I can spend" and "the minimum I would accept is 4"."""
    clause = utterance.get_clause(phrase.first)
    if phrase.operator or sum(bool(span.scalar) for span in clause) > 1:
        return
    for span in clause:
        following, adjective = utterance.get_next(span), span.keyword.adjective
        operator = DISTANT_COMPARATORS.get(span.phrase)
        is_limit = adjective and utterance.get_previous(span).has("no") and not following
        if span.is_used or (span.has(Degree.SUPERLATIVE) and following.slots):
            continue
        if operator:
            phrase.operator, span.is_used = operator, True
        elif span.is_complaint and span.index > phrase.last.index + 1:
            # The complaint in "40 is too much" also negates this bound.
            phrase.operator, phrase.adjective = "<=", adjective
        elif is_limit or (span.has(Degree.SUPERLATIVE) and following.has("i", "we")):
            # "5 and no bigger", "the latest I can leave is 9"
            phrase.operator, phrase.adjective, span.is_used = "<=", adjective, True


def _read_postfix(utterance: Utterance, phrase: QuantityPhrase) -> bool:
    """Extend `phrase` over "or less" or a similar phrase, and return whether it did."""
    head = utterance.get_next(phrase.last)  # as in "a 2 hour session or longer"
    has_head = head.has(Tag.ENTITY, Tag.NEUTRAL) and utterance.get_next(head).phrase.startswith(
        "or"
    )
    index = phrase.last.index + 1 + (has_head and not head.values)
    span, following, operand = [*utterance.spans[index : index + 3], Span(), Span(), Span()][:3]
    has_operand = following.clause == span.clause and (following.scalar or _is_currency(following))
    if has_operand and span.keyword.prefix:
        return False  # The comparator precedes the next number.
    is_implied = phrase.operator == ">=" and (
        phrase.first.phrase == "from" or phrase.first is phrase.last
    )
    is_open = phrase.operator in ("", "~") or is_implied
    adjective = following.keyword.adjective
    if span.keyword.postfix and is_open and (not span.boundary or not utterance.get_next(span)):
        if span.has("plus") and following.clause == span.clause and not _has_infix(utterance, span):
            return False
        phrase.last = span
        phrase.set_comparator(span.keyword.postfix)
    elif span.has("or", "and") and adjective and adjective.degree is Degree.COMPARATIVE and is_open:
        if operand.phrase == "than" or (span.phrase == "and" and operand.slots):
            return False
        phrase.last, phrase.operator, phrase.adjective = following, ">=", adjective
    elif span.has(Tag.APPROXIMATE) and span.phrase.startswith(("or ", "ish", "give")) and is_open:
        phrase.last, phrase.operator = span, "~"
    else:
        return False
    return True
