"""The schema of `domain.toml`, the configuration of a domain directory."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import attrs

import dlx
import dlx.storage
from dlx_dialogue.columns.datetimes import parse_date, parse_time
from dlx_dialogue.columns.inference import ColumnType
from dlx_dialogue.domain import MAX_SLOTS

# Format 2 only adds keys. `DomainConfig.format` selects how the table is read.
_FILE_FORMAT = dlx.storage.FileFormat([dict])
DOMAIN_FORMAT = _FILE_FORMAT.version
"""The current `format` of `domain.toml`."""
UNKNOWN_MARKERS = ("?", "-", "n/a", "nan", "null", "#n/a", "#value!", "#div/0!", "#ref!")
"""The cells that are unknown by default, in any letter case."""
KEYS_BY_COLUMN = (
    *("types", "units", "order", "ranges"),
    *("labels", "slot_synonyms", "synonyms", "absent_values"),
)
"""The tables of `domain.toml` whose keys are column names."""

type TypeName = Literal["category", "boolean", "number", "time", "date", "set", "text"]


class DomainConfigError(ValueError):
    """A `DomainConfig` has an invalid value, or is incompatible with its table."""


def _reject_blank_strings(_config: object, field: attrs.Attribute[Any], value: Any) -> None:
    """Reject a blank string in `value`, which may be a string, a tuple or a nested table."""
    for key, entry in dlx.flatten_mapping({field.name: value}):
        for text in entry if isinstance(entry, tuple) else [entry]:
            if isinstance(text, str) and not text.strip():
                raise DomainConfigError(f'"{text}" in {key} is blank. Replace or remove it.')


def parse_bin_edges(column: str, bin_edges: Sequence[Any]) -> tuple[ColumnType, list[float]]:
    """Return the type and the numbers of `bin_edges`, which are numbers, times or ISO dates."""
    are_numbers = all(type(edge) in (int, float) and abs(edge) < 1e308 for edge in bin_edges)
    # Bin labels have 15 significant digits, and must be distinct.
    texts = [f"{edge:.15g}" if are_numbers else str(edge) for edge in bin_edges]
    parsers: dict[ColumnType, Callable[[str], float | None]] = (
        {ColumnType.NUMBER: float}
        if are_numbers
        else {ColumnType.TIME: parse_time, ColumnType.DATE: parse_date}
    )
    for edge_type, parse in parsers.items():
        numbers = [number for text in texts if (number := parse(text)) is not None]
        if len(numbers) < len(texts):
            continue
        if not numbers or any(low >= high for low, high in itertools.pairwise(numbers)):
            raise DomainConfigError(
                f'the bin edges of "{column}" must be increasing, such as [50, 100], '
                f"got [{', '.join(texts)}]."
            )
        return edge_type, [*map(float, bin_edges)] if are_numbers else numbers
    raise DomainConfigError(
        f'ranges.{column}: must be a number without quotes, a time such as "09:00" or a date '
        f'such as "2024-05-01" in every position, got [{", ".join(texts)}].'
    )


def _validate_bin_edges(
    _config: object, _field: object, ranges: Mapping[str, Sequence[float | str]]
) -> None:
    for column, bin_edges in ranges.items():
        parse_bin_edges(column, bin_edges)


@attrs.frozen(kw_only=True)
class DomainConfig:
    """The keys of `domain.toml`. A slot is named after its column in the table.

    Attributes:
        format: the version of the directory's format.
        escape_formulas: whether a format-1 `table.csv` is escaped, as that of format 2 always is.
        entity: the entity type of a row.
        source: the origin of the table, which results cite.
        name: the column that identifies a row, or None to number the rows.
        search: the system-requestable columns.
        details: the other columns in use, which the system never asks for.
        unknown: cell values that are equivalent to an empty cell.
        decimal: the decimal mark, where a column's cells permit both.
        date_order: the order of day and month, where a column's cells permit both.
        types: the type of each column whose type is not to be inferred.
        units: the unit of each numeric column whose unit is not to be inferred.
        order: the ascending values of each ordered category.
        ranges: the bin edges of each search column of numbers, times or dates.
        labels: the display name of each column.
        slot_synonyms: synonyms by column.
        synonyms: synonyms by column and value.
        absent_values: by column, the values that may have synonyms although no row has them.
        wording: NLG template overrides by template name.
    """

    format: int = DOMAIN_FORMAT
    escape_formulas: bool = False
    entity: str = attrs.field(default="item", validator=_reject_blank_strings)
    source: str = attrs.field(default="a table", validator=_reject_blank_strings)
    name: str | None = attrs.field(default=None, validator=_reject_blank_strings)
    search: tuple[str, ...] = attrs.field(default=(), validator=_reject_blank_strings)
    details: tuple[str, ...] = attrs.field(default=(), validator=_reject_blank_strings)
    unknown: tuple[str, ...] = attrs.field(default=UNKNOWN_MARKERS, validator=_reject_blank_strings)
    decimal: Literal[".", ","] = "."
    date_order: Literal["dmy", "mdy"] | None = None
    types: dict[str, TypeName] = attrs.field(factory=dict)
    units: dict[str, str] = attrs.field(factory=dict, validator=_reject_blank_strings)
    order: dict[str, tuple[str, ...]] = attrs.field(factory=dict, validator=_reject_blank_strings)
    ranges: dict[str, tuple[Any, ...]] = attrs.field(factory=dict, validator=_validate_bin_edges)
    labels: dict[str, str] = attrs.field(factory=dict, validator=_reject_blank_strings)
    slot_synonyms: dict[str, tuple[str, ...]] = attrs.field(
        factory=dict, validator=_reject_blank_strings
    )
    synonyms: dict[str, dict[str, tuple[str, ...]]] = attrs.field(
        factory=dict, validator=_reject_blank_strings
    )
    absent_values: dict[str, tuple[str, ...]] = attrs.field(factory=dict)
    wording: dict[str, str] = attrs.field(factory=dict, validator=_reject_blank_strings)

    @property
    def used_columns(self) -> set[str]:
        """The columns in `name`, `search` and `details`."""
        return {*([self.name] if self.name else []), *self.search, *self.details}

    @property
    def is_escaped(self) -> bool:
        """Whether `table.csv` has an apostrophe before each cell that looks like a formula."""
        return self.format > 1 or self.escape_formulas


def read_domain_config(file: Path) -> DomainConfig:
    """Read and validate `file`. Raise `dlx.InputError` with all problems of its keys."""
    document = dlx.storage.read_toml_file(file)
    table = _FILE_FORMAT.migrate(document, file) | {"format": document["format"]}
    try:
        return dlx.structure_options(DomainConfig, table, file)
    except dlx.SpecError as error:
        problems = [_suggest_quoting(problem, table) for problem in error.problems]
        raise dlx.SpecError(error.source, problems) from None


def _suggest_quoting(problem: dlx.Problem, table: Mapping[str, Any]) -> dlx.Problem:
    """Extend `problem` if TOML parsed a column name such as `price.single` as a nested table."""
    leaf_keys = (key for key, _ in dlx.flatten_mapping(table))
    if "." in problem.key and any(key.startswith(f"{problem.key}.") for key in leaf_keys):
        suggestion = 'Quote a name that contains a dot: "a.b" = ...'
        return dlx.Problem(problem.key, f"{problem.message} {suggestion}")
    return problem


def validate_column_names(config: DomainConfig, header: Sequence[str]) -> None:
    """Raise `DomainConfigError` unless the columns in `config` form a valid subset of `header`."""
    name_columns = [config.name] if config.name else []
    columns_by_key: dict[str, Iterable[str]] = {
        "name": name_columns,
        "search": config.search,
        "details": config.details,
        **{key: getattr(config, key) for key in KEYS_BY_COLUMN},
    }
    for key, columns in columns_by_key.items():
        for column in columns:
            if column not in header:
                suggestion = dlx.format_suggestion(column, header)
                raise DomainConfigError(f'{key}: the table has no column "{column}". {suggestion}')
    # The name column can also be a search slot, for a table that has nothing else to search by.
    slots = [*(n for n in name_columns if n not in config.search), *config.search, *config.details]
    if duplicates := [slot for slot in slots if slots.count(slot) > 1]:
        raise DomainConfigError(
            f'"{duplicates[0]}" is listed twice among name, search and details. Keep one.'
        )
    if not config.search:
        raise DomainConfigError("search is empty. List at least one column to search by.")
    if (slot_count := len(config.search) + len(config.details) + 1) > MAX_SLOTS:
        raise DomainConfigError(
            f"name, search and details make {slot_count} slots, over the limit of {MAX_SLOTS}. "
            "List fewer columns."
        )
