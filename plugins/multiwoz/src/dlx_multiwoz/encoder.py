"""The binary encoder: the benchmark's state vector (8.3), and then dlx's own features."""

from typing import Any

import numpy as np

import dlx
from dlx_agenda.toolkit import Array, count_bits, jit_entry_point, jit_function
from dlx_multiwoz import rules
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.actions import (
    DOMAIN_SLOTS,
    SYSTEM_ACT_ITEMS,
    SYSTEM_ACT_RANGES,
    SYSTEM_ACTS,
    USER_ACT_RANGES,
    USER_ACTS,
)
from dlx_multiwoz.rules.items import KEY_BITS, collect_slots, has_member, unpack_item
from dlx_multiwoz.rules.tracker import MAX_MATCHES, SystemState, classify_belief
from dlx_multiwoz.simulator import MultiwozState

BELIEF_SLOTS = np.array(
    [
        (o.DOMAINS.index(domain), o.SLOTS.index(slot))
        for domain, slots in o.TRACKED_SLOTS.items()
        for slot in slots
    ]
)
COUNTED_DOMAINS = (o.RESTAURANT, o.HOTEL, o.ATTRACTION, o.TRAIN, o.HOSPITAL, o.POLICE)
COUNT_CLASS_COUNT = 6
TRAIN_COUNT_CLASSES = (0, 1, 1, 2, 2, 2, 3, 3, 3, 3, 3)  # by count
SLOT_FEATURE_COUNT, GENERAL_FEATURE_COUNT = 16, 22
_THRESHOLDS = (
    (2, 3, 4, 6),  # user turns in the current domain
    (6, 10, 14, 18),  # user turns
    (2, 3),  # domains that the user has mentioned
    range(1, 9),  # unconfirmed slots in all domains
    (1,),  # domains that were booked before their booking slots were filled
)
PROGRESS_THRESHOLDS = np.array([(i, value) for i, row in enumerate(_THRESHOLDS) for value in row])

LAYOUT = dlx.Layout(
    {
        "user_act": (len(USER_ACTS),),
        "system_act": (len(SYSTEM_ACTS),),
        "belief": (len(BELIEF_SLOTS),),
        "booked": (len(COUNTED_DOMAINS),),
        "counts": (len(COUNTED_DOMAINS), COUNT_CLASS_COUNT),
        "ended": (1,),
        "selected": (len(SYSTEM_ACTS),),
        "domain": (o.DOMAIN_COUNT,),
        "general": (GENERAL_FEATURE_COUNT,),
        "progress": (len(PROGRESS_THRESHOLDS),),
        "slots": (DOMAIN_SLOTS.shape[1], SLOT_FEATURE_COUNT),
    },
    bounds=(0, 1),
    signature="multiwoz-binary",  # No feature depends on the values, so weights fit all data.
)
USER_ACT, SYSTEM_ACT, BELIEF, BOOKED, COUNTS, ENDED, SELECTED, DOMAIN, GENERAL, PROGRESS, SLOTS = (
    LAYOUT.get_slice(block).start for block in LAYOUT.blocks
)


class BinaryEncoder:
    """A `dlx.Encoder`. The blocks from `domain` on describe the domain of the user's latest act."""

    layout = LAYOUT

    def encode(self, state: MultiwozState) -> dlx.Floats:
        features: Any = np.zeros((len(state.batch_indices), LAYOUT.size), dtype=np.float32)
        _write_features(state.records, state.batch_indices, features)
        return features  # type: ignore[no-any-return]


@jit_entry_point(rules)
def _write_features(
    states: Array[SystemState], batch_indices: Array[int], features: Array[Array[float]]
) -> None:
    for index in range(len(batch_indices)):
        state = states[batch_indices[index]]
        _write_state_vector(state, features[index])
        _write_domain_features(state, features[index])
        _write_progress_features(state, features[index])


@jit_function
def _write_state_vector(state: SystemState, features: Array[float]) -> None:
    """Write the 361 features of 8.3, and the actions that this turn has selected."""
    for index in range(state.user_act.count):
        start, stop = USER_ACT_RANGES[state.user_act.entries[index] & KEY_BITS]
        if start < stop:
            features[USER_ACT + start] = 1
    for index in range(state.system_act.count):
        start, stop = SYSTEM_ACT_RANGES[state.system_act.entries[index] & KEY_BITS]
        for feature in range(SYSTEM_ACT + start, SYSTEM_ACT + stop):
            if not features[feature]:  # The tag counts occurrences (8.2).
                features[feature] = 1
                break
    for index in range(len(BELIEF_SLOTS)):
        domain, slot = BELIEF_SLOTS[index]
        features[BELIEF + index] = state.domains[domain].belief.values[slot] != o.EMPTY
    for index, domain in enumerate(COUNTED_DOMAINS):
        count = state.domains[domain].match_count
        count = (
            TRAIN_COUNT_CLASSES[count] if domain == o.TRAIN else min(count, COUNT_CLASS_COUNT - 1)
        )
        features[BOOKED + index] = state.domains[domain].is_booked
        features[COUNTS + index * COUNT_CLASS_COUNT + count] = 1
    features[ENDED] = state.domain == o.GENERAL
    for index in range(state.selected_actions.count):
        features[SELECTED + state.selected_actions.entries[index]] = 1


