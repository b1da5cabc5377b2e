"""The dialogue state (S31) and the quantities derived from it (S44 to S48)."""

from typing import Annotated, NamedTuple

import dlx
from dlx_agenda.common.actions import SLOT_ACTION_COUNT
from dlx_agenda.common.acts import (
    DONTCARE,
    NONE,
    NOT_NAME,
    Act,
    Items,
    SystemAct,
    append_item,
    get_slot,
    get_value,
    is_constraint,
    pack_item,
)
from dlx_agenda.common.jit import Array, Record, jit_function
from dlx_agenda.common.schema import Schema
from dlx_agenda.compiled_domain import CompiledDomain
from dlx_dialogue import MAX_SLOTS

# RESTARTING and SILENT never receive probability. They give constant features, which keep the
# layouts that stored policies were trained with.
NO_METHOD, BY_CONSTRAINTS, BY_NAME, FINISHED, BY_ALTERNATIVES, RESTARTING = range(6)
METHOD_COUNT = 6
# A user's `bye` has no entry among the discourse acts.
ACKNOWLEDGING, GREETING, NO_DISCOURSE, REPEATING, SILENT, THANKING = range(6)
DISCOURSE_ACT_COUNT = 6

MAX_MENTIONS = 256  # A benchmark dialogue mentions at most about 150 values.


class SparseDistribution(Record):
    """Packed items with a probability each. An absent item has probability 0."""

    count: int
    entries: Annotated[Array[int], MAX_MENTIONS]
    probabilities: Annotated[Array[float], MAX_MENTIONS]


class SlotBelief(Record):
    """A summary of the belief over one slot's values."""

    total: float  # probability of all values; NONE has the remainder
    top_value: int
    top_probability: float
    second_value: int  # valid only if second_probability > 0: see `get_second_best_value`
    second_probability: float
    request_probability: float
    support: float  # this turn's total score for the slot, during a belief update


class SlotHistory(Record):
    """The previous belief over one slot, and the system acts about it."""

    top_value: int  # before the user's latest turn
    top_probability: float
    action_counts: Annotated[Array[int], SLOT_ACTION_COUNT]  # by action type
    was_informed: bool  # whether an offer of the current name has mentioned it


class History(Record):
    """Statistics of earlier system acts and beliefs, for encoders. No benchmark rule reads it."""

    repeat_count: int  # system acts equal to the preceding one, which the user counts (U12)
    last_act_was_repeated: bool
    no_match_count: int
    offer_count: int  # number of changes of the offered name
    offer_age: int  # turns since the latest change
    max_by_name_probability: float  # of the method BY_NAME, since the latest change
    method: Annotated[Array[float], METHOD_COUNT]  # before the user's latest turn
    last_act: Act
    slots: Annotated[Array[SlotHistory], MAX_SLOTS]


class TurnContext(Record):
    """The inputs of the action filters, besides the beliefs."""

    user_act: Act  # the top hypothesis, or `null()` if its score is at most 0.5
    requests_results: bool  # whether it asks for a sort order or a list
    reqmore_count: int  # consecutive `reqmore` acts up to the latest system act
    question_counts: Annotated[Array[int], NOT_NAME + 1]  # by slot, since the last search result


class DialogueState(Record):
    """The system's state in one dialogue. It holds only what a deployed system can observe."""

    turn: int  # number of belief updates so far
    last_action: int  # NO_ACTION after the opening `hello()`
    last_offer: int  # a name, or NONE
    last_act_was_offer: bool
    last_act_was_no_match: bool  # NO_MATCH or NO_MORE
    alternatives_requested: bool  # S51
    has_context: bool  # whether `context` is valid, as it is if action filters apply
    mode: int
    method: Annotated[Array[float], METHOD_COUNT]
    discourse: Annotated[Array[float], DISCOURSE_ACT_COUNT]
    system_act: SystemAct
    offered_names: Items  # since the last NO_MATCH or NO_MORE
    accepted: Items  # the constraints A (S45) by slot name, and then those on other slots
    ranked: Items  # A by descending probability, so that A_k is its first k items
    beliefs: SparseDistribution
    slots: Annotated[Array[SlotBelief], NOT_NAME + 1]
    history: History
    context: TurnContext


class BeliefState(NamedTuple):
    """The input of encoders and policies: the dialogue states of a batch, without its users."""

    compiled_domain: CompiledDomain
    dialogue_states: Array[DialogueState]
    batch_indices: dlx.Ints  # [D] the entries of `dialogue_states` to process


@jit_function
def add_probability(distribution: SparseDistribution, item: int, probability: float) -> None:
    """Add `probability` to `item`. A full `distribution` evicts its least probable item.

    Args:
        distribution: The distribution to modify.
        item: A packed item.
        probability: The probability to add.
    """
    for index in range(distribution.count):
        if distribution.entries[index] == item:
            distribution.probabilities[index] += probability
            return
    index = distribution.count
    if index < MAX_MENTIONS:
        distribution.count += 1
    else:
        index = _find_least_probable(distribution)
    distribution.entries[index], distribution.probabilities[index] = item, probability


@jit_function
def _find_least_probable(distribution: SparseDistribution) -> int:
    """Return the index of the least probable entry of `distribution`."""
    min_index = 0
    for index in range(distribution.count):
        if distribution.probabilities[index] < distribution.probabilities[min_index]:
            min_index = index
    return min_index


