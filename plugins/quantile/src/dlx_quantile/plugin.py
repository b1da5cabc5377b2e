"""Options of the quantile head."""

from typing import ClassVar

import attrs

import dlx
lazy from dlx_dqn.parts import Head
lazy from dlx_quantile.head import QuantileHead


@attrs.frozen(kw_only=True)
class Quantile:
    """Learns the quantiles of each action's return at evenly spaced levels."""

    inference_options: ClassVar = ("cvar",)

    atoms: int = dlx.option(50, "Quantiles per action.", at_least=1, at_most=4096)
    kappa: float = dlx.option(1.0, "Huber threshold. 0 gives the pinball loss.", at_least=0)
    cvar: float | None = dlx.option(
        None, "Score by the mean of this lowest fraction of quantiles (CVaR).", above=0, at_most=1
    )

    def build(self, context: dlx.Context) -> Head:
        return QuantileHead(self)


@dlx.hookimpl
def dlx_components() -> dict[str, dict[str, type]]:
    return {"head": {"quantile": Quantile}}
