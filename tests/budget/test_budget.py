"""The budgeted learner: its cost bounds, its plans, and its results on slot filling."""

import numpy as np
import pytest

import dlx
import dlx.testing
from benchmarks.transfer import compute_optimal_score
from dlx_budget import model as model_module
from dlx_budget.model import TabularModel
from dlx_budget.planning import compute_plans, select_plan
from support import SPECS, load_corridor_spec

SPEC = SPECS / "safe_budget.toml"
NOISY_TASK = {"simulator.error_rate": 0.6, "run.iterations": 1, "run.test_dialogues": 500}


def add_dialogue(model, turns, cost=0.0):
    """Add a dialogue of (state number, action, reward) `turns` to a model with two actions."""
    states, actions, rewards = map(np.array, zip(*turns, strict=True))
    features, legal = states[:, None].astype(np.float32), np.ones((len(turns), 2), dtype=bool)
    last = np.arange(len(turns)) == len(turns) - 1
    next_features, discounts = np.roll(features, -1, axis=0), (~last).astype(np.float32)
    transitions = dlx.Transitions(
        features, legal, actions, rewards, discounts, next_features, legal, last
    )
    model.add_dialogues(transitions, np.array([cost]))


def test_cost_bound_uses_the_action_bound_of_all_states_as_its_prior():
    model = TabularModel(1, 2)
    for cost in (1, 1, 1, 0.5, *[0] * 19):
        add_dialogue(model, [(7, 0, 0)], cost)

    bounds = model.compute_cost_bounds(pessimism=1, prior_weight=2)

    # Over all states, action 0 has the shape 3.5 + 0.5 and the rate 23 + 1: (4 + 2) / 24 = 0.25.
    # In state 7 the shape is 3.5 + 2 * 0.25 and the rate 23 + 2. Elsewhere they are 0.5 and 2.
    # Action 1 is untried, so it may always have the highest cost.
    np.testing.assert_allclose(bounds, [[(0.5 + 0.5**0.5) / 2, 1], [6 / 25, 1]])


@pytest.mark.parametrize(
    ("budget", "expected_return", "expected_cost"),
    [(0, 0, 0.02), (0.1, 0, 0.02), (0.2, 5, 0.11), (0.5, 6, 0.4)],
)
def test_plan_has_the_best_return_within_the_budget(budget, expected_return, expected_cost):
    # Action 1 earns 1 for the cost 0.3 in the first turn, and 10 for 0.1 in the second, which is
    # discounted to 5. Action 0 costs 0.01, so no plan is within the budget 0.
    model = TabularModel(1, 2)
    add_dialogue(model, [(1, 0, 0), (2, 0, 0)])
    add_dialogue(model, [(1, 1, 1), (2, 1, 10)])
    costs = np.array([[1, 1], [0.01, 0.3], [0.01, 0.1]])

    plan = select_plan(compute_plans(model, costs, discount=0.5), budget)

    assert plan.expected_return == pytest.approx(expected_return)
    assert plan.expected_cost == pytest.approx(expected_cost)
    assert plan.extra_costs[2] == pytest.approx([0, 0.09] if budget < 0.2 else [-0.09, 0])


def test_spec_meets_the_component_contracts():
    dlx.testing.check_spec(dlx.load_spec(SPEC), dialogues=40)


def test_hangups_stay_near_the_budget_with_the_score_of_safe_on(tmp_path):
    overrides = {"simulator.p": 0.3, "run.iterations": 1, "run.train_dialogues": 1000}
    result = dlx.run(SPEC, overrides, out=tmp_path / "budget")
    baseline = dlx.run(SPECS / "safe_on.toml", overrides, out=tmp_path / "baseline")

    assert result.train["hangup"] <= 0.009 < baseline.train["hangup"] / 4
    assert result.test["hangup"] == 0
    assert result.test["reward"] > baseline.test["reward"] - 1


def test_keypad_is_learned_for_a_user_who_never_hangs_up(tmp_path):
    overrides = NOISY_TASK | {"simulator.p": 0, "run.train_dialogues": 1000}

    result = dlx.run(SPEC, overrides, out=tmp_path)

    assert result.test["reward"] == pytest.approx(compute_optimal_score(0, 0.6), rel=0.05)


def test_trained_run_is_evaluated_at_another_budget_and_serves_as_a_source(tmp_path):
    overrides = NOISY_TASK | {"simulator.p": 0.05, "run.train_dialogues": 600}
    lenient = dlx.run(SPEC, overrides | {"policy.budget": 0.3}, out=tmp_path / "source").test
    strict = dlx.evaluate(tmp_path / "source", {"policy.budget": 0.01}).test
    source = {"use": "trained", "run": str(tmp_path / "source")}
    overrides |= {"selector.source": source, "selector.transfer_end": 1}
    transferred = dlx.run(SPECS / "safe_on.toml", overrides, out=tmp_path / "target").train

    assert strict["hangup"] <= 0.01 < 0.1 < lenient["hangup"]
    assert strict["reward"] + 5 < lenient["reward"]
    assert transferred["reward"] == pytest.approx(lenient["reward"], abs=3)


@pytest.mark.parametrize(("budget", "expected_success"), [(0.5, 0), (1, 1)])
def test_any_metric_of_any_simulator_is_a_cost(tmp_path, budget, expected_success):
    policy = {"use": "budgeted", "cost": "success", "budget": budget, "pessimism": 0}
    policy |= {"exploration": {"use": "epsilon-greedy", "start": 1}, "initial_allowance": 100}
    policy |= {"prior_weight": 0.01}

    result = dlx.run(load_corridor_spec({"policy": policy, "selector": "greedy"}), out=tmp_path)

    assert result.test["success"] == expected_success


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"policy.cost": "hangups"}, 'has no metric "hangups". Did you mean "hangup"'),
        ({"policy.cost": "reward"}, "expected 0 to policy.max_cost, which is 1"),
        ({"policy.budget": 2}, r"policy.budget: must be at most max_cost \(1.0\), got 2"),
        ({"selector.use": "epsilon-greedy"}, "greedy"),
        ({"encoder.bins": 100}, "more than 30 distinct states"),
    ],
)
def test_invalid_option_is_reported(tmp_path, monkeypatch, overrides, message):
    monkeypatch.setattr(model_module, "MAX_STATES", 30)

    with pytest.raises(dlx.InputError, match=message):
        dlx.run(SPEC, overrides, out=tmp_path)