@jit_function
def rank_values(state: DialogueState, schema: Schema) -> None:
    """Recompute each slot's total probability and two most probable values in `state` (S44).

    Args:
        state: A dialogue state.
        schema: The domain's slot metadata.
    """
    for slot in range(schema.slot_count):
        _clear_summary(state.slots[slot])
    if schema.has_constraints:
        _clear_summary(state.slots[NOT_NAME])
    for index in range(state.beliefs.count):
        belief = state.slots[get_slot(state.beliefs.entries[index])]
        value = get_value(state.beliefs.entries[index])
        probability = state.beliefs.probabilities[index]
        belief.total += probability
        if probability > belief.top_probability or (
            probability == belief.top_probability and value < belief.top_value
        ):
            belief.second_value, belief.top_value = belief.top_value, value
            belief.second_probability, belief.top_probability = belief.top_probability, probability
        elif probability > belief.second_probability or (
            probability == belief.second_probability and value < belief.second_value
        ):
            belief.second_value, belief.second_probability = value, probability


@jit_function
def _clear_summary(belief: SlotBelief) -> None:
    belief.total = belief.top_probability = belief.second_probability = 0.0
    belief.top_value = belief.second_value = 0


@jit_function
def clear_beliefs(state: DialogueState, schema: Schema, slot: int) -> None:
    """Set the probability of every value of `slot` to 0.

    Args:
        state: A dialogue state.
        schema: The domain's slot metadata.
        slot: A slot index.
    """
    for index in range(state.beliefs.count):
        if get_slot(state.beliefs.entries[index]) == slot:
            state.beliefs.probabilities[index] = 0.0
    rank_values(state, schema)


@jit_function
def get_most_probable_value(belief: SlotBelief) -> int:
    """Return `belief.top_value`, or NONE if the unassigned probability exceeds its own.

    Args:
        belief: An entry of `DialogueState.slots`.
    """
    return belief.top_value if belief.top_probability >= 1 - belief.total else NONE


@jit_function
def get_second_best_value(belief: SlotBelief, value_count: int) -> int:
    """Return the second value of `belief`, for a slot with `value_count` listed values (S44).

    If no second value has any probability, the result is the first other value in tie order.

    Args:
        belief: An entry of `DialogueState.slots`.
        value_count: The slot's `Slot.value_count`.
    """
    if belief.second_probability > 0:
        return belief.second_value
    if belief.top_value != 0:
        return 0
    return 1 if value_count > 1 else DONTCARE


@jit_function
def accept_slots(state: DialogueState, schema: Schema) -> None:
    """Recompute `state.accepted` and `state.ranked` from the slot beliefs (S45, S46).

    Args:
        state: A dialogue state.
        schema: The domain's slot metadata.
    """
    state.accepted.count = state.ranked.count = 0
    for index in range(schema.system_requestable_count):
        _accept_slot(state, schema, schema.system_requestable[index])
    for index in range(schema.slot_count if schema.has_constraints else 0):
        slot = NOT_NAME if index == schema.name_slot else index
        is_detail = not schema.slots[slot].is_system_requestable
        if is_detail and is_constraint(state.slots[slot].top_value):
            _accept_slot(state, schema, slot)


@jit_function
def _accept_slot(state: DialogueState, schema: Schema, slot: int) -> None:
    """Add the top value of `slot` to `state.accepted` and `state.ranked`, if it is probable."""
    belief = state.slots[slot]
    value_count = max(schema.slots[slot].value_count, 2)  # One value competes with `dontcare`.
    is_known = get_most_probable_value(belief) != NONE
    if is_known and belief.top_probability > 1 / (value_count - 0.1):
        append_item(state.accepted, pack_item(slot, belief.top_value))
        ranked, position = state.ranked, state.ranked.count
        while (
            position > 0
            and state.slots[get_slot(ranked.entries[position - 1])].top_probability
            < belief.top_probability
        ):
            ranked.entries[position] = ranked.entries[position - 1]
            position -= 1
        ranked.entries[position] = pack_item(slot, belief.top_value)
        ranked.count += 1


@jit_function
def find_mode(state: DialogueState) -> int:
    """Return the most probable method in `state` other than NO_METHOD (S47).

    Args:
        state: A dialogue state.
    """
    mode = BY_CONSTRAINTS
    for method in range(BY_NAME, METHOD_COUNT):
        if state.method[method] > state.method[mode]:
            mode = method
    return BY_CONSTRAINTS if mode == FINISHED and state.method[FINISHED] <= 0.5 else mode


@jit_function
def is_acknowledging(state: DialogueState) -> bool:
    """Return whether `thankyou` or `ack` has a probability above 0.5 in `state` (S48).

    Args:
        state: A dialogue state.
    """
    return state.discourse[THANKING] > 0.5 or state.discourse[ACKNOWLEDGING] > 0.5


@jit_function
def is_requested(state: DialogueState, slot: int) -> bool:
    """Return whether the request probability of `slot` in `state` is above 0.5 (S48).

    Args:
        state: A dialogue state.
        slot: A slot index.
    """
    return state.slots[slot].request_probability > 0.5
