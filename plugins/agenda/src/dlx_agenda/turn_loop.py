"""The batched turn loop, which connects the user, the channel and the system (S12 to S17, S71)."""

from typing import NamedTuple

from dlx_agenda.channel.confusion_sets import ConfusionSets
from dlx_agenda.channel.error_model import ChannelState, ErrorModel, sample_hypotheses
from dlx_agenda.common import acts
from dlx_agenda.common.database import Database
from dlx_agenda.common.jit import Array, Record, jit_entry_point, jit_function
from dlx_agenda.common.rng import Rng, generate_uint32, seed_rng
from dlx_agenda.common.schema import Schema
from dlx_agenda.system.act_generation import generate_system_act
from dlx_agenda.system.action_mask import MaskConfig, write_action_mask
from dlx_agenda.system.belief_state import DialogueState, accept_slots, rank_values
from dlx_agenda.system.filter_rules import record_turn_context
from dlx_agenda.system.tracker import Evidence, reset_state, update_belief_state
from dlx_agenda.user.goal import (
    UserDistribution,
    is_goal_satisfied,
    sample_candidate_goal,
    sample_user,
)
from dlx_agenda.user.policy import generate_user_act
from dlx_agenda.user.state import MAX_TURNS, SYSTEM_BYE, USER_BYE, UserState

START = -1  # a pseudo-action that starts a new dialogue

# The stages of a turn, as bit flags in order of execution. A replay or a plugin takes some over.
ACT_STAGE, BYE_STAGE, USER_STAGE, LIMIT_STAGE, SUCCESS_STAGE = (1 << bit for bit in range(5))
REWARD_STAGE, CHANNEL_STAGE, TRACKER_STAGE = (1 << bit for bit in range(5, 8))
RANKING_STAGE = 1 << 8  # needed only after a plugin has overwritten the beliefs
MASK_STAGE = 1 << 9
BUILTIN_STAGES = 2 * MASK_STAGE - 1 - RANKING_STAGE


class EnvironmentConfig(Record):
    """The parameters of one domain in one benchmark environment."""

    schema: Schema
    mask_config: MaskConfig
    has_filters: bool
    error_model: ErrorModel
    user_distribution: UserDistribution
    max_turns: int
    turn_reward: float
    success_reward: float


class SimulatorState(Record):
    """The part of a dialogue's state that policies cannot observe."""

    seed: int
    ended: bool
    success: bool
    reward: float  # of the latest step
    rng: Rng  # for the system's random choices
    user: UserState
    channel: ChannelState


class Batch(NamedTuple):
    """The mutable state of a batch of dialogues."""

    simulator_states: Array[SimulatorState]
    dialogue_states: Array[DialogueState]
    action_masks: Array[Array[bool]]  # [dialogues, actions]
    evidence: Array[Evidence]  # [1]


@jit_entry_point()
def advance_dialogues(
    configs: Array[EnvironmentConfig],
    database: Database,
    confusion_sets: ConfusionSets,
    batch: Batch,
    batch_indices: Array[int],
    actions: Array[int],
    stages: int,
) -> None:
    """Execute one system action in each selected dialogue, and simulate the user's response.

    Args:
        configs: [1] the environment's parameters.
        database: The entity table.
        confusion_sets: The confusion candidates of the error channel.
        batch: The dialogues, which are modified in place.
        batch_indices: [D] the dialogues to advance.
        actions: [D] an action index or START for each of them.
        stages: The stages to run. Over one or more calls, a turn runs each at most once.
    """
    config, evidence = configs[0], batch.evidence[0]
    schema = config.schema
    for index in range(len(batch_indices)):
        batch_index = batch_indices[index]
        simulation, state = batch.simulator_states[batch_index], batch.dialogue_states[batch_index]
        user, channel = simulation.user, simulation.channel
        if stages & ACT_STAGE and actions[index] == START:
            _start_dialogue(simulation, state, schema)
        elif stages & ACT_STAGE:
            generate_system_act(state, schema, database, actions[index], simulation.rng)
        if stages & BYE_STAGE and actions[index] != START:
            # The turn that follows the user's `bye()` also has the turn reward (S14).
            simulation.ended = (
                user.user_act.type == acts.BYE or state.system_act.act.type == acts.BYE
            )
            if simulation.ended and user.user_act.type != acts.BYE:
                user.termination_reason = SYSTEM_BYE

        if stages & USER_STAGE and not simulation.ended:
            if actions[index] == START:
                sample_user(user, config.user_distribution, schema, database)
            generate_user_act(user, schema, database, state.system_act)
        # The response to the last turn can complete the goal, and is not tracked (S16).
        if stages & LIMIT_STAGE and not simulation.ended and state.turn == config.max_turns:
            simulation.ended, user.termination_reason = True, MAX_TURNS
        if stages & SUCCESS_STAGE and simulation.ended:
            simulation.success = is_goal_satisfied(user, schema, database)
        if stages & REWARD_STAGE:
            simulation.reward = config.turn_reward + config.success_reward * simulation.success
        if simulation.ended:
            continue

        if stages & CHANNEL_STAGE:
            sample_hypotheses(channel, config.error_model, schema, confusion_sets, user.user_act)
        if stages & TRACKER_STAGE:
            update_belief_state(state, schema, channel.hypotheses, evidence)
        if stages & RANKING_STAGE:
            rank_values(state, schema)
            accept_slots(state, schema)
        if stages & MASK_STAGE:
            write_action_mask(
                state, schema, database, config.mask_config, batch.action_masks[batch_index]
            )
            if config.has_filters:
                record_turn_context(state, schema, channel.hypotheses)


@jit_function
def _start_dialogue(simulation: SimulatorState, state: DialogueState, schema: Schema) -> None:
    """Seed the generators from `simulation.seed`, and reset the outcome and `state`."""
    # With separate streams, a seed gives the same goal for every error model and policy.
    seed_rng(simulation.user.rng, simulation.seed, 0)
    seed_rng(simulation.channel.rng, simulation.seed, 1)
    seed_rng(simulation.rng, simulation.seed, 2)
    simulation.channel.tie_break_seed = generate_uint32(simulation.channel.rng)
    simulation.ended = simulation.success = False
    simulation.user.termination_reason = USER_BYE
    reset_state(state, schema)


@jit_entry_point()
def has_valid_goal(
    configs: Array[EnvironmentConfig], database: Database, users: Array[UserState], attempts: int
) -> bool:
    """Return whether U8 accepts a sampled goal. If it accepts none, `sample_user` can loop forever.

    Args:
        configs: [1] the environment's parameters.
        database: The entity table.
        users: [1] scratch space.
        attempts: The maximum number of candidate goals.
    """
    user = users[0]
    seed_rng(user.rng, 0, 0)
    for _ in range(attempts):
        if sample_candidate_goal(user.constraints, configs[0].schema, database, user.rng):
            return True
    return False
