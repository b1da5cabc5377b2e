"""Detection of the header, and of the rows around a table that are not entities."""

import itertools
import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import dlx
from dlx_dialogue import UNKNOWN_MARKERS, casefold_text, parse_quantity

SAMPLE_ROWS = 100  # rows that are examined to find the header and the numeric columns
MAX_UNIT_LENGTH = 20
MISSING_RESULT = "\ufdd0"
"""The prefix of a cell whose formula has no stored result. It is a Unicode noncharacter."""

# A Markdown code fence, or a rule such as the one below the header of a Markdown table.
_MARKUP = re.compile(r"(```+|~~~+) ?\w*|[-=+:]{3,}")
_UNIT_ROW_LABEL = re.compile(r"[-\u2013\u2014]|\(.*\)|\[.*\]|units?:?|text|string", re.IGNORECASE)
_LEADING_DIGIT = re.compile(r"\W{0,3}\d")


class Row(NamedTuple):
    """The cells of a row, with its 1-based line or row number in the input file."""

    number: int
    cells: list[str]
    follows_separator: bool = False  # whether the previous row is empty or markup

    @property
    def filled_count(self) -> int:
        """The number of non-empty cells."""
        return len(self.cells) - self.cells.count("")

    @property
    def width(self) -> int:
        """The number of cells, excluding trailing empty ones."""
        return next((end for end in range(len(self.cells), 0, -1) if self.cells[end - 1]), 0)


def format_rows(rows: Sequence[Row]) -> str:
    """Format the number and an excerpt of the first few `rows`, for a note."""
    texts = (" ".join(c for c in row.cells if c and c[0] != MISSING_RESULT) for row in rows)
    excerpts = [
        f'row {row.number} "{text[:40]}"' for row, text in zip(rows[:3], texts, strict=False)
    ]
    return ", ".join(excerpts) + (f" and {len(rows) - 3:,} more" if len(rows) > 3 else "")


def is_markup_row(row: Row) -> bool:
    """Return whether every non-empty cell of `row` is a code fence or a horizontal rule."""
    return all(map(_MARKUP.fullmatch, filter(None, row.cells)))


def split_header(
    rows: list[Row], header_row: int | None, notes: list[str]
) -> tuple[Row, Row, list[Row]]:
    """Return the header, the row of units (empty if absent) and the rows that are entities.

    Args:
        rows: the non-empty rows of the input file.
        header_row: the number of the header row, 0 if there is none, or None to detect it.
        notes: receives a note for each kind of row that is skipped.
    """
    header_index = _find_header_index(rows, header_row)
    header = rows[header_index]
    if header_index < 0:
        header = Row(0, [""] * max(len(row.cells) for row in rows))
    elif header_index > 0:
        title_rows = format_rows(rows[:header_index])
        notes.append(f"Skipped above the header: {title_rows}. See --header-row.")
    body = rows[header_index + 1 :]

    def skip_rows(kind: str, predicate: Callable[[Row], bool], candidates: list[Row]) -> None:
        if skipped := list(filter(predicate, candidates)):
            notes.append(f"Skipped as {kind}: {format_rows(skipped)}.")
            numbers = {row.number for row in skipped}
            body[:] = [row for row in body if row.number not in numbers]

    if header.filled_count > 1:
        skip_rows("a repeated header", lambda row: row.cells == header.cells, body)
    numeric_indices = _find_numeric_columns(body[1:SAMPLE_ROWS])
    if body and (names := _join_header_rows(header, body[0], numeric_indices)):
        notes.append(f"Read as the second row of the header: {format_rows([body.pop(0)])}.")
        header = header._replace(cells=names)
    units = Row(0, [])
    if header.number and body and _is_unit_row(body[0], body, numeric_indices):
        units = body.pop(0)
        notes.append(f"Skipped as units: {format_rows([units])}.")
    skip_rows("a footer", bool, _find_footer(body, header))
    skip_rows("a total", lambda row: _is_total_row(row, header), body[-1:])
    return header, units, body


