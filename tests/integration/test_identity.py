"""What counts as the same task, the same agent, and a task that weights fit; what a run copies."""

import csv
import json
import shutil

import pytest

import dlx
from dlx.storage import RunDirectory
from support import HANDCRAFTED, RAINBOW, ROOT, SPECS, TINY_RAINBOW_OVERRIDES, invoke_cli

FORMAT_1 = ROOT / "tests/stored/format1"
SHORT_RUN = {"run.iterations": 2, "run.train_dialogues": 10, "run.test_dialogues": 10}


@pytest.fixture
def domain(tmp_path):
    return shutil.copytree(FORMAT_1 / "domain", tmp_path / "home/camp")


def replace_text(file, old, new):
    text = file.read_text(encoding="utf-8")
    assert old in text
    file.write_text(text.replace(old, new), encoding="utf-8")


def train(spec_name, output_directory, overrides=None, **options):
    spec = SPECS / f"{spec_name}.toml"
    return dlx.run(spec, SHORT_RUN | (overrides or {}), out=output_directory, **options).directory


def compute_identity(spec, overrides):
    spec = dlx.load_spec(spec, overrides)
    return dlx.compute_identity(spec, dlx.build_task_context(spec).simulator.provenance)


def read_all_text(directory):
    files = (file for file in directory.rglob("*") if file.is_file())
    return "".join(file.read_bytes().decode(errors="replace") for file in files)


def test_weights_trained_on_a_stand_in_are_rejected_on_real_data(real_domains, tmp_path):
    run = train("enac_lap", tmp_path, {"simulator.domain": "cr"})

    with pytest.raises(dlx.InputError, match=r"does not fit.*\n.*generated.*\n.*real"):
        dlx.evaluate(run, {"simulator.data": real_domains})


@pytest.mark.parametrize(
    ("spec_name", "old", "new", "fits"),
    [
        ("enac_lap", "north", "upland", False),
        ("enac_lap", "01632 960118", "01632 960999", True),
        ("slotnet_lap", "north", "upland", True),
        ("handcrafted_lap", "north", "upland", True),
    ],
)
def test_edited_table_is_accepted_only_if_features_keep_their_meaning(
    spec_name, old, new, fits, domain, tmp_path
):
    run = train(spec_name, tmp_path / "run", {"simulator.domain": domain})
    replace_text(domain / "table.csv", old, new)

    result = invoke_cli("eval", run, "--set", f"simulator.domain={domain}")

    assert (result.exit_code, "does not fit" in result.output) == (
        (0, False) if fits else (2, True)
    )


@pytest.mark.parametrize("overrides", [{"simulator.environment": 6}, {"run.seed": 3}])
def test_unrelated_override_does_not_disable_the_data_check(overrides, domain, tmp_path):
    run = train("handcrafted_lap", tmp_path / "run", {"simulator.domain": domain})
    replace_text(run / "inputs/simulator.domain/camp/table.csv", "north", "upland")

    with pytest.raises(dlx.InputError, match="no longer the one"):
        dlx.evaluate(run, overrides)


@pytest.mark.parametrize("key", ["run.train_dialogues", "replay.capacity"])
def test_evaluation_rejects_training_overrides(key, tmp_path):
    dlx.run(RAINBOW, TINY_RAINBOW_OVERRIDES | SHORT_RUN, out=tmp_path)

    with pytest.raises(dlx.SpecError, match=f"{key}: applies only to training"):
        dlx.evaluate(tmp_path, {key: 999})


@pytest.mark.parametrize(
    ("environment", "override", "is_same"),
    [
        (3, {"simulator.early_bye": False}, True),
        (4, {"simulator.early_bye": False}, False),
        (3, {"simulator.tracker": "benchmark"}, True),
        (3, {"simulator.tracker": "corrected"}, False),
        (3, {"run.seed": 9, "run.parallel": 2}, True),
    ],
)
def test_task_identity_depends_only_on_effective_options(environment, override, is_same):
    base = {"simulator.environment": environment, "simulator.domain": "cr"}
    tasks = {compute_identity(HANDCRAFTED, each).task for each in (base, base | override)}

    assert len(tasks) == (1 if is_same else 2)


