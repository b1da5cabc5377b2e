"""The benchmark as a `dlx.Simulator`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import dlx
from dlx_agenda.toolkit import compute_termination_metrics, validate_step
from dlx_dialogue import LoggedDialogue
from dlx_multiwoz.dataset import Dataset
from dlx_multiwoz.plugin import Multiwoz
from dlx_multiwoz.record_builders import DatabaseBuilder, write_goal_model
from dlx_multiwoz.rules.actions import END_TURN, RULE_TURN, START, SYSTEM_ACTS
from dlx_multiwoz.rules.agenda import TERMINATION_REASONS
from dlx_multiwoz.rules.goal import MAX_RESTARTS
from dlx_multiwoz.rules.tracker import SystemState
from dlx_multiwoz.rules.turn_loop import (
    TURN_REWARD,
    Environment,
    Simulation,
    advance_dialogues,
    write_action_masks,
)
from dlx_multiwoz.vocabulary import Vocabulary
lazy from dlx_multiwoz.logs import RecordedDialogues, ReplayedDialogues
lazy from dlx_multiwoz.transcripts import format_turn

RULES_VERSION = "1"
"""Incremented by every change after which a seed gives a different dialogue."""

ACTIONS = (
    *(
        dlx.Action(act.name, act.intent, None if act.slot == "none" else f"{act.domain}-{act.slot}")
        for act in SYSTEM_ACTS
    ),
    dlx.Action("end_turn", "end_turn"),
)


class MultiwozState(NamedTuple):
    """What encoders and policies read: the `SystemState` `records` at `batch_indices`."""

    records: Any
    batch_indices: dlx.Ints


class MultiwozSimulator:
    """A `dlx.Simulator`, `dlx.RecordableSimulator` and `ReplayableSimulator`.

    Args:
        dataset: The tables and the goal model.
        options: The variants of the rules.
    """

    actions = ACTIONS
    scripted_actions = (dlx.Action("rule_turn", "rule_turn"),)
    max_batch_size = 2000  # The longest dialogues set the number of steps, so large is faster.

    def __init__(self, dataset: Dataset, options: Multiwoz) -> None:
        self.vocabulary = Vocabulary(dataset)
        self.environments = Environment.create_array()
        environment = self.environments[0]
        environment.adds_references, environment.adds_names = options.reference, options.names
        environment.act_cost, environment.error_rate = options.act_cost, options.error_rate
        DatabaseBuilder(environment.database, dataset, self.vocabulary).write_database()
        write_goal_model(environment.goal_model, dataset, self.vocabulary)
        self.provenance = {
            "data": dataset.source,
            "hash": dataset.compute_hash(),
            "rules": RULES_VERSION,
        }
        if options.act_cost or options.error_rate:
            self.provenance[dlx.NON_STANDARD_KEY] = (
                f"dlx's strict variant, act_cost = {options.act_cost:g}, "
                f"error_rate = {options.error_rate:g}"
            )

    def start(self, seeds: dlx.Seeds) -> MultiwozDialogues:
        """Start one dialogue for each of the [D] `seeds`."""
        return MultiwozDialogues(self, seeds)

    def start_recording(self, seeds: dlx.Seeds) -> dlx.RecordedDialogues:
        """Start the dialogues of [D] `seeds`, and record them for a dialogue log."""
        return RecordedDialogues(self, seeds)

    def start_replay(self, dialogues: Sequence[LoggedDialogue]) -> dlx.Dialogues:
        """Start a batch that reproduces the logged `dialogues`."""
        return ReplayedDialogues(self, dialogues)


class MultiwozDialogues:
    """A batch of simulated dialogues. Its public methods implement `dlx.Dialogues`.

    Args:
        simulator: The simulator that defines the data and the rules.
        seeds: [D] one seed per dialogue.
    """

    def __init__(self, simulator: MultiwozSimulator, seeds: dlx.Seeds) -> None:
        self.simulator = simulator
        # Starting a dialogue initializes every field that is read.
        self.simulations: Any = np.empty(len(seeds), Simulation.dtype)
        self.states: Any = np.empty(len(seeds), SystemState.dtype)
        self._rewards, self._ended = self.simulations["reward"], self.simulations["ended"]
        self._turn_ended = self.simulations["turn_ended"]
        self.restart(np.arange(len(seeds)), seeds)

    def state(self, batch_indices: dlx.Ints) -> MultiwozState:
        """Return a view of the system states at `batch_indices`."""
        return MultiwozState(self.states, batch_indices)

    def legal(self, batch_indices: dlx.Ints) -> dlx.Bools:
        """Return the [D, A] action masks of the dialogues at `batch_indices`."""
        masks: Any = np.empty((len(batch_indices), END_TURN + 1), dtype=bool)
        write_action_masks(self.states, batch_indices, masks)
        return masks  # type: ignore[no-any-return]

    def step(self, batch_indices: dlx.Ints, actions: dlx.Ints) -> dlx.Step:
        """Execute one of `actions` in each dialogue at `batch_indices`, and return the rewards."""
        validate_step(batch_indices, actions, RULE_TURN + 1, self._ended)
        self._advance_dialogues(batch_indices, actions)
        return dlx.Step(
            self._rewards[batch_indices],
            self._ended[batch_indices],
            np.zeros(len(batch_indices), dtype=bool),
            ends_turn=self._turn_ended[batch_indices],
        )

    def restart(self, batch_indices: dlx.Ints, seeds: dlx.Seeds) -> None:
        """Start new dialogues from `seeds` at `batch_indices`."""
        self.simulations["seed"][batch_indices] = seeds.view(np.int64)
        self._advance_dialogues(batch_indices, np.full(len(batch_indices), START))

    def _advance_dialogues(self, batch_indices: dlx.Ints, actions: dlx.Ints) -> None:
        environments = self.simulator.environments
        if not advance_dialogues(
            environments, self.simulations, self.states, batch_indices, actions
        ):
            raise dlx.InputError(
                f"simulator.data: {MAX_RESTARTS:,} draws from the goal model gave no sub-goal that "
                "matches a row and has a request or a booking. Restore the files from ConvLab-3."
            )

    def measures(self, batch_indices: dlx.Ints) -> Mapping[str, dlx.Floats]:
        """Return the verdicts (9.7) and the reported figures (10.2) at `batch_indices`."""
        simulations = self.simulations
        evaluator, user = simulations["evaluator"], simulations["user"]
        columns = {
            "reward": simulations["total_reward"],
            "success": evaluator["is_strict_success"],
            "turns": user["turn_count"],
            "lenient_success": evaluator["is_success"],
            "complete": evaluator["is_complete"],
            "book_rate": evaluator["book_rate"],
            "recall": evaluator["recall"],
            "acts": simulations["item_count"],
        }
        metrics = {name: column[batch_indices].astype(float) for name, column in columns.items()}
        metrics["return"] = metrics["reward"] + TURN_REWARD
        reasons = user["termination_reason"][batch_indices]
        return metrics | compute_termination_metrics(reasons, TERMINATION_REASONS)

    def get_info(self, batch_index: int) -> Mapping[str, Any]:
        """Return the user's latest items (1.1) at `batch_index`, as the system observed them."""
        act = self.states[batch_index].user_act
        return {"user_act": self.simulator.vocabulary.decode_items(act)}

    def narrate(self, batch_index: int) -> list[str]:
        """Return the transcript lines of the latest step at `batch_index`, if it ended a turn."""
        if not self._turn_ended[batch_index]:
            return []
        simulation, state = self.simulations[batch_index], self.states[batch_index]
        return format_turn(simulation, state, self.simulator.vocabulary)
