"""Reader for JSON and JSON Lines. Numbers keep their source text."""

import collections
import functools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import dlx
from dlx_catalogue import limits
from dlx_catalogue.layout import Row
from dlx_catalogue.options import ReaderOptions
from dlx_catalogue.table import (
    Table,
    build_table,
    deduplicate_column_names,
    format_cell,
    normalize_column_name,
    parse_column_names,
    select_table,
    validate_table_size,
)

_NON_WHITESPACE = re.compile(r"\S")
_CODE_FENCE = re.compile(r"^(?:```+|~~~+)\w*[ \t\r]*$", re.MULTILINE)  # never within a JSON string


def read_json(text: str, options: ReaderOptions, *, is_json_lines: bool) -> Table:
    """Parse records, which are either all objects or all arrays.

    Args:
        text: one JSON document that contains the records, or one document per record.
        options: `table` selects among several arrays, and `header_row` applies to array records.
        is_json_lines: whether even a single document is one record.
    """
    text, fence_count = _CODE_FENCE.subn("", text)
    try:
        records = list(_iter_documents(text))
        if not is_json_lines and len(records) == 1 and isinstance(records[0], dict):
            records = _find_records(records[0], options.table)
        elif options.table is not None:
            raise dlx.InputError("it has no top-level key for --table. Remove the option.")
        elif not is_json_lines and len(records) == 1 and isinstance(records[0], list):
            records = records[0]
        table = _build_record_table(_unwrap_records(records), options)
    except json.JSONDecodeError as error:
        raise dlx.InputError(f"it is not JSON: {error}. Correct it, or give --format.") from error
    except RecursionError as error:
        raise dlx.InputError(
            f"its JSON is nested too deeply: the limit is {limits.MAX_JSON_DEPTH} levels in a "
            "record. Give a list of flatter objects."
        ) from error
    if fence_count:
        table.notes.append("Skipped as markup: a Markdown code fence.")
    return table


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object in which a repeated key is numbered, instead of replacing a value."""
    members = dict(pairs)
    if len(members) == len(pairs):
        return members
    keys, values = zip(*pairs, strict=True)
    return dict(zip(deduplicate_column_names(keys), values, strict=True))


def _iter_documents(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(
        parse_int=str,
        parse_float=str,
        parse_constant=lambda _: None,
        object_pairs_hook=_build_object,
    )
    offset = 0
    while match := _NON_WHITESPACE.search(text, offset):
        document, offset = decoder.raw_decode(text, match.start())
        yield document


def _are_all(values: object, value_type: type) -> bool:
    """Return whether `values` is a non-empty list of instances of `value_type`."""
    return (
        isinstance(values, list)
        and bool(values)
        and all(isinstance(value, value_type) for value in values)
    )


def _find_records(document: dict[str, Any], table_name: str | None) -> list[Any]:
    """Return the records of a nested array, a map of records or a map of columns."""
    members = list(document.values())
    arrays = {
        path: member
        for path, member in dlx.flatten_mapping(document)
        if isinstance(member, list) and member and isinstance(member[0], dict | list)
    }
    if table_name is not None:
        return arrays[select_table(list(arrays), table_name)]
    if _are_all(document.get("columns"), str) and _are_all(document.get("data"), list):
        return [document["columns"], *document["data"]]  # pandas' "split" layout
    has_objects = any(isinstance(array[0], dict) for array in arrays.values())
    if len(members) > 1 and _are_all(members, dict):
        has_same_keys = members[0].keys() == members[1].keys()
        if has_same_keys and "0" in members[0] and all(map(str.isdecimal, members[0])):
            return [  # pandas' default layout: {column: {row index: cell}}
                {name: cells.get(index) for name, cells in document.items()} for index in members[0]
            ]
        if has_same_keys or not has_objects:
            return [[key, record] for key, record in document.items()]
    is_column_map = _are_all(members, list) and len(set(map(len, members))) == 1
    if is_column_map and (len(arrays) < len(members) and not has_objects):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*members, strict=True)]
    names = [path for path, array in arrays.items() if isinstance(array[0], dict) == has_objects]
    return arrays[select_table(names, None)] if names else [document]


def _unwrap_records(records: list[Any]) -> list[Any]:
    """Convert `[key, {record}]` pairs, or pages of records, to a list of objects."""
    if not _are_all(records, list) or not any(isinstance(value, dict) for value in records[0]):
        return records
    if all(isinstance(value, dict) for page in records for value in page):
        return [record for page in records for record in page]
    keyed_records = []
    for number, values in enumerate(records, start=1):
        objects = [value for value in values if isinstance(value, dict)]
        if len(objects) != 1:
            raise dlx.InputError(
                f"record {number} has {len(objects)} objects. Give [key, {{...}}] for each row."
            )
        keyed_records.append(([value for value in values if value is not objects[0]], objects[0]))
    if all(key in record.values() for keys, record in keyed_records for key in keys):
        return [record for _, record in keyed_records]
    return [
        _build_object([*(("key", key) for key in keys), *record.items()])
        for keys, record in keyed_records
    ]


def _build_record_table(records: list[Any], options: ReaderOptions) -> Table:
    if _are_all(records, list):
        rows = (
            Row(number, [_format_json_value(value, depth=1) for value in record])
            for number, record in enumerate(records, start=1)
        )
        return build_table(rows, options.header_row)
    if options.header_row is not None:
        raise dlx.InputError(
            "--header-row applies to arrays, and its records are objects. Remove the option."
        )
    return build_table(_iter_object_rows(records, options.ignore), header_row=1)


def _iter_object_rows(records: list[Any], ignore: Sequence[str]) -> Iterator[Row]:
    """Yield a header with the union of the flattened keys of `records`, then a row per record.

    A field named in `ignore` is one empty column, whatever it contains.
    """
    ignored_names = parse_column_names(ignore)
    normalize_path = functools.cache(normalize_column_name)

    def iter_fields(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, str]]:
        for key, value in record.items():
            path = prefix + key
            if normalize_path(path) in ignored_names:
                yield path, ""
            elif isinstance(value, dict) and depth < limits.MAX_JSON_DEPTH:
                yield from iter_fields(value, f"{path}.", depth + 1)
            else:
                yield path, _format_json_value(value, depth)

    column_indices: dict[str, int] = {}
    header: list[str] = []
    indices_by_paths: dict[tuple[str, ...], list[int]] = {}  # Most records have the same keys.
    sparse_rows = []
    for number, record in enumerate(records, start=1):
        if not isinstance(record, dict | None):
            raise dlx.InputError(
                f"record {number} is not an object. Give one {{...}} for each row."
            )
        fields = list(iter_fields(record or {}, "", depth=1))
        paths = tuple(path for path, _ in fields)
        if paths not in indices_by_paths:
            names = deduplicate_column_names(map(normalize_path, paths))
            for name, path in zip(names, paths, strict=True):
                if name not in column_indices:
                    column_indices[name] = len(header)
                    header.append(path if normalize_path(path) == name else name)
            indices_by_paths[paths] = [column_indices[name] for name in names]
            _validate_column_count(column_indices, len(records))
        sparse_rows.append((indices_by_paths[paths], [text for _, text in fields]))
    yield Row(1, header)
    for number, (indices, texts) in enumerate(sparse_rows, start=2):
        cells = [""] * len(column_indices)
        for index, text in zip(indices, texts, strict=True):
            cells[index] = text
        yield Row(number, cells)


def _validate_column_count(column_indices: dict[str, int], record_count: int) -> None:
    """Reject too many columns, naming the top-level field that has most of them."""
    if len(column_indices) > limits.MAX_COLUMNS:
        fields = collections.Counter(name.partition(".")[0] for name in column_indices)
        [(field, count)] = fields.most_common(1)
        suggestion = "Give records that share their keys."
        if 2 * count > len(column_indices):
            suggestion = f'Most are under "{field}". Exclude it with --ignore.'
        raise dlx.InputError(
            f"its keys make over {limits.MAX_COLUMNS:,} columns, which is the limit. {suggestion}"
        )
    validate_table_size(record_count, len(column_indices))


def _format_json_value(value: Any, depth: int) -> str:
    """Format `value`, at `depth` in its record, as one cell that joins its members."""
    if not isinstance(value, list | dict):
        return format_cell(value)
    if depth >= limits.MAX_JSON_DEPTH:
        raise RecursionError
    if isinstance(value, list):
        return ", ".join(filter(None, (_format_json_value(member, depth + 1) for member in value)))
    return " ".join(
        f"{key}: {_format_json_value(member, depth + 1)}" for key, member in value.items()
    )
