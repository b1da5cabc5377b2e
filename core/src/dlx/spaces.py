"""Descriptions of a task's actions and features."""

import math
from collections.abc import Mapping, Sequence

import attrs

lazy from dlx.protocols import Policy, Simulator

DOMAIN_INDEPENDENT = "domain-independent"
"""The `Layout.signature` of features that mean the same in every domain of their simulator."""


@attrs.frozen
class Action:
    """A system action. For example, `request_area` has the kind `request` and the slot `area`."""

    name: str
    kind: str
    slot: str | None = None


@attrs.frozen
class ActionSpace:
    """The actions that one policy scores, and whether the simulator's action mask applies."""

    actions: Sequence[Action]
    is_masked: bool


def get_action_space(policy: Policy, simulator: Simulator) -> ActionSpace:
    """Return the action space of a policy on a task.

    Args:
        policy: if it sets `unmasked = True`, it ignores masks and also scores scripted actions.
        simulator: the task.
    """
    if getattr(policy, "unmasked", False):
        return ActionSpace([*simulator.actions, *simulator.scripted_actions], is_masked=False)
    return ActionSpace(simulator.actions, is_masked=True)


@attrs.frozen
class Layout:
    """Names and shapes of the blocks of a feature vector, in order."""

    blocks: Mapping[str, tuple[int, ...]]
    bounds: tuple[float, float] = (-math.inf, math.inf)  # of every feature
    # Equal for two tasks only if trained weights fit both. Without it, their data must be equal.
    signature: str | None = None
    is_padded: bool = False  # whether a block may end in rows of zeros, for a smaller task

    @property
    def size(self) -> int:
        """F, the number of features."""
        return sum(math.prod(shape) for shape in self.blocks.values())

    def get_slice(self, block: str) -> slice:
        """Return the slice of the feature vector that holds `block`."""
        preceding_shapes = list(self.blocks.values())[: list(self.blocks).index(block)]
        start = sum(math.prod(shape) for shape in preceding_shapes)
        return slice(start, start + math.prod(self.blocks[block]))
