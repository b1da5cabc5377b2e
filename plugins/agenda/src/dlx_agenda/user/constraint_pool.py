"""The constraints other than a plain equality that a simulated user can state.

They are compiled once per domain, so a dialogue holds only their ids, whatever the table's size.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from dlx_agenda.compiled_domain import CompiledDomain, Conjunction
from dlx_dialogue import Column, ColumnType, Constraint, Operator

MAX_THRESHOLDS = 6  # per ordered column
MAX_VALUES = 16  # per category or set
MAX_NEGATIONS = 4  # Most rows satisfy each negation, so more would dominate the goals.
SAMPLE_ROW_COUNT = 256

_BOUND_OPERATORS: tuple[tuple[Operator, Operator], ...] = ((">=", "<"), (">", "<="))


def add_constraint_pool(compiled_domain: CompiledDomain) -> CompiledDomain:
    """Return a fork of a domain, with interned constraints on every typed column.

    Args:
        compiled_domain: A domain without interned constraints.
    """
    forked, domain = compiled_domain.fork(), compiled_domain.domain
    rows = _select_evenly(range(domain.row_count), SAMPLE_ROW_COUNT)
    for index, slot in enumerate(forked.slots):
        if slot == domain.name or (column := domain.get_column(slot)).type is ColumnType.TEXT:
            continue
        cells = [values for row in rows if (values := column.get_values(row))]
        conjunctions = _iter_conjunctions(column, cells, is_listed=slot in domain.search)
        if ids := forked.intern_conjunctions([*dict.fromkeys(conjunctions)]):
            metadata = forked.schemas[0].slots[index]
            metadata.first_constraint, metadata.constraint_count = ids[0], len(ids)
    return forked


def _iter_conjunctions(
    column: Column, cells: Sequence[tuple[str, ...]], *, is_listed: bool
) -> Iterator[Conjunction]:
    """Yield constraints with the values of `cells`. A listed slot has plain equalities already."""
    slot, is_set = column.name, column.type is ColumnType.SET
    values = _select_evenly([*dict.fromkeys(itertools.chain(*cells))], MAX_VALUES)
    if column.is_ordered and column.type is not ColumnType.BOOLEAN:
        yield from _iter_comparisons(column)
    if column.type not in (ColumnType.CATEGORY, ColumnType.SET, ColumnType.BOOLEAN):
        return
    if is_set or not is_listed:
        yield from ((Constraint(slot, "=", (value,)),) for value in values)
    if column.type is not ColumnType.BOOLEAN and len(values) > 1:
        yield from ((Constraint(slot, "!=", (value,)),) for value in values[:MAX_NEGATIONS])
    if len(values) > 2:
        for pair in itertools.pairwise([*values, values[0]]):
            yield (Constraint(slot, "=", pair, any_of=is_set),)
    for cell in _select_evenly([cell for cell in cells if len(cell) > 1], MAX_VALUES // 2):
        yield (Constraint(slot, "=", cell[:2]),)


def _iter_comparisons(column: Column) -> Iterator[Conjunction]:
    """Yield bounds at quantiles of `column`, and the intervals between adjacent ones."""
    numbers = np.sort(column.numbers[~np.isnan(column.numbers)]).tolist()
    thresholds = sorted(set(_select_evenly(numbers, MAX_THRESHOLDS)))
    values = [column.format_number(threshold) for threshold in thresholds]
    for value, operators in zip(values, itertools.cycle(_BOUND_OPERATORS), strict=False):
        yield from ((Constraint(column.name, operator, (value,)),) for operator in operators)
    for low, high in itertools.pairwise(values):
        yield Constraint(column.name, ">=", (low,)), Constraint(column.name, "<=", (high,))


def _select_evenly[Element](elements: Sequence[Element], limit: int) -> list[Element]:
    """Return the middle element of each of up to `limit` equal parts of `elements`."""
    count = min(limit, len(elements))
    return [elements[(2 * index + 1) * len(elements) // (2 * count)] for index in range(count)]
