"""The random number streams of a run."""

import contextlib
import enum
from collections.abc import Iterator

import numpy as np

from dlx.array_types import Seeds, StateDict


class Stream(enum.IntEnum):
    """Independent streams of one seed. The values are spawn keys, so results depend on them."""

    TRAINING = 0
    EVALUATION = 1
    VALIDATION = 2
    EXPLORATION = 3  # the users of a log with random actions


def generate_dialogue_seeds(seed: int, stream: Stream, start_index: int, count: int) -> Seeds:
    """Return [count] dialogue seeds from `start_index` on. They do not depend on batching."""
    bit_generator = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(stream,)))
    return bit_generator.advance(start_index).random_raw(count)


class RngStreams:
    """One generator per component, so that one component's draws never shift another's.

    A component's dotted name is part of its spawn key. Renaming it changes seeded results.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._generators: dict[str, np.random.Generator] = {}

    def __getitem__(self, name: str) -> np.random.Generator:
        if name not in self._generators:
            bit_generator = self._create_bit_generator(name, Stream.TRAINING)
            self._generators[name] = np.random.Generator(bit_generator)
        return self._generators[name]

    def _create_bit_generator(self, name: str, stream: Stream) -> np.random.PCG64:
        spawn_key = (stream, *name.encode())
        return np.random.PCG64(np.random.SeedSequence(self._seed, spawn_key=spawn_key))

    def save(self) -> StateDict:
        return {name: rng.bit_generator.state for name, rng in self._generators.items()}

    def restore(self, state: StateDict) -> None:
        for name, generator_state in state.items():
            self[name].bit_generator.state = generator_state

    @contextlib.contextmanager
    def use_evaluation_stream(self) -> Iterator[None]:
        """Switch every generator to the evaluation stream, and restore its state on exit."""
        training_state = self.save()
        for name, rng in self._generators.items():
            rng.bit_generator.state = self._create_bit_generator(name, Stream.EVALUATION).state
        try:
            yield
        finally:
            self.restore(training_state)
