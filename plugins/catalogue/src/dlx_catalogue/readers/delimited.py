"""Reader for CSV, TSV and other delimited text."""

import collections
import csv
import io
from collections.abc import Iterator
from typing import Any

import dlx
from dlx_catalogue.layout import Row
from dlx_catalogue.options import ReaderOptions
from dlx_catalogue.table import Table, build_table

DELIMITERS = ",;\t|"
SAMPLE_LENGTH = 200_000  # characters that are parsed to detect the delimiter


def read_delimited(text: str, options: ReaderOptions) -> Table:
    """Parse `text` with `options.delimiter`, or else with the best-scoring of `DELIMITERS`."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    delimiter = "\t" if options.delimiter in ("tab", r"\t") else options.delimiter
    if delimiter is None:
        sample = text[:SAMPLE_LENGTH]
        delimiter = max(DELIMITERS, key=lambda candidate: _score_delimiter(sample, candidate))
    elif len(delimiter) != 1 or delimiter in '"\r\n':
        raise dlx.InputError(f'--delimiter cannot be "{delimiter}". Give one character, or tab.')
    return build_table(_iter_rows(text, delimiter), options.header_row, validate_widths=True)


def _create_reader(text: str, delimiter: str, *, strict: bool) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict)


def _score_delimiter(sample: str, delimiter: str) -> tuple[int, int]:
    """Return `(row_count, width)` for the most frequent row width above 1 under `delimiter`."""
    row_counts = collections.Counter(map(len, _create_reader(sample, delimiter, strict=False)))
    scores = ((row_count, width) for width, row_count in row_counts.items() if width > 1)
    return max(scores, default=(0, 0))


def _iter_rows(text: str, delimiter: str) -> Iterator[Row]:
    # Without strict mode, an unclosed quote would merge all later rows into one cell.
    reader = _create_reader(text, delimiter, strict=True)
    line_number = 1
    try:
        for cells in reader:
            yield Row(line_number, cells)
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise dlx.InputError(
            f"line {line_number} has a quote that does not end with its cell ({error}). Quote the "
            "whole cell and double the quotes within it, or give the correct --delimiter."
        ) from error
