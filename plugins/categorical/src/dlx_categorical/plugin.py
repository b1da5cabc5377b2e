"""Options of the categorical head."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import attrs

import dlx
lazy from dlx_categorical.head import CategoricalHead
lazy from dlx_dqn.parts import Head


@attrs.frozen(kw_only=True)
class Categorical:
    """Learns a categorical distribution of each action's return over evenly spaced atoms."""

    inference_options: ClassVar = ()

    atoms: int = dlx.option(51, "Atoms in the support.", at_least=2, at_most=4096)
    low: float = dlx.option(-1.25, "Lowest atom, as a return times policy.reward_scale.")
    high: float = dlx.option(0.95, "Highest atom, as a return times policy.reward_scale.")

    def check(self, spec: Mapping[str, object]) -> Iterator[dlx.Problem]:
        if self.low >= self.high:
            yield dlx.Problem(
                "high",
                f"{self.high} is not above low, which is {self.low}. "
                "Set low and high to the minimum and maximum return, times policy.reward_scale.",
            )

    def build(self, context: dlx.Context) -> Head:
        return CategoricalHead(self, context.name)


@dlx.hookimpl
def dlx_components() -> dict[str, dict[str, type]]:
    return {"head": {"categorical": Categorical}}
