"""The default head: one expected return per action, with the Huber loss."""

import torch
from torch import Tensor
from torch.nn import functional

from dlx_dqn.parts import LinearHead


class ScalarHead(LinearHead):
    def __init__(self, kappa: float) -> None:
        super().__init__(torch.ones(1))
        self._kappa = kappa

    def loss(
        self, predicted: Tensor, next_outputs: Tensor, reward: Tensor, discount: Tensor
    ) -> tuple[Tensor, Tensor]:
        value, target = predicted[:, 0], reward + discount * next_outputs[:, 0]  # [B] each
        losses = functional.huber_loss(value, target, reduction="none", delta=self._kappa)
        return losses, (target - value.detach()).abs()
