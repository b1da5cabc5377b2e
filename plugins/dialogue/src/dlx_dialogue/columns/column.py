"""A typed column: its parsed cells, and the rows that have a value."""

import collections
import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

import dlx
from dlx_dialogue.columns import datetimes, numbers, sets
from dlx_dialogue.columns.inference import (
    SCALAR_TYPES,
    WORD_TYPES,
    ColumnOptions,
    ColumnType,
    infer_cell_format,
    is_missing_word,
)
from dlx_dialogue.formats.normalization import (
    NOT_AVAILABLE,
    compute_spelling_key,
    find_canonical_spellings,
    normalize_text,
)


class Column:
    """The cells of one column under its type. Each distinct cell is parsed once, on first use.

    A *value* is a string that a `Constraint` can hold: a category, an element of a set, a number
    in the column's unit, `HH:MM` or an ISO date. N is the number of rows.

    Attributes:
        name: the slot name.
        type: the declared or inferred type.
        unit: the symbol of the unit or currency of its numbers, or "".
        unit_names: the lower-case spellings of `unit`.
        is_currency: whether `unit` is a currency.
        date_order: the order of day and month in its numeric dates, if it is known.
        is_ordered: whether its values can be compared with `<`.
        bins: by label, the interval `low <= number < high`.
        warning: why the cells cannot be compared although they look ordered, and the remedy.
    """

    def __init__(
        self,
        name: str,
        cells: Sequence[str],
        options: ColumnOptions | None = None,
        bins: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        """Infer the type of a column.

        Args:
            name: the slot name.
            cells: the normalized cell of each row, or `NOT_AVAILABLE`.
            options: the declared properties, which are not inferred.
            bins: the bins of a search slot.
        """
        self._cells = cells
        self._values_by_cell: dict[str, tuple[str, ...]] = {}  # filled on demand
        self._counts = collections.Counter(cells)
        del self._counts[NOT_AVAILABLE]
        self._format = infer_cell_format(name, self._counts, options or ColumnOptions())
        self.name = name
        self.type = self._format.type
        self.unit = self._format.unit.symbol
        self.unit_names = self._format.unit.names
        self.is_currency = self._format.unit.is_currency
        self.date_order = self._format.date_order
        self.is_ordered = self.type in SCALAR_TYPES or bool(self._format.ranks)
        self.bins = bins or {}
        self.warning = self._format.warning

    @functools.cached_property
    def numbers(self) -> NDArray[np.float64]:
        """The [N] numbers, minutes since midnight, ordinal days or ranks, with NaN for none."""
        return np.array([*self._cell_numbers.values(), None], dtype=np.float64)[self._cell_indices]

    @functools.cached_property
    def known(self) -> dlx.Bools:
        """The [N] mask of the rows whose cell is known."""
        flags = [not self.is_missing(cell) for cell in self._counts]
        return np.array([*flags, False])[self._cell_indices]

    @functools.cached_property
    def values(self) -> tuple[str, ...]:
        """The distinct values: `(yes, no)`, or in ascending order and then alphabetical."""
        if self.type is ColumnType.BOOLEAN:
            return self.format_number(1), self.format_number(0)
        ranked = {
            self._get_cell_values(cell)[0]: number
            for cell, number in self._cell_numbers.items()
            if number is not None
        }
        others = (word for word in self._spellings.values() if word not in ranked)
        return *sorted(ranked, key=ranked.__getitem__), *sorted(others, key=str.casefold)

    @functools.cached_property
    def sort_keys(self) -> NDArray[np.float64]:
        """The [N] `numbers` of an ordered column, or else alphabetical ranks, with NaN for none."""
        if self.is_ordered:
            return self.numbers
        _, ranks = np.unique([*map(compute_spelling_key, self._counts)], return_inverse=True)
        return np.append(ranks, np.nan)[self._cell_indices]

    def is_missing(self, cell: str) -> bool:
        """Return whether a cell is unknown, as `NA` is among numbers, times, dates and Booleans.

        Args:
            cell: a cell of this column.
        """
        return cell not in self._counts or (self.type not in WORD_TYPES and is_missing_word(cell))

    def get_cell_number(self, cell: str) -> float | None:
        """Return the entry of `numbers` for a cell, or None for NaN.

        Args:
            cell: a cell of this column.
        """
        return self._cell_numbers.get(cell)

    def get_values(self, row: int) -> tuple[str, ...]:
        """Return the values of a cell: none if it is unknown, and several only for a set.

        Args:
            row: the row index.
        """
        cell = self._cells[row]
        if (values := self._values_by_cell.get(cell)) is None:
            values = self._values_by_cell[cell] = self._get_cell_values(cell)
        return values

    def parse_number(self, text: str) -> float | None:
        """Return a value on the scale of `numbers`, or None if it has no place on it.

        Args:
            text: a value, a cell, or another spelling, such as `2 hours` in a column of minutes.
        """
        if self.type is not ColumnType.NUMBER:
            return self._format.parse_cell(text)
        if text in self._counts:  # With a decimal comma, the cell "1.500" is not 1.5.
            return self._cell_numbers[text]
        try:
            number = float(text)
        except ValueError:
            pass
        else:
            return number if math.isfinite(number) else None
        marks = (self._format.decimal_mark, ".")
        quantity = next(filter(None, (numbers.parse_measure(text, mark) for mark in marks)), None)
        if quantity and not self.unit and numbers.find_unit(quantity.unit).is_currency:
            return quantity.number  # A table of prices often leaves its currency implicit.
        return numbers.convert_measure(quantity, self._format.unit) if quantity else None

    def format_number(self, number: float) -> str:
        """Return the value that `parse_number` maps to a number.

        Args:
            number: a number on the scale of `numbers`.
        """
        match self.type:
            case ColumnType.TIME:
                return datetimes.format_time(number)
            case ColumnType.DATE:
                return datetimes.format_date(number)
            case ColumnType.NUMBER:
                return f"{number + 0.0:.15g}"
        cells = (cell for cell, rank in self._cell_numbers.items() if rank == number)
        words = (word for word, rank in self._format.ranks.items() if rank == number)
        return max(cells, key=self._counts.__getitem__, default=None) or next(words)

    def format_value(self, value: str) -> str:
        """Return a value for display, with its unit or currency.

        Args:
            value: a value. One that is not a bare number is returned unchanged.
        """
        if not (self.unit and value[-1:].isdigit() and value.lstrip("-")[0].isdigit()):
            return value
        if (number := self.parse_number(value)) is None:
            return value
        if not self.is_currency:
            return f"{number:.15g}{'' if self.unit == '%' else ' '}{self.unit}"
        has_cents = not number.is_integer() and round(number, 2) == number
        amount = f"{number:,.2f}" if has_cents else f"{number:,.15g}"
        return f"{amount} {self.unit.upper()}" if self.unit.isalpha() else f"{self.unit}{amount}"

    def match_value(self, value: str) -> dlx.Bools:
        """Return the [N] mask of the rows that equal a value, or for a set, contain it.

        Args:
            value: a value, a bin label or a whole cell.
        """
        if value in self.bins:
            low, high = self.bins[value]
            return (self.numbers >= low) & (self.numbers < high)
        if self.is_ordered and (number := self.parse_number(value)) is not None:
            if self.type is ColumnType.DATE:
                return np.asarray(np.floor(self.numbers) == math.floor(number))
            if self.type is not ColumnType.CATEGORY:
                return np.asarray(self.numbers == number)
        key = compute_spelling_key(normalize_text(value))
        if key not in self._postings and self.type is ColumnType.SET:
            elements = self._split_cell(value)
            if elements != [value] and value in self._counts:
                return np.all([self.known, *map(self.match_value, elements)], axis=0)
        flags = np.zeros(len(self._counts) + 1, dtype=np.bool_)
        flags[self._postings.get(key, [])] = True
        return flags[self._cell_indices]

    @functools.cached_property
    def _cell_indices(self) -> NDArray[np.intp]:
        """The [N] indices into the distinct cells, with -1 for `NOT_AVAILABLE`."""
        indices = {cell: index for index, cell in enumerate(self._counts)} | {NOT_AVAILABLE: -1}
        return np.fromiter(map(indices.__getitem__, self._cells), np.intp, len(self._cells))

    @functools.cached_property
    def _cell_numbers(self) -> dict[str, float | None]:
        if not self.is_ordered:
            return dict.fromkeys(self._counts)
        return {cell: self._format.parse_cell(cell) for cell in self._counts}

    @functools.cached_property
    def _words(self) -> dict[str, list[str]]:
        """By distinct cell, the strings by which it is compared as text."""
        if self.type not in WORD_TYPES:
            return {
                cell: [cell] if number is None and not self.is_missing(cell) else []
                for cell, number in self._cell_numbers.items()
            }
        return {cell: self._split_cell(cell) for cell in self._counts}

    @functools.cached_property
    def _spellings(self) -> dict[str, str]:
        """By spelling key, the most frequent spelling among `_words`."""
        counts: collections.Counter[str] = collections.Counter()
        for cell, words in self._words.items():
            for word in words:
                counts[word] += self._counts[cell]
        canonical = find_canonical_spellings(counts)
        return {compute_spelling_key(word): word for word in dict.fromkeys(canonical.values())}

    @functools.cached_property
    def _postings(self) -> dict[str, NDArray[np.intp] | list[int]]:
        """By spelling key, the indices of the distinct cells that have it."""
        postings = collections.defaultdict(list)
        compute_key = functools.cache(compute_spelling_key)
        for index, words in enumerate(self._words.values()):
            for word in words:
                postings[compute_key(word)].append(index)
        # An array indexes faster than a long list, but costs more to create than a short one.
        return {key: np.array(ids) if len(ids) > 99 else ids for key, ids in postings.items()}

    def _split_cell(self, cell: str) -> list[str]:
        is_set = self.type is ColumnType.SET
        return sets.split_cell(cell, self._format.separator) if is_set else [cell]

    def _get_cell_values(self, cell: str) -> tuple[str, ...]:
        if cell not in self._counts:
            return ()
        if self.type is not ColumnType.CATEGORY and self._cell_numbers[cell] is not None:
            return (self.format_number(self._cell_numbers[cell] or 0.0),)
        keys = dict.fromkeys(map(compute_spelling_key, self._words[cell]))
        return tuple(self._spellings[key] for key in keys)
