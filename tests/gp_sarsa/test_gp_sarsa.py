"""GP-SARSA, against the exact Gaussian process and values derived by hand."""

import numpy as np
import pytest
from learner_factories import (
    FEATURE_COUNT,
    build_policy,
    compute_scores,
    generate_transitions,
    train_on_transitions,
)

import dlx
from dlx.testing import check_policy
from dlx_gp_sarsa.gaussian_process import GaussianProcess
from dlx_gp_sarsa.plugin import GpSarsa


def compute_exact_posterior(transitions, points, action, *, discount, noise):
    """Return the mean and variance of Gašić and Young, from the full kernel matrix."""
    features = transitions.features.astype(float)
    kernel = features @ features.T * (transitions.action[:, None] == transitions.action)
    cross_kernel = points @ features.T * (transitions.action == action)
    h = np.eye(transitions.size) - np.diag(discount * ~transitions.last[:-1], k=1)
    gain = cross_kernel @ h.T @ np.linalg.inv(h @ kernel @ h.T + noise**2 * h @ h.T)
    return gain @ transitions.reward, np.diag(points @ points.T - gain @ h @ cross_kernel.T)


@pytest.mark.parametrize("lengths", [[4, 1, 3], [9] * 50], ids=["few turns", "many blocks"])
def test_sparse_posterior_matches_exact_posterior(lengths):
    transitions = generate_transitions(lengths)
    points = np.random.default_rng(1).normal(size=(5, FEATURE_COUNT))
    policy = build_policy("gp-sarsa", discount=0.9, noise=0.7, threshold=1e-9)

    for indices in np.split(np.arange(transitions.size), lengths[:1]):
        train_on_transitions(policy, transitions.take(indices))

    for action, process in enumerate(policy.processes):
        mean, variance = compute_exact_posterior(
            transitions, points, action, discount=0.9, noise=0.7
        )
        np.testing.assert_allclose(compute_scores(policy, points)[:, action], mean, atol=1e-8)
        np.testing.assert_allclose(process.compute_variance(points), variance, atol=1e-8)
        assert len(process.basis) == min(FEATURE_COUNT, (transitions.action == action).sum())


def test_dictionary_adds_only_points_above_the_distance_threshold():
    # The squared distances are 4, then 0, 0.09 and 0.16 from the first axis, and then 0.
    process = GaussianProcess.create_prior(3)
    points = np.array([[2, 0, 0], [5, 0, 0], [1, 0.3, 0], [1, 0, 0.4], [3, 0, 9]])

    process.extend_dictionary(points, 0.1)

    np.testing.assert_allclose(process.basis, [[1, 0, 0], [0, 0, 1]])


def test_returns_bootstrap_on_truncation_but_not_on_termination():
    transitions = generate_transitions([2, 2])._replace(
        reward=np.float32([1, 2, 4, 8]), discount=np.float32([1, 0, 1, 1])
    )

    returns = dlx.compute_discounted_returns(transitions, 0.5, np.full(4, 100.0))

    assert returns.tolist() == [2, 2, 4 + 58 / 2, 8 + 100 / 2]


def test_exploration_samples_the_scaled_posterior():
    # A prior variance of 1 and one return of 6 with noise 1 give mean 3 and variance 1/2.
    policy, features = (
        build_policy("gp-sarsa", noise=1.0, exploration=2.0),
        np.eye(1, FEATURE_COUNT),
    )
    transitions = generate_transitions([1])._replace(
        features=features, action=np.array([1]), reward=np.float32([6])
    )
    train_on_transitions(policy, transitions)

    samples = compute_scores(policy, features.repeat(20_000, axis=0), exploring=True)

    np.testing.assert_allclose(samples.mean(axis=0), [0, 3, 0], atol=0.05)
    np.testing.assert_allclose(samples.var(axis=0), [4, 2, 4], rtol=0.05)


def test_gp_sarsa_satisfies_the_policy_contract():
    check_policy(GpSarsa())
