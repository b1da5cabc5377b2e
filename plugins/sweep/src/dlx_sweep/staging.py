"""Where each pending trial runs, and when its result becomes part of the sweep."""

from pathlib import Path

from dlx import storage
from dlx_sweep.directory import SweepDirectory
from dlx_sweep.inventory import Inventory
from dlx_sweep.stored_run import StatusChecker, inspect_run
from dlx_sweep.trial import Trial


class TrialStager:
    """Keeps every stored run until its replacement is complete.

    The new runs of a variant with stale trials are promoted together, once the last stale one is
    replaced, so that a failure or a kill does not leave it with a mixture of old and new runs.

    Args:
        directory: The locked sweep directory.
        inventory: Its trials. Promotions are recorded in it.
        is_remote: Whether workers return their files, all of which are then staged.
    """

    def __init__(self, directory: SweepDirectory, inventory: Inventory, *, is_remote: bool) -> None:
        self._directory, self._inventory = directory, inventory
        self._stale_trials: dict[str, set[Trial]] = {}  # by variant, until they are rerun
        self._waiting_trials: dict[str, list[Trial]] = {}  # by variant; finished, not promoted
        self._staged_trials: set[Trial] = set()
        for record in inventory.records:
            if record.status == "stale":
                self._stale_trials.setdefault(record.trial.group.variant, set()).add(record.trial)
        checker = StatusChecker()
        for record in inventory.records:
            trial, status = record.trial, record.status
            is_replacement = status == "corrupt" or trial.group.variant in self._stale_trials
            if status != "done" and (is_remote or is_replacement):
                self._staged_trials.add(trial)
            if status == "done" or trial not in self._staged_trials:
                directory.remove_directory(directory.staging_root / trial.relative_directory)
            if status != "done":
                # Start afresh, unless the directory holds a checkpoint of this very trial.
                run = inspect_run(storage.RunDirectory(self.get_output_directory(trial)))
                output_status, _ = checker.compute_status(run, trial)
                if not run.identity or output_status in ("stale", "corrupt"):
                    directory.remove_directory(run.directory.path)

    @property
    def blocked_variants(self) -> list[str]:
        """The variants that still have stale trials, and so still show their old runs."""
        return [variant for variant, trials in self._stale_trials.items() if trials]

    def get_output_directory(self, trial: Trial) -> Path:
        is_staged = trial in self._staged_trials
        root = self._directory.staging_root if is_staged else self._directory.path
        return root / trial.relative_directory

    def commit_trial(self, trial: Trial) -> None:
        """Record a finished trial, and promote the runs that were waiting for it.

        Args:
            trial: A trial whose run is complete in its output directory.
        """
        variant = trial.group.variant
        self._waiting_trials.setdefault(variant, []).append(trial)
        self._stale_trials.get(variant, set()).discard(trial)
        if not self._stale_trials.get(variant):
            finished_trials = self._waiting_trials.pop(variant)
            self._directory.promote_staged_runs(
                each.relative_directory for each in finished_trials if each in self._staged_trials
            )
            for finished_trial in finished_trials:
                self._inventory.mark_done(finished_trial)
