"""Reading a SQLite database leaves its files untouched."""

import contextlib
import sqlite3

import pytest
from catalogue.tables import read_columns


@pytest.fixture
def database(tmp_path):
    """Return an open connection to a database in WAL mode, whose rows are still in the log."""
    with contextlib.closing(sqlite3.connect(tmp_path / "inns.db")) as connection:
        connection.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE inns (name, area);"
            "INSERT INTO inns VALUES ('Alba', 'north'), ('Bell', 'north'), ('Cork', 'south');"
        )
        yield connection


def read_database_files(directory):
    return {path.name: path.read_bytes() for path in directory.glob("inns.db*")}


@pytest.mark.parametrize("is_open", [False, True])
def test_wal_database_is_read_whole_and_not_modified(create_domain, database, tmp_path, is_open):
    if not is_open:
        database.close()
    expected = read_database_files(tmp_path)

    result = create_domain(None, file_name="inns.db")

    assert read_columns(result)["name"] == ["Alba", "Bell", "Cork"]
    assert read_database_files(tmp_path) == expected


def test_view_that_never_returns_a_row_is_interrupted(create_domain, database, monkeypatch):
    monkeypatch.setattr("dlx_catalogue.limits.MAX_SQLITE_INSTRUCTIONS", 100_000)
    database.executescript(
        "CREATE VIEW endless AS WITH RECURSIVE numbers(n) AS "
        "(SELECT 1 UNION ALL SELECT n + 1 FROM numbers) SELECT n FROM numbers WHERE n < 0"
    )

    result = create_domain(None, "--table", "endless", file_name="inns.db")

    assert (result.exit_code, "did not finish" in result.stderr) == (2, True)
