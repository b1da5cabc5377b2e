"""The user's check of a system act against its goal, and its corrections (U20 to U24)."""

from dlx_agenda.common import acts
from dlx_agenda.common.acts import (
    DONTCARE,
    NONE,
    NOT_NAME,
    Act,
    append_item,
    get_slot,
    get_slot_value,
    get_value,
    has_item,
    init_act,
    init_act_with_item,
    is_constraint,
    pack_item,
)
from dlx_agenda.common.database import Database, get_cell, satisfies_constraint
from dlx_agenda.common.jit import jit_function
from dlx_agenda.common.rng import sample_index, sample_uniform
from dlx_agenda.common.schema import Schema
from dlx_agenda.user.state import (
    CONFIRM_CONSTRAINT,
    CONFIRM_INSTEAD,
    CORRECT_DENY,
    CORRECT_NEGATE,
    USER_ABORTED,
    UserState,
    convert_to_act_item,
    is_concrete_value,
    push_act,
    reset_requests,
    sample_behaviour,
    sample_bernoulli,
    terminate_dialogue,
)

NO_ITEM = -1


@jit_function
def check_inform(user: UserState, schema: Schema, act: Act) -> bool:
    """Scan the items of `act` (U21, U22), and return whether the user corrects or confirms one."""
    is_offer = act.type == acts.OFFER
    if not is_offer:
        _drop_stale_rejection(user, schema, act)
    has_confirmed = False
    for index in range(act.items.count):
        item = act.items.entries[index]
        if is_offer and get_slot(item) == schema.name_slot:
            has_conflict, is_eligible = _check_offered_name(user, schema, act)
        else:
            is_eligible = schema.slots[get_slot(item)].is_system_requestable
            has_conflict = (is_eligible or is_constraint(get_value(item))) and is_conflicting(
                user, item
            )
            if has_conflict and is_offer:  # `check_offered_row` has judged an interned constraint.
                has_conflict = not is_constraint(get_slot_value(user.constraints, get_slot(item)))
        if has_conflict:
            generate_correction(user, schema, act, item)
            return True
        can_confirm = is_offer and is_eligible and not has_confirmed
        if can_confirm and sample_bernoulli(user, CONFIRM_CONSTRAINT):
            unconfirmed = _sample_unconfirmed_constraint(user, schema, act)
            if unconfirmed != NO_ITEM:
                push_act(user.agenda, acts.CONFIRM, unconfirmed)
                has_confirmed = True
    for index in range(act.items.count if has_confirmed else 0):
        item = act.items.entries[index]
        acts.set_slot_value(user.requests, get_slot(item), get_value(item))
    return has_confirmed


@jit_function
def check_offered_row(
    user: UserState, schema: Schema, database: Database, offer: Act, row: int
) -> bool:
    """Correct an `offer` of `row` that violates an interned constraint, and return whether it does.

    The user notices a violation on a system-requestable slot only if `offer` mentions the slot,
    as in U21. The system cannot ask about any other slot, so the user always checks those.
    """
    for index in range(user.constraints.count):
        constraint = user.constraints.entries[index]
        slot, value = get_slot(constraint), get_value(constraint)
        if is_constraint(value) and not satisfies_constraint(database, row, slot, value):
            is_detail = not schema.slots[slot].is_system_requestable
            if is_detail or acts.find_slot(offer.items, slot) >= 0:
                cell = pack_item(slot, get_cell(database, row, slot))
                generate_correction(user, schema, offer, cell)
                return True
    return False


@jit_function
def is_conflicting(user: UserState, item: int) -> bool:
    """Return whether the value of `item` differs from that in the goal (U20)."""
    goal_value = get_slot_value(user.constraints, get_slot(item))
    return is_concrete_value(goal_value) and goal_value != get_value(item)


