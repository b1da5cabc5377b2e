"""The encoder of the flat belief vector (S61, S62)."""

import hashlib
import json

import numpy as np
from numpy.typing import NDArray

import dlx
from dlx_agenda.common.acts import DONTCARE, FIRST_CONSTRAINT, get_slot, get_value, is_constraint
from dlx_agenda.common.database import Database, count_matches, is_discriminable
from dlx_agenda.common.jit import Array, jit_entry_point, jit_function
from dlx_agenda.common.schema import Schema, Slot
from dlx_agenda.compiled_domain import CompiledDomain
from dlx_agenda.system.belief_state import (
    DISCOURSE_ACT_COUNT,
    METHOD_COUNT,
    BeliefState,
    DialogueState,
)

MAX_FEATURES = 20_000
MATCH_QUERY_COUNT = 5  # the queries A_1 to A_5
MATCH_FLAG_COUNT = 5


class BeliefEncoder:
    """A `dlx.Encoder` that produces PyDial's flat belief vector.

    Args:
        compiled_domain: The domain, which determines the layout.

    Raises:
        dlx.InputError: The domain needs more than MAX_FEATURES features.
    """

    def __init__(self, compiled_domain: CompiledDomain) -> None:
        listed_values = compiled_domain.domain.values
        feature_meanings = [listed_values, compiled_domain.slots, compiled_domain.domain.search]
        self.layout = dlx.Layout(
            {f"goal/{slot}": (len(values) + 2,) for slot, values in listed_values.items()}
            | {
                "method": (METHOD_COUNT,),
                "discourse": (DISCOURSE_ACT_COUNT,),
                "requests": (len(compiled_domain.slots),),
                "flags": (2,),
                "matches": (MATCH_QUERY_COUNT, MATCH_FLAG_COUNT),
            },
            bounds=(0.0, 1.0),
            signature=hashlib.sha256(json.dumps(feature_meanings).encode()).hexdigest()[:12],
        )
        self._size = self.layout.size
        if self._size > MAX_FEATURES:
            raise dlx.InputError(
                f'the encoder "belief" has a feature per value, and this domain needs '
                f'{self._size:,}. The limit is {MAX_FEATURES:,}: use the encoder "slots".'
            )

    def encode(self, state: BeliefState) -> dlx.Floats:
        """Return the [D, F] belief vectors of the dialogues in `state`."""
        compiled, dialogue_states, batch_indices = state
        vectors = np.zeros((len(batch_indices), self._size), dtype=np.float32)
        _encode_batch(compiled.schemas, compiled.database, dialogue_states, batch_indices, vectors)
        return vectors


@jit_entry_point()
def _encode_batch(
    schemas: Array[Schema],
    database: Database,
    states: Array[DialogueState],
    batch_indices: Array[int],
    vectors: NDArray[np.float32],  # [D, F] zeros
) -> None:
    """Write the belief vector of each of `states` at `batch_indices` to a row of `vectors`."""
    for index in range(len(batch_indices)):
        _write_belief_vector(states[batch_indices[index]], schemas[0], database, vectors[index])


@jit_function
def _write_belief_vector(
    state: DialogueState, schema: Schema, database: Database, vector: Array[float]
) -> None:
    """Write the features of `state` to the zero-filled `vector`."""
    offset = _write_goals(state, schema, vector)
    if schema.has_constraints:
        _write_constraints(state, schema, database, vector)
    for method in range(METHOD_COUNT):
        vector[offset + method] = state.method[method]
    offset += METHOD_COUNT
    for discourse in range(DISCOURSE_ACT_COUNT):
        vector[offset + discourse] = state.discourse[discourse]
    offset += DISCOURSE_ACT_COUNT
    for slot in range(schema.slot_count):
        vector[offset + slot] = state.slots[slot].request_probability
    offset += schema.slot_count
    vector[offset], vector[offset + 1] = state.last_act_was_no_match, state.last_act_was_offer
    offset += 2
    for query_size in range(1, MATCH_QUERY_COUNT + 1):
        match_count = count_matches(schema, database, state.ranked, query_size, 5)
        vector[offset + (match_count > 0) + (match_count > 1) + (match_count > 4)] = 1.0
        if match_count > 1:
            vector[offset + 4] = is_discriminable(schema, database, state.ranked, query_size)
        offset += MATCH_FLAG_COUNT


@jit_function
def _write_goals(state: DialogueState, schema: Schema, vector: Array[float]) -> int:
    """Write each informable slot's values, NONE and `dontcare`, and return the end offset."""
    end = 0
    for index in range(schema.slot_count):
        slot = schema.slots[index]
        if slot.value_count:
            vector[slot.first_feature + slot.value_count] = max(0.0, 1 - state.slots[index].total)
            end += slot.value_count + 2
    for index in range(state.beliefs.count):
        slot = schema.slots[get_slot(state.beliefs.entries[index])]
        value = get_value(state.beliefs.entries[index])
        if slot.value_count and not is_constraint(value):
            position = slot.value_count + 1 if value == DONTCARE else value
            vector[slot.first_feature + position] = state.beliefs.probabilities[index]
    return end


@jit_function
def _write_constraints(
    state: DialogueState, schema: Schema, database: Database, vector: Array[float]
) -> None:
    """Add the probabilities of the interned constraints on system-requestable slots to `vector`."""
    for index in range(state.beliefs.count):
        slot = schema.slots[get_slot(state.beliefs.entries[index])]
        value = get_value(state.beliefs.entries[index])
        if slot.is_system_requestable and is_constraint(value):
            _distribute_probability(
                database, slot, value, state.beliefs.probabilities[index], vector
            )


@jit_function
def _distribute_probability(
    database: Database, slot: Slot, constraint: int, probability: float, vector: Array[float]
) -> None:
    """Divide `probability` equally among the values of `slot` that `constraint` allows.

    If no row satisfies `constraint`, the feature of NONE gets `probability`.
    """
    allowed_count = 0
    for value in range(slot.value_count):
        allowed_count += _has_common_row(database, slot.first_bitset + value, constraint)
    for value in range(slot.value_count + 1):
        if value == slot.value_count:
            is_allowed = allowed_count == 0
        else:
            is_allowed = _has_common_row(database, slot.first_bitset + value, constraint)
        if is_allowed:
            feature = slot.first_feature + value
            vector[feature] = min(vector[feature] + probability / max(allowed_count, 1), 1.0)


@jit_function
def _has_common_row(database: Database, bitset: int, constraint: int) -> bool:
    """Return whether a row of `database.bitsets[bitset]` satisfies the interned `constraint`."""
    for word in range(database.bitsets.shape[1]):
        allowed_bits = database.constraint_bitsets[constraint - FIRST_CONSTRAINT, word]
        if database.bitsets[bitset, word] & allowed_bits:
            return True
    return False
