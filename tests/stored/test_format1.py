"""Format-1 runs, a sweep, a domain and a conversation. Never regenerate these fixtures."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from stored.recorded_metrics import is_recorded_platform

import dlx
import dlx_chat
import dlx_sweep
from support import invoke_cli

FORMAT_1 = Path(__file__).parent / "format1"


def test_domain_loads_with_unchanged_hash_and_bins():
    shown = json.loads(invoke_cli("domain", "show", FORMAT_1 / "domain", "--json").stdout)

    assert (shown["entities"], shown["hash"]) == (40, "bc315f944ada")
    assert shown["slots"]["price"] == ["under 20", "20 to 30", "30 to 50", "50 or more"]


def test_run_evaluates_to_its_stored_reward():
    stored = json.loads((FORMAT_1 / "run/summary.json").read_text())["test"]

    # Another CPU may round a near tie the other way.
    assert dlx.evaluate(FORMAT_1 / "run").test["reward"] == pytest.approx(stored["reward"], abs=0.1)


def test_saved_conversation_restores_offered_entity():
    saved = json.loads((FORMAT_1 / "conversation.json").read_text())

    reply = dlx_chat.load(FORMAT_1 / "run").restore(saved).say("what is the phone number?")

    assert reply.text == "The phone number of Heron Reach is 01632 960118."


def read_metrics(file):
    rows = map(json.loads, file.read_text().splitlines())
    keys = ("iteration", "dialogues", "train", "test", "recorded")
    return [{key: row[key] for key in keys} for row in rows]


def remove_termination_reasons(resumed_rows):
    """Check and remove the five metrics that format 1 lacks."""
    for metrics in (row[stage] for row in resumed_rows for stage in ("train", "test")):
        reasons = [name for name in metrics if name.startswith(dlx.TERMINATION_PREFIX)]
        assert len(reasons) == 5
        assert sum(map(metrics.pop, reasons)) == pytest.approx(1)


def read_sweep_results(file):
    return [row | {"seconds": None} for row in csv.DictReader(file.read_text().splitlines())]


def test_interrupted_dqn_run_resumes_to_uninterrupted_result(tmp_path):
    run_directory = shutil.copytree(FORMAT_1 / "interrupted_run", tmp_path / "run")

    dlx.run(FORMAT_1 / "interrupted.toml", out=run_directory, resume=True)

    actual = read_metrics(run_directory / "metrics.jsonl")
    remove_termination_reasons(actual[1:])
    expected = read_metrics(FORMAT_1 / "interrupted_metrics.jsonl")
    assert [row["train"]["dialogues"] for row in actual] == [40, 40, 40]
    if is_recorded_platform():
        assert actual == expected
    else:  # Rounding differs, but 10 more updates cannot move the iteration's mean loss far.
        assert actual[1]["recorded"] == pytest.approx(expected[1]["recorded"], rel=0.1)


def test_interrupted_transfer_run_resumes_from_its_copy_of_the_source(tmp_path):
    run_directory = shutil.copytree(FORMAT_1 / "transfer_run", tmp_path / "run")

    dlx.run(FORMAT_1 / "transfer.toml", out=run_directory, resume=True)

    expected = read_metrics(FORMAT_1 / "transfer_metrics.jsonl")
    assert read_metrics(run_directory / "metrics.jsonl") == expected


def test_interrupted_table_run_resumes_without_exact_constraints_and_filters(tmp_path):
    run_directory = shutil.copytree(FORMAT_1 / "table_run", tmp_path / "run")

    dlx.run(FORMAT_1 / "table.toml", out=run_directory, resume=True)

    actual = read_metrics(run_directory / "metrics.jsonl")
    remove_termination_reasons(actual[1:])
    assert actual == read_metrics(FORMAT_1 / "table_metrics.jsonl")


@pytest.mark.usefixtures("in_process_sweep_worker")
def test_sweep_resumes_its_interrupted_trial_and_keeps_finished_trials(tmp_path):
    sweep_directory = shutil.copytree(FORMAT_1 / "sweep", tmp_path / "sweep")
    finished_metrics = "cells/explore/user-0_seed-1/metrics.jsonl"

    dlx_sweep.run(FORMAT_1 / "sweep.toml", out=sweep_directory, jobs=1)

    expected = read_sweep_results(FORMAT_1 / "sweep_results.csv")
    rows = read_sweep_results(sweep_directory / "results.csv")
    assert [{column: row[column] for column in expected[0]} for row in rows] == expected
    assert [*rows[0]] == [*expected[0], "recorded_selector/epsilon", "updates"]
    stored = (FORMAT_1 / "sweep" / finished_metrics).read_bytes()
    assert (sweep_directory / finished_metrics).read_bytes() == stored


def test_report_reads_sweep(tmp_path):
    assert invoke_cli("report", FORMAT_1 / "sweep", "--out", tmp_path).exit_code == 0
    assert "Missing: 1 of 8" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_report_reads_run(tmp_path):
    assert invoke_cli("report", FORMAT_1 / "run", "--out", tmp_path).exit_code == 0
    assert "campsites.csv" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("file", "line", "command"),
    [
        ("run/run.json", '"format": 1', ["eval"]),
        ("run/run.json", '"format": 1', ["chat"]),
        ("domain/domain.toml", "format = 1", ["domain", "show"]),
    ],
)
def test_newer_format_version_is_rejected(tmp_path, file, line, command):
    path = shutil.copytree(FORMAT_1, tmp_path / "copy") / file
    path.write_text(path.read_text().replace(line, line.replace("1", "7")))

    result = invoke_cli(*command, path.parent)

    assert result.exit_code == 2
    assert "has format 7, and this dlx reads format" in result.stderr


@pytest.mark.parametrize("corruption", ["deleted", "empty", "halved", "list"])
def test_corrupt_run_file_is_rejected_or_leaves_evaluation_unchanged(tmp_path, corruption):
    files = sorted(file for file in (FORMAT_1 / "run").rglob("*") if file.is_file())
    expected = invoke_cli("eval", FORMAT_1 / "run", "--dialogues", 20).stdout
    for number, file in enumerate(files):
        copy = shutil.copytree(FORMAT_1 / "run", tmp_path / str(number))
        target, content = copy / file.relative_to(FORMAT_1 / "run"), file.read_bytes()
        target.unlink()
        if corruption != "deleted":
            halved = content[: len(content) // 2]
            target.write_bytes({"empty": b"", "halved": halved, "list": b"[1]"}[corruption])

        result = invoke_cli("eval", copy, "--dialogues", 20)

        assert result.exit_code == 2 or result.stdout == expected, file.name
