"""Generation of the full system act for a summary or scripted action (S52 to S54)."""

from dlx_agenda.common import actions, acts
from dlx_agenda.common.actions import get_action_slot, get_action_type
from dlx_agenda.common.acts import (
    DONTCARE,
    NO_VALUE,
    NONE,
    UNAVAILABLE,
    Items,
    append_item,
    get_slot,
    get_value,
    has_item,
    init_act,
    init_act_with_item,
    pack_item,
)
from dlx_agenda.common.database import (
    Database,
    find_next_match,
    get_cell,
    get_next_row_with_name,
    is_matching_row,
    is_unconstrained,
)
from dlx_agenda.common.jit import jit_function
from dlx_agenda.common.rng import Rng, sample_index
from dlx_agenda.common.schema import Schema
from dlx_agenda.system.belief_state import (
    DialogueState,
    get_most_probable_value,
    get_second_best_value,
    is_requested,
)

MAX_ATTRIBUTES = 5  # in one act
CONFIDENCE_THRESHOLD = 0.8  # of the handcrafted policy (S56, S57)


@jit_function
def generate_system_act(
    state: DialogueState, schema: Schema, database: Database, action: int, rng: Rng
) -> None:
    """Write the act for an action to `state.system_act`. `repeat` leaves it unchanged.

    Args:
        state: The dialogue state, which is modified in place.
        schema: The domain's slot metadata.
        database: The entity table.
        action: The index of a summary or scripted action. It is not bounds-checked.
        rng: The generator for the choice of rows and attributes.
    """
    state.last_action = action
    action_type = get_action_type(schema, action)
    if action_type < actions.SLOT_ACTION_COUNT:
        _generate_slot_act(state, schema, get_action_slot(schema, action), action_type)
    elif action_type == actions.INFORM:
        _offer_previous_or_first_match(state, schema, database, rng)
    elif action_type == actions.INFORM_BY_NAME:
        top_name = get_most_probable_value(state.slots[schema.name_slot])
        is_unnamed = top_name == NONE or (top_name == DONTCARE and schema.corrected)
        name = state.last_offer if is_unnamed else top_name
        _answer_requests_for_name(state, schema, database, name, rng)
    elif action_type == actions.INFORM_ALTERNATIVES:
        state.alternatives_requested = False
        _offer_alternative(state, schema, database, rng)
    elif action_type == actions.BYE:
        init_act(state.system_act.act, acts.BYE)
    elif action_type == actions.REQMORE:
        init_act(state.system_act.act, acts.REQMORE)
    elif action_type == actions.RESTART:
        init_act(state.system_act.act, acts.NULL)
    elif action_type == actions.OFFER_FIRST or action_type == actions.OFFER_FIRST_OF_NINE:
        query_size = state.accepted.count if action_type == actions.OFFER_FIRST else 9
        _offer_first_match(state, schema, database, query_size, rng)
    elif action_type == actions.ANSWER_FOCUS:
        _answer_requests_for_name(state, schema, database, get_focus_name(state, schema), rng)


@jit_function
def generate_act_for_row(
    state: DialogueState, schema: Schema, database: Database, action: int, row: int, rng: Rng
) -> None:
    """Write an offer of `row`, or an answer about it, to `state.system_act`.

    Args:
        state: The dialogue state, which is modified in place.
        schema: The domain's slot metadata.
        database: The entity table.
        action: The index of an action that offers or answers.
        row: A row index. It need not match the constraints.
        rng: The generator for the choice of attributes.
    """
    state.last_action = action
    action_type = get_action_type(schema, action)
    state.alternatives_requested &= action_type != actions.INFORM_ALTERNATIVES
    if actions.is_answer(action_type):
        _answer_requests(state, schema, database, row, rng)
    else:
        _offer_row(state, schema, database, row, state.accepted.count, rng)


@jit_function
def get_focus_name(state: DialogueState, schema: Schema) -> int:
    """Return the name that the handcrafted policy resolves requests to (S56), or NONE."""
    belief = state.slots[schema.name_slot]
    is_confident = belief.top_value != DONTCARE and belief.top_probability >= CONFIDENCE_THRESHOLD
    return belief.top_value if is_confident else state.last_offer


@jit_function
def _generate_slot_act(state: DialogueState, schema: Schema, slot: int, action_type: int) -> None:
    """Generate the `request`, `confirm` or `select` act of `action_type` for `slot`."""
    act, belief = state.system_act.act, state.slots[slot]
    if action_type == actions.REQUEST:
        init_act_with_item(act, acts.REQUEST, pack_item(slot, NO_VALUE))
    elif action_type == actions.CONFIRM:
        init_act_with_item(act, acts.CONFIRM, pack_item(slot, belief.top_value))
    else:
        init_act_with_item(act, acts.SELECT, pack_item(slot, belief.top_value))
        second_value = get_second_best_value(belief, schema.slots[slot].value_count)
        append_item(act.items, pack_item(slot, second_value))


@jit_function
def _offer_first_match(
    state: DialogueState, schema: Schema, database: Database, query_size: int, rng: Rng
) -> None:
    """Offer the first row that matches the first `query_size` accepted constraints, or NO_MATCH."""
    if is_unconstrained(state.accepted, query_size):
        row = sample_index(rng, len(database.cells))
    else:
        row = find_next_match(schema, database, state.accepted, query_size, -1)
    if row >= 0:
        _offer_row(state, schema, database, row, query_size, rng)
        return
    init_act(state.system_act.act, acts.NO_MATCH)
    for index in range(min(query_size, state.accepted.count)):
        if get_value(state.accepted.entries[index]) != DONTCARE:
            append_item(state.system_act.act.items, state.accepted.entries[index])


