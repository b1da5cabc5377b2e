"""The categorical head (Bellemare et al., 2017). An action's outputs are its atoms' logits."""

import torch
from torch import Tensor

import dlx
from dlx_categorical.plugin import Categorical

SUPPORT_TOLERANCE = 1e-4
"""The fraction of the support's width by which a rounded return may exceed it."""


def project_distribution(returns: Tensor, probabilities: Tensor, low: float, high: float) -> Tensor:
    """Distribute each probability linearly between the two atoms adjacent to its return.

    Args:
        returns: [B, W] returns, which are clipped to the range from `low` to `high`.
        probabilities: [B, W] probabilities of the returns.
        low: The lowest atom.
        high: The highest atom.

    Returns:
        [B, W] probabilities of W evenly spaced atoms from `low` to `high`.
    """
    interval_count = probabilities.shape[1] - 1
    positions = ((returns - low) * (interval_count / (high - low))).clamp(0, interval_count)
    # Using floor and floor + 1, not ceiling, preserves the mass of a return that equals an atom.
    lower_indices = positions.long().clamp(0, interval_count - 1)
    upper_mass = probabilities * (positions - lower_indices)
    projected = torch.zeros_like(probabilities).scatter_add_(
        1, lower_indices, probabilities - upper_mass
    )
    return projected.scatter_add_(1, lower_indices + 1, upper_mass)


class CategoricalHead:
    def __init__(self, options: Categorical, key: str = "policy.head") -> None:
        self._key = key
        self.width = options.atoms
        self._bounds = options.low, options.high
        self._atoms = torch.linspace(options.low, options.high, options.atoms)

    def scores(self, outputs: Tensor) -> Tensor:
        # In bfloat16, similar expected returns would round to the same score.
        with torch.autocast(outputs.device.type, enabled=False):
            return outputs.softmax(dim=2, dtype=torch.float32) @ self._get_atoms(outputs.device)

    def loss(
        self, predicted: Tensor, next_outputs: Tensor, reward: Tensor, discount: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the [B] cross-entropies as losses and the [B] KL divergences as errors."""
        returns = reward[:, None] + discount[:, None] * self._get_atoms(reward.device)  # [B, W]
        target = project_distribution(returns, next_outputs.softmax(dim=1), *self._bounds)
        losses = -(target * predicted.log_softmax(dim=1)).sum(dim=1)
        return losses, (losses.detach() + torch.xlogy(target, target).sum(dim=1)).clamp(min=0)

    def validate_returns(self, returns: dlx.Floats) -> None:
        """Raise InputError if the projection would clip any of the [N] scaled `returns`."""
        (low, high), minimum, maximum = self._bounds, returns.min(), returns.max()
        tolerance = SUPPORT_TOLERANCE * (high - low)
        problems = []
        if minimum < low - tolerance:
            problems.append(f"{self._key}.low is {low}, but a return is {minimum:.4g}")
        if maximum > high + tolerance:
            problems.append(f"{self._key}.high is {high}, but a return is {maximum:.4g}")
        if problems:
            raise dlx.InputError(
                f"{'; '.join(problems)}, after policy.reward_scale. Start a new run with low and "
                "high set to the task's minimum and maximum return, times policy.reward_scale."
            )

    def _get_atoms(self, device: torch.device) -> Tensor:
        if self._atoms.device != device:
            with torch.inference_mode(False):  # Updates use the same tensor.
                self._atoms = self._atoms.to(device)
        return self._atoms
