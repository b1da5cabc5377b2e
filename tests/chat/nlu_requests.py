"""The tables of `nlu_tables/`, and the labelled requests about them in `nlu_requests.txt`."""

import csv
import datetime
import re
from pathlib import Path
from typing import NamedTuple

from chat.campsites import write_domain

from dlx_dialogue import DialogueAct, Item, Move, read_domain_directory

DIRECTORY = Path(__file__).parent
TODAY = datetime.date(2027, 1, 8)  # The labels of relative dates count from it.
DETAIL_COLUMNS = ("phone", "website")


class Request(NamedTuple):
    table: str
    context: str
    text: str
    expected: str


def read_requests(path=DIRECTORY / "nlu_requests.txt"):
    for line in path.read_text(encoding="utf-8").splitlines():
        if header := re.fullmatch(r"\[(\w+)\] (.*)", line):
            table, context = header.groups()
        elif line and not line.startswith("#"):
            yield Request(table, context, *line.split(" => "))


def create_domain(table, output_directory):
    with (DIRECTORY / "nlu_tables" / f"{table}.csv").open(encoding="utf-8") as file:
        rows = list(csv.reader(file))
    details = [column for column in rows[0] if column in DETAIL_COLUMNS]
    search = [column for column in rows[0][1:] if column not in details]
    write_domain(output_directory / table, rows, entity=table, search=search, details=details)
    return read_domain_directory(output_directory / table)


def build_move(context, domain):
    """Return the system act `hello`, `request SLOT`, or `offer` of the first row."""
    act_type, *slots = context.split()
    if act_type == "offer":
        return Move(DialogueAct("offer", (Item(domain.name, domain.columns[domain.name][0]),)), 0)
    return Move(DialogueAct(act_type, tuple(map(Item, slots))))


def format_act(act):
    """Return the set of an act's parts. Its type is one only if the other parts do not imply it."""
    parts = {str(item) if item.value else f"?{item.slot}" for item in act.items}
    for name in ("sort", "relative"):
        parts |= {f"{name}:{'-' * key.descending}{key.slot}" for key in getattr(act, name)}
    parts |= {f"reference:{r.index if r.kind == 'ordinal' else r.kind}" for r in act.references}
    parts |= {f"remove:{slot}" for slot in act.removed}
    parts |= {f"{'unknown' if u.kind == 'entity' else 'unapplied'}:{u.text}" for u in act.unapplied}
    parts |= {"compare"} if act.compare else set()
    parts |= {f"count:{act.count}"} if act.count else set()
    return parts | ({f"{act.type}:"} if act.type == "confirm" or not parts else set())


def parse_label(label):
    return set(re.split(r", |(?<=:) ", label))
