"""How a sweep treats the trials of earlier invocations."""

import json
import shutil

import pytest
from sweep.helpers import (
    read_manifest,
    read_result_labels,
    read_result_rows,
    read_trial_files,
    run_sweep,
)

import dlx
from support import ROOT, SPECS, format_set_flags, invoke_cli, spawn_python, wait_for_process

pytestmark = pytest.mark.usefixtures("in_process_sweep_worker")

SHORT_RUN = "run = { iterations = 2, train_dialogues = 10, test_dialogues = 10 }\n"
SAFE_ON = f"extends = '{SPECS / 'safe_on.toml'}'\n{SHORT_RUN}"
ONE_USER = f"{SAFE_ON}simulator.user = 0\n"
FORMAT_1 = ROOT / "tests/stored/format1"


def invoke_sweep(directory, text=None, *flags, name="study", expected_status=0):
    """Run the sweep `directory/name.toml` into `directory/out`, after writing `text` to it."""
    spec = directory / f"{name}.toml"
    if text:
        spec.write_text(text)
    result = invoke_cli("sweep", spec, "--out", directory / "out", "--jobs", 1, *flags)
    assert result.exit_code == expected_status, result.output
    return result.output


def format_transfer_sweep(source):
    return f"{ONE_USER}selector.source = {{ use = 'trained', run = '{source}' }}\nsweep.seeds = 1\n"


def train_source(directory, seed):
    shutil.rmtree(directory, ignore_errors=True)
    overrides = {"run.iterations": 1, "run.train_dialogues": 20, "run.seed": seed}
    dlx.run(SPECS / "safe_on.toml", overrides, out=directory)


@pytest.mark.parametrize(
    "flags",
    [["--set", "sweep.seeds=2"], ["--set", "run.seed=2"], ["--set", "policy.step_size=0.9"]],
)
def test_variant_does_not_mix_plugin_versions(flags, finished_spec, plugin_env_factory, tmp_path):
    spec, upgraded_env = finished_spec, plugin_env_factory("2.0")
    for directory in [*tmp_path.glob("out/cells/*/*seed-[23]")]:
        shutil.rmtree(directory)

    status, output = run_sweep(spec, upgraded_env, *flags)

    assert status == 2
    assert 'fake: was "1.0", is now "2.0"' in output
    assert run_sweep(spec, upgraded_env, *flags, "--replace")[0] == 0
    manifests = [json.loads(file.read_text()) for file in tmp_path.glob("out/cells/*/*/run.json")]
    assert {manifest["plugins"]["fake"] for manifest in manifests} == {"2.0"}


def test_variant_does_not_mix_transfer_sources_at_one_path(tmp_path):
    train_source(tmp_path / "source", seed=1)
    invoke_sweep(tmp_path, format_transfer_sweep("source"))
    train_source(tmp_path / "source", seed=2)

    output = invoke_sweep(tmp_path, None, "--set", "run.seed=2", expected_status=2)

    assert "selector.source.run: was" in output