@jit_function
def generate_correction(user: UserState, schema: Schema, act: Act, item: int) -> None:
    """Correct the conflicting `item` of the system's `act`, or terminate the dialogue (U24)."""
    if sample_uniform(user.rng) < (1 - user.remaining_repeats / user.repeat_limit) ** 2:
        terminate_dialogue(user, USER_ABORTED)
        return
    reset_requests(user)
    unconfirmed = (
        _sample_unconfirmed_constraint(user, schema, act)
        if sample_bernoulli(user, CONFIRM_INSTEAD)
        else NO_ITEM
    )
    if unconfirmed != NO_ITEM:
        init_act_with_item(user.user_act, acts.CONFIRM, unconfirmed)
        return
    slot = get_slot(item)
    if slot == schema.name_slot and get_slot_value(user.constraints, NOT_NAME) != NONE:
        init_act(user.user_act, acts.REQALTS)
        return
    behaviour = sample_behaviour(user, CORRECT_NEGATE, CORRECT_DENY)
    if behaviour == CORRECT_DENY and schema.slots[slot].value_count > 0:
        init_act_with_item(user.user_act, acts.DENY, item)
    else:
        init_act(user.user_act, acts.NEGATE if behaviour == CORRECT_NEGATE else acts.INFORM)
    append_item(user.user_act.items, pack_item(slot, get_slot_value(user.constraints, slot)))


@jit_function
def _drop_stale_rejection(user: UserState, schema: Schema, act: Act) -> None:
    """Remove the rejected name if the NO_MATCH or NO_MORE in `act` supersedes it (U20)."""
    accepted = get_slot_value(user.constraints, schema.name_slot)
    rejected = get_slot_value(user.constraints, NOT_NAME)
    if (
        is_concrete_value(accepted)
        or (accepted == DONTCARE and act.type == acts.NO_MORE)
        or has_item(act.items, pack_item(schema.name_slot, rejected))
    ):
        acts.discard_slot(user.constraints, NOT_NAME)


@jit_function
def _check_offered_name(user: UserState, schema: Schema, offer: Act) -> tuple[bool, bool]:
    """Return whether the name in `offer` conflicts (U20), and whether U22 applies to it."""
    name = get_value(offer.items.entries[0])
    accepted = get_slot_value(user.constraints, schema.name_slot)
    rejected = get_slot_value(user.constraints, NOT_NAME)
    has_non_informable_slot = False
    for index in range(offer.items.count):
        slot = get_slot(offer.items.entries[index])
        if schema.slots[slot].value_count == 0:
            has_non_informable_slot |= acts.find_slot(user.constraints, slot) < 0
    if is_concrete_value(accepted):
        has_conflict = name != accepted and (has_non_informable_slot or rejected != NONE)
    else:
        has_conflict = name == rejected
    return has_conflict, has_non_informable_slot and (accepted != NONE or rejected != NONE)


@jit_function
def _sample_unconfirmed_constraint(user: UserState, schema: Schema, act: Act) -> int:
    """Return a random constraint that `act` does not confirm (U23), or NO_ITEM."""
    if act.type != acts.OFFER and act.type != acts.CONFIRM:
        return NO_ITEM
    are_names_confirmed = False
    if act.type == acts.OFFER:
        name, rejected = get_value(act.items.entries[0]), get_slot_value(user.constraints, NOT_NAME)
        are_names_confirmed = name == get_slot_value(user.constraints, schema.name_slot) or (
            rejected != NONE and name != rejected
        )
    selected, candidate_count = NO_ITEM, 0
    for index in range(user.constraints.count):
        item = user.constraints.entries[index]
        is_system_requestable = schema.slots[get_slot(item)].is_system_requestable
        is_confirmed = has_item(act.items, item) if is_system_requestable else are_names_confirmed
        if is_constraint(get_value(item)) and act.type == acts.OFFER:
            is_mentioned = acts.find_slot(act.items, get_slot(item)) >= 0
            is_confirmed = is_mentioned or not is_system_requestable
        if get_value(item) != DONTCARE and not is_confirmed:
            candidate_count += 1
            if sample_index(user.rng, candidate_count) == 0:
                selected = convert_to_act_item(schema, item)
    return selected
