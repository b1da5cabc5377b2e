"""The oracle behind the `requests` and `llm` benchmarks."""

import datetime
from types import SimpleNamespace

import pytest

from benchmarks.request_outcomes import judge_replies
from benchmarks.request_sets.oracle import find_acceptable_rows, parse_clause
from dlx_dialogue import DialogueAct, Move, Unapplied

ROWS = [
    {"price": 10.0, "area": "north", "tags": ["a", "b"], "opens": datetime.time(9)},
    {"price": 9.0, "area": "south", "tags": ["b"], "opens": datetime.time(10, 30)},
    {"price": 10.0, "area": "east", "tags": ["c"], "opens": datetime.time(18)},
]


@pytest.mark.parametrize(
    ("meaning", "expected_rows"),
    [
        ("price<10", {1}),
        ("price<=10; area!=north/south", {2}),
        ("tags=a/c", {0, 2}),
        ("tags=b; tags!=a", {1}),
        ("opens>=10:30; opens<18:00", {1}),
        ("max price", {0, 2}),
        ("area!=south; min price", {0, 2}),
        ("area=west; min price", set()),
    ],
)
def test_oracle_finds_acceptable_rows(meaning, expected_rows):
    assert find_acceptable_rows(ROWS, [*map(parse_clause, meaning.split("; "))]) == expected_rows


@pytest.mark.parametrize(
    ("move", "acceptable_rows", "expected_verdict"),
    [
        (Move(DialogueAct("offer"), 0), {0}, "right"),
        (Move(DialogueAct("offer"), 0), {1}, "wrong"),
        (Move(DialogueAct("offer"), 0, unapplied=(Unapplied("quiet"),)), {1}, "neither"),
        (Move(DialogueAct("no_match")), set(), "right"),
        (Move(DialogueAct("no_match"), unapplied=(Unapplied("quiet"),)), {1}, "wrong"),
        (Move(DialogueAct("help"), 0), {0}, "neither"),
    ],
)
def test_verdict_depends_on_final_move(move, acceptable_rows, expected_verdict):
    assert judge_replies([SimpleNamespace(move=move)], acceptable_rows) == expected_verdict
