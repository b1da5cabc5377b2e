"""Dialogues recorded from PyDial 1.4, replayed through a `SystemSession`."""

import gzip
import itertools
import json

import numpy as np
import pytest

import dlx
from dlx_agenda.act_codec import ActCodec
from dlx_agenda.common import acts
from dlx_agenda.compiled_domain import CompiledDomain
from dlx_agenda.system.belief_encoder import BeliefEncoder
from dlx_agenda.system.handcrafted_policy import HandcraftedPolicy
from dlx_agenda.system.session import SystemSession
from dlx_dialogue import DialogueAct, Item, Reserved, find_pydial_rules, read_pydial_domain


def parse_recorded_act(recorded):
    def parse_term(text, reserved):
        return next((r for r in reserved if r.value == text), text)

    return DialogueAct(
        recorded["type"],
        tuple(
            Item(
                parse_term(item["slot"] or None, [Reserved.TYPE]),
                parse_term(
                    item["value"], [Reserved.DONTCARE, *[Reserved.NONE] * (item["slot"] == "name")]
                ),
                item["op"] == "!=",
            )
            for item in recorded["items"]
        ),
    )


def replace_near_values(act, compiled):
    """Return `act` with DONTCARE for each value of `near` that U36 put on another slot.

    The tracker reads only the slot of such an item.
    """

    def replace_item(item):
        has_string_value = isinstance(item.slot, str) and isinstance(item.value, str)
        if (
            has_string_value
            and item.value not in compiled.value_ids[compiled.slots.index(item.slot)]
        ):
            assert act.type == "confirm"
            return item._replace(value=Reserved.DONTCARE)
        return item

    return act._replace(items=tuple(map(replace_item, act.items)))


def force_system_act(session, act):
    """Overwrite the last system act with the recorded `act`, which can be a random choice."""
    compiled, dialogue_states, _ = session.state
    is_no_match = Item("name", Reserved.NONE) in act.items
    if act.type == "inform":
        target = dialogue_states[0].system_act.act
        acts.init_act(target, acts.NO_MATCH if is_no_match else acts.OFFER)
        for item in () if is_no_match else act.items:
            acts.append_item(target.items, ActCodec(compiled).encode_item(item))


def get_belief_probabilities(session):
    return {
        (slot, str(value)): probability
        for slot, values in session.get_beliefs().items()
        for value, probability in values.items()
    }


def assert_state_matches(session, encoder, belief, flat):
    compiled, dialogue_states, _ = session.state
    expected = np.zeros(encoder.layout.size)
    for index, value in flat:
        expected[index] = value
    np.testing.assert_allclose(encoder.encode(session.state)[0], expected, rtol=0, atol=1e-6)

    goals = {
        (slot, value): probability
        for slot in compiled.domain.values
        for value, probability in belief["beliefs"][slot].items()
        if value != "**NONE**"
    }
    assert get_belief_probabilities(session) == pytest.approx(goals, rel=0, abs=1e-12)
    names = compiled.value_texts[compiled.slots.index("name")]
    offered_names = {
        item.value for item in ActCodec(compiled).decode_items(dialogue_states[0].offered_names)
    }
    assert names.get(dialogue_states[0].last_offer, "") == belief["features"]["lastInformedVenue"]
    assert offered_names == set(belief["features"]["informedVenueSinceNone"])


def execute_handcrafted_action(session, action_count):
    turn = dlx.Turn(
        state=session.state,
        legal=np.ones((1, action_count + 3), dtype=bool),
        exploring=False,
        progress=dlx.Progress(total_dialogues=0),
        encoder=None,
    )
    return session.generate_system_act(int(HandcraftedPolicy(unmasked=True).scores(turn).argmax()))


@pytest.mark.parametrize(
    ("environment", "domain"), list(itertools.product([1, 3, 4, 6], ["CR", "SFR", "LAP"]))
)
def test_replayed_pydial_dialogues_give_recorded_beliefs_masks_and_acts(
    environment, domain, test_data, real_domains
):
    compiled = CompiledDomain(read_pydial_domain(find_pydial_rules(real_domains, domain.lower())))
    encoder, names = BeliefEncoder(compiled), [action.name for action in compiled.actions]
    path = test_data / f"pydial/reference/traces/env{environment}-{domain}.jsonl.gz"
    dialogues = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    assert len(dialogues) == 40

    for dialogue in dialogues:
        assert names == dialogue["action_names"]
        session = SystemSession(compiled, masks=environment != 4)
        dialogue_states = session.state.dialogue_states
        assert_state_matches(session, encoder, dialogue["initial_belief"], dialogue["initial_flat"])
        for exchange in dialogue["log"][:25]:
            hypotheses = [
                (replace_near_values(parse_recorded_act(h["act"]), compiled), h["confidence"])
                for h in exchange["nbest"]
            ]
            legal = session.update_state(hypotheses)
            assert_state_matches(session, encoder, exchange["belief"], exchange["flat"])
            assert legal.tolist() == exchange["mask"]

            before = dialogue_states.copy()
            system_act = execute_handcrafted_action(session, len(names))
            if not exchange["handcrafted_act_varies"]:
                assert system_act == parse_recorded_act(exchange["handcrafted_act"])
            if exchange["summary_action"] is None:
                # The recording computed its masks separately from the handcrafted policy.
                dialogue_states["alternatives_requested"] = before["alternatives_requested"]
            else:
                dialogue_states[:] = before
                system_act = session.generate_system_act(names.index(exchange["summary_action"]))
            if not exchange["next_system_act_varies"]:
                assert system_act == parse_recorded_act(exchange["next_system_act"])
            force_system_act(session, parse_recorded_act(exchange["next_system_act"]))
