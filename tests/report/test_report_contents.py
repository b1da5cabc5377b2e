"""The estimates, warnings and errors of reports on sweeps, runs and published results."""

import shutil

import pytest
from report.factories import (
    GENERATED_PROVENANCE,
    REAL_PROVENANCE,
    make_trial,
    write_run,
    write_sweep,
)
from report.queries import query_report

import dlx
from dlx_report.builder import build_report
from support import invoke_cli, load_corridor_spec


@pytest.fixture
def sweep(tmp_path):
    """Write a sweep whose final mean rewards are 11 and 5 for `a`, and 10 and 2 for `b`.

    Rewards in the first iteration are 4 lower.
    """
    final_means = {("a", "cr"): 11, ("a", "lap"): 5, ("b", "cr"): 10, ("b", "lap"): 2}
    trials = [
        make_trial(variant, domain, seed, final_mean + offset - 4, final_mean + offset)
        for (variant, domain), final_mean in final_means.items()
        for seed, offset in enumerate([-1, 1])
    ]
    return write_sweep(tmp_path, [*trials, make_trial("rules", "cr", 0, 9, step=0)])


def test_means_and_differences_use_only_shared_tasks(sweep):
    text, select_values = query_report(sweep)

    assert select_values("mean", tasks="2") == {"a": 8, "b": 6}
    assert select_values("mean", tasks="1") == {"a": 11, "b": 10, "rules": 9}
    assert select_values("difference") == {"b": -2, "rules": -1}  # Seed 0 of `a` scored 10.
    assert "a 2 200 8.00 {7.00, 9.00} 8.00" in text
    assert "An interval requires 3 seeds on each task" in text


def test_baseline_and_step_options_select_the_comparison(sweep):
    _, select_values = query_report(sweep, baseline="b", step=100)

    assert select_values("mean", tasks="1") == {"a": 7, "b": 6, "rules": 9}
    assert select_values("difference") == {"a": 2, "rules": 4}


def test_training_metric_is_averaged_up_to_the_step(sweep):
    for step, expected in [(None, {"a": 5, "b": 3}), (100, {"a": 3, "b": 1})]:
        _, select_values = query_report(sweep, metrics=["train.reward"], step=step)
        assert select_values("mean", measure="train.reward", tasks="2") == expected


def test_curve_has_one_point_per_test_and_step_zero_without_training(sweep):
    comparison = build_report([sweep]).sections[0].comparison

    steps, estimate = comparison.estimate_curve("a", comparison.tasks, "reward")

    assert (steps, estimate.value.tolist()) == ([100, 200], [4, 8])
    assert comparison.estimate_curve("rules", (("cr",),), "reward").steps == [0]
    assert comparison.estimate_curve("rules", (("cr",),), "train.reward") is None
    assert comparison.estimate_curve("rules", comparison.tasks, "reward") is None


def test_runs_without_a_test_at_the_step_are_excluded(tmp_path):
    write_sweep(tmp_path, [make_trial("a", None, 1, 1, 2), make_trial("b", None, 1, 3, step=200)])

    text, select_values = query_report(tmp_path, step=100)

    assert select_values("mean") == {"a": 1}
    assert "Excluded: 1 run with no test after 100 dialogues (b)." in text


def test_missing_trials_are_counted_and_not_loaded(tmp_path):
    trials = [
        make_trial("a", None, 1, 5),
        make_trial("a", None, 2, 99, is_done=False),
        make_trial("b", None, 1, 99),
    ]
    shutil.rmtree(write_sweep(tmp_path, trials) / "cells/2")

    text, select_values = query_report(tmp_path)

    assert select_values("mean") == {"a": 5}
    assert "Missing: 2 of 3 trials (1 of a; 1 of b)." in text


@pytest.mark.parametrize(
    ("provenance", "column", "expected"),
    [
        (GENERATED_PROVENANCE, "data", {"real": 2, "generated": 8}),
        (REAL_PROVENANCE | {"rules": "2"}, "rules", {"1": 2, "2": 8}),
    ],
)
def test_runs_with_different_data_kind_or_rules_are_averaged_separately(
    tmp_path, provenance, column, expected
):
    write_sweep(
        tmp_path, [make_trial("a", "cr", 1, 2), make_trial("a", "cr", 2, 8, provenance=provenance)]
    )

    _, select_values = query_report(tmp_path)

    assert select_values("mean", column) == expected


def test_runs_that_differ_only_in_seed_form_one_variant(tmp_path):
    rewards = [
        dlx.run(load_corridor_spec({"run.seed": n}), out=tmp_path / f"walk-seed{n}").test["reward"]
        for n in (1, 2)
    ]

    _, select_values = query_report(tmp_path)

    assert select_values("mean", seeds="2") == {"walk": sum(rewards) / 2}


def test_standalone_runs_are_grouped_and_named_by_their_settings(tmp_path):
    for index, (domain, rate) in enumerate([("cr", 1), ("lap", 1), ("cr", 2), ("lap", 2)]):
        settings = {"simulator.domain": domain, "policy.rate": rate}
        write_run(tmp_path / str(index), [index], settings=settings)
    shutil.copytree(tmp_path / "0", tmp_path / "copy")
    (write_run(tmp_path / "unfinished", [99], seed=2) / "summary.json").unlink()

    text, select_values = query_report(tmp_path, tmp_path / "1")

    assert select_values("mean", tasks="2") == {"dqn policy.rate=1": 0.5, "dqn policy.rate=2": 2.5}
    assert "Excluded: 1 unfinished run" in text
    assert "Excluded: 1 run with a duplicate spec and seed" in text


