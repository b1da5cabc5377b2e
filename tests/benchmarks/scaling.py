"""Time and memory of each command, learner and simulator at input sizes n and 10n.

Run this on an otherwise idle machine.
"""

import importlib
import tempfile
from pathlib import Path

from .common import print_table

# A subprocess inherits this process's peak memory, so the areas that import most come last.
AREAS = ("learners", "core", "serve", "chat", "simulators")


def measure_row(name, size, measure_size):
    small, large = measure_size(size), measure_size(10 * size)
    seconds = f"{small.wall_seconds:.1f}, {large.wall_seconds:.1f}"
    megabytes = f"{small.peak_megabytes:,.0f}, {large.peak_megabytes:,.0f}"
    return name, f"{size:,}, {10 * size:,}", seconds, megabytes


def benchmark_scaling():
    for area in AREAS:
        module = importlib.import_module(f".scaling_{area}", __package__)
        with tempfile.TemporaryDirectory() as directory:
            rows = (measure_row(*case) for case in module.create_cases(Path(directory)))
            print_table(["Work, and what grows", "Sizes", "Seconds", "Peak MB"], rows)
