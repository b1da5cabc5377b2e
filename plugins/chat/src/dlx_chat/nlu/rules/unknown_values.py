"""Values that the table lacks: unknown words whose context names a slot."""

import itertools
from collections.abc import Iterator

from dlx_chat.nlu.english.spelling import is_common_word, is_dictionary_word
from dlx_chat.nlu.english.vocabulary import Keyword, Tag
from dlx_chat.nlu.index.lexicon import Entry, Relation
from dlx_chat.nlu.index.schema import DEMONYM_PATTERN, Schema
from dlx_chat.nlu.rules.frame import SemanticFrame
from dlx_chat.nlu.rules.unapplied import is_narrative, iter_unknown_runs
from dlx_chat.nlu.rules.values import find_role_slots
from dlx_chat.nlu.spans.utterance import Span, Utterance
from dlx_dialogue import WORD_TYPES, ColumnType

MAX_VALUE_WORDS = 3

_ADJECTIVE_SUFFIXES = ("y", "ous", "ful", "ive", "al", "ic", "ed", "ing", "ble", "less", "est")
_ANSWER_TAGS = (Tag.FUNCTION, Tag.PROPOSAL, Tag.DESIRE, Tag.ACK, Tag.YES, Tag.NO, Tag.CORRECTION)


def mark_unknown_values(utterance: Utterance, _frame: SemanticFrame) -> None:
    """Turn each unknown phrase that has evidence for a slot into a value of that slot."""
    schema = utterance.schema
    for first, last in iter_unknown_runs(utterance):
        previous, following = utterance.get_previous(first), utterance.get_next(last)
        is_participle = last.phrase.endswith("ing") and not utterance.is_capitalized(last)
        is_excluded = first.has(Tag.DESCRIPTIVE) or previous.has(Tag.POSSESSIVE)
        is_long = last.index - first.index >= MAX_VALUE_WORDS
        if is_excluded or is_long or (is_participle and following.has("to")):
            continue
        slots = _iter_candidate_slots(utterance, first, last)
        if slot := next((slot for slot in slots if _is_open(schema, slot)), None):
            # "Royal" in "royal purple" belongs to the unknown value, and abbreviates no other.
            adjective = None if previous.tags or previous.values else previous.keyword.adjective
            is_modifier = adjective and not schema.find_graded_slots(adjective)
            if (is_modifier and following.is_noun_slot) or _is_value_part(previous, slot):
                first = previous
            last = following if _is_value_part(following, slot) else last
            _mark_value(utterance, first, last, slot)
    for first, last in itertools.pairwise(utterance.spans):
        if schema.modifier_slot and _is_compound(utterance, first, last, schema.modifier_slot):
            _mark_value(utterance, first, last, schema.modifier_slot)


def _is_open(schema: Schema, slot: str) -> bool:
    """Return whether `slot` can have further values, unlike a scale or an address."""
    if schema.is_free_text(slot) and slot not in schema.get_slots("creator", "cast", "maker"):
        return False
    return schema.has_type(slot, *WORD_TYPES) and not schema.columns[slot].is_ordered


def _is_value_part(span: Span, slot: str) -> bool:
    return any(entry.slot == slot and entry.relation is Relation.PARTIAL for entry in span.values)


def _is_compound(utterance: Utterance, first: Span, last: Span, slot: str) -> bool:
    """Return whether two known values spell a third of `slot`, as in "South African"."""
    if last.boundary or not first.values or all(entry.slot != slot for entry in last.values):
        return False
    if first.values[0].slot in utterance.schema.get_slots("locality"):
        is_definite = utterance.get_previous(first).phrase == "the"
        return not is_definite and bool(DEMONYM_PATTERN.fullmatch(last.phrase))
    return _is_value_part(first, slot) and first.values[0].value != last.values[0].value


def _mark_value(utterance: Utterance, first: Span, last: Span, slot: str) -> None:
    value = utterance.get_text(first, last)
    if all(known.islower() for known in utterance.schema.values[slot]):
        value = value.lower()
    for span in utterance.spans[first.index + 1 : last.index + 1]:
        span.values, span.tags, span.is_used = (), frozenset((Tag.NEUTRAL,)), True
    first.values, first.keyword = [Entry(Relation.VALUE, slot, value)], Keyword()


