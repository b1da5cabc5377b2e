"""The conversion of a dataset to the records that the compiled rules read."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

import dlx
from dlx_agenda.toolkit import ROWS_PER_WORD
from dlx_multiwoz.dataset import Dataset, Row, Weights
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.database import EVALUATOR_TABLES, MAX_BITSET_WORDS, NO_CLOCK
from dlx_multiwoz.rules.goal import MAX_OUTCOMES, ORDER_BASE
from dlx_multiwoz.vocabulary import Vocabulary, validate_size

CLOCK_PATTERN = re.compile(r"(\d\d?):(\d\d)", re.ASCII)  # 1.3
WELL_FORMED_PATTERNS = {  # 9.3
    ("area",): "centre|north|south|east|west",
    ("price range",): "cheap|moderate|expensive|free",
    ("parking", "internet"): "yes|no|none",
    ("stars",): r"\d",
    ("phone",): r"\d{11}",
    ("postcode",): r"cb\d{1,3}[a-z]{2,3}|pe296fl",
    ("leave at", "arrive by"): r"([01]\d|2[0-4]):\d\d",
    ("duration",): ".*minute.*",
    ("price",): ".*pound.*",
    ("train id",): r"(?i:tr)\d{4}",
    ("address", "entrance fee", "food", "type"): "(?!dontcare$).*",
}
QUERY_COLUMNS = {**o.TABLE_COLUMNS, "hospital": ("department",), "police": ()}  # 2.6


class DatabaseBuilder:
    """Fills the zero-initialized `Database` record `database` from `dataset`."""

    def __init__(self, database: Any, dataset: Dataset, vocabulary: Vocabulary) -> None:
        self._database, self._dataset, self._vocabulary = database, dataset, vocabulary
        self._used_word_count = 0
        values = vocabulary.values
        self._lowercase_values = np.array([vocabulary.ids[value.lower()] for value in values])
        clocks = map(CLOCK_PATTERN.fullmatch, values)
        self._clock_values = np.array([int(m[1] + m[2]) if m else NO_CLOCK for m in clocks])

    def write_database(self) -> None:
        database, values = self._database, self._vocabulary.values
        database.lowercase_values[: len(values)] = self._lowercase_values
        database.clock_values[: len(values)] = self._clock_values
        for slots, pattern in WELL_FORMED_PATTERNS.items():
            matches = map(re.compile(pattern, re.DOTALL).fullmatch, values)
            is_well_formed = np.fromiter(map(bool, matches), bool)
            database.well_formed_slots[: len(values)] |= is_well_formed * o.build_slot_set(slots)
        for domain, rows in self._dataset.tables.items():
            self._write_table(database.tables[o.DOMAINS.index(domain)], domain, rows)
        for domain, rows in self._dataset.evaluator_tables.items():
            self._write_table(
                database.tables[EVALUATOR_TABLES[o.DOMAINS.index(domain)]], domain, rows
            )
        database.tables[o.TAXI].row_count = database.tables[o.TAXI].word_count = 1  # 2.7

    def _write_table(self, table: Any, domain: str, rows: Sequence[Row]) -> None:
        table.row_count, table.word_count = len(rows), -(-len(rows) // ROWS_PER_WORD)
        cells = table.cells.reshape(-1, o.SLOT_COUNT)[: len(rows)]
        for slot in o.TABLE_COLUMNS[domain]:
            cells[:, o.SLOTS.index(slot)] = [self._vocabulary.ids[r.get(slot, "")] for r in rows]
        has_reference = domain in o.REFERENCED_DOMAINS
        if has_reference:
            cells[:, o.REF] = o.FIRST_REFERENCE + np.arange(len(rows))
        table.field_counts[: len(rows)] = [len(row) + has_reference for row in rows]

        table.column_count = len(QUERY_COLUMNS[domain])
        for column, name in zip(table.columns, QUERY_COLUMNS[domain], strict=False):
            column.slot = slot_id = o.SLOTS.index(name)
            passes, bitset_indices = self._evaluate_conditions(slot_id, cells[:, slot_id])
            if domain != "hospital":
                bitset_indices[o.DONTCARE] = len(passes)
                passes = np.vstack([passes, np.ones(len(rows), dtype=bool)])
            column.bitset_indices[: len(bitset_indices)] = bitset_indices
            column.first_word = self._append_bitsets(passes, table.word_count)

    def _evaluate_conditions(self, slot: int, cells: dlx.Ints) -> tuple[dlx.Bools, dlx.Ints]:
        """Return the [classes, rows] outcomes of lines 2 to 5 of 2.5, and each value's class."""
        if slot in (o.LEAVE_AT, o.ARRIVE_BY):
            bounds, classes = np.unique(self._clock_values, return_inverse=True)
            clocks, bounds = self._clock_values[cells], bounds[:, None]
            passes = clocks >= bounds if slot == o.LEAVE_AT else clocks <= bounds
            return passes | (bounds == NO_CLOCK) | (clocks == NO_CLOCK), classes
        keys = self._lowercase_values[cells]
        distinct_keys = np.union1d(keys, [o.EMPTY])  # Class 0 is for values that no cell equals.
        classes = np.zeros(len(self._lowercase_values), dtype=np.int64)
        classes[distinct_keys] = np.arange(len(distinct_keys))
        passes = (distinct_keys[:, None] == keys) | np.isin(cells, [o.EMPTY, o.QUESTION])
        return passes, classes[self._lowercase_values]

    def _append_bitsets(self, passes: dlx.Bools, word_count: int) -> int:
        """Store [classes, rows] `passes` as bitsets, and return the index of the first word."""
        start = self._used_word_count
        self._used_word_count = stop = start + len(passes) * word_count
        validate_size(self._dataset, "words of row bitsets", stop, MAX_BITSET_WORDS)
        bits = np.pad(passes, [(0, 0), (0, word_count * ROWS_PER_WORD - passes.shape[1])])
        words = np.packbits(bits.reshape(-1, ROWS_PER_WORD), axis=1, bitorder="little")
        self._database.bitsets[start:stop] = words.view("<i8").ravel()
        return start


