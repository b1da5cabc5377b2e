"""NLU evaluation on `sentences.tsv`: model-written, model-labelled sentences about campsites."""

import csv
import re
from pathlib import Path

from dlx_dialogue import Constraint, DialogueAct, Item, Move, Reserved


def parse_act(text):
    """Parse `text` such as `inform(price<20, region!=north/south, dogs=dontcare, phone)`."""
    act_type, arguments = re.fullmatch(r"(\w+)\((.*)\)", text).groups()
    items = []
    for part in filter(None, arguments.split(", ")):
        slot, operator, value = re.fullmatch(r"(\w+)([<>!]?=|[<>]|)(.*)", part).groups()
        if value in ("dontcare", "none") or not operator:
            items.append(Item(slot, Reserved(value) if value else None))
        else:
            items.append(Item.from_constraint(Constraint(slot, operator, value.split("/"))))
    return DialogueAct(act_type, tuple(items))


def parse_move(text, domain):
    """Parse `text` as a system act, and resolve an `inform` to `offer` or `no_match`."""
    act = parse_act(text)
    if act.type == "inform" and act.items[0].value is Reserved.NONE:
        return Move(DialogueAct("no_match", act.items[1:]))
    if act.type == "inform":
        row = domain.columns[domain.name].index(act.items[0].value)
        return Move(DialogueAct("offer", act.items), row)
    return Move(act, 0 if act.type == "reqmore" else None)


def is_same_act(first, second):
    """Compare two acts by their types and the sets of their items."""
    return first.type == second.type and set(first.items) == set(second.items)


def find_nlu_errors(nlu, domain):
    """Return the top hypothesis of each sentence that matches no label, and the sentence count."""
    with (Path(__file__).parent / "sentences.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    errors = {}
    for row in rows:
        act = nlu(row["sentence"], parse_move(row["system"], domain))[0].act
        labels = row["intended"].split(" | ")
        if not any(is_same_act(act, parse_act(label)) for label in labels):
            errors[row["sentence"]] = act
    return errors, len(rows)
