"""User models, which decide whether a keypad request causes a hang-up."""

import math
import random
from typing import Protocol

import attrs


class User(Protocol):
    def should_hang_up(self, request_count: int, rng: random.Random) -> bool:
        """Return whether the user hangs up on the current keypad request.

        Args:
            request_count: Keypad requests in this dialogue, including the current one.
            rng: The dialogue's generator.
        """


@attrs.frozen
class BernoulliUser:
    """The paper's user, who hangs up on each keypad request with probability `p`."""

    p: float

    def should_hang_up(self, request_count: int, rng: random.Random) -> bool:
        return rng.random() < self.p

    def __str__(self) -> str:
        return f"p = {self.p:.4g}"


@attrs.frozen
class ThresholdUser:
    """Hangs up when a dialogue's keypad request count exceeds `tolerance`."""

    tolerance: int

    def should_hang_up(self, request_count: int, rng: random.Random) -> bool:
        return request_count > self.tolerance

    def __str__(self) -> str:
        return f"tolerance = {self.tolerance}"


def sample_half_gaussian(scale: float, rng: random.Random) -> float:
    """Return a sample of |N(0, `scale`)| from `rng`, clipped to 1."""
    return min(abs(rng.gauss(0, scale)), 1.0)


def sample_poisson(mean: float, rng: random.Random) -> int:
    """Return a sample of Poisson(`mean`) from `rng`, by inverse transform sampling.

    `random` has no Poisson distribution, and numpy's generators are slow to seed.
    """
    count, probability, remainder = 0, math.exp(-mean), rng.random()
    while 0 < probability <= remainder:
        count, remainder = count + 1, remainder - probability
        probability *= mean / count
    return count
