"""Writing a run directory: its lock, its initialization, and its recovery after a crash.

`run.json` marks the directory as a run. Only `spec.toml` and `inputs/` are written before it.
"""

import contextlib
import itertools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import tomli_w

from dlx.array_types import StateDict
from dlx.errors import InputError, RunError
from dlx.identity import EXTENSIONS_KEY, compute_identity
from dlx.spec.loader import Spec
from dlx.spec.merge import replace_values
from dlx.storage import files
from dlx.storage.checkpoint import has_training_state, serialize_checkpoint
from dlx.storage.input_files import INPUTS_DIRECTORY_NAME, get_copy_path
from dlx.storage.manifest import RUN_FORMAT_VERSION, Extension, InputEntry, RunManifest
from dlx.storage.run_directory import RunDirectory


class RunWriter:
    """Writes the run of `spec` to the directory `path`."""

    def __init__(self, path: Path, spec: Spec) -> None:
        self.directory = RunDirectory(path)
        self._path, self._spec = path, spec
        self._copy_paths = {key: get_copy_path(key, file.path) for key, file in spec.inputs.items()}

    def validate_directory(self, *, resume: bool) -> RunManifest | None:
        """Return the manifest of the run to resume, or None if the directory is free.

        Raises:
            InputError: if it holds other files, another run, or any run while `resume` is false.
        """
        path, directory = self._path, self.directory
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Give --out a directory.")
        if directory.manifest_file.exists():
            if not resume:
                raise InputError(
                    f"{path} already holds a run. "
                    "Continue it with --resume, or choose another --out."
                )
            manifest = directory.read_manifest()
            self._reject_diff(self.format_identity_diff(manifest.provenance))
            return manifest
        # A run that was killed before it wrote its manifest leaves at most these entries.
        lock_file, spec_file = path / files.LOCK_FILE_NAME, directory.spec_file
        allowed = {lock_file, *map(files.get_staging_path, (spec_file, directory.manifest_file))}
        if (
            lock_file.exists()
            and spec_file.is_file()
            and spec_file.read_bytes() == self._format_spec()
        ):
            allowed |= {spec_file, path / INPUTS_DIRECTORY_NAME}
        if path.exists() and not allowed.issuperset(path.iterdir()):
            raise InputError(f"{path} holds files that are not a run. Choose another --out.")
        return None

    def format_identity_diff(self, provenance: Mapping[str, str]) -> str:
        """Return how the stored run differs from the spec's, given the simulator's `provenance`."""
        stored = self.directory.read_identity(self._spec.plugins)
        # Raising the number of iterations extends the run.
        iterations = max(stored.agent.options["run.iterations"], self._spec.run.iterations)
        stored = stored.replace_agent_options({"run.iterations": iterations, EXTENSIONS_KEY: None})
        return stored.format_diff(compute_identity(self._spec, provenance))

    @contextlib.contextmanager
    def open_for_training(
        self, provenance: Mapping[str, str], feature_signature: str | None, *, resume: bool
    ) -> Iterator[None]:
        """Lock the directory, and initialize it unless it holds the run to resume."""
        with contextlib.ExitStack() as stack:
            with self._report_write_errors():
                stack.enter_context(files.lock_directory(self._path))
                # Another process may have written to it before the lock was acquired.
                if manifest := self.validate_directory(resume=resume):
                    self._reject_diff(self.format_identity_diff(provenance))
                    self._refresh_exported_inputs(manifest)
                    self._extend_run(manifest)
                else:
                    self._initialize_directory(provenance, feature_signature)
            yield

    def save_checkpoint(self, state: StateDict) -> None:
        with self._report_write_errors():
            files.write_file_atomically(self.directory.checkpoint_file, serialize_checkpoint(state))

    def save_policy(self, iteration: int, state: StateDict) -> None:
        with self._report_write_errors():
            self.directory.policies_directory.mkdir(exist_ok=True)
            file = self.directory.get_policy_file(iteration)
            files.write_file_atomically(file, serialize_checkpoint(state))

    def remove_unselected_policies(self, selected_iteration: int) -> None:
        """Delete the other iterations' policies, unless the run was ever asked to keep them."""
        if not (
            self._spec.run.keep_policies
            or self.directory.read_spec_table()["run"].get("keep_policies")
        ):
            selected_file = self.directory.get_policy_file(selected_iteration)
            for file in self.directory.list_policy_files():
                if file != selected_file:
                    file.unlink()

    def append_metrics(self, row: Mapping[str, Any]) -> None:
        with self._report_write_errors(), self.directory.metrics_file.open("ab") as file:
            file.write(files.format_json(row, indent=None))
            file.flush()
            os.fsync(file.fileno())

    def truncate_metrics(self, row_count: int) -> None:
        """Keep the first `row_count` rows, dropping those written after the last checkpoint."""
        metrics_file = self.directory.metrics_file
        if metrics_file.exists():
            with self._report_write_errors(), metrics_file.open("rb+") as file:
                file.truncate(sum(len(line) for line in itertools.islice(file, row_count)))
        if row_count and (actual_count := len(self.directory.read_metrics())) < row_count:
            raise InputError(
                f"{metrics_file} is corrupt: it has {actual_count} rows for {row_count} "
                "checkpointed iterations. Restore it from a backup, or run the spec again."
            )

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        with self._report_write_errors():
            document = {"format": RUN_FORMAT_VERSION, **summary}
            files.write_json_file(self.directory.summary_file, document)

    def _format_spec(self) -> bytes:
        return tomli_w.dumps(replace_values(self._spec.table, self._copy_paths)).encode()

    def _initialize_directory(
        self, provenance: Mapping[str, str], feature_signature: str | None
    ) -> None:
        files.write_file_atomically(self.directory.spec_file, self._format_spec())
        entries = {}
        for key, input_file in self._spec.inputs.items():
            input_file.copy_to(self._path / self._copy_paths[key])
            # An exported copy may be refreshed on resume, so a stored hash could go stale.
            content_hash = None if input_file.exporter else input_file.content_hash
            entries[key] = InputEntry(self._copy_paths[key], content_hash)
        RunManifest(
            spec_name=self._spec.name,
            plugins=dict(self._spec.versions),
            provenance=dict(provenance),
            inputs=entries,
            feature_signature=feature_signature,
        ).write(self._path)

    def _refresh_exported_inputs(self, manifest: RunManifest) -> None:
        """Copy edits that change no result, such as a domain's wording, so that none is ignored."""
        for key, input_file in self._spec.inputs.items():
            if input_file.exporter and key in manifest.inputs:
                input_file.copy_to(self._path / manifest.inputs[key].path)

    def _extend_run(self, manifest: RunManifest) -> None:
        """Record a greater `run.iterations`. It can be repeated after a crash at any step."""
        directory, table = self.directory, self.directory.read_spec_table()
        previous_iterations = table["run"]["iterations"]
        if self._spec.run.iterations == previous_iterations:
            return
        checkpoint = directory.load_checkpoint()
        if directory.summary_file.exists():
            directory.read_metrics()  # Reject a corrupt run before changing it.
            directory.summary_file.unlink()
        # Rewriting the manifest migrates it, so first write out what a format-1 spec implies.
        files.write_file_atomically(directory.spec_file, tomli_w.dumps(table).encode())
        extensions = dict.fromkeys(manifest.extensions)
        if checkpoint:
            is_exact = has_training_state(checkpoint["assembly"])
            extensions[Extension(previous_iterations, is_exact)] = None
        attrs.evolve(
            manifest, extensions=tuple(extensions), implied_options=directory.read_implied_options()
        ).write(self._path)
        changes = {key: entry.path for key, entry in manifest.inputs.items()}
        table = replace_values(table, changes | {"run.iterations": self._spec.run.iterations})
        files.write_file_atomically(directory.spec_file, tomli_w.dumps(table).encode())

    def _reject_diff(self, diff: str) -> None:
        if diff:
            raise InputError(
                f"cannot resume {self._path}, which was started with other settings:\n{diff}\n"
                "Undo the change, or start a new run with another --out."
            )

    @contextlib.contextmanager
    def _report_write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.filename and not Path(error.filename).is_relative_to(self._path):
                raise  # An input could not be read.
            raise RunError(
                f"cannot write to {self._path}: {error.strerror or error}. Any checkpoint is "
                "intact: fix the cause, and repeat the command with --resume."
            ) from error


def inherit_stored_options(spec: Spec, path: Path) -> Spec:
    """Return `spec` with the implied options of the run at `path`, if there is one."""
    directory = RunDirectory(path)
    has_run = directory.manifest_file.exists()
    return spec.inherit_options(directory.read_implied_options()) if has_run else spec


def choose_default_directory(spec: Spec, *, resume: bool) -> Path:
    """Return `runs/<spec>-seed<N>`, with a numeric suffix if that exists.

    With `resume`, return the latest existing directory, preferring one with the same spec.
    """

    def is_resumable(path: Path) -> bool:
        with contextlib.suppress(InputError):
            writer = RunWriter(path, inherit_stored_options(spec, path))
            if writer.validate_directory(resume=True) is None:
                return True
            return bool(
                writer.directory.read_spec_table()["run"]["iterations"] == spec.run.iterations
            )
        return False

    stem = f"{spec.name}-seed{spec.run.seed}"
    existing: list[Path] = []
    path = Path("runs", stem)
    while path.exists():
        existing.append(path)
        path = Path("runs", f"{stem}-{len(existing) + 1}")
    if not (resume and existing):
        return path
    return next(filter(is_resumable, reversed(existing)), existing[-1])
