"""Column statistics for schema inference: cardinality, numeric values and bin edges."""

import collections
import datetime
import functools
import math
import re
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from dlx_dialogue import (
    CONTACT_WORDS,
    IDENTIFIER_WORDS,
    NOT_AVAILABLE,
    SCALAR_TYPES,
    Column,
    ColumnOptions,
    ColumnType,
    Quantity,
    parse_measure,
    split_column_name,
)

SAMPLE_SIZE = 1000  # distinct cells that are parsed to find the decimal mark
MIN_ROWS_FOR_QUARTILES = 12
MIN_DAYS_FOR_MONTHLY_EDGES = 90

NUMBERING_WORDS = {"number", "no", "nr", "index"}
ENTITY_SPECIFIC_WORDS = {
    *CONTACT_WORDS,
    *("image", "photo", "lat", "latitude", "lon", "lng", "longitude", "coordinates"),
    *("description", "introduction", "notes", "note", "comment", "comments", "summary"),
}

_CODE = re.compile(r"(?=\D*\d)[\w-]+")


class ColumnProfile:
    """The type and statistics of one column. Unknown cells count only as rows."""

    def __init__(
        self,
        name: str,
        header: str,
        cells: Sequence[str],
        unknown_markers: Iterable[str],
        options: ColumnOptions,
    ) -> None:
        self.name = name
        self.name_words = split_column_name(header)
        self.row_count = len(cells)
        markers = {"", NOT_AVAILABLE, *(marker.casefold() for marker in unknown_markers)}
        counts = collections.Counter(cells)
        unknown = {cell: NOT_AVAILABLE for cell in counts if cell.casefold() in markers}
        self.typed = Column(name, [unknown.get(cell, cell) for cell in cells], options)
        self._counts = {
            cell: count for cell, count in counts.items() if not self.typed.is_missing(cell)
        }
        self.known_count = sum(self._counts.values())
        self.distinct_count = len({cell.casefold() for cell in self._counts})
        total_length = sum(len(cell) * count for cell, count in self._counts.items())
        self.mean_length = total_length / max(self.known_count, 1)
        self._sample = list(self._counts)[:SAMPLE_SIZE]

    @property
    def is_identifier(self) -> bool:
        """Whether the column is named as in `id`, `sample number` or `userid`, or counts rows."""
        last_word = "".join(self.name_words[-1:])
        if last_word in IDENTIFIER_WORDS or self.is_row_number:
            return True
        # Words such as "paid" and "fluid" end in "id" too, so the cells must look like codes.
        is_named = last_word in NUMBERING_WORDS or last_word.endswith("id") or "#" in self.name
        are_codes = all(_CODE.fullmatch(cell) for cell in self._sample)
        is_amount = last_word.endswith(("paid", "bid", "acid")) or self.typed.unit != ""
        return is_named and are_codes and not is_amount and 3 * self.distinct_count > self.row_count

    @property
    def is_entity_specific(self) -> bool:
        """Whether the column name denotes a value that entities do not share, as "address" does."""
        words = [word for word in self.name_words if word not in ("number", "no", "code", "line")]
        return not ENTITY_SPECIFIC_WORDS.isdisjoint(words[-1:])

    @functools.cached_property
    def is_row_number(self) -> bool:
        """Whether the cells count the rows, from 0 or 1."""
        return self.distinct_count == self.row_count > 1 and any(
            self._sample == [str(start + index) for index in range(len(self._sample))]
            for start in (0, 1)
        )

    @property
    def has_letters(self) -> bool:
        """Whether most cells contain a letter, unlike a numeric code."""
        return 2 * sum(any(map(str.isalpha, cell)) for cell in self._sample) > len(self._sample)

    def parse_sample(self, decimal_mark: str) -> dict[str, Quantity]:
        """Return the quantity of each sampled cell that is a number under `decimal_mark`."""
        return {
            cell: quantity
            for cell in self._sample
            if (quantity := parse_measure(cell, decimal_mark))
        }

    def compute_bin_edges(self) -> list[float | str]:
        """Return the rounded quartiles, or the median of a short column, leaving no bin empty."""
        numbers = np.sort(self.typed.numbers[~np.isnan(self.typed.numbers)])
        if self.typed.type is ColumnType.DATE:
            numbers = np.floor(numbers)
        distinct = np.unique(numbers).tolist()
        if len(distinct) < 2 or self.typed.type not in SCALAR_TYPES:
            return []
        bin_count = 4 if len(numbers) >= MIN_ROWS_FOR_QUARTILES else 2
        quantiles = numbers[len(numbers) * np.arange(1, bin_count) // bin_count].tolist()
        spread = quantiles[-1] - quantiles[0] or distinct[-1] - distinct[0]
        bin_edges: list[float] = []
        for edge in sorted({self._round_edge(quantile, spread) for quantile in quantiles}):
            low = bin_edges[-1] if bin_edges else -math.inf
            if edge <= distinct[-1] and any(low <= number < edge for number in distinct):
                bin_edges.append(edge)
        is_number = self.typed.type is ColumnType.NUMBER
        return [
            simplify_number(edge) if is_number else self.typed.format_number(edge)
            for edge in bin_edges or [distinct[len(distinct) // 2]]
        ]

    def _round_edge(self, number: float, spread: float) -> float:
        """Round `number` to an hour, a month, or a power of ten that suits `spread`."""
        if self.typed.type is ColumnType.TIME:
            return 60.0 * round(number / 60)
        if self.typed.type is ColumnType.NUMBER:
            return round(number, -math.floor(math.log10(spread / 3)))
        day_of_month = datetime.date.fromordinal(int(number)).day
        return number - day_of_month + 1 if spread >= MIN_DAYS_FOR_MONTHLY_EDGES else number


def simplify_number(number: float) -> float:
    """Convert an integral `number` to `int`, so that TOML has it without a decimal point."""
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def infer_decimal_mark(columns: Iterable[ColumnProfile]) -> Literal[".", ","] | None:
    """Return the decimal mark that cells such as `1,5` or `$1,200` imply, or None on a tie."""
    period_votes = 0
    for column in columns:
        if column.typed.type is ColumnType.NUMBER:
            with_period, with_comma = column.parse_sample("."), column.parse_sample(",")
            period_votes += len(with_period) - len(with_comma)
            period_votes += any(
                "," in cell and quantity.unit in ("$", "£")
                for cell, quantity in with_period.items()
            )
            # Beside "500", the cell "2,000" is no 2 with three decimals.
            numbers = [quantity.number for cell, quantity in with_period.items() if "," not in cell]
            is_ambiguous = any("," in cell for cell in with_period.keys() & with_comma.keys())
            period_votes += is_ambiguous and any(number in range(100, 1000) for number in numbers)
    return "." if period_votes > 0 else "," if period_votes < 0 else None


def describe_ambiguous_number(column: ColumnProfile) -> str | None:
    """Return a message if the value of a cell of `column` depends on the decimal mark."""
    if column.typed.type is not ColumnType.NUMBER:
        return None
    with_period, with_comma = column.parse_sample("."), column.parse_sample(",")
    for cell, quantity in with_period.items():
        if with_comma.get(cell, quantity) != quantity:
            return (
                f'"{cell}" in the column "{column.name}" can be {quantity.number:.15g} or '
                f"{with_comma[cell].number:.15g}. Give --decimal . for the first, "
                "or --decimal , for the second."
            )
    return None
