"""Input beyond a stated limit is rejected with that limit."""

import json

import pytest
from catalogue.tables import create_workbook, read_columns, serialize_workbook

from support import invoke_cli

TABLE = "name,area,photo\nAlba,north,a\nBell,north,b\nCork,south,c\n"


def format_records(field, count):
    """Format `count` JSON records, in which the object under `field` has a key of its own."""
    return json.dumps(
        [{"name": f"n{n}", "area": "ab"[n % 2], field: {f"key{n}": n}} for n in range(count)]
    )


def test_json_with_too_many_keys_is_rejected_with_the_field_to_ignore(create_domain):
    result = create_domain(format_records("stock", 2_100), file_name="a.json")

    assert result.exit_code == 2
    assert "over 2,000 columns" in result.stderr
    assert 'under "stock". Exclude it with --ignore' in result.stderr


def test_ignored_json_field_is_not_flattened(create_domain):
    result = create_domain(format_records("Stock", 2_100), "--ignore", "stock", file_name="a.json")

    assert list(read_columns(result)) == ["name", "area"]


def test_update_can_ignore_a_field_but_not_a_column_in_use(create_domain, tmp_path):
    result = create_domain(format_records("stock", 2_100), "--ignore", "stock", file_name="a.json")
    arguments = ["domain", "update", result.directory, tmp_path / "a.json", "--ignore"]

    assert invoke_cli(*arguments, "stock").exit_code == 0
    assert 'has no column "area"' in invoke_cli(*arguments, "stock,area").stderr


def test_csv_with_too_many_columns_is_rejected(create_domain):
    result = create_domain((",".join(f"c{n}" for n in range(2_001)) + "\n") * 3)

    assert (result.exit_code, "row 1 has over 2,000 columns" in result.stderr) == (2, True)


def test_columns_beyond_the_slot_limit_get_a_note(create_domain):
    header = ",".join(["name", *(f"c{n}" for n in range(97))])

    result = create_domain(f"{header}\nAlba{',x' * 97}\nBell{',x' * 97}\nCork{',y' * 97}\n")

    assert "Left 2 columns unused, since a domain has 96 slots at most" in result.output


def test_empty_trailing_columns_do_not_count(create_domain):
    result = create_domain(TABLE.replace("\n", "," * 16_381 + "\n"))

    assert list(read_columns(result)) == ["name", "area", "photo"]


def test_sparse_json_with_too_many_cells_is_rejected(create_domain):
    records = [{f"key{n}": n for n in range(2_000)}, *[{"key0": 1}] * 50_000]

    result = create_domain(json.dumps(records), file_name="a.json")

    assert (result.exit_code, "over 100,000,000 cells" in result.stderr) == (2, True)


@pytest.mark.parametrize(("opening", "closing"), [('{"a":', "}"), ("[", "]")])
def test_json_nesting_is_limited(create_domain, opening, closing):
    def format_nested(depth):
        value = opening * (depth - 1) + "1" + closing * (depth - 1)
        return f'[{{"name": "a", "kind": {value}}}]'

    assert create_domain(format_nested(32), file_name="a.json").exit_code == 0
    assert "limit is 32 levels" in create_domain(format_nested(33), file_name="a.json").stderr


def test_oversized_cell_is_rejected_unless_its_column_is_ignored(create_domain):
    content = TABLE.replace(",c\n", f",{'c' * 1_000_001}\n")

    assert '"photo" has 1,000,001 characters' in create_domain(content).stderr
    assert create_domain(content, "--ignore", "photo").exit_code == 0


def test_oversized_column_name_is_rejected(create_domain):
    assert "has 1,001 characters" in create_domain(TABLE.replace("photo", "p" * 1_001)).stderr


def test_cell_of_many_digits_is_read_without_backtracking(create_domain):
    cell = "1" * 100_000 + "!"

    assert read_columns(create_domain(TABLE.replace(",a\n", f",{cell}\n")))["photo"][0] == cell


def test_oversized_file_is_rejected(create_domain, tmp_path):
    with (tmp_path / "cafes.csv").open("wb") as file:
        file.truncate(2**30 + 1)

    assert "over 1,073,741,824 bytes" in create_domain(None).stderr


def test_workbook_that_expands_past_the_limit_is_rejected(create_domain, monkeypatch):
    monkeypatch.setattr("dlx_catalogue.limits.MAX_FILE_SIZE", 100_000)
    workbook = create_workbook(line.split(",") for line in TABLE.splitlines())

    result = create_domain(serialize_workbook(workbook, {"Alba": "a" * 100_000}))

    assert (result.exit_code, "it expands to" in result.stderr) == (2, True)
