"""Readers that convert an input file to a table of strings, one module per format."""

from pathlib import Path

import dlx
from dlx_catalogue import limits
from dlx_catalogue.options import ReaderOptions
from dlx_catalogue.readers.delimited import read_delimited
from dlx_catalogue.readers.encoding import decode_text
from dlx_catalogue.readers.json_records import read_json
from dlx_catalogue.readers.sqlite import read_sqlite
from dlx_catalogue.readers.xlsx import read_xlsx
from dlx_catalogue.table import Table, parse_column_names

_SIGNATURE_LENGTH = 16
_FORMAT_BY_SIGNATURE = {
    b"SQLite format 3\0": "sqlite",
    b"PK\3\4": "xlsx",
    b"\xd0\xcf\x11\xe0": "xlsx",  # xls or an encrypted workbook, which the xlsx reader rejects
}
_FORMAT_BY_SUFFIX = {".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".xlsx": "xlsx"}
_FORMATS_BY_OPTION = {
    "table": ("json", "xlsx", "sqlite"),
    "encoding": ("csv", "json", "jsonl"),
    "delimiter": ("csv",),
    "header_row": ("csv", "json", "jsonl", "xlsx"),
    "include_hidden": ("xlsx",),
}


def read_table(file: Path, options: ReaderOptions) -> Table:
    """Read a table in any supported format.

    Args:
        file: the input file.
        options: the format and its parameters.

    Raises:
        dlx.InputError: the file is unreadable or invalid. The message omits the file's path.
    """
    try:
        file_format, content = _read_content(file, options.format)
    except OSError as error:
        raise dlx.InputError(f"{error.strerror}. Give the path of a table.") from error
    _validate_options(options, file_format)
    if file_format == "sqlite":
        table = read_sqlite(file, options)
    elif file_format == "xlsx":
        table = read_xlsx(content, options)
    else:
        text, notes = decode_text(content, options.encoding)
        if file_format == "csv":
            table = read_delimited(text, options)
        else:
            table = read_json(text, options, is_json_lines=file_format == "jsonl")
        table.notes[:0] = notes
    _validate_cell_lengths(table, parse_column_names(options.ignore))
    return table


def _read_content(file: Path, file_format: str | None) -> tuple[str, bytes]:
    """Return the format and the bytes of `file`, of which a database needs only the signature."""
    with file.open("rb") as stream:
        content = stream.read(_SIGNATURE_LENGTH)
        file_format = file_format or _detect_format(file, content)
        if file_format == "sqlite":
            return file_format, content
        size = file.stat().st_size  # 0 for a pipe
        if size <= limits.MAX_FILE_SIZE:
            content += stream.read(size or limits.MAX_FILE_SIZE)
    if max(size, len(content)) > limits.MAX_FILE_SIZE:
        raise dlx.InputError(
            f"it has over {limits.MAX_FILE_SIZE:,} bytes, which is the limit. "
            "Give a subset of the table."
        )
    return file_format, content


def _detect_format(file: Path, content: bytes) -> str:
    for signature, file_format in _FORMAT_BY_SIGNATURE.items():
        if content.startswith(signature):
            return file_format
    return _FORMAT_BY_SUFFIX.get(file.suffix.lower(), "csv")


def _validate_options(options: ReaderOptions, file_format: str) -> None:
    """Reject an option that would have no effect on a file of `file_format`."""
    for name, formats in _FORMATS_BY_OPTION.items():
        if file_format not in formats and getattr(options, name) != getattr(ReaderOptions(), name):
            raise dlx.InputError(
                f"--{name.replace('_', '-')} applies to {', '.join(formats)}, and the file is "
                f"{file_format}. Remove the option."
            )


def _validate_cell_lengths(table: Table, ignored_names: set[str]) -> None:
    """Reject an oversized cell or column name, unless its column is in `ignored_names`."""
    for name, cells in table.columns.items():
        if name in ignored_names:
            continue
        if len(name) > limits.MAX_HEADER_LENGTH:
            raise dlx.InputError(
                f'the column name "{name[:40]}..." has {len(name):,} characters, over the limit of '
                f"{limits.MAX_HEADER_LENGTH:,}. Shorten it, or give the correct --header-row."
            )
        if (length := max(map(len, cells))) > limits.MAX_CELL_LENGTH:
            raise dlx.InputError(
                f'a cell of the column "{name}" has {length:,} characters, over the limit of '
                f"{limits.MAX_CELL_LENGTH:,}. Shorten it, or exclude the column with --ignore."
            )
