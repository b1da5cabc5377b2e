"""Lookups in a domain's table that act generation and the NLG share."""

import collections
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from dlx_dialogue import ColumnType, Constraint, Domain, Item

MAX_LISTED_VALUES = 6  # values, names or slots in one sentence
MAX_SAMPLED_ROWS = 200  # from which the frequent values are estimated


def get_constraints(items: Iterable[Item]) -> list[Constraint]:
    """Return the constraints of those `items` that have a slot and a value."""
    return [constraint for item in items if (constraint := item.to_constraint())]


def find_named_rows(domain: Domain, name: str) -> list[int]:
    """Return the rows of the entities called `name`. Only PyDial's tables repeat a name."""
    rows: list[int] = np.flatnonzero(domain.get_column(domain.name).match_value(name)).tolist()
    return [row for row in rows if domain.columns[domain.name][row] == name] or rows


def find_frequent_values(
    domain: Domain, slot: str, rows: Sequence[int] | NDArray[np.intp] | None = None
) -> list[str]:
    """Return the most frequent values of a slot: one more than a sentence lists, if there are.

    Args:
        domain: the domain to query.
        slot: the column.
        rows: the rows to count, or None for all.
    """
    column, rows = domain.get_column(slot), range(domain.row_count) if rows is None else rows
    sample = rows[:: 1 + len(rows) // MAX_SAMPLED_ROWS]
    counts = collections.Counter(value for row in sample for value in column.get_values(int(row)))
    return [value for value, _ in counts.most_common(MAX_LISTED_VALUES + 1)]


def get_slot_values(domain: Domain, slot: str) -> Sequence[str]:
    """Return the values of `slot` that a user can choose from, which are bins if it has any."""
    column = domain.get_column(slot)
    # A caller's context may ask about a detail, which has no listed values or bins.
    is_listed = slot in domain.values and column.type not in (ColumnType.SET, ColumnType.BOOLEAN)
    return (
        domain.values[slot]
        if is_listed and (column.bins or not column.is_ordered)
        else column.values
    )


def list_request_values(domain: Domain, slot: str) -> Sequence[str]:
    """Return the values that a question about a slot lists: all of them, or six examples.

    Args:
        domain: the agent's domain.
        slot: the slot that is asked about.
    """
    values = get_slot_values(domain, slot)
    if len(values) > MAX_LISTED_VALUES:
        is_ordered, step = domain.get_column(slot).is_ordered, len(values) // MAX_LISTED_VALUES
        values = values[::step] if is_ordered else find_frequent_values(domain, slot)
    return values[:MAX_LISTED_VALUES]


def find_closest_values(
    domain: Domain, constraint: Constraint, rows: NDArray[np.intp]
) -> list[str]:
    """Return the value in `rows` that is closest to the number of `constraint`, if both exist."""
    column, value = domain.get_column(constraint.slot), constraint.values[0]
    edges = column.bins.get(value) or (column.parse_number(value),)
    numbers = column.numbers[rows]
    numbers = numbers[~np.isnan(numbers)]
    if edges[0] is None or not numbers.size:
        return []
    distances = np.abs(numbers[:, None] - np.array(edges)).min(axis=1)
    return [column.format_number(float(numbers[distances.argmin()]))]


def prepare_columns(domain: Domain) -> None:
    """Parse and index every column, which would otherwise delay the first reply that uses it."""
    for slot in domain.columns:
        column = domain.get_column(slot)
        column.match_value("")
        _ = column.known, column.get_values(0), column.is_ordered and column.numbers
