"""Attachment of a quantity phrase to the slot that it constrains."""

from collections.abc import Iterator

import attrs

from dlx_chat.nlu.english.spelling import find_stem
from dlx_chat.nlu.english.vocabulary import Degree, Tag
from dlx_chat.nlu.index.measures import convert_scalar
from dlx_chat.nlu.index.schema import YEARS
from dlx_chat.nlu.rules.quantity_phrases import QuantityPhrase
from dlx_chat.nlu.spans.utterance import Span, Utterance, has_any
from dlx_dialogue import ColumnType, find_unit

MAGNITUDE_FACTOR = 3  # by which a number can lie outside the range of a slot that is not named
MAX_PARTY_SIZE = 12  # "For 4" counts people, and "for 40" is a price.


def select_slot(
    utterance: Utterance, phrase: QuantityPhrase, previous_slot: str | None
) -> str | None:
    """Return the slot of `phrase` by the strongest evidence, or None if there is no safe choice.

    The evidence is, in order: the counted noun, a governing slot mention, the comparator, and the
    context. A slot is a candidate only if its type and unit fit.

    Args:
        utterance: the utterance that contains `phrase`.
        phrase: the quantity phrase.
        previous_slot: the slot of the preceding quantity phrase, if any.
    """
    schema = utterance.schema
    slots = [s for s in schema.columns if all(convert_scalar(x, s, schema) for x in phrase.scalars)]
    if any(scalar.kind == "number" and scalar.low < scalar.high for scalar in phrase.scalars):
        slots = [slot for slot in slots if _is_temporal(utterance, slot)]  # "the 90s"
    if phrase.noun.slots and (phrase.is_bare or not phrase.noun.keyword.unit):
        slots = [slot for slot in phrase.noun.slots if slot in slots]
        if _counts_payers(utterance, phrase):
            slots = [slot for slot in slots if slot not in schema.get_slots("price")]
        return min(slots, key=lambda slot: schema.get_unit(slot).is_currency, default=None)
    if phrase.is_bare and _is_code_or_count(utterance, phrase):
        return None
    if phrase.is_bare and phrase.concept == "time":
        slots = [slot for slot in slots if _is_temporal(utterance, slot)]
    mention = _find_slot_mention(utterance, phrase)
    if phrase.antecedent and not mention:
        mention = _find_slot_mention(utterance, attrs.evolve(phrase, first=phrase.antecedent))
    plausible_slots = [slot for slot in slots if _has_magnitude(utterance, phrase, slot)]
    # A mention binds an implausible number too, unless a superlative also claims the mention.
    is_binding = (mention.is_noun_slot or not phrase.is_bare) and not utterance.get_previous(
        mention
    ).has(Degree.SUPERLATIVE)
    for candidates in (plausible_slots, slots * is_binding):
        for slot in (slot for slot in mention.slots if slot in candidates):
            mention.is_used = True
            return slot
    if phrase.adjective and "any" not in phrase.adjective.directions:
        slots = [slot for slot in schema.find_graded_slots(phrase.adjective) if slot in slots]
        return max(slots, key=plausible_slots.__contains__, default=None)
    # A bare number below every value of a slot belongs to another whose range has it, if any.
    gaps = {slot: _compare_with_range(utterance, phrase, slot) for slot in plausible_slots}
    if phrase.is_bare and not phrase.last.has(Tag.RATE) and 0 in gaps.values():
        plausible_slots = [slot for slot in plausible_slots if gaps[slot] >= 0]
    if phrase.is_bare or plausible_slots:
        slots = [s for s in slots if s in plausible_slots or s in utterance.expected_slots]
    for slot in _iter_preferred_slots(utterance, phrase, previous_slot):
        if slot in slots:
            return slot
    return _select_remaining_slot(utterance, phrase, plausible_slots or slots)


def _counts_payers(utterance: Utterance, phrase: QuantityPhrase) -> bool:
    """Return whether the noun only qualifies a price, as "2 adults" does `adult_price`."""
    words = utterance.schema.label_words[phrase.noun.slots[0]]
    is_qualifier = find_stem(phrase.noun.phrase) in map(find_stem, words[:-1])
    return phrase.is_bare and not phrase.operator and is_qualifier


