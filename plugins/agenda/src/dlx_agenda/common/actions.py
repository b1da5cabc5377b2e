"""The mapping between action indices and action types (S49).

The indices start with one action of each slot action type per system-requestable slot. The general
actions follow, and then the scripted ones.
"""

from dlx_agenda.common.acts import NO_SLOT
from dlx_agenda.common.jit import jit_function
from dlx_agenda.common.schema import Schema

SLOT_ACTIONS = ("request", "confirm", "select")
GENERAL_ACTIONS = (
    *("inform", "inform_byname", "inform_alternatives"),
    *("bye", "repeat", "reqmore", "restart"),
)
# Only the handcrafted policy has these actions (S58).
SCRIPTED_ACTIONS = ("offer_first", "offer_first_of_nine", "answer_focus")

# Action types, in the order of the three tuples.
REQUEST, CONFIRM, SELECT = range(3)
INFORM, INFORM_BY_NAME, INFORM_ALTERNATIVES, BYE, REPEAT, REQMORE, RESTART = range(3, 10)
OFFER_FIRST, OFFER_FIRST_OF_NINE, ANSWER_FOCUS = range(10, 13)
SLOT_ACTION_COUNT = len(SLOT_ACTIONS)

NO_ACTION = -1  # both the index and the type of the opening `hello()`

MIN_ACCEPTED_TO_OFFER = 4  # accepted constraints that always allow an offer (S50, S57)


@jit_function
def encode_action(schema: Schema, action_type: int, slot_position: int = 0) -> int:
    """Return the index of an action.

    Args:
        schema: The domain's slot metadata.
        action_type: One of the action types, from REQUEST to ANSWER_FOCUS.
        slot_position: For REQUEST, CONFIRM and SELECT, an index into `schema.system_requestable`.
    """
    if action_type < SLOT_ACTION_COUNT:
        return SLOT_ACTION_COUNT * slot_position + action_type
    return _count_slot_actions(schema) + action_type - SLOT_ACTION_COUNT


@jit_function
def get_action_type(schema: Schema, action: int) -> int:
    """Return the type of an action, from REQUEST to ANSWER_FOCUS, or NO_ACTION.

    Args:
        schema: The domain's slot metadata.
        action: An action index, or NO_ACTION.
    """
    if action >= _count_slot_actions(schema):
        return action - _count_slot_actions(schema) + SLOT_ACTION_COUNT
    return action % SLOT_ACTION_COUNT if action >= 0 else NO_ACTION


@jit_function
def get_action_slot(schema: Schema, action: int) -> int:
    """Return the slot of a REQUEST, CONFIRM or SELECT action, or NO_SLOT for any other.

    Args:
        schema: The domain's slot metadata.
        action: An action index, or NO_ACTION.
    """
    if 0 <= action < _count_slot_actions(schema):
        return schema.system_requestable[action // SLOT_ACTION_COUNT]
    return NO_SLOT


@jit_function
def is_answer(action_type: int) -> bool:
    """Return whether an action informs about the entity under discussion, without a search.

    Args:
        action_type: One of the action types, or NO_ACTION.
    """
    return action_type in (INFORM_BY_NAME, ANSWER_FOCUS)


@jit_function
def is_search(action_type: int) -> bool:
    """Return whether an action queries the database, and offers a row or reports that it has none.

    Args:
        action_type: One of the action types, or NO_ACTION.
    """
    return action_type in (INFORM, INFORM_ALTERNATIVES, OFFER_FIRST, OFFER_FIRST_OF_NINE)


@jit_function
def _count_slot_actions(schema: Schema) -> int:
    """Return the number of slot actions, which is also the index of the first general action."""
    return SLOT_ACTION_COUNT * schema.system_requestable_count
