"""The function that runs trials in a local or remote worker process."""

import contextlib
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

import dlx
from dlx import storage
from dlx_sweep.trial import compute_spec_identity, replace_seed

MAX_ATTEMPTS = 3
"""The number of times that a trial is started if its worker dies each time."""

type TrialOutcome = dict[str, bytes] | BaseException
"""A run's file contents by relative path (`{}` if it has an `output_directory`), or its error."""

type JobOutcome = list[TrialOutcome] | BaseException
"""The result of `run_trials`, or the exception that it raised."""


@attrs.frozen(kw_only=True)
class TrialJob:
    """The arguments of a trial, as sent to a worker."""

    variant: str
    seed: int
    spec_table: Mapping[str, Any]  # of the trial group
    identity: dlx.RunIdentity  # of the trial group, as computed at the start of the sweep
    output_directory: Path | None  # None for a remote worker, which returns the files instead.


@attrs.frozen
class WorkerJob:
    """One trial, or several that train as a batch."""

    trial_jobs: Sequence[TrialJob]
    is_batched: bool


def run_trials(job: WorkerJob) -> list[TrialOutcome]:
    """Run or resume the trials of `job`, and return the outcome of each."""
    with contextlib.ExitStack() as stack:
        runs = [_prepare_run(trial_job, stack) for trial_job in job.trial_jobs]
        if job.is_batched:
            results = dlx.run_batch(runs, resume=True)
        else:
            results = [dlx.run(r.spec, out=r.out, resume=True, observers=r.observers) for r in runs]
        return [*map(_create_outcome, job.trial_jobs, results, strict=True)]


def format_error(error: BaseException) -> str:
    """Return the message of `error`, after its type unless it is one of dlx's own."""
    return str(error) if isinstance(error, dlx.RunError) else f"{type(error).__name__}: {error}"


def _prepare_run(job: TrialJob, stack: contextlib.ExitStack) -> dlx.BatchJob:
    group_spec = attrs.evolve(dlx.load_spec(job.spec_table), name=job.variant)
    directory = job.output_directory or Path(stack.enter_context(tempfile.TemporaryDirectory()))
    checker = _IdentityChecker(job.identity, group_spec)
    return dlx.BatchJob(replace_seed(group_spec, job.seed), directory, [checker])


def _create_outcome(job: TrialJob, result: dlx.RunResult | Exception) -> TrialOutcome:
    if isinstance(result, Exception):
        return dlx.RunError(format_error(result))  # Not every exception can be sent to the parent.
    if job.output_directory:
        return {}
    files = [path for path in result.directory.rglob("[!.]*") if path.is_file()]
    return {file.relative_to(result.directory).as_posix(): file.read_bytes() for file in files}


@attrs.frozen
class _IdentityChecker(dlx.Observer):
    """Aborts a run before training if this worker has other plugin versions, data or inputs."""

    expected: dlx.RunIdentity
    group_spec: dlx.Spec

    def on_start(
        self, directory: Path, run: dlx.RunOptions, progress: dlx.Progress, iteration_count: int, /
    ) -> None:
        actual = storage.RunDirectory(directory).read_identity()
        if not actual.format_diff(attrs.evolve(self.expected, seed=run.seed)):
            return
        # Provenance may depend on the seed, so only a difference at the group's seed counts.
        if diff := self.expected.format_diff(compute_spec_identity(self.group_spec)):
            raise dlx.InputError(
                f"the worker's plugins or inputs differ from those at the start of the sweep:\n"
                f"{diff}\nUse the same plugin versions and input files on every machine."
            )
