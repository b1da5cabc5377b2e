"""The scaling cases of the server, the dialogue logs, the offline learners and `budgeted`."""

import asyncio
import contextlib
import functools
import itertools
import random
import sys
import time

import attrs
import psutil

lazy from dlx_serve.batch import BatchProcessor, Request
lazy from dlx_serve.deployment import Deployment
lazy from dlx_serve.models import Feedback, Message
lazy from dlx_serve.store import Store

from .common import ROOT, SPECS, ProcessMeasurement, measure_cli, measure_python
from .serve import CLIENT_COUNT, TABLE, generate_script, run_clients

sys.path.append(str(ROOT / "tests"))
from serve.servers import serve_in_subprocess, wait_until

SCRIPT_LENGTH = len(generate_script(random.Random(0)))
TEMPLATE_COUNT = 20  # distinct conversations in a generated database
READ_LOG_SCRIPT = "import sys, dlx_dialogue; sum(1 for _ in dlx_dialogue.DialogueLog(sys.argv[1]))"


def write_database(path, conversation_count):
    """Store rated conversations of four turns, which are copies of `TEMPLATE_COUNT` real ones."""
    rng = random.Random(0)
    with contextlib.closing(Store(path)) as store:
        processor = BatchProcessor(Deployment(TABLE, {}), store, idle_timeout=1000)
        for id_ in (ids := [*map(str, range(TEMPLATE_COUNT))]):
            messages = (Message(text=text) for text in generate_script(rng)[:4])
            for body in (None, *messages, Feedback(success=rng.random() < 0.8)):
                processor.process_requests([Request(id_, body)])
        templates = itertools.cycle(store.read_conversations(ids)[0].values())

        def copy_conversation(template):
            id_ = rng.randbytes(16).hex()
            dialogue = attrs.evolve(
                template.dialogue, conversation_id=id_, needs_sequence_number=True
            )
            return attrs.evolve(template, id=id_, version=0, dialogues=[dialogue])

        copies = itertools.islice(templates, conversation_count - TEMPLATE_COUNT)
        for page in itertools.batched(copies, 5000, strict=False):
            store.commit([*map(copy_conversation, page)])


def measure_server(process, start_time):
    """Return the time since `start_time`, and the totals of `process` and its children."""
    processes = [server := psutil.Process(process.pid), *server.children()]
    return ProcessMeasurement(
        time.perf_counter() - start_time,
        sum(sum(each.cpu_times()[:2]) for each in processes),
        sum(each.memory_info().rss for each in processes) / 2**20,
        "",
    )


def measure_messages(database, message_count):
    """Measure the replies to concurrent clients, without the server's start."""

    async def run_client(index, connection):
        rng = random.Random(1000 + index)
        for _ in range(message_count // (CLIENT_COUNT * SCRIPT_LENGTH)):
            path = f"/conversations/{(await connection.post('/conversations'))['id']}/messages"
            for text in generate_script(rng):
                await connection.post(path, {"text": text})

    with serve_in_subprocess(TABLE, database) as (process, client):
        start_time = time.perf_counter()
        asyncio.run(run_clients(client.base_url.port, run_client))
        return measure_server(process, start_time)


def measure_first_policy(database, window):
    """Measure `dlx serve --learn` from its start until it has learned a policy."""
    output_directory, start_time = database.with_suffix(f".{window}"), time.perf_counter()
    arguments = "--learn", "--out", output_directory, f"--set=learning.window={window}"
    with serve_in_subprocess(TABLE, database, *arguments) as (process, _):
        wait_until(lambda: any(output_directory.glob("policy-*")))
        return measure_server(process, start_time)


def create_cases(directory):
    """Return (label, size, measure_size) for each case. All files are written to `directory`."""
    directory = directory / "serve"
    overrides = {"policy.use": "handcrafted-summary", "run.test_dialogues": 10}
    rules = directory / "rules"
    measure_cli("run", "handcrafted_lap", "--out", rules, overrides=overrides)

    @functools.cache
    def get_database(count):
        # A policy in this process would count towards the peak memory of each later subprocess.
        measure_python("-m", __name__, path := directory / f"stored-{count}.db", count)
        return path

    def measure_command(count, *arguments):
        return measure_cli("conversations", *arguments, "--database", get_database(count))

    def measure_logging(count):
        arguments = "--dialogues", count, "--random-actions", 0.1
        return measure_cli("eval", rules, "--log", directory / f"{count}.jsonl", *arguments)

    def measure_run(spec, count, overrides):
        overrides |= {"run.iterations": 1, "run.train_dialogues": count, "run.test_dialogues": 10}
        output_directory = directory / f"{spec.stem}-{count}"
        return measure_cli("run", spec, "--out", output_directory, overrides=overrides)

    def measure_offline(name, count):
        overrides = {"experience.file": directory / f"{count}.jsonl", "run.parallel": count}
        overrides |= {"policy.updates_per_dialogue": 0.05}
        return measure_run(ROOT / f"examples/offline/{name}.toml", count, overrides)

    # Later cases read the logs that earlier ones write, and the deletion empties the databases.
    return [
        ("`serve`, messages", 800, lambda n: measure_messages(directory / f"new-{n}.db", n)),
        (
            "`serve --learn` until its first policy, stored conversations (window of 100)",
            1000,
            lambda n: measure_first_policy(get_database(n), 100),
        ),
        (
            "`serve`, 800 messages, stored conversations",
            1000,
            lambda n: measure_messages(get_database(n), 800),
        ),
        (
            "`conversations export`, conversations",
            1000,
            lambda n: measure_command(n, "export", directory / f"export-{n}.jsonl"),
        ),
        ("`conversations delete`, the same", 1000, lambda n: measure_command(n, "delete", "--all")),
        ("`eval --log`, dialogues", 200, measure_logging),
        (
            "`DialogueLog`, those dialogues",
            200,
            lambda n: measure_python("-c", READ_LOG_SCRIPT, directory / f"{n}.jsonl"),
        ),
        (
            "Cloning at 0.05 updates each, those dialogues",
            200,
            lambda n: measure_offline("cloning", n),
        ),
        ("CQL at 0.05 updates each, those dialogues", 200, lambda n: measure_offline("cql", n)),
        ("`budgeted`, dialogues", 500, lambda n: measure_run(SPECS / "safe_budget.toml", n, {})),
    ]


if __name__ == "__main__":
    write_database(sys.argv[1], int(sys.argv[2]))
