"""Scaling cases of MultiWOZ, PPO and the Gymnasium adapter."""

import tempfile

from dlx_multiwoz.synthetic_dataset import generate_dataset

from .common import measure_cli, measure_python
from .multiwoz_checkout import resize_venue_tables, write_checkout

GYMNASIUM_SCRIPT = """
import random, sys, dlx_gym
env, rng = dlx_gym.make("multiwoz_script"), random.Random(0)
info = env.reset(seed=0)[1]
for _ in range(int(sys.argv[1])):
    action = rng.choice(info["action_mask"].nonzero()[0]) if rng.random() < 0.75 else 208
    *_, terminated, _, info = env.step(action)
    info = env.reset()[1] if terminated else info
"""


def create_cases(directory):
    def measure_run(spec_name, overrides):
        overrides = {"run.iterations": 1, "run.seed": 7} | overrides
        run_directory = tempfile.mkdtemp(dir=directory)
        return measure_cli("run", spec_name, "--out", run_directory, overrides=overrides)

    def measure_script(dialogue_count):
        return measure_run("multiwoz_script", {"run.test_dialogues": dialogue_count})

    def measure_tables(row_count):
        dataset = resize_venue_tables(generate_dataset(), row_count)
        checkout = write_checkout(directory / f"multiwoz-{row_count}", dataset)
        overrides = {"simulator.data": checkout, "run.test_dialogues": 20_000}
        return measure_run("multiwoz_script", overrides)

    def measure_training(spec_name, dialogue_count):
        overrides = {"run.train_dialogues": dialogue_count, "run.test_dialogues": 100}
        return measure_run(spec_name, overrides)

    measure_script(10)  # These runs fill the JIT cache.
    measure_training("multiwoz_ppo", 10)
    measure_training("ppo_lap", 10)
    return [
        ("MultiWOZ script, dialogues", 20_000, measure_script),
        ("MultiWOZ script, rows per venue table", 400, measure_tables),
        ("PPO on LAP, dialogues", 2000, lambda n: measure_training("ppo_lap", n)),
        ("PPO on MultiWOZ, dialogues", 800, lambda n: measure_training("multiwoz_ppo", n)),
        (
            "MultiWOZ through Gymnasium, steps",
            10_000,
            lambda n: measure_python("-c", GYMNASIUM_SCRIPT, n),
        ),
    ]
