"""Resolved tables, as a run stores them, and canonical tables, as runs are compared."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from dlx.errors import InputError
from dlx.options import get_default, get_needs, get_provides
from dlx.registry import Registry
from dlx.spec.converters import get_builtin_names, unstructure_value
from dlx.spec.fields import accepts_path, resolve_fields
from dlx.spec.merge import Table, flatten_mapping

type PathIdentifier = Callable[[str, bool], str | None]
"""Maps a path option's dotted key, and whether it has `keep=True`, to its identity or None."""


def unstructure_options(options: Any, registry: Registry, *, is_component: bool = False) -> Table:
    """Return the table that yields `options`. A component's table starts with its `use`."""
    table: Table = {"use": registry.get_component_name(options)} if is_component else {}
    for field in attrs.fields(type(options)):
        if field.init and (value := getattr(options, field.name)) is not None:
            table[field.name] = _unstructure_field(value, field, registry)
    return _remove_excluded_options(type(options), table)


def canonicalize_table(
    cls: type,
    table: Mapping[str, Any],
    registry: Registry,
    identify_path: PathIdentifier,
    prefix: str = "",
) -> Table:
    """Return a resolved `table` in a form that is equal for equivalent options.

    Options that `cls` has gained since the table was stored get their defaults, options with no
    effect are removed, and paths are replaced by `identify_path`. Nothing is validated, so the
    files and plugins that the table names need not exist.
    """
    fields = {field.name: field for field in resolve_fields(cls)}
    canonical = dict(table)
    for name, field in fields.items():
        if name not in table and get_default(field) not in (None, attrs.NOTHING):
            canonical[name] = _unstructure_field(get_default(field), field, registry)
    canonical = _remove_excluded_options(cls, canonical)
    if hasattr(cls, "canonicalize_options"):
        canonical = cls.canonicalize_options(canonical)
    return {
        name: _canonicalize_value(value, fields[name], registry, identify_path, prefix + name)
        if name in fields
        else value
        for name, value in canonical.items()
    }


def remove_unused_replay(
    table: Table, versions: Mapping[str, str], registry: Registry
) -> tuple[Table, Mapping[str, str]]:
    """Remove a `[replay]` that nothing needs, as format 1 allowed, and the plugin only it uses.

    Args:
        table: a stored spec.
        versions: the versions of its plugins, by name.
        registry: the installed components.
    """
    with contextlib.suppress(InputError, KeyError):  # With an unknown component, keep it.
        kinds = ("replay", "policy", "selector")
        replay, *users = (registry.find_component(kind, table[kind]["use"]) for kind in kinds)
        needs = {need for user in users for need in get_needs(user.options)}
        has_nested = any(isinstance(value, Mapping) for value in table["policy"].values())
        if not has_nested and needs.isdisjoint({"replay", *get_provides(replay.options)}):
            table = {key: value for key, value in table.items() if key != "replay"}
            names = [value for key, value in flatten_mapping(table) if key.endswith(".use")]
            if all(c.plugin != replay.plugin for c in registry.components if c.name in names):
                versions = {k: v for k, v in versions.items() if k != replay.plugin.name}
    return table, versions


def _remove_excluded_options(cls: type, table: Table) -> Table:
    excluded = {f.name for f in attrs.fields(cls) if f.metadata.get("excluded_by") in table}
    return {name: value for name, value in table.items() if name not in excluded}


def _unstructure_field(value: Any, field: attrs.Attribute[Any], registry: Registry) -> Any:
    is_component = "kind" in field.metadata
    if is_component and isinstance(value, tuple):
        return [unstructure_options(element, registry, is_component=True) for element in value]
    if attrs.has(type(value)):
        return unstructure_options(value, registry, is_component=is_component)
    return unstructure_value(value)


def _canonicalize_value(
    value: Any,
    field: attrs.Attribute[Any],
    registry: Registry,
    identify_path: PathIdentifier,
    key: str,
) -> Any:
    if isinstance(value, list):
        return [
            _canonicalize_value(element, field, registry, identify_path, f"{key}[{index}]")
            for index, element in enumerate(value)
        ]
    if isinstance(value, Mapping):
        cls = field.type
        if "kind" in field.metadata:
            try:
                cls = registry.find_component(field.metadata["kind"], str(value.get("use"))).options
            except InputError:  # Of an unknown component, only the copied inputs are known.
                return {k: identify_path(f"{key}.{k}", True) or v for k, v in value.items()}
        if isinstance(cls, type) and attrs.has(cls):
            return canonicalize_table(cls, value, registry, identify_path, f"{key}.")
    elif accepts_path(field.type) and value not in get_builtin_names(field.type):
        return identify_path(key, field.metadata.get("keep") is True) or value
    return value
