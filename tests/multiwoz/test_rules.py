"""Single rules on the stand-ins, with results derived by hand from the rules page."""

import inspect

import numpy as np
import pytest

from dlx_multiwoz.plugin import Multiwoz
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules import turn_loop
from dlx_multiwoz.rules.actions import END_TURN, RULE_TURN
from dlx_multiwoz.synthetic_dataset import generate_dataset

from .helpers import ACTION_INDICES, FIRST, ScriptedDialogue

TABLES = generate_dataset().tables
HOTEL = TABLES["hotel"][3]
HOTEL_BOOKING = {"book stay": "2", "book day": "monday", "book people": "4"}
BOOK_HOTEL = [["book", "hotel", "none", "00000003"]]
REQMORE = [["reqmore", "general", "none", "none"]]
BYE = [["bye", "general", "", ""]]


def start_hotel_dialogue(simulator, requests=(), **fields):
    subgoal = {"domain": "hotel", "constraints": {"name": HOTEL["name"]}, "requests": requests}
    return ScriptedDialogue(simulator, [subgoal | fields])


def test_answered_request_is_a_success_with_the_reported_return(simulator):
    dialogue = start_hotel_dialogue(simulator, ["phone"])

    assert dialogue.respond(REQMORE) == [["request", "hotel", "phone", ""]]
    assert dialogue.respond(dialogue.generate_act(["hotel-inform-phone-1"])) == BYE

    metrics = dialogue.metrics
    assert (metrics["success"], metrics["turns"]) == (1, 3)
    assert (metrics["reward"], metrics["return"]) == (80 - 1, 80 - 2)
    assert np.isnan(metrics["book_rate"])


def test_answer_from_another_row_is_complete_but_no_success(simulator):
    dialogue = start_hotel_dialogue(simulator, ["address"])

    assert dialogue.respond([["inform", "hotel", "address", TABLES["hotel"][0]["address"]]]) == BYE

    assert (dialogue.metrics["complete"], dialogue.metrics["lenient_success"]) == (1, 0)


def test_true_answer_no_fails_the_dialogue(simulator):
    name = next(row["name"] for row in TABLES["hotel"] if row["parking"] == "no")
    dialogue = start_hotel_dialogue(simulator, ["parking"], constraints={"name": name})

    act = dialogue.generate_act(["hotel-inform-parking-1"])
    dialogue.respond(act)

    assert act == [["inform", "hotel", "parking", "no"]]
    assert (dialogue.metrics["complete"], dialogue.metrics["reward"]) == (1, -40)


@pytest.mark.parametrize(("waits_for_details", "is_strict"), [(False, 0), (True, 1)])
def test_strict_success_needs_the_booking_values(simulator, waits_for_details, is_strict):
    dialogue = start_hotel_dialogue(simulator, booking=HOTEL_BOOKING)
    if waits_for_details:
        assert [item[2] for item in dialogue.respond(REQMORE)] == [*HOTEL_BOOKING][::-1]

    assert dialogue.respond(BOOK_HOTEL) == BYE

    assert (dialogue.metrics["lenient_success"], dialogue.metrics["success"]) == (1, is_strict)


def test_book_rate_is_the_share_of_constraints_that_the_row_meets(simulator):
    other_area = next(row["area"] for row in TABLES["hotel"] if row["area"] != HOTEL["area"])
    constraints = {"area": other_area, "type": HOTEL["type"], "stars": HOTEL["stars"]}
    dialogue = start_hotel_dialogue(simulator, constraints=constraints, booking=HOTEL_BOOKING)

    dialogue.respond(BOOK_HOTEL)

    assert dialogue.metrics["book_rate"] == pytest.approx(2 / 3)
    assert dialogue.metrics["lenient_success"] == 0


def test_nooffer_replaces_the_first_try_and_then_makes_the_user_give_up(simulator):
    first_try = {"name": TABLES["restaurant"][0]["name"]}
    dialogue = start_hotel_dialogue(simulator, ["phone"], first_try=first_try)
    act = dialogue.generate_act(["hotel-nooffer-area-1", "hotel-nooffer-none-none"])

    assert act == [["nooffer", "hotel", "name", first_try["name"]]]
    assert dialogue.respond(act) == [["inform", "hotel", "name", HOTEL["name"]]]
    assert dialogue.respond(act) == BYE
    assert dialogue.metrics["ended_user_gave_up"] == 1


def test_back_reference_enters_the_belief_and_matches_no_row(simulator):
    goal = [
        {"domain": domain, "constraints": {"area": "north"}, "requests": ["phone"]}
        for domain in ("attraction", "restaurant")
    ]
    dialogue = ScriptedDialogue(simulator, goal, coins=[True])

    dialogue.respond(dialogue.generate_act(["attraction-inform-phone-1"]))

    assert dialogue.belief["restaurant"] == {"area": "same area as the attraction"}
    assert dialogue.batch.legal(FIRST)[0, ACTION_INDICES["restaurant-nooffer-none-none"]]


def test_offerbook_stalls_a_user_without_a_booking_until_turn_21(simulator):
    dialogue = start_hotel_dialogue(simulator, ["phone"])
    offer = [["offerbook", "hotel", "name", HOTEL["name"]]]

    acts = [dialogue.respond(offer) for _ in range(20)]

    assert acts == [[["inform", "hotel", "NotBook", "none"]]] * 19 + [BYE]
    assert (dialogue.metrics["turns"], dialogue.metrics["return"]) == (21, -40 - 20)


