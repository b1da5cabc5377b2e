"""Reader for SQLite databases."""

import contextlib
import itertools
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

import dlx
from dlx_catalogue import limits
from dlx_catalogue.layout import Row
from dlx_catalogue.options import ReaderOptions
from dlx_catalogue.table import Table, build_table, format_cell, select_table

_LIST_TABLES = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"


def read_sqlite(file: Path, options: ReaderOptions) -> Table:
    """Read the table or view `options.table`, or else the only one, from the database `file`."""
    try:
        with (
            _prepare_uri(file.resolve()) as uri,
            contextlib.closing(sqlite3.connect(uri, uri=True)) as database,
        ):
            database.set_progress_handler(_interrupt_query, limits.MAX_SQLITE_INSTRUCTIONS)
            names = [
                name for (name,) in database.execute(_LIST_TABLES) if not name.startswith("sqlite_")
            ]
            escaped_name = select_table(names, options.table).replace('"', '""')
            cursor = database.execute(f'SELECT * FROM "{escaped_name}"')
            records = itertools.chain([[column[0] for column in cursor.description]], cursor)
            rows = (
                Row(number, [*map(format_cell, record)])
                for number, record in enumerate(records, start=1)
            )
            return build_table(rows, header_row=1)
    except (sqlite3.Error, UnicodeError, OSError) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
            raise dlx.InputError(
                f"its view did not finish within {limits.MAX_SQLITE_INSTRUCTIONS:,} SQLite "
                "instructions. Store the view's rows in a table."
            ) from error
        raise dlx.InputError(
            f"SQLite cannot read it ({error}). Give an intact copy, or export the table as CSV."
        ) from error


def _interrupt_query() -> int:
    return 1


@contextlib.contextmanager
def _prepare_uri(file: Path) -> Iterator[str]:
    """Yield a URI that reads the committed rows of `file` and writes nothing beside it.

    In WAL mode, even a read-only connection creates or modifies the `-wal` and `-shm` files.
    """
    wal_file = Path(f"{file}-wal")
    modification_time = file.stat().st_mtime_ns
    if Path(f"{file}-journal").exists():
        yield f"{file.as_uri()}?mode=ro"  # Only SQLite's locks show whether a write is under way.
    elif wal_file.exists():
        with tempfile.TemporaryDirectory() as directory:
            copy = shutil.copyfile(file, Path(directory, file.name))
            shutil.copyfile(wal_file, f"{copy}-wal")
            yield copy.as_uri()
    else:
        yield f"{file.as_uri()}?immutable=1"
    if file.stat().st_mtime_ns != modification_time:
        raise dlx.InputError("it changed while it was being read. Try again, or give a backup.")
