"""The dialogue log's record of a conversation's current dialogue."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

import dlx
from dlx_dialogue import (
    LOG_FORMAT,
    SUCCESS_REWARD,
    TURN_REWARD,
    DialogueAct,
    Grounding,
    LoggedDialogue,
    LoggedTurn,
    Move,
    Reading,
    format_mask,
)


@attrs.define(kw_only=True)
class TurnRecord:
    """The tracker's input and the policy's output in the turn in progress, as in `LoggedTurn`."""

    context: Move | None = None
    removed_slots: tuple[str, ...] = ()
    hypotheses: Sequence[Reading] = ()
    action: str | None = None
    probability: float = 1.0
    grounding: Grounding | None = None


class DialogueRecord:
    """The turns so far, as JSON data, so that saving them after every turn costs little.

    Args:
        simulator: provides the task and the rewards.
        seed: the tracker's seed.
    """

    def __init__(self, simulator: Any, seed: int) -> None:
        self.current_turn = TurnRecord()
        self._turn_reward = getattr(simulator, "turn_reward", TURN_REWARD)
        self._document: dict[str, Any] = {
            "format": LOG_FORMAT.version,
            "task": dict(simulator.provenance),
            "seed": seed % 2**64,
            "simulated": False,
            "success_reward": getattr(simulator, "success_reward", SUCCESS_REWARD),
            "termination": "abandoned",
            "turns": [],
        }
        self._is_complete = True

    def finish_turn(self, system_act: DialogueAct, action_mask: dlx.Bools) -> None:
        """Append `current_turn`, in which the [A] `action_mask` applied and `system_act` ensued."""
        current, self.current_turn = self.current_turn, TurnRecord()
        turn = LoggedTurn(
            **attrs.asdict(current, recurse=False),
            mask=format_mask(action_mask),
            system_act=system_act,
            reward=self._turn_reward,
        )
        self._document["turns"].append(turn.to_json())
        reason = "user_bye" if current.hypotheses[0].act.type == "bye" else "system_bye"
        self._document["termination"] = reason if system_act.type == "bye" else "abandoned"

    def save(self) -> dict[str, Any] | None:
        """Return the record, or None if it lacks the start of the dialogue."""
        return self._document | {"turns": [*self._document["turns"]]} if self._is_complete else None

    def restore(self, saved: Any) -> None:
        """Continue `saved`, which `save` returned, or raise LookupError or TypeError."""
        self._is_complete = saved is not None
        if saved is None or not saved["turns"]:
            return
        task = self._document["task"]
        if saved["task"].get("hash") != task.get("hash"):
            task["hash"] = "edited"  # No single table replays this dialogue.
        self._document |= {"termination": saved["termination"], "turns": [*saved["turns"]]}


def read_logged_dialogue(
    saved: Mapping[str, Any], success: bool | None = None, termination: str | None = None
) -> LoggedDialogue | None:
    """Return the current dialogue of a saved conversation, for a dialogue log.

    The result is None before the first turn, and for a dialogue that an earlier release began.

    Args:
        saved: a value that `Conversation.save` returned.
        success: the user's rating, if any. True adds the success reward to the last turn.
        termination: replaces the reason, which is `user_bye`, `system_bye` or `abandoned`.

    Raises:
        dlx.InputError: `saved` is corrupt.
    """
    if not (record := saved.get("log")) or not record["turns"]:
        return None
    outcome = {"success": success, "termination": termination or record["termination"]}
    dialogue = LoggedDialogue.from_json(record | outcome, "the saved conversation")
    *turns, last_turn = dialogue.turns
    reward = last_turn.reward + record["success_reward"] * bool(success)
    return attrs.evolve(dialogue, turns=(*turns, attrs.evolve(last_turn, reward=reward)))
