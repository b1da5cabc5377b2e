"""Planning under a cost constraint, by Lagrangian relaxation (Altman, 1999).

In shapes, S counts the states, A the actions and L the Lagrange multipliers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse  # type: ignore[import-untyped]

import dlx
from dlx_budget.model import TabularModel

MULTIPLIERS = np.append(0, np.geomspace(1e-2, 1e4, 63))
"""The prices of a unit of cost, relative to the largest magnitude of a turn's mean reward."""


class Plan(NamedTuple):
    """A deterministic policy, with its estimated return and its pessimistic costs."""

    scores: dlx.Floats  # [S, A] the policy takes the legal action with the highest
    extra_costs: dlx.Floats  # [S, A] the cost of taking this action once instead of the policy's
    expected_return: float  # per dialogue
    expected_cost: float  # per dialogue


def select_plan(plans: Sequence[Plan], budget: float) -> Plan:
    """Return the plan with the best return within `budget`, or else the least costly one."""
    limit = max(budget, min(plan.expected_cost for plan in plans))
    # Of equivalent plans, the last is the most cautious in the states that it never reaches.
    feasible_plans = (plan for plan in reversed(plans) if plan.expected_cost <= limit)
    return max(feasible_plans, key=lambda plan: plan.expected_return)


def compute_plans(model: TabularModel, costs: dlx.Floats, discount: float) -> list[Plan]:
    """Return for each multiplier λ, in ascending order, the plan that maximizes return − λ cost.

    Args:
        model: The observations. A dialogue is assumed to last at most `model.horizon` turns.
        costs: [S, A] immediate costs.
        discount: The discount factor of rewards.
    """
    rewards, transitions = _estimate_dynamics(model)
    multipliers = MULTIPLIERS * (np.abs(rewards).max() or 1)
    mask_penalties = np.where(model.legal, 0, -np.inf)[:, :, None]  # [S, A, 1]
    shape = (*model.legal.shape, len(multipliers))
    state_indices, multiplier_indices = np.ogrid[: shape[0], : shape[2]]

    def run_backups(fixed_actions: dlx.Ints | None) -> tuple[dlx.Floats, dlx.Floats]:
        """Return the [S, A, L] returns and costs of [S, L] `fixed_actions`, or of greedy ones."""
        state_returns = state_costs = np.zeros((shape[0], shape[2]))  # [S, L]
        for _ in range(model.horizon):
            q_returns = rewards[..., None] + discount * (transitions @ state_returns).reshape(shape)
            q_costs = costs[..., None] + (transitions @ state_costs).reshape(shape)
            actions = fixed_actions
            if actions is None:
                actions = (q_returns - multipliers * q_costs + mask_penalties).argmax(axis=1)
            state_returns = q_returns[state_indices, actions, multiplier_indices]
            state_costs = q_costs[state_indices, actions, multiplier_indices]
        return q_returns, q_costs

    q_returns, q_costs = run_backups(None)
    scores = q_returns - multipliers * q_costs  # [S, A, L]
    actions = (scores + mask_penalties).argmax(axis=1)  # [S, L]

    # The greedy actions above vary with the turns that remain, so evaluate the stationary ones.
    q_returns, q_costs = run_backups(actions)
    state_costs = q_costs[state_indices, actions, multiplier_indices]  # [S, L]
    start_probabilities = model.start_counts / max(model.start_counts.sum(), 1)
    expected_costs = start_probabilities @ state_costs  # [L]
    expected_returns = start_probabilities @ q_returns[state_indices, actions, multiplier_indices]
    extra_costs = q_costs - state_costs[:, None]  # [S, A, L]
    return [
        Plan(scores[..., i], extra_costs[..., i], expected_returns[i], expected_costs[i])
        for i in range(len(multipliers))
    ]


def _estimate_dynamics(model: TabularModel) -> tuple[dlx.Floats, sparse.csr_array]:
    """Return the [S, A] mean rewards and the [S * A, S] transition probabilities.

    An action that was never tried in a state is assumed to stay there, with the lowest reward.
    """
    is_tried, divisors = model.visit_counts > 0, np.maximum(model.visit_counts, 1)
    rewards = model.reward_sums / divisors
    (untried_pairs,) = (~is_tried).ravel().nonzero()
    self_loops = sparse.csr_array(
        (np.ones(len(untried_pairs)), (untried_pairs, untried_pairs // is_tried.shape[1])),
        shape=model.successor_counts.shape,
    )
    transitions = (model.successor_counts + self_loops) / divisors.reshape(-1, 1)
    return np.where(is_tried, rewards, rewards.min()), transitions.tocsr()
