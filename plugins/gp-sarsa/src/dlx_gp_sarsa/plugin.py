"""The options of GP-SARSA."""

from typing import ClassVar

import attrs

import dlx
lazy from dlx_gp_sarsa.learner import GpSarsaLearner


@attrs.frozen(kw_only=True)
class GpSarsa:
    """A Gaussian process over Q that explores by posterior sampling (Gašić and Young, 2014)."""

    needs: ClassVar = ("encoder",)
    inference_options: ClassVar = ()

    noise: float = dlx.option(
        5.0, "Standard deviation of a return around its Q-value.", at_least=1e-3, at_most=1e6
    )
    threshold: float = dlx.option(
        0.001,
        "Squared distance from the dictionary's span above which a state is added to it.",
        at_least=1e-12,
    )
    exploration: float = dlx.option(
        1.0, "Scale of the posterior standard deviation in training.", at_least=0
    )
    discount: float = dlx.option(1.0, "Discount factor (gamma) per turn.", at_least=0, at_most=1)

    def build(self, context: dlx.Context) -> dlx.Policy:
        return GpSarsaLearner(self, context)


@dlx.hookimpl
def dlx_policies() -> dict[str, type]:
    return {"gp-sarsa": GpSarsa}