def test_identity_survives_moving_the_domain_and_editing_its_wording(domain, tmp_path):
    run = train("handcrafted_lap", tmp_path / "run", {"simulator.domain": domain})
    moved = domain.rename(tmp_path / "renamed")
    replace_text(moved / "domain.toml", "[wording]", '[wording]\nbye = "Ciao!"')

    expected = compute_identity(HANDCRAFTED, SHORT_RUN | {"simulator.domain": moved})
    assert RunDirectory(run).read_identity() == expected
    train("handcrafted_lap", run, {"simulator.domain": moved}, resume=True)
    assert "Ciao!" in read_all_text(run / "inputs")


@pytest.mark.parametrize(
    ("file_name", "old", "new"),
    [("table.csv", "north", "upland"), ("domain.toml", '"dogs", ', "")],
)
def test_resume_rejects_an_edited_domain(file_name, old, new, domain, tmp_path):
    run = train("handcrafted_lap", tmp_path / "run", {"simulator.domain": domain})
    replace_text(domain / file_name, old, new)

    with pytest.raises(dlx.InputError, match=r'simulator\.domain: was "content [\w-]+", is now'):
        train("handcrafted_lap", run, {"simulator.domain": domain}, resume=True)


def test_resume_rejects_another_plugin_version(tmp_path):
    manifest_file = train("safe_on", tmp_path) / "run.json"
    manifest = json.loads(manifest_file.read_text())
    manifest["plugins"]["basics"] = "0.0.1"
    manifest_file.write_text(json.dumps(manifest))

    with pytest.raises(dlx.InputError, match=r'basics: was "0\.0\.1"'):
        train("safe_on", tmp_path, resume=True)


def transfer_from(source):
    return {"selector.source": {"use": "trained", "run": source}}


def test_agent_identity_depends_on_the_content_of_a_transfer_source(tmp_path):
    def compute_agent(seed):
        shutil.rmtree(tmp_path / "source", ignore_errors=True)
        source = train("safe/source", tmp_path / "source", {"run.seed": seed})
        (source / "report.html").write_text(f"written after seed {seed}, at {source.stat()}")
        return compute_identity(SPECS / "safe_on.toml", transfer_from(source)).agent

    assert compute_agent(1) == compute_agent(1) != compute_agent(2)


def test_run_copies_only_the_own_files_of_a_source_run(tmp_path):
    source = train("safe/source", tmp_path / "source")
    (source / ".git").mkdir()
    (source / ".git/config").write_text("private")
    (tmp_path / "notes.txt").write_text("private")
    (source / "link.txt").symlink_to(tmp_path / "notes.txt")

    run = train("safe_on", tmp_path / "run", transfer_from(source))

    copied = {file.name for file in (run / "inputs").rglob("*") if file.is_file()}
    assert copied == {"spec.toml", "run.json", "checkpoint.safetensors"}
    assert str(tmp_path) not in read_all_text(run)
    shutil.rmtree(source)
    train("safe_on", run, transfer_from(source), resume=True)


def test_copy_of_a_format_1_source_is_migrated_and_holds_no_absolute_path(tmp_path):
    overrides = {"simulator.domain": "cr", "policy": {"use": "trained", "run": FORMAT_1 / "run"}}
    expected = dlx.evaluate(FORMAT_1 / "run").test

    copy = train("handcrafted_lap", tmp_path, overrides) / "inputs/policy.run/run"

    assert "/campsites" in read_all_text(copy)
    assert '"/' not in (copy / "spec.toml").read_text()
    assert dlx.evaluate(copy).test == expected


def test_run_copies_only_the_columns_in_use(domain, tmp_path):
    replace_text(domain / "domain.toml", '"phone", ', "")

    run = train("handcrafted_lap", tmp_path / "run", {"simulator.domain": domain})

    with (run / "inputs/simulator.domain/camp/table.csv").open(encoding="utf-8-sig") as file:
        assert "address" in next(csv.reader(file))
    assert "01632 960118" not in read_all_text(run)
    assert str(tmp_path) not in read_all_text(run)


