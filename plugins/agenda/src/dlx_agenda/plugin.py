"""The options of the benchmark's components."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, cast

import attrs

import dlx
import dlx_dialogue
from dlx_agenda.filter_options import ACTION_FILTERS
from dlx_agenda.variations import ERROR_RATES, TURN_LIMIT, Variations
from dlx_dialogue import BELIEF_STATE, SUCCESS_REWARD, TURN_REWARD, Domain
lazy from dlx_agenda.compiled_domain import RuleOptions
lazy from dlx_agenda.simulator import AgendaSimulator
lazy from dlx_agenda.synthetic_domains import PROFILES, generate_domain
lazy from dlx_agenda.system.belief_encoder import BeliefEncoder
lazy from dlx_agenda.system.handcrafted_policy import HandcraftedPolicy

if TYPE_CHECKING:  # attrs evaluates field annotations, which would import numba.
    from dlx_agenda.system.action_filters import ActionFilter
    from dlx_dialogue import Channel, DialogueFactory, GoalTracker, SimulatedUser

UNMASKED_ENVIRONMENTS = (2, 4)
MAX_REWARD = 1_000_000
BENCHMARK_VARIANTS = dict.fromkeys(("goals", "tracker", "constraints"), "benchmark")


@attrs.frozen(kw_only=True)
class Agenda:
    """The PyDial benchmark: an agenda-based user, an error channel and the focus tracker."""

    provides: ClassVar = (BELIEF_STATE,)
    builtin_domains: ClassVar = ("cr", "sfr", "lap")

    domain: Literal["cr", "sfr", "lap"] | Path = dlx.option(
        "cr",
        '"cr", "sfr", "lap", a directory from dlx domain new, or a PyDial *-rules.json file.',
        keep=lambda directory: dlx_dialogue.export_domain_files(directory),
    )
    environment: int = dlx.option(
        1,
        "Error rate 0% (1, 2), 15% (3, 4, 5) or 30% (6). 2, 4: no masks. 5: unfriendly user.",
        at_least=1,
        at_most=6,
    )
    data: Path | None = dlx.option(
        None, "A PyDial checkout. If unset, cr, sfr and lap are generated stand-ins."
    )
    early_bye: bool = dlx.option(
        True, "Whether bye is always legal in environments without masks, as in PyDial 1.4."
    )
    goals: Literal["benchmark", "row"] | None = dlx.option(
        None, 'The goal sampler. If unset, "row" for a domain directory, else "benchmark".'
    )
    tracker: Literal["benchmark", "corrected"] | None = dlx.option(
        None,
        'The belief tracker; "corrected" uses negative evidence. '
        'If unset, "corrected" for a domain directory, else "benchmark".',
    )
    constraints: Literal["benchmark", "exact"] | None = dlx.option(
        None,
        'What the user states; "exact" adds comparisons, negation, "or" and set membership. '
        'If unset, "exact" for a domain directory, else "benchmark".',
    )
    filter_actions: bool | None = dlx.option(
        None,
        "Whether action_filters apply in simulation, as they always do in chat. "
        "If unset, true for a domain directory.",
    )
    action_filters: tuple[dlx.Options[ActionFilter], ...] = dlx.component(
        "action_filter",
        (),
        "Rules that narrow the action mask, by descending priority. If empty, the built-in five.",
    )
    error_rate: float | None = dlx.option(
        None,
        "The semantic error rate. If unset, the environment's.",
        at_least=0,
        at_most=1,
        excluded_by="channel",
    )
    max_turns: int = dlx.option(TURN_LIMIT, "System turns per dialogue.", at_least=1, at_most=1000)
    turn_reward: float = dlx.option(
        TURN_REWARD, "The reward of each turn.", at_least=-MAX_REWARD, at_most=MAX_REWARD
    )
    success_reward: float = dlx.option(
        SUCCESS_REWARD, "The reward of success.", at_least=-MAX_REWARD, at_most=MAX_REWARD
    )
    user: dlx.Options[DialogueFactory[SimulatedUser]] | None = dlx.component(
        "user", None, "Replaces the agenda-based user."
    )
    channel: dlx.Options[DialogueFactory[Channel]] | None = dlx.component(
        "channel", None, "Replaces the error channel."
    )
    goal_tracker: dlx.Options[DialogueFactory[GoalTracker]] | None = dlx.component(
        "goal_tracker", None, "Replaces the tracker's beliefs over slot values."
    )

    @staticmethod
    def get_format_1_defaults(table: dict[str, Any]) -> dict[str, Any]:
        """Return the options that a format-1 `table` implies, where the defaults now differ."""
        is_table = _is_domain_directory(table["domain"])
        return {"constraints": "benchmark", "filter_actions": False} if is_table else {}

    @staticmethod
    def canonicalize_options(table: dict[str, Any]) -> dict[str, Any]:
        """Return the resolved `table` with automatic options explicit and unused ones removed."""
        is_table = _is_domain_directory(table["domain"])
        automatic = {"goals": "row", "tracker": "corrected", "constraints": "exact"}
        automatic = automatic if is_table else BENCHMARK_VARIANTS
        table = {**automatic, "filter_actions": is_table, **table}
        filters = table.pop("action_filters") or [{"use": name} for name in ACTION_FILTERS]
        if table["filter_actions"]:
            table["action_filters"] = filters
        if table["environment"] not in UNMASKED_ENVIRONMENTS:
            del table["early_bye"]
        if table["domain"] not in Agenda.builtin_domains:
            table.pop("data", None)
        if table.get("error_rate") == ERROR_RATES.get(table["environment"]):
            table.pop("error_rate", None)
        return table

    def check(self, spec: Mapping[str, object]) -> Iterator[dlx.Problem]:
        """Yield a problem for invalid domain files or conflicting options. `spec` is unused.

        Of a domain directory, only the configuration and the table's header are read.
        """
        is_table = isinstance(self.domain, Path) and self.domain.is_dir()
        if self.goal_tracker and (self.constraints == "exact" if self.constraints else is_table):
            yield dlx.Problem(
                "goal_tracker", 'tracks only plain values. Set simulator.constraints = "benchmark".'
            )
        try:
            if isinstance(self.domain, Path) and self.domain.is_dir():
                dlx_dialogue.validate_domain_directory(self.domain)
            elif isinstance(self.domain, Path) or self.data:
                self.load_domain()
        except dlx.InputError as error:
            yield dlx.Problem("domain" if isinstance(self.domain, Path) else "data", str(error))

    def load_domain(self) -> Domain:
        """Read or generate the domain that the options `domain` and `data` select."""
        if isinstance(self.domain, Path):
            return dlx_dialogue.read_domain(self.domain)
        if self.data:
            rules_file = dlx_dialogue.find_pydial_rules(self.data, self.domain)
            return dlx_dialogue.read_pydial_domain(rules_file)
        return generate_domain(self.domain, PROFILES[self.domain])

    def build(self, context: dlx.Context) -> dlx.Simulator:
        domain = self.load_domain()
        rules = self._resolve_rule_options(domain.from_table)
        filter_options = self.action_filters or [options() for options in ACTION_FILTERS.values()]
        filters = [
            context.build(f"action_filters[{index}]", options)
            for index, options in enumerate(filter_options)
        ]
        return AgendaSimulator(
            domain,
            self.environment,
            early_bye=self.early_bye,
            rules=rules,
            variations=self._build_variations(context, domain.from_table),
            action_filters=filters,
        )

    def _build_variations(self, context: dlx.Context, from_table: bool) -> Variations:
        """Build the parts and the label. With `from_table`, every rule variant is standard."""
        standard_error_rate = ERROR_RATES[self.environment]
        standard_values: dict[str, Any] = {
            **({} if from_table else {**BENCHMARK_VARIANTS, "filter_actions": False}),
            "error_rate": standard_error_rate,
            "max_turns": TURN_LIMIT,
            "turn_reward": TURN_REWARD,
            "success_reward": SUCCESS_REWARD,
        }
        labels = [
            f"{name}={dlx.format_value(value)}"
            for name, standard_value in standard_values.items()
            if (value := getattr(self, name)) not in (None, standard_value)
        ]
        parts: dict[str, Any] = {}
        for name in ("user", "channel", "goal_tracker"):
            if (options := getattr(self, name)) is not None:
                parts[name] = context.build(name, options)
                labels.append(f"{name}={type(options).__name__}")
        return Variations(
            error_rate=standard_error_rate if self.error_rate is None else self.error_rate,
            max_turns=self.max_turns,
            turn_reward=self.turn_reward,
            success_reward=self.success_reward,
            label=", ".join(labels),
            **parts,
        )

    def _resolve_rule_options(self, from_table: bool) -> RuleOptions:
        """Return the rule variants. `from_table` selects the defaults for a user's own table."""
        return RuleOptions(
            goals_from_rows=self.goals == "row" if self.goals else from_table,
            corrected_tracker=self.tracker == "corrected" if self.tracker else from_table,
            near_quirk=not from_table,
            yes_no_words=from_table,
            exact_constraints=self.constraints == "exact" if self.constraints else from_table,
            filter_actions=from_table if self.filter_actions is None else self.filter_actions,
        )


