"""Distributions of goals and outcomes, against those that ConvLab-3 recorded."""

import gzip
import json
import math
from collections import Counter

import numpy as np
import pytest

from benchmarks.multiwoz_probes import PROBES, compare_outcomes, run_probe


@pytest.mark.parametrize("probe", PROBES)
def test_probe_outcomes_are_within_four_standard_errors(reference_directory, probe):
    recorded = json.loads((reference_directory / "outcomes.json").read_text())["policies"][probe]

    metrics = run_probe(probe, 4000, reference_directory / "convlab3")

    comparison = compare_outcomes(metrics, recorded["all"])
    assert len(comparison) == 8
    assert {name: z for name, (_, z) in comparison.items() if not abs(z) < 4} == {}


def test_script_on_standins_is_near_the_recorded_real_result():
    metrics = run_probe("script", 10_000)

    assert metrics["success"].mean() == pytest.approx(0.973, abs=0.02)
    assert metrics["turns"].mean() == pytest.approx(6.98, abs=0.5)


def count_goal_properties(goals):
    counts = Counter()
    for goal in goals:
        properties = {tuple(subgoal["domain"] for subgoal in goal)}
        days, areas = Counter(), Counter()
        for subgoal in goal:
            domain, constraints = subgoal["domain"], subgoal["constraints"]
            booking = subgoal["booking"] or {}
            properties |= {(domain, "constraint", *item) for item in constraints.items()}
            properties |= {(domain, "request", slot) for slot in subgoal["requests"]}
            properties |= {(domain, "slots", *sorted(constraints)), (domain, "booking", *booking)}
            changed = (subgoal["first_try"] or {}).items() - constraints.items()
            properties |= {(domain, "first try", slot) for slot, _ in changed}
            days[constraints.get("day") or booking.get("book day") or domain] += 1
            areas[constraints.get("area", domain)] += 1
        counts.update([*properties, ("days", len(days)), ("areas", len(areas))])
    return counts


def test_goals_have_the_recorded_distribution(real_simulator, reference_directory):
    with gzip.open(reference_directory / "goals.jsonl.gz") as file:
        recorded = [json.loads(line)["goal"] for line in file]
    size = len(recorded)

    simulations = real_simulator.start(np.arange(size, dtype=np.uint64)).simulations
    goals = map(real_simulator.vocabulary.decode_goal, simulations["user"]["goal"])

    actual, expected = count_goal_properties(goals), count_goal_properties(recorded)
    distances = {
        key: (actual[key] - expected[key]) / math.sqrt(total * (1 - total / (2 * size)))
        for key, total in (actual + expected).items()
    }
    assert len(distances) > 500
    assert {key: z for key, z in distances.items() if abs(z) > 4} == {}
