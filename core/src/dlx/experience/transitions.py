"""Experience in the form that learners receive."""

from typing import Any, NamedTuple, Self

import numpy as np

from dlx.array_types import Bools, Floats, Ints
from dlx.errors import InputError


class _Columns(NamedTuple):
    features: Floats  # [N, F]
    legal: Bools  # [N, A]
    action: Ints  # [N]
    reward: Floats  # [N]
    discount: Floats  # [N] 0 on termination, else 1; the learner multiplies in its own factor
    next_features: Floats  # [N, F]
    next_legal: Bools  # [N, A]
    last: Bools  # [N] the final step of a dialogue, whether terminated or truncated


class Transitions(_Columns):
    """N steps. In a rollout they are grouped by dialogue, and in time order within each.

    Attributes:
        ends_turn: [N] whether a step completes a system turn, or None if every step does. It is
            not among the tuple's columns, so a replay buffer does not store it.
    """

    ends_turn: Bools | None = None

    def __new__(cls, *columns: Any, ends_turn: Bools | None = None, **named_columns: Any) -> Self:
        transitions = super().__new__(cls, *columns, **named_columns)
        transitions.ends_turn = ends_turn
        return transitions

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**{**self._asdict(), "ends_turn": self.ends_turn, **changes})

    @property
    def size(self) -> int:
        """N, the number of steps."""
        return len(self.action)

    @property
    def dialogue_ids(self) -> Ints:
        """[N] the index of each step's dialogue, if these are the transitions of a rollout."""
        return np.cumsum(self.last) - self.last

    def take(self, indices: Ints) -> Transitions:
        """Return a copy of the transitions at `indices`."""
        subset = Transitions._make(column.take(indices, axis=0) for column in self)
        if self.ends_turn is not None:
            subset.ends_turn = self.ends_turn[indices]
        return subset

    def shift_rewards(self, shift: float) -> Transitions:
        """Return the transitions with `shift` added to the reward once per turn."""
        shifts = shift if self.ends_turn is None else np.float32(shift) * self.ends_turn
        return self._replace(reward=self.reward + shifts)

    def compute_discount_factors(self, discount: float) -> Floats | float:
        """Return the factor of each step, which is `discount` at the end of a turn and else 1."""
        return discount if self.ends_turn is None else np.where(self.ends_turn, discount, 1.0)

    def fold_turn_ends(self, discount: float) -> Transitions:
        """Return the transitions without `ends_turn`, for a learner that discounts every step.

        Within a turn, the `discount` column is divided by the learner's factor `discount`.
        """
        if self.ends_turn is None:
            return self
        if discount <= 0:
            raise InputError(
                f"policy.discount is {discount}, but this simulator's turns take several steps. "
                "Set it above 0."
            )
        factors = self.compute_discount_factors(discount) / discount
        return self._replace(discount=(factors * self.discount).astype(np.float32), ends_turn=None)


class Rollout(NamedTuple):
    """D complete dialogues."""

    transitions: Transitions | None  # None unless they were collected for a learner
    metrics: dict[str, Floats]  # [D] each, including `turns`

    @property
    def dialogue_count(self) -> int:
        """D, the number of dialogues."""
        return len(self.metrics["turns"])

    @property
    def step_count(self) -> int:
        """The number of executed actions, or of turns if there are no transitions."""
        transitions = self.transitions
        return int(self.metrics["turns"].sum()) if transitions is None else transitions.size
