"""The step of a batch of dialogues (sections 4 and 10)."""

from dlx_agenda.toolkit import Array, Record, Rng, jit_entry_point, jit_function, seed_rng
from dlx_multiwoz import rules
from dlx_multiwoz.rules.act_generation import generate_system_act, select_action, write_action_mask
from dlx_multiwoz.rules.actions import END_TURN, RULE_TURN, START
from dlx_multiwoz.rules.agenda import NOT_TERMINATED, User, reset_user
from dlx_multiwoz.rules.channel import transmit_act
from dlx_multiwoz.rules.database import Database
from dlx_multiwoz.rules.evaluator import (
    Evaluator,
    compute_verdicts,
    record_system_act,
    reset_evaluator,
)
from dlx_multiwoz.rules.goal import GoalModel, sample_goal
from dlx_multiwoz.rules.items import Items
from dlx_multiwoz.rules.rule_policy import generate_rule_act
from dlx_multiwoz.rules.tracker import SystemState, reset_state, track_system_act, track_user_act
from dlx_multiwoz.rules.user import run_user_turn

TURN_REWARD, SUCCESS_REWARD, FAILURE_REWARD = -1.0, 80.0, -40.0
MAX_STEPS_PER_TURN = END_TURN + 1  # Only a policy that repeats an action reaches it.


class Environment(Record):
    """The data and the options that all dialogues share."""

    adds_references: bool
    adds_names: bool
    act_cost: float
    error_rate: float
    received_act: Items  # a scratch buffer
    goal_model: GoalModel
    database: Database


class Simulation(Record):
    """The part of a dialogue that policies cannot see, and the result of its latest step."""

    seed: int
    reward: float
    turn_ended: bool
    ended: bool
    total_reward: float
    item_count: int  # of all system acts
    system_rng: Rng
    channel_rng: Rng
    evaluator: Evaluator
    user: User


@jit_entry_point(rules)
def advance_dialogues(
    environments: Array[Environment],
    simulations: Array[Simulation],
    states: Array[SystemState],
    batch_indices: Array[int],
    actions: Array[int],
) -> bool:
    """Execute an action or START in each dialogue. Return False if no goal can be sampled."""
    environment = environments[0]
    database = environment.database
    for index in range(len(batch_indices)):
        simulation, state = simulations[batch_indices[index]], states[batch_indices[index]]
        action, user = actions[index], simulation.user
        if action == START:
            seed_rng(user.rng, simulation.seed, 0)
            seed_rng(simulation.system_rng, simulation.seed, 1)
            seed_rng(simulation.channel_rng, simulation.seed, 2)
            if not sample_goal(user.goal, environment.goal_model, database, user.rng):
                return False
            reset_dialogue(environment, simulation, state)
        elif action == RULE_TURN:
            generate_rule_act(state, database, simulation.system_rng)
        else:
            if action != END_TURN:
                select_action(state, action)
                state.step_count += 1
                if state.step_count < MAX_STEPS_PER_TURN:
                    simulation.reward, simulation.turn_ended = 0.0, False
                    continue
            generate_system_act(
                state,
                database,
                environment.adds_references,
                environment.adds_names,
                simulation.system_rng,
            )
        complete_turn(environment, simulation, state)
    return True


@jit_function
def reset_dialogue(environment: Environment, simulation: Simulation, state: SystemState) -> None:
    """Prepare a dialogue whose goal is set for the user's first turn."""
    reset_user(simulation.user)
    reset_evaluator(simulation.evaluator, simulation.user.goal)
    reset_state(state, environment.database)
    simulation.total_reward, simulation.item_count = 0.0, 0


@jit_function
def complete_turn(environment: Environment, simulation: Simulation, state: SystemState) -> None:
    """Evaluate `state.system_act`, track the user's response, and compute the reward (4.1)."""
    database, user, evaluator = environment.database, simulation.user, simulation.evaluator
    state.step_count = state.selected_actions.count = 0
    record_system_act(evaluator, user.goal, state, database)
    track_system_act(state)
    run_user_turn(user, database, state.system_act, environment.received_act)
    model, error_rate = environment.goal_model, environment.error_rate
    transmit_act(user.act, state.user_act, model, error_rate, simulation.channel_rng)
    track_user_act(state, database)

    simulation.turn_ended, simulation.ended = True, user.termination_reason != NOT_TERMINATED
    reward = TURN_REWARD if user.turn_count > 1 else 0.0
    if simulation.ended:
        compute_verdicts(evaluator, user.goal, database)
        reward = SUCCESS_REWARD if evaluator.is_strict_success else FAILURE_REWARD
    simulation.reward = reward - environment.act_cost * state.system_act.count
    simulation.total_reward += simulation.reward
    simulation.item_count += state.system_act.count


@jit_entry_point(rules)
def write_action_masks(
    states: Array[SystemState], batch_indices: Array[int], masks: Array[Array[bool]]
) -> None:
    """Write the [D, A] `masks` of the dialogues at `batch_indices`."""
    for index in range(len(batch_indices)):
        write_action_mask(states[batch_indices[index]], masks[index])
