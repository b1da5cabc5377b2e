"""Terminal output of the core's commands."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import click
lazy from tqdm import tqdm

from dlx.errors import InputError, format_value
from dlx.identity import NON_STANDARD_KEY
from dlx.options import RunOptions, get_default
from dlx.protocols import Progress
from dlx.registry import Registry
from dlx.storage.manifest import RunManifest
from dlx.training.observers import Observer
from dlx.training.results import IterationResult, MetricSummary, RunResult

_WEIGHTS_ONLY = (
    "its weights alone: the replay buffer, optimizer and schedules start again. "
    "To avoid that, train with --set run.keep_training_state=true."
)


class ConsoleObserver(Observer):
    """Prints one line per iteration and the result, with a progress bar on a terminal."""

    def __init__(self) -> None:
        self._run = RunOptions()
        self._iteration_size = 0
        self._bar: Any = None

    def on_start(
        self, directory: Path, run: RunOptions, progress: Progress, iteration_count: int
    ) -> None:
        if progress.dialogues or iteration_count:
            click.echo(f"resuming {directory} after {progress.dialogues:,} training dialogues")
        for iterations, is_exact in RunManifest.read(directory).extensions:
            origin = "its training state" if is_exact else _WEIGHTS_ONLY
            click.echo(f"extended beyond iteration {iterations} from {origin}")
        self._run = run
        self._iteration_size = run.train_dialogues + run.validation_dialogues + run.test_dialogues
        self._bar = tqdm(
            total=run.iterations * self._iteration_size,
            initial=progress.dialogues
            + iteration_count * (self._iteration_size - run.train_dialogues),
            bar_format="{percentage:3.0f}% |{bar}| {elapsed} elapsed, {remaining} remaining",
            smoothing=0,  # Evaluation is far faster than training, so use the overall rate.
            disable=not (sys.stdout.isatty() and sys.stderr.isatty()),
            leave=False,
        )

    def on_wave(self, dialogue_count: int) -> None:
        self._bar.update(dialogue_count)

    def on_iteration(self, iteration: IterationResult) -> None:
        updates = " (0 updates)" if iteration.updates == 0 else ""
        last, total = self._run.iterations, self._run.iterations * self._run.train_dialogues
        summary = f"validation {iteration.validation}" if iteration.validation else iteration.test
        self._bar.n = iteration.number * self._iteration_size  # An unselected policy is not tested.
        self._bar.clear()
        click.echo(
            f"{iteration.number:>{len(str(last))}}/{last}  "
            f"trained on {iteration.dialogues:>{len(f'{total:,}')},}{updates}  "
            f"{summary}"
        )
        self._bar.refresh()

    def on_finish(self, result: RunResult) -> None:
        self.close()
        click.echo()
        print_summary(result.test, result.provenance)
        if result.selected_iteration:
            click.echo(f"        of iteration {result.selected_iteration}, the best in validation")
        if result.updates is not None:
            reason = f": {result.no_update_reason}" if result.no_update_reason else ""
            click.echo(f"policy  {result.updates:,} updates{reason}")
        click.echo(f"output  {result.directory}  ({result.seconds:.1f} s)")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def print_summary(summary: MetricSummary, provenance: Mapping[str, str]) -> None:
    click.secho(f"result  {summary}", bold=True)
    intervals = ", with 95% intervals" if summary.bounds else ""
    click.echo(f"        means of {summary.dialogues:,} test dialogues{intervals}")
    if reasons := summary.format_termination_reasons():
        click.echo(f"ended   {reasons}")
    lines = {task: line for task, line in summary.format_tasks().items() if task}
    for task, line in lines.items():
        click.echo(f"task    {task:<{max(map(len, lines))}}  {line}")
    if "data" in provenance:
        digest = f", hash {provenance['hash']}" if "hash" in provenance else ""
        click.echo(f"data    {provenance['data']}{digest}")
    if label := provenance.get(NON_STANDARD_KEY):
        click.echo(f"note    non-standard task: {label}")


def describe_plugins(registry: Registry) -> Iterator[str]:
    """Yield lines that list each kind's components, with their options, defaults and help."""
    for kind, help in registry.kinds.items():
        yield f"{click.style(kind, bold=True)}: {help}"
        for component in registry.list_components(kind):
            name = click.style(component.name, fg="cyan")
            yield f"  {name} (plugin {component.plugin.name}): {component.help}"
            yield from _describe_options(component.options, registry)
        yield ""
    yield f"{click.style('run', bold=True)}: {RunOptions.__doc__}"
    yield from _describe_options(RunOptions, registry)
    for component in registry.components:
        if component.kind not in registry.kinds:
            yield (
                f'\n"{component.name}" of plugin {component.plugin} is unused until a plugin '
                f'adds the kind "{component.kind}".'
            )


def find_name_conflicts(registry: Registry) -> list[str]:
    conflicts = set()
    for component in registry.components:
        try:
            registry.find_component(component.kind, component.name)
        except InputError as error:
            conflicts.add(str(error))
    return sorted(conflicts)


def _describe_options(options: type, registry: Registry) -> Iterator[str]:
    for field in attrs.fields(options):
        default = get_default(field)
        if default is None or default is attrs.NOTHING:
            setting = f"{field.name} ({'optional' if default is None else 'required'})"
        elif "kind" in field.metadata and default:
            setting = f'{field.name} = {{ use = "{registry.get_component_name(default)}" }}'
        else:
            setting = f"{field.name} = {format_value(default)}"
        yield f"      {setting:<32} {field.metadata.get('help', '')}".rstrip()
