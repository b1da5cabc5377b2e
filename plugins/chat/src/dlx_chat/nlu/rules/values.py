"""Constraints on categories, sets and names: the slot of each value, and how values combine."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, cast

from dlx_chat.nlu.english.tokenizer import Boundary
from dlx_chat.nlu.english.vocabulary import KEYWORDS, Degree, Tag
from dlx_chat.nlu.index.lexicon import Entry, Relation
from dlx_chat.nlu.rules.frame import SemanticFrame
from dlx_chat.nlu.rules.scope import NEGATED_OPERATORS, Polarity, find_polarity
from dlx_chat.nlu.spans.utterance import NO_KEYWORD, Span, Utterance, has_any
from dlx_dialogue import ColumnType, Constraint, Operator, Unapplied

MIN_ENTITY_VALUE_SHARE = 1 / 3


class ValueMention(NamedTuple):
    """A span with its slot. It has several `values` if it abbreviates more than one."""

    span: Span
    slot: str
    values: tuple[str, ...]
    polarity: Polarity


def read_values(utterance: Utterance, frame: SemanticFrame) -> None:
    """Add to `frame` the constraints that the values in `utterance` state."""
    mentions: list[ValueMention] = []
    for span in utterance.spans:
        if not span.values or span.is_used or _is_incidental(utterance, span):
            continue
        slot, *other_slots = _rank_slots(utterance, span, mentions)
        if _is_fallback(utterance, span, [m.span for m in mentions if m.slot == slot]):
            frame.add_unapplied(utterance, span)
            continue
        values = _select_values(utterance, span, slot)
        is_same_slot = mentions and mentions[-1].slot == slot
        if is_same_slot and (scale := _read_range(utterance, mentions[-1], span, values[0])):
            mentions[-1], span.is_used = mentions[-1]._replace(values=tuple(scale)), True
            continue
        polarity = find_polarity(utterance, span)
        if polarity is Polarity.NEGATED and utterance.schema.has_type(slot, ColumnType.BOOLEAN):
            values = tuple(
                value for value in utterance.schema.columns[slot].values if value not in values
            )
            polarity = Polarity.POSITIVE
        if _has_invalid_comparator(utterance, span, slot):
            frame.unapplied.append(
                Unapplied(utterance.get_text(utterance.get_previous(span), span), slot=slot)
            )
        elif operator := _read_comparator(utterance, span, slot, polarity):
            frame.add_constraint(Constraint(slot, operator, values[:1]), span)
        else:
            mentions.append(ValueMention(span, slot, values, polarity))
        for other in other_slots[:1]:
            alternative = Constraint(other, "=", _select_values(utterance, span, other))
            frame.alternatives[Constraint(slot, "=", values)] = alternative
        span.is_used = True
    for slot in dict.fromkeys(mention.slot for mention in mentions):
        _combine_mentions(utterance, [m for m in mentions if m.slot == slot], frame)


def _read_range(utterance: Utterance, start: ValueMention, end: Span, value: str) -> Sequence[str]:
    """Return the values of "Monday to Friday", where the span `end` denotes `value`, if any."""
    column, link = utterance.schema.columns.get(start.slot), utterance.spans[end.index - 1]
    is_dash = link is start.span and "-" in utterance.get_gap(end)
    has_link = link.has(Tag.RANGE_END) or _follows_between(utterance, link)
    is_range = is_dash or (has_link and end.index == start.span.index + 2)
    if not (is_range and column and column.is_ordered):
        return ()
    low, high = (column.parse_number(each) or 0 for each in (start.values[0], value))
    return tuple(each for each in column.values if low <= (column.parse_number(each) or 0) <= high)


def _is_fallback(utterance: Utterance, span: Span, earlier: Sequence[Span]) -> bool:
    """Return whether `span` is only a second choice, as in "red, and if not, blue"."""
    cues = utterance.spans[earlier[-1].index : span.index + 4] if earlier else ()
    is_first_choice = bool(earlier) and not utterance.has_before(earlier[-1], Tag.FALLBACK)
    return is_first_choice and has_any(cues, Tag.FALLBACK)


def _is_incidental(utterance: Utterance, span: Span) -> bool:
    """Return whether `span` is a value only by coincidence, as in "the hotel's address"."""
    following = utterance.get_next(span)
    if span.has(Tag.ENTITY):
        return not _is_contrastive(utterance, span)
    # "A budget room" is cheap, whereas "my budget is 50" names the slot.
    is_label = span.slots and span.values[0].relation is Relation.SYNONYM
    is_modifier = following.values or following.has(Tag.ENTITY, Tag.RESULT) or following.is_unknown
    if is_label and not is_modifier and len(utterance.words) > 2:
        span.values = ()
    return not span.values


def _is_contrastive(utterance: Utterance, span: Span) -> bool:
    """Return whether "a hotel" is a type, in a table of hotels whose types are hotel and hostel."""
    slot, value = span.values[0].slot, span.values[0].value
    for rival in (
        s for s in utterance.spans if slot in s.all_slots and s.values and not s.has(Tag.ENTITY)
    ):
        is_negated = any(find_polarity(utterance, s) is Polarity.NEGATED for s in (span, rival))
        return is_negated or _is_coordinated(
            utterance, *sorted((span, rival), key=lambda s: s.index)
        )
    article = utterance.get_previous(span, lambda s: s.values or s.scalar or s.slots)
    verb = utterance.get_previous(span, Tag.DETERMINER)
    if slot in utterance.asked_slots or slot in utterance.get_next(span).slots:
        return slot in utterance.asked_slots or not article.has("the")
    if article.has("the", "this", "that", "which", "what", Tag.KIND, Tag.ALTERNATIVE):
        return verb.has(Tag.NEGATION)
    has_constraints = any(s.values or s.scalar or s.slots for s in utterance.spans if s is not span)
    # After the first turn, the entity type needs no mention by itself.
    is_answer = not (utterance.is_opening or has_constraints or Tag.SEARCH in utterance.tags)
    if is_answer or verb.has(Tag.NEGATION, Tag.PROPOSAL, "is", "be"):
        return True
    # A table that is named after a value of few rows uses that word for all of them.
    share = utterance.schema.columns[slot].match_value(value).mean().item()
    return has_constraints and share > MIN_ENTITY_VALUE_SHARE


def find_role_slots(utterance: Utterance, span: Span) -> list[str]:
    """Return the slots that the words around `span` assign to it, as "from" does in "from Rome"."""
    schema = utterance.schema
    previous, following = utterance.get_previous(span, Tag.DETERMINER), utterance.get_next(span)
    if following.has("bound") or (previous.has("and") and _follows_between(utterance, previous)):
        return schema.get_slots("destination")
    end = utterance.get_next(following)
    is_route = following.has("to") and (end.values or end.is_unknown)
    is_start = previous.has("for") or not previous.keyword.roles
    if previous.has("between") or (is_route and is_start):
        return schema.get_slots("origin")
    # A phrase such as "gets to" has the roles of its preposition.
    preposition = KEYWORDS.get(previous.phrase.rpartition(" ")[2], NO_KEYWORD)
    slots = schema.get_slots(*(previous.keyword.roles or preposition.roles))
    route_slots = schema.get_slots("origin", "destination")
    for pronoun in (other for other in utterance.spans[span.index :] if other.phrase == "there"):
        verb_slots = [slot for slot in route_slots if slot in utterance.get_previous(pronoun).slots]
        if verb_slots and not previous.has("from", "to"):  # "My hotel is in Rome, so I end there."
            return verb_slots
    if previous.has("in", "at") or (previous.slots and not previous.keyword.roles):
        # "Arriving in Rome", "leaves Rome", "I am in Rome" and "a meeting in Rome".
        verb = utterance.get_previous(span, lambda s: not (s.values or {*route_slots} & {*s.slots}))
        if verb_slots := [slot for slot in route_slots if slot in verb.slots]:
            return verb_slots
        is_present = utterance.has_before(span, "am", "are", "live", "based")
        if schema.get_slots("destination") and not previous.slots:
            return slots + schema.get_slots("origin" if is_present else "destination")
    return slots


def _follows_between(utterance: Utterance, conjunction: Span) -> bool:
    return utterance.get_previous(utterance.get_previous(conjunction)).phrase == "between"


def _rank_slots(utterance: Utterance, span: Span, earlier: Sequence[ValueMention]) -> list[str]:
    """Return the best slots for the value `span`. There are several only if nothing decides."""
    schema = utterance.schema
    slots = list(dict.fromkeys(entry.slot for entry in span.values))
    route_slots = schema.get_slots("origin", "destination")
    if not set(slots).isdisjoint(route_slots):
        # A city that only occurs as an origin can still be requested as a destination.
        slots += [slot for slot in route_slots if slot not in slots]
    if len(slots) == 1:
        return slots
    previous = utterance.get_previous(
        span, lambda s: s.has(Tag.FUNCTION, Tag.NEGATION) and not s.slots and not s.has(Tag.AND)
    )
    following = utterance.get_next(span)
    while following.has(Tag.OR) and (conjunct := utterance.get_next(following)).values:
        following = utterance.get_next(conjunct)  # "a blue or green dial"
    role_slots = find_role_slots(utterance, span)
    if not set(role_slots).isdisjoint(route_slots):
        previous = previous if role_slots[0] in previous.slots else Span()  # "a departure to Rome"
    last = earlier[-1] if earlier else None
    is_conjunct = last is not None and _is_coordinated(utterance, last.span, span)
    taken_slots = {mention.slot for mention in earlier}
    for other in (other for other in utterance.spans[span.index + 1 :] if other.values):
        taken_slots.update(find_role_slots(utterance, other)[:1] or utterance.get_next(other).slots)
        taken_slots.update(other.all_slots if len(other.values) == 1 else ())
    named_slot = _find_named_slot(utterance, span, slots)

    def compute_rank(slot: str) -> tuple[bool, ...]:
        return (
            slot in previous.slots and not previous.is_used and previous.is_noun_slot,
            slot in role_slots[:1] or (slot in role_slots and role_slots[0] not in slots),
            slot in following.slots and following.is_noun_slot,
            slot in previous.slots and not previous.is_used,
            slot == named_slot,
            last is not None and is_conjunct and slot == last.slot,
            slot not in taken_slots,
            slot in utterance.expected_slots,
            any(entry.slot == slot for entry in span.values),
            slot not in schema.get_slots("secondary"),
            slot in utterance.domain.search,
        )

    best_rank = max(map(compute_rank, slots))
    best_slots = [slot for slot in slots if compute_rank(slot) == best_rank]
    is_prefixed = best_slots[0] in previous.slots and not previous.is_used
    mention = previous if is_prefixed else utterance.get_next(span)
    mention.is_used |= best_slots[0] in mention.slots
    # In "Rome Paris", the origin comes first.
    return sorted(best_slots, key=lambda slot: slot not in schema.get_slots("origin"))


def _find_named_slot(utterance: Utterance, span: Span, slots: Sequence[str]) -> str | None:
    """Return the one of `slots` that is named at a distance: "the paint must not be white"."""
    for other in (*reversed(utterance.spans[: span.index]), *utterance.spans[span.index :]):
        is_unique = other.is_noun_slot and {*other.slots} & {*slots} == {other.slots[0]}
        has_value = utterance.get_next(other).values or utterance.get_previous(other).values
        if is_unique and not (other.is_used or has_value):
            return other.slots[0]
    return None


def _select_values(utterance: Utterance, span: Span, slot: str) -> tuple[str, ...]:
    entries: Sequence[Entry] = [e for e in span.values if e.slot == slot] or span.values[:1]
    values = list(dict.fromkeys(entry.value for entry in entries))
    if entries[0].relation is Relation.PARTIAL:
        return tuple(values)
    # Values can differ by punctuation alone, as "A" and "A-" do.
    text = utterance.text.casefold()
    return (max(values, key=lambda value: len(value) * (value.casefold() in text)),)


def _has_invalid_comparator(utterance: Utterance, span: Span, slot: str) -> bool:
    """Return whether `span` is a bound, as in "at least senior", on a slot without an order."""
    column = utterance.schema.columns.get(slot)
    is_bound = utterance.get_previous(span).has(
        "at least", "at most", "above", "below", "than", "minimum"
    )
    return is_bound and column is not None and not column.is_ordered


def _read_comparator(
    utterance: Utterance, span: Span, slot: str, polarity: Polarity
) -> Operator | None:
    """Return the operator of "at least medium" or "moderate or cheaper" on an ordered category."""
    schema = utterance.schema
    if slot not in schema.columns or not schema.columns[slot].is_ordered:
        return None
    first = utterance.get_previous(span, lambda s: s.has(Tag.DETERMINER) or slot in s.slots)
    last = utterance.get_next(span, lambda s: slot in s.slots)
    operator, trigger = "", Span()
    if first.keyword.prefix and first.phrase not in ("within", "from", "exactly"):
        operator, trigger = first.keyword.prefix.operator, first
    elif last.keyword.postfix:
        operator, trigger = last.keyword.postfix.operator, last
    elif first.phrase == "than" or last.phrase == "or":
        trigger = (
            utterance.get_previous(first) if first.phrase == "than" else utterance.get_next(last)
        )
        adjective = trigger.keyword.adjective
        if adjective and adjective.degree is Degree.COMPARATIVE:
            is_more = schema.find_direction(adjective, slot)
            operator = "" if is_more is None else "<>"[is_more] + "=" * (first.phrase != "than")
    if not operator or polarity is Polarity.WAIVED:
        return None
    utterance.mark_used(
        min(trigger, span, key=lambda s: s.index), max(trigger, span, key=lambda s: s.index)
    )
    if polarity is Polarity.NEGATED:
        operator = NEGATED_OPERATORS[operator]
    return cast(Operator, operator)


def _is_coordinated(utterance: Utterance, first: Span, second: Span) -> bool:
    """Return whether the two values form a list, as opposed to one replacing the other."""
    between = utterance.spans[first.index + 1 : second.index]
    if has_any(between, Tag.CORRECTION, Tag.NO):
        return False
    following = utterance.get_next(second, Tag.AUXILIARY, "would", "be")
    is_addition = following.has("too", "also", "as well") or has_any(between, "also")
    if is_addition or has_any(between, Tag.OR):
        return True
    is_new_sentence = any(span.boundary is Boundary.SENTENCE for span in (*between, second))
    has_comma = "," in utterance.get_text(first, second)  # "Rome - Paris" is a route.
    has_link = has_comma or has_any(between, Tag.AND)
    is_bare = all(span.has(Tag.AND, Tag.DETERMINER) or span.is_noun_slot for span in between)
    return bool(has_link) and is_bare and not is_new_sentence


def _combine_mentions(
    utterance: Utterance, mentions: Sequence[ValueMention], frame: SemanticFrame
) -> None:
    """Add the constraints of `mentions`, which have one slot."""
    slot = mentions[0].slot
    is_set = utterance.schema.has_type(slot, ColumnType.SET)
    positives, negatives = (
        [mention for mention in mentions if mention.polarity is polarity]
        for polarity in (Polarity.POSITIVE, Polarity.NEGATED)
    )
    groups: list[list[ValueMention]] = [positives[:1]] if positives else []
    for previous, mention in itertools.pairwise(positives):
        if is_set:
            is_joined = _is_alternative(utterance, previous.span, mention.span)
        else:
            is_name = slot == utterance.domain.name
            is_joined = is_name or _is_coordinated(utterance, previous.span, mention.span)
        groups[-1:] = [[*groups[-1], mention]] if is_joined else [groups[-1], [mention]]
    if is_set:
        # The single values of a set form one conjunction, and each "or" a further constraint.
        singles = [group[0] for group in groups if len(group) == len(group[0].values) == 1]
        groups = [group for group in groups if group[0] not in singles]
        _add_group(singles, "=", frame)
    for group in groups if is_set else groups[-1:]:
        _add_group(group, "=", frame, any_of=is_set)
    for group, later in itertools.pairwise(() if is_set else groups):
        # In "a cheap tent and a cheap cabin", the second value is no correction of the first.
        between = utterance.spans[group[-1].span.index : later[0].span.index]
        is_conjunct = has_any(between, Tag.AND) and not has_any(between, Tag.DESIRE, Tag.SEARCH)
        if is_conjunct and group[-1].span.clause == later[0].span.clause:
            frame.add_unapplied(utterance, group[0].span, group[-1].span)
    negatives = [m for m in negatives if all(m.values != p.values for p in positives)]
    if is_set or not positives:
        _add_group(negatives, "!=", frame)
    if not positives and not negatives:
        frame.add_constraint(Constraint(slot, "any"), mentions[0].span)


def _is_alternative(utterance: Utterance, first: Span, second: Span) -> bool:
    """Return whether "or" joins two elements of a set, also at the end of a list with commas."""
    spans = utterance.spans[first.index + 1 :]
    if has_any(spans[: second.index - first.index - 1], Tag.OR):
        return True
    if " ".join(utterance.words[: first.start]).endswith(("one of", "any of", "either of")):
        return True
    link = next((span for span in spans if not span.values), Span())
    return bool(second.boundary) and second.index == first.index + 1 and link.has(Tag.OR)


def _add_group(
    group: Sequence[ValueMention], operator: Operator, frame: SemanticFrame, *, any_of: bool = False
) -> None:
    if group:
        values = dict.fromkeys(value for mention in group for value in mention.values)
        constraint = Constraint(group[0].slot, operator, values, any_of)
        frame.add_constraint(constraint, group[0].span, group[-1].span)
