"""Sampling of a user and its goal (U6 to U10), and the success criterion (S69)."""

from typing import Annotated

from dlx_agenda.common import acts
from dlx_agenda.common.acts import (
    DONTCARE,
    NO_VALUE,
    NOT_NAME,
    TYPE,
    Items,
    append_item,
    find_slot,
    get_slot,
    get_slot_value,
    pack_item,
)
from dlx_agenda.common.database import (
    Database,
    count_matches,
    find_next_match,
    get_cell,
    get_next_row_with_name,
    is_matching_row,
    satisfies_constraint,
)
from dlx_agenda.common.jit import Array, Record, jit_function
from dlx_agenda.common.rng import Rng, sample_index, sample_uniform
from dlx_agenda.common.schema import Schema
from dlx_agenda.user.state import (
    PARAMETER_COUNT,
    UNSET_TYPE,
    UserState,
    find_next_open_request,
    get_current_entity,
    is_concrete_value,
    push_act,
)

GOAL_CONSTRAINT_COUNT = 3
DONTCARE_PROBABILITY = 0.2  # for each constraint after the first, in a goal from a row
GENERALIZATION_PROBABILITY = 0.4  # of replacing an equality by another kind of constraint
DETAIL_PROBABILITY = 0.3  # of an additional constraint on a slot that the system cannot request


class UserDistribution(Record):
    """The interval of each behaviour parameter (U6), and the request pool (U1)."""

    low: Annotated[Array[float], PARAMETER_COUNT]
    high: Annotated[Array[float], PARAMETER_COUNT]
    request_pool: Items
    goals_from_rows: bool  # instead of by U8


@jit_function
def sample_user(
    user: UserState, distribution: UserDistribution, schema: Schema, database: Database
) -> None:
    """Initialize `user` with behaviour parameters, a goal and an agenda from `distribution`."""
    for parameter_index in range(PARAMETER_COUNT):
        low, high = distribution.low[parameter_index], distribution.high[parameter_index]
        user.behaviour_parameters[parameter_index] = low + (high - low) * sample_uniform(user.rng)
    user.remaining_repeats = user.repeat_limit = 4 + sample_index(user.rng, 2)
    row = -1
    if distribution.goals_from_rows:
        row = _sample_goal_from_row(user.constraints, schema, database, user.rng)
    else:
        while not sample_candidate_goal(user.constraints, schema, database, user.rng):
            pass
    if schema.has_constraints:
        if row < 0:
            row = find_next_match(schema, database, user.constraints, user.constraints.count, -1)
        _generalize_goal(user.constraints, schema, database, row, user.rng)
    acts.copy_items(user.constraints, user.tried_values)
    _sample_requests(user, distribution.request_pool, schema)

    user.agenda.items.count = 0
    for index in range(user.constraints.count - 1, -1, -1):
        push_act(user.agenda, acts.INFORM, user.constraints.entries[index])
    push_act(user.agenda, acts.INFORM, pack_item(TYPE, 0))
    user.awaits_first_offer = True
    acts.init_act(user.previous_system_act.act, UNSET_TYPE)


@jit_function
def sample_candidate_goal(constraints: Items, schema: Schema, database: Database, rng: Rng) -> bool:
    """Write a candidate goal to `constraints`, and return whether it matches 2 or 3 rows (U8)."""
    constraints.count = 0
    while constraints.count < GOAL_CONSTRAINT_COUNT:
        slot = schema.system_requestable[sample_index(rng, schema.system_requestable_count)]
        if find_slot(constraints, slot) < 0:
            value = sample_index(rng, schema.slots[slot].value_count + 1)
            is_listed = value < schema.slots[slot].value_count
            append_item(constraints, pack_item(slot, value if is_listed else DONTCARE))
    return 2 <= count_matches(schema, database, constraints, constraints.count, 4) <= 3


