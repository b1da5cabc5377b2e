"""The user's response to a system act (5.7 to 5.17)."""

import numpy as np

from dlx_agenda.toolkit import jit_function, sample_index
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.agenda import (
    GAVE_UP,
    MAX_TURNS,
    SATISFIED,
    User,
    close_agenda,
    get_goal_value,
    has_pending_inform,
    pop_act,
    push_item,
    remove_item,
)
from dlx_multiwoz.rules.database import NO_CLOCK, Database
from dlx_multiwoz.rules.items import (
    GROUP_BITS,
    Items,
    collect_slots,
    find_group_end,
    has_member,
    insert_entry,
    pack_item,
    unpack_item,
)

TURN_LIMIT = 21

IGNORED_SLOTS = np.zeros(o.DOMAIN_COUNT, dtype=np.int64)  # 5.8, by domain
IGNORED_SLOTS[[o.HOTEL, o.RESTAURANT]] = o.BOOKING_SLOTS
IGNORED_SLOTS[o.TAXI] = 1 << o.REF | 1 << o.NAME
IGNORED_SLOTS[o.ATTRACTION] = 1 << o.REF
IGNORED_SLOTS[o.HOSPITAL] = 1 << o.CHOICE


@jit_function
def run_user_turn(user: User, database: Database, system_act: Items, received: Items) -> None:
    """Respond to `system_act` in `user.act` (5.7). `received` is a scratch buffer."""
    user.push_count = 0
    user.turn_count += 1
    if user.turn_count == TURN_LIMIT:
        close_agenda(user, MAX_TURNS)
    else:
        _receive_act(user, system_act, received)
        if _handle_no_matches(user, received):
            _handle_groups(user, database, received)
            _handle_names_and_bookings(user, received)
            _push_next_items(user)
        else:
            close_agenda(user, GAVE_UP)
    pop_act(user)


@jit_function
def _receive_act(user: User, system_act: Items, received: Items) -> None:
    """Normalize and regroup `system_act` into `received` (5.8), and move the focus (5.9)."""
    received.count = 0
    for index in range(system_act.count):
        intent, domain, slot, value = unpack_item(system_act.entries[index])
        if has_member(IGNORED_SLOTS[domain], slot):
            continue
        if value == o.EMPTY:
            value = o.NONE
        if value == o.NONE and (slot == o.PARKING or slot == o.INTERNET):
            value = o.YES
        if slot == o.CHOICE and value == o.FIRST_NUMBER:
            intent = o.NOOFFER
        item = pack_item(intent, domain, o.TRAIN_ID if slot == o.ID else slot, value)
        position = received.count
        while position and (received.entries[position - 1] ^ item) & GROUP_BITS:
            position -= 1
        insert_entry(received, position if position else received.count, item)
        if not position and user.goal.subgoal_indices[domain] >= 0:
            user.focus = user.goal.subgoal_indices[domain]


@jit_function
def _handle_no_matches(user: User, received: Items) -> bool:
    """Handle the nooffer and nobook groups (5.10), and return False if the user gives up."""
    start = 0
    while start < received.count:
        intent, domain, _, _ = unpack_item(received.entries[start])
        start = find_group_end(received, start)
        subgoal_index = user.goal.subgoal_indices[domain]
        if subgoal_index < 0:
            continue
        subgoal, progress = user.goal.subgoals[subgoal_index], user.progress[subgoal_index]
        slot = progress.active_first_try_slot
        if intent == o.NOOFFER and slot != o.NO_SLOT:
            push_item(user, o.INFORM, domain, slot, subgoal.slot_values.values[slot])
            progress.active_first_try_slot = o.NO_SLOT
        elif (intent == o.NOOFFER and subgoal.requests.count) or (
            intent == o.NOBOOK and subgoal.booking_slots.count
        ):
            return False
    return True


@jit_function
def _handle_groups(user: User, database: Database, received: Items) -> None:
    """Handle the book, inform, recommend, request and select groups (5.11 to 5.14)."""
    index = 0
    while index < received.count:
        intent, domain, slot, value = unpack_item(received.entries[index])
        subgoal_index, end = user.goal.subgoal_indices[domain], index + 1
        if subgoal_index < 0:
            pass
        elif intent == o.BOOK:
            user.progress[subgoal_index].is_booking_due = False
        elif intent == o.INFORM or intent == o.RECOMMEND:
            _handle_inform(user, database, subgoal_index, slot, value)
        elif intent == o.REQUEST:
            _handle_request(user, subgoal_index, slot)
        elif intent == o.SELECT:
            end = find_group_end(received, index)
            _handle_select(user, subgoal_index, received, index, end)
        index = end


