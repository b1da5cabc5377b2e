"""Options of prioritized replay."""

import attrs

import dlx
lazy from dlx_prioritized.replay import PrioritizedReplay


@attrs.frozen(kw_only=True)
class Prioritized:
    """Samples transitions with a probability that increases with their latest TD error."""

    capacity: int = dlx.option(
        16_384, "Buffer size in transitions.", at_least=1, at_most=100_000_000
    )
    alpha: float = dlx.option(
        0.525, "Priority exponent. 0 samples uniformly.", at_least=0, at_most=4
    )
    beta: float = dlx.option(
        0.4, "Importance-sampling exponent. 1 removes the sampling bias.", at_least=0, at_most=1
    )
    floor: float = dlx.option(1e-5, "Added to each error to keep priorities positive.", above=0)

    def build(self, context: dlx.Context) -> dlx.Replay:
        return PrioritizedReplay(self, context.rng)


@dlx.hookimpl
def dlx_replay_buffers() -> dict[str, type]:
    return {"prioritized": Prioritized}