@pytest.mark.parametrize("corruption", ["deleted", "empty", "halved"])
def test_trial_with_any_corrupt_file_is_run_again(corruption, tmp_path):
    names = ["metrics.jsonl", "summary.json", "run.json", "spec.toml", "checkpoint.safetensors"]
    names += [f"inputs/*/source/{name}" for name in ("checkpoint.safetensors", "spec.toml")]
    train_source(tmp_path / "source", seed=1)
    seed_flags = ["--set", f"sweep.seeds={len(names) + 1}"]
    invoke_sweep(tmp_path, format_transfer_sweep("source"), *seed_flags)
    expected_rows = read_result_rows(tmp_path / "out")
    for seed, name in enumerate(names, 1):
        (file,) = tmp_path.glob(f"out/cells/study/seed-{seed}/{name}")
        content = file.read_bytes()
        file.unlink()
        if corruption != "deleted":
            file.write_bytes(content[: len(content) // 2] if corruption == "halved" else b"")

    assert "7 trials run, 1 already done" in invoke_sweep(tmp_path, None, *seed_flags)
    assert read_result_rows(tmp_path / "out") == expected_rows
    assert "0 trials run, 8 already done" in invoke_sweep(tmp_path, None, *seed_flags)


def test_mixture_trial_with_corrupt_copy_of_a_domain_is_run_again(tmp_path):
    shutil.copytree(FORMAT_1 / "domain", tmp_path / "camp")
    text = f"extends = '{SPECS / 'slotnet_lap.toml'}'\n{SHORT_RUN}sweep.seeds = 2\n"
    invoke_sweep(tmp_path, f"{text}tasks = [{{ domain = 'cr' }}, {{ domain = 'camp' }}]")
    (file,) = tmp_path.glob("out/cells/study/seed-1/inputs/*/camp/table.csv")
    file.write_text("")

    assert "1 trials run, 1 already done" in invoke_sweep(tmp_path)


def test_trial_whose_metrics_lack_last_row_is_run_again(tmp_path):
    invoke_sweep(tmp_path, f"{ONE_USER}sweep.seeds = 2")
    expected_rows = read_result_rows(tmp_path / "out")
    file = tmp_path / "out/cells/study/seed-1/metrics.jsonl"
    file.write_text(file.read_text().splitlines(keepends=True)[0])

    assert "1 trials run, 1 already done" in invoke_sweep(tmp_path)
    assert read_result_rows(tmp_path / "out") == expected_rows


def test_interrupted_trial_with_corrupt_checkpoint_starts_again(tmp_path):
    shutil.copytree(FORMAT_1 / "sweep", tmp_path / "out")
    (tmp_path / "out/cells/greedy/user-1_seed-2/checkpoint.safetensors").write_bytes(b"x")

    output = invoke_sweep(tmp_path, (FORMAT_1 / "sweep.toml").read_text(), name="sweep")

    assert "1 trials run, 7 already done" in output


def test_simulator_whose_provenance_depends_on_seed_gives_every_trial(tmp_path):
    assert "3 trials run" in invoke_sweep(tmp_path, f"{SAFE_ON}sweep.seeds = 3")
    assert "0 trials run, 3 already done" in invoke_sweep(tmp_path)
    assert "0 trials run, 1 already done" in invoke_sweep(tmp_path, None, "--set", "run.seed=3")


def test_simulator_whose_data_hash_depends_on_seed_gives_every_trial(
    spec_factory, plugin_env_factory
):
    source = """data_hash: str = ""
    def build(self, context):
        provenance = {"data": "generated", "hash": str(context.run.seed)}
        return type("Seeded", (Corridor,), {"provenance": provenance})()"""
    spec, env = spec_factory(), plugin_env_factory(simulator_field=source)

    assert "6 trials run" in run_sweep(spec, env)[1]
    assert "0 trials run, 6 already done" in run_sweep(spec, env)[1]


@pytest.mark.usefixtures("finished_spec")
@pytest.mark.parametrize(("failure_mode", "expected_status"), [("raise", 1), ("kill parent", -9)])
def test_replace_keeps_old_trials_until_replacements_are_complete(
    failure_mode, expected_status, spec_factory, plugin_env_factory, tmp_path
):
    env, flags = plugin_env_factory(), ["--set", "selector.start=0.9"]
    old_files, old_rows = read_trial_files(tmp_path / "out"), read_result_rows(tmp_path / "out")
    spec = spec_factory(failure_mode)

    assert run_sweep(spec, env, *flags, "--replace")[0] == expected_status

    assert read_trial_files(tmp_path / "out") == old_files
    assert read_result_rows(tmp_path / "out") == old_rows
    (tmp_path / "trigger").unlink(missing_ok=True)
    staged_metrics = next(tmp_path.glob("out/.staging/**/*seed-1/metrics.jsonl")).read_bytes()
    assert run_sweep(spec, env, *flags, "--replace")[0] == 0
    assert staged_metrics in read_trial_files(tmp_path / "out").values()
    run_sweep(spec, env, *flags, directory_name="reference")
    assert read_result_rows(tmp_path / "out") == read_result_rows(tmp_path / "reference")
    assert not (tmp_path / "out/.staging").exists()


KILL_AT_RENAME = """
import os, pathlib, sys
from dlx.cli import main
rename, calls = pathlib.Path.rename, []
def rename_or_exit(*arguments):
    calls.append(arguments)
    return os._exit(9) if len(calls) == int(sys.argv[1]) else rename(*arguments)
pathlib.Path.rename = rename_or_exit
main(sys.argv[2:])
"""


@pytest.mark.parametrize("rename_number", [2, 3])
def test_kill_between_renames_of_replace_loses_no_trial(rename_number, tmp_path):
    invoke_sweep(tmp_path, f"{ONE_USER}sweep.seeds = 2")
    flags = ["--set", "policy.discount=0.5"]
    arguments = ["sweep", tmp_path / "study.toml", "--out", tmp_path / "out", *flags, "--replace"]

    process = spawn_python("-c", KILL_AT_RENAME, rename_number, *arguments, "--jobs", 1)
    assert wait_for_process(process)[0] == 9

    assert "0 trials run, 2 already done" in invoke_sweep(tmp_path, None, *flags)


def test_outputs_keep_other_seeds_variants_and_axis_values(tmp_path):
    text = f"{SAFE_ON}sweep.axes.simulator.user = [0, 1]\nsweep.seeds = 1\n"
    invoke_sweep(tmp_path, f"{text}sweep.variants.a = {{}}")
    invoke_sweep(tmp_path, None, "--set", "run.seed=4", "--set", "simulator.user=1")
    invoke_sweep(tmp_path, f"{text}sweep.variants.b = {{}}", "--set", "simulator.user=2")

    assert read_result_labels(tmp_path / "out", "variant", "simulator.user", "seed") == [
        ("a", "0", "1"),
        ("a", "1", "1"),
        ("a", "1", "4"),
        ("b", "2", "1"),
    ]
    manifest = read_manifest(tmp_path / "out")
    assert (manifest["variants"], manifest["axes"]) == (["a", "b"], {"simulator.user": [0, 1, 2]})
    assert [trial["done"] for trial in manifest["cells"]] == [True] * 4


@pytest.mark.parametrize(
    ("key", "values", "expected_count", "expected_labels"),
    [
        ("policy.discount", [0.5, 0.9], 1, ["0.5", "0.9"]),
        ("policy.discount", [0.5], 1, ["0.9", "0.5"]),
        ("simulator.user", [3], 1, ["", "3"]),
        ("selector.source", ["slotfill-safe"], 0, ["slotfill-safe"]),
    ],
)
def test_adding_and_removing_axis_keeps_and_reuses_trials(
    key, values, expected_count, expected_labels, tmp_path
):
    invoke_sweep(tmp_path, f"{SAFE_ON}sweep.seeds = 1")

    output = invoke_sweep(tmp_path, None, *format_set_flags({f"sweep.axes.{key}": values}))

    expected = {(label,) for label in expected_labels}
    assert f"{expected_count} trials run" in output
    assert set(read_result_labels(tmp_path / "out", key)) == expected
    assert "0 trials run, 1 already done" in invoke_sweep(tmp_path)
    assert sorted(read_result_labels(tmp_path / "out", key)) == sorted(expected)


@pytest.mark.parametrize(
    ("old", "new"),
    [("}", ""), ('"variant": "study"', '"variant": {}'), ('"seed": 1', '"seed": [1]')],
    ids=["syntax", "variant", "seed"],
)
def test_trials_missing_from_corrupt_manifest_are_recovered(old, new, tmp_path):
    invoke_sweep(tmp_path, f"{SAFE_ON}sweep = {{ seeds = 2, axes.simulator.user = [0, 1] }}")
    expected_rows = read_result_rows(tmp_path / "out")
    manifest_file = tmp_path / "out/sweep.json"
    text = manifest_file.read_text()
    assert old in text
    manifest_file.write_text(text.replace(old, new))

    invoke_sweep(tmp_path, None, "--set", "run.seed=1", "--set", "simulator.user=0")

    assert read_result_rows(tmp_path / "out") == expected_rows


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("other", f"{SAFE_ON}sweep.seeds = 1"),
        ("other", f"{SAFE_ON}policy.discount = 0.1\nsweep.variants.study = {{}}"),
        ("study", f"extends = '{SPECS / 'handcrafted_lap.toml'}'\nsweep.variants.b = {{}}"),
    ],
    ids=["other name", "same variant name", "other simulator"],
)
def test_unrelated_spec_is_rejected(name, text, tmp_path):
    invoke_sweep(tmp_path, f"{SAFE_ON}sweep.seeds = 1")
    manifest = read_manifest(tmp_path / "out")

    output = invoke_sweep(tmp_path, text, "--replace", name=name, expected_status=2)

    assert 'holds an unrelated sweep, "study"' in output
    assert read_manifest(tmp_path / "out") == manifest


