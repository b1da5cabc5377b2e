"""Reader for a domain directory: the configuration `domain.toml` and the table `table.csv`."""

import contextlib
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import attrs

import dlx
from dlx_dialogue.columns.column import Column
from dlx_dialogue.columns.inference import ColumnOptions, ColumnType, is_missing_word
from dlx_dialogue.domain import MAX_INDEX_BITS, Domain
from dlx_dialogue.formats import normalization
from dlx_dialogue.formats.domain_config import (
    DomainConfig,
    DomainConfigError,
    parse_bin_edges,
    read_domain_config,
    validate_column_names,
)
from dlx_dialogue.formats.search_values import compute_search_values
from dlx_dialogue.formats.table_file import Columns, read_columns, read_header

CONFIG_FILE = "domain.toml"
"""The name of a domain directory's configuration."""
TABLE_FILE = "table.csv"
"""The name of a domain directory's table."""
DOMAIN_FILES = (CONFIG_FILE, TABLE_FILE)
"""The names of all files of a domain directory."""

_MAX_SUGGESTED_VALUES = 200


def read_domain_directory(directory: Path) -> Domain:
    """Read a domain directory.

    Args:
        directory: the directory that contains `DOMAIN_FILES`.

    Raises:
        dlx.InputError: a file is missing or invalid.
    """
    with load_domain_config(directory) as config:
        table = read_columns(directory / TABLE_FILE, is_escaped=config.is_escaped)
        return build_domain(config, table)


def validate_domain_directory(directory: Path) -> None:
    """Validate the configuration against the table's header, without reading the table's rows.

    Args:
        directory: the directory that contains `DOMAIN_FILES`.

    Raises:
        dlx.InputError: a file is missing or invalid.
    """
    with load_domain_config(directory) as config:
        header = read_header(directory / TABLE_FILE, is_escaped=config.is_escaped)
        validate_column_names(config, header)


@contextlib.contextmanager
def load_domain_config(directory: Path) -> Iterator[DomainConfig]:
    """Yield the configuration of `directory`, and add its path to any `DomainConfigError`.

    Args:
        directory: the directory that contains `DOMAIN_FILES`.
    """
    for file_name in DOMAIN_FILES:
        if not (directory / file_name).exists():
            raise dlx.InputError(
                f"there is no file {directory / file_name}. "
                "Give a directory created by dlx domain new."
            )
    try:
        yield read_domain_config(directory / CONFIG_FILE)
    except DomainConfigError as error:
        raise dlx.InputError(f"{directory / CONFIG_FILE}: {error}") from error


def build_domain(config: DomainConfig, table: Columns) -> Domain:
    """Build the domain of a table.

    Args:
        config: the role of each column, the bin edges and the synonyms.
        table: the cells of each column, by column name.

    Raises:
        DomainConfigError: `config` is incompatible with `table`.
    """
    validate_column_names(config, list(table))
    search_slots = sorted(config.search)
    originals = {
        slot: normalization.normalize_cells(table[slot], config.unknown)
        for slot in [*search_slots, *config.details]
    }
    options = {slot: _build_column_options(slot, config) for slot in originals}
    if config.format > 1:
        originals = {
            slot: _clear_missing_words(slot, cells, options[slot])
            for slot, cells in originals.items()
        }
    name_slot = find_name_slot(config, table)
    row_count = len(table[search_slots[0]])
    names = normalization.assign_unique_names(
        table[config.name] if config.name else [""] * row_count
    )
    columns, values, bins = originals | {name_slot: names}, {name_slot: names}, {}
    typed = {slot: Column(slot, originals[slot], options[slot]) for slot in search_slots}
    for slot in search_slots:
        columns[slot], values[slot], bins[slot] = compute_search_values(
            slot, originals[slot], typed[slot], config
        )
        typed[slot].bins = bins[slot]
    index_bits = row_count * sum(len(values[slot]) for slot in search_slots)
    if index_bits > MAX_INDEX_BITS:
        largest_slot = max(search_slots, key=lambda slot: len(values[slot]))
        raise DomainConfigError(
            f"rows times search values is {index_bits:,}, over the limit of {MAX_INDEX_BITS:,}. "
            f'Make "{largest_slot}" a detail.'
        )
    slots = sorted(columns)  # The domain is independent of the table's column order.
    domain = Domain(
        entity=normalization.normalize_text(config.entity),
        columns={slot: columns[slot] for slot in slots},
        values={slot: values[slot] for slot in slots if slot in values},
        search=search_slots,
        name=name_slot,
        source=f"real table ({normalization.normalize_text(config.source)})",
        from_table=True,
        labels={slot: _format_label(slot, config) for slot in slots},
        slot_synonyms={
            slot: synonyms for slot, synonyms in config.slot_synonyms.items() if slot in columns
        },
        ranges={slot: bins[slot] for slot in search_slots if bins[slot]},
        wording=config.wording,
        originals=originals,
        column_options=options,
    )
    domain.cache_columns(typed.values())
    synonyms = {
        slot: _resolve_synonyms(slot, domain, config) for slot in config.synonyms if slot in columns
    }
    domain = attrs.evolve(domain, synonyms=synonyms)
    domain.cache_columns(typed.values())
    return domain


