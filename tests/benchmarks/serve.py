"""Throughput, latency and memory of one `dlx serve` process with the pretrained policy."""

import asyncio
import itertools
import json
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from .common import ROOT, print_table

sys.path.append(str(ROOT / "tests"))
from serve.servers import serve_in_subprocess

TABLE = ROOT / "examples/catalogue/campsites.csv"
CLIENT_COUNT = 100
WARM_UP_SECONDS, MEASURED_SECONDS = 5, 30
PACED_RATE = 400  # messages per second
MEMORY_CONVERSATION_COUNT, MEMORY_SAMPLE_COUNT = 50_000, 5


class Connection:
    """A minimal HTTP/1.1 client, since the load generator shares the cores with the server."""

    async def open(self, port):
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", port)
        return self

    async def post(self, path, body=None):
        content = json.dumps(body).encode()
        self._writer.write(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(content)}\r\n\r\n".encode()
            + content
        )
        head = await self._reader.readuntil(b"\r\n\r\n")
        length = int(head.partition(b"content-length: ")[2].partition(b"\r")[0])
        response = await self._reader.readexactly(length)
        assert head.startswith(b"HTTP/1.1 200"), (head, response)
        return json.loads(response)

    def close(self):
        self._writer.close()


def generate_script(rng):
    """Return the eight messages of a conversation: a search, answers and follow-up requests."""
    setting = rng.choice(["by a lake", "on a farm", "in a forest", "on the coast"])
    return [
        f"I'd like somewhere {setting}, for under {rng.randrange(25, 90)} pounds",
        f"in the {rng.choice(['north', 'south', 'east', 'west'])}, please",
        rng.choice(["I don't mind", "we have a dog", "a tent", "not a caravan"]),
        rng.choice(["the cheapest", "show me three"]),
        rng.choice(["what is its phone number?", "and the address?", "does it allow dogs?"]),
        rng.choice(["anything else?", "anything cheaper?"]),
        rng.choice(["forget the price", "any region", "how much is it?"]),
        "thanks, bye",
    ]


async def run_clients(port, run_client):
    connections = [await Connection().open(port) for _ in range(CLIENT_COUNT)]
    await asyncio.gather(*itertools.starmap(run_client, enumerate(connections)))
    for connection in connections:
        connection.close()


def measure_load(process, port, rate):
    """Send `rate` messages per second, or with None, each as soon as the previous is answered."""
    start_time = time.perf_counter() + WARM_UP_SECONDS
    end_time, latencies, message_ids = start_time + MEASURED_SECONDS, [], itertools.count()

    async def run_client(index, connection):
        rng = random.Random(index)
        scheduled_time = time.perf_counter() + (index / rate if rate else 0)
        while time.perf_counter() < end_time:
            path = f"/conversations/{(await connection.post('/conversations'))['id']}/messages"
            for text in generate_script(rng):
                if rate:  # Latency counts from the schedule, so a late send hides no delay.
                    scheduled_time += CLIENT_COUNT / rate
                    await asyncio.sleep(scheduled_time - time.perf_counter())
                send_time = scheduled_time if rate else time.perf_counter()
                await connection.post(path, {"text": text, "message_id": str(next(message_ids))})
                if start_time <= (now := time.perf_counter()) < end_time:
                    latencies.append(now - send_time)

    cpu_seconds = sum(process.cpu_times()[:2])
    asyncio.run(run_clients(port, run_client))
    cpu_seconds = sum(process.cpu_times()[:2]) - cpu_seconds
    return (
        "paced" if rate else "saturated",
        f"{len(latencies) / MEASURED_SECONDS:.0f}",
        *(f"{1000 * seconds:.0f} ms" for seconds in np.percentile(latencies, [50, 99])),
        f"{1000 * cpu_seconds / next(message_ids):.2f} ms",
    )


def benchmark_serve():
    with (
        tempfile.TemporaryDirectory() as directory,
        serve_in_subprocess(TABLE, Path(directory, "load.db")) as (process, client),
    ):
        server, port = psutil.Process(process.pid), client.base_url.port
        print_table(
            ("Load", "Messages per second", "Median", "99th percentile", "CPU per message"),
            (measure_load(server, port, rate) for rate in (None, PACED_RATE)),
        )


def measure_memory(process, port):
    """Yield the resident memory after each share of the conversations. All of them stay open."""
    step = MEMORY_CONVERSATION_COUNT // MEMORY_SAMPLE_COUNT
    rng = random.Random(0)

    async def run_client(_index, connection):
        for _ in range(step // CLIENT_COUNT):
            path = f"/conversations/{(await connection.post('/conversations'))['id']}/messages"
            await connection.post(path, {"text": generate_script(rng)[0]})

    for count in range(step, MEMORY_CONVERSATION_COUNT + 1, step):
        asyncio.run(run_clients(port, run_client))
        yield f"{count:,}", f"{process.memory_info().rss / 2**20:.1f}"


def benchmark_serve_memory():
    with (
        tempfile.TemporaryDirectory() as directory,
        serve_in_subprocess(TABLE, Path(directory, "memory.db")) as (process, client),
    ):
        samples = measure_memory(psutil.Process(process.pid), client.base_url.port)
        print_table(("Conversations", "Resident MiB"), samples)
