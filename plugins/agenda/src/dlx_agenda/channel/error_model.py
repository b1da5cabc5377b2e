"""The error model, which turns the user's true act into an n-best list (S18 to S29)."""

from typing import Annotated

from dlx_agenda.channel.confusion_sets import ConfusionSets
from dlx_agenda.common import acts
from dlx_agenda.common.acts import (
    DONTCARE,
    NO_SLOT,
    NO_VALUE,
    TYPE,
    Act,
    NBestList,
    append_item,
    copy_act,
    get_slot,
    get_value,
    is_same_act,
    pack_item,
)
from dlx_agenda.common.jit import Array, Record, jit_function
from dlx_agenda.common.rng import (
    Rng,
    sample_categorical,
    sample_index,
    sample_normal_pair,
    sample_uniform,
)
from dlx_agenda.common.schema import FIRST_SLOT_ENTRY, Schema
from dlx_dialogue import MAX_HYPOTHESES

MIN_SCORE, MAX_SCORE = 0.01, 0.99  # before normalization (S23)


class ScoreDistribution(Record):
    """The normal distribution of the confidence score at each position of an n-best list."""

    means: Annotated[Array[float], MAX_HYPOTHESES]
    variances: Annotated[Array[float], MAX_HYPOTHESES]


class ErrorModel(Record):
    """The parameters of S19. The length and position distributions are cumulative."""

    error_rate: float  # 0 for the clean channel
    length_if_correct: Annotated[Array[float], 5]
    length_if_error: Annotated[Array[float], 5]
    position_if_error: Annotated[Array[float], 5]
    default_scores: ScoreDistribution
    displaced_scores: ScoreDistribution  # when the true act is in the list but not first


class ChannelState(Record):
    """The state of one dialogue's error channel, with its latest n-best list."""

    rng: Rng
    tie_break_seed: int  # S28
    hypotheses: NBestList


@jit_function
def sample_hypotheses(
    channel: ChannelState,
    error_model: ErrorModel,
    schema: Schema,
    confusion_sets: ConfusionSets,
    true_act: Act,
) -> None:
    """Sample the n-best list for a user act.

    Args:
        channel: The dialogue's channel. The result is written to `channel.hypotheses`.
        error_model: The error rate, and the distributions of lengths, positions and scores.
        schema: The domain's slot metadata.
        confusion_sets: The confusion candidates of each act type, slot and value.
        true_act: The user's act.
    """
    hypotheses = channel.hypotheses
    if error_model.error_rate == 0:
        hypotheses.count, hypotheses.scores[0] = 1, 1.0
        copy_act(true_act, hypotheses.acts[0])
        return
    is_error = sample_uniform(channel.rng) < error_model.error_rate
    hypotheses.count = 1 + sample_categorical(
        channel.rng, error_model.length_if_error if is_error else error_model.length_if_correct
    )
    position = sample_categorical(channel.rng, error_model.position_if_error) if is_error else 0
    for index in range(hypotheses.count):
        copy_act(true_act, hypotheses.acts[index])
        while index != position and not _is_valid_confusion(hypotheses, index, true_act):
            copy_act(true_act, hypotheses.acts[index])
            _corrupt_act(channel, schema, confusion_sets, hypotheses.acts[index])
    is_displaced = 0 < position < hypotheses.count
    distribution = error_model.displaced_scores if is_displaced else error_model.default_scores
    _sample_scores(hypotheses, distribution, channel.rng)


@jit_function
def _is_valid_confusion(hypotheses: NBestList, index: int, true_act: Act) -> bool:
    """Return whether hypothesis `index` is not `bye`, `true_act` or an earlier hypothesis (S21)."""
    act = hypotheses.acts[index]
    if act.type == acts.BYE or is_same_act(act, true_act):
        return False
    for earlier in range(index):
        if is_same_act(act, hypotheses.acts[earlier]):
            return False
    return True


@jit_function
def _sample_scores(hypotheses: NBestList, distribution: ScoreDistribution, rng: Rng) -> None:
    """Sample the scores of `hypotheses`, and give the unused ones to `null()` (S23, S24)."""
    for index in range(0, MAX_HYPOTHESES, 2):
        hypotheses.scores[index], hypotheses.scores[index + 1] = sample_normal_pair(rng)
    total = unused_score = 0.0
    null_index = hypotheses.count
    for index in range(MAX_HYPOTHESES):
        is_used = index < hypotheses.count
        deviation = max(distribution.variances[index] ** 0.5, 1e-4 if is_used else 1e-5)
        score = distribution.means[index] + deviation * hypotheses.scores[index]
        score = min(max(score, MIN_SCORE), MAX_SCORE)
        score = int(score * 1e4 + 0.5) / 1e4
        hypotheses.scores[index] = score if is_used else 0.0
        unused_score += 0.0 if is_used else score
        total += score
        if is_used and hypotheses.acts[index].type == acts.NULL:
            null_index = index
    if null_index == hypotheses.count:
        acts.init_act(hypotheses.acts[null_index], acts.NULL)
        hypotheses.count += 1
    hypotheses.scores[null_index] += unused_score
    for index in range(hypotheses.count):
        hypotheses.scores[index] /= total


