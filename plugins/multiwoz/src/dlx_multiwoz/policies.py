"""The rule policy and the script baseline."""

from typing import Any

import numpy as np

import dlx
from dlx_agenda.toolkit import Array, jit_entry_point, jit_function
from dlx_multiwoz import rules
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.actions import END_TURN, RULE_TURN, SYSTEM_ACT_RANGES
from dlx_multiwoz.rules.items import collect_slots, has_member, pack_item
from dlx_multiwoz.rules.tracker import SystemState, classify_belief

END_TURN_SCORE = 0.5  # between the scores 0 and 1 of the acts


class RulePolicy:
    """Always selects the scripted action that runs ConvLab's rule policy (section 11)."""

    unmasked = True

    def scores(self, turn: dlx.Turn) -> dlx.Floats:
        scores = np.zeros(turn.legal.shape, dtype=np.float32)
        scores[:, RULE_TURN] = 1
        return scores


class ScriptPolicy:
    """Selects the script's set of actions one by one, and then ends the turn.

    Args:
        unmasked: Whether it also selects the actions that the mask forbids.
    """

    def __init__(self, *, unmasked: bool) -> None:
        self.unmasked = unmasked

    def scores(self, turn: dlx.Turn) -> dlx.Floats:
        scores: Any = np.zeros(turn.legal.shape, dtype=np.float32)
        _write_script_scores(turn.state.records, turn.state.batch_indices, scores)
        return scores  # type: ignore[no-any-return]


@jit_entry_point(rules)
def _write_script_scores(
    states: Array[SystemState], batch_indices: Array[int], scores: Array[Array[float]]
) -> None:
    for index in range(len(batch_indices)):
        state, row = states[batch_indices[index]], scores[index]
        intent, slots = _select_script_acts(state)
        for slot in range(o.SLOT_COUNT):
            if has_member(slots, slot):
                start, stop = SYSTEM_ACT_RANGES[pack_item(intent, state.domain, slot, 0)]
                if start < stop:
                    row[start] = 1
        for position in range(state.selected_actions.count):
            row[state.selected_actions.entries[position]] = 0
        row[END_TURN] = END_TURN_SCORE


@jit_function
def _select_script_acts(state: SystemState) -> tuple[int, int]:
    """Return the intent and the set of slots of the script's acts. No slot means reqmore (7.2)."""
    domain, domain_state = state.domain, state.domains[state.domain]
    filled_slots, _, back_references = classify_belief(domain_state)
    user_requests = collect_slots(state.user_act, o.REQUEST, domain)

    if back_references & ~o.BOOKING_SLOTS:
        return o.REQUEST, back_references & ~o.BOOKING_SLOTS
    is_venue = domain == o.ATTRACTION or domain == o.HOTEL or domain == o.RESTAURANT
    if is_venue and not domain_state.match_count:
        return o.NOOFFER, 1 << o.NO_SLOT
    if domain == o.TRAIN and not has_member(filled_slots, o.DAY):
        return o.REQUEST, 1 << o.DAY
    if user_requests:
        return o.INFORM, user_requests
    missing_slots = o.TRACKED_SLOT_SETS[domain] & o.BOOKING_SLOTS & ~filled_slots
    if collect_slots(state.user_act, o.INFORM, domain) & o.BOOKING_SLOTS and not missing_slots:
        return o.BOOK, 1 << o.NO_SLOT
    return o.REQMORE, 0
