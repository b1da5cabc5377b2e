"""The reader of the tables and the goal model of a ConvLab-3 checkout."""

import collections
import contextlib
import io
import json
import math
import pickle
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import dlx
from dlx_multiwoz.dataset import Dataset, DomainStatistics, Row, Weights
from dlx_multiwoz.rules.ontology import MAX_ROWS, MAX_SUBGOALS, TABLE_COLUMNS, TRACKED_SLOTS

DATA_DIRECTORY = "data/multiwoz"
GOAL_MODEL_FILE = "goal/new_goal_model.pkl"
MAX_FILE_BYTES = 2**23
FILE_NAMES_BY_SLOT = {
    "price range": "pricerange",
    "leave at": "leaveAt",
    "arrive by": "arriveBy",
    "train id": "trainID",
}
SLOTS_BY_FILE_NAME = {name: slot for slot, name in FILE_NAMES_BY_SLOT.items()}
SLOTS_BY_FILE_NAME["car type"] = "type"  # a request of the taxi domain
REQUESTABLE_SLOTS = {**TABLE_COLUMNS, "taxi": ("type", "phone")}
MISSPELT_ATTRACTION_ROW = 67


def read_dataset(checkout: Path) -> Dataset:
    """Read the benchmark's data.

    Args:
        checkout: The root directory of ConvLab-3.

    Raises:
        dlx.InputError: A file is missing or invalid.
    """
    directory = checkout / DATA_DIRECTORY
    evaluator_view = {name: _read_table(directory, name) for name in TABLE_COLUMNS}
    attractions = list(evaluator_view["attraction"])
    for row in attractions[MISSPELT_ATTRACTION_ROW : MISSPELT_ATTRACTION_ROW + 1]:
        if row["type"] == "multiple sports":
            attractions[MISSPELT_ATTRACTION_ROW] = {**row, "type": "mutliple sports"}
    hospitals: list[Row] = [
        {**row, "address": "Hills Rd, Cambridge"} for row in evaluator_view["hospital"]
    ]
    with _open_file(directory / GOAL_MODEL_FILE) as file:
        model = _CounterUnpickler(file).load()
        return Dataset(
            source="real MultiWOZ files",
            tables=evaluator_view | {"attraction": attractions, "hospital": hospitals},
            evaluator_tables={name: evaluator_view[name] for name in ("attraction", "hospital")},
            domain_orders=_convert_domain_orders(model[2]),
            statistics={name: _convert_statistics(model, name) for name in REQUESTABLE_SLOTS},
        )


