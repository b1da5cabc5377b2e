"""The rules of the built-in action filters, and the `TurnContext` that they read."""

import numpy as np
from numpy.typing import NDArray

from dlx_agenda.common import actions, acts
from dlx_agenda.common.actions import get_action_slot, get_action_type, is_answer, is_search
from dlx_agenda.common.acts import NO_SLOT, NO_VALUE, NONE, NBestList, get_slot, get_value
from dlx_agenda.common.database import Database, count_matches
from dlx_agenda.common.jit import Array, jit_entry_point, jit_function
from dlx_agenda.common.schema import Schema
from dlx_agenda.system.belief_state import DialogueState

PRECONDITIONS, QUESTION_LIMIT, RESPONSIVENESS, REPETITION, REDUNDANCY = range(5)

REQUEST_BELIEF_THRESHOLD = 0.6  # the top belief from which a `request` is redundant
CONFIRM_BELIEF_THRESHOLD = 0.95  # the same for `confirm` and `select`
MAX_QUESTION_COUNT = 2  # per slot between search results, and of consecutive `reqmore` acts


@jit_function
def record_turn_context(state: DialogueState, schema: Schema, hypotheses: NBestList) -> None:
    """Update `state.context` with the last system act and the user's response, `hypotheses`."""
    context, system_act = state.context, state.system_act.act
    if not state.has_context or is_search(get_action_type(schema, state.last_action)):
        context.reqmore_count = 0
        for slot in range(schema.slot_count):
            context.question_counts[slot] = 0
    state.has_context, context.requests_results = True, False
    if system_act.type in (acts.REQUEST, acts.CONFIRM, acts.SELECT):
        context.question_counts[get_slot(system_act.items.entries[0])] += 1
    context.reqmore_count = context.reqmore_count + 1 if system_act.type == acts.REQMORE else 0
    acts.init_act(context.user_act, acts.NULL)
    for index in range(hypotheses.count):
        if hypotheses.scores[index] > 0.5:
            acts.copy_act(hypotheses.acts[index], context.user_act)


@jit_entry_point()
def evaluate_rule(
    rule: int,
    schemas: Array[Schema],
    database: Database,
    states: Array[DialogueState],
    batch_indices: Array[int],
    allowed: NDArray[np.bool_],
) -> None:
    """Compute which actions a rule allows.

    Args:
        rule: One of PRECONDITIONS to REDUNDANCY.
        schemas: [1] the domain's slot metadata.
        database: The entity table.
        states: Dialogue states with a valid `context`.
        batch_indices: [D] the entries of `states` to process.
        allowed: The [D, A] output array, in which A includes the scripted actions.
    """
    schema = schemas[0]
    for index in range(len(batch_indices)):
        state = states[batch_indices[index]]
        is_narrow = rule == REDUNDANCY and (
            count_matches(schema, database, state.accepted, state.accepted.count, 2) < 2
        )
        for action in range(allowed.shape[1]):
            action_type, slot = get_action_type(schema, action), get_action_slot(schema, action)
            if rule == PRECONDITIONS:
                is_allowed = _meets_preconditions(state, schema, action_type, slot)
            elif rule == QUESTION_LIMIT:
                is_allowed = _is_within_question_limit(state, action_type, slot)
            elif rule == RESPONSIVENESS:
                is_allowed = _is_responsive(state, schema, action_type, slot)
            elif rule == REPETITION:
                is_allowed = slot != NO_SLOT or not _is_repetition(state, schema, action_type)
            else:
                is_allowed = slot == NO_SLOT or not _is_redundant(
                    state, action_type, slot, is_narrow
                )
            allowed[index, action] = is_allowed


@jit_function
def _meets_preconditions(state: DialogueState, schema: Schema, action_type: int, slot: int) -> bool:
    """Return whether an action has a defined act in `state`."""
    has_offer = state.last_offer != NONE
    if action_type == actions.BYE:
        return state.context.user_act.type == acts.BYE
    if action_type == actions.CONFIRM:
        return state.slots[slot].top_probability > 0
    if action_type == actions.SELECT:
        # The items of two conjunctions would be indistinguishable in one act.
        belief = state.slots[slot]
        return belief.second_probability > 0 and not (
            acts.is_constraint(belief.top_value) or acts.is_constraint(belief.second_value)
        )
    if action_type in (actions.REQMORE, actions.INFORM_ALTERNATIVES):
        return has_offer
    if is_answer(action_type):
        return has_offer or _has_entity_name(state, schema)
    return action_type not in (actions.REPEAT, actions.RESTART)


