"""The reader of a ConvLab-3 checkout, on one that is written from the stand-ins."""

import json
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

import dlx
from benchmarks.multiwoz_checkout import (
    GOAL_MODEL,
    TABLE_DIRECTORY,
    build_goal_model,
    resize_venue_tables,
    write_checkout,
)
from dlx_multiwoz.convlab import read_dataset
from dlx_multiwoz.plugin import Multiwoz
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.synthetic_dataset import generate_dataset

from .helpers import ScriptedDialogue

DATASET = generate_dataset()
HOTELS = f"{TABLE_DIRECTORY}/hotel_db.json"
TRAINS = f"{TABLE_DIRECTORY}/train_db.json"


@pytest.fixture
def checkout(tmp_path):
    return write_checkout(tmp_path, DATASET)


def test_reader_recovers_the_written_data(checkout):
    dataset = read_dataset(checkout)

    assert dataset.source.startswith("real")
    assert dataset.statistics == DATASET.statistics
    assert dataset.domain_orders == DATASET.domain_orders
    assert dataset.tables["train"] == DATASET.tables["train"]
    assert dataset.evaluator_tables == DATASET.evaluator_tables
    assert dataset.tables["hospital"][0]["address"] == "Hills Rd, Cambridge"


def test_hash_depends_on_a_cell(checkout):
    original_hash = read_dataset(checkout).compute_hash()
    (checkout / HOTELS).write_text((checkout / HOTELS).read_text().replace("north", "south", 1))

    assert read_dataset(checkout).compute_hash() != original_hash


def test_pickle_with_another_global_is_rejected(checkout):
    (checkout / GOAL_MODEL).write_bytes(pickle.dumps(Path("model")))

    with pytest.raises(dlx.InputError, match=r"new_goal_model\.pkl: it refers to pathlib.*Counter"):
        read_dataset(checkout)


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        (HOTELS, b"[{", "line 1 column 3"),
        (HOTELS, b"[]", "list of 1 to 4,096 rows"),
        (HOTELS, b"[7]", "row 0 must be an object, got 7"),
        (HOTELS, b'[{"name": 7}]', '"name" of row 0 must be a string, got 7'),
        (HOTELS, b'[{"name": "a"}]', 'row 0 has no key "address"'),
        (TRAINS, b'[{"trainID": null}]', '"trainID" of row 0 must be a string, got null'),
        (HOTELS, json.dumps([{}] * 4097).encode(), "list of 1 to 4,096 rows"),
        (HOTELS, b"[" * 1_000_000, "while decoding a JSON array"),
        (GOAL_MODEL, pickle.dumps(None), "does not have the expected structure"),
        (HOTELS, b" " * (2**23 + 1), "the limit is 8,388,608"),
        (GOAL_MODEL, b"", "Ran out of input"),
        (GOAL_MODEL, pickle.dumps([{}, {}, {("hotel",): 1}]), "it has no key 'attraction'"),
        (GOAL_MODEL, pickle.dumps([{}, {}, {("bus",): 1}]), 'cannot contain "bus"'),
        (GOAL_MODEL, pickle.dumps([{}, {}, {("taxi", "hotel"): 1}]), "taxi alone or third"),
        (GOAL_MODEL, pickle.dumps([{}, {}, {("hotel",): -1}]), "must be non-negative"),
    ],
    ids=lambda value: "content" if isinstance(value, bytes) else value,
)
def test_invalid_file_gives_a_spec_error_that_names_it(checkout, path, content, message):
    (checkout / path).write_bytes(content)

    with pytest.raises(dlx.SpecError) as raised:
        dlx.load_spec("multiwoz_script", {"simulator.data": str(checkout)})

    (problem,) = raised.value.problems
    assert problem.key == "simulator.data"
    assert Path(path).name in problem.message
    assert message in problem.message


def test_directory_that_is_no_checkout_is_rejected(tmp_path):
    with pytest.raises(dlx.InputError, match="root directory of a ConvLab-3 checkout"):
        read_dataset(tmp_path)


def test_goal_model_without_a_valid_goal_is_rejected(checkout):
    model = build_goal_model(DATASET)
    model[2], model[0]["police"]["reqt"] = {("police",): 1}, {}
    (checkout / GOAL_MODEL).write_bytes(pickle.dumps(model))

    with pytest.raises(dlx.InputError, match="gave no sub-goal"):
        Multiwoz(data=checkout).build(None).start(np.zeros(1, dtype=np.uint64))


@pytest.mark.parametrize("probability", [-0.1, 1.5, np.nan])
def test_probability_outside_the_unit_interval_is_rejected(checkout, probability):
    model = build_goal_model(DATASET)
    model[0]["hotel"]["reqt"]["phone"] = probability
    (checkout / GOAL_MODEL).write_bytes(pickle.dumps(model))

    with pytest.raises(dlx.InputError, match="probability of hotel phone must be from 0 to 1"):
        read_dataset(checkout)


def test_permutations_of_a_slot_set_add_their_weights(checkout):
    model = build_goal_model(DATASET)
    model[5]["attraction"]["info"] = {("area", "type"): 2, ("name",): 1, ("type", "area"): 1}
    (checkout / GOAL_MODEL).write_bytes(pickle.dumps(model))

    goal_model = Multiwoz(data=checkout).build(None).environments[0].goal_model

    start = goal_model.domains[o.ATTRACTION].slot_sets["start"]
    assert goal_model.cumulative_probabilities[start : start + 2].tolist() == [3 / 4, 1]


def test_tables_at_the_row_limit_are_indexed(tmp_path):
    dataset = resize_venue_tables(DATASET, o.MAX_ROWS)
    hotel = dataset.tables["hotel"][-1]
    goal = [{"domain": "hotel", "constraints": {"name": hotel["name"]}, "requests": ["phone"]}]

    simulator = Multiwoz(data=write_checkout(tmp_path, dataset)).build(None)

    assert ScriptedDialogue(simulator, goal).state.domains[o.HOTEL].matches[0] == o.MAX_ROWS - 1


@pytest.mark.parametrize("path", [GOAL_MODEL, HOTELS])
def test_corrupt_bytes_give_an_input_error_or_a_dataset(checkout, path):
    rng, original = random.Random(0), (checkout / path).read_bytes()
    messages = []
    for _ in range(20):
        content = bytearray(original)
        content[rng.randrange(len(content))] = rng.randrange(256)
        (checkout / path).write_bytes(content)
        try:
            read_dataset(checkout)
        except dlx.InputError as error:
            messages.append(str(error))

    assert messages
    assert all(Path(path).name in message for message in messages)


def test_real_goal_model_equals_its_recorded_json_form(reference_directory):
    expected = json.loads((reference_directory / "goal_model.json").read_text())["domains"]

    dataset = read_dataset(reference_directory / "convlab3")

    assert dataset.statistics.keys() == expected.keys()
    for domain, actual in dataset.statistics.items():
        model = expected[domain]
        assert actual.values == model.get("values", {}) | model.get("booking_values", {})
        assert actual.slot_sets == {(*each["slots"],): each["count"] for each in model["slot_sets"]}
        assert [*actual.request_probabilities.items()] == [*model["request_p"].items()]
        assert [*actual.first_pass_probabilities.items()] == [
            *model["booking_first_pass_p"].items()
        ]
        assert actual.booking_probability == model["booking_p"]
