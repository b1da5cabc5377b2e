"""The ε-safe selector."""

from collections.abc import Iterator, Mapping

import attrs
import numpy as np

import dlx
from dlx_safe_transfer.frozen_policy import FrozenPolicy
from dlx_safe_transfer.schedule import MixtureSchedule

UNTRAINED_SOURCE_MESSAGE = (
    "is an untrained learner. Train it first, and then give its run directory: "
    'source = { use = "trained", run = "DIRECTORY" }.'
)


@attrs.frozen(kw_only=True)
class SafeTransfer(MixtureSchedule):
    """Samples each action from a mixture of a source policy, a random one and the greedy one."""

    source: dlx.Options[dlx.Policy] = dlx.component(
        "policy", dlx.REQUIRED, 'The source policy. "trained" loads it from a run.'
    )
    encoder: dlx.Options[dlx.Encoder] | None = dlx.component(
        "encoder", None, "The source policy's encoder, if it differs from the learner's."
    )

    def check(self, spec: Mapping[str, object]) -> Iterator[dlx.Problem]:
        if "replay" in getattr(self.source, "needs", ()):
            yield dlx.Problem("source", UNTRAINED_SOURCE_MESSAGE)
        capabilities = {"encoder", *getattr(self.encoder, "provides", ())}
        if self.encoder and capabilities.isdisjoint(getattr(self.source, "needs", ())):
            yield dlx.Problem(
                "encoder", "is unused, because source needs no encoder or has its own. Remove it."
            )

    def build(self, context: dlx.Context) -> dlx.Selector:
        source = self._build_source_policy(context)

        def select_actions(scores: dlx.Floats, turn: dlx.Turn) -> dlx.Ints:  # [D, A] -> [D]
            source_weight, random_weight = self.compute_mixture_weights(turn.progress)
            samples = context.rng.random((len(scores), 1))
            is_source = samples < source_weight
            is_random = ~is_source & (samples < source_weight + random_weight)
            source_count, random_count = np.count_nonzero(is_source), np.count_nonzero(is_random)
            if source_count:
                scores = np.where(is_source, source.scores(turn), scores)
            if random_count:
                scores = np.where(is_random, context.rng.random(scores.shape), scores)
            _record_fractions(context, len(scores), int(source_count), int(random_count))
            return dlx.best_legal(scores, turn)

        return select_actions

    def _build_source_policy(self, context: dlx.Context) -> dlx.Policy:
        encoder = context.build("encoder", self.encoder) if self.encoder else None
        overrides = {"encoder": encoder} if encoder else {}
        policy = context.build("source", self.source, **overrides)
        if isinstance(policy, dlx.UpdateCounter) and policy.update_count == 0:
            raise dlx.InputError(f"selector.source {UNTRAINED_SOURCE_MESSAGE}")
        if not dlx.get_action_space(policy, context.simulator).is_masked:
            raise dlx.InputError(
                "selector.source ignores the action mask and has actions that the learner lacks. "
                "Use a policy with the learner's action space; dlx plugins lists the policies."
            )
        source = FrozenPolicy(policy, encoder)
        # An incompatible source fails here, before training. One that reads the learner's features
        # is skipped, because that encoder arrives only with the turns of a rollout.
        if encoder or "encoder" not in getattr(self.source, "needs", ()):
            _score_initial_turn(source, context)
        return source


def _score_initial_turn(source: dlx.Policy, context: dlx.Context) -> None:
    """Apply `source` to the first turn of the dialogue with seed 0, without an encoder."""
    dialogues, batch_indices = context.simulator.start(np.zeros(1, dtype=np.uint64)), np.arange(1)
    turn = dlx.Turn(
        state=dialogues.state(batch_indices),
        legal=dialogues.legal(batch_indices),
        exploring=False,
        progress=dlx.Progress(total_dialogues=0),
        encoder=None,
    )
    source.scores(turn)
    if hasattr(dialogues, "close"):
        dialogues.close()


def _record_fractions(
    context: dlx.Context, batch_size: int, source_count: int, random_count: int
) -> None:
    """Record the fraction of `batch_size` actions that each of the three policies selected."""
    counts = {
        "transfer": source_count,
        "random": random_count,
        "greedy": batch_size - source_count - random_count,
    }
    for metric, count in counts.items():
        context.record(metric, count / batch_size, batch_size)
