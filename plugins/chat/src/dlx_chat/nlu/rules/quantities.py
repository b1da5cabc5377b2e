"""Constraints on numbers, times and dates: the slot of a quantity phrase, and its bounds."""

import itertools
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from dlx_chat.nlu.english import literals
from dlx_chat.nlu.english.literals import Scalar
from dlx_chat.nlu.english.vocabulary import Tag
from dlx_chat.nlu.index.measures import Interval, convert_scalar
from dlx_chat.nlu.rules.attachment import select_slot
from dlx_chat.nlu.rules.frame import SemanticFrame
from dlx_chat.nlu.rules.quantity_phrases import QuantityPhrase, iter_quantity_phrases
from dlx_chat.nlu.rules.scope import NEGATED_OPERATORS, Polarity, find_polarity
from dlx_chat.nlu.rules.unapplied import is_background, is_narrative, is_reason
from dlx_chat.nlu.spans.utterance import Span, Utterance, has_any
from dlx_dialogue import Column, ColumnType, Constraint, Operator, SortKey, find_unit

RELATIVE_TOLERANCE = 0.15  # of "about 20"
TIME_TOLERANCE, DATE_TOLERANCE, YEAR_TOLERANCE = 60, 3, 2  # in minutes, days and years

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def read_quantities(utterance: Utterance, frame: SemanticFrame) -> None:
    """Add a constraint to `frame` for each quantity phrase, or report it as unapplied."""
    previous_slot, capacity_slots = None, utterance.schema.get_slots("capacity")
    for phrase in iter_quantity_phrases(utterance):
        if _is_small_talk(utterance, phrase):
            continue
        polarity = find_polarity(utterance, phrase.first, phrase.last)
        _convert_age_to_year(utterance, phrase)
        slot = select_slot(utterance, phrase, previous_slot)
        constraints = _build_constraints(utterance, phrase, slot, polarity) if slot else []
        for constraint in _expand_opening_time(utterance, phrase, constraints):
            frame.add_constraint(constraint, phrase.first, phrase.last)
        is_minimum = not phrase.operator and [c.operator for c in constraints] == [">="]
        if is_minimum and slot in capacity_slots and utterance.last_move.row is None:
            frame.default_sort.append(SortKey(str(slot)))  # "For 4" prefers the closest fit.
        if not constraints and polarity is not Polarity.WAIVED:
            _report_phrase(utterance, phrase, frame)
        utterance.mark_used(phrase.first, phrase.last)
        previous_slot = slot or previous_slot
    # In "I work until 5, so after 6", the consequence replaces the reason.
    final_clauses = {c.constraint.slot: c.first.clause for c in frame.conditions}
    for condition in [c for c in frame.conditions if is_reason(utterance, c.first)]:
        if condition.first.clause != final_clauses[condition.constraint.slot]:
            frame.conditions.remove(condition)
    for span in utterance.spans:
        is_zero = _is_free_of_charge(utterance, span)
        implied = ("price", 0) if is_zero else span.keyword.implied_number
        if implied and not (span.is_used or span.values or utterance.get_boolean_slot(span)):
            _read_implied_number(utterance, span, implied, frame)


def _expand_opening_time(
    utterance: Utterance, phrase: QuantityPhrase, constraints: list[Constraint]
) -> list[Constraint]:
    """Read "(open) at 17:00" as a time between opening and closing, unlike "opens at 17:00"."""
    schema = utterance.schema
    opening, closing = (
        next((s for s in schema.get_slots(concept) if schema.has_type(s, ColumnType.TIME)), None)
        for concept in ("opening", "closing")
    )
    operators = [constraint.operator for constraint in constraints]
    if not (opening and closing) or operators not in (["="], [">=", "<="]):
        return constraints
    if len(constraints[0].values) > 1 or phrase.operator == "~":
        return constraints
    slot, start, end = constraints[0].slot, constraints[0].values[0], constraints[-1].values[0]
    is_named = slot in utterance.asked_slots or any(slot in s.slots for s in utterance.spans)
    is_open = utterance.get_previous(phrase.first, "at", "in", "the").phrase == "open"
    if slot not in (opening, closing) or (is_named and not is_open):
        return constraints
    if phrase.operator == "..":  # The whole of "from 9 to 5", but any part of "the evening".
        return [Constraint(opening, "<=", start), Constraint(closing, ">=", end)]
    return [Constraint(opening, "<=", end), Constraint(closing, ">", start)]


def _is_small_talk(utterance: Utterance, phrase: QuantityPhrase) -> bool:
    """Return whether `phrase` is the greeting "Morning!" or the "today" of "how are you today?"."""
    span = phrase.first
    # "I finish work at 5, so nothing before 6."
    is_event = is_reason(utterance, span) and utterance.get_previous(span).has("at")
    if is_event or span.has("today", "tonight", "yesterday") or span.phrase.startswith("last "):
        return is_narrative(utterance, span)
    is_alone = len(utterance.get_clause(span)) == 1 and len(utterance.spans) > 1
    is_greeting = span.index == 0 and span.has("morning", "afternoon", "evening")
    is_vague = span.phrase == "couple of" and not phrase.noun and not phrase.scalars[0].unit
    return is_vague or (is_greeting and is_alone and not utterance.asked_slots)