def _is_code_or_count(utterance: Utterance, phrase: QuantityPhrase) -> bool:
    """Return whether the number belongs to a noun that is no numeric slot: "2 adults", "id 7"."""
    previous, following = utterance.get_previous(phrase.first), utterance.get_next(phrase.last)
    if previous.is_noun_slot and not (previous.is_used or phrase.operator):
        is_numeric = any(utterance.schema.get_range(slot) for slot in previous.slots)
        if not is_numeric and not utterance.get_boolean_slot(previous):
            return True
    is_plural = following.phrase.endswith("s") and following.has(Tag.NEUTRAL, Tag.ENTITY)
    is_noun = following.is_unknown or is_plural or following.has("people", "person", "night")
    is_verb = following.phrase.endswith(("ing", "ed", "ly")) or bool(following.slots)
    return is_noun and not is_verb and phrase.scalars[0].low not in YEARS


def _is_temporal(utterance: Utterance, slot: str) -> bool:
    return slot in utterance.schema.get_slots("time", "date", "year")


def _find_slot_mention(utterance: Utterance, phrase: QuantityPhrase) -> Span:
    """Return the slot mention that governs `phrase`, as "leaving" in "leaving Rome after 9"."""
    for span in utterance.iter_neighbours(phrase.first, -1):
        if any(utterance.schema.get_range(slot) for slot in span.slots) and not span.values:
            is_conjunct = utterance.get_previous(phrase.first).has(Tag.AND)
            is_counted = utterance.get_previous(span).scalar and span.is_used
            if is_counted or (span.is_used and not is_conjunct and span.is_noun_slot):
                break
            if any(
                convert_scalar(phrase.scalars[0], slot, utterance.schema) for slot in span.slots
            ):
                return span
        is_other_number = span.scalar and span.scalar.kind == "number" and span.phrase != "one"
        is_capacity = utterance.has_concept(utterance.get_previous(span), "capacity")
        is_purpose = span.phrase == "for" and phrase.is_bare and not is_capacity
        is_conjunction = span.has(Tag.AND) and phrase.scalars[0].kind == "number"
        if is_other_number or is_purpose or is_conjunction:
            break
    # "Price: under 20", "a 9 am departure" and "under 20 in price".
    if not utterance.get_previous(phrase.first) and phrase.first.index:
        topic = utterance.spans[phrase.first.index - 1]
        if topic.is_noun_slot and not topic.is_used:
            return topic
    following = utterance.get_next(phrase.last, "in", "for", "on", "the")
    return following if following.is_noun_slot and not utterance.get_next(following) else Span()


def _has_magnitude(utterance: Utterance, phrase: QuantityPhrase, slot: str) -> bool:
    """Return whether the numbers of `phrase` are near the range of `slot`."""
    schema, bounds = utterance.schema, utterance.schema.get_range(slot)
    intervals = convert_scalar(phrase.scalars[-1], slot, schema)
    if not bounds or not intervals or not schema.has_type(slot, ColumnType.NUMBER):
        return bool(intervals)
    number = intervals[0][0]
    if slot in schema.get_slots("year"):
        return number in YEARS or (phrase.concept == "time" and number > 0)
    factor = MAGNITUDE_FACTOR ** (1 + (slot in schema.get_slots("price", "salary")))
    return min(bounds[0] / factor, bounds[0] * factor) <= number <= max(bounds[1] * factor, 0)


def _compare_with_range(utterance: Utterance, phrase: QuantityPhrase, slot: str) -> int:
    """Return -1, 0 or 1 if the number of `phrase` is below, in or above the range of `slot`."""
    low, high = utterance.schema.get_range(slot) or (0, 0)
    number = phrase.scalars[-1].low
    is_number = utterance.schema.has_type(slot, ColumnType.NUMBER)
    return (number > high) - (number < low) if is_number else 1


