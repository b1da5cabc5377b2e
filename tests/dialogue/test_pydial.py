"""Reading PyDial's domain files, and the error messages for invalid ones."""

import pytest
from dialogue.factories import HEADER, ROWS, RULES, SEARCH, write_pydial_domain

import dlx
from dlx_dialogue import find_pydial_rules, read_domain
from dlx_dialogue.formats import pydial


def capture_read_error(path):
    with pytest.raises(dlx.InputError) as error:
        read_domain(path)
    return str(error.value)


def test_cells_are_lower_case_text_and_unlisted_names_are_appended(tmp_path):
    rows = [*ROWS, [" Rex ", "BIG", None, 1, 5550]]

    domain = read_domain(write_pydial_domain(tmp_path, rows=rows))

    last_row = [column[-1] for column in domain.columns.values()]
    assert last_row == ["rex", "big", "not available", "1", "5550"]
    assert domain.values["name"] == [*RULES["informable"]["name"], "rex"]
    assert domain.search == ["colour", "size", "tame"]


def test_hash_is_stable_across_releases(tmp_path):
    assert read_domain(write_pydial_domain(tmp_path)).compute_hash() == "df98968437a3"


@pytest.mark.parametrize("subdirectory", [".", "ontology/ontologies"])
def test_rules_file_is_found_in_a_checkout_or_its_ontologies_directory(subdirectory, tmp_path):
    rules_file = write_pydial_domain(tmp_path / subdirectory, "Laptops11")

    assert find_pydial_rules(tmp_path, "lap") == rules_file


def test_directory_without_the_requested_domain_is_rejected(tmp_path):
    write_pydial_domain(tmp_path, "CamRestaurants")

    with pytest.raises(dlx.InputError, match=r"there is no Laptops11-rules\.json in"):
        find_pydial_rules(tmp_path, "lap")


@pytest.mark.parametrize(
    ("file_name", "content", "expected_message"),
    [
        pytest.param("Pets-rules.json", None, "No such file", id="missing rules"),
        pytest.param("Pets-rules.json", b'{"type": "pet", ', "as JSON", id="truncated"),
        pytest.param("Pets-rules.json", b"\xff\xfe\xfa", "as JSON", id="binary"),
        pytest.param("Pets-rules.json", b"[]", '"type" is required', id="array"),
        pytest.param("Pets-dbase.db", None, "the rules file's directory", id="missing database"),
        pytest.param("Pets-dbase.db", b"", "no such table", id="empty database"),
        pytest.param("Pets-dbase.db", b"not a database" * 20, "an intact copy", id="not SQLite"),
    ],
)
def test_missing_or_corrupt_file_is_named(file_name, content, expected_message, tmp_path):
    rules_file = write_pydial_domain(tmp_path)
    (tmp_path / file_name).unlink()
    if content is not None:
        (tmp_path / file_name).write_bytes(content)

    message = capture_read_error(rules_file)

    assert str(tmp_path / file_name) in message
    assert expected_message in message


def test_file_without_the_rules_suffix_is_rejected(tmp_path):
    database_file = write_pydial_domain(tmp_path).with_name("Pets-dbase.db")

    assert "Give a file named *-rules.json" in capture_read_error(database_file)


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"informable": None}, '"informable" is required and must be an object'),
        ({"requestable": [*HEADER, 7]}, '"requestable" must contain only slot names, got 7'),
        ({"informable": SEARCH}, '"informable" must list values for "name"'),
        ({"system_requestable": [*SEARCH, "phone"]}, 'must list values for "phone"'),
        ({"requestable": ["name", "size", "tame"]}, '"requestable" must include "colour"'),
        ({"requestable": [*HEADER, *map(str, range(92))]}, "at most 96 slots, got 97"),
        ({"system_requestable": ["size", "tame", "size"]}, "at least 3 distinct slots, got 2"),
        ({"system_requestable": ["name", *SEARCH]}, 'must not include "name"'),
        ({"header": [*HEADER[:-1], "fax"]}, 'Pets-dbase.db has no column "phone"'),
        ({"rows": []}, "Pets-dbase.db must have from 1 to"),
    ],
)
def test_invalid_ontology_or_database_is_rejected(overrides, expected_message, tmp_path):
    message = capture_read_error(write_pydial_domain(tmp_path, **overrides))

    assert str(tmp_path / "Pets-") in message
    assert expected_message in message


def test_domain_over_the_index_size_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(pydial, "MAX_INDEX_BITS", 16 * 6 - 1)  # 16 rows times 6 search values

    assert "rows times search values is 96" in capture_read_error(write_pydial_domain(tmp_path))
