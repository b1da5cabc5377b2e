"""References to offered entities, the number of results, and requests to compare."""

from dlx_chat.nlu.english.tokenizer import parse_ordinal
from dlx_chat.nlu.english.vocabulary import KEYWORDS, Degree, Tag, iter_section
from dlx_chat.nlu.index.lexicon import Relation
from dlx_chat.nlu.rules.frame import SemanticFrame
from dlx_chat.nlu.spans.utterance import Span, Utterance, has_any
from dlx_dialogue import Item, Reference, SortKey

SEVERAL_COUNT, ALL_COUNT = 3, 10  # the number of results for "a few" and for "all"
MAX_COUNT = 50

_TEMPORAL_SUPERLATIVES = dict(iter_section("temporal_superlatives"))


def read_references(utterance: Utterance, frame: SemanticFrame) -> None:
    """Add the references, the count and the request to compare in `utterance` to `frame`."""
    for span in utterance.spans:
        is_ordinal = span.scalar or span.has(Tag.LAST, "former", "next")
        if (is_ordinal or parse_ordinal(span.phrase)) and not span.is_used:
            _read_ordinal(utterance, span, frame)
    for span in (span for span in utterance.spans if not (span.is_used or span.values)):
        if span.has(Tag.COMPARE):
            frame.compare = True
        elif span.has(Tag.CURRENT):
            has_object = utterance.get_next(span).has(Tag.PREPOSITION)
            if utterance.last_move.row is not None and not (has_object or frame.references):
                frame.references.append(Reference("current"))
        elif span.has(Tag.PREVIOUS) and not utterance.get_next(span).values:
            frame.references.append(Reference("previous"))
        elif span.scalar or span.has(Tag.SEVERAL, Tag.EVERYTHING, "all"):
            _read_count(utterance, span, frame)
    if frame.references[:1] == [Reference("previous")] and len(frame.references) > 1:
        del frame.references[0]  # "Go back to the first one."
    is_plural = has_any(utterance.spans, "these", "those", "both", "each")
    has_list = len(utterance.last_move.rows) > 1
    is_about_list = frame.compare or (is_plural and has_list and Tag.REQUEST in utterance.tags)
    has_names = any(e.slot == utterance.domain.name for s in utterance.spans for e in s.values)
    if is_about_list and not frame.references and not has_names and frame.count is None:
        frame.references.append(Reference("all"))


def read_result_requests(utterance: Utterance, frame: SemanticFrame) -> None:
    """Set a count for "show me one" and "how many are red?", which only a result answers."""
    for span in utterance.spans if frame.count is None and not frame.references else ():
        noun = utterance.get_next(span, Tag.AUXILIARY, "of the", "of them", "of those")
        is_vague = noun.has("something", "anything", "one") and not utterance.get_next(
            noun, "please"
        )
        if span.has(Tag.IMMEDIATE) or (span.has(Tag.SHOW) and is_vague):
            frame.count, span.is_used = 1, True
        elif span.has("how many") and (noun.has(Tag.ENTITY) or noun.values) and not noun.slots:
            frame.count, span.is_used = ALL_COUNT, True


def _is_temporal_superlative(utterance: Utterance, span: Span) -> bool:
    """Return whether "first" or "last" orders by time, as in "the last train to Rome"."""
    previous, following = utterance.get_previous(span), utterance.get_next(span)
    move = utterance.last_move
    is_numeral = utterance.has_numeric_noun(following) and following.relation is Relation.LABEL
    if not utterance.schema.get_slots("time", "date") or move.act.type == "select" or is_numeral:
        return False
    if move.row is not None:
        is_new_search = len(move.presented_rows) < 2 or utterance.get_next(following)
        is_head = (following.has(Tag.ENTITY) and is_new_search) or following.is_noun_slot
        return bool(is_head) and span.phrase != "next"
    if not following:  # "Which arrives first?", but not "cheapest first".
        clause = utterance.get_clause(span)
        return any(s.slots for s in clause) and not has_any(clause, *Degree)
    is_determined = not previous or previous.has("the", "your", "very", Tag.SHOW)
    is_count = following.scalar and following.phrase != "one"
    return is_determined and not is_count and not following.has(Tag.PREPOSITION, Tag.SUBJECT)


