"""The domains, intents, slots and fixed values, and their integer ids."""

from collections.abc import Iterable

import numpy as np

DOMAINS = ("attraction", "general", "hospital", "hotel", "police", "restaurant", "taxi", "train")
ATTRACTION, GENERAL, HOSPITAL, HOTEL, POLICE, RESTAURANT, TAXI, TRAIN = range(8)
DOMAIN_COUNT = len(DOMAINS)

INTENTS = (
    *("book", "inform", "nobook", "nooffer", "offerbook", "recommend", "request", "select"),
    *("bye", "greet", "reqmore", "thank", "welcome"),
)
BOOK, INFORM, NOBOOK, NOOFFER, OFFERBOOK, RECOMMEND, REQUEST, SELECT = range(8)
BYE, GREET, REQMORE = range(8, 11)

SLOTS = (
    *("none", "address", "area", "arrive by", "book day", "book people", "book stay", "book time"),
    *("choice", "day", "department", "departure", "destination", "duration", "entrance fee"),
    *("food", "id", "internet", "leave at", "name", "NotBook", "parking", "phone", "postcode"),
    *("price", "price range", "ref", "stars", "train id", "type"),
)
NO_SLOT, ADDRESS, AREA, ARRIVE_BY, BOOK_DAY, BOOK_PEOPLE, BOOK_STAY, BOOK_TIME = range(8)
CHOICE, DAY, DEPARTMENT, DEPARTURE, DESTINATION, DURATION, ENTRANCE_FEE = range(8, 15)
FOOD, ID, INTERNET, LEAVE_AT, NAME, NOT_BOOK, PARKING, PHONE, POSTCODE = range(15, 24)
PRICE, PRICE_RANGE, REF, STARS, TRAIN_ID, TYPE = range(24, 30)
SLOT_COUNT = len(SLOTS)

TRACKED_SLOTS = {  # 1.2
    "attraction": ("type", "name", "area"),
    "hospital": ("department",),
    "hotel": (
        *("name", "area", "parking", "price range", "stars", "internet", "type"),
        *("book stay", "book day", "book people"),
    ),
    "restaurant": ("food", "price range", "name", "area", "book time", "book day", "book people"),
    "taxi": ("leave at", "destination", "departure", "arrive by"),
    "train": ("leave at", "destination", "day", "arrive by", "departure", "book people"),
}
_CONTACT_COLUMNS = ("name", "address", "phone", "postcode")
TABLE_COLUMNS = {
    "attraction": (*_CONTACT_COLUMNS, "area", "entrance fee", "type"),
    "hospital": ("department", "address", "phone", "postcode"),
    "hotel": (*_CONTACT_COLUMNS, "area", "internet", "parking", "price range", "stars", "type"),
    "police": _CONTACT_COLUMNS,
    "restaurant": (*_CONTACT_COLUMNS, "area", "food", "price range"),
    "train": (
        *("train id", "day", "departure", "destination"),
        *("leave at", "arrive by", "duration", "price"),
    ),
}
REFERENCED_DOMAINS = ("attraction", "hotel", "restaurant", "train")  # 2.4
MAX_ROWS = 4096
MAX_SUBGOALS = 3


def build_slot_set(slots: Iterable[str]) -> int:
    """Return the bitset of the ids of `slots`."""
    return sum(1 << SLOTS.index(slot) for slot in set(slots))


BOOKING_SLOTS = build_slot_set(slot for slot in SLOTS if slot.startswith("book "))
TRACKED_SLOT_SETS = np.array([build_slot_set(TRACKED_SLOTS.get(name, ())) for name in DOMAINS])

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
TAXI_TYPES = (
    *("toyota", "skoda", "bmw", "honda", "ford"),
    *("audi", "lexus", "volvo", "volkswagen", "tesla"),
)
EMPTY_VALUE_REPLACEMENTS = {  # 6.3
    "attraction": {"type": "swimmingpool"},
    "hotel": {"name": "a and b guest house", "area": "east", "stars": "4", "type": "guesthouse"},
    "restaurant": {"food": "italian", "name": "pizza hut city centre", "area": "centre"},
}

# The values that rules name. They precede those of the data, so their ids are constants.
FIXED_VALUES = tuple(
    dict.fromkeys(
        [
            *("", "none", "?", "dontcare", "any", "yes", "no", "not available", "unknown"),
            *("cambridge", "ask", "ask restaurant", "meze bar restaurant", "meze bar"),
            *("the same day", "the same"),
            *(f"same area as the {domain}" for domain in DOMAINS),
            *(f"in the same price range as the {domain}" for domain in DOMAINS),
            *(f"the {domain}" for domain in DOMAINS),
            *WEEKDAYS,
            *TAXI_TYPES,
            *map(str, range(MAX_ROWS + 1)),
            *(f"{row:08}" for row in range(MAX_ROWS)),
            *(value for values in EMPTY_VALUE_REPLACEMENTS.values() for value in values.values()),
        ]
    )
)
EMPTY, NONE, QUESTION, DONTCARE, ANY, YES, NO, NOT_AVAILABLE, UNKNOWN = range(9)
CAMBRIDGE, ASK, ASK_RESTAURANT, MEZE_BAR_RESTAURANT, MEZE_BAR, SAME_DAY, SAME = range(9, 16)
FIRST_SAME_AREA = FIXED_VALUES.index("same area as the attraction")
FIRST_SAME_PRICE = FIXED_VALUES.index("in the same price range as the attraction")
FIRST_DOMAIN_PHRASE = FIXED_VALUES.index("the attraction")
MONDAY = FIXED_VALUES.index("monday")
FIRST_TAXI_TYPE, TAXI_TYPE_COUNT = FIXED_VALUES.index(TAXI_TYPES[0]), len(TAXI_TYPES)
FIRST_NUMBER = FIXED_VALUES.index("0")
FIRST_REFERENCE = FIXED_VALUES.index("00000000")

MAX_VALUES = 2**15
FIRST_TAXI_PHONE = MAX_VALUES  # A taxi's phone number n is not interned. Its id is this plus n.
PHONE_DIGIT_COUNT = 11
