"""Rankings, validation and component metrics, task mixtures and the Python API."""

import csv
import json

import pytest
from report.factories import make_trial, write_run, write_sweep
from report.queries import query_report

import dlx
import dlx_report
from dlx.storage import RunDirectory
from dlx_report import plots

MIXTURE_SETTINGS = "tasks = [{ level = 1 }, { level = 2 }]\n"


def update_rows(directory, *updates):
    """Merge one of `updates` into each row of the run's metrics, and update its summary."""
    run = RunDirectory(str(directory))
    rows = [row | update for row, update in zip(run.read_metrics(), updates, strict=True)]
    run.metrics_file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    run.summary_file.write_text(json.dumps({"test": rows[-1]["test"]}))


def write_rate_sweep(directory, rewards):
    trials = [
        make_trial("a", None, 1, reward) | {"axes": {"policy.rate": rate}}
        for rate, reward in enumerate(rewards)
    ]
    return write_sweep(directory, trials)


def get_ranks(report):
    return [(each.axes["policy.rate"], each.rank) for each in report.estimates if each.rank]


def test_variants_of_an_agent_axis_are_ranked_and_ties_share_a_rank(tmp_path):
    write_rate_sweep(tmp_path, [3, 9, 5, 9])

    assert get_ranks(dlx_report.build_report(tmp_path)) == [("1", 1), ("3", 1), ("2", 3), ("0", 4)]
    text, select_values = query_report(tmp_path)
    assert "3 a policy.rate=2 1 100 5.00" in text
    assert select_values("mean", rank="4") == {"a policy.rate=0": 3}
    assert select_values("difference", baseline="a policy.rate=0").expected["a policy.rate=2"] == 2


def test_variants_without_an_agent_axis_keep_their_order(tmp_path):
    write_sweep(tmp_path, [make_trial("a", "cr", 1, 1), make_trial("b", "cr", 1, 2)])

    estimates = dlx_report.build_report(tmp_path).estimates

    assert [(each.variant, each.rank) for each in estimates[:2]] == [("a", None), ("b", None)]


def test_first_reward_or_success_metric_determines_the_rank(tmp_path):
    write_rate_sweep(tmp_path, [9, 3])
    for index in range(2):
        update_rows(tmp_path / f"cells/{index}", {"validation": {"reward": index}})

    report = dlx_report.build_report(tmp_path, metrics=["turns", "validation.reward", "reward"])

    assert get_ranks(report) == [("1", 1), ("0", 2)]


def test_validation_score_is_that_of_the_selected_policy(tmp_path):
    update_rows(
        write_run(tmp_path / "a", [1, 2, 2]),
        {"validation": {"reward": 4}, "selected_iteration": 1},
        {"validation": {"reward": 7}, "selected_iteration": 2},
        {"validation": {"reward": 5}, "selected_iteration": 2},
    )

    for step, expected in [(None, 7), (100, 4)]:
        report = dlx_report.build_report(tmp_path, metrics=["validation.reward"], step=step)
        assert report.estimates[0].value == expected
    curve = report.sections[0].comparison.estimate_curve("a", ((),), "validation.reward")
    assert curve.estimate.value.tolist() == [4, 7, 5]


def test_component_metrics_are_plotted_by_default_and_tabulated_on_request(tmp_path):
    update_rows(
        write_run(tmp_path / "a", [1, 2]),
        {"updates": 10, "recorded": {"policy/loss": None}, "validation": {"reward": 1}},
        {"updates": 30, "recorded": {"policy/loss": 0.25}, "validation": {"reward": 2}},
    )

    report = dlx_report.build_report(tmp_path)
    requested = dlx_report.build_report(tmp_path, metrics=["recorded.policy/loss", "updates"])

    assert {each.metric for each in report.estimates} == {"reward", "success", "turns"}
    [[_, plot]] = plots.draw_plots(report)
    assert plot.name == "diagnostics"
    assert all(
        title in plot.svg for title in (b">policy/loss<", b">updates<", b">validation reward<")
    )
    assert {each.metric: each.value for each in requested.estimates} == {
        "recorded.policy/loss": 0.25,
        "updates": 30,
    }


def test_plot_does_not_magnify_the_rounding_error_of_a_constant(tmp_path):
    rows = [{"recorded": {"selector/epsilon": value}} for value in (0.1, 0.1 + 1e-15)]
    update_rows(write_run(tmp_path / "a", [1, 2]), *rows)

    report = dlx_report.build_report(tmp_path, metrics=["recorded.selector/epsilon"])

    [[plot]] = plots.draw_plots(report)
    assert b">0.100<" in plot.svg


@pytest.mark.parametrize("update", [{"recorded": {"policy/loss": "x"}}, {"validation": 3}])
def test_non_numeric_metric_is_reported_as_corruption(tmp_path, update):
    update_rows(write_run(tmp_path / "a", [1]), update)

    with pytest.raises(dlx.InputError, match=r"metrics\.jsonl is corrupt: line 1"):
        dlx_report.build_report(tmp_path)


def test_mixture_has_one_row_per_task_and_an_equally_weighted_mean(tmp_path):
    for seed in (1, 2):
        directory = write_run(tmp_path / f"a-seed{seed}", [0], seed=seed)
        spec_file = directory / "spec.toml"
        spec_file.write_text(MIXTURE_SETTINGS + spec_file.read_text())
        test = {"reward": 100, "reward@level=1": seed, "reward@level=2": 10 * seed}
        update_rows(directory, {"test": test, "updates": 0})

    text, select_values = query_report(tmp_path)

    assert select_values("task mean", "task") == {"level=1": 1.5, "level=2": 15}
    assert select_values("mean", seed_values="[5.5, 11.0]") == {"a": 8.25}
    assert "2 runs, each at" in text
    assert "2 runs made 0 updates" in text
    assert "@" not in text
    assert query_report(tmp_path, metrics=["updates"])[1]("mean", measure="updates") == {"a": 0}


def test_api_accepts_string_paths_and_returns_the_estimates_of_the_csv_file(tmp_path):
    sweep = write_sweep(tmp_path / "sweep", [make_trial("a", "cr", n, n) for n in (1, 2, 6)])
    (tmp_path / "paper.csv").write_text("variant,reward,source\nb,7,X\n")

    report = dlx_report.build_report(
        str(sweep), metrics=["reward"], published_file=str(tmp_path / "paper.csv")
    )
    html_file = dlx_report.write_report(report, str(tmp_path / "out"))

    mean, published, *_ = report.estimates
    assert (mean.statistic, mean.variant, mean.axes) == ("mean", "a", {"simulator.domain": "cr"})
    assert (mean.value, mean.seed_count, mean.seed_values) == (pytest.approx(3), 3, (1, 2, 6))
    assert mean.low < 1 < 6 < mean.high
    assert (published.value, published.citation, published.low) == (7, "X", None)
    assert html_file == tmp_path / "out/report.html"
    with (tmp_path / "out/report/estimates.csv").open(encoding="utf-8-sig") as file:
        values = [float(row["value"]) for row in csv.DictReader(file)]
    assert values == [each.value for each in report.estimates]


def test_empty_directory_list_is_rejected():
    with pytest.raises(dlx.InputError, match="directories is empty"):
        dlx_report.build_report([])


def test_run_directory_reads_an_edited_spec_and_returns_independent_tables(tmp_path):
    run = RunDirectory(write_run(tmp_path, [1], seed=1))
    run.read_spec_table()["run"]["seed"] = 5
    assert run.read_spec_table()["run"]["seed"] == 1

    write_run(tmp_path, [1], seed=2)

    assert run.read_spec_table()["run"]["seed"] == 2
