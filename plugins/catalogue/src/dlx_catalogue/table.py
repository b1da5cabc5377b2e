"""Conversion of a file's rows to named columns, with a note for each skipped row."""

import collections
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import dlx
from dlx_catalogue import limits
from dlx_catalogue.layout import SAMPLE_ROWS, Row, format_rows, is_markup_row, split_header
from dlx_dialogue import MAX_ROWS, casefold_text, normalize_text


class Table(NamedTuple):
    """The content of an input file.

    Attributes:
        columns: the cells by column name.
        notes: the reader's messages for the user.
        headers: the header cell of each column as it is written, by column name.
        units: the cell of the row of units below the header, by column name.
        decimal_mark: the mark with which the reader formatted numbers, if any is ambiguous.
    """

    columns: dict[str, Sequence[str]]
    notes: list[str]
    headers: Mapping[str, str] = frozendict()
    units: Mapping[str, str] = frozendict()
    decimal_mark: Literal["."] | None = None


def format_cell(value: object) -> str:
    """Format a typed `value` as a CSV cell. None and binary data give an empty string."""
    if value is None or isinstance(value, bytes):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def format_count(count: int, noun: str) -> str:
    """Format `count` followed by `noun`, which takes an "s" unless `count` is 1."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def normalize_column_name(text: str) -> str:
    """Return the column name for the header cell or command-line argument `text`."""
    return normalize_text(text).lower()


def parse_column_names(arguments: Iterable[str]) -> set[str]:
    """Return every column name that `arguments`, each a name or a list with commas, can denote."""
    return {normalize_column_name(name) for text in arguments for name in [text, *text.split(",")]}


def deduplicate_column_names(names: Iterable[str]) -> list[str]:
    """Replace each empty name in `names` with `column N`, and append a count to duplicates."""
    unique_names: dict[str, None] = {}
    counts: collections.Counter[str] = collections.Counter()
    for number, name in enumerate(names, start=1):
        candidate = base = name or f"column {number}"
        while candidate in unique_names:
            counts[base] += 1
            candidate = f"{base} {counts[base] + 1}"
        unique_names[candidate] = None
    return list(unique_names)


def select_table(names: Sequence[str], requested_name: str | None) -> str:
    """Return the member of `names` that matches `requested_name`, or the only one if it is None."""
    if not names:
        raise dlx.InputError("it contains no table. Give a file with a header and rows.")
    if requested_name is None:
        if len(names) > 1:
            raise dlx.InputError(
                f"it contains several tables: {', '.join(names)}. Select one with --table."
            )
        return names[0]
    for name in names:
        if casefold_text(name) == casefold_text(requested_name):
            return name
    suggestion = dlx.format_suggestion(requested_name, names)
    raise dlx.InputError(f'it has no --table "{requested_name}" with rows. {suggestion}')


def validate_table_size(row_count: int, column_count: int) -> None:
    """Raise `dlx.InputError` if `row_count` rows of `column_count` cells exceed the limits."""
    if row_count > MAX_ROWS + SAMPLE_ROWS:
        raise dlx.InputError(f"it has over {MAX_ROWS:,} rows. Give a subset of the table.")
    if row_count * column_count > limits.MAX_CELLS:
        raise dlx.InputError(
            f"its {column_count:,} columns have over {limits.MAX_CELLS:,} cells, which is the "
            "limit. Give fewer rows or columns."
        )


def build_table(
    source_rows: Iterable[Row], header_row: int | None, *, validate_widths: bool = False
) -> Table:
    """Build a table from the header and the rows that are entities.

    Args:
        source_rows: all rows of the input file.
        header_row: the number of the header row, 0 if there is none, or None to detect it.
        validate_widths: whether to reject a row that is wider than the header.
    """
    notes: list[str] = []
    header, units, body = split_header(_normalize_rows(source_rows, notes), header_row, notes)
    if not 0 < len(body) <= MAX_ROWS:
        raise dlx.InputError(
            f"it has {len(body):,} rows below the header. Give from 1 to {MAX_ROWS:,}."
        )
    if validate_widths:
        _validate_row_widths(body, header, notes)
    rows = [header, units, *body]
    transposed = itertools.zip_longest(*(row.cells for row in rows), fillvalue="")
    columns = [column for column in transposed if any(column)]
    names = deduplicate_column_names(normalize_column_name(column[0]) for column in columns)
    column_by_name = dict(zip(names, columns, strict=True))
    return Table(
        {name: _convert_booleans(column[2:]) for name, column in column_by_name.items()},
        notes,
        headers={name: column[0] for name, column in column_by_name.items() if column[0]},
        units={name: column[1] for name, column in column_by_name.items() if column[1]},
    )


class _NormalizationCache(dict[str, str]):
    """Memoizes `normalize_text`, so that equal cells also share one string object."""

    def __missing__(self, text: str) -> str:
        normalized = normalize_text(text)
        self[text] = text if normalized == text else normalized
        return self[text]


def _normalize_rows(source_rows: Iterable[Row], notes: list[str]) -> list[Row]:
    """Return the rows that are neither empty nor markup, with normalized cells."""
    cache = _NormalizationCache()
    empty_count, column_count, follows_separator = 0, 0, False
    rows: list[Row] = []
    markup_rows: list[Row] = []
    for number, cells, _ in source_rows:
        if len(cells) > limits.MAX_COLUMNS and any(cells[limits.MAX_COLUMNS :]):
            raise dlx.InputError(
                f"row {number} has over {limits.MAX_COLUMNS:,} columns, which is the limit. "
                "Give a table with fewer columns, and one row for each entity."
            )
        normalized = list(map(cache.__getitem__, cells[: limits.MAX_COLUMNS]))
        row = Row(number, normalized, follows_separator)
        follows_separator = is_markup_row(row)  # An empty row satisfies it too.
        if not follows_separator:
            rows.append(row)
            column_count = max(column_count, len(normalized))
        elif row.filled_count:
            markup_rows.append(row)
        else:
            empty_count += 1
        if follows_separator:
            # Some programs write an empty line after every row, or export all rows of a sheet.
            validate_table_size((empty_count + len(markup_rows)) // 2, column_count=0)
        else:
            validate_table_size(len(rows), column_count)
    if not rows:
        raise dlx.InputError("it is empty. Give a file with a header and rows.")
    if empty_count:
        notes.append(f"Skipped {format_count(empty_count, 'empty row')}.")
    if markup_rows:
        notes.append(f"Skipped as markup: {format_rows(markup_rows)}.")
    return rows


def _validate_row_widths(body: list[Row], header: Row, notes: list[str]) -> None:
    """Reject rows wider than `header`, whose cells are misaligned. List short rows in `notes`."""
    for row in body:
        if any(row.cells[len(header.cells) :]):
            raise dlx.InputError(
                f"line {row.number} has {row.width} cells, and the header on line {header.number} "
                f"has {len(header.cells)}. Quote any cell that contains the delimiter, "
                "or give --delimiter or --header-row."
            )
    if short_rows := [row for row in body if len(row.cells) < header.width]:
        notes.append(f"Kept, although trailing cells are missing: {format_rows(short_rows)}.")


def _convert_booleans(column: Sequence[str]) -> Sequence[str]:
    """Replace true and false with yes and no, if `column` has no other non-empty values."""
    replacements = {"true": "yes", "false": "no", "": ""}
    if all(cell.lower() in replacements for cell in column):
        return [replacements[cell.lower()] for cell in column]
    return column
