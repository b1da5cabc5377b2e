"""Queries on the entity table (S9 to S11).

A query is the first `query_size` items of a list. Each value of a system-requestable slot, and each
interned constraint, has a bitset of its rows, so matching takes one AND per item and word.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dlx_agenda.common.acts import (
    DONTCARE,
    FIRST_CONSTRAINT,
    Items,
    find_slot,
    get_slot,
    get_value,
    is_constraint,
)
from dlx_agenda.common.jit import Array, jit_function, jit_inline_function
from dlx_agenda.common.schema import Schema

ROWS_PER_WORD = 63
"""The rows in each int64 of a bitset. Without the sign bit, uncompiled code cannot overflow."""


class Database(NamedTuple):
    """The entity table as value ids, with its indexes.

    Each array costs a reference count update in many calls: a fifth slows a dialogue measurably.
    """

    cells: NDArray[np.int32]  # [rows, slots + 1]; see `get_next_row_with_name`
    bitsets: NDArray[np.int64]  # [1 + indexed values, words]; bitset 0 has every row
    first_row_with_name: Array[int]  # [names]; -1 for a listed name that no row has
    constraint_bitsets: NDArray[np.int64]  # [interned constraints, words]


@jit_function
def get_cell(database: Database, row: int, slot: int) -> int:
    """Return the value id of `slot` in `row` of `database`.

    Args:
        database: The entity table.
        row: A row index.
        slot: A slot index.
    """
    return np.int64(database.cells[row, slot])  # type: ignore[return-value]


@jit_function
def get_next_row_with_name(database: Database, row: int) -> int:
    """Return the next row with the same name as `row`, or -1. The last column holds these links.

    Args:
        database: The entity table.
        row: A row index.
    """
    return get_cell(database, row, -1)


@jit_inline_function
def satisfies_constraint(database: Database, row: int, slot: int, value: int) -> bool:
    """Return whether `row` satisfies the constraint `slot = value`.

    Args:
        database: The entity table.
        row: A row index.
        slot: A slot index.
        value: A value id, an interned constraint or DONTCARE.
    """
    word = row // ROWS_PER_WORD
    # Reading the cell last lets numba prune the reference counting of `database`.
    bits = 0
    if is_constraint(value):
        bits = database.constraint_bitsets[value - FIRST_CONSTRAINT, word]
    column = min(slot, database.cells.shape[1] - 1)  # NOT_NAME has no column.
    is_equal = get_cell(database, row, column) == value
    return is_equal | (value == DONTCARE) | (bits >> (row % ROWS_PER_WORD) & 1 == 1)


@jit_function
def count_bits(bits: int) -> int:
    """Return the number of set bits in the non-negative integer `bits`.

    Args:
        bits: A word of a bitset.
    """
    count = 0
    while bits:  # LLVM turns this loop into one instruction.
        bits &= bits - 1
        count += 1
    return count


@jit_inline_function
def compute_match_bits(
    schema: Schema, database: Database, query: Items, query_size: int, word: int
) -> int:
    """Return one word of the bitset of the rows that match a query.

    Args:
        schema: The domain's slot metadata.
        database: The entity table.
        query: Items with a listed value, an interned constraint or DONTCARE.
        query_size: The number of leading items of `query` to apply.
        word: Index of the word. Its bit `i` stands for row `word * ROWS_PER_WORD + i`.
    """
    bits: int = database.bitsets[0, word]
    for index in range(min(query_size, query.count)):
        slot, value = get_slot(query.entries[index]), get_value(query.entries[index])
        if value < FIRST_CONSTRAINT:
            bits &= database.bitsets[schema.slots[slot].first_bitset + value, word]
    # With both arrays in one loop, numba would count references to `database` in every call.
    for index in range(min(query_size, query.count) if schema.has_constraints else 0):
        value = get_value(query.entries[index])
        if is_constraint(value):
            bits &= database.constraint_bitsets[value - FIRST_CONSTRAINT, word]
    return bits


@jit_inline_function
def count_matches(
    schema: Schema, database: Database, query: Items, query_size: int, limit: int
) -> int:
    """Return the number of rows that match a query.

    Args:
        schema: The domain's slot metadata.
        database: The entity table.
        query: Items with a listed value, an interned constraint or DONTCARE.
        query_size: The number of leading items of `query` to apply.
        limit: The count at which to stop, and the largest result.
    """
    count = 0
    for word in range(database.bitsets.shape[1]):
        count += count_bits(compute_match_bits(schema, database, query, query_size, word))
        if count >= limit:
            return limit
    return count


@jit_inline_function
def find_next_match(
    schema: Schema, database: Database, query: Items, query_size: int, after: int
) -> int:
    """Return the next row that matches a query, or -1 if there is none.

    Args:
        schema: The domain's slot metadata.
        database: The entity table.
        query: Items with a listed value, an interned constraint or DONTCARE.
        query_size: The number of leading items of `query` to apply.
        after: The row after which to search, or -1 to search from the start.
    """
    word, skipped_bits = (after + 1) // ROWS_PER_WORD, (after + 1) % ROWS_PER_WORD
    row = -1
    # A single exit lets numba prune the reference counting of `database`.
    while row < 0 and word < database.bitsets.shape[1]:
        bits = compute_match_bits(schema, database, query, query_size, word)
        bits = bits >> skipped_bits << skipped_bits
        if bits:
            row = word * ROWS_PER_WORD + count_bits((bits & -bits) - 1)
        word, skipped_bits = word + 1, 0
    return row


@jit_inline_function
def is_matching_row(schema: Schema, database: Database, constraints: Items, row: int) -> bool:
    """Return whether `row` satisfies every one of `constraints`, except for plain names.

    Args:
        schema: The domain's slot metadata.
        database: The entity table.
        constraints: A list of constraints.
        row: A row index.
    """
    for index in range(constraints.count):
        slot, value = get_slot(constraints.entries[index]), get_value(constraints.entries[index])
        is_binding = schema.slots[slot].is_system_requestable or is_constraint(value)
        if is_binding and not satisfies_constraint(database, row, slot, value):
            return False
    return True


@jit_function
def is_unconstrained(query: Items, query_size: int) -> bool:
    """Return whether the first `query_size` values of `query` are all DONTCARE.

    The rows of such a query are in random order instead of table order (S10).

    Args:
        query: Items with a listed value, an interned constraint or DONTCARE.
        query_size: The number of leading items of `query` to apply.
    """
    for index in range(min(query_size, query.count)):
        if get_value(query.entries[index]) != DONTCARE:
            return False
    return True


@jit_function
def is_discriminable(schema: Schema, database: Database, query: Items, query_size: int) -> bool:
    """Return whether the rows that match a query differ in a slot that it omits (S11).

    Args:
        schema: The domain's slot metadata.
        database: The entity table.
        query: Items with a listed value, an interned constraint or DONTCARE.
        query_size: The number of leading items of `query` to apply.
    """
    covered_count = min(query_size, query.count)
    for index in range(covered_count if schema.has_constraints else 0):
        covered_count -= not schema.slots[get_slot(query.entries[index])].is_system_requestable
    if covered_count == schema.system_requestable_count:
        return False  # The query covers every slot, so skip a scan that can be long.
    first = row = find_next_match(schema, database, query, query_size, -1)
    while row >= 0:
        row = find_next_match(schema, database, query, query_size, row)
        for index in range(schema.system_requestable_count if row >= 0 else 0):
            slot = schema.system_requestable[index]
            # Matching rows can differ on a slot of the query only if it has no plain value there.
            differs = get_cell(database, row, slot) != get_cell(database, first, slot)
            if differs and not 0 <= find_slot(query, slot) < query_size:
                return True
    return False


@jit_function
def has_same_matches(
    schema: Schema, database: Database, first_query: Items, second_query: Items
) -> bool:
    """Return whether `first_query` and `second_query` match the same rows.

    Args:
        schema: The domain's slot metadata.
        database: The entity table.
        first_query: Items with a listed value, an interned constraint or DONTCARE.
        second_query: The query to compare it with.
    """
    for word in range(database.bitsets.shape[1]):
        bits = compute_match_bits(schema, database, first_query, first_query.count, word)
        if bits != compute_match_bits(schema, database, second_query, second_query.count, word):
            return False
    return True
