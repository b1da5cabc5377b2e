"""Extending a run, keeping and selecting policies, and shipped specs by name."""

import json
import shutil

import pytest

import dlx
from dlx.storage import RunDirectory
from support import (
    RAINBOW,
    ROOT,
    TINY_RAINBOW_OVERRIDES,
    FakePlugins,
    format_set_flags,
    invoke_cli,
    load_corridor_spec,
    read_results,
)

CONSTANT_EPSILON = TINY_RAINBOW_OVERRIDES | {"selector.start": 0.2, "selector.end": 0.2}


def run_rainbow(output_directory, iterations, overrides=None):
    overrides = CONSTANT_EPSILON | {"run.iterations": iterations} | (overrides or {})
    return invoke_cli(
        "run", RAINBOW, *format_set_flags(overrides), "--out", output_directory, "--resume"
    )


def test_extension_with_training_state_equals_an_uninterrupted_run(tmp_path):
    run_rainbow(tmp_path / "reference", 3)
    run_rainbow(tmp_path / "run", 1, {"run.keep_training_state": True})

    output = run_rainbow(tmp_path / "run", 3).output

    assert "extended beyond iteration 1 from its training state" in output
    assert read_results(tmp_path / "run") == read_results(tmp_path / "reference")


def test_extension_from_weights_says_so_and_continues_the_counts(tmp_path):
    run_rainbow(tmp_path / "reference", 3)
    run_rainbow(tmp_path / "run", 1)
    (first_row,) = RunDirectory(tmp_path / "run").read_metrics()

    output = run_rainbow(tmp_path / "run", 3).output

    assert "extended beyond iteration 1 from its weights alone" in output
    rows = RunDirectory(tmp_path / "run").read_metrics()
    assert rows[0] == first_row
    assert [row["dialogues"] for row in rows] == [40, 80, 120]
    assert rows[2]["updates"] - rows[1]["updates"] == 20  # 0.5 per dialogue
    assert rows[0]["updates"] < rows[1]["updates"] <= rows[0]["updates"] + 20
    run, reference = (
        RunDirectory(tmp_path / name).read_identity() for name in ("run", "reference")
    )
    assert run.agent != reference.agent


def test_extension_from_weights_trains_on_new_users(tmp_path):
    overrides = {"policy.use": "handcrafted", "replay": False, "selector.use": "greedy"}
    overrides |= {"simulator.domain": "cr", "run.train_dialogues": 30, "run.test_dialogues": 5}
    expected = dlx.run(RAINBOW, overrides | {"run.iterations": 2}, out=tmp_path / "reference")
    dlx.run(RAINBOW, overrides | {"run.iterations": 1}, out=tmp_path / "run")

    actual = dlx.run(RAINBOW, overrides | {"run.iterations": 2}, out=tmp_path / "run", resume=True)

    assert actual.train == expected.train


def test_interrupted_extension_resumes_to_the_same_result(tmp_path):
    class InterruptingObserver(dlx.Observer):
        def on_iteration(self, iteration):
            raise KeyboardInterrupt

    longer = load_corridor_spec({"run.iterations": 6})
    dlx.run(load_corridor_spec(), out=tmp_path / "run")
    reference = shutil.copytree(tmp_path / "run", tmp_path / "reference")
    dlx.run(longer, out=reference, resume=True)
    with pytest.raises(KeyboardInterrupt):
        dlx.run(longer, out=tmp_path / "run", resume=True, observers=[InterruptingObserver()])
    assert not (tmp_path / "run/summary.json").exists()

    dlx.run(longer, out=tmp_path / "run", resume=True)

    assert read_results(tmp_path / "run") == read_results(reference)


def test_format_1_run_can_be_extended(tmp_path):
    run = shutil.copytree(ROOT / "tests/stored/format1/run", tmp_path / "run")

    result = dlx.run(run / "spec.toml", {"run.iterations": 3}, out=run, resume=True)

    assert result.train.dialogues == 900
    assert dlx.evaluate(run).test == result.test


def test_lowering_iterations_is_rejected(tmp_path):
    dlx.run(load_corridor_spec(), out=tmp_path)

    with pytest.raises(dlx.InputError, match=r"run\.iterations: was 3, is now 2"):
        dlx.run(load_corridor_spec({"run.iterations": 2}), out=tmp_path, resume=True)


def test_each_kept_policy_reproduces_its_iterations_test(tmp_path):
    run_rainbow(tmp_path, 3, {"run.keep_policies": True, "policy.learning_rate": 0.01})

    expected = [row["test"] for row in RunDirectory(tmp_path).read_metrics()]

    assert [dlx.evaluate(tmp_path, iteration=n).test.to_json() for n in (1, 2, 3)] == expected
    assert expected[0] != expected[2]
    assert "no policy of iteration 4" in invoke_cli("eval", tmp_path, "--iteration", 4).output


def test_run_keeps_the_policy_with_the_best_validation_reward(tmp_path):
    overrides = {"run.iterations": 8, "run.train_dialogues": 2, "run.validation_dialogues": 20}

    result = dlx.run(load_corridor_spec(overrides), out=tmp_path)

    rows = RunDirectory(tmp_path).read_metrics()
    rewards = [row["validation"]["reward"] for row in rows]
    assert 1 < result.selected_iteration == rewards.index(max(rewards)) + 1 < 8
    assert result.test["reward"] != max(rewards)  # The validation users are not the test's.
    trained = dlx.load_policy(tmp_path, plugins=[FakePlugins()])
    assert trained.progress.dialogues == 2 * result.selected_iteration
    assert dlx.evaluate(tmp_path, plugins=[FakePlugins()]).test == result.test
    assert len(list((tmp_path / "policies").iterdir())) == 1


def test_shipped_spec_is_found_by_name_from_any_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "child.toml").write_text('extends = "safe/source"\nrun.iterations = 1')

    assert invoke_cli("run", "safe_on", "--set", "run.iterations=1").exit_code == 0
    assert (
        json.loads((tmp_path / "runs/safe_on-seed0/run.json").read_text())["spec_name"] == "safe_on"
    )
    assert dlx.load_spec("child.toml").simulator.population
    assert 'the shipped spec "slotnet_lap"' in invoke_cli("run", "slotnet-lap").output


FORMAT_1_DOMAIN_RUN = ROOT / "tests/stored/format1/domain_sweep/cells/domain_sweep/seed-1"
FORMAT_1_DOMAIN_SPEC = {
    "simulator": {"use": "agenda", "domain": ROOT / "tests/stored/format1/domain"},
    "policy": "handcrafted",
    "selector": "greedy",
    "run": {"seed": 1, "iterations": 1, "train_dialogues": 0, "test_dialogues": 20},
}


def test_format_1_run_on_a_domain_directory_can_be_extended_twice(tmp_path):
    shutil.copytree(FORMAT_1_DOMAIN_RUN, tmp_path, dirs_exist_ok=True)

    for iterations in (2, 3):
        dlx.run(FORMAT_1_DOMAIN_SPEC, {"run.iterations": iterations}, out=tmp_path, resume=True)

    first, _, last = RunDirectory(tmp_path).read_metrics()
    assert last["test"].items() >= first["test"].items()


def test_resume_finds_a_format_1_run_among_the_default_directories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FORMAT_1_DOMAIN_RUN, tmp_path / "runs/run-seed1")
    dlx.run(FORMAT_1_DOMAIN_SPEC, {"simulator.environment": 6})

    assert dlx.run(FORMAT_1_DOMAIN_SPEC, resume=True).directory.name == "run-seed1"
