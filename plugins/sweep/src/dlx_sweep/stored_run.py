"""Inspection of a stored run: whether it is intact, finished and up to date."""

import functools
import hashlib
from pathlib import Path
from typing import Literal

import attrs

import dlx
from dlx import storage
from dlx_sweep.trial import Trial, TrialGroup, compute_spec_identity

type Status = Literal["to do", "done", "stale", "corrupt"]


@attrs.frozen
class StoredRun:
    """The contents of a trial's directory, which need not exist."""

    directory: storage.RunDirectory
    # None if there is no checkpoint, and so no work to lose, or if a file is corrupt.
    identity: dlx.RunIdentity | None = None
    is_finished: bool = False
    is_corrupt: bool = False

    @functools.cached_property
    def spec_table(self) -> dict[str, object]:
        """The stored spec, or `{}` if it is unreadable."""
        try:
            return self.directory.read_spec_table()
        except dlx.InputError:
            return {}


def inspect_run(directory: storage.RunDirectory) -> StoredRun:
    """Read and verify a run's manifest, spec, metrics, summary and checkpoint.

    Args:
        directory: The run's directory.

    Raises:
        NewerFormatError: If a later release wrote the run, which is then not corrupt.
    """
    is_finished = directory.summary_file.exists()
    if not (is_finished or directory.checkpoint_file.exists()):
        return StoredRun(directory)
    try:
        identity = directory.read_identity()
        checkpoint = directory.load_checkpoint()
        if checkpoint is not None:
            iteration_count = checkpoint["iterations"]
            row_count = len(directory.read_metrics()) if is_finished or iteration_count else 0
            # An interrupted run may have appended a row after its last checkpoint.
            if row_count == iteration_count or (row_count > iteration_count and not is_finished):
                return StoredRun(directory, identity, is_finished)
    except dlx.NewerFormatError:
        raise
    except dlx.InputError:
        pass
    return StoredRun(directory, is_corrupt=True)


class StatusChecker:
    """Compares stored runs with the trials that they should hold."""

    def __init__(self) -> None:
        # The seeds of a group have identical copies of their inputs, so each is loaded once.
        self._validity_by_copies: dict[tuple[TrialGroup, bytes], bool] = {}

    def compute_status(self, run: StoredRun, trial: Trial) -> tuple[Status, str]:
        """Return the status of `trial`, and for a stale one a line per difference.

        Args:
            run: The contents of the trial's directory.
            trial: The trial that the current spec defines.
        """
        if run.identity is None:
            return "corrupt" if run.is_corrupt else "to do", ""
        if diff := trial.format_diff(run.identity):
            return "stale", diff
        if trial.group.spec.inputs and not self._has_valid_inputs(run.directory, trial.group):
            return "corrupt", ""
        return "done" if run.is_finished else "to do", ""

    def _has_valid_inputs(self, directory: storage.RunDirectory, group: TrialGroup) -> bool:
        """Return whether the run's copies of its inputs give the same identity as the originals."""
        entries = directory.read_manifest().inputs
        digest = hashlib.sha256()
        for copy in (directory.path / entry.path for entry in entries.values()):
            for file in filter(Path.is_file, [copy, *sorted(copy.rglob("*"))]):
                digest.update(bytes(file.relative_to(copy)) + file.read_bytes())
        cache_key = (group, digest.digest())
        if cache_key not in self._validity_by_copies:
            try:
                stored = dict(dlx.flatten_mapping(directory.read_raw_spec().table))
                # An input inside a list, such as `tasks[0].domain`, is set with its whole list.
                keys = {key.partition("[")[0] for key in entries} - {"observers"}
                raw_spec = dlx.RawSpec().merge_overrides(group.spec.table)
                copies = {key: stored[key] for key in keys}
                spec = dlx.load_spec(raw_spec.merge_overrides(copies, directory.spec_file))
                identity = compute_spec_identity(spec)
            except dlx.InputError:
                identity = None
            self._validity_by_copies[cache_key] = identity == group.identity
        return self._validity_by_copies[cache_key]
