"""The types, units and parsed values of columns."""

import datetime
import math

import numpy as np
import pytest

from dlx_dialogue import NOT_AVAILABLE, Column, ColumnOptions, ColumnType, parse_date, parse_time

NAN = math.nan


def compute_ordinal(iso_date):
    return datetime.date.fromisoformat(iso_date).toordinal()


@pytest.mark.parametrize(
    ("name", "cells", "expected_unit", "expected_numbers"),
    [
        ("hours_per_week", ["10", "20", "37"], "h", [10, 20, 37]),
        ("price_per_kg", ["10", "20", "37"], "", [10, 20, 37]),
        ("x", ["$1,200", "$3.50", "-$2"], "$", [1200, 3.5, -2]),
        ("x", ["1.200,50 €", "3,5 €", "EUR 7"], "€", [1200.5, 3.5, 7]),
        ("x", ["1 pound", "2.50 pounds", "free"], "£", [1, 2.5, 0]),
        ("x", ["$1.2M", "$950k", "$10"], "$", [1_200_000, 950_000, 10]),
        ("x", ["1'200", "12 345", "1,23,456"], "", [1200, 12345, 123456]),
        ("x", ["１２", "１，２００", "３．５"], "", [12, 1200, 3.5]),
        ("x", ["500 g", "1.1 kg", "20 g"], "g", [500, 1100, 20]),
        ("x", ["45 min", "1 h 30 min", "2 hours"], "min", [45, 90, 120]),
        ("x", ["4000 mAh", "4500 mAh"], "mAh", [4000, 4500]),
        ("x", ["5%", "12.5%"], "%", [5, 12.5]),
        ("x", ["4", "NA", "5", "NA", "TBD"], "", [4, NAN, 5, NAN, NAN]),
        ("x", ["4", "on request", "5+", "on request"], "", [4, NAN, 5, NAN]),
        ("body mass (g)", ["3750", "3.8 kg"], "g", [3750, 3800]),
        ("x", ["45 m²", "50 m2", "1,000 sq ft"], "m²", [45, 50, 92.90304]),
        ("area_m2", ["45", "50"], "m²", [45, 50]),
        ("price_eur", ["10", "12"], "€", [10, 12]),
        ("price_min", ["10", "12"], "", [10, 12]),
        ("duration_min", ["10", "12"], "min", [10, 12]),
        ("width_in", ["10", "12"], "in", [10, 12]),
        ("x", ["4.5/5", "3/5"], "", [4.5, 3]),
        ("x", ["40k", "52.5k"], "", [40_000, 52_500]),
        ("x", ["500 kg", "2 tonnes", "20 kg"], "kg", [500, 2000, 20]),
    ],
)
def test_numbers_are_parsed_in_one_unit(name, cells, expected_unit, expected_numbers):
    column = Column(name, cells)

    assert (column.type, column.unit) == (ColumnType.NUMBER, expected_unit)
    np.testing.assert_array_equal(column.numbers, expected_numbers)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["01223902088", "1223300085"]),
        ("x", ["+44 123 456", "+44 654 321"]),
        ("x", ["4006381333931", "9780306406157"]),
        ("x", ["3G", "4G", "5G"]),
        ("x", ["12 High St", "3 Mill Lane"]),
        ("zip_code", ["10115", "80331"]),
        ("trainID", ["7075", "2289"]),
        ("phone number", ["555 123 456", "555 654 321"]),
    ],
)
def test_codes_that_look_numeric_are_text(name, cells):
    column = Column(name, cells)

    assert (column.type, column.warning, column.values) == ("text", None, tuple(sorted(cells)))


def test_mixed_currencies_are_not_compared():
    column = Column("price", ["$10", "€9", "$12"])

    assert not column.is_ordered
    assert '"$" does not convert to "€"' in column.warning


def test_na_is_unknown_among_numbers_but_a_value_among_categories():
    assert Column("x", ["1.5", "NA", "2", "inf"]).known.tolist() == [True, False, True, False]
    assert Column("x", ["EU", "NA", NOT_AVAILABLE]).known.tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[("09:15", 555), ("9h15", 555), ("24:08", 1448), ("5:30:30", 330.5), ("noon", 720)],
        *[("12 am", 0), ("12:30 PM", 750), ("5pm", 1020), ("5.30 p.m.", 1050)],
        *[("5", None), ("5.30", None), ("13 pm", None), ("9:75", None), ("5:30-21:00", None)],
    ],
)
def test_time_is_parsed_to_minutes(text, expected):
    assert parse_time(text) == expected


@pytest.mark.parametrize(
    "text",
    ["2024-05-13", "2024/5/13", "13 May 2024", "May 13th, 2024", "13-May-24", "13.05.2024",
     "5/13/2024", "2024年5月13日"],
)  # fmt: skip
def test_date_spellings_give_one_day(text):
    assert parse_date(text) == compute_ordinal("2024-05-13")


