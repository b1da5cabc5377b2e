"""Items packed into integers, fixed-capacity lists, and sets of slots."""

from typing import Annotated

from dlx_agenda.toolkit import Array, Record, Rng, count_bits, jit_function, sample_index

# From the lowest bit: 3 bits of domain, 4 of intent, 5 of slot, and then the value.
INTENT_SHIFT, SLOT_SHIFT, VALUE_SHIFT = 3, 7, 12
GROUP_BITS = (1 << SLOT_SHIFT) - 1  # the domain and the intent
KEY_BITS = (1 << VALUE_SHIFT) - 1  # all but the value


class Items(Record):
    """A list that holds every action, and the items that 7.5 and 7.6 add."""

    count: int
    entries: Annotated[Array[int], 224]


class ShortList(Record):
    """A list that holds one entry for each slot of a domain."""

    count: int
    entries: Annotated[Array[int], 16]


@jit_function
def pack_item(intent: int, domain: int, slot: int, value: int) -> int:
    return value << VALUE_SHIFT | slot << SLOT_SHIFT | intent << INTENT_SHIFT | domain


@jit_function
def unpack_item(item: int) -> tuple[int, int, int, int]:
    """Return the intent, the domain, the slot and the value of `item`."""
    return item >> INTENT_SHIFT & 15, item & 7, item >> SLOT_SHIFT & 31, item >> VALUE_SHIFT


@jit_function
def replace_value(item: int, value: int) -> int:
    return value << VALUE_SHIFT | item & KEY_BITS


@jit_function
def append_entry(items: Items | ShortList, entry: int) -> None:
    items.entries[items.count] = entry
    items.count += 1


@jit_function
def insert_entry(items: Items, position: int, entry: int) -> None:
    for index in range(items.count, position, -1):
        items.entries[index] = items.entries[index - 1]
    items.entries[position] = entry
    items.count += 1


@jit_function
def find_group_end(items: Items, start: int) -> int:
    """Return the index after the items from `start` on that have the same domain and intent."""
    end = start + 1
    while end < items.count and not (items.entries[end] ^ items.entries[start]) & GROUP_BITS:
        end += 1
    return end


@jit_function
def collect_slots(items: Items | ShortList, intent: int, domain: int) -> int:
    """Return the set of slots of the `items` that have `intent` and `domain`."""
    slots = 0
    for index in range(items.count):
        item_intent, item_domain, slot, _ = unpack_item(items.entries[index])
        if item_intent == intent and item_domain == domain:
            slots |= 1 << slot
    return slots


@jit_function
def has_member(bits: int, member: int) -> bool:
    return bits >> member & 1 != 0


@jit_function
def get_member(bits: int, rank: int) -> int:
    """Return the position of the set bit of `bits` that has `rank` set bits below it."""
    for _ in range(rank):
        bits &= bits - 1
    return count_bits((bits & -bits) - 1)


@jit_function
def sample_member(rng: Rng, bits: int) -> int:
    """Return the position of a uniformly sampled set bit of `bits`."""
    return get_member(bits, sample_index(rng, count_bits(bits)))
