"""Priorities and importance-sampling weights, of numpy arrays or of torch tensors."""

from typing import Any


def compute_priorities(errors: Any, floor: Any, alpha: Any) -> Any:
    """Return the priorities of absolute TD `errors`, given the options `floor` and `alpha`."""
    return (errors + floor) ** alpha


def compute_weights(priorities: Any, min_priority: Any, beta: Any) -> Any:
    """Return (N P)^-β divided by its maximum in a sample. N and the total priority cancel.

    Args:
        priorities: The sampled transitions' priorities.
        min_priority: The least of them.
        beta: The importance-sampling exponent.
    """
    return (min_priority / priorities) ** beta