@jit_function
def _sample_goal_from_row(constraints: Items, schema: Schema, database: Database, rng: Rng) -> int:
    """Write up to three available cells of a random row to `constraints`, and return the row."""
    row = sample_index(rng, len(database.cells))
    constraints.count = 0
    for index in range(schema.system_requestable_count):
        slot = schema.system_requestable[index]
        if get_cell(database, row, slot) < schema.slots[slot].value_count:
            append_item(constraints, pack_item(slot, get_cell(database, row, slot)))
    if constraints.count == 0:
        slot = schema.system_requestable[sample_index(rng, schema.system_requestable_count)]
        append_item(constraints, pack_item(slot, DONTCARE))
    for index in range(min(constraints.count, GOAL_CONSTRAINT_COUNT)):
        other = index + sample_index(rng, constraints.count - index)
        selected = constraints.entries[other]
        constraints.entries[other] = constraints.entries[index]
        is_dontcare = index > 0 and sample_uniform(rng) < DONTCARE_PROBABILITY
        constraints.entries[index] = (
            pack_item(get_slot(selected), DONTCARE) if is_dontcare else selected
        )
    constraints.count = min(constraints.count, GOAL_CONSTRAINT_COUNT)
    return row


@jit_function
def _generalize_goal(
    constraints: Items, schema: Schema, database: Database, row: int, rng: Rng
) -> None:
    """Randomly replace or extend `constraints` with interned ones that `row` satisfies."""
    for index in range(constraints.count):
        item = constraints.entries[index]
        if acts.get_value(item) != DONTCARE and sample_uniform(rng) < GENERALIZATION_PROBABILITY:
            value = _sample_constraint(schema, database, row, get_slot(item), rng)
            constraints.entries[index] = item if value < 0 else pack_item(get_slot(item), value)
    selected, candidate_count = -1, 0
    for slot in range(schema.slot_count if sample_uniform(rng) < DETAIL_PROBABILITY else 0):
        is_detail = not schema.slots[slot].is_system_requestable
        value = _sample_constraint(schema, database, row, slot, rng) if is_detail else -1
        candidate_count += value >= 0
        if value >= 0 and sample_index(rng, candidate_count) == 0:
            selected = pack_item(slot, value)
    if selected >= 0:
        append_item(constraints, selected)


@jit_function
def _sample_constraint(schema: Schema, database: Database, row: int, slot: int, rng: Rng) -> int:
    """Return a random interned constraint on `slot` that `row` satisfies, or -1 if none does."""
    selected, candidate_count, first = -1, 0, schema.slots[slot].first_constraint
    for value in range(first, first + schema.slots[slot].constraint_count):
        if satisfies_constraint(database, row, slot, value):
            candidate_count += 1
            if sample_index(rng, candidate_count) == 0:
                selected = value
    return selected


@jit_function
def _sample_requests(user: UserState, pool: Items, schema: Schema) -> None:
    """Request `name` and 0 to 2 slots of `pool` (U9). Sampling `name` again adds nothing."""
    user.requests.count = 0
    append_item(user.requests, pack_item(schema.name_slot, NO_VALUE))
    first = sample_index(user.rng, pool.count)
    second = (first + 1 + sample_index(user.rng, pool.count - 1)) % pool.count
    for index in range(sample_index(user.rng, 3)):
        slot = get_slot(pool.entries[second if index else first])
        acts.set_slot_value(user.requests, slot, NO_VALUE)


@jit_function
def is_goal_satisfied(user: UserState, schema: Schema, database: Database) -> bool:
    """Return whether all requests are filled, for an entity that satisfies the goal (S69)."""
    if find_next_open_request(user, -1) >= 0:
        return False
    entity, accepted = get_current_entity(user), get_slot_value(user.constraints, schema.name_slot)
    if entity == get_slot_value(user.constraints, NOT_NAME) or (
        is_concrete_value(accepted) and entity != accepted
    ):
        return False
    row = database.first_row_with_name[entity]
    while row >= 0 and not is_matching_row(schema, database, user.constraints, row):
        row = get_next_row_with_name(database, row)
    return row >= 0
