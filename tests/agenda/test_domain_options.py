"""The simulator's options `domain` and `data`, and the errors that `dlx run` reports for them."""

import pytest
from agenda.helpers import build_simulator, evaluate_policy
from dialogue.factories import write_pydial_domain

import dlx
from dlx_agenda.plugin import Agenda
from dlx_agenda.system import belief_encoder
from dlx_dialogue import DeployableSimulator
from support import HANDCRAFTED, RAINBOW, format_set_flags, invoke_cli


def get_run_error(directory, **options):
    """Return the output of a `dlx run` that must exit with status 2 and create no directory."""
    flags = format_set_flags({f"simulator.{key}": value for key, value in options.items()})
    result = invoke_cli("run", HANDCRAFTED, *flags, "--out", directory / "run")
    assert result.exit_code == 2, result.output
    assert not (directory / "run").exists()
    return result.output


def test_handcrafted_policy_succeeds_on_custom_pydial_domain(tmp_path):
    rules_file = write_pydial_domain(tmp_path)

    assert evaluate_policy(200, domain=str(rules_file), environment=1)["success"] > 0.9


def test_data_directory_without_domain_does_not_fall_back_to_synthetic_domain(tmp_path):
    write_pydial_domain(tmp_path, "CamRestaurants")

    assert f"no Laptops11-rules.json in {tmp_path}" in get_run_error(tmp_path, data=tmp_path)


@pytest.mark.parametrize("content", [None, b'{"type": "pet", '], ids=["missing", "truncated"])
def test_unreadable_rules_file_is_reported_with_key_and_path(content, tmp_path):
    rules_file = write_pydial_domain(tmp_path)
    rules_file.unlink()
    if content is not None:
        rules_file.write_bytes(content)

    output = get_run_error(tmp_path, domain=rules_file)

    assert "simulator.domain" in output
    assert str(rules_file) in output


def test_domain_without_valid_goal_is_rejected(tmp_path):
    # Every goal matches none or all of these four rows, and U8 requires two or three.
    rows = [[f"pet {n}", "big", "red", "1", ""] for n in range(4)]

    output = get_run_error(tmp_path, domain=write_pydial_domain(tmp_path, rows=rows))

    assert "Pets" in output
    assert "draws found none" in output


def test_check_reads_table_header_but_not_rows(tmp_path):
    (tmp_path / "domain.toml").write_text(
        'format = 1\nentity = "pet"\nsource = "test"\nname = "name"\nsearch = ["size"]\n'
    )
    options = Agenda(domain=tmp_path)

    (tmp_path / "table.csv").write_text("name,weight\nrex,big\n")
    assert [problem.key for problem in options.check({})] == ["domain"]

    (tmp_path / "table.csv").write_text("name,size\nrex,big,extra cell\n")
    assert list(options.check({})) == []
    with pytest.raises(dlx.InputError, match="line 2"):
        options.load_domain()


# In environment 3, the six mean scores of profile A (S19) sum to 1.127.
@pytest.mark.parametrize(("environment", "expected"), [(1, 1.0), (3, 0.871 / 1.127)])
def test_typical_confidence_is_normalized_mean_of_top_score(environment, expected):
    simulator = build_simulator("cr", environment)

    assert isinstance(simulator, DeployableSimulator)
    assert simulator.typical_confidence == pytest.approx(expected)


def test_feature_limit_applies_only_if_policy_needs_encoder(tmp_path, monkeypatch):
    monkeypatch.setattr(belief_encoder, "MAX_FEATURES", 267)  # CR has 268 features.
    flags = format_set_flags({"simulator.domain": "cr"})

    result = invoke_cli("run", RAINBOW, *flags, "--out", tmp_path / "run")

    assert result.exit_code == 2
    assert "needs 268. The limit is 267" in result.output
    assert evaluate_policy(20, domain="cr", environment=1)["success"] > 0.9
