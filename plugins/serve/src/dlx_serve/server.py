"""The process of `dlx serve`."""

import contextlib
import gc
import logging
import signal
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import click
import uvicorn
from starlette.types import ASGIApp

import dlx
from dlx_serve.app import create_app
from dlx_serve.deployment import Deployment
from dlx_serve.protocol import BoundedHttpProtocol
from dlx_serve.settings import Settings
from dlx_serve.store import Store
lazy from dlx_serve.learning.lifecycle import run_learning
lazy from dlx_serve.learning.options import LearningConfig, remove_learning_overrides

BACKLOG = 2048
KEEP_ALIVE_SECONDS = 75  # longer than that of common proxies, which would reuse a closed connection
SHUTDOWN_TIMEOUT_SECONDS = 10


def run_server(
    source: Path,
    overrides: Mapping[str, Any],
    *,
    host: str,
    port: int,
    database: str,
    settings: Settings,
    learning_directory: Path | None = None,
) -> None:
    """Serve until SIGINT or SIGTERM.

    Args:
        source: a run, a domain directory or a table file.
        overrides: as for `dlx_chat.load`.
        host: the address or the name to listen on.
        port: the port, or 0 for a free one.
        database: an SQLite file or a PostgreSQL URL.
        settings: the limits.
        learning_directory: if given, the server learns, and writes each policy there.
    """
    logger = logging.getLogger("dlx_serve")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    with contextlib.ExitStack() as stack:
        agent_overrides = remove_learning_overrides(overrides) if learning_directory else overrides
        deployment = Deployment(source, agent_overrides)
        listener = stack.enter_context(create_listener(host, port))
        store = stack.enter_context(contextlib.closing(Store(database)))
        if learning_directory:
            config = LearningConfig(source, overrides, learning_directory, database)
            stack.enter_context(run_learning(deployment, config, store))
        settings = attrs.evolve(settings, allowed_hosts=(*settings.allowed_hosts, host))
        server = create_http_server(create_app(deployment, store, settings))

        # uvicorn raises the signal again after its shutdown, and `stack` must still unwind.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.enter_context(contextlib.suppress(KeyboardInterrupt))
        gc.freeze()  # A full collection of the start-up's objects would pause every request.
        stack.callback(gc.unfreeze)  # triton reports frozen objects as leaks at exit.
        address = f"[{host}]" if ":" in host else host
        click.echo(f"database  {store.name}")
        click.echo(f"table     {_describe_table(deployment)}")
        click.echo(f"serving   http://{address}:{listener.getsockname()[1]}/")
        server.run([listener])


def create_listener(host: str, port: int) -> socket.socket:
    """Return a listening socket, or raise `dlx.InputError`.

    Args:
        host: the address or the name to listen on.
        port: the port, or 0 for a free one.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise dlx.InputError(
            f"cannot listen: {error.strerror}. Give another --host or --port."
        ) from error


def create_http_server(app: ASGIApp) -> uvicorn.Server:
    """Configure uvicorn. It keeps no access log, since a URL has a conversation's secret id.

    Args:
        app: the application.
    """
    config = uvicorn.Config(
        app,
        http=BoundedHttpProtocol,
        ws="none",
        lifespan="on",
        log_level="warning",
        access_log=False,
        server_header=False,
        backlog=BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    return uvicorn.Server(config)


def _describe_table(deployment: Deployment) -> str:
    rows = f"{deployment.agent.domain.row_count:,} rows"
    if deployment.watched_files:
        return f"{rows}, reloaded after a change"
    return f"{rows}, fixed. To follow a domain's changes, add --set simulator.domain=DIRECTORY"
