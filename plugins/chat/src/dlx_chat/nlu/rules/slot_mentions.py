"""Conditions on slots that are mentioned without a value: Booleans, "don't care" and removals."""

from dlx_chat.nlu.english.vocabulary import Tag
from dlx_chat.nlu.index.lexicon import Relation
from dlx_chat.nlu.rules.frame import SemanticFrame
from dlx_chat.nlu.rules.scope import Polarity, find_polarity
from dlx_chat.nlu.spans.utterance import Span, Utterance, has_any
from dlx_dialogue import ColumnType, Constraint, Operator

MAX_LABEL_DISTANCE = 4  # in spans, between a value and the mention of its slot


def read_removals(utterance: Utterance, frame: SemanticFrame) -> None:
    """Read "forget the price" and "drop the north" as the removal of a slot's constraints."""
    for trigger in (span for span in utterance.spans if span.has(Tag.REMOVE) and not span.values):
        if utterance.get_previous(trigger).has(Tag.NEGATION):
            continue
        is_expected = True
        for span in utterance.iter_neighbours(trigger, 1):
            slots = [entry.slot for entry in span.values] or span.slots
            if slots and is_expected:
                frame.removed.append(min(slots, key=lambda s: s not in utterance.domain.search))
                span.is_used, is_expected = True, False
            elif span.has(Tag.AND, Tag.OR):
                is_expected = True
            elif span.scalar or span.keyword.prefix or (slots and slots[0] in frame.removed):
                span.is_used = is_expected or bool(slots)
            elif (
                not span.has(Tag.DETERMINER, Tag.POSSESSIVE, Tag.NEUTRAL) and span.phrase != "about"
            ):
                break


def read_slot_mentions(utterance: Utterance, frame: SemanticFrame) -> None:
    """Add to `frame` the conditions that unused slot mentions state."""
    for span in utterance.spans:
        if not span.slots or span.is_used or span.values:
            continue
        polarity = find_polarity(utterance, span)
        if slot := utterance.get_boolean_slot(span):
            _read_boolean(utterance, span, slot, polarity, frame)
        elif _has_own_value(utterance, span, frame):
            span.is_used = True
        elif _is_dontcare(utterance, span, polarity):
            _read_dontcare(utterance, span, frame)
        elif span.is_noun_slot:
            _read_presence(utterance, span, polarity, frame)
            _read_sameness(utterance, span, frame)


def _is_dontcare(utterance: Utterance, span: Span, polarity: Polarity) -> bool:
    """Return whether `span` is unconstrained, as in "any area" and "the area doesn't matter"."""
    previous = utterance.get_previous(span, Tag.KIND)
    if polarity is not Polarity.POSITIVE:
        return polarity is Polarity.WAIVED and not previous.phrase.endswith("know")
    is_any = previous.has(Tag.ANY) and previous.phrase != "both"
    return is_any and (span.is_noun_slot or span.has(Tag.FUNCTION))


def _read_boolean(
    utterance: Utterance, span: Span, slot: str, polarity: Polarity, frame: SemanticFrame
) -> None:
    span.is_used = True
    # A mention in a later clause overrides, as in "I fear dogs, so no dogs".
    is_consequence = utterance.get_clause(span)[0].phrase == "so" and not any(
        c.constraint.slot == slot and c.first.clause == span.clause for c in frame.conditions
    )
    if slot in frame.constrained_slots and not (is_consequence or Tag.CORRECTION in utterance.tags):
        return
    frame.conditions = [c for c in frame.conditions if c.constraint.slot != slot]
    # "Any dogs" waives the slot, whereas "is there any parking?" asks for it.
    verbs = (other for other in utterance.get_clause(span) if not other.has(Tag.ANY))
    is_question = has_any(verbs, Tag.CONFIRM, Tag.AUXILIARY, Tag.SEARCH)
    following = utterance.get_next(span)
    is_modifier = bool(following.values) or following.has(Tag.ENTITY, Tag.RESULT)
    is_question |= is_modifier or utterance.get_sentence_end(span) == "?"
    if polarity is Polarity.WAIVED or (_is_dontcare(utterance, span, polarity) and not is_question):
        frame.add_constraint(Constraint(slot, "any"), span)
    elif utterance.last_move.row is not None and _is_bare_request(utterance, span):
        frame.requested_slots.append(slot)
    else:
        value = utterance.schema.columns[slot].values[polarity is Polarity.NEGATED]
        frame.add_constraint(Constraint(slot, "=", value), span)


