"""The evaluator (section 9)."""

import math
from typing import Annotated

from dlx_agenda.toolkit import Array, Record, count_bits, jit_function
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.database import (
    EVALUATOR_TABLES,
    Database,
    SlotValues,
    is_result_row,
    run_query,
)
from dlx_multiwoz.rules.goal import ROUTE_SLOTS, Goal, SubGoal
from dlx_multiwoz.rules.items import get_member, has_member, unpack_item
from dlx_multiwoz.rules.tracker import SystemState


class SubGoalRecord(Record):
    """The system's answers and booking for one sub-goal."""

    conditions: SlotValues  # the constraints and the answers (9.6)
    answered_slots: int
    booked_row: int  # or -1
    has_exact_booking: bool  # whether the belief held the booking's values at the time


class Evaluator(Record):
    """The record of a dialogue and, after its end, the verdicts. An undefined rate is NaN."""

    records: Annotated[Array[SubGoalRecord], o.MAX_SUBGOALS]
    recall: float
    book_rate: float
    consistent_share: float
    is_complete: bool
    is_success: bool
    is_strict_success: bool


@jit_function
def reset_evaluator(evaluator: Evaluator, goal: Goal) -> None:
    for index in range(goal.count):
        subgoal, record = goal.subgoals[index], evaluator.records[index]
        record.answered_slots, record.booked_row, record.has_exact_booking = 0, -1, False
        for slot in range(o.SLOT_COUNT):
            is_request = has_member(subgoal.request_slots, slot)
            value = o.NOT_AVAILABLE if is_request else subgoal.slot_values.values[slot]
            record.conditions.values[slot] = value


@jit_function
def record_system_act(
    evaluator: Evaluator, goal: Goal, state: SystemState, database: Database
) -> None:
    """Record the bookings (9.1) and the answers (9.2) of `state.system_act`."""
    for index in range(state.system_act.count):
        intent, domain, slot, value = unpack_item(state.system_act.entries[index])
        subgoal_index = goal.subgoal_indices[domain]
        if subgoal_index < 0:
            continue
        subgoal, record = goal.subgoals[subgoal_index], evaluator.records[subgoal_index]
        slot = o.TRAIN_ID if slot == o.ID else slot
        value = o.NONE if value == o.EMPTY else value
        is_answer = intent == o.INFORM or intent == o.RECOMMEND
        if intent == o.BOOK:
            if record.booked_row < 0 and 0 <= value - o.FIRST_REFERENCE < o.MAX_ROWS:
                record.booked_row = value - o.FIRST_REFERENCE
                record.has_exact_booking = _has_booking_values(
                    subgoal, state.domains[domain].belief
                )
        elif (is_answer or intent == o.OFFERBOOK) and has_member(subgoal.request_slots, slot):
            is_free_form = domain == o.RESTAURANT and slot == o.PHONE and value != o.DONTCARE
            if value >= o.FIRST_TAXI_PHONE:
                record.answered_slots |= 1 << slot
                continue
            if is_free_form or has_member(database.well_formed_slots[value], slot):
                record.answered_slots |= 1 << slot
            if is_answer:  # These values equal no cell, like NOT_AVAILABLE (9.6).
                is_unmatched = value == o.NO or o.NONE <= value <= o.DONTCARE
                record.conditions.values[slot] = o.NOT_AVAILABLE if is_unmatched else value


@jit_function
def _has_booking_values(subgoal: SubGoal, belief: SlotValues) -> bool:
    for index in range(subgoal.booking_slots.count):
        slot = subgoal.booking_slots.entries[index]
        if belief.values[slot] != subgoal.slot_values.values[slot]:
            return False
    return True


@jit_function
def compute_verdicts(evaluator: Evaluator, goal: Goal, database: Database) -> None:
    """Compute the rates and the verdicts of 9.4 to 9.7."""
    request_count = answered_count = consistent_count = 0
    booking_count = recorded_count = exact_count = 0
    booking_score = 0.0
    for index in range(goal.count):
        subgoal, record = goal.subgoals[index], evaluator.records[index]
        domain = subgoal.domain
        table = database.tables[EVALUATOR_TABLES[domain]]
        request_count += subgoal.requests.count
        answered_count += count_bits(record.answered_slots)
        is_consistent = domain == o.TAXI or domain == o.POLICE or domain == o.HOSPITAL
        is_consistent = is_consistent or run_query(database, table, record.conditions, -1) > 0
        if subgoal.booking_slots.count:
            booking_count += 1
            if record.booked_row >= 0:
                recorded_count += 1
                exact_count += record.has_exact_booking
                is_consistent = is_result_row(database, record.booked_row)
                booking_score += _score_booking(subgoal, record.booked_row, database)
        consistent_count += is_consistent

    evaluator.recall = answered_count / request_count if request_count else math.nan
    evaluator.book_rate = booking_score / booking_count if booking_count else math.nan
    evaluator.consistent_share = consistent_count / goal.count
    evaluator.is_complete = answered_count == request_count and recorded_count == booking_count
    evaluator.is_success = (
        evaluator.is_complete and booking_score == booking_count and consistent_count == goal.count
    )
    evaluator.is_strict_success = evaluator.is_success and exact_count == booking_count


@jit_function
def _score_booking(subgoal: SubGoal, row: int, database: Database) -> float:
    """Return the share of the constraints, other than the route, that `row` meets (9.5)."""
    table, slots = database.tables[subgoal.domain], subgoal.constraint_slots & ~ROUTE_SLOTS
    slot_count, met_count = count_bits(slots), 0
    for rank in range(slot_count):
        run_query(database, table, subgoal.slot_values, 1 << get_member(slots, rank))
        met_count += is_result_row(database, row)
    return met_count / slot_count if slot_count else 1.0
