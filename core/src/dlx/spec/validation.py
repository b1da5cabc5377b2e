"""Conversion of raw tables to options objects, collecting every validation error."""

import contextlib
import itertools
import types
import typing
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import attrs

from dlx.errors import InputError, Problem, SpecError, format_suggestion, format_value
from dlx.options import BoundsError, get_default
from dlx.registry import RegisteredComponent, Registry
from dlx.spec import converters
from dlx.spec.fields import resolve_fields
from dlx.spec.merge import RawSpec, Table
from dlx.spec.shipped import find_shipped_run
from dlx.spec.tables import unstructure_options
from dlx.storage.files import BACKSLASH_SUGGESTION
from dlx.storage.input_files import InputFile
from dlx.storage.manifest import RunManifest, is_stored_spec

INVALID: Any = object()
"""Replaces a value whose problem has been recorded."""


def structure_options[Result](
    cls: type[Result],
    table: Mapping[str, Any] | RawSpec,
    source: Path | None = None,
    *,
    key: str = "",
    plugins: Iterable[object] = (),
) -> Result:
    """Validate a TOML table against an attrs class, as a spec's tables are validated.

    Args:
        cls: an attrs class. Its fields may have any option type, `dict[str, X]`, `Any`, another
            attrs class, or a union of these. A field's validator may raise ValueError.
        table: the values. Keys of a plain mapping are not split at dots.
        source: the file of a plain mapping, for messages and relative paths.
        key: a top-level key of `table`, to validate only that sub-table.
        plugins: as for `load_spec`.

    Raises:
        SpecError: with every problem of the table.
    """
    raw_spec = table if isinstance(table, RawSpec) else RawSpec(source, dict(table))
    validator = Validator(raw_spec, Registry(plugins))
    values = raw_spec.table.get(key, {}) if key else raw_spec.table
    options: Result = validator.structure_table(cls, values, key, f"[{key}]" if key else "it")
    validator.run_checks({})
    validator.raise_problems()
    return options


