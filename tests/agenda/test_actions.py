"""The mapping between action indices, types and slots (S49)."""

import pytest
from agenda.helpers import build_simulator

from dlx_agenda.toolkit import actions, acts, encode_action, get_action_slot, get_action_type

COMPILED = build_simulator("cr").compiled_domain
SCHEMA = COMPILED.schemas[0]


# CR has the slots area, food and pricerange, so its general actions start at index 9.
@pytest.mark.parametrize(
    ("action", "action_type", "slot_position", "slot_name"),
    [
        (0, actions.REQUEST, 0, "area"),
        (4, actions.CONFIRM, 1, "food"),
        (8, actions.SELECT, 2, "pricerange"),
    ],
)
def test_slot_action_index_encodes_type_and_slot(action, action_type, slot_position, slot_name):
    assert encode_action(SCHEMA, action_type, slot_position) == action
    assert get_action_type(SCHEMA, action) == action_type
    assert get_action_slot(SCHEMA, action) == COMPILED.slots.index(slot_name)


@pytest.mark.parametrize(
    ("action", "action_type"),
    [(9, actions.INFORM), (12, actions.BYE), (15, actions.RESTART), (18, actions.ANSWER_FOCUS)],
)
def test_general_action_index_encodes_type_without_slot(action, action_type):
    assert encode_action(SCHEMA, action_type) == action
    assert get_action_type(SCHEMA, action) == action_type
    assert get_action_slot(SCHEMA, action) == acts.NO_SLOT


def test_no_action_has_no_type_and_no_slot():
    assert get_action_type(SCHEMA, actions.NO_ACTION) == actions.NO_ACTION
    assert get_action_slot(SCHEMA, actions.NO_ACTION) == acts.NO_SLOT
