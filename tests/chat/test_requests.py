"""Customers' requests by text, from the table file to the reply."""

import functools

import pytest
from chat.campsites import CAMPSITE_TABLE, make_run

import dlx_chat
from support import invoke_cli

TABLES = {
    "shop": """name,brand,tags,stars,price
Alpha,Acme,"wool, red",5,10
Bravo,Acme,wool,5,22
Delta,Zeta,red,3,45
Echo,Zeta,wool,4,60
""",
    "trains": """name,origin,destination,leaves,price
T1,Berlin,Paris,05:00,37
T2,Berlin,Paris,11:30,92
T3,Paris,Berlin,09:15,55
T4,Rome,Paris,14:00,61
""",
    "restaurants": """id,name,food,area,pricerange,address
1,Luna,italian,north,expensive,4 Mill Road
2,Lotus,chinese,north,cheap,9 Bridge Street
3,Saffron,indian,south,moderate,1 King Street
4,Jade,chinese,south,expensive,12 Hills Road
5,Tandoor,indian,north,cheap,30 Castle Hill
6,Bamboo,chinese,south,moderate,7 Green Lane
""",
    "houses": """name,town,rent
Ash,Leeds,180
Birch,Leeds,240
Cedar,York,900
Dale,York,1150
Elm,York,1300
""",
}
NORTHERN_TENTS_BY_A_LAKE = ["a tent by a lake in the north", "anything else?"]


class Customer:
    """Says what it is given, and answers the system's questions without adding a constraint."""

    def __init__(self, agent):
        self.domain, self.conversation = agent.domain, agent.start()

    def ask(self, *lines):
        """Return the first reply to the last of `lines` that is not a question."""
        for line in lines:
            reply = self.conversation.say(line)
            for _ in range(2 * len(self.domain.search)):
                if reply.move.asked is None:
                    break
                is_confirmation = reply.move.act.type == "confirm"
                reply = self.conversation.say("yes" if is_confirmation else "I don't mind")
        return reply

    def get_names(self, reply):
        return [self.domain.columns[self.domain.name][row] for row in reply.move.presented_rows]

    def collect_offered_names(self, *lines):
        """Return the names of all the entities that are offered after `lines`."""
        reply, names = self.ask(*lines), set()
        while reply.offered_rows:
            assert names.isdisjoint(self.get_names(reply))
            names.update(self.get_names(reply))
            reply = self.ask("anything else?")
        assert reply.move.act.type == ("no_more" if names else "no_match"), reply.text
        return names


@pytest.fixture(scope="module", params=[1, 3], ids="environment{}".format)
def start_customer(request, tmp_path_factory):
    """Return a function from a table, which is imported with no options, to a new `Customer`."""

    @functools.cache
    def load_agent(table):
        directory = tmp_path_factory.mktemp("requests")
        file = CAMPSITE_TABLE if table == "campsites" else table
        if table in TABLES:
            file = directory / f"{table}.csv"
            file.write_text(TABLES[table])
        result = invoke_cli("domain", "new", file, "--out", directory / "domain")
        assert result.exit_code == 0, result.output
        overrides = {"simulator.environment": request.param}
        return dlx_chat.load(make_run(directory / "run", directory / "domain", overrides))

    return lambda table: Customer(load_agent(table))


@pytest.fixture(params=["restaurants", "multiwoz"])
def diner(request, start_customer):
    if request.param == "restaurants":
        return start_customer("restaurants")
    return start_customer(
        request.getfixturevalue("test_data") / "catalogues/multiwoz-restaurant.json"
    )


@pytest.mark.parametrize(
    ("table", "text", "expected"),
    [
        (
            "campsites",
            "a tent by a lake in the north with dogs, under 100",
            "Heron Reach,Otter Bend",
        ),
        ("campsites", "a tent by a lake in the north under 15", ""),
        ("shop", "Zeta with more than 3 stars", "Echo"),
        ("shop", "Acme with at least 4 stars", "Alpha,Bravo"),
        (
            "campsites",
            "a tent in the north, nothing in a forest",
            "Barley Rigg,Eagle Crag,Gannet Point,Heron Reach,Otter Bend",
        ),
        (
            "campsites",
            "a cabin by a lake, I don't need dogs",
            "Elder Water,Mallard Mere,Willow Shore",
        ),
        ("campsites", "a cabin in the east, on the coast or by a lake", "Mallard Mere"),
        ("trains", "Berlin to Paris leaving after 10:00", "T2"),
        ("trains", "to Paris for less than 65", "T1,T4"),
        ("trains", "to Berlin from Paris", "T3"),
        ("houses", "York, with a rent under one thousand two hundred", "Cedar,Dale"),
        ("houses", "rent under two hundred and fifty", "Ash,Birch"),
    ],
)
def test_exactly_the_matching_entities_are_offered(start_customer, table, text, expected):
    assert start_customer(table).collect_offered_names(text) == set(
        filter(None, expected.split(","))
    )


