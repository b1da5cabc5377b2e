"""Departures from the benchmark's tasks. The options import this module, so it needs no numba."""

from typing import TYPE_CHECKING

import attrs

from dlx_dialogue import SUCCESS_REWARD, TURN_REWARD

if TYPE_CHECKING:
    from dlx_dialogue import Channel, DialogueFactory, GoalTracker, SimulatedUser

ERROR_RATES = {1: 0.0, 2: 0.0, 3: 0.15, 4: 0.15, 5: 0.15, 6: 0.30}  # by environment (S1)
TURN_LIMIT = 25


@attrs.frozen(kw_only=True)
class Variations:
    """The built options of `agenda` with the same names. A part that is None is the built-in one.

    Attributes:
        label: The options that make the task non-standard, or "" if there are none.
    """

    error_rate: float
    max_turns: int = TURN_LIMIT
    turn_reward: float = TURN_REWARD
    success_reward: float = SUCCESS_REWARD
    user: DialogueFactory[SimulatedUser] | None = None
    channel: DialogueFactory[Channel] | None = None
    goal_tracker: DialogueFactory[GoalTracker] | None = None
    label: str = ""
