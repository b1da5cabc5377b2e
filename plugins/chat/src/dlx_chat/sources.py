"""Resolution of the SOURCE of a chat: a run, a domain directory or a table file."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import dlx
from dlx.storage import RunDirectory
from dlx_dialogue import DOMAIN_FILES
lazy from dlx_catalogue.importer import import_table

PRETRAINED_RUN = "pretrained"


class PolicySource(NamedTuple):
    """The arguments of `dlx.load_policy`, and the importer's remarks on a table file."""

    run_directory: Path
    overrides: dict[str, Any]
    notes: list[str]


@contextlib.contextmanager
def open_source(source: str | os.PathLike[str]) -> Iterator[PolicySource]:
    """Yield the run and the overrides that serve `source`.

    Args:
        source: a run directory, a domain directory or a table file. The last two use the
            pretrained policy. A table's domain directory exists only within the context.

    Raises:
        dlx.InputError: `source` does not exist, or is an invalid table.
    """
    path = Path(source)
    if not path.exists():
        raise dlx.InputError(
            f"there is no file or directory {path}. "
            "Give a run directory, a domain directory or a table file."
        )
    if not path.is_dir():
        dlx.require_plugin("catalogue")
        with tempfile.TemporaryDirectory() as directory:
            try:
                notes = import_table(path, Path(directory)).notes
            except dlx.InputError as error:
                raise dlx.InputError(_add_import_hint(str(error))) from error
            yield _pair_with_pretrained_run(Path(directory), [*map(_add_import_hint, notes)])
    elif _is_domain_directory(path):
        yield _pair_with_pretrained_run(path, [])
    else:
        yield PolicySource(path, {}, [])


def _add_import_hint(message: str) -> str:
    """Name the command that takes the option in the importer's `message`, if it has one."""
    hint = " For that option, import the table with dlx domain new."
    return message + hint if " --" in message else message


def _is_domain_directory(directory: Path) -> bool:
    is_run = RunDirectory(directory).manifest_file.exists()
    return not is_run and any((directory / name).exists() for name in DOMAIN_FILES)


def _pair_with_pretrained_run(domain_directory: Path, notes: list[str]) -> PolicySource:
    run_directory = dlx.find_shipped_run(PRETRAINED_RUN)
    if run_directory is None:
        raise dlx.InputError("this installation lacks the pretrained policy. Reinstall dlx.")
    # An absolute path cannot be mistaken for the name of a built-in domain.
    return PolicySource(run_directory, {"simulator.domain": domain_directory.resolve()}, notes)
