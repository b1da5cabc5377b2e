"""The feature records and the `slots` encoder."""

import numpy as np
import pytest
from chat.campsites import write_domain

import dlx
from dlx_agenda.plugin import Agenda
from dlx_agenda.toolkit import acts
from dlx_dialogue import Constraint, DialogueAct, Item
from dlx_slotnet.database_features import MAX_SAMPLE_SIZE, sample_matches
from dlx_slotnet.features import GlobalFeatures, SlotFeatures
from dlx_slotnet.plugin import Slots

ROWS = [["a", "red", "big"], ["b", "red", "small"], ["c", "red", "small"], ["d", "blue", "big"]]


def build_encoder(simulator):
    return Slots().build(dlx.Context(simulator=simulator))


def build_table_simulator(directory, rows):
    domain = write_domain(directory, [["name", "colour", "size"], *rows], search=["colour", "size"])
    return Agenda(domain=domain).build(dlx.Context())


def encode_colour_hypotheses(simulator, confidences):
    """Return the features after one user turn with the colour `confidences`, padded by `null()`."""
    hypotheses = [
        (DialogueAct("inform", (Item("colour", colour),)), confidence)
        for colour, confidence in confidences.items()
    ]
    tracker = simulator.create_tracker()
    tracker.update_state([*hypotheses, (DialogueAct("null", ()), 1 - sum(confidences.values()))])
    return build_encoder(simulator).encode(tracker.state)[0]


@pytest.mark.parametrize(
    ("record", "size", "indices"),
    [
        (
            SlotFeatures,
            28,
            {"last_action[0]": 12, "top_value_specificity": 19, "gini_impurity": 25},
        ),
        (GlobalFeatures, 65, {"mode[0]": 10, "last_action_type[8]": 34, "is_ready_to_offer": 59}),
    ],
)
def test_records_keep_the_layout_of_stored_networks(record, size, indices):
    assert (record.size, record.dtype.itemsize) == (size, 4 * size)
    assert {name: record.feature_names.index(name) for name in indices} == indices


def test_features_match_values_derived_from_the_belief_and_table(tmp_path):
    simulator = build_table_simulator(tmp_path / "domain", ROWS)

    features = encode_colour_hypotheses(simulator, {"red": 0.7, "blue": 0.2})

    colour, size = features[: -GlobalFeatures.size].view(SlotFeatures.dtype)
    expected = {
        "top_value_probability": 0.7,
        "top_dontcare_probability": 0,
        "second_value_probability": 0.2,
        "second_dontcare_probability": 0,
        "total_probability": 0.9,
        "is_dontcare_accepted": 0,
        "is_value_accepted": 1,
        "top_value_specificity": 3**-0.5,  # 3 rows are red
        "dontcare_specificity": 4**-0.5,  # 4 rows have any colour
        "second_value_specificity": 1,  # 1 row is blue
        "gini_impurity": 0,  # all matching rows are red
        "candidate_mismatch_probability": 0.2,  # the first row is not blue
    }
    assert {name: colour[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    # Of the 9 ordered pairs of red rows, 4 differ in size.
    assert size.gini_impurity == pytest.approx(4 / 9, abs=1e-6)
    (global_features,) = features[-GlobalFeatures.size :].view(GlobalFeatures.dtype)
    assert global_features.constraint_count.tolist() == [0, 1, 0, 0, 0]
    assert global_features.match_count_bin.tolist() == [0, 0, 1, 0, 0]  # 2 or 3 matches
    assert global_features.candidate_match_probability == pytest.approx(1 - 0.2)


def test_features_are_invariant_to_value_names(tmp_path):
    new_names = {"red": "amber", "blue": "white"}
    renamed_rows = [[name, new_names[colour], size] for name, colour, size in ROWS]
    original = build_table_simulator(tmp_path / "original", ROWS)
    renamed = build_table_simulator(tmp_path / "renamed", renamed_rows)

    np.testing.assert_array_equal(
        encode_colour_hypotheses(original, {"red": 0.8}),
        encode_colour_hypotheses(renamed, {"amber": 0.8}),
    )


def test_features_are_independent_of_user_goal_agenda_and_true_act():
    simulator = Agenda(domain="lap", environment=6).build(dlx.Context())
    encoder, batch_indices = build_encoder(simulator), np.arange(50)
    dialogues = simulator.start(batch_indices.astype(np.uint64))
    for action in (0, 3, 4):
        dialogues.step(batch_indices, np.full(len(batch_indices), action))
    expected = encoder.encode(dialogues.state(batch_indices))

    dialogues.simulator_states.view(np.uint8)[:] = 0

    assert len(np.unique(expected, axis=0)) > 40
    np.testing.assert_array_equal(encoder.encode(dialogues.state(batch_indices)), expected)


@pytest.mark.parametrize("count", [1, 24, 25, 63, 200, 1000])
def test_sample_of_matches_equals_a_strided_slice_of_a_full_scan(tmp_path, count):
    colours = np.random.default_rng(count).choice(["blue", "red"], 2 * count, p=[0.6, 0.4])
    rows = [["first", "blue", "big"]]
    rows += [[f"n{index}", colour, "big"] for index, colour in enumerate(colours)]
    domain = build_table_simulator(tmp_path / "domain", rows).compiled_domain
    query, sample = acts.Items.create_array(2)
    acts.set_slot_value(query, domain.slots.index("colour"), 0)

    match_count = sample_matches(domain.schemas[0], domain.database, query, sample)

    blue_rows = [index for index, row in enumerate(rows) if row[1] == "blue"]
    stride = -(-len(blue_rows) // MAX_SAMPLE_SIZE)
    assert match_count == len(blue_rows)
    assert sample.entries[: sample.count].tolist() == blue_rows[::stride]


def test_features_apply_a_negation_and_a_constraint_on_a_detail(tmp_path):
    rows = [["name", "colour", "size", "weight"]]
    rows += [[*row, weight] for row, weight in zip(ROWS, ["1", "5", "7", "9"], strict=True)]
    domain = write_domain(tmp_path / "domain", rows, search=["colour", "size"], details=["weight"])
    simulator = Agenda(domain=domain).build(dlx.Context())
    tracker = simulator.create_tracker()
    constraints = Constraint("colour", "!=", "blue"), Constraint("weight", ">", "4")
    tracker.generate_system_act([action.name for action in simulator.actions].index("inform"), 0)
    tracker.update_state(
        [(DialogueAct("inform", tuple(map(Item.from_constraint, constraints))), 0.8)]
    )

    features = build_encoder(simulator).encode(tracker.state)[0]

    colour, _ = features[: -GlobalFeatures.size].view(SlotFeatures.dtype)
    assert colour.top_value_specificity == pytest.approx(2**-0.5)  # b and c
    assert colour.dontcare_specificity == pytest.approx(3**-0.5)  # b, c and d
    assert (colour.is_value_accepted, colour.offer_mismatch_probability) == (1, 0)
    (global_features,) = features[-GlobalFeatures.size :].view(GlobalFeatures.dtype)
    assert not global_features.offer_satisfies_constraints  # The offer, a, has the weight 1.
    assert global_features.offered_name_match_probability == pytest.approx(1 - 0.8)
    assert global_features.candidate_match_probability == 1