def _report_phrase(utterance: Utterance, phrase: QuantityPhrase, frame: SemanticFrame) -> None:
    following = utterance.get_next(phrase.last)
    is_noun = following.is_unknown or (following.has(Tag.NEUTRAL, "people"))
    if phrase.scalars[0].kind == "number" and is_noun and not phrase.noun:
        phrase.last = following
    # Outside a search, "tomorrow" is small talk.
    is_search = any(s.has(Tag.DESIRE) or s.values for s in utterance.get_clause(phrase.first))
    is_deictic = phrase.scalars[0].kind == "date" and (phrase.first.has("today") or not is_search)
    if phrase.operator or not (is_deictic or is_background(utterance, phrase.first)):
        frame.add_unapplied(utterance, phrase.first, phrase.last)


def _is_free_of_charge(utterance: Utterance, span: Span) -> bool:
    """Return whether `span` is "free" of a price, unlike in "free wifi" and "nut-free"."""
    labels = utterance.schema.label_words.values()
    if not span.has(Tag.FREE) or span.slots or any("free" in words for words in labels):
        return False
    previous, following = utterance.get_previous(span, Tag.FUNCTION), utterance.get_next(span)
    is_element = any(utterance.schema.has_type(e.slot, ColumnType.SET) for e in following.values)
    is_suffix = span.phrase == "free" and utterance.get_previous(span).values
    is_attribute = any(s.is_unknown or utterance.get_boolean_slot(s) for s in (previous, following))
    return not (is_element or is_suffix or is_attribute)


def _read_implied_number(
    utterance: Utterance, span: Span, implied: tuple[str, float], frame: SemanticFrame
) -> None:
    """Constrain a concept to a number, as "direct" and "free" do. `implied` has both."""
    schema, following = utterance.schema, utterance.get_next(span)
    if following.has("me", "us"):
        return
    slots = [slot for slot in schema.get_slots(implied[0]) if schema.get_range(slot)]
    for mention in (utterance.get_next(span, "for"), utterance.get_previous(span, Tag.FUNCTION)):
        if utterance.has_numeric_noun(mention) and utterance.has_concept(mention, "money", "price"):
            slots, mention.is_used = [mention.slots[0]], True  # "free delivery", "free for kids"
    polarity = find_polarity(utterance, span)
    if slots:
        operator = {Polarity.POSITIVE: "=", Polarity.NEGATED: "!="}.get(polarity, "any")
        values = () if operator == "any" else (f"{implied[1]}",)
        frame.add_constraint(Constraint(slots[0], cast(Operator, operator), values), span)
    elif polarity is not Polarity.WAIVED:
        frame.add_unapplied(utterance, span)
    span.is_used = True


def _convert_age_to_year(utterance: Utterance, phrase: QuantityPhrase) -> None:
    """Rewrite "under 5 years old" as a bound on the year, if the table has no column of ages."""
    schema, scalar = utterance.schema, phrase.scalars[0]
    is_age = phrase.concept == "age" or (phrase.adjective and "age" in phrase.adjective.directions)
    if not (is_age and find_unit(scalar.unit).symbol == "years" and not schema.get_slots("age")):
        return
    if phrase.adjective:
        is_older = phrase.adjective.directions.get("age", phrase.adjective.directions.get("any"))
        phrase.operator = phrase.operator if is_older else _MIRRORED[phrase.operator]
    years = [literals.get_today().year - scalar.low for scalar in reversed(phrase.scalars)]
    phrase.scalars = [Scalar("number", year, year) for year in years]
    phrase.operator = _MIRRORED.get(phrase.operator, phrase.operator)
    phrase.concept, phrase.adjective, phrase.noun = "year", None, Span()


def _select_operator(utterance: Utterance, phrase: QuantityPhrase, slot: str) -> str:
    """Return the operator of `phrase` on the scale of `slot`, or "" if it has none."""
    schema = utterance.schema
    if phrase.adjective:
        is_more = schema.find_direction(phrase.adjective, slot)
        return "" if is_more is None else phrase.operator if is_more else _MIRRORED[phrase.operator]
    scalar = phrase.scalars[0]
    is_year = scalar.kind == "number" and slot in schema.get_slots("year", "date")
    is_closed = phrase.operator == ">=" and not phrase.last.keyword.postfix
    if is_year and is_closed and phrase.first.has("from"):
        return "="  # "a film from 1995"
    is_point = len(phrase.scalars) == 1 and scalar.low == scalar.high
    return phrase.operator or (_infer_operator(utterance, phrase, slot) if is_point else "=")


