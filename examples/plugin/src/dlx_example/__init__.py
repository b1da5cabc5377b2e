"""A selector and a head for dlx. Every command imports this module, so it imports lazily."""

import attrs
import numpy as np

import dlx
lazy from dlx_dqn.parts import Head
lazy from dlx_example.head import ExpectileHead


@attrs.frozen(kw_only=True)
class Boltzmann:
    """Samples a legal action from the softmax of the scores."""

    temperature: float = dlx.option(0.05, "Softmax temperature.", above=0)

    def build(self, context: dlx.Context) -> dlx.Selector:
        def select_actions(scores: dlx.Floats, turn: dlx.Turn) -> dlx.Ints:  # [D, A] -> [D]
            # The argmax of logits plus Gumbel noise is a sample from their softmax.
            noise: dlx.Floats = context.rng.gumbel(size=scores.shape)
            return dlx.best_legal(np.add(scores / self.temperature, noise), turn)

        return select_actions


@attrs.frozen(kw_only=True)
class Expectile:
    """Learns one expectile of the return per action."""

    level: float = dlx.option(0.4, "0.5 learns the mean. Lower is risk-averse.", above=0, below=1)

    def build(self, context: dlx.Context) -> Head:
        return ExpectileHead(self.level)


@dlx.hookimpl
def dlx_action_selectors() -> dict[str, type]:
    return {"boltzmann": Boltzmann}


@dlx.hookimpl
def dlx_components() -> dict[str, dict[str, type]]:
    return {"head": {"expectile": Expectile}}
