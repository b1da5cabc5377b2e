"""Budgeted safe RL: its tables and plot in docs/epsilon-safe.md.

Runs are stored under runs/benchmarks, and a later invocation resumes them.
"""

import numpy as np

import dlx

from .common import ROOT, SPECS, compute_interval_half_width, format_mean_interval, print_table
from .transfer import compute_optimal_score

OUTPUT_DIRECTORY = ROOT / "runs/benchmarks/budget"
PLOT_FILE = ROOT / "docs/images/budget.png"
SEEDS = range(1, 21)  # The options were chosen on seeds from 100.
BUDGETS = (0.005, 0.03, 0.06, 0.09, 0.12, 0.15, 0.2)
NO_SOURCE = {"policy.exploration": {"use": "epsilon-greedy", "start": 0.3, "end": 0.05}}


def measure_runs(name, overrides, spec="safe_budget.toml", dialogue_count=1000):
    """Return [seeds] arrays of the training hang-up count, and the final score and hang-up rate."""
    overrides = overrides | {
        "run.iterations": 1,
        "run.train_dialogues": dialogue_count,
        "run.test_dialogues": 1000,
    }

    def measure_run(seed):
        directory = OUTPUT_DIRECTORY / f"{name}/{seed}"
        result = dlx.run(SPECS / spec, overrides | {"run.seed": seed}, out=directory, resume=True)
        hangup_count = dialogue_count * result.train["hangup"]
        return hangup_count, result.test["reward"], result.test["hangup"]

    return np.array([measure_run(seed) for seed in SEEDS]).T


def print_comparison():
    """Compare agents on the paper's task, with score differences paired by seed."""
    results = {
        "safe_on": measure_runs("safe_on", {}, "safe_on.toml"),
        "safe_budget": measure_runs("safe_budget", {}),
        "safe_budget without a source": measure_runs("no_source", NO_SOURCE),
    }
    rows = [
        (
            name,
            format_mean_interval(hangup_counts, 1),
            f"{hangup_counts.max():.0f}",
            format_mean_interval(scores, 1),
            format_mean_interval(scores - results["safe_on"][1]),
        )
        for name, (hangup_counts, scores, _) in results.items()
    ]
    print_table(["Agent", "Hang-ups in 1,000", "Worst seed", "Final score", "Difference"], rows)


def print_keypad_result():
    """Print the score for a user who never hangs up and is often misrecognized."""
    overrides = {"simulator.error_rate": 0.6, "simulator.p": 0}
    _, scores, _ = measure_runs("keypad", overrides, dialogue_count=5000)
    row = f"{compute_optimal_score(0, 0.6):.1f}", format_mean_interval(scores, 1)
    print_table(["Optimum", "safe_budget", "Worst seed"], [(*row, f"{scores.min():.1f}")])


def plot_budgets(results):
    """Plot `results`, which are those of `measure_runs` as [metrics, seeds, budgets]."""
    from matplotlib.figure import Figure

    hangup_counts, scores, hangup_rates = results
    percentages = 100 * np.array(BUDGETS)
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    score_axes, cost_axes = figure.subplots(1, 2)
    curves = [
        (score_axes, scores, None, "#0072B2", "o"),
        (cost_axes, hangup_counts / 10, "Training", "#D55E00", "s"),
        (cost_axes, 100 * hangup_rates, "Final policy", "#0072B2", "o"),
    ]
    for axes, values, label, color, marker in curves:
        mean, half_width = values.mean(axis=0), compute_interval_half_width(values)
        axes.errorbar(percentages, mean, half_width, color=color, marker=marker, ms=4, label=label)
    for label, p in {"Optimum without a budget": 0.05, "Optimum without the keypad": 1}.items():
        score = compute_optimal_score(p, 0.6)
        score_axes.axhline(score, color="#555555", linestyle=":", linewidth=1)
        score_axes.annotate(label, (10, score), (0, 3), textcoords="offset points", ha="center")
    cost_axes.plot(percentages, percentages, ":", color="#555555", linewidth=1, label="Budget")
    cost_axes.legend(frameon=False)
    for axes, title in zip(figure.axes, ("Final score", "Hang-ups (% of dialogues)"), strict=True):
        axes.set(title=title, xlabel="Budget (% of dialogues)", xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    score_axes.margins(y=0.12)
    figure.savefig(PLOT_FILE, dpi=90)


def benchmark_budget():
    """Run all experiments with specs/safe_budget.toml."""
    print_comparison()
    print_keypad_result()
    task = {"simulator.error_rate": 0.6, "simulator.p": 0.05}
    results = [measure_runs(f"budget-{b}", task | {"policy.budget": b}) for b in BUDGETS]
    rows = [
        (budget, *(format_mean_interval(each, 1) for each in (scores, counts / 10, 100 * rates)))
        for budget, (counts, scores, rates) in zip(BUDGETS, results, strict=True)
    ]
    print_table(["Budget", "Final score", "Hang-ups in training, %", "In evaluation, %"], rows)
    plot_budgets(np.stack(results, axis=-1))
