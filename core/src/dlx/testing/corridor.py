"""A toy task with action masks, termination and truncation, for testing components."""

from collections.abc import Mapping
from typing import ClassVar

import attrs
import numpy as np

from dlx.array_types import Bools, Floats, Ints, Seeds
from dlx.context import Context
from dlx.protocols import Encoder, Simulator, Step
from dlx.spaces import DOMAIN_INDEPENDENT, Action, Layout

LENGTH = 6
TURN_LIMIT = 12
BACK, STAY, FORWARD = range(3)


@attrs.frozen
class Corridor:
    """Reach the end of a corridor: +20 on arrival and -1 per step. The state is the position."""

    actions: ClassVar = [Action(name, "move") for name in ("back", "stay", "forward")]
    scripted_actions: ClassVar[list[Action]] = []
    provenance: ClassVar = {"data": "toy corridor", "rules": "1"}

    def build(self, context: Context) -> Simulator:
        """Return these options, which are also the simulator."""
        return self

    def start(self, seeds: Seeds) -> CorridorEpisodes:
        """Start one episode for each of the [D] `seeds`."""
        return CorridorEpisodes(seeds)


class CorridorEpisodes:
    def __init__(self, seeds: Seeds) -> None:
        self._positions = np.zeros(len(seeds), dtype=np.int64)
        self._turn_counts = np.zeros(len(seeds), dtype=np.int64)
        self.restart(np.arange(len(seeds)), seeds)

    def restart(self, batch_indices: Ints, seeds: Seeds) -> None:
        self._positions[batch_indices], self._turn_counts[batch_indices] = seeds % 3, 0

    def state(self, batch_indices: Ints) -> Ints:
        return self._positions[batch_indices]

    def legal(self, batch_indices: Ints) -> Bools:
        legal = np.ones((len(batch_indices), 3), dtype=bool)
        legal[:, BACK] = self._positions[batch_indices] > 0
        return legal

    def step(self, batch_indices: Ints, actions: Ints) -> Step:
        self._positions[batch_indices] = np.maximum(
            self._positions[batch_indices] + actions - STAY, 0
        )
        self._turn_counts[batch_indices] += 1
        arrived = self._positions[batch_indices] == LENGTH - 1
        return Step(
            20.0 * arrived - 1, arrived, ~arrived & (self._turn_counts[batch_indices] == TURN_LIMIT)
        )

    def measures(self, batch_indices: Ints) -> Mapping[str, Floats]:
        success = (self._positions[batch_indices] == LENGTH - 1).astype(float)
        return {"reward": 20 * success - self._turn_counts[batch_indices], "success": success}


@attrs.frozen
class CorridorEncoder:
    """The one-hot position in the corridor."""

    layout: ClassVar = Layout(
        {"position": (LENGTH,)}, bounds=(0.0, 1.0), signature=DOMAIN_INDEPENDENT
    )

    def build(self, context: Context) -> Encoder:
        """Return these options, which are also the encoder."""
        return self

    def encode(self, state: Ints) -> Floats:
        """Return the [D, 6] features of the [D] positions `state`."""
        return np.eye(LENGTH, dtype=np.float32)[state]
