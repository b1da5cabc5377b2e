"""Connections to SQLite or PostgreSQL, with errors that never show a password."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

import dlx

LOCK_TIMEOUT_SECONDS = 30
CONNECT_TIMEOUT_SECONDS = 10
SQLITE_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # A commit survives a power failure.
    "foreign_keys = ON",
    "secure_delete = ON",
)


class DatabaseError(dlx.RunError):
    """The database cannot be opened, read or written."""


class Database:
    """A connection pool.

    Args:
        location: the path of an SQLite file, or an `sqlite://` or `postgresql://` URL.
        create: whether a missing SQLite file is created, for its owner only.

    Attributes:
        name: `location` without credentials, for messages.
        is_sqlite: false for PostgreSQL.
    """

    def __init__(self, location: str, *, create: bool) -> None:
        url = _parse_location(location)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.name = str(url.database)
            _prepare_file(Path(self.name), create=create)
        else:
            dlx.require_extra("psycopg", "serve")
            self.name = str(sa.URL.create("postgresql", None, None, *url[3:6]))
            defaults = {"connect_timeout": str(CONNECT_TIMEOUT_SECONDS)}
            url = url.set(drivername="postgresql+psycopg", query={**defaults, **url.query})
        self._engine = sa.create_engine(
            url,
            hide_parameters=True,
            pool_pre_ping=not self.is_sqlite,
            connect_args={"timeout": LOCK_TIMEOUT_SECONDS} if self.is_sqlite else {},
        )
        if self.is_sqlite:
            sa.event.listen(self._engine, "connect", _configure_sqlite)

    @contextlib.contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """Yield a connection for reading, and convert the driver's errors to `DatabaseError`."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            reason = str(error.orig).partition("\n")[0]
            raise DatabaseError(
                f"cannot use the database {self.name}: {reason}. Check --database."
            ) from None

    @contextlib.contextmanager
    def begin_write(self) -> Iterator[sa.Connection]:
        """Yield a connection in a transaction, which is committed unless the block raises."""
        with self.connect() as connection:
            if self.is_sqlite:  # It has no row locks, so `FOR UPDATE` needs the database's lock.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def close(self) -> None:
        """Close all connections."""
        self._engine.dispose()


def _parse_location(location: str) -> sa.URL:
    if "://" not in location and "password=" not in location:
        return sa.URL.create("sqlite", database=location)
    # Any part of a malformed URL may be a part of its password, so the message quotes none.
    with contextlib.suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(location)
        if url.get_backend_name() == "sqlite" and url.database:
            return sa.URL.create("sqlite", database=url.database)
        if url.get_backend_name() in ("postgresql", "postgres") and location.count("@") <= 1:
            return url
    raise dlx.InputError(
        "--database must be a file or postgresql://USER:PASSWORD@HOST:PORT/NAME, with special "
        "characters percent-encoded, such as %40 for @."
    )


def _prepare_file(path: Path, *, create: bool) -> None:
    if path.is_file():
        return
    if not create:
        raise dlx.InputError(f"{path} is not a file. Give the --database of dlx serve.")
    if path.is_dir() or not path.parent.is_dir() or str(path) == ":memory:":
        raise dlx.InputError(f"--database {path} must be a file in an existing directory.")
    path.touch(mode=0o600)  # SQLite gives its write-ahead log the same permissions.


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}").close()
