import re
from pathlib import Path

import pytest

import dlx
from dlx_sweep.labels import relativize_paths
from dlx_sweep.plan import build_plan
from support import HANDCRAFTED, RAINBOW, SPECS, invoke_cli


def build_plan_from_toml(tmp_path, text, overrides=None):
    (tmp_path / "sweep.toml").write_text(f"extends = '{RAINBOW}'\n{text}")
    return build_plan(dlx.read_raw_spec(tmp_path / "sweep.toml").merge_overrides(overrides or {}))


def test_spec_layers_merge_in_documented_order(tmp_path):
    text = f"""
        run = {{ iterations = 4, test_dialogues = 5, parallel = 6 }}
        [sweep.variants.dqn]
        spec = '{SPECS / "dqn_lap.toml"}'
        set = {{ "run.test_dialogues" = 7, run.parallel = 8 }}
    """
    (trial,) = build_plan_from_toml(tmp_path, text, {"run.parallel": 9}).trials
    spec = trial.group.spec

    assert spec.table["policy"]["network"]["use"] == "mlp"
    assert (spec.run.iterations, spec.run.test_dialogues, spec.run.parallel) == (4, 7, 9)


def test_paths_in_symlinked_variant_spec_are_relative_to_symlink(tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/variant.toml").write_text("extends = 'base.toml'")
    (tmp_path / "variant.toml").symlink_to("templates/variant.toml")
    (tmp_path / "base.toml").write_text(f"extends = '{HANDCRAFTED}'\nrun.parallel = 7")

    (trial,) = build_plan_from_toml(tmp_path, "sweep.variants.a.spec = 'variant.toml'").trials

    assert trial.group.spec.run.parallel == 7


def test_variants_and_overrides_narrow_axes_and_seeds(tmp_path):
    text = """
        [sweep]
        seeds = 3
        axes = { "simulator.domain" = ["cr", "lap"], simulator.environment = [1, 3] }
        variants = { all = {}, few = { seeds = [9], axes."simulator.environment" = [3] } }
    """

    assert len(build_plan_from_toml(tmp_path, text).trials) == 12 + 2
    assert list(
        map(
            str,
            build_plan_from_toml(tmp_path, text, {"simulator.domain": "sfr", "run.seed": 5}).trials,
        )
    ) == [
        "all simulator.domain=sfr simulator.environment=1 seed=5",
        "all simulator.domain=sfr simulator.environment=3 seed=5",
        "few simulator.domain=sfr simulator.environment=3 seed=5",
    ]


def test_every_trial_is_validated_and_each_problem_is_reported_once(tmp_path):
    text = """
        [sweep]
        seeds = 5
        axes = { "simulator.environment" = [1, 7], "simulator.domain" = ["cr", "lap"] }
        variants = { valid = {}, misspelled = { set = { "replay.alhpa" = 1 } } }
    """
    with pytest.raises(dlx.SpecError) as error_info:
        build_plan_from_toml(tmp_path, text)

    problem_keys = [problem.key for problem in error_info.value.problems]
    assert problem_keys == ["simulator.environment", "replay.alhpa"]
    assert "(In valid simulator.environment=7 simulator.domain=cr.)" in str(error_info.value)


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("seed = 3", 'Did you mean "seeds"?'),
        ("seeds = [1, 1]", "distinct integers from 0 to 2**63 - 1, got [1, 1]"),
        ("seeds = 0", "sweep.seeds: must be a count from 1 to 100,000 or a list, got 0"),
        ("seeds = true", "sweep.seeds: must be"),
        ("axes = 3", "must be a table"),
        ("axes.run.seed = [1]", "sweep.seeds"),
        ("axes.run.parallel = 3", '"run.parallel" must be a non-empty list such as [1, 2], got 3'),
        ("axes.run.parallel = [3, 3]", '"run.parallel" has a duplicate value in [3, 3]'),
        ("variants.a.spec = 'nowhere.toml'", "there is no file"),
        ("variants.a.axes.simulator.environment = [1]", "is not in sweep.axes"),
        ("variants.a.axes.run.paralel = [1]", 'Did you mean "parallel"?'),
        ("variants.a.spec = '.'", "sweep.variants.a.spec: must be a file"),
        ("published = '.'", "sweep.published: must be a file"),
        ("variants.a.sets = {}", 'Did you mean "set"?'),
        ("variants.a = true", "sweep.variants.a: must be a table"),
        ("variants.a = false", "every variant is set to false"),
        ("seeds = 100_000\naxes.run.parallel = [1, 2]", "200,000 trials"),
    ],
)
def test_invalid_sweep_table_is_rejected_with_specific_message(line, expected_message, tmp_path):
    with pytest.raises(dlx.InputError, match=re.escape(expected_message)):
        build_plan_from_toml(tmp_path, f"[sweep]\n{line}")


def test_problems_in_sweep_table_are_reported_together(tmp_path):
    text = """
        [sweep]
        seeds = 0
        axes = { run.parallel = 3, run.threads = [] }
        variants.a = { seeds = [], sets = {} }
    """
    with pytest.raises(dlx.SpecError) as error_info:
        build_plan_from_toml(tmp_path, text)

    messages = {problem.key: problem.message for problem in error_info.value.problems}
    assert messages.keys() == {
        "sweep.seeds",
        "sweep.axes",
        "sweep.variants.a.seeds",
        "sweep.variants.a.sets",
    }
    assert "run.parallel" in messages["sweep.axes"]
    assert "run.threads" in messages["sweep.axes"]


def test_non_portable_variant_names_map_to_distinct_subdirectories(tmp_path):
    names = ["../up", "a/b", "a-b", "A-b", "", "é", "x" * 300, "x" * 301]
    trials = build_plan_from_toml(
        tmp_path, "".join(f'sweep.variants."{name}" = {{}}\n' for name in names)
    ).trials

    directories = {str(trial.relative_directory).lower() for trial in trials}

    assert len(directories) == len(names)
    assert all(
        path.count("/") == 2 and ".." not in path and len(path) < 100 for path in directories
    )


def test_run_and_sweep_commands_suggest_each_other_for_wrong_spec_type():
    assert "Use dlx sweep" in invoke_cli("run", SPECS / "pydial18.toml").output
    assert "use dlx run" in invoke_cli("sweep", HANDCRAFTED, "--dry-run").output


def test_path_outside_top_level_directory_of_spec_is_labelled_by_name_and_hash():
    labels = [relativize_paths(f"/data/{name}/camp", Path("/home/a")) for name in ("x", "y")]

    assert all(re.fullmatch(r"camp\+[0-9a-f]{8}", label) for label in labels)
    assert labels[0] != labels[1]


@pytest.mark.parametrize(("text", "expected"), [("", 1), ("run.threads = 3", 3)])
def test_trial_has_one_thread_unless_the_spec_sets_more(tmp_path, text, expected):
    (trial,) = build_plan_from_toml(tmp_path, f"{text}\n[sweep]").trials

    assert trial.group.spec.run.threads == expected
