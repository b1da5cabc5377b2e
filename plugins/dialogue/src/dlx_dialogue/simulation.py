"""The replaceable parts of a simulated dialogue. An instance serves one dialogue."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import numpy as np

from dlx_dialogue.acts import DialogueAct, Move, Reading, Reserved
from dlx_dialogue.domain import Domain

type DialogueFactory[Part] = Callable[[Domain, np.random.Generator], Part]
"""What a component builds. It is called for each dialogue, with that dialogue's own generator."""

type SlotBeliefs = Mapping[str, Mapping[str | Reserved, float]]
"""Probabilities by slot and value. The remainder of a slot means that it is not yet known."""


class SimulatedUser(Protocol):
    """A part of the kind `user`. Transcripts show its optional attribute `goal`."""

    def generate_act(self, move: Move, /) -> DialogueAct:
        """Return the user's response. After `bye()`, the system's next turn ends the dialogue.

        Args:
            move: the system's act, which is `hello()` in the first call.
        """

    def is_goal_satisfied(self) -> bool:
        """Return the dialogue's success. It is called once, at the end."""


class Channel(Protocol):
    """A part of the kind `channel`."""

    def sample_hypotheses(self, act: DialogueAct, /) -> Sequence[Reading]:
        """Return 1 to `MAX_HYPOTHESES` hypotheses, best first, with a total confidence of up to 1.

        Args:
            act: the user's true act.
        """


class GoalTracker(Protocol):
    """A part of the kind `goal_tracker`."""

    def update_beliefs(self, move: Move, hypotheses: Sequence[Reading], /) -> SlotBeliefs:
        """Return all beliefs after a user turn. An omitted slot or value has the probability 0.

        Args:
            move: the system's act that the user has responded to.
            hypotheses: the channel's n-best list.
        """
