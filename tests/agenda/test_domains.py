"""The synthetic domains, and PyDial's domains other than the benchmark's three."""

import math

import pytest
from agenda.helpers import build_simulator, evaluate_policy, parse_act

from dlx_agenda.system.belief_encoder import BeliefEncoder
from dlx_agenda.system.session import SystemSession

OTHER_DOMAINS = ["CamAttractions", "CamHotels", "Laptops6", "SFHotels", "TV"]


def get_domain_sizes(compiled):
    domain = compiled.domain
    return {
        "rows": domain.row_count,
        "distinct names": len(set(domain.columns["name"])),
        "values": {slot: len(values) for slot, values in domain.values.items()},
        "search": domain.search,
        "slots": compiled.slots,
    }


@pytest.mark.parametrize(
    ("name", "search_slot_count", "slot_count", "row_count", "feature_count", "action_count"),
    [("cr", 3, 9, 110, 268, 16), ("sfr", 6, 11, 271, 636, 25), ("lap", 11, 21, 123, 257, 40)],
)
def test_synthetic_domain_has_benchmark_sizes(
    name, search_slot_count, slot_count, row_count, feature_count, action_count
):
    compiled = build_simulator(name).compiled_domain

    assert (len(compiled.domain.search), len(compiled.slots)) == (search_slot_count, slot_count)
    assert compiled.domain.row_count == row_count
    assert (BeliefEncoder(compiled).layout.size, len(compiled.actions)) == (
        feature_count,
        action_count,
    )


@pytest.mark.parametrize(
    ("name", "expected_hash"),
    [("cr", "1e88c2d2890d"), ("sfr", "df2e019ab0d2"), ("lap", "277a3e4b5510")],
)
def test_synthetic_domain_hash_is_stable(name, expected_hash):
    # Results cite these hashes. A change to the generator or a profile makes another domain.
    provenance = build_simulator(name).provenance

    assert (provenance["data"], provenance["hash"]) == (
        f"generated stand-in ({name})",
        expected_hash,
    )


@pytest.mark.parametrize("name", ["cr", "sfr", "lap"])
def test_synthetic_domain_has_shape_of_real_domain(name, real_domains):
    real = build_simulator(name, data=real_domains)

    assert real.provenance["data"].startswith("real PyDial files")
    assert get_domain_sizes(build_simulator(name).compiled_domain) == get_domain_sizes(
        real.compiled_domain
    )


@pytest.mark.parametrize("environment", [1, 5, 6])
@pytest.mark.parametrize("name", ["cr", "sfr", "lap"])
def test_synthetic_domain_has_difficulty_of_real_domain(name, environment, real_domains):
    task = {"dialogue_count": 10_000, "domain": name, "environment": environment}
    synthetic, real = evaluate_policy(**task), evaluate_policy(**task, data=str(real_domains))

    for metric, tolerance in {"reward": 0.5, "success": 0.025}.items():
        sampling_error = math.hypot(synthetic.intervals[metric], real.intervals[metric])
        assert abs(synthetic[metric] - real[metric]) <= tolerance + sampling_error


@pytest.mark.parametrize("name", OTHER_DOMAINS)
def test_handcrafted_policy_outperforms_random_on_other_pydial_domains(name, real_domains):
    task = {"domain": str(real_domains / f"{name}-rules.json"), "environment": 3}
    handcrafted, random = evaluate_policy(500, **task), evaluate_policy(500, "random", **task)

    assert handcrafted["success"] > 0.75
    assert 0 < random["success"] < handcrafted["success"]
    assert handcrafted["turns"] < random["turns"] <= 25


def get_belief_after_answer(compiled, slot, answer):
    """Return the most probable value of `slot` after `answer` to `request(slot)`."""
    session, encoder = SystemSession(compiled), BeliefEncoder(compiled)
    session.generate_system_act(
        [action.name for action in compiled.actions].index(f"request_{slot}")
    )
    session.update_state([(parse_act(answer), 1.0)])
    block = encoder.encode(session.state)[0, encoder.layout.get_slice(f"goal/{slot}")]
    return [*compiled.domain.values[slot], "nothing", "dontcare"][block.argmax()]


def assert_binary_slots(compiled, binary_slots):
    for slot in compiled.domain.search:
        expected = ["1", "0"] if slot in binary_slots else ["nothing", "nothing"]
        assert [
            get_belief_after_answer(compiled, slot, act) for act in ("affirm()", "negate()")
        ] == expected


def test_binary_slot_resolves_bare_affirm_and_negate():
    assert_binary_slots(build_simulator("sfr").compiled_domain, {"allowedforkids"})
    assert_binary_slots(build_simulator("lap").compiled_domain, {"isforbusinesscomputing"})


@pytest.mark.parametrize("name", OTHER_DOMAINS)
def test_binary_slots_are_detected_by_value_in_other_domains(name, real_domains):
    compiled = build_simulator(real_domains / f"{name}-rules.json").compiled_domain
    values = compiled.domain.values

    assert_binary_slots(compiled, {slot for slot in values if sorted(values[slot]) == ["0", "1"]})
