"""The scope of negation, of "don't care" and of "don't need" over the spans of an utterance."""

import enum

from dlx_chat.nlu.english.tokenizer import Boundary
from dlx_chat.nlu.english.vocabulary import Comparator, Tag
from dlx_chat.nlu.spans.utterance import Span, Utterance, has_any

NEGATED_OPERATORS = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class Polarity(enum.Enum):
    """Whether a condition is required, forbidden or declared irrelevant."""

    POSITIVE = enum.auto()
    NEGATED = enum.auto()
    WAIVED = enum.auto()


def find_polarity(utterance: Utterance, first: Span, last: Span | None = None) -> Polarity:
    """Return the polarity of the condition from `first` to `last`, and mark its trigger as used."""
    polarity = _find_stated_polarity(utterance, first, last or first)
    if _is_condition(utterance, first) and _is_rejected_later(utterance, first):
        return Polarity.NEGATED
    # On a column such as `booking_required`, "I don't need to book" is no waiver.
    is_requirement = polarity is Polarity.WAIVED and utterance.has_concept(first, "requirement")
    return Polarity.NEGATED if is_requirement and Tag.DONTCARE not in utterance.tags else polarity


def _is_rejected_later(utterance: Utterance, span: Span) -> bool:
    """Return whether a later clause rejects `span` by a pronoun: "I tried Acme, so not them"."""
    fillers = (Tag.FUNCTION, Tag.SUBJECT, Tag.ANAPHOR, Tag.SEARCH, Tag.RESULT, Tag.DESIRE)
    for other in utterance.spans[span.index + 1 :] if not span.scalar else ():
        is_named = other.values or utterance.get_boolean_slot(other)
        if is_named and (other.clause != span.clause or other.all_slots != span.all_slots):
            break
        if other.clause == span.clause and _asks_for_change(utterance, span, other):
            other.is_used = True
            return True
        if other.clause == span.clause or not other.has(Tag.NEGATION, Tag.ALTERNATIVE):
            continue
        clause = utterance.get_clause(other)
        if other.has(Tag.NEGATION):
            has_pronoun = has_any((other, *utterance.iter_neighbours(other, 1)), Tag.ANAPHOR)
            is_bare = all(s is other or s.has(Tag.ENTITY, *fillers) for s in clause)
            is_anaphoric = is_bare and (has_pronoun or clause[-1].has("without"))
        else:  # "so something else", "any other brand"
            is_any = clause[0].phrase.startswith("any") and Tag.OR not in utterance.tags
            is_cued = clause[0].has("so") or (is_any and utterance.is_opening)
            is_anaphoric = is_cued and utterance.get_next(other).all_slots <= span.all_slots
        if is_anaphoric:
            other.is_used = True
            return not utterance.has_before(span, Tag.DESIRE)
    return False


def _asks_for_change(utterance: Utterance, span: Span, other: Span) -> bool:
    """Return whether `other` rejects `span`, as in "I have an Acme and want something else"."""
    if not other.has(Tag.ALTERNATIVE) or utterance.has_before(span, Tag.DESIRE, Tag.SEARCH):
        return False
    has_cue = has_any(utterance.spans[span.index : other.index], Tag.DESIRE)
    is_statement = utterance.has_before(span, "i", "we")
    # "Another one" may be of the same brand, unlike "another brand".
    slots = utterance.get_next(other).all_slots
    is_change = slots <= span.all_slots if slots else other.has("different", "else")
    return has_cue and is_statement and is_change


def _find_stated_polarity(utterance: Utterance, first: Span, last: Span) -> Polarity:
    polarity = _find_prefix_polarity(utterance, first)
    if polarity is Polarity.POSITIVE:
        return _find_postfix_polarity(utterance, first, last)
    if _is_restricted(utterance, last):
        return Polarity.POSITIVE
    predicate = utterance.get_next(last, Tag.AUXILIARY)
    is_waived = predicate.has("needed", "required", "necessary")  # "no garden needed"
    return Polarity.WAIVED if is_waived else polarity


