"""Updates of `DialogueState.history`, for encoders that use more than the current beliefs."""

from dlx_agenda.common import acts
from dlx_agenda.common.actions import SLOT_ACTION_COUNT, get_action_slot, get_action_type
from dlx_agenda.common.jit import jit_function
from dlx_agenda.common.schema import Schema
from dlx_agenda.system.belief_state import BY_NAME, METHOD_COUNT, DialogueState, History


@jit_function
def clear_history(history: History, schema: Schema) -> None:
    """Reset the counters of `history` for a new dialogue."""
    history.repeat_count = history.no_match_count = history.offer_count = history.offer_age = 0
    history.max_by_name_probability = 0.0
    acts.init_act(history.last_act, acts.NULL)
    for index in range(schema.system_requestable_count):
        slot_history = history.slots[schema.system_requestable[index]]
        for action_type in range(SLOT_ACTION_COUNT):
            slot_history.action_counts[action_type] = 0
        slot_history.was_informed = False


@jit_function
def extend_history(state: DialogueState, schema: Schema) -> None:
    """Record the last system act and the beliefs in `state.history`, before the belief update."""
    history, system_act = state.history, state.system_act.act
    history.last_act_was_repeated = acts.is_same_act(system_act, history.last_act)
    history.repeat_count += history.last_act_was_repeated
    history.no_match_count += system_act.type == acts.NO_MATCH or system_act.type == acts.NO_MORE
    acts.copy_act(system_act, history.last_act)
    action_slot = get_action_slot(schema, state.last_action)
    if action_slot != acts.NO_SLOT:
        history.slots[action_slot].action_counts[get_action_type(schema, state.last_action)] += 1

    is_offer = system_act.type == acts.OFFER
    is_new_name = is_offer and acts.get_value(system_act.items.entries[0]) != state.last_offer
    history.offer_count += is_new_name
    history.offer_age = 0 if is_new_name else history.offer_age + 1
    history.max_by_name_probability = (
        0.0 if is_new_name else max(history.max_by_name_probability, state.method[BY_NAME])
    )
    for method in range(METHOD_COUNT):
        history.method[method] = state.method[method]
    for index in range(schema.system_requestable_count):
        slot_history = history.slots[schema.system_requestable[index]]
        belief = state.slots[schema.system_requestable[index]]
        slot_history.top_value = belief.top_value
        slot_history.top_probability = belief.top_probability
        slot_history.was_informed = slot_history.was_informed and (not is_new_name)
    for index in range(system_act.items.count if is_offer else 0):
        history.slots[acts.get_slot(system_act.items.entries[index])].was_informed = True
