"""Sort keys and relative requests, from gradable adjectives and from "sort by"."""

from collections.abc import Iterator

from dlx_chat.nlu.english.vocabulary import Adjective, Degree, Tag
from dlx_chat.nlu.index.lexicon import Relation
from dlx_chat.nlu.rules.frame import SemanticFrame
from dlx_chat.nlu.rules.scope import Polarity, find_polarity
from dlx_chat.nlu.rules.unapplied import is_narrative
from dlx_chat.nlu.spans.utterance import Span, Utterance, has_any
from dlx_dialogue import ColumnType, Constraint, Operator, Reference, SortKey

_PHRASE_OPENERS = (Tag.AND, Tag.PREPOSITION)


def read_orderings(utterance: Utterance, frame: SemanticFrame) -> None:
    """Add to `frame` what the unused adjectives and sort phrases of `utterance` request."""
    has_superlative = has_any(utterance.spans, Degree.SUPERLATIVE)
    for span in (s for s in utterance.spans if s.has(Tag.SORT, "by") and not s.is_used):
        noun = utterance.get_next(span)
        is_scalar = noun.is_noun_slot and utterance.schema.get_range(noun.slots[0])
        if span.has(Tag.SORT) or (is_scalar and not (noun.is_used or has_superlative)):
            _read_sort_phrase(utterance, span, frame)
    # In "a small one, the cheapest", the superlative is the primary key.
    for span in sorted(utterance.spans, key=lambda span: not span.has(Degree.SUPERLATIVE)):
        if (adjective := span.keyword.adjective) and not span.is_used:
            is_other_use = utterance.get_boolean_slot(span) or _compares_with_value(utterance, span)
            if not (is_other_use or utterance.get_next(span).has("enough")):
                _read_adjective(utterance, span, adjective, frame)


def _compares_with_value(utterance: Utterance, span: Span) -> bool:
    """Return whether `span` makes a bound of a value on a scale, as in "medium or larger"."""
    previous, following = utterance.get_previous(span), utterance.get_next(span)
    operands = [
        *(utterance.get_previous(previous).values if previous.phrase == "or" else ()),
        *(utterance.get_next(following).values if following.has(Tag.THAN) else ()),
    ]
    columns = (utterance.schema.columns.get(entry.slot) for entry in operands)
    return not span.values and any(column and column.is_ordered for column in columns)


def _read_sort_phrase(utterance: Utterance, span: Span, frame: SemanticFrame) -> None:
    following = utterance.spans[span.index + 1 :]
    mention = utterance.get_next(span, lambda other: not other.slots or other.is_used)
    if not mention or utterance.get_previous(mention).keyword.adjective:
        return
    slot = utterance.schema.sort_by_precision(mention.slots)[0]
    is_descending = slot in utterance.schema.get_slots("rating")
    for other in following:
        adjective = other.keyword.adjective
        direction = utterance.schema.find_direction(adjective, slot) if adjective else None
        if other.has(Tag.DESCENDING, Tag.ASCENDING) or direction is not None:
            is_descending, other.is_used = bool(direction) or other.has(Tag.DESCENDING), True
            break
    frame.sort.append(SortKey(slot, is_descending))
    span.is_used = mention.is_used = True


def _find_modified_slot(utterance: Utterance, span: Span, adjective: Adjective) -> tuple[Span, str]:
    """Return the slot mention that `span` modifies, as in "low price", and its slot or ""."""
    schema, is_superlative = utterance.schema, span.has(Degree.SUPERLATIVE)
    head = utterance.get_next(span, Tag.KIND, "possible", "available", "to", "the")
    subject = utterance.get_previous(span, _is_copula)
    mentions = [s for s in (head, subject) if not s.is_used or (s is head and is_superlative)]
    if is_superlative or "departure" in adjective.directions:
        mentions += _iter_distant_mentions(utterance, span, adjective)
    mentions = [mention for mention in mentions if not (mention.values or mention.has(Tag.ENTITY))]
    for mention in sorted(mentions, key=lambda s: len(s.slots) > 1 and not s.is_noun_slot):
        slots = schema.sort_by_precision(mention.slots)
        if span.has("most", "fewest", "more", "fewer") and mention.phrase.endswith("s"):
            slots.sort(key=lambda slot: slot in schema.get_slots("money"))  # "most bids"
        for slot in (slot for slot in slots if not schema.has_type(slot, ColumnType.BOOLEAN)):
            if schema.find_direction(adjective, slot) is not None:
                return mention, slot
    return Span(), ""


def _is_copula(span: Span) -> bool:
    return span.has(Tag.FUNCTION, Tag.DESIRE, Tag.NEGATION) and not span.has(*_PHRASE_OPENERS)


def _iter_distant_mentions(
    utterance: Utterance, span: Span, adjective: Adjective
) -> Iterator[Span]:
    """Yield the verb of "the quickest dish to prepare" or of "gets into Rome earliest"."""
    graded_slots = set(utterance.schema.find_graded_slots(adjective))
    for other in sorted(utterance.spans, key=lambda s: abs(s.index - span.index)):
        cue = utterance.get_previous(other)
        is_fit = graded_slots.intersection(other.slots) if graded_slots else not cue.has("its")
        # A verb that gave a place its role can still take an adverb of time, if it has no time.
        scalars = (s.scalar for s in utterance.iter_neighbours(other, 1) if s.scalar)
        has_time = any(scalar.kind in ("time", "hour", "number") for scalar in scalars)
        is_verb = "departure" in adjective.directions and other.clause == span.clause
        is_free = not other.is_used or (is_verb and not has_time)
        if is_free and other.relation is not Relation.QUESTION and (is_fit or cue.has("by", "for")):
            yield other


