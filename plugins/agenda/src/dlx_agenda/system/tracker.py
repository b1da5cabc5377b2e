"""The focus tracker, which updates the belief state from an n-best list (S32 to S43).

`schema.corrected` enables the additional rules of `corrected_tracker`.
"""

from typing import Annotated

from dlx_agenda.common import acts
from dlx_agenda.common.actions import NO_ACTION
from dlx_agenda.common.acts import (
    DONTCARE,
    NO_SLOT,
    NO_VALUE,
    NONE,
    Act,
    Items,
    NBestList,
    append_item,
    get_slot,
    get_value,
    has_item,
    pack_item,
    set_slot_value,
)
from dlx_agenda.common.jit import Array, Record, jit_function
from dlx_agenda.common.schema import Schema
from dlx_agenda.system import corrected_tracker
from dlx_agenda.system.belief_state import (
    ACKNOWLEDGING,
    BY_ALTERNATIVES,
    BY_CONSTRAINTS,
    BY_NAME,
    DISCOURSE_ACT_COUNT,
    FINISHED,
    GREETING,
    METHOD_COUNT,
    NO_DISCOURSE,
    NO_METHOD,
    REPEATING,
    THANKING,
    DialogueState,
    SparseDistribution,
    accept_slots,
    add_probability,
    find_mode,
    is_acknowledging,
    rank_values,
)
from dlx_agenda.system.history import clear_history, extend_history


class Evidence(Record):
    """The scratch space of a belief update, which all dialogues of a batch can share."""

    method: Annotated[Array[float], METHOD_COUNT]
    usable: Items  # of one hypothesis
    supported: Items  # by one hypothesis
    support: SparseDistribution  # of all hypotheses
    denied: Items  # by one hypothesis
    denial: SparseDistribution  # of all hypotheses


@jit_function
def reset_state(state: DialogueState, schema: Schema) -> None:
    """Reset `state` to the start of a dialogue, with the system act `hello()` (S12, S31)."""
    state.turn, state.last_action, state.last_offer = 0, NO_ACTION, NONE
    state.last_act_was_offer = state.last_act_was_no_match = state.alternatives_requested = False
    state.has_context = False
    state.beliefs.count = state.offered_names.count = 0
    for method in range(METHOD_COUNT):
        state.method[method] = 1.0 if method == NO_METHOD else 0.0
    for discourse in range(DISCOURSE_ACT_COUNT):
        state.discourse[discourse] = 0.0
    for slot in range(schema.slot_count):
        state.slots[slot].request_probability = state.slots[slot].support = 0.0
    rank_values(state, schema)
    accept_slots(state, schema)
    state.mode = find_mode(state)
    clear_history(state.history, schema)
    acts.init_act(state.system_act.act, acts.HELLO)


@jit_function
def update_belief_state(
    state: DialogueState, schema: Schema, hypotheses: NBestList, evidence: Evidence
) -> None:
    """Update a dialogue state with its last system act and the user's response.

    Args:
        state: The dialogue state, which is modified in place.
        schema: The domain's slot metadata.
        hypotheses: The n-best list for the user's turn.
        evidence: Scratch space, which is overwritten.
    """
    state.turn += 1
    extend_history(state, schema)
    _record_system_act(state, schema)
    evidence.support.count = evidence.denial.count = evidence.denied.count = 0
    for method in range(METHOD_COUNT):
        evidence.method[method] = 0.0
    for discourse in range(DISCOURSE_ACT_COUNT):
        state.discourse[discourse] = 0.0
    for index in range(hypotheses.count):
        _accumulate_evidence(
            state, schema, hypotheses.acts[index], hypotheses.scores[index], evidence
        )
    if evidence.support.count or evidence.denial.count:
        corrected_tracker.decay_denied_values(state, evidence.denial)
        _update_goals(state, schema, evidence.support)
        accept_slots(state, schema)
    _update_method(state, evidence)
    state.mode = find_mode(state)
    if state.mode == BY_ALTERNATIVES and not is_acknowledging(state):
        state.alternatives_requested = True


