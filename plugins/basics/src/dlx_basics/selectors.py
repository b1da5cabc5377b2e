"""Greedy and ε-greedy action selection."""

from typing import ClassVar

import attrs
import numpy as np

import dlx


@attrs.frozen
class Greedy:
    """Selects the legal action with the highest score."""

    provides: ClassVar = (dlx.GREEDY_SELECTION,)

    def build(self, context: dlx.Context) -> dlx.Selector:
        return dlx.best_legal


@attrs.frozen(kw_only=True)
class EpsilonGreedy:
    """Selects a uniformly random legal action with probability ε, which decays linearly."""

    start: float = dlx.option(0.3, "Initial ε.", at_least=0, at_most=1)
    end: float = dlx.option(0.0, "Final ε.", at_least=0, at_most=1)
    decay: float = dlx.option(1.0, "Fraction of training over which ε decays.", above=0, at_most=1)
    warm_up_dialogues: int | None = dlx.option(
        None, "Dialogues over which a lower bound on ε falls from 1 to 0.", at_least=0
    )

    def build(self, context: dlx.Context) -> dlx.Selector:
        def select_actions(scores: dlx.Floats, turn: dlx.Turn) -> dlx.Ints:  # [D, A] -> [D]
            fraction = turn.progress.fraction / self.decay
            epsilon = dlx.interpolate_linear(self.start, self.end, fraction)
            if self.warm_up_dialogues:
                epsilon = max(epsilon, 1 - turn.progress.dialogues / self.warm_up_dialogues)
            context.record("epsilon", epsilon, len(scores))
            is_random = context.rng.random((len(scores), 1)) < epsilon
            return dlx.best_legal(
                np.where(is_random, context.rng.random(scores.shape), scores), turn
            )

        return select_actions