def _is_domain_directory(domain: str) -> bool:
    """Return whether a stored value of the option `domain` is a user's table."""
    return domain not in Agenda.builtin_domains and not domain.endswith(".json")


@attrs.frozen
class Belief:
    """PyDial's flat belief vector, with a feature for every value of every slot."""

    needs: ClassVar = (BELIEF_STATE,)

    def build(self, context: dlx.Context) -> dlx.Encoder:
        return BeliefEncoder(cast("AgendaSimulator", context.simulator).compiled_domain)


@attrs.frozen
class Handcrafted:
    """PyDial's rule-based policy. Unless actions are filtered, it ignores masks."""

    needs: ClassVar = (BELIEF_STATE,)

    def build(self, context: dlx.Context) -> dlx.Policy:
        has_filters = bool(cast("AgendaSimulator", context.simulator).simulated_filters)
        return HandcraftedPolicy(unmasked=not has_filters)


@attrs.frozen
class HandcraftedSummary:
    """The handcrafted policy, restricted to the summary actions and their masks."""

    needs: ClassVar = (BELIEF_STATE,)

    def build(self, context: dlx.Context) -> dlx.Policy:
        return HandcraftedPolicy(unmasked=False)


@dlx.hookimpl
def dlx_simulators() -> dict[str, type]:
    return {"agenda": Agenda}


@dlx.hookimpl
def dlx_component_kinds() -> dict[str, str]:
    return {
        "action_filter": "Excludes actions that would be inappropriate for a real user.",
        "user": "Simulates the user of one dialogue, and judges its success.",
        "channel": "Turns a simulated user's act into an n-best list.",
        "goal_tracker": "Maintains the beliefs over slot values in a simulated dialogue.",
    }


@dlx.hookimpl
def dlx_components() -> dict[str, dict[str, type]]:
    return {"action_filter": ACTION_FILTERS}


@dlx.hookimpl
def dlx_state_encoders() -> dict[str, type]:
    return {"belief": Belief}


@dlx.hookimpl
def dlx_policies() -> dict[str, type]:
    return {"handcrafted": Handcrafted, "handcrafted-summary": HandcraftedSummary}
