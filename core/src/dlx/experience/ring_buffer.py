"""The storage of replay buffers."""

import numpy as np

from dlx.array_types import Ints, StateDict
from dlx.experience.transitions import Transitions

# The checkpoint key of each field of `Transitions`, in order.
_COLUMN_KEYS = (
    *("features", "legal", "action", "reward", "discount"),
    *("next_features", "next_legal", "last"),
)


class TransitionRing:
    """A ring buffer of the latest `capacity` transitions."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._columns: list[np.ndarray] = []  # allocated by the first `add`
        self._added_count = 0

    def __len__(self) -> int:
        return min(self._added_count, self.capacity)

    def add(self, transitions: Transitions) -> Ints:
        """Store `transitions`, overwriting the oldest, and return the indices written."""
        capacity = self.capacity
        if not self._columns:
            self._columns = [np.empty((capacity, *c.shape[1:]), c.dtype) for c in transitions]
        self._added_count += transitions.size
        indices = self.get_latest_indices(transitions.size)
        for stored, column in zip(self._columns, transitions, strict=True):
            stored[indices] = column[-capacity:]
        return indices

    def get_latest_indices(self, count: int) -> Ints:
        """Return the indices of those of the latest `count` transitions that are still stored."""
        added_count = self._added_count
        return np.arange(added_count - min(count, self.capacity), added_count) % self.capacity

    def take(self, indices: Ints) -> Transitions:
        """Return a copy of the transitions at `indices`."""
        return Transitions._make(self._columns).take(indices)

    def save(self) -> StateDict:
        """Return the stored transitions, as views, and the write position."""
        columns = zip(_COLUMN_KEYS, self._columns, strict=bool(self._columns))
        return {"added": self._added_count, "columns": {key: c[: len(self)] for key, c in columns}}

    def restore(self, state: StateDict) -> None:
        """Load a `state` from `save`."""
        self._added_count = 0
        if state["added"]:
            self.add(Transitions._make(state["columns"][key] for key in _COLUMN_KEYS))
        self._added_count = state["added"]
