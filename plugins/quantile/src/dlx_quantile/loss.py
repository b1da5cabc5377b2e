"""The quantile Huber loss. A CPU kernel computes it and its gradient with no [B, N, M] tensor."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

import dlx
from dlx_networks.device import is_plain_cpu_tensor

MIN_KAPPA = 1e-20  # Replaces 0, by which the loss cannot be divided.


def compute_quantile_huber_loss(quantiles: Tensor, targets: Tensor, kappa: float) -> Tensor:
    """Compute the quantile Huber loss (Dabney et al., 2018, equation 10), divided by `kappa`.

    Args:
        quantiles: [B, N] predictions for the levels (i + 1/2) / N.
        targets: [B, M] samples of the return.
        kappa: Huber threshold. 0 gives the pinball loss.

    Returns:
        [B] losses, summed over quantiles and averaged over targets.
    """
    kappa = max(kappa, MIN_KAPPA)
    if is_plain_cpu_tensor(quantiles) and not targets.requires_grad:
        losses: Tensor = _QuantileHuberLoss.apply(quantiles, targets, kappa)
        return losses
    errors = targets[:, :, None] - quantiles[:, None]  # [B, M, N]
    _, target_count, quantile_count = errors.shape
    indices = torch.arange(quantile_count, dtype=errors.dtype, device=errors.device)
    levels = (indices + 0.5) / quantile_count
    clipped = errors.detach().clamp(-kappa, kappa)
    # These are the loss's derivatives, so the backward pass is a single product.
    slopes = clipped * torch.where(clipped < 0, (1 - levels) / kappa, levels / kappa)
    return (slopes * errors.sub(clipped, alpha=0.5)).sum(dim=(1, 2)) / target_count


class _QuantileHuberLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, quantiles: Tensor, targets: Tensor, kappa: float) -> Tensor:
        stacked = torch.cat([quantiles.T, targets.T]).contiguous().numpy(force=True)
        predicted, sampled = np.split(stacked, [quantiles.shape[1]])
        sums = np.zeros((2, *predicted.shape), dtype=stacked.dtype)
        threshold = stacked.dtype.type(kappa)
        _accumulate_loss_and_gradient(predicted, sampled, threshold, sums[0], sums[1])
        losses, derivatives = torch.as_tensor(sums / len(sampled)).unbind()
        ctx.save_for_backward(derivatives.T)
        return losses.sum(dim=0)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (derivatives,) = ctx.saved_tensors
        return gradients[0][:, None] * derivatives, None, None


@dlx.cached(numba.njit, error_model="numpy")
def _accumulate_loss_and_gradient(
    quantiles: dlx.Floats,  # [N, B]: the batch axis is last, so that the inner loop vectorizes
    targets: dlx.Floats,  # [M, B]
    kappa: np.floating[Any],
    losses: dlx.Floats,  # [N, B]
    derivatives: dlx.Floats,  # [N, B]
) -> None:
    """Add each quantile's loss and derivative over all targets to `losses` and `derivatives`."""
    one, half = np.float32(1), np.float32(0.5)  # Python literals would promote to float64.
    inverse_kappa = one / kappa
    for index in range(len(quantiles)):
        level = np.float32((index + 0.5) / len(quantiles))
        for sample in range(len(targets)):
            for batch_index in range(quantiles.shape[1]):
                error = targets[sample, batch_index] - quantiles[index, batch_index]
                clipped = min(max(error, -kappa), kappa)
                scaled_error = (one - level if error < 0 else level) * (clipped * inverse_kappa)
                losses[index, batch_index] += scaled_error * (error - half * clipped)
                derivatives[index, batch_index] -= scaled_error
