"""The accumulation of simulated turns, which is independent of how a simulator encodes acts."""

from collections.abc import Sequence

import attrs

import dlx
from dlx_dialogue import DialogueAct, LoggedDialogue, LoggedTurn, Reading, format_mask


class TurnRecorder:
    """Collects the turns of a batch of dialogues, and formats them as lines of a dialogue log.

    Args:
        simulator: Supplies the action names and the provenance.
    """

    def __init__(self, simulator: dlx.Simulator) -> None:
        self._provenance = simulator.provenance
        self._action_names = [a.name for a in (*simulator.actions, *simulator.scripted_actions)]
        self.turns: dict[int, list[LoggedTurn]] = {}  # by batch index

    def clear_turns(self, batch_indices: dlx.Ints) -> None:
        """Start an empty list of turns for each of the [D] `batch_indices`."""
        self.turns |= {batch_index: [] for batch_index in batch_indices.tolist()}

    def append_turns(
        self,
        batch_indices: dlx.Ints,
        *,
        hypotheses: Sequence[tuple[Reading, ...]],
        masks: dlx.Bools,
        actions: dlx.Ints,
        system_acts: Sequence[DialogueAct],
        rewards: dlx.Floats,
    ) -> None:
        """Record one step.

        Args:
            batch_indices: [D] the dialogues that advanced.
            hypotheses: [D] the n-best lists before the step.
            masks: [D, A] the action masks before the step.
            actions: [D] the executed actions.
            system_acts: [D] the acts that they generated.
            rewards: [D] the rewards of the step.
        """
        for index, batch_index in enumerate(batch_indices.tolist()):
            turn = LoggedTurn(
                hypotheses=hypotheses[index],
                mask=format_mask(masks[index]),
                action=self._action_names[actions[index]],
                probability=1.0,  # until `format_line`
                system_act=system_acts[index],
                reward=float(rewards[index]),
            )
            self.turns[batch_index].append(turn)

    def format_line(
        self,
        batch_index: int,
        probabilities: Sequence[float],
        *,
        seed: int,
        success: bool,
        termination: str,
    ) -> bytes:
        """Return the log line of one finished dialogue.

        Args:
            batch_index: The dialogue.
            probabilities: The behaviour probability of each of its actions.
            seed: Its seed, as a signed or unsigned 64-bit integer.
            success: Whether it succeeded.
            termination: The name of its termination reason.
        """
        turns = zip(self.turns[batch_index], probabilities, strict=True)
        return LoggedDialogue(
            task=self._provenance,
            seed=int(seed) % 2**64,
            turns=tuple(attrs.evolve(turn, probability=value) for turn, value in turns),
            success=bool(success),
            termination=termination,
        ).format_line()
