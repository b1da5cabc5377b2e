"""The sweep directory: a run directory per trial, the manifest `sweep.json` and `results.csv`."""

import contextlib
import csv
import io
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import dlx
from dlx import storage
from dlx_sweep.labels import TRIALS_DIRECTORY_NAME, format_axis_value

_TRIAL_PATTERN = f"{TRIALS_DIRECTORY_NAME}/*/*/"
_PROGRESS_KEYS = ("iteration", "dialogues", "seconds")
_OPTIONAL_KEYS = ("updates", "selected_iteration", "batch_runs")


class SweepDirectory:
    """Reads and writes the output of a sweep. Writing requires `acquire_lock`.

    A run that replaces another is completed under `staging_root`, and then promoted.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_file = path / storage.SweepManifest.FILE_NAME
        self.results_file = path / "results.csv"
        self.staging_root = path / ".staging"
        self._journal_file = path / ".journal"
        self._run_directories: dict[Path, storage.RunDirectory] = {}

    def get_run_directory(self, relative_directory: Path) -> storage.RunDirectory:
        """Return the one reader of a trial's directory, which parses its spec only once."""
        if relative_directory not in self._run_directories:
            run_directory = storage.RunDirectory(self.path / relative_directory)
            self._run_directories[relative_directory] = run_directory
        return self._run_directories[relative_directory]

    @contextlib.contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Create and lock the directory, and convert an `OSError` in the block to `RunError`."""
        is_occupied = self.path.is_file() or any(self.path.glob("[!.]*"))
        if is_occupied and not self.manifest_file.exists():
            raise dlx.InputError(
                f"{self.path} is neither an empty directory nor a sweep directory. "
                "Choose another --out."
            )
        try:
            with storage.lock_directory(self.path):
                yield
        except OSError as error:
            filename = error.filename
            if isinstance(error, BrokenPipeError) or (
                filename and not Path(filename).is_relative_to(self.path)
            ):
                raise  # From a closed stdout or an input, not from this directory.
            raise dlx.RunError(
                f"cannot write to {self.path}: {error.strerror or error}. "
                "Finished trials are kept. Fix the cause and repeat the command."
            ) from error

    def read_manifest(self) -> storage.SweepManifest | None:
        """Return `sweep.json`, or None if it is missing or corrupt. Reject a newer format."""
        try:
            return storage.SweepManifest.read(self.path)
        except dlx.NewerFormatError:
            raise
        except dlx.InputError:
            return None

    def read_implied_options(self) -> dict[str, Any]:
        """Return the options that the sweep's format-1 trials imply, also once they are replaced.

        All trials inherit them, so that an added seed or variant runs on the same task.
        """
        manifest = self.read_manifest()
        implied_options = dict(manifest.implied_options if manifest else {})
        for path in self.list_trial_directories():
            with contextlib.suppress(dlx.InputError):  # `inspect_run` handles such a trial.
                implied_options |= self.get_run_directory(path).read_implied_options()
        return implied_options

    def list_trial_directories(self) -> list[Path]:
        """Return the existing run directories, relative to the sweep directory."""
        return sorted(path.relative_to(self.path) for path in self.path.glob(_TRIAL_PATTERN))

    def stage_files(self, relative_directory: Path, files: Mapping[str, bytes]) -> None:
        """Write the run that a remote worker returned under `staging_root`.

        Args:
            relative_directory: The trial's directory.
            files: File contents by path relative to the run directory.
        """
        run_directory = storage.RunDirectory(self.staging_root / relative_directory)
        self.remove_directory(run_directory.path)
        # The summary marks a run as finished, so it is written last.
        for name in sorted(files, key=lambda name: name == run_directory.summary_file.name):
            (run_directory.path / name).parent.mkdir(parents=True, exist_ok=True)
            storage.write_file_atomically(run_directory.path / name, files[name])

    def promote_staged_runs(self, relative_directories: Iterable[Path]) -> None:
        """Replace trials' directories with their finished runs under `staging_root`.

        A journal lists them first, so that the next invocation completes it after a kill.

        Args:
            relative_directories: The trials' directories.
        """
        if lines := [path.as_posix() for path in relative_directories]:
            storage.write_file_atomically(self._journal_file, "\n".join(lines).encode())
            self.replay_journal()

    def replay_journal(self) -> None:
        """Promote the staged runs that the journal lists, if there is one, and delete it."""
        if not self._journal_file.exists():
            return
        listed = set(self._journal_file.read_bytes().splitlines())
        for staged_directory in [*self.staging_root.glob(_TRIAL_PATTERN)]:
            relative_directory = staged_directory.relative_to(self.staging_root)
            if relative_directory.as_posix().encode() in listed:
                destination = self.path / relative_directory
                self.remove_directory(destination)
                destination.parent.mkdir(parents=True, exist_ok=True)
                staged_directory.rename(destination)
        self._journal_file.unlink()

    def remove_directory(self, path: Path) -> None:
        """Delete a directory atomically, if it exists.

        Args:
            path: A directory inside the sweep directory.
        """
        trash_directory = self.path / ".trash"
        if path.exists():
            shutil.rmtree(trash_directory, ignore_errors=True)
            shutil.rmtree(path.rename(trash_directory))

    def remove_empty_staging_directories(self) -> None:
        for path in [*self.staging_root.glob("*/*/"), *self.staging_root.glob("*/")]:
            with contextlib.suppress(OSError):
                path.rmdir()
        with contextlib.suppress(OSError):
            self.staging_root.rmdir()

    def write_results(self, manifest: storage.SweepManifest) -> None:
        """Write `results.csv`.

        Args:
            manifest: Each of its finished trials contributes one row per iteration.
        """
        finished_trials = (entry for entry in manifest.trials if entry.is_done)
        rows = [row for entry in finished_trials for row in self._iter_result_rows(entry)]
        columns = ["variant", *manifest.axes, "seed", *(column for row in rows for column in row)]
        buffer = io.StringIO()
        writer = csv.DictWriter(buffer, list(dict.fromkeys(columns)))
        writer.writeheader()
        writer.writerows(rows)
        storage.write_file_atomically(self.results_file, buffer.getvalue().encode())

    def _iter_result_rows(self, entry: storage.TrialEntry) -> Iterator[dict[str, Any]]:
        run_directory = self.get_run_directory(entry.directory)
        labels = {"variant": entry.variant, **entry.axes, "seed": entry.seed}
        provenance = run_directory.read_manifest().provenance
        labels["data"] = provenance.get("data", "")
        if label := provenance.get(dlx.NON_STANDARD_KEY):
            labels[dlx.NON_STANDARD_KEY] = label
        labels = {key: _format_csv_field(value) for key, value in labels.items()}
        for row in run_directory.read_metrics():
            progress = {key: row[key] for key in _PROGRESS_KEYS}
            optional = {key: row[key] for key in _OPTIONAL_KEYS if row.get(key) is not None}
            metrics = {
                f"{phase}_{name}": value
                for phase in ("test", "train", "validation", "recorded")
                for name, value in row.get(phase, {}).items()
            }
            yield labels | progress | metrics | optional


def _format_csv_field(value: Any) -> str:
    # Only strings are escaped, so that a number such as -1e-05 stays numeric.
    return storage.escape_csv_formula(value) if isinstance(value, str) else format_axis_value(value)
