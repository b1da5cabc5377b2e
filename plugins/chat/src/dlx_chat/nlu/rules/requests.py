"""Requested slots: question words, and slot mentions that state no condition."""

from dlx_chat.nlu.english.tokenizer import Boundary
from dlx_chat.nlu.english.vocabulary import Tag
from dlx_chat.nlu.index.lexicon import Relation
from dlx_chat.nlu.rules.frame import SemanticFrame
from dlx_chat.nlu.rules.scope import Polarity, find_polarity
from dlx_chat.nlu.spans.utterance import Span, Utterance, has_any
from dlx_dialogue import SCALAR_TYPES, WORD_TYPES, Unapplied

_DEFINITE_WORDS = ("the", "its", "their", "your", "what", "which", "and")
_OPENING_HOURS = ("hours", "opening hours", "opening times")
_SCALAR_QUESTIONS = ("when", "what time", "what day", "how much")


def read_questions(utterance: Utterance, frame: SemanticFrame) -> None:
    """Read "when", "where", "who" and "how much" as requests."""
    schema = utterance.schema
    for span in utterance.spans:
        is_question = span.relation is Relation.QUESTION or span.has("who", *_SCALAR_QUESTIONS)
        is_free = not (span.is_used or span.values)
        if not (is_question and is_free and _is_direct_question(utterance, span)):
            continue
        verb, slots = _find_question_verb(utterance, span)
        slots = slots or list(span.slots) or schema.get_slots("year") * (span.phrase == "when")
        if slots and not verb.is_used and find_polarity(utterance, span) is not Polarity.WAIVED:
            frame.requested_slots.append(schema.sort_by_precision(slots)[0])
            span.is_used = verb.is_used = True
            # "When does it open and close?"
            link = utterance.get_next(verb)
            conjunct = utterance.get_next(link) if link.has(Tag.AND) else Span()
            if conjunct.slots and not (conjunct.values or utterance.get_next(conjunct)):
                frame.requested_slots.append(schema.sort_by_precision(conjunct.slots)[0])
                conjunct.is_used = True


def _is_direct_question(utterance: Utterance, span: Span) -> bool:
    """Return whether "where" or "when" asks about an entity, as opposed to opening a clause."""
    if span.has("how much", "who"):
        return True
    following = utterance.get_next(span, "exactly")
    subject = utterance.get_next(following)
    if following.phrase == "to" or subject.has("i", "we", "you", "a", "an", "some", "there"):
        return False
    is_inverted = not following or following.has(Tag.AUXILIARY, Tag.CONFIRM, Tag.AND)
    return is_inverted or utterance.has_before(span, Tag.REQUEST)


def _find_question_verb(utterance: Utterance, question: Span) -> tuple[Span, list[str]]:
    """Return the span that narrows `question`, as in "when does it arrive?", and its slots."""
    schema = utterance.schema
    verb = utterance.get_next(
        question,
        lambda other: not other.slots or other.values or other.relation is Relation.QUESTION,
    )
    types = SCALAR_TYPES if question.has(*_SCALAR_QUESTIONS) else WORD_TYPES
    slots = [
        s for s in verb.slots if schema.has_type(s, *types) or s in schema.get_slots("opening")
    ]
    is_conjunct = has_any(utterance.spans[question.index : verb.index], Tag.AND)
    # "Where does it leave from?" depends on its verb, and "where is it located?" does not.
    is_redundant = question.phrase == "where" and utterance.words[-1] not in ("from", "to")
    return (verb, slots) if slots and not is_conjunct and not is_redundant else (Span(), [])


def read_requests(utterance: Utterance, frame: SemanticFrame) -> None:
    """Add the unused slot mentions that request a value, and report those that are conditions."""
    for span in utterance.spans:
        if not span.slots or span.is_used or span.values or span.relation is Relation.QUESTION:
            continue
        following = utterance.get_next(span)
        if following.phrase == "of" and utterance.get_next(following).is_noun_slot:
            continue
        is_request = _is_noun_request if span.is_noun_slot else _is_verb_request
        cue = utterance.get_previous(span, "a", "an")
        if span.is_noun_slot and cue.has("with", "without") and frame.conditions:
            frame.unapplied.append(Unapplied(utterance.get_text(cue, span), slot=span.slots[0]))
            span.is_used = True
        elif is_request(utterance, span, frame):
            frame.requested_slots.append(span.slots[0])
            if span.has(*_OPENING_HOURS) and utterance.has_concept(span, "opening"):
                frame.requested_slots += utterance.schema.get_slots("closing")
            span.is_used = True


def _is_verb_request(utterance: Utterance, span: Span, frame: SemanticFrame) -> bool:
    """Return whether a word with other uses requests its slot: "what do they serve?"."""
    slot, previous = span.slots[0], utterance.get_previous(span)
    if span.has("number", "numbers", "type", "time", "make", "kind"):
        is_noun = not previous or previous.has("a", *_DEFINITE_WORDS)
        is_search = slot in utterance.domain.search and utterance.has_before(
            span, Tag.SEARCH, Tag.PROPOSAL
        )
        return is_noun and not is_search and not utterance.get_next(span).slots
    is_question = utterance.has_before(span, "what", "how", "how many")
    has_object = any(other.values for other in utterance.iter_neighbours(span, 1))
    return is_question and not (
        has_object or frame.requested_slots or slot in frame.constrained_slots
    )


def _is_noun_request(utterance: Utterance, span: Span, frame: SemanticFrame) -> bool:
    slot = span.slots[0]
    article = utterance.get_previous(span, Tag.KIND, "exact")
    is_definite = article.has(*_DEFINITE_WORDS)
    if slot == utterance.domain.name:
        return is_definite
    if article.has("what", "which") and utterance.get_next(span, "are").has(Tag.INVENTORY):
        return False  # "What colours do you have?" asks for the values of the slot.
    if article.has(Tag.ALTERNATIVE) or find_polarity(utterance, span) is Polarity.NEGATED:
        return False
    if utterance.schema.is_free_text(slot) or _is_listed_with_detail(utterance, span):
        return True
    fillers = (Tag.FUNCTION, Tag.YES, Tag.ACK, Tag.THANKS, Tag.KIND, Tag.AND)
    clause, name_slot = utterance.get_clause(span), utterance.domain.name
    is_bare = all(s.slots or s.has(*fillers) or name_slot in s.all_slots for s in clause)
    if is_bare and not article.has(Tag.PREPOSITION) and slot not in frame.constrained_slots:
        return True
    cues = (Tag.REQUEST, Tag.DESIRE, Tag.PROPOSAL, Tag.SHOW, Tag.COMPARE)
    is_governed = article.phrase == "the" and utterance.get_previous(article).has("in", "for")
    is_determined = is_definite or article.has(Tag.REQUEST)
    return is_determined and utterance.has_before(span, *cues) and not is_governed


def _is_listed_with_detail(utterance: Utterance, span: Span) -> bool:
    """Return whether `span` is coordinated with a detail, as in "the area, phone and address"."""
    for spans in (reversed(utterance.spans[: span.index]), utterance.spans[span.index + 1 :]):
        links = (Tag.AND, Tag.KIND)
        other = next((s for s in spans if not (s.has(*links, "the", "their", "its"))), Span())
        is_same_sentence = max(other, span, key=lambda s: s.index).boundary is not Boundary.SENTENCE
        is_detail = other.is_noun_slot and utterance.schema.is_free_text(other.slots[0])
        if is_detail and is_same_sentence:
            return True
    return False