def _is_restricted(utterance: Utterance, span: Span) -> bool:
    """Return whether a negation passes over `span` to a bound: "no shoes that cost over 80"."""
    following = utterance.get_next(span)
    operand = utterance.get_next(
        span, lambda s: not (s.scalar or s.values or s.has(Tag.AND, Tag.OR))
    )
    is_lower_bound = following.keyword.prefix == Comparator(">") or following.phrase == "more"
    has_clause = following.phrase.startswith(("that", "which", "costing"))
    trigger = utterance.get_previous(span, Tag.DETERMINER)
    is_object = trigger.has("no", Tag.DESIRE, Tag.SHOW)
    return bool(span.values and operand.scalar) and is_object and (has_clause or is_lower_bound)


def has_leading_no(utterance: Utterance) -> bool:
    """Return whether the answer "no" is among the first spans of `utterance`."""
    clause = next(iter(utterance.clauses.values()), [])
    is_elliptic = [span.phrase for span in clause] in (["not"], ["i", "do", "not"])  # "Not really."
    return is_elliptic or any(_is_answer_no(utterance, span) for span in utterance.spans[:3])


def _is_answer_no(utterance: Utterance, span: Span) -> bool:
    """Return whether `span` is the answer "no": in "no, cheap", but not in "no dogs"."""
    following = utterance.get_next(span, *(Tag.DETERMINER,) * span.has("neither"))
    if not span.has(Tag.NO) or not span.has(Tag.NEGATION) or not following:
        return span.has(Tag.NO)
    if following.has(Tag.CORRECTION) and not following.all_slots:
        return True  # "no wait, under 500"
    if span.index == 0 and utterance.last_move.act.type in ("confirm", "select"):
        # "No south" corrects a question about the north, whereas "no cabins" excludes cabins.
        items = utterance.last_move.act.items
        for entry in following.values:
            if any(item.slot == entry.slot and item.value != entry.value for item in items):
                return True
    is_object = _is_condition(utterance, following) or following.slots or following.is_unknown
    keyword = following.keyword
    is_bound = keyword.adjective or keyword.prefix or keyword.implied_number
    return not (is_object or is_bound or following.has(Tag.NEUTRAL, Tag.FREE))


def _is_condition(utterance: Utterance, span: Span) -> bool:
    is_scalar = span.scalar and span.phrase != "one"
    return bool(span.values or is_scalar or utterance.get_boolean_slot(span))


def _find_prefix_polarity(utterance: Utterance, span: Span) -> Polarity:
    """Scan left to a trigger. Another condition ends the scope, unless it is a conjunct."""
    is_negated, between = False, list[Span]()
    is_slot = bool(span.slots and not span.values and not span.scalar)
    for other in utterance.iter_neighbours(span, -1):
        is_clausal = has_any(between, "if", "whether", "about", Tag.CONFIRM)
        if other.phrase.endswith("do not have") and (
            span.keyword.prefix or span.keyword.adjective or span.values
        ):
            return Polarity.NEGATED  # "I don't have more than 20", "I don't have rice"
        if other.has(Tag.WAIVER) or (
            other.has(Tag.DONTCARE) and (is_slot or is_clausal or other.phrase.endswith(" if"))
        ):
            if not is_negated and not any(
                s.has(Tag.DESIRE, Tag.SEARCH) and not s.has(Tag.ANY) for s in between
            ):
                other.is_used = True
                return Polarity.WAIVED
            break
        if other.has(Tag.DONTCARE, Tag.PROPOSAL, Tag.CORRECTION) and not other.has(Tag.NEGATION):
            # In "I don't want to wait more than a week", "wait" is a verb and no correction.
            is_verb = utterance.get_previous(other).has(Tag.NEGATION, "to")
            if not is_verb or other.has(Tag.DONTCARE):
                break
        elif _is_negation(utterance, other, span, between):
            other.is_used, is_negated = True, not is_negated
        elif _ends_scope(utterance, other, is_slot=is_slot):
            if not is_negated and _is_conjunct(utterance, other, span, between):
                return _find_prefix_polarity(utterance, other)
            break
        between.append(other)
    else:
        if not is_negated and (previous := _find_list_predecessor(utterance, span)):
            return _find_prefix_polarity(utterance, previous)
    return Polarity.NEGATED if is_negated else Polarity.POSITIVE


