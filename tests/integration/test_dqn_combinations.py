"""Combinations of the DQN extensions: learning, contracts, and the complete Rainbow loss."""

import itertools

import pytest
import torch
from dqn.factories import RAINBOW_METHODS, load_small_spec
from networks.references import (
    assert_values_and_gradients_close,
    compute_dueling_outputs,
    compute_pairwise_quantile_loss,
)

import dlx
from dlx.testing import check_spec
from dlx.training.trainer import Trainer
from support import RAINBOW, TINY_RAINBOW_OVERRIDES

RAINBOW_SUBSETS = [
    subset for size in range(5) for subset in itertools.combinations(RAINBOW_METHODS, size)
]
EXTENDED_COMBINATIONS = [
    ("n-step",),
    ("noisy",),
    ("categorical",),
    (*RAINBOW_METHODS, "n-step", "noisy"),
    ("prioritized", "double", "dueling", "categorical", "n-step", "noisy"),
]
RAINBOW_SUBSET_OVERRIDES = {"selector": {"start": 1.0, "end": 0.3}, "run.iterations": 4}


def format_test_id(methods):
    return "+".join(("dqn", *methods))


def is_solved_after_training(methods, overrides, output_directory):
    spec = load_small_spec(methods, {"policy.updates_per_dialogue": 2} | overrides)
    metrics = dlx.run(spec, out=output_directory).test
    return metrics["success"] == 1 and metrics["turns"] <= 5


@pytest.mark.parametrize("methods", RAINBOW_SUBSETS, ids=format_test_id)
def test_rainbow_subset_solves_corridor(methods, tmp_path):
    assert is_solved_after_training(methods, RAINBOW_SUBSET_OVERRIDES, tmp_path)


def test_untrained_network_does_not_solve_corridor(tmp_path):
    overrides = RAINBOW_SUBSET_OVERRIDES | {"policy.updates_per_dialogue": 0}

    assert not is_solved_after_training((), overrides, tmp_path)


@pytest.mark.parametrize("methods", EXTENDED_COMBINATIONS, ids=format_test_id)
def test_extended_combination_solves_corridor(methods, tmp_path):
    assert is_solved_after_training(methods, {}, tmp_path)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("methods", EXTENDED_COMBINATIONS, ids=format_test_id)
def test_extended_combination_satisfies_contracts(methods, precision):
    overrides = {"policy.precision": precision, "policy.warm_up": 0}
    check_spec(load_small_spec(methods, overrides), dialogues=16)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.1)])
@pytest.mark.parametrize("is_target_synced", [True, False])
def test_rainbow_loss_matches_dense_reference(is_target_synced, precision, tolerance):
    torch.manual_seed(0)
    overrides = {"policy.precision": precision, "policy.learning_rate": 0.01, "policy.warm_up": 0}
    trainer = Trainer(dlx.load_spec(RAINBOW, TINY_RAINBOW_OVERRIDES | overrides))
    trainer.train(18 if is_target_synced else 22)
    learner, batch = trainer.components.policy, trainer.components.replay.sample(32).transitions
    online, target = learner.online_policy.network, learner.target_policy.network
    features, _, action, reward, discount, next_features, next_mask, _ = map(torch.tensor, batch)

    with torch.no_grad():
        next_scores = compute_dueling_outputs(online, next_features, 5).mean(dim=2)
        next_action = next_scores.masked_fill(~next_mask, -99).argmax(dim=1)
        next_outputs = compute_dueling_outputs(target, next_features, 5)[range(32), next_action]
    targets = reward[:, None] / 20 + 0.99 * discount[:, None] * next_outputs
    predicted = compute_dueling_outputs(online, features, 5)[range(32), action]
    expected = compute_pairwise_quantile_loss(predicted, targets, 1.0)

    actual, _ = learner.compute_losses(batch)

    assert (learner.update_count % 3 == 0) == is_target_synced
    assert_values_and_gradients_close(
        actual, expected, online.parameters(), rtol=tolerance, atol=tolerance
    )
