"""The error channel, the tracker and act generation. Labels are those of `system-rules.md`."""

import numpy as np
import pytest
from agenda.helpers import assert_frequency, build_simulator, parse_act, start_dialogues

from dlx_agenda.act_codec import ActCodec
from dlx_agenda.system.belief_encoder import BeliefEncoder
from dlx_agenda.system.belief_state import MAX_MENTIONS, SparseDistribution, add_probability
from dlx_agenda.system.session import SystemSession

COMPILED = build_simulator("cr").compiled_domain
COLUMNS, CODEC, ENCODER = COMPILED.domain.columns, ActCodec(COMPILED), BeliefEncoder(COMPILED)
ACTIONS = [action.name for action in COMPILED.actions]
LABELS = {
    "goal/area": [*COMPILED.domain.values["area"], "nothing", "dontcare"],
    "method": ["none", "byconstraints", "byname", "finished", "byalternatives", "restart"],
    "requests": COMPILED.slots,
}


class SystemHarness:
    """A `SystemSession` on the synthetic CR domain that takes and returns acts as strings."""

    def __init__(self):
        self.session = SystemSession(COMPILED)

    def update_state(self, scores):
        """Track `scores`, an act or a mapping of acts to scores, and return the legal actions."""
        scores = {scores: 1.0} if isinstance(scores, str) else scores
        legal = self.session.update_state(
            [(parse_act(text), score) for text, score in scores.items()]
        )
        return set(np.array(ACTIONS)[legal])

    def execute_action(self, action):
        return str(self.session.generate_system_act(ACTIONS.index(action)))

    def get_features(self, block="goal/area"):
        features = ENCODER.encode(self.session.state)[0, ENCODER.layout.get_slice(block)]
        nonzero = {
            label: value
            for label, value in zip(LABELS[block], features.tolist(), strict=True)
            if value
        }
        return pytest.approx(nonzero)


def iter_first_turns(environment, count):
    """Yield the true act, hypotheses and scores of the first turn of `count` dialogues."""
    for simulation in start_dialogues(count, "cr", environment)[0].simulator_states:
        n_best = simulation.channel.hypotheses
        hypotheses = [CODEC.decode_act(act) for act in n_best.acts[: n_best.count]]
        yield CODEC.decode_act(simulation.user.user_act), hypotheses, n_best.scores[: n_best.count]


def test_clean_channel_returns_only_true_act():
    for true_act, hypotheses, scores in iter_first_turns(1, 50):
        assert (hypotheses, scores.tolist()) == ([true_act], [1.0])


# An error turn loses the true act if its position is at least the length (S20). With the rows of
# S19, the sum over lengths n of P(n) P(position >= n) is:
#   set 1: (.300 + .068 * .107/.286 + .085 * .044/.286 + .072 * .017/.286) / .604 = .5675
#   set 3: (.351 + .388 * .036/.152 + .158 * .009/.152 + .071 * .002/.152) / .988 = .4587
@pytest.mark.parametrize(
    ("environment", "rate", "absence_rate"), [(3, 0.15, 0.5675), (6, 0.30, 0.4587)]
)
def test_noisy_channel_matches_configured_error_rate(environment, rate, absence_rate):
    turns = list(iter_first_turns(environment, 2000))

    assert_frequency([hypotheses[0] != true_act for true_act, hypotheses, _ in turns], rate)
    assert_frequency(
        [true_act not in hypotheses for true_act, hypotheses, _ in turns], rate * absence_rate
    )
    for _, hypotheses, scores in turns:
        assert len(set(hypotheses)) == len(hypotheses)  # S21
        assert parse_act("null()") in hypotheses  # S24
        assert parse_act("bye()") not in hypotheses
        assert scores.min() > 0
        assert abs(scores.sum() - 1) < 1e-12


def test_belief_update_decays_old_values_by_total_support():
    system = SystemHarness()
    system.update_state({"inform(area=docks)": 0.6, "inform(area=campus)": 0.2, "null()": 0.2})
    assert system.get_features() == {"docks": 0.6, "campus": 0.2, "nothing": 0.2}

    # A quarter of the score is about the area, so the old beliefs keep three quarters (S39).
    system.update_state({"inform(area=campus)": 0.25, "inform(pricerange=lavish)": 0.75})
    assert system.get_features() == {"docks": 0.45, "campus": 0.4, "nothing": 0.15}
    assert system.execute_action("select_area") == "select(area=docks, area=campus)"


