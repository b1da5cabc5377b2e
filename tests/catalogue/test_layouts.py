"""Rows that are not entities, and the ways in which JSON arranges records."""

import json

import pytest
from catalogue.tables import read_columns

from dlx_catalogue.options import ReaderOptions
from dlx_catalogue.readers import read_table

HEADER = "name,area,weight,price\n"
BODY = "Alba,north,3,10\nBell,north,4,20\nCork,south,5,30\n"
COLUMNS = {
    "name": ["Alba", "Bell", "Cork"],
    "area": ["north", "north", "south"],
    "weight": ["3", "4", "5"],
    "price": ["10", "20", "30"],
}
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]
PAIRS = [[record["name"], record] for record in RECORDS]
MARKDOWN_TABLE = "".join(
    f"| {line.replace(',', ' | ')} |\n" for line in f"{HEADER}---,:--,--:,---\n{BODY}".splitlines()
)


@pytest.mark.parametrize(
    ("content", "expected_note"),
    [
        (f"{HEADER},,kg,€\n{BODY}", 'units: row 2 "kg €"'),
        (f"{HEADER}-,-,m2,EUR per night\n{BODY}", "units: row 2"),
        (f"{HEADER}Unit,(text),[kg],\n{BODY}", "units: row 2"),
        (f"```csv\n{HEADER}{BODY}```\n", 'markup: row 1 "```csv", row 6 "```"'),
        (f"Here it is:\n~~~\n{HEADER}{BODY}~~~\nEnjoy!\n", 'footer: row 8 "Enjoy!"'),
        (MARKDOWN_TABLE, "markup: row 2"),
        (f"{HEADER}{BODY}\nSource: the council,,,\n", "footer: row 6"),
        (f"{HEADER}{BODY}Total,,,60\n* per night\n", "total: row 5"),
    ],
)
def test_row_that_is_not_an_entity_is_skipped_with_a_note(create_domain, content, expected_note):
    result = create_domain(content)

    assert read_columns(result) == COLUMNS
    assert expected_note in result.output


@pytest.mark.parametrize(
    "content",
    [
        f"{HEADER}Dale,,,free\n{BODY}",
        f"{HEADER},,n/a,?\n{BODY}",
        f"{HEADER},,2,5\n{BODY}",
        f"{HEADER}{BODY}Dale,,,\n",
        f'{HEADER}{BODY}Dale,"a\n```\nb",1,2\n',
    ],
)
def test_sparse_or_unusual_entity_is_kept(create_domain, content):
    assert create_domain(content).domain["entities"] == 4


def test_header_of_two_rows_names_the_columns(create_domain):
    result = create_domain(f"name,area,price,\n,,single,double\n{BODY}")

    assert list(read_columns(result)) == ["name", "area", "price.single", "price.double"]
    assert result.domain["entities"] == 3


JSON_DOCUMENTS = {
    "pairs": json.dumps(PAIRS),
    "reversed pairs": json.dumps([pair[::-1] for pair in PAIRS]),
    "nested pairs": json.dumps({"count": 3, "items": PAIRS}),
    "one pair a line": "\n".join(map(json.dumps, PAIRS)),
    "pages": json.dumps([RECORDS[:2], RECORDS[2:]]),
    "nested arrays": json.dumps({"range": "A1:D4", "values": [list(COLUMNS), *ROWS]}),
    "columns and data": json.dumps({"columns": list(COLUMNS), "index": [0, 1, 2], "data": ROWS}),
    "map of columns": json.dumps(COLUMNS),
    "map of indexed columns": json.dumps({k: dict(enumerate(v)) for k, v in COLUMNS.items()}),
    "code fence": f"```json\n{json.dumps(RECORDS)}\n```\n",
}


@pytest.mark.parametrize("layout", JSON_DOCUMENTS)
def test_json_layout_gives_one_entity_per_record(create_domain, layout):
    assert read_columns(create_domain(JSON_DOCUMENTS[layout], file_name="a.json")) == COLUMNS


def test_key_of_a_pair_is_a_column_unless_the_record_repeats_it(create_domain):
    content = json.dumps([[f"k{index}", record] for index, record in enumerate(RECORDS)])

    columns = read_columns(create_domain(content, file_name="a.json"))

    assert columns == {"key": ["k0", "k1", "k2"]} | COLUMNS


def test_repeated_json_key_does_not_replace_a_record(create_domain):
    content = '{"Rex": {"age": 1}, "Rex": {"age": 2}, "Ada": {"age": 2}}'

    assert read_columns(create_domain(content, file_name="a.json"))["age"] == ["1", "2", "2"]


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("a.csv", "name,netWeight\n,kg\nAlba,3\nBell,4\n"),
        ("a.jsonl", '{"name": "", "netWeight": "kg"}\n{"name": "Alba", "netweight": 3}\n'),
    ],
)
def test_table_keeps_the_written_headers_and_the_units(tmp_path, file_name, content):
    (tmp_path / file_name).write_text(content)

    table = read_table(tmp_path / file_name, ReaderOptions())

    assert table.headers == {"name": "name", "netweight": "netWeight"}
    assert table.units == {"netweight": "kg"}
