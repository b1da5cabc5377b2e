"""From a set of actions to a system act (section 7), and the action mask (8.1)."""

import numpy as np

from dlx_agenda.toolkit import Array, Rng, jit_function, sample_index
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.actions import END_TURN, SYSTEM_ACT_ITEMS
from dlx_multiwoz.rules.database import Database, get_cell, run_query
from dlx_multiwoz.rules.items import (
    VALUE_SHIFT,
    Items,
    append_entry,
    find_group_end,
    has_member,
    insert_entry,
    pack_item,
    replace_value,
    sample_member,
    unpack_item,
)
from dlx_multiwoz.rules.tracker import DomainState, SystemState

# [domains, slots] each domain's tracked slots in the order of 1.2, padded with NO_SLOT
ORDERED_SLOTS = np.zeros((o.DOMAIN_COUNT, max(map(len, o.TRACKED_SLOTS.values()))), dtype=np.int64)
for _domain, _slots in o.TRACKED_SLOTS.items():
    ORDERED_SLOTS[o.DOMAINS.index(_domain), : len(_slots)] = [*map(o.SLOTS.index, _slots)]


@jit_function
def select_action(state: SystemState, action: int) -> None:
    """Add `action` to the set of this turn."""
    selected, position = state.selected_actions, 0
    while position < selected.count and selected.entries[position] < action:
        position += 1
    if position == selected.count or selected.entries[position] != action:
        insert_entry(selected, position, action)


@jit_function
def generate_system_act(
    state: SystemState, database: Database, adds_references: bool, adds_names: bool, rng: Rng
) -> None:
    """Write the act of `state.selected_actions` to `state.system_act`."""
    # Until the last loop, the value of an item is its ordinal.
    act, previous_intent, previous_domain = state.system_act, -1, -1
    act.count = 0
    for index in range(state.selected_actions.count):
        item = SYSTEM_ACT_ITEMS[state.selected_actions.entries[index]]
        intent, domain, _, _ = unpack_item(item)
        if intent != o.NOOFFER and intent != o.NOBOOK:
            append_entry(act, item)
        elif intent != previous_intent or domain != previous_domain:
            slot = _select_no_match_slot(state.domains[domain], database, intent, domain, rng)
            append_entry(act, pack_item(intent, domain, slot, 1 if slot else 0))
        previous_intent, previous_domain = intent, domain
    if not act.count:
        append_entry(act, pack_item(o.REQMORE, o.GENERAL, o.NO_SLOT, 0))
    if adds_references:
        _add_references(act)
    if adds_names:
        _add_names(state)
    for index in range(act.count):
        item = act.entries[index]
        act.entries[index] = replace_value(item, _select_value(state, database, item, rng))


@jit_function
def _select_no_match_slot(
    domain_state: DomainState, database: Database, intent: int, domain: int, rng: Rng
) -> int:
    """Return the slot of the one item of a nooffer group (7.3) or a nobook group (7.4)."""
    slots, table = ORDERED_SLOTS[domain], database.tables[domain]
    if intent == o.NOBOOK:
        candidates = 1 << o.NO_SLOT
        for slot in slots:
            if has_member(o.BOOKING_SLOTS, slot) and domain_state.belief.values[slot] != o.EMPTY:
                candidates |= 1 << slot
        return sample_member(rng, candidates)
    for slot in slots:
        if run_query(database, table, domain_state.belief, ~(1 << slot)):
            return slot  # type: ignore[no-any-return]
    for first in range(len(slots)):
        for second in range(first + 1, len(slots)):
            pair = 1 << slots[first] | 1 << slots[second]
            if run_query(database, table, domain_state.belief, ~pair):
                return sample_member(rng, pair)
    return o.NO_SLOT


@jit_function
def _add_references(act: Items) -> None:
    """Move each book item after its domain's informs, and start those with `ref` (7.5)."""
    index = 0
    while index < act.count:
        intent, domain, _, _ = unpack_item(act.entries[index])
        if intent == o.BOOK:  # In index order, the domain's informs come next.
            book = replace_value(act.entries[index], 1)
            act.entries[index] = pack_item(o.INFORM, domain, o.REF, 1)
            index = find_group_end(act, index)
            insert_entry(act, index, book)
        index += 1


