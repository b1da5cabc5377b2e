"""The stages of a turn between the NLU and the NLG: DST, policy and act generation."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import attrs

from dlx_chat.acts.meta_intents import (
    get_candidate_acts,
    is_complete_question,
    respond_to_meta_intent,
)
from dlx_chat.acts.system_acts import RESULT_ACT_TYPES, ResultGenerator
from dlx_chat.acts.user_acts import NULL_ACT, UserTurn
from dlx_chat.stages import ScoreRequest, Stages
from dlx_chat.state.conversation_state import ConversationState
from dlx_dialogue import DialogueAct, Item, Move, MovePrefix, Reading
lazy from dlx_chat.agent import Agent

NON_RESULT_KINDS = ("request", "confirm", "select", "reqmore", "bye")


class Decision(NamedTuple):
    """The system act of a turn, with the `action` and `scores` of `Reply`."""

    move: Move
    action: str | None
    scores: Mapping[str, float]


def run_turn(
    agent: Agent, state: ConversationState, hypotheses: Sequence[Reading]
) -> Stages[Decision]:
    """Update the state, and return the system's response. It yields between the stages.

    Args:
        agent: provides the domain and the policy.
        state: the state of the dialogue.
        hypotheses: the user's n-best list, in descending order of confidence.
    """
    if move := respond_to_meta_intent(hypotheses, state.history, agent.domain):
        state.track_hypotheses([Reading(NULL_ACT)])
        if get_candidate_acts(hypotheses)[0].type == "repeat" and move.act.type in RESULT_ACT_TYPES:
            move = _create_generator(agent, state).repeat_result(move)
        state.ground_move(move)
        state.record_move(move)
        return Decision(move, None, {})

    # DST
    turn = state.apply_user_turn(hypotheses)
    yield None
    generator = _create_generator(agent, state)

    # Policy
    legal_actions = itertools.compress(agent.actions, agent.get_action_mask(state.tracker))
    has_other_kinds = any(action.kind in NON_RESULT_KINDS for action in legal_actions)
    is_bypassed = has_other_kinds and generator.is_result_required(turn)
    action_index, scores, record = None, dict[str, float](), state.record.current_turn
    request = None if is_bypassed else ScoreRequest(state.tracker)
    yield request
    if request:
        action_index, record.probability, scores = agent.select_action(request, state.policy_state)
        record.action = agent.actions[action_index].name

    # Act generation and grounding
    move = _generate_move(agent, state, action_index, turn, generator)
    yield None
    ignored = generator.find_ignored_constraints(turn, move)
    move = attrs.evolve(move, unapplied=(*move.unapplied, *turn.unapplied, *ignored))
    state.record_move(move, is_going_back=turn.has_reference("previous"))
    state.update_pending_slots(turn, move)
    yield None
    return Decision(move, record.action, scores)


def _create_generator(agent: Agent, state: ConversationState) -> ResultGenerator:
    return ResultGenerator(agent.domain, state.history, state.get_constraints(), state.seed)


def _generate_move(
    agent: Agent,
    state: ConversationState,
    action_index: int | None,
    turn: UserTurn,
    generator: ResultGenerator,
) -> Move:
    """Execute the policy's action, or without one, present a result."""
    tracker = state.tracker
    kind = None if action_index is None else agent.actions[action_index].kind
    if action_index is not None and kind in NON_RESULT_KINDS:
        tracker.generate_system_act(action_index)
        is_pending = set(turn.requested_slots) - {agent.domain.name}
        note: MovePrefix | None = "no_offer_yet" if is_pending else None
        move = Move(tracker.last_move.act, state.history.focus_row, note)
        if move.asked and not is_complete_question(move):  # Custom filters may allow this.
            move = attrs.evolve(move, act=DialogueAct("request", (Item(move.asked),)))
            state.ground_move(move, is_generated=True)
        return move
    move = generator.generate_result(turn, is_alternative=kind == "inform_alternatives")
    if action_index is not None and move.act.type in ("offer", "answer"):
        tracker.generate_system_act(action_index, move.row)
        state.ground_move(move, is_generated=True)
    else:
        state.ground_move(move)
    return move
