"""Writes generated MultiWOZ data in the layout of a ConvLab-3 checkout."""

import json
import pickle
import random
from collections import Counter

import attrs

from dlx_multiwoz.convlab import FILE_NAMES_BY_SLOT
from dlx_multiwoz.synthetic_dataset import VENUE_DOMAINS

from .common import generate_word

GOAL_MODEL = "data/multiwoz/goal/new_goal_model.pkl"
TABLE_DIRECTORY = "data/multiwoz/db"


def rename_slots(mapping):
    return {FILE_NAMES_BY_SLOT.get(key, key.removeprefix("book ")): v for key, v in mapping.items()}


def build_goal_model(dataset):
    model = [{}, {}, Counter({**dataset.domain_orders, (): 0.1}), {}, None, {}]
    for domain, each in dataset.statistics.items():
        booking = each.first_pass_probabilities
        model[0][domain] = {
            "reqt": rename_slots(each.request_probabilities),
            "book": rename_slots(booking),
        }
        model[1][domain] = {
            "info": rename_slots({k: v for k, v in each.values.items() if k not in booking}),
            "book": rename_slots({slot: each.values[slot] for slot in booking}),
        }
        model[3][domain] = each.booking_probability
        slot_sets = {(*rename_slots(dict.fromkeys(k)),): v for k, v in each.slot_sets.items()}
        model[5][domain] = {"info": slot_sets}
    return model


def write_checkout(directory, dataset):
    (directory / TABLE_DIRECTORY).mkdir(parents=True)
    for domain, rows in dataset.tables.items():
        file = directory / TABLE_DIRECTORY / f"{domain}_db.json"
        file.write_text(json.dumps([*map(rename_slots, rows)]))
    (directory / GOAL_MODEL).parent.mkdir()
    (directory / GOAL_MODEL).write_bytes(pickle.dumps(build_goal_model(dataset)))
    return directory


def resize_venue_tables(dataset, row_count):
    """Repeat the rows of each venue table up to `row_count`, with a distinct name per added row."""
    rng, tables = random.Random(0), dict(dataset.tables)
    for domain in VENUE_DOMAINS:
        rows = tables[domain]
        added_rows = rng.choices(rows, k=row_count - len(rows))
        tables[domain] = [*rows, *(row | {"name": generate_word(rng)} for row in added_rows)]
    return attrs.evolve(dataset, tables=tables)
