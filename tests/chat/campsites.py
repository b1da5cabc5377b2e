"""Factories for small domains, and for runs of a policy that needs no training."""

import csv
import shutil

import tomli_w

import dlx
from support import HANDCRAFTED, ROOT

CAMPSITE_TABLE = ROOT / "examples/catalogue/campsites.csv"
CAMPSITE_CONFIG = {
    "format": 1,
    "entity": "campsite",
    "name": "name",
    "search": ["dogs", "price", "region", "setting", "shelter"],
    "details": ["address", "phone"],
    "ranges": {"price": [20, 40]},
}
FULL_QUERY = "a tent by a lake in the north, with dogs, at any price"
SCRIPT = [
    *("north", "blah", "no", "any", FULL_QUERY),
    *("phone?", "another", "is it cheap?", "ok", "bye"),
]


def write_domain(directory, rows=None, **config):
    """Write a domain directory with the campsite table, or with `rows` (header first) if given."""
    directory.mkdir()
    if rows is None:
        shutil.copy(CAMPSITE_TABLE, directory / "table.csv")
    else:
        with (directory / "table.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    defaults = CAMPSITE_CONFIG if rows is None else {"format": 1, "name": rows[0][0]}
    (directory / "domain.toml").write_text(tomli_w.dumps(defaults | config), encoding="utf-8")
    return directory


def make_run(directory, domain, overrides=None, plugins=()):
    """Run the handcrafted spec on `domain`, with `directory` as the run directory."""
    overrides = {"simulator.domain": str(domain), "run.test_dialogues": 1, **(overrides or {})}
    dlx.run(dlx.load_spec(HANDCRAFTED, overrides, plugins=plugins), out=directory)
    return directory


def collect_reply_texts(conversation, lines):
    return [conversation.say(line).text for line in lines]


def get_last_reply(agent, *lines):
    """Send `lines` to a new conversation, and return the reply to the last."""
    conversation = agent.start()
    return [conversation.say(line) for line in lines][-1]
