"""Dialogue acts as integer records (U2). An item packs a slot and a value into one integer."""

from typing import Annotated

from dlx_agenda.common.jit import Array, Record, jit_function
from dlx_agenda.common.rng import Rng, sample_index
from dlx_dialogue import MAX_HYPOTHESES, MAX_SLOTS

# User act types. The error model confuses them by edit distance (S27), so changing a string
# changes seeded results.
USER_TYPES = (
    *("hello", "thankyou", "ack", "bye", "inform", "request", "reqalts"),
    *("reqmore", "confirm", "affirm", "negate", "deny", "repeat", "null"),
)
HELLO, THANKYOU, ACK, BYE, INFORM, REQUEST, REQALTS = range(7)
REQMORE, CONFIRM, AFFIRM, NEGATE, DENY, REPEAT, NULL = range(7, 14)
# System-only act types. The last three are forms of `inform` (U3); `name=none` is implicit.
SELECT, OFFER, NO_MATCH, NO_MORE = range(14, 18)

# A slot is its index among the requestable slots, or one of these. NOT_NAME holds the user's
# rejected name, or the tracker's constraint on names: the name slot itself holds only entities.
TYPE, NO_SLOT, NOT_NAME = range(MAX_SLOTS, MAX_SLOTS + 3)

# A value is its index in its slot's vocabulary, or one of these. Ties follow this order (S44).
DONTCARE, NONE, NO_VALUE, UNAVAILABLE = range(2**29, 2**29 + 4)
FIRST_CONSTRAINT = 2**28  # plus an index into `Database.constraint_bitsets`
NEAR_VALUE = 2**30  # plus a value of `near` that U36 has put on another slot

# Large enough for a request of every slot, and for one remaining agenda entry per turn.
MAX_ITEMS = MAX_SLOTS + 32


class Items(Record):
    """An ordered list of packed items, of which the first `count` entries are valid."""

    count: int
    entries: Annotated[Array[int], MAX_ITEMS]


class Act(Record):
    """An act type and its items."""

    type: int
    items: Items


class SystemAct(Record):
    """A system act. A NO_MORE act stores the query `scope` in place of the names that match it."""

    act: Act
    scope: Items
    row: int  # valid only for an OFFER


class NBestList(Record):
    """The hypotheses for one user turn, with confidence scores that sum to at most 1."""

    count: int
    scores: Annotated[Array[float], MAX_HYPOTHESES]
    acts: Annotated[Array[Act], MAX_HYPOTHESES]


@jit_function
def pack_item(slot: int, value: int) -> int:
    """Return the item that encodes `slot` and `value`.

    Args:
        slot: A slot index.
        value: A value id, or a reserved value such as DONTCARE.
    """
    return slot << 32 | value


@jit_function
def get_slot(item: int) -> int:
    """Return the slot of the packed `item`.

    Args:
        item: A packed item.
    """
    return item >> 32


@jit_function
def get_value(item: int) -> int:
    """Return the value of the packed `item`.

    Args:
        item: A packed item.
    """
    return item & 0xFFFF_FFFF


@jit_function
def is_constraint(value: int) -> bool:
    """Return whether `value` is the id of an interned constraint, such as `price < 20`.

    Args:
        value: A value id, or a reserved value such as DONTCARE.
    """
    return FIRST_CONSTRAINT <= value < DONTCARE


@jit_function
def append_item(items: Items, item: int) -> None:
    """Append `item` to `items`, unless the list already has MAX_ITEMS entries.

    Args:
        items: A list of items.
        item: A packed item.
    """
    if items.count < MAX_ITEMS:
        items.entries[items.count] = item
        items.count += 1


@jit_function
def remove_item(items: Items, index: int) -> None:
    """Remove the entry at `index` from `items`, preserving the order of the others.

    Args:
        items: A list of items.
        index: An index below `items.count`.
    """
    items.count -= 1
    for position in range(index, items.count):
        items.entries[position] = items.entries[position + 1]


@jit_function
def has_item(items: Items, item: int) -> bool:
    """Return whether `items` contains `item`.

    Args:
        items: A list of items.
        item: A packed item.
    """
    for index in range(items.count):
        if items.entries[index] == item:
            return True
    return False


@jit_function
def find_slot(items: Items, slot: int) -> int:
    """Return the index of the first entry of `items` whose slot is `slot`, or -1.

    Args:
        items: A list of items.
        slot: A slot index.
    """
    for index in range(items.count):
        if get_slot(items.entries[index]) == slot:
            return index
    return -1


@jit_function
def get_slot_value(items: Items, slot: int) -> int:
    """Return the value of `slot` in `items`, or NONE if the slot is absent.

    Args:
        items: A list of items.
        slot: A slot index.
    """
    index = find_slot(items, slot)
    return NONE if index < 0 else get_value(items.entries[index])


@jit_function
def set_slot_value(items: Items, slot: int, value: int) -> None:
    """Set `slot` to `value` in `items`: in place if the slot is present, else at the end.

    Args:
        items: A list of items.
        slot: A slot index.
        value: A value id, or a reserved value such as DONTCARE.
    """
    index = find_slot(items, slot)
    if index < 0:
        append_item(items, pack_item(slot, value))
    else:
        items.entries[index] = pack_item(slot, value)


@jit_function
def discard_slot(items: Items, slot: int) -> None:
    """Remove the first entry of `items` whose slot is `slot`, if there is one.

    Args:
        items: A list of items.
        slot: A slot index.
    """
    index = find_slot(items, slot)
    if index >= 0:
        remove_item(items, index)


@jit_function
def sample_item(items: Items, rng: Rng) -> int:
    """Return an entry of the non-empty `items`, sampled uniformly with `rng`.

    Args:
        items: A list of items.
        rng: The random number generator.
    """
    return items.entries[sample_index(rng, items.count)]


@jit_function
def copy_items(source: Items, target: Items) -> None:
    """Overwrite `target` with the entries of `source`.

    Args:
        source: The record to read.
        target: The record to overwrite.
    """
    target.count = source.count
    for index in range(source.count):
        target.entries[index] = source.entries[index]


@jit_function
def init_act(act: Act, act_type: int) -> None:
    """Reset `act` to an act of `act_type` with no items.

    Args:
        act: The act to overwrite.
        act_type: An act type, such as INFORM.
    """
    act.type = act_type
    act.items.count = 0


@jit_function
def init_act_with_item(act: Act, act_type: int, item: int) -> None:
    """Reset `act` to an act of `act_type` whose only item is `item`.

    Args:
        act: The act to overwrite.
        act_type: An act type, such as INFORM.
        item: A packed item.
    """
    init_act(act, act_type)
    append_item(act.items, item)


@jit_function
def copy_act(source: Act, target: Act) -> None:
    """Overwrite `target` with the type and the items of `source`.

    Args:
        source: The record to read.
        target: The record to overwrite.
    """
    target.type = source.type
    copy_items(source.items, target.items)


@jit_function
def is_same_act(first: Act, second: Act) -> bool:
    """Return whether `first` and `second` have the same type, item count and set of items.

    Args:
        first: An act.
        second: The act to compare it with.
    """
    if first.type != second.type or first.items.count != second.items.count:
        return False
    for index in range(first.items.count):
        if not has_item(second.items, first.items.entries[index]):
            return False
        if not has_item(first.items, second.items.entries[index]):
            return False
    return True
