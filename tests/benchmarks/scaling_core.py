"""Scaling cases of batched sweeps, the inference API, task mixtures and reports."""

from .common import measure_cli, measure_python

BATCHED_SWEEP = """
simulator = { use = "slotfill", user = 2 }
encoder = "slot-scores"
policy = { use = "dqn", network = { use = "mlp", hidden = [64, 64] }, warm_up = 50 }
replay = "prioritized"
selector = "epsilon-greedy"
run = { iterations = 2, train_dialogues = 48, test_dialogues = 20 }
"""
TABULAR_SPEC = """
simulator = { use = "slotfill", user = 2 }
encoder = "slot-scores"
policy = "q-table"
selector = "epsilon-greedy"
run = { iterations = 2, train_dialogues = 4, test_dialogues = 4, validation_dialogues = 4 }
"""
INFERENCE_SCRIPT = """
import sys, numpy as np, dlx
load_count, call_count, dialogue_count = map(int, sys.argv[1:])
for _ in range(load_count):
    trained = dlx.load_policy("pretrained", {"simulator.domain": "lap"})
dialogues = trained.simulator.start(np.arange(dialogue_count, dtype=np.uint64))
indices = np.arange(dialogue_count)
for _ in range(call_count):
    trained.compute_scores(dialogues.state(indices), dialogues.legal(indices))
"""


def create_cases(directory):
    """Return the (label, size, measure_size) of each case, which writes under `directory`."""
    batched_spec, tabular_spec = directory / "batched.toml", directory / "tabular.toml"
    batched_spec.write_text(BATCHED_SWEEP)
    tabular_spec.write_text(TABULAR_SPEC)

    def measure_sweep(spec, name, overrides, *flags):
        flags = "--out", directory / name, "--jobs", 1, *flags
        return measure_cli("sweep", spec, *flags, overrides=overrides)

    def measure_batches(trial_count, batch_runs):
        name, overrides = f"batched-{trial_count}-{batch_runs}", {"sweep.seeds": trial_count}
        return measure_sweep(batched_spec, name, overrides, "--batch-runs", batch_runs)

    def measure_inference(load_count=1, call_count=1, dialogue_count=1):
        return measure_python("-c", INFERENCE_SCRIPT, load_count, call_count, dialogue_count)

    def measure_study(variant_count):
        step_sizes = [(1 + index) / variant_count for index in range(variant_count)]
        overrides = {"sweep.axes.policy.step_size": step_sizes}
        return measure_sweep(tabular_spec, f"study-{variant_count}", overrides)

    def measure_run(name, overrides):
        return measure_cli("run", tabular_spec, "--out", directory / name, overrides=overrides)

    def measure_mixture(task_count):
        tasks = f"[{','.join(f'{{user={index}}}' for index in range(task_count))}]"
        return measure_run(f"mixture-{task_count}", {"tasks": tasks, "run.train_dialogues": 200})

    # Each report reads what the case before it writes.
    return [
        ("Sweep in batches of 4, trials", 4, lambda n: measure_batches(n, 4)),
        ("Sweep in one batch, trials", 6, lambda n: measure_batches(n, n)),
        ("`load_policy`, calls", 10, lambda n: measure_inference(load_count=n)),
        ("`compute_scores`, calls", 1000, lambda n: measure_inference(call_count=n)),
        ("`compute_scores`, dialogues", 2000, lambda n: measure_inference(dialogue_count=n)),
        ("Mixture, tasks", 10, measure_mixture),
        ("Hyperparameter sweep, variants", 20, measure_study),
        ("`report`, those variants", 20, lambda n: measure_cli("report", directory / f"study-{n}")),
        (
            "Run with validation, iterations",
            100,
            lambda n: measure_run(f"long-{n}", {"run.iterations": n}),
        ),
        (
            "`report`, those iterations",
            100,
            lambda n: measure_cli("report", directory / f"long-{n}"),
        ),
    ]
