"""Seeded generation of typed tables. The oracle reads the values, and dlx only their CSV cells."""

import csv
import datetime
import itertools
import random
from collections.abc import Callable
from typing import NamedTuple

ROW_COUNT = 144
NAME_PREFIXES = "Alder Bram Cor Dun Elm Fen Gal Hal Isen Jor Kel Lor"
NAME_SUFFIXES = "by cott dale ford gate holm ley mere ova ton wick worth"


class ColumnGenerator(NamedTuple):
    """`sample_value(rng, row)` sees the earlier columns, and `format_cell(value)` is the cell."""

    sample_value: Callable
    format_cell: Callable = str


def define_category(values, unlike=None):
    """Define a column of the comma-separated `values` that differs from the column `unlike`."""
    return ColumnGenerator(
        lambda rng, row: rng.choice([v for v in values.split(", ") if v != row.get(unlike)])
    )


def define_boolean(yes="yes", no="no"):
    return ColumnGenerator(lambda rng, _: rng.choice(["yes", "no"]), {"yes": yes, "no": no}.get)


def define_number(low, high, step=1, template="{:g}"):
    step_count = round((high - low) / step)
    return ColumnGenerator(
        lambda rng, _: round(float(low + step * rng.randint(0, step_count)), 2), template.format
    )


def define_time(low, high, step, after=None, template="%H:%M"):
    """Define a time of `low` to `high` minutes after midnight, or after the column `after`."""

    def sample_time(rng, row):
        start = datetime.datetime.combine(datetime.date.min, row.get(after, datetime.time()))
        return (start + datetime.timedelta(minutes=rng.randrange(low, high + 1, step))).time()

    return ColumnGenerator(sample_time, lambda time: time.strftime(template).removeprefix("0"))


def define_date(first, day_count, template="%Y-%m-%d"):
    first_date = datetime.date.fromisoformat(first)
    return ColumnGenerator(
        lambda rng, _: first_date + datetime.timedelta(rng.randrange(day_count)),
        lambda date: date.strftime(template),
    )


def define_set(elements, separator=", "):
    return ColumnGenerator(
        lambda rng, _: rng.sample(elements.split(", "), rng.randint(1, 3)), separator.join
    )


def generate_rows(entity, columns):
    """Return the rows of a table as dicts of typed values. `entity` is the seed."""
    rng = random.Random(entity)
    names = [*map("".join, itertools.product(NAME_PREFIXES.split(), NAME_SUFFIXES.split()))]
    rows = [{"name": name} for name in rng.sample(names, ROW_COUNT)]
    for row, (header, column) in itertools.product(rows, columns.items()):
        row[header] = column.sample_value(rng, row)
    return rows


def write_table(file, columns, rows):
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(["name", *columns])
        for row in rows:
            writer.writerow([row["name"], *(c.format_cell(row[h]) for h, c in columns.items())])