def write_goal_model(model: Any, dataset: Dataset, vocabulary: Vocabulary) -> None:
    """Fill the zero-initialized `GoalModel` record `model` from `dataset`."""
    used_count = 0

    def write_distribution(distribution: Any, weights: Weights[int]) -> None:
        nonlocal used_count
        start, used_count = used_count, used_count + len(weights)
        validate_size(dataset, "outcomes in its goal model", used_count, MAX_OUTCOMES)
        distribution["start"], distribution["count"] = start, len(weights)
        cumulative = np.cumsum([*weights.values()])
        model.outcomes[start:used_count] = [*weights]
        model.cumulative_probabilities[start:used_count] = cumulative / cumulative[-1:]

    def encode_order(order: Sequence[str]) -> int:
        return sum((o.DOMAINS.index(name) + 1) * int(ORDER_BASE**i) for i, name in enumerate(order))

    orders = {encode_order(order): weight for order, weight in dataset.domain_orders.items()}
    write_distribution(model.domain_orders, orders)
    for domain, statistics in dataset.statistics.items():
        record = model.domains[o.DOMAINS.index(domain)]
        slot_sets: dict[int, float] = defaultdict(float)  # Permutations are the same set.
        for slot_names, weight in statistics.slot_sets.items():
            slot_sets[o.build_slot_set(slot_names)] += weight
        write_distribution(record.slot_sets, slot_sets)
        for slot, weights in statistics.values.items():
            value_weights = {vocabulary.ids[value]: weight for value, weight in weights.items()}
            write_distribution(record["values"][o.SLOTS.index(slot)], value_weights)
        for distribution, probabilities in [
            (record.request_slots, statistics.request_probabilities),
            (record.booking_slots, statistics.first_pass_probabilities),
        ]:
            slots = [*map(o.SLOTS.index, probabilities)]
            write_distribution(distribution, dict.fromkeys(slots, 1.0))
            record.slot_probabilities[slots] = [*probabilities.values()]
        record.booking_probability = statistics.booking_probability
