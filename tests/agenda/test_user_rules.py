"""The simulated user, rule by rule. Labels are those of `user-rules.md`."""

import pytest
from agenda.helpers import assert_frequency, build_simulator, parse_act, start_dialogues

from dlx_agenda.act_codec import ActCodec
from dlx_agenda.common import acts
from dlx_agenda.common.rng import seed_rng
from dlx_agenda.user import state as user_state
from dlx_agenda.user.goal import is_goal_satisfied
from dlx_agenda.user.policy import generate_user_act

COMPILED = build_simulator("cr").compiled_domain
COLUMNS, CODEC = COMPILED.domain.columns, ActCodec(COMPILED)
ENTITIES = list(zip(COLUMNS["name"], COLUMNS["area"], COLUMNS["pricerange"], strict=True))
FIRST_NAME, SECOND_NAME, THIRD_NAME, *_ = (
    name for name, *cells in ENTITIES if cells == ["old town", "thrifty"]
)
NON_MATCHING_NAME = next(name for name, area, _ in ENTITIES if area != "old town")
OFFER = f"offer(name={FIRST_NAME}, area=old town, pricerange=thrifty)"
SYSTEM_TYPES = {name: index for index, name in enumerate(acts.USER_TYPES)} | {
    "select": acts.SELECT,
    "offer": acts.OFFER,
    "no_match": acts.NO_MATCH,
}


def write_items(text, items):
    for item in parse_act(text).items:
        acts.append_item(items, CODEC.encode_item(item))


class UserHarness:
    """A user with the goal `area=old town, pricerange=thrifty` and the request `phone`.

    The behaviour `parameters` have probability 1 and all others 0, so most rules are deterministic.
    """

    def __init__(self, *parameters, seed=0, fill_agenda=False):
        self.user = user = user_state.UserState.create_array()[0]
        seed_rng(user.rng, seed, 0)
        user.behaviour_parameters[list(parameters)] = 1.0
        user.remaining_repeats = user.repeat_limit = 4
        user.awaits_first_offer, user.previous_system_act.act.type = True, user_state.UNSET_TYPE
        for items in (user.constraints, user.tried_values):
            write_items("goal(area=old town, pricerange=thrifty)", items)
        write_items("request(name, phone)", user.requests)
        for index in (1, 0) if fill_agenda else ():
            user_state.push_act(user.agenda, acts.INFORM, user.constraints.entries[index])

    def respond_to(self, text):
        system_act = acts.SystemAct.create_array()[0]
        system_act.act.type = SYSTEM_TYPES[parse_act(text).type]
        write_items(text, system_act.act.items)
        generate_user_act(self.user, COMPILED.schemas[0], COMPILED.database, system_act)
        return str(CODEC.decode_act(self.user.user_act))

    @property
    def goal(self):
        return ", ".join(map(str, CODEC.decode_items(self.user.constraints)))

    @property
    def is_satisfied(self):
        return is_goal_satisfied(self.user, COMPILED.schemas[0], COMPILED.database)


@pytest.mark.parametrize(
    ("rule", "parameters", "system_act", "response"),
    [
        ("U14", [], "request(area)", "inform(area=old town)"),
        ("U14", [], "request(food)", "inform(food=dontcare)"),
        ("U14", [user_state.INFORM_DONTCARE], "request(food)", "inform(=dontcare)"),
        ("U33", [user_state.DROP_SLOT], "request(food)", "inform(=dontcare)"),
        ("U33", [user_state.DROP_SLOT], "request(area)", "inform(area=old town)"),
        ("U15", [], "select(area=docks, area=campus)", "inform(area=old town)"),
        ("U16", [], "confirm(area=old town)", "affirm()"),
        ("U16", [], f"confirm(food={COLUMNS['food'][0]})", "negate(food=dontcare)"),
        ("U17", [user_state.REQMORE_AFFIRM], "reqmore()", "affirm()"),
        ("U17", [], "reqmore()", "inform(type=restaurant, area=old town, pricerange=thrifty)"),
        ("U20", [], "confirm(area=dontcare)", "inform(area=old town)"),
        ("U24", [user_state.CORRECT_NEGATE], "confirm(area=docks)", "negate(area=old town)"),
        (
            "U24",
            [user_state.CORRECT_DENY],
            "confirm(area=docks)",
            "deny(area=docks, area=old town)",
        ),
        (
            "U21",
            [],
            f"offer(name={NON_MATCHING_NAME}, pricerange=lavish, area=docks)",
            "inform(pricerange=thrifty)",
        ),
        ("U25", [user_state.REJECT_FIRST], OFFER, "reqalts()"),
        (
            "U27",
            [user_state.RELAX_TO_DONTCARE],
            "no_match(area=old town)",
            "reqalts(area=dontcare)",
        ),
        ("U30", [], OFFER, "request(phone)"),
        ("U30", [user_state.THANK], OFFER, "thankyou()"),
        ("U33", [user_state.NAME_IN_REQUEST], OFFER, f"request(phone, name={FIRST_NAME})"),
    ],
)
def test_user_response_follows_rule(rule, parameters, system_act, response):
    assert UserHarness(*parameters).respond_to(system_act) == response, rule


