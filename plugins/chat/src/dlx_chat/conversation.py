"""The interface of one conversation: text or acts in, and a reply out."""

from collections.abc import Sequence
from typing import Any

import attrs

from dlx_chat.acts.calibration import calibrate_hypotheses
from dlx_chat.acts.meta_intents import get_candidate_acts, is_complete_question
from dlx_chat.acts.user_acts import NULL_ACT, has_content
from dlx_chat.reply import Reply, sanitize_line
from dlx_chat.stages import Stages, run_stages
from dlx_chat.state.conversation_state import ConversationState
from dlx_chat.state.history import GREETING
from dlx_chat.state.record import read_logged_dialogue
from dlx_chat.turn import run_turn
from dlx_dialogue import Constraint, DialogueAct, LoggedDialogue, Move, NluError, Reading, Reserved
lazy from dlx_chat.agent import Agent


class Conversation:
    """One user's state, which `Agent.start` creates. A turn after `bye` starts a new dialogue."""

    def __init__(self, agent: Agent, seed: int) -> None:
        self._agent = agent
        self._state = self._create_state(seed)

    @property
    def greeting(self) -> str:
        """The system's opening utterance."""
        return self._generate_text(GREETING)

    @property
    def dialogue_id(self) -> int:
        """The id that the policy sees. A new dialogue gets a new one, and so does `restore`."""
        return self._state.policy_state.dialogue_id

    def to_logged_dialogue(
        self, success: bool | None = None, termination: str | None = None
    ) -> LoggedDialogue | None:
        """Return the current dialogue for a dialogue log, or None before its first turn.

        Args:
            success: as for `read_logged_dialogue`.
            termination: as for `read_logged_dialogue`.
        """
        return read_logged_dialogue({"log": self._state.record.save()}, success, termination)

    def beliefs(self) -> dict[str, dict[str | Reserved, float]]:
        """Return the non-zero probabilities by slot and value, in descending order per slot."""
        return self._state.tracker.get_beliefs()

    def get_constraints(self) -> list[Constraint]:
        """Return the constraints in force, which every offer satisfies."""
        return self._state.get_constraints()

    def say(self, text: str, context: Move | None = None) -> Reply:
        """Run the NLU on a user's utterance, and respond as `hear` does.

        Args:
            text: the user's utterance.
            context: the system act that `text` answers, if another system spoke last. It may have
                no items, or values that the table lacks. With it, a goodbye keeps the state.

        Raises:
            dlx.InputError: `context` has a slot or a row that the domain lacks.
        """
        if context is not None:
            self._state.set_context(context)
        reply = run_stages(self.iter_stages(text))
        self._state.history.has_ended &= context is None
        return reply

    def hear(self, turn: DialogueAct | Sequence[tuple[DialogueAct, float]]) -> Reply:
        """Respond to a user act or an n-best list.

        Args:
            turn: an act, or up to six pairs of act and confidence. If the confidences sum to less
                than 1, `null()` gets the remainder.

        Raises:
            dlx.InputError: a confidence, act type or slot is invalid.
        """
        return run_stages(self.iter_stages(turn))

    def iter_stages(
        self, turn: str | DialogueAct | Sequence[tuple[DialogueAct, float]]
    ) -> Stages[Reply]:
        """Run a turn as a generator that yields after each stage, and returns the reply.

        Args:
            turn: as for `say` or `hear`.
        """
        if isinstance(turn, str):
            history = self._state.history
            last_move = GREETING if history.has_ended else history.last_move
            try:
                readings = self._agent.nlu(turn, last_move)
            except NluError as error:
                act = last_move.act if is_complete_question(last_move) else DialogueAct("help")
                fallback = Move(act, last_move.row, "unavailable")
                text, heard = self._generate_text(fallback), [Reading(NULL_ACT)]
                return Reply(text=text, move=fallback, heard=heard, error=str(error))
            turn = calibrate_hypotheses(readings, self._agent.typical_confidence)
        yield None
        pairs = [(turn, 1.0)] if isinstance(turn, DialogueAct) else turn
        hypotheses = sorted((Reading(*pair) for pair in pairs), key=lambda h: -h.confidence)
        hypotheses = hypotheses or [Reading(NULL_ACT)]
        top_act = get_candidate_acts(hypotheses)[0]
        if self._state.history.has_ended or top_act.type == "restart":
            self._state = self._create_state(self._state.seed)
        if top_act.type == "restart" and not has_content(top_act):
            greeting = attrs.evolve(GREETING, unapplied=top_act.unapplied)
            return Reply(text=self._generate_text(greeting), move=greeting, heard=hypotheses)
        move, action, scores = yield from run_turn(self._agent, self._state, hypotheses)
        text = self._generate_text(move)
        return Reply(text=text, move=move, heard=hypotheses, action=action, scores=scores)

    def _generate_text(self, move: Move) -> str:
        return sanitize_line(self._agent.nlg(move))

    def _create_state(self, seed: int) -> ConversationState:
        return ConversationState(self._agent.simulator, self._agent.create_policy_state(), seed)

    def save(self) -> dict[str, Any]:
        """Return the complete state as JSON-serializable data."""
        return self._state.save()

    def restore(self, saved: Any) -> None:
        """Replace the state.

        Args:
            saved: a value that `save` returned.

        Raises:
            dlx.InputError: `saved` is corrupt, has a newer format, or refers to an entity or a
                slot that the table lacks. The state is unchanged.
        """
        state = self._create_state(seed=0)
        state.restore(saved)
        self._state = state