def test_runs_with_different_data_hashes_are_separate_tasks(tmp_path):
    write_run(tmp_path / "1", [1], seed=1)
    write_run(tmp_path / "2", [3], seed=2, provenance=REAL_PROVENANCE | {"hash": "cc"})

    _, select_values = query_report(tmp_path)

    assert select_values("task mean", "data hash") == {"aa": 1, "cc": 3}


PLAIN_CSV = "variant,simulator.domain,reward,success,source\n"
PLAIN_CSV += "a,cr,12.5,0.9,Müller\na,lap,3.5,,Müller\na,sfr,0,0,Müller\n"
EXCEL_CSV = "sep=;\r\n\r\nSource; Domain ;VARIANT;Reward;Success;\r\n"
EXCEL_CSV += "Müller;CR;a;12,5;90%;\r\n;;;;;\r\nMüller;Lap;A;3,5\r\nMüller;sfr;a;0;0;\r\n"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN_CSV.encode(),
        PLAIN_CSV.replace(",", "\t").encode("utf-16"),
        EXCEL_CSV.encode("utf-8-sig"),
        EXCEL_CSV.encode("cp1252"),
        f"Results, by variant and domain\n{EXCEL_CSV}".encode(),
        f"```csv\n{PLAIN_CSV}```\n".replace(",,", ",n/a,").encode(),
        PLAIN_CSV.replace("cr,12.5", "\uff43\uff52,\uff11\uff12\uff0e\uff15").encode(),
    ],
    ids=["utf-8", "utf-16-tabs", "utf-8-bom", "cp1252", "title", "fenced", "full-width"],
)
def test_published_results_are_parsed_in_each_encoding_and_dialect(sweep, content):
    (sweep / "published.csv").write_bytes(content)

    text, select_values = query_report(sweep)

    assert select_values("mean", tasks="2") == {"a": 8, "b": 6, "a (published)": 8}
    assert select_values("mean", measure="success", published="Müller") == {"a (published)": 0.9}
    assert "a (published), 2 tasks: Müller." in text
    assert "Excluded: 1 published row with no matching task (line " in text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("citation", ["€10", "££", "Pérez ± 2"])
def test_short_non_ascii_citation_is_decoded_unchanged(sweep, citation, encoding):
    content = f"variant,domain,reward,source\na,cr,1,{citation}\n"
    (sweep / "published.csv").write_text(content, encoding=encoding)

    _, select_values = query_report(sweep)

    assert select_values("task mean", published=citation) == {"a (published)": 1}


def test_binary_published_file_exits_with_error_message(sweep):
    (sweep / "published.csv").write_bytes(b"PK\x03\x04" + bytes(range(256)))

    result = invoke_cli("report", sweep)

    assert result.exit_code == 2
    assert "Pass a UTF-8 CSV file" in result.output


def test_published_rows_are_matched_against_constant_settings(tmp_path):
    write_run(tmp_path, [1], settings={"simulator.domain": "lap"}, provenance=GENERATED_PROVENANCE)
    (tmp_path / "published.csv").write_text(PLAIN_CSV, encoding="utf-8")

    text, select_values = query_report(tmp_path)

    assert select_values("mean", published="Müller") == {"a (published)": 3.5}
    assert "use generated data, so they are not directly comparable" in text


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("published.csv", "", "is empty"),
        ("published.csv", "variant,reward,source\n", 'no column "simulator.domain"'),
        ("published.csv", PLAIN_CSV.replace("0.9", "90"), "line 2: success is 90. Use 0 to 1"),
        ("published.csv", PLAIN_CSV.replace("3.5", "high"), 'line 3: reward is "high"'),
        (
            "published.csv",
            PLAIN_CSV + "a,cr,1,1,X\n",
            'line 5 repeats the variant "a" and the task of line 2',
        ),
        ("published.csv", PLAIN_CSV + "b,cr,1,1\n", "line 5 has no source"),
        (
            "published.csv",
            PLAIN_CSV + "b,cr,1,1,X, 2019\n",
            "line 5 has 6 cells, but the header has 5",
        ),
        ("sweep.json", "[]", "sweep.json is corrupt"),
        ("sweep.json", '{"format": 2}', "Upgrade dlx"),
        ("cells/0/metrics.jsonl", '{"dialogues": 1}', "metrics.jsonl is corrupt: line 1"),
        ("cells/0/metrics.jsonl", "", "it has 0 rows for 2 iterations"),
        ("report", "a file", "Choose another --out"),
    ],
    ids=range(12),
)
def test_invalid_file_exits_with_error_message(sweep, file_name, content, message):
    (sweep / file_name).write_text(content, encoding="utf-8")

    result = invoke_cli("report", sweep)

    assert result.exit_code == 2
    assert message in result.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([".", "--baseline", "rulez"], 'Did you mean "rules"?'),
        ([".", "--measure", "train.sucess"], 'Did you mean "train.success"?'),
        ([".", "--at", "150"], "Choose one such as 100, 200."),
        ([".", "--published", "missing.csv"], "cannot read missing.csv"),
        (["cells/0", "cells/1"], "with --out"),
        ([".", "cells/1", "--out", "x"], "is a sweep. Pass it as the only directory"),
        (["missing"], "is not a directory"),
        (["empty"], "no finished run"),
    ],
)
def test_invalid_argument_exits_with_error_message(sweep, monkeypatch, arguments, message):
    monkeypatch.chdir(sweep)
    (sweep / "empty").mkdir()

    result = invoke_cli("report", *arguments)

    assert result.exit_code == 2
    assert message in result.output


def test_published_file_over_the_size_limit_is_rejected(sweep):
    (sweep / "published.csv").write_bytes(b"\n" * 10_000_001)

    assert "is over 10,000,000 bytes" in invoke_cli("report", sweep).output