def test_options_add_a_reference_and_a_name(simulator):
    dialogue = start_hotel_dialogue(simulator, booking=HOTEL_BOOKING)
    actions = ["hotel-inform-area-1", "hotel-book-none-none"]
    reference, area = (
        ["inform", "hotel", "ref", "00000003"],
        ["inform", "hotel", "area", HOTEL["area"]],
    )
    name = ["inform", "hotel", "name", HOTEL["name"]]

    assert dialogue.generate_act(actions, reference=True) == [reference, area, *BOOK_HOTEL]
    assert dialogue.generate_act(actions, names=True) == [*BOOK_HOTEL, area, name]
    assert dialogue.generate_act(actions, names=True) == [*BOOK_HOTEL, area]


@pytest.mark.parametrize(("slot", "time"), [("leave at", "17:15"), ("arrive by", "09:00")])
def test_train_matches_equal_a_scan_of_the_table(simulator, slot, time):
    constraints = {"day": "friday", "destination": "cambridge", slot: time}
    goal = [{"domain": "train", "constraints": constraints, "requests": ["price"]}]
    dialogue = ScriptedDialogue(simulator, goal)

    expected = [
        index
        for index, row in enumerate(TABLES["train"])
        if (row["day"], row["destination"]) == ("friday", "cambridge")
        and (row[slot] >= time if slot == "leave at" else row[slot] <= time)
    ]
    assert dialogue.state.domains[o.TRAIN].matches.tolist() == expected[:5]
    assert dialogue.state.domains[o.TRAIN].match_count == 10 < len(expected)


def test_turn_is_rewarded_at_its_end_and_charged_for_each_distinct_act():
    dialogues = Multiwoz(act_cost=0.25).build(None).start(np.ones(1, dtype=np.uint64))
    greet, welcome = (ACTION_INDICES[f"general-{name}-none-none"] for name in ("greet", "welcome"))

    steps = [dialogues.step(FIRST, np.array([action])) for action in (welcome, greet, welcome)]
    assert not dialogues.legal(FIRST)[0, [greet, welcome]].any()
    steps += [dialogues.step(FIRST, np.array([END_TURN])) for _ in range(2)]

    assert [step.reward.item() for step in steps] == [0, 0, 0, -1.5, -1.25]
    assert [step.ends_turn.item() for step in steps] == [False, False, False, True, True]


def test_policy_that_repeats_one_action_still_reaches_the_end_of_a_turn(simulator):
    dialogues = simulator.start(np.ones(1, dtype=np.uint64))

    ends = [dialogues.step(FIRST, np.array([0])).ends_turn.item() for _ in range(209)]

    assert ends == [False] * 208 + [True]


def test_errors_corrupt_the_stated_share_of_values_and_keep_the_goals(simulator):
    seeds, decode = np.arange(2000, dtype=np.uint64), simulator.vocabulary.decode_items
    clean, noisy = (
        each.start(seeds) for each in (simulator, Multiwoz(error_rate=0.15).build(None))
    )

    pairs = [
        pair
        for acts in zip(clean.states["user_act"], noisy.states["user_act"], strict=True)
        for pair in zip(*map(decode, acts), strict=True)
    ]

    assert all(item[:3] == observed[:3] for item, observed in pairs)
    errors = [item != observed for item, observed in pairs if item[2]]
    assert np.mean(errors) == pytest.approx(0.15, abs=0.025)  # 3 standard errors


@pytest.mark.parametrize("action", [-1, 210])
def test_step_rejects_an_action_out_of_range(simulator, action):
    with pytest.raises(ValueError, match="from 0 to 209"):
        simulator.start(np.ones(1, dtype=np.uint64)).step(FIRST, np.array([action]))


def test_step_rejects_another_dtype_and_accepts_an_empty_batch(simulator):
    dialogues = simulator.start(np.ones(2, dtype=np.uint64))

    with pytest.raises(ValueError, match="dtype int64, got int32"):
        dialogues.step(np.arange(2), np.array([1, 0], dtype=np.int32))
    assert dialogues.step(FIRST[:0], FIRST[:0]).reward.shape == (0,)


def test_uncompiled_rules_stay_in_bounds_and_equal_the_compiled_ones(monkeypatch):
    simulator = Multiwoz(reference=True, names=True, error_rate=0.3).build(None)

    def run_random_dialogues():
        rng, batch_indices, lines = np.random.default_rng(0), np.arange(8), []
        dialogues = simulator.start(batch_indices.astype(np.uint64))
        while batch_indices.size:
            actions = rng.integers(RULE_TURN + 1, size=len(batch_indices))
            ends_turn = rng.random(len(actions)) < 0.1
            actions[ends_turn] = rng.choice([END_TURN, RULE_TURN], size=ends_turn.sum())
            ended = dialogues.step(batch_indices, actions).ended
            lines += [line for index in batch_indices for line in dialogues.narrate(index)]
            batch_indices = batch_indices[~ended]
        return lines

    compiled = run_random_dialogues()
    # numpy checks every index of the uncompiled function.
    uncompiled_function = inspect.unwrap(turn_loop.advance_dialogues)
    monkeypatch.setattr("dlx_multiwoz.simulator.advance_dialogues", uncompiled_function)

    assert inspect.isfunction(uncompiled_function)
    assert len(compiled) > 100
    assert run_random_dialogues() == compiled
