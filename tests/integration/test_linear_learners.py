"""Error handling and benchmark rewards of GP-SARSA and eNAC."""

import numpy as np
import pytest
from learner_factories import build_policy, generate_transitions, train_on_transitions

import dlx
from dlx.training.trainer import Trainer
from support import SPECS

SPEC_FILES = {"gp-sarsa": SPECS / "gp_sarsa_lap.toml", "enac": SPECS / "enac_lap.toml"}

pytestmark = pytest.mark.parametrize("name", SPEC_FILES)


def test_restore_rejects_a_checkpoint_from_another_domain(name):
    saved = Trainer(dlx.load_spec(SPEC_FILES[name])).components.policy.save()

    with pytest.raises(dlx.InputError, match=r"has shape \(40, 257\); expected \(3, 6\)"):
        build_policy(name).restore(saved)


@pytest.mark.parametrize("column", ["reward", "features"])
@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_non_finite_input_raises_divergence_error(name, value, column):
    policy, transitions = build_policy(name), generate_transitions([2] * 80)
    getattr(transitions, column)[5] = value

    with pytest.raises(dlx.DivergenceError, match=r"after 80 dialogues: .* is not finite"):
        train_on_transitions(policy, transitions)


def test_shipped_spec_learns_the_generated_cr_domain(name, tmp_path):
    overrides = {"simulator.domain": "cr", "simulator.environment": 1, "run.iterations": 1}

    assert dlx.run(SPEC_FILES[name], overrides, out=tmp_path).test["reward"] > 10


@pytest.mark.parametrize(
    ("domain", "dialogue_count", "min_reward"), [("cr", 1000, 11), ("lap", 2000, 8)]
)
def test_shipped_spec_reaches_min_reward_on_real_domains(
    name, domain, dialogue_count, min_reward, real_domains, tmp_path
):
    overrides = {"simulator": {"data": str(real_domains), "domain": domain, "environment": 1}}
    overrides |= {"run.iterations": 1, "run.train_dialogues": dialogue_count}

    assert dlx.run(SPEC_FILES[name], overrides, out=tmp_path).test["reward"] >= min_reward