class _CounterUnpickler(pickle.Unpickler):
    """Permits no global but `collections.Counter`, so a file cannot execute code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) != ("collections", "Counter"):
            raise ValueError(f"it refers to {module}.{name}, and only Counter is permitted")
        return collections.Counter


@contextlib.contextmanager
def _open_file(path: Path) -> Iterator[io.BytesIO]:
    """Yield the content of `path`, and convert errors in parsing it to one InputError."""
    if not path.is_file():
        raise dlx.InputError(
            f"{path} is not a file. Give the root directory of a ConvLab-3 checkout, or remove "
            "simulator.data to use the generated stand-ins."
        )
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise ValueError(f"it has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}")
        yield io.BytesIO(path.read_bytes())
    except Exception as error:  # An unpickler can raise any exception.
        raise dlx.InputError(
            f"cannot read {path}: {_format_error(error)}. Restore it from ConvLab-3."
        ) from error


def _format_error(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it has no key {error}"
    if isinstance(error, TypeError | AttributeError | IndexError):
        return f"it does not have the expected structure ({error})"
    return str(error).removesuffix(".") or type(error).__name__


def _rename_slots[Value](mapping: Mapping[str, Value], prefix: str = "") -> dict[str, Value]:
    return {prefix + SLOTS_BY_FILE_NAME.get(key, key): value for key, value in mapping.items()}


def _read_table(directory: Path, domain: str) -> list[Row]:
    with _open_file(directory / f"db/{domain}_db.json") as file:
        document = json.load(file)
        if not isinstance(document, list) or not 0 < len(document) <= MAX_ROWS:
            raise ValueError(f"it must be a list of 1 to {MAX_ROWS:,} rows")
        rows: list[Row] = []
        for index, fields in enumerate(document):
            if not isinstance(fields, dict):
                raise ValueError(f"row {index} must be an object, got {dlx.format_value(fields)}")
            rows.append(row := _rename_slots(fields))
            for slot in TABLE_COLUMNS[domain]:
                key = FILE_NAMES_BY_SLOT.get(slot, slot)
                if slot not in row and slot != "phone":
                    raise ValueError(f'row {index} has no key "{key}"')
                if not isinstance(value := row.get(slot, ""), str):
                    raise ValueError(
                        f'"{key}" of row {index} must be a string, got {dlx.format_value(value)}'
                    )
        return rows


def _convert_domain_orders(weights: Weights[tuple[str, ...]]) -> Weights[tuple[str, ...]]:
    for order in weights:
        _validate_members("a list of domains", order, REQUESTABLE_SLOTS)
        is_taxi_misplaced = "taxi" in order[:2] and len(order) > 1
        if len(set(order)) < len(order) or len(order) > MAX_SUBGOALS or is_taxi_misplaced:
            raise ValueError(
                f"the list of domains {order} must have at most {MAX_SUBGOALS} different ones, "
                "with a taxi alone or third"
            )
    return _validate_weights("the lists of domains", {k: v for k, v in weights.items() if k})


def _convert_statistics(model: Any, domain: str) -> DomainStatistics:
    probabilities, distributions = model[0][domain], model[1][domain]
    values = _rename_slots(distributions.get("info", {}))
    values |= _rename_slots(distributions.get("book", {}), "book ")
    tracked_slots = TRACKED_SLOTS.get(domain, ())
    booking_slots = [slot for slot in tracked_slots if slot.startswith("book ")]
    if sorted(values) != sorted(tracked_slots):
        raise ValueError(f"{domain} must have values for {tracked_slots}, got {tuple(values)}")
    for slot, weights in values.items():
        if not all(isinstance(value, str) and value for value in weights):
            raise ValueError(f"the values of {domain} {slot} must be non-empty strings")
    slot_sets = {
        tuple(_rename_slots(dict.fromkeys(slots))): count
        for slots, count in model[5][domain]["info"].items()
    }
    for slots in slot_sets:
        _validate_members(f"a slot set of {domain}", slots, {*tracked_slots} - {*booking_slots})
    requests = _rename_slots(probabilities["reqt"])
    _validate_members(f"the requests of {domain}", requests, REQUESTABLE_SLOTS[domain])
    first_pass = _rename_slots(probabilities.get("book", {}), "book ")
    _validate_members(f"the booking of {domain}", first_pass, booking_slots)
    booking = _validate_probabilities(domain, {"booking": model[3][domain]})
    return DomainStatistics(
        slot_sets=_validate_weights(f"the slot sets of {domain}", slot_sets),
        values={slot: _validate_weights(f"{domain} {slot}", each) for slot, each in values.items()},
        request_probabilities=_validate_probabilities(domain, requests),
        booking_probability=booking["booking"],
        first_pass_probabilities=_validate_probabilities(domain, first_pass),
    )


def _validate_probabilities(domain: str, probabilities: Mapping[str, float]) -> dict[str, float]:
    for name, value in probabilities.items():
        if not 0 <= value <= 1:
            raise ValueError(f"the probability of {domain} {name} must be from 0 to 1, got {value}")
    return {name: float(value) for name, value in probabilities.items()}


def _validate_members(label: str, members: Collection[str], permitted: Collection[str]) -> None:
    for member in members:
        if member not in permitted:
            raise ValueError(f"{label} cannot contain {dlx.format_value(member)}")


def _validate_weights[Outcome](label: str, weights: Weights[Outcome]) -> Weights[Outcome]:
    converted = {outcome: float(weight) for outcome, weight in weights.items()}
    if not 0 < sum(converted.values()) < math.inf or min(converted.values()) < 0:
        raise ValueError(f"the weights of {label} must be non-negative, with a finite positive sum")
    return converted
