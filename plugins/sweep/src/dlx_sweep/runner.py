"""The main loop of a sweep: submit the pending trials, and record their results."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

import dlx
from dlx import storage
from dlx_sweep.batches import MAX_BATCH_SIZE, TrialBatch, plan_batches
from dlx_sweep.directory import SweepDirectory
from dlx_sweep.inventory import Inventory, build_inventory
from dlx_sweep.plan import build_plan
from dlx_sweep.staging import TrialStager
from dlx_sweep.trial import Trial
from dlx_sweep.worker import JobOutcome, TrialJob, TrialOutcome, WorkerJob, format_error
lazy from dlx_sweep.cluster import run_on_cluster
lazy from dlx_sweep.local import run_locally

type ProgressCallback = Callable[[Trial | None, str | None, int, int], None]

MANIFEST_INTERVAL_SECONDS = 30.0
"""The minimum time between updates of `sweep.json`, which a report on a running sweep reads."""


@attrs.frozen(kw_only=True)
class SweepResult:
    """The result of one call of `run`."""

    results_file: Path
    completed_count: int  # Trials that this call finished.
    skipped_count: int  # Trials that were already done.
    failures: Mapping[str, str]  # Error messages by trial label.
    stale_variants: Sequence[str]  # Variants that keep their old runs, as a replacement failed.


def run(
    spec: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str],
    jobs: int | None = None,
    batch_runs: int | None = None,
    cluster: str | None = None,
    worker_timeout: float | None = None,
    replace: bool = False,
    progress_callback: ProgressCallback = lambda *_: None,
) -> SweepResult:
    """Run the trials of `spec` that are not yet done in `out`, as `dlx sweep` does.

    Local workers import the main script, so call this under `if __name__ == "__main__"`.

    Args:
        spec: The path of a spec file with a `[sweep]` table.
        overrides: Values by dotted key, as for `--set`.
        out: The sweep directory.
        jobs: The number of local worker processes; by default, one per available CPU.
        batch_runs: The most compatible trials that a worker trains as one batch. By default, the
            learner chooses for local workers, and a cluster runs trials singly.
        cluster: The address of a Dask scheduler, to use instead of local workers.
        worker_timeout: The seconds to wait while `cluster` has no worker; by default, 3,600 for
            the first worker, and 60 after the last one is lost.
        replace: Whether to rerun stale trials, instead of raising `InputError`.
        progress_callback: Called as each trial ends, with the trial, its error message or None,
            the number of trials ended and the number submitted. An initial call has no trial.
    """
    if jobs and cluster:
        raise dlx.InputError(
            f"--jobs {jobs} sets the number of local workers. Omit it with --cluster."
        )
    if batch_runs is not None and not 1 <= batch_runs <= MAX_BATCH_SIZE:
        raise dlx.InputError(f"--batch-runs must be from 1 to {MAX_BATCH_SIZE}, got {batch_runs}.")
    if worker_timeout is not None and not (cluster and worker_timeout > 0):
        raise dlx.InputError(
            f"--worker-timeout {worker_timeout:g} must be greater than 0, and requires --cluster."
        )
    directory = SweepDirectory(Path(out))
    raw_spec = dlx.read_raw_spec(Path(spec)).merge_overrides(overrides or {})
    plan = build_plan(raw_spec, directory.read_implied_options())
    for trial in plan.trials:  # Invalid data is rejected before the directory is created.
        _ = trial.group.identity
    failures: dict[str, str] = {}
    with directory.acquire_lock():
        directory.read_manifest()  # A newer format is rejected before anything is changed.
        directory.replay_journal()
        inventory = build_inventory(plan, directory)
        if not replace:
            _reject_stale_trials(inventory, directory.path)
        pending = [record.trial for record in inventory.records if record.status != "done"]
        # In order of seed, so that an interrupted sweep still covers every trial group.
        pending.sort(key=lambda trial: trial.seed)
        stager = TrialStager(directory, inventory, is_remote=bool(cluster))
        inventory.build_manifest().write(directory.path)
        if published_file := plan.config.published_file:
            content = published_file.read_bytes()
            storage.write_file_atomically(directory.path / "published.csv", content)
        last_write_time = time.monotonic()
        progress_callback(None, None, 0, len(pending))
        worker_count = jobs or os.process_cpu_count() or 1
        # The number and the memory of a cluster's workers are unknown, so it has no default size.
        batches = plan_batches(pending, batch_runs or (1 if cluster else None), worker_count)
        worker_jobs = [_build_job(batch, None if cluster else stager) for batch in batches]
        outcomes = (
            run_on_cluster(worker_jobs, cluster, worker_timeout)
            if cluster
            else run_locally(worker_jobs, worker_count)
        )
        try:
            for ended_count, (trial, outcome) in enumerate(_split_outcomes(batches, outcomes), 1):
                if isinstance(outcome, BaseException):
                    failures[str(trial)] = format_error(outcome)
                else:
                    if cluster:
                        directory.stage_files(trial.relative_directory, outcome)
                    stager.commit_trial(trial)
                progress_callback(trial, failures.get(str(trial)), ended_count, len(pending))
                if time.monotonic() - last_write_time > MANIFEST_INTERVAL_SECONDS:
                    inventory.build_manifest().write(directory.path)
                    last_write_time = time.monotonic()
        finally:
            outcomes.close()
            directory.remove_empty_staging_directories()
            manifest = inventory.build_manifest()
            manifest.write(directory.path)
            directory.write_results(manifest)
    return SweepResult(
        results_file=directory.results_file,
        completed_count=len(pending) - len(failures),
        skipped_count=sum(r.is_planned and r.status == "done" for r in inventory.records),
        failures=failures,
        stale_variants=stager.blocked_variants,
    )


def _reject_stale_trials(inventory: Inventory, path: Path) -> None:
    if stale := [record for record in inventory.records if record.status == "stale"]:
        raise dlx.InputError(
            f"{len(stale):,} of the trials in {path} were run with different settings, "
            f"such as {stale[0].trial}:\n{stale[0].diff}\n"
            "Undo the change, choose another --out, or rerun those trials with --replace."
        )


def _build_job(batch: TrialBatch, stager: TrialStager | None) -> WorkerJob:
    """Return the job of `batch`. Without a `stager`, the worker returns the runs' files."""
    trial_jobs = [
        TrialJob(
            variant=trial.group.variant,
            seed=trial.seed,
            spec_table=trial.group.spec.table,
            identity=trial.group.identity,
            output_directory=stager.get_output_directory(trial).resolve() if stager else None,
        )
        for trial in batch.trials
    ]
    return WorkerJob(trial_jobs, batch.is_batched)


def _split_outcomes(
    batches: Sequence[TrialBatch], outcomes: Iterable[tuple[int, JobOutcome]]
) -> Iterator[tuple[Trial, TrialOutcome]]:
    for index, outcome in outcomes:
        for position, trial in enumerate(batches[index].trials):
            yield trial, outcome if isinstance(outcome, BaseException) else outcome[position]
