"""The default NLU: from the spans of an utterance, through a semantic frame, to a user act."""

from dlx_chat.nlu.english.vocabulary import Tag
from dlx_chat.nlu.index.lexicon import Lexicon
from dlx_chat.nlu.index.schema import Schema
from dlx_chat.nlu.rules.frame import SemanticFrame
from dlx_chat.nlu.rules.intents import classify_intent, find_question_clauses
from dlx_chat.nlu.rules.ordering import read_orderings
from dlx_chat.nlu.rules.quantities import read_quantities
from dlx_chat.nlu.rules.references import read_references, read_result_requests
from dlx_chat.nlu.rules.requests import read_questions, read_requests
from dlx_chat.nlu.rules.scope import has_leading_no
from dlx_chat.nlu.rules.short_answers import read_short_answer
from dlx_chat.nlu.rules.slot_mentions import read_removals, read_slot_mentions
from dlx_chat.nlu.rules.unapplied import (
    report_conditions,
    report_disjunctions,
    report_operators,
    report_unread_text,
)
from dlx_chat.nlu.rules.unknown_names import read_unknown_names
from dlx_chat.nlu.rules.unknown_values import mark_unknown_values
from dlx_chat.nlu.rules.values import read_values
from dlx_chat.nlu.spans.segmentation import segment_utterance
from dlx_chat.nlu.spans.utterance import Utterance
from dlx_dialogue import Constraint, DialogueAct, Domain, Item, Move, Reading

TOP_HYPOTHESIS_SHARE = 0.7  # of the confidence, when an utterance has two interpretations

# Each rule marks the spans that it accounts for, and later rules skip them.
_RULES = (
    read_unknown_names,
    read_removals,
    read_references,
    read_result_requests,
    read_quantities,
    mark_unknown_values,
    read_orderings,
    read_values,
    read_questions,
    read_slot_mentions,
    read_requests,
    read_short_answer,
    report_disjunctions,
    report_conditions,
    report_operators,
    report_unread_text,
)


class RuleBasedNlu:
    """Parses English text by fuzzy matching against the slots and values of `domain`."""

    def __init__(self, domain: Domain) -> None:
        self._schema = Schema(domain)
        self._lexicon = Lexicon(self._schema)

    def __call__(self, text: str, last_move: Move) -> list[Reading]:
        """Return one or two hypotheses, in descending order of confidence.

        Args:
            text: the user's utterance.
            last_move: the system act to which `text` responds.
        """
        utterance = segment_utterance(text, last_move, self._schema, self._lexicon)
        frame = SemanticFrame()
        for entry in self._lexicon.punctuation_values:
            if entry.value == text.strip():
                return [Reading(DialogueAct("inform", (Item(entry.slot, entry.value),)))]
        for rule in _RULES:
            rule(utterance, frame)
        act = _build_act(utterance, frame)
        confidence = min(
            (s.confidence for s in utterance.spans if s.values and act.items), default=1.0
        )
        alternatives = {
            Item.from_constraint(first): Item.from_constraint(second)
            for first, second in frame.alternatives.items()
        }
        alternative = act._replace(items=tuple(alternatives.get(item, item) for item in act.items))
        slot_counts = [
            len({item.slot for item in items}) for items in (act.items, alternative.items)
        ]
        if alternative == act or slot_counts[1] < slot_counts[0]:
            return [Reading(act, confidence)]
        return [
            Reading(act, confidence * TOP_HYPOTHESIS_SHARE),
            Reading(alternative, confidence * (1 - TOP_HYPOTHESIS_SHARE)),
        ]


def _build_items(constraint: Constraint, name_slot: str, frame: SemanticFrame) -> list[Item]:
    if constraint.slot == name_slot and constraint.operator == "=" and frame.compare:
        return [Item(name_slot, name) for name in constraint.values]
    return [Item.from_constraint(constraint)]


def _resolve_questions(utterance: Utterance, frame: SemanticFrame) -> bool:
    """Return whether the conditions of `frame` are a yes/no question about one entity.

    One act cannot both state and check constraints, and a check needs a known entity. Other
    questions therefore become requests for their slots.
    """
    name_slot, move = utterance.domain.name, utterance.last_move
    has_entity = move.row is not None or name_slot in frame.constrained_slots
    if not has_entity and move.act.type == "hello":
        return False
    clauses = find_question_clauses(utterance, has_entity=has_entity)
    conditions = [c for c in frame.conditions if c.constraint.slot != name_slot]
    questions = [
        c for c in conditions if c.first.clause in clauses and c.constraint.operator != "any"
    ]
    if questions and questions == conditions and has_entity:
        return True
    frame.requested_slots += [condition.constraint.slot for condition in questions]
    frame.conditions = [c for c in frame.conditions if c not in questions]
    return False


def _build_act(utterance: Utterance, frame: SemanticFrame) -> DialogueAct:
    name_slot, move = utterance.domain.name, utterance.last_move
    is_confirm = _resolve_questions(utterance, frame)
    items = [
        *map(Item, frame.requested_slots),
        *(item for c in frame.conditions for item in _build_items(c.constraint, name_slot, frame)),
    ]
    act = DialogueAct(
        "inform",
        tuple(dict.fromkeys(items)),
        sort=tuple(dict.fromkeys(frame.sort or frame.default_sort)),
        relative=tuple(dict.fromkeys(frame.relative)),
        count=frame.count,
        references=tuple(dict.fromkeys(frame.references)),
        compare=frame.compare,
        removed=tuple(dict.fromkeys(frame.removed)),
        unapplied=tuple(dict.fromkeys(frame.unapplied)),
    )
    if act == DialogueAct("inform"):
        return classify_intent(utterance)
    is_alternative = (
        Tag.ALTERNATIVE in utterance.tags and move.row is not None and not frame.references
    )
    act_types = {  # in order of precedence
        "restart": Tag.RESTART in utterance.tags,
        "confirm": is_confirm,
        "request": bool(frame.requested_slots),
        "reqalts": is_alternative,
        "negate": move.act.type == "confirm" and has_leading_no(utterance),
        "affirm": move.act.type == "confirm" and Tag.YES in utterance.tags,
    }
    return act._replace(type=next((name for name, is_met in act_types.items() if is_met), "inform"))
