"""ε-safe transfer: the tables and plots of docs/epsilon-safe.md.

Runs are stored under runs/benchmarks, and a later invocation resumes them.
"""

import csv
import functools
import statistics

import numpy as np

import dlx
import dlx_sweep

from .common import (
    ROOT,
    SPECS,
    build_task_overrides,
    compute_interval_half_width,
    format_mean_interval,
    format_task_name,
    get_real_data_overrides,
    measure_cli,
    print_resource_usage,
    print_table,
)

OUTPUT_DIRECTORY = ROOT / "runs/benchmarks/transfer"
SWEEP_SPEC = SPECS / "epsilon_safe.toml"
PLOT_FILE = ROOT / "docs/images/epsilon-safe.png"
VARIANTS = ("safe_on", "unsafe_on", "no_transfer")


def compute_optimal_score(p, error_rate, slot_count=5, turn_limit=25, discount=0.9):
    """Compute the optimal expected score of a system that observes its recognition errors.

    The dynamic program follows the paper's rules and shares no code with the simulator. `p` is the
    probability of a hang-up per keypad request, and `error_rate` that of a misrecognized slot.
    """

    @functools.cache
    def compute_value(remaining_turns, requested_count, is_current_correct, is_prefix_correct):
        def compute_next_value(*state):
            return discount * compute_value(remaining_turns - 1, *state)

        def compute_voice_value(count, is_prefix_correct):
            correct_value = compute_next_value(count, True, is_prefix_correct)
            error_value = compute_next_value(count, False, is_prefix_correct)
            return (1 - error_rate) * correct_value + error_rate * error_value

        if remaining_turns == 0:
            return 0.0
        is_all_correct = is_current_correct and is_prefix_correct
        is_success = requested_count == slot_count and is_all_correct
        action_values = [100.0 if is_success else compute_next_value(0, True, True)]
        if requested_count < slot_count:
            action_values.append(compute_voice_value(requested_count + 1, is_all_correct))
        if requested_count > 0:
            keypad_value = (1 - p) * compute_next_value(requested_count, True, is_prefix_correct)
            action_values += [compute_voice_value(requested_count, is_prefix_correct), keypad_value]
        return max(action_values)

    return compute_value(turn_limit, 0, True, True)


def evaluate_adaptation(p, seed, output_directory, test_dialogue_count=5000):
    """Train safe_on at error rate 0.6, and return its score and keypad requests per dialogue."""
    overrides = {"simulator.error_rate": 0.6, "simulator.p": p, "run.train_dialogues": 500}
    overrides["run.seed"] = seed
    dlx.run(SPECS / "safe_on.toml", overrides, out=output_directory, resume=True)
    result = dlx.evaluate(output_directory, dialogues=test_dialogue_count, show=500)
    keypad_count = sum("repeat_numpad" in line for lines in result.transcripts for line in lines)
    return result.test["reward"], keypad_count / len(result.transcripts)


