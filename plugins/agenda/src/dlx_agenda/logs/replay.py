"""Logged dialogues as a batch, whose states the simulator's own tracker reconstructs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import dlx
from dlx_agenda.logs.codec import LogCodec
from dlx_agenda.simulator import AgendaDialogues, AgendaSimulator
from dlx_agenda.turn_loop import ACT_STAGE, MASK_STAGE, START, TRACKER_STAGE
from dlx_agenda.user.state import TERMINATION_REASONS
from dlx_dialogue import LoggedDialogue, LoggedTurn, format_mask

_OPTIONS_SUGGESTION = "Use the [simulator] options that the log was written with."


class ReplayedDialogues(AgendaDialogues):
    """A batch in which a log replaces the user and the channel.

    System acts are generated again from the logged seed, and they and the masks must equal the
    logged ones. So no log can produce a state that a dialogue cannot reach.

    Args:
        simulator: The simulator that defines the domain, the tracker and the masks.
        dialogues: Logged dialogues on the simulator's data.
    """

    def __init__(self, simulator: AgendaSimulator, dialogues: Sequence[LoggedDialogue]) -> None:
        self._dialogues, self._codec = dialogues, LogCodec(simulator.simulated_domain)
        self._turn_indices = np.zeros(len(dialogues), dtype=np.int64)
        super().__init__(simulator, np.array([each.seed for each in dialogues], dtype=np.uint64))
        for dialogue, simulation in zip(dialogues, self.simulator_states, strict=True):
            _validate_outcome(dialogue, simulator.variations.max_turns)
            simulation["success"] = bool(dialogue.success)
            reason = TERMINATION_REASONS.index(dialogue.termination)
            simulation["user"]["termination_reason"] = reason

    def _advance_dialogues(self, batch_indices: dlx.Ints, actions: dlx.Ints) -> None:
        """Execute `actions`, and track the next logged user turn of each unfinished dialogue."""
        self._run_stages(batch_indices, actions, ACT_STAGE)
        previous_turns = {}
        n_best_lists = self.simulator_states["channel"]["hypotheses"]
        for batch_index, action in zip(batch_indices.tolist(), actions.tolist(), strict=True):
            if action != START:
                previous_turns[batch_index] = turn = self._get_turn(batch_index)
                self._rewards[batch_index] = turn.reward
                self._turn_indices[batch_index] += 1
            turn_count = len(self._dialogues[batch_index].turns)
            self._ended[batch_index] = self._turn_indices[batch_index] == turn_count
            if not self._ended[batch_index]:
                self._encode_user_turn(batch_index, n_best_lists[batch_index])

        if self._plugin_stages:
            self._plugin_stages.read_moves(batch_indices, actions)
            self._plugin_stages.track_hypotheses(batch_indices, actions)
        else:
            self._run_stages(batch_indices, actions, TRACKER_STAGE | MASK_STAGE)
        self._filter_masks(batch_indices)
        system_acts = self._dialogue_states["system_act"]
        for batch_index, turn in previous_turns.items():
            if (act := self._codec.decode_system_act(system_acts[batch_index])) != turn.system_act:
                raise dlx.InputError(
                    f"{self._format_location(batch_index, -1)}: the system act is "
                    f"{turn.system_act}, but this task gives {act}. {_OPTIONS_SUGGESTION}"
                )
        for batch_index in batch_indices[~self._ended[batch_indices]].tolist():
            mask = format_mask(self._action_masks[batch_index])
            logged_mask = self._get_turn(batch_index).mask
            if mask != logged_mask:
                raise dlx.InputError(
                    f"{self._format_location(batch_index)}: the mask is "
                    f'{dlx.format_value(logged_mask)}, but this task gives "{mask}". '
                    f"{_OPTIONS_SUGGESTION}"
                )

    def measures(self, batch_indices: dlx.Ints) -> Mapping[str, dlx.Floats]:
        """Return the logged outcomes of the dialogues at `batch_indices`."""
        rewards = [sum(turn.reward for turn in self._dialogues[i].turns) for i in batch_indices]
        return {**super().measures(batch_indices), "reward": np.array(rewards)}

    def _encode_user_turn(self, batch_index: int, n_best: Any) -> None:
        try:
            self._codec.encode_hypotheses(self._get_turn(batch_index).hypotheses, n_best)
        except dlx.InputError as error:
            raise dlx.InputError(f"{self._format_location(batch_index)}: {error}") from error

    def _get_turn(self, batch_index: int) -> LoggedTurn:
        return self._dialogues[batch_index].turns[int(self._turn_indices[batch_index])]

    def _format_location(self, batch_index: int, turn_offset: int = 0) -> str:
        turn_number = self._turn_indices[batch_index] + 1 + turn_offset
        return f"{self._dialogues[batch_index].location}, turn {turn_number}"


def _validate_outcome(dialogue: LoggedDialogue, max_turns: int) -> None:
    if len(dialogue.turns) > max_turns:
        raise dlx.InputError(
            f"{dialogue.location}: it has {len(dialogue.turns)} turns, and the task's limit is "
            f"{max_turns}. Raise simulator.max_turns, or delete the line."
        )
    if dialogue.termination not in TERMINATION_REASONS:
        raise dlx.InputError(
            f'{dialogue.location}: "termination" cannot be {dlx.format_value(dialogue.termination)}'
            f". {dlx.format_suggestion(dialogue.termination, TERMINATION_REASONS)}"
        )