def _iter_candidate_slots(utterance: Utterance, first: Span, last: Span) -> Iterator[str]:
    """Yield the slots that the phrase can be a value of, by descending strength of evidence."""
    schema = utterance.schema
    yield from _find_unknown_role_slots(utterance, first, last)
    is_request = not is_narrative(utterance, first)
    is_demonym = any(DEMONYM_PATTERN.fullmatch(span.phrase) for span in (first, last))
    is_modifier = utterance.is_capitalized(first) and utterance.get_previous(first).has("something")
    if schema.modifier_slot and is_request and (is_demonym or is_modifier):
        yield schema.modifier_slot
    following = utterance.get_next(last, "type", "style", Tag.KIND)
    yield from _find_labelled_slots(utterance, first, following)
    stated_slots = {entry.slot for span in utterance.spans for entry in span.values}
    yield from _find_kind_slots(utterance, first, last, stated_slots) if is_request else ()
    if schema.modifier_slot and _is_value_part(following, schema.modifier_slot):
        yield schema.modifier_slot
    for span, get_neighbour in ((first, utterance.get_previous), (last, utterance.get_next)):
        if (link := get_neighbour(span, Tag.DETERMINER)).has(Tag.OR):
            yield from (entry.slot for entry in get_neighbour(link, Tag.DETERMINER).values)
    if is_request and _is_short_answer(utterance, first):
        yield from (slot for slot in utterance.expected_slots[:1] if slot not in stated_slots)
    if is_request and utterance.is_opening and not stated_slots:
        yield from _find_sole_noun_slots(utterance, first, last)


def _find_sole_noun_slots(utterance: Utterance, first: Span, last: Span) -> list[str]:
    """Return the slots for a noun that is the whole request, as in "any kayak tours?"."""
    schema, cue = utterance.schema, utterance.get_previous(first, Tag.DETERMINER)
    for other in (*utterance.spans[: first.index], *utterance.spans[last.index + 1 :]):
        has_content = other.is_used or other.slots or other.is_unknown or other.keyword.adjective
        if (has_content and not other.has(Tag.ENTITY)) or other.has(Tag.NEGATION, Tag.REQUEST):
            return []
    is_proper = utterance.is_capitalized(first)
    is_sought = utterance.has_before(first, Tag.SEARCH) and utterance.get_next(last).has(Tag.ENTITY)
    is_noun = is_dictionary_word(last.phrase) and not last.phrase.endswith(_ADJECTIVE_SUFFIXES)
    if not (is_noun or is_sought or is_proper) or cue.has("for", "to", "by", "in", "on", "of"):
        return []
    types = (ColumnType.SET,) if cue.has("with", "has") else (ColumnType.CATEGORY, ColumnType.SET)
    candidates = (*schema.get_slots("genre", "variety", "cuisine"), *utterance.domain.search)
    slots = (slot for slot in candidates if schema.has_type(slot, *types))
    return sorted(slots, key=lambda slot: any(map(str.islower, schema.values[slot])) == is_proper)


def _find_unknown_role_slots(utterance: Utterance, first: Span, last: Span) -> list[str]:
    """Return the slots that a preposition gives to a proper noun, as in "to Oslo"."""
    schema, slots = utterance.schema, find_role_slots(utterance, first)
    if utterance.is_capitalized(first) or not is_common_word(first.phrase):
        # A place name is no value of a slot of compass directions.
        return [slot for slot in slots if slot not in schema.absent_values]
    previous, following = utterance.get_previous(first), utterance.get_next(last)
    has_object = following.has(Tag.DETERMINER, Tag.POSSESSIVE)
    is_verb = has_object or utterance.get_previous(previous).has(Tag.DESIRE)
    is_route = previous.has("from", "to") or (not previous and following.phrase == "to")
    route_slots = schema.get_slots("origin", "destination")
    return [slot for slot in slots if slot in route_slots and is_route and not is_verb]


