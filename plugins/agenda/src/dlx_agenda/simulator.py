"""The benchmark as a `dlx.Simulator`."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import dlx
from dlx_agenda.act_codec import ActCodec
from dlx_agenda.channel.confusion_sets import ConfusionSets, build_confusion_sets
from dlx_agenda.channel.error_model import MAX_SCORE, MIN_SCORE
from dlx_agenda.common.actions import NO_ACTION, SCRIPTED_ACTIONS
from dlx_agenda.compiled_domain import CompiledDomain, RuleOptions
from dlx_agenda.dialogue_batches import compute_termination_metrics, validate_step
from dlx_agenda.environments import ENVIRONMENTS, build_environment_config
from dlx_agenda.system.action_filters import ActionFilter, intersect_masks
from dlx_agenda.system.belief_state import BeliefState, DialogueState
from dlx_agenda.system.session import SystemSession
from dlx_agenda.system.tracker import Evidence
from dlx_agenda.turn_loop import (
    BUILTIN_STAGES,
    START,
    Batch,
    SimulatorState,
    advance_dialogues,
    has_valid_goal,
)
from dlx_agenda.user.constraint_pool import add_constraint_pool
from dlx_agenda.user.goal import GOAL_CONSTRAINT_COUNT
from dlx_agenda.user.state import MAX_TURNS, TERMINATION_REASONS, UserState
from dlx_agenda.variations import Variations
from dlx_dialogue import Domain, LoggedDialogue
lazy from dlx_agenda.logs.recording import RecordedDialogues
lazy from dlx_agenda.logs.replay import ReplayedDialogues
lazy from dlx_agenda.plugin_stages import PluginStages

RULES_VERSION = "1"
"""Incremented by every change after which a seed gives a different dialogue."""

MAX_GOAL_ATTEMPTS = 100_000


class AgendaSimulator:
    """A `dlx.Simulator` and `DeployableSimulator` for one domain in one benchmark environment.

    Args:
        domain: The domain to simulate.
        environment: A key of `ENVIRONMENTS`.
        early_bye: Whether `bye` is always legal in environments without masks.
        rules: The variants of goal sampling and belief tracking.
        variations: The error rate, the turn limit, the rewards and the plugins' parts.
        action_filters: In descending order of priority. They apply to every tracker for a real
            user, and to simulated dialogues if `rules.filter_actions` is set.

    Raises:
        dlx.InputError: The benchmark's goal sampler (U8) finds no goal in `domain`.
    """

    def __init__(
        self,
        domain: Domain,
        environment: int,
        *,
        early_bye: bool,
        rules: RuleOptions,
        variations: Variations,
        action_filters: Sequence[ActionFilter] = (),
    ) -> None:
        self.domain, self.compiled_domain = domain, CompiledDomain(domain, rules)
        self.configs = build_environment_config(
            self.compiled_domain, ENVIRONMENTS[environment], variations, early_bye=early_bye
        )
        self.variations = variations
        self.turn_reward, self.success_reward = variations.turn_reward, variations.success_reward
        self.action_filters = action_filters
        self.simulated_filters = action_filters if rules.filter_actions else ()
        self.actions = self.compiled_domain.actions
        self.scripted_actions = [dlx.Action(name, "inform") for name in SCRIPTED_ACTIONS]
        data_hash = self.compiled_domain.domain_hash
        if rules.exact_constraints:  # They also read column types, and the numbers within a bin.
            data_hash += f"-{domain.compute_cell_hash()}"
        self.provenance = {
            "data": domain.source,
            "hash": data_hash,
            "rules": RULES_VERSION,
        }
        if variations.label:
            self.provenance[dlx.NON_STANDARD_KEY] = variations.label
        if not (rules.goals_from_rows or variations.user or self._has_benchmark_goals()):
            raise dlx.InputError(
                f"{domain.source}: a goal is three constraints that match two or three rows, and "
                f'{MAX_GOAL_ATTEMPTS:,} draws found none. Set simulator.goals = "row".'
            )

    def _has_benchmark_goals(self) -> bool:
        """Return whether the goal sampler of U8 succeeds within MAX_GOAL_ATTEMPTS attempts."""
        return len(self.domain.search) >= GOAL_CONSTRAINT_COUNT and has_valid_goal(
            self.configs, self.compiled_domain.database, UserState.create_array(), MAX_GOAL_ATTEMPTS
        )

    @functools.cached_property
    def confusion_sets(self) -> ConfusionSets:
        """The error channel's confusion sets, built on first use since trackers need none."""
        return build_confusion_sets(self.compiled_domain.confusion_vocabularies)

    @functools.cached_property
    def simulated_domain(self) -> CompiledDomain:
        """The domain with the simulated user's constraints, which are compiled on first use."""
        if not self.compiled_domain.rules.exact_constraints:
            return self.compiled_domain
        compiled = add_constraint_pool(self.compiled_domain)
        self.configs[0].schema = compiled.schemas[0]
        return compiled

    @property
    def typical_confidence(self) -> float:
        """The score of the first hypothesis when every score equals its mean (S23, S24)."""
        error_model: Any = self.configs[0].error_model
        means = np.clip(error_model.default_scores.means, MIN_SCORE, MAX_SCORE)
        return float(means[0] / means.sum()) if error_model.error_rate else 1.0

    def create_tracker(self, seed: int = 0) -> SystemSession:
        """Create a session for a real user, with the simulation's tracker, masks and filters.

        Args:
            seed: The seed of the random choices in act generation.

        Raises:
            dlx.InputError: A plugin replaces the goal tracker.
        """
        if self.variations.goal_tracker:
            raise dlx.InputError(
                "simulator.goal_tracker applies only to simulated users. To converse with the "
                "built-in tracker, add --set simulator.goal_tracker=false."
            )
        config = self.configs[0].mask_config
        return SystemSession(
            self.compiled_domain,
            masks=bool(config.enabled),
            early_bye=bool(config.early_bye),
            seed=seed,
            action_filters=self.action_filters,
            is_deployed=True,
        )

    def start(self, seeds: dlx.Seeds) -> AgendaDialogues:
        """Start a batch of dialogues.

        Args:
            seeds: [D] one seed per dialogue.
        """
        return AgendaDialogues(self, seeds)

    def start_recording(self, seeds: dlx.Seeds) -> dlx.RecordedDialogues:
        """Start the dialogues of [D] `seeds`, and record them for a dialogue log."""
        return RecordedDialogues(self, seeds)

    def start_replay(self, dialogues: Sequence[LoggedDialogue]) -> dlx.Dialogues:
        """Start a batch in which the user turns are those of the logged `dialogues`."""
        return ReplayedDialogues(self, dialogues)