def _read_ordinal(utterance: Utterance, span: Span, frame: SemanticFrame) -> None:
    previous, following = utterance.get_previous(span), utterance.get_next(span)
    number = span.scalar.low if span.scalar and span.scalar.kind == "number" else 0
    if span.values and not following.has(Tag.ENTITY):
        return
    if previous.has("number", "option", "#") and 1 <= number <= ALL_COUNT:
        if not (previous.is_noun_slot or utterance.get_previous(previous).slots):
            frame.references.append(Reference("ordinal", int(number) - 1))
            utterance.mark_used(previous, span)
        return
    if following.has(Degree.SUPERLATIVE) and (rank := parse_ordinal(span.phrase)):
        frame.count, span.is_used = rank, True  # The list ends with "the second cheapest".
        return
    superlative = _TEMPORAL_SUPERLATIVES.get(span.phrase)
    if superlative and _is_temporal_superlative(utterance, span):
        span.keyword, span.slots, span.values = KEYWORDS[superlative], (), ()
        return
    position = -1 if span.has(Tag.LAST) else 1 if span.has("former") else parse_ordinal(span.phrase)
    has_noun = utterance.get_next(span, lambda other: other.values).has(Tag.RESULT, Tag.ENTITY)
    is_alone = not following or following.has(Tag.FUNCTION, Tag.ACK) or following.scalar
    is_short = len(utterance.words) <= 2 and not following.slots
    is_reference = has_noun or (is_alone and (is_short or previous.has("the", "that", "and")))
    is_modified = span.values or previous.has("my", "our", *Degree)
    if position is None or position > ALL_COUNT or is_modified or not is_reference:
        return
    is_governed = utterance.get_previous(previous).has(Tag.PREPOSITION, Tag.FUNCTION)
    is_day = span.phrase[0].isdigit() and not has_noun and utterance.schema.get_slots("date")
    if is_day and (is_governed or utterance.last_move.row is None):
        return  # "on the 3rd"
    move, index = utterance.last_move, position - (position > 0)
    span.is_used = True
    if following.scalar and following.phrase != "one" and position == 1:
        following.is_used = True  # "the first two"
        count = min(int(following.scalar.low), ALL_COUNT)
        if move.row is None:
            frame.count = count
        else:
            frame.references += [Reference("ordinal", index) for index in range(count)]
    elif move.act.type == "select" and index < len(move.act.items):
        item: Item = move.act.items[index]
        if constraint := item.to_constraint():
            frame.add_constraint(constraint, span)
    else:
        frame.references.append(Reference("last") if index < 0 else Reference("ordinal", index))
    following.is_used |= has_noun and not following.values


def _read_count(utterance: Utterance, span: Span, frame: SemanticFrame) -> None:
    previous = utterance.get_previous(span, "the", "me", "us", "your")
    following = utterance.get_next(span)
    if span.has(Tag.SEVERAL, Tag.EVERYTHING) or (span.phrase == "all" and previous.has(Tag.SHOW)):
        is_command = span.has(Tag.SHOW) or span.phrase.startswith(("show", "list", "see", "how"))
        is_noun = following.has(Tag.RESULT, Tag.ENTITY) or span.has("a list", "some options")
        is_listed = is_command or is_noun or previous.has(Tag.SHOW)
        if is_listed and not following.slots and frame.count is None:
            is_all = span.has("list", "all", Tag.EVERYTHING)
            frame.count, span.is_used = ALL_COUNT if is_all else SEVERAL_COUNT, True
        return
    scalar = span.scalar
    if not scalar or scalar.kind != "number" or scalar.low not in range(2, MAX_COUNT + 1):
        return
    is_operand = previous.keyword.prefix or following.keyword.postfix
    has_unit = previous.keyword.unit or following.keyword.unit
    is_counted = any(map(utterance.schema.get_range, following.slots))
    is_measure = is_operand or has_unit or (is_counted and not following.has(*Degree))
    if is_measure or following.has(Tag.OR, Tag.RANGE_END):
        return
    head = utterance.get_next(span, *Degree, lambda s: s.values and not s.has(Tag.ENTITY))
    is_ranked = has_any((previous, following), Degree.SUPERLATIVE) or following.has("more")
    is_listing = previous.has(Tag.SHOW) and not following.is_unknown
    if head.has(Tag.RESULT, Tag.ENTITY) or is_ranked or is_listing:
        frame.count, span.is_used = int(scalar.low), True
        if previous.phrase == "top":
            previous.is_used = True
            ratings = utterance.schema.get_slots("rating")[:1]
            frame.default_sort += [
                SortKey(s, True) for s in ratings if utterance.schema.get_range(s)
            ]
