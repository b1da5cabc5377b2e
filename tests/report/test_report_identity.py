"""Runs are pooled and paired only by their identity, and corrupt runs are rejected."""

import json

import attrs
import pytest
from report.factories import REAL_PROVENANCE, make_trial, write_run, write_sweep
from report.queries import query_report

import dlx
from dlx.storage import RunDirectory
from support import SPECS, invoke_cli, load_corridor_spec

AGENDA_SETTINGS = {"simulator.use": "agenda", "simulator.domain": "cr", "simulator.environment": 3}
TINY_RUN_OVERRIDES = {"run.iterations": 1, "run.train_dialogues": 4, "run.test_dialogues": 4}


def make_agenda_trial(variant, reward, seed=1, **options):
    settings = AGENDA_SETTINGS | {f"simulator.{key}": value for key, value in options.items()}
    return make_trial(variant, None, seed, reward, settings=settings)


@pytest.mark.parametrize(
    ("options", "column", "expected"),
    [
        ([{"domain": "cr"}, {"domain": "lap"}], "simulator.domain", {"cr": 9, "lap": 3}),
        (
            [{"environment": 4, "early_bye": value} for value in (True, False)],
            "simulator.early_bye",
            {"true": 9, "false": 3},
        ),
    ],
)
def test_sweep_variants_on_different_tasks_are_not_paired(tmp_path, options, column, expected):
    trials = [make_agenda_trial("a", 9, **options[0]), make_agenda_trial("b", 3, **options[1])]

    text, select_values = query_report(write_sweep(tmp_path, trials))

    assert select_values("difference") == {}
    assert select_values("task mean", column) == expected
    assert "No task here is shared with a by: b." in text


def test_sweep_trials_on_different_data_are_separate_tasks(tmp_path):
    edited = REAL_PROVENANCE | {"hash": "cc"}
    trials = [make_trial("a", "cr", 1, 1), make_trial("a", "cr", 2, 3, provenance=edited)]

    _, select_values = query_report(write_sweep(tmp_path, trials))

    assert select_values("mean", tasks="1") == {}
    assert select_values("task mean", "data hash") == {"aa": 1, "cc": 3}


def test_option_without_effect_does_not_split_a_task(tmp_path):
    for name, reward, early_bye in [("a", 9, True), ("b", 3, False)]:
        settings = AGENDA_SETTINGS | {"policy.use": name}
        write_run(tmp_path / name, [reward], settings=settings | {"simulator.early_bye": early_bye})

    assert query_report(tmp_path)[1]("difference") == {"b": -6}


def test_axis_without_effect_does_not_count_a_run_twice(tmp_path):
    trials = [
        make_agenda_trial("a", reward)
        | {"axes": {"simulator.environment": environment, "simulator.early_bye": early_bye}}
        for environment, early_bye, reward in [(3, 1, 9), (3, 0, 9), (4, 1, 1), (4, 0, 2)]
    ]

    text, select_values = query_report(write_sweep(tmp_path, trials))

    assert select_values("mean", tasks="3") == {"a": 4}
    assert "Excluded: 1 run with a duplicate spec and seed (cells/1)." in text


def test_axis_over_an_agent_option_splits_variants_and_pairs_them(tmp_path):
    trials = [
        make_trial(variant, None, 1, offset + rate) | {"axes": {"policy.rate": rate}}
        for variant, offset in [("a", 0), ("b", 10)]
        for rate in (1, 2)
    ]
    write_sweep(tmp_path, trials)
    (tmp_path / "published.csv").write_text("variant,rate,reward,source\nc,1,7,X\nc,2,8,X\n")

    _, select_values = query_report(tmp_path, baseline="b")

    assert select_values("difference", baseline="b policy.rate=1") == {
        "a policy.rate=1": -10,
        "a policy.rate=2": -9,
        "b policy.rate=2": 1,
    }
    assert select_values("mean", "policy.rate", variant="a policy.rate=2") == {"2": 2}
    assert select_values("mean", published="X") == {
        "c policy.rate=1 (published)": 7,
        "c policy.rate=2 (published)": 8,
    }


def test_plugin_versions_are_not_pooled_in_a_sweep(tmp_path):
    trials = [make_trial("a", None, n, n, plugins={"double": f"0.{n}"}) for n in (1, 2)]

    _, select_values = query_report(write_sweep(tmp_path, trials))

    assert select_values("mean") == {"a double version=0.1": 1, "a double version=0.2": 2}


def test_plugin_versions_are_not_pooled_outside_a_sweep(tmp_path):
    for seed, version in enumerate(["0.1", "0.1+all", "0.2"]):
        write_run(tmp_path / f"a-seed{seed}", [seed], seed=seed, plugins={"double": version})

    _, select_values = query_report(tmp_path)

    assert select_values("mean") == {"dqn double version=0.1": 0.5, "dqn double version=0.2": 2}


