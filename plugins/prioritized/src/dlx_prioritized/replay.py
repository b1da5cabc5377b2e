"""The proportional variant of prioritized replay (Schaul et al., 2016, algorithm 1)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import dlx
from dlx_prioritized.formulas import compute_priorities, compute_weights
from dlx_prioritized.plugin import Prioritized
from dlx_prioritized.sum_tree import SumTree
lazy from dlx_prioritized.stacked import StackedPriorities


class PrioritizedReplay:
    def __init__(self, options: Prioritized, rng: np.random.Generator) -> None:
        self.options = options
        self._rng = rng
        self.capacity = options.capacity
        self.ring = dlx.TransitionRing(options.capacity)
        self._priorities = SumTree(options.capacity)
        self._max_priority = 1.0  # New transitions get this priority, so they are sampled soon.

    def __len__(self) -> int:
        return len(self.ring)

    def add(self, transitions: dlx.Transitions) -> None:
        indices = self.ring.add(transitions)
        self._priorities.set_values(indices, np.full(len(indices), self._max_priority))

    def draw_variates(self, shape: tuple[int, ...]) -> dlx.Floats:
        """Return [..., B] positions from 0 to B, with one in each of the B strata of width 1."""
        return np.arange(shape[-1]) + self._rng.random(shape)

    def sample(self, size: int) -> dlx.Sample:
        """Sample one transition from each of `size` equal strata of the total priority."""
        prefix_sums = self.draw_variates((size,)) * (self._priorities.total / size)
        indices = self._priorities.find_indices(prefix_sums)
        priorities = self._priorities.leaves[indices]
        weights = compute_weights(priorities, priorities.min(), self.options.beta)
        return dlx.Sample(self.ring.take(indices), weights.astype(np.float32), indices)

    def update(self, indices: dlx.Ints, errors: dlx.Floats) -> None:
        priorities = compute_priorities(
            errors.astype(float), self.options.floor, self.options.alpha
        )
        self._priorities.set_values(indices, priorities)
        self._max_priority = max(self._max_priority, float(priorities.max()))

    @staticmethod
    def stack_priorities(replays: Sequence[PrioritizedReplay], device: Any) -> StackedPriorities:
        """Return a copy of the priorities of `replays` on the torch `device`."""
        return StackedPriorities(replays, device)

    def get_priorities(self) -> tuple[dlx.Floats, float]:
        """Return the stored transitions' priorities, and the priority of new transitions."""
        return self._priorities.leaves[: len(self)], self._max_priority

    def set_priorities(self, priorities: dlx.Floats, max_priority: float) -> None:
        """Replace `priorities` and `max_priority`, the results of `get_priorities`."""
        self._priorities = SumTree(self.options.capacity)
        self._priorities.set_values(np.arange(len(self)), priorities)
        self._max_priority = max_priority

    def save(self) -> dlx.StateDict:
        priorities, max_priority = self.get_priorities()
        return {"ring": self.ring.save(), "priorities": priorities, "highest": max_priority}

    def restore(self, state: dlx.StateDict) -> None:
        self.ring.restore(state["ring"])
        self.set_priorities(state["priorities"], state["highest"])