def _find_header_index(rows: list[Row], header_row: int | None) -> int:
    """Return the index in `rows` of the row numbered `header_row`, or -1 if `header_row` is 0.

    If `header_row` is None, the header is the first mostly filled row of the table's usual width.
    """
    if header_row is not None:
        numbers = [0, *(row.number for row in rows)]
        if header_row not in numbers:
            raise dlx.InputError(f"row {header_row} is empty or absent. Correct --header-row.")
        return numbers.index(header_row) - 1
    sample = rows[:SAMPLE_ROWS]
    max_filled_count = max(row.filled_count for row in sample)
    candidates = [
        index for index, row in enumerate(sample) if 2 * row.filled_count > max_filled_count
    ]
    width = min(statistics.multimode(sample[index].width for index in candidates[1:] or candidates))
    # A header may lack its last one or two column names.
    return next(
        index
        for index in candidates
        if sample[index].width >= width or sample[index].filled_count >= max(3, width - 2)
    )


def _is_number(cell: str) -> bool:
    return bool(parse_quantity(cell, ".") or parse_quantity(cell, ","))


def _is_numeric_cell(cell: str) -> bool:
    """Return whether `cell` is a number, or starts with a digit as a date or a time does."""
    return bool(_LEADING_DIGIT.match(cell)) or _is_number(cell)


def _is_known(cell: str) -> bool:
    return cell.casefold() not in ("", "na", *UNKNOWN_MARKERS)


def _find_numeric_columns(rows: list[Row]) -> set[int]:
    """Return the indices of the columns in which over half of the known cells are numeric."""
    columns = itertools.zip_longest(*(row.cells for row in rows), fillvalue="")
    known_cells = (list(filter(_is_known, column)) for column in columns)
    return {
        index
        for index, cells in enumerate(known_cells)
        if 2 * sum(map(_is_numeric_cell, cells)) > len(cells)
    }


def _join_header_rows(header: Row, row: Row, numeric_indices: set[int]) -> list[str] | None:
    """Return the column names if `header` names groups of columns and `row` their members.

    A group's name spans several columns: it is repeated, or followed by empty cells.
    """
    groups: Iterable[str] = itertools.accumulate(
        header.cells[: max(header.width, row.width)], lambda previous, cell: cell or previous
    )
    pairs = list(itertools.zip_longest(groups, row.cells[: row.width], fillvalue=""))
    names: list[str] = []
    member_indices: list[int] = []
    for group, group_pairs in itertools.groupby(pairs, key=lambda pair: pair[0]):
        members = [member for _, member in group_pairs]
        if all(member in ("", group) for member in members):
            names += [group] + [""] * (len(members) - 1)
        elif len(members) > 1 and all(map(_is_known, members)):
            member_indices += range(len(names), len(names) + len(members))
            names += [f"{group}.{member}".removeprefix(".") for member in members]
        else:
            return None
    if not member_indices or any(map(_is_numeric_cell, row.cells)):
        return None
    if len(member_indices) < len(names):
        return names
    # Without an ungrouped column, only text above numbers distinguishes `row` from an entity.
    if not (header.number and numeric_indices):
        return None
    return row.cells if len(set(row.cells)) == len(row.cells) else names


def _is_unit_row(row: Row, body: list[Row], numeric_indices: set[int]) -> bool:
    """Return whether `row` has units above numeric columns, and no value in any other column."""
    later_cells = {pair for later in body[1:SAMPLE_ROWS] for pair in enumerate(later.cells)}
    is_unit = [
        index in numeric_indices
        and _is_known(cell)
        and len(cell) <= MAX_UNIT_LENGTH
        and not (_is_numeric_cell(cell) or (index, cell) in later_cells)
        for index, cell in enumerate(row.cells)
    ]
    other_cells = (cell for cell, flag in zip(row.cells, is_unit, strict=True) if cell and not flag)
    return any(is_unit) and all(map(_UNIT_ROW_LABEL.fullmatch, other_cells))


def _find_footer(body: list[Row], header: Row) -> list[Row]:
    """Return the final rows of one cell each that a separator or a total parts from the table."""
    if header.filled_count < 3:
        return []
    count = sum(1 for _ in itertools.takewhile(lambda row: row.filled_count == 1, reversed(body)))
    for index in range(max(1, len(body) - count), len(body)):
        if body[index].follows_separator or _is_total_row(body[index - 1], header):
            return body[index:]
    return []


def _is_total_row(row: Row, header: Row) -> bool:
    """Return whether `row` has a label such as "Total", then only numbers and some empty cells."""
    label, *sums = filter(None, row.cells)
    has_label = casefold_text(label).rstrip(":") in ("total", "totals", "grand total", "sum")
    is_numeric = all(_is_number(cell) or cell.startswith(MISSING_RESULT) for cell in sums)
    return has_label and is_numeric and row.filled_count < header.filled_count
