"""ε-safe action selection in the server, with the deployed policy as the source."""

import logging
import threading
from pathlib import Path

import numpy as np

import dlx
import dlx_chat
from dlx_dialogue import DialogueStateTracker
from dlx_serve.learning.options import LearningOptions
from dlx_serve.learning.output_directory import OutputDirectory

logger = logging.getLogger(__name__)


class SafeSelector:
    """Samples from the mixture of the deployed policy, a random one and the latest learned one.

    It is thread-safe. Until a policy has been learned, the deployed one also has the greedy share.

    Args:
        agent: the agent whose actions it selects.
        options: provides the schedules.
        directory: holds the learned policies.
        rng: the generator for sampling actions.
    """

    def __init__(
        self,
        agent: dlx_chat.Agent,
        options: LearningOptions,
        directory: OutputDirectory,
        rng: np.random.Generator,
    ) -> None:
        self._context, self._options = agent.policy.context, options
        self._directory, self._rng = directory, rng
        self._lock = threading.Lock()  # A policy may have scratch buffers.
        self._run: Path | None = None
        self._policy: dlx.TrainedPolicy | None = None

    def load_latest_policy(self) -> None:
        """Switch to the latest run. If it cannot be loaded, warn once and keep the current one."""
        run = next(reversed(self._directory.list_runs().values()), self._run)
        if run is None or run == self._run:
            return
        self._run = run
        try:
            self._policy = policy = dlx.load_policy(run, context=self._context.part("learned"))
        except (dlx.RunError, OSError) as error:
            logger.warning("warning: the current policy stays in use: %s", error)
        else:
            logger.info("policy    %s, from %s dialogues", run, f"{policy.progress.dialogues:,}")

    def __call__(
        self, tracker: DialogueStateTracker, action_mask: dlx.Bools, source_scores: dlx.Floats
    ) -> tuple[int, float]:
        """Return an action and its probability, given the [A] mask and the deployed scores."""
        policy, (legal_actions,) = self._policy, action_mask.nonzero()
        progress = dlx.Progress(
            dialogues=policy.progress.dialogues if policy else 0,
            total_dialogues=self._options.window,
        )
        source_weight, random_weight = self._options.selector.compute_mixture_weights(progress)
        greedy_weight = max(1 - source_weight - random_weight, 0)
        with self._lock:
            learned_scores = source_scores
            if policy:
                learned_scores = policy.compute_scores(tracker.state, action_mask[None])[0]
            probabilities = np.full(len(legal_actions), random_weight / len(legal_actions))
            probabilities[source_scores[legal_actions].argmax()] += source_weight
            probabilities[learned_scores[legal_actions].argmax()] += greedy_weight
            index = self._rng.choice(len(legal_actions), p=probabilities)
        return int(legal_actions[index]), min(float(probabilities[index]), 1.0)
