"""Recording an evaluation's dialogues in a log, whose format the simulator defines."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Protocol, runtime_checkable

import numpy as np

from dlx.array_types import Floats, Ints, Seeds
from dlx.errors import InputError
from dlx.experience.transitions import Rollout
from dlx.protocols import Dialogues, Policy, Progress, Turn, best_legal, close_dialogues
from dlx.training.collector import RolloutCollector, compute_scores


class RecordedDialogues(Dialogues, Protocol):
    """A batch of dialogues that retains every turn."""

    def format_log(self, probabilities: Sequence[Sequence[float]], /) -> Iterable[bytes]:
        """Return one line per finished dialogue, with its line break.

        Args:
            probabilities: for each dialogue, the behaviour probability of each executed action.
        """


@runtime_checkable
class RecordableSimulator(Protocol):
    """A simulator whose dialogues `dlx eval --log` can write."""

    def start_recording(self, seeds: Seeds, /) -> RecordedDialogues:
        """Start the dialogues that `start` creates from [D] `seeds`, and record them."""


class BehaviourPolicy:
    """Executes a policy's greedy action, or with `random_share` a uniformly sampled legal one."""

    def __init__(self, policy: Policy, random_share: float, rng: np.random.Generator) -> None:
        self._policy, self._random_share, self._rng = policy, random_share, rng
        self.unmasked = getattr(policy, "unmasked", False)
        self.probabilities: Floats = np.zeros(0)  # [D] of the latest actions

    def scores(self, turn: Turn, /) -> Floats:
        """Return [D, A] scores that are 1 for the sampled actions and otherwise 0."""
        share = self._random_share
        greedy_actions = best_legal(compute_scores(self._policy, turn), turn)
        random_actions = best_legal(self._rng.random(turn.legal.shape), turn)
        is_random = self._rng.random(len(greedy_actions)) < share
        actions = np.where(is_random, random_actions, greedy_actions)
        random_probabilities = share / turn.legal.sum(axis=1)
        self.probabilities = random_probabilities + (1 - share) * (actions == greedy_actions)
        scores: Floats = (actions[:, None] == np.arange(turn.legal.shape[1])).astype(float)
        return scores


class RecordingCollector(RolloutCollector):
    """Runs the policy of `collector` as a `BehaviourPolicy`, and writes each rollout to `file`."""

    def __init__(
        self,
        collector: RolloutCollector,
        file: BinaryIO,
        random_share: float,
        rng: np.random.Generator,
    ) -> None:
        if not isinstance(collector.simulator, RecordableSimulator):
            raise InputError(
                "the simulator has no start_recording method. Omit --log, or if the run is a "
                "mixture, select one task with --set simulator.KEY=VALUE."
            )
        self._start_recording, self._file = collector.simulator.start_recording, file
        self._behaviour_policy = BehaviourPolicy(collector.policy, random_share, rng)
        super().__init__(collector.simulator, collector.encoder, self._behaviour_policy)

    def collect_evaluation_rollout(self, seeds: Seeds, progress: Progress) -> Rollout:
        dialogues = self._start_recording(seeds)
        probabilities: list[list[float]] = [[] for _ in seeds]
        self._behaviour_policy.probabilities = np.zeros(0)  # The first callback precedes any step.

        def append_probabilities(_dialogues: Dialogues, batch_indices: Ints) -> None:
            latest = self._behaviour_policy.probabilities.tolist()
            for batch_index, probability in zip(batch_indices, latest, strict=False):
                probabilities[batch_index].append(probability)

        try:
            rollout = self.run_dialogues(
                dialogues, len(seeds), progress, None, append_probabilities
            )
            self._file.writelines(dialogues.format_log(probabilities))
        finally:
            close_dialogues(dialogues)
        return rollout


@contextlib.contextmanager
def create_log_file(path: Path) -> Iterator[BinaryIO]:
    """Create and open the file `path`, which must not exist, and delete it after an error."""
    try:
        file = path.open("xb")
    except FileExistsError as error:
        raise InputError(f"{path} already exists. Delete it, or choose another --log.") from error
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Choose another --log.") from error
    try:
        with file:
            yield file
    except BaseException:
        path.unlink(missing_ok=True)
        raise
