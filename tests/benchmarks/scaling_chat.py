"""The scaling cases of chat. Those that time a part of a process report only that part."""

import functools
import json
import random

from .chat import generate_script, write_lamp_table
from .common import measure_python

SCRIPT_COUNT = 20  # conversations, each about another row
MESSAGE_COUNT = 300

FIRST_REPLY_PROGRAM = """
import io, sys
from dlx.cli import main
sys.stdin = io.StringIO("the cheapest lamp")
main(["chat", sys.argv[1]])
"""
REPLIES_PROGRAM = """
import json, pathlib, sys, time, dlx_chat
agent = dlx_chat.load(sys.argv[1])
scripts = json.loads(pathlib.Path(sys.argv[2]).read_text())
start_time = time.perf_counter()
for script in scripts:
    conversation = agent.start()
    for text in script:
        conversation.say(text)
    if sys.argv[3] == "True":
        agent.restore(json.loads(json.dumps(conversation.save())))
print(time.perf_counter() - start_time)
"""


def create_cases(directory):
    @functools.cache
    def create_table(row_count):
        """Return a table's file, and a script for each of some of its rows."""
        rng, file = random.Random(3), directory / f"lamps{row_count}.csv"
        rows = rng.sample(write_lamp_table(file, row_count, rng), SCRIPT_COUNT)
        return file, [generate_script(row, rng) for row in rows]

    def measure_first_reply(row_count):
        return measure_python("-c", FIRST_REPLY_PROGRAM, create_table(row_count)[0])

    def measure_replies(file, scripts, *, is_restored=False):
        script_file = directory / "scripts.json"
        script_file.write_text(json.dumps(scripts))
        measurement = measure_python("-c", REPLIES_PROGRAM, file, script_file, is_restored)
        seconds = float(measurement.stdout)
        return measurement._replace(wall_seconds=seconds)

    def measure_messages(length):
        file, scripts = create_table(1000)
        texts = [f"{script[0]}, {script[1]}. " * 10 for script in scripts]
        return measure_replies(
            file, [[text[:length]] for text in texts] * (MESSAGE_COUNT // SCRIPT_COUNT)
        )

    def measure_conversation(turn_count):
        file, scripts = create_table(1000)
        # A restart or a goodbye would discard the state.
        texts = [t for script in scripts for t in script if t not in ("start over", "thanks, bye")]
        return measure_replies(file, [(texts * turn_count)[:turn_count]], is_restored=True)

    return [
        ("`chat TABLE` to the first reply, rows", 10_000, measure_first_reply),
        ("300 chat replies, rows", 10_000, lambda n: measure_replies(*create_table(n))),
        (f"{MESSAGE_COUNT} chat replies, characters of a message", 50, measure_messages),
        ("One conversation, saved and restored, turns", 200, measure_conversation),
    ]
