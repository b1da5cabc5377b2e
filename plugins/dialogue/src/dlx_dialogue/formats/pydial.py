"""Reader for PyDial's domain files: the ontology `<name>-rules.json` and `<name>-dbase.db`."""

import contextlib
import json
import sqlite3
from pathlib import Path
from typing import Any

import dlx
from dlx_dialogue.domain import MAX_INDEX_BITS, MAX_ROWS, MAX_SLOTS, Domain
from dlx_dialogue.formats.normalization import NOT_AVAILABLE

RULES_SUFFIX = "-rules.json"
PYDIAL_FILE_STEMS = {"cr": "CamRestaurants", "sfr": "SFRestaurants", "lap": "Laptops11"}
"""The file name stem of each benchmark domain."""

_REQUIRED_KEYS = {
    "type": (str, "a string"),
    "informable": (dict, "an object"),
    "requestable": (list, "an array"),
    "system_requestable": (list, "an array"),
}


def find_pydial_rules(directory: Path, domain_name: str) -> Path:
    """Return the path of a benchmark domain's rules file.

    Args:
        directory: a PyDial checkout or its ontologies directory.
        domain_name: a key of `PYDIAL_FILE_STEMS`.

    Raises:
        dlx.InputError: `directory` does not contain the file.
    """
    file_name = PYDIAL_FILE_STEMS[domain_name] + RULES_SUFFIX
    for subdirectory in ("", "ontologies", "ontology/ontologies", "domains"):
        if (path := directory / subdirectory / file_name).is_file():
            return path
    raise dlx.InputError(
        f"there is no {file_name} in {directory}. "
        "Give a PyDial checkout or its ontology/ontologies directory."
    )


def read_pydial_domain(rules_file: Path) -> Domain:
    """Read a PyDial domain.

    Args:
        rules_file: the `<name>-rules.json` file. `<name>-dbase.db` must be in the same directory.

    Raises:
        dlx.InputError: a file is missing or invalid.
    """
    if not rules_file.name.endswith(RULES_SUFFIX):
        raise dlx.InputError(
            f"{rules_file} is not a domain. Give a file named *{RULES_SUFFIX}, "
            "or a directory created by dlx domain new."
        )
    stem = rules_file.name.removesuffix(RULES_SUFFIX)
    rules = _read_rules(rules_file)
    columns = _read_columns(rules_file.with_name(f"{stem}-dbase.db"), stem, rules["requestable"])
    values = {slot: [*map(_normalize_cell, cells)] for slot, cells in rules["informable"].items()}
    values["name"] += columns["name"]  # A user can repeat any name that the system offers.
    values = {slot: list(dict.fromkeys(slot_values)) for slot, slot_values in values.items()}
    search_slots = sorted(set(rules["system_requestable"]))
    index_bits = len(columns["name"]) * sum(len(values[slot]) for slot in search_slots)
    if index_bits > MAX_INDEX_BITS:
        raise dlx.InputError(
            f"{rules_file}: rows times search values is {index_bits:,}, over the limit of "
            f'{MAX_INDEX_BITS:,}. Remove the slot with the most values from "system_requestable".'
        )
    return Domain(
        entity=rules["type"],
        columns=columns,
        values=values,
        search=search_slots,
        source=f"real PyDial files ({stem})",
    )


def _read_rules(path: Path) -> dict[str, Any]:
    try:
        rules = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise dlx.InputError(f"cannot read {path} as JSON: {error}. Correct the file.") from error
    if message := _find_rules_error(rules):
        raise dlx.InputError(f"{path}: {message}. Correct the file.")
    return dict(rules)


def _find_rules_error(rules: Any) -> str | None:
    """Return the first validation error of the parsed JSON `rules`, or None."""
    for key, (expected_type, type_name) in _REQUIRED_KEYS.items():
        if not (isinstance(rules, dict) and isinstance(rules.get(key), expected_type)):
            return f'"{key}" is required and must be {type_name}'
    informable, requestable = rules["informable"], rules["requestable"]
    search_slots = rules["system_requestable"]
    for key in ("requestable", "system_requestable"):
        if invalid := [slot for slot in rules[key] if not isinstance(slot, str)]:
            return f'"{key}" must contain only slot names, got {invalid[0]!r}'
    for slot in ["name", *search_slots, *informable]:
        if not (isinstance(informable.get(slot), list) and informable[slot]):
            return f'"informable" must list values for "{slot}"'
        if slot not in requestable:
            return f'"requestable" must include "{slot}"'
    if len(requestable) > MAX_SLOTS:
        return f'"requestable" may have at most {MAX_SLOTS} slots, got {len(requestable)}'
    if "name" in search_slots:
        return '"system_requestable" must not include "name"'
    if (slot_count := len(set(search_slots))) < 3:  # A benchmark goal has three constraints.
        return f'"system_requestable" must have at least 3 distinct slots, got {slot_count}'
    return None


def _read_columns(path: Path, table_name: str, slots: list[str]) -> dict[str, list[str]]:
    """Read the columns `slots` from the database's only table, or else from `table_name`."""
    if not path.is_file():
        raise dlx.InputError(f"there is no file {path}. Put it in the rules file's directory.")
    try:
        uri = f"{path.resolve().as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
            tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            names = [name for (name,) in tables]
            escaped_name = (names[0] if len(names) == 1 else table_name).replace('"', '""')
            cursor = database.execute(f'SELECT * FROM "{escaped_name}" ORDER BY rowid')
            header = [column[0].lower() for column in cursor.description]
            rows = cursor.fetchmany(MAX_ROWS + 1)
    except sqlite3.Error as error:
        raise dlx.InputError(f"cannot read {path}: {error}. Get an intact copy.") from error
    if missing := [slot for slot in slots if slot.lower() not in header]:
        raise dlx.InputError(f'{path} has no column "{missing[0]}". Add it, or remove the slot.')
    if not 0 < len(rows) <= MAX_ROWS:
        raise dlx.InputError(f"{path} must have from 1 to {MAX_ROWS:,} rows.")
    indices = {slot: header.index(slot.lower()) for slot in slots}
    return {slot: [_normalize_cell(row[index]) for row in rows] for slot, index in indices.items()}


def _normalize_cell(cell: object) -> str:
    """Convert `cell` to lower-case text, since PyDial compares values case-insensitively."""
    return NOT_AVAILABLE if cell is None else str(cell).strip().lower()
