"""Time and memory of the public interfaces. Run these on an otherwise idle machine."""

import itertools
import re
import statistics
import tempfile
import time

import numpy as np

import dlx_gym

from .common import (
    DOMAINS,
    ENVIRONMENTS,
    SPECS,
    build_task_overrides,
    format_mean_interval,
    get_optional_data_overrides,
    measure_cli,
    print_table,
)

RAINBOW_SPEC, HANDCRAFTED_SPEC = SPECS / "rainbow_lap.toml", SPECS / "handcrafted_lap.toml"
PYDIAL_DIALOGUES_PER_SECOND = 5.4  # unmodified PyDial on env3-LAP


def measure_spec_command(command, spec, overrides, *flags, env=None):
    """Measure `dlx {command} {spec}` with a temporary output directory."""
    with tempfile.TemporaryDirectory() as output_directory:
        arguments = command, spec, "--out", output_directory, *flags
        return measure_cli(*arguments, overrides=get_optional_data_overrides() | overrides, env=env)


def benchmark_startup():
    commands = {"dlx --help": ["--help"], "dlx check": ["check", RAINBOW_SPEC]}
    rows = [
        [name, format_mean_interval([measure_cli(*arguments).wall_seconds for _ in range(10)])]
        for name, arguments in commands.items()
    ]
    overrides = {"run.iterations": 1, "run.train_dialogues": 200, "run.test_dialogues": 1}
    with tempfile.TemporaryDirectory() as cache_directory:
        env = {"NUMBA_CACHE_DIR": cache_directory}
        cold_seconds, warm_seconds = (
            measure_spec_command("run", RAINBOW_SPEC, overrides, env=env).wall_seconds
            for _ in range(2)
        )
    rows.append(["200 Rainbow dialogues", f"{warm_seconds:.1f}"])
    rows.append(["First compile", f"{cold_seconds - warm_seconds:.0f}"])
    print_table(["Command", "Seconds"], rows)


def benchmark_threads(iteration_count=3):
    """Run Rainbow on one thread and on the default number, and compare the test results."""
    overrides = {"run.iterations": iteration_count}
    measurements = {
        name: measure_spec_command("run", RAINBOW_SPEC, overrides | threads)
        for name, threads in [("1", {"run.threads": 1}), ("default", {})]
    }
    rows = (
        [
            name,
            f"{each.wall_seconds:.1f}",
            f"{each.cpu_seconds:.1f}",
            f"{measurements['1'].wall_seconds / each.wall_seconds:.2f}",
            re.findall(r"reward (\S+)", each.stdout)[-1],
        ]
        for name, each in measurements.items()
    )
    print_table(["Threads", "Seconds", "CPU-seconds", "Speed-up", "Test reward"], rows)


def benchmark_simulator(dialogue_count=200_000):
    def measure_cpu_seconds(count, overrides):
        overrides = overrides | {"run.test_dialogues": count}
        return measure_spec_command("run", HANDCRAFTED_SPEC, overrides).cpu_seconds

    def measure_throughput(environment, domain, seed=1):
        overrides = build_task_overrides(environment, domain, seed)
        seconds = measure_cpu_seconds(dialogue_count, overrides) - startup_seconds[domain]
        return dialogue_count / seconds

    startup_seconds = {
        d: statistics.median(measure_cpu_seconds(1, {"simulator.domain": d}) for _ in range(3))
        for d in DOMAINS
    }
    rows = (
        [f"env{e}", *(f"{round(measure_throughput(e, d), -3):,.0f}" for d in DOMAINS)]
        for e in ENVIRONMENTS
    )
    print_table(["Dialogues per CPU-second", *DOMAINS], rows)
    throughputs = [measure_throughput(3, "lap", seed) for seed in range(1, 6)]
    mean = format_mean_interval(throughputs, 0)
    speedup = statistics.fmean(throughputs) / PYDIAL_DIALOGUES_PER_SECOND
    print(f"\nenv3-lap, 5 seeds: {mean}, {speedup:,.0f} times PyDial")
    print(f"Start-up: {startup_seconds['lap']:.1f} CPU-seconds")


def benchmark_gymnasium():
    def measure_throughput(env_count, seed):
        """Return steps per CPU-second, including resets. An `env_count` of 0 selects `Env`."""
        batch_shape = (env_count,) if env_count else ()
        make_env = dlx_gym.make_vec if env_count else dlx_gym.make
        env = make_env(RAINBOW_SPEC, get_optional_data_overrides(), *batch_shape)
        step_count, action_count = 100_000 // max(env_count // 8, 1), len(env.action_names)
        random_scores = np.random.default_rng(seed).random((1000, *batch_shape, action_count))
        _, info = env.reset(seed=seed)
        start_time = time.process_time()
        for scores in itertools.islice(itertools.cycle(random_scores), step_count):
            _, _, terminated, _, info = env.step((scores * info["action_mask"]).argmax(axis=-1))
            if not env_count and terminated:
                _, info = env.reset()
        return step_count * max(env_count, 1) / (time.process_time() - start_time)

    rows = (
        [name, format_mean_interval([measure_throughput(env_count, s) for s in (1, 2, 3)], 0)]
        for name, env_count in [("Env", 0), ("VectorEnv of 256", 256)]
    )
    print_table(["Interface", "Steps per CPU-second"], rows)


def benchmark_sweeps():
    def measure_row(name, overrides, worker_count):
        spec = SPECS / "pydial18.toml"
        result = measure_spec_command("sweep", spec, overrides, "--jobs", worker_count)
        return name, worker_count, f"{result.wall_seconds:.1f}", f"{result.peak_megabytes:.0f}"

    single_task = {"simulator.domain": "lap", "simulator.environment": 3}
    handcrafted = {"sweep.variants.rainbow": "false"}
    short_trials = handcrafted | single_task | {"run.test_dialogues": 10}
    rainbow = {"sweep.variants.handcrafted": "false", "sweep.seeds": 2} | single_task
    cases = [
        ("Handcrafted, 18 tasks × 10 seeds", handcrafted, 2),
        ("200 trials of 10 dialogues", short_trials | {"sweep.seeds": 200}, 2),
        ("2,000 such trials", short_trials | {"sweep.seeds": 2000}, 2),
        ("2 Rainbow trials", rainbow, 1),
        ("2 Rainbow trials", rainbow, 2),
    ]
    header = ["Sweep", "Workers", "Seconds", "MB in the largest process"]
    print_table(header, itertools.starmap(measure_row, cases))
