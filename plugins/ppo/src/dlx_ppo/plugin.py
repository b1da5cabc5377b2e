"""Options of the PPO learner."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import attrs

import dlx
from dlx_networks.mlp import Mlp
from dlx_networks.warm_start import check_start_from
lazy from dlx_networks.memory import convert_allocation_errors
lazy from dlx_networks.threads import limit_threads
lazy from dlx_ppo.learner import PpoLearner
lazy from dlx_ppo.policy import ActorCritic

if TYPE_CHECKING:
    from dlx_networks.spec import NetworkOptions


@attrs.frozen(kw_only=True)
class Ppo:
    """Proximal policy optimization (Schulman et al., 2017) with action masks and GAE."""

    # The probability ratios assume that the policy itself sampled every action.
    needs: ClassVar = ("encoder", dlx.GREEDY_SELECTION)
    inference_options: ClassVar = ("network",)

    network: NetworkOptions = dlx.component(
        "network", Mlp(hidden=(128, 64)), "Maps features to logits and the state value."
    )
    epochs: int = dlx.option(4, "Passes over each rollout.", at_least=1)
    batch_size: int = dlx.option(256, "Turns per gradient update.", at_least=2, at_most=65_536)
    clip_range: float = dlx.option(0.2, "Clips probability ratios to 1 ± this.", above=0)
    value_weight: float = dlx.option(0.5, "Weight of the critic's squared error.", at_least=0)
    entropy_weight: float = dlx.option(0.01, "Weight of the entropy bonus.", at_least=0)
    learning_rate: float = dlx.option(1e-3, "Initial learning rate of Adam.", above=0)
    anneal: bool = dlx.option(True, "Decay learning_rate linearly to 0 over the run.")
    weight_decay: float = dlx.option(0.0, "Decoupled weight decay, as in AdamW.", at_least=0)
    max_gradient_norm: float = dlx.option(0.5, "Clip gradients to this L2 norm.", above=0)
    discount: float = dlx.option(0.99, "Discount factor (gamma) per turn.", at_least=0, at_most=1)
    gae_lambda: float = dlx.option(
        0.95, "GAE's lambda: 0 gives TD errors, and 1 Monte Carlo returns.", at_least=0, at_most=1
    )
    reward_shift: float = dlx.option(0.0, "Added to each turn's reward, for learning only.")
    reward_scale: float = dlx.option(0.05, "Multiplies rewards after reward_shift.", above=0)
    start_from: Path | None = dlx.option(
        None, "Run directory with the initial weights, which must fit this task.", keep=True
    )

    def check(self, spec: Mapping[str, object]) -> Iterator[dlx.Problem]:
        return check_start_from(self.start_from)

    def build(self, context: dlx.Context) -> dlx.Policy:
        with limit_threads(context.run.threads), convert_allocation_errors():
            return PpoLearner(self, context)

    def build_inference_policy(self, context: dlx.Context) -> dlx.Policy:
        """Build only the network, whose weights the caller then restores.

        Args:
            context: Supplies the feature layout and the actions.
        """
        with limit_threads(context.run.threads), convert_allocation_errors():
            return ActorCritic(self.network, context)


@dlx.hookimpl
def dlx_policies() -> dict[str, type]:
    return {"ppo": Ppo}
