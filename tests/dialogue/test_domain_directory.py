"""Reading and validating a domain directory."""

import math

import pytest
from dialogue.factories import TABLE, write_domain_directory

import dlx
from dlx_dialogue import NOT_AVAILABLE, read_domain_directory, validate_domain_directory
from dlx_dialogue.formats import domain_directory

with_both_functions = pytest.mark.parametrize(
    "function", [read_domain_directory, validate_domain_directory]
)


def capture_error(directory, function=read_domain_directory):
    with pytest.raises(dlx.InputError) as error:
        function(directory)
    return str(error.value)


def test_cells_are_normalized_binned_and_uniquely_named(tmp_path):
    domain = read_domain_directory(write_domain_directory(tmp_path, ranges={"price": [10, 20.5]}))

    assert domain.columns == {
        "colour": ["red", "red", "blue", "red", NOT_AVAILABLE],
        "name": ["Ada", "Bo", "Cy", "ada (2)", "item 5"],
        "phone": ["01", "02", NOT_AVAILABLE, "04", "05"],
        "price": ["under 10", "10 to 20.5", "free", "20.5 or more", "10 to 20.5"],
    }
    assert domain.values["price"] == ["under 10", "10 to 20.5", "20.5 or more", "free"]
    assert domain.ranges["price"]["under 10"] == (-math.inf, 10)
    assert [domain.get_display_value(slot, 1) for slot in domain.search] == ["Red", "$10"]


def test_hash_is_stable_across_releases(tmp_path):
    directory = write_domain_directory(tmp_path, ranges={"price": [10, 20.5]})

    assert read_domain_directory(directory).compute_hash() == "c37971516241"


def test_nlu_and_nlg_tables_are_loaded_without_changing_the_hash(tmp_path):
    expected_hash = read_domain_directory(write_domain_directory(tmp_path)).compute_hash()
    write_domain_directory(
        tmp_path,
        labels={"colour": "coat"},
        slot_synonyms={"phone": ["hotline"]},
        synonyms={"colour": {"RED": ["ginger"]}},
        wording={"hello": "Hi"},
    )

    domain = read_domain_directory(tmp_path)

    assert domain.compute_hash() == expected_hash
    assert (domain.labels["colour"], domain.wording) == ("coat", {"hello": "Hi"})
    assert list(domain.slot_synonyms["phone"]) == ["hotline"]
    assert domain.synonyms == {"colour": {"red": ["ginger"]}}


def test_files_may_start_with_a_byte_order_mark(tmp_path):
    expected = read_domain_directory(write_domain_directory(tmp_path))
    for file in tmp_path.iterdir():
        file.write_text(file.read_text(encoding="utf-8"), encoding="utf-8-sig")

    assert read_domain_directory(tmp_path) == expected


def test_column_names_may_contain_dots_or_equal_spec_keywords(tmp_path):
    table = TABLE.replace("colour,price,phone", "use,price.single,extends")
    write_domain_directory(
        tmp_path,
        table,
        search=["use", "price.single"],
        details=["extends"],
        ranges={"price.single": [10]},
        labels={"use": "purpose", "extends": "base"},
    )

    domain = read_domain_directory(tmp_path)

    assert list(domain.ranges["price.single"]) == ["under 10", "10 or more"]
    assert list(domain.labels.values()) == ["base", "name", "price single", "purpose"]


@with_both_functions
@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"format": 3}, "has format 3"),
        ({"format": None}, '"format" is missing'),
        ({"serach": ["colour"]}, 'Did you mean "search"?'),
        ({"search": ["color"]}, 'search: the table has no column "color". Did you mean "colour"?'),
        ({"search": "colour"}, "must be a list"),
        ({"entity": " "}, '" " in entity is blank'),
        ({"synonyms": {"colour": {"red": [""]}}}, '"" in synonyms.colour.red is blank'),
        ({"decimal": ";"}, 'decimal: cannot be ";"'),
        ({"ranges": [10]}, "ranges: must be a table"),
        ({"ranges": {"price": []}}, 'the bin edges of "price" must be increasing'),
        ({"ranges": {"price": [20, 10]}}, "got [20, 10]"),
        ({"ranges": {"price": ["10"]}}, "ranges.price: must be a number"),
        ({"ranges": {"price": {"single": [10]}}}, "Quote a name that contains a dot"),
        ({"ranges": {"price": [True]}}, "ranges.price: must be a number"),
        ({"ranges": {"price": ["12:00", "09:00"]}}, "got [12:00, 09:00]"),
        ({"types": {"price": "money"}}, 'types.price: cannot be "money"'),
        ({"units": {"cost": "EUR"}}, 'units: the table has no column "cost"'),
        ({"search": []}, "search is empty"),
        ({"details": ["price"]}, '"price" is listed twice'),
        ({"labels": {"fax": "x"}}, 'labels: the table has no column "fax"'),
    ],
)
def test_invalid_config_is_rejected(function, overrides, expected_message, tmp_path):
    message = capture_error(write_domain_directory(tmp_path, **overrides), function)

    assert str(tmp_path / "domain.toml") in message
    assert expected_message in message