def _is_negation(utterance: Utterance, trigger: Span, span: Span, between: list[Span]) -> bool:
    """Return whether `trigger` negates `span`. `between` runs from `span` back to `trigger`."""
    if trigger.phrase == "but":
        return _is_exclusion(utterance, trigger, span, between)
    if not trigger.has(Tag.NEGATION) or trigger.values or _is_answer_no(utterance, trigger):
        return False
    # "Is there no cabin?" and "Nothing cheaper?" ask for what they negate.
    subject = utterance.get_previous(trigger, "is", "are", "were", "have")
    is_opening = trigger.boundary is Boundary.SENTENCE and trigger.has("no", "nothing")
    if subject.has("is there", "are there", "you") and trigger.has("no", "nothing"):
        return False
    if is_opening and utterance.get_sentence_end(trigger) == "?":
        return False
    if trigger.phrase == "nor" and utterance.has_before(trigger, Tag.NEGATION):
        return not utterance.get_previous(trigger).has(Tag.NEGATION)
    # "Don't you have a cabin?" asks for one, and "no tent and I want a cabin" starts a new clause.
    return not between or between[-1].phrase not in ("you", "there", "only", "just")


def _is_exclusion(utterance: Utterance, but: Span, span: Span, between: list[Span]) -> bool:
    """Return whether `but` means "except", as in "anything but a tent" and "any area but north"."""
    if but.boundary or not all(s.has(Tag.DETERMINER, Tag.PREPOSITION) for s in between):
        return False
    if has_any(between, "with"):
        return False
    for other in reversed(utterance.spans[max(but.index - 3, 0) : but.index]):
        if other.has(Tag.ANY, Tag.EVERYTHING, "whatever", "whichever"):
            return True
        is_other_slot = other.slots and not span.scalar and span.all_slots.isdisjoint(other.slots)
        if other.values or is_other_slot:
            break
    return False


def _ends_scope(utterance: Utterance, span: Span, *, is_slot: bool) -> bool:
    if _is_condition(utterance, span) or (is_slot and span.is_noun_slot):
        return not span.has(Tag.ENTITY) and not _is_restricted(utterance, span)
    if span.keyword.adjective and span.is_used:
        return True
    # An unknown word after "do not" or "to" is a verb, and otherwise the object of the negation.
    previous = utterance.get_previous(span)
    is_participle = span.phrase.endswith("ed") and not previous.has(Tag.NEGATION)
    has_auxiliary = previous.has("not") and utterance.get_previous(previous).has(Tag.FUNCTION)
    is_verb = previous.has("to", "be") or is_participle or has_auxiliary
    following = utterance.get_next(span)
    is_modifier = following.all_slots or following.has("for", "of")
    return span.is_unknown and not (is_verb or is_modifier)


def _is_conjunct(utterance: Utterance, previous: Span, span: Span, between: list[Span]) -> bool:
    if has_any(between, Tag.OR):
        return True
    if not has_any(between, Tag.AND):
        return False
    if not all(other.has(Tag.AND, Tag.DETERMINER) or other.slots for other in between):
        return False
    if previous.values and span.values:
        return not previous.all_slots.isdisjoint(span.all_slots)
    # "No dogs and parking" asks for parking, whereas "without dogs and parking" does not.
    is_pair = previous.slots and span.slots and not previous.values and not span.values
    return bool(is_pair) and utterance.get_previous(previous).phrase != "no"


def _find_list_predecessor(utterance: Utterance, span: Span) -> Span | None:
    """Return the item before `span` in a list such as "no nuts, dairy or eggs", if any."""
    first = utterance.get_clause(span)[0]
    if first.boundary is not Boundary.PHRASE or first.index == 0:
        return None
    opening = utterance.spans[first.index : span.index]
    if not all(other.has(Tag.DETERMINER, Tag.OR, Tag.AND) for other in opening):
        return None
    previous = utterance.spans[first.index - 1]
    is_pair = previous.slots and span.slots and not previous.values
    is_same_kind = previous.all_slots & span.all_slots if span.values else is_pair
    # Without a final conjunction, "not north, south" is a correction.
    for other in utterance.spans[first.index :] if is_same_kind else ():
        if other.has(Tag.OR, Tag.AND):
            return previous
        if not (other.values or other.slots or other.has(Tag.DETERMINER)):
            break
    return None


