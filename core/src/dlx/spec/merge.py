"""Merging spec files and overrides into one table, recording the origin of each value."""

import copy
import functools
import operator
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from dlx.errors import InputError, Problem, SpecError, find_closest_match, format_value
from dlx.spec.shipped import find_shipped_spec, list_shipped_specs
from dlx.storage.files import read_toml_file

type Table = dict[str, Any]

MAX_FILE_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_TOP_LEVEL_KEYS = 10_000
_KEY_PART = re.compile(r"([^.[\]]+)|\[(\d+)\]")


@attrs.frozen
class RawSpec:
    """A merged spec that has not been validated."""

    source: Path | None = None
    table: Table = attrs.Factory(dict)
    # For each dotted key, the file that set it, or None for an override.
    origins: dict[str, Path | None] = attrs.Factory(dict)

    def merge_overrides(self, overrides: Mapping[str, Any], origin: Path | None = None) -> RawSpec:
        """Return a copy with other values merged in.

        Args:
            overrides: values by key, which may be dotted.
            origin: the file that sets them, which relative paths are resolved against.
        """
        if len(overrides) > MAX_TOP_LEVEL_KEYS:  # Merging takes quadratic time in this count.
            raise InputError(
                f"{origin or 'the spec'} has {len(overrides):,} top-level keys; the maximum is "
                f"{MAX_TOP_LEVEL_KEYS:,}. Give the path of a spec."
            )
        layer: Table = {}
        for key, value in overrides.items():
            for part in reversed(key.split(".")):
                value = {part: value}
            _validate_depth(value, origin)
            layer = _merge_values(layer, value)
        origins = self.origins | {key: origin for key, _ in flatten_mapping(layer)}
        return RawSpec(self.source, _merge_values(self.table, layer), origins)

    def get_origin(self, key: str) -> Path | None:
        """Return the file that set the dotted `key` or its list, or None for an override."""
        return self.origins.get(key.partition("[")[0], self.source)


def read_raw_spec(path: Path) -> RawSpec:
    """Read the spec file or shipped spec `path`, merged over the specs that it extends."""
    path = find_shipped_spec(path) or path
    chain = [(path, _read_spec_file(path))]
    while (parent := chain[-1][1].pop("extends", None)) is not None:
        parent_path = _resolve_parent(parent, [file for file, _ in chain])
        chain.append((parent_path, _read_spec_file(parent_path)))
    raw_spec = RawSpec(path)
    for file, table in reversed(chain):
        raw_spec = raw_spec.merge_overrides(table, file)
    return raw_spec


def parse_override(text: str) -> tuple[str, Any]:
    """Parse `KEY=VALUE`, where VALUE is TOML or else a bare string."""
    key, separator, value = (part.strip() for part in text.partition("="))
    if not (separator and all(key.split("."))):
        raise InputError(f'--set "{text}" is not KEY=VALUE. Write it like --set run.seed=1.')
    try:
        (parsed,) = tomllib.loads(f"value = {value}").values()
    except ValueError, RecursionError:
        return key, value
    return key, parsed


def flatten_mapping(mapping: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each leaf of the nested `mapping` with its dotted key, which starts with `prefix`."""
    for key, value in mapping.items():
        if isinstance(value, Mapping):
            yield from flatten_mapping(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def replace_values(table: Table, values: Mapping[str, Any]) -> Table:
    """Return `table` with `values` set at dotted keys, such as `observers[0].file`, as a copy."""
    table = copy.deepcopy(table)
    for key, value in values.items():
        *parents, name = (int(index) if index else part for part, index in _KEY_PART.findall(key))
        functools.reduce(operator.getitem, parents, table)[name] = value  # type: ignore[index, arg-type]
    return table


def format_diff(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """Return one line per dotted key whose value differs between `old` and `new`."""
    old, new = dict(flatten_mapping(old)), dict(flatten_mapping(new))
    return "\n".join(
        f"  {key}: was {format_value(old.get(key))}, is now {format_value(new.get(key))}"
        for key in old | new
        if old.get(key) != new.get(key)
    )


def _merge_values(base: Any, layer: Any) -> Any:
    if isinstance(base, str) and isinstance(layer, Mapping):
        base = {"use": base}  # A bare component name is short for this table.
    if not (isinstance(base, Mapping) and isinstance(layer, Mapping)):
        return layer
    if "use" in base and "use" in layer and str(base["use"]).lower() != str(layer["use"]).lower():
        return layer  # The old component's options do not apply to the new one.
    return {**base, **{key: _merge_values(base.get(key), value) for key, value in layer.items()}}


def _validate_depth(value: Any, origin: Path | None, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        source = origin or "an override"
        raise InputError(f"{source} is nested more than {MAX_DEPTH} deep. Flatten it.")
    if isinstance(value, Mapping | list):
        for child in value.values() if isinstance(value, Mapping) else value:
            _validate_depth(child, origin, depth + 1)


def _read_spec_file(path: Path) -> Table:
    try:
        byte_count = path.stat().st_size
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. {_suggest_file(path)}") from error
    if byte_count > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES:,} bytes, so it is not a spec.")
    return read_toml_file(path)


def _resolve_parent(parent: object, chain: list[Path]) -> Path:
    if not isinstance(parent, str):
        message = f'must be one file name, such as "rainbow_lap.toml", got {format_value(parent)}.'
    elif not (path := find_shipped_spec(Path(parent)) or chain[-1].parent / parent).is_file():
        message = f"there is no file {path}. {_suggest_file(path)}"
    elif any(path.samefile(file) for file in chain):
        message = f"is a cycle: {' -> '.join(map(str, [*chain, path]))}. Remove one link."
    else:
        return path
    raise SpecError(str(chain[-1]), [Problem("extends", message)])


def _suggest_file(path: Path) -> str:
    if not path.suffix and (name := find_closest_match(path.name, list_shipped_specs())):
        return f'Did you mean the shipped spec "{name}"?'
    sibling_names = [file.name for file in path.parent.glob("*.toml") if file != path]
    closest = find_closest_match(path.name, sibling_names)
    return f'Did you mean "{path.parent / closest}"?' if closest else "Give the path of a spec."