@jit_function
def _offer_previous_or_first_match(
    state: DialogueState, schema: Schema, database: Database, rng: Rng
) -> None:
    """Offer a matching row named `state.last_offer`, or else the first matching row (S53)."""
    accepted = state.accepted
    is_shuffled = is_unconstrained(accepted, accepted.count)
    selected, candidate_count = -1, 0
    row = -1 if state.last_offer == NONE else database.first_row_with_name[state.last_offer]
    while row >= 0:
        if is_matching_row(schema, database, accepted, row):
            candidate_count += 1
            if candidate_count == 1 or (is_shuffled and sample_index(rng, candidate_count) == 0):
                selected = row
        row = get_next_row_with_name(database, row)
    if selected >= 0:
        _offer_row(state, schema, database, selected, accepted.count, rng)
    else:
        _offer_first_match(state, schema, database, accepted.count, rng)


@jit_function
def _offer_alternative(state: DialogueState, schema: Schema, database: Database, rng: Rng) -> None:
    """Offer a matching row that is not in `state.offered_names`, or NO_MORE or NO_MATCH (S53)."""
    accepted = state.accepted
    first = row = find_next_match(schema, database, accepted, accepted.count, -1)
    while row >= 0 and _is_offered(state, schema, database, row):
        row = find_next_match(schema, database, accepted, accepted.count, row)
    if first < 0:
        _offer_first_match(state, schema, database, accepted.count, rng)
    elif row < 0:
        state.system_act.act.type = acts.NO_MORE
        acts.copy_items(accepted, state.system_act.scope)
        acts.copy_items(accepted, state.system_act.act.items)
        _subsample_items(state.system_act.act.items, 0, rng)
    else:
        while is_unconstrained(accepted, accepted.count):
            row = sample_index(rng, len(database.cells))
            if not _is_offered(state, schema, database, row):
                break
        _offer_row(state, schema, database, row, accepted.count, rng)


@jit_function
def _is_offered(state: DialogueState, schema: Schema, database: Database, row: int) -> bool:
    """Return whether the name of `row` is in `state.offered_names`."""
    name = get_cell(database, row, schema.name_slot)
    return has_item(state.offered_names, pack_item(schema.name_slot, name))


@jit_function
def _offer_row(
    state: DialogueState, schema: Schema, database: Database, row: int, query_size: int, rng: Rng
) -> None:
    """Offer `row`, with its cells for the first `query_size` accepted slots (S52)."""
    items = _init_offer(state, schema, database, row)
    for index in range(min(query_size, state.accepted.count)):
        slot = get_slot(state.accepted.entries[index])
        if slot != acts.NOT_NAME:
            append_item(items, pack_item(slot, get_cell(database, row, slot)))
    _subsample_items(items, 1, rng)
    for index in range(items.count - 1, 0, -1):
        if get_value(items.entries[index]) == UNAVAILABLE:
            acts.remove_item(items, index)


@jit_function
def _answer_requests_for_name(
    state: DialogueState, schema: Schema, database: Database, name: int, rng: Rng
) -> None:
    """Answer the pending requests for the entity `name`, which may be DONTCARE or NONE (S54)."""
    row = sample_index(rng, len(database.cells)) if name == DONTCARE else -1
    while name == NONE and row < 0:
        row = database.first_row_with_name[sample_index(rng, len(database.first_row_with_name))]
    if name < DONTCARE:
        row = _find_row_by_name(state, schema, database, name)
    if row >= 0:
        _answer_requests(state, schema, database, row, rng)
    else:
        init_act_with_item(state.system_act.act, acts.NO_MATCH, pack_item(schema.name_slot, name))


@jit_function
def _find_row_by_name(state: DialogueState, schema: Schema, database: Database, name: int) -> int:
    """Return the first row with `name` (S55). The corrected tracker prefers a matching row."""
    row = database.first_row_with_name[name] if schema.corrected else -1
    while row >= 0 and not is_matching_row(schema, database, state.accepted, row):
        row = get_next_row_with_name(database, row)
    return row if row >= 0 else database.first_row_with_name[name]


@jit_function
def _answer_requests(
    state: DialogueState, schema: Schema, database: Database, row: int, rng: Rng
) -> None:
    """Inform the cells of `row` for the requested slots, or one random cell if none is (S52)."""
    items = _init_offer(state, schema, database, row)
    for slot in range(schema.slot_count):
        if is_requested(state, slot):
            append_item(items, pack_item(slot, get_cell(database, row, slot)))
    if items.count == 1:
        slot = sample_index(rng, schema.slot_count - 1)
        slot += slot >= schema.name_slot
        append_item(items, pack_item(slot, get_cell(database, row, slot)))
    _subsample_items(items, 1, rng)
    for index in range(items.count - 1, 0, -1):
        if get_slot(items.entries[index]) == schema.name_slot:
            acts.remove_item(items, index)


@jit_function
def _init_offer(state: DialogueState, schema: Schema, database: Database, row: int) -> Items:
    """Reset the system act to an offer with the name of `row`, and return its items."""
    name = get_cell(database, row, schema.name_slot)
    init_act_with_item(state.system_act.act, acts.OFFER, pack_item(schema.name_slot, name))
    state.system_act.row = row
    return state.system_act.act.items


@jit_function
def _subsample_items(items: Items, first: int, rng: Rng) -> None:
    """Reduce the `items` from index `first` on to a random MAX_ATTRIBUTES, if there are more."""
    if items.count - first > MAX_ATTRIBUTES:
        for index in range(first, first + MAX_ATTRIBUTES):
            other = index + sample_index(rng, items.count - index)
            items.entries[index], items.entries[other] = items.entries[other], items.entries[index]
        items.count = first + MAX_ATTRIBUTES
