"""Text and JSON summaries of a domain."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from dlx_catalogue.table import format_count
from dlx_dialogue import NOT_AVAILABLE, ColumnType, Domain

MAX_EXAMPLES = 6
MAX_EXAMPLES_LENGTH = 55  # characters per column
MAX_NAME_WIDTH = 24


def build_json_summary(domain: Domain) -> dict[str, Any]:
    """Return the output of `dlx domain show --json` for `domain`."""
    return {
        "entity": domain.entity,
        "entities": domain.row_count,
        "name": domain.name,
        "slots": {slot: list(domain.values[slot]) for slot in domain.search},
        "details": _list_detail_slots(domain),
        "types": {slot: domain.get_column(slot).type for slot in domain.columns},
        "units": {slot: unit for slot in domain.columns if (unit := domain.get_column(slot).unit)},
        "data": domain.source,
        "hash": domain.compute_hash(),
    }


def format_summary(
    domain: Domain, reasons: Mapping[str, str] | None = None, notes: Sequence[str] = ()
) -> str:
    """Format the role, type and example values of each column.

    Args:
        domain: the domain to describe.
        reasons: by column name, the reason for its role. A column that is not in `domain` is
            listed as unused.
        notes: messages to list at the end, before those about ambiguous cells.
    """
    reasons = reasons or {}
    roles = {domain.name: "name"} | dict.fromkeys(domain.search, "search")
    roles |= dict.fromkeys(_list_detail_slots(domain), "detail")
    roles |= {column: "unused" for column in reasons if column not in roles}
    width = min(max(map(len, roles)), MAX_NAME_WIDTH)
    types = {slot: _format_type(domain, slot) for slot in domain.columns}
    type_width = max(map(len, types.values()))
    lines = [
        f"entity  {domain.entity}, {format_count(domain.row_count, 'row')}",
        f"data    {domain.source}, hash {domain.compute_hash()}",
        "",
    ]
    for column, role in roles.items():
        description = [reasons[column]] if column in reasons else []
        if role != "unused":
            description.append(_format_examples(domain, column))
        heading = f"{role:8}{column:{width}}  {types.get(column, ''):{type_width}}  "
        lines.append(heading + f"\n{'':{width + type_width + 12}}".join(description))
    columns = map(domain.get_column, domain.columns)
    warnings = [f'In the column "{each.name}", {each.warning}' for each in columns if each.warning]
    if notes or warnings:
        lines += ["", *(f"note    {note}" for note in [*notes, *warnings])]
    return "\n".join(lines)


def _format_type(domain: Domain, slot: str) -> str:
    column = domain.get_column(slot)
    if column.type is ColumnType.CATEGORY and column.is_ordered:
        return "category (ordered)"
    return f"{column.type} ({column.unit})" if column.unit else column.type


def _list_detail_slots(domain: Domain) -> list[str]:
    return [slot for slot in domain.columns if slot != domain.name and slot not in domain.search]


def _format_examples(domain: Domain, slot: str) -> str:
    column = domain.columns[slot]
    distinct_values = domain.values[slot] if slot in domain.search else dict.fromkeys(column)
    typed = domain.get_column(slot)
    if typed.type is ColumnType.SET or (typed.type is ColumnType.CATEGORY and typed.is_ordered):
        distinct_values = typed.values
    values = [value for value in distinct_values if value != NOT_AVAILABLE]
    examples = [
        textwrap.shorten(value, MAX_EXAMPLES_LENGTH, placeholder="...")
        for value in values[:MAX_EXAMPLES]
    ]
    while len(" | ".join(examples)) > MAX_EXAMPLES_LENGTH:
        examples.pop()
    text = " | ".join(examples)
    if len(values) > len(examples):
        text += f" and {len(values) - len(examples):,} more"
    if unknown_count := column.count(NOT_AVAILABLE):
        text += f" (unknown in {format_count(unknown_count, 'row')})"
    return text.strip()
