"""The user's handling of OFFER, NO_MATCH and NO_MORE acts (U19, U25 to U30)."""

from dlx_agenda.common import acts
from dlx_agenda.common.acts import (
    DONTCARE,
    NO_VALUE,
    NONE,
    NOT_NAME,
    Act,
    Items,
    SystemAct,
    append_item,
    find_slot,
    get_slot,
    get_slot_value,
    get_value,
    init_act,
    init_act_with_item,
    pack_item,
)
from dlx_agenda.common.database import Database, find_next_match, get_cell
from dlx_agenda.common.jit import jit_function
from dlx_agenda.common.rng import sample_index
from dlx_agenda.common.schema import Schema
from dlx_agenda.user.corrections import check_inform, check_offered_row
from dlx_agenda.user.state import (
    ACKNOWLEDGE,
    ANNOUNCE_CHANGE,
    CHANGE_GOAL,
    EXTRA_REQUEST,
    INFORMS_TO_CONFIRMS,
    PENDING_FIRST,
    REJECT_FIRST,
    RELAX_TO_DONTCARE,
    THANK,
    UserState,
    clear_name_constraints,
    convert_to_act_item,
    find_next_open_request,
    get_current_entity,
    is_concrete_value,
    purge_slot,
    record_tried_value,
    reset_requests,
    sample_behaviour,
    sample_bernoulli,
    set_constraint,
)


@jit_function
def handle_inform(
    user: UserState, schema: Schema, database: Database, system_act: SystemAct
) -> None:
    """Correct, reject or accept the `inform` in `system_act`, or change the goal (U19, U25)."""
    act = system_act.act
    name = get_slot_value(act.items, schema.name_slot)
    if name != NONE and name != get_current_entity(user):
        reset_requests(user)
    has_row = schema.has_constraints and act.type == acts.OFFER
    if has_row and check_offered_row(user, schema, database, act, system_act.row):
        return
    if check_inform(user, schema, act):
        return

    behaviour = -1
    if act.type == acts.NO_MATCH:
        behaviour = CHANGE_GOAL
    elif user.awaits_first_offer:
        user.awaits_first_offer = False
        behaviour = sample_behaviour(user, REJECT_FIRST, CHANGE_GOAL)

    if behaviour == CHANGE_GOAL:
        _change_goal(user, schema, act)
    elif behaviour == REJECT_FIRST:
        _reject_offer(user, act)
    else:
        if act.type == acts.OFFER:
            set_constraint(user, schema.name_slot, name)
        else:
            name = _sample_listed_entity(user, schema, database, system_act.scope)
            _relax_unmentioned_constraints(user, schema, act)
        _fill_requests(user, schema, act, name)
        _select_next_act(user, schema, name if act.type == acts.NO_MORE else NONE)


@jit_function
def _reject_offer(user: UserState, act: Act) -> None:
    """Respond with `reqalts()`, and record the name as rejected if `act` is an offer."""
    if act.type == acts.OFFER:
        set_constraint(user, NOT_NAME, get_value(act.items.entries[0]))
    init_act(user.user_act, acts.REQALTS)


@jit_function
def _change_goal(user: UserState, schema: Schema, act: Act) -> None:
    """Change one constraint in response to `act` (U27), ignoring the database and the agenda."""
    slot = _sample_slot_to_change(user, schema, act)
    clear_name_constraints(user, schema)
    value = DONTCARE
    if not sample_bernoulli(user, RELAX_TO_DONTCARE):
        value = _sample_untried_value(user, schema, slot)
        record_tried_value(user, slot, value)
    set_constraint(user, slot, value)
    if act.type == acts.NO_MATCH or sample_bernoulli(user, ANNOUNCE_CHANGE):
        init_act_with_item(user.user_act, acts.REQALTS, pack_item(slot, value))
    elif value == DONTCARE:
        _reject_offer(user, act)
    else:
        init_act(user.user_act, acts.REQALTS)
        acts.set_slot_value(user.requests, slot, NO_VALUE)


