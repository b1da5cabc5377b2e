"""The training loop's steps: collect a rollout, update the policy, evaluate it."""

from collections.abc import Callable, Mapping

import attrs

from dlx.array_types import StateDict
from dlx.experience.sources import SimulatorSource
from dlx.experience.transitions import Rollout
from dlx.protocols import ExperienceSource, Learner, MetricLearner, Progress
from dlx.rng import Stream
from dlx.spec.loader import Sections
from dlx.training.batching import BatchMember
from dlx.training.collector import RolloutCollector
from dlx.training.components import build_components
from dlx.training.evaluation import evaluate_policy
from dlx.training.results import MetricSummary


class Trainer:
    """Trains a spec's policy step by step. It does no file I/O.

    Args:
        spec: the components to build.
        stored_provenance: the provenance of a run that is being resumed.
    """

    def __init__(self, spec: Sections, stored_provenance: Mapping[str, str] | None = None) -> None:
        self.run = spec.run
        self.components = built = build_components(spec, stored_provenance)
        self.collector = RolloutCollector(built.simulator, built.encoder, built.policy)
        self.source: ExperienceSource = (
            built.context.build("experience", spec.experience)
            if spec.experience
            else SimulatorSource(self.collector, built.selector, spec.run.seed)
        )
        self.progress = Progress(total_dialogues=spec.run.iterations * spec.run.train_dialogues)
        self._batch_member: BatchMember | None = None

    def join_batch(self, member: BatchMember) -> None:
        """Make `member` learn, and on a GPU also act, in place of the policy."""
        self._batch_member = member
        if member.batch.is_accelerated:
            self.collector.policy = member

    def skip_dialogues(self, dialogue_count: int) -> None:
        """Leave the run's first `dialogue_count` dialogues out of the progress and the source."""
        total = self.run.iterations * self.run.train_dialogues - dialogue_count
        self.progress = attrs.evolve(self.progress, total_dialogues=total)
        if isinstance(self.source, SimulatorSource):
            self.source = attrs.evolve(self.source, start_index=dialogue_count)

    def collect_rollout(self, dialogue_count: int) -> Rollout:
        """Return the source's next `dialogue_count` dialogues."""
        return self.source.collect_rollout(dialogue_count, self.progress)

    def update(self, rollout: Rollout) -> None:
        """Count `rollout` in the progress, and pass its transitions to the learner."""
        self.progress = attrs.evolve(
            self.progress,
            dialogues=self.progress.dialogues + rollout.dialogue_count,
            steps=self.progress.steps + rollout.step_count,
        )
        policy = self.components.policy
        if rollout.transitions is not None and isinstance(policy, Learner):
            if isinstance(policy, MetricLearner):
                policy.observe_metrics(rollout.metrics)
            (self._batch_member or policy).learn(rollout.transitions, self.progress)

    def train(self, dialogue_count: int) -> Rollout:
        """Collect a rollout of `dialogue_count` dialogues, update from it, and return it."""
        rollout = self.collect_rollout(dialogue_count)
        self.update(rollout)
        return rollout

    def evaluate(
        self,
        dialogue_count: int,
        on_rollout: Callable[[int], None] = lambda dialogue_count: None,
        stream: Stream = Stream.EVALUATION,
    ) -> MetricSummary:
        """Evaluate the greedy policy on `dialogue_count` dialogues, without affecting training."""
        context = self.components.context
        return evaluate_policy(
            self.collector, context, self.progress, dialogue_count, on_rollout, stream
        )

    def save(self) -> StateDict:
        if member := self._batch_member:
            member.batch.export_state(member.run_index)
        context = self.components.context
        return {
            "progress": self.progress.to_json(),
            "generators": context.rng_streams.save(),
            "recorded": dict(context.recorded_metrics.sums),
            **{
                key: component.save()
                for key, component in context.get_stateful_components().items()
            },
        }

    def restore(self, state: StateDict) -> None:
        """Restore the progress, and each other part that `state` holds."""
        context = self.components.context
        self.progress = Progress.from_json(state["progress"])
        context.rng_streams.restore(state.get("generators", {}))
        context.recorded_metrics.sums = dict(state.get("recorded", {}))
        for key, component in context.get_stateful_components().items():
            if key in state:
                component.restore(state[key])
