"""The benchmark's simulated user and error channel, in a dialogue with a deployed system."""

import numpy as np

from dlx_agenda.common import acts
from dlx_agenda.logs.codec import LogCodec
from dlx_agenda.system.context import MOVE_TYPES
from dlx_dialogue import Constraint, Item

BATCH_INDICES = np.arange(1)


class AgendaUsers:
    """The users of `simulator`, who hear the system acts that a client receives.

    The simulator must have the benchmark's constraints, which are plain values.
    """

    def __init__(self, simulator):
        self._simulator, self._codec = simulator, LogCodec(simulator.simulated_domain)
        # `repeat` leaves the simulation's system act unchanged, so the user responds to ours.
        self._repeat = np.array([[action.name for action in simulator.actions].index("repeat")])

    def run_dialogue(self, seed, send_acts):
        """Return the simulator's reward and success for the user `seed`.

        `send_acts` maps an n-best list to the system's `DialogueAct`.
        """
        dialogues = self._simulator.start(np.array([seed], dtype=np.uint64))
        n_best = dialogues.simulator_states["channel"]["hypotheses"][0]
        state = np.asarray(dialogues.state(BATCH_INDICES).dialogue_states)[0]
        while True:
            self._write_system_act(state, send_acts(self._codec.decode_hypotheses(n_best)))
            if dialogues.step(BATCH_INDICES, self._repeat).ended[0]:
                metrics = dialogues.measures(BATCH_INDICES)
                return float(metrics["reward"][0]), bool(metrics["success"][0])

    def _write_system_act(self, state, act):
        """Write the system's `DialogueAct` to the record `state["system_act"]`."""
        system_act = state["system_act"]
        system_act["act"]["type"] = MOVE_TYPES.get(act.type, [acts.HELLO])[0]
        plain_items = (i for i in act.items if not (i.negated or isinstance(i.value, Constraint)))
        entries = [*map(self._codec.encode_item, plain_items)]
        if act.type == "no_more":
            # The act lists names. The user expects the constraints, and a query for an entity.
            write_items(system_act["scope"], self._build_query(act.items[0].value))
            entries = state["accepted"]["entries"][: state["accepted"]["count"]]
        write_items(system_act["act"]["items"], entries)

    def _build_query(self, name):
        """Return the packed search values of the entity `name`."""
        domain = self._simulator.domain
        row = domain.columns[domain.name].index(name)
        items = [Item(slot, domain.columns[slot][row]) for slot in domain.search]
        return [self._codec.encode_item(i) for i in items if i.value in domain.values[i.slot]]


def write_items(items, entries):
    items["count"], items["entries"][: len(entries)] = len(entries), entries
