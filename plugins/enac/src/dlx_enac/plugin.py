"""The options of the episodic natural actor-critic."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import attrs

import dlx
lazy from dlx_enac.learner import NaturalActorCritic


@attrs.frozen(kw_only=True)
class Enac:
    """A softmax policy that follows the natural gradient (Peters and Schaal, 2008)."""

    # The policy samples its own actions, and any further exploration would bias the gradient.
    needs: ClassVar = ("encoder", dlx.GREEDY_SELECTION)
    inference_options: ClassVar = ()

    batch_size: int = dlx.option(80, "Dialogues per update.", at_least=2, at_most=4096)
    learning_rate: float = dlx.option(0.8, "Step size along the natural gradient.", above=0)
    ridge: float = dlx.option(0.3, "L2 regularization of the critic, per dialogue.", at_least=1e-9)
    discount: float = dlx.option(0.97, "Discount factor (gamma) per turn.", at_least=0, at_most=1)

    def check(self, spec: Mapping[str, object]) -> Iterator[dlx.Problem]:
        run = spec.get("run")
        # Inference loads no selector, and is independent of the rollout size.
        if "selector" not in spec or not isinstance(run, dlx.RunOptions):
            return
        if min(run.parallel, run.train_dialogues) > self.batch_size:
            yield dlx.Problem(
                "batch_size",
                f"{self.batch_size} is less than run.parallel, which is {run.parallel}, so whole "
                "updates would use dialogues of an earlier policy. Raise batch_size or lower "
                "run.parallel.",
            )

    def build(self, context: dlx.Context) -> dlx.Policy:
        return NaturalActorCritic(self, context)


@dlx.hookimpl
def dlx_policies() -> dict[str, type]:
    return {"enac": Enac}
