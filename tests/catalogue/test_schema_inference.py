"""The column roles and values that `dlx domain new` infers."""

import json

import pytest

import dlx
from dlx_dialogue import read_domain
from support import HANDCRAFTED, ROOT, invoke_cli

CAMPSITES = (ROOT / "examples/catalogue/campsites.csv").read_bytes()
SIX_ROWS = "name,colour\nAda,red\nBo,red\nCy,blue\nDi,blue\nEd,green\nFay,green\n"


def test_roles_are_inferred_and_printed_with_reasons(create_domain):
    result = create_domain(CAMPSITES, file_name="campsites.csv")

    assert result.domain["entity"] == "campsite"
    assert list(result.domain["slots"]) == ["dogs", "price", "region", "setting", "shelter"]
    assert result.domain["details"] == ["address", "phone"]
    assert "38 different numbers, so in ranges" in result.output


def test_options_override_inferred_roles_and_entity_type(create_domain):
    flags = ["--name", "Address", "--search", "region,price", "--range", "price=15,45.5"]
    result = create_domain(CAMPSITES, *flags, "--ignore", "phone", "--entity", "pitch")

    assert (result.domain["entity"], result.domain["name"]) == ("pitch", "address")
    assert result.domain["slots"]["price"] == ["under 15", "15 to 45.5", "45.5 or more"]
    assert result.domain["details"] == ["dogs", "name", "setting", "shelter"]
    assert "01632" not in (result.directory / "table.csv").read_text()


def test_misspelled_column_name_gets_a_suggestion(create_domain):
    assert 'Did you mean "region"?' in create_domain(CAMPSITES, "--search", "regoin").stderr


def test_rows_with_missing_or_duplicate_names_are_kept(create_domain):
    result = create_domain(SIX_ROWS + "ada,blue\n,red\nGus,\nHal,n/a\n")

    assert result.domain["entities"] == 10
    assert result.domain["slots"] == {"colour": ["blue", "green", "red"]}
    assert "1 row with no name" in result.output
    assert "1 row with a repeated name" in result.output


def test_spelling_variants_are_merged_and_unknown_markers_are_excluded(create_domain):
    result = create_domain(SIX_ROWS + "Gus,ｒｅｄ\nHal,Blue.\nIda,NaN\nJo,#VALUE!\n")

    assert result.domain["slots"] == {"colour": ["blue", "green", "red"]}


def test_numbers_in_scientific_notation_are_binned(create_domain):
    fees = ["9E+00", "1.4E+01", "15", "2.5e+01", "5E-01", "1.1E+02"]
    table = "name,fee\n" + "".join(f"n{n},{fee}\n" for n, fee in enumerate(fees))

    column = read_domain(create_domain(table, "--range", "fee=10,20").directory).columns["fee"]

    assert column == ["under 10", *["10 to 20"] * 2, "20 or more", "under 10", "20 or more"]


def test_rows_are_numbered_without_a_name_column(create_domain):
    result = create_domain("size,colour\n" + "big,red\nsmall,red\nbig,blue\n" * 2)

    assert result.domain["entities"] == 6
    assert '"item 1"' in result.output


def test_nested_fields_become_columns_and_lists_become_cells(create_domain):
    records = [{"name": f"n{n}", "at": {"side": "ab"[n % 2]}, "tags": ["x", n]} for n in range(6)]
    result = create_domain(json.dumps(records), file_name="a.json")

    assert result.domain["slots"] == {"at.side": ["a", "b"]}
    assert 'n3,b,"x, 3"' in (result.directory / "table.csv").read_text()


def test_existing_domain_is_not_overwritten_without_force(create_domain, tmp_path):
    config_file = create_domain(SIX_ROWS).directory / "domain.toml"
    config_file.write_text(edited := config_file.read_text() + 'hello = "Hi"\n')

    result = invoke_cli("domain", "new", tmp_path / "cafes.csv", "--out", config_file.parent)

    assert (result.exit_code, "--force" in result.stderr) == (2, True)
    assert config_file.read_text() == edited


RESERVED_WORDS = "name,type\n" + "".join(
    f"{n},{v}\n" for n, v in enumerate(["none", "dontcare"] * 3, 7)
)


@pytest.mark.parametrize(
    "table", [SIX_ROWS, RESERVED_WORDS.replace("\n", "\nx", 6)], ids=["six", "reserved"]
)
def test_six_row_domain_with_one_search_slot_can_be_simulated(create_domain, tmp_path, table):
    overrides = {"simulator.domain": create_domain(table).directory, "simulator.environment": 1}

    result = dlx.run(HANDCRAFTED, overrides | {"run.test_dialogues": 300}, out=tmp_path / "run")

    assert result.test["success"] > 0.9


@pytest.mark.parametrize(
    ("name", "row_count"), [("attraction", 79), ("hotel", 33), ("restaurant", 110)]
)
def test_multiwoz_tables_are_inferred_without_options(create_domain, test_data, name, row_count):
    content = (test_data / f"catalogues/multiwoz-{name}.json").read_bytes()

    domain = create_domain(content, file_name=f"multiwoz-{name}.json").domain

    assert (domain["entity"], domain["entities"], domain["name"]) == (name, row_count, "name")
    assert {"area", "pricerange"} <= domain["slots"].keys()
    assert {"phone", "postcode", "address"} <= set(domain["details"])


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [
        ("libraries.csv", "library"),
        ("movies export.csv", "movie"),
        ("churches.csv", "church"),
        ("campus.csv", "campus"),
        ("data.csv", "item"),
    ],
)
def test_entity_type_is_the_singular_of_the_file_name(create_domain, file_name, expected):
    assert create_domain(SIX_ROWS, file_name=file_name).domain["entity"] == expected