def read_learning_curves(sweep_directory):
    """Return [users, iterations] means over seeds for each variant and metric of a sweep."""
    with (sweep_directory / "results.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))

    def average_over_seeds(variant, metric):
        by_user = {}
        for row in rows:
            if row["variant"] == variant:
                by_iteration = by_user.setdefault(int(row["simulator.user"]), {})
                by_iteration.setdefault(int(row["iteration"]), []).append(float(row[metric]))
        curves = (sorted(by_user[user].items()) for user in sorted(by_user))
        return np.array([[np.mean(values) for _, values in curve] for curve in curves])

    metrics = ("dialogues", "train_hangup", "train_success", "test_reward", "test_success")
    variants = dict.fromkeys(row["variant"] for row in rows)
    return {variant: {m: average_over_seeds(variant, m) for m in metrics} for variant in variants}


def run_sweep(output_directory, overrides):
    dlx_sweep.run(SWEEP_SPEC, overrides, out=output_directory, jobs=1)
    return read_learning_curves(output_directory)


def print_comparison(results):
    """Print one row per variant, with intervals over users and differences paired by user."""

    def iter_rows():
        baseline_scores = next(iter(results.values()))["test_reward"][:, -1]
        for variant, curves in results.items():
            # An iteration has 100 dialogues, so 100 times a rate is a count.
            hangups, successes = 100 * curves["train_hangup"], 100 * curves["train_success"]
            scores = curves["test_reward"]
            samples = [hangups[:, 0], hangups.sum(axis=1), successes[:, 0]]
            samples += [scores[:, 0], scores[:, -1]]
            differences = scores[:, -1] - baseline_scores
            cells = [format_mean_interval(values, 1) for values in samples]
            yield variant, *cells, format_mean_interval(differences) if differences.any() else ""

    header = ["Agent", "Hang-ups in the first 100", "In all 1,000", "Successes in the first 100"]
    print_table([*header, "Score after 100", "Final score", "Difference"], iter_rows())


def plot_learning_curves(results, path):
    from matplotlib.figure import Figure

    panels = {
        "Score of the greedy policy": lambda curves: curves["test_reward"],
        "Success of the greedy policy (%)": lambda curves: 100 * curves["test_success"],
        "Hang-ups so far in training": lambda curves: 100 * curves["train_hangup"].cumsum(axis=1),
    }
    styles = [("#0072B2", "o"), ("#D55E00", "s"), ("#555555", "^")]
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    for axes, (title, get_values) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        for variant, (color, marker) in zip(VARIANTS, styles, strict=True):
            dialogue_counts, values = results[variant]["dialogues"][0], get_values(results[variant])
            mean, half_width = values.mean(axis=0), compute_interval_half_width(values)
            lower, upper = mean - half_width, mean + half_width
            axes.plot(
                dialogue_counts, mean, color=color, marker=marker, markersize=4, label=variant
            )
            axes.fill_between(dialogue_counts, lower, upper, color=color, alpha=0.13, lw=0)
        axes.set(title=title, xlabel="Training dialogues", xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(frameon=False, loc="lower right")
    figure.axes[1].set_ylim(top=101)
    figure.savefig(path, dpi=90)


def run_paper_experiment(output_directory):
    """Run the paper's experiment, with one more variant that has a trained source policy."""
    sweep_directory = output_directory / "paper"
    if not sweep_directory.exists():
        measurement = measure_cli("sweep", SWEEP_SPEC, "--out", sweep_directory, "--jobs", 1)
        print_resource_usage(measurement)
    source_directory = output_directory / "source"
    source = dlx.run(SPECS / "safe/source.toml", out=source_directory, resume=True)
    print(f"\nThe trained source policy, on the user population: {source.test}")
    variant = {"set": {"selector": {"source": {"use": "trained", "run": str(source_directory)}}}}
    results = run_sweep(sweep_directory, {"sweep.variants.learnt_on": variant})
    print_comparison(results)
    plot_learning_curves(results, PLOT_FILE)


def run_poisson_experiment(output_directory):
    spec_table = dlx.load_spec(SPECS / "safe/poisson.toml").table
    overrides = {key: spec_table[key] for key in ("simulator", "encoder")}
    print_comparison(run_sweep(output_directory / "poisson", overrides))


def run_risk_averse_experiment(output_directory):
    spec = str(SPECS / "safe/risk_averse.toml")
    unsafe_source = {"selector": {"source": {"use": "slotfill-unsafe"}}}
    no_transfer = {"selector": {"use": "epsilon-greedy", "start": 0.3, "end": 0.05}}
    risk_neutral = {"policy": {"head": {"cvar": 1.0}}}
    variant_overrides = {
        "cvar_safe_on": {},
        "cvar_unsafe_on": unsafe_source,
        "cvar_no_transfer": no_transfer,
        "mean_safe_on": risk_neutral,
        "mean_no_transfer": risk_neutral | no_transfer,
    }
    variants = {name: {"spec": spec, "set": table} for name, table in variant_overrides.items()}
    variants |= dict.fromkeys(VARIANTS, False)
    overrides = {"sweep.seeds": 2, "sweep.variants": variants}
    print_comparison(run_sweep(output_directory / "risk", overrides))


def run_adaptation_experiment(output_directory):
    def measure_row(p):
        results = [
            evaluate_adaptation(p, seed, output_directory / f"noisy/{p}-{seed}")
            for seed in range(1, 6)
        ]
        scores, keypad_counts = zip(*results, strict=True)
        optimal_score = compute_optimal_score(p, 0.6)
        return (
            p,
            f"{optimal_score:.1f}",
            *(evaluate_source_policy(kind, p, output_directory) for kind in ("safe", "unsafe")),
            format_mean_interval(scores, 1),
            f"{min(scores) / optimal_score:.1%}",
            f"{statistics.fmean(keypad_counts):.2f}",
        )

    header = ["p", "Optimum", "Safe policy", "Unsafe policy", "safe_on", "Worst seed / optimum"]
    print_table([*header, "Keypad requests per dialogue"], map(measure_row, (0, 0.05, 0.3)))


def evaluate_source_policy(kind, p, output_directory):
    """Return the formatted score of the handcrafted policy `slotfill-{kind}` at error rate 0.6."""
    spec = {
        "simulator": {"use": "slotfill", "error_rate": 0.6, "p": p},
        "policy": f"slotfill-{kind}",
        "selector": "greedy",
        "run": {"seed": 1, "iterations": 1, "train_dialogues": 0, "test_dialogues": 10_000},
    }
    summary = dlx.run(spec, out=output_directory / f"noisy/{p}-{kind}", resume=True).test
    return f"{summary['reward']:.1f} ± {summary.intervals['reward']:.1f}"


def benchmark_transfer(output_directory=OUTPUT_DIRECTORY):
    """Run all experiments on the slot-filling task."""
    experiments = {
        "paper": run_paper_experiment,
        "adaptation": run_adaptation_experiment,
        "poisson": run_poisson_experiment,
        "risk_averse": run_risk_averse_experiment,
    }
    for name, run_experiment in experiments.items():
        print(f"\n### {name}")
        run_experiment(output_directory)


def benchmark_safe_rainbow(output_directory=OUTPUT_DIRECTORY):
    """Compare Rainbow with and without ε-safe transfer on three tasks with real data."""
    specs = {"safe-rainbow": SPECS / "safe/rainbow.toml", "rainbow": SPECS / "rainbow_lap.toml"}
    tasks, seeds = [(3, "cr"), (3, "lap"), (4, "lap")], (1, 2, 3)

    def measure_run(variant, environment, domain, seed):
        run = dlx.storage.RunDirectory(
            output_directory / variant / f"{environment}-{domain}-{seed}"
        )
        if not run.summary_file.exists():
            overrides = get_real_data_overrides() | build_task_overrides(environment, domain, seed)
            dlx.run(specs[variant], overrides, out=run.path, resume=True)
        failure_counts = [1000 * (1 - row["train"]["success"]) for row in run.read_metrics()]
        final_reward = dlx.evaluate(run.path, dialogues=10_000).test["reward"]
        return failure_counts[0], sum(failure_counts), final_reward

    def format_row(label, values):  # [variants, seeds, metrics]
        columns = [
            (values[variant, :, metric], digits)
            for metric, digits in enumerate((0, 0, 2))
            for variant in range(2)
        ]
        columns.append((values[0, :, 2] - values[1, :, 2], 2))
        return label, *(format_mean_interval(sample, digits) for sample, digits in columns)

    results = np.array(
        [[[measure_run(v, *task, seed) for seed in seeds] for v in specs] for task in tasks]
    )
    labels = [format_task_name(*task) for task in tasks]
    rows = [
        *map(format_row, labels, results, strict=True),
        format_row("Mean", results.mean(axis=0)),
    ]
    metrics = ["Failures in the first 1,000", "In all 10,000", "Final reward"]
    header = [f"{metric}: {variant}" for metric in metrics for variant in ("ε-safe", "plain")]
    print_table(["Task", *header, "Difference"], rows)
