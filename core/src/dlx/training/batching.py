"""What a learner implements so that several of its runs can train as one batch."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import attrs

from dlx.array_types import Floats
from dlx.context import Context
from dlx.experience.transitions import Transitions
from dlx.protocols import Policy, Progress, Turn
from dlx.spec.loader import Spec

type Experience = tuple[Transitions, Progress]
"""The arguments of `Learner.learn`."""


class LearnerBatch(Protocol):
    """Acts and learns in place of several learners. A run index selects one of them."""

    @property
    def is_accelerated(self) -> bool:
        """Whether it runs on a GPU. Otherwise each learner computes its own scores."""

    def compute_scores(self, turns: Mapping[int, Turn], /) -> Mapping[int, Floats]:
        """Return `Policy.scores` of each of `turns`, by run index."""

    def learn(self, experiences: Mapping[int, Experience], /) -> Mapping[int, Exception]:
        """Apply `Learner.learn` to each of `experiences`, and return the failed runs' errors."""

    def export_state(self, run_index: int, /) -> None:
        """Copy the state of run `run_index` to its components, which are about to be saved."""


@runtime_checkable
class BatchOptions(Protocol):
    """The options of a learner whose runs can be batched."""

    @property
    def batch_key(self) -> Hashable:
        """Equal for options that may share a batch."""

    @property
    def is_accelerated(self) -> bool:
        """Whether even a single run is faster as a batch."""

    def select_batch_size(self, spec: Spec, context: Context, worker_count: int, /) -> int:
        """Return the most runs that are worth batching in each of `worker_count` processes.

        Args:
            spec: the spec that has these options.
            context: has the spec's simulator and encoder.
            worker_count: the number of processes that share the machine.
        """

    def create_batch(self, learners: Sequence[Policy], /) -> LearnerBatch | None:
        """Return a batch that continues from the state of `learners`, or None if it cannot."""


def compute_batch_key(spec: Spec, context: Context) -> Hashable | None:
    """Return a value that is equal for runs that may share a batch, or None if `spec` cannot.

    Args:
        spec: a loaded spec.
        context: has the spec's simulator and encoder, as from `build_task_context`.
    """
    if not isinstance(spec.policy, BatchOptions):
        return None
    layout, run = context.layout, spec.run
    # Runs with other rollout counts would leave each other waiting.
    schedule = run.iterations, run.train_dialogues, run.parallel
    shapes = repr((layout.blocks, layout.is_padded, [*context.actions]))
    return spec.policy.batch_key, repr(type(spec.replay)), schedule, shapes


def serve_requests(
    batch: LearnerBatch, requests: Mapping[int, Turn | Experience]
) -> Mapping[int, Floats | Exception | None]:
    """Respond to the turns among `requests`, or to all of them if there is no turn.

    Learning waits until every rollout is complete, so that the runs update together.
    """
    if turns := {index: each for index, each in requests.items() if isinstance(each, Turn)}:
        return batch.compute_scores(turns)
    experiences = {index: each for index, each in requests.items() if not isinstance(each, Turn)}
    return {**dict.fromkeys(requests), **batch.learn(experiences)}


@attrs.frozen
class BatchMember:
    """The learner of one run, as represented by its batch."""

    batch: LearnerBatch
    run_index: int
    run_count: int
    submit_request: Callable[[Turn | Experience], Any]  # blocks until `serve_requests` responds

    def scores(self, turn: Turn) -> Floats:
        scores: Floats = self._get_response(turn)
        return scores

    def learn(self, transitions: Transitions, progress: Progress) -> None:
        self._get_response((transitions, progress))

    def _get_response(self, request: Turn | Experience) -> Any:
        if isinstance(response := self.submit_request(request), Exception):
            raise response
        return response
