"""Realization of the act that the user policy has selected (U31 to U36)."""

from dlx_agenda.common import acts
from dlx_agenda.common.acts import (
    DONTCARE,
    NEAR_VALUE,
    NO_SLOT,
    NONE,
    Act,
    append_item,
    get_slot,
    get_value,
    pack_item,
)
from dlx_agenda.common.jit import jit_function
from dlx_agenda.common.schema import Schema
from dlx_agenda.user.state import (
    DROP_SLOT,
    NAME_IN_REQUEST,
    UNSET_TYPE,
    VOLUNTEER,
    UserState,
    get_current_entity,
    get_top_type,
    is_concrete_value,
    pop_item,
    purge_slot,
    sample_bernoulli,
)


@jit_function
def realize_act(user: UserState, schema: Schema, system_act_type: int) -> None:
    """Complete `user.user_act`, in response to a system act of `system_act_type`."""
    user_act = user.user_act
    if user_act.type == UNSET_TYPE:
        acts.init_act(user_act, get_top_type(user.agenda))
        if user.agenda.items.count:
            append_item(user_act.items, pop_item(user.agenda))
    if user_act.type in (acts.INFORM, acts.CONFIRM, acts.AFFIRM, acts.NEGATE):
        for index in range(user_act.items.count):
            purge_slot(user.agenda, get_slot(user_act.items.entries[index]))

    is_plain = (
        user_act.type in (acts.THANKYOU, acts.ACK, acts.DENY, acts.CONFIRM)
        or system_act_type == acts.REQMORE
    )
    if not is_plain:
        _apply_variations(user, schema, system_act_type)
        _append_agenda_items(user)
    _convert_near_request(user, schema, user_act)
    if not is_plain:
        acts.copy_act(user_act, user.act_to_repeat)


@jit_function
def _apply_variations(user: UserState, schema: Schema, system_act_type: int) -> None:
    """Randomly drop the slot of a `dontcare` answer, or add the name to a request (U33)."""
    user_act = user.user_act
    if user_act.type == acts.INFORM and (
        system_act_type == acts.REQUEST or system_act_type == acts.SELECT
    ):
        if get_value(user_act.items.entries[0]) == DONTCARE and sample_bernoulli(user, DROP_SLOT):
            user_act.items.entries[0] = pack_item(NO_SLOT, DONTCARE)
    elif user_act.type == acts.REQUEST and user_act.items.count == 1:
        entity = get_current_entity(user)
        if entity != NONE and sample_bernoulli(user, NAME_IN_REQUEST):
            append_item(user_act.items, pack_item(schema.name_slot, entity))


@jit_function
def _append_agenda_items(user: UserState) -> None:
    """Move the top agenda items to the user act, each with probability VOLUNTEER (U34)."""
    user_act = user.user_act
    while user_act.type in (acts.INFORM, acts.AFFIRM, acts.NEGATE, acts.HELLO):
        top_type = get_top_type(user.agenda)
        can_append = top_type == acts.INFORM or (
            top_type == acts.REQUEST and user_act.type == acts.HELLO
        )
        if not (can_append and sample_bernoulli(user, VOLUNTEER)):
            return
        append_item(user_act.items, pop_item(user.agenda))


@jit_function
def _convert_near_request(user: UserState, schema: Schema, user_act: Act) -> None:
    """Convert a request for `near` to a `confirm` of the goal's value, on the first item (U36)."""
    if user_act.type == acts.REQUEST and acts.find_slot(user_act.items, schema.near_slot) >= 0:
        goal_value = acts.get_slot_value(user.constraints, schema.near_slot)
        slot = get_slot(user_act.items.entries[0])
        if is_concrete_value(goal_value):
            user_act.type = acts.CONFIRM
            user_act.items.entries[0] = pack_item(
                slot, goal_value if slot == schema.near_slot else NEAR_VALUE + goal_value
            )
