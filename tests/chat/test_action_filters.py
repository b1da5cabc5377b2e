import random

import numpy as np
import pytest
from chat.campsites import make_run
from chat.constant_policy import ConstantPolicyPlugin

import dlx
import dlx_chat
from dlx_agenda.act_codec import ActCodec
from dlx_dialogue import compute_row_mask
from support import RAINBOW, TINY_RAINBOW_OVERRIDES


def assert_consistent_with_table(move, domain, constraints):
    """Assert that an offer, answer or no-match agrees with the table and with `constraints`."""
    if move.act.type in ("offer", "answer"):
        assert all(domain.columns[slot][move.row] == value for slot, value, _ in move.act.items)
    if move.act.type == "offer":
        assert compute_row_mask(domain, constraints)[move.row]
    if move.act.type == "no_match":
        assert not compute_row_mask(domain, [i.to_constraint() for i in move.act.items]).any()


@pytest.mark.parametrize("environment", [3, 4])
@pytest.mark.parametrize(
    "kind", ["bye", "request", "confirm", "select", "reqmore", "inform_byname", "inform"]
)
def test_filters_complete_the_dialogue_with_a_constant_policy(
    domain_directory, tmp_path, kind, environment
):
    overrides = {"policy": {"use": "constant", "kind": kind}, "simulator.environment": environment}
    plugins = [ConstantPolicyPlugin()]
    make_run(tmp_path / "run", domain_directory, overrides, plugins)
    conversation = dlx_chat.load(tmp_path / "run", plugins=plugins).start()
    goal = {"dogs": "yes", "price": "18", "region": "north", "setting": "lake", "shelter": "tent"}
    goal_text = "a tent by a lake in the north, with dogs, price 18"

    reply = conversation.say("what is the phone number?")
    for _ in range(20):
        if reply.move.act.type == "offer" and "Heron Reach" in reply.text:
            break
        assert not reply.ended
        slot = reply.move.asked
        reply = conversation.say(f"{slot} {goal[slot]}" if slot else goal_text)

    assert conversation.say("phone?").text == "The phone number of Heron Reach is 01632 960118."
    assert conversation.say("bye").ended


@pytest.mark.parametrize("policy", ["random", "handcrafted-summary", "handcrafted"])
@pytest.mark.parametrize(
    ("domain_name", "environment"), [("campsites", 3), ("campsites", 2), ("cr", 1), ("sfr", 6)]
)
def test_random_text_yields_no_false_statement_or_masked_action(
    domain_directory, tmp_path, policy, domain_name, environment
):
    overrides = {"policy.use": policy, "simulator.environment": environment}
    make_run(tmp_path, domain_directory if domain_name == "campsites" else domain_name, overrides)
    agent = dlx_chat.load(tmp_path)
    rng, domain = random.Random(0), agent.domain
    words = ["yes", "no", "not", "any", "else", "is it", "what", "ok", "or", ",", "zzz", "5"] * 4
    words += domain.columns
    words += [value for values in domain.values.values() for value in values[:3]]
    action_names = [action.name for action in agent.actions]
    conversation, act_types = agent.start(), set()

    for _ in range(160):
        reply = conversation.say(" ".join(rng.choices(words, k=rng.randrange(4))))

        assert_consistent_with_table(reply.move, domain, conversation.get_constraints())
        assert not reply.ended or reply.heard[0].act.type == "bye"
        if reply.action and policy != "handcrafted":
            assert conversation._state.tracker.action_mask[action_names.index(reply.action)]
        act_types.add(reply.move.act.type)
    assert act_types >= {"request", "answer"}
    assert act_types & {"offer", "no_match"}


def test_chat_executes_the_best_legal_action_of_the_evaluation(domain_directory, tmp_path):
    """Replay simulated dialogues in chat, for as long as the system asks questions."""
    overrides = {"simulator.domain": str(domain_directory), "simulator.environment": 1}
    dlx.run(RAINBOW, TINY_RAINBOW_OVERRIDES | overrides | {"run.iterations": 1}, out=tmp_path)
    agent, policy = dlx_chat.load(tmp_path), dlx.load_policy(tmp_path)
    action_names = [action.name for action in agent.actions]
    batch_indices, choice_count = np.zeros(1, dtype=np.int64), 0

    for seed in range(30):
        dialogues = policy.simulator.start(np.array([seed], np.uint64))
        conversation, codec = agent.start(seed), ActCodec(dialogues.state(batch_indices)[0])
        while True:
            reply = conversation.hear(codec.decode_act(dialogues.simulator_states[0].user.user_act))
            if reply.action is None:
                break
            action_mask = dialogues.legal(batch_indices)
            scores = policy.compute_scores(dialogues.state(batch_indices), action_mask)[0]
            expected = {action_names[i]: scores[i] for i in np.flatnonzero(action_mask[0])}
            assert reply.scores == expected
            assert (reply.action, reply.overruled) == (max(expected, key=expected.get), None)
            choice_count += len(expected) > 1
            action = np.array([action_names.index(reply.action)])
            if reply.move.asked is None or dialogues.step(batch_indices, action).ended[0]:
                break
    assert choice_count >= 30
