"""Run the benchmarks in NAMES and print Markdown tables. By default, run the fast benchmarks."""

import importlib

import click

# Benchmark NAME is the function `benchmark_NAME` of the module that it maps to.
FAST_BENCHMARKS = {
    "startup": "speed",
    "simulator": "speed",
    "gymnasium": "speed",
    "fidelity": "fidelity",
    "paper_tables": "paper",
}
SLOW_BENCHMARKS = {
    "rainbow": "learning",
    "paper": "paper",
    "baselines": "learning",
    "ppo": "ppo",
    "peers": "peers",
    "tianshou": "peers",
    "threads": "speed",
    "sweeps": "speed",
    "batch": "batch",
    "scaling": "scaling",
    "standins": "learning",
    "precision": "learning",
    "cartpole": "learning",
    "transfer": "transfer",
    "safe_rainbow": "transfer",
    "budget": "budget",
    "serve_learning": "serve_learning",
    "slotnet": "slotnet",
    "pretrained": "pretrained",
    "first_reply": "pretrained",
    "slotnet_ablations": "slotnet",
    "slotnet_ceiling": "slotnet",
    "filters": "filters",
    "offline": "offline",
    "multiwoz": "multiwoz",
    "multiwoz_strict": "multiwoz",
    "multiwoz_options": "multiwoz",
    "multiwoz_fidelity": "multiwoz",
    "multiwoz_speed": "multiwoz",
    "chat": "chat",
    "requests": "request_outcomes",
    "llm": "llm",
    "nlu": "nlu",
    "chat_latency": "chat",
    "grounding": "chat",
    "serve": "serve",
    "serve_memory": "serve",
}
BENCHMARK_MODULES = FAST_BENCHMARKS | SLOW_BENCHMARKS


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*BENCHMARK_MODULES, "all"]))
def main(names):
    for name in BENCHMARK_MODULES if "all" in names else names or FAST_BENCHMARKS:
        click.echo(f"\n## {name}")
        module = importlib.import_module(f".{BENCHMARK_MODULES[name]}", __package__)
        getattr(module, f"benchmark_{name}")()


if __name__ == "__main__":
    main()
