"""The tables and plots of docs/results.md.

Sweeps are stored under runs/benchmarks, and a later invocation resumes them.
"""

import csv
import itertools
from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure

import dlx_sweep

from .common import (
    DOMAINS,
    ROOT,
    SPECS,
    format_mean_interval,
    format_task_name,
    get_real_data_overrides,
    print_table,
)
from .slotnet import EVALUATION_POINTS as SLOTNET_EVALUATION_POINTS
from .slotnet import SEEDS as SLOTNET_SEEDS
from .slotnet import TASKS, measure_learning_curves

OUTPUT_DIRECTORY = ROOT / "runs/benchmarks/paper"
DOCS_DIRECTORY = ROOT / "docs"
SEED_OVERRIDES = {
    "sweep.seeds": 2,
    "sweep.variants.rainbow.seeds": 3,
    "sweep.variants.handcrafted.seeds": 3,
}
ABLATIONS = ("no-dueling", "no-quantile", "no-double", "no-prioritized")
SINGLE_METHOD_VARIANTS = ("dqn-dueling", "dqn-quantile", "dqn-double", "dqn-prioritized")
N_STEP_VARIANTS = ("2-step", "3-step", "5-step")
EXCLUDED_METHOD_VARIANTS = (*N_STEP_VARIANTS, "noisy", "categorical")
ENV3_TASKS = [(3, domain) for domain in DOMAINS]
# Numbers of training dialogues after which a run is evaluated.
EVALUATION_POINTS = range(1000, 10_001, 1000)
# Each reduces [..., 10 evaluations] rewards. "Drop" is the mean decrease between evaluations.
CURVE_STATISTICS = {
    "First": lambda rewards: rewards[..., 0],
    "Early": lambda rewards: rewards[..., :3].mean(axis=-1),
    "Late": lambda rewards: rewards[..., -3:].mean(axis=-1),
    "Final": lambda rewards: rewards[..., -1],
    "Drop": lambda rewards: np.maximum(-np.diff(rewards), 0).mean(axis=-1),
}
LINE_STYLES = {
    "slotnet": {"marker": "o", "color": "#0072B2"},
    "rainbow": {"marker": "s", "color": "#D55E00"},
    "dqn": {"marker": "^", "color": "#009E73"},
    "no-dueling": {"marker": "v", "color": "#CC79A7"},
    "no-quantile": {"marker": "D", "color": "#56B4E9"},
    "no-double": {"marker": "P", "color": "#E69F00"},
    "no-prioritized": {"marker": "X", "color": "#000000"},
}


def read_sweep_results(*paths):
    """Map each (variant, task) to its [seeds, evaluations, 2] reward and success percentage."""
    runs = defaultdict(lambda: defaultdict(dict))
    for path in paths:
        with path.open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                task = int(row.get("simulator.environment", 3)), row["simulator.domain"]
                metrics = float(row["test_reward"]), 100 * float(row["test_success"])
                runs[row["variant"], task][int(row["seed"])][row["dialogues"]] = metrics
    return {
        key: np.array([[*by_seed[seed].values()] for seed in sorted(by_seed)])
        for key, by_seed in runs.items()
    }


def read_published_results():
    """Return the paper's results in the layout of `read_sweep_results`, as [1, 1, 2] arrays."""
    with (SPECS / "published/rainbow.csv").open(encoding="utf-8") as file:
        return {
            (
                row["variant"],
                (int(row["simulator.environment"]), row["simulator.domain"]),
            ): np.array([[[float(row["reward"]), 100 * float(row["success"])]]])
            for row in csv.DictReader(file)
        }


def stack_results(results, variants, tasks):
    """Return a [variants, tasks, seeds, evaluations, 2] array of the seeds common to all runs."""
    seed_count = min(len(results[key]) for key in itertools.product(variants, tasks))
    return np.array([[results[v, task][:seed_count] for task in tasks] for v in variants])


def compute_final_metrics(results, variant, tasks):
    """Return the [2, seeds] reward and success of the last evaluation, averaged over `tasks`."""
    return stack_results(results, [variant], tasks)[0, :, :, -1].mean(axis=0).T


def format_final_metrics(results, variant, tasks):
    rewards, success_rates = compute_final_metrics(results, variant, tasks)
    digits = 1 + (len(tasks) > 1)
    if len(rewards) > 2 and variant != "handcrafted":
        return f"{format_mean_interval(rewards, digits)} / {success_rates.mean():.1f}"
    return f"{rewards.mean():.1f} / {success_rates.mean():.1f}"


