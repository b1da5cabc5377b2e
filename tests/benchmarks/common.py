"""Paths, subprocess measurement and table formatting for all benchmarks."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import click
from scipy import stats

ROOT = Path(__file__).parent.parent.parent
SPECS = ROOT / "specs"
DOMAINS = ("cr", "sfr", "lap")
ENVIRONMENTS = range(1, 7)


def get_pydial_directory():
    if not os.environ.get("DLX_TEST_DATA"):
        raise click.UsageError("Set DLX_TEST_DATA to the directory that contains pydial/domains.")
    return Path(os.environ["DLX_TEST_DATA"]).resolve() / "pydial"


def get_real_data_overrides():
    """Return the spec overrides that select PyDial's domain files."""
    return {"simulator.data": str(get_pydial_directory() / "domains")}


def get_optional_data_overrides():
    """Return the overrides for PyDial's domain files, or none if DLX_TEST_DATA is unset."""
    return get_real_data_overrides() if os.environ.get("DLX_TEST_DATA") else {}


def build_task_overrides(environment, domain, seed):
    return {"simulator.environment": environment, "simulator.domain": domain, "run.seed": seed}


class ProcessMeasurement(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float
    stdout: str


def measure_python(*arguments, env=None):
    """Run Python with `arguments` in a subprocess, and return its time, peak memory and output."""
    start_time = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        stdout = process.stdout.read()
        _, wait_status, usage = os.wait4(process.pid, 0)
    if exit_code := os.waitstatus_to_exitcode(wait_status):
        raise click.ClickException(f"{process.args} failed with exit code {exit_code}.")
    wall_seconds, cpu_seconds = time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime
    return ProcessMeasurement(wall_seconds, cpu_seconds, usage.ru_maxrss / 1024, stdout)


def measure_cli(*arguments, overrides=None, env=None):
    """Measure `dlx` with `arguments` and one `--set` flag per item of `overrides`."""
    flags = [f"--set={key}={value}" for key, value in (overrides or {}).items()]
    return measure_python("-m", "dlx", *arguments, *flags, env=env)


def compute_interval_half_width(values):
    """Return the half-width of the 95% t-interval of the mean over axis 0 of `values`."""
    return stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)


def format_mean_interval(values, digits=2):
    """Format the mean of `values` and its 95% t-interval with `digits` decimal places."""
    half_width = compute_interval_half_width(values)
    return f"{statistics.fmean(values):.{digits}f} ± {half_width:.{digits}f}"


def format_task_name(environment, domain):
    return f"env{environment}-{domain.upper()}"


def print_table(header, rows):
    """Print a Markdown table, writing each row as soon as the iterable `rows` yields it."""
    click.echo(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        click.echo(f"| {' | '.join(map(str, row))} |")


def print_resource_usage(measurement):
    values = measurement.wall_seconds, measurement.cpu_seconds, measurement.peak_megabytes
    print_table(["Seconds", "CPU-seconds", "MB"], [[f"{value:.0f}" for value in values]])


def generate_word(rng):
    """Return a random word of four consonant-vowel syllables. `rng` is a `random.Random`."""
    return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(4))
