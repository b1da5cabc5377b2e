"""Joint goal and request accuracy of the default NLU on WOZ 2.0 and MultiWOZ 2.1."""

import gzip
import json
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import dlx_chat
from dlx_chat import DialogueAct, Item, Move
from dlx_chat.nlu.rule_based import RuleBasedNlu

from .common import SPECS, get_pydial_directory, measure_cli, print_table

BOOTSTRAP_SAMPLE_COUNT = 2000
# The corpora's spellings of the tables' columns and values. They apply to labels, never to text.
LABEL_SPELLINGS = {"price range": "pricerange", "center": "centre"}


class Corpus(NamedTuple):
    """A table, the columns that the labels constrain, and the dialogues to tune and report on."""

    name: str
    table: str
    entity: str
    slots: tuple[str, ...]
    tuning_set: tuple[str, slice]
    report_set: tuple[str, slice]


def _describe_multiwoz(entity, slots):
    file = f"multiwoz_{entity}_validate"
    even, odd = (file, slice(0, None, 2)), (file, slice(1, None, 2))
    return Corpus(
        f"MultiWOZ {entity}s", f"catalogues/multiwoz-{entity}.json", entity, slots, even, odd
    )


CORPORA = (
    Corpus(
        "WOZ 2.0",
        "pydial/domains/CamRestaurants-dbase.db",
        "restaurant",
        ("area", "food", "pricerange"),
        ("woz_train_en", slice(None)),
        ("woz_validate_en", slice(None)),
    ),
    _describe_multiwoz("hotel", ("area", "internet", "parking", "pricerange", "stars", "type")),
    _describe_multiwoz("attraction", ("area", "type")),
    _describe_multiwoz("restaurant", ("area", "food", "pricerange")),
)


def benchmark_nlu():
    with tempfile.TemporaryDirectory() as directory:
        print_table(
            ("Corpus", "Set", "Turns", "Joint goal", "Requests", "NLU, median", "99th percentile"),
            (row for corpus in CORPORA for row in measure_corpus(corpus, Path(directory))),
        )


def measure_corpus(corpus, output_directory):
    domain_directory, run_directory = (
        output_directory / corpus.name / n for n in ("domain", "run")
    )
    table = get_pydial_directory().parent / corpus.table
    measure_cli("domain", "new", table, "--out", domain_directory, "--entity", corpus.entity)
    overrides = {"simulator.domain": domain_directory, "run.test_dialogues": 1}
    measure_cli("run", SPECS / "handcrafted_lap.toml", "--out", run_directory, overrides=overrides)
    agent = dlx_chat.load(run_directory)
    for name, subset in (("tuning", corpus.tuning_set), ("report", corpus.report_set)):
        dialogues = read_dialogues(*subset)
        results = [list(score_dialogue(agent, corpus, dialogue)) for dialogue in dialogues]
        accuracies = (
            format_accuracy([[turn[i] for turn in turns] for turns in results]) for i in (0, 1)
        )
        yield (
            corpus.name,
            name,
            sum(map(len, results)),
            *accuracies,
            *measure_latency(agent.domain, dialogues),
        )


def read_dialogues(file, subset):
    with gzip.open(get_pydial_directory().parent / "corpora" / f"{file}.json.gz") as stream:
        return [dialogue["dialogue"] for dialogue in json.load(stream)[subset]]


def convert_label(label, domain):
    label = LABEL_SPELLINGS.get(label, label)
    return "addr" if label == "address" and "addr" in domain.columns else label


def build_context(turn, domain):
    """Return the corpus's system turn as a `Move`, from its acts alone."""
    requests, confirmations = [], []
    for act in turn["system_acts"]:
        slot, *values = (convert_label(x, domain) for x in ([act] if isinstance(act, str) else act))
        if slot in domain.columns:
            values = [dlx_chat.Reserved.DONTCARE if v == "dontcare" else v for v in values]
            (confirmations if values else requests).append(Item(slot, *values))
    if confirmations or requests:
        return Move(
            DialogueAct("confirm" if confirmations else "request", tuple(confirmations or requests))
        )
    return Move(DialogueAct("reqmore" if turn["system_transcript"] else "hello"))


def read_labels(turn, corpus, domain):
    """Return the labelled value of each constrained slot, and the labelled requests."""
    pairs = (
        pair
        for state in turn["belief_state"]
        if state["act"] == "inform"
        for pair in state["slots"]
    )
    goal = {convert_label(slot, domain): convert_label(value, domain) for slot, value in pairs}
    requests = {
        convert_label(value, domain) for slot, value in turn["turn_label"] if slot == "request"
    }
    return {
        slot: value.replace(" ", "") for slot, value in goal.items() if slot in corpus.slots
    }, requests


def format_goal(constraints, corpus):
    """Return `constraints` as labels. Only a single value or `any` can equal a label."""
    goal = {}
    for constraint in constraints:
        if constraint.slot in corpus.slots:
            is_plain = constraint.operator == "=" and len(constraint.values) == 1
            value = constraint.values[0].lower().replace(" ", "") if is_plain else str(constraint)
            value = "dontcare" if constraint.operator == "any" else value
            goal[constraint.slot] = goal.get(constraint.slot, "") + value
    return goal


def score_dialogue(agent, corpus, dialogue):
    """Yield for each turn whether the joint goal, and whether the set of requests, is correct."""
    conversation = agent.start()
    for turn in dialogue:
        reply = conversation.say(turn["transcript"], context=build_context(turn, agent.domain))
        goal, requests = read_labels(turn, corpus, agent.domain)
        yield (
            format_goal(conversation.get_constraints(), corpus) == goal,
            set(reply.requested_slots) == requests,
        )


def format_accuracy(dialogue_scores):
    """Format the percentage of correct turns, with a 95% bootstrap interval over dialogues."""
    counts = np.array([(sum(scores), len(scores)) for scores in dialogue_scores])  # [D, 2]
    samples = (
        np.random.default_rng(0).choice(counts, (BOOTSTRAP_SAMPLE_COUNT, len(counts))).sum(axis=1)
    )
    low, high = np.percentile(100 * samples[:, 0] / samples[:, 1], (2.5, 97.5))
    return f"{100 * counts[:, 0].sum() / counts[:, 1].sum():.1f} ({low:.1f} to {high:.1f})"


def measure_latency(domain, dialogues):
    nlu, milliseconds = RuleBasedNlu(domain), []
    for turn in (turn for dialogue in dialogues for turn in dialogue):
        context, start_time = build_context(turn, domain), time.process_time()
        nlu(turn["transcript"], context)
        milliseconds.append(1000 * (time.process_time() - start_time))
    return (
        f"{value:.1f} ms"
        for value in (statistics.median(milliseconds), np.percentile(milliseconds, 99))
    )
