"""A turn as a generator that pauses between its stages, so that several turns form one batch."""

from collections.abc import Generator, Sequence
from typing import Any

import attrs
import numpy as np

import dlx
from dlx_dialogue import DialogueStateTracker


@attrs.define
class ScoreRequest:
    """What a turn yields before the policy. If `scores` stays None, the turn is scored alone."""

    tracker: DialogueStateTracker
    scores: dlx.Floats | None = None  # [A]


type Stages[Result] = Generator[ScoreRequest | None, None, Result]
"""A turn as a generator, which yields between its stages and returns `Result`."""


def run_stages[Result](stages: Stages[Result]) -> Result:
    """Run `stages` without a pause, and return its result."""
    try:
        while True:
            next(stages)
    except StopIteration as stop:
        result: Result = stop.value
        return result


class ConcatenatingEncoder:
    """Encodes a sequence of states of separate trackers as one batch, with `encoder`."""

    def __init__(self, encoder: dlx.Encoder) -> None:
        self._encoder, self.layout = encoder, encoder.layout

    def encode(self, states: Sequence[Any], /) -> dlx.Floats:
        return np.concatenate([self._encoder.encode(state) for state in states])
