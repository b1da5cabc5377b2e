"""The `dlx` command."""

import functools
import gc
import os
import sys
from pathlib import Path
from typing import Any

import click

from dlx import console
from dlx.errors import InputError, RunError, report_system_errors
from dlx.registry import Registry
from dlx.spec.loader import load_spec
from dlx.spec.merge import RawSpec, parse_override, read_raw_spec
from dlx.storage.files import format_json
from dlx.training import evaluation, runner

overrides_option = click.option(
    "--set",
    "overrides",
    metavar="KEY=VALUE",
    multiple=True,
    callback=lambda _context, _option, texts: dict(map(parse_override, texts)),
    help="Override a key of the spec. VALUE is TOML, or else a bare string.",
)
"""The click option `--set`, which passes a dictionary by dotted key as `overrides`."""


class _CommandGroup(click.Group):
    """The core's and the plugins' commands. It prints each expected error as one message."""

    @functools.cached_property
    def registry(self) -> Registry:
        return Registry()

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *sorted({str(c.name) for c, _ in self.registry.commands})]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        plugin_commands = (
            command for command, _ in self.registry.commands if command.name == cmd_name
        )
        return self.commands.get(cmd_name) or next(plugin_commands, None)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        owners = [str(plugin) for c, plugin in self.registry.commands if c.name == args[0]]
        if len(owners) > 1:
            plugins = " and ".join(owners)
            raise InputError(
                f'the command "{args[0]}" comes from plugins {plugins}. Keep only one.'
            )
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        for load_error in self.registry.load_errors:
            click.echo(f"warning: {load_error}", err=True)
        try:
            with report_system_errors():
                return super().invoke(ctx)
        except RunError as error:
            message, status = str(error), error.exit_status
        except KeyboardInterrupt:
            message, status = "interrupted. Repeat the command, for dlx run with --resume.", 1
        _discard_unwritable_output()
        click.echo(f"{click.style('error:', fg='red', bold=True)} {message}", err=True)
        raise click.exceptions.Exit(status)


def _discard_unwritable_output() -> None:
    """Stop Python from failing again, with a second message, when it flushes stdout at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dlx-core", prog_name="dlx")
def main() -> None:
    """Train task-oriented dialogue policies by reinforcement learning."""
    # Garbage collections while importing torch and numba take half a second otherwise.
    gc.set_threshold(50_000)


@main.command()
@click.argument("spec", type=click.Path(path_type=Path))
@overrides_option
@click.option("--seed", type=int, help="Short for --set run.seed=N.")
@click.option(
    "--out", type=click.Path(path_type=Path), help="The run directory.  [default: under runs/]"
)
@click.option(
    "--resume", is_flag=True, help="Continue or extend the run in that directory, if any."
)
def run(
    spec: Path, overrides: dict[str, Any], seed: int | None, out: Path | None, resume: bool
) -> None:
    """Train and evaluate the policy that SPEC describes: a file, or a shipped spec's name."""
    if seed is not None:
        overrides["run.seed"] = seed
    runner.run(spec, overrides, out=out, resume=resume, observers=[console.ConsoleObserver()])


@main.command("eval")
@click.argument("run_directory", metavar="RUN", type=click.Path(path_type=Path))
@click.option("--dialogues", type=click.IntRange(min=1), help="[default: the run's test_dialogues]")
@overrides_option
@click.option("--show", type=int, default=0, metavar="N", help="Print the first N dialogues.")
@click.option("--iteration", type=int, metavar="N", help="Use the policy kept from iteration N.")
@click.option(
    "--log",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write the dialogues to this new JSON Lines file.",
)
@click.option(
    "--random-actions",
    type=float,
    default=0.0,
    metavar="SHARE",
    help="With --log, the probability of a random legal action in each turn.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def evaluate(
    run_directory: Path,
    dialogues: int | None,
    overrides: dict[str, Any],
    show: int,
    iteration: int | None,
    log: Path | None,
    random_actions: float,
    as_json: bool,
) -> None:
    """Evaluate the policy saved in the directory RUN."""
    result = evaluation.evaluate(
        run_directory,
        overrides,
        dialogues=dialogues,
        show=show,
        iteration=iteration,
        log=log,
        random_actions=random_actions,
    )
    if as_json:
        click.echo(format_json(result.to_json()).decode(), nl=False)
        return
    for number, transcript in enumerate(result.transcripts, start=1):
        click.secho(f"dialogue {number}", bold=True)
        click.echo("".join(f"  {line}\n" for line in transcript))
    console.print_summary(result.test, result.provenance)
    if log:
        note = f", with {100 * random_actions:g}% random actions" if random_actions else ""
        click.echo(f"log     {log}{note}")


@main.command()
@click.argument("spec", type=click.Path(path_type=Path))
@overrides_option
def check(spec: Path, overrides: dict[str, Any]) -> None:
    """Report every problem of SPEC without running it."""
    raw_spec = read_raw_spec(spec).merge_overrides(overrides)
    checks = (check for key, check in Registry().spec_tables.items() if key in raw_spec.table)
    click.echo(f"{spec} is valid. {next(checks, _check_run_spec)(raw_spec)}")


def _check_run_spec(raw_spec: RawSpec) -> str:
    return f"It uses the plugins {', '.join(sorted(load_spec(raw_spec).versions))}."


@main.command()
def plugins() -> None:
    """List the installed components and their options."""
    registry = Registry()
    click.echo("\n".join(console.describe_plugins(registry)))
    if conflicts := console.find_name_conflicts(registry):
        raise InputError("\n".join(conflicts))
