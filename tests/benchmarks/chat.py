"""Task success, reply latency and grounding of conversations."""

import collections
import csv
import itertools
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import dlx_chat

from .common import ROOT, SPECS, generate_word, get_pydial_directory, measure_cli, print_table

sys.path.append(str(ROOT / "tests"))
from chat.random_user import check_random_table
from chat.simulated_user import simulate_dialogue

SEED = 1
DIALOGUE_COUNT = 1000
SHORT_TRAINING = {"run.iterations": 1, "run.train_dialogues": 1000, "run.test_dialogues": 100}

GROUNDING_TABLE_SEEDS = range(1000, 1200)  # The tests use lower seeds.
CONVERSATIONS_PER_TABLE = 500
POLICIES = [("random", 3), ("random", 4), ("random", 1), ("handcrafted", 3)]  # with the environment

LARGE_ROW_COUNT = 100_000
LATENCY_CONVERSATION_COUNT = 100
RESULT_REQUESTS = (
    *("show me three", "compare these", "the second one", "anything cheaper?", "anything else?"),
    *("go back to the previous one", "the cheapest", "how much is it?", "thanks, bye"),
)


def benchmark_chat():
    with tempfile.TemporaryDirectory() as directory:
        tables = sorted((get_pydial_directory().parent / "catalogues").glob("multiwoz-*.json"))
        print_table(
            ("Table", "Successes, by acts", "Successes, by sentences", "Turns", "By the policy"),
            (measure_success(table, Path(directory)) for table in tables),
        )


def benchmark_chat_latency():
    with tempfile.TemporaryDirectory() as directory:
        print_table(
            ("Rows", "Load", "Reply, median", "99th percentile", "Slowest"),
            (measure_latency(Path(directory), count) for count in (1000, LARGE_ROW_COUNT)),
        )


def benchmark_grounding():
    """Run the property test at scale. The first violation raises an AssertionError."""
    counts = collections.Counter()
    for seed, policy in zip(GROUNDING_TABLE_SEEDS, itertools.cycle(POLICIES)):
        with tempfile.TemporaryDirectory() as directory:
            counts += check_random_table(Path(directory), seed, *policy, CONVERSATIONS_PER_TABLE)
    conversation_count = len(GROUNDING_TABLE_SEEDS) * CONVERSATIONS_PER_TABLE
    print_table(
        ("Tables", "Conversations", "Replies", *counts),
        [(len(GROUNDING_TABLE_SEEDS), conversation_count, counts.total(), *counts.values())],
    )


def train_on_table(table, output_directory, spec_name="slotnet_lap", overrides=None):
    """Import the file `table` as a domain, train on it and return the run directory."""
    domain_directory = output_directory / table.stem
    run_directory = output_directory / f"{table.stem}-{spec_name}"
    measure_cli("domain", "new", table, "--out", domain_directory, "--force")
    overrides = {"simulator.domain": domain_directory, "run.seed": SEED, **(overrides or {})}
    measure_cli("run", SPECS / f"{spec_name}.toml", "--out", run_directory, overrides=overrides)
    return run_directory


def measure_success(table, output_directory):
    agent, seeds = dlx_chat.load(train_on_table(table, output_directory)), range(DIALOGUE_COUNT)
    dialogues = [simulate_dialogue(agent, seed, use_text=True) for seed in seeds]
    is_by_policy = [bool(reply.action) for dialogue in dialogues for *_, reply in dialogue.turns]
    return (
        table.stem,
        sum(simulate_dialogue(agent, seed, use_text=False).success for seed in seeds),
        sum(dialogue.success for dialogue in dialogues),
        f"{len(is_by_policy) / DIALOGUE_COUNT:.1f}",
        f"{statistics.fmean(is_by_policy):.1%}",
    )


def write_lamp_table(file, row_count, rng):
    """Write random names, the worst case for spelling correction, and return the rows."""
    value_counts = {"colour": 12, "maker": 40, "room": 6, "tags": 30}
    values = {slot: [generate_word(rng) for _ in range(n)] for slot, n in value_counts.items()}
    rows = [
        {"name": f"{generate_word(rng)} {generate_word(rng)}"}
        | {slot: rng.choice(choices) for slot, choices in values.items()}
        | {"tags": ", ".join(rng.sample(values["tags"], rng.randint(1, 4)))}
        | {"price": f"£{rng.uniform(5, 500):.2f}", "weight": f"{rng.uniform(0.2, 9):.1f} kg"}
        | {"code": f"L{index}"}
        for index in range(row_count)
    ]
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return rows


def generate_script(row, rng):
    """Return a conversation with searches, a no-match, a misspelled name and `RESULT_REQUESTS`."""
    tag, name = row["tags"].partition(",")[0], row["name"]
    return [
        f"I'd like a {row['colour']} one tagged {tag}, under {rng.randrange(100, 500)} pounds",
        f"not from {row['maker']}, and with a weight between 1 and {rng.randrange(3, 9)} kg",
        *("under 2 pounds", "forget the price"),
        f"what is the code of {name[:3] + name[4:]}, the remarkable {generate_word(rng)} lamp?",
        *("start over", *RESULT_REQUESTS),
    ]


def measure_latency(output_directory, row_count):
    """Return the CPU time of `load`, and the median, 99th percentile and maximum of `say`."""
    rng, table = random.Random(SEED), output_directory / f"lamps{row_count}.csv"
    rows = rng.sample(write_lamp_table(table, row_count, rng), LATENCY_CONVERSATION_COUNT)
    run_directory = train_on_table(table, output_directory, overrides=SHORT_TRAINING)
    start_time = time.process_time()
    agent = dlx_chat.load(run_directory)
    load_seconds, reply_seconds = time.process_time() - start_time, []
    for seed, row in enumerate(rows):
        conversation = agent.start(seed)
        for text in generate_script(row, rng):
            start_time = time.process_time()
            conversation.say(text)
            reply_seconds.append(time.process_time() - start_time)
    percentiles = np.percentile(reply_seconds, [50, 99, 100])
    return f"{row_count:,}", f"{load_seconds:.1f} s", *(f"{1000 * s:.1f} ms" for s in percentiles)
