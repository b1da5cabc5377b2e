"""Options of the dialogue log source and of the offline learners."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

import attrs

import dlx
from dlx_dqn.plugin import Dqn
from dlx_networks.mlp import Mlp
lazy from dlx_dialogue import DialogueLog
lazy from dlx_networks.memory import convert_allocation_errors
lazy from dlx_networks.threads import limit_threads
lazy from dlx_offline.learners import CloningLearner, ConservativeLearner
lazy from dlx_offline.source import LogSource

if TYPE_CHECKING:
    from dlx_networks.spec import NetworkOptions


@attrs.frozen(kw_only=True)
class Log:
    """The dialogues of a log, in order, starting again after the last."""

    needs: ClassVar = ("encoder",)

    file: Path = dlx.option(dlx.REQUIRED, "A dialogue log, as dlx eval --log writes.", keep=True)

    def check(self, spec: Mapping[str, object]) -> Iterator[dlx.Problem]:
        """Yield a problem for an on-policy learner, a mixture, or a file that is not a log."""
        if dlx.GREEDY_SELECTION in getattr(spec.get("policy"), "needs", ()):
            yield dlx.Problem(
                "use",
                "the policy learns only from actions that it has sampled itself. "
                'Set policy.use = "cql" or "cloning", or remove [experience].',
            )
        if spec.get("tasks"):
            yield dlx.Problem("use", "a log trains on one task. Remove tasks or [experience].")
        try:
            DialogueLog(self.file)[0]
        except dlx.InputError as error:
            yield dlx.Problem("file", str(error))

    def build(self, context: dlx.Context) -> dlx.ExperienceSource:
        return LogSource(DialogueLog(self.file), context.simulator, context.encoder)


@attrs.frozen(kw_only=True)
class Cql(Dqn):
    """Conservative Q-learning (Kumar et al., 2020): dqn with a penalty on unobserved actions."""

    penalty_weight: float = dlx.option(
        0.001, "Weight (alpha) of the penalty in the loss. At 0, this is dqn.", at_least=0
    )
    temperature: float = dlx.option(
        0.1, "Temperature of the penalty's soft maximum, in units of scaled reward.", above=0
    )

    def build(self, context: dlx.Context) -> dlx.Policy:
        with limit_threads(context.run.threads), convert_allocation_errors():
            return ConservativeLearner(self, context)


@attrs.frozen(kw_only=True)
class Cloning:
    """Behaviour cloning: maximizes the likelihood of the executed actions, ignoring rewards."""

    needs: ClassVar = Dqn.needs
    inference_options: ClassVar = ("device", "network")

    network: NetworkOptions = dlx.component("network", Mlp(), "Maps features to action logits.")
    updates_per_dialogue: float = dlx.option(0.5, "Gradient updates per dialogue.", at_least=0)
    batch_size: int = dlx.option(128, "Turns per update.", at_least=1, at_most=65_536)
    learning_rate: float = dlx.option(1e-3, "Initial learning rate of Adam.", above=0)
    half_life: int | None = dlx.option(None, "Half-life of the learning rate, in updates.", above=0)
    weight_decay: float = dlx.option(0.0, "Decoupled weight decay, as in AdamW.", at_least=0)
    start_from: Path | None = dlx.option(None, "Run directory with the initial weights.", keep=True)
    device: Literal["cpu", "cuda"] = dlx.option("cpu", '"cpu", or "cuda" for a GPU.')

    def _to_dqn_options(self) -> Dqn:
        """Return the options of a DQN whose scalar outputs serve as the logits."""
        options = attrs.asdict(self, recurse=False)
        return Dqn(**options, warm_up=0, target_period=1, precision="float32")

    def check(self, spec: Mapping[str, object]) -> Iterator[dlx.Problem]:
        return self._to_dqn_options().check(spec)

    def build(self, context: dlx.Context) -> dlx.Policy:
        with limit_threads(context.run.threads), convert_allocation_errors():
            return CloningLearner(self._to_dqn_options(), context)

    def build_inference_policy(self, context: dlx.Context) -> dlx.Policy:
        return self._to_dqn_options().build_inference_policy(context)


@dlx.hookimpl
def dlx_experience_sources() -> dict[str, type]:
    return {"log": Log}


@dlx.hookimpl
def dlx_policies() -> dict[str, type]:
    return {"cloning": Cloning, "cql": Cql}
