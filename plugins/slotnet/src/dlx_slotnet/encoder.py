"""The `slots` encoder, which fills the records of `dlx_slotnet.features`.

It reads only the tracker's state, the system's earlier acts and the entity table.
"""

import numpy as np
from numpy.typing import NDArray

import dlx
import dlx_slotnet
from dlx_agenda.toolkit import (
    Array,
    BeliefState,
    DialogueState,
    Schema,
    actions,
    acts,
    belief_state,
    jit_entry_point,
    jit_function,
)
from dlx_agenda.toolkit import database as db
from dlx_slotnet.database_features import (
    MAX_SAMPLE_SIZE,
    compute_gini_impurity,
    compute_match_probability,
    compute_mismatch_probability,
    compute_name_match_probability,
    count_matches_with_value,
    find_offered_row,
    has_unoffered_row,
    sample_matches,
)
from dlx_slotnet.features import (
    ACTION_TYPE_COUNT,
    MATCH_COUNT_BIN_EDGES,
    MAX_CONSTRAINT_COUNT,
    METHOD_COUNT,
    GlobalFeatures,
    SlotFeatures,
)

# Compiled code can read module constants, but not class attributes.
_SLOT_DTYPE, _GLOBAL_DTYPE = SlotFeatures.dtype, GlobalFeatures.dtype
_GLOBAL_SIZE = GlobalFeatures.size


class SlotEncoder:
    """Encodes a state as one `SlotFeatures` per slot, followed by one `GlobalFeatures`."""

    def __init__(self, slot_count: int) -> None:
        blocks = {"slots": (slot_count, SlotFeatures.size), "general": (GlobalFeatures.size,)}
        self.layout = dlx.Layout(blocks, bounds=(-1.0, 1.0), signature=dlx.DOMAIN_INDEPENDENT)
        self._feature_count = self.layout.size

    def encode(self, state: BeliefState) -> dlx.Floats:
        vectors = np.zeros((len(state.batch_indices), self._feature_count), dtype=np.float32)
        domain, scratch = state.compiled_domain, acts.Items.create_array(2)
        _encode_batch(
            domain.schemas,
            domain.database,
            state.dialogue_states,
            state.batch_indices,
            scratch,
            vectors,
        )
        return vectors


@jit_entry_point(dlx_slotnet)
def _encode_batch(
    schemas: Array[Schema],
    database: db.Database,
    states: Array[DialogueState],
    batch_indices: Array[int],
    scratch: Array[acts.Items],
    vectors: NDArray[np.float32],  # [D, F] zeros
) -> None:
    schema, sample, query = schemas[0], scratch[0], scratch[1]
    for index in range(len(batch_indices)):
        state, vector = states[batch_indices[index]], vectors[index]
        slot_records = vector[:-_GLOBAL_SIZE].view(_SLOT_DTYPE)
        global_features: GlobalFeatures = vector[-_GLOBAL_SIZE:].view(_GLOBAL_DTYPE)[0]

        match_count = sample_matches(schema, database, state.accepted, sample)
        offered_row = find_offered_row(state, schema, database)
        offer_matches = offered_row >= 0 and db.is_matching_row(
            schema, database, state.accepted, offered_row
        )
        candidate_row = offered_row if offer_matches else sample.entries[0] if match_count else -1

        for slot_index in range(schema.system_requestable_count):
            slot = schema.system_requestable[slot_index]
            features: SlotFeatures = slot_records[slot_index]
            _write_slot_belief(features, state, schema, slot)
            _write_slot_history(features, state, schema, slot_index)
            _write_slot_matches(features, state, schema, database, slot, query)
            features.gini_impurity = compute_gini_impurity(database, sample, slot)
            features.offer_mismatch_probability = compute_mismatch_probability(
                state, database, slot, offered_row
            )
            features.candidate_mismatch_probability = compute_mismatch_probability(
                state, database, slot, candidate_row
            )

        _write_user_intent(global_features, state, schema)
        _write_system_history(global_features, state, schema)
        _write_query_summary(global_features, state, schema, database, match_count)
        global_features.offer_satisfies_constraints = offer_matches
        _write_match_probabilities(global_features, state, schema, database, candidate_row)
        global_features.has_unoffered_match = has_unoffered_row(state, schema, database, sample)


@jit_function
def _write_slot_belief(
    features: SlotFeatures, state: DialogueState, schema: Schema, slot: int
) -> None:
    belief, accepted_value = state.slots[slot], acts.get_slot_value(state.accepted, slot)
    top, second = belief.top_probability, belief.second_probability
    features.top_value_probability = top * (belief.top_value != acts.DONTCARE)
    features.top_dontcare_probability = top * (belief.top_value == acts.DONTCARE)
    features.second_value_probability = second * (belief.second_value != acts.DONTCARE)
    features.second_dontcare_probability = second * (belief.second_value == acts.DONTCARE)
    features.total_probability = min(belief.total, 1.0)
    features.is_dontcare_accepted = accepted_value == acts.DONTCARE
    features.is_value_accepted = accepted_value < acts.DONTCARE
    features.request_probability = belief.request_probability
    features.inverse_sqrt_value_count = 1 / schema.slots[slot].value_count ** 0.5


@jit_function
def _write_slot_history(
    features: SlotFeatures, state: DialogueState, schema: Schema, slot_index: int
) -> None:
    slot = schema.system_requestable[slot_index]
    belief, history = state.slots[slot], state.history.slots[slot]
    is_replaced = belief.top_value != history.top_value
    features.top_probability_change = belief.top_probability - history.top_probability
    features.replaced_top_probability = history.top_probability * is_replaced
    features.was_informed = history.was_informed
    for action_type in range(actions.SLOT_ACTION_COUNT):
        action = actions.encode_action(schema, action_type, slot_index)
        features.last_action[action_type] = state.last_action == action
        features.action_counts[action_type] = _normalize_count(
            history.action_counts[action_type], 2
        )


