"""Conditions that cannot be applied, as distinct from small talk."""

import itertools
from collections.abc import Iterator

from dlx_chat.nlu.english.tokenizer import Boundary
from dlx_chat.nlu.english.vocabulary import Degree, Tag
from dlx_chat.nlu.rules.frame import SemanticFrame
from dlx_chat.nlu.rules.scope import Polarity, find_polarity
from dlx_chat.nlu.spans.utterance import Span, Utterance, has_any
from dlx_dialogue import Unapplied

MAX_OR_GAP = 5  # in spans, between two conditions that "or" joins

_SEARCH_CUES = (Tag.DESIRE, Tag.SEARCH, Tag.SHOW, Tag.CONFIRM, Tag.PROPOSAL)


def is_reason(utterance: Utterance, span: Span) -> bool:
    """Return whether a clause with "so" follows that of `span`."""
    return has_any(utterance.get_clause(span, 1)[:1], "so")


def is_narrative(utterance: Utterance, span: Span) -> bool:
    """Return whether the clause of `span` is a statement such as "my sister lives there"."""
    clause = utterance.get_clause(span)
    opener = clause[0]
    is_proviso = opener.has(Tag.CONJUNCTION) and not opener.has("because", "so", "but", "though")
    is_exclusion = any(other.has(Tag.NEGATION) and other.phrase != "not" for other in clause)
    if is_proviso or is_exclusion or has_any(clause, *_SEARCH_CUES):
        return False
    # A later subject opens a relative clause, as in "the best wine you sell".
    subjects = (s for s in clause if s.index < span.index and (s is opener or not s.has("that is")))
    is_polite = has_any(clause, Tag.THANKS, Tag.BYE)
    return is_polite or is_reason(utterance, span) or has_any(subjects, Tag.SUBJECT)


def is_background(utterance: Utterance, span: Span) -> bool:
    """Return whether the clause of `span` is narrative and implies no condition of its own.

    "I don't eat meat" and "we have a toddler" imply one, unless "so" introduces it explicitly.
    """
    if is_reason(utterance, span):
        return any(s.is_used or s.scalar or s.values for s in utterance.get_clause(span, 1))
    is_number = span.scalar and not utterance.has_before(span, Tag.THANKS)
    has_cue = is_number or has_any(utterance.get_clause(span), Tag.CIRCUMSTANCE, Tag.NEGATION)
    return is_narrative(utterance, span) and not (has_cue and utterance.is_opening)


def iter_unknown_runs(utterance: Utterance) -> Iterator[tuple[Span, Span]]:
    """Yield the first and last span of each maximal sequence of unused unknown words."""
    last = Span()
    for first in utterance.spans:
        if first.index > last.index and first.is_unknown and not first.is_used:
            last = first
            for span in utterance.iter_neighbours(first, 1):
                is_code_part = span.scalar and utterance.is_attached(span)
                if span.is_used or not (span.is_unknown or is_code_part):
                    break
                last = span
            yield first, last


def report_disjunctions(utterance: Utterance, frame: SemanticFrame) -> None:
    """Report "a cabin or under 20" and apply neither, because constraints form a conjunction."""
    frame.conditions.sort(key=lambda condition: condition.first.index)
    rejected_spans: list[Span] = []
    for left, right in itertools.pairwise(frame.conditions):
        between = utterance.spans[left.last.index + 1 : right.first.index]
        has_or = any(span.has(Tag.OR) and not span.is_used for span in between)
        is_apart = len(between) > MAX_OR_GAP or any(s.is_used and s.values for s in between)
        # "No tents or dogs" and "any area or price" are conjunctions.
        is_waived = "any" in (left.constraint.operator, right.constraint.operator)
        if has_or and not (is_apart or is_waived or utterance.has_before(left.first, Tag.NEGATION)):
            frame.unapplied.append(Unapplied(utterance.get_text(left.first, right.last)))
            rejected_spans += (left.first, right.first)
    frame.conditions = [c for c in frame.conditions if c.first not in rejected_spans]


