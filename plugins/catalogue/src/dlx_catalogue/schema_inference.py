"""Inference of each column's role. Explicit options take precedence over the heuristics."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import dlx
from dlx_catalogue.column_profile import (
    ColumnProfile,
    describe_ambiguous_number,
    infer_decimal_mark,
    simplify_number,
)
from dlx_catalogue.options import SchemaOptions
from dlx_catalogue.roles import EXCESS_ROLE, Profiles, Role, assign_roles
from dlx_catalogue.table import Table, format_count, normalize_column_name
from dlx_dialogue import (
    UNKNOWN_MARKERS,
    ColumnOptions,
    ColumnType,
    DomainConfig,
    normalize_text,
    parse_date,
    parse_time,
)

FILE_NAME_STOP_WORDS = {
    *("data", "table", "export", "sheet", "book", "list", "catalogue", "catalog", "copy", "final"),
    *("raw", "clean", "cleaned", "dataset", "database"),
}


class InferredSchema(NamedTuple):
    """The result of schema inference.

    Attributes:
        config: the content of `domain.toml`.
        columns: the content of `table.csv`, which excludes ignored columns.
        reasons: by column name, the reason for its role. Unused and ignored columns are included.
        notes: messages for the user about names, ambiguous numbers and unused columns.
    """

    config: DomainConfig
    columns: Mapping[str, Sequence[str]]
    reasons: Mapping[str, str]
    notes: Sequence[str]


def infer_schema(table: Table, options: SchemaOptions, file: Path) -> InferredSchema:
    """Assign a role to each column, and compute the bin edges of numeric search slots.

    Args:
        table: the parsed input.
        options: the user's explicit choices.
        file: the input file, whose name gives the default entity type and the source.
    """
    unknown_markers = (
        tuple(filter(None, map(normalize_text, options.unknown)))
        if options.unknown
        else UNKNOWN_MARKERS
    )
    types = dict(_parse_type_option(text, table.columns) for text in options.type)

    def build_profile(name: str, decimal_mark: str) -> ColumnProfile:
        column_options = ColumnOptions(
            type=ColumnType(types[name]) if name in types else None,
            decimal_mark=decimal_mark,
            date_order=options.date_order,
        )
        header = table.headers.get(name) or name
        return ColumnProfile(name, header, table.columns[name], unknown_markers, column_options)

    columns = {name: build_profile(name, options.decimal or ".") for name in table.columns}
    detected_mark = options.decimal or infer_decimal_mark(
        column for column in columns.values() if not column.is_entity_specific
    )
    if detected_mark == "," and not options.decimal:
        columns = {name: build_profile(name, ",") for name in table.columns}
    explicit_edges = dict(_parse_range_option(text, columns) for text in options.range)
    roles = assign_roles(_parse_role_options(options, explicit_edges, columns), columns, options)
    ambiguities = {
        name: message
        for name, column in columns.items()
        if not detected_mark and roles[name].kind in ("binned", "search", "detail")
        if (message := describe_ambiguous_number(column))
    }
    for name, message in ambiguities.items():
        if roles[name].kind == "binned" and not explicit_edges.get(name):
            raise dlx.InputError(message)

    def list_columns(*kinds: str) -> tuple[str, ...]:
        return tuple(name for name in columns if roles[name].kind in kinds)

    used_names = list_columns("search", "binned", "detail")
    config = DomainConfig(
        entity=normalize_text(options.entity or "") or _infer_entity_type(file),
        source=normalize_text(file.name) or "a table",
        name=next(iter(list_columns("name", "name and search")), None),
        search=list_columns("search", "binned", "name and search"),
        details=list_columns("detail"),
        unknown=unknown_markers,
        decimal=detected_mark or ".",
        date_order=options.date_order,
        types={name: types[name] for name in types if roles[name].kind != "ignore"},
        units={
            name: unit
            for name in used_names
            if columns[name].typed.type is ColumnType.NUMBER
            if (unit := table.units.get(name, "").strip("()[] -"))
        },
        labels={
            name: " ".join(columns[name].name_words)
            for name in used_names
            if name.isalpha() and len(columns[name].name_words) > 1  # The header is in camel case.
        },
        ranges={
            name: tuple(explicit_edges.get(name) or _infer_bin_edges(columns[name]))
            for name in list_columns("binned")
        },
    )
    notes = [*_format_name_notes(config.name, table), *ambiguities.values()]
    if excess_count := sum(role == EXCESS_ROLE for role in roles.values()):
        count = format_count(excess_count, "column")
        notes.append(f"Left {count} unused, since {EXCESS_ROLE.reason}. See --ignore.")
    return InferredSchema(
        config,
        {name: cells for name, cells in table.columns.items() if roles[name].kind != "ignore"},
        {name: roles[name].reason for name in columns},
        notes,
    )


def _resolve_column_name(text: str, flag: str, columns: Collection[str]) -> str:
    name = normalize_column_name(text)
    if name not in columns:
        suggestion = dlx.format_suggestion(text, columns)
        raise dlx.InputError(f'{flag}: there is no column "{text}". {suggestion}')
    return name


def _parse_type_option(text: str, columns: Collection[str]) -> tuple[str, Any]:
    """Parse `COLUMN=TYPE` into the column name and the type name."""
    column_text, _, type_name = text.rpartition("=")
    if not column_text or type_name not in ColumnType:
        raise dlx.InputError(
            f'--type: "{text}" is not COLUMN=TYPE. The types are {", ".join(ColumnType)}.'
        )
    return _resolve_column_name(column_text, "--type", columns), type_name


def _parse_range_option(text: str, columns: Profiles) -> tuple[str, Sequence[float | str]]:
    """Parse `COLUMN` or `COLUMN=EDGES` into the column name and the sorted bin edges."""
    if normalize_column_name(text) in columns or "=" not in text:
        return _resolve_column_name(text, "--range", columns), []
    column_text, _, edges_text = text.rpartition("=")
    texts = [edge.strip() for edge in edges_text.split(",")]
    if all(parse_time(edge) is not None for edge in texts) or all(map(parse_date, texts)):
        return _resolve_column_name(column_text, "--range", columns), texts
    try:
        bin_edges = sorted({float(f"{float(edge):.15g}") for edge in texts})
    except ValueError:
        bin_edges = [math.nan]
    if not all(abs(edge) < 1e300 for edge in bin_edges):
        raise dlx.InputError(
            f'--range: "{edges_text}" is not a list of numbers. Write {column_text}=9.5,20.'
        )
    return _resolve_column_name(column_text, "--range", columns), [*map(simplify_number, bin_edges)]


def _parse_role_options(
    options: SchemaOptions, binned_names: Iterable[str], columns: Profiles
) -> dict[str, Role]:
    """Return the roles that `options` assigns explicitly, by column name."""
    if options.name and options.no_name:
        raise dlx.InputError("--name and --no-name are mutually exclusive. Give one.")
    roles = {name: Role("binned", "given with --range") for name in binned_names}
    arguments_by_kind = {
        "name": [options.name] if options.name else [],
        "search": options.search,
        "detail": options.detail,
        "ignore": options.ignore,
    }
    for kind, arguments in arguments_by_kind.items():
        for argument in arguments:
            is_one_column = kind == "name" or normalize_column_name(argument) in columns
            for text in [argument] if is_one_column else argument.split(","):
                name = _resolve_column_name(text, f"--{kind}", columns)
                role = roles.setdefault(name, Role(kind, f"given with --{kind}"))
                if role.kind != kind and (role.kind, kind) != ("binned", "search"):
                    raise dlx.InputError(
                        f'"{name}" is {role.reason} and with --{kind}. Remove one.'
                    )
    return roles


def _infer_bin_edges(column: ColumnProfile) -> list[float | str]:
    if bin_edges := column.compute_bin_edges():
        return bin_edges
    raise dlx.InputError(
        f'"{column.name}" has fewer than 2 distinct numbers to make ranges of. '
        "Give it with --detail, or give --no-ranges, --type or the correct --decimal."
    )


def _infer_entity_type(file: Path) -> str:
    """Return the singular of the last word in the name of `file`, ignoring stop words."""
    words = re.findall(r"[^\W\d_]{3,}", file.stem.lower())
    nouns = [word for word in words if word not in FILE_NAME_STOP_WORDS]
    # The word is often singular already, and inflection libraries truncate "campus" and "tennis".
    noun = re.sub(r"(?<=[^v])ies$", "y", nouns[-1]) if nouns else "item"
    return re.sub(r"(?<=ss|sh|ch)es$|(?<=x)es$|(?<![sui])s$", "", noun)


def _format_name_notes(name_column: str | None, table: Table) -> list[str]:
    """Return a note for each way in which entity names are generated or disambiguated."""
    if name_column is None:
        return ['No column names the rows, so they are "item 1", "item 2" and so on. See --name.']
    cells = table.columns[name_column]
    names = [cell.casefold() for cell in cells if cell]
    notes = []
    if unnamed_count := len(cells) - len(names):
        rows = format_count(unnamed_count, "row")
        notes.append(f'Kept {rows} with no name, as "item" and its number.')
    if duplicate_count := len(names) - len(set(names)):
        rows = format_count(duplicate_count, "row")
        notes.append(f'Kept {rows} with a repeated name, adding "(2)" and so on.')
    return notes