@jit_function
def _record_system_act(state: DialogueState, schema: Schema) -> None:
    """Update the offered names and request probabilities from `state.system_act` (S42, S43)."""
    system_act = state.system_act.act
    state.last_act_was_offer = system_act.type == acts.OFFER
    state.last_act_was_no_match = (
        system_act.type == acts.NO_MATCH or system_act.type == acts.NO_MORE
    )
    if state.last_act_was_no_match:
        state.offered_names.count = 0
    if state.last_act_was_offer:
        state.last_offer = get_value(system_act.items.entries[0])
        if not has_item(state.offered_names, pack_item(schema.name_slot, state.last_offer)):
            append_item(state.offered_names, pack_item(schema.name_slot, state.last_offer))
        for index in range(1, system_act.items.count):
            state.slots[get_slot(system_act.items.entries[index])].request_probability = 0.0
        if schema.corrected:
            corrected_tracker.clear_name_beliefs(state, schema)


@jit_function
def _accumulate_evidence(
    state: DialogueState, schema: Schema, act: Act, score: float, evidence: Evidence
) -> None:
    """Add `score` to each value, request, method and discourse act that `act` supports."""
    _find_usable_items(schema, state.system_act.act, act, evidence.usable)
    has_requests = _record_requests(state, schema, act, evidence.usable, score)
    if schema.corrected:
        corrected_tracker.find_denied_items(
            state.system_act.act, act, evidence.usable, evidence.denied
        )
    statements = _filter_statements(schema, act, evidence.usable)
    _find_supported_items(schema, state.system_act.act, act, statements, evidence.supported)
    for index in range(evidence.supported.count):
        add_probability(evidence.support, evidence.supported.entries[index], score)
        state.slots[get_slot(evidence.supported.entries[index])].support += score
    # Before the first offer, the mode BY_NAME would mask the action that makes one.
    is_premature = schema.is_deployed and state.last_offer == NONE
    method = _get_method(schema, act, statements, has_requests and not is_premature)
    for index in range(evidence.denied.count):
        slot = get_slot(evidence.denied.entries[index])
        if acts.find_slot(evidence.supported, slot) < 0:  # Otherwise S39 lowers it.
            add_probability(evidence.denial, evidence.denied.entries[index], score)
        if method == NO_METHOD:
            method = BY_ALTERNATIVES if slot == schema.name_slot else BY_CONSTRAINTS
    evidence.method[method] += score
    if act.type != acts.BYE:
        state.discourse[_get_discourse_act(act)] += score


@jit_function
def _find_usable_items(schema: Schema, system_act: Act, act: Act, usable: Items) -> None:
    """Write the distinct usable items of `act` to `usable` (S33).

    A bare `affirm()` or `negate()` is resolved against `system_act` (S32).
    """
    usable.count = 0
    for index in range(act.items.count):
        item = act.items.entries[index]
        is_informable = get_slot(item) == NO_SLOT or schema.slots[get_slot(item)].value_count > 0
        if schema.has_constraints and acts.FIRST_CONSTRAINT <= get_value(item) <= DONTCARE:
            is_informable |= act.type != acts.CONFIRM or get_value(item) != DONTCARE
        if is_informable and get_value(item) != NO_VALUE and not has_item(usable, item):
            append_item(usable, item)
    has_items = (usable.count if schema.is_deployed else act.items.count) > 0
    if has_items or (act.type != acts.AFFIRM and act.type != acts.NEGATE):
        return
    if system_act.type == acts.CONFIRM and act.type == acts.AFFIRM:
        append_item(usable, system_act.items.entries[0])
    elif system_act.type == acts.REQUEST:
        slot = get_slot(system_act.items.entries[0])
        value = (
            schema.slots[slot].affirm_value
            if act.type == acts.AFFIRM
            else schema.slots[slot].negate_value
        )
        if value != NONE:
            append_item(usable, pack_item(slot, value))


@jit_function
def _record_requests(
    state: DialogueState, schema: Schema, act: Act, usable: Items, score: float
) -> bool:
    """Add `score` to the slots that `act` requests, and return whether there are any (S36, S42)."""
    if act.type != acts.REQUEST and act.type != acts.CONFIRM and not schema.is_deployed:
        return False
    has_requests = False
    items = usable if act.type == acts.CONFIRM and not schema.is_deployed else act.items
    for index in range(items.count):
        slot = get_slot(items.entries[index])
        has_no_value = get_value(items.entries[index]) == NO_VALUE
        if (has_no_value or act.type == acts.CONFIRM) and slot < acts.TYPE:
            state.slots[slot].request_probability = min(
                1.0, state.slots[slot].request_probability + score
            )
            has_requests = True
    return has_requests


