"""The types that `dlx domain new` reports, and the roles that it derives from them."""

import csv
import json

import pytest

from dlx_dialogue import read_domain
from support import invoke_cli

SHOP = """name,tags,opens,price,phone
Alpha,"wool, red",8 am,£10,01
Bravo,wool,09:15,£22,02
Delta,red,2:30 pm,NA,03
Echo,wool,17:00,£60,04
"""
DATES = "name,kind,since\nA,x,03/04/2024\nB,x,05/06/2024\nC,y,07/08/2024\nD,y,01/02/2024\n"


def test_sets_and_times_are_search_slots_and_their_types_are_shown(create_domain):
    result = create_domain(SHOP)

    assert result.domain["slots"]["opens"] == ["before 14:00", "14:00 or later"]
    assert result.domain["slots"]["price"] == ["under 20", "20 or more"]
    assert "lists of 2 elements" in result.output
    assert "number (£)" in invoke_cli("domain", "show", result.directory).stdout


def test_json_summary_has_the_documented_keys(create_domain):
    summary = create_domain(SHOP).domain

    assert summary.keys() == {
        *("entity", "entities", "name", "slots", "details", "types", "units", "data", "hash")
    }
    assert summary["types"] == {
        "name": "text", "opens": "time", "phone": "text", "price": "number", "tags": "set"
    }  # fmt: skip
    assert summary["units"] == {"price": "£"}


def test_options_set_a_type_and_the_edges_of_times(create_domain):
    summary = create_domain(SHOP, "--type", "tags=category", "--range", "opens=9am,15:00").domain

    assert summary["types"]["tags"] == "category"
    assert summary["slots"]["opens"] == ["before 09:00", "09:00 to 15:00", "15:00 or later"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--type", "tags=list"], "The types are category, boolean"),
        (["--type", "tag=set"], 'Did you mean "tags"?'),
        (["--range", "price=09:00"], '"price" contains no times'),
    ],
)
def test_invalid_type_or_edges_are_rejected(create_domain, flags, message):
    assert message in create_domain(SHOP, *flags).stderr


def test_ambiguous_dates_are_reported_until_the_order_is_given(create_domain):
    result = create_domain(DATES)
    assert result.domain["types"]["since"] == "text"
    assert "--date-order" in result.output

    result = create_domain(DATES, "--date-order", "mdy")

    assert read_domain(result.directory).get_column("since").get_values(0) == ("2024-03-04",)
    assert "--date-order" not in result.output


def test_ambiguous_number_in_a_detail_is_reported(create_domain):
    result = create_domain('name,kind,fee\nA,x,"1,500"\nB,x,"2,500"\nC,y,7\n', "--detail", "fee")

    assert "can be 1500 or 1.5" in result.output


def test_hundreds_beside_an_ambiguous_number_imply_a_thousands_separator(create_domain):
    result = create_domain('name,kind,mass\nA,x,"2,000"\nB,x,"3,500"\nC,y,500\n')

    assert read_domain(result.directory).get_column("mass").numbers.tolist() == [2000, 3500, 500]


def test_camel_case_gives_a_label_and_a_units_row_gives_the_unit(create_domain):
    result = create_domain("name,kind,netMass\n,,(kg)\nA,x,1\nB,x,2\nC,y,3\nD,y,5\n")

    assert result.domain["units"] == {"netmass": "kg"}
    assert read_domain(result.directory).labels["netmass"] == "net mass"


def test_attribute_is_not_proposed_as_the_name(create_domain):
    result = create_domain("id,kind,finish\n1,a,matt\n2,a,matt\n3,b,oiled\n4,b,raw\n5,b,waxed\n")

    assert list(result.domain["slots"]) == ["finish", "kind"]
    assert read_domain(result.directory).columns["name"][0] == "item 1"


@pytest.mark.parametrize("header", ["id", "UserID", "ticket no", "#"])
def test_identifier_is_never_a_search_slot(create_domain, header):
    rows = "".join(f"desk {letter},{7 * n + 3},0{n}\n" for n, letter in enumerate("abcdef"))

    result = create_domain(f"counter,{header},phone\n{rows}")

    assert list(result.domain["slots"]) == ["counter"]
    assert read_domain(result.directory).columns["name"][0] == "desk a"


@pytest.fixture
def import_table(create_domain, test_data):
    def run_domain_new(path):
        return create_domain((test_data / path).read_bytes(), file_name=path.split("/")[-1])

    return run_domain_new


def test_flower_shop_has_no_name(import_table):
    result = import_table("catalogues/flowershop.csv")

    assert list(result.domain["slots"]) == ["color", "occasion", "price", "type"]
    assert "No column names the rows" in result.output


def test_hospital_is_searched_by_department(import_table):
    assert list(import_table("multiwoz/db/hospital_db.json").domain["slots"]) == ["department"]


def test_penguins_are_searched_by_species_and_not_by_sample_number(import_table):
    summary = import_table("catalogues/penguins_raw.csv").domain

    assert len(summary["slots"]["species"]) == 3
    assert "sample number" in summary["details"]
    assert len(summary["slots"]["body mass (g)"]) == 4  # NA is not a fifth value.


def test_train_times_are_binned(import_table):
    summary = import_table("multiwoz/db/train_db.json").domain

    assert (summary["types"]["leaveat"], len(summary["slots"]["leaveat"])) == ("time", 4)
    assert summary["units"] == {"duration": "min", "price": "£"}


@pytest.mark.parametrize("cell", ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x", "'=1", "''@a", "'a", "-5"])
def test_formula_stays_text_in_the_table_and_reads_back_unchanged(create_domain, cell):
    records = [{"name": cell + "x" * n, "kind": "ab"[n % 2], "=note": cell} for n in range(4)]

    directory = create_domain(json.dumps(records), file_name="a.json").directory

    with (directory / "table.csv").open(encoding="utf-8", newline="") as file:
        stored_cells = {stored for row in csv.reader(file) for stored in row}
    assert {stored for stored in stored_cells if stored[0] in "=+-@"} <= {"-5"}
    domain = read_domain(directory)
    assert (domain.columns["name"][0], domain.columns["=note"][0]) == (cell, cell)
