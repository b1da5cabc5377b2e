"""Constraints and sort keys on the columns of a table."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

import attrs

type Operator = Literal["=", "!=", "<", "<=", ">", ">=", "any"]
"""The operator of a `Constraint`."""

OPERATORS: tuple[Operator, ...] = get_args(Operator.__value__)
UPPER_BOUNDS = ("<", "<=")
LOWER_BOUNDS = (">", ">=")


def _convert_values(values: str | Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values)


@attrs.frozen
class Constraint:
    """A condition on one column. An unknown cell satisfies only the operator `any`.

    Attributes:
        slot: the column.
        operator: `=` is any of `values`, or for a set, contains all of them. `!=` is none of them.
            A comparison has one value, and `any` has none.
        values: categories, bin labels, numbers in the column's unit, `HH:MM` or ISO dates. They
            need not occur in the table.
        any_of: whether `=` on a set requires only one of `values`.
    """

    slot: str
    operator: Operator
    values: tuple[str, ...] = attrs.field(default=(), converter=_convert_values)
    any_of: bool = False

    def __attrs_post_init__(self) -> None:
        if self.operator not in OPERATORS:
            raise ValueError(f"operator must be one of {OPERATORS}, got {self.operator!r}.")
        if not all(isinstance(value, str) for value in self.values):
            raise TypeError(f"values must be strings, got {self.values!r}.")
        if not isinstance(self.any_of, bool):
            raise TypeError(f"any_of must be a Boolean, got {self.any_of!r}.")
        if self.is_comparison and len(self.values) != 1:
            raise ValueError(f'"{self.operator}" takes one value, got {self.values!r}.')
        if (self.operator == "any") == bool(self.values):
            expected = "no values" if self.values else "one or more values"
            raise ValueError(f'"{self.operator}" takes {expected}, got {self.values!r}.')

    @property
    def is_comparison(self) -> bool:
        """Whether the operator is `<`, `<=`, `>` or `>=`."""
        return self.operator in UPPER_BOUNDS + LOWER_BOUNDS

    def __str__(self) -> str:
        if self.operator == "any":
            return f"{self.slot}=dontcare"
        return f"{self.slot}{self.operator}{('|' if self.any_of else '/').join(self.values)}"


class SortKey(NamedTuple):
    """A column to sort by. "The cheapest" is `SortKey("price")`.

    Attributes:
        slot: the column.
        descending: whether the greatest value comes first.
    """

    slot: str
    descending: bool = False


class Relaxation(NamedTuple):
    """Constraints to drop, and the number of rows that satisfy the remaining ones."""

    constraints: tuple[Constraint, ...]
    row_count: int
