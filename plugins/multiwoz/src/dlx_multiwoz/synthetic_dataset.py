"""Generated stand-ins for the MultiWOZ tables and goal model.

They have the sizes and the rough skew of the real data, with invented names and round
probabilities. `cambridge` is the hub of the timetable because rule 3.13 names it.
"""

import itertools
import random
from collections import Counter
from collections.abc import Iterable, Sequence

from dlx_multiwoz.dataset import Dataset, DomainStatistics, Row, Weights
from dlx_multiwoz.rules.ontology import WEEKDAYS

SEED = 0
AREAS = ("centre", "north", "east", "south", "west")
PRICE_RANGES = ("cheap", "moderate", "expensive")
VENUE_DOMAINS = ("attraction", "hotel", "restaurant")
CONTACT_SLOTS = ("address", "postcode", "phone")
HOTEL_SLOTS = ("area", "internet", "parking", "price range", "stars", "type")
TRAIN_INTERVALS = (30, *[60] * 6, *[120] * 5)  # minutes between departures, for each station


def generate_dataset() -> Dataset:
    """Return the stand-ins, which are the same on every call."""
    tables = _TableGenerator(random.Random(SEED)).generate_tables()
    return Dataset(
        source="generated stand-in (multiwoz)",
        tables=tables,
        evaluator_tables={name: tables[name] for name in ("attraction", "hospital")},
        domain_orders=_build_domain_orders(),
        statistics=_build_statistics(tables),
    )


class _TableGenerator:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng

    def generate_tables(self) -> dict[str, list[Row]]:
        fees = {"free": 5, "?": 3, "3 pounds": 1, "6 pounds": 1}
        (hospital,) = self._generate_entities(1, {})
        return {
            "attraction": self._generate_entities(
                79,
                {
                    "area": dict(zip(AREAS, (8, 1, 2, 2, 2), strict=True)),
                    "entrance fee": fees,
                    "type": self._generate_zipf_values(12),
                },
            ),
            "hospital": [
                {**hospital, "department": f"{self._generate_word()} ward"} for _ in range(66)
            ],
            "hotel": self._generate_entities(
                33,
                {
                    "area": dict(zip(AREAS, (1, 3, 2, 1, 1), strict=True)),
                    "internet": {"yes": 30, "no": 1},
                    "parking": {"yes": 8, "no": 1},
                    "price range": dict(zip(PRICE_RANGES, (2, 4, 1), strict=True)),
                    "stars": {"1": 1, "2": 1, "3": 2, "4": 7},
                    "type": {"guesthouse": 3, "hotel": 1},
                },
            ),
            "police": self._generate_entities(1, {}),
            "restaurant": self._generate_entities(
                110,
                {
                    "area": dict(zip(AREAS, (7, 1, 1, 1, 1), strict=True)),
                    "food": self._generate_zipf_values(23),
                    "price range": dict(zip(PRICE_RANGES, (2, 3, 5), strict=True)),
                },
            ),
            "train": self._generate_timetable(),
        }

    def _generate_word(self) -> str:
        choose = self._rng.choice
        return "".join(choose("bdfgklmnprstvz") + choose("aeiou") for _ in range(3))

    def _generate_zipf_values(self, count: int) -> Weights[str]:
        return {self._generate_word(): 1 / rank for rank in range(1, count + 1)}

    def _generate_entities(self, row_count: int, columns: dict[str, Weights[str]]) -> list[Row]:
        rng = self._rng
        cells = {}
        for slot, weights in columns.items():
            # Systematic sampling gives every value its share of the rows, however small the table.
            scale = row_count / sum(weights.values())
            bounds = [round(total * scale) for total in itertools.accumulate(weights.values())]
            cells[slot] = [
                value
                for value, (start, stop) in zip(
                    weights, itertools.pairwise([0, *bounds]), strict=True
                )
                for _ in range(start, stop)
            ]
            rng.shuffle(cells[slot])
        return [
            {
                "name": f"{self._generate_word()} {self._generate_word()}",
                "address": f"{rng.randint(1, 99)} {self._generate_word()} road",
                "phone": f"01632960{rng.randrange(1000):03}",  # a range reserved for fiction
                "postcode": f"cb{rng.randint(10, 99)}{self._generate_word()[:2]}",
                **{slot: values[row] for slot, values in cells.items()},
            }
            for row in range(row_count)
        ]

    def _generate_timetable(self) -> list[Row]:
        rows: list[Row] = []
        for interval in TRAIN_INTERVALS:
            station, duration = self._generate_word(), self._rng.randint(15, 120)
            for departure, destination in itertools.permutations(["cambridge", station]):
                times = range(5 * 60 + self._rng.randrange(30), 24 * 60, interval)
                rows += [
                    {
                        "train id": f"TR{self._rng.randrange(10_000):04}",
                        "day": day,
                        "departure": departure,
                        "destination": destination,
                        "leave at": _format_time(time),
                        "arrive by": _format_time((time + duration) % (25 * 60)),
                        "duration": f"{duration} minutes",
                        "price": f"{duration / 4:.2f} pounds",
                    }
                    for day, time in itertools.product(WEEKDAYS, times)
                ]
        return rows