def test_spec_that_extends_stored_sweep_adds_to_it(tmp_path):
    invoke_sweep(tmp_path, f"{SAFE_ON}sweep.variants.a = {{}}")

    invoke_sweep(tmp_path, "extends = 'study.toml'\nsweep.variants = {a = false, b = {}}", name="b")

    assert read_result_labels(tmp_path / "out", "variant") == [("a",), ("b",)]


def test_trials_stay_valid_after_project_move_and_wording_edit(tmp_path):
    project = tmp_path / "project"
    shutil.copytree(FORMAT_1 / "domain", project / "camp")
    text = f"extends = '{SPECS / 'handcrafted_lap.toml'}'\nrun.test_dialogues = 10\n"
    invoke_sweep(project, f"{text}simulator.domain = 'camp'\nsweep.seeds = 1")
    moved = project.rename(tmp_path / "moved")

    assert "0 trials run, 1 already done" in invoke_sweep(moved)
    config_file = moved / "camp/domain.toml"
    config = config_file.read_text().partition("\n[wording]")[0]
    config_file.write_text(f"{config}\n[wording]\nhello = 'Welcome.'\n")
    assert "0 trials run, 1 already done" in invoke_sweep(moved)


def test_trials_stay_valid_after_report_on_transfer_source(tmp_path):
    train_source(tmp_path / "source", seed=1)
    invoke_sweep(tmp_path, format_transfer_sweep("source"))
    assert invoke_cli("report", tmp_path / "source").exit_code == 0

    assert "0 trials run, 1 already done" in invoke_sweep(tmp_path)


