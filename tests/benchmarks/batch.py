"""Ten slotnet seeds as one batch, against the same runs trained singly."""

import tempfile
import time
from pathlib import Path

import numpy as np

import dlx

from .common import SPECS, format_mean_interval, get_optional_data_overrides, print_table

SEEDS = range(1, 11)


def train_runs(seeds, overrides, *, is_batched):
    """Return the CPU-seconds per run on one thread, and each run's final test reward."""
    overrides = get_optional_data_overrides() | overrides | {"run.threads": 1}
    specs = [dlx.load_spec(SPECS / "slotnet_lap.toml", overrides | {"run.seed": n}) for n in seeds]
    with tempfile.TemporaryDirectory() as directory:
        jobs = [dlx.BatchJob(spec, Path(directory, str(spec.run.seed))) for spec in specs]
        start_time = time.process_time()
        results = dlx.run_batch(jobs) if is_batched else [dlx.run(j.spec, out=j.out) for j in jobs]
        seconds = (time.process_time() - start_time) / len(jobs)
    return seconds, np.array([result.test["reward"] for result in results])


def benchmark_batch():
    """Compare the CPU time per run, and the final rewards, paired by seed."""
    warm_up = {"run.iterations": 1, "run.train_dialogues": 40, "run.test_dialogues": 10}
    train_runs([0], warm_up, is_batched=True)  # Imports and compilation are not measured.
    single_seconds, single = train_runs(SEEDS, {}, is_batched=False)
    batched_seconds, batched = train_runs(SEEDS, {}, is_batched=True)
    rows = [
        ["Single", f"{single_seconds:.2f}", format_mean_interval(single)],
        ["Batched", f"{batched_seconds:.2f}", format_mean_interval(batched)],
        ["Batched − single", "", format_mean_interval(batched - single)],
    ]
    print_table(["Runs", "CPU-seconds per run", "Test reward"], rows)
