"""The command `dlx report`."""

from pathlib import Path

import click

import dlx
lazy from dlx_report.builder import build_report
lazy from dlx_report.renderers.terminal import render_terminal
lazy from dlx_report.writer import write_report


@click.command()
@click.argument(
    "directories", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--out",
    "output_directory",
    type=click.Path(path_type=Path),
    help="Output directory.  [default: DIR]",
)
@click.option(
    "--baseline",
    metavar="VARIANT",
    help="Variant that differences are relative to.  [default: the first]",
)
@click.option(
    "--at",
    "step",
    metavar="DIALOGUES",
    type=click.IntRange(min=0),
    help="Report the test after this many training dialogues.  [default: the last test]",
)
@click.option(
    "--measure",
    "metrics",
    metavar="NAME",
    multiple=True,
    help="Metric, such as reward, train.hangup or recorded.policy/loss. Repeatable.  "
    "[default: every test metric]",
)
@click.option(
    "--published",
    "published_file",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="CSV file of published results.  [default: DIR/published.csv]",
)
def report(
    directories: tuple[Path, ...],
    output_directory: Path | None,
    baseline: str | None,
    step: int | None,
    metrics: tuple[str, ...],
    published_file: Path | None,
) -> None:
    """Generate tables and plots for a sweep, or for the runs at or below each DIR."""
    if output_directory is None and len(directories) > 1:
        raise dlx.InputError(
            f"got {len(directories)} input directories. Set the output directory with --out."
        )
    document = build_report(
        directories, baseline=baseline, step=step, metrics=metrics, published_file=published_file
    )
    html_file = write_report(document, output_directory or directories[0])
    click.echo(render_terminal(document))
    click.echo(f"\nreport  {html_file}\nfiles   {html_file.with_suffix('')}")


@dlx.hookimpl
def dlx_commands() -> list[click.Command]:
    return [report]
