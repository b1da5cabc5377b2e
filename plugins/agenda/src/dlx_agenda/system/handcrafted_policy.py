"""The handcrafted policy (S56 to S60)."""

import numpy as np
from numpy.typing import NDArray

import dlx
from dlx_agenda.common import actions
from dlx_agenda.common.actions import encode_action, get_action_type
from dlx_agenda.common.acts import NONE
from dlx_agenda.common.database import Database, is_discriminable
from dlx_agenda.common.jit import Array, jit_entry_point, jit_function
from dlx_agenda.common.schema import Schema
from dlx_agenda.system.act_generation import CONFIDENCE_THRESHOLD, get_focus_name
from dlx_agenda.system.belief_state import (
    BY_ALTERNATIVES,
    BY_CONSTRAINTS,
    BY_NAME,
    FINISHED,
    DialogueState,
    is_acknowledging,
    is_requested,
)


class HandcraftedPolicy:
    """A `dlx.Policy` that gives the handcrafted action the score 1, and all other actions 0.

    Args:
        unmasked: Whether the policy ignores masks and uses the scripted actions. If False, it
            selects the nearest legal summary action (S60).
    """

    def __init__(self, *, unmasked: bool) -> None:
        self.unmasked = unmasked

    def scores(self, turn: dlx.Turn) -> dlx.Floats:
        """Return the [D, A] one-hot action scores for `turn.state`."""
        compiled, states, batch_indices = turn.state
        schemas, database = compiled.schemas, compiled.database
        scores = np.zeros(turn.legal.shape, dtype=np.float32)
        _score_batch(schemas, database, states, batch_indices, turn.legal, self.unmasked, scores)
        return scores


@jit_entry_point()
def _score_batch(
    schemas: Array[Schema],
    database: Database,
    states: Array[DialogueState],
    batch_indices: Array[int],
    action_masks: NDArray[np.bool_],  # [D, A]
    unmasked: bool,
    scores: NDArray[np.float32],  # [D, A] zeros
) -> None:
    """Set the entry of `scores` to 1 for the selected action of each dialogue."""
    for index in range(len(batch_indices)):
        state = states[batch_indices[index]]
        action = select_handcrafted_action(state, schemas[0], database)
        if not (unmasked and action_masks[index, action]):
            action = find_nearest_legal_action(state, schemas[0], action, action_masks[index])
        scores[index, action] = 1.0


@jit_function
def select_handcrafted_action(state: DialogueState, schema: Schema, database: Database) -> int:
    """Return the handcrafted action for `state`. The returns are H1 to H10 of S57, in order."""
    mode = state.mode
    focus = get_focus_name(state, schema)
    is_focus_known = focus != NONE and database.first_row_with_name[focus] >= 0
    if mode == BY_CONSTRAINTS and state.accepted.count >= actions.MIN_ACCEPTED_TO_OFFER:
        return encode_action(schema, actions.OFFER_FIRST)
    if mode == BY_ALTERNATIVES:
        return encode_action(schema, actions.INFORM_ALTERNATIVES)
    if mode == BY_NAME and is_focus_known:
        return encode_action(schema, actions.ANSWER_FOCUS)
    if mode == FINISHED:
        return encode_action(schema, actions.BYE)
    if mode == BY_CONSTRAINTS and is_acknowledging(state) and state.last_offer != NONE:
        return encode_action(schema, actions.REQMORE)
    for index in range(schema.system_requestable_count):
        belief = state.slots[schema.system_requestable[index]]
        if 0.3 < belief.top_probability < CONFIDENCE_THRESHOLD:
            is_ambiguous = (
                belief.top_probability <= 0.6
                and belief.top_probability - belief.second_probability < 0.2
            )
            return encode_action(schema, actions.SELECT if is_ambiguous else actions.CONFIRM, index)
    if not is_discriminable(schema, database, state.ranked, 10):
        is_follow_up = state.last_act_was_offer and _has_requests(state, schema)
        if is_follow_up and is_focus_known:
            return encode_action(schema, actions.ANSWER_FOCUS)
        if not is_follow_up:
            return encode_action(schema, actions.OFFER_FIRST_OF_NINE)
    for index in range(schema.system_requestable_count):
        if state.slots[schema.system_requestable[index]].top_probability < CONFIDENCE_THRESHOLD:
            return encode_action(schema, actions.REQUEST, index)
    return encode_action(schema, actions.REQMORE)


@jit_function
def find_nearest_legal_action(
    state: DialogueState, schema: Schema, action: int, action_mask: Array[bool]
) -> int:
    """Return the summary action in `action_mask` that replaces the handcrafted `action` (S60).

    Without action filters, every request is legal, and `reqmore` replaces no action.
    """
    action_type = get_action_type(schema, action)
    if action_type == actions.ANSWER_FOCUS:
        action = encode_action(schema, actions.INFORM_BY_NAME)
    elif action_type >= actions.OFFER_FIRST:
        action = encode_action(schema, actions.INFORM)
    if action_mask[action]:
        return action
    if action_mask[encode_action(schema, actions.INFORM)]:
        return encode_action(schema, actions.INFORM)
    if state.has_context and action_mask[encode_action(schema, actions.REQMORE)]:
        return encode_action(schema, actions.REQMORE)
    request, min_probability = -1, np.inf
    for index in range(schema.system_requestable_count):
        probability = state.slots[schema.system_requestable[index]].top_probability
        action = encode_action(schema, actions.REQUEST, index)
        if action_mask[action] and probability < min_probability:
            request, min_probability = action, probability
    if request >= 0:
        return request
    action = 0
    while action < len(action_mask) - 1 and not action_mask[action]:
        action += 1
    return action


@jit_function
def _has_requests(state: DialogueState, schema: Schema) -> bool:
    """Return whether any slot has a pending request in `state`."""
    for slot in range(schema.slot_count):
        if is_requested(state, slot):
            return True
    return False
