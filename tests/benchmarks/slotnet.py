"""The tables of docs/slotnet.md.

Results are cached under runs/benchmarks, and a later invocation reuses them.
"""

import csv
import itertools
import json
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import threadpoolctl

import dlx
from dlx.training.trainer import Trainer

from .common import (
    DOMAINS,
    ENVIRONMENTS,
    ROOT,
    SPECS,
    build_task_overrides,
    format_mean_interval,
    format_task_name,
    get_pydial_directory,
    get_real_data_overrides,
    print_table,
)
from .learning import evaluate_handcrafted_policy

SLOTNET_SPEC = SPECS / "slotnet_lap.toml"
OUTPUT_DIRECTORY = ROOT / "runs/benchmarks/slotnet"
TASKS = list(itertools.product(ENVIRONMENTS, DOMAINS))
EVALUATION_POINTS = (400, 1000, 4000)  # in training dialogues
SEEDS = (21, 22, 23)
TUNING_SEED = 102
TUNING_TASKS = [(2, "lap"), (4, "sfr"), (5, "cr"), (6, "lap")]
ABLATION_BASELINE = {
    "policy.weight_decay": 0.5,
    "policy.weight_decay_half_life": 10**9,
    "selector.warm_up_dialogues": 0,
}
ABLATIONS = {
    "Baseline": {},
    "No weight decay": {"policy.weight_decay": 0},
    "Discount 0.99": {"policy.discount": 0.99},
    "No double": {"policy.target.use": "max"},
    "No dueling": {"policy.network": {"use": "slotnet"}},
    "No early updates": {"policy.early_updates": 0},
    "A constant learning rate, and the online network tested": {
        "policy.half_life": 10**9,
        "policy.tested": "online",
    },
    "A plain network on the same features": {
        "policy.network.inner": {"use": "mlp", "hidden": [128, 64]}
    },
    "With prioritized replay": {"replay": {"use": "prioritized", "capacity": 100_000}},
    "With 8 quantiles": {"policy.head": {"use": "quantile", "atoms": 8}},
    "With 2-step returns": {"policy.returns": {"use": "n-step", "steps": 2}},
}


def measure_learning_curve(
    name, task, seed, overrides=None, evaluation_points=EVALUATION_POINTS, test_count=10_000
):
    """Return the [evaluation_points, 2] reward and success percentage on `test_count` dialogues.

    No schedule in the spec depends on the length of the run, so each point equals the final result
    of a run of that length.
    """
    cache_file = OUTPUT_DIRECTORY / name / f"{task[0]}-{task[1]}-{seed}.json"
    if not cache_file.exists():
        task_overrides = get_real_data_overrides() | build_task_overrides(*task, seed)
        spec = dlx.load_spec(SLOTNET_SPEC, task_overrides | (overrides or {}))
        trainer, curve = Trainer(spec), []
        with threadpoolctl.threadpool_limits(1):
            for dialogue_count in evaluation_points:
                while trainer.progress.dialogues < dialogue_count:
                    trainer.train(spec.run.parallel)
                summary = trainer.evaluate(test_count)
                curve.append([summary["reward"], 100 * summary["success"]])
        cache_file.parent.mkdir(parents=True, exist_ok=True)
        dlx.storage.write_file_atomically(cache_file, json.dumps(curve).encode())
    return json.loads(cache_file.read_text())


def measure_learning_curves(jobs):
    """Call `measure_learning_curve` with each argument tuple in `jobs`, in a process pool."""
    with ProcessPoolExecutor() as pool:
        return np.array(list(pool.map(measure_learning_curve, *zip(*jobs, strict=True))))


def read_published_rewards(path, **filters):
    """Map each task to its reward, from the CSV rows whose columns equal `filters`."""
    with path.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if filters.items() <= row.items()]
    # In both files, the environment and domain columns directly precede the reward column.
    records = [list(row.values())[: list(row).index("reward") + 1][-3:] for row in rows]
    return {(int(environment), domain): float(reward) for environment, domain, reward in records}


def benchmark_slotnet():
    jobs = [("final", task, seed) for seed in SEEDS for task in TASKS]
    results = measure_learning_curves(jobs).reshape(len(SEEDS), len(TASKS), -1, 2)
    rainbow_rewards = read_published_rewards(SPECS / "published/rainbow.csv", variant="rainbow")
    feudal_gain_file = get_pydial_directory().parent / "papers/feudalgain-results.csv"
    feudal_gain_rewards = read_published_rewards(feudal_gain_file)
    handcrafted_rewards = {
        task: evaluate_handcrafted_policy(*task, get_real_data_overrides())["reward"]
        for task in TASKS
    }

    def format_row(label, tasks):
        means = results[:, [TASKS.index(task) for task in tasks]].mean(axis=1)  # [seeds, points, 2]
        baseline_cells = [
            f"{np.mean([rewards[t] for t in tasks]):.2f}" if set(tasks) <= set(rewards) else ""
            for rewards in (rainbow_rewards, handcrafted_rewards, feudal_gain_rewards)
        ]
        reward_cells = map(format_mean_interval, means[:, :, 0].T)
        return label, *reward_cells, format_mean_interval(means[:, -1, 1], 1), *baseline_cells

    header = [f"After {count:,}" for count in EVALUATION_POINTS] + ["Success, %"]
    rows = [format_row(format_task_name(*task), [task]) for task in TASKS]
    rows.append(format_row("Mean of 18", TASKS))
    rows.append(format_row("Mean of FeudalGain's 12", list(feudal_gain_rewards)))
    print_table(["Task", *header, "Published Rainbow", "Handcrafted", "FeudalGain"], rows)
    print_table(header[:-1], [[f"Lowest run: {r:.2f}" for r in results[..., 0].min(axis=(0, 1))]])


def benchmark_slotnet_ablations():
    jobs = [
        (
            name.replace(" ", "-"),
            task,
            TUNING_SEED,
            ABLATION_BASELINE | overrides,
            EVALUATION_POINTS,
            4000,
        )
        for name, overrides in ABLATIONS.items()
        for task in TUNING_TASKS
    ]
    rewards = measure_learning_curves(jobs)[:, :, 0].reshape(len(ABLATIONS), len(TUNING_TASKS), -1)
    rows = [["Baseline", *(f"{mean:.2f}" for mean in rewards[0].mean(axis=0))]]
    for name, differences in list(zip(ABLATIONS, rewards - rewards[0], strict=True))[1:]:
        rows.append([name, *map(format_mean_interval, differences.T)])
    print_table(["Change", *(f"After {count:,}" for count in EVALUATION_POINTS)], rows)


def benchmark_slotnet_ceiling():
    """Measure the reward after 20,000 training dialogues, with slower learning-rate decay."""
    jobs = [
        ("long", task, TUNING_SEED, ABLATION_BASELINE | {"policy.half_life": 6000}, [20_000])
        for task in TUNING_TASKS
    ]
    rewards = measure_learning_curves(jobs)[:, 0, 0]
    header = [format_task_name(*task) for task in TUNING_TASKS]
    print_table(header, [[f"{reward:.2f}" for reward in rewards]])
