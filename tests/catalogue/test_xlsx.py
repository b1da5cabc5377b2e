"""A workbook is read as its sheet is displayed."""

import datetime
import random
import zipfile

import pytest
from catalogue.tables import create_workbook, read_columns, serialize_workbook
from openpyxl.utils.datetime import CALENDAR_MAC_1904

ROWS = [
    ["name", "area", "cost", "price"],
    ["Alba", "north", 7701, 10],
    ["Bell", "north", 7702, 20],
    ["Cork", "south", 7703, 30],
    ["Dale", "south", 7704, 40],
]
NAMES = ["Alba", "Bell", "Cork", "Dale"]


@pytest.fixture
def workbook():
    return create_workbook(ROWS)


@pytest.fixture
def import_workbook(create_domain, workbook):
    def run_domain_new(*flags, replacements=None):
        return create_domain(serialize_workbook(workbook, replacements), *flags, file_name="a.xlsx")

    return run_domain_new


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (5, '0"%"', "5%"),
        (5, r"0\%", "5%"),
        (1 / 3, "0%", "33%"),
        (2.5, "0", "3"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (12, "#,##0.00 [$€-407]", "12.00 €"),
        (3, 'General" kg"', "3 kg"),
        (2125550123, "[<=9999999]###-####;(###) ###-####", "(212) 555-0123"),
        (1, '"yes";;"no"', "yes"),
        (0, '"yes";;"no"', "no"),
        ("7b", '"Room "@', "Room 7b"),
        (4006381333931, "General", "4006381333931"),
        (7701, ";;;", ""),
        (-5, '"$"0.00_);[Red]("$"0.00)', "-$5.00"),
        (0, '_("$"* #,##0_);_("$"* (#,##0);_("$"* "-"_);_(@_)', "$0"),
        (datetime.time(18, 5), "hh:mm", "18:05"),
        (datetime.time(18, 5), "h:mm AM/PM", "6:05 PM"),
        (datetime.timedelta(hours=30), "[h]:mm", "30:00"),
        (datetime.date(2026, 2, 1), "mmm yyyy", "Feb 2026"),
        (datetime.date(2026, 2, 1), "d mmmm yyyy", "1 February 2026"),
        (datetime.date(2026, 2, 1), "dddd", "Sunday"),
        (datetime.date(1900, 2, 1), "mm-dd-yy", "1900-02-01"),
        (datetime.datetime(2026, 2, 1, 9, 30), "dd/mm/yyyy", "2026-02-01"),
        (datetime.datetime(2026, 2, 1, 9, 30), "m/d/yy h:mm", "2026-02-01 09:30"),
    ],
)
def test_cell_is_read_with_its_number_format(
    workbook, import_workbook, value, number_format, expected
):
    workbook.active["C2"] = value
    workbook.active["C2"].number_format = number_format

    assert read_columns(import_workbook("--detail", "cost"))["cost"][0] == expected


def test_date_in_the_1904_system_is_not_shifted(workbook, import_workbook):
    workbook.epoch = CALENDAR_MAC_1904
    workbook.active["C2"] = datetime.date(2026, 2, 1)

    assert read_columns(import_workbook())["cost"][0] == "2026-02-01"


def test_thousands_separator_of_a_number_format_is_not_ambiguous(workbook, import_workbook):
    for cell in workbook.active["C"]:
        cell.number_format = "#,##0"

    result = import_workbook("--range", "cost")

    assert read_columns(result)["cost"][0] == "7,701"
    assert result.domain["slots"]["cost"] == ["under 7703", "7703 or more"]


def test_escaped_characters_are_decoded(workbook, import_workbook):
    workbook.active["A2"] = "Alba_x000D_\nInn"
    workbook.active["A3"] = "Bell_x0009_Inn"

    assert read_columns(import_workbook())["name"][:2] == ["Alba Inn", "Bell Inn"]


def test_merged_range_gives_its_value_to_every_cell(workbook, import_workbook):
    workbook.active.merge_cells("B2:B4")
    workbook.active.merge_cells("C5:D5")

    columns = read_columns(import_workbook())

    assert columns["area"] == ["north", "north", "north", "south"]
    assert columns["price"] == ["10", "20", "30", "7704"]


def test_merged_title_and_section_heading_are_not_entities(workbook, import_workbook):
    sheet = workbook.active
    for number, text in [(1, "Inns"), (5, "In the south")]:
        sheet.insert_rows(number)
        sheet.cell(number, 1, text)
        sheet.merge_cells(f"A{number}:D{number}")

    result = import_workbook()

    assert read_columns(result)["name"] == NAMES
    assert 'row 5 "In the south"' in result.output


@pytest.mark.parametrize(
    ("header_rows", "merged_ranges", "expected"),
    [
        (
            [["name", "area", "rate"], [None, None, "low", "high"]],
            ["A1:A2", "B1:B2", "C1:D1"],
            ["name", "area", "rate.low", "rate.high"],
        ),
        ([["Inn", None, "Money"], ROWS[0]], ["A1:B1", "C1:D1"], ROWS[0]),
    ],
)
def test_merged_header_of_two_rows_names_the_columns(
    create_domain, header_rows, merged_ranges, expected
):
    workbook = create_workbook([*header_rows, *ROWS[1:]])
    for merged_range in merged_ranges:
        workbook.active.merge_cells(merged_range)

    columns = read_columns(create_domain(serialize_workbook(workbook)))

    assert (list(columns), columns["name"]) == (expected, NAMES)


