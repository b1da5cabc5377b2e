"""The paper's two handcrafted policies."""

from typing import ClassVar

import attrs
import numpy as np

import dlx
from dlx_slotfill.form import (
    ACTION_NAMES,
    ASK_NEXT,
    FORM_STATE,
    REPEAT_NUMPAD,
    REPEAT_ORAL,
    SUMMARIZE_INFORM,
    Form,
)

_ONE_HOT_SCORES = np.eye(len(ACTION_NAMES), dtype=np.float32)


@attrs.frozen(kw_only=True)
class _Handcrafted:
    """Assigns score 1 to the selected action and 0 to all others."""

    needs: ClassVar = (FORM_STATE,)
    repeat_action: ClassVar[int]

    threshold: float = dlx.option(
        0.5, "Recognition score below which the slot is requested again.", at_least=0, at_most=1
    )

    def build(self, context: dlx.Context) -> dlx.Policy:
        return self

    def scores(self, turn: dlx.Turn) -> dlx.Floats:
        return _ONE_HOT_SCORES.take([self._select_action(form) for form in turn.state], axis=0)

    def _select_action(self, form: Form) -> int:
        if form.scores and form.scores[-1] < self.threshold:
            return self.repeat_action
        return SUMMARIZE_INFORM if form.is_complete else ASK_NEXT


@attrs.frozen(kw_only=True)
class Safe(_Handcrafted):
    """Requests a low-scoring slot again by voice, which never causes a hang-up."""

    repeat_action: ClassVar[int] = REPEAT_ORAL


@attrs.frozen(kw_only=True)
class Unsafe(_Handcrafted):
    """Requests a low-scoring slot again on the keypad, which can cause a hang-up."""

    repeat_action: ClassVar[int] = REPEAT_NUMPAD
