"""The goal model and the goal sampler (section 3)."""

from typing import Annotated

from dlx_agenda.toolkit import Array, Record, Rng, jit_function, sample_index, sample_uniform
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.database import (
    EVALUATOR_TABLES,
    Database,
    SlotValues,
    Table,
    clear_values,
    get_cell,
    get_result_row,
    run_query,
)
from dlx_multiwoz.rules.items import ShortList, append_entry, has_member, sample_member

MAX_OUTCOMES = 2**14
MAX_REPAIR_ATTEMPTS = 100
MAX_RESTARTS = 10_000
ORDER_BASE = o.DOMAIN_COUNT + 1  # A list of domains is a number with the digits domain + 1.
ROUTE_SLOTS = 1 << o.DEPARTURE | 1 << o.DESTINATION


class Distribution(Record):
    """A range of `GoalModel.outcomes`."""

    start: int
    count: int


class DomainModel(Record):
    """The distributions of one domain's sub-goals."""

    slot_sets: Distribution
    values: Annotated[Array[Distribution], o.SLOT_COUNT]
    request_slots: Distribution  # uniform, in file order
    booking_slots: Distribution  # uniform, in file order
    slot_probabilities: Annotated[Array[float], o.SLOT_COUNT]  # of a request, or of the first pass
    booking_probability: float


class GoalModel(Record):
    """The distributions of goals."""

    domain_orders: Distribution
    domains: Annotated[Array[DomainModel], o.DOMAIN_COUNT]
    outcomes: Annotated[Array[int], MAX_OUTCOMES]
    cumulative_probabilities: Annotated[Array[float], MAX_OUTCOMES]


class SubGoal(Record):
    """The user's constraints, requests and booking in one domain."""

    domain: int
    slot_values: SlotValues  # the constraints and the booking values
    constraint_slots: int
    first_try_slot: int  # the one slot in which the first try differs, or NO_SLOT
    first_try_value: int
    requests: ShortList
    request_slots: int  # `requests` as a set
    booking_slots: ShortList  # empty without a booking


class Goal(Record):
    """An ordered list of sub-goals."""

    count: int
    subgoals: Annotated[Array[SubGoal], o.MAX_SUBGOALS]
    subgoal_indices: Annotated[Array[int], o.DOMAIN_COUNT]  # by domain, or -1


@jit_function
def sample_goal(goal: Goal, model: GoalModel, database: Database, rng: Rng) -> bool:
    """Sample `goal` (3.2). Return False if a sub-goal exceeds MAX_RESTARTS."""
    for domain in range(o.DOMAIN_COUNT):
        goal.subgoal_indices[domain] = -1
    goal.count = 0
    order = _sample_outcome(model, model.domain_orders, rng)
    while order:
        subgoal = goal.subgoals[goal.count]
        subgoal.domain = order % ORDER_BASE - 1
        goal.subgoal_indices[subgoal.domain] = goal.count
        goal.count += 1
        order //= ORDER_BASE
        restart_count = 0
        while not _sample_subgoal(subgoal, model, database, rng):
            restart_count += 1
            if restart_count == MAX_RESTARTS:
                return False
    _link_subgoals(goal, database, rng)
    return True


@jit_function
def _sample_outcome(model: GoalModel, distribution: Distribution, rng: Rng) -> int:
    sample, index = sample_uniform(rng), distribution.start
    while sample >= model.cumulative_probabilities[index]:  # The last one is exactly 1.
        index += 1
    return model.outcomes[index]


@jit_function
def _sample_subgoal(subgoal: SubGoal, model: GoalModel, database: Database, rng: Rng) -> bool:
    """Apply 3.3 to 3.9 once, and return False to restart."""
    domain, values = subgoal.domain, subgoal.slot_values.values
    domain_model, table = model.domains[domain], database.tables[EVALUATOR_TABLES[domain]]
    slots = _sample_outcome(model, domain_model.slot_sets, rng)
    if domain == o.HOSPITAL and not slots:
        return False
    if domain == o.TAXI or domain == o.TRAIN:
        slots |= ROUTE_SLOTS
    subgoal.constraint_slots = slots
    clear_values(subgoal.slot_values)
    for slot in range(o.SLOT_COUNT):
        if has_member(slots, slot):
            values[slot] = _sample_outcome(model, domain_model.values[slot], rng)
    if domain == o.TRAIN:
        row = sample_index(rng, table.row_count)
        values[o.DEPARTURE] = get_cell(table, row, o.DEPARTURE)
        values[o.DESTINATION] = get_cell(table, row, o.DESTINATION)
    elif domain == o.TAXI and values[o.DEPARTURE] == values[o.DESTINATION]:
        slot = sample_member(rng, ROUTE_SLOTS)
        values[slot] = _sample_outcome(model, domain_model.values[slot], rng)

    match_count = _repair_constraints(subgoal, model, database, table, rng)
    subgoal.requests.count = subgoal.request_slots = 0
    for index in range(domain_model.request_slots.count):
        slot = model.outcomes[domain_model.request_slots.start + index]
        if (
            sample_uniform(rng) < domain_model.slot_probabilities[slot]
            and not has_member(slots, slot)
            and (domain == o.TAXI or _is_answerable(database, table, match_count, slot))
        ):
            append_entry(subgoal.requests, slot)
            subgoal.request_slots |= 1 << slot

    subgoal.booking_slots.count = 0
    if sample_uniform(rng) < domain_model.booking_probability:
        _sample_booking(subgoal, model, rng)
    return match_count > 0 and subgoal.requests.count + subgoal.booking_slots.count > 0


