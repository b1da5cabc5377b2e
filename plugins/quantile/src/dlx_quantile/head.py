"""The quantile head. The W outputs of an action are quantiles of its return."""

import torch
from torch import Tensor

from dlx_dqn.parts import LinearHead
from dlx_quantile.loss import compute_quantile_huber_loss
from dlx_quantile.plugin import Quantile


def compute_cvar_weights(quantile_count: int, level: float) -> Tensor:
    """Return the [W] weights whose dot product with the quantiles is the CVaR.

    Quantile i represents the levels from i / W to (i + 1) / W, so one may have a partial weight.

    Args:
        quantile_count: W.
        level: The CVaR averages over the levels from 0 to `level`. 1 gives the mean.
    """
    indices = torch.arange(quantile_count, dtype=torch.float64)
    coverage = (level * quantile_count - indices).clamp(0, 1)
    return (coverage / coverage.sum()).float()


class QuantileHead(LinearHead):
    def __init__(self, options: Quantile) -> None:
        super().__init__(compute_cvar_weights(options.atoms, options.cvar or 1.0))
        self._kappa = options.kappa

    def loss(
        self, predicted: Tensor, next_outputs: Tensor, reward: Tensor, discount: Tensor
    ) -> tuple[Tensor, Tensor]:
        targets = reward[:, None] + discount[:, None] * next_outputs  # [B, W]
        errors = (targets - predicted.detach()).mean(dim=1).abs()
        return compute_quantile_huber_loss(predicted, targets, self._kappa), errors
