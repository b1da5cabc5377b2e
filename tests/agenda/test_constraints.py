"""Exact constraints and contexts in the deployed tracker."""

import pytest
from agenda.helpers import TrackerHarness, build_act, build_simulator, parse_act, write_shop

import dlx
from dlx_agenda.system.belief_encoder import BeliefEncoder
from dlx_dialogue import Constraint, DialogueAct, Item, Move


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return build_simulator(write_shop(tmp_path_factory.mktemp("domains") / "shop"))


@pytest.fixture
def system(shop):
    return TrackerHarness(shop)


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([[("price", "<", "25")]], ["Alpha", "Bravo"]),  # The bound lies inside a bin.
        ([[("price", ">", "10")], [("price", "<", "45")]], ["Bravo", "Golf"]),
        ([[("price", ">=", "22"), ("price", "<=", "45")]], ["Bravo", "Delta", "Golf"]),
        ([[("price", "<", "15")], [("price", "=", "40 or more")]], ["Delta", "Echo"]),
        ([[("brand", "!=", "Acme")], [("brand", "!=", "Zeta")]], ["Golf"]),
        ([[("brand", "=", "Acme", "Omni")]], ["Alpha", "Bravo", "Golf"]),
        ([[("brand", "=", "Nonesuch")]], []),
        ([[("tags", "=", "wool")]], ["Alpha", "Bravo", "Echo"]),
        ([[("tags", "=", "wool")], [("tags", "=", "red")]], ["Alpha"]),
        ([[("brand", "=", "Zeta"), ("stars", ">", "3")]], ["Echo"]),
        ([[("stars", "!=", "5")]], ["Delta", "Echo"]),  # Golf's cell is unknown.
        ([[("stars", "=", "3"), ("brand", "=", "Zeta")], [("stars", "any")]], ["Delta", "Echo"]),
        ([[("brand", "=", "Acme"), ("name", "!=", "Alpha")]], ["Bravo"]),
        ([[("name", "=", "Echo", "Golf")], [("name", "any"), ("stars", "=", "3")]], ["Delta"]),
    ],
)
def test_offers_are_exactly_the_rows_that_satisfy_the_constraints(system, turns, expected):
    for terms in turns:
        system.inform(*terms)

    assert system.list_matches() == expected


def test_constraints_are_reported_confirmed_and_removed(system):
    system.inform(("price", ">", "10"), ("brand", "any"), ("stars", ">=", "4"))
    system.inform(("price", "<", "30"))

    assert system.constraints == ["brand=dontcare", "price>10", "price<30", "stars>=4"]
    assert system.tracker.get_beliefs()["price"] == {"price>10, price<30": 1.0}
    assert str(system.execute("confirm_price").act) == "confirm(price>10, price<30)"

    system.tracker.remove_constraints("price")

    assert system.constraints == ["brand=dontcare", "stars>=4"]


def test_offer_shows_constrained_detail_and_no_match_names_constraints(system):
    system.inform(("stars", "<", "4"))
    assert system.execute("inform") == Move(parse_act("offer(name=Delta, stars=3)"), 2)

    system.inform(("brand", "=", "Acme"))
    assert str(system.execute("inform").act) == "no_match(brand=Acme, stars<4)"


def test_conversations_do_not_share_interned_constraints(shop):
    first, second = TrackerHarness(shop), TrackerHarness(shop)
    first.inform(("price", "<", "15"))
    second.inform(("price", ">", "50"))

    assert (first.list_matches(), second.list_matches()) == (["Alpha"], ["Echo"])


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (Item("colour", "red"), 'no slot "colour"'),
        (Item("name", "Zulu"), 'has no value "Zulu"'),
        (Item("brand", Constraint("brand", "<", "Acme")), "has no order"),
        (Item("brand", Constraint("price", "<", "20")), "the same slot"),
    ],
)
def test_invalid_item_leaves_the_state_unchanged(system, item, message):
    saved = system.tracker.save()

    with pytest.raises(dlx.InputError, match=message):
        system.inform(("price", "<", "30"), item)

    assert (system.tracker.save(), system.constraints) == (saved, [])


def test_request_beside_a_constraint_is_answered_about_the_forced_row(system):
    system.inform(("brand", "=", "Acme"), Item("phone"))

    assert system.execute("inform", row=1) == Move(parse_act("offer(name=Bravo, brand=Acme)"), 1)
    system.track_act("ack()")
    assert str(system.execute("inform_byname").act) == "answer(name=Bravo, phone=555 0102)"


@pytest.mark.parametrize(
    ("context", "response", "expected"),
    [
        (parse_act("request(brand)"), "inform(=dontcare)", ["brand=dontcare"]),
        (parse_act("confirm(brand=Lux, stars=4)"), "affirm()", ["brand=Lux", "stars=4"]),
        (build_act("confirm", ("price", "<", "7")), "affirm()", ["price<7"]),
        (parse_act("request(booking)"), "inform(=dontcare)", []),
        (parse_act("confirm()"), "affirm()", []),
        (parse_act("offer(name=Zulu)"), "inform(brand=Acme)", ["brand=Acme"]),
    ],
)
def test_response_is_read_against_the_context(system, context, response, expected):
    system.execute("request_tags")

    system.tracker.set_context(Move(context))
    system.track_act(response)

    assert system.constraints == expected


def test_context_overrides_an_earlier_name_and_excludes_listed_rows(system):
    system.track_act("inform(name=Delta, tags=wool)")
    system.tracker.set_context(Move(DialogueAct("answer"), 1), offered_rows=[0, 1])
    system.track_act("request(phone)")

    assert str(system.execute("inform_byname").act) == "answer(name=Bravo, phone=555 0102)"
    system.track_act("reqalts()")
    assert system.list_matches() == ["Echo"]


def test_benchmark_domain_accepts_constraints():
    simulator = build_simulator("cr")
    system, columns = TrackerHarness(simulator), simulator.domain.columns
    system.inform(("area", "=", "docks", "station"), ("pricerange", "!=", "lavish"))

    rows = zip(columns["name"], columns["area"], columns["pricerange"], strict=True)
    assert system.list_matches() == sorted(
        name
        for name, area, price in rows
        if area in ("docks", "station") and price not in ("lavish", "not available")
    )


def test_belief_vector_counts_an_unsatisfiable_constraint_as_no_value(shop, system):
    encoder = BeliefEncoder(shop.compiled_domain)
    system.track_act("inform(brand=Nonesuch)", 0.8)

    vector = encoder.encode(system.tracker.state)[0]

    assert vector[encoder.layout.get_slice("goal/brand")] == pytest.approx([0, 0, 0, 1, 0])


def test_belief_vector_divides_a_constraint_among_the_values_that_it_allows(shop, system):
    encoder = BeliefEncoder(shop.compiled_domain)
    system.track_act(build_act("inform", ("brand", "!=", "Acme"), ("stars", ">", "3")), 0.8)

    vector = encoder.encode(system.tracker.state)[0]

    # Acme, Omni, Zeta, no value and `dontcare`.
    assert vector[encoder.layout.get_slice("goal/brand")] == pytest.approx([0, 0.4, 0.4, 0.2, 0])
    # Of the queries for one and for two constraints, the first matches 3 rows and the second 1.
    matches = vector[encoder.layout.get_slice("matches")].reshape(5, 5)
    assert matches[:2, :4].argmax(axis=1).tolist() == [2, 1]
