"""Options of n-step returns (Sutton and Barto, 2018, chapter 7)."""

import functools

import attrs

import dlx
from dlx_n_step.returns import compute_n_step_transitions
lazy from dlx_dqn.parts import Returns


@attrs.frozen(kw_only=True)
class NStep:
    """Sums the discounted rewards of several turns before bootstrapping."""

    steps: int = dlx.option(3, "Turns per return. 1 is one-step Q-learning.", at_least=1)

    def build(self, context: dlx.Context) -> Returns:
        return functools.partial(compute_n_step_transitions, steps=self.steps)


@dlx.hookimpl
def dlx_components() -> dict[str, dict[str, type]]:
    return {"returns": {"n-step": NStep}}
