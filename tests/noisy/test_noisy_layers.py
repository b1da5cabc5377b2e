import itertools

import numpy as np
import pytest
import torch
from dqn.factories import RAINBOW_METHODS, compute_initial_scores, load_small_spec

from dlx.training.trainer import Trainer
from dlx_dqn.loss import create_target_function
from dlx_noisy.layers import NoisyLinear


@pytest.mark.parametrize("head", ["scalar", "quantile"])  # Lazy outputs read `weight` directly.
def test_noise_is_enabled_in_exploration_and_disabled_in_evaluation(head):
    overrides = {"policy.network": {"use": "mlp", "hidden": []}, "policy.head": head}
    noisy = Trainer(load_small_spec(["noisy"], overrides)).components.policy
    deterministic = Trainer(load_small_spec([], overrides)).components.policy

    samples = [compute_initial_scores(noisy, exploring=True) for _ in range(2)]

    assert (samples[0] != samples[1]).all()
    np.testing.assert_equal(
        compute_initial_scores(noisy, exploring=False),
        compute_initial_scores(deterministic, exploring=False),
    )


def test_noise_is_outer_product_of_signed_square_roots():
    class FakeRng:
        def standard_normal(self, size, dtype):
            return np.array([4, -9, 1, -1, 0, 16], dtype=dtype)

    layer = NoisyLinear(4, 2, sigma=1.0)  # The scale is 1 / √4.
    mean_weight, mean_bias = layer.weight, layer.bias

    layer.sample_noise(FakeRng())

    expected = torch.tensor([[2, -2, 0, 8], [-3, 3, 0, -12]]) / 2
    torch.testing.assert_close(layer.weight - mean_weight, expected)
    torch.testing.assert_close(layer.bias - mean_bias, torch.tensor([2, -3]) / 2)


def test_synced_networks_sample_independent_noise():
    trainer = Trainer(load_small_spec(["noisy"]))
    trainer.train(2)
    learner, recorded_scores = trainer.components.policy, []

    def record_scores(online_q, target_q):
        recorded_scores.extend([online_q.compute_scores(), target_q.compute_scores()])
        return target_q.gather_outputs(target_q.select_greedy_actions())

    learner.compute_target = create_target_function(record_scores, {})
    transitions = trainer.components.replay.sample(4).transitions
    learner.compute_losses(transitions)
    learner.compute_losses(transitions)

    assert (learner.update_count, len(recorded_scores)) == (0, 4)
    assert not any(torch.equal(*pair) for pair in itertools.combinations(recorded_scores, 2))


def test_noise_scale_of_every_layer_is_trained():
    trainer = Trainer(load_small_spec([*RAINBOW_METHODS, "noisy"], {"policy.warm_up": 0}))
    parameters = trainer.components.policy.online_policy.network.named_parameters()
    scales = [parameter for name, parameter in parameters if "scale" in name]

    trainer.train(4)

    assert len(scales) == 6
    assert all(scale.unique().numel() > 1 for scale in scales)
