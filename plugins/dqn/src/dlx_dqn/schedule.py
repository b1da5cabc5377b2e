"""The number of gradient updates after each rollout, and their learning rate and weight decay."""

import math

import dlx
from dlx_dqn.plugin import Dqn


class UpdateSchedule:
    """Derives the update count from total progress, so that rollout sizes do not affect it."""

    def __init__(self, options: Dqn) -> None:
        self._options = options
        self.scheduled_count = 0  # Includes the updates that were skipped during the warm-up.

    def schedule_updates(self, progress: dlx.Progress) -> int:
        """Return the number of updates that became due since the last call; 0 during warm-up.

        Args:
            progress: Training progress, including the latest rollout.
        """
        options, previous_count = self._options, self.scheduled_count
        self.scheduled_count = math.floor(
            options.updates_per_dialogue * progress.dialogues
            + options.updates_per_step * progress.steps
            + options.early_updates * min(progress.dialogues / options.early_dialogues, 1)
            + 1e-6  # In floating point, 0.29 * 100 is less than 29.
        )
        return self.scheduled_count - previous_count if progress.steps >= options.warm_up else 0

    def explain_missing_updates(self, progress: dlx.Progress) -> str:
        """Return a sentence that names the option that allowed no update.

        Args:
            progress: The progress of the whole run.
        """
        options = self._options
        if progress.steps < options.warm_up:
            return (
                f"policy.warm_up is {options.warm_up:,} turns, and training had only "
                f"{progress.steps:,}. Lower it or raise run.train_dialogues."
            )
        return (
            f"policy.updates_per_dialogue is {options.updates_per_dialogue:g}, so no update was "
            "due after the warm-up. Raise it or run.train_dialogues."
        )

    def compute_learning_rate(self, update_count: int) -> float:
        """Return `learning_rate`, decayed exponentially if `half_life` is set.

        Args:
            update_count: Number of completed updates.
        """
        options = self._options
        return options.learning_rate * _compute_decay_factor(update_count, options.half_life)

    def compute_weight_decay(self, update_count: int) -> float:
        """Return `weight_decay`, decayed exponentially if `weight_decay_half_life` is set.

        Args:
            update_count: Number of completed updates.
        """
        options = self._options
        factor = _compute_decay_factor(update_count, options.weight_decay_half_life)
        return options.weight_decay * factor


def _compute_decay_factor(update_count: int, half_life: int | None) -> float:
    return 0.5 ** (update_count / half_life) if half_life else 1.0
