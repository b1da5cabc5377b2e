import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from chat.campsites import (
    FULL_QUERY,
    SCRIPT,
    collect_reply_texts,
    get_last_reply,
    make_run,
    write_domain,
)
from chat.simulated_user import simulate_dialogue

import dlx
import dlx_chat
from dlx_chat import DialogueAct, Item, Reserved


def test_simulated_user_succeeds_through_text(agent):
    assert sum(simulate_dialogue(agent, seed, use_text=True).success for seed in range(50)) >= 47


@pytest.mark.parametrize(
    ("environment", "expected"), [(1, 1), (3, 0.871 / 1.127), (6, 0.905 / 1.053)]
)
def test_exact_match_gets_the_typical_confidence_of_the_environment(
    run_directory, environment, expected
):
    # The first mean of S19's profile A over the sum of all six, each clipped to at least 0.01.
    conversation = dlx_chat.load(run_directory, {"simulator.environment": environment}).start()

    conversation.say("north")

    assert conversation.beliefs() == {"region": {"north": pytest.approx(expected)}}


def test_hear_validates_hypotheses_and_does_not_calibrate_them(agent):
    conversation = agent.start()
    north, south, unknown = (
        DialogueAct("inform", (Item(*pair),))
        for pair in (("region", "north"), ("region", "south"), ("altitude", "high"))
    )

    reply = conversation.hear([(south, 0.4), (north, 0.5)])

    assert conversation.beliefs() == {"region": {"north": 0.5, "south": 0.4}}
    assert reply.text == "For region, did you mean north or south?"
    for turn in ([(north, 0.7), (south, 0.7)], unknown):
        with pytest.raises(dlx.InputError):
            conversation.hear(turn)


def test_request_before_the_first_offer_does_not_mask_offers(agent):
    assert get_last_reply(agent, "what's the address?").move.note == "no_offer_yet"
    reply = get_last_reply(agent, "what's the address?", "anything else?", FULL_QUERY)
    assert reply.move.act.type == "offer"


def test_meta_intents_do_not_change_the_beliefs(agent):
    conversation = agent.start()
    question = conversation.say("hello").text

    assert conversation.say("flurb").text == f"Sorry, I didn't understand that. {question}"
    assert conversation.say("pardon?").text == question
    assert conversation.hear(DialogueAct("help", (Item("setting"),))).move.asked == "setting"
    assert conversation.say("help").move.asked == "setting"
    assert conversation.beliefs() == {}


def test_restart_resets_the_state(agent):
    conversation = agent.start()
    conversation.say(FULL_QUERY)

    assert conversation.say("start over").text == conversation.greeting
    assert conversation.save() == agent.start().save()


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("is it north?", "Yes. The region of Heron Reach is north."),
        ("is it under 10?", "No. The price of Heron Reach is 18."),
        ("is it a farm?", "No. The setting of Heron Reach is lake."),
    ],
)
def test_confirm_gets_yes_or_no_and_the_cell(agent, question, expected):
    assert get_last_reply(agent, FULL_QUERY, question).text == expected


def test_request_refers_to_the_latest_offer_with_the_benchmark_tracker(tmp_path):
    agent = dlx_chat.load(make_run(tmp_path, "cr", {"simulator.environment": 1}))
    conversation, name = agent.start(), agent.domain.columns["name"][0]
    conversation.hear(DialogueAct("inform", (Item("name", name),)))
    offer = conversation.say("anything else?").move

    assert conversation.say("phone?").move.row == offer.row != 0


def test_conversation_restored_at_any_turn_gives_the_same_replies(agent, run_directory):
    expected, other_agent = (
        collect_reply_texts(agent.start(7), SCRIPT),
        dlx_chat.load(run_directory),
    )

    for turn_count in range(len(SCRIPT) + 1):
        conversation = agent.start(7)
        collect_reply_texts(conversation, SCRIPT[:turn_count])
        restored = other_agent.restore(json.loads(json.dumps(conversation.save())))
        assert collect_reply_texts(restored, SCRIPT[turn_count:]) == expected[turn_count:]