@jit_function
def _is_within_question_limit(state: DialogueState, action_type: int, slot: int) -> bool:
    """Return False for a question that has been asked MAX_QUESTION_COUNT times."""
    if slot != NO_SLOT:
        return state.context.question_counts[slot] < MAX_QUESTION_COUNT
    return action_type != actions.REQMORE or state.context.reqmore_count < MAX_QUESTION_COUNT


@jit_function
def _is_responsive(state: DialogueState, schema: Schema, action_type: int, slot: int) -> bool:
    """Return whether an action responds to `state.context.user_act`."""
    user_act, has_offer = state.context.user_act, state.last_offer != NONE
    if user_act.type == acts.BYE:
        return action_type == actions.BYE
    requests_alternative = user_act.type == acts.REQALTS and has_offer
    if state.context.requests_results or (requests_alternative and user_act.items.count == 0):
        return action_type == (
            actions.INFORM_ALTERNATIVES if requests_alternative else actions.INFORM
        )
    if _has_constraints(state, schema):
        return not is_answer(action_type) and action_type != actions.REQMORE
    if _has_entity_name(state, schema):
        return action_type == actions.INFORM_BY_NAME  # ANSWER_FOCUS needs a belief of 0.8.
    if has_offer and _is_question(state, schema):
        return is_answer(action_type)
    is_acceptance = user_act.type in (acts.AFFIRM, acts.ACK, acts.THANKYOU)
    if is_acceptance and state.last_act_was_offer:
        return action_type == actions.REQMORE
    rejected_slot = _find_rejected_slot(state)
    if schema.slots[rejected_slot].is_system_requestable:
        return action_type == actions.REQUEST and slot == rejected_slot
    return True


@jit_function
def _is_repetition(state: DialogueState, schema: Schema, action_type: int) -> bool:
    """Return whether a general action repeats the last one, although the user added nothing."""
    user_act = state.context.user_act
    if user_act.items.count or user_act.type in (acts.REQALTS, acts.REPEAT, acts.NULL):
        return False
    if state.last_act_was_offer or state.last_act_was_no_match:
        return is_search(action_type) or is_answer(action_type)
    return action_type == get_action_type(schema, state.last_action)


@jit_function
def _is_redundant(state: DialogueState, action_type: int, slot: int, is_narrow: bool) -> bool:
    """Return whether a question is needless. `is_narrow` is whether at most one row matches."""
    probability = state.slots[slot].top_probability
    if action_type == actions.REQUEST:
        return is_narrow or probability >= REQUEST_BELIEF_THRESHOLD
    return probability >= CONFIRM_BELIEF_THRESHOLD


@jit_function
def _has_entity_name(state: DialogueState, schema: Schema) -> bool:
    """Return whether the user's act names an entity, other than to deny it."""
    user_act = state.context.user_act
    for index in range(1 if user_act.type == acts.DENY else 0, user_act.items.count):
        item = user_act.items.entries[index]
        if get_slot(item) == schema.name_slot and get_value(item) < acts.FIRST_CONSTRAINT:
            return True
    return False


@jit_function
def _has_constraints(state: DialogueState, schema: Schema) -> bool:
    """Return whether the user's act states a constraint or `dontcare`, other than a name."""
    user_act = state.context.user_act
    if user_act.type == acts.CONFIRM:
        return False
    for index in range(1 if user_act.type == acts.DENY else 0, user_act.items.count):
        item = user_act.items.entries[index]
        if get_slot(item) not in (schema.name_slot, acts.TYPE) and get_value(item) != NO_VALUE:
            return True
    return False


@jit_function
def _is_question(state: DialogueState, schema: Schema) -> bool:
    """Return whether the user's act asks about an entity."""
    user_act = state.context.user_act
    for index in range(user_act.items.count if schema.is_deployed else 0):
        if get_value(user_act.items.entries[index]) == NO_VALUE:
            return True
    return user_act.type in (acts.REQUEST, acts.CONFIRM)


@jit_function
def _find_rejected_slot(state: DialogueState) -> int:
    """Return the slot whose value the user rejects without a replacement, or NO_SLOT."""
    user_act, system_act = state.context.user_act, state.system_act.act
    if user_act.type == acts.DENY and user_act.items.count == 1:
        return get_slot(user_act.items.entries[0])
    is_negation = user_act.type == acts.NEGATE and user_act.items.count == 0
    if is_negation and system_act.type in (acts.CONFIRM, acts.SELECT):
        return get_slot(system_act.items.entries[0])
    return NO_SLOT
