"""The priorities of R runs on a torch device, where a prefix sum is faster than a sum tree."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from dlx_prioritized.formulas import compute_priorities, compute_weights

if TYPE_CHECKING:
    from dlx_prioritized.replay import PrioritizedReplay


class StackedPriorities:
    """Implements `dlx_dqn.parts.StackedPriorities`."""

    def __init__(self, replays: Sequence[PrioritizedReplay], device: torch.device) -> None:
        self._replays = replays
        capacity = max(replay.capacity for replay in replays)
        self._priorities = torch.zeros(len(replays), capacity, dtype=torch.float64, device=device)
        rows = []
        for replay, row in zip(replays, self._priorities, strict=True):
            (priorities, max_priority), options = replay.get_priorities(), replay.options
            row[: len(priorities)] = torch.as_tensor(priorities)
            rows.append([[max_priority], [options.floor], [options.alpha], [options.beta]])
        scalars = torch.tensor(rows, dtype=torch.float64, device=device).unbind(dim=1)
        self._max_priorities, self._floors, self._alphas, self._betas = scalars  # [R, 1] each

    def add(self, run_indices: Tensor, indices: Tensor) -> None:
        self._priorities[run_indices, indices] = self._max_priorities[run_indices, 0]

    def sample(self, variates: Tensor) -> tuple[Tensor, Tensor]:
        cumulative_sums = self._priorities.cumsum(dim=1)
        # The margin keeps rounding from selecting an empty index beyond the last transition.
        stratum_sizes = cumulative_sums[:, -1:] * ((1 - 1e-14) / variates.shape[1])
        indices = torch.searchsorted(cumulative_sums, variates * stratum_sizes, right=True)
        indices %= cumulative_sums.shape[1]  # The sums of a diverged run are NaN.
        priorities = self._priorities.gather(1, indices)
        weights = compute_weights(priorities, priorities.amin(dim=1, keepdim=True), self._betas)
        return indices, weights.float()

    def update(self, active: Sequence[int], indices: Tensor, errors: Tensor) -> None:
        priorities = compute_priorities(errors.double(), self._floors, self._alphas)
        for run_index in set(range(len(indices))).difference(active):
            priorities[run_index] = self._priorities[run_index].gather(0, indices[run_index])
        # Unlike a plain scatter, a reduction is deterministic for a repeated index.
        self._priorities.scatter_reduce_(1, indices, priorities, "amax", include_self=False)
        self._max_priorities.clamp_(min=priorities.amax(dim=1, keepdim=True))

    def export_state(self, run_index: int) -> None:
        replay = self._replays[run_index]
        priorities = self._priorities[run_index, : len(replay)].numpy(force=True)
        replay.set_priorities(priorities, self._max_priorities[run_index].item())
