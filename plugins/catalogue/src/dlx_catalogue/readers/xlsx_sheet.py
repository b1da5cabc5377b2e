"""Conversion of a worksheet to the rows that it displays."""

import bisect
import re
from collections.abc import Sequence
from typing import Any

from dlx_catalogue.layout import MISSING_RESULT, SAMPLE_ROWS, Row, format_rows
from dlx_catalogue.readers.xlsx_cells import format_sheet_cell
from dlx_catalogue.table import format_count, normalize_column_name, validate_table_size

_AMBIGUOUS_NUMBER = re.compile(r"\d[.,]\d{3}(?!\d)")
_MIN_VISIBLE_SIZE = 0.5  # of a row in points, or of a column in characters
_MAX_LISTED_NAMES = 5

type _Grid = dict[int, dict[int, str]]
"""The non-empty cells, by 0-based row index and then by column index."""


class SheetReader:
    """Reads a `duke_sheets.Worksheet`.

    Args:
        sheet: the worksheet.
        include_hidden: whether to read hidden rows and columns.
        is_stale: whether the workbook asks to be recalculated when it is opened.

    Attributes:
        hidden_labels: the first cells of the hidden columns, which include their names.
        has_separators: whether the value of a formatted number depends on the decimal mark.
    """

    def __init__(self, sheet: Any, *, include_hidden: bool, is_stale: bool) -> None:
        self._sheet = sheet
        self._include_hidden = include_hidden
        # Programs that cannot calculate formulas store either no result, or 0 for every one.
        self._has_placeholder_results = is_stale and all(
            sheet.get_calculated_value_at(cell.row, cell.col).to_python() in (None, 0)
            for cell in sheet.formula_cells
        )
        self.hidden_labels: set[str] = set()
        self.has_separators = False

    def read_rows(self, notes: list[str]) -> list[Row]:
        """Return the visible rows, and append to `notes` what is omitted."""
        grid = self._read_grid()
        column_indices = sorted({index for cells in grid.values() for index in cells})
        validate_table_size(len(grid), len(column_indices))
        heading_indices = self._fill_merged_cells(grid, column_indices)
        sheet = self._sheet
        hidden_rows: set[int] = set()
        if not self._include_hidden:
            hidden_rows = {
                index
                for index in grid
                if sheet.is_row_hidden(index) or _is_too_small(sheet.get_row_height(index))
            }
            column_indices = self._drop_hidden_columns(grid, column_indices, notes)
        if hidden_rows:
            notes.append(format_hidden_note("row", [str(i + 1) for i in sorted(hidden_rows)]))
        rows: list[Row] = []
        headings: list[Row] = []
        for index in range(max(grid, default=-1) + 1):
            if index not in hidden_rows:
                cells = [grid[index].get(i, "") for i in column_indices] if index in grid else []
                (headings if index in heading_indices else rows).append(Row(index + 1, cells))
        if headings:
            notes.append(f"Skipped as a merged heading: {format_rows(headings)}.")
        return rows

    def _read_grid(self) -> _Grid:
        grid: _Grid = {}
        for row in self._sheet.iterate_rows(include_formulas=True):
            texts = ((cell.col, self._read_cell(row.index, cell)) for cell in row.cells)
            if cells := {column_index: text for column_index, text in texts if text}:
                grid[row.index] = cells
        return grid

    def _read_cell(self, row_index: int, cell: Any) -> str:
        value = self._sheet.get_calculated_value_at(row_index, cell.col).to_python()
        if cell.formula and (value is None or self._has_placeholder_results):
            return f"{MISSING_RESULT}{_format_column_letters(cell.col)}{row_index + 1}"
        text = format_sheet_cell(self._sheet, row_index, cell.col, value)
        if isinstance(value, float) and _AMBIGUOUS_NUMBER.search(text):
            self.has_separators = True
        return text

    def _fill_merged_cells(self, grid: _Grid, column_indices: list[int]) -> set[int]:
        """Copy the value of each merged range to its cells, in the rows that have other values.

        Returns:
            The indices of the headings: rows whose only value spans most of the columns.
        """
        row_indices = list(grid)
        heading_indices: set[int] = set()
        fills = []
        for region in self._sheet.merged_regions:
            first_row = grid.get(region.start_row, {})
            text = first_row.get(region.start_col, "")
            columns = _slice_between(column_indices, region.start_col, region.end_col)
            if len(first_row) == 1 and len(columns) > 1 and 2 * len(columns) > len(column_indices):
                heading_indices.add(region.start_row)
            elif text:
                rows = _slice_between(row_indices, region.start_row, region.end_row)
                fills.append((rows, dict.fromkeys(columns, text)))
        for rows, cells in fills:
            for index in rows:
                grid[index] |= cells
        return heading_indices

    def _drop_hidden_columns(self, grid: _Grid, indices: list[int], notes: list[str]) -> list[int]:
        hidden_indices = [
            index
            for index in indices
            if self._sheet.is_column_hidden(index)
            or _is_too_small(self._sheet.get_column_width(index))
        ]
        if hidden_indices:
            notes.append(
                format_hidden_note("column", [*map(_format_column_letters, hidden_indices)])
            )
        self.hidden_labels = {
            normalize_column_name(cells.get(index, ""))
            for cells in list(grid.values())[:SAMPLE_ROWS]
            for index in hidden_indices
        } - {""}
        return sorted(set(indices) - set(hidden_indices))


def format_hidden_note(noun: str, names: Sequence[str]) -> str:
    """Format the note that the rows, columns or sheets (`noun`) called `names` are omitted."""
    listed_names = ", ".join(names[:_MAX_LISTED_NAMES]) + ", ..." * (len(names) > _MAX_LISTED_NAMES)
    count = format_count(len(names), f"hidden {noun}")
    return f"Skipped {count}: {listed_names}. See --include-hidden."


def _is_too_small(size: float | None) -> bool:
    return size is not None and size < _MIN_VISIBLE_SIZE


def _slice_between(sorted_indices: list[int], first: int, last: int) -> list[int]:
    start = bisect.bisect_left(sorted_indices, first)
    return sorted_indices[start : bisect.bisect_right(sorted_indices, last)]


def _format_column_letters(index: int) -> str:
    """Format a 0-based column `index` as a spreadsheet does: A to Z, then AA."""
    prefix = _format_column_letters(index // 26 - 1) if index >= 26 else ""
    return prefix + chr(ord("A") + index % 26)
