"""Replay of a logged conversation with a real user, through the tracker that served it."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import dlx
from dlx_dialogue import DeployableSimulator, LoggedDialogue, LoggedTurn, Move, format_mask


class ReplayedConversation:
    """A `dlx.Dialogues` of one dialogue, with a step for each turn that the policy took.

    A turn that bypassed the policy updates the tracker, and adds its reward to the previous step.
    Without a rating the outcome is unknown, so the last step truncates and does not terminate.

    Args:
        simulator: Provides the tracker.
        dialogue: A dialogue that is not simulated.
    """

    def __init__(self, simulator: DeployableSimulator, dialogue: LoggedDialogue) -> None:
        self._tracker, self._dialogue = simulator.create_tracker(dialogue.seed), dialogue
        self._turn_index = 0
        self._advance_to_policy_turn()

    def state(self, batch_indices: dlx.Ints) -> Any:
        return self._tracker.state

    def legal(self, batch_indices: dlx.Ints) -> dlx.Bools:
        return self._tracker.action_mask[None].copy()

    def step(self, batch_indices: dlx.Ints, actions: dlx.Ints) -> dlx.Step:
        turns, start = self._dialogue.turns, self._turn_index
        self._replay_system_turn(turns[start], int(actions[0]))
        self._advance_to_policy_turn()
        reward = sum(turn.reward for turn in turns[start : self._turn_index])
        is_last = np.array([self._turn_index == len(turns)])
        is_rated = self._dialogue.success is not None
        return dlx.Step(np.array([reward]), is_last & is_rated, is_last & (not is_rated))

    def restart(self, batch_indices: dlx.Ints, seeds: dlx.Seeds) -> None:
        raise TypeError("a replayed conversation cannot restart.")

    def measures(self, batch_indices: dlx.Ints) -> Mapping[str, dlx.Floats]:
        turns = self._dialogue.turns
        return {
            "reward": np.array([sum(turn.reward for turn in turns)]),
            "success": np.array([float(bool(self._dialogue.success))]),
            "turns": np.array([float(len(turns))]),
        }

    def _advance_to_policy_turn(self) -> None:
        for turn in self._dialogue.turns[self._turn_index :]:
            self._replay_user_turn(turn)
            if turn.action is not None:
                return
            self._replay_system_turn(turn, None)

    def _replay_user_turn(self, turn: LoggedTurn) -> None:
        with self._locate_errors():
            if turn.context:
                self._tracker.set_context(turn.context, turn.context.rows)
            for slot in turn.removed_slots:
                self._tracker.remove_constraints(slot)
            self._tracker.update_state(turn.hypotheses)
            _validate_logged_value("mask", turn.mask, format_mask(self._tracker.action_mask))

    def _replay_system_turn(self, turn: LoggedTurn, action: int | None) -> None:
        tracker, grounding = self._tracker, turn.grounding
        with self._locate_errors():
            if action is not None and (grounding is None or grounding.is_generated):
                tracker.generate_system_act(action, grounding.row if grounding else None)
            if grounding:
                move = Move(turn.system_act, grounding.row, rows=grounding.rows)
                tracker.set_context(move, move.rows)
            else:
                _validate_logged_value("system act", turn.system_act, tracker.last_move.act)
        self._turn_index += 1

    @contextlib.contextmanager
    def _locate_errors(self) -> Iterator[None]:
        location = f"{self._dialogue.location}, turn {self._turn_index + 1}"
        try:
            yield
        except dlx.InputError as error:
            raise dlx.InputError(f"{location}: {error}") from error
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise dlx.InputError(
                f"{location}: an act is malformed ({error!r}). Correct or delete the line."
            ) from error


def _validate_logged_value(name: str, logged: object, actual: object) -> None:
    if logged != actual:
        raise dlx.InputError(
            f"the {name} is {logged}, but this task gives {actual}. "
            "Use the [simulator] options that the log was written with."
        )
