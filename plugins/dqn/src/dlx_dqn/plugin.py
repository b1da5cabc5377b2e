"""Options of the DQN learner and of its default head and target."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import attrs
lazy import torch
lazy from torch import Tensor

import dlx
from dlx_networks.mlp import Mlp
from dlx_networks.warm_start import check_start_from
lazy from dlx_dqn.batch.learner import create_batch
lazy from dlx_dqn.batch.sizing import select_batch_size
lazy from dlx_dqn.learner import DqnLearner
lazy from dlx_dqn.policy import QPolicy
lazy from dlx_dqn.scalar_head import ScalarHead
lazy from dlx_networks.device import select_precision
lazy from dlx_networks.memory import convert_allocation_errors
lazy from dlx_networks.threads import limit_threads

if TYPE_CHECKING:
    from dlx_dqn import parts
    from dlx_networks.spec import LinearFactory, NetworkOptions

_PER_RUN_OPTIONS: tuple[str, ...] = (
    *("returns", "reward_shift", "start_from"),
    *("updates_per_dialogue", "updates_per_step", "early_updates", "early_dialogues", "warm_up"),
    *("learning_rate", "half_life", "weight_decay", "weight_decay_half_life", "max_gradient_norm"),
    *("target_period", "target_rate"),
)
"""Options in which the runs of a batch may differ, besides `discount` and `reward_scale`."""


@attrs.frozen(kw_only=True)
class Scalar:
    """One expected return per action, trained with the Huber loss."""

    inference_options: ClassVar = ()

    kappa: float = dlx.option(1.0, "Absolute TD error above which the loss is linear.", above=0)

    def build(self, context: dlx.Context) -> parts.Head:
        return ScalarHead(self.kappa)


@attrs.frozen
class Max:
    """The target network both selects and evaluates the next action."""

    def build(self, context: dlx.Context) -> parts.Target:
        def compute_bootstrap_outputs(
            online_q: parts.QEstimate, target_q: parts.QEstimate
        ) -> Tensor:
            return target_q.gather_outputs(target_q.select_greedy_actions())

        return compute_bootstrap_outputs


@attrs.frozen(kw_only=True)
class Dqn:
    """Q-learning with a neural network and experience replay (Mnih et al., 2015)."""

    needs: ClassVar = ("encoder", "replay")
    inference_options: ClassVar = ("device", "head", "linear", "network")

    network: NetworkOptions = dlx.component("network", Mlp(), "Maps features to action outputs.")
    head: dlx.Options[parts.Head] = dlx.component(
        "head", Scalar(), "Defines the score and the loss of an action's outputs."
    )
    target: dlx.Options[parts.Target] = dlx.component(
        "target", Max(), "Selects the outputs that the TD target bootstraps from."
    )
    returns: dlx.Options[parts.Returns] | None = dlx.component(
        "returns", None, "Transforms one-step transitions before they enter replay."
    )
    linear: dlx.Options[LinearFactory] | None = dlx.component(
        "linear", None, "Replaces the network's linear layers."
    )
    updates_per_dialogue: float = dlx.option(0.5, "Gradient updates per dialogue.", at_least=0)
    updates_per_step: float = dlx.option(0.0, "Additional updates per turn.", at_least=0)
    early_updates: int = dlx.option(
        0, "Additional updates, spread over the first early_dialogues.", at_least=0
    )
    early_dialogues: int = dlx.option(400, "Dialogues that share early_updates.", at_least=1)
    warm_up: int = dlx.option(2560, "Turns to collect before the first update.", at_least=0)
    batch_size: int = dlx.option(256, "Transitions per update.", at_least=1, at_most=65_536)
    learning_rate: float = dlx.option(1e-4, "Initial learning rate of Adam.", above=0)
    half_life: int | None = dlx.option(None, "Half-life of the learning rate, in updates.", above=0)
    weight_decay: float = dlx.option(0.0, "Decoupled weight decay, as in AdamW.", at_least=0)
    weight_decay_half_life: int | None = dlx.option(
        None, "Half-life of weight_decay, in updates.", above=0
    )
    max_gradient_norm: float | None = dlx.option(None, "Clip gradients to this L2 norm.", above=0)
    discount: float = dlx.option(0.99, "Discount factor (gamma) per turn.", at_least=0, at_most=1)
    reward_shift: float = dlx.option(0.0, "Added to each turn's reward, for learning only.")
    reward_scale: float = dlx.option(0.05, "Multiplies rewards after reward_shift.", above=0)
    target_period: int = dlx.option(3, "Gradient updates per target network update.", at_least=1)
    target_rate: float = dlx.option(
        1.0, "Polyak coefficient of a target network update. 1 is a copy.", above=0, at_most=1
    )
    tested: Literal["online", "target"] = dlx.option(
        "online", 'Network to evaluate and deploy. "target" varies less at a low target_rate.'
    )
    start_from: Path | None = dlx.option(
        None, "Run directory with the initial weights, which must fit this task.", keep=True
    )
    device: Literal["cpu", "cuda"] = dlx.option("cpu", '"cpu", or "cuda" for a GPU.')
    precision: Literal["auto", "float32", "tfloat32", "bfloat16"] = dlx.option(
        "auto",
        'Matrix product dtype in updates. Where supported, "auto" is bfloat16 on a CPU and '
        "tfloat32 on a GPU.",
    )

    @staticmethod
    def canonicalize_options(table: dict[str, Any]) -> dict[str, Any]:
        """Return `table` without the options that have no effect beside the others."""
        is_unused = {
            "early_dialogues": table["early_updates"] == 0,
            "tested": table["target_period"] == table["target_rate"] == 1,
        }
        return {name: value for name, value in table.items() if not is_unused.get(name)}

    def check(self, spec: Mapping[str, object]) -> Iterator[dlx.Problem]:
        capacity = getattr(spec.get("replay"), "capacity", self.batch_size)
        if capacity < self.batch_size:
            yield dlx.Problem(
                "batch_size",
                f"{self.batch_size} is more than replay.capacity, which is {capacity}. "
                "Lower batch_size or raise replay.capacity.",
            )

        if self.precision == "tfloat32" and self.device == "cpu":
            yield dlx.Problem("precision", '"tfloat32" needs device = "cuda". Use "float32".')
        yield from check_start_from(self.start_from)

    def build(self, context: dlx.Context) -> dlx.Policy:
        with limit_threads(context.run.threads), convert_allocation_errors():
            return DqnLearner(self, context)

    def build_inference_policy(self, context: dlx.Context) -> dlx.Policy:
        """Build only the evaluated network, whose weights the caller then restores.

        Args:
            context: Supplies the feature layout and the actions. It needs no replay buffer.
        """
        with limit_threads(context.run.threads), convert_allocation_errors():
            policy = QPolicy.from_options(self, context, is_training=False)
        # Inference is always float32, but a run that embeds this policy has the key in its
        # provenance, and resumes only if it is recorded again.
        self.select_precision(policy.device, context)
        return policy

    def select_precision(self, device: torch.device, context: dlx.Context) -> str:
        """Resolve `precision` on `device`, and record it in the provenance of `context`."""
        precision: Any = self.precision
        if precision == "auto" and device.type == "cuda" and torch.cuda.is_tf32_supported():
            precision = context.get_stored_provenance("precision") or "tfloat32"
        return select_precision(precision, device, context)

    @property
    def batch_key(self) -> Hashable:
        # The loss of a subclass may read these two from the first run's options.
        per_run = _PER_RUN_OPTIONS + (("discount", "reward_scale") if type(self) is Dqn else ())
        values = attrs.asdict(self, recurse=False, filter=attrs.filters.exclude(*per_run))
        return repr(type(self)), repr(values), self.target_period == self.target_rate == 1

    @property
    def is_accelerated(self) -> bool:
        return self.device == "cuda"

    def select_batch_size(self, spec: dlx.Spec, context: dlx.Context, worker_count: int) -> int:
        return select_batch_size(self, getattr(spec.replay, "capacity", 0), context, worker_count)

    def create_batch(self, learners: Sequence[dlx.Policy]) -> dlx.LearnerBatch | None:
        return create_batch(learners, is_accelerated=self.is_accelerated)


@dlx.hookimpl
def dlx_policies() -> dict[str, type]:
    return {"dqn": Dqn}


@dlx.hookimpl
def dlx_component_kinds() -> dict[str, str]:
    return {
        "head": "Defines the score and the loss of an action's network outputs.",
        "target": "Selects the outputs that a Q-learner bootstraps from.",
        "returns": "Transforms a Q-learner's transitions before they enter replay.",
    }


@dlx.hookimpl
def dlx_components() -> dict[str, dict[str, type]]:
    return {"head": {"scalar": Scalar}, "target": {"max": Max}}
