"""The command `dlx sweep`."""

import contextlib
import sys
from pathlib import Path
from typing import Any

import click
lazy from tqdm import tqdm

import dlx
from dlx.cli import overrides_option
lazy from dlx_sweep.directory import SweepDirectory
lazy from dlx_sweep.inventory import build_inventory
lazy from dlx_sweep.plan import SweepPlan, build_plan
lazy from dlx_sweep.runner import run
lazy from dlx_sweep.trial import Trial


@click.command()
@click.argument("spec", type=click.Path(path_type=Path))
@overrides_option
@click.option(
    "--out",
    "output_directory",
    type=click.Path(path_type=Path),
    help="The sweep directory.  [default: runs/<spec>]",
)
@click.option(
    "--jobs",
    "worker_count",
    type=click.IntRange(1, 1024),
    help="Number of local worker processes.  [default: one per CPU]",
)
@click.option(
    "--batch-runs",
    type=int,
    metavar="N",
    help="Train up to N compatible runs as one batch in each worker; 1 disables it.  "
    "[default: where it is faster]",
)
@click.option("--cluster", metavar="ADDRESS", help="Submit the trials to this Dask scheduler.")
@click.option(
    "--worker-timeout",
    type=float,
    metavar="SECONDS",
    help="How long to wait while the cluster has no worker.  [default: 3600 at first, then 60]",
)
@click.option("--replace", is_flag=True, help="Rerun trials that were run with different settings.")
@click.option("--dry-run", is_flag=True, help="List the trials without running them.")
def sweep(
    spec: Path,
    overrides: dict[str, Any],
    output_directory: Path | None,
    worker_count: int | None,
    batch_runs: int | None,
    cluster: str | None,
    worker_timeout: float | None,
    replace: bool,
    dry_run: bool,
) -> None:
    """Run the variants, tasks and seeds of SPEC that are not done yet."""
    output_directory = output_directory or Path("runs", spec.stem)
    if dry_run:
        directory = SweepDirectory(output_directory)
        raw_spec = dlx.read_raw_spec(spec).merge_overrides(overrides)
        _print_plan(build_plan(raw_spec, directory.read_implied_options()), directory)
        return
    with contextlib.closing(_ProgressReporter()) as reporter:
        result = run(
            spec,
            overrides,
            out=output_directory,
            jobs=worker_count,
            batch_runs=batch_runs,
            cluster=cluster,
            worker_timeout=worker_timeout,
            replace=replace,
            progress_callback=reporter.report_progress,
        )
    click.echo(f"\n{result.completed_count:,} trials run, {result.skipped_count:,} already done")
    click.echo(
        f"results in {result.results_file}. For tables and plots: dlx report {output_directory}"
    )
    for variant in result.stale_variants:
        click.echo(f"{variant} keeps its old results until all its stale trials are rerun")
    if result.failures:
        raise dlx.RunError(
            f"{len(result.failures):,} of the trials failed, as shown above. "
            "Fix the cause and repeat the command, which reruns only those trials."
        )


def _print_plan(plan: SweepPlan, directory: SweepDirectory) -> None:
    for record in build_inventory(plan, directory).records:
        if record.is_planned or record.status != "done":
            click.echo(f"{record.status:<5}  {record.trial}")
    click.echo(plan)


class _ProgressReporter:
    """Shows a progress bar on a terminal, and otherwise prints a line per trial."""

    def __init__(self) -> None:
        self._bar: Any = None

    def report_progress(
        self, trial: Trial | None, error_message: str | None, ended_count: int, total_count: int
    ) -> None:
        if trial is None:
            self._bar = tqdm(
                total=total_count,
                bar_format="{n}/{total} trials |{bar}| {elapsed} elapsed, {remaining} remaining",
                smoothing=0,
                disable=not (sys.stdout.isatty() and sys.stderr.isatty()),
                leave=False,
            )
            return
        if error_message:
            tqdm.write(f"failed: {trial}: {error_message}", file=sys.stderr)
        elif self._bar.disable:
            click.echo(f"{ended_count}/{total_count}  {trial}")
        self._bar.update()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@dlx.hookimpl
def dlx_commands() -> list[click.Command]:
    return [sweep]


@dlx.hookimpl
def dlx_spec_tables() -> dict[str, Any]:
    return {"sweep": lambda raw_spec: f"It has {build_plan(raw_spec)}."}