class Validator:
    """Structures one raw spec. It continues after a problem, so that all are reported at once."""

    def __init__(
        self, raw_spec: RawSpec, registry: Registry, run_directories: Sequence[Path] = ()
    ) -> None:
        self.raw_spec = raw_spec
        self.registry = registry
        self.inputs: dict[str, InputFile] = {}  # by dotted key
        self.components: dict[str, RegisteredComponent] = {}  # by dotted key
        self.unresolved_kinds: set[str] = set()  # whose component is missing or misspelt
        self._run_directories = run_directories
        self._valid_options: dict[str, Any] = {}  # by dotted key
        self._problems: list[Problem] = []

    def structure_fields(
        self,
        cls: type,
        table: Mapping[str, Any],
        prefix: str,
        owner: str,
        names: Collection[str] | None = None,
    ) -> Table:
        """Return the value, or INVALID, of each field of `cls`, or only of those in `names`."""
        fields = resolve_fields(cls)
        known_names = [field.name for field in fields]
        for key in table:
            if key not in known_names:
                suggestion = format_suggestion(key, known_names)
                self.add_problem(prefix + key, f"{owner} has no such option. {suggestion}")
        self._reject_excluded_options(cls, table, prefix)
        fields = tuple(field for field in fields if names is None or field.name in names)
        values: Table = {}
        for field in fields:
            base = values.get(field.metadata.get("base", ""))
            values[field.name] = self._structure_field(field, table, prefix + field.name, base)
        # attrs would stop at the first validator that fails, so each is called separately.
        siblings = types.SimpleNamespace(**values)
        for field in fields:
            if field.validator and field.name in table and values[field.name] is not INVALID:
                try:
                    field.validator(siblings, field, values[field.name])
                except (ValueError, TypeError) as error:
                    reason = str(error.args[1 if isinstance(error, BoundsError) else 0])
                    message = reason if reason.endswith((".", "?")) else f"{reason}."
                    values[field.name] = self.add_problem(prefix + field.name, message, field)
        return values

    def structure_table(self, cls: type, table: Any, key: str, owner: str) -> Any:
        """Return an instance of `cls`, or INVALID."""
        if not isinstance(table, Mapping):
            return self._reject_non_table(table, key)
        values = self.structure_fields(cls, table, f"{key}." if key else "", owner)
        if any(value is INVALID for value in values.values()):
            return INVALID
        try:
            self._valid_options[key] = cls(**values)
        except ValueError as error:
            return self.add_problem(key, str(error))
        return self._valid_options[key]

    def run_checks(self, sections: Table) -> None:
        """Call the `check` method of all valid options."""
        valid_sections = {key: value for key, value in sections.items() if value is not INVALID}
        for key, options in self._valid_options.items():
            for problem in options.check(valid_sections) if hasattr(options, "check") else ():
                self.add_problem(f"{key}.{problem.key}".strip("."), problem.message)

    def add_problem(self, key: str, message: str, field: attrs.Attribute[Any] | None = None) -> Any:
        """Record a problem, adding the origin of `key` and the default of `field`."""
        if field and get_default(field) not in (None, attrs.NOTHING, (), {}):
            message += f" Remove the key to use {format_value(get_default(field))}."
        if (origin := self.raw_spec.get_origin(key)) != self.raw_spec.source:
            message += f" (Set {f'in {origin}' if origin else 'by an override'}.)"
        self._problems.append(Problem(key, message))
        return INVALID

    def raise_problems(self) -> None:
        if self._problems:
            raise SpecError(str(self.raw_spec.source or "the spec"), self._problems)

    def _structure_field(
        self, field: attrs.Attribute[Any], table: Mapping[str, Any], key: str, base: Any
    ) -> Any:
        default, kind = get_default(field), field.metadata.get("kind")
        if table.get(field.name) is None:
            if default is attrs.NOTHING:
                return self._reject_missing(key, kind)
            if not (kind and default):
                return default
            if isinstance(default, tuple):
                tables = [unstructure_options(o, self.registry, is_component=True) for o in default]
                return self._structure_component_list(kind, tables, key, base)
        value = table.get(field.name, {})
        if kind and default is None and value is False:  # TOML has no null to remove it with.
            return None
        if kind and isinstance(default, tuple):
            return (
                INVALID
                if base is INVALID
                else self._structure_component_list(kind, value, key, base)
            )
        if kind:
            return self._structure_component(kind, value, key, default)
        return self._structure_value(value, field.type, key, field)

    def _structure_value(
        self, value: Any, annotation: Any, key: str, field: attrs.Attribute[Any] | None = None
    ) -> Any:
        annotation = _select_union_member(annotation, value)
        if isinstance(annotation, type) and attrs.has(annotation):
            return self.structure_table(annotation, value, key, f"[{key}]")
        if _is_mapping_type(annotation):
            if not isinstance(value, Mapping):
                return self._reject_non_table(value, key)
            item_type = typing.get_args(annotation)[1]
            items = {k: self._structure_value(v, item_type, f"{key}.{k}") for k, v in value.items()}
            return INVALID if any(item is INVALID for item in items.values()) else items
        try:
            value = converters.structure_value(value, annotation)
        except converters.ConversionError as error:
            return self.add_problem(key, str(error), field)
        if isinstance(value, Path) and annotation is not Any:
            return self._resolve_path(value, annotation, key, field and field.metadata.get("keep"))
        return value

    def _structure_component_list(self, kind: str, tables: Any, key: str, base: Any) -> Any:
        if not isinstance(tables, list):
            return self.add_problem(key, f'must be a list of tables: {key} = [{{ use = "..." }}].')
        components = tuple(
            self._structure_component(kind, table, f"{key}[{index}]", base)
            for index, table in enumerate(tables)
        )
        return INVALID if INVALID in components else components

    def _structure_component(self, kind: str, table: Any, key: str, default: Any) -> Any:
        if isinstance(table, str):
            table = {"use": table}
        if isinstance(table, Mapping) and "use" not in table and attrs.has(type(default)):
            table = {**unstructure_options(default, self.registry, is_component=True), **table}
        try:
            if not (isinstance(table, Mapping) and isinstance(table.get("use"), str)):
                raise InputError(f"must name a component in quotes. {self._format_choices(kind)}")
            component = self.components[key] = self.registry.find_component(kind, table["use"])
        except InputError as error:
            self.unresolved_kinds.add(kind)
            return self.add_problem(f"{key}.use", str(error))
        options = {name: value for name, value in table.items() if name != "use"}
        return self.structure_table(component.options, options, key, f'"{component.name}"')

    def _resolve_path(self, path: Path, annotation: Any, key: str, keep: Any) -> Any:
        """Resolve `path` against the file that set it, or the working directory for an override."""
        origin = self.raw_spec.get_origin(key)
        full_path = (origin.parent if origin else Path()) / path
        copies = self._find_copies(key, full_path) if keep else ()
        shipped_run = find_shipped_run(path) if keep is True else None
        for candidate in itertools.chain([full_path], copies, filter(None, [shipped_run])):
            with contextlib.suppress(OSError, ValueError):
                resolved_path = candidate.resolve(strict=True)
                if keep is True or (keep and resolved_path.is_dir()):
                    self.inputs[key] = InputFile(resolved_path, None if keep is True else keep)
                return resolved_path
        names = converters.get_builtin_names(annotation)
        suggestion = format_suggestion(str(path), names) if names else "Correct the path."
        if not str(path).isprintable():
            full_path, suggestion = Path(repr(str(full_path))), BACKSLASH_SUGGESTION
        return self.add_problem(key, f"there is no file or directory {full_path}. {suggestion}")

    def _find_copies(self, key: str, path: Path) -> Iterator[Path]:
        """Yield the runs' copies of an input that no longer exists at `path`."""
        for directory in self._run_directories:
            with contextlib.suppress(InputError, KeyError):
                copy_path = directory / RunManifest.read(directory).inputs[key].path
                if copy_path.name == path.name:
                    yield copy_path

    def _reject_excluded_options(self, cls: type, table: Mapping[str, Any], prefix: str) -> None:
        for field in attrs.fields(cls):
            other_name, key = field.metadata.get("excluded_by"), prefix + field.name
            if field.name in table and table.get(other_name or "") is not None:
                # A format-1 run stored the defaults of such options.
                origin = self.raw_spec.get_origin(key)
                if not (origin and is_stored_spec(origin)):
                    message = f"has no effect when {prefix}{other_name} is set. Remove one of them."
                    self.add_problem(key, message)

    def _reject_missing(self, key: str, kind: str | None) -> Any:
        if kind is None:
            return self.add_problem(key, "is missing. Give it a value.")
        self.unresolved_kinds.add(kind)
        choices = self._format_choices(kind)
        return self.add_problem(key, f'is missing. Add [{key}] with use = "...". {choices}')

    def _reject_non_table(self, value: Any, key: str) -> Any:
        return self.add_problem(key, f"must be a table, got {format_value(value)}. Write [{key}].")

    def _format_choices(self, kind: str) -> str:
        return format_suggestion("", (c.name for c in self.registry.list_components(kind)))


def _is_mapping_type(annotation: Any) -> bool:
    return typing.get_origin(annotation) in (dict, Mapping)


def _select_union_member(annotation: Any, value: Any) -> Any:
    """Return the member of a union that has the TOML type of `value`, or else its first member."""
    if isinstance(annotation, typing.TypeAliasType):
        return _select_union_member(annotation.__value__, value)
    if not isinstance(annotation, types.UnionType) or converters.get_builtin_names(annotation):
        return annotation

    def accepts_value(member: Any) -> bool:
        if typing.get_origin(member) is Literal:
            return any(type(choice) is type(value) for choice in typing.get_args(member))
        if _is_mapping_type(member) or attrs.has(member):
            return isinstance(value, Mapping)
        if typing.get_origin(member) is tuple:
            return isinstance(value, list | tuple)
        return member is type(value)

    members = [member for member in typing.get_args(annotation) if member is not types.NoneType]
    return _select_union_member(next(filter(accepts_value, members), members[0]), value)