def test_different_transfer_sources_at_one_path_are_not_pooled(tmp_path):
    source = tmp_path / "source"
    for seed in (1, 2):
        overrides = {"run.seed": seed, **TINY_RUN_OVERRIDES}
        dlx.run(dlx.load_spec(SPECS / "safe_on.toml", overrides), out=source)
        overrides["selector.source"] = {"use": "trained", "run": str(source)}
        dlx.run(
            dlx.load_spec(SPECS / "safe_on.toml", overrides), out=tmp_path / f"runs/a-seed{seed}"
        )
        source.rename(tmp_path / f"source-{seed}")

    text, select_values = query_report(tmp_path / "runs")

    assert select_values("mean", seeds="2") == {}
    assert "selector.source.run=content " in text


def test_runs_with_ambiguous_directories_are_named_after_their_spec_files(tmp_path):
    for index, name in enumerate(["slow", "slow", "fast"]):
        spec = load_corridor_spec({"run.seed": index, "run.train_dialogues": ord(name[0])})
        dlx.run(attrs.evolve(spec, name=name), out=tmp_path / str(index))

    assert query_report(tmp_path)[1]("mean").expected.keys() == {"slow", "fast"}


def test_task_mixtures_are_separate_tasks(tmp_path):
    for index, environments in enumerate([(1, 3), (1, 5)]):
        tasks = [{"environment": environment} for environment in environments]
        overrides = TINY_RUN_OVERRIDES | {
            "tasks": tasks,
            "simulator.domain": "cr",
            "run.test_dialogues": 20,
        }
        dlx.run(
            dlx.load_spec(SPECS / "slotnet_lap.toml", overrides), out=tmp_path / f"a-seed{index}"
        )

    text, select_values = query_report(tmp_path)

    # Each of the two mixtures has its own environment 1.
    assert select_values("mean", tasks="4").expected.keys() == {"a"}
    assert "success (%)" in text


def test_run_without_updates_is_reported(tmp_path):
    metrics_file = RunDirectory(write_run(tmp_path / "a", [1])).metrics_file
    metrics_file.write_text(json.dumps(json.loads(metrics_file.read_text()) | {"updates": 0}))

    assert "Untrained: 1 run made 0 updates (a)." in query_report(tmp_path)[0]


def test_run_with_a_non_finite_metric_is_named(tmp_path):
    write_sweep(tmp_path, [make_trial("a", None, 1, 5), make_trial("a", None, 2, float("nan"))])

    text, select_values = query_report(tmp_path)

    assert select_values("mean", seeds="1") == {"a": 5}
    assert "Excluded from reward: 1 run with no finite value (cells/1)." in text


def replace_text(old, new):
    return lambda text: text.replace(old, new)


@pytest.mark.parametrize("is_sweep", [True, False])
@pytest.mark.parametrize(
    ("file_name", "edit_text"),
    [
        ("metrics.jsonl", lambda text: text.splitlines()[0]),
        ("metrics.jsonl", lambda text: text[:-20]),
        ("metrics.jsonl", lambda text: ""),
        ("metrics.jsonl", lambda text: text + '{"x": 1}\n'),
        ("metrics.jsonl", lambda text: "[]\n[]\n"),
        ("metrics.jsonl", replace_text('"reward": 7', '"reward": 8')),
        ("metrics.jsonl", replace_text('"reward": 4', '"reward": "4"')),
        ("summary.json", lambda text: ""),
        ("run.json", replace_text(json.dumps(REAL_PROVENANCE), "[]")),
        ("run.json", replace_text('"real files"', "1")),
        ("run.json", replace_text('"plugins": {}', '"plugins": null')),
        ("spec.toml", replace_text("seed = 2", 'seed = "two"')),
        ("spec.toml", replace_text("[simulator]", "simulator = 1\n[other]")),
    ],
)
def test_corrupt_run_is_named_and_no_report_is_written(tmp_path, is_sweep, file_name, edit_text):
    write_sweep(tmp_path, [make_trial("a", None, seed, 4, 7) for seed in (1, 2)])
    path = tmp_path / "cells/1" / file_name
    path.write_text(edit_text(path.read_text()))

    result = invoke_cli("report", tmp_path if is_sweep else tmp_path / "cells")

    assert result.exit_code == 2
    assert f"{path} is corrupt" in result.output
    assert not list(tmp_path.rglob("report*"))


@pytest.mark.parametrize("is_sweep", [True, False])
def test_report_files_hold_no_absolute_path(tmp_path, is_sweep):
    root = tmp_path / "private"
    paths = [f"{root}/a/camp", f"{root}/b/camp", r"C:\private\shop", "../../private/inn"]
    trials = [
        make_trial("a", path, 1, index, settings={"policy.files": [f"{root}/{index}/x"]})
        for index, path in enumerate([*paths, paths[0], paths[0]])
    ]
    trials[5] = trials[0]
    write_sweep(root / "runs", trials)
    (root / "runs/cells/4/summary.json").unlink()
    directory = root / "runs" if is_sweep else root / "runs/cells"

    invoke_cli("report", directory, "--measure", "reward", "--out", tmp_path / "out")

    contents = [path.read_bytes() for path in (tmp_path / "out").rglob("*.*")]
    assert len(contents) > 5
    assert not any(b"private" in content for content in contents)
    assert len(query_report(directory)[1]("task mean").expected) == 4