def test_excluded_value_is_never_offered(start_customer):
    customer = start_customer("campsites")
    columns = customer.domain.columns
    pairs = zip(columns["name"], columns["region"], strict=True)

    actual = customer.collect_offered_names("anywhere but the north")

    assert actual == {name for name, region in pairs if region != "north"}


@pytest.mark.parametrize(
    ("table", "lines", "expected_names", "expected_text"),
    [
        ("shop", ["tell me about Alpha", "is it wool?"], ["Alpha"], "Yes."),
        ("shop", ["tell me about Delta", "is it wool?"], ["Delta"], "No."),
        ("campsites", ["the cheapest cabin"], ["Windmill Acre"], "41"),
        ("campsites", ["the cheapest cabin", "anything else?"], ["Old Hayloft"], "44"),
        (
            "campsites",
            [*NORTHERN_TENTS_BY_A_LAKE, "the phone number of the first one?"],
            ["Heron Reach"],
            "01632 960118",
        ),
        (
            "campsites",
            [*NORTHERN_TENTS_BY_A_LAKE, "go back to the previous one"],
            ["Heron Reach"],
            "",
        ),
        ("campsites", [*NORTHERN_TENTS_BY_A_LAKE, "anything cheaper?"], ["Heron Reach"], "18"),
        (
            "campsites",
            [*NORTHERN_TENTS_BY_A_LAKE, "compare these"],
            ["Heron Reach", "Otter Bend"],
            "24",
        ),
        (
            "campsites",
            ["a cabin by a lake", "show me three"],
            ["Elder Water", "Mallard Mere", "Willow Shore"],
            "Willow Shore",
        ),
        (
            "campsites",
            ["a cabin by a lake", "show me three", "the second one"],
            ["Mallard Mere"],
            "",
        ),
        ("trains", ["from Berlin to Paris", "is there a later one?"], ["T2"], "11:30"),
        ("trains", ["from Rome", "when does it leave?"], ["T4"], "T4 leaves at 14:00."),
    ],
)
def test_reply_presents_the_entities_that_the_user_means(
    start_customer, table, lines, expected_names, expected_text
):
    customer = start_customer(table)

    reply = customer.ask(*lines)

    assert reply.move.act.type in ("offer", "answer"), reply.text
    assert customer.get_names(reply) == expected_names
    assert expected_text in reply.text


def test_unknown_entity_is_not_confused_with_the_offer(start_customer):
    lines = [*NORTHERN_TENTS_BY_A_LAKE, "the phone number of Sunny Meadows?"]

    reply = start_customer("campsites").ask(*lines)

    assert reply.text == "Sorry, I have no campsite called Sunny Meadows."


@pytest.mark.parametrize(
    ("text", "value"), [("a vegan restaurant", "vegan"), ("Greek food", "greek")]
)
def test_reply_names_an_absent_value_and_the_values_that_exist(diner, text, value):
    reply = diner.conversation.say(text)

    assert not reply.offered_rows
    assert value in reply.text.lower()
    assert "chinese" in reply.text


def test_request_beside_a_constraint_is_answered_with_the_offer(diner):
    reply = diner.conversation.say("The Italian place and its address, please")

    (row,) = reply.offered_rows
    assert reply.requested_slots == ("address",)
    assert diner.domain.columns["food"][row] == "italian"
    assert diner.domain.columns["address"][row] in reply.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I'd like chinese food", ["food=chinese"]),
        ("any restaurants that serve caribbean food?", ["food=caribbean"]),
    ],
)
def test_function_words_are_not_slots_or_values(diner, text, expected):
    reply = diner.conversation.say(text)

    assert reply.requested_slots == ()
    assert list(map(str, diner.conversation.get_constraints())) == expected


def test_less_expensive_is_not_expensive(diner):
    reply = diner.ask("expensive chinese food", "less expensive")

    (row,) = reply.offered_rows
    assert diner.domain.columns["pricerange"][row] == "moderate"


def test_exclusion_answers_a_question(diner):
    context = dlx_chat.Move(dlx_chat.DialogueAct("request", (dlx_chat.Item("food"),)))

    reply = diner.conversation.say("not italian", context=context)

    assert reply.move.act != context.act
    (row,) = diner.ask("yes" if reply.move.act.type == "confirm" else "any").offered_rows
    assert diner.domain.columns["food"][row] != "italian"


@pytest.mark.parametrize("text", ["not italian", "flurb", "Greek food", "help", "no"])
def test_no_question_is_asked_three_times_running(diner, text):
    moves = [diner.conversation.say(line).move for line in ["hello", *[text] * 9]]

    for first, second, third in zip(moves, moves[1:], moves[2:], strict=False):
        assert not (first.asked and first.act == second.act == third.act)


def test_question_about_a_detail_is_repeated_after_nonsense(start_customer):
    context = dlx_chat.Move(dlx_chat.DialogueAct("request", (dlx_chat.Item("phone"),)))

    reply = start_customer("campsites").conversation.say("zzzz", context=context)

    assert reply.move.asked == "phone"
