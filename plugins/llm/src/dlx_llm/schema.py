"""The JSON schema of a completion, in the subset that strict structured output accepts."""

from collections.abc import Iterable, Sequence
from typing import Any

from dlx_dialogue import ColumnType, Reference
from dlx_llm.columns import ColumnSummary

type Schema = dict[str, Any]

MAX_ARRAY_LENGTH = 8
MAX_STRING_LENGTH = 100
MAX_COUNT = 10

ACT_TYPES_BY_INTENT = {
    "search": "inform",
    "question": "request",
    "check": "confirm",
    "compare": "inform",
    "alternative": "reqalts",
    "indifferent": "inform",
    "yes": "affirm",
    "no": "negate",
    "thanks": "thankyou",
    "other": "null",
} | {intent: intent for intent in ("hello", "bye", "help", "repeat", "restart")}

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
REFERENCES = {word: Reference("ordinal", i) for i, word in enumerate(_ORDINALS.split())} | {
    "previous": Reference("previous"),
    "last": Reference("last"),
    "current": Reference("current"),
    "all": Reference("all"),
}

_STRING = {"type": "string", "minLength": 1, "maxLength": MAX_STRING_LENGTH}
_SCALARS: dict[ColumnType, Schema] = {
    ColumnType.NUMBER: {"type": "number"},
    ColumnType.TIME: {"type": "string", "pattern": "^([01][0-9]|2[0-3]):[0-5][0-9]$"},
    ColumnType.DATE: {"type": "string", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"},
}


def build_schema(summaries: Sequence[ColumnSummary]) -> Schema:
    """Return the schema of one user act.

    Args:
        summaries: the domain's columns.
    """
    slot = _build_enum(summary.column.name for summary in summaries)
    sort_key = _build_object(
        column=slot, order=_build_enum(["ascending", "descending"]), relative={"type": "boolean"}
    )
    return _build_object(
        intent=_build_enum(ACT_TYPES_BY_INTENT),
        constraints=_build_array({"anyOf": [*map(_build_constraint, summaries)]}),
        requested=_build_array(slot),
        removed=_build_array(slot),
        sort=_build_array(sort_key),
        count={"type": "integer", "minimum": 0, "maximum": MAX_COUNT},
        references=_build_array(_build_enum(REFERENCES)),
        unapplied=_build_array(_STRING),
    )


def _build_constraint(summary: ColumnSummary) -> Schema:
    column, operators = summary.column, ["=", "!="]
    if column.type is ColumnType.SET:
        operators.append("all")
    elif column.is_ordered and column.type is not ColumnType.BOOLEAN:
        operators += ["<", "<=", ">", ">="]
    value = _build_enum(summary.enum) if summary.enum else _SCALARS.get(column.type, _STRING)
    return _build_object(
        column=_build_enum([column.name]),
        operator=_build_enum(operators),
        values=_build_array(value) | {"minItems": 1},
    )


def _build_enum(values: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(values)}


def _build_array(element: Schema) -> Schema:
    return {"type": "array", "items": element, "maxItems": MAX_ARRAY_LENGTH}


def _build_object(**properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