def _find_labelled_slots(utterance: Utterance, first: Span, following: Span) -> list[str]:
    """Return the slots that are named next to the phrase: "X cuisine", "the brand is X"."""
    links = (Tag.DETERMINER, "is", "of", "be", "should", "by")
    previous = utterance.get_previous(first, lambda span: span.has(*links) and not span.slots)
    is_plain = is_common_word(first.phrase) and utterance.get_text(first).islower()
    is_compound = is_plain and previous.relation is Relation.NOUN and previous.end == first.start
    is_verb = previous.relation is Relation.VERB and not following.has(Tag.ENTITY)
    is_label = (previous.is_noun_slot or is_verb) and not (previous.is_used or previous.values)
    slots = [
        *(following.slots if following.is_noun_slot and not following.values else ()),
        *(previous.slots if is_label and not is_compound else ()),  # unlike "home ground"
    ]
    # A plain word is no name in "a skin doctor", and no origin after "leaving".
    concepts = ["staff", "creator", "maker"] * is_plain
    concepts += ["origin", "destination"] * (previous.relation is not Relation.LABEL)
    return [slot for slot in slots if slot not in utterance.schema.get_slots(*concepts)]


def _find_kind_slots(
    utterance: Utterance, first: Span, last: Span, stated_slots: set[str]
) -> list[str]:
    """Return the slots for a phrase that names the kind of entity, its maker or its contents."""
    schema, following = utterance.schema, utterance.get_next(last)
    article = utterance.get_previous(first, lambda span: span.values or span.slots)
    verb = utterance.get_previous(article) if article.has(Tag.DETERMINER) else article
    is_head = not following or following.has(Tag.PREPOSITION, Tag.AND) or following.keyword.prefix
    is_proper, is_modifier = utterance.is_capitalized(first), following.has(Tag.ENTITY, Tag.RESULT)
    if is_proper and verb.has(Tag.ATTRIBUTE_CUE) and not verb.has("in", "on", "by", "near"):
        sets = (slot for slot in schema.values if schema.has_type(slot, ColumnType.SET))
        return [s for s in sets if not all(map(str.islower, schema.values[s]))]  # "uses Java"
    if verb.has("with", "has", "have") and not utterance.get_previous(verb).has(Tag.SUBJECT):
        # "With a sauna", but not "nothing with nuts".
        is_object = is_head and article.end == first.start
        is_negated = utterance.has_before(verb, Tag.NEGATION)
        return schema.get_slots("contents") if is_object and not is_negated else []
    is_sought = not verb or verb.has(Tag.DESIRE, Tag.SEARCH, Tag.SHOW, Tag.PROPOSAL)
    is_stock_question = verb.phrase.startswith(("do you ", "got any", "have you", "are there"))
    is_object = is_head and (is_stock_question or (is_sought and article.has("a", "an", "any")))
    is_rare = not is_common_word(last.phrase)
    is_name = utterance.get_text(first)[0].isupper() or not is_dictionary_word(first.phrase)
    is_proper |= is_modifier and is_rare and is_name
    evidence = {
        "cuisine": is_modifier or (is_object and (is_proper or is_rare)),  # "a tapas place"
        "maker": is_proper and (is_object or is_modifier),  # "a Tesla"
        "genre": is_modifier and verb.has(Tag.SEARCH) if is_proper else is_object,  # "a kettle"
        "variety": is_object and (is_proper or is_rare or is_stock_question),  # "any huskies?"
    }
    slots = schema.get_slots(*filter(evidence.get, evidence))
    excluded_slots = stated_slots.intersection(schema.get_slots("genre"))
    return [
        slot for slot in slots if slot in utterance.domain.search and slot not in excluded_slots
    ]


def _is_short_answer(utterance: Utterance, first: Span) -> bool:
    previous = utterance.get_previous(first, Tag.DETERMINER)
    is_fragment = all(s.is_unknown or s.has(*_ANSWER_TAGS) for s in utterance.get_clause(first))
    return is_fragment and not previous.has("with", "for", "has", "have")
