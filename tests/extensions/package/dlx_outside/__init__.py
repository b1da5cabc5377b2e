"""A third party's plugin, which uses only the documented API."""

from typing import ClassVar

import attrs

import dlx
lazy from dlx_outside.gru import GruLearner
lazy from dlx_outside.iqn import ImplicitQuantileHead
lazy from dlx_outside.munchausen import MunchausenTarget
lazy from dlx_outside.user import TerseUser


@attrs.frozen(kw_only=True)
class Munchausen:
    """The target of Munchausen DQN (Vieillard et al., 2020), for the scalar head."""

    temperature: float = dlx.option(0.03, "Of the soft policy.", above=0)
    scale: float = dlx.option(0.9, "Of the log-policy bonus.", at_least=0)

    def build(self, context):
        return MunchausenTarget(self.temperature, self.scale)


@attrs.frozen(kw_only=True)
class Iqn:
    """Implicit quantiles (Dabney et al., 2018), with an embedding per action."""

    width: int = dlx.option(8, "Size of the embeddings.", at_least=1)
    samples: int = dlx.option(4, "Quantile levels per estimate.", at_least=1)

    def build(self, context):
        return ImplicitQuantileHead(self.width, self.samples)


@attrs.frozen(kw_only=True)
class Gru:
    """REINFORCE with a gated recurrent unit."""

    needs: ClassVar = ("encoder", dlx.GREEDY_SELECTION)

    hidden_size: int = dlx.option(8, "Size of the recurrent state.", at_least=1)
    learning_rate: float = dlx.option(0.01, "Of gradient ascent.", above=0)

    def build(self, context):
        return GruLearner(self, context)


@attrs.frozen(kw_only=True)
class Terse:
    """A user who states one value at a time, and accepts the first matching offer."""

    constraint_count: int = dlx.option(2, "Constraints in a goal.", at_least=1)

    def build(self, context):
        return lambda domain, rng: TerseUser(domain, rng, self.constraint_count)


@dlx.hookimpl
def dlx_policies():
    return {"gru": Gru}


@dlx.hookimpl
def dlx_components():
    return {"target": {"munchausen": Munchausen}, "head": {"iqn": Iqn}, "user": {"terse": Terse}}
