"""The NLU, policy and NLG that all conversations with one run share."""

import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import dlx
from dlx_chat.conversation import Conversation
from dlx_chat.stages import ConcatenatingEncoder, ScoreRequest
from dlx_chat.state.policy_state import PolicyState
from dlx_chat.table import prepare_columns
from dlx_dialogue import DeployableSimulator, DialogueAct, DialogueStateTracker, Nlg, Nlu

type ActionSelector = Callable[[DialogueStateTracker, dlx.Bools, dlx.Floats], tuple[int, float]]
"""Maps a tracker, the [A] mask and the [A] scores to a legal action and its probability."""


class Agent:
    """A trained policy with its domain. It is thread-safe, and `load` creates it.

    Args:
        nlu: parses the user's text.
        simulator: provides the domain, and a dialogue state tracker for each conversation.
        policy: scores the actions.
        nlg: generates the system's text.

    Attributes:
        domain: the simulator's domain.
        selector: if set, it selects each action in place of the greedy rule.
    """

    def __init__(
        self, *, nlu: Nlu, simulator: DeployableSimulator, policy: dlx.TrainedPolicy, nlg: Nlg
    ) -> None:
        self.nlu, self.simulator, self.policy, self.nlg = nlu, simulator, policy, nlg
        self.domain = simulator.domain
        self.typical_confidence = simulator.typical_confidence
        self.actions = policy.action_space.actions
        self.selector: ActionSelector | None = None
        self._dialogue_ids = itertools.count()
        prepare_columns(self.domain)
        self._policy_lock = threading.Lock()  # A policy may have scratch buffers or an RNG.
        # Compiled code loads on first use, which would otherwise delay the first reply.
        self.start().hear(DialogueAct("hello"))

    def start(self, seed: int = 0) -> Conversation:
        """Start a conversation.

        Args:
            seed: determines which entities are offered to a user without constraints.
        """
        return Conversation(self, seed)

    def restore(self, saved: Any) -> Conversation:
        """Continue a saved conversation.

        Args:
            saved: a value that `Conversation.save` returned.

        Raises:
            dlx.InputError: `saved` is corrupt, has a newer format, or refers to an entity or a
                slot that the table lacks.
        """
        conversation = self.start()
        conversation.restore(saved)
        return conversation

    def get_action_mask(self, tracker: DialogueStateTracker) -> dlx.Bools:
        """Return the [A] mask of the policy's legal actions.

        Args:
            tracker: provides the masks. A policy without action masks is subject to its filters.
        """
        return tracker.action_mask if self.policy.action_space.is_masked else tracker.filter_mask

    def create_policy_state(self) -> PolicyState:
        """Return the policy's state in a new dialogue, with an id that no other dialogue has."""
        return PolicyState(next(self._dialogue_ids))

    def score_requests(self, requests: Sequence[ScoreRequest]) -> None:
        """Set the scores of `requests` with one call of the policy, if it reads only features.

        Args:
            requests: values that `Conversation.iter_stages` has yielded.
        """
        policy, encoder = self.policy.policy, self.policy.encoder
        if not (requests and encoder and getattr(policy, "reads_only_features", False)):
            return
        turn = dlx.Turn(
            state=[request.tracker.state for request in requests],
            legal=np.stack([self.get_action_mask(request.tracker) for request in requests]),
            exploring=False,
            progress=self.policy.progress,
            encoder=ConcatenatingEncoder(encoder),
        )
        with self._policy_lock:
            batch_scores = policy.scores(turn)  # [D, A]
        if not np.isnan(batch_scores).any():  # Otherwise `select_action` reports the error.
            for request, scores in zip(requests, batch_scores, strict=True):
                request.scores = scores

    def select_action(
        self, request: ScoreRequest, policy_state: PolicyState
    ) -> tuple[int, float, dict[str, float]]:
        """Return the action, its probability, and the legal actions' scores in descending order.

        Args:
            request: provides the tracker, and the scores if they are already computed.
            policy_state: the dialogue's id and memory, which the policy updates.
        """
        tracker, score_array, policy = request.tracker, request.scores, self.policy
        action_mask = self.get_action_mask(tracker)  # [A]
        if score_array is None:
            turn = dlx.Turn(
                state=tracker.state,
                legal=action_mask[None],
                exploring=False,
                progress=policy.progress,
                encoder=policy.encoder,
                dialogue_ids=np.array([policy_state.dialogue_id]),
                is_first=np.array([policy_state.is_first]),
                memory=policy_state.memory,
            )
            with self._policy_lock:
                score_array = policy.scores(turn)[0]  # [A]
        policy_state.is_first, scores = False, score_array.tolist()
        ranking = sorted(np.flatnonzero(action_mask).tolist(), key=lambda index: -scores[index])
        action, probability = ranking[0], 1.0
        if selector := self.selector:
            action, probability = selector(tracker, action_mask, score_array)
        if action not in ranking or not 0 < probability <= 1:
            raise dlx.RunError(
                f"agent.selector returned the action {action} with the probability {probability}. "
                f"Return one of {sorted(ranking)}, and a probability above 0 and at most 1."
            )
        named_scores = {self.actions[index].name: scores[index] for index in ranking}
        return int(action), float(probability), named_scores
