"""The type of an act: which clauses ask about an entity, and the intent of an empty frame."""

from dlx_chat.nlu.english.vocabulary import Tag
from dlx_chat.nlu.rules.scope import has_leading_no
from dlx_chat.nlu.spans.utterance import Span, Utterance, has_any
from dlx_dialogue import DialogueAct, Item, Reserved


def find_question_clauses(utterance: Utterance, *, has_entity: bool) -> set[int]:
    """Return the indices of the clauses that ask about one entity, such as "is it red?"."""
    return {
        s.clause for s in utterance.spans if _opens_question(utterance, s, has_entity=has_entity)
    }


def _opens_question(utterance: Utterance, span: Span, *, has_entity: bool) -> bool:
    if span.has("is there", "are there"):
        # "Is there parking?" is about the offer, and "is there one with parking?" is not.
        subject = utterance.get_next(span, Tag.DETERMINER, Tag.FREE)
        return has_entity and bool(utterance.get_boolean_slot(subject))
    if span.has(Tag.CONFIRM):
        is_question = not span.phrase.startswith(("if", "whether")) or utterance.has_before(
            span, Tag.REQUEST
        )
    elif span.has(Tag.AUXILIARY) and has_entity:
        is_first = not utterance.get_previous(span, Tag.AND, Tag.CONJUNCTION, Tag.ACK)
        is_question = is_first and not utterance.get_next(span).has("i", "we", "you", "not", "any")
    else:
        return False
    cues = (other for other in utterance.get_clause(span) if other.phrase != "any")
    return is_question and not has_any(cues, Tag.SEARCH, Tag.ALTERNATIVE, Tag.DONTCARE, "possible")


def classify_intent(utterance: Utterance) -> DialogueAct:
    """Return the act of an `utterance` without content, or `null()` if no keyword applies."""
    tags, words, system_act_type = utterance.tags, utterance.words, utterance.last_move.act.type
    is_negative = has_leading_no(utterance)
    if any(span.is_unknown for span in utterance.spans) and system_act_type != "confirm":
        # Words such as "not" and "good" also occur in out-of-domain text.
        tags -= {Tag.ACK, Tag.ANY, Tag.HELP, Tag.SEARCH, Tag.NEGATION, Tag.POSTFIX_NEGATION}
    is_satisfied = Tag.THANKS in tags and (Tag.WAIVER in tags or "all" in words)
    is_negative = (
        is_negative or bool(tags & {Tag.NEGATION, Tag.POSTFIX_NEGATION})
    ) and not is_satisfied
    has_alternative = (Tag.ALTERNATIVE in tags and Tag.WAIVER not in tags) or words == ["more"]
    if tags & {Tag.DONTCARE, Tag.ANY} and system_act_type == "no_match" and not has_alternative:
        return DialogueAct("inform", (Item(None, Reserved.DONTCARE),))
    slots = (span.slots[0] for span in utterance.spans if span.is_noun_slot)
    slot = next((slot for slot in slots if slot in utterance.domain.search), None)
    if slot and not tags & {Tag.BYE, Tag.THANKS, Tag.RESTART}:
        return DialogueAct("help", (Item(slot),))  # "Change the area" asks for its values.
    declines_more = (
        (is_negative or is_satisfied) and system_act_type == "reqmore" and not has_alternative
    )
    conditions = {  # in order of precedence
        "restart": Tag.RESTART in tags,
        "bye": Tag.BYE in tags or declines_more or {Tag.WAIVER, Tag.ALTERNATIVE} <= tags,
        "repeat": Tag.REPEAT in tags or words in (["what"], ["sorry"], ["huh"]),
        "reqalts": has_alternative or (is_negative and system_act_type in ("offer", "answer")),
        "negate": is_negative,
        "affirm": Tag.YES in tags
        or (Tag.ACK in tags and system_act_type in ("confirm", "no_match")),
        "thankyou": Tag.THANKS in tags,
        "inform": tags & {Tag.ENTITY, Tag.DONTCARE, Tag.ANY, Tag.SEARCH},
        "help": Tag.HELP in tags or utterance.text.strip() == "?",
        "ack": Tag.ACK in tags,
        "hello": Tag.HELLO in tags,
    }
    return DialogueAct(next((name for name, is_met in conditions.items() if is_met), "null"))
