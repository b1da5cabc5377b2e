"""Queries on a domain's table: filtering, sorting, and merging and relaxing constraints."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

import dlx
from dlx_dialogue.columns.column import Column
from dlx_dialogue.columns.inference import ColumnType
from dlx_dialogue.constraints import LOWER_BOUNDS, UPPER_BOUNDS, Constraint, Relaxation, SortKey
from dlx_dialogue.domain import Domain

_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


def validate_constraint(domain: Domain, constraint: Constraint) -> None:
    """Raise `dlx.InputError` for an unknown slot, or for a comparison that is undefined.

    Args:
        domain: the domain to query.
        constraint: the constraint, whose values need not occur in the table.
    """
    if constraint.slot not in domain.columns:
        suggestion = dlx.format_suggestion(constraint.slot, domain.columns)
        raise dlx.InputError(f'{constraint}: there is no slot "{constraint.slot}". {suggestion}')
    if not constraint.is_comparison:
        return
    column = domain.get_column(constraint.slot)
    if not column.is_ordered:
        raise dlx.InputError(
            f'{constraint}: the {column.type} column "{column.name}" has no order. Use = or !=.'
        )
    if _parse_bound(column, constraint) is None:
        raise dlx.InputError(
            f'{constraint}: "{constraint.values[0]}" is not comparable with the {column.type} '
            f'column "{column.name}". Give a value such as "{next(iter(column.values), 1)}".'
        )


def compute_row_mask(domain: Domain, constraints: Iterable[Constraint]) -> dlx.Bools:
    """Return the [N] mask of the rows that satisfy every constraint.

    Args:
        domain: the domain to query.
        constraints: constraints on its columns. An undefined comparison matches no row.
    """
    mask = np.ones(domain.row_count, dtype=np.bool_)
    for constraint in constraints:
        if constraint.operator != "any":
            mask &= _match_constraint(domain.get_column(constraint.slot), constraint)
    return mask


def _match_constraint(column: Column, constraint: Constraint) -> dlx.Bools:
    if constraint.is_comparison:
        bound = _parse_bound(column, constraint)
        operator, number = bound or (constraint.operator, math.nan)
        numbers = np.floor(column.numbers) if column.type is ColumnType.DATE else column.numbers
        return np.asarray(_COMPARISONS[operator](numbers, number))
    masks = [column.match_value(value) for value in constraint.values]  # [values, N]
    if constraint.operator == "!=":
        return column.known & ~functools.reduce(np.logical_or, masks)
    needs_all = column.type is ColumnType.SET and not constraint.any_of
    return functools.reduce(np.logical_and if needs_all else np.logical_or, masks)


def _parse_bound(column: Column, constraint: Constraint) -> tuple[str, float] | None:
    """Return the operator and number of a comparison, or None if its value has no number."""
    operator, (value,) = constraint.operator, constraint.values
    if value in column.bins:
        low, high = column.bins[value]
        edge = low if operator in ("<", ">=") else high
        return "<" if operator in UPPER_BOUNDS else ">=", edge
    number = column.parse_number(value)
    if number is None:
        return None
    return operator, math.floor(number) if column.type is ColumnType.DATE else number


def merge_constraints(
    domain: Domain, old: Iterable[Constraint], new: Iterable[Constraint]
) -> tuple[Constraint, ...]:
    """Return the constraints in force after a turn: each old one that still applies, then `new`.

    An equality replaces the slot's constraints, except on a set, whose required elements
    accumulate. A bound replaces an equality, a bound on the same side, and an opposite bound that
    it contradicts. Exclusions accumulate. `any` replaces everything.

    Args:
        domain: the domain that the constraints refer to.
        old: the constraints in force, on any slots.
        new: the constraints of one turn, which do not replace each other.
    """
    new = tuple(new)
    kept = list(old)
    for constraint in new:
        column = domain.get_column(constraint.slot)
        revised = (
            _revise_constraint(column, other, constraint) if other.slot == column.name else other
            for other in kept
        )
        kept = [other for other in revised if other is not None]
    return tuple(dict.fromkeys([*kept, *new]))


def _revise_constraint(column: Column, old: Constraint, new: Constraint) -> Constraint | None:
    """Return what remains of `old` once `new` is stated on the same column, if anything."""
    operators = {old.operator, new.operator}
    if "any" in operators:
        return None
    if operators == {"=", "!="} and (column.type is ColumnType.SET or new.operator == "!="):
        stated = {_identify_value(column, value) for value in new.values}
        values = [value for value in old.values if _identify_value(column, value) not in stated]
        return Constraint(old.slot, old.operator, values, old.any_of) if values else None
    if column.type is ColumnType.SET:
        return old
    if "=" in operators:
        return None
    if "!=" in operators:
        return old
    if (old.operator in LOWER_BOUNDS) == (new.operator in LOWER_BOUNDS):
        return None
    lower, upper = (old, new) if old.operator in LOWER_BOUNDS else (new, old)
    low, high = _parse_bound(column, lower), _parse_bound(column, upper)
    if low is None or high is None:
        return None
    is_closed = (low[0], high[0]) == (">=", "<=")
    return old if low[1] < high[1] or (is_closed and low[1] == high[1]) else None


def _identify_value(column: Column, value: str) -> float | str:
    """Return a key that is equal for two spellings of one value."""
    number = column.parse_number(value)
    return value.casefold() if number is None else number


def sort_rows(domain: Domain, rows: ArrayLike, keys: Sequence[SortKey]) -> NDArray[np.intp]:
    """Return row indices in a stable sort, with unknown cells last in either direction.

    Args:
        domain: the domain to query.
        rows: the row indices to sort.
        keys: the sort keys, most significant first. An unordered column sorts alphabetically.
    """
    indices = np.asarray(rows, dtype=np.intp)
    columns = [
        domain.get_column(key.slot).sort_keys[indices] * (-1 if key.descending else 1)
        for key in reversed(keys)
    ]
    return indices[np.lexsort(columns)] if columns else indices


def find_relaxations(domain: Domain, constraints: Sequence[Constraint]) -> list[Relaxation]:
    """Return the smallest sets of constraints whose removal leaves a match, most rows first.

    Args:
        domain: the domain to query.
        constraints: the constraints in force. If a row satisfies them all, the result is empty.
    """
    violations = np.array([~compute_row_mask(domain, [each]) for each in constraints])  # [C, N]
    counts = violations.sum(axis=0)  # [N]
    if not constraints or counts.min() == 0:
        return []
    nearest = violations[:, counts == counts.min()]  # [C, nearest rows]
    relaxations = []
    while nearest.size:
        is_same = (nearest == nearest[:, :1]).all(axis=0)
        dropped = tuple(itertools.compress(constraints, nearest[:, 0]))
        relaxations.append(Relaxation(dropped, int(is_same.sum())))
        nearest = nearest[:, ~is_same]
    return sorted(relaxations, key=lambda relaxation: -relaxation.row_count)