@pytest.mark.parametrize("name", ["sweep.json", "cells/greedy/user-0_seed-1/run.json"])
def test_newer_format_is_rejected_by_number_and_not_rewritten(name, tmp_path):
    file = shutil.copytree(FORMAT_1 / "sweep", tmp_path / "out") / name
    file.write_text(text := file.read_text().replace('"format": 1', '"format": 7'))
    spec_text = (FORMAT_1 / "sweep.toml").read_text()

    output = invoke_sweep(tmp_path, spec_text, "--replace", name="sweep", expected_status=2)

    assert "has format 7" in output
    assert file.read_text() == text


@pytest.mark.parametrize("is_nested", [False, True])
def test_outputs_hold_no_absolute_path(is_nested, tmp_path):
    source = tmp_path / "private/source"
    train_source(source, seed=1)
    axis = f"selector.source.run = ['{source}']"
    if is_nested:
        axis = f"selector.source = [{{ use = 'trained', run = '{source}' }}]"
    project = tmp_path / "project"
    project.mkdir()

    invoke_sweep(project, f"{format_transfer_sweep(source)}sweep.axes.{axis}")

    for name in ("sweep.json", "results.csv"):
        text = (project / "out" / name).read_text()
        assert str(tmp_path) not in text
        assert "../private/source" in text
    (trial_directory,) = project.glob("out/cells/study/*")
    assert "pytest" not in trial_directory.name
    assert "0 trials run, 1 already done" in invoke_sweep(project)


def test_trial_records_its_variant_as_spec_name(tmp_path):
    invoke_sweep(tmp_path, f"{SAFE_ON}sweep.variants.'Deep Q' = {{}}")

    (manifest_file,) = tmp_path.glob("out/cells/*/*/run.json")
    assert json.loads(manifest_file.read_text()).get("spec_name") == "Deep Q"


@pytest.fixture
def format_1_project(tmp_path):
    """Return a directory with a domain, `study.toml`, and its finished format-1 sweep in `out`."""
    shutil.copytree(FORMAT_1 / "domain", tmp_path / "domain")
    shutil.copytree(FORMAT_1 / "domain_sweep", tmp_path / "out")
    text = (FORMAT_1 / "domain_sweep.toml").read_text()
    (tmp_path / "study.toml").write_text(f"{text}sweep.variants.domain_sweep = {{}}\n")
    return tmp_path


def test_seed_added_to_a_format_1_sweep_runs_on_the_same_task(format_1_project):
    assert "stale" not in invoke_sweep(format_1_project, None, "--dry-run")

    output = invoke_sweep(format_1_project, None, "--set", "sweep.seeds=2")

    assert "1 trials run, 1 already done" in output
    old, new = map(dlx.storage.RunDirectory, format_1_project.glob("out/cells/*/*"))
    assert old.read_identity().task == new.read_identity().task


def test_implied_options_outlast_the_format_1_trials(format_1_project):
    (metrics_file,) = format_1_project.glob("out/cells/*/*/metrics.jsonl")
    metrics_file.write_text("")

    assert "1 trials run" in invoke_sweep(format_1_project)
    assert "0 trials run, 1 already done" in invoke_sweep(format_1_project)
    assert "stale" in invoke_sweep(
        format_1_project, None, "--dry-run", "--set", "simulator.constraints=exact"
    )
