"""Test reward of trained agents.

Runs are stored under runs/benchmarks, and a later invocation resumes them.
"""

import itertools
import statistics
import tempfile
from pathlib import Path

import dlx

from .common import (
    DOMAINS,
    ENVIRONMENTS,
    ROOT,
    SPECS,
    build_task_overrides,
    format_mean_interval,
    format_task_name,
    get_real_data_overrides,
    measure_cli,
    print_resource_usage,
    print_table,
)

RAINBOW_SPEC = SPECS / "rainbow_lap.toml"
BASELINE_SPECS = {"GP-SARSA": SPECS / "gp_sarsa_lap.toml", "eNAC": SPECS / "enac_lap.toml"}
SEEDS = range(1, 6)


def measure_final_rewards(name, spec, overrides, dialogue_count=10_000):
    """Train one run per seed, and return each run's mean reward on `dialogue_count` dialogues."""

    def measure_reward(seed):
        run_directory = ROOT / f"runs/benchmarks/{name}-{seed}"
        dlx.run(spec, overrides | {"run.seed": seed}, out=run_directory, resume=True)
        return dlx.evaluate(run_directory, dialogues=dialogue_count).test["reward"]

    return [measure_reward(seed) for seed in SEEDS]


def benchmark_rainbow():
    """Measure the time and memory of one Rainbow run. `benchmark_standins` measures its reward."""
    with tempfile.TemporaryDirectory() as run_directory:
        arguments = "run", RAINBOW_SPEC, "--out", run_directory, "--seed", 1
        measurement = measure_cli(*arguments, overrides=get_real_data_overrides())
    print(measurement.stdout)
    print_resource_usage(measurement)


def benchmark_baselines():
    def measure_run(spec, task, seed):
        overrides = get_real_data_overrides() | build_task_overrides(*task, seed)
        with tempfile.TemporaryDirectory() as run_directory:
            measurement = measure_cli("run", spec, "--out", run_directory, overrides=overrides)
            test = dlx.storage.RunDirectory(Path(run_directory)).read_summary()["test"]
        return test["reward"], 100 * test["success"], measurement.cpu_seconds

    def measure_row(learner, task):
        results = [measure_run(BASELINE_SPECS[learner], task, seed) for seed in SEEDS]
        rewards, success_rates, cpu_seconds = zip(*results, strict=True)
        return (
            learner,
            format_task_name(*task),
            format_mean_interval(rewards, 1),
            f"{min(rewards):.1f}",
            format_mean_interval(success_rates, 1),
            f"{max(cpu_seconds):.0f}",
        )

    cases = itertools.product(BASELINE_SPECS, [(1, "cr"), (1, "lap"), (3, "lap")])
    header = ["Learner", "Task", "Reward", "Worst seed", "Success, %", "CPU-seconds"]
    print_table(header, itertools.starmap(measure_row, cases))


def evaluate_handcrafted_policy(environment, domain, data_overrides):
    overrides = build_task_overrides(environment, domain, seed=1) | data_overrides
    overrides["run.test_dialogues"] = 100_000
    with tempfile.TemporaryDirectory() as run_directory:
        return dlx.run(SPECS / "handcrafted_lap.toml", overrides, out=run_directory).test


def benchmark_standins():
    """Compare results on the generated domains with results on the real domains."""
    real_data = get_real_data_overrides()

    def compare_handcrafted_results(environment, domain):
        generated = evaluate_handcrafted_policy(environment, domain, {})
        real = evaluate_handcrafted_policy(environment, domain, real_data)
        success_difference = 100 * (generated["success"] - real["success"])
        return f"{generated['reward'] - real['reward']:+.2f}, {success_difference:+.1f}"

    print_table(
        ["Handcrafted: stand-in less real; reward, points of success", *DOMAINS],
        ([f"env{e}", *(compare_handcrafted_results(e, d) for d in DOMAINS)] for e in ENVIRONMENTS),
    )

    def compare_rainbow_rewards(domain):
        overrides = {"simulator.domain": domain}
        real = measure_final_rewards(f"real-{domain}", RAINBOW_SPEC, overrides | real_data)
        generated = measure_final_rewards(f"generated-{domain}", RAINBOW_SPEC, overrides)
        return (
            domain,
            format_mean_interval(real),
            format_mean_interval(generated),
            f"{statistics.fmean(generated) - statistics.fmean(real):+.2f}",
            ", ".join(f"{reward:.2f}" for reward in real),
        )

    header = ["Rainbow, env3", "Real", "Stand-in", "Difference", "Real, by seed"]
    print_table(header, map(compare_rainbow_rewards, DOMAINS))


def benchmark_precision():
    """Compare Rainbow's reward under `policy.precision` "auto" and "float32", paired by seed."""
    overrides = get_real_data_overrides()
    auto_rewards = measure_final_rewards("real-lap", RAINBOW_SPEC, overrides)
    overrides["policy.precision"] = "float32"
    float32_rewards = measure_final_rewards("float32-lap", RAINBOW_SPEC, overrides)
    differences = [a - b for a, b in zip(auto_rewards, float32_rewards, strict=True)]
    row = map(format_mean_interval, (auto_rewards, float32_rewards, differences))
    print_table(["auto", "float32", "Difference"], [row])


def benchmark_cartpole():
    rewards = measure_final_rewards("cartpole", SPECS / "cartpole.toml", {}, dialogue_count=100)
    print_table(["Reward", "By seed"], [[format_mean_interval(rewards, 0), rewards]])