def _format_time(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


def _distribute[Outcome](outcomes: Iterable[Outcome], total: float = 1.0) -> dict[Outcome, float]:
    """Return equal weights for `outcomes` that sum to `total`."""
    listed = list(outcomes)
    return dict.fromkeys(listed, total / len(listed))


def _build_domain_orders() -> Weights[tuple[str, ...]]:
    pairs: list[tuple[str, ...]] = list(itertools.permutations(VENUE_DOMAINS, 2))
    return {
        ("restaurant",): 0.14,
        ("hotel",): 0.06,
        **_distribute([("attraction",), ("hospital",), ("police",), ("taxi",), ("train",)], 0.15),
        **_distribute(pairs, 0.15),
        **_distribute([(*pair, "taxi") for pair in pairs], 0.15),
        **_distribute([(domain, "train") for domain in VENUE_DOMAINS], 0.2),
        **_distribute([("train", domain) for domain in VENUE_DOMAINS], 0.15),
    }


def _build_statistics(tables: dict[str, list[Row]]) -> dict[str, DomainStatistics]:
    def count_values(domain: str, slots: Sequence[str]) -> dict[str, Weights[str]]:
        return {slot: dict(Counter(row[slot] for row in tables[domain])) for slot in slots}

    def list_times(first_hour: int, last_hour: int) -> Weights[str]:
        return _distribute(map(_format_time, range(60 * first_hour, 60 * last_hour, 15)))

    people, days = _distribute("12345678"), _distribute(WEEKDAYS)
    venues = _distribute(row["name"] for domain in VENUE_DOMAINS for row in tables[domain])
    restaurant_slots, route = ("area", "food", "price range"), ("departure", "destination")
    times = ("leave at", "arrive by")
    return {
        "attraction": DomainStatistics(
            slot_sets={("area", "type"): 2, ("area",): 1, ("type",): 1, ("name",): 1},
            values=count_values("attraction", ("area", "type", "name")),
            request_probabilities=dict.fromkeys((*CONTACT_SLOTS, "entrance fee"), 0.4)
            | dict.fromkeys(("area", "type"), 0.15),
        ),
        "hospital": DomainStatistics(
            slot_sets={("department",): 1},
            values=count_values("hospital", ("department",)),
            request_probabilities=dict.fromkeys(CONTACT_SLOTS, 0.65),
        ),
        "hotel": DomainStatistics(
            slot_sets={
                ("name",): 0.2,
                **_distribute(itertools.combinations(HOTEL_SLOTS, 3), 0.4),
                **_distribute(itertools.combinations(HOTEL_SLOTS, 4), 0.4),
            },
            values=count_values("hotel", (*HOTEL_SLOTS, "name"))
            | {"book stay": _distribute("12345"), "book day": days, "book people": people},
            request_probabilities=dict.fromkeys(CONTACT_SLOTS, 0.12)
            | dict.fromkeys(HOTEL_SLOTS, 0.05),
            booking_probability=0.25,
            first_pass_probabilities=dict.fromkeys(("book stay", "book day", "book people"), 0.6),
        ),
        "police": DomainStatistics(
            slot_sets={(): 1}, values={}, request_probabilities=dict.fromkeys(CONTACT_SLOTS, 0.65)
        ),
        "restaurant": DomainStatistics(
            slot_sets={
                ("name",): 0.15,
                restaurant_slots: 0.35,
                **_distribute(itertools.combinations(restaurant_slots, 2), 0.5),
            },
            values=count_values("restaurant", (*restaurant_slots, "name"))
            | {"book time": list_times(10, 21), "book day": days, "book people": people},
            request_probabilities=dict.fromkeys(CONTACT_SLOTS, 0.25)
            | dict.fromkeys(restaurant_slots, 0.05),
            booking_probability=0.25,
            first_pass_probabilities=dict.fromkeys(("book time", "book day", "book people"), 0.6),
        ),
        "taxi": DomainStatistics(
            slot_sets={(slot,): 1 for slot in times},
            values=dict.fromkeys(times, list_times(1, 24)) | dict.fromkeys(route, venues),
            request_probabilities={"type": 1.0, "phone": 1.0},
        ),
        "train": DomainStatistics(
            slot_sets={(*route, "day", slot): 1 for slot in times},
            values=count_values("train", (*route, "day"))
            | dict.fromkeys(times, list_times(8, 22))
            | {"book people": people},
            request_probabilities=dict.fromkeys(("duration", "price", "train id"), 0.25)
            | dict.fromkeys(times, 0.12),
            booking_probability=0.2,
            first_pass_probabilities={"book people": 0.5},
        ),
    }
