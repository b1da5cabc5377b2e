"""The expectile head, imported only when a spec uses it."""

import torch
from torch import Tensor

from dlx_dqn.parts import LinearHead


class ExpectileHead(LinearHead):
    def __init__(self, level: float) -> None:
        super().__init__(score_weights=torch.ones(1))
        self._level = level

    def loss(
        self, predicted: Tensor, next_outputs: Tensor, reward: Tensor, discount: Tensor
    ) -> tuple[Tensor, Tensor]:
        errors = reward + discount * next_outputs[:, 0] - predicted[:, 0]  # [B]
        weights = torch.where(errors > 0, self._level, 1 - self._level)
        return weights * errors**2, errors.detach().abs()
