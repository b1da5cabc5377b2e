"""The action filters, in the deployed tracker and in simulation."""

import attrs
import numpy as np
import pytest
from agenda.helpers import TrackerHarness, build_act, build_simulator, start_dialogues, write_shop

import dlx
from dlx_agenda.act_codec import ActCodec
from dlx_agenda.system.action_filters import intersect_masks
from dlx_dialogue import SortKey
from support import HANDCRAFTED

REQUESTS = {"request_brand", "request_price", "request_tags"}


@pytest.fixture(scope="module")
def shop_directory(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("domains") / "shop")


@pytest.fixture
def system(shop_directory):
    return TrackerHarness(build_simulator(shop_directory))


def test_mask_that_would_leave_no_action_is_skipped_for_that_dialogue_only():
    masks = np.array([[[1, 1, 0], [1, 1, 0]], [[0, 0, 1], [0, 1, 1]]], dtype=bool)

    assert intersect_masks(masks, 3).tolist() == [[True, True, False], [False, True, False]]


def test_negation_counts_as_an_answer(system):
    system.execute("request_brand")

    assert system.inform(("brand", "!=", "Acme")) == {"request_price", "request_tags"}


def test_uncertain_value_can_be_confirmed_but_not_requested(system):
    legal = system.track_act("inform(brand=Acme)", 0.8)

    assert legal == {"confirm_brand", "request_price", "request_tags"}


@pytest.mark.parametrize("brand", ["Omni", "Nonesuch"])
def test_nothing_is_requested_if_at_most_one_row_matches(system, brand):
    assert system.inform(("brand", "=", brand)) == {"inform"}


def test_offer_follows_when_every_question_has_been_asked_twice(system):
    legal, executed = system.track_act("hello()"), []
    while legal != {"inform"}:
        executed.append(min(legal))
        system.execute(executed[-1])
        legal = system.track_act("null()")

    assert executed == sorted([*REQUESTS, *REQUESTS])


@pytest.mark.parametrize("options", [{"sort": (SortKey("price"),)}, {"count": 3}])
def test_superlative_or_list_is_answered_without_constraints(system, options):
    assert system.track_act(build_act("inform", **options)) == {"inform"}


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ("request(phone)", {"inform_byname"}),
        ("thankyou(phone)", {"inform_byname"}),
        ("inform(name=Echo)", {"inform_byname"}),
        ("reqalts()", {"inform_alternatives"}),
        ("deny(brand=Omni)", {"request_brand"}),
        ("thankyou()", {"reqmore"}),
        ("bye()", {"bye"}),
    ],
)
def test_response_to_an_offer_leaves_the_actions_that_address_it(system, response, expected):
    system.track_act("inform(brand=Omni)")
    system.execute("inform")

    assert system.track_act(response) == expected


@pytest.mark.parametrize("response", ["affirm()", "ack()", "thankyou()"])
def test_accepted_offer_is_not_followed_by_a_question_about_a_slot(system, response):
    system.track_act("inform(brand=Acme)", 0.8)
    system.execute("inform")

    assert system.track_act(response) == {"reqmore"}


def test_filter_mask_covers_scripted_actions(system):
    system.track_act("inform(brand=Omni)")
    system.execute("inform")
    system.track_act("request(phone)")

    names = np.array([*system.actions, "offer_first", "offer_first_of_nine", "answer_focus"])
    assert names[system.tracker.filter_mask].tolist() == ["inform_byname", "answer_focus"]


@pytest.mark.parametrize("environment", [1, 4, 6])
def test_random_policy_always_has_an_action_and_asks_no_question_three_times_running(
    shop_directory, environment
):
    dialogues, active = start_dialogues(300, shop_directory, environment)
    actions = build_simulator(shop_directory, environment).actions
    is_question = np.array([a.slot is not None or a.name == "reqmore" for a in actions])
    rng, last_two = np.random.default_rng(0), np.full((2, len(active)), -1)
    while len(active):
        legal = dialogues.legal(active)
        assert legal.any(axis=1).all()
        was_repeated = (last_two[0, active] == last_two[1, active]) & (last_two[0, active] >= 0)
        repeated = last_two[0, active[was_repeated]]
        assert not (legal[was_repeated, repeated] & is_question[repeated]).any()

        selected = (rng.random(legal.shape) + legal).argmax(axis=1)
        last_two[:, active] = last_two[1, active], selected
        active = active[~dialogues.step(active, selected).ended]


def test_deployed_tracker_reproduces_the_masks_of_simulated_dialogues():
    simulator = build_simulator("lap", 1, filter_actions=True)
    codec, rng, batch = ActCodec(simulator.compiled_domain), np.random.default_rng(0), np.array([0])
    for seed in range(15):
        dialogues, tracker = simulator.start(np.uint64([seed])), simulator.create_tracker()
        simulation, state = dialogues.simulator_states[0], dialogues.state(batch).dialogue_states[0]
        while not simulation.ended:
            mask = tracker.update_state([(codec.decode_act(simulation.user.user_act), 1.0)])
            assert mask.tolist() == dialogues.legal(batch)[0].tolist()
            action = rng.choice(np.flatnonzero(mask))
            dialogues.step(batch, np.array([action]))
            is_offer = state.last_act_was_offer and not simulation.ended
            tracker.generate_system_act(action, state.system_act.row if is_offer else None)


@attrs.frozen
class NoPriceQuestions:
    """Excludes every question about the price."""

    def build(self, context):
        def compute_mask(state):
            slots = [action.slot for action in state.compiled_domain.actions] + [None] * 3
            return np.tile([slot != "price" for slot in slots], (len(state.batch_indices), 1))

        return compute_mask


class FilterPlugin:
    @dlx.hookimpl
    def dlx_components(self):
        return {"action_filter": {"no-price": NoPriceQuestions}}


def test_plugin_filter_applies_in_simulation_and_deployment(shop_directory):
    overrides = {
        "simulator.domain": str(shop_directory),
        "simulator.action_filters": [{"use": "preconditions"}, {"use": "no-price"}],
    }
    spec = dlx.load_spec(HANDCRAFTED, overrides, plugins=[FilterPlugin()])
    simulator = spec.simulator.build(dlx.Context())
    system = TrackerHarness(simulator)

    legal = simulator.start(np.arange(50, dtype=np.uint64)).legal(np.arange(50))

    assert legal[:, system.actions.index("request_brand")].all()
    assert not legal[:, system.actions.index("request_price")].any()
    assert system.track_act("hello()") == {"request_brand", "request_tags"}
