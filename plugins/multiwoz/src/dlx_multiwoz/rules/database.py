"""The tables and their queries (section 2).

Each column holds, for every value, the bitset of the rows that pass that condition (2.5), so a
query is one AND per condition and word.
"""

from typing import Annotated

import numpy as np

from dlx_agenda.toolkit import ROWS_PER_WORD, Array, Record, count_bits, jit_function
from dlx_multiwoz.rules.items import get_member
from dlx_multiwoz.rules.ontology import (
    ATTRACTION,
    DOMAIN_COUNT,
    EMPTY,
    HOSPITAL,
    MAX_ROWS,
    MAX_VALUES,
    SLOT_COUNT,
    TABLE_COLUMNS,
)

MAX_COLUMNS = max(map(len, TABLE_COLUMNS.values()))
MAX_BITSET_WORDS = 2**22  # A column with MAX_ROWS distinct values takes about 270,000.
NO_CLOCK = -1

# A domain's id indexes its table in the system view. Only two differ in the evaluator view (2.3).
EVALUATOR_TABLES = np.arange(DOMAIN_COUNT)
EVALUATOR_TABLES[[ATTRACTION, HOSPITAL]] = DOMAIN_COUNT, DOMAIN_COUNT + 1


class Column(Record):
    """The index of one column."""

    slot: int
    first_word: int  # in `Database.bitsets`
    bitset_indices: Annotated[Array[np.int16], MAX_VALUES]  # by value id


class Table(Record):
    """One domain's rows, and the columns that a query reads."""

    row_count: int
    word_count: int
    column_count: int
    columns: Annotated[Array[Column], MAX_COLUMNS]
    cells: Annotated[Array[np.int16], MAX_ROWS * SLOT_COUNT]  # EMPTY where a row lacks the slot
    field_counts: Annotated[Array[int], MAX_ROWS]  # with the columns that are not slots (11.7)


class Database(Record):
    """All tables, the properties of each value, and the result of the latest query."""

    tables: Annotated[Array[Table], DOMAIN_COUNT + 2]
    bitsets: Annotated[Array[int], MAX_BITSET_WORDS]
    clock_values: Annotated[Array[int], MAX_VALUES]  # 1.3, or NO_CLOCK
    lowercase_values: Annotated[Array[int], MAX_VALUES]
    well_formed_slots: Annotated[Array[int], MAX_VALUES]  # 9.3, as sets of slots
    result_word_count: int
    result: Annotated[Array[int], MAX_ROWS // ROWS_PER_WORD + 1]


class SlotValues(Record):
    """A value id for each slot. EMPTY means that it has none."""

    values: Annotated[Array[int], SLOT_COUNT]


@jit_function
def clear_values(slot_values: SlotValues) -> None:
    for slot in range(SLOT_COUNT):
        slot_values.values[slot] = EMPTY


@jit_function
def get_cell(table: Table, row: int, slot: int) -> int:
    return np.int64(table.cells[row * SLOT_COUNT + slot])  # type: ignore[return-value]


@jit_function
def run_query(database: Database, table: Table, conditions: SlotValues, slots: int) -> int:
    """Store the rows that pass the `conditions` on the set `slots`, and return their number."""
    word_count = database.result_word_count = table.word_count
    for word in range(word_count):
        bit_count = min(table.row_count - word * ROWS_PER_WORD, ROWS_PER_WORD)
        database.result[word] = ((1 << bit_count - 1) - 1) * 2 + 1
    for index in range(table.column_count):
        column = table.columns[index]
        value = conditions.values[column.slot]
        if value != EMPTY and slots >> column.slot & 1:
            bitset_index: int = np.int64(column.bitset_indices[value])  # type: ignore[assignment]
            first_word = column.first_word + bitset_index * word_count
            for word in range(word_count):
                database.result[word] &= database.bitsets[first_word + word]
    count = 0
    for word in range(word_count):
        count += count_bits(database.result[word])
    return count


@jit_function
def get_result_row(database: Database, rank: int) -> int:
    """Return the row at `rank` in the latest query's result, or -1 if it has too few."""
    for word in range(database.result_word_count):
        count = count_bits(database.result[word])
        if rank < count:
            return word * ROWS_PER_WORD + get_member(database.result[word], rank)
        rank -= count
    return -1


@jit_function
def is_result_row(database: Database, row: int) -> bool:
    return database.result[row // ROWS_PER_WORD] >> row % ROWS_PER_WORD & 1 != 0