def _build_column_options(slot: str, config: DomainConfig) -> ColumnOptions:
    column_type = ColumnType(config.types[slot]) if slot in config.types else None
    if column_type is None and slot in config.ranges and slot in config.search:
        column_type, _ = parse_bin_edges(slot, config.ranges[slot])
    if column_type is None and slot in config.units:
        column_type = ColumnType.NUMBER
    return ColumnOptions(
        type=column_type,
        unit=config.units.get(slot),
        order=config.order.get(slot, ()),
        decimal_mark=config.decimal,
        date_order=config.date_order,
        is_search_slot=slot in config.search,
    )


def _clear_missing_words(slot: str, cells: list[str], options: ColumnOptions) -> list[str]:
    """Replace a word such as `NA` with `NOT_AVAILABLE`, if the column's type gives it no value."""
    words = set(filter(is_missing_word, set(cells)))
    if not (words and Column(slot, cells, options).is_missing(min(words))):
        return cells
    return [normalization.NOT_AVAILABLE if cell in words else cell for cell in cells]


def _format_label(slot: str, config: DomainConfig) -> str:
    """Return the configured label of `slot`, or else its name with spaces between the words."""
    default_label = re.sub(r"_|(?<=\w)\.(?=\w)", " ", slot).strip() or slot
    return normalization.normalize_text(config.labels.get(slot) or default_label)


def find_name_slot(config: DomainConfig, header: Collection[str]) -> str:
    """Return the slot of the entity names: their column, or else a name that no column has."""
    if config.name and config.name not in config.search:
        return config.name
    taken = config.used_columns if config.name else header
    candidates = itertools.chain(["name"], (f"name {number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)


def find_synonym_targets(domain: Domain, slot: str) -> Mapping[str, str]:
    """Return the values of a slot that can have synonyms, by their `casefold_text`.

    Args:
        domain: the domain.
        slot: a key of its `columns`.
    """
    values = domain.values.get(slot, ())
    if slot != domain.name:
        values = [*domain.get_column(slot).values, *values]
    return {value.casefold(): value for value in values}


def _resolve_synonyms(slot: str, domain: Domain, config: DomainConfig) -> dict[str, Sequence[str]]:
    """Return the synonyms of `slot` by the canonical spelling of each value."""
    value_by_key = find_synonym_targets(domain, slot)
    absent_keys = set(map(normalization.casefold_text, config.absent_values.get(slot, ())))
    resolved: dict[str, Sequence[str]] = {}
    for value, phrases in config.synonyms[slot].items():
        key = normalization.casefold_text(value)
        if target := value_by_key.get(key):
            resolved[target] = [*resolved.get(target, ()), *phrases]
        # Format 1 does not validate the synonyms of a detail.
        elif key not in absent_keys and (config.format > 1 or slot in domain.values):
            suggestion = dlx.format_suggestion(value, list(value_by_key)[:_MAX_SUGGESTED_VALUES])
            raise DomainConfigError(f'synonyms: "{slot}" has no value "{value}". {suggestion}')
    return resolved
