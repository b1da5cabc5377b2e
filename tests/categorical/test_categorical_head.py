import contextlib
import re

import numpy as np
import pytest
import torch
from dqn.factories import create_constant_learner, create_transition, load_small_spec

import dlx
from dlx.training.trainer import Trainer
from dlx_categorical.head import CategoricalHead, project_distribution
from dlx_categorical.plugin import Categorical


@pytest.mark.parametrize(
    ("returns", "expected"),
    [
        ([-2, 0, 2], [0.5, 0.3, 0.2]),
        ([0, 0, 0], [0, 1, 0]),
        ([-7, 2.1, 1e30], [0.5, 0, 0.5]),
        ([-1.5, 1, 1], [0.375, 0.125 + 0.25, 0.25]),
    ],
    ids=["on each atom", "on one atom", "outside the support", "between atoms"],
)
def test_projection_preserves_probability_mass(returns, expected):
    returns, probabilities = torch.tensor([[returns], [[0.5, 0.3, 0.2]]])

    projected = project_distribution(returns, probabilities, -2, 2)

    assert projected[0].tolist() == pytest.approx(expected)


def test_projection_matches_sum_over_all_atom_pairs():
    generator, atoms = torch.Generator().manual_seed(0), torch.linspace(-1.25, 0.95, 51)
    returns, logits = torch.randn(2, 20, 51, generator=generator)
    probabilities = logits.softmax(dim=1)
    distances = (returns.clamp(-1.25, 0.95)[:, None, :] - atoms[:, None]).abs() / 0.044

    expected = ((1 - distances).clamp(min=0) * probabilities[:, None, :]).sum(dim=2)

    torch.testing.assert_close(project_distribution(returns, probabilities, -1.25, 0.95), expected)


def test_score_is_mean_loss_is_cross_entropy_and_error_is_kl_divergence():
    # The next return is 2, so the target is 0.5 + 2 / 2: probability 1/2 on atoms 1 and 2.
    head = CategoricalHead(Categorical(atoms=3, low=0, high=2))
    predicted, next_outputs = torch.tensor([[[1 / 8, 1 / 8, 3 / 4]], [[0, 0, 1]]]).log()

    loss, error = head.loss(predicted, next_outputs, torch.tensor([0.5]), torch.tensor([0.5]))

    assert head.scores(predicted[None]).item() == pytest.approx(1 / 8 + 2 * 3 / 4)
    assert loss.item() == pytest.approx((np.log(8) + np.log(4 / 3)) / 2)
    assert error.item() == pytest.approx(loss.item() - np.log(2))


def test_empty_support_is_rejected():
    with pytest.raises(dlx.SpecError, match=r"policy\.head\.high: -2\.0 is not above low"):
        load_small_spec(overrides={"policy.head": {"use": "categorical", "high": -2.0}})


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        # The final turn of a success has the return 20 - 1.
        ({"policy.reward_scale": 1}, "policy.head.high is 0.95, but a return is 19,"),
        ({"policy.reward_shift": -10}, "policy.head.low is -1.25, but a return is -"),
        # Every scaled reward is within the support, but their sum is not.
        ({"policy.head.low": -0.1}, "policy.head.low is -0.1, but a return is -0."),
    ],
)
def test_return_outside_the_support_is_rejected_by_option_name(overrides, message):
    trainer = Trainer(load_small_spec(["categorical"], overrides))

    with pytest.raises(dlx.InputError, match=re.escape(message)):
        trainer.train(32)


@pytest.mark.parametrize(("next_atom", "is_rejected"), [(0, False), (1, True)])
def test_truncated_return_includes_the_bootstrap_value(next_atom, is_rejected):
    # The scaled reward is 1 and the discount 0.5, so the returns are 1 and 1 + 1.5 / 2.
    head = {"use": "categorical", "atoms": 2, "low": 0, "high": 1.5}
    logits = 30 * np.eye(2)[[next_atom] * 3]
    learner = create_constant_learner({"policy.head": head}, logits, logits)
    expectation = pytest.raises(dlx.InputError, match=r"a return is 1\.75")

    with expectation if is_rejected else contextlib.nullcontext():
        learner.learn(create_transition(), dlx.Progress(total_dialogues=0))
