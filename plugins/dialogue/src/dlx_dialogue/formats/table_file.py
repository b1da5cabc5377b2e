"""Reader and writer for `table.csv`, which escapes formulas from format 2 on."""

import csv
import io
import re
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path

import dlx
import dlx.storage
from dlx_dialogue.domain import MAX_ROWS

type Columns = Mapping[str, Sequence[str]]

_SUGGESTION = "Correct it, or recreate it with dlx domain update."
_ESCAPED_FORMULA = re.compile(r"'+\s*[=+\-@]")


def _escape_cell(cell: str) -> str:
    # A cell that already looks escaped gets another apostrophe, so that it reads back unchanged.
    return f"'{cell}" if _ESCAPED_FORMULA.match(cell) else dlx.storage.escape_csv_formula(cell)


def _unescape_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _ESCAPED_FORMULA.match(cell) else cell


def format_table(columns: Columns, *, is_escaped: bool = True) -> bytes:
    """Return the content of `table.csv`.

    Args:
        columns: the cells by column name.
        is_escaped: whether an apostrophe precedes each cell that a spreadsheet would evaluate.
    """
    escape = _escape_cell if is_escaped else str
    text = io.StringIO()
    # The writer quotes a cell that contains a character of the line terminator.
    has_carriage_return = any("\r" in "".join(cells) for cells in columns.values())
    writer = csv.writer(text, lineterminator="\r\n" if has_carriage_return else "\n")
    writer.writerow(map(escape, columns))
    escaped = [map({c: escape(c) for c in set(cells)}.get, cells) for cells in columns.values()]
    writer.writerows(zip(*escaped, strict=True))
    return text.getvalue().encode()


def read_header(file: Path, *, is_escaped: bool) -> list[str]:
    """Return the column names in `file`, without reading its rows.

    Args:
        file: the `table.csv` of a domain directory.
        is_escaped: the directory's `DomainConfig.is_escaped`.
    """
    rows = _iter_rows(file)
    header = next(rows)
    rows.close()
    return [*map(_unescape_cell, header)] if is_escaped else header


def read_columns(file: Path, *, is_escaped: bool) -> Columns:
    """Return the cells in `file` by column name."""
    interned: dict[str, str] = {}  # Equal cells share one object, to save memory.
    rows = [list(map(interned.setdefault, row, row, strict=True)) for row in _iter_rows(file)]
    if is_escaped and any(cell.startswith("'") for cell in interned):
        unescaped = {cell: _unescape_cell(cell) for cell in interned}
        rows = [[unescaped[cell] for cell in row] for row in rows]
    header = rows.pop(0)
    if not 0 < len(rows) <= MAX_ROWS:
        raise dlx.InputError(
            f"{file} must have from 1 to {MAX_ROWS:,} rows, got {len(rows):,}. {_SUGGESTION}"
        )
    return dict(zip(header, zip(*rows, strict=True), strict=True))


def _iter_rows(file: Path) -> Generator[list[str]]:
    """Yield the header of the CSV `file`, and then each non-empty row."""
    try:
        csv.field_size_limit(max(csv.field_size_limit(), file.stat().st_size))
        with file.open(encoding="utf-8-sig", newline="") as stream:
            reader = csv.reader(stream, strict=True)
            rows = filter(None, reader)
            header = next(rows, None)
            if header is None:
                raise dlx.InputError(f"{file} is empty. {_SUGGESTION}")
            if len(set(header)) < len(header):
                duplicate = max(header, key=header.count)
                raise csv.Error(f'the header has the duplicate column name "{duplicate}"')
            yield header
            for row in rows:
                if len(row) != len(header):
                    raise csv.Error(f"it has {len(row)} cells, and the header has {len(header)}")
                yield row
    except OSError as error:
        raise dlx.InputError(f"cannot read {file}: {error.strerror}. {_SUGGESTION}") from error
    except UnicodeDecodeError as error:
        raise dlx.InputError(f"{file} is not UTF-8 text. {_SUGGESTION}") from error
    except csv.Error as error:
        raise dlx.InputError(f"{file}, line {reader.line_num}: {error}. {_SUGGESTION}") from error
