"""Synthetic versions of the three benchmark domains, whose data dlx does not ship.

Each has the slots, value counts and row count of the real domain, with generated values. Rows form
clusters that share most values. The cluster count, the cluster similarity and the seed are
calibrated so that each domain is as difficult as the real one.
"""

from collections import Counter
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from dlx_dialogue import NOT_AVAILABLE, Domain

# Unlike `Generator`, this class guarantees the same sequence in every numpy version.
RandomState = np.random.RandomState


@attrs.frozen
class SlotProfile:
    """The distribution of the values of one informable slot."""

    values: tuple[str, ...] | int  # the values, or the number of values to generate
    skew: float = 1.0  # the value of rank k has a probability proportional to k ** -skew
    used_count: int | None = None  # the number of values that can occur in rows; None for all
    missing_rate: float = 0.0  # the fraction of cells that are not available
    is_system_requestable: bool = True


@attrs.frozen(kw_only=True)
class DomainProfile:
    """The parameters from which a synthetic domain is generated."""

    entity: str
    slots: dict[str, SlotProfile | None]  # None for the name and for non-informable slots
    row_count: int
    name_count: int  # listed names. If it is below `row_count`, some names have two rows.
    varying_slot: str = ""  # the slot in which rows of one name differ
    cluster_count: int
    cluster_similarity: float  # the probability that a cell has its cluster's value
    seed: int


PRICES = ("thrifty", "middling", "lavish")
NO_YES = ("0", "1")

PROFILES = {
    "cr": DomainProfile(
        entity="restaurant",
        slots={
            "addr": None,
            "area": SlotProfile(("old town", "docks", "hillside", "campus", "station"), skew=1.6),
            "food": SlotProfile(91, used_count=25),
            "name": None,
            "phone": None,
            "pricerange": SlotProfile(PRICES, skew=0.9),
            **dict.fromkeys(["postcode", "signature", "description"]),
        },
        row_count=110,
        name_count=113,
        cluster_count=110,
        cluster_similarity=0.0,
        seed=4,
    ),
    "sfr": DomainProfile(
        entity="restaurant",
        slots={
            **dict.fromkeys(["name", "phone"]),
            "near": SlotProfile(9, missing_rate=0.6),
            **dict.fromkeys(["postcode", "addr"]),
            "area": SlotProfile(155, skew=0.8, used_count=70),
            "food": SlotProfile(59, skew=0.85, missing_rate=0.08),
            "pricerange": SlotProfile(PRICES, skew=0.7),
            "goodformeal": SlotProfile(("evening", "midday", "sunrise", "late night"), skew=3.2),
            "allowedforkids": SlotProfile(NO_YES, skew=0.6, missing_rate=0.04),
            "price": SlotProfile(
                tuple(f"{n} coins" for n in range(5, 101)), is_system_requestable=False
            ),
        },
        row_count=271,
        name_count=242,
        varying_slot="goodformeal",
        cluster_count=60,
        cluster_similarity=0.3,
        seed=5,
    ),
    "lap": DomainProfile(
        entity="laptop",
        slots={
            "name": None,
            "family": SlotProfile(("heron", "heron plus", "marten", "osprey"), skew=0.8),
            "utility": SlotProfile(
                ("office", "study", "travel", "films", "drawing", "games", "coding"), skew=1.2
            ),
            "pricerange": SlotProfile(PRICES, skew=0.7),
            "driverange": SlotProfile(("modest", "roomy", "vast"), skew=0.8),
            "weightrange": SlotProfile(("ordinary", "hefty", "featherweight"), skew=0.8),
            "batteryrating": SlotProfile(("short", "all day", "two days"), skew=0.3),
            "price": None,
            "platform": SlotProfile(
                ("lark 3", "lark 3 work", "lark 4", "lark 4 work", "wren"), skew=1.4
            ),
            "processorclass": SlotProfile(
                tuple(f"{make} {n}" for make in ("quartz", "flint") for n in (2, 4, 6, 8, 10)),
                skew=1.3,
            ),
            "processor": None,
            "sysmemory": SlotProfile(tuple(f"{2**n} gib" for n in range(2, 9)), skew=2.2),
            **dict.fromkeys(["drive", "graphadaptor", "display", "design", "battery"]),
            **dict.fromkeys(["weight", "dimension"]),
            "warranty": SlotProfile(("12 months", "24 months", "lifetime"), skew=2.0),
            "isforbusinesscomputing": SlotProfile(NO_YES, skew=0.45),
        },
        row_count=123,
        name_count=123,
        cluster_count=30,
        cluster_similarity=0.9,
        seed=8,
    ),
}


def generate_domain(name: str, profile: DomainProfile) -> Domain:
    """Generate a synthetic domain. The result is deterministic.

    Args:
        name: The domain's name, which appears in `Domain.source`.
        profile: The sizes, value distributions and seed.
    """
    rng = RandomState(profile.seed)
    distinct_count = min(profile.row_count, profile.name_count)
    clusters = np.sort(rng.randint(profile.cluster_count, size=distinct_count))
    values = {"name": _generate_names(profile.name_count, 2, rng)}
    columns = {}
    for slot, slot_profile in profile.slots.items():
        if slot_profile is None:
            cells = values.get(slot, [f"{slot} {n + 1}" for n in range(distinct_count)])
            columns[slot] = cells[:distinct_count]
            continue
        words = (
            _generate_names(slot_profile.values, 1, rng)
            if isinstance(slot_profile.values, int)
            else slot_profile.values
        )
        values[slot] = sorted(words)
        sample_cells = _build_cell_sampler(words, slot_profile, rng)
        uses_cluster_value = rng.random_sample(distinct_count) < profile.cluster_similarity
        columns[slot] = np.where(
            uses_cluster_value,
            sample_cells(profile.cluster_count)[clusters],
            sample_cells(distinct_count),
        ).tolist()

    for row in rng.permutation(distinct_count)[: profile.row_count - distinct_count]:
        for column in columns.values():
            column.append(column[row])
        varying_column = columns[profile.varying_slot]
        varying_column[-1] = next(
            cell for cell, _ in Counter(varying_column).most_common() if cell != varying_column[row]
        )

    return Domain(
        entity=profile.entity,
        columns=columns,
        values=values,
        search=sorted(
            slot
            for slot, slot_profile in profile.slots.items()
            if slot_profile and slot_profile.is_system_requestable
        ),
        source=f"generated stand-in ({name})",
    )


def _build_cell_sampler(
    words: Sequence[str], slot_profile: SlotProfile, rng: RandomState
) -> Callable[[int], np.ndarray]:
    """Return a function that samples a number of cells from `words` by `slot_profile`."""
    used_words = words[: slot_profile.used_count]
    weights = np.arange(1.0, len(used_words) + 1) ** -slot_profile.skew
    probabilities = [
        *(1 - slot_profile.missing_rate) * weights / weights.sum(),
        slot_profile.missing_rate,
    ]
    return lambda count: rng.choice([*used_words, NOT_AVAILABLE], size=count, p=probabilities)


def _generate_names(count: int, words_per_name: int, rng: RandomState) -> list[str]:
    """Return `count` distinct, pronounceable names of `words_per_name` words each."""

    def generate_word() -> str:
        syllables = rng.randint([14, 5, 6], size=(rng.randint(2, 4), 3))
        codas = ("", "", "", "n", "r", "l")
        return "".join("bdfgklmnprstvz"[a] + "aeiou"[b] + codas[c] for a, b, c in syllables)

    names: dict[str, None] = {}
    while len(names) < count:
        names[" ".join(generate_word() for _ in range(words_per_name))] = None
    return list(names)