@jit_function
def _handle_inform(
    user: User, database: Database, subgoal_index: int, slot: int, value: int
) -> None:
    """Apply 5.12 to one item."""
    subgoal = user.goal.subgoals[subgoal_index]
    goal_value = get_goal_value(user, subgoal_index, slot)
    if slot == o.CHOICE and value != o.FIRST_NUMBER + 1:
        push_item(user, o.INFORM, subgoal.domain, slot, o.ANY)
    if has_member(subgoal.request_slots, slot) and not has_pending_inform(user, subgoal.domain):
        user.progress[subgoal_index].open_requests &= ~(1 << slot)
        remove_item(user, o.REQUEST, subgoal.domain, slot)
    if goal_value == o.EMPTY:
        return
    has_conflict = value != goal_value
    if slot == o.LEAVE_AT or slot == o.ARRIVE_BY:
        clock, bound = database.clock_values[value], database.clock_values[goal_value]
        has_conflict = clock != NO_CLOCK and (
            clock < bound if slot == o.LEAVE_AT else clock > bound
        )
    if has_conflict:
        push_item(user, o.INFORM, subgoal.domain, slot, goal_value)


@jit_function
def _handle_request(user: User, subgoal_index: int, slot: int) -> None:
    """Apply 5.13 to one slot."""
    subgoal, value = user.goal.subgoals[subgoal_index], get_goal_value(user, subgoal_index, slot)
    if has_member(subgoal.request_slots, slot):
        return
    is_route = subgoal.domain == o.TAXI and (slot == o.DEPARTURE or slot == o.DESTINATION)
    if value == o.EMPTY and is_route:
        venue = user.goal.subgoals[0 if slot == o.DEPARTURE else 1]
        name = venue.slot_values.values[o.NAME]
        value = name if name else o.FIRST_DOMAIN_PHRASE + venue.domain
    push_item(user, o.INFORM, subgoal.domain, slot, value if value else o.DONTCARE)


@jit_function
def _handle_select(user: User, subgoal_index: int, received: Items, start: int, end: int) -> None:
    """Apply 5.14 to the group from `start` to `end`."""
    _, domain, slot, _ = unpack_item(received.entries[start])
    value = get_goal_value(user, subgoal_index, slot)
    if value == o.EMPTY:
        if has_pending_inform(user, domain):
            return
        _, _, slot, value = unpack_item(
            received.entries[start + sample_index(user.rng, end - start)]
        )
        if has_member(user.goal.subgoals[subgoal_index].request_slots, slot):
            remove_item(user, o.REQUEST, domain, slot)
            user.progress[subgoal_index].open_requests &= ~(1 << slot)
            if value == o.NONE or value == o.DONTCARE:
                user.progress[subgoal_index].open_requests |= 1 << slot
    push_item(user, o.INFORM, domain, slot, value)


@jit_function
def _handle_names_and_bookings(user: User, received: Items) -> None:
    """Apply 5.15."""
    previous_group = -1
    for index in range(received.count):
        intent, domain, slot, _ = unpack_item(received.entries[index])
        group = received.entries[index] & GROUP_BITS
        if slot == o.NAME and (intent == o.INFORM or intent == o.RECOMMEND):
            remove_item(user, o.INFORM, domain, o.CHOICE)
        is_booking = intent == o.BOOK or intent == o.OFFERBOOK or intent == o.NOBOOK
        if is_booking and group != previous_group and user.focus >= 0:
            focus = user.goal.subgoals[user.focus]
            if not focus.booking_slots.count:
                push_item(user, o.INFORM, focus.domain, o.NOT_BOOK, o.NONE)
        previous_group = group


@jit_function
def _push_next_items(user: User) -> None:
    """Push the requests or the booking of the first unfinished sub-goal (5.16), or close (5.17)."""
    for subgoal_index in range(user.goal.count):
        subgoal, progress = user.goal.subgoals[subgoal_index], user.progress[subgoal_index]
        domain = subgoal.domain
        if progress.open_requests:
            pending_requests = collect_slots(user.agenda, o.REQUEST, domain)
            if not (pending_requests or has_pending_inform(user, domain)):
                for index in range(subgoal.requests.count):
                    slot = subgoal.requests.entries[index]
                    if has_member(progress.open_requests, slot):
                        push_item(user, o.REQUEST, domain, slot, o.QUESTION)
            return
        if progress.is_booking_due:
            if not collect_slots(user.agenda, o.INFORM, domain):
                for index in range(subgoal.booking_slots.count):
                    slot = subgoal.booking_slots.entries[index]
                    push_item(user, o.INFORM, domain, slot, subgoal.slot_values.values[slot])
            return
    close_agenda(user, SATISFIED)