@pytest.mark.parametrize(
    ("action", "answer", "expected"),
    [
        ("confirm_area", "affirm()", "docks"),  # S32
        ("confirm_area", "affirm(pricerange=lavish)", "docks"),  # S34
        ("confirm_area", "affirm(area=campus)", "campus"),
        ("confirm_area", "negate()", None),  # S35
        ("confirm_area", "deny(area=docks, area=campus)", "campus"),  # S33
        ("confirm_area", "deny(area=docks, area=dontcare)", None),
        ("request_area", "confirm(area=campus)", None),
        ("request_area", "inform(area=docks, area=campus)", "campus"),
        ("request_area", "inform(=dontcare)", "dontcare"),
        ("select_area", "inform(=dontcare)", None),
    ],
)
def test_user_act_is_resolved_against_last_system_act(action, answer, expected):
    system = SystemHarness()
    system.update_state({"inform(area=docks)": 0.5, "null()": 0.5})
    system.execute_action(action)
    system.update_state(answer)

    assert system.get_features() == (
        {expected: 1.0} if expected else {"docks": 0.5, "nothing": 0.5}
    )


def test_no_method_probability_is_only_renormalized():
    system = SystemHarness()
    system.update_state("inform(area=docks)")
    assert system.get_features("method") == {"none": 1 / 2, "byconstraints": 1 / 2}

    # `byconstraints` keeps half of its 1/2, `byname` gains 1/2, and the sum is 5/4 (S40).
    # Nothing has been offered, and the request counts as `byname` all the same (S37).
    system.update_state({"request(phone)": 0.5, "null()": 0.5})
    assert system.get_features("method") == {"none": 0.4, "byconstraints": 0.2, "byname": 0.4}


def test_request_probability_accumulates_until_slot_is_informed():
    system, name = SystemHarness(), COLUMNS["name"][7]
    for _ in range(2):
        system.update_state(
            {f"request(phone, name={name})": 0.7, "request(addr)": 0.2, "null()": 0.1}
        )
    assert system.get_features("requests") == {"phone": 1.0, "addr": 0.4}  # S42

    assert (
        system.execute_action("inform_byname")
        == f"inform(name={name}, phone={COLUMNS['phone'][7]})"
    )
    system.update_state("thankyou()")
    assert system.get_features("requests") == {"addr": 0.4}


def test_action_mask_follows_dialogue_state():
    system, requests = SystemHarness(), {"request_area", "request_food", "request_pricerange"}
    goal = ", ".join(f"{slot}={COLUMNS[slot][0]}" for slot in COMPILED.domain.search)
    assert system.update_state("hello()") == requests
    assert system.update_state("inform(area=docks)") == requests | {"confirm_area"}

    known = requests | {"confirm_area", "confirm_food", "confirm_pricerange"}
    assert system.update_state(f"inform({goal})") == known | {"inform"}
    assert system.execute_action("inform") == f"inform(name={COLUMNS['name'][0]}, {goal})"
    assert system.update_state("request(phone)") == known | {"inform_byname", "reqmore"}
    assert system.update_state("reqalts()") == known | {"inform_alternatives", "reqmore"}
    system.execute_action("reqmore")
    # `alternatives_requested` stays set until `inform_alternatives` (S51).
    assert system.update_state("bye()") == known | {"inform_alternatives", "reqmore", "bye"}
    system.execute_action("inform_alternatives")
    assert system.update_state("bye()") == known | {"reqmore", "bye"}


def test_alternatives_are_offered_in_table_order_and_wrap_around():
    rows = zip(COLUMNS["name"], COLUMNS["area"], strict=True)
    names = [name for name, area in rows if area == "station"]
    system, system_acts = SystemHarness(), []
    for _ in range(len(names) + 2):
        system.update_state("reqalts(area=station)")
        system_acts.append(system.execute_action("inform_alternatives"))

    offers = [f"inform(name={name}, area=station)" for name in names]
    excluded = ", ".join(f"name!={name}" for name in names)
    assert system_acts == [
        *offers,
        f"inform(name=none, {excluded}, area=station)",
        offers[0],
    ]  # S55


def test_no_match_omits_dontcare_constraints():
    system, food = SystemHarness(), min(set(COMPILED.domain.values["food"]) - set(COLUMNS["food"]))
    system.update_state(f"inform(pricerange=lavish, food={food}, area=dontcare)")

    assert (
        system.execute_action("inform") == f"inform(name=none, food={food}, pricerange=lavish)"
    )  # S52


def test_restart_clears_alternatives_requested():
    dialogues, indices = start_dialogues(20)
    flags = dialogues.state(indices).dialogue_states["alternatives_requested"]
    flags[:] = True
    dialogues.restart(indices, indices.astype(np.uint64))

    assert not flags.any()


def test_full_distribution_evicts_least_probable_item():
    distribution = SparseDistribution.create_array()[0]
    for value in range(MAX_MENTIONS + 1):
        add_probability(distribution, value, 0.001 if value == 100 else 0.002)

    assert set(distribution.entries[: distribution.count]) == set(range(MAX_MENTIONS + 1)) - {100}