@jit_function
def _add_names(state: SystemState) -> None:
    """Append a name to the inform groups that 7.6 selects."""
    act, request_domains, start = state.system_act, 0, 0
    for index in range(act.count):
        intent, domain, _, _ = unpack_item(act.entries[index])
        if intent == o.REQUEST:
            request_domains |= 1 << domain
    while start < act.count:
        end = find_group_end(act, start)
        intent, domain, _, ordinal = unpack_item(act.entries[end - 1])
        needs_name = intent == o.INFORM and domain != o.HOSPITAL
        for index in range(start, end):
            _, _, slot, _ = unpack_item(act.entries[index])
            if slot == o.NAME or (slot == o.CHOICE and has_member(request_domains, domain)):
                needs_name = False
        if needs_name and ordinal != state.domains[domain].name_ordinal:
            state.domains[domain].name_ordinal = ordinal
            slot = o.ID if domain == o.TRAIN else o.NAME
            insert_entry(act, end, pack_item(intent, domain, slot, ordinal))
            end += 1
        start = end


@jit_function
def _select_value(state: SystemState, database: Database, item: int, rng: Rng) -> int:
    """Return the value of `item`, which holds its ordinal (7.7)."""
    intent, domain, slot, ordinal = unpack_item(item)
    domain_state = state.domains[domain]
    belief = domain_state.belief.values[slot]
    if intent == o.REQUEST:
        return o.QUESTION
    if intent == o.BOOK and domain_state.match_count and domain != o.TAXI:
        return o.FIRST_REFERENCE + domain_state.matches[0]
    if not ordinal:
        return o.NONE
    if intent == o.BOOK:
        return o.FIRST_NUMBER + ordinal
    if slot == o.CHOICE:
        return o.FIRST_NUMBER + domain_state.match_count
    if domain_state.match_count < ordinal:
        return belief if belief else o.NONE
    if domain == o.TAXI and (slot == o.TYPE or slot == o.PHONE):
        return sample_taxi_value(slot, 1, rng)
    cell = get_cell(database.tables[domain], domain_state.matches[ordinal - 1], slot)
    if cell != o.EMPTY:
        return cell
    return belief if has_member(o.TRACKED_SLOT_SETS[domain], slot) else o.NOT_AVAILABLE


@jit_function
def sample_taxi_value(slot: int, min_digit: int, rng: Rng) -> int:
    """Return a car type, or a phone number with digits from `min_digit` to 9 (2.7)."""
    if slot == o.TYPE:
        return o.FIRST_TAXI_TYPE + sample_index(rng, o.TAXI_TYPE_COUNT)
    number = 0
    for _ in range(o.PHONE_DIGIT_COUNT):
        number = 10 * number + min_digit + sample_index(rng, 10 - min_digit)
    return o.FIRST_TAXI_PHONE + number


@jit_function
def write_action_mask(state: SystemState, mask: Array[bool]) -> None:
    """Write the mask of 8.1, without the actions that this turn has selected, and END_TURN."""
    for action in range(END_TURN):
        item = SYSTEM_ACT_ITEMS[action]
        intent, domain, slot, _ = unpack_item(item)
        domain_state, is_legal = state.domains[domain], intent != o.NOBOOK
        if intent == o.NOOFFER:
            is_legal = slot == o.NO_SLOT and domain_state.match_count == 0
        elif intent == o.INFORM or intent == o.RECOMMEND or intent == o.SELECT:
            is_legal = item >> VALUE_SHIFT <= domain_state.match_count
            stated_slots = o.TRACKED_SLOT_SETS[domain] if domain == o.TAXI else o.BOOKING_SLOTS
            if has_member(stated_slots, slot) and domain_state.belief.values[slot] == o.EMPTY:
                is_legal = False
        mask[action] = is_legal
    mask[END_TURN] = True
    for index in range(state.selected_actions.count):
        mask[state.selected_actions.entries[index]] = False
