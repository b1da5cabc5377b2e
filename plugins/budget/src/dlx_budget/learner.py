"""The budgeted policy, and the learner that explores within the budget."""

from collections.abc import Mapping

import numpy as np

import dlx
from dlx_budget.model import TabularModel
from dlx_budget.planning import compute_plans, select_plan
from dlx_budget.plugin import Budgeted


class BudgetedPolicy:
    """Follows the plan that the options give on a model. Costs are in units of `max_cost`."""

    def __init__(self, options: Budgeted, context: dlx.Context) -> None:
        self._options, self._context = options, context
        self._budget = options.budget / options.max_cost
        self._model = TabularModel(context.layout.size, len(context.actions))
        self._update_plan()

    def scores(self, turn: dlx.Turn) -> dlx.Floats:
        return self._plan.scores[self._model.find_states(turn.features, turn.legal)]

    def _update_plan(self) -> None:
        options = self._options
        costs = self._model.compute_cost_bounds(options.pessimism, options.prior_weight)
        self._plans = compute_plans(self._model, costs, options.discount)
        self._plan = select_plan(self._plans, self._budget)

    def save(self) -> dlx.StateDict:
        return self._model.save()

    def restore(self, saved: dlx.StateDict) -> None:
        self._model.restore(saved)
        self._update_plan()


class BudgetedLearner(BudgetedPolicy):
    """Departs from the plan in training only while the unspent budget covers the extra cost.

    By the performance difference lemma, a rollout's expected cost is the plan's plus the extra
    costs of its departures.
    """

    def __init__(self, options: Budgeted, context: dlx.Context) -> None:
        super().__init__(options, context)
        self._propose_actions = context.build("exploration", options.exploration)
        self._dialogue_costs = np.zeros(0)  # of the latest rollout

    def scores(self, turn: dlx.Turn) -> dlx.Floats:
        if not turn.exploring:
            return super().scores(turn)
        states, plan = self._model.find_states(turn.features, turn.legal), self._plan
        actions = self._propose_actions(self._exploration_plan.scores[states], turn).copy()
        planned_actions, overruled_count = dlx.best_legal(plan.scores[states], turn), 0
        for index, extra_cost in enumerate(plan.extra_costs[states, actions].tolist()):
            if extra_cost > max(self._unspent_budget, 0):
                actions[index] = planned_actions[index]
                overruled_count += 1
            elif extra_cost > 0:
                self._unspent_budget -= extra_cost
        self._context.record("overruled", overruled_count / len(actions), len(actions))
        return np.eye(turn.legal.shape[1], dtype=np.float32)[actions]

    def observe_metrics(self, metrics: Mapping[str, dlx.Floats]) -> None:
        name, max_cost = self._options.cost, self._options.max_cost
        if name not in metrics:
            raise dlx.InputError(
                f"policy.cost: the simulator has no metric {dlx.format_value(name)}. "
                f"{dlx.format_suggestion(name, list(metrics))}"
            )
        costs = np.asarray(metrics[name], dtype=float)
        if not (is_valid := (costs >= 0) & (costs <= max_cost)).all():
            raise dlx.InputError(
                f"policy.cost: a dialogue has {name} = {costs[~is_valid][0]:g}; expected 0 to "
                f"policy.max_cost, which is {max_cost:g}. Correct max_cost, or name another metric."
            )
        self._dialogue_costs = costs / max_cost

    def learn(self, transitions: dlx.Transitions, progress: dlx.Progress) -> None:
        self._model.add_dialogues(transitions, self._dialogue_costs)
        self._update_plan()
        self._context.record("cost_bound", self._plan.expected_cost * self._options.max_cost)

    def _update_plan(self) -> None:
        """Plan, and replace the last rollout's pessimistic charges by the costs it incurred."""
        super()._update_plan()
        accrued_budget = self._options.initial_allowance
        accrued_budget += self._budget * self._model.start_counts.sum()
        self._unspent_budget = float(accrued_budget - self._model.cost_sums.sum())
        # The best plan that one rollout can afford gathers the data that would lower its bound.
        surplus = max(self._unspent_budget, 0) / self._context.run.parallel
        self._exploration_plan = select_plan(self._plans, self._budget + surplus)
