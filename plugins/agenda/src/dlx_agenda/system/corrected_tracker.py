"""The corrected tracker's additional rules, which remove the benchmark's quirks S35 and S55."""

from dlx_agenda.common import actions, acts
from dlx_agenda.common.actions import get_action_type
from dlx_agenda.common.acts import NO_SLOT, Act, Items, append_item, get_slot
from dlx_agenda.common.jit import jit_function
from dlx_agenda.common.schema import Schema
from dlx_agenda.system.belief_state import DialogueState, SparseDistribution, clear_beliefs


@jit_function
def find_denied_items(system_act: Act, act: Act, usable: Items, denied: Items) -> None:
    """Write the items that the hypothesis `act` rules out to `denied`.

    These are the first `usable` item of a `deny`, or the items of the `confirm` or `select` in
    `system_act` that a `negate` answers.
    """
    denied.count = 0
    if act.type == acts.DENY and usable.count and get_slot(usable.entries[0]) != NO_SLOT:
        append_item(denied, usable.entries[0])
    elif act.type == acts.NEGATE and (
        system_act.type == acts.CONFIRM or system_act.type == acts.SELECT
    ):
        acts.copy_items(system_act.items, denied)


@jit_function
def decay_denied_values(state: DialogueState, denial: SparseDistribution) -> None:
    """Scale each value in `denial` so that S39 retains 1 - support - denial of its probability."""
    beliefs = state.beliefs
    for index in range(denial.count):
        retained = 1 - state.slots[get_slot(denial.entries[index])].support
        for position in range(beliefs.count):
            if beliefs.entries[position] == denial.entries[index] and retained > 0:
                beliefs.probabilities[position] *= max(
                    0.0, 1 - denial.probabilities[index] / retained
                )


@jit_function
def clear_name_beliefs(state: DialogueState, schema: Schema) -> None:
    """Zero the name beliefs after an offer from a database query, so that requests refer to it."""
    was_answer = actions.is_answer(get_action_type(schema, state.last_action))
    if not was_answer and state.slots[schema.name_slot].total > 0:
        clear_beliefs(state, schema, schema.name_slot)
