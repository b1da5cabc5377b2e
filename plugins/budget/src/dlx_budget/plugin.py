"""The options of the `budgeted` learner."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import attrs

import dlx
lazy from dlx_budget.learner import BudgetedLearner, BudgetedPolicy


@attrs.frozen(kw_only=True)
class Budgeted:
    """Tabular model-based RL that keeps an upper bound on the expected cost within a budget."""

    needs: ClassVar = ("encoder", dlx.GREEDY_SELECTION)
    inference_options: ClassVar = ("budget", "pessimism")

    cost: str = dlx.option(dlx.REQUIRED, "The simulator's metric that is a dialogue's cost.")
    budget: float = dlx.option(dlx.REQUIRED, "Limit on the mean cost per dialogue.", at_least=0)
    exploration: dlx.Options[dlx.Selector] = dlx.component(
        "selector", dlx.REQUIRED, "Proposes the training actions, which the budget may overrule."
    )
    max_cost: float = dlx.option(1.0, "The highest possible cost of one dialogue.", above=0)
    initial_allowance: float = dlx.option(
        2.0, "Total cost beyond the budget that training may incur, in max_cost.", at_least=0
    )
    pessimism: float = dlx.option(
        1.0, "Standard deviations added to each estimated cost.", at_least=0, at_most=100
    )
    prior_weight: float = dlx.option(
        30.0, "Weight, in turns, of an action's cost over all states in its cost in one.", above=0
    )
    discount: float = dlx.option(
        0.99, "Discount factor (gamma) of rewards. Costs have none.", at_least=0, at_most=1
    )

    def check(self, spec: Mapping[str, object]) -> Iterator[dlx.Problem]:
        if self.budget > self.max_cost:
            message = f"must be at most max_cost ({self.max_cost}), got {self.budget}."
            yield dlx.Problem("budget", message)

    def build(self, context: dlx.Context) -> dlx.Policy:
        return BudgetedLearner(self, context)

    def build_inference_policy(self, context: dlx.Context) -> dlx.Policy:
        return BudgetedPolicy(self, context)


@dlx.hookimpl
def dlx_policies() -> dict[str, type]:
    return {"budgeted": Budgeted}
