"""Replacement of several files in a directory as one operation."""

import contextlib
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

import dlx


def write_files_atomically(directory: Path, content_by_name: Mapping[str, bytes]) -> None:
    """Write all files before renaming any, so that a failed write leaves `directory` unchanged.

    Args:
        directory: the output directory, which is created if needed.
        content_by_name: the content of each file, by file name.

    Raises:
        dlx.InputError: a write failed, for example because the disk is full.
    """
    try:
        with contextlib.ExitStack() as rollback:
            for path in reversed([directory, *directory.parents]):
                if not path.is_dir():
                    path.mkdir(exist_ok=True)
                    rollback.callback(path.rmdir)
            with tempfile.TemporaryDirectory(prefix=".partial-", dir=directory) as staging_path:
                for name, content in content_by_name.items():
                    with Path(staging_path, name).open("wb") as file:
                        file.write(content)
                        file.flush()
                        os.fsync(file.fileno())
                for name in content_by_name:
                    Path(staging_path, name).replace(directory / name)
            rollback.pop_all()
    except OSError as error:
        raise dlx.InputError(
            f"cannot write to {directory}: {error.strerror}. Correct that, or give another --out."
        ) from error
