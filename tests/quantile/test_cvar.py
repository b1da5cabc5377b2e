"""Risk-averse action selection by the conditional value at risk (CVaR) of a quantile head."""

import numpy as np
import pytest
import torch
from learner_factories import compute_scores, train_on_transitions

import dlx
from dlx import testing
from dlx.training.trainer import Trainer
from dlx_quantile.plugin import Quantile
from support import SPECS

RISK_AVERSE = SPECS / "safe/risk_averse.toml"


@pytest.mark.parametrize(
    ("cvar", "expected"),
    [(None, 5), (1, 5), (0.5, -1), (0.375, (-4 + 2 / 2) / 1.5), (0.01, -4), (1e-200, -4)],
)
def test_cvar_is_the_mean_of_the_lowest_fraction_of_quantiles(cvar, expected):
    head = Quantile(atoms=4, cvar=cvar).build(dlx.Context())

    assert head.scores(torch.tensor([[[-4.0, 2, 8, 14]]])).item() == pytest.approx(expected)


@pytest.mark.parametrize(("cvar", "expected_action"), [(1, 1), (0.25, 0)])
def test_low_cvar_prefers_a_constant_reward_to_a_higher_mean_with_variance(cvar, expected_action):
    overrides = {"policy.head.cvar": cvar, "policy.updates_per_dialogue": 0.75}
    components = Trainer(dlx.load_spec(RISK_AVERSE, overrides)).components
    count, feature_count = 400, components.encoder.layout.size
    features, legal = np.ones((count, feature_count), np.float32), np.ones((count, 4), dtype=bool)
    action, discount = np.arange(count) % 2, np.zeros(count, np.float32)
    # Action 0 always returns 30. Action 1 returns 0 or 100 with equal probability.
    reward = np.resize(np.float32([30, 0, 30, 100]), count)
    transitions = dlx.Transitions(
        features, legal, action, reward, discount, features, legal, legal[:, 0]
    )

    train_on_transitions(components.policy, transitions)

    scores = compute_scores(components.policy, features[:1], action_count=4)
    assert scores[0, :2].argmax() == expected_action


def test_risk_averse_spec_satisfies_the_contracts():
    testing.check_spec(dlx.load_spec(RISK_AVERSE), dialogues=24)
