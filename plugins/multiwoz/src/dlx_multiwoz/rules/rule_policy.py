"""ConvLab's rule policy (section 11), which generates items without actions."""

from dlx_agenda.toolkit import Rng, count_bits, jit_function, sample_index, sample_uniform
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.act_generation import ORDERED_SLOTS, sample_taxi_value
from dlx_multiwoz.rules.database import (
    EVALUATOR_TABLES,
    Database,
    Table,
    get_cell,
    get_result_row,
    run_query,
)
from dlx_multiwoz.rules.items import (
    append_entry,
    collect_slots,
    get_member,
    has_member,
    pack_item,
    sample_member,
    unpack_item,
)
from dlx_multiwoz.rules.tracker import SystemState

TRAIN_SLOTS = (o.LEAVE_AT, o.ARRIVE_BY, o.DAY, o.DESTINATION, o.DEPARTURE)
DETAIL_SLOTS = o.build_slot_set(("address", "postcode", "phone", "entrance fee", "ref"))


@jit_function
def generate_rule_act(state: SystemState, database: Database, rng: Rng) -> None:
    """Write the rule policy's act to `state.system_act` (11.1)."""
    domain, user_act = state.domain, state.user_act
    table, belief = database.tables[EVALUATOR_TABLES[domain]], state.domains[domain].belief
    match_count = run_query(database, table, belief, -1)
    first_row = get_result_row(database, 0)
    is_request = collect_slots(user_act, o.REQUEST, domain) != 0

    state.system_act.count = 0
    if domain == o.TAXI:
        _respond_for_taxi(state, rng)
    elif collect_slots(user_act, o.INFORM, domain) & o.BOOKING_SLOTS and match_count:
        _append_item(state, o.BOOK, o.NO_SLOT, o.FIRST_REFERENCE + first_row)
    elif is_request and (match_count or domain == o.TRAIN):
        for index in range(user_act.count if match_count else 0):
            slot = unpack_item(user_act.entries[index])[2]
            value = get_cell(table, first_row, slot)
            _append_item(state, o.INFORM, slot, value if value else o.UNKNOWN)
    elif domain == o.TRAIN:
        _respond_for_train(state, match_count, rng)
    elif not match_count:
        for slot in ORDERED_SLOTS[domain]:
            value = belief.values[slot]
            if value != o.EMPTY and value != o.DONTCARE and not has_member(o.BOOKING_SLOTS, slot):
                _append_item(state, o.NOOFFER, slot, value)
    else:
        row = get_result_row(database, sample_index(rng, match_count))
        _describe_match(state, table, row, match_count, rng)
    if not state.system_act.count:
        append_entry(state.system_act, pack_item(o.GREET, o.GENERAL, o.NO_SLOT, o.NONE))


@jit_function
def _append_item(state: SystemState, intent: int, slot: int, value: int) -> None:
    append_entry(state.system_act, pack_item(intent, state.domain, slot, value))


@jit_function
def _respond_for_taxi(state: SystemState, rng: Rng) -> None:
    """Apply 11.2."""
    values = state.domains[o.TAXI].belief.values
    if values[o.LEAVE_AT] or values[o.ARRIVE_BY]:
        for slot in (o.TYPE, o.PHONE):
            _append_item(state, o.INFORM, slot, sample_taxi_value(slot, 0, rng))
    else:
        _append_item(state, o.REQUEST, o.LEAVE_AT, o.QUESTION)
        if sample_index(rng, 2):
            _append_item(state, o.REQUEST, o.ARRIVE_BY, o.QUESTION)


@jit_function
def _respond_for_train(state: SystemState, match_count: int, rng: Rng) -> None:
    """Apply lines 2 to 4 of 11.4."""
    values, filled_count = state.domains[o.TRAIN].belief.values, 0
    for slot in TRAIN_SLOTS:
        filled_count += values[slot] != o.EMPTY
    if not match_count or filled_count >= 4:
        for slot in TRAIN_SLOTS:
            if values[slot]:
                _append_item(state, o.OFFERBOOK if match_count else o.NOOFFER, slot, values[slot])
        return
    skipped_slots = 1 << o.LEAVE_AT | 1 << o.ARRIVE_BY
    if not values[o.LEAVE_AT] and not values[o.ARRIVE_BY]:
        sample = sample_uniform(rng)
        skipped_slots = (
            1 << o.ARRIVE_BY if sample < 0.33 else 1 << o.LEAVE_AT if sample < 0.66 else 0
        )
    for slot in TRAIN_SLOTS:
        if not values[slot] and not has_member(skipped_slots, slot):
            _append_item(state, o.REQUEST, slot, o.QUESTION)


@jit_function
def _describe_match(state: SystemState, table: Table, row: int, match_count: int, rng: Rng) -> None:
    """Apply 11.7 to the chosen `row`."""
    slots = o.TRACKED_SLOT_SETS[state.domain] & ~o.BOOKING_SLOTS
    if match_count == 1:
        for _ in range(1 + sample_index(rng, count_bits(slots)) if slots else 0):
            slot = sample_member(rng, slots)
            slots &= ~(1 << slot)
            _append_item(state, o.INFORM, slot, get_cell(table, row, slot))
        return
    _append_item(state, o.INFORM, o.CHOICE, o.FIRST_NUMBER + match_count)
    if state.domain != o.HOSPITAL:
        _append_item(state, o.RECOMMEND, o.NAME, get_cell(table, row, o.NAME))
    slots |= DETAIL_SLOTS
    for slot in range(o.SLOT_COUNT):
        if get_cell(table, row, slot) == o.EMPTY:
            slots &= ~(1 << slot)
    for drawn_count in range(sample_index(rng, 3)):
        rank = sample_index(rng, table.field_counts[row] - drawn_count)
        if rank < count_bits(slots):  # The other ranks stand for columns that are not recommended.
            slot = get_member(slots, rank)
            slots &= ~(1 << slot)
            _append_item(state, o.RECOMMEND, slot, get_cell(table, row, slot))
