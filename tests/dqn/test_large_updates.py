"""Updates of a network that is large enough for threads and for skipping terminal states."""

import threading

import numpy as np
import pytest
import torch

import dlx
from dlx.training.trainer import Trainer
from dlx_dqn import learner as learner_module
from dlx_networks import hidden_linear
from support import SPECS


def train_rainbow(overrides):
    """Return Rainbow's learner after two updates, the second of which needs the target network."""
    spec = dlx.load_spec(SPECS / "rainbow_lap.toml", {"policy.warm_up": 0} | overrides)
    trainer = Trainer(spec)
    trainer.train(4)
    return trainer.components.policy


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_weights_are_equal_at_any_thread_count(precision):
    def train_weights(thread_count):
        overrides = {"run.threads": thread_count, "policy.precision": precision}
        if precision == "bfloat16":  # Most CPUs emulate it slowly.
            overrides |= {"policy.batch_size": 32}
        thread_names = set()
        threading.setprofile(lambda *_: thread_names.add(threading.current_thread().name))
        try:
            network = train_rainbow(overrides).online_policy.network
        finally:
            threading.setprofile(None)
        assert bool(thread_names) == (thread_count > 1)
        return network.state_dict()

    expected = train_weights(1)

    for thread_count in (2, 5):
        torch.testing.assert_close(train_weights(thread_count), expected, atol=0, rtol=0)


@pytest.mark.parametrize("terminal_count", [0, 50, 256])
def test_losses_and_gradients_equal_those_of_full_dense_passes(terminal_count, monkeypatch):
    overrides = {"policy.precision": "float32", "policy.updates_per_dialogue": 0}
    learner = train_rainbow(overrides)
    monkeypatch.setattr(learner_module, "_MIN_SPLIT_PASS_SIZE", np.inf)
    reference = train_rainbow(overrides)
    for each in (learner, reference):
        each.update_count = 1
        for parameter in each.target_policy.network.parameters():
            parameter.mul_(1.5)
    discount = np.random.default_rng(0).permutation(256) >= terminal_count
    transitions = learner.context.replay.sample(256).transitions
    transitions = transitions._replace(discount=discount.astype(np.float32))

    def compute_results(each):
        losses, errors = each.compute_losses(transitions)
        return losses, errors, each.optimizer.compute_gradients(losses.mean())

    actual = compute_results(learner)
    monkeypatch.setattr(hidden_linear, "MIN_ROW_COUNT", np.inf)

    torch.testing.assert_close(actual, compute_results(reference), atol=1e-5, rtol=1e-4)
