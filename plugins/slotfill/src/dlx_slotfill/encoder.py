"""A discretized one-hot encoding of the form, for tabular learners."""

from typing import ClassVar

import attrs
import numpy as np

import dlx
from dlx_slotfill.form import FORM_STATE, Form


@attrs.frozen(kw_only=True)
class SlotScores:
    """One-hot codes of the filled slot count, the current score and the lowest earlier score."""

    needs: ClassVar = (FORM_STATE,)

    bins: int = dlx.option(2, "Number of equal-width score bins.", at_least=1, at_most=1000)
    keypad_requests: int = dlx.option(
        0,
        "Also encode the keypad request count up to this value, which matters to Poisson users.",
        at_least=0,
        at_most=1000,
    )

    def build(self, context: dlx.Context) -> dlx.Encoder:
        batch_indices = np.arange(1)
        (form,) = context.simulator.start(np.zeros(1, dtype=np.uint64)).state(batch_indices)
        return FormEncoder(self, form.slot_count)


class FormEncoder:
    def __init__(self, options: SlotScores, slot_count: int) -> None:
        self._bin_count, self._max_keypad_requests = options.bins, options.keypad_requests
        blocks = {
            "asked": (slot_count + 1,),
            "current score": (options.bins,),
            "lowest earlier score": (options.bins,),
            "keypad requests": (options.keypad_requests + 1,),
        }
        signature = (
            f"slot-scores: {slot_count} slots, {options.bins} bins, "
            f"{options.keypad_requests} keypad requests"
        )
        self.layout = dlx.Layout(blocks, bounds=(0.0, 1.0), signature=signature)
        self._feature_count = self.layout.size
        self._block_offsets = np.array([self.layout.get_slice(block).start for block in blocks])

    def encode(self, state: list[Form]) -> dlx.Floats:
        categories = np.array([self._discretize_form(form) for form in state])  # [D, blocks]
        features = np.zeros((len(state), self._feature_count), dtype=np.float32)
        features[np.arange(len(state))[:, None], categories + self._block_offsets] = 1
        return features

    def _discretize_form(self, form: Form) -> tuple[int, int, int, int]:
        """Return the one-hot index within each block. A missing score counts as 1."""
        scores, bin_count = form.scores, self._bin_count
        current_score = scores[-1] if scores else 1.0
        lowest_earlier_score = min(scores[:-1]) if len(scores) > 1 else 1.0
        return (
            len(scores),
            min(int(current_score * bin_count), bin_count - 1),
            min(int(lowest_earlier_score * bin_count), bin_count - 1),
            min(form.keypad_requests, self._max_keypad_requests),
        )
