"""Random typed tables, and a reference implementation of constraints on them.

It shares no parsing or matching code with `dlx_dialogue`. A cell is a Python value, or None.
"""

import datetime
import operator
from typing import NamedTuple

from chat.campsites import write_domain

from dlx_chat import Constraint

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
ORDERED_TYPES = ("number", "time", "date")
COLUMN_TYPES = ("category", "boolean", "set", *ORDERED_TYPES)
WORDS = ("amber", "basalt", "cedar", "dune", "ember", "flint", "garnet", "hazel", "indigo")
ABSENT_WORD = "zircon"  # in no table
FIRST_DATE = datetime.date(2031, 12, 20)


class Table(NamedTuple):
    types: dict  # by slot
    rows: list  # of dicts by slot, with "name"
    search: list


def sample_value(rng, column_type):
    """Return a cell of `column_type`, or an element if it is `set`."""
    match column_type:
        case "boolean":
            return rng.choice(["yes", "no"])
        case "number":
            return rng.randrange(-2, 30) * 2.5
        case "time":
            return datetime.time(rng.randrange(24), rng.choice([0, 30]))
        case "date":
            return FIRST_DATE + datetime.timedelta(rng.randrange(30))
    return rng.choice(WORDS[: rng.choice([3, len(WORDS)])])


def format_cell(cell):
    match cell:
        case None:
            return ""
        case float():
            return f"{cell:g}"
        case datetime.time():
            return f"{cell:%H:%M}"
        case frozenset():
            return ", ".join(sorted(cell))
    return str(cell)


def parse_value(text, column_type):
    parsers = {"number": float, "time": datetime.time.fromisoformat}
    return (parsers | {"date": datetime.date.fromisoformat}).get(column_type, str)(text)


def generate_table(rng):
    """Return a table of 2 to 60 rows and 3 to 7 columns, in which some cells are unknown."""
    column_types = ["category", *rng.choices(COLUMN_TYPES, k=rng.randint(2, 6))]
    types = {f"{column_type}{index}": column_type for index, column_type in enumerate(column_types)}
    unknown_rate = rng.choice([0, 0.15])

    def sample_cell(column_type, index):
        if index < 2 and column_type == "boolean":
            return ("yes", "no")[index]
        if index >= 2 and rng.random() < unknown_rate:
            return None
        if column_type == "set":
            return frozenset(sample_value(rng, "set") for _ in range(rng.randint(1, 3)))
        return sample_value(rng, column_type)

    rows = [
        {"name": f"Item {index:02}x"} | {slot: sample_cell(types[slot], index) for slot in types}
        for index in range(rng.choice([2, 5, 20, 60]))
    ]
    return Table(types, rows, rng.sample(list(types), rng.randint(1, len(types))))


def write_table(directory, table, rng):
    """Write `table` as a domain directory, in which some numeric search slots have bins."""
    header = ["name", *table.types]
    cells = [[format_cell(row[slot]) for slot in header] for row in table.rows]
    binned = [slot for slot in table.search if table.types[slot] == "number" and rng.random() < 0.7]
    return write_domain(
        directory,
        [header, *cells],
        format=2,
        search=table.search,
        details=[slot for slot in table.types if slot not in table.search],
        ranges={slot: [20, 45] for slot in binned},
        types=table.types,
    )


def sample_constraint(rng, table, slot):
    """Return a constraint on `slot`, whose values the table may lack."""
    column_type = table.types[slot]

    def sample_text():
        cell = rng.choice(table.rows)[slot]
        if column_type in ("category", "set") and rng.random() < 0.05:
            return ABSENT_WORD
        if cell is None or column_type == "set" or rng.random() < 0.2:
            cell = sample_value(rng, column_type)
        return format_cell(cell)

    if column_type in ORDERED_TYPES and rng.random() < 0.75:
        return Constraint(slot, rng.choice(list(COMPARISONS)), (sample_text(),))
    value_count = 1 if column_type == "boolean" else rng.choice([1, 1, 2])
    values = tuple(dict.fromkeys(sample_text() for _ in range(value_count)))
    relation = rng.choice(["=", "=", "!="])
    any_of = (column_type, relation, len(values)) == ("set", "=", 2) and rng.random() < 0.5
    return Constraint(slot, relation, values, any_of)


def satisfies_constraint(table, row, constraint):
    cell = table.rows[row][constraint.slot]
    if constraint.operator == "any" or cell is None:
        return constraint.operator == "any"
    column_type = table.types.get(constraint.slot)
    values = {parse_value(text, column_type) for text in constraint.values}
    if constraint.operator in COMPARISONS:
        return COMPARISONS[constraint.operator](cell, *values)
    elements = cell if column_type == "set" else {cell}
    if constraint.operator == "!=":
        return values.isdisjoint(elements)
    if column_type == "set" and not constraint.any_of:
        return values <= elements
    return not values.isdisjoint(elements)


def find_matches(table, constraints):
    return [
        row
        for row in range(len(table.rows))
        if all(satisfies_constraint(table, row, constraint) for constraint in constraints)
    ]