class AgendaDialogues:
    """A batch of simulated dialogues. Its public methods implement `dlx.Dialogues`.

    Args:
        simulator: The simulator that defines the domain and the environment.
        seeds: [D] one seed per dialogue.
    """

    def __init__(self, simulator: AgendaSimulator, seeds: dlx.Seeds) -> None:
        self._compiled, self._filters = simulator.simulated_domain, simulator.simulated_filters
        self._action_count = len(simulator.actions) + len(simulator.scripted_actions)
        # Starting a dialogue initializes every field that is read, and most pages stay untouched.
        self.simulator_states: Any = np.empty(len(seeds), SimulatorState.dtype)
        self._dialogue_states: Any = np.empty(len(seeds), DialogueState.dtype)
        self._action_masks = np.empty((len(seeds), len(simulator.actions)), dtype=bool)
        self._batch = Batch(
            self.simulator_states,
            self._dialogue_states,
            self._action_masks,
            Evidence.create_array(),
        )
        self._ended, self._rewards = self.simulator_states["ended"], self.simulator_states["reward"]
        self._variations = variations = simulator.variations
        self._plugin_stages = None
        # It has no reference to the batch object, whose arrays are thus freed without a cycle.
        self._run_stages = functools.partial(
            advance_dialogues,
            simulator.configs,
            self._compiled.database,
            simulator.confusion_sets,
            self._batch,
        )
        if variations.user or variations.channel or variations.goal_tracker:
            self._plugin_stages = PluginStages(
                self._compiled, variations, self._batch, self._run_stages
            )
        self.restart(np.arange(len(seeds)), seeds)

    def state(self, batch_indices: dlx.Ints) -> BeliefState:
        """Return a view of the dialogue states at `batch_indices`."""
        return BeliefState(self._compiled, self._dialogue_states, batch_indices)

    def legal(self, batch_indices: dlx.Ints) -> dlx.Bools:
        """Return the [D, A] action masks of the dialogues at `batch_indices`."""
        return self._action_masks.take(batch_indices, axis=0)

    def step(self, batch_indices: dlx.Ints, actions: dlx.Ints) -> dlx.Step:
        """Execute one of `actions` in each dialogue at `batch_indices`, and return the rewards."""
        validate_step(batch_indices, actions, self._action_count, self._ended)
        self._advance_dialogues(batch_indices, actions)
        truncated = np.zeros(len(batch_indices), dtype=bool)
        return dlx.Step(self._rewards[batch_indices], self._ended[batch_indices], truncated)

    def restart(self, batch_indices: dlx.Ints, seeds: dlx.Seeds) -> None:
        """Start new dialogues from `seeds` at `batch_indices`."""
        self.simulator_states["seed"][batch_indices] = seeds.view(np.int64)
        self._advance_dialogues(batch_indices, np.full(len(batch_indices), START))

    def _advance_dialogues(self, batch_indices: dlx.Ints, actions: dlx.Ints) -> None:
        """Run the turn loop for `actions`, which are not validated."""
        if self._plugin_stages:
            self._plugin_stages.advance_dialogues(batch_indices, actions)
        else:
            self._run_stages(batch_indices, actions, BUILTIN_STAGES)
        self._filter_masks(batch_indices)

    def _filter_masks(self, batch_indices: dlx.Ints) -> None:
        """Narrow the action masks at `batch_indices` by the action filters, if there are any."""
        if self._filters:
            state = self.state(batch_indices)
            masks = [*(get_mask(state) for get_mask in self._filters), self.legal(batch_indices)]
            self._action_masks[batch_indices] = intersect_masks(masks, self._action_masks.shape[1])

    def measures(self, batch_indices: dlx.Ints) -> Mapping[str, dlx.Floats]:
        """Return the total reward, the success and the termination reason at `batch_indices`."""
        success = self.simulator_states["success"][batch_indices].astype(float)
        turns = self._dialogue_states["turn"][batch_indices]
        reasons = self.simulator_states["user"]["termination_reason"][batch_indices]
        return {
            "reward": self._variations.success_reward * success
            + self._variations.turn_reward * turns,
            "success": success,
            **compute_termination_metrics(reasons, TERMINATION_REASONS),
        }

    def narrate(self, batch_index: int) -> list[str]:
        """Return the transcript lines of the latest turn of the dialogue at `batch_index`."""
        simulation, state = self.simulator_states[batch_index], self._dialogue_states[batch_index]
        user, hypotheses = simulation.user, simulation.channel.hypotheses
        codec = ActCodec(self._compiled)
        lines = [f"system  {codec.decode_system_act(state.system_act)}"]
        if state.last_action == NO_ACTION:
            lines.insert(0, self._format_goal(batch_index, codec))
        if not simulation.ended or user.termination_reason == MAX_TURNS:
            lines.append(f"user    {codec.decode_act(user.user_act)}")
        if simulation.ended:
            result = "success" if simulation.success else "failure"
            reason = TERMINATION_REASONS[user.termination_reason].replace("_", " ")
            reward = self.measures(np.array([batch_index]))["reward"][0]
            lines.append(self._format_goal(batch_index, codec))
            lines.append(f"end     {result}, reward {reward:g} ({reason})")
        elif (top_act := codec.decode_act(hypotheses.acts[0])) != codec.decode_act(user.user_act):
            lines.append(f"        misheard as {top_act}, score {hypotheses.scores[0]:.2f}")
        return lines

    def _format_goal(self, batch_index: int, codec: ActCodec) -> str:
        """Return the transcript line with the goal of the user at `batch_index`."""
        if (
            self._plugin_stages
            and (goal := self._plugin_stages.format_goal(batch_index)) is not None
        ):
            return f"goal    {goal}"
        user = self.simulator_states[batch_index].user
        constraints = ", ".join(map(str, codec.decode_items(user.constraints)))
        requests = ", ".join(str(item.slot) for item in codec.decode_items(user.requests))
        return f"goal    {constraints}; wants to know {requests}"