def _infer_operator(utterance: Utterance, phrase: QuantityPhrase, slot: str) -> str:
    """Return the bound that the verb implies, as in "I can spend 20" and "it has to fit 4"."""
    schema, neighbours = utterance.schema, utterance.iter_neighbours(phrase.first, -1)
    preceding = list(itertools.takewhile(lambda span: not span.scalar, neighbours))[:4]
    cues = (*preceding, phrase.noun, *list(utterance.iter_neighbours(phrase.last, 1))[:2])
    preposition = utterance.get_previous(phrase.first, Tag.DETERMINER)
    has_minimum, is_for = has_any(preceding[:2], Tag.MINIMUM), preposition.has("for")
    bound = {"minimum": "<=", "maximum": ">="}.get("".join(schema.label_words[slot][:1]))
    if bound and not {"min", "minimum", "max", "maximum"} & {*utterance.words}:
        return bound  # An age of 8 satisfies a minimum age of at most 8.
    if slot in schema.get_slots("capacity", "stock"):
        is_party = phrase.noun.has("people", "adults", "of us", "guests", "persons")
        is_stock = slot in schema.get_slots("stock")
        return ">=" if has_minimum or is_for or is_party or is_stock else "="
    is_owned = has_any(preceding, "i", "we") and has_any(preceding[:2], "have", "got")
    is_resource = is_owned and not has_any(preceding, "to", "can", "could")
    has_limit = is_resource or has_any(cues, Tag.LIMIT)
    if slot in schema.get_slots("price"):
        is_answer = slot in utterance.expected_slots and not any(s.slots for s in cues)
        return "<=" if has_limit or is_for or is_answer else "="
    if has_minimum and utterance.has_before(phrase.first, Tag.DESIRE):
        return ">="
    has_limit |= preposition.has("in") and schema.get_unit(slot).dimension == "duration"
    is_measure = schema.has_type(slot, ColumnType.NUMBER) and not phrase.is_bare
    return "<=" if has_limit and is_measure and slot not in schema.get_slots("salary") else "="


def _build_constraints(
    utterance: Utterance, phrase: QuantityPhrase, slot: str, polarity: Polarity
) -> list[Constraint]:
    if polarity is Polarity.WAIVED:
        return [Constraint(slot, "any")]
    schema, column = utterance.schema, utterance.schema.columns[slot]
    operator = _select_operator(utterance, phrase, slot)
    intervals = [i for scalar in phrase.scalars for i in convert_scalar(scalar, slot, schema)]
    low, high = min(intervals)[0], max(high for _, high in intervals)
    is_negated = polarity is Polarity.NEGATED
    if operator in NEGATED_OPERATORS:
        if is_negated:  # "Not until 4" includes 4.
            is_until = phrase.first.has(Tag.RANGE_END) and phrase.concept
            operator = ">=" if is_until else NEGATED_OPERATORS[operator]
        bound = low if operator in ("<", ">=") else high
        return [Constraint(slot, cast(Operator, operator), column.format_number(bound))]
    if operator in ("", "?"):
        return []
    if operator == "..":
        if column.type is ColumnType.TIME and intervals[1] < intervals[0]:
            low, high = intervals[0][0], intervals[1][1] + 720  # "from 9 to 5"
        intervals = [(low, high)] if low <= high else []
    elif operator == "~" and low == high:
        tolerance = _find_tolerance(utterance, slot, low)
        intervals = [(max(low - tolerance, min(low, 0)), high + tolerance)]
    return list(_express_intervals(column, intervals, is_negated=is_negated))


def _find_tolerance(utterance: Utterance, slot: str, number: float) -> float:
    if slot in utterance.schema.get_slots("year"):
        return YEAR_TOLERANCE
    tolerances = {ColumnType.TIME: TIME_TOLERANCE, ColumnType.DATE: DATE_TOLERANCE}
    return tolerances.get(utterance.schema.columns[slot].type, RELATIVE_TOLERANCE * abs(number))


def _express_intervals(
    column: Column, intervals: Sequence[Interval], *, is_negated: bool
) -> Iterator[Constraint]:
    """Yield constraints for the union of `intervals`, or for its complement if `is_negated`."""
    slot, numbers = column.name, column.numbers
    if not intervals:
        return
    if all(low == high for low, high in intervals):
        points = [low for low, _ in intervals]
    elif len(intervals) == 1 and not is_negated:
        yield Constraint(slot, ">=", column.format_number(intervals[0][0]))
        yield Constraint(slot, "<=", column.format_number(intervals[0][1]))
        return
    elif len(intervals) == 1 and intervals[0][0] <= np.nanmin(numbers):
        yield Constraint(slot, ">", column.format_number(intervals[0][1]))
        return
    elif len(intervals) == 1 and intervals[0][1] >= np.nanmax(numbers):
        yield Constraint(slot, "<", column.format_number(intervals[0][0]))
        return
    else:
        # A conjunction cannot state a union, so list the values that lie in it.
        mask = np.any([(numbers >= low) & (numbers <= high) for low, high in intervals], axis=0)
        points = np.unique(numbers[mask]).tolist() or [intervals[0][0]]
    yield Constraint(slot, "!=" if is_negated else "=", map(column.format_number, points))
