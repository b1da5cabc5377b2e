import pytest
import torch
from dqn.factories import create_constant_learner, create_transition
from networks.references import assert_values_and_gradients_close, compute_pairwise_quantile_loss

from dlx_quantile.loss import compute_quantile_huber_loss


@pytest.mark.parametrize("kappa", [0.0, 0.3, 1.0])
def test_fused_loss_matches_pairwise_reference(kappa):
    torch.manual_seed(0)
    quantiles, targets = (torch.randn(9, size, requires_grad=True) for size in (5, 7))

    assert_values_and_gradients_close(
        compute_quantile_huber_loss(quantiles, targets, kappa),
        compute_pairwise_quantile_loss(quantiles, targets, kappa),
        [quantiles, targets],
    )


def test_loss_weights_each_error_sign_by_quantile_level():
    # The target 1/2 is 1/2 above the quantile of level 1/4: 1/4 * 1/8. It is 7/2 below that of
    # level 3/4: 1/4 * (7/2 - 1/2). Mirrored levels would triple the loss.
    loss = compute_quantile_huber_loss(torch.tensor([[0.0, 4.0]]), torch.tensor([[0.5]]), kappa=1)

    assert loss.item() == pytest.approx(1 / 32 + 3 / 4)


def test_td_target_uses_action_with_highest_mean():
    # Action 1 has the highest mean, and action 2 the highest quantile. The targets are
    # 1 + (4, 6) / 2 = (3, 4). At level 1/4, the errors of 0 are 3 and 4: 7/4. At level 3/4,
    # the errors of 5 are -2 and -1: 3/4. The mean over the two targets is 5/4.
    learner = create_constant_learner(
        {"policy.head": {"use": "quantile", "atoms": 2, "kappa": 0}},
        online_outputs=[(0, 5), (0, 0), (0, 0)],
        target_outputs=[(0, 0), (4, 6), (-9, 9)],
    )

    losses, errors = learner.compute_losses(create_transition())

    assert losses.item() == pytest.approx(1.25)
    assert errors.item() == pytest.approx(3.5 - 2.5)


@pytest.mark.parametrize("kappa", [0, 0.7])
def test_loss_and_gradient_under_vmap_match_the_kernel(kappa):
    generator = torch.Generator().manual_seed(1)
    quantiles = torch.randn(3, 4, 5, generator=generator).requires_grad_()
    targets = torch.randn(3, 4, 6, generator=generator)

    actual = torch.func.vmap(compute_quantile_huber_loss)(quantiles, targets, kappa=kappa)

    expected = compute_quantile_huber_loss(quantiles.flatten(0, 1), targets.flatten(0, 1), kappa)
    torch.testing.assert_close(actual.flatten(), expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(x.sum(), quantiles) for x in (actual, expected))
    )
