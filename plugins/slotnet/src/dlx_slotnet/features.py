"""The features of the `slots` encoder, as float32 records.

Field order is the order of the feature vector, on which stored network weights depend. Every
feature lies in [-1, 1]. A count marked "/ n" is clipped to n and divided by n.
"""

import typing
from typing import Annotated, Any, ClassVar

import numpy as np

from dlx_agenda.toolkit import Array, actions, belief_state

# The features omit `restart`, which is always masked, the scripted actions after it, and the method
# RESTARTING, which never has any probability.
ACTION_TYPE_COUNT = actions.RESTART
METHOD_COUNT = belief_state.RESTARTING
MODE_COUNT = METHOD_COUNT - belief_state.BY_CONSTRAINTS  # NO_METHOD is never the mode.
MAX_CONSTRAINT_COUNT = 4
MATCH_COUNT_BIN_EDGES = (0, 1, 3, 8)  # inclusive upper edges


class FeatureRecord:
    """Declares a packed float32 record. `Annotated[Array[float], 3]` is three features."""

    dtype: ClassVar[np.dtype[Any]]
    feature_names: ClassVar[tuple[str, ...]]  # an array's elements are `name[0]`, `name[1]`, ...
    size: ClassVar[int]

    def __init_subclass__(cls) -> None:
        shapes = {name: typing.get_args(hint)[1:] for name, hint in cls.__annotations__.items()}
        fields = [(name, np.float32, shape) for name, shape in shapes.items()]
        cls.dtype = np.dtype((np.record, fields))
        cls.feature_names = tuple(
            f"{name}{list(index) or ''}"
            for name, shape in shapes.items()
            for index in np.ndindex(shape)
        )
        cls.size = len(cls.feature_names)


class SlotFeatures(FeatureRecord):
    """The features of one system-requestable slot."""

    # The belief. The probability of a value is in one of two fields, by whether it is `dontcare`.
    top_value_probability: float
    top_dontcare_probability: float
    second_value_probability: float
    second_dontcare_probability: float
    total_probability: float
    is_dontcare_accepted: float
    is_value_accepted: float
    request_probability: float
    inverse_sqrt_value_count: float

    # The effect of the latest user turn, and earlier system acts about the slot.
    top_probability_change: float
    replaced_top_probability: float  # of the previous top value, if another has replaced it
    was_informed: float
    last_action: Annotated[Array[float], actions.SLOT_ACTION_COUNT]  # one-hot, if on this slot
    action_counts: Annotated[Array[float], actions.SLOT_ACTION_COUNT]  # / 2

    # The rows that match the accepted constraints if this slot is set to a candidate value.
    # A specificity is 1 / sqrt(match count), or 0 without a match.
    top_value_has_no_match: float
    top_value_specificity: float
    dontcare_has_no_match: float
    dontcare_specificity: float
    second_value_has_no_match: float
    second_value_specificity: float
    is_top_value_absent: float  # from the whole table, which suggests a misrecognition

    gini_impurity: float  # of the slot's values among the matching rows
    offer_mismatch_probability: float
    candidate_mismatch_probability: float  # The candidate is the row that `inform` would offer.


class GlobalFeatures(FeatureRecord):
    """The features of the dialogue as a whole."""

    # The belief about the user's intent.
    method: Annotated[Array[float], METHOD_COUNT]
    previous_method: Annotated[Array[float], METHOD_COUNT]
    mode: Annotated[Array[float], MODE_COUNT]  # one-hot
    discourse: Annotated[Array[float], belief_state.DISCOURSE_ACT_COUNT]
    top_request_probability: float  # over all slots but the name
    second_request_probability: float
    has_request: float
    offered_name_probability: float  # of the top name, if it is the one last offered
    other_name_probability: float  # of the top name, otherwise
    has_other_name: float

    # Earlier system acts.
    last_action_type: Annotated[Array[float], ACTION_TYPE_COUNT]  # one-hot
    last_act_was_offer: float
    last_act_was_no_match: float
    alternatives_requested: float
    last_act_was_repeated: float
    repeat_count: float  # / 4
    no_match_count: float  # / 3
    has_offered: float
    offer_count: float  # / 4
    offer_age: float  # / 5
    max_by_name_probability: float
    turn: float  # / 25
    is_first_turn: float

    # The database query of the accepted constraints.
    constraint_count: Annotated[Array[float], MAX_CONSTRAINT_COUNT + 1]  # one-hot; no `dontcare`
    dontcare_count: float  # / 3
    match_count_bin: Annotated[Array[float], len(MATCH_COUNT_BIN_EDGES) + 1]  # one-hot
    specificity: float
    is_ready_to_offer: float

    # The agreement of particular rows with the constraints or with the belief.
    offer_satisfies_constraints: float
    candidate_match_probability: float
    offered_name_match_probability: float
    top_name_match_probability: float
    has_unoffered_match: float