def _is_bare_request(utterance: Utterance, span: Span) -> bool:
    """Return whether a Boolean is asked about, as in "parking?" and "what is the parking?"."""
    if len(utterance.spans) <= 2 and utterance.get_sentence_end(span) == "?":
        return not utterance.has_before(span, Tag.NEGATION, Tag.PREPOSITION, Tag.CONFIRM)
    is_definite = utterance.get_previous(span).has("the", "its", "their")
    return is_definite and utterance.has_before(span, Tag.REQUEST)


def _has_own_value(utterance: Utterance, span: Span, frame: SemanticFrame) -> bool:
    """Return whether `span` only names the slot of a value, as "area" in "the north area"."""
    is_cued = utterance.get_previous(span).has(Tag.REQUEST, Tag.AND)
    is_requested = is_cued or span.relation is Relation.QUESTION
    for constraint, first, last in frame.conditions:
        distance = min(abs(span.index - first.index), abs(span.index - last.index))
        is_near = span.clause in (first.clause, last.clause) and distance <= MAX_LABEL_DISTANCE
        is_value = constraint.slot in span.slots and constraint.operator != "any"
        if is_value and (distance <= 1 or (is_near and not is_requested)):
            return True
    return False


def _read_dontcare(utterance: Utterance, span: Span, frame: SemanticFrame) -> None:
    asked_slots, search_slots = utterance.asked_slots, utterance.domain.search
    slot = min(span.slots, key=lambda slot: (slot not in asked_slots, slot not in search_slots))
    span.is_used = True
    # "I don't need the address" declines an answer, and leaves no constraint to clear.
    is_declined = slot == utterance.domain.name or utterance.schema.is_free_text(slot)
    if slot not in frame.constrained_slots and not is_declined:
        frame.add_constraint(Constraint(slot, "any"), span)


def _read_presence(
    utterance: Utterance, span: Span, polarity: Polarity, frame: SemanticFrame
) -> None:
    """Read "no stops" as a count of 0, and "with a garage" as a count above 0."""
    schema, slot = utterance.schema, span.slots[0]
    if not schema.has_type(slot, ColumnType.NUMBER) or not (bounds := schema.get_range(slot)):
        return
    previous = utterance.get_previous(span, "a", "an", "any", "some")
    is_count = bounds[0] == 0 or slot in schema.get_slots("stops", "stock")
    is_absent = polarity is Polarity.NEGATED and previous.phrase != "the"
    is_present = previous.phrase == "with" and slot not in schema.get_slots("price")
    if is_count and (is_absent or is_present or span.phrase == "in stock"):
        frame.add_constraint(Constraint(slot, "=" if is_absent else ">", "0"), span)
        span.is_used = True


def _read_sameness(utterance: Utterance, span: Span, frame: SemanticFrame) -> None:
    """Compare with the entity under discussion, as in "the same brand" and "another colour"."""
    previous, row = utterance.get_previous(span, Tag.KIND), utterance.last_move.row
    operator: Operator = "=" if previous.phrase == "same" else "!="
    column = utterance.schema.columns.get(span.slots[0])
    if not previous.has("same", "different", "another") or row is None or column is None:
        return
    if values := column.get_values(row):
        frame.add_constraint(Constraint(column.name, operator, values), previous, span)
        span.is_used = True
