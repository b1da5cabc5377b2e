"""Invariants of the simulator and its encoders under random actions on random domains.

The bounds-check test runs this file as a script, because numba reads NUMBA_BOUNDSCHECK on import.
"""

import csv
import os
import random
import sys
from pathlib import Path

import numpy as np
import pytest

import dlx
from dlx_agenda.plugin import Agenda, Belief
from dlx_slotnet.plugin import Slots
from support import ROOT, spawn_python, wait_for_process

CELL_VALUES = ["none", "dontcare", "name", "type", "", "0", "1", "{x}", "a", "ab", "abc", "é", "7"]
DIALOGUE_COUNT = 40
TURN_LIMIT = 25


def write_random_domain(directory, rng):
    search = [f"s{index}" for index in range(rng.choice([1, 2, 3, 12, 90]))]
    details = ["type", "phone"][: rng.randrange(3)]
    values = {slot: rng.sample(CELL_VALUES, rng.randint(1, 8)) for slot in [*search, *details]}
    rows = [[rng.choice(CELL_VALUES), *map(rng.choice, values.values())] for _ in range(300)]
    directory.mkdir()
    with (directory / "table.csv").open("w", newline="", encoding="utf-8") as file:
        complete_row = ["first"] * (1 + len(values))
        row_count = rng.choice([0, 5, 62, 63, 300])
        csv.writer(file).writerows([["name", *values], complete_row, *rows[:row_count]])
    config = f"format = 1\nname = 'name'\nsearch = {search}\ndetails = {details}"
    (directory / "domain.toml").write_text(config)
    return directory


def build_goal_indicators(layout):
    """Return the [features, slots] matrix that sums the belief of each slot."""
    blocks = [block for block in layout.blocks if block.startswith("goal/")]
    indicators = np.zeros((layout.size, len(blocks)), dtype=np.float32)
    for index, block in enumerate(blocks):
        indicators[layout.get_slice(block), index] = 1
    return indicators


def check_random_rollout(directory, seed):
    """Assert that features are bounded, beliefs sum to 1 and every mask allows some action."""
    domain_rng, rng = random.Random(seed), np.random.default_rng(seed)
    options = Agenda(
        domain=write_random_domain(directory / str(seed), domain_rng),
        environment=domain_rng.randint(1, 6),
        tracker=domain_rng.choice(["benchmark", "corrected"]),
    )
    simulator = options.build(dlx.Context())
    belief_encoder = Belief().build(dlx.Context(simulator=simulator))
    slot_encoder = Slots().build(dlx.Context(simulator=simulator))
    goal_indicators = build_goal_indicators(belief_encoder.layout)
    dialogues = simulator.start(rng.integers(2**63, size=DIALOGUE_COUNT).astype(np.uint64))
    batch_indices = np.arange(DIALOGUE_COUNT)
    action_count = len(simulator.actions) + len(simulator.scripted_actions)
    for _ in range(TURN_LIMIT):
        belief_features = belief_encoder.encode(dialogues.state(batch_indices))
        slot_features = slot_encoder.encode(dialogues.state(batch_indices))
        assert -1e-6 <= belief_features.min() <= belief_features.max() <= 1 + 1e-6
        assert np.abs(slot_features).max() <= 1 + 1e-6
        np.testing.assert_allclose(belief_features @ goal_indicators, 1, atol=1e-4)
        assert dialogues.legal(batch_indices).any(axis=1).all()
        # Sampling ignores the mask. Half of the actions come from the last 10, which include the
        # slot-independent ones; otherwise a domain with many slots would rarely reach an offer.
        batch_size = len(batch_indices)
        global_actions = rng.integers(action_count - 10, action_count, size=batch_size)
        is_uniform = rng.random(batch_size) < 0.5
        actions = np.where(is_uniform, rng.integers(action_count, size=batch_size), global_actions)
        batch_indices = batch_indices[~dialogues.step(batch_indices, actions).ended]
        if not batch_indices.size:
            return
    raise AssertionError(f"dialogues {batch_indices} did not terminate within {TURN_LIMIT} turns")


# It comes first so that another test process has time to fill the regular cache.
def test_compiled_functions_pass_bounds_checks(tmp_path):
    env = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    env |= {"NUMBA_OPT": "1", "NUMBA_LOOP_VECTORIZE": "0"}  # They shorten the compilation.
    env["PYTHONPATH"] = os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])

    exit_code, output = wait_for_process(spawn_python(__file__, tmp_path, env=env))

    assert (exit_code, output) == (0, "100 domains\n")


@pytest.mark.parametrize("seed", range(40))
def test_beliefs_stay_normalized_and_action_masks_stay_nonempty(tmp_path, seed):
    check_random_rollout(tmp_path, seed)


if __name__ == "__main__":
    for domain_seed in range(100):
        check_random_rollout(Path(sys.argv[1]), domain_seed)
    print(f"{domain_seed + 1} domains")
