"""eNAC, against autograd, primal least squares and values derived by hand."""

import numpy as np
import pytest
import torch
from learner_factories import (
    FEATURE_COUNT,
    build_policy,
    build_trainer,
    compute_scores,
    generate_transitions,
)

import dlx
from dlx.testing import check_policy
from dlx_enac.gradient import compute_eligibility, compute_natural_gradient
from dlx_enac.plugin import Enac
from support import FakePlugins, load_corridor_spec


def test_eligibility_matches_autograd_of_the_masked_log_policy():
    dialogue, discounts = generate_transitions([7]), 0.9 ** np.arange(7)
    weights = torch.tensor(np.random.default_rng(1).normal(size=(3, 6)), requires_grad=True)
    logits = torch.tensor(dialogue.features).double() @ weights.T
    log_probs = logits.masked_fill(torch.tensor(~dialogue.legal), -torch.inf).log_softmax(dim=1)

    (log_probs[range(7), dialogue.action] @ torch.tensor(discounts)).backward()

    eligibility = compute_eligibility(weights.detach().numpy(), dialogue, discounts)
    np.testing.assert_allclose(eligibility, weights.grad.numpy())


def test_dual_solution_matches_least_squares_with_an_unregularized_baseline():
    rng = np.random.default_rng(0)
    eligibilities, returns = rng.normal(size=(5, 9)), 10 + rng.normal(size=5)
    design = np.block([[eligibilities, np.ones((5, 1))], [np.sqrt(5 * 0.3) * np.eye(9, 10)]])

    expected = np.linalg.lstsq(design, np.pad(returns, (0, 9)))[0][:-1]

    np.testing.assert_allclose(compute_natural_gradient(eligibilities, returns, 0.3), expected)


def test_exploration_samples_the_softmax():
    policy = build_policy("enac")
    policy.weights[:, 0] = np.log([1, 2, 7])

    scores = compute_scores(policy, np.eye(1, FEATURE_COUNT).repeat(20_000, axis=0), exploring=True)

    np.testing.assert_allclose(np.bincount(scores.argmax(axis=1)) / 2e4, [0.1, 0.2, 0.7], atol=0.01)


@pytest.mark.parametrize("rollout_size", [1, 7, 49])
def test_update_schedule_is_independent_of_rollout_size(rollout_size):
    trainer = build_trainer("enac", batch_size=20)

    for _ in range(49 // rollout_size):
        trainer.train(rollout_size)

    assert len(trainer.components.policy.save()["training"]["returns"]) == 9


def test_enac_satisfies_the_policy_contract():
    check_policy(Enac(batch_size=20))


def test_epsilon_greedy_selector_is_rejected_by_name():
    with pytest.raises(dlx.SpecError) as caught:
        load_corridor_spec({"policy.use": "enac", "selector.use": "epsilon-greedy"})

    (problem,) = caught.value.problems
    assert '"enac"' in problem.message
    assert dlx.GREEDY_SELECTION in problem.message
    assert '"greedy"' in problem.message


def test_rollout_larger_than_batch_is_rejected_only_for_training(tmp_path):
    overrides = {"policy": {"use": "enac", "batch_size": 16}, "selector": {"use": "greedy"}}
    result = dlx.run(load_corridor_spec(overrides), out=tmp_path)
    spec_file = tmp_path / "spec.toml"
    spec_file.write_text(spec_file.read_text().replace("parallel = 16", "parallel = 17"))

    with pytest.raises(dlx.SpecError, match=r"policy\.batch_size: 16 is less than run\.parallel"):
        dlx.load_spec(spec_file, plugins=[FakePlugins()])
    assert dlx.evaluate(tmp_path, plugins=[FakePlugins()]).test == result.test
