"""Servers for tests and benchmarks: dlx in a thread or a subprocess, and PostgreSQL."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import httpx2
import pytest

from dlx_serve.app import create_app
from dlx_serve.server import create_http_server, create_listener
from dlx_serve.settings import Settings
from dlx_serve.store import Store
from support import spawn_cli

TIMEOUT_SECONDS = 120
POSTGRESQL_PASSWORD = "correct-horse"


class Client(httpx2.Client):
    """A client of one server. Its own methods assert the status 200."""

    def __init__(self, url):
        super().__init__(base_url=url, timeout=TIMEOUT_SECONDS, trust_env=False, verify=False)

    def post_json(self, path, body=None):
        response = self.post(path, json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def start_conversation(self):
        return self.post_json("/conversations")["id"]

    def send_text(self, conversation_id, text, **fields):
        return self.post_json(f"/conversations/{conversation_id}/messages", {"text": text} | fields)

    def send_acts(self, conversation_id, acts):
        return self.post_json(f"/conversations/{conversation_id}/messages", {"acts": acts})

    def send_feedback(self, conversation_id, success):
        return self.post_json(f"/conversations/{conversation_id}/feedback", {"success": success})


@contextlib.contextmanager
def serve_in_thread(deployment, database, port=0, **settings):
    """Yield a client of a server in this process."""
    with (
        contextlib.closing(Store(str(database))) as store,
        create_listener("127.0.0.1", port) as listener,
        Client(f"http://127.0.0.1:{listener.getsockname()[1]}") as client,
    ):
        server = create_http_server(create_app(deployment, store, Settings(**settings)))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield client
        finally:
            server.should_exit = True
            thread.join()


@contextlib.contextmanager
def serve_in_subprocess(source, database, *arguments):
    """Yield the process of `dlx serve` and a client of it."""
    with spawn_cli("serve", source, "--port=0", "--database", database, *arguments) as process:
        try:
            output = ""
            while not (line := process.stdout.readline()).startswith("serving"):
                assert line, output
                output += line
            with Client(line.split()[1]) as client:
                yield process, client
        finally:
            process.terminate()


@contextlib.contextmanager
def run_postgresql():
    """Yield the URL of a new PostgreSQL server, or skip the test if none is installed."""
    debian_directories = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    search_path = os.pathsep.join([os.environ["PATH"], *map(str, debian_directories)])
    if not (pg_ctl := shutil.which("pg_ctl", path=search_path)):
        pytest.skip("PostgreSQL is not installed: there is no pg_ctl on PATH")
    user = "nobody" if os.name == "posix" and os.geteuid() == 0 else None  # It refuses root.
    with create_listener("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
    # Only its owner can enter pytest's temporary directory.
    with tempfile.TemporaryDirectory() as directory:

        def run_pg_ctl(*arguments):
            command = [pg_ctl, "--silent", "--pgdata=data", *arguments]
            subprocess.run(command, cwd=directory, user=user, check=True, timeout=TIMEOUT_SECONDS)

        (password_file := Path(directory, "password")).write_text(POSTGRESQL_PASSWORD)
        for path in (directory, password_file) if user else ():
            shutil.chown(path, user)
        run_pg_ctl("init", "-o", "-U dlx -A password --pwfile=password -E UTF8 --no-locale -N")
        run_pg_ctl("start", "--log=log", "-o", f"-h 127.0.0.1 -p {port} -k ''")
        try:
            yield f"postgresql://dlx:{POSTGRESQL_PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run_pg_ctl("stop", "--mode=immediate")


def wait_until(condition):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition is still false after the timeout"
        time.sleep(0.02)
    return value