@pytest.mark.parametrize(
    "text", ["03/04/2024", "May 2024", "13 May", "2024-13-05", "31/02/2024", "1.2.3", "Mayfair 12"]
)
def test_ambiguous_partial_or_invalid_date_is_not_parsed(text):
    assert parse_date(text) is None


@pytest.mark.parametrize(
    ("other_cell", "date_order", "expected"),
    [
        ("13/04/2024", None, "2024-04-03"),
        ("04/13/2024", None, "2024-03-04"),
        ("05/06/2024", "dmy", "2024-04-03"),
        ("05/06/2024", "mdy", "2024-03-04"),
    ],
)
def test_date_order_comes_from_another_cell_or_the_option(other_cell, date_order, expected):
    column = Column("x", ["03/04/2024", other_cell], ColumnOptions(date_order=date_order))

    assert column.get_values(0) == (expected,)


def test_ambiguous_dates_are_text_with_a_warning():
    column = Column("x", ["03/04/2024", "05/06/2024"])

    assert column.type == "text"
    assert "date_order" in column.warning


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Y", "no", "yes", "Y"], ("Y", "no")),
        (["0", "1"], ("1", "0")),
        (["TRUE", NOT_AVAILABLE], ("TRUE", "no")),
    ],
)
def test_boolean_values_are_yes_then_no(cells, expected):
    column = Column("x", cells)

    assert (column.type, column.values) == ("boolean", expected)


@pytest.mark.parametrize("cells", [["M", "F"], ["N", "S"], ["1", "1"], ["yes", "no", "maybe"]])
def test_other_short_values_are_not_boolean(cells):
    assert Column("x", cells).type != "boolean"


@pytest.mark.parametrize(
    ("name", "cells", "expected_elements"),
    [
        ("x", ["wool, red", "wool", "red"], ("wool", "red")),
        ("x", ["wifi,pool", "wifi", "wifi,gym,bar"], ("wifi", "pool")),
        ("x", ["salt, fine; oil", "oil"], ("salt, fine", "oil")),
        ("x", ["Drama|Crime", "Crime|Comedy"], ("Drama", "Crime")),
        ("x", ['["a, b", "c"]', "[]", '["d"]'], ("a, b", "c")),
        ("x", ["['a', 'b']", "['c']"], ("a", "b")),
        ("tags", ["a, b", "c, d"], ("a", "b")),
        ("x", ["bees / moths", "moths", "moths / birds", "bees"], ("bees", "moths")),
        ("x", ["a/b", "b/a", "a", "b"], ("a", "b")),
    ],
)
def test_lists_are_sets(name, cells, expected_elements):
    column = Column(name, cells)

    assert (column.type, column.get_values(0)) == ("set", expected_elements)


@pytest.mark.parametrize(
    "cells",
    [
        ["12 High St, Leeds", "3 Mill Lane, Leeds", "Parkside, Old Town, Leeds"],
        ["Portland, OR", "Portland, ME", "Salem, OR"],
        ["Smith, John", "Smith, Ann", "Jones, Ann"],
        ["52.208789, 0.154883", "52.208789, 0.12006"],
        ["Quiet, and close to the beach", "Quiet, with a view of the old harbour"],
        ["Adult, 1 Egg Stage"],
        ["example.org/a", "example.org/b/c", "example.org/d"],
    ],
)
def test_addresses_names_and_prose_are_not_sets(cells):
    assert Column("x", cells).get_values(0) == (cells[0],)


@pytest.mark.parametrize(
    ("expected", "order"),
    [
        (("cheap", "moderate", "expensive"), ()),
        (("S", "M", "XL"), ()),
        (("£", "££", "£££"), ()),
        (("plus", "basic", "max"), ("Plus", "basic", "max")),
    ],
)
def test_category_on_a_scale_is_ordered(expected, order):
    column = Column("x", expected[::-1], ColumnOptions(order=order))

    assert (column.type, column.is_ordered, column.values) == ("category", True, expected)


def test_value_in_another_unit_is_converted_or_rejected():
    column = Column("x", ["45 min", "50 min"])

    assert [column.parse_number(text) for text in ("2 hours", "7", "3 kg")] == [120, 7, None]


@pytest.mark.parametrize(
    ("cell", "value", "expected"),
    [
        ("£5", "1200.5", "£1,200.50"),
        ("5 kg", "2", "2 kg"),
        ("5%", "7", "7%"),
        ("5", "1999", "1999"),
    ],
)
def test_value_is_formatted_with_its_unit(cell, value, expected):
    assert Column("x", [cell]).format_value(value) == expected


def test_cell_with_a_thousands_period_matches_its_own_row():
    column = Column("x", ["1.500", "1,5"], ColumnOptions(decimal_mark=","))

    assert column.match_value("1.500").tolist() == [True, False]
    assert column.match_value("1.5").tolist() == [False, True]