def test_run_finds_its_copy_after_the_original_path_becomes_a_link(domain, tmp_path):
    run = train("handcrafted_lap", tmp_path / "run", {"simulator.domain": domain})
    expected = dlx.evaluate(run).test
    shutil.rmtree(tmp_path / "home")
    (tmp_path / "home").symlink_to(run)

    assert dlx.evaluate(run).test == expected


def test_format_1_run_from_windows_finds_its_copy(tmp_path):
    run = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    replace_text(run / "spec.toml", '"/tmp/campsites"', r"'C:\data\campsites'")
    # The first 12 digits of the SHA-256 of that path.
    (run / "inputs/b607d7a0eb72").rename(run / "inputs/cb4603f85df9")

    assert dlx.evaluate(run).test == dlx.evaluate(FORMAT_1 / "run").test


@pytest.mark.parametrize("row_count", [0, 1])
def test_finished_run_with_missing_metrics_is_corrupt(row_count, tmp_path):
    metrics_file = train("safe_on", tmp_path) / "metrics.jsonl"
    metrics_file.write_text("".join(metrics_file.read_text().splitlines(True)[:row_count]))

    with pytest.raises(dlx.InputError, match=f"has {row_count} rows for 2 iterations"):
        train("safe_on", tmp_path, resume=True)


@pytest.mark.parametrize(
    ("key", "value"),
    [("provenance", []), ("plugins", {"a": 1}), ("inputs", {"a": {"path": "../..", "hash": ""}})],
)
def test_malformed_manifest_gives_one_message(key, value, tmp_path):
    manifest_file = train("safe_on", tmp_path) / "run.json"
    manifest_file.write_text(json.dumps(json.loads(manifest_file.read_text()) | {key: value}))

    result = invoke_cli("eval", tmp_path)

    assert (result.exit_code, result.output.count("\n")) == (2, 1)
    assert "run.json is corrupt" in result.output


@pytest.mark.parametrize("cell", ["=1+1", "@SUM(A1)", "+44 1632", "'=1+1"])
def test_copy_of_a_format_1_domain_has_no_live_formula_and_the_same_hash(cell, domain, tmp_path):
    replace_text(domain / "table.csv", "01632 960118", cell)

    run = train("handcrafted_lap", tmp_path / "run", {"simulator.domain": domain})

    copy = run / "inputs/simulator.domain/camp"
    assert f",'{cell}," in (copy / "table.csv").read_text(encoding="utf-8")
    original_identity, copy_identity = (
        compute_identity(HANDCRAFTED, {"simulator.domain": each}) for each in (domain, copy)
    )
    assert copy_identity == original_identity


def test_copy_of_a_format_1_source_omits_the_unused_columns_of_its_domain(tmp_path):
    source = shutil.copytree(FORMAT_1 / "run", tmp_path / "source")
    (table_file,) = source.glob("inputs/*/*/table.csv")
    header, *rows = table_file.read_text(encoding="utf-8").splitlines()
    lines = [f"{header},margin", *(f"{row},confidential" for row in rows)]
    table_file.write_text("\n".join(lines), encoding="utf-8")
    overrides = {"simulator.domain": "cr", "policy": {"use": "trained", "run": source}}

    run = train("handcrafted_lap", tmp_path / "run", overrides)

    assert "confidential" not in read_all_text(run)


def test_run_without_a_signature_fits_the_tasks_that_its_own_copy_fits(domain, tmp_path):
    # As in format 1: no signature, and a data hash that leaves out the exact cells.
    overrides = {"simulator.domain": domain}
    run = train("enac_lap", tmp_path / "run", overrides | {"simulator.constraints": "benchmark"})
    manifest = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(manifest | {"feature_signature": None}))
    overrides |= {"policy": {"use": "trained", "run": run}}

    train("handcrafted_lap", tmp_path / "same", overrides)
    replace_text(domain / "table.csv", "01632 960118", "01632 960999")
    train("handcrafted_lap", tmp_path / "phone", overrides)
    replace_text(domain / "table.csv", "north", "upland")
    with pytest.raises(dlx.InputError, match="does not fit"):
        train("handcrafted_lap", tmp_path / "region", overrides)