@pytest.mark.parametrize("method", ["hidden", "grouped", "zero width"])
def test_hidden_column_is_omitted_with_a_note(workbook, import_workbook, method):
    dimensions = workbook.active.column_dimensions
    if method == "grouped":
        dimensions.group("C", "D", hidden=True)
    elif method == "hidden":
        dimensions["C"].hidden = True
    else:
        dimensions["C"].width = 0.001

    result = import_workbook()

    assert list(read_columns(result)) == ["name", "area"] + ["price"] * (method != "grouped")
    assert "hidden column" in result.output
    assert "--include-hidden" in result.output
    assert list(read_columns(import_workbook("--include-hidden"))) == ROWS[0]


def test_ignore_accepts_the_name_of_a_hidden_column(workbook, import_workbook):
    workbook.active.column_dimensions["C"].hidden = True

    assert list(read_columns(import_workbook("--ignore", "cost"))) == ["name", "area", "price"]


@pytest.mark.parametrize("method", ["filtered", "grouped"])
def test_hidden_rows_are_omitted_with_a_note(workbook, import_workbook, method):
    sheet = workbook.active
    if method == "grouped":
        sheet.row_dimensions.group(2, 3, hidden=True)
    else:
        sheet.auto_filter.ref = "A1:D5"
        sheet.auto_filter.add_filter_column(1, ["south"])
        sheet.row_dimensions[2].hidden = sheet.row_dimensions[3].hidden = True

    result = import_workbook()

    assert read_columns(result)["name"] == ["Cork", "Dale"]
    assert "Skipped 2 hidden rows: 2, 3." in result.output
    assert read_columns(import_workbook("--include-hidden"))["name"] == NAMES


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_hidden_sheet_is_read_only_on_request(workbook, import_workbook, state):
    sheet = workbook.create_sheet("Suppliers", 0)
    for row in [["name", "area"], ["Acme", "east"], ["Zeta", "east"]]:
        sheet.append(row)
    sheet.sheet_state = state
    workbook.active = 1

    result = import_workbook()

    assert read_columns(result)["name"] == NAMES
    assert "Skipped 1 hidden sheet: Suppliers." in result.output
    assert read_columns(import_workbook("--table", "Suppliers"))["name"] == ["Acme", "Zeta"]


def test_workbook_whose_only_table_is_hidden_is_rejected(workbook, import_workbook):
    workbook.active.sheet_state = "hidden"
    workbook.active = workbook.create_sheet("Cover")

    result = import_workbook()

    assert (result.exit_code, "--include-hidden" in result.stderr) == (2, True)


def test_sheet_of_notes_is_skipped(workbook, import_workbook):
    workbook.create_sheet("Notes", 0).append(["Prices are per night."])

    result = import_workbook()

    assert read_columns(result)["name"] == NAMES
    assert "without a table: Notes" in result.output


def cache_results(text, cell_type="n"):
    """Return the replacement that stores `text` as the result of the formula in D2."""
    return {'<c r="D2">': f'<c r="D2" t="{cell_type}">', "</f><v />": f"</f><v>{text}</v>"}


@pytest.mark.parametrize("replacements", [None, cache_results("0")], ids=["none", "placeholder"])
def test_formula_without_a_cached_value_is_rejected(workbook, import_workbook, replacements):
    workbook.active["D2"] = "=C2*2"

    result = import_workbook(replacements=replacements)

    assert result.exit_code == 2
    assert "the formula in cell D2 has no cached value" in result.stderr
    assert read_columns(import_workbook("--ignore", "price"))["name"] == NAMES


@pytest.mark.parametrize(("text", "cell_type"), [("15402", "n"), ("", "str"), ("0", "n")])
def test_formula_is_read_as_its_cached_value(workbook, import_workbook, text, cell_type):
    workbook.active["D2"] = "=C2*2"
    workbook.calculation.fullCalcOnLoad = False

    result = import_workbook(replacements=cache_results(text, cell_type))

    assert read_columns(result)["price"][0] == text


def test_uncalculated_total_row_is_skipped(workbook, import_workbook):
    workbook.active.append(["Total", None, None, "=SUM(D2:D5)"])

    assert read_columns(import_workbook())["name"] == NAMES


def test_truncated_sheet_is_rejected(import_workbook):
    result = import_workbook(replacements={"</sheetData>": "", "</worksheet>": ""})

    assert (result.exit_code, "not a readable xlsx" in result.stderr) == (2, True)


def test_corrupt_xml_is_read_or_rejected_without_a_traceback(workbook, import_workbook, tmp_path):
    workbook.active.merge_cells("B2:B3")
    workbook.active["C2"].number_format = '0.0"%"'
    workbook.save(tmp_path / "original.xlsx")
    with zipfile.ZipFile(tmp_path / "original.xlsx") as archive:
        tokens = archive.read("xl/worksheets/sheet1.xml").decode().split('"')[1::2]
    rng, exit_codes = random.Random(0), set()
    for _ in range(30):
        value = rng.choice(["", "-1", "9999999999", "XFD1048576", "B3:A1", "A1:XFD1048576", "<"])
        replacements = {f'"{rng.choice(tokens)}"': f'"{value}"'}
        exit_codes.add(import_workbook(replacements=replacements).exit_code)

    assert exit_codes == {0, 2}