def report_conditions(utterance: Utterance, frame: SemanticFrame) -> None:
    """Report each remaining unknown phrase that stands where a condition does."""
    for span in utterance.spans:
        is_stray_unit = span.keyword.unit and not span.tags and len(span.phrase) > 3
        if is_stray_unit or (span.tags == {Tag.NEUTRAL} and _is_attribute(utterance, span)):
            span.tags = frozenset((Tag.DESCRIPTIVE,))
    has_content = bool(frame.conditions or frame.sort or frame.relative or frame.requested_slots)
    for first, last in iter_unknown_runs(utterance):
        previous, following = utterance.get_previous(first, _is_filler), utterance.get_next(last)
        polarity = find_polarity(utterance, first, last)
        is_waived = polarity is Polarity.WAIVED or utterance.has_before(first, Tag.DONTCARE)
        if is_waived or _is_small_talk(utterance, first, last, frame):
            continue
        if has_content or _has_condition_cue(utterance, first, last):
            is_negator = polarity is Polarity.NEGATED and previous.has(Tag.NEGATION)
            is_head = following.has(Tag.COMPOUND_HEAD) or following.is_noun_slot
            last = following if is_head and not following.is_used else last
            frame.add_unapplied(utterance, previous if is_negator else first, last)


def report_operators(utterance: Utterance, frame: SemanticFrame) -> None:
    """Report each superlative, negation and slot of a search that no rule has accounted for."""
    applied_slots = frame.constrained_slots | {key.slot for key in (*frame.sort, *frame.relative)}
    for span in utterance.spans if applied_slots or utterance.is_opening else ():
        if span.is_used:
            continue
        unused = itertools.takewhile(lambda s: not s.is_used, utterance.iter_neighbours(span, 1))
        last, is_reported = span, span.has(Degree.SUPERLATIVE)
        if span.has(Degree.SUPERLATIVE, Tag.NEGATION, Tag.POSTFIX_NEGATION):
            last = [span, *unused][-1]
            is_answer = span.has(Tag.NO) and (span.index == 0 or last.has(Tag.CORRECTION))
            is_reported |= last is not span and not (is_answer or last.has(Tag.ANAPHOR))
        elif span.is_noun_slot and frame.conditions and not utterance.has_concept(span, "origin"):
            is_reported = applied_slots.isdisjoint(span.slots) and not (span.tags or span.values)
        if is_reported and not is_background(utterance, span):
            frame.add_unapplied(utterance, span, last)


def report_unread_text(utterance: Utterance, frame: SemanticFrame) -> None:
    """Report the text beyond the limits on length."""
    if utterance.unread_excerpt:
        frame.unapplied.append(Unapplied(utterance.unread_excerpt))


def _is_filler(span: Span) -> bool:
    is_neutral = span.has(Tag.NEUTRAL) and not span.has(Tag.ATTRIBUTE_CUE, Tag.DESIRE)
    return is_neutral or span.has(Tag.DETERMINER, Tag.ACK, Tag.FREE)


def _is_attribute(utterance: Utterance, span: Span) -> bool:
    """Return whether a neutral word is a condition, as in "with a meal" and "family friendly"."""
    cue = utterance.get_previous(span, "a", "an")
    following = utterance.get_next(span)
    is_last = not following or following.has(Tag.AND, Tag.PREPOSITION)
    is_object = is_last and cue.has("with", "without", "includes") and not following.has("of")
    return is_object or following.phrase == "friendly"


def _is_small_talk(utterance: Utterance, first: Span, last: Span, frame: SemanticFrame) -> bool:
    previous, following = utterance.get_previous(first, _is_filler), utterance.get_next(last)
    has_object = following.has(Tag.DETERMINER, Tag.POSSESSIVE, "me", "us", "up", "out")
    is_verb = has_object and (not previous or previous.has("to", "you", "please", "i", "we"))
    if is_verb or (previous.has(Tag.POSSESSIVE) and not is_narrative(utterance, first)):
        return True
    if any(condition.first.clause == first.clause for condition in frame.conditions):
        return is_narrative(utterance, first) and not previous.has(Tag.ATTRIBUTE_CUE)
    is_initial = not previous and utterance.get_clause(first)[0].boundary is Boundary.SENTENCE
    is_exclamation = is_initial and utterance.get_sentence_end(first) == "!"
    return is_exclamation or is_background(utterance, first)


def _has_condition_cue(utterance: Utterance, first: Span, last: Span) -> bool:
    """Return whether the phrase is a condition although the utterance has no other content."""
    previous, following = utterance.get_previous(first, _is_filler), utterance.get_next(last)
    is_modifier = following.has(Tag.ENTITY, Tag.RESULT) or following.values or following.slots
    is_noun_phrase = not previous and utterance.get_previous(first).has("a", "an")
    has_entity = utterance.last_move.row is not None
    is_asked = has_entity and not following and utterance.has_before(first, Tag.REQUEST)
    is_cued = previous.has(Tag.ATTRIBUTE_CUE, Tag.NEGATION, *_SEARCH_CUES)
    is_purpose = previous.phrase == "for" and utterance.get_previous(previous).has(Tag.ENTITY)
    return bool(is_modifier or is_purpose or is_noun_phrase or is_asked or is_cued)