def print_task_tables(results):
    variants, sources = ("rainbow", "dqn", "handcrafted"), (results, read_published_results())

    def format_row(label, tasks):
        cells = (format_final_metrics(source, v, tasks) for v in variants for source in sources)
        return label, *cells

    rows = [format_row(format_task_name(*task), [task]) for task in TASKS]
    rows.append(format_row("Mean", TASKS))
    print_table(["Task", *(name for v in variants for name in (v, "Published"))], rows)

    def compare_with_published(variant):
        measured, published = (
            np.array([compute_final_metrics(source, variant, [task])[0].mean() for task in TASKS])
            for source in sources
        )
        differences = measured - published
        return variant, format_mean_interval(differences), f"{min(differences):.2f}"

    print_table(["Less published", "Reward", "Worst task"], map(compare_with_published, variants))


def print_domain_table(results):
    groups = [[task for task in TASKS if task[1] == domain] for domain in DOMAINS] + [TASKS]
    variants = ("rainbow", "dqn", *ABLATIONS)
    rows = ([v, *(format_final_metrics(results, v, tasks) for tasks in groups)] for v in variants)
    print_table(["Agent", *map(str.upper, DOMAINS), "All"], rows)


def print_paired_differences(results, pairs, tasks):
    """Print variant minus baseline for each of `pairs`, with runs paired by task and seed."""

    def format_row(pair):
        rewards, baseline = stack_results(results, pair, tasks)[..., 0]  # [tasks, seeds, 10] each
        differences = {
            name: statistic(rewards) - statistic(baseline)
            for name, statistic in CURVE_STATISTICS.items()
        }
        # Three tasks are too few for an interval, so there the sampling unit is the pair of runs.
        samples = (d.mean(axis=1) if tasks == TASKS else d.ravel() for d in differences.values())
        wins = f"{sum(differences['Final'].mean(axis=1) > 0)} of {len(tasks)}"
        return " − ".join(pair), rewards.shape[1], *map(format_mean_interval, samples), wins

    print_table(["Difference", "Seeds", *CURVE_STATISTICS, "Tasks won"], map(format_row, pairs))


def plot_learning_curves(name, curves, handcrafted_reward):
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axes = figure.subplots()
    for label, (dialogue_counts, rewards) in curves.items():
        axes.plot(dialogue_counts, rewards, label=label, markersize=5, **LINE_STYLES[label])
    axes.axhline(handcrafted_reward, color="#555555", linestyle=":", label="handcrafted")
    axes.set(xlabel="Training dialogues", ylabel="Mean reward on the 18 real tasks", xlim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(DOCS_DIRECTORY / f"images/{name}.png", dpi=100)


def write_plots(results):
    def compute_mean_curves(*variants):
        return {
            v: (EVALUATION_POINTS, stack_results(results, [v], TASKS)[0, ..., 0].mean(axis=(0, 1)))
            for v in variants
        }

    handcrafted_reward = compute_final_metrics(results, "handcrafted", TASKS)[0].mean()
    curves = compute_mean_curves("rainbow", "dqn", *ABLATIONS)
    plot_learning_curves("ablations", curves, handcrafted_reward)
    jobs = [("final", task, seed) for seed in SLOTNET_SEEDS for task in TASKS]
    slotnet_rewards = measure_learning_curves(jobs)[:, :, 0].mean(axis=0)
    curves = {"slotnet": (SLOTNET_EVALUATION_POINTS, slotnet_rewards)}
    curves |= compute_mean_curves("rainbow", "dqn")
    plot_learning_curves("learning", curves, handcrafted_reward)


def print_tables(results):
    print_task_tables(results)
    print_domain_table(results)
    pairs = [("rainbow", baseline) for baseline in ("dqn", *ABLATIONS)]
    pairs += [(variant, ABLATIONS[0]) for variant in ABLATIONS[1:]]
    print_paired_differences(results, pairs, TASKS)
    pairs = [(variant, "dqn") for variant in SINGLE_METHOD_VARIANTS]
    pairs += [(variant, "rainbow") for variant in EXCLUDED_METHOD_VARIANTS]
    pairs += [(longer, shorter) for shorter, longer in itertools.pairwise(N_STEP_VARIANTS)]
    print_paired_differences(results, pairs, ENV3_TASKS)


def benchmark_paper_tables():
    """Print the tables from docs/results.csv, without training."""
    print_tables(read_sweep_results(DOCS_DIRECTORY / "results.csv"))


def benchmark_paper():
    """Run both sweeps, print the tables and overwrite the plots in docs/images."""
    tables_directory, methods_directory = OUTPUT_DIRECTORY / "tables", OUTPUT_DIRECTORY / "methods"
    overrides = get_real_data_overrides()
    dlx_sweep.run(SPECS / "rainbow_paper.toml", overrides | SEED_OVERRIDES, out=tables_directory)
    dlx_sweep.run(SPECS / "rainbow_methods.toml", overrides, out=methods_directory)
    results = read_sweep_results(
        tables_directory / "results.csv", methods_directory / "results.csv"
    )
    print_tables(results)
    write_plots(results)