def _iter_preferred_slots(
    utterance: Utterance, phrase: QuantityPhrase, previous_slot: str | None
) -> Iterator[str]:
    """Yield the slots that the comparator and the context suggest, the most likely first."""
    schema, scalar = utterance.schema, phrase.scalars[0]
    previous = utterance.get_previous(phrase.first)
    # "Under 2000" is a price before it is a year, and "from 2000" is a year first.
    is_year = phrase.is_bare and scalar.scale == 1 and scalar.low in YEARS
    is_budget = phrase.operator in ("<", "<=", "~") and not phrase.concept
    if is_year and ("year" in phrase.adjective.directions if phrase.adjective else not is_budget):
        yield from schema.get_slots("year", "date")
    if phrase.adjective:
        yield from schema.find_graded_slots(phrase.adjective)
    if phrase.concept != "time":
        yield from schema.get_slots(phrase.concept)
    if previous_slot and _is_second_bound(utterance, phrase, previous_slot):
        yield previous_slot
    # In "at least 3 and at most 5 rooms", the second bound names the slot of both.
    links: tuple[Tag | str, ...] = (Tag.AND, Tag.NEGATION, Tag.THAN, "but", *Degree)
    later_spans = utterance.spans[phrase.last.index + 1 :]
    bound = next((s for s in later_spans if not (s.has(*links) or s.keyword.prefix)), Span())
    is_conjunct = phrase.is_bare and phrase.last.scalar and has_any(later_spans[:1], "and", "but")
    if is_conjunct and bound.scalar and bound.scalar.low > scalar.low:
        slots = utterance.get_next(bound).slots
        yield from (slot for slot in slots if not _compare_with_range(utterance, phrase, slot))
    yield from utterance.expected_slots
    if phrase.is_bare and previous.phrase == "for" and scalar.low <= MAX_PARTY_SIZE:
        yield from schema.get_slots("capacity")
        if not phrase.operator:
            return
    if previous.has(Tag.PROPOSAL):
        yield from (str(item.slot) for item in utterance.last_move.act.items)
    if not phrase.is_bare or phrase.concept == "time" or previous.phrase == "at":
        yield from schema.get_slots("arrival") if phrase.first.phrase == "by" else ()
        yield from schema.get_slots("departure", "time")
    is_offered = previous.has(Tag.LIMIT, Tag.PROPOSAL, "for", "have", "got")
    if not phrase.is_bare or phrase.operator or is_offered:
        yield from schema.get_slots("price", "salary")
    if is_year:
        yield from schema.get_slots("year", "date")


def _is_second_bound(utterance: Utterance, phrase: QuantityPhrase, slot: str) -> bool:
    """Return whether `phrase` continues a bound on `slot`, as in "over 20 but under 50"."""
    links = (Tag.AND, Tag.CONJUNCTION, Tag.OR, Tag.NEGATION)
    earlier_spans = reversed(utterance.spans[: phrase.first.index])
    previous = next((span for span in earlier_spans if not span.has(*links)), Span())
    if not phrase.operator or not previous.is_used or previous.values:
        return False
    if not phrase.is_bare or _is_temporal(utterance, slot):
        return not phrase.is_bare or phrase.concept == "time"
    # In "4 stars and under 50", the number does not fit the slot of the first bound.
    low, high = utterance.schema.get_range(slot) or (0, 0)
    return low / 2 <= phrase.scalars[0].low <= 1.5 * high and bool(
        previous.scalar or previous.keyword.unit
    )


def _select_remaining_slot(
    utterance: Utterance, phrase: QuantityPhrase, slots: list[str]
) -> str | None:
    """Return the only one of `slots` that can take `phrase`, or the first for a time or a date."""
    schema, scalar = utterance.schema, phrase.scalars[0]
    if scalar.kind != "number":
        return next(iter(slots), None)
    if phrase.is_bare:
        numbers = [slot for slot in slots if not schema.has_type(slot, ColumnType.TIME)]
        has_cue = phrase.operator or scalar.scale > 1
        slots = (numbers or slots * (phrase.operator in ("..", "~"))) if has_cue else []
        slots = [
            slot for slot in slots if not _compare_with_range(utterance, phrase, slot)
        ] or slots
    else:
        symbol = find_unit(scalar.unit).symbol
        slots = [slot for slot in slots if schema.columns[slot].unit == symbol] or slots
    return slots[0] if len(slots) == 1 else None
