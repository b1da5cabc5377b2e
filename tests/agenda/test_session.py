"""Saving and restoring a `SystemSession`."""

import json

import pytest
from agenda.helpers import SHOP_ROWS, TrackerHarness, build_simulator, parse_act, write_shop

import dlx
from dlx_dialogue import Move


@pytest.fixture
def session():
    session = build_simulator("cr").create_tracker(seed=3)
    session.update_state([(parse_act("inform(area=docks, =dontcare)"), 0.75)])
    session.generate_system_act(1)  # confirm_area
    return session


def test_saved_state_has_the_keys_of_format_2(session):
    assert session.save() == {
        "format": 2,
        "tracker": "benchmark",
        "seed": 3,
        "events": [
            {"user": [[["inform", ["area", "docks"], [None, ["dontcare"]]], 0.75]]},
            {
                "action": "confirm_area",
                "forced": False,
                "system": ["confirm", ["area", "docks"]],
                "entity": None,
            },
        ],
    }


def test_format_1_state_is_migrated(session):
    restored = build_simulator("cr").create_tracker()

    restored.restore(
        {
            "format": 1,
            "domain": "1e88c2d2890d",
            "tracker": "benchmark",
            "seed": 3,
            "events": [[[["inform", ["area", "docks"], [None, ["dontcare"]]], 0.75]], 1],
        }
    )

    assert restored.save() == session.save()


def test_restore_reproduces_dialogue_state_to_the_bit(session):
    restored = build_simulator("cr").create_tracker()

    restored.restore(json.loads(json.dumps(session.save())))

    assert restored.get_beliefs() == {"area": {"docks": 0.75}}
    assert restored.state.dialogue_states.tobytes() == session.state.dialogue_states.tobytes()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"format": 3}, "has format 3"),
        ({"tracker": "corrected"}, "its tracker is 'corrected'; expected 'benchmark'"),
        ({"format": 1, "events": [0, 99]}, "no action 99"),
        ({"events": None}, "is corrupt"),
    ],
)
def test_failed_restore_leaves_session_unchanged(session, overrides, message):
    saved = session.save()

    with pytest.raises(dlx.InputError, match=message):
        session.restore(saved | overrides)

    assert session.save() == saved
    assert str(session.last_system_act) == "confirm(area=docks)"


def save_shop_conversation(directory):
    """Return a state in which Bravo is under discussion, after an offer of Alpha."""
    system = TrackerHarness(build_simulator(write_shop(directory)))
    system.inform(("price", "<", "30"), ("stars", ">", "4"), ("tags", "=", "silk"))
    system.tracker.remove_constraints("tags")
    system.execute("inform")
    system.track_act("reqalts()")
    system.execute("inform_alternatives")
    return json.loads(json.dumps(system.tracker.save()))


@pytest.mark.parametrize(
    "rows",
    [
        [*SHOP_ROWS[:2], [*SHOP_ROWS[2][:-1], "555 0999"], *SHOP_ROWS[3:]],
        [SHOP_ROWS[0], ["Able", "Lux", "silk", "5", "9", "555 0100"], *SHOP_ROWS[:0:-1]],
    ],
    ids=["changed cell", "new first match and reversed rows"],
)
def test_conversation_continues_after_a_table_edit(tmp_path, rows):
    saved = save_shop_conversation(tmp_path / "old")
    system = TrackerHarness(build_simulator(write_shop(tmp_path / "new", rows)))

    system.tracker.restore(saved)
    system.track_act("request(phone)")

    (phone,) = (row[-1] for row in rows if row[0] == "Bravo")
    assert str(system.execute("inform_byname").act) == f"answer(name=Bravo, phone={phone})"
    assert system.constraints == ["price<30", "stars>4"]


def test_restore_names_the_entity_that_is_gone(tmp_path):
    saved = save_shop_conversation(tmp_path / "old")
    rows = [row for row in SHOP_ROWS if row[0] != "Bravo"]

    with pytest.raises(dlx.InputError, match='"Bravo", which the table no longer has'):
        build_simulator(write_shop(tmp_path / "new", rows)).create_tracker().restore(saved)


def test_replaced_offer_leaves_no_reference_to_its_entity(tmp_path):
    system = TrackerHarness(build_simulator(write_shop(tmp_path / "old")))
    system.inform(("stars", "=", "3"))
    assert system.names[system.execute("inform").row] == "Delta"
    system.tracker.set_context(Move(parse_act("request(brand)")))
    rows = [row for row in SHOP_ROWS if row[0] != "Delta"]
    restored = build_simulator(write_shop(tmp_path / "new", rows)).create_tracker()

    restored.restore(system.tracker.save())

    assert restored.last_move == system.tracker.last_move == Move(parse_act("request(brand)"))
