"""slotnet against the handcrafted policy on the MultiWOZ tables, under the same action filters."""

import tempfile
from pathlib import Path

import numpy as np
import threadpoolctl

import dlx
from dlx.training.trainer import Trainer
from dlx_agenda.common import acts

from .common import SPECS, format_mean_interval, get_pydial_directory, measure_cli, print_table

TABLES = ("attraction", "hotel", "restaurant")
SEEDS = range(1, 4)
TRAIN_DIALOGUE_COUNT = 4000
TEST_DIALOGUE_COUNT = 5000
CHOICE_DIALOGUE_COUNT = 1000


def create_domain(table, directory):
    """Import a MultiWOZ table with the inferred roles, and return its domain directory."""
    source = get_pydial_directory().parent / f"catalogues/multiwoz-{table}.json"
    measure_cli("domain", "new", source, "--out", directory / table)
    return directory / table


def measure_choice_rate(simulator, policy, seed):
    """Return the percentage of turns up to the first offer with two or more legal actions."""
    active = np.arange(CHOICE_DIALOGUE_COUNT)
    dialogues = simulator.start(np.random.SeedSequence(seed).generate_state(len(active), np.uint64))
    has_choice = []
    while len(active):
        state, legal = dialogues.state(active), dialogues.legal(active)
        has_choice += (legal.sum(axis=1) > 1).tolist()
        actions = np.where(legal, policy.compute_scores(state, legal), -np.inf).argmax(axis=1)
        active = active[~dialogues.step(active, actions).ended]
        active = active[state.dialogue_states["last_offer"][active] == acts.NONE]
    return 100 * np.mean(has_choice)


def measure_seed(domain, environment, seed, run_directory):
    """Return the reward and success percentage of both policies, and slotnet's choice rate."""
    overrides = {
        "simulator.domain": str(domain),
        "simulator.environment": environment,
        "run.seed": seed,
        "run.iterations": 1,
        "run.test_dialogues": TEST_DIALOGUE_COUNT,
    }
    training = overrides | {"run.train_dialogues": TRAIN_DIALOGUE_COUNT}
    trained = dlx.run(SPECS / "slotnet_lap.toml", training, out=run_directory).test
    handcrafted_spec = dlx.load_spec(SPECS / "handcrafted_lap.toml", overrides)
    handcrafted = Trainer(handcrafted_spec).evaluate(TEST_DIALOGUE_COUNT)
    policy = dlx.load_policy(run_directory)
    return [
        *(trained["reward"], handcrafted["reward"], trained["reward"] - handcrafted["reward"]),
        *(100 * trained["success"], 100 * handcrafted["success"]),
        measure_choice_rate(policy.simulator, policy, seed),
    ]


def iter_result_rows(directory, environment):
    for table in TABLES:
        domain = create_domain(table, directory)
        results = [
            measure_seed(domain, environment, seed, directory / f"{table}-{seed}") for seed in SEEDS
        ]
        columns = np.transpose(results)  # [measures, seeds]
        rewards = map(format_mean_interval, columns[:3])
        yield [table, *rewards, *(format_mean_interval(column, 1) for column in columns[3:])]


def benchmark_filters(environment=3):
    header = [
        *("Table", "slotnet's reward", "Handcrafted reward", "Difference"),
        *("slotnet's success, %", "Handcrafted success, %", "Turns with a choice, %"),
    ]
    with tempfile.TemporaryDirectory() as directory, threadpoolctl.threadpool_limits(1):
        print_table(header, iter_result_rows(Path(directory), environment))
