"""Writing a system act that act generation did not produce to the dialogue state."""

from collections.abc import Sequence

import numpy as np

from dlx_agenda.common import actions, acts
from dlx_agenda.common.database import get_cell
from dlx_agenda.common.jit import Array, jit_entry_point
from dlx_agenda.common.schema import Schema
from dlx_agenda.compiled_domain import CompiledDomain
from dlx_agenda.system.act_encoder import ActEncoder
from dlx_agenda.system.belief_state import BeliefState, DialogueState, accept_slots, clear_beliefs
from dlx_dialogue import Constraint, Item, Move

# By the type of a move: the type of its act record, and that of the action that produces it.
MOVE_TYPES = {
    "request": (acts.REQUEST, actions.REQUEST),
    "confirm": (acts.CONFIRM, actions.CONFIRM),
    "select": (acts.SELECT, actions.SELECT),
    "offer": (acts.OFFER, actions.INFORM),
    "answer": (acts.OFFER, actions.INFORM_BY_NAME),
    "no_match": (acts.NO_MATCH, actions.INFORM),
    "no_more": (acts.NO_MORE, actions.INFORM_ALTERNATIVES),
    "reqmore": (acts.REQMORE, actions.REQMORE),
    "bye": (acts.BYE, actions.BYE),
}
_HELLO = (acts.HELLO, actions.NO_ACTION)


def write_move(belief_state: BeliefState, move: Move, in_force: Sequence[Constraint]) -> None:
    """Write a move to the `system_act` and the `last_action` of a dialogue state.

    A move of another type than `MOVE_TYPES`, a question without a known slot, and an offer without
    a row are written as `hello()`.

    Args:
        belief_state: The state of one conversation, which is modified in place.
        move: The system act, with a valid row or none.
        in_force: The constraints with which those of a `confirm` are merged.
    """
    compiled, state = belief_state.compiled_domain, belief_state.dialogue_states[0]
    schema, system_act = compiled.schemas[0], state.system_act
    act_type, action_type = MOVE_TYPES.get(move.act.type, _HELLO)
    items = _encode_move_items(state, compiled, move, in_force)
    is_question = 0 <= action_type < actions.SLOT_ACTION_COUNT
    if not items and (is_question or act_type == acts.OFFER):
        act_type, action_type = _HELLO
    _write_system_act(belief_state.dialogue_states, act_type, np.array(items, dtype=np.int64))

    state.last_action = actions.NO_ACTION
    if not is_question and action_type != actions.NO_ACTION:
        state.last_action = actions.encode_action(schema, action_type)
    elif items and schema.slots[acts.get_slot(items[0])].is_system_requestable:
        position = compiled.domain.search.index(compiled.slots[acts.get_slot(items[0])])
        state.last_action = actions.encode_action(schema, action_type, position)
    if move.row is not None:
        system_act.row = move.row
        name = focus_row(belief_state, move.row)
        if act_type != acts.OFFER:  # The next belief update records an offer.
            state.last_offer = name


def focus_row(belief_state: BeliefState, row: int) -> int:
    """Clear the name beliefs of a conversation unless they favour `row`, and return its name."""
    compiled, states, _ = belief_state
    name_slot = compiled.schemas[0].name_slot
    name = get_cell(compiled.database, row, name_slot)
    if states[0].slots[name_slot].top_value != name:
        clear_slot(compiled.schemas, states, name_slot)
    return name


@jit_entry_point()
def clear_slot(schemas: Array[Schema], states: Array[DialogueState], slot: int) -> None:
    """Remove the beliefs and the accepted constraint of `slot` from `states[0]`."""
    clear_beliefs(states[0], schemas[0], slot)
    accept_slots(states[0], schemas[0])


@jit_entry_point()
def _write_system_act(states: Array[DialogueState], act_type: int, items: Array[int]) -> None:
    system_act = states[0].system_act
    acts.init_act(system_act.act, act_type)
    for index in range(len(items)):
        acts.append_item(system_act.act.items, items[index])
    acts.copy_items(states[0].accepted, system_act.scope)


def _encode_move_items(
    state: DialogueState, compiled: CompiledDomain, move: Move, in_force: Sequence[Constraint]
) -> list[int]:
    """Return the packed items of the act record for `move`."""
    encoder, items = ActEncoder(compiled), move.act.items
    valued_items = [item for item in items if item.value is not None]
    match move.act.type:
        case "request":
            return encoder.encode_known_items([Item(item.slot) for item in items])
        case "confirm":
            return encoder.encode_known_items(valued_items, in_force)
        case "select":
            return [entry for item in valued_items for entry in encoder.encode_known_items([item])]
        case "offer" | "answer" if move.row is not None:
            names = dict.fromkeys([compiled.domain.name, *(item.slot for item in items)])
            slots = (compiled.slots.index(str(name)) for name in names if name in compiled.slots)
            database = compiled.database
            return [acts.pack_item(slot, get_cell(database, move.row, slot)) for slot in slots]
        case "no_match" | "no_more":
            accepted = np.asarray(state.accepted.entries)[: state.accepted.count].tolist()
            return [item for item in accepted if acts.get_value(item) != acts.DONTCARE]
    return []
