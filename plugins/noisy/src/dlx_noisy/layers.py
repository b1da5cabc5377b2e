"""Linear layers with factorised Gaussian noise (Fortunato et al., 2018)."""

import functools
import math

import attrs
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from dlx_networks.modes import mark_deterministic


class Perturbation(nn.Module):
    """The parametrization `mean + scale * noise`, where noise is the outer product of `factors`."""

    def __init__(self, mean: Tensor, scale: float) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.full_like(mean, scale))
        self.factors: tuple[Tensor, ...] = ()

    @mark_deterministic  # `sample_noise` draws the factors from a numpy generator.
    def forward(self, mean: Tensor) -> Tensor:
        if not self.factors:
            return mean
        return torch.addcmul(mean, self.scale, functools.reduce(torch.outer, self.factors))


class NoisyLinear(nn.Linear):
    """A linear layer whose `weight` and `bias` include the noise, as lazy outputs require."""

    def __init__(self, input_size: int, output_size: int, sigma: float) -> None:
        super().__init__(input_size, output_size)  # Uniform in ±1/√input_size, as in the paper.
        scale = sigma / math.sqrt(input_size)
        # A tuple prevents torch from registering each module a second time.
        self.perturbations = Perturbation(self.weight, scale), Perturbation(self.bias, scale)
        for name, perturbation in zip(("weight", "bias"), self.perturbations, strict=True):
            parametrize.register_parametrization(self, name, perturbation)

    def sample_noise(self, rng: np.random.Generator) -> None:
        """Sample one noise factor per output and one per input.

        Args:
            rng: Source of the standard normal samples.
        """
        weight, bias = self.perturbations
        normal = rng.standard_normal(self.out_features + self.in_features, dtype=np.float32)
        noise = torch.as_tensor(np.sign(normal) * np.sqrt(np.abs(normal)))
        noise = noise.to(bias.scale, non_blocking=True)
        weight.factors = noise[: self.out_features], noise[self.out_features :]
        bias.factors = weight.factors[:1]

    def disable_noise(self) -> None:
        """Use the mean parameters until the next `sample_noise`."""
        for perturbation in self.perturbations:
            perturbation.factors = ()


@attrs.frozen
class NoisyLinearFactory:
    """Creates `NoisyLinear` layers, and holds the RNG that all networks of a learner share."""

    sigma: float
    rng: np.random.Generator

    def __call__(self, input_size: int, output_size: int) -> nn.Linear:
        return NoisyLinear(input_size, output_size, self.sigma)

    def set_noise(self, network: nn.Module, *, on: bool) -> None:
        for layer in (module for module in network.modules() if isinstance(module, NoisyLinear)):
            if on:
                layer.sample_noise(self.rng)
            else:
                layer.disable_noise()
