"""The target network and its periodic update."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

import dlx


class TargetNetwork:
    """A copy of the online network that tracks it by hard or Polyak updates.

    Args:
        online: The online network, with any head or linear factory that is a module.
        period: Gradient updates between updates of the copy.
        rate: Interpolation weight of the online parameters. 1 is a hard update.
    """

    def __init__(self, online: nn.ModuleDict, *, period: int, rate: float) -> None:
        # A copy of a context would hold the replay buffer, and a copy of an RNG is not saved.
        shared = {
            id(value): value
            for module in online.modules()
            for value in vars(module).values()
            if isinstance(value, dlx.Context | np.random.Generator)
        }
        self.modules = copy.deepcopy(online, shared).requires_grad_(False)
        self._period = period
        self._rate = rate
        # Traversing the modules on every update would cost a tenth of a small network's update.
        self._parameters: list[Tensor] = [*self.modules.parameters()]
        self._online_parameters: list[Tensor] = [*online.parameters()]
        self._buffer_pairs = [*zip(self.modules.buffers(), online.buffers(), strict=True)]

    def is_synced(self, update_count: int) -> bool:
        """Return whether a hard update has just copied the online parameters.

        Args:
            update_count: Number of completed gradient updates.
        """
        return self._rate == 1 and update_count % self._period == 0

    def update_parameters(self, update_count: int) -> None:
        """Interpolate the parameters and copy the buffers, once per `period`.

        Args:
            update_count: Number of completed gradient updates.
        """
        if update_count % self._period:
            return
        with torch.no_grad():
            torch.foreach.lerp_(self._parameters, self._online_parameters, self._rate)
            for target_buffer, online_buffer in self._buffer_pairs:
                target_buffer.copy_(online_buffer)
