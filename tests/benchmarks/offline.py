"""The table of docs/offline.md."""

import statistics
import tempfile
from pathlib import Path

import dlx

from .common import ROOT, SPECS, get_real_data_overrides, print_table

SEEDS = (5, 6, 7)  # The options were chosen on other seeds.
TEST_DIALOGUE_COUNT = 10_000


def measure_seed(seed, directory):
    """Return the test reward of each policy. All are evaluated on the same users."""
    task = get_real_data_overrides() | {"run.seed": seed, "run.test_dialogues": TEST_DIALOGUE_COUNT}
    log_file = directory / "dialogues.jsonl"
    rules = dlx.run(
        SPECS / "handcrafted_lap.toml",
        task | {"policy.use": "handcrafted-summary"},
        out=directory / "rules",
    )
    logged = dlx.evaluate(rules.directory, dialogues=2000, log=log_file, random_actions=0.1)
    rewards = {"handcrafted-summary": rules.test["reward"], "The log": logged.test["reward"]}
    for name in ("cloning", "cql"):
        overrides = task | {"experience.file": str(log_file)}
        result = dlx.run(ROOT / f"examples/offline/{name}.toml", overrides, out=directory / name)
        rewards[name] = result.test["reward"]
    return rewards


def benchmark_offline():
    with tempfile.TemporaryDirectory() as directory:
        results = [measure_seed(seed, Path(directory, str(seed))) for seed in SEEDS]
    rewards = {name: [result[name] for result in results] for name in results[0]}
    print_table(
        ["Policy", *(f"Seed {seed}" for seed in SEEDS), "Mean"],
        (
            [name, *(f"{reward:.2f}" for reward in (*values, statistics.fmean(values)))]
            for name, values in rewards.items()
        ),
    )
