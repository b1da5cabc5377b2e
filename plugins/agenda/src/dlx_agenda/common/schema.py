"""The slot metadata of a domain, as records for compiled code (U1, S5)."""

from typing import Annotated

from dlx_agenda.common.acts import USER_TYPES
from dlx_agenda.common.jit import Array, Record
from dlx_dialogue import MAX_SLOTS

FIRST_SLOT_ENTRY = len(USER_TYPES)  # Confusion entries are act types, then slots, then values.


class Slot(Record):
    """The metadata of one slot."""

    value_count: int  # number of listed values; 0 unless the slot is informable
    is_system_requestable: bool
    affirm_value: int  # the value that a bare `affirm()` gives a binary slot, or NONE
    negate_value: int
    first_bitset: int  # index into `Database.bitsets`, for a system-requestable slot
    first_confusion_entry: int  # of its first value, or -1 if its values have no confusion sets
    first_feature: int  # offset in the belief vector, for an informable slot
    first_constraint: int  # value id of the first constraint that the simulated user can state
    constraint_count: int


class Schema(Record):
    """The metadata of all slots of a domain."""

    slot_count: int
    system_requestable_count: int
    name_slot: int
    near_slot: int  # the slot that U36 applies to, or -1
    corrected: bool  # whether the tracker omits the quirks S35 and S55
    has_constraints: bool  # whether values can be interned constraints, on any slot
    is_deployed: bool  # whether the user is real, and can request a slot in an act of any type
    system_requestable: Annotated[Array[int], MAX_SLOTS]  # slots, in alphabetical order
    # Three zeroed entries at the end let rules look up TYPE, NO_SLOT and NOT_NAME as well.
    slots: Annotated[Array[Slot], MAX_SLOTS + 3]
