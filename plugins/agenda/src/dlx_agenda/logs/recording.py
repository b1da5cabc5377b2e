"""Simulated dialogues that retain their turns for a dialogue log."""

from collections.abc import Iterator, Sequence

import dlx
from dlx_agenda.logs.codec import LogCodec
from dlx_agenda.logs.turn_recorder import TurnRecorder
from dlx_agenda.simulator import AgendaDialogues, AgendaSimulator
from dlx_agenda.user.state import TERMINATION_REASONS


class RecordedDialogues(AgendaDialogues):
    """A `dlx.RecordedDialogues`. It records only what the system observes, and the outcome.

    Args:
        simulator: The simulator that defines the domain and the environment.
        seeds: [D] one seed per dialogue.
    """

    def __init__(self, simulator: AgendaSimulator, seeds: dlx.Seeds) -> None:
        self._recorder, self._codec = TurnRecorder(simulator), LogCodec(simulator.simulated_domain)
        super().__init__(simulator, seeds)

    def restart(self, batch_indices: dlx.Ints, seeds: dlx.Seeds) -> None:
        super().restart(batch_indices, seeds)
        self._recorder.clear_turns(batch_indices)

    def step(self, batch_indices: dlx.Ints, actions: dlx.Ints) -> dlx.Step:
        n_best_lists = self.simulator_states["channel"]["hypotheses"]
        hypotheses = [self._codec.decode_hypotheses(n_best_lists[i]) for i in batch_indices]
        masks, step = self.legal(batch_indices), super().step(batch_indices, actions)
        system_acts = self._dialogue_states["system_act"]
        self._recorder.append_turns(
            batch_indices,
            hypotheses=hypotheses,
            masks=masks,
            actions=actions,
            system_acts=[self._codec.decode_system_act(system_acts[i]) for i in batch_indices],
            rewards=step.reward,
        )
        return step

    def format_log(self, probabilities: Sequence[Sequence[float]]) -> Iterator[bytes]:
        for batch_index, simulation in enumerate(self.simulator_states):
            yield self._recorder.format_line(
                batch_index,
                probabilities[batch_index],
                seed=simulation.seed,
                success=simulation.success,
                termination=TERMINATION_REASONS[simulation.user.termination_reason],
            )
