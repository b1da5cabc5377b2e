"""Dialogues with a given goal and given random draws, which run the rules uncompiled."""

import contextlib

import numpy as np
import pytest

from dlx_multiwoz.rules import agenda, turn_loop, user
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.act_generation import generate_system_act, select_action
from dlx_multiwoz.rules.items import append_entry, pack_item
from dlx_multiwoz.simulator import ACTIONS

ACTION_INDICES = {action.name: index for index, action in enumerate(ACTIONS)}
FIRST = np.zeros(1, dtype=np.int64)


@contextlib.contextmanager
def patch_draws(coins=(), picks=(), initiative=(4,), slot_order=()):
    """Replace the user's draws, and check that it consumes exactly these."""
    uniforms, indices = [0.0 if coin else 1.0 for coin in coins], list(picks)
    slots = [o.SLOTS.index(slot) for slot in slot_order]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(agenda, "sample_uniform", lambda rng: uniforms.pop(0))
        patch.setattr(agenda, "sample_index", lambda rng, count: initiative[0] - 1)
        patch.setattr(agenda, "sample_member", lambda rng, bits: slots.pop(0))
        patch.setattr(user, "sample_index", lambda rng, count: indices.pop(0))
        yield
    assert uniforms == indices == slots == []


class ScriptedDialogue:
    """One dialogue on `goal`, a list of sub-goals as rule 3.1 describes them."""

    def __init__(self, simulator, goal, push_orders=None, **draws):
        self.batch = simulator.start(np.zeros(1, dtype=np.uint64))
        self.vocabulary, self.environment = simulator.vocabulary, simulator.environments[0]
        self.simulation, self.state = self.batch.simulations[0], self.batch.states[0]
        self._write_goal(goal)
        orders = push_orders or {each["domain"]: each["constraints"] for each in goal}
        slot_order = [slot for each in goal[::-1] for slot in orders.get(each["domain"], ())]
        with patch_draws(slot_order=slot_order, **draws):
            turn_loop.reset_dialogue(self.environment, self.simulation, self.state)
            turn_loop.complete_turn(self.environment, self.simulation, self.state)

    def _write_goal(self, subgoals):
        goal, ids = self.simulation.user.goal, self.vocabulary.ids
        goal.count, goal.subgoal_indices[:] = len(subgoals), -1
        for index, (record, subgoal) in enumerate(zip(goal.subgoals, subgoals, strict=False)):
            constraints, booking = subgoal["constraints"], subgoal.get("booking") or {}
            record.domain = o.DOMAINS.index(subgoal["domain"])
            goal.subgoal_indices[record.domain] = index
            record.slot_values.values[:] = [
                ids[(constraints | booking).get(s, "")] for s in o.SLOTS
            ]
            record.constraint_slots = o.build_slot_set(constraints)
            record.request_slots = o.build_slot_set(subgoal["requests"])
            record.requests.count = record.booking_slots.count = record.first_try_slot = 0
            for slot in subgoal["requests"]:
                append_entry(record.requests, o.SLOTS.index(slot))
            for slot in booking:
                append_entry(record.booking_slots, o.SLOTS.index(slot))
            for slot, value in (subgoal.get("first_try") or {}).items() - constraints.items():
                record.first_try_slot, record.first_try_value = o.SLOTS.index(slot), ids[value]

    @property
    def user_act(self):
        return self.vocabulary.decode_items(self.state.user_act)

    @property
    def agenda(self):
        return self.vocabulary.decode_items(self.simulation.user.agenda)

    @property
    def belief(self):
        filled = {
            domain: {
                slot: self.vocabulary.values[value]
                for slot, value in zip(o.SLOTS, each.belief.values.tolist(), strict=True)
                if value
            }
            for domain, each in zip(o.DOMAINS, self.state.domains, strict=True)
        }
        return {domain: slots for domain, slots in filled.items() if slots}

    @property
    def metrics(self):
        return {name: values.item() for name, values in self.batch.measures(FIRST).items()}

    def generate_act(self, actions, reference=False, names=False):
        """Return the items for `actions`, which are indices or names."""
        self.state.selected_actions.count = 0
        for action in actions:
            select_action(self.state, ACTION_INDICES.get(action, action))
        rng = self.simulation.system_rng
        generate_system_act(self.state, self.environment.database, reference, names, rng)
        return self.vocabulary.decode_items(self.state.system_act, "none")

    def respond(self, items, **draws):
        """Complete a turn in which the system's act is `items`, and return the user's act."""
        self.state.system_act.count = 0
        for intent, domain, slot, value in items:
            ids = self.vocabulary.ids
            value_id = ids[value] if value in ids else o.FIRST_TAXI_PHONE + int(value)
            fields = o.INTENTS.index(intent), o.DOMAINS.index(domain), o.SLOTS.index(slot)
            append_entry(self.state.system_act, pack_item(*fields, value_id))
        with patch_draws(**draws):
            turn_loop.complete_turn(self.environment, self.simulation, self.state)
        return self.user_act