def _read_adjective(
    utterance: Utterance, span: Span, adjective: Adjective, frame: SemanticFrame
) -> None:
    schema, following = utterance.schema, utterance.get_next(span)
    mention, slot = _find_modified_slot(utterance, span, adjective)
    is_question, is_positive = utterance.get_previous(span).has("how"), span.has(Degree.POSITIVE)
    if span.values and not is_question and (not slot or span.all_slots.intersection(mention.slots)):
        return
    # "Good", "near" and "quick" have other uses.
    is_ambiguous = is_positive and span.tags - {Tag.DESCRIPTIVE} and not is_question
    if not slot and (is_ambiguous or span.has(Tag.FUNCTION) or span.slots):
        return
    slots = schema.find_graded_slots(adjective)
    if "any" in adjective.directions and "rating" not in adjective.directions:
        slots = [] if is_positive and following.is_unknown else slots  # "low upkeep"
        is_temporal = "time" in adjective.directions  # "Fewer" says nothing about a time.
        excluded_slots = () if is_temporal else schema.get_slots("time", "date")
        asked_slots = [s for s in utterance.expected_slots if s not in excluded_slots]
        slots += (s for s in asked_slots if schema.find_direction(adjective, s) is not None)
    slots += schema.get_slots("price") if span.phrase == "too much" else ()
    # "The latest on Monday" cannot order by the day.
    fixed_slots = {c.constraint.slot for c in frame.conditions if c.constraint.operator == "="}
    slot = slot or min(slots, key=fixed_slots.__contains__, default="")
    span.is_used, span.values = True, ()
    if not slot:
        _report_adjective(utterance, span, adjective, frame)
        return
    mention.is_used = True
    if is_question and not following.phrase.startswith("can"):
        frame.requested_slots.append(slot)
        return
    polarity = find_polarity(utterance, span)
    is_inverted = polarity is Polarity.NEGATED and not span.is_complaint
    key = SortKey(slot, bool(schema.find_direction(adjective, slot)) ^ is_inverted)
    if polarity is Polarity.WAIVED:
        frame.add_constraint(Constraint(slot, "any"), span)
    elif is_inverted and span.has(Degree.SUPERLATIVE):
        # "Not the cheapest" does not ask for the most expensive.
        frame.add_unapplied(utterance, utterance.get_previous(span, "the") or span, span)
    elif is_positive and utterance.has_before(span, Tag.CONFIRM):
        frame.requested_slots.append(slot)
    elif adjective.degree is Degree.COMPARATIVE and polarity is Polarity.POSITIVE:
        _read_comparative(utterance, mention if mention.index > span.index else span, key, frame)
    elif span.is_complaint and schema.has_type(slot, ColumnType.CATEGORY):
        excluded_value = schema.columns[slot].values[0 if key.descending else -1]
        frame.add_constraint(Constraint(slot, "!=", excluded_value), span)  # "not too hard"
    elif not (is_positive and is_narrative(utterance, span)):
        frame.sort.append(key)


def _report_adjective(
    utterance: Utterance, span: Span, adjective: Adjective, frame: SemanticFrame
) -> None:
    """Report an adjective that no column grades, with the noun that it modifies."""
    previous, following = utterance.get_previous(span), utterance.get_next(span)
    is_criterion = span.has(Degree.SUPERLATIVE) and (not previous or previous.has("the", "your"))
    if "rating" in adjective.directions and not (is_criterion or previous.has("or")):
        return  # "A good one" is no condition.
    if not is_narrative(utterance, span) and find_polarity(utterance, span) is not Polarity.WAIVED:
        frame.add_unapplied(utterance, span, following if following.is_unknown else span)


def _read_comparative(utterance: Utterance, span: Span, key: SortKey, frame: SemanticFrame) -> None:
    """Compare with the entity that "than" names, or else with the one under discussion."""
    domain, column = utterance.domain, utterance.schema.columns[key.slot]
    than = utterance.get_next(span, Tag.RESULT, Tag.ENTITY)
    standard = utterance.get_next(than, lambda other: other.phrase == "the" and not other.values)
    names = [entry.value for entry in standard.values if entry.slot == domain.name]
    is_choice = any(s.phrase.startswith("which") for s in utterance.get_clause(span)[:2])
    if than.phrase == "than" and len(names) == 1:
        standard.is_used = True
        if values := column.get_values(domain.columns[domain.name].index(names[0])):
            operator: Operator = ">" if key.descending else "<"
            frame.add_constraint(Constraint(key.slot, operator, values[0]), span, standard)
        else:
            frame.add_unapplied(utterance, span, standard)
    elif is_choice and Tag.SEARCH not in utterance.tags:  # "Which is cheaper?"
        frame.sort.append(key)
        if not frame.references and not any(s.values for s in utterance.spans):
            frame.references.append(Reference("all"))
    elif utterance.last_move.row is not None:
        frame.relative.append(key)
    elif column.type is ColumnType.CATEGORY:
        frame.add_constraint(Constraint(key.slot, "=", column.values[-key.descending]), span)
    else:
        frame.sort.append(key)
