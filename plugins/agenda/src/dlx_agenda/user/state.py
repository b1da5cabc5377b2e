"""The simulated user's state, with the operations on its goal and agenda (U4 to U6)."""

from typing import Annotated

from dlx_agenda.common import acts
from dlx_agenda.common.acts import (
    DONTCARE,
    MAX_ITEMS,
    NO_VALUE,
    NONE,
    NOT_NAME,
    Act,
    Items,
    SystemAct,
    append_item,
    get_slot,
    get_value,
    pack_item,
)
from dlx_agenda.common.jit import Array, Record, jit_function
from dlx_agenda.common.rng import Rng, sample_uniform
from dlx_agenda.common.schema import Schema

# Indices of the behaviour parameters (U6), each of which is a probability.
GREET, VOLUNTEER, VOLUNTEER_ON_AFFIRM, RELAX_TO_DONTCARE, ANNOUNCE_CHANGE = range(5)
INFORM_OTHER_SLOT, INFORM_DONTCARE, DROP_SLOT = range(5, 8)
REQMORE_AFFIRM_WITH_ITEM, REQMORE_NEGATE, REQMORE_AFFIRM = range(8, 11)
CONFIRM_CONSTRAINT, CONFIRM_INSTEAD, CORRECT_NEGATE, CORRECT_DENY = range(11, 15)
REJECT_FIRST, CHANGE_GOAL, INFORMS_TO_CONFIRMS = range(15, 18)
THANK, ACKNOWLEDGE, PENDING_FIRST, EXTRA_REQUEST, NAME_IN_REQUEST = range(18, 23)
PARAMETER_COUNT = 23

UNSET_TYPE = -1  # the type of `user_act` until the user policy sets it

# Transcripts show these strings.
TERMINATION_REASONS = (
    "user_bye",
    "user_gave_up",
    "user_out_of_patience",
    "system_bye",
    "max_turns",
)
USER_BYE, USER_ABORTED, REPEAT_LIMIT_REACHED, SYSTEM_BYE, MAX_TURNS = range(5)


class Agenda(Record):
    """A stack of one-item acts. The `bye()` at its bottom is not stored."""

    items: Items
    types: Annotated[Array[int], MAX_ITEMS]


class UserState(Record):
    """The goal, agenda and behaviour parameters of one simulated user (U4)."""

    rng: Rng
    remaining_repeats: int  # PyDial's patience (U7, U12)
    repeat_limit: int
    awaits_first_offer: bool
    termination_reason: int
    behaviour_parameters: Annotated[Array[float], PARAMETER_COUNT]
    # An act that a rule pushes is output in the same turn, so it bypasses the agenda.
    user_act: Act
    constraints: Items  # an accepted name is on the name slot, a rejected one on NOT_NAME
    requests: Items  # an open request has NO_VALUE
    tried_values: Items
    agenda: Agenda
    previous_system_act: SystemAct
    act_to_repeat: Act  # the response to `null()` (U18)


@jit_function
def sample_bernoulli(user: UserState, parameter_index: int) -> bool:
    """Return True with probability `user.behaviour_parameters[parameter_index]`."""
    return sample_uniform(user.rng) < user.behaviour_parameters[parameter_index]


@jit_function
def sample_behaviour(user: UserState, first: int, second: int) -> int:
    """Return the parameter index `first` or `second`, each with its probability, or else -1."""
    sample = sample_uniform(user.rng)
    if sample < user.behaviour_parameters[first]:
        return first
    total = user.behaviour_parameters[first] + user.behaviour_parameters[second]
    return second if sample < total else -1


@jit_function
def is_concrete_value(value: int) -> bool:
    """Return whether `value` is neither NONE nor DONTCARE."""
    return value != NONE and value != DONTCARE


@jit_function
def set_constraint(user: UserState, slot: int, value: int) -> None:
    """Constrain `slot` to `value`, as the last entry of `user.constraints`."""
    acts.discard_slot(user.constraints, slot)
    append_item(user.constraints, pack_item(slot, value))


@jit_function
def clear_name_constraints(user: UserState, schema: Schema) -> None:
    """Remove the accepted and the rejected name from `user.constraints`."""
    acts.discard_slot(user.constraints, schema.name_slot)
    acts.discard_slot(user.constraints, NOT_NAME)


@jit_function
def convert_to_act_item(schema: Schema, constraint: int) -> int:
    """Return `constraint` as an act item. A rejected name loses its negation (U14, U23)."""
    if get_slot(constraint) == NOT_NAME:
        return pack_item(schema.name_slot, get_value(constraint))
    return constraint


@jit_function
def record_tried_value(user: UserState, slot: int, value: int) -> None:
    """Add `value` to the tried values of `slot`, unless it is among them."""
    if not acts.has_item(user.tried_values, pack_item(slot, value)):
        append_item(user.tried_values, pack_item(slot, value))


@jit_function
def get_current_entity(user: UserState) -> int:
    """Return the value of the `name` request, which is always the first, or NONE if it is open."""
    entity = get_value(user.requests.entries[0])
    return NONE if entity == NO_VALUE else entity


@jit_function
def find_next_open_request(user: UserState, after: int) -> int:
    """Return the index of the first open request after `after` (-1 for the start), or -1."""
    for index in range(after + 1, user.requests.count):
        if get_value(user.requests.entries[index]) == NO_VALUE:
            return index
    return -1


@jit_function
def reset_requests(user: UserState) -> None:
    """Mark every request of `user` as open."""
    for index in range(user.requests.count):
        user.requests.entries[index] = pack_item(get_slot(user.requests.entries[index]), NO_VALUE)


@jit_function
def terminate_dialogue(user: UserState, termination_reason: int) -> None:
    """Clear the agenda, set the user act to `bye()` and record `termination_reason`."""
    user.agenda.items.count = 0
    user.termination_reason = termination_reason
    acts.init_act(user.user_act, acts.BYE)


@jit_function
def push_act(agenda: Agenda, act_type: int, item: int) -> None:
    """Push an act of `act_type` with the single `item` onto `agenda`."""
    append_item(agenda.items, item)
    agenda.types[agenda.items.count - 1] = act_type


@jit_function
def get_top_type(agenda: Agenda) -> int:
    """Return the type of the top act of `agenda`, or BYE if it is empty."""
    return agenda.types[agenda.items.count - 1] if agenda.items.count else acts.BYE


@jit_function
def pop_item(agenda: Agenda) -> int:
    """Remove the top act of the non-empty `agenda`, and return its item."""
    agenda.items.count -= 1
    return agenda.items.entries[agenda.items.count]


@jit_function
def purge_slot(agenda: Agenda, slot: int) -> None:
    """Remove every `inform` and `confirm` about `slot` from `agenda` (U5)."""
    kept_count = 0
    for index in range(agenda.items.count):
        if agenda.types[index] == acts.REQUEST or get_slot(agenda.items.entries[index]) != slot:
            agenda.items.entries[kept_count] = agenda.items.entries[index]
            agenda.types[kept_count] = agenda.types[index]
            kept_count += 1
    agenda.items.count = kept_count
