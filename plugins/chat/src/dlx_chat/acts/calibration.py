"""Calibration of NLU confidences to the distribution that the policy was trained on."""

from collections.abc import Sequence

from dlx_dialogue import MAX_HYPOTHESES, Reading


def calibrate_hypotheses(hypotheses: Sequence[Reading], typical_confidence: float) -> list[Reading]:
    """Return `hypotheses` in descending order, with confidences scaled by `typical_confidence`.

    Args:
        hypotheses: the NLU's n-best list.
        typical_confidence: of the top hypothesis in training. At 1, training had no input errors,
            so only the top hypothesis is kept, with confidence 1.
    """
    ranked = sorted(hypotheses, key=lambda hypothesis: -hypothesis[1])
    if typical_confidence == 1:
        return [Reading(act) for act, _ in ranked[:1]]
    scaled = [Reading(act, confidence * typical_confidence) for act, confidence in ranked]
    return scaled[: MAX_HYPOTHESES - 1]  # The last entry is reserved for `null()`.
