"""Formatting of labels, counts and lists for tables, notes and error messages."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any


def format_label(value: Any) -> str:
    """Return `value` as one line of text, serialized as JSON unless it is a string.

    Control characters are backslash-escaped: they would corrupt a table or inject terminal codes.
    """
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    if text.isprintable():
        return text
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in ("Cc", "Cs") else character
        for character in text
    )


def format_option_value(value: Any) -> str:
    """Return the label of an option's `value`, with only the file name of each external path."""
    return format_label(_shorten_paths(value))


def _shorten_paths(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _shorten_paths(element) for key, element in value.items()}
    if isinstance(value, list):
        return list(map(_shorten_paths, value))
    # A Windows path accepts both separators, and the run may come from another system.
    if isinstance(value, str) and ((path := PureWindowsPath(value)).root or ".." in path.parts):
        return path.name
    return value


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, with a plural "s" unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(names: Sequence[str], max_count: int = 5) -> str:
    """Join the first `max_count` of `names` with semicolons, and count the remainder."""
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return "; ".join(map(format_label, names[:max_count])) + suffix
