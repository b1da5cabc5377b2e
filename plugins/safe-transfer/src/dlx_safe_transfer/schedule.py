"""The weights of the three policies in the ε-safe mixture, as training progresses."""

import attrs

import dlx


@attrs.frozen(kw_only=True)
class MixtureSchedule:
    """Linear schedules of the source policy's probability τ, and of ε."""

    transfer_start: float = dlx.option(
        0.95, "Initial probability of following the source policy.", at_least=0, at_most=1
    )
    transfer_end: float = dlx.option(
        0.0, "Final probability of following the source policy.", at_least=0, at_most=1
    )
    transfer_decay: float = dlx.option(
        0.5, "Fraction of training from transfer_start to transfer_end.", above=0, at_most=1
    )
    random_start: float = dlx.option(
        0.3, "Initial ε: the probability that any other action is random.", at_least=0, at_most=1
    )
    random_end: float = dlx.option(0.0, "Final ε.", at_least=0, at_most=1)
    random_decay: float = dlx.option(
        1.0, "Fraction of training from random_start to random_end.", above=0, at_most=1
    )

    def compute_mixture_weights(self, progress: dlx.Progress) -> tuple[float, float]:
        """Return the probabilities of the source policy and of the random policy at `progress`."""
        source_weight = dlx.interpolate_linear(
            self.transfer_start, self.transfer_end, progress.fraction / self.transfer_decay
        )
        epsilon = dlx.interpolate_linear(
            self.random_start, self.random_end, progress.fraction / self.random_decay
        )
        return source_weight, (1 - source_weight) * epsilon
