"""Entity names that the table lacks."""

from dlx_chat.nlu.english.vocabulary import Degree, Tag
from dlx_chat.nlu.index.lexicon import Relation
from dlx_chat.nlu.index.schema import DEMONYM_PATTERN
from dlx_chat.nlu.rules.frame import SemanticFrame
from dlx_chat.nlu.rules.unapplied import iter_unknown_runs
from dlx_chat.nlu.spans.utterance import Span, Utterance
from dlx_dialogue import Unapplied


def read_unknown_names(utterance: Utterance, frame: SemanticFrame) -> None:
    """Report a name that the table lacks, as in "the phone number of Sunny Meadows"."""
    for run in iter_unknown_runs(utterance):
        first, last = _extend_name(utterance, *run)
        if not first.is_used and _has_name_cue(utterance, first, last):
            frame.unapplied.append(Unapplied(utterance.get_text(first, last), "entity"))
            utterance.mark_used(first, last)


def _extend_name(utterance: Utterance, first: Span, last: Span) -> tuple[Span, Span]:
    """Include the known words of a name, so that "Sunny Lake" does not state the value `lake`."""
    is_capitalized = utterance.is_capitalized(first)

    def is_name_part(span: Span) -> bool:
        if not span or span.has("i", "the"):
            return False
        return utterance.is_capitalized(span) if is_capitalized else bool(span.values)

    while is_name_part(previous := utterance.get_previous(first)):
        first = previous
    while is_name_part(following := utterance.get_next(last)) or following.is_unknown:
        last = following
    return first, last


def _has_name_cue(utterance: Utterance, first: Span, last: Span) -> bool:
    cue = utterance.get_previous(first, "the")
    head, following = utterance.get_previous(cue), utterance.get_next(last)
    if cue.has("called", "named", "titled"):
        return True
    is_proper, has_article = utterance.is_capitalized(first), cue.index < first.index - 1
    # "The Danish one" and "the little red tent" are descriptions.
    is_modifier = following.has(Tag.ENTITY, Tag.RESULT) or following.slots
    is_description = is_modifier or (last.values and has_article)
    if is_description and (DEMONYM_PATTERN.fullmatch(first.phrase) or not is_proper):
        return False
    is_attribute = cue.has("of", "for", "at") and (head.is_noun_slot or head.phrase == "number")
    # "The genre of X" asks about X, whereas "a genre of X" states a value.
    is_stated = bool(head.values or utterance.get_previous(head).scalar) or (
        cue.phrase == "of" and utterance.get_previous(head).has("a", "an")
    )
    if cue.has(Tag.NAME_CUE) or (is_attribute and not is_stated):
        return is_proper or not has_article or first is not last
    is_compared = cue.phrase == "than" or utterance.has_before(first, Tag.COMPARE)
    is_owner = "'" in utterance.get_text(last) and following.is_noun_slot
    is_subject = cue.has(Tag.AUXILIARY) and _opens_question(utterance, head)
    is_named = is_proper or (bool(head) and not has_article and first is not last)
    return is_named and (is_subject or is_compared or is_owner)


def _opens_question(utterance: Utterance, span: Span) -> bool:
    """Return whether `span` is empty or ends a phrase such as "how long" or "what colour"."""
    is_requested = span.is_noun_slot and utterance.get_previous(span).has(Tag.REQUEST)
    return not span or span.relation is Relation.QUESTION or span.has(*Degree) or is_requested
