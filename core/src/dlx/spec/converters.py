"""Strict conversion of scalar and list option values from TOML and back."""

import math
import os
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import cattrs

from dlx.errors import format_suggestion, format_value


class ConversionError(ValueError):
    """A value has the wrong type. The message states the expected type and the actual value."""


def structure_value(value: Any, annotation: Any) -> Any:
    """Return `value` as the type `annotation`, with no coercion that could hide a mistake."""
    try:
        return _converter.structure(value, annotation)
    except ConversionError:
        raise
    except (ValueError, TypeError, AttributeError) as error:
        message = f"must be of type {annotation}, got {format_value(value)}."
        raise ConversionError(message) from error


def unstructure_value(value: Any) -> Any:
    """Return an option's `value` as a TOML value."""
    return _converter.unstructure(value)


def get_builtin_names(annotation: Any) -> tuple[str, ...]:
    """Return the literals of an `annotation` of the form `Literal[...] | Path`, or else ()."""
    members = typing.get_args(annotation)
    literals = [member for member in members if _is_literal(member)]
    return typing.get_args(literals[0]) if literals and Path in members else ()


def _require(condition: bool, expected: str, value: Any) -> None:
    if not condition:
        raise ConversionError(f"must be {expected}, got {format_value(value)}.")


def _make_exact_type_hook(expected_type: type, expected: str) -> Callable[[Any, Any], Any]:
    def check_type(value: Any, _: Any) -> Any:
        _require(type(value) is expected_type, expected, value)
        return value

    return check_type


def _structure_integer(value: Any, _: Any) -> int:
    _require(hasattr(value, "__index__") and not isinstance(value, bool), "an integer", value)
    _require(abs(value) < 2**63, "an integer that fits 64 bits", value)
    return int(value)


def _structure_float(value: Any, _: Any) -> float:
    _require(isinstance(value, int | float) and not isinstance(value, bool), "a number", value)
    _require(abs(value) < 1e300 and math.isfinite(value), "a finite number", value)
    return float(value)


def _structure_path(value: Any, _: Any) -> Path:
    _require(isinstance(value, str | os.PathLike) and value != "", "a path in quotes", value)
    return Path(os.path.expanduser(value))  # noqa: PTH111 (Path's own raises on an unknown user)


def _structure_tuple(value: Any, annotation: Any) -> tuple[Any, ...]:
    _require(isinstance(value, list | tuple), "a list in square brackets", value)
    return tuple(structure_value(element, typing.get_args(annotation)[0]) for element in value)


def _structure_literal(value: Any, annotation: Any) -> Any:
    choices = typing.get_args(annotation)
    for choice in choices:
        if type(choice) is type(value) and str(choice).lower() == str(value).lower():
            return choice
    suggestion = format_suggestion(str(value), (format_value(c).strip('"') for c in choices))
    raise ConversionError(f"cannot be {format_value(value)}. {suggestion}")


def _structure_name_or_path(value: Any, annotation: Any) -> str | Path:
    if isinstance(value, str) and value.lower() in get_builtin_names(annotation):
        return value.lower()
    return _structure_path(value, Path)


def _is_literal(annotation: object) -> bool:
    return typing.get_origin(annotation) is Literal


_converter = cattrs.Converter(
    detailed_validation=False, unstruct_collection_overrides={tuple: list}
)
_converter.register_structure_hook(int, _structure_integer)
_converter.register_structure_hook(bool, _make_exact_type_hook(bool, "true or false"))
_converter.register_structure_hook(str, _make_exact_type_hook(str, "a string in quotes"))
_converter.register_structure_hook(float, _structure_float)
_converter.register_structure_hook(Path, _structure_path)
_converter.register_structure_hook_func(
    lambda annotation: typing.get_args(annotation)[1:] == (...,), _structure_tuple
)
_converter.register_structure_hook_func(_is_literal, _structure_literal)
_converter.register_structure_hook_func(
    lambda annotation: bool(get_builtin_names(annotation)), _structure_name_or_path
)
