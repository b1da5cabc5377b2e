"""Replacing a domain's table without losing the edits of `domain.toml`."""

import shutil

import pytest

from dlx_dialogue import read_domain
from support import ROOT, invoke_cli

TABLE = "name,colour,size,cost\nAda,red,S,1\nBo,red,M,2\nCy,blue,S,3\nDi,blue,M,4\n"


@pytest.fixture
def directory(create_domain):
    """Create a domain, and edit its roles, labels, synonyms, wording and comments."""
    file = create_domain(TABLE, "--ignore", "cost").directory / "domain.toml"
    text = file.read_text().replace('["colour", "size"]', '["colour"]')
    text = text.replace("details = []", 'details = ["size"]  # Nobody knows it.')
    text = text.replace("[labels]", '[labels]\ncolour = "coat"')
    text = text.replace("[synonyms]", '[synonyms]\ncolour.red = ["ginger"]')
    file.write_text(f'{text}hello = "Hi"\n')
    return file.parent


def update_domain(directory, table, *flags):
    file = directory.parent / "refreshed.csv"
    file.write_text(table, encoding="utf-8")
    return invoke_cli("domain", "update", directory, file, *flags)


def read_files(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


def test_update_replaces_the_rows_and_keeps_the_configuration_verbatim(directory):
    config = read_files(directory)["domain.toml"]

    update_domain(directory, f"{TABLE}=Ed,green,L,5\n".replace(",", "~"), "--delimiter", "~")

    domain = read_domain(directory)
    assert (domain.columns["name"][-1], domain.search) == ("=Ed", ["colour"])
    assert (domain.synonyms, domain.wording) == ({"colour": {"red": ["ginger"]}}, {"hello": "Hi"})
    assert read_files(directory)["domain.toml"] == config


def test_update_leaves_an_ignored_column_out_until_it_is_listed(directory):
    assert "Left out: cost" in update_domain(directory, TABLE).output
    assert b"cost" not in read_files(directory)["table.csv"]
    file = directory / "domain.toml"
    file.write_text(file.read_text().replace('["size"]', '["size", "cost"]'))

    update_domain(directory, TABLE)

    assert read_domain(directory).columns["cost"] == ["1", "2", "3", "4"]


def test_synonyms_of_a_value_that_disappears_apply_again_when_it_returns(directory):
    assert 'No row has "red"' in update_domain(directory, TABLE.replace("red", "pink")).output
    assert read_domain(directory).values["colour"] == ["blue", "pink"]

    update_domain(directory, TABLE)

    assert read_domain(directory).synonyms == {"colour": {"red": ["ginger"]}}


@pytest.mark.parametrize(
    ("table", "message"),
    [(TABLE.replace("colour", "color"), 'has no column "colour"'), ("", "refreshed.csv")],
)
def test_rejected_update_changes_nothing(directory, table, message):
    files = read_files(directory)

    result = update_domain(directory, table)

    assert (result.exit_code, message in result.stderr) == (2, True)
    assert read_files(directory) == files


def test_update_of_a_format_1_directory_with_the_same_rows_keeps_its_hash(tmp_path):
    directory = shutil.copytree(ROOT / "tests/stored/format1/domain", tmp_path / "domain")
    expected = read_domain(directory).compute_hash()

    update_domain(directory, (directory / "table.csv").read_text(encoding="utf-8"))

    assert b"format = 2" in read_files(directory)["domain.toml"]
    assert read_domain(directory).compute_hash() == expected


def test_force_backs_up_every_replaced_configuration(directory, create_domain):
    edited = read_files(directory)["domain.toml"]

    result = create_domain(TABLE)
    create_domain(TABLE, "--entity", "pet")

    assert "domain.toml.1.bak" in result.output
    assert read_files(directory)["domain.toml.1.bak"] == edited
    assert "domain.toml.2.bak" in read_files(directory)


def test_directory_has_no_path_of_the_machine(directory, tmp_path):
    update_domain(directory, TABLE)

    assert all(tmp_path.name.encode() not in each for each in read_files(directory).values())
