"""The user policy (U11, U12), with the handlers of all system acts but `inform` (U13 to U18)."""

from dlx_agenda.common import acts
from dlx_agenda.common.acts import (
    DONTCARE,
    NO_SLOT,
    NONE,
    NOT_NAME,
    TYPE,
    Act,
    SystemAct,
    append_item,
    get_slot,
    get_slot_value,
    get_value,
    init_act,
    init_act_with_item,
    pack_item,
)
from dlx_agenda.common.database import Database, has_same_matches
from dlx_agenda.common.jit import jit_function, jit_inline_function
from dlx_agenda.common.schema import Schema
from dlx_agenda.user.act_realization import realize_act
from dlx_agenda.user.corrections import generate_correction, is_conflicting
from dlx_agenda.user.offer_handling import handle_inform
from dlx_agenda.user.state import (
    GREET,
    INFORM_DONTCARE,
    INFORM_OTHER_SLOT,
    REPEAT_LIMIT_REACHED,
    REQMORE_AFFIRM,
    REQMORE_AFFIRM_WITH_ITEM,
    REQMORE_NEGATE,
    UNSET_TYPE,
    VOLUNTEER_ON_AFFIRM,
    UserState,
    convert_to_act_item,
    find_next_open_request,
    get_current_entity,
    get_top_type,
    pop_item,
    push_act,
    record_tried_value,
    sample_behaviour,
    sample_bernoulli,
    set_constraint,
    terminate_dialogue,
)


@jit_function
def generate_user_act(
    user: UserState, schema: Schema, database: Database, system_act: SystemAct
) -> None:
    """Update the goal and agenda of `user` for `system_act`, and write `user.user_act`."""
    act = system_act.act
    init_act(user.user_act, UNSET_TYPE)
    _update_remaining_repeats(user, schema, database, system_act)
    if user.remaining_repeats == 0:
        terminate_dialogue(user, REPEAT_LIMIT_REACHED)
    elif act.type == acts.HELLO:
        if sample_bernoulli(user, GREET):
            init_act(user.user_act, acts.HELLO)
    elif act.type == acts.REQUEST:
        _handle_request(user, schema, get_slot(act.items.entries[0]))
    elif act.type == acts.SELECT:
        _inform_goal_value(user, get_slot(act.items.entries[0]))
    elif act.type == acts.CONFIRM:
        _handle_confirm(user, schema, act)
    elif act.type == acts.REQMORE:
        _handle_reqmore(user)
    elif act.type == acts.NULL:
        acts.copy_act(user.act_to_repeat, user.user_act)
    else:
        handle_inform(user, schema, database, system_act)
    realize_act(user, schema, act.type)


@jit_inline_function
def _update_remaining_repeats(
    user: UserState, schema: Schema, database: Database, system_act: SystemAct
) -> None:
    """Decrement `user.remaining_repeats` if `system_act` is `null()` or a repeat (U12)."""
    is_repeated = acts.is_same_act(system_act.act, user.previous_system_act.act)
    if system_act.act.type == acts.NO_MORE:
        is_repeated = is_repeated and has_same_matches(
            schema, database, system_act.scope, user.previous_system_act.scope
        )
        acts.copy_items(system_act.scope, user.previous_system_act.scope)
    acts.copy_act(system_act.act, user.previous_system_act.act)
    if is_repeated or system_act.act.type == acts.NULL:
        user.remaining_repeats -= 1


@jit_function
def _handle_request(user: UserState, schema: Schema, slot: int) -> None:
    """Select the response to the system act `request(slot)` (U14)."""
    entity, open_request = get_current_entity(user), find_next_open_request(user, -1)
    if entity != NONE and open_request >= 0:
        init_act_with_item(user.user_act, acts.REQUEST, pack_item(schema.name_slot, entity))
        append_item(user.user_act.items, user.requests.entries[open_request])
        return
    agenda = user.agenda
    for index in range(agenda.items.count):
        if agenda.types[index] == acts.INFORM and get_slot(agenda.items.entries[index]) == slot:
            # `realize_act` purges this entry from the agenda.
            init_act_with_item(user.user_act, acts.INFORM, agenda.items.entries[index])
            return
    if get_slot_value(user.constraints, slot) == NONE:
        behaviour = sample_behaviour(user, INFORM_OTHER_SLOT, INFORM_DONTCARE)
        if behaviour == INFORM_OTHER_SLOT:
            other = acts.sample_item(user.constraints, user.rng)
            init_act_with_item(user.user_act, acts.INFORM, convert_to_act_item(schema, other))
            return
        record_tried_value(user, slot, DONTCARE)
        if behaviour == INFORM_DONTCARE:
            init_act_with_item(user.user_act, acts.INFORM, pack_item(NO_SLOT, DONTCARE))
            return
    _inform_goal_value(user, slot)


@jit_function
def _inform_goal_value(user: UserState, slot: int) -> None:
    """Inform the goal's value of `slot`. An unconstrained slot is first set to DONTCARE (U15)."""
    if get_slot_value(user.constraints, slot) == NONE:
        set_constraint(user, slot, DONTCARE)
    init_act_with_item(
        user.user_act, acts.INFORM, pack_item(slot, get_slot_value(user.constraints, slot))
    )


@jit_function
def _handle_confirm(user: UserState, schema: Schema, act: Act) -> None:
    """Affirm, negate or correct the item of the system's `confirm` in `act` (U16)."""
    item = act.items.entries[0]
    if is_conflicting(user, item):
        generate_correction(user, schema, act, item)
    elif get_slot_value(user.constraints, get_slot(item)) == NONE and get_value(item) != DONTCARE:
        init_act_with_item(user.user_act, acts.NEGATE, pack_item(get_slot(item), DONTCARE))
    else:
        init_act(user.user_act, acts.AFFIRM)
        if get_top_type(user.agenda) == acts.INFORM and sample_bernoulli(user, VOLUNTEER_ON_AFFIRM):
            append_item(user.user_act.items, pop_item(user.agenda))


@jit_function
def _handle_reqmore(user: UserState) -> None:
    """Select the response to the system act `reqmore()` (U17)."""
    pending = user.agenda.items
    index = find_next_open_request(user, -1)
    if pending.count and get_slot(pending.entries[pending.count - 1]) != TYPE:
        is_inform = get_top_type(user.agenda) == acts.INFORM
        if is_inform and sample_bernoulli(user, REQMORE_AFFIRM_WITH_ITEM):
            init_act_with_item(user.user_act, acts.AFFIRM, pop_item(user.agenda))
    elif index < 0:
        if sample_bernoulli(user, REQMORE_NEGATE):
            init_act(user.user_act, acts.NEGATE)
    elif get_current_entity(user) != NONE:
        while index >= 0:
            push_act(user.agenda, acts.REQUEST, user.requests.entries[index])
            index = find_next_open_request(user, index)
    elif sample_bernoulli(user, REQMORE_AFFIRM):
        init_act(user.user_act, acts.AFFIRM)
    elif get_slot_value(user.constraints, NOT_NAME) != NONE:
        init_act(user.user_act, acts.REQALTS)
    else:
        init_act_with_item(user.user_act, acts.INFORM, pack_item(TYPE, 0))
        for index in range(user.constraints.count):
            if get_value(user.constraints.entries[index]) != DONTCARE:
                append_item(user.user_act.items, user.constraints.entries[index])
