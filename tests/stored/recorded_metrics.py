"""Seeded metrics of a short run of each shipped spec, to detect any change of results.

After a change that is meant to alter results, record them again:

    python tests/stored/recorded_metrics.py
"""

import json
import tempfile
import tomllib
from importlib import metadata
from pathlib import Path

import torch

import dlx
import dlx_sweep
from dlx.spec.shipped import list_shipped_specs

SPECS = Path(__file__).parents[2] / "specs"
RECORD_FILE = Path(__file__).with_name("recorded_metrics.json")
SHORT_RUN = {
    "run.iterations": 2,
    "run.train_dialogues": 20,
    "run.test_dialogues": 20,
    "run.parallel": 10,
}
EARLY_UPDATES = {
    "policy.warm_up": 50,
    "policy.batch_size": 16,
    "policy.updates_per_dialogue": 0.3,
    "policy.early_dialogues": 20_000,
}
ONE_BENCHMARK_TASK = {"sweep.seeds": 1, "simulator.domain": "cr"}
SWEEP_OVERRIDES = {
    "epsilon_safe.toml": {"sweep.seeds": 1, "simulator.user": 3},
    "evaluate18.toml": ONE_BENCHMARK_TASK | {"run.iterations": 1},
    "pydial18.toml": ONE_BENCHMARK_TASK | {"run.iterations": 1},
    "rainbow_methods.toml": ONE_BENCHMARK_TASK | EARLY_UPDATES,
    "rainbow_paper.toml": ONE_BENCHMARK_TASK | {"simulator.environment": 5, "run.iterations": 1},
}


def list_spec_names():
    return sorted(f"{name}.toml" for name in list_shipped_specs())


def describe_platform():
    """Return what floating-point results depend on: the CPU's features and library versions."""
    features = sorted(name for name, value in torch.cpu.get_capabilities().items() if value is True)
    versions = {name: metadata.version(name) for name in ("numba", "numpy", "torch")}
    return {"cpu": " ".join(features), **versions}


def read_record():
    return json.loads(RECORD_FILE.read_text(encoding="utf-8"))


def is_recorded_platform():
    return read_record()["platform"] == describe_platform()


def measure_spec(spec_name, output_directory):
    """Run a spec briefly, and return the metrics of each of its runs without wall-clock times."""
    spec_file = SPECS / spec_name
    if "sweep" in tomllib.loads(spec_file.read_text(encoding="utf-8")):
        overrides = SHORT_RUN | SWEEP_OVERRIDES[spec_name]
        dlx_sweep.run(spec_file, overrides, out=output_directory, jobs=1)
    else:
        overrides = {
            "dqn": EARLY_UPDATES,
            "enac": {"policy.batch_size": 10},
        }.get(dlx.load_spec(spec_file).table["policy"]["use"], {})
        dlx.run(spec_file, SHORT_RUN | overrides, out=output_directory)
    return {
        file.parent.relative_to(output_directory).as_posix(): [
            {key: row[key] for key in ("train", "test", "recorded")}
            for row in map(json.loads, file.read_text(encoding="utf-8").splitlines())
        ]
        for file in sorted(output_directory.rglob("metrics.jsonl"))
    }


def write_record():
    with tempfile.TemporaryDirectory() as directory:
        metrics = {name: measure_spec(name, Path(directory, name)) for name in list_spec_names()}
    record = {"platform": describe_platform(), "metrics": metrics}
    RECORD_FILE.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_record()