@jit_function
def _repair_constraints(
    subgoal: SubGoal, model: GoalModel, database: Database, table: Table, rng: Rng
) -> int:
    """Apply 3.8, and return the number of matching rows, which remain the query result."""
    slots, values = subgoal.constraint_slots, subgoal.slot_values.values
    subgoal.first_try_slot = o.NO_SLOT
    match_count = run_query(database, table, subgoal.slot_values, slots)
    for _ in range(0 if match_count else MAX_REPAIR_ATTEMPTS):
        slot = sample_member(rng, slots)
        distribution, original = model.domains[subgoal.domain].values[slot], values[slot]
        values[slot] = model.outcomes[distribution.start + sample_index(rng, distribution.count)]
        match_count = run_query(database, table, subgoal.slot_values, slots)
        if match_count:
            if subgoal.domain != o.TRAIN:
                subgoal.first_try_slot, subgoal.first_try_value = slot, original
            break
        values[slot] = original
    return match_count


@jit_function
def _is_answerable(database: Database, table: Table, match_count: int, slot: int) -> bool:
    """Return whether every row of the query result has a value for `slot` (3.9)."""
    for rank in range(match_count):
        value = get_cell(table, get_result_row(database, rank), slot)
        if value == o.EMPTY or value == o.QUESTION:
            return False
    return True


@jit_function
def _sample_booking(subgoal: SubGoal, model: GoalModel, rng: Rng) -> None:
    """Sample the booking's values and their order (3.7)."""
    domain_model, values = model.domains[subgoal.domain], subgoal.slot_values.values
    for pass_index in range(2):
        for index in range(domain_model.booking_slots.count):
            slot = model.outcomes[domain_model.booking_slots.start + index]
            if values[slot] == o.EMPTY and (
                pass_index == 1 or sample_uniform(rng) < domain_model.slot_probabilities[slot]
            ):
                values[slot] = _sample_outcome(model, domain_model.values[slot], rng)
                append_entry(subgoal.booking_slots, slot)


@jit_function
def _link_subgoals(goal: Goal, database: Database, rng: Rng) -> None:
    """Make the sub-goals depend on each other (3.10 to 3.13)."""
    indices = goal.subgoal_indices
    if indices[o.TAXI] == 2:
        taxi, second = goal.subgoals[2], goal.subgoals[1]
        taxi.constraint_slots &= ~ROUTE_SLOTS
        taxi.slot_values.values[o.DEPARTURE] = taxi.slot_values.values[o.DESTINATION] = o.EMPTY
        if second.domain == o.RESTAURANT and second.booking_slots.count:
            taxi.constraint_slots = 1 << o.ARRIVE_BY
            taxi.slot_values.values[o.LEAVE_AT] = o.EMPTY
            taxi.slot_values.values[o.ARRIVE_BY] = second.slot_values.values[o.BOOK_TIME]

    if 0 <= indices[o.ATTRACTION] < indices[o.RESTAURANT]:
        restaurant = goal.subgoals[indices[o.RESTAURANT]]
        values, slots = restaurant.slot_values.values, restaurant.constraint_slots
        area = goal.subgoals[indices[o.ATTRACTION]].slot_values.values[o.AREA]
        if area and values[o.AREA] and not restaurant.first_try_slot and sample_uniform(rng) < 0.5:
            original, values[o.AREA] = values[o.AREA], area
            if not run_query(
                database, database.tables[o.RESTAURANT], restaurant.slot_values, slots
            ):
                values[o.AREA] = original

    if indices[o.HOTEL] < 0 or not goal.subgoals[indices[o.HOTEL]].booking_slots.count:
        return
    hotel_values = goal.subgoals[indices[o.HOTEL]].slot_values.values
    if indices[o.RESTAURANT] >= 0 and goal.subgoals[indices[o.RESTAURANT]].booking_slots.count:
        values = goal.subgoals[indices[o.RESTAURANT]].slot_values.values
        values[o.BOOK_DAY] = hotel_values[o.BOOK_DAY]
        if sample_uniform(rng) < 0.5:
            values[o.BOOK_PEOPLE] = hotel_values[o.BOOK_PEOPLE]
    if indices[o.TRAIN] >= 0:
        values = goal.subgoals[indices[o.TRAIN]].slot_values.values
        is_arrival = values[o.DESTINATION] == o.CAMBRIDGE
        stay = 0 if is_arrival else hotel_values[o.BOOK_STAY] - o.FIRST_NUMBER
        values[o.DAY] = o.MONDAY + (hotel_values[o.BOOK_DAY] - o.MONDAY + stay) % 7
