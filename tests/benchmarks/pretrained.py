"""The figures of docs/pretrained.md."""

import itertools
import statistics
import subprocess
import sys
import time

import dlx
from dlx.training.trainer import Trainer

from .common import (
    DOMAINS,
    ENVIRONMENTS,
    ROOT,
    get_pydial_directory,
    get_real_data_overrides,
    print_table,
)

TEST_SEED = 11
TEST_DIALOGUE_COUNT = 10_000
OTHER_DOMAINS = ("CamAttractions", "CamHotels", "Laptops6", "SFHotels", "TV")


def evaluate_policy(spec_name, domain, environment):
    task = {"simulator.domain": domain, "simulator.environment": environment, "run.seed": TEST_SEED}
    spec = dlx.load_spec(spec_name, get_real_data_overrides() | task)
    return Trainer(spec).evaluate(TEST_DIALOGUE_COUNT)


def format_reward(summary):
    return f"{summary['reward']:.2f} ± {summary.intervals['reward']:.2f}"


def benchmark_pretrained():
    summaries = {
        (domain, environment): evaluate_policy("pretrained_lap", domain, environment)
        for domain, environment in itertools.product(DOMAINS, ENVIRONMENTS)
    }
    print_table(
        ["Domain", *(f"env{environment}" for environment in ENVIRONMENTS)],
        ([d.upper(), *(format_reward(summaries[d, e]) for e in ENVIRONMENTS)] for d in DOMAINS),
    )
    means = (statistics.fmean(s[key] for s in summaries.values()) for key in ("reward", "success"))
    print_table(["Mean reward", "Mean success"], [[f"{mean:.3f}" for mean in means]])

    files = [get_pydial_directory() / f"domains/{name}-rules.json" for name in OTHER_DOMAINS]
    print_table(
        ["Spec", *OTHER_DOMAINS],
        (
            [spec_name, *(format_reward(evaluate_policy(spec_name, file, 3)) for file in files)]
            for spec_name in ("pretrained_lap", "handcrafted_lap")
        ),
    )


def measure_first_reply(table_file):
    """Return the seconds from the start of `dlx chat` to its reply to a first message."""
    start_time = time.perf_counter()
    command = [sys.executable, "-m", "dlx", "chat", table_file]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        print("the cheapest one by a lake", file=process.stdin, flush=True)
        _greeting, reply = process.stdout.readline(), process.stdout.readline()
        seconds = time.perf_counter() - start_time
    assert "lake" in reply
    return seconds


def benchmark_first_reply():
    """Measure five starts, after one that fills the compilation cache."""
    _, *seconds = (measure_first_reply(ROOT / "examples/catalogue/campsites.csv") for _ in range(6))
    values = min(seconds), statistics.median(seconds), max(seconds)
    print_table(["Fastest", "Median", "Slowest"], [[f"{value:.1f} s" for value in values]])
