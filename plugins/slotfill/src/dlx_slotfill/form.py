"""The actions, and the dialogue state that the system observes."""

from typing import NamedTuple

ACTION_NAMES = ("ask_next", "repeat_oral", "repeat_numpad", "summarize_inform")
ASK_NEXT, REPEAT_ORAL, REPEAT_NUMPAD, SUMMARIZE_INFORM = range(len(ACTION_NAMES))

FORM_STATE = "slot-filling form"
"""The capability that the simulator provides, and that its encoder and policies need."""


class Form(NamedTuple):
    """The state of one dialogue. Encoders and policies receive a list of these."""

    slot_count: int
    scores: tuple[float, ...] = ()  # recognition score per filled slot; the current slot is last
    keypad_requests: int = 0

    @property
    def is_complete(self) -> bool:
        return len(self.scores) == self.slot_count

    def get_action_mask(self) -> tuple[bool, ...]:
        """Return one flag per action, False only if the slot that it refers to does not exist."""
        has_current_slot = bool(self.scores)
        return not self.is_complete, has_current_slot, has_current_slot, True