def test_exclusion_beyond_the_limit_on_constraints_is_reported(agent, monkeypatch):
    monkeypatch.setattr("dlx_chat.acts.user_acts.MAX_CONSTRAINTS", 2)
    conversation = agent.start()

    *_, text = collect_reply_texts(conversation, ["not north", "not south", "not east"])
    assert text.startswith('I could not take "region!=east" into account.')

    conversation.say("west")
    assert list(map(str, conversation.get_constraints())) == ["region=west"]


@pytest.mark.parametrize(
    "corruption",
    [
        {"listed_rows": [40]},
        {"focus_rows": [], "said": ["offer", ["name", "x"]]},
        {"sort": [["x"]]},
        {"said": ["request"]},
        {"tracker": {}},
        {"relaxations": [[["inform", ["colour", "red"]], 1]]},
        {"repeat_count": float("inf")},
        None,
    ],
)
def test_corrupt_saved_state_is_rejected(agent, corruption):
    conversation = agent.start()
    conversation.say(FULL_QUERY)

    with pytest.raises(dlx.InputError, match="cannot restore"):
        agent.restore(corruption and conversation.save() | corruption)


def test_saved_state_of_a_newer_format_is_rejected(agent):
    with pytest.raises(dlx.InputError, match="the saved conversation has format 3"):
        agent.restore(agent.start().save() | {"format": 3})


def test_conversations_in_threads_are_independent(agent):
    def run_script(script):
        return collect_reply_texts(agent.start(), script)

    scripts = [SCRIPT[start:] for start in range(8)]
    expected = list(map(run_script, scripts))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run_script, scripts)) == expected


def test_moved_run_loads_without_the_domain_directory(agent, tmp_path):
    run_directory = make_run(tmp_path / "run", write_domain(tmp_path / "domain"))
    shutil.rmtree(tmp_path / "domain")

    moved_agent = dlx_chat.load(run_directory.rename(tmp_path / "moved"))

    expected = collect_reply_texts(agent.start(), SCRIPT)
    assert collect_reply_texts(moved_agent.start(), SCRIPT) == expected


def test_cells_with_special_characters_or_reserved_words_are_literal(tmp_path):
    cells = ["{x}", "[red]", "'; --", "%s $name", "dontcare", "none", "c++", "c#"]
    rows = [[f"{{n}} {index}", cell, cell] for index, cell in enumerate(cells)]
    domain_directory = write_domain(
        tmp_path / "domain", [["name", "kind", "note"], *rows], search=["kind"], details=["note"]
    )
    agent = dlx_chat.load(
        make_run(tmp_path / "run", domain_directory, {"simulator.environment": 1})
    )

    for name, cell, _ in rows:
        assert collect_reply_texts(agent.start(), ["hello", cell, "note?"])[1:] == [
            f"How about {name}? Its kind is {cell}.",
            f"The note of {name} is {cell}.",
        ]
    dontcare_act = DialogueAct("inform", (Item("kind", Reserved.DONTCARE),))
    assert get_last_reply(agent, "hello", "whatever").heard[0].act == dontcare_act


def test_format_1_state_keeps_the_order_of_its_offers(agent):
    # Actions 15 and 17 are `inform` and `inform_alternatives`.
    query = ["inform", ["region", "north"], ["setting", "lake"], ["shelter", "tent"]]
    events = [[[query, 1.0]], 15, [[["reqalts"], 1.0]], 17]
    tracker = {"format": 1, "domain": "", "tracker": "corrected", "seed": 0, "events": events}
    saved = {"format": 1, "tracker": tracker, "said": ["offer", ["name", "Otter Bend"]], "row": 26}

    assert agent.restore(saved).say("the phone of the first one?").move.row == 17  # Heron Reach
    assert agent.restore(saved).say("anything else?").move.act.type == "no_more"
