"""The masks of the summary actions (S50, S51)."""

from dlx_agenda.common.actions import (
    BYE,
    CONFIRM,
    INFORM,
    INFORM_ALTERNATIVES,
    INFORM_BY_NAME,
    MIN_ACCEPTED_TO_OFFER,
    REPEAT,
    REQMORE,
    REQUEST,
    RESTART,
    SELECT,
    encode_action,
)
from dlx_agenda.common.acts import NONE
from dlx_agenda.common.database import Database, is_discriminable
from dlx_agenda.common.jit import Array, Record, jit_inline_function
from dlx_agenda.common.schema import Schema
from dlx_agenda.system.belief_state import (
    BY_CONSTRAINTS,
    BY_NAME,
    FINISHED,
    DialogueState,
    get_most_probable_value,
)


class MaskConfig(Record):
    """The masking options of an environment."""

    enabled: bool
    early_bye: bool  # whether `bye` is always legal if masks are disabled (S72)


@jit_inline_function
def write_action_mask(
    state: DialogueState, schema: Schema, database: Database, config: MaskConfig, mask: Array[bool]
) -> None:
    """Compute which summary actions are legal.

    Args:
        state: The dialogue state after the belief update.
        schema: The domain's slot metadata.
        database: The entity table.
        config: The masking options.
        mask: The [A] output array.
    """
    unmasked = not config.enabled
    for index in range(schema.system_requestable_count):
        belief = state.slots[schema.system_requestable[index]]
        mask[encode_action(schema, REQUEST, index)] = True
        mask[encode_action(schema, CONFIRM, index)] = unmasked or belief.top_probability > 0
        mask[encode_action(schema, SELECT, index)] = unmasked or belief.second_probability > 0
    has_offered = state.last_offer != NONE
    has_name = has_offered or get_most_probable_value(state.slots[schema.name_slot]) != NONE
    mask[encode_action(schema, INFORM)] = unmasked or _is_inform_legal(state, schema, database)
    mask[encode_action(schema, INFORM_BY_NAME)] = unmasked or (state.mode == BY_NAME and has_name)
    mask[encode_action(schema, INFORM_ALTERNATIVES)] = unmasked or (
        state.alternatives_requested and has_offered
    )
    mask[encode_action(schema, BYE)] = (unmasked and config.early_bye) or state.mode == FINISHED
    mask[encode_action(schema, REQMORE)] = unmasked or has_offered
    mask[encode_action(schema, REPEAT)] = mask[encode_action(schema, RESTART)] = False


@jit_inline_function
def _is_inform_legal(state: DialogueState, schema: Schema, database: Database) -> bool:
    """Return whether the mode is BY_CONSTRAINTS and `state.accepted` suffices for an offer."""
    accepted = state.accepted
    return state.mode == BY_CONSTRAINTS and (
        accepted.count >= MIN_ACCEPTED_TO_OFFER
        or not is_discriminable(schema, database, accepted, accepted.count)
    )
