"""Update counts of the learners, and options that have no effect or do not fit stored weights."""

import json

import pytest
from dqn.factories import METHOD_OVERRIDES, SMALL_DQN_OVERRIDES, load_small_spec

import dlx
from dlx.training.trainer import Trainer
from support import RAINBOW, SPECS, TINY_RAINBOW_OVERRIDES, FakePlugins, load_corridor_spec

RISK_AVERSE = SPECS / "safe/risk_averse.toml"
SHORT_RUN = {"run.iterations": 1, "run.train_dialogues": 16, "run.test_dialogues": 4}
LEARNERS = {
    "dqn": SMALL_DQN_OVERRIDES | {"policy.warm_up": 0},
    "enac": {"policy": {"use": "enac", "batch_size": 16}, "selector": {"use": "greedy"}},
    "gp-sarsa": {"policy": {"use": "gp-sarsa"}},
    "q-table": {},
}


@pytest.mark.parametrize("learner", LEARNERS)
def test_update_count_continues_after_a_resume(learner):
    trainer, resumed = (Trainer(load_corridor_spec(LEARNERS[learner])) for _ in range(2))
    trainer.train(24)
    resumed.restore(trainer.save())

    for _ in range(2):
        dialogues, steps = resumed.progress.dialogues, resumed.progress.steps
        expected = {"dqn": dialogues // 2, "enac": dialogues // 16}.get(learner, steps)
        assert getattr(resumed.components.policy, "update_count", None) == expected
        resumed.train(10)


@pytest.mark.parametrize(
    ("learner", "overrides", "message"),
    [
        ("dqn", {"policy.warm_up": 2560}, "policy.warm_up is 2,560 turns"),
        ("dqn", {"policy.updates_per_dialogue": 0.01}, "policy.updates_per_dialogue is 0.01"),
        ("enac", {"policy.batch_size": 80}, "policy.batch_size is 80 dialogues"),
        ("gp-sarsa", {"policy.threshold": 2}, "policy.threshold is 2"),
        ("q-table", {"run.train_dialogues": 0}, "run.train_dialogues is 0"),
    ],
)
def test_run_without_updates_names_the_option(learner, overrides, message, tmp_path):
    result = dlx.run(load_corridor_spec(LEARNERS[learner] | SHORT_RUN | overrides), out=tmp_path)

    assert json.loads((tmp_path / "summary.json").read_text()).get("updates") == 0
    assert message in (result.no_update_reason or "")


@pytest.mark.parametrize(
    ("learner", "method", "key", "value"),
    [
        ("dqn", None, "policy.tested", "target"),
        ("dqn", None, "policy.precision", "float32"),
        ("dqn", None, "policy.head.kappa", 2),
        ("dqn", "quantile", "policy.head.kappa", 2),
        ("dqn", "categorical", "policy.head.high", 2),
        ("dqn", "noisy", "policy.linear.sigma", 2),
        ("dqn", "n-step", "policy.returns.steps", 2),
        ("enac", None, "policy.ridge", 2),
        ("gp-sarsa", None, "policy.exploration", 2),
        ("q-table", None, "policy.discount", 0.5),
    ],
)
def test_evaluation_rejects_a_training_option(learner, method, key, value, tmp_path):
    overrides = LEARNERS[learner] | METHOD_OVERRIDES.get(method, {}) | SHORT_RUN
    dlx.run(load_corridor_spec(overrides), out=tmp_path)

    with pytest.raises(dlx.SpecError, match=f"{key}: applies only to training"):
        dlx.evaluate(tmp_path, {key: value}, plugins=[FakePlugins()])


def test_evaluation_accepts_device_and_cvar_but_not_hangup_penalty(tmp_path):
    dlx.run(RISK_AVERSE, SHORT_RUN, out=tmp_path)

    trained = dlx.load_policy(tmp_path, {"policy.device": "cuda", "policy.head.cvar": 0.05})

    assert trained.policy.head.score_weights.tolist() == [1] + [0] * 19
    with pytest.raises(dlx.SpecError, match="hangup_penalty: applies only to training"):
        dlx.evaluate(tmp_path, {"simulator.hangup_penalty": 5})


@pytest.mark.parametrize("name", ["shared", "value", "advantage"])
def test_dueling_rejects_layer_sizes_beside_inner(name):
    network = {"use": "dueling", "inner": {"use": "mlp"}, name: [8]}

    with pytest.raises(dlx.SpecError, match=rf"network\.{name}: has no effect when .*inner is set"):
        load_small_spec(overrides={"policy.network": network})


def test_stored_dueling_run_with_layer_sizes_beside_inner_opens(tmp_path):
    network = {"use": "dueling", "inner": {"use": "mlp", "hidden": [4]}}
    result = dlx.run(load_small_spec([], SHORT_RUN | {"policy.network": network}), out=tmp_path)
    spec_file = tmp_path / "spec.toml"
    spec_file.write_text(spec_file.read_text().replace('"dueling"', '"dueling"\nshared = [256]'))

    assert dlx.evaluate(tmp_path, plugins=[FakePlugins()]).test == result.test


@pytest.mark.parametrize(
    ("base", "change", "is_equal"),
    [
        ({}, {"simulator.mean_tolerance": 5}, True),
        ({"simulator.hangup": "poisson"}, {"simulator.p_spread": 0.5}, True),
        ({"simulator.p": 0.1}, {"simulator.p_spread": 0.5}, True),
        ({"simulator.p_spread": 0}, {"simulator.user": 3}, True),
        ({}, {"simulator.p_spread": 0.5}, False),
        ({"simulator.hangup": "poisson"}, {"simulator.mean_tolerance": 5}, False),
        ({}, {"policy.early_dialogues": 7}, True),
        ({"policy.early_updates": 1}, {"policy.early_dialogues": 7}, False),
        ({"policy.target_period": 1}, {"policy.tested": "target"}, True),
        ({}, {"policy.tested": "target"}, False),
    ],
)
def test_identity_ignores_exactly_the_options_without_effect(base, change, is_equal):
    old, new = (
        dlx.compute_identity(dlx.load_spec(RISK_AVERSE, base | each), {}) for each in ({}, change)
    )

    assert (old == new) == is_equal


def test_start_from_rejects_slotfill_features_of_equal_count_and_other_meaning(tmp_path):
    dlx.run(RISK_AVERSE, SHORT_RUN | {"encoder.keypad_requests": 2}, out=tmp_path)
    start_from = {"policy.start_from": tmp_path}

    Trainer(
        dlx.load_spec(RISK_AVERSE, start_from | {"encoder.keypad_requests": 2, "simulator.p": 1})
    )
    for overrides in ({"encoder.bins": 3}, {"simulator.slots": 7}):
        with pytest.raises(dlx.InputError, match=r"policy\.start_from: .*does not fit this task"):
            Trainer(dlx.load_spec(RISK_AVERSE, start_from | overrides))


def test_start_from_rejects_a_stand_in_for_the_real_domain(real_domains, tmp_path):
    dlx.run(RAINBOW, TINY_RAINBOW_OVERRIDES | SHORT_RUN, out=tmp_path)
    overrides = {"policy.start_from": tmp_path, "simulator.data": real_domains}

    with pytest.raises(dlx.InputError, match=r"policy\.start_from: .*does not fit this task"):
        Trainer(dlx.load_spec(RAINBOW, TINY_RAINBOW_OVERRIDES | overrides))
