"""PPO's results in docs/methods.md.

Results are cached under runs/benchmarks, and a later invocation reuses them.
"""

import itertools
import json
import tempfile

import numpy as np

import dlx
from dlx.storage import write_file_atomically

from .common import (
    DOMAINS,
    ENVIRONMENTS,
    ROOT,
    build_task_overrides,
    format_task_name,
    get_real_data_overrides,
    measure_cli,
    print_table,
)

OUTPUT_DIRECTORY = ROOT / "runs/benchmarks/ppo"
SEEDS = (1, 2)
TEST_DIALOGUE_COUNT = 10_000


def measure_run(environment, domain, seed):
    """Return the reward, the success percentage and the CPU-seconds of one `dlx run ppo_lap`."""
    cache_file = OUTPUT_DIRECTORY / f"{environment}-{domain}-{seed}.json"
    if not cache_file.exists():
        overrides = get_real_data_overrides() | build_task_overrides(environment, domain, seed)
        with tempfile.TemporaryDirectory() as directory:
            run = measure_cli("run", "ppo_lap", "--out", directory, overrides=overrides)
            summary = dlx.evaluate(directory, dialogues=TEST_DIALOGUE_COUNT).test
        values = [summary["reward"], 100 * summary["success"], run.cpu_seconds]
        cache_file.parent.mkdir(parents=True, exist_ok=True)
        write_file_atomically(cache_file, json.dumps(values).encode())
    return json.loads(cache_file.read_text())


def benchmark_ppo():
    """Measure the 18 tasks. CPU-seconds are those of the slowest run."""
    tasks = list(itertools.product(ENVIRONMENTS, DOMAINS))
    results = np.array([[measure_run(*task, seed) for seed in SEEDS] for task in tasks])

    def format_row(label, values):  # [runs, 3]
        reward, success, _ = values.mean(axis=0)
        return label, f"{reward:.2f}", f"{success:.1f}", f"{values[:, 2].max():.0f}"

    rows = [
        format_row(format_task_name(*task), values)
        for task, values in zip(tasks, results, strict=True)
    ]
    rows.append(format_row(f"Mean of {len(tasks)}", np.concatenate(results)))
    print_table(["Task", "Reward", "Success, %", "CPU-seconds"], rows)
