"""Running means of named metrics."""

from collections.abc import Mapping

import attrs
import numpy as np

from dlx.array_types import Floats

TASK_SEPARATOR = "@"
"""Separates a metric from the task of a mixture that it is restricted to: `reward@domain=cr`."""

TERMINATION_PREFIX = "ended_"
"""Starts the name of a metric that is 1 if a dialogue ended for one reason: `ended_max_turns`."""


@attrs.define
class MetricAccumulator:
    # For each metric: the count, the sum and the sum of squares. Checkpoints store this as it is.
    sums: dict[str, list[float]] = attrs.Factory(dict)

    def add_value(self, name: str, value: float, count: int = 1) -> None:
        self._add_sums(name, count, count * value, count * value * value)

    def add_batch(self, metrics: Mapping[str, Floats]) -> None:
        for name, metric in metrics.items():
            values = metric.astype(float)
            values = values[~np.isnan(values)]  # NaN means that the dialogue has no such metric.
            self._add_sums(name, len(values), float(values.sum()), float((values**2).sum()))
        if "success" in self.sums and "turns" in self.sums:
            # A batch without verdicts counts as failures once the simulator has given any.
            self.sums["success"][0] = self.sums["turns"][0]

    def _add_sums(self, name: str, count: int, total: float, square_sum: float) -> None:
        previous = self.sums.get(name, [0, 0.0, 0.0])
        self.sums[name] = [previous[0] + count, previous[1] + total, previous[2] + square_sum]

    def get_count(self, name: str) -> int:
        return int(self.sums.get(name, [0])[0])

    def compute_means(self) -> dict[str, float]:
        return {name: total / count for name, (count, total, _) in self.sums.items() if count}
