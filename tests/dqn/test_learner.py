"""TD targets, losses and schedules of the DQN learner, against values derived by hand."""

import pytest
import torch
from dqn.factories import (
    compute_initial_scores,
    create_constant_learner,
    create_linear_trainer,
    create_transition,
)

import dlx


@pytest.mark.parametrize(
    ("transition", "expected_error"),
    [
        # The prediction and the scaled reward are both 1, so the error is half the next value.
        (create_transition(), 8 / 2),
        (create_transition(next_action_mask=(False, True, True)), 4 / 2),
        (create_transition(discount=0), 0),
    ],
    ids=["unmasked", "masked", "terminal"],
)
def test_max_target_respects_next_action_mask_and_termination(transition, expected_error):
    _, errors = create_constant_learner({"policy.target": "max"}).compute_losses(transition)

    assert errors.item() == pytest.approx(expected_error)


def test_scalar_head_uses_huber_loss():
    # With kappa = 1, an error of 4 has loss 4 - 1/2. The squared loss would be 8.
    losses, _ = create_constant_learner().compute_losses(create_transition())

    assert losses.item() == pytest.approx(3.5)


def test_target_network_interpolates_by_target_rate_once_per_target_period():
    learner = create_constant_learner({"policy.target_period": 3, "policy.target_rate": 0.25})
    # The TD error is 0, so the online network does not change.
    learner.learn(create_transition(discount=0), dlx.Progress(total_dialogues=0))
    target_bias = learner.target_policy.network[0].linear.bias

    learner.update_networks()
    assert target_bias.tolist() == [8, 2, 4]
    learner.update_networks()
    assert target_bias.tolist() == [6.25, 2.75, 3.75]


@pytest.mark.parametrize("rollout_size", [1, 7, 100])
def test_update_count_is_independent_of_rollout_size(rollout_size):
    overrides = {"policy.updates_per_dialogue": 0.29, "policy.warm_up": 0, "policy.batch_size": 4}
    trainer = create_linear_trainer(overrides)

    for start in range(0, 100, rollout_size):
        trainer.train(min(rollout_size, 100 - start))

    assert trainer.components.policy.update_count == 29


def test_early_updates_are_distributed_over_early_dialogues():
    overrides = {"policy.early_updates": 12, "policy.early_dialogues": 40, "policy.warm_up": 0}
    trainer = create_linear_trainer(overrides | {"policy.batch_size": 4})
    update_counts = []

    for _ in range(3):
        trainer.train(20)
        update_counts.append(trainer.components.policy.update_count)

    assert update_counts == [10 + 6, 20 + 12, 30 + 12]


def test_learning_rate_halves_every_half_life():
    overrides = {"policy.learning_rate": 0.4, "policy.half_life": 10, "policy.batch_size": 1}
    learner = create_constant_learner(overrides)
    learner.learn(create_transition(), dlx.Progress(total_dialogues=0))
    learner.update_count = 20

    learner.update_networks()

    # Adam's first step equals the learning rate, here towards the TD target 1 + 8 / 2.
    assert learner.online_policy.network[0].linear.bias[0].item() == pytest.approx(1 + 0.4 / 4)


def test_weight_decay_halves_every_weight_decay_half_life():
    options = {
        "learning_rate": 0.1,
        "weight_decay": 4,
        "weight_decay_half_life": 10,
        "batch_size": 1,
    }
    learner = create_constant_learner({f"policy.{key}": value for key, value in options.items()})
    learner.learn(create_transition(), dlx.Progress(total_dialogues=0))
    learner.update_count = 20

    learner.update_networks()

    # Action 1 was not executed, so its output of 5 has no gradient and only decays, by 0.1 * 4 / 4.
    assert learner.online_policy.network[0].linear.bias[1].item() == pytest.approx(5 * 0.9)


@pytest.mark.parametrize(("tested", "expected"), [("online", [1, 5, 3]), ("target", [8, 2, 4])])
def test_tested_option_selects_evaluated_and_saved_network_but_not_exploring_one(tested, expected):
    learner = create_constant_learner({"policy.tested": tested})

    assert compute_initial_scores(learner, exploring=True).tolist() == [1, 5, 3]
    assert compute_initial_scores(learner, exploring=False).tolist() == expected
    assert learner.save()["network"]["0.linear.bias"].tolist() == expected


def test_save_rejects_non_finite_parameters():
    learner = create_constant_learner(online_outputs=(1, torch.nan, 3))

    with pytest.raises(dlx.DivergenceError, match=r"parameter is not finite.*learning_rate"):
        learner.save()


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU is available")
def test_cuda_device_without_gpu_raises_input_error():
    with pytest.raises(dlx.InputError, match="finds no GPU"):
        create_constant_learner({"policy.device": "cuda"})
