"""Action filters, which narrow the action mask in simulation and in deployment alike."""

from collections.abc import Sequence
from typing import Protocol

import attrs
import numpy as np

import dlx
from dlx_agenda.common.actions import SCRIPTED_ACTIONS
from dlx_agenda.system import filter_rules
from dlx_agenda.system.belief_state import BeliefState


class ActionFilter(Protocol):
    """What the options of a component of the kind `action_filter` build. It must be stateless."""

    def __call__(self, state: BeliefState, /) -> dlx.Bools:
        """Return the [D, A] allowed actions, in which A includes the scripted actions.

        Args:
            state: The dialogue states after the belief update.
        """


@attrs.frozen
class RuleFilter:
    """An `ActionFilter` that evaluates the rule with the index `rule` in `filter_rules`."""

    rule: int

    def __call__(self, state: BeliefState, /) -> dlx.Bools:
        compiled, states, batch_indices = state
        action_count = len(compiled.actions) + len(SCRIPTED_ACTIONS)
        allowed = np.empty((len(batch_indices), action_count), dtype=bool)
        filter_rules.evaluate_rule(
            self.rule, compiled.schemas, compiled.database, states, batch_indices, allowed
        )
        return allowed


def intersect_masks(masks: Sequence[dlx.Bools], action_count: int) -> dlx.Bools:
    """Return the intersection of masks, skipping each that would leave a dialogue no action.

    Args:
        masks: One or more [D, at least `action_count`] masks, in descending order of priority.
        action_count: The number of leading actions to consider.
    """
    result = np.ones((len(masks[0]), action_count), dtype=bool)
    for mask in masks:
        narrowed = result & mask[:, :action_count]
        np.copyto(result, narrowed, where=narrowed.any(axis=1, keepdims=True))
    return result