@with_both_functions
@pytest.mark.parametrize(
    ("file_name", "content", "expected_message"),
    [
        ("domain.toml", None, "created by dlx domain new"),
        ("domain.toml", b'search = ["colour"', "is not valid TOML"),
        ("domain.toml", b'entity = "caf\xe9"', "UTF-8"),
        ("table.csv", None, "created by dlx domain new"),
        ("table.csv", b"", "is empty"),
        ("table.csv", b"name,caf\xe9\n", "is not UTF-8"),
        ("table.csv", b"name,price,price\n", 'duplicate column name "price"'),
    ],
)
def test_missing_or_corrupt_file_is_named(function, file_name, content, expected_message, tmp_path):
    file = write_domain_directory(tmp_path) / file_name
    file.unlink()
    if content is not None:
        file.write_bytes(content)

    message = capture_error(tmp_path, function)

    assert str(file) in message
    assert expected_message in message


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"table": TABLE.replace(",free,n/a", "")}, "table.csv, line 4: it has 2 cells"),
        ({"table": TABLE.partition("\n")[0]}, "table.csv must have from 1 to 1,000,000 rows"),
        ({"ranges": {"colour": [1]}}, 'domain.toml: ranges: "colour" contains no numbers'),
        ({"unknown": ["red", "blue", "?"]}, 'domain.toml: search: "colour" is unknown'),
        ({"synonyms": {"colour": {"rad": ["x"]}}}, 'toml: synonyms: "colour" has no value "rad"'),
    ],
)
def test_row_errors_are_raised_by_reading_but_not_validation(overrides, expected_message, tmp_path):
    validate_domain_directory(write_domain_directory(tmp_path, **overrides))

    assert expected_message in capture_error(tmp_path)


def test_domain_over_the_index_size_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(domain_directory, "MAX_INDEX_BITS", 34)  # 5 rows times 2 + 5 values is 35

    assert 'Make "price" a detail' in capture_error(write_domain_directory(tmp_path))


def test_all_invalid_keys_are_reported_together(tmp_path):
    with pytest.raises(dlx.SpecError) as error:
        read_domain_directory(write_domain_directory(tmp_path, entity=1, labels={"price": 2}))

    assert [problem.key for problem in error.value.problems] == ["entity", "labels.price"]


MIXED_TABLE = "name,colour,price,phone\nA,Y,５,1\nB,yes,NA,2\nC,no,１，２００,3\nD,no,7,4\n"


@pytest.mark.parametrize(
    ("version", "expected_colours", "expected_prices"),
    [
        (1, ["no", "Y", "yes"], ["NA", "１，２００"]),
        (2, ["no", "Y"], [NOT_AVAILABLE, "10 or more"]),
    ],
)
def test_only_format_2_derives_search_values_from_the_column_type(
    tmp_path, version, expected_colours, expected_prices
):
    write_domain_directory(tmp_path, MIXED_TABLE, format=version, ranges={"price": [10]})

    domain = read_domain_directory(tmp_path)

    assert domain.values["colour"] == expected_colours
    assert domain.columns["price"][1:3] == expected_prices
    assert domain.get_column("price").values == ("5", "7", "1200")


def test_declared_types_units_and_orders_replace_inference(tmp_path):
    overrides = {"types": {"phone": "number"}, "order": {"colour": ["red", "blue"]}}
    write_domain_directory(tmp_path, MIXED_TABLE, units={"price": "EUR"}, **overrides)
    assert read_domain_directory(tmp_path).get_column("price").unit == "€"

    domain = read_domain_directory(write_domain_directory(tmp_path, **overrides))

    assert domain.get_column("phone").values == ("1", "2", "4", "5")
    assert domain.get_column("colour").values == ("red", "blue")


def test_cell_hash_detects_an_edit_within_a_bin(tmp_path):
    old, new = (
        read_domain_directory(write_domain_directory(tmp_path, table, ranges={"price": [10]}))
        for table in (TABLE, TABLE.replace("$5", "$6"))
    )

    assert old.compute_hash() == new.compute_hash()
    assert old.compute_cell_hash() != new.compute_cell_hash()


def test_synonyms_apply_to_the_elements_of_a_set_in_a_detail(tmp_path):
    table = TABLE.replace("phone", "tags").replace(",01", ",Wool;silk")
    write_domain_directory(tmp_path, table, details=["tags"], synonyms={"tags": {"wool": ["yarn"]}})

    assert read_domain_directory(tmp_path).synonyms == {"tags": {"Wool": ["yarn"]}}
