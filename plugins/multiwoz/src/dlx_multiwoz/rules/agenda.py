"""The user's memory, and the operations on its agenda (5.1 to 5.6, 5.18 to 5.20)."""

from typing import Annotated

from dlx_agenda.toolkit import Array, Record, Rng, jit_function, sample_index, sample_uniform
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.goal import Goal
from dlx_multiwoz.rules.items import (
    GROUP_BITS,
    KEY_BITS,
    VALUE_SHIFT,
    Items,
    ShortList,
    append_entry,
    collect_slots,
    has_member,
    pack_item,
    replace_value,
    sample_member,
    unpack_item,
)

TERMINATION_REASONS = ("user_satisfied", "user_gave_up", "max_turns")
SATISFIED, GAVE_UP, MAX_TURNS = range(3)
NOT_TERMINATED = -1

BACK_REFERENCE_PROBABILITY = 0.3
MAX_INITIATIVE = 4
MAX_LATE_ITEMS = 10
LATE_SLOTS = o.BOOKING_SLOTS | 1 << o.DAY
DAY_SLOTS = 1 << o.DAY | 1 << o.BOOK_DAY
BYE_ITEM = pack_item(o.BYE, o.GENERAL, o.NO_SLOT, o.NONE)


class SubGoalProgress(Record):
    """The unfinished parts of a sub-goal."""

    open_requests: int
    is_booking_due: bool
    active_first_try_slot: int  # NO_SLOT once the first try is inactive


class User(Record):
    """The state of the simulated user."""

    rng: Rng
    goal: Goal
    progress: Annotated[Array[SubGoalProgress], o.MAX_SUBGOALS]
    focus: int  # the index of a sub-goal, or -1
    push_count: int
    turn_count: int
    termination_reason: int
    act: ShortList
    agenda: Items  # from the bottom up


@jit_function
def reset_user(user: User) -> None:
    """Initialize the memory and the agenda from `user.goal` (5.6)."""
    user.focus, user.turn_count = -1, 0
    close_agenda(user, NOT_TERMINATED)
    for index in range(user.goal.count - 1, -1, -1):
        subgoal, progress = user.goal.subgoals[index], user.progress[index]
        progress.open_requests = subgoal.request_slots
        progress.is_booking_due = subgoal.booking_slots.count > 0
        progress.active_first_try_slot = subgoal.first_try_slot
        slots = subgoal.constraint_slots
        while slots:
            slot = sample_member(user.rng, slots)
            slots &= ~(1 << slot)
            _add_item(
                user, pack_item(o.INFORM, subgoal.domain, slot, get_goal_value(user, index, slot))
            )
        _add_item(user, pack_item(o.INFORM, subgoal.domain, o.NO_SLOT, o.NONE))


@jit_function
def get_goal_value(user: User, subgoal_index: int, slot: int) -> int:
    """Return the user's current goal value of `slot`, or EMPTY (5.1)."""
    subgoal = user.goal.subgoals[subgoal_index]
    if slot != o.NO_SLOT and slot == user.progress[subgoal_index].active_first_try_slot:
        return subgoal.first_try_value
    return subgoal.slot_values.values[slot]


@jit_function
def has_pending_inform(user: User, domain: int) -> bool:
    """Return whether the agenda holds an inform of `domain` whose slot is not late (5.2)."""
    return collect_slots(user.agenda, o.INFORM, domain) & ~LATE_SLOTS != 0


@jit_function
def _add_item(user: User, item: int) -> None:
    """Put `item` on top of the agenda, where equal values may become back-references (5.3)."""
    _, domain, slot, value = unpack_item(item)
    related_slots, phrase = 1 << slot, o.EMPTY
    if slot == o.AREA:
        phrase = o.FIRST_SAME_AREA + domain
    elif slot == o.PRICE_RANGE:
        phrase = o.FIRST_SAME_PRICE + domain
    elif slot == o.BOOK_PEOPLE:
        phrase = o.SAME
    elif has_member(DAY_SLOTS, slot):
        related_slots, phrase = DAY_SLOTS, o.SAME_DAY
    entries = user.agenda.entries
    for index in range(user.agenda.count if phrase else 0):
        _, _, other_slot, other_value = unpack_item(entries[index])
        is_equal = other_value == value and has_member(related_slots, other_slot)
        if is_equal and sample_uniform(user.rng) < BACK_REFERENCE_PROBABILITY:
            entries[index] = replace_value(entries[index], phrase)
    append_entry(user.agenda, item)


@jit_function
def remove_item(user: User, intent: int, domain: int, slot: int) -> None:
    """Remove the agenda's item with `intent`, `domain` and `slot`, if it has one."""
    key, entries, count = pack_item(intent, domain, slot, 0), user.agenda.entries, 0
    for index in range(user.agenda.count):
        entries[count] = entries[index]
        count += entries[index] & KEY_BITS != key
    user.agenda.count = count


@jit_function
def push_item(user: User, intent: int, domain: int, slot: int, value: int) -> None:
    """Put an item on top of the agenda, in place of one that differs only in value (5.4)."""
    remove_item(user, intent, domain, slot)
    _add_item(user, pack_item(intent, domain, slot, value))
    user.push_count += 1


@jit_function
def close_agenda(user: User, termination_reason: int) -> None:
    """Leave only the bye on the agenda (5.5)."""
    user.agenda.entries[0], user.agenda.count, user.push_count = BYE_ITEM, 1, 0
    user.termination_reason = termination_reason


@jit_function
def pop_act(user: User) -> None:
    """Move the top items of the agenda to `user.act` (5.18 to 5.20)."""
    agenda, push_count = user.agenda, user.push_count
    initiative = 1 + sample_index(user.rng, MAX_INITIATIVE)
    top = agenda.entries[agenda.count - 1]
    intent, domain, top_slot, _ = unpack_item(top)
    is_late = intent == o.INFORM and has_member(LATE_SLOTS, top_slot)
    limit = initiative
    for index in range(max(agenda.count - push_count, 0), agenda.count):
        if agenda.entries[index] >> VALUE_SHIFT != o.DONTCARE:
            limit = push_count
    if is_late:
        limit = push_count if push_count else MAX_LATE_ITEMS

    user.act.count = 0
    while user.act.count < limit and agenda.count:
        item = agenda.entries[agenda.count - 1]
        _, _, slot, value = unpack_item(item)
        if (item ^ top) & GROUP_BITS or (is_late and not has_member(LATE_SLOTS, slot)):
            break
        is_blank = value == o.QUESTION or (value == o.NONE and slot != o.NOT_BOOK)
        append_entry(user.act, replace_value(item, o.EMPTY if is_blank else value))
        agenda.count -= 1
    if domain != o.HOSPITAL and domain != o.POLICE and domain != o.GENERAL:
        user.focus = user.goal.subgoal_indices[domain]
