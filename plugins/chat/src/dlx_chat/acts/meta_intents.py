"""Responses to user acts about the conversation itself, which bypass the policy."""

from collections.abc import Sequence

import attrs

from dlx_chat.acts.user_acts import NULL_ACT, has_content
from dlx_chat.state.history import DialogueHistory
from dlx_dialogue import DialogueAct, Domain, Move, Reading

MAX_CONSECUTIVE_QUESTIONS = 2


def get_candidate_acts(hypotheses: Sequence[Reading]) -> list[DialogueAct]:
    """Return the acts of `hypotheses` without the empty `null()`, unless there is no other."""
    return [act for act, _ in hypotheses if act != NULL_ACT] or [NULL_ACT]


def respond_to_meta_intent(
    hypotheses: Sequence[Reading], history: DialogueHistory, domain: Domain
) -> Move | None:
    """Return the response to a meta intent, or None if the turn is for the DST and the policy.

    The meta intents are `help`, `repeat`, `null`, and a short response that changes no belief.

    Args:
        hypotheses: the user's n-best list, in descending order of confidence.
        history: the conversation's history, which is only read.
        domain: the agent's domain.
    """
    act, *alternatives = get_candidate_acts(hypotheses)
    if has_content(act) or (alternatives and act.type != "help"):
        return None
    last_move = history.last_move
    help_move = Move(DialogueAct("help"), history.focus_row)
    question = last_move if is_complete_question(last_move) else None
    if act.type == "help" and act.items and act.items[0].slot in domain.search:
        question = Move(DialogueAct("request", act.items[:1]), history.focus_row)
    is_exhausted = history.repeat_count >= MAX_CONSECUTIVE_QUESTIONS
    if question is None or (is_exhausted and question.act == last_move.act):
        question = help_move
    match act.type, last_move.act.type:
        case "repeat", "request" | "confirm" | "select" if not is_complete_question(last_move):
            response = help_move
        case "repeat", _:
            response = last_move
        case "help", _:
            response = question
        case "null", _:
            response = attrs.evolve(question, note=None if act.unapplied else "sorry")
        case "affirm" | "ack" | "thankyou", "reqmore":
            response = help_move
        case "negate", "no_match" if len(last_move.relaxations) > 1 and not last_move.sort:
            response = attrs.evolve(
                last_move, relaxations=last_move.relaxations[1:], alternatives=()
            )
        case "negate", "no_match":
            response = Move(DialogueAct("reqmore"), history.focus_row)
        case "affirm" | "ack" | "thankyou" | "negate", "help" if history.focus_rows:
            response = Move(DialogueAct("reqmore"), history.focus_row)
        case _:
            return None
    return attrs.evolve(response, unapplied=act.unapplied)


def is_complete_question(move: Move) -> bool:
    """Return whether `move` is a question that the NLG can render. A context need not be."""
    has_values = all(item.to_constraint() for item in move.act.items)
    return move.asked is not None and (move.act.type == "request" or has_values)
