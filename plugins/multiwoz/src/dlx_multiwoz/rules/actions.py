"""The 208 system actions (7.1) and the 79 user features (8.2), in index order."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

import dlx
from dlx_multiwoz.rules.items import KEY_BITS, pack_item
from dlx_multiwoz.rules.ontology import DOMAINS, INTENTS, SLOTS

# The slots of each domain and intent. "name:4" has the ordinals 1 to 4.
_SYSTEM_SLOTS = {
    "attraction inform": "address:3, area:3, choice:3, entrance fee:2, name:4, phone, postcode, "
    "type:5",
    "attraction nooffer": "area, none, type",
    "attraction recommend": "address:2, area, entrance fee, name, phone, postcode, type",
    "attraction request": "area, entrance fee, name, type",
    "attraction select": "none, type:3",
    **{f"general {intent}": "none" for intent in ("bye", "greet", "reqmore", "welcome")},
    "hospital inform": "address, department, phone, postcode",
    "hospital request": "department",
    "hotel book": "none",
    "hotel inform": "address:2, area:2, book day, book people, book stay, choice:3, internet, "
    "name:3, parking, phone, postcode, price range:2, ref, stars:2, type:2",
    "hotel nooffer": "area, none, price range, stars, type",
    "hotel offerbook": "name",
    "hotel recommend": "address, area, internet, name, parking, price range, stars, type",
    "hotel request": "area, book day, book people, book stay, internet, name, parking, "
    "price range, stars, type",
    "hotel select": "area:2, name, none, price range:2, stars, type:2",
    "police inform": "address, name, phone, postcode",
    "restaurant book": "none",
    "restaurant inform": "address:2, area:2, book day, book people, book time, choice:3, food:4, "
    "name:4, phone, postcode:2, price range:2, ref",
    "restaurant nobook": "book time",
    "restaurant nooffer": "area, food, none, price range",
    "restaurant offerbook": "name",
    "restaurant recommend": "address, area, food, name, phone, postcode, price range",
    "restaurant request": "area, book day, book people, book time, food, name, price range",
    "restaurant select": "area:2, food:3, name, none, price range:2",
    "taxi book": "none",
    "taxi inform": "arrive by, departure, destination, leave at, none, phone, type",
    "taxi request": "arrive by, departure, destination, leave at",
    "train book": "none",
    "train inform": "arrive by:2, book people, choice:2, day, departure, destination, duration, "
    "leave at:3, none, price, ref, train id",
    "train offerbook": "arrive by, destination, leave at, none, train id",
    "train request": "arrive by, book people, day, departure, destination, leave at",
    "train select": "leave at, none",
}
_USER_SLOTS = {
    "attraction inform": "area, name, none, type",
    "attraction request": "address, area, entrance fee, phone, postcode, type",
    **{f"general {intent}": "none" for intent in ("bye", "greet", "thank")},
    "hospital inform": "department, none",
    "hospital request": "address, phone, postcode",
    "hotel inform": "area, book day, book people, book stay, internet, name, none, parking, "
    "price range, stars, type",
    "hotel request": "address, area, internet, parking, phone, postcode, price range, ref, stars, "
    "type",
    "police inform": "name, none",
    "police request": "address, phone, postcode",
    "restaurant inform": "area, book day, book people, book time, food, name, none, price range",
    "restaurant request": "address, area, food, phone, postcode, price range, ref",
    "taxi inform": "arrive by, departure, destination, leave at, none",
    "taxi request": "phone, type",
    "train inform": "arrive by, book people, day, departure, destination, leave at, none",
    "train request": "arrive by, duration, leave at, price, ref, train id",
}


class ActType(NamedTuple):
    """An item without its value. The ordinal is 0 for a request and for the slot `none`."""

    domain: str
    intent: str
    slot: str
    ordinal: int

    @property
    def name(self) -> str:
        tag = self.ordinal or ("?" if self.intent == "request" else "none")
        return f"{self.domain}-{self.intent}-{self.slot}-{tag}"

    def pack(self) -> int:
        """Return an item that has the ordinal as its value."""
        intent, domain = INTENTS.index(self.intent), DOMAINS.index(self.domain)
        return pack_item(intent, domain, SLOTS.index(self.slot), self.ordinal)


def _list_act_types(slots_by_group: Mapping[str, str]) -> list[ActType]:
    act_types = []
    for group, entries in slots_by_group.items():
        domain, intent = group.split()
        for entry in entries.split(", "):
            slot, _, count = entry.partition(":")
            has_ordinal = intent != "request" and slot != "none"
            ordinals = range(1, int(count or 1) + 1) if has_ordinal else [0]
            act_types += [ActType(domain, intent, slot, ordinal) for ordinal in ordinals]
    return act_types


def _index_by_key(act_types: Sequence[ActType]) -> dlx.Ints:
    """Return the [keys, 2] range of the indices in `act_types` of each item key's ordinals."""
    ranges = np.zeros((KEY_BITS + 1, 2), dtype=np.int64)
    for index, act_type in enumerate(act_types):
        ranges[act_type.pack() & KEY_BITS] = index - max(act_type.ordinal - 1, 0), index + 1
    return ranges


def _list_domain_slots(act_types: Sequence[ActType]) -> dlx.Ints:
    """Return the [domains, K] slots of each domain's `act_types`, padded with an unused id."""
    slots = [{SLOTS.index(act.slot) for act in act_types if act.domain == name} for name in DOMAINS]
    width = max(map(len, slots))
    return np.array([sorted(each) + [len(SLOTS)] * (width - len(each)) for each in slots])


SYSTEM_ACTS = _list_act_types(_SYSTEM_SLOTS)
USER_ACTS = _list_act_types(_USER_SLOTS)
SYSTEM_ACT_ITEMS = np.array([act_type.pack() for act_type in SYSTEM_ACTS])
SYSTEM_ACT_RANGES = _index_by_key(SYSTEM_ACTS)
USER_ACT_RANGES = _index_by_key(USER_ACTS)
DOMAIN_SLOTS = _list_domain_slots(SYSTEM_ACTS)
MAX_ORDINAL = max(act_type.ordinal for act_type in SYSTEM_ACTS)

END_TURN = len(SYSTEM_ACTS)
RULE_TURN = END_TURN + 1  # a scripted action: a whole turn of the rule policy
START = -1  # not an action: it starts a dialogue
