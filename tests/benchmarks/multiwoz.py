"""The figures of docs/multiwoz.md.

Training results are cached under runs/benchmarks, and a later invocation reuses them.
"""

import json
import tempfile
import time

import numpy as np

import dlx
from dlx.rng import Stream, generate_dialogue_seeds
from dlx.storage import write_file_atomically
from dlx.training.collector import RolloutCollector
from dlx.training.trainer import Trainer

from .common import ROOT, format_mean_interval, get_pydial_directory, measure_cli, print_table
from .multiwoz_probes import PROBES, compare_outcomes, run_probe

OUTPUT_DIRECTORY = ROOT / "runs/benchmarks/multiwoz"
PROBE_DIALOGUE_COUNT = 100_000
TEST_DIALOGUE_COUNT = 5000
TEST_BATCH_SIZE = 500
VARIANTS = {
    "standard": {},
    "strict": {"simulator.act_cost": 0.5, "simulator.error_rate": 0.15},
    "act_cost": {"simulator.act_cost": 0.5, "simulator.error_rate": 0},
    "error_rate": {"simulator.act_cost": 0, "simulator.error_rate": 0.15},
}
RATE_NAMES = ("complete", "lenient_success", "success", "book_rate")
MEAN_NAMES = ("turns", "acts", "return")
METRIC_HEADER = ["Complete", "Success", "Strict", "Book rate", "Turns", "Acts", "Return"]


def get_reference_directory():
    return get_pydial_directory().with_name("multiwoz")


def build_overrides(variant):
    return {"simulator.data": str(get_reference_directory() / "convlab3"), **VARIANTS[variant]}


def format_metrics(metrics):
    rates = [f"{100 * np.nanmean(metrics[name]):.1f}" for name in RATE_NAMES]
    return rates + [f"{np.mean(metrics[name]):.2f}" for name in MEAN_NAMES]


def benchmark_multiwoz_fidelity():
    """Compare the probes with ConvLab-3's outcomes, and the stand-ins with the real data."""
    directory = get_reference_directory()
    recorded = json.loads((directory / "outcomes.json").read_text())["policies"]

    def iter_rows():
        for probe in PROBES:
            metrics = run_probe(probe, PROBE_DIALOGUE_COUNT, directory / "convlab3")
            comparison = compare_outcomes(metrics, recorded[probe]["all"])
            largest = max(abs(distance) for _, distance in comparison.values())
            yield probe, *format_metrics(metrics), f"{largest:.1f}"
        yield "script, stand-ins", *format_metrics(run_probe("script", PROBE_DIALOGUE_COUNT)), ""

    print_table(["Policy", *METRIC_HEADER, "Largest difference, standard errors"], iter_rows())


def benchmark_multiwoz_speed():
    """Time the evaluation loop of `dlx run`, after compilation."""

    def measure_speed(policy):
        overrides = build_overrides("standard") | {"policy.use": policy}
        trainer = Trainer(dlx.load_spec("multiwoz_script", overrides))
        trainer.evaluate(10)
        start_time = time.process_time()
        trainer.evaluate(PROBE_DIALOGUE_COUNT)
        return policy, f"{PROBE_DIALOGUE_COUNT / (time.process_time() - start_time):,.0f}"

    rows = map(measure_speed, ["multiwoz-script", "multiwoz-rule"])
    print_table(["Policy", "Dialogues per CPU-second"], rows)


def evaluate_dialogues(collector, seed):
    """Return the metrics of each of the test dialogues of the run seed `seed`."""
    seeds = generate_dialogue_seeds(seed, Stream.EVALUATION, 0, TEST_DIALOGUE_COUNT)
    results = [
        collector.collect_evaluation_rollout(batch, dlx.Progress(total_dialogues=0)).metrics
        for batch in seeds.reshape(-1, TEST_BATCH_SIZE)
    ]
    return {name: np.concatenate([each[name] for each in results]) for name in results[0]}


def measure_run(variant, seed):
    """Return the test metrics of one `dlx run` of PPO, and its CPU-seconds."""
    cache_file = OUTPUT_DIRECTORY / f"{variant}-{seed}.json"
    if not cache_file.exists():
        overrides = build_overrides(variant) | {"run.seed": seed}
        spec = "multiwoz_ppo" if variant == "standard" else "multiwoz_strict"
        with tempfile.TemporaryDirectory() as directory:
            run = measure_cli("run", spec, "--out", directory, overrides=overrides)
            trained = dlx.load_policy(directory)
        collector = RolloutCollector(trained.simulator, trained.encoder, trained.policy)
        metrics = {
            name: each.tolist() for name, each in evaluate_dialogues(collector, seed).items()
        }
        cache_file.parent.mkdir(parents=True, exist_ok=True)
        write_file_atomically(cache_file, json.dumps([metrics, run.cpu_seconds]).encode())
    return json.loads(cache_file.read_text())


def iter_variant_rows(variant, seeds):
    """Yield the script's row, and PPO's for each seed. Both meet the same users."""
    script = Trainer(dlx.load_spec("multiwoz_script", build_overrides(variant))).collector
    baselines = [evaluate_dialogues(script, seed) for seed in seeds]
    pooled = {name: np.concatenate([each[name] for each in baselines]) for name in baselines[0]}
    yield variant, "script", *format_metrics(pooled), "", ""
    for seed, baseline in zip(seeds, baselines, strict=True):
        metrics, cpu_seconds = measure_run(variant, seed)
        gain = format_mean_interval(metrics["return"] - baseline["return"])
        yield variant, f"PPO, seed {seed}", *format_metrics(metrics), gain, f"{cpu_seconds:.0f}"


def benchmark_multiwoz(variants=("standard",), seeds=(1, 2, 3)):
    """Compare `multiwoz_ppo` with the script, with a paired interval over dialogues."""
    rows = (row for variant in variants for row in iter_variant_rows(variant, seeds))
    print_table(["Variant", "Policy", *METRIC_HEADER, "Gain in return", "CPU-seconds"], rows)


def benchmark_multiwoz_strict():
    """Measure the strict variant. Its training length was chosen after a run of seed 1."""
    benchmark_multiwoz(variants=("strict",), seeds=(4, 5, 6))


def benchmark_multiwoz_options():
    """Measure each option of the strict variant alone, with one seed."""
    benchmark_multiwoz(variants=("act_cost", "error_rate"), seeds=(4,))
