"""A small version of the fidelity benchmark: dlx compared with statistics from PyDial 1.4."""

import math
from statistics import NormalDist

import pytest

from benchmarks import fidelity

DIALOGUE_COUNT = 4000
# Each environment under both policies where they differ, and each domain's goals.
CASES = [
    (1, "cr", "handcrafted"),
    (1, "sfr", "handcrafted"),
    (1, "lap", "handcrafted"),
    (3, "lap", "handcrafted"),
    (5, "cr", "handcrafted"),
    (6, "sfr", "handcrafted"),
    (1, "sfr", "random"),
    (2, "cr", "random"),
    (3, "cr", "random"),
    (4, "sfr", "random"),
    (5, "lap", "random"),
    (6, "lap", "random"),
]


@pytest.fixture(scope="module")
def differences(test_data):
    return {
        case: list(fidelity.compute_differences(*case, DIALOGUE_COUNT, seed=0)) for case in CASES
    }


@pytest.mark.parametrize("case", CASES, ids=str)
def test_outcome_metrics_are_within_four_standard_errors(case, differences):
    outcomes = {diff.name: diff for diff in differences[case] if diff.group == "outcomes"}

    assert set(outcomes) == {"reward", "success", "turns"}
    assert [diff for diff in outcomes.values() if not abs(diff.z_score) <= 4] == []


def test_other_statistics_are_within_bonferroni_bound(differences):
    statistics = [
        (case, diff)
        for case, case_differences in differences.items()
        for diff in case_differences
        if diff.group != "outcomes"
    ]
    # A correct simulator exceeds this bound in any statistic with probability 0.001 at most.
    bound = -NormalDist().inv_cdf(0.001 / 2 / len(statistics))

    assert {"endings", "user_act_types", "patience", "confidence"} <= {
        diff.group for _, diff in statistics
    }
    assert [(case, diff) for case, diff in statistics if not abs(diff.z_score) <= bound] == []


def test_root_mean_square_z_score_is_near_one(differences):
    # Sampling error alone gives 1. This detects small shifts that exceed no single bound.
    z_scores = [
        diff.z_score for case_differences in differences.values() for diff in case_differences
    ]

    assert math.hypot(*z_scores) / math.sqrt(len(z_scores)) < 1.2