@jit_function
def _sample_slot_to_change(user: UserState, schema: Schema, act: Act) -> int:
    """Return a random searchable slot with a value in `act`, or else a goal slot (U27)."""
    selected, candidate_count = -1, 0
    for index in range(act.items.count):
        slot, value = get_slot(act.items.entries[index]), get_value(act.items.entries[index])
        is_searchable = schema.slots[slot].is_system_requestable or acts.is_constraint(value)
        if is_searchable and value != DONTCARE:
            candidate_count += 1
            if sample_index(user.rng, candidate_count) == 0:
                selected = slot
    if candidate_count:
        return selected
    return get_slot(convert_to_act_item(schema, acts.sample_item(user.constraints, user.rng)))


@jit_function
def _sample_untried_value(user: UserState, schema: Schema, slot: int) -> int:
    """Return a random untried value of `slot`, or DONTCARE if all or none were tried (U27)."""
    untried_count = value_count = schema.slots[slot].value_count
    for index in range(user.tried_values.count):
        item = user.tried_values.entries[index]
        untried_count -= get_slot(item) == slot and get_value(item) < acts.FIRST_CONSTRAINT
    if untried_count == 0 or find_slot(user.tried_values, slot) < 0:
        return DONTCARE
    while True:
        value = sample_index(user.rng, value_count)
        if not acts.has_item(user.tried_values, pack_item(slot, value)):
            return value


@jit_function
def _sample_listed_entity(user: UserState, schema: Schema, database: Database, scope: Items) -> int:
    """Return a random name that matches `scope` and the goal's name constraints (U28).

    If those constraints allow none of the names, they are removed.
    """
    while True:
        accepted = get_slot_value(user.constraints, schema.name_slot)
        rejected = get_slot_value(user.constraints, NOT_NAME)
        selected, candidate_count = NONE, 0
        row = find_next_match(schema, database, scope, scope.count, -1)
        while row >= 0:
            name = get_cell(database, row, schema.name_slot)
            if name != rejected and (name == accepted or not is_concrete_value(accepted)):
                candidate_count += 1
                if sample_index(user.rng, candidate_count) == 0:
                    selected = name
            row = find_next_match(schema, database, scope, scope.count, row)
        if candidate_count:
            return selected
        clear_name_constraints(user, schema)


@jit_function
def _relax_unmentioned_constraints(user: UserState, schema: Schema, act: Act) -> None:
    """Set each system-requestable constraint that `act` omits to DONTCARE (the quirk of U28)."""
    index = 0
    for _ in range(user.constraints.count):
        slot = get_slot(user.constraints.entries[index])
        if schema.slots[slot].is_system_requestable and find_slot(act.items, slot) < 0:
            set_constraint(user, slot, DONTCARE)  # This moves it to the end, so `index` stays.
            purge_slot(user.agenda, slot)
        else:
            index += 1


@jit_function
def _fill_requests(user: UserState, schema: Schema, act: Act, entity: int) -> None:
    """Fill the requests that `act` answers, and make `entity` the current entity (U29)."""
    for index in range(act.items.count):
        request_index = find_slot(user.requests, get_slot(act.items.entries[index]))
        if request_index >= 0:
            user.requests.entries[request_index] = act.items.entries[index]
    acts.set_slot_value(user.requests, schema.name_slot, entity)
    if sample_bernoulli(user, INFORMS_TO_CONFIRMS):
        agenda = user.agenda
        for index in range(agenda.items.count):
            if (
                agenda.types[index] == acts.INFORM
                and get_value(agenda.items.entries[index]) != DONTCARE
            ):
                agenda.types[index] = acts.CONFIRM


@jit_function
def _select_next_act(user: UserState, schema: Schema, selected_entity: int) -> None:
    """Select `thankyou`, `ack`, the top of the agenda or a request for the open slots (U30)."""
    behaviour = sample_behaviour(user, THANK, ACKNOWLEDGE)
    if behaviour >= 0:
        init_act(user.user_act, acts.THANKYOU if behaviour == THANK else acts.ACK)
        return
    index = find_next_open_request(user, -1)
    if index < 0 or (user.agenda.items.count and sample_bernoulli(user, PENDING_FIRST)):
        return
    init_act(user.user_act, acts.REQUEST)
    if selected_entity != NONE:
        append_item(user.user_act.items, pack_item(schema.name_slot, selected_entity))
    while index >= 0:
        append_item(user.user_act.items, user.requests.entries[index])
        index = find_next_open_request(user, index) if sample_bernoulli(user, EXTRA_REQUEST) else -1
