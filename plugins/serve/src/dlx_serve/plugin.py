"""The commands `dlx serve` and `dlx conversations`."""

import contextlib
import math
import time
from pathlib import Path
from typing import Any

import click

import dlx
from dlx.cli import overrides_option
from dlx_serve.settings import Settings
lazy from dlx_serve.export import export_dialogues
lazy from dlx_serve.server import run_server
lazy from dlx_serve.store import Store

DEFAULTS = Settings()
SECONDS_PER_DAY = 86_400

database_option = click.option(
    "--database",
    metavar="FILE_OR_URL",
    default="conversations.db",
    envvar="DLX_DATABASE",
    show_default=False,
    help="An SQLite file, or postgresql://USER@HOST/NAME. By default $DLX_DATABASE, or else "
    "conversations.db.",
)


class _FiniteRange(click.FloatRange):
    """A range that also rejects NaN, which PostgreSQL orders after every number."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def _require_libraries() -> None:
    for module_name in ("fastapi", "uvicorn", "httptools", "sqlalchemy", "cachetools"):
        dlx.require_extra(module_name, "serve")


@click.command(context_settings={"show_default": True})
@click.argument("source", type=click.Path(path_type=Path))
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", default=8000, type=click.IntRange(0, 65535), help="0 selects a free port.")
@database_option
@overrides_option
@click.option("--learn", is_flag=True, help="Explore safely, and learn from the conversations.")
@click.option(
    "--out",
    metavar="DIRECTORY",
    type=click.Path(path_type=Path),
    help="With --learn: the directory that gets a run for each learned policy.",
)
@click.option(
    "--allow-host",
    "allowed_hosts",
    metavar="NAME",
    multiple=True,
    help="Accept requests for this host name, besides localhost and IP addresses.",
)
@click.option(
    "--idle-timeout",
    metavar="SECONDS",
    default=DEFAULTS.idle_timeout,
    type=_FiniteRange(0, min_open=True),
    help="A conversation expires after this time without a message.",
)
@click.option(
    "--max-conversations",
    metavar="COUNT",
    default=DEFAULTS.max_conversations,
    type=click.IntRange(1),
    help="The limit of open conversations in the database.",
)
@click.option(
    "--address-rate",
    metavar="RATE",
    default=DEFAULTS.address_rate,
    type=_FiniteRange(1),
    help="The limit of requests per second from one address other than loopback.",
)
@click.option(
    "--threads",
    "thread_count",
    metavar="COUNT",
    default=DEFAULTS.thread_count,
    type=click.IntRange(1, 64),
    help="The number of concurrent turns. Raise it only for an NLU that waits for a server.",
)
def serve(
    source: Path,
    host: str,
    port: int,
    database: str,
    overrides: dict[str, Any],
    learn: bool,
    out: Path | None,
    **settings: Any,
) -> None:
    """Serve a chat page and an HTTP API for SOURCE: a run, a domain directory or a table file."""
    if learn != (out is not None):
        raise click.UsageError("--learn and --out DIRECTORY require each other. Give both or none.")
    _require_libraries()
    run_server(
        source,
        overrides,
        host=host,
        port=port,
        database=database,
        settings=Settings(**settings),
        learning_directory=out,
    )


@click.group()
def conversations() -> None:
    """Export or delete the conversations that dlx serve has stored."""
    _require_libraries()


@conversations.command("export")
@click.argument("file", type=click.Path(path_type=Path))
@database_option
def export_conversations(file: Path, database: str) -> None:
    """Write the stored conversations to the new file FILE, as a dialogue log."""
    with contextlib.closing(Store(database, create=False)) as store:
        click.echo(f"exported {export_dialogues(store, file):,} dialogues to {file}")


@conversations.command("delete")
@click.argument("ids", nargs=-1)
@click.option(
    "--older-than",
    "days",
    metavar="DAYS",
    type=_FiniteRange(0),
    help="Delete the conversations whose last message is older than this.",
)
@click.option("--all", "delete_all", is_flag=True, help="Delete every conversation.")
@database_option
def delete_conversations(
    ids: tuple[str, ...], days: float | None, delete_all: bool, database: str
) -> None:
    """Delete the conversations with these IDS, with their messages and feedback."""
    if [bool(ids), days is not None, delete_all].count(True) != 1:
        raise click.UsageError("Give exactly one of IDS, --older-than and --all.")
    updated_before = None if days is None else time.time() - days * SECONDS_PER_DAY
    with contextlib.closing(Store(database, create=False)) as store:
        count = store.delete_conversations(ids=ids or None, updated_before=updated_before)
    click.echo(f"deleted {count:,} conversations")
    if count < len(set(ids)):
        raise dlx.InputError(f"{len(set(ids)) - count} of IDS are not in {store.name}.")


@dlx.hookimpl
def dlx_commands() -> list[click.Command]:
    return [serve, conversations]
