"""Summaries of a domain's columns, whose total size does not depend on the number of rows."""

import itertools
import json
from typing import Any

import attrs
import numpy as np

from dlx_dialogue import SCALAR_TYPES, Column, ColumnType, Domain

# All columns share these equally. They are within OpenAI's limits on the enums of a schema.
MAX_VALUE_COUNT = 400
MAX_VALUE_CHARACTERS = 8000
EXAMPLE_COUNT = 3


@attrs.frozen
class ColumnSummary:
    """What the model is told about one column.

    Attributes:
        column: the column.
        description: the JSON object for the prompt.
        enum: all values, or nothing if they are scalars or exceed the column's share of the limits.
    """

    column: Column
    description: dict[str, Any]
    enum: tuple[str, ...] = ()


def summarize_columns(domain: Domain) -> list[ColumnSummary]:
    """Return the summary of each column in use.

    Args:
        domain: the domain.
    """
    return [_summarize_column(domain, slot) for slot in domain.columns]


def _summarize_column(domain: Domain, slot: str) -> ColumnSummary:
    column = domain.get_column(slot)
    description: dict[str, Any] = {"column": slot, "type": str(column.type)}
    if domain.labels.get(slot, slot) != slot.replace("_", " "):
        description["label"] = domain.labels.get(slot, slot)
    if column.unit:
        description["unit"] = column.unit
    if column.type in SCALAR_TYPES:
        numbers = column.numbers[~np.isnan(column.numbers)]
        bounds = (numbers.min(), numbers.max()) if numbers.size else ()
        return ColumnSummary(column, description | {"range": [*map(column.format_number, bounds)]})
    values = column.values[: MAX_VALUE_COUNT // len(domain.columns)]
    sizes = itertools.accumulate(len(json.dumps(value, ensure_ascii=False)) for value in values)
    values = values[: sum(size <= MAX_VALUE_CHARACTERS // len(domain.columns) for size in sizes)]
    # An enum of names would force a name that the table lacks onto another entity.
    if values != column.values or column.type is ColumnType.TEXT or slot == domain.name:
        return ColumnSummary(column, description | {"examples": values[:EXAMPLE_COUNT]})
    return ColumnSummary(column, description | {"values": values}, values)
