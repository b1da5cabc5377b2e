"""How `dlx domain show` resolves its DOMAIN argument."""

import json

import pytest
from dialogue.factories import write_domain_directory, write_pydial_domain

from support import invoke_cli


def show_domain(*arguments):
    return json.loads(invoke_cli("domain", "show", *arguments, "--json").stdout)


@pytest.mark.parametrize("name", ["cr", "CR"])
def test_builtin_name_loads_the_domain_of_an_installed_simulator(name):
    summary = show_domain(name)

    assert (summary["data"], summary["entities"]) == ("generated stand-in (cr)", 110)


def test_data_option_selects_the_files_of_a_builtin_domain(tmp_path):
    write_pydial_domain(tmp_path, "Laptops11")

    assert show_domain("lap", "--data", tmp_path)["data"] == "real PyDial files (Laptops11)"


def test_path_of_a_rules_file_loads_the_pydial_domain(tmp_path):
    assert show_domain(write_pydial_domain(tmp_path))["entity"] == "pet"


def test_unknown_name_gets_a_suggestion():
    result = invoke_cli("domain", "show", "lapp")

    assert result.exit_code == 2
    assert 'Did you mean "lap"?' in result.stderr


def test_invalid_domain_directory_exits_with_status_2(tmp_path):
    result = invoke_cli("domain", "show", write_domain_directory(tmp_path, search=["color"]))

    assert result.exit_code == 2
    assert "domain.toml" in result.stderr
    assert 'Did you mean "colour"?' in result.stderr