@jit_function
def _write_slot_matches(
    features: SlotFeatures,
    state: DialogueState,
    schema: Schema,
    database: db.Database,
    slot: int,
    query: acts.Items,
) -> None:
    """Write the match counts for each candidate value of `slot`. `query` is scratch space."""
    belief = state.slots[slot]
    if belief.top_probability == 0:
        return
    acts.copy_items(state.accepted, query)
    count = count_matches_with_value(schema, database, query, slot, belief.top_value)
    features.top_value_has_no_match = count == 0
    features.top_value_specificity = _encode_match_count(count)
    count = count_matches_with_value(schema, database, query, slot, acts.DONTCARE)
    features.dontcare_has_no_match = count == 0
    features.dontcare_specificity = _encode_match_count(count)
    if belief.second_probability > 0:
        count = count_matches_with_value(schema, database, query, slot, belief.second_value)
        features.second_value_has_no_match = count == 0
        features.second_value_specificity = _encode_match_count(count)
    query.count = 0
    count = count_matches_with_value(schema, database, query, slot, belief.top_value)
    features.is_top_value_absent = count == 0


@jit_function
def _write_user_intent(features: GlobalFeatures, state: DialogueState, schema: Schema) -> None:
    for method in range(METHOD_COUNT):
        features.method[method] = state.method[method]
        features.previous_method[method] = state.history.method[method]
    for index, mode in enumerate(range(belief_state.BY_CONSTRAINTS, METHOD_COUNT)):
        features.mode[index] = state.mode == mode
    for discourse_act in range(belief_state.DISCOURSE_ACT_COUNT):
        features.discourse[discourse_act] = state.discourse[discourse_act]

    top = second = 0.0
    for slot in range(schema.slot_count):
        probability = 0.0 if slot == schema.name_slot else state.slots[slot].request_probability
        top, second = max(top, probability), max(second, min(top, probability))
    features.top_request_probability, features.second_request_probability = top, second
    features.has_request = top > 0.5

    name_belief = state.slots[schema.name_slot]
    is_offered_name = name_belief.top_value == state.last_offer
    features.offered_name_probability = name_belief.top_probability * is_offered_name
    features.other_name_probability = name_belief.top_probability * (not is_offered_name)
    top_name = belief_state.get_most_probable_value(name_belief)
    features.has_other_name = top_name not in (acts.NONE, state.last_offer)


@jit_function
def _write_system_history(features: GlobalFeatures, state: DialogueState, schema: Schema) -> None:
    action_type = actions.get_action_type(schema, state.last_action)
    if 0 <= action_type < ACTION_TYPE_COUNT:
        features.last_action_type[action_type] = 1.0
    history = state.history
    has_offered = history.offer_count > 0
    features.last_act_was_offer = state.last_act_was_offer
    features.last_act_was_no_match = state.last_act_was_no_match
    features.alternatives_requested = state.alternatives_requested
    features.last_act_was_repeated = history.last_act_was_repeated
    features.repeat_count = _normalize_count(history.repeat_count, 4)
    features.no_match_count = _normalize_count(history.no_match_count, 3)
    features.has_offered = has_offered
    features.offer_count = _normalize_count(history.offer_count, 4)
    features.offer_age = _normalize_count(history.offer_age, 5) * has_offered
    features.max_by_name_probability = history.max_by_name_probability * has_offered
    features.turn = _normalize_count(state.turn, 25)
    features.is_first_turn = state.turn == 1


@jit_function
def _write_query_summary(
    features: GlobalFeatures,
    state: DialogueState,
    schema: Schema,
    database: db.Database,
    match_count: int,
) -> None:
    accepted, constraint_count, bin_index = state.accepted, 0, 0
    for index in range(accepted.count):
        constraint_count += acts.get_value(accepted.entries[index]) != acts.DONTCARE
    for edge in MATCH_COUNT_BIN_EDGES:
        bin_index += match_count > edge
    features.constraint_count[min(constraint_count, MAX_CONSTRAINT_COUNT)] = 1.0
    features.dontcare_count = _normalize_count(accepted.count - constraint_count, 3)
    features.match_count_bin[bin_index] = 1.0
    features.specificity = _encode_match_count(match_count)
    features.is_ready_to_offer = (
        accepted.count >= actions.MIN_ACCEPTED_TO_OFFER
        or not db.is_discriminable(schema, database, accepted, accepted.count)
    )


@jit_function
def _write_match_probabilities(
    features: GlobalFeatures,
    state: DialogueState,
    schema: Schema,
    database: db.Database,
    candidate_row: int,
) -> None:
    top_name = belief_state.get_most_probable_value(state.slots[schema.name_slot])
    features.candidate_match_probability = compute_match_probability(
        state, schema, database, candidate_row
    )
    features.offered_name_match_probability = compute_name_match_probability(
        state, schema, database, state.last_offer
    )
    features.top_name_match_probability = compute_name_match_probability(
        state, schema, database, top_name
    )


@jit_function
def _normalize_count(count: int, limit: int) -> float:
    return min(count, limit) / limit


@jit_function
def _encode_match_count(match_count: int) -> float:
    """Return 1 / sqrt(`match_count`), or 0 for no match.

    The count is clipped to `MAX_SAMPLE_SIZE`, so that the feature is independent of table size.
    """
    return float(min(match_count, MAX_SAMPLE_SIZE) ** -0.5) if match_count else 0.0
