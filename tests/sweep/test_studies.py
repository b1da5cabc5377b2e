"""Sweeps over hyperparameters, the columns of their results, and evaluation on the 18 tasks."""

import contextlib

import pytest
from sweep.helpers import read_result_labels, read_result_rows

import dlx
import dlx_report
import dlx_sweep
from dlx.storage import RunDirectory, SweepManifest
from support import SPECS, invoke_cli

pytestmark = pytest.mark.usefixtures("in_process_sweep_worker")

STUDY_SPEC = """
simulator = { use = "slotfill", user = 1 }
encoder = "slot-scores"
policy = "q-table"
selector = "epsilon-greedy"
run = { iterations = 2, train_dialogues = 20, test_dialogues = 10, validation_dialogues = 10 }

[sweep.variants]
default = {}
tuned = { axes = { "policy.step_size" = [0.125, 0.5] } }
random = { set = { "policy.use" = "random" } }
"""


@pytest.fixture
def study(tmp_path):
    """Run `STUDY_SPEC` with string paths, and return a function that repeats it."""
    (tmp_path / "study.toml").write_text(STUDY_SPEC)

    def run_study(overrides=None):
        spec, output_directory = str(tmp_path / "study.toml"), str(tmp_path / "out")
        return dlx_sweep.run(spec, overrides, out=output_directory, jobs=1)

    assert run_study().completed_count == 4
    return run_study


def test_axis_of_one_variant_applies_only_to_it_and_is_ranked(study, tmp_path):
    SweepManifest.read(str(tmp_path / "out"))
    assert study().skipped_count == 4
    (tmp_path / "out/sweep.json").write_text("corrupt")
    assert study({"sweep.variants.tuned.axes.policy.step_size": [0.25]}).completed_count == 1

    assert sorted(read_result_labels(tmp_path / "out", "variant", "policy.step_size")) == [
        ("default", ""),
        ("random", ""),
        *(("tuned", value) for value in ("0.125", "0.25", "0.5")),
    ]
    ranked = [each for each in dlx_report.build_report(tmp_path / "out").estimates if each.rank]
    assert len(ranked) == 5
    assert [each.value for each in ranked] == sorted((each.value for each in ranked), reverse=True)
    with pytest.raises(dlx.InputError, match="different settings, such as default seed=0"):
        study({"sweep.variants.default.set.policy.step_size": 0.75})


def test_results_have_validation_recorded_and_update_columns(study, tmp_path):
    expected_rows = RunDirectory(f"{tmp_path}/out/cells/default/seed-0").read_metrics()

    rows = read_result_rows(tmp_path / "out")

    for row, expected in zip(rows[:2], expected_rows, strict=True):
        assert float(row["validation_reward"]) == expected["validation"]["reward"]
        assert float(row["recorded_selector/epsilon"]) == expected["recorded"]["selector/epsilon"]
        assert int(row["selected_iteration"]) == expected["selected_iteration"]
        assert int(row["updates"]) == expected["updates"] > 0
    assert (rows[-1]["variant"], rows[-1]["updates"]) == ("random", "")


def test_documented_command_evaluates_a_run_on_other_tasks(tmp_path):
    overrides = {"run.iterations": 1, "run.train_dialogues": 4, "run.test_dialogues": 4}
    dlx.run(SPECS / "slotnet_lap.toml", overrides | {"run.seed": 1}, out=tmp_path / "agent")

    with contextlib.chdir(tmp_path):
        result = invoke_cli(
            *("sweep", "evaluate18", "--jobs", "1"),
            *("--set", 'sweep.variants.mine.set.policy={use="trained", run="agent"}'),
            *("--set", "sweep.seeds=1", "--set", "run.test_dialogues=4"),
        )

    assert result.exit_code == 0, result.output
    report = dlx_report.build_report(tmp_path / "runs/evaluate18", metrics=["reward"])
    rewards = {
        tuple(each.axes.values()): each.value
        for each in report.estimates
        if (each.statistic, each.variant) == ("task mean", "mine")
    }
    assert len(rewards) == 18
    expected = dlx.evaluate(
        tmp_path / "agent", {"simulator.domain": "cr", "simulator.environment": 6}
    )
    assert rewards["6", "cr"] == expected.test["reward"]
    assert (report.estimates[-1].statistic, report.estimates[-1].baseline) == (
        "difference",
        "handcrafted",
    )