@jit_function
def _corrupt_act(
    channel: ChannelState, schema: Schema, confusion_sets: ConfusionSets, act: Act
) -> None:
    """Corrupt the type, the slots or one value of `act` in place (S25)."""
    has_slots = act.items.count > 0 and get_slot(act.items.entries[0]) != NO_SLOT
    sample = sample_uniform(channel.rng) if has_slots else 0.0
    if sample < 0.2:
        _corrupt_type(channel, schema, confusion_sets, act)
    elif sample < 0.5:
        _corrupt_slots(channel, schema, confusion_sets, act)
    else:
        _corrupt_value(channel, schema, confusion_sets, act)


@jit_function
def _corrupt_type(
    channel: ChannelState, schema: Schema, confusion_sets: ConfusionSets, act: Act
) -> None:
    """Replace the type of `act` by a confusion candidate, and resample its items."""
    new_type = _sample_confusion(channel, confusion_sets, act.type)
    acts.init_act(act, new_type)
    if new_type == acts.REQUEST:
        append_item(act.items, pack_item(sample_index(channel.rng, schema.slot_count), NO_VALUE))
    elif new_type in (acts.INFORM, acts.CONFIRM, acts.AFFIRM, acts.NEGATE, acts.REQALTS):
        slot = sample_index(channel.rng, schema.slot_count)
        append_item(act.items, pack_item(slot, _sample_value(schema, slot, channel.rng)))


@jit_function
def _corrupt_slots(
    channel: ChannelState, schema: Schema, confusion_sets: ConfusionSets, act: Act
) -> None:
    """Replace each slot of `act` by a confusion candidate, up to its first TYPE item."""
    for index in range(act.items.count):
        old_item = act.items.entries[index]
        if get_slot(old_item) == TYPE or schema.slot_count == 2:  # The only other slot is the name.
            return
        slot = schema.name_slot
        while slot == schema.name_slot:
            slot = _sample_confusion(channel, confusion_sets, FIRST_SLOT_ENTRY + get_slot(old_item))
        value = (
            NO_VALUE
            if get_value(old_item) == NO_VALUE
            else _sample_value(schema, slot, channel.rng)
        )
        act.items.entries[index] = pack_item(slot, value)


@jit_function
def _corrupt_value(
    channel: ChannelState, schema: Schema, confusion_sets: ConfusionSets, act: Act
) -> None:
    """Replace the value of one random item of `act`."""
    index = sample_index(channel.rng, act.items.count)
    slot, old_value = get_slot(act.items.entries[index]), get_value(act.items.entries[index])
    if old_value == NO_VALUE or slot == TYPE:
        return
    value_count = schema.slots[slot].value_count
    first_confusion_entry = schema.slots[slot].first_confusion_entry
    value = old_value
    if first_confusion_entry >= 0 and (old_value < value_count or old_value == DONTCARE):
        value = _sample_confusion(
            channel, confusion_sets, first_confusion_entry + min(old_value, value_count)
        )
        value = DONTCARE if value == value_count else value
    elif acts.is_constraint(old_value) and (value_count == 0 or sample_index(channel.rng, 2) == 0):
        pool = schema.slots[slot]
        value = pool.first_constraint + sample_index(channel.rng, pool.constraint_count)
    while value == old_value:
        value = _sample_value(schema, slot, channel.rng)
    act.items.entries[index] = pack_item(slot, value)


@jit_function
def _sample_value(schema: Schema, slot: int, rng: Rng) -> int:
    """Return a random listed value of `slot` or DONTCARE, or NO_VALUE if it lists none (S26)."""
    value_count = schema.slots[slot].value_count
    if value_count == 0:
        return NO_VALUE
    value = sample_index(rng, value_count + 1)
    return DONTCARE if value == value_count else value


@jit_function
def _sample_confusion(channel: ChannelState, confusion_sets: ConfusionSets, index: int) -> int:
    """Return a confusion candidate of entry `index` (S27).

    `channel.tie_break_seed` determines which of the tied candidates the dialogue uses (S28).
    """
    entry = confusion_sets.entries[index]
    position = sample_categorical(channel.rng, entry.cumulative)
    if position >= entry.untied_count:
        rotation = (channel.tie_break_seed * (2 * index + 1)) >> 8
        position = entry.untied_count + (position + rotation) % entry.tied_count
    return confusion_sets.candidates[entry.offset + position]
