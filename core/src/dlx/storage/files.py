"""Atomic writes, directory locks, and readers whose errors name the file."""

import contextlib
import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

lazy import filelock  # It imports asyncio, which is a sixth of a command's start-up time.

from dlx.errors import InputError

LOCK_FILE_NAME = ".lock"
BACKSLASH_SUGGESTION = (
    "Within double quotes, a backslash starts an escape sequence. "
    r"Write a Windows path in single quotes, as in 'C:\data', or with forward slashes."
)


def write_file_atomically(path: Path, content: bytes) -> None:
    """Write `content` to `path` so that readers, even after a crash, see the old or new file."""
    staging_path = get_staging_path(path)
    try:
        with staging_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        staging_path.replace(path)
    finally:
        staging_path.unlink(missing_ok=True)


def get_staging_path(path: Path) -> Path:
    """Return the hidden sibling of `path` that is written first and then renamed."""
    return path.with_name(f".{path.name}.partial")


def write_json_file(path: Path, document: Mapping[str, Any]) -> None:
    write_file_atomically(path, format_json(document))


def format_json(document: Mapping[str, Any], indent: int | None = 2) -> bytes:
    """Return `document` as strict JSON and a line break. NaN and infinities become null."""
    strict = json.loads(json.dumps(document, default=str), parse_constant=lambda _: None)
    return (json.dumps(strict, indent=indent) + "\n").encode()


@contextlib.contextmanager
def lock_directory(path: Path) -> Iterator[None]:
    """Create the directory `path` if needed, and hold an exclusive lock on it.

    The operating system releases the lock if the process dies.

    Raises:
        InputError: if another process holds the lock, or if `path` is not writable.
    """
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(path / LOCK_FILE_NAME).acquire(timeout=0)
    except filelock.Timeout as error:
        raise InputError(
            f"another process is using {path}. Wait for it, or choose another --out."
        ) from error
    except (PermissionError, NotADirectoryError, FileNotFoundError) as error:
        raise InputError(
            f"cannot write to {path}: {error.strerror}. Choose another --out."
        ) from error
    with lock:
        yield


def read_toml_file(path: Path) -> dict[str, Any]:
    """Return the table in the UTF-8 TOML file `path`. Raise InputError if it cannot be read."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Correct the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        suggestion = "Correct it there."
        if isinstance(error, tomllib.TOMLDecodeError):
            line = error.doc.split("\n")[error.lineno - 1]
            suggestion = BACKSLASH_SUGGESTION if "\\" in line else suggestion
        raise InputError(f"{path} is not valid TOML: {error}. {suggestion}") from error


def read_json_file(path: Path) -> dict[str, Any]:
    """Return the JSON object that dlx wrote to `path`. Raise InputError if it is corrupt."""
    with report_corruption(path):
        return {**json.loads(path.read_text(encoding="utf-8-sig"))}


@contextlib.contextmanager
def report_corruption(path: Path, suggestion: str = "Restore it from a backup.") -> Iterator[None]:
    """Convert errors from reading or parsing `path` to one InputError."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path} is corrupt: it has no key {error}. {suggestion}") from error
    except (OSError, ValueError, TypeError, IndexError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is corrupt: {error}. {suggestion}") from error


def escape_csv_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it. Numbers are kept."""
    is_number = text.removeprefix("-").replace(".", "", 1).isdecimal()
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) and not is_number else text
