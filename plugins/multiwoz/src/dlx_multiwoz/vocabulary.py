"""The mapping between the strings of a dataset and the integers of the compiled rules."""

import itertools
from typing import Any

import dlx
from dlx_multiwoz.dataset import Dataset
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.items import unpack_item


class Vocabulary:
    """The ids of the fixed values, of all values of `dataset`, and of their lower-case forms."""

    def __init__(self, dataset: Dataset) -> None:
        values = dict.fromkeys(o.FIXED_VALUES)
        for domain, rows in itertools.chain(
            dataset.tables.items(), dataset.evaluator_tables.items()
        ):
            for slot in o.TABLE_COLUMNS[domain]:
                values |= dict.fromkeys(row.get(slot, "") for row in rows)
        for statistics in dataset.statistics.values():
            values |= dict.fromkeys(itertools.chain.from_iterable(statistics.values.values()))
        self.values = list(values | dict.fromkeys(map(str.lower, values)))
        self.ids = {value: index for index, value in enumerate(self.values)}
        validate_size(dataset, "distinct values", len(self.values), o.MAX_VALUES)

    def decode_value(self, value: int) -> str:
        if value >= o.FIRST_TAXI_PHONE:
            return f"{value - o.FIRST_TAXI_PHONE:0{o.PHONE_DIGIT_COUNT}}"
        return self.values[value]

    def decode_items(self, items: Any, no_slot: str = "") -> list[list[str]]:
        """Return each of `items` as `[intent, domain, slot, value]` (1.1).

        Args:
            items: An `Items` or `ShortList` record.
            no_slot: The spelling of an absent slot: "" for the user, and "none" for the system.
        """
        fields = map(unpack_item, items["entries"][: items["count"]].tolist())
        return [
            [
                o.INTENTS[intent],
                o.DOMAINS[domain],
                o.SLOTS[slot] if slot else no_slot,
                self.decode_value(value),
            ]
            for intent, domain, slot, value in fields
        ]

    def decode_goal(self, goal: Any) -> list[dict[str, Any]]:
        """Return the sub-goals of the `Goal` record `goal`, with the keys of 3.1."""
        return [self._decode_subgoal(subgoal) for subgoal in goal.subgoals[: goal.count]]

    def _decode_subgoal(self, subgoal: Any) -> dict[str, Any]:
        def list_slots(slots: Any) -> list[str]:
            return [o.SLOTS[slot] for slot in slots["entries"][: slots["count"]]]

        value_ids = zip(o.SLOTS, subgoal.slot_values["values"].tolist(), strict=True)
        constraints = {slot: self.values[value] for slot, value in value_ids if value}
        booking = {slot: constraints.pop(slot) for slot in list_slots(subgoal.booking_slots)}
        first_try = None
        if slot := subgoal.first_try_slot:
            first_try = constraints | {o.SLOTS[slot]: self.values[subgoal.first_try_value]}
        return {
            "domain": o.DOMAINS[subgoal.domain],
            "constraints": constraints,
            "first_try": first_try,
            "requests": list_slots(subgoal.requests),
            "booking": booking or None,
        }


def validate_size(dataset: Dataset, quantity: str, size: int, limit: int) -> None:
    """Raise `dlx.InputError` if `size`, the number of `quantity` in `dataset`, exceeds `limit`."""
    if size > limit:
        raise dlx.InputError(
            f"the data ({dataset.source}) needs at least {size:,} {quantity}, and the limit is "
            f"{limit:,}. Use fewer rows or values."
        )