@jit_function
def _write_domain_features(state: SystemState, features: Array[float]) -> None:
    """Write the blocks `domain`, `general` and `slots`."""
    domain, domain_state = state.domain, state.domains[state.domain]
    user_informs = collect_slots(state.user_act, o.INFORM, domain)
    user_requests = collect_slots(state.user_act, o.REQUEST, domain)
    filled_slots, dontcare_slots, back_references = classify_belief(domain_state)
    booking_slots = o.TRACKED_SLOT_SETS[domain] & o.BOOKING_SLOTS
    selected_informs = selected_requests = selected_intents = 0
    for index in range(state.selected_actions.count):
        item = SYSTEM_ACT_ITEMS[state.selected_actions.entries[index]]
        intent, item_domain, slot, _ = unpack_item(item)
        if item_domain == domain:
            selected_intents |= 1 << intent
            selected_informs |= (intent == o.INFORM or intent == o.RECOMMEND) << slot
            selected_requests |= (intent == o.REQUEST) << slot
    unconfirmed_slots = filled_slots & ~domain_state.confirmed_slots
    # The search slots that neither an earlier turn nor this one confirms.
    unchecked_count = count_bits(
        unconfirmed_slots & ~(o.BOOKING_SLOTS | selected_informs | selected_requests)
    )

    slot_sets = (
        o.TRACKED_SLOT_SETS[domain] & ~o.BOOKING_SLOTS,
        booking_slots,
        filled_slots,
        dontcare_slots,
        back_references,
        unconfirmed_slots,
        domain_state.changed_slots,
        user_informs,
        user_requests,
        domain_state.user_requested_slots,
        collect_slots(state.system_act, o.INFORM, domain),
        collect_slots(state.system_act, o.REQUEST, domain),
        domain_state.informed_slots,
        domain_state.system_requested_slots,
        selected_informs,
        selected_requests,
    )
    for index in range(SLOT_FEATURE_COUNT):
        slots = slot_sets[index]
        for position in range(DOMAIN_SLOTS.shape[1] if slots else 0):
            if has_member(slots, DOMAIN_SLOTS[domain, position]):
                features[SLOTS + position * SLOT_FEATURE_COUNT + index] = 1

    flags = (
        domain_state.match_count == 0,
        domain_state.match_count == 1,
        domain_state.match_count >= MAX_MATCHES,
        user_requests != 0,
        has_member(user_informs, o.NO_SLOT),
        has_member(user_informs, o.CHOICE),
        has_member(user_informs, o.NOT_BOOK),
        user_informs & o.BOOKING_SLOTS != 0,
        back_references != 0,
        booking_slots != 0 and booking_slots & ~filled_slots == 0,
        unconfirmed_slots & o.BOOKING_SLOTS != 0,
        unconfirmed_slots & ~o.BOOKING_SLOTS != 0,
        unchecked_count >= 1,
        unchecked_count >= 2,
        domain_state.is_booked,
        domain_state.nooffer_count >= 1,
        domain_state.nooffer_count >= 2,
        has_member(selected_intents, o.NOOFFER),
        has_member(selected_intents, o.BOOK),
        has_member(selected_intents, o.OFFERBOOK),
        state.selected_actions.count >= 1,
        state.selected_actions.count >= 4,
    )
    features[DOMAIN + domain] = 1
    for index, flag in enumerate(flags):
        features[GENERAL + index] = flag


@jit_function
def _write_progress_features(state: SystemState, features: Array[float]) -> None:
    """Write the block `progress`, from which a critic can tell the risk of earlier domains."""
    visited_count = unconfirmed_count = early_booking_count = 0
    for domain in range(o.DOMAIN_COUNT):
        domain_state = state.domains[domain]
        if domain_state.user_turn_count:
            filled_slots = classify_belief(domain_state)[0]
            missing_slots = o.TRACKED_SLOT_SETS[domain] & o.BOOKING_SLOTS & ~filled_slots
            visited_count += 1
            unconfirmed_count += count_bits(filled_slots & ~domain_state.confirmed_slots)
            early_booking_count += domain_state.is_booked and missing_slots != 0
    turn_count = state.domains[state.domain].user_turn_count
    counts = (turn_count, state.turn_count, visited_count, unconfirmed_count, early_booking_count)
    for index in range(len(PROGRESS_THRESHOLDS)):
        quantity, threshold = PROGRESS_THRESHOLDS[index]
        features[PROGRESS + index] = counts[quantity] >= threshold
