"""Answers that name no slot, such as "yes" and "whatever", in the context of a question."""

from collections.abc import Sequence

from dlx_chat.nlu.english.vocabulary import Tag
from dlx_chat.nlu.rules.frame import SemanticFrame
from dlx_chat.nlu.rules.scope import has_leading_no
from dlx_chat.nlu.spans.utterance import Span, Utterance, has_any
from dlx_dialogue import ColumnType, Constraint


def read_short_answer(utterance: Utterance, frame: SemanticFrame) -> None:
    """Resolve "yes", "no" or "whatever" to the slots that the system asked about."""
    _read_anywhere(utterance, frame)
    domain, act_type = utterance.domain, utterance.last_move.act.type
    slots = [slot for slot in utterance.asked_slots if slot not in frame.constrained_slots]
    spans = [span for span in utterance.spans if not span.is_used]
    if not slots or not spans:
        return
    is_no = has_leading_no(utterance)
    is_ack = not frame.conditions and has_any(spans[:2], Tag.ACK, "please")
    is_yes = not is_no and (is_ack or has_any(spans[:3], Tag.YES))
    details = [slot for slot in slots if slot not in domain.search and slot != domain.name]
    is_boolean = utterance.schema.has_type(slots[0], ColumnType.BOOLEAN)
    # "Do you prefer an area?" "No."
    has_no_preference = (
        is_no and act_type == "request" and not is_boolean and _is_plain_answer(utterance, frame)
    )
    if act_type == "request" and details:
        if is_yes and not frame.conditions:
            _accept_details(utterance, details, frame)
    elif has_no_preference or any(_is_bare_dontcare(utterance, span) for span in spans):
        for slot in slots if slots == utterance.asked_slots else ():
            frame.add_constraint(Constraint(slot, "any"), spans[0])
    elif is_boolean and act_type != "confirm":
        is_no = is_no or (not frame.conditions and has_any(spans, Tag.NEGATION))
        if is_no or is_yes:
            value = utterance.schema.columns[slots[0]].values[is_no]
            frame.add_constraint(Constraint(slots[0], "=", value), spans[0])


def _is_plain_answer(utterance: Utterance, frame: SemanticFrame) -> bool:
    has_unknown_word = any(span.is_unknown and not span.is_used for span in utterance.spans)
    has_other_intent = utterance.tags & {Tag.THANKS, Tag.BYE, Tag.CORRECTION}
    return not (has_unknown_word or frame.requested_slots or has_other_intent)


def _accept_details(utterance: Utterance, details: Sequence[str], frame: SemanticFrame) -> None:
    """Request the offered `details` after "yes" and "yes, and ...", but not "yes, the phone"."""
    conjunctions = (span for span in utterance.spans if span.has(Tag.AND))
    if not frame.requested_slots or any(not utterance.get_previous(s).slots for s in conjunctions):
        frame.requested_slots += details


def _read_anywhere(utterance: Utterance, frame: SemanticFrame) -> None:
    """Read "anywhere is fine" as no constraint on the locality, whatever the system asked."""
    slots = [s for s in utterance.schema.get_slots("locality") if s in utterance.domain.search]
    if not slots or slots[0] in frame.constrained_slots:
        return
    for span in (span for span in utterance.spans if span.phrase == "anywhere"):
        following = list(utterance.iter_neighbours(span, 1))[:2]
        is_plain = all(s.has(Tag.FUNCTION, Tag.ACK, Tag.NEUTRAL, "else") for s in following)
        is_qualified = any(s.values or s.has("with", "that") for s in following)
        if is_plain and not is_qualified and not utterance.has_before(span, Tag.NEGATION):
            frame.add_constraint(Constraint(slots[0], "any"), span)
            span.is_used = True


def _is_bare_dontcare(utterance: Utterance, span: Span) -> bool:
    if span.is_used:
        return False
    following = utterance.get_next(span, Tag.DETERMINER, "about")
    if span.has(Tag.DONTCARE, Tag.WAIVER):
        return not following.is_unknown
    has_content = any(other.is_used or other.is_unknown for other in utterance.get_clause(span))
    is_question = utterance.has_before(span, Tag.SEARCH) or following.has(Tag.ALTERNATIVE)
    return span.has(Tag.ANY) and span.phrase != "all" and not has_content and not is_question