def _find_postfix_polarity(utterance: Utterance, first: Span, last: Span) -> Polarity:
    """Scan right for a predicate without an object of its own: "dogs are not allowed"."""
    is_slot = bool(first.slots and not first.values and not first.scalar)
    # "The price I don't care about" has a topic, and "if it has wifi I don't mind" has none.
    is_topic = is_slot and not utterance.get_previous(first).has(Tag.ATTRIBUTE_CUE, Tag.FREE)
    previous = last
    for other in utterance.iter_neighbours(last, 1):
        is_complaint = other.is_complaint and previous is not last and not is_slot
        if is_complaint or _is_final_rejection(utterance, other):
            other.is_used = True
            return Polarity.NEGATED
        if other.has(Tag.POSTFIX_NEGATION, Tag.WAIVER, Tag.DONTCARE, Tag.NO, Tag.ANY, Tag.FREE):
            return _read_predicate(utterance, other, is_slot=is_slot, is_adjacent=previous is last)
        if other.has(Tag.OR, Tag.AND):
            is_transparent = is_slot or _has_same_slot(utterance, other, first)
        elif other.has("i", "we"):
            is_transparent = is_topic or (bool(first.values) and not utterance.get_previous(first))
        elif other.values or other.slots:
            is_own_slot = not first.all_slots.isdisjoint(other.slots)
            is_transparent = is_own_slot or previous.has(Tag.OR, Tag.AND, Tag.DETERMINER)
        else:
            is_transparent = other.has(Tag.FUNCTION, Tag.NEUTRAL) and not other.has(Tag.PREPOSITION)
        if not is_transparent:
            return Polarity.POSITIVE
        previous = other
    is_topic = is_topic and not utterance.has_before(first, Tag.REQUEST, Tag.DESIRE)
    return _read_comment(
        utterance, previous, is_topic=is_topic and not utterance.get_boolean_slot(first)
    )


def _is_final_rejection(utterance: Utterance, span: Span) -> bool:
    """Return whether `span` rejects its subject: "red isn't what I want", "leave red out"."""
    rest = list(utterance.iter_neighbours(span, 1))
    if span.phrase == "out":
        return not rest and utterance.has_before(span, "leave", "rule", "count")
    is_verbal = span.phrase == "not" and utterance.get_previous(span).has(Tag.AUXILIARY)
    is_plain = all(other.has(Tag.DESIRE, "what", "i", "we", "like") for other in rest)
    return is_verbal and bool(rest) and is_plain


def _read_comment(utterance: Utterance, last: Span, *, is_topic: bool) -> Polarity:
    """Read the clause after `last`, as in "the price? I don't care" and "red? No"."""
    clause = utterance.get_clause(last, 1)
    triggers = [span for span in clause if not span.has(Tag.FUNCTION, Tag.SUBJECT)]
    if len(triggers) == 1 and triggers[0].has(Tag.DONTCARE) and is_topic:
        triggers[0].is_used = True
        return Polarity.WAIVED
    is_refused = (
        len(clause) == 1 and clause[0].has(Tag.NO) and utterance.get_sentence_end(last) == "?"
    )
    return Polarity.NEGATED if is_refused else Polarity.POSITIVE


def _has_same_slot(utterance: Utterance, conjunction: Span, span: Span) -> bool:
    following = utterance.get_next(conjunction, Tag.DETERMINER)
    return not following.all_slots.isdisjoint(span.all_slots)


def _read_predicate(
    utterance: Utterance, predicate: Span, *, is_slot: bool, is_adjacent: bool
) -> Polarity:
    following = utterance.get_next(predicate, Tag.DETERMINER, Tag.PREPOSITION)
    has_object = following.values or following.slots or following.scalar or following.is_unknown
    if predicate.is_used and predicate.has(Tag.FREE):
        return Polarity.POSITIVE
    if has_object and predicate.phrase != "free" and not predicate.has(Tag.POSTFIX_NEGATION):
        return Polarity.POSITIVE
    if predicate.has(Tag.WAIVER) or (is_slot and predicate.has(Tag.DONTCARE, Tag.ANY)):
        predicate.is_used = True
        return Polarity.WAIVED
    # "Nut-free" negates, whereas "parking is free" and "wifi free parking" do not.
    is_suffix = predicate.phrase == "free" and is_adjacent and not following.slots
    is_final_no = predicate.phrase == "no" and is_slot and is_adjacent and not following
    if predicate.has(Tag.POSTFIX_NEGATION) or is_suffix or is_final_no:
        predicate.is_used = True
        return Polarity.NEGATED
    return Polarity.POSITIVE
