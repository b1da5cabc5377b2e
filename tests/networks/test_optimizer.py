import pytest
import torch

from dlx_networks.optimizer import AdamW


def test_functional_adamw_matches_torch_optimizer():
    torch.manual_seed(0)
    actual, expected = (torch.ones(3, 4, requires_grad=True) for _ in range(2))
    optimizer = AdamW([actual], weight_decay=0.3)
    reference = torch.optim.AdamW([expected], 0.1, weight_decay=0.3)

    for _ in range(5):
        gradient = torch.randn(4, 3).T  # Not contiguous.
        expected.grad = gradient.contiguous()
        optimizer.apply_gradients([gradient], 0.1)
        reference.step()

    torch.testing.assert_close(actual, expected)


@pytest.mark.parametrize(
    ("max_gradient_norm", "expected"), [(None, [3, 4, 0]), (10, [3, 4, 0]), (1, [0.6, 0.8, 0])]
)
def test_gradients_are_clipped_by_global_norm(max_gradient_norm, expected):
    # The gradient (3, 4, 0) has norm 5. Clipping each tensor separately would give (1, 1, 0).
    first, second, unused = (torch.ones((), requires_grad=True) for _ in range(3))
    frozen = torch.ones(())
    optimizer = AdamW([first, frozen, second, unused], max_gradient_norm=max_gradient_norm)

    gradients = optimizer.compute_gradients(3 * first + 4 * second)

    assert [gradient.item() for gradient in gradients] == pytest.approx(expected)