@pytest.mark.parametrize(
    ("parameters", "system_act", "response"),
    [
        ([], "hello()", "inform(area=old town)"),
        ([user_state.GREET], "hello()", "hello()"),
        (
            [user_state.GREET, user_state.VOLUNTEER],
            "hello()",
            "hello(area=old town, pricerange=thrifty)",
        ),
        (
            [user_state.VOLUNTEER],
            "request(pricerange)",
            "inform(pricerange=thrifty, area=old town)",
        ),
        ([user_state.VOLUNTEER_ON_AFFIRM], "confirm(pricerange=thrifty)", "affirm(area=old town)"),
        ([user_state.VOLUNTEER], "reqmore()", "inform(area=old town)"),  # plain delivery, U32
        (
            [user_state.INFORMS_TO_CONFIRMS, user_state.PENDING_FIRST],
            OFFER,
            "confirm(area=old town)",
        ),
    ],
)
def test_user_response_uses_agenda_items(parameters, system_act, response):
    assert UserHarness(*parameters, fill_agenda=True).respond_to(system_act) == response


def test_success_requires_matching_entity_and_filled_requests():
    harness = UserHarness()
    harness.respond_to(OFFER)
    assert not harness.is_satisfied
    assert harness.respond_to("request(food)") == f"request(name={FIRST_NAME}, phone)"  # U14

    assert harness.respond_to(f"offer(name={FIRST_NAME}, phone=phone 1)") == "bye()"
    assert harness.is_satisfied


def test_offer_violating_goal_constraints_terminates_without_success():
    harness = UserHarness()

    assert harness.respond_to(f"offer(name={NON_MATCHING_NAME}, phone=phone 1)") == "bye()"  # U20
    assert not harness.is_satisfied  # S69


def test_user_rejects_third_entity_after_one_rejection_and_one_acceptance():
    harness = UserHarness(user_state.REJECT_FIRST)
    responses = [
        harness.respond_to(f"offer(name={name})") for name in (FIRST_NAME, SECOND_NAME, THIRD_NAME)
    ]

    assert responses == ["reqalts()", "request(phone)", "reqalts()"]
    assert (
        harness.goal == f"area=old town, pricerange=thrifty, name!={FIRST_NAME}, name={SECOND_NAME}"
    )


def test_constraint_confirmation_adds_offered_slots_to_requests():
    harness = UserHarness(user_state.CONFIRM_CONSTRAINT)

    assert (
        harness.respond_to(f"offer(name={FIRST_NAME}, area=old town)")
        == "confirm(pricerange=thrifty)"
    )
    requests = [str(item) for item in CODEC.decode_items(harness.user.requests)]
    assert requests == [f"name={FIRST_NAME}", "phone", "area=old town"]  # U22


def test_repeated_no_match_tries_each_value_once_then_dontcare():
    harness, goal_values = UserHarness(), ["thrifty"]
    for _ in range(3):
        response = parse_act(harness.respond_to(f"no_match(pricerange={goal_values[-1]})"))
        goal_values.append(str(response.items[0].value))

    assert sorted(goal_values[1:3]) == ["lavish", "middling"]
    assert harness.goal == "area=old town, pricerange=dontcare"


def test_only_consecutive_repeat_or_null_decrements_remaining_repeats():
    harness = UserHarness()
    for system_act, remaining_repeats in [
        ("request(area)", 4),
        ("confirm(area=docks)", 4),
        ("request(area)", 4),
        ("request(area)", 3),
        ("select(area=docks, area=campus)", 3),
        ("select(area=campus, area=docks)", 2),
        ("null()", 1),
    ]:
        assert harness.respond_to(system_act) == "inform(area=old town)"
        assert harness.user.remaining_repeats == remaining_repeats
    assert harness.respond_to("null()") == "bye()"


def test_abort_probability_is_squared_fraction_of_used_repeats():
    # With 2 of 4 left it is 1/4 (U24). Without the square it would be 1/2.
    harnesses = [UserHarness(seed=seed) for seed in range(400)]
    for harness in harnesses:
        harness.user.remaining_repeats = 2

    assert_frequency(
        [harness.respond_to("confirm(area=docks)") == "bye()" for harness in harnesses], 1 / 4
    )


@pytest.mark.parametrize("domain", ["cr", "sfr", "lap"])
def test_goal_has_three_constraints_matching_two_or_three_rows(domain):
    compiled = build_simulator(domain).compiled_domain
    columns, counts = compiled.domain.columns, set()
    for user in start_dialogues(100, domain)[0].simulator_states["user"]:
        goal = {slot: str(v) for slot, v, _ in ActCodec(compiled).decode_items(user.constraints)}
        assert len(goal) == 3
        assert set(goal) <= set(compiled.domain.search)
        rows = zip(*(columns[slot] for slot in goal), strict=True)
        goal_values = list(goal.values())
        matches = (
            all(v in (c, "dontcare") for v, c in zip(goal_values, r, strict=True)) for r in rows
        )
        counts.add(sum(matches))

    assert counts == {2, 3}  # U8


def test_repeat_limit_and_request_count_have_specified_distributions():
    users = start_dialogues(3000)[0].simulator_states["user"]

    assert set(users["remaining_repeats"]) == {4, 5}
    # `name` is one of the 6 pool slots, so two samples add two requests with probability 4/6 (U9).
    for count, expected in {1: 7 / 18, 2: 7 / 18, 3: 4 / 18}.items():
        assert_frequency(users["requests"]["count"] == count, expected)


@pytest.mark.parametrize(("environment", "greeting_rate"), [(3, 0.5), (5, 0.25)])
def test_unfriendly_user_has_half_the_greeting_rate(environment, greeting_rate):
    user_acts = start_dialogues(2000, "cr", environment)[0].simulator_states["user"]["user_act"]

    assert_frequency(user_acts["type"] == acts.HELLO, greeting_rate)  # U6's midpoint


def test_seed_gives_same_goal_in_every_environment():
    goals = [
        [start_dialogues(20, "cr", e)[0].narrate(row)[0] for row in range(20)] for e in (1, 5, 6)
    ]

    assert goals[0] == goals[1] == goals[2]
    assert len(set(goals[0])) > 10