@jit_function
def _filter_statements(schema: Schema, act: Act, usable: Items) -> Items:
    """Reduce `usable` in place to the statements of `act`, and return it (S33)."""
    if act.type == acts.DENY and _is_correction(schema, usable):
        acts.remove_item(usable, 0)
    elif act.type == acts.DENY or act.type == acts.CONFIRM:
        usable.count = 0
    return usable


@jit_function
def _is_correction(schema: Schema, usable: Items) -> bool:
    """Return whether the `usable` items of a `deny` include a replacement for the denied value."""
    if schema.corrected or usable.count != 2:
        return schema.corrected and usable.count > 1
    denied, replacement = usable.entries[0], usable.entries[1]
    are_concrete = get_value(denied) != DONTCARE and get_value(replacement) != DONTCARE
    return are_concrete and get_slot(denied) == get_slot(replacement)


@jit_function
def _find_supported_items(
    schema: Schema, system_act: Act, act: Act, statements: Items, supported: Items
) -> None:
    """Write the items that `act` supports to `supported`, at most one per slot (S34)."""
    supported.count = 0
    if act.type == acts.AFFIRM and system_act.type == acts.CONFIRM:
        acts.copy_items(system_act.items, supported)
    is_about_one_slot = system_act.type == acts.REQUEST or (
        schema.corrected and (system_act.type == acts.SELECT or system_act.type == acts.CONFIRM)
    )
    for index in range(statements.count):
        slot = get_slot(statements.entries[index])
        if slot == NO_SLOT and is_about_one_slot:
            slot = get_slot(system_act.items.entries[0])
        if slot != NO_SLOT:
            set_slot_value(supported, slot, get_value(statements.entries[index]))


@jit_function
def _get_method(schema: Schema, act: Act, statements: Items, has_requests: bool) -> int:
    """Return the method of the hypothesis `act` (S37), with PyDial's `ever_offered` always set."""
    if act.type == acts.REQALTS:
        return BY_ALTERNATIVES
    if act.type == acts.BYE:
        return FINISHED
    if acts.find_slot(statements, schema.name_slot) >= 0:
        return BY_NAME
    if statements.count:
        return BY_CONSTRAINTS
    return BY_NAME if has_requests else NO_METHOD


@jit_function
def _get_discourse_act(act: Act) -> int:
    """Return the discourse act index of the hypothesis `act` (S38)."""
    if act.type == acts.ACK:
        return ACKNOWLEDGING
    if act.type == acts.HELLO:
        return GREETING
    if act.type == acts.REPEAT:
        return REPEATING
    return THANKING if act.type == acts.THANKYOU else NO_DISCOURSE


@jit_function
def _update_goals(state: DialogueState, schema: Schema, support: SparseDistribution) -> None:
    """Decay each slot's beliefs by its total support, then add `support` to them (S39)."""
    beliefs = state.beliefs
    for index in range(beliefs.count):
        beliefs.probabilities[index] *= max(
            0.0, 1 - state.slots[get_slot(beliefs.entries[index])].support
        )
    for index in range(support.count):
        add_probability(beliefs, support.entries[index], support.probabilities[index])
        state.slots[get_slot(support.entries[index])].support = 0.0
    rank_values(state, schema)
    was_renormalized = False
    for index in range(beliefs.count):
        total = state.slots[get_slot(beliefs.entries[index])].total
        if total > 1:
            beliefs.probabilities[index] /= total
            was_renormalized = True
    if was_renormalized:
        rank_values(state, schema)


@jit_function
def _update_method(state: DialogueState, evidence: Evidence) -> None:
    """Update `state.method` from `evidence.method` (S40). NO_METHOD is only renormalized."""
    total = state.method[NO_METHOD]
    for method in range(BY_CONSTRAINTS, METHOD_COUNT):
        retained = evidence.method[NO_METHOD] * state.method[method]
        state.method[method] = retained + evidence.method[method]
        total += state.method[method]
    for method in range(METHOD_COUNT):
        state.method[method] /= max(total, 1.0)
