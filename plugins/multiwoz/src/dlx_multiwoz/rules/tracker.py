"""The system's state, and the tracker that updates it (section 6)."""

from typing import Annotated

import numpy as np

from dlx_agenda.toolkit import Array, Record, jit_function
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.actions import MAX_ORDINAL
from dlx_multiwoz.rules.database import (
    Database,
    SlotValues,
    clear_values,
    get_result_row,
    run_query,
)
from dlx_multiwoz.rules.items import Items, ShortList, has_member, unpack_item

MAX_MATCHES = 10

EMPTY_VALUE_REPLACEMENTS = np.zeros((o.DOMAIN_COUNT, o.SLOT_COUNT), dtype=np.int64)
for _domain, _values in o.EMPTY_VALUE_REPLACEMENTS.items():
    EMPTY_VALUE_REPLACEMENTS[o.DOMAINS.index(_domain), [*map(o.SLOTS.index, _values)]] = [
        *map(o.FIXED_VALUES.index, _values.values())
    ]


class DomainState(Record):
    """The system's belief, query result and history in one domain."""

    belief: SlotValues
    match_count: int  # 2.8
    matches: Annotated[Array[int], MAX_ORDINAL]
    is_booked: bool
    name_ordinal: int  # the memory of 7.6, or -1
    # The rest is history that only the encoder reads. All but the counts are sets of slots.
    user_turn_count: int
    nooffer_count: int
    user_requested_slots: int
    confirmed_slots: int  # whose belief the user has repeated, or has not corrected after an inform
    changed_slots: int  # whose latest two values differ
    system_requested_slots: int
    informed_slots: int  # since the first match or the slot's belief last changed


class SystemState(Record):
    """All that a deployed system could know of a dialogue."""

    user_act: ShortList  # as observed
    domain: int  # of `user_act`
    turn_count: int  # user turns
    domains: Annotated[Array[DomainState], o.DOMAIN_COUNT]
    system_act: Items  # of the latest complete turn
    step_count: int  # in this turn
    selected_actions: Items  # in this turn, ascending


@jit_function
def reset_state(state: SystemState, database: Database) -> None:
    state.turn_count = state.step_count = 0
    state.system_act.count = state.selected_actions.count = 0
    for domain in range(o.DOMAIN_COUNT):
        domain_state = state.domains[domain]
        clear_values(domain_state.belief)
        domain_state.match_count = _limit_count(domain, database.tables[domain].row_count)
        for rank in range(MAX_ORDINAL):
            domain_state.matches[rank] = rank
        domain_state.is_booked, domain_state.name_ordinal = False, -1
        domain_state.user_turn_count = domain_state.nooffer_count = 0
        domain_state.confirmed_slots = domain_state.changed_slots = 0
        domain_state.user_requested_slots = 0
        domain_state.system_requested_slots = domain_state.informed_slots = 0


@jit_function
def _limit_count(domain: int, count: int) -> int:
    return count if domain == o.HOSPITAL else min(count, MAX_MATCHES)


@jit_function
def classify_belief(domain_state: DomainState) -> tuple[int, int, int]:
    """Return the sets of filled slots, of `dontcare` slots, and of slots with back-references."""
    filled_slots = dontcare_slots = back_references = 0
    for slot in range(o.SLOT_COUNT):
        value = domain_state.belief.values[slot]
        filled_slots |= (value != o.EMPTY) << slot
        dontcare_slots |= (value == o.DONTCARE) << slot
        back_references |= (o.SAME_DAY <= value < o.FIRST_DOMAIN_PHRASE) << slot
    return filled_slots, dontcare_slots, back_references


@jit_function
def track_system_act(state: SystemState) -> None:
    """Update the booked flags (6.4) and the history from `state.system_act`."""
    for index in range(state.system_act.count):
        intent, domain, slot, _ = unpack_item(state.system_act.entries[index])
        domain_state = state.domains[domain]
        if intent == o.BOOK:
            domain_state.is_booked = True
        elif intent == o.NOOFFER:
            domain_state.nooffer_count += 1
        elif intent == o.REQUEST:
            domain_state.system_requested_slots |= 1 << slot
        elif intent == o.INFORM or intent == o.RECOMMEND:
            domain_state.informed_slots |= 1 << slot
            # The user ignores most booking slots (5.8).
            if domain_state.belief.values[slot] != o.EMPTY:
                domain_state.confirmed_slots |= 1 << slot & ~o.BOOKING_SLOTS


@jit_function
def track_user_act(state: SystemState, database: Database) -> None:
    """Update the belief, the matches and the history from `state.user_act`."""
    intent, domain, _, _ = unpack_item(state.user_act.entries[0])
    domain_state, has_changed = state.domains[domain], False
    state.domain = domain
    state.turn_count += 1
    domain_state.user_turn_count += 1
    for index in range(state.user_act.count):
        _, _, slot, value = unpack_item(state.user_act.entries[index])
        if intent == o.REQUEST:
            domain_state.user_requested_slots |= 1 << slot
        elif has_member(o.TRACKED_SLOT_SETS[domain], slot):
            value = _normalize_value(database, domain, slot, value)
            has_changed |= _store_value(domain_state, slot, value)
    if has_changed:
        first_match = domain_state.matches[0]
        count = run_query(database, database.tables[domain], domain_state.belief, -1)
        domain_state.match_count = _limit_count(domain, count)
        domain_state.matches[0] = -1
        for rank in range(min(count, MAX_ORDINAL)):
            domain_state.matches[rank] = get_result_row(database, rank)
        if domain_state.matches[0] != first_match:
            domain_state.informed_slots = 0


@jit_function
def _normalize_value(database: Database, domain: int, slot: int, value: int) -> int:
    """Return what the belief stores for `value` (6.1 to 6.3)."""
    value = database.lowercase_values[value]
    if value == o.EMPTY:
        value = EMPTY_VALUE_REPLACEMENTS[domain, slot]
    elif domain == o.RESTAURANT and slot == o.NAME and value == o.ASK:
        value = o.ASK_RESTAURANT
    elif domain == o.RESTAURANT and slot == o.NAME and value == o.MEZE_BAR_RESTAURANT:
        value = o.MEZE_BAR
    return value


@jit_function
def _store_value(domain_state: DomainState, slot: int, value: int) -> bool:
    """Set the belief of `slot`, and return whether it changed."""
    previous, domain_state.belief.values[slot] = domain_state.belief.values[slot], value
    if value == previous:
        domain_state.confirmed_slots |= 1 << slot
        domain_state.changed_slots &= ~(1 << slot)
        return False
    domain_state.confirmed_slots &= ~(1 << slot)
    domain_state.informed_slots &= ~(1 << slot)
    if previous != o.EMPTY:
        domain_state.changed_slots |= 1 << slot
    return True
