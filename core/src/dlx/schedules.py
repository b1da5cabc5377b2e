"""Schedules for hyperparameters that change during training."""


def interpolate_linear(start: float, end: float, fraction: float) -> float:
    """Return the value of a linear schedule.

    Args:
        start: the value at `fraction` 0.
        end: the value from `fraction` 1 on.
        fraction: the elapsed fraction of the schedule.
    """
    return start + (end - start) * min(fraction, 1.0)
