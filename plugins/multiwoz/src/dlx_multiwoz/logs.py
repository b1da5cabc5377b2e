"""Dialogue logs. A logged turn is one step, so a system turn spans several."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

import dlx
from dlx_agenda.toolkit import TurnRecorder
from dlx_dialogue import DialogueAct, Item, LoggedDialogue, Reading
from dlx_multiwoz.rules.agenda import TERMINATION_REASONS
from dlx_multiwoz.simulator import MultiwozDialogues, MultiwozSimulator

PENDING_ACT = DialogueAct("pending")  # the system act of a step that does not end its turn


class RecordedDialogues(MultiwozDialogues):
    """A `dlx.RecordedDialogues`. It records only what the system observes, and the outcome.

    Args:
        simulator: The simulator that defines the data and the rules.
        seeds: [D] one seed per dialogue.
    """

    def __init__(self, simulator: MultiwozSimulator, seeds: dlx.Seeds) -> None:
        self._recorder = TurnRecorder(simulator)
        super().__init__(simulator, seeds)

    def restart(self, batch_indices: dlx.Ints, seeds: dlx.Seeds) -> None:
        super().restart(batch_indices, seeds)
        self._recorder.clear_turns(batch_indices)

    def step(self, batch_indices: dlx.Ints, actions: dlx.Ints) -> dlx.Step:
        user_acts, system_acts = self.states["user_act"], self.states["system_act"]
        hypotheses = [
            (Reading(self._decode_act("user", user_acts[i])),) if self._turn_ended[i] else ()
            for i in batch_indices
        ]
        masks, step = self.legal(batch_indices), super().step(batch_indices, actions)
        self._recorder.append_turns(
            batch_indices,
            hypotheses=hypotheses,
            masks=masks,
            actions=actions,
            system_acts=[
                self._decode_act("system", system_acts[i]) if self._turn_ended[i] else PENDING_ACT
                for i in batch_indices
            ],
            rewards=step.reward,
        )
        return step

    def _decode_act(self, speaker: str, items: Any) -> DialogueAct:
        decoded = self.simulator.vocabulary.decode_items(items, "none")
        return DialogueAct(
            speaker,
            tuple(
                Item(f"{domain}-{intent}-{slot}", value) for intent, domain, slot, value in decoded
            ),
        )

    def format_log(self, probabilities: Sequence[Sequence[float]]) -> Iterator[bytes]:
        for batch_index, simulation in enumerate(self.simulations):
            yield self._recorder.format_line(
                batch_index,
                probabilities[batch_index],
                seed=simulation.seed,
                success=simulation.evaluator.is_strict_success,
                termination=TERMINATION_REASONS[simulation.user.termination_reason],
            )


class ReplayedDialogues(RecordedDialogues):
    """Logged dialogues, simulated again from their seeds. Every step must equal the logged one.

    Args:
        simulator: The simulator that defines the data and the rules.
        dialogues: Logged dialogues of that simulator.
    """

    def __init__(self, simulator: MultiwozSimulator, dialogues: Sequence[LoggedDialogue]) -> None:
        self._dialogues = dialogues
        super().__init__(simulator, np.array([each.seed for each in dialogues], dtype=np.uint64))

    def step(self, batch_indices: dlx.Ints, actions: dlx.Ints) -> dlx.Step:
        step = super().step(batch_indices, actions)
        for batch_index, ended in zip(batch_indices.tolist(), step.ended.tolist(), strict=True):
            dialogue, turns = self._dialogues[batch_index], self._recorder.turns[batch_index]
            logged = dialogue.turns[len(turns) - 1]
            location = f"{dialogue.location}, turn {len(turns)}"
            simulated = attrs.evolve(turns[-1], probability=logged.probability)
            if simulated != logged:
                logged_fields, fields = logged.to_json(), simulated.to_json()
                key = next((key for key in fields if fields[key] != logged_fields[key]), "user")
                raise dlx.InputError(
                    f'{location}: "{key}" is {dlx.format_value(logged_fields[key])}, but this task '
                    f"gives {dlx.format_value(fields[key])}. Use the [simulator] options that the "
                    "log was written with."
                )
            if ended != (len(turns) == len(dialogue.turns)):
                problem = "ends here, but the log continues" if ended else "continues after the log"
                raise dlx.InputError(f"{location}: the dialogue {problem}. Delete the line.")
        return step
