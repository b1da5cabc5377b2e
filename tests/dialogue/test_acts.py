"""Formatting and serialization of dialogue acts."""

import json

import pytest

from dlx_dialogue import (
    Constraint,
    DialogueAct,
    Item,
    Reference,
    Reserved,
    SortKey,
    Unapplied,
    deserialize_act,
    serialize_act,
)


def test_act_is_formatted_in_pydial_notation():
    items = (Item("a", "1"), Item("b", "2", negated=True), Item("c"), Item(None, Reserved.DONTCARE))

    assert str(DialogueAct("inform", items)) == "inform(a=1, b!=2, c, =dontcare)"


def test_serialization_distinguishes_reserved_values_from_equal_strings():
    act = DialogueAct("inform", (Item("type", "none"), Item(Reserved.TYPE, Reserved.NONE)))

    text = json.dumps(serialize_act(act))

    assert text == '["inform", ["type", "none"], [["type"], ["none"]]]'
    assert deserialize_act(json.loads(text)) == act


@pytest.mark.parametrize("data", [None, [], ["inform", ["a"]], ["inform", ["a", ["unknown"]]]])
def test_malformed_serialized_act_is_rejected(data):
    with pytest.raises((TypeError, ValueError)):
        deserialize_act(data)


def test_constraints_negation_and_result_options_survive_serialization():
    tags = Constraint("tags", "=", ["a", "b"], any_of=True)
    act = DialogueAct(
        "inform",
        (Item("tags", tags), Item("name", "Rex", negated=True), Item("phone")),
        sort=(SortKey("price"),),
        relative=(SortKey("leaves", descending=True),),
        count=3,
        references=(Reference("ordinal", 1),),
        compare=True,
        removed=("area",),
        unapplied=(Unapplied("vegan", "value", "food"),),
    )

    restored = deserialize_act(json.loads(json.dumps(serialize_act(act))))

    assert restored == act
    assert (restored.sort[0].slot, restored.unapplied[0].slot) == ("price", "food")


@pytest.mark.parametrize(
    ("constraint", "expected_value"),
    [
        (Constraint("a", "=", ["x"]), "x"),
        (Constraint("a", "any"), Reserved.DONTCARE),
        (Constraint("a", "<", ["1"]), Constraint("a", "<", ["1"])),
    ],
)
def test_constraint_converts_to_the_simplest_item_and_back(constraint, expected_value):
    item = Item.from_constraint(constraint)

    assert (item.value, item.to_constraint()) == (expected_value, constraint)
