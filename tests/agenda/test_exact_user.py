"""The simulated user of a domain directory, whose goals have exact constraints."""

import operator

import numpy as np
import pytest
from agenda.helpers import SHOP_ROWS, build_simulator, evaluate_policy, start_dialogues, write_shop

from dlx_agenda.act_codec import ActCodec
from dlx_agenda.common import acts
from dlx_agenda.user.policy import generate_user_act
from dlx_dialogue import Constraint

ENTITIES = {row[0]: dict(zip(SHOP_ROWS[0], row, strict=True)) for row in SHOP_ROWS[1:]}
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
PRICE_BINS = {"under 20": range(20), "20 to 40": range(20, 40), "40 or more": range(40, 100)}


@pytest.fixture(scope="module")
def shop_directory(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("domains") / "shop")


def satisfies_item(entity, item):
    """Return whether `entity` satisfies a goal's `item`, without the code under test."""
    constraint, cell = item.to_constraint(), entity[item.slot]
    if constraint.operator == "any" or not cell:
        return constraint.operator == "any"
    if constraint.operator in COMPARISONS:
        return COMPARISONS[constraint.operator](float(cell), float(constraint.values[0]))
    if item.slot == "price":
        return int(cell) in PRICE_BINS[item.value]
    hits = [set(value.split(", ")) <= set(cell.split(", ")) for value in constraint.values]
    if constraint.operator == "!=":
        return not any(hits)
    return all(hits) if item.slot == "tags" and not constraint.any_of else any(hits)


def list_goals(dialogues, indices):
    codec = ActCodec(dialogues.state(indices).compiled_domain)
    return [codec.decode_items(each.user.constraints) for each in dialogues.simulator_states]


def test_goals_are_satisfiable_and_have_every_kind_of_constraint(shop_directory):
    goals = list_goals(*start_dialogues(500, shop_directory))

    for goal in goals:
        assert any(all(satisfies_item(e, item) for item in goal) for e in ENTITIES.values())
    constraints = [item.value for goal in goals for item in goal]
    kinds = {
        (each.slot, each.operator, len(each.values), each.any_of)
        for each in constraints
        if isinstance(each, Constraint)
    }
    assert kinds >= {
        *(("price", comparison, 1, False) for comparison in COMPARISONS),
        *[("brand", "!=", 1, False), ("brand", "=", 2, False), ("stars", ">=", 1, False)],
        *[("tags", "=", 2, False), ("tags", "=", 2, True), ("tags", "!=", 1, False)],
    }
    assert any([item.slot for item in goal].count("price") == 2 for goal in goals)


def test_option_restores_plain_goals(shop_directory):
    goals = list_goals(*start_dialogues(200, shop_directory, constraints="benchmark"))

    assert not any(isinstance(item.value, Constraint) for goal in goals for item in goal)


def test_user_corrects_exactly_the_offers_that_violate_a_detail_constraint(shop_directory):
    dialogues, indices = start_dialogues(300, shop_directory)
    compiled, outcomes = dialogues.state(indices).compiled_domain, set()
    schema, codec, offer = compiled.schemas[0], ActCodec(compiled), acts.SystemAct.create_array()[0]
    for index, goal in enumerate(list_goals(dialogues, indices)):
        user, offer.row = dialogues.simulator_states[index].user, index % len(ENTITIES)
        user.behaviour_parameters[:] = 0  # A correction is then a plain `inform`.
        user.agenda.items.count = 0
        acts.init_act_with_item(offer.act, acts.OFFER, acts.pack_item(schema.name_slot, offer.row))

        generate_user_act(user, schema, compiled.database, offer)

        entity, response = ENTITIES[SHOP_ROWS[1 + offer.row][0]], codec.decode_act(user.user_act)
        details = tuple(item for item in goal if item.slot in ("stars", "phone"))
        is_violated = not all(satisfies_item(entity, item) for item in details)
        assert (response[:2] == ("inform", details)) == is_violated
        outcomes.add((bool(details), is_violated))

    assert outcomes == {(False, False), (True, False), (True, True)}


def test_success_implies_that_the_entity_satisfies_the_final_goal(shop_directory):
    dialogues, indices = start_dialogues(500, shop_directory, 6)
    rng, active = np.random.default_rng(0), indices
    while len(active):
        legal = dialogues.legal(active)
        selected = (rng.random(legal.shape) + legal).argmax(axis=1)
        active = active[~dialogues.step(active, selected).ended]

    codec, states = ActCodec(dialogues.state(indices).compiled_domain), dialogues.simulator_states
    assert 0.3 < states["success"].mean() < 1
    for simulation, goal in zip(states, list_goals(dialogues, indices), strict=True):
        if simulation.success:
            entity = ENTITIES[codec.decode_items(simulation.user.requests)[0].value]
            assert all(satisfies_item(entity, item) for item in goal)


@pytest.mark.parametrize("domain", ["shop", "lap"])
def test_handcrafted_policy_serves_exact_goals_on_a_clean_channel(shop_directory, domain):
    options = {"constraints": "exact", "filter_actions": True, "environment": 1}
    domain = str(shop_directory) if domain == "shop" else domain

    assert evaluate_policy(300, domain=domain, **options)["success"] > 0.95


def test_hash_covers_a_number_within_its_bin_only_with_exact_constraints(shop_directory, tmp_path):
    rows = [[cell.replace("22", "23") for cell in row] for row in SHOP_ROWS]
    directories = shop_directory, write_shop(tmp_path / "edited", rows)

    exact, plain = (
        {build_simulator(path, constraints=constraints).provenance["hash"] for path in directories}
        for constraints in ("exact", "benchmark")
    )

    assert len(exact) == 2
    assert plain == {build_simulator(shop_directory).domain.compute_hash()}
