"""Input files that a run copies, so that it stays usable when they change or are deleted."""

import functools
import hashlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath

import attrs

from dlx.storage.files import write_file_atomically
lazy from dlx.storage import run_export

INPUTS_DIRECTORY_NAME = "inputs"

type Exporter = Callable[[Path], Mapping[str, bytes]]
"""Returns the contents, by file name, that a run stores in place of an input directory."""


@attrs.frozen
class InputFile:
    """A file or directory that an option with `keep` names."""

    path: Path
    exporter: Exporter | None = None

    @functools.cached_property
    def content_hash(self) -> str:
        if not self.exporter and run_export.is_run(self.path):
            return run_export.compute_policy_hash(self.path)
        digest = hashlib.sha256()
        for name, content in self.iter_contents():
            digest.update(name.encode(errors="surrogateescape") + hashlib.sha256(content).digest())
        return digest.hexdigest()[:12]

    def iter_contents(self) -> Iterator[tuple[str, bytes]]:
        """Yield the relative name and content of each file to copy. A single file's name is ""."""
        if self.exporter:
            yield from sorted(self.exporter(self.path).items())
        elif self.path.is_file():
            yield "", self.path.read_bytes()
        elif run_export.is_run(self.path):
            yield from run_export.iter_run_contents(self.path)
        else:
            for name in sorted(_iter_visible_files(self.path)):
                yield name, (self.path / name).read_bytes()

    def copy_to(self, destination: Path) -> None:
        """Write each file under `destination`, unless it is there already."""
        for name, content in self.iter_contents():
            file = destination / name
            if not (file.is_file() and file.read_bytes() == content):
                file.parent.mkdir(parents=True, exist_ok=True)
                write_file_atomically(file, content)


def get_copy_path(key: str, path: PurePosixPath | Path) -> str:
    """Return where a run stores the input `path` of the option `key`, relative to the run."""
    return f"{INPUTS_DIRECTORY_NAME}/{key}/{path.name}"


def get_format_1_copy_path(declared_path: str) -> str:
    """Return where a format-1 run stored an input, given the absolute path in its spec."""
    path_class = PurePosixPath if declared_path.startswith("/") else PureWindowsPath
    digest = hashlib.sha256(declared_path.encode(errors="surrogateescape")).hexdigest()
    return f"{INPUTS_DIRECTORY_NAME}/{digest[:12]}/{path_class(declared_path).name}"


def _iter_visible_files(root: Path) -> Iterator[str]:
    for directory, directory_names, file_names in root.walk():
        directory_names[:] = [name for name in directory_names if not name.startswith(".")]
        for name in file_names:
            if not name.startswith(".") and (directory / name).is_file():
                yield (directory / name).relative_to(root).as_posix()
