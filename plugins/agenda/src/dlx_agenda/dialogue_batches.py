"""The parts of `dlx.Dialogues` that are the same for every compiled simulator."""

from collections.abc import Sequence

import numpy as np

import dlx


def validate_step(
    batch_indices: dlx.Ints, actions: dlx.Ints, action_count: int, ended: dlx.Bools
) -> None:
    """Raise ValueError unless a step is safe for compiled code, which has no bounds checks.

    Args:
        batch_indices: [D] the dialogues to advance.
        actions: [D] their actions.
        action_count: The number of actions, including the scripted ones.
        ended: Whether each dialogue of the whole batch has ended.
    """
    if actions.dtype != np.int64:
        raise ValueError(f"actions must have the dtype int64, got {actions.dtype}.")
    # The unsigned view also rejects negative actions.
    if len(batch_indices) != len(actions) or actions.view(np.uint64).max(initial=0) >= action_count:
        raise ValueError(
            f"actions must have one value from 0 to {action_count - 1} for each of the "
            f"{len(batch_indices)} batch indices, got {actions}."
        )
    if ended[batch_indices].any():
        raise ValueError(
            f"the dialogues at batch indices {batch_indices[ended[batch_indices]]} have "
            "ended, and must be restarted before another step."
        )


def compute_termination_metrics(
    reason_indices: dlx.Ints, reasons: Sequence[str]
) -> dict[str, dlx.Floats]:
    """Return a [D] indicator for each termination reason, by metric name.

    Args:
        reason_indices: [D] each dialogue's index into `reasons`.
        reasons: The names of the termination reasons.
    """
    return {
        dlx.TERMINATION_PREFIX + reason: (reason_indices == index).astype(float)
        for index, reason in enumerate(reasons)
    }
