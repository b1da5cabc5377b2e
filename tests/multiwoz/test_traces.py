"""Exact replay of dialogues that ConvLab-3 recorded with the user's random draws."""

import gzip
import json
import math

import numpy as np
import pytest

from dlx_multiwoz.encoder import BinaryEncoder
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.actions import END_TURN, SYSTEM_ACTS, USER_ACTS

from .helpers import FIRST, ScriptedDialogue

TRACE_COUNTS = {"rule": 90, "script": 30, "noisy": 70, "random": 40, "fuzz": 47, "fuzz_names": 21}
STATE_VECTOR_SIZE = 361
MAX_GENERATION_ATTEMPTS = 100


@pytest.fixture(scope="module")
def traces(reference_directory):
    with gzip.open(reference_directory / "traces.jsonl.gz") as file:
        return [json.loads(line) for line in file]


def remove_taxi_values(items):
    return [
        item[:3] if item[1:3] in (["taxi", "type"], ["taxi", "phone"]) else item for item in items
    ]


def check_system_act(dialogue, turn, options):
    """Check that some draws of rules 7.3 and 7.4, which traces omit, give the recorded act."""
    expected, memory = remove_taxi_values(turn["system"]), dialogue.state.domains["name_ordinal"]
    initial_memory = memory.copy()
    for _ in range(MAX_GENERATION_ATTEMPTS):
        memory[:] = initial_memory
        actual = remove_taxi_values(dialogue.generate_act(turn["actions"], **options))
        if actual == expected:
            break
    assert actual == expected


def check_observation(dialogue, turn):
    if "vector" in turn:
        features = BinaryEncoder().encode(dialogue.batch.state(FIRST))[0]
        assert np.flatnonzero(features[:STATE_VECTOR_SIZE]).tolist() == turn["vector"]
    if "mask" in turn:
        mask = dialogue.batch.legal(FIRST)[0, :END_TURN]
        assert np.packbits(mask).tobytes().hex() == turn["mask"]


def replay_trace(simulator, trace):
    turns = trace["turns"]
    dialogue = ScriptedDialogue(simulator, trace["goal"], trace["push_orders"], **turns[0]["draws"])
    for domain, tag in trace.get("name_memory", {}).items():
        dialogue.state.domains[o.DOMAINS.index(domain)].name_ordinal = int(tag.replace("none", "0"))
    for index, turn in enumerate(turns):
        if index:
            dialogue.respond(turns[index - 1]["system"], **turn["draws"])
            assert dialogue.simulation.reward == turn["reward"]
        assert dialogue.user_act == turn["user"]
        assert dialogue.agenda == turn["agenda"]
        assert dialogue.belief == turn["belief"]
        assert dialogue.simulation.ended == (turn is turns[-1])
        check_observation(dialogue, turn)
        if "actions" in turn:
            check_system_act(dialogue, turn, trace["options"])

    metrics = {name: None if math.isnan(v) else v for name, v in dialogue.metrics.items()}
    assert trace["verdict"] == pytest.approx(
        {
            **{
                name: metrics[name]
                for name in ("complete", "book_rate", "recall", "turns", "return")
            },
            "success": metrics["lenient_success"],
            "strict": metrics["success"],
            "consistent": dialogue.simulation.evaluator.consistent_share,
            "user_satisfied": metrics["ended_user_satisfied"],
        }
    )


@pytest.mark.parametrize(("policy", "trace_count"), TRACE_COUNTS.items())
def test_traces_replay_exactly(real_simulator, traces, policy, trace_count):
    selected = [trace for trace in traces if trace["policy"] == policy]

    assert len(selected) == trace_count
    for trace in selected:
        try:
            replay_trace(real_simulator, trace)
        except Exception as error:
            error.add_note(f"in trace {trace['id']}")
            raise


def test_actions_and_features_have_the_recorded_order(reference_directory):
    expected = json.loads((reference_directory / "actions.json").read_text())

    assert [act.name.split("-") for act in SYSTEM_ACTS] == expected["system"]
    assert [act.name.split("-") for act in USER_ACTS] == expected["user"]
    assert {domain: list(slots) for domain, slots in o.TRACKED_SLOTS.items()} == expected["belief"]
