"""Options of noisy linear layers."""

from typing import ClassVar

import attrs

import dlx
lazy from dlx_networks.spec import LinearFactory
lazy from dlx_noisy.layers import NoisyLinearFactory


@attrs.frozen(kw_only=True)
class Noisy:
    """Explores by adding Gaussian noise with a learned scale to the parameters."""

    inference_options: ClassVar = ()

    sigma: float = dlx.option(
        0.5, "A layer's initial noise scale is sigma / sqrt(input size).", at_least=0
    )

    def build(self, context: dlx.Context) -> LinearFactory:
        return NoisyLinearFactory(self.sigma, context.rng)


@dlx.hookimpl
def dlx_components() -> dict[str, dict[str, type]]:
    return {"linear": {"noisy": Noisy}}
