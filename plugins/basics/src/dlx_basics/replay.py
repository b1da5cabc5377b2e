"""Uniform experience replay."""

import attrs
import numpy as np

import dlx


@attrs.frozen(kw_only=True)
class Uniform:
    """Samples uniformly from the most recent transitions."""

    capacity: int = dlx.option(
        16_384, "Maximum number of stored transitions.", at_least=1, at_most=100_000_000
    )

    def build(self, context: dlx.Context) -> dlx.Replay:
        return UniformReplay(self.capacity, context.rng)


class UniformReplay:
    def __init__(self, capacity: int, rng: np.random.Generator) -> None:
        self.capacity = capacity
        self.ring = dlx.TransitionRing(capacity)
        self._rng = rng

    def __len__(self) -> int:
        return len(self.ring)

    def add(self, transitions: dlx.Transitions) -> None:
        self.ring.add(transitions)

    def draw_variates(self, shape: tuple[int, ...]) -> dlx.Ints:
        """Return uniformly random indices of the given `shape`."""
        return self._rng.integers(len(self), size=shape)

    def sample(self, size: int) -> dlx.Sample:
        indices = self.draw_variates((size,))
        return dlx.Sample(self.ring.take(indices), np.ones(size, dtype=np.float32), indices)

    def update(self, indices: dlx.Ints, errors: dlx.Floats) -> None:
        """Ignore `errors`: uniform sampling has no priorities."""

    def save(self) -> dlx.StateDict:
        return self.ring.save()

    def restore(self, saved: dlx.StateDict) -> None:
        self.ring.restore(saved)
