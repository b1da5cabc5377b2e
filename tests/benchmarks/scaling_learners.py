"""The scaling cases of the DQN learners, the linear learners, the importer and sweeps."""

import csv
import random
import tempfile

from .common import SPECS, generate_word, measure_cli, measure_python

FULL_REPLAY_OVERRIDES = {"run.train_dialogues": 25_000, "policy.updates_per_dialogue": 0.02}
GYMNASIUM_SCRIPT = """
import sys, dlx_gym
env = dlx_gym.make("specs/slotnet_lap.toml")
info = env.reset(seed=0)[1]
for _ in range(int(sys.argv[1])):
    *_, terminated, _, info = env.step(env.action_space.sample(info["action_mask"]))
    info = env.reset()[1] if terminated else info
"""
CHAT_SCRIPT = """
import sys, dlx_chat
agent = dlx_chat.load(sys.argv[1])
conversations = [agent.start(seed) for seed in range(int(sys.argv[2]))]
for text in ("a cheap one please", "yes", "what is the price?"):
    for conversation in conversations:
        conversation.say(text)
"""


def write_random_table(path, row_count, slot_count):
    """Write a CSV file with a name, a price and categorical slots with Zipf-distributed values."""
    rng = random.Random(7)
    slot_values = {
        generate_word(rng): [generate_word(rng) for _ in range(rng.choice([2, 5, 20, 60]))]
        for _ in range(slot_count - 1)
    }
    columns = {
        "name": [f"{generate_word(rng)} {generate_word(rng)}" for _ in range(row_count)],
        "price": [round(rng.lognormvariate(4, 1), 2) for _ in range(row_count)],
    }
    for slot, values in slot_values.items():
        weights = [1 / (1 + rank) for rank in range(len(values))]
        columns[slot] = rng.choices(values, weights, k=row_count)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def create_cases(directory):
    def measure_run(spec_name, overrides, run_name=None):
        overrides = {"run.iterations": 1, "run.seed": 1} | overrides
        run_directory = directory / run_name if run_name else tempfile.mkdtemp(dir=directory)
        spec = SPECS / f"{spec_name}.toml"
        return measure_cli("run", spec, "--out", run_directory, overrides=overrides)

    def measure_training(spec_name, count):
        return measure_run(spec_name, {"run.train_dialogues": count}, f"{spec_name}-{count}")

    def measure_import(row_count, slot_count):
        table = write_random_table(directory / "things.csv", row_count, slot_count)
        domain_directory = directory / f"{row_count}-{slot_count}"
        return measure_cli("domain", "new", table, "--out", domain_directory)

    def measure_run_on_table(row_count, slot_count):
        domain_directory = directory / f"{row_count}-{slot_count}"
        return measure_run("slotnet_lap", {"simulator.domain": domain_directory})

    def measure_sweep(trial_count):
        overrides = {"sweep.seeds": trial_count, "run.test_dialogues": 10}
        spec, sweep_directory = SPECS / "handcrafted_lap.toml", f"sweep-{trial_count}"
        return measure_cli("sweep", spec, "--out", directory / sweep_directory, overrides=overrides)

    # Fill the JIT cache. The `startup` benchmark measures the compilation time.
    measure_run("slotnet_lap", {"run.train_dialogues": 50}, "warm-up")
    measure_python("-c", CHAT_SCRIPT, directory / "warm-up", 1)
    trained_run = directory / "slotnet_lap-400"
    # Later cases read the runs, domains and sweeps that earlier cases write.
    return [
        ("Rainbow, dialogues", 500, lambda n: measure_training("rainbow_lap", n)),
        ("slotnet, dialogues", 400, lambda n: measure_training("slotnet_lap", n)),
        ("GP-SARSA, dialogues", 1000, lambda n: measure_training("gp_sarsa_lap", n)),
        ("eNAC, dialogues", 4000, lambda n: measure_training("enac_lap", n)),
        ("Q-table on slotfill, dialogues", 10_000, lambda n: measure_training("safe_on", n)),
        (
            "Rainbow, capacity of a full replay",
            16_384,
            lambda n: measure_run("rainbow_lap", FULL_REPLAY_OVERRIDES | {"replay.capacity": n}),
        ),
        (
            "Handcrafted, dialogues",
            20_000,
            lambda n: measure_run("handcrafted_lap", {"run.test_dialogues": n}),
        ),
        (
            "`eval` of slotnet, dialogues",
            5000,
            lambda n: measure_cli("eval", trained_run, "--dialogues", n),
        ),
        ("`domain new`, rows of 10 slots", 10_000, lambda n: measure_import(n, 10)),
        (
            "`domain show`, those rows",
            10_000,
            lambda n: measure_cli("domain", "show", directory / f"{n}-10"),
        ),
        ("slotnet's first 1,000, those rows", 10_000, lambda n: measure_run_on_table(n, 10)),
        ("`domain new`, slots of 10,000 rows", 9, lambda n: measure_import(10_000, n)),
        ("slotnet's first 1,000, those slots", 9, lambda n: measure_run_on_table(10_000, n)),
        ("`sweep`, trials", 100, measure_sweep),
        ("`report`, trials", 100, lambda n: measure_cli("report", directory / f"sweep-{n}")),
        ("Gymnasium, steps", 20_000, lambda n: measure_python("-c", GYMNASIUM_SCRIPT, n)),
        (
            "Chat API, open conversations",
            300,
            lambda n: measure_python("-c", CHAT_SCRIPT, trained_run, n),
        ),
    ]
