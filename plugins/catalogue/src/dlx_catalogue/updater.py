"""Replacement of a domain directory's table that keeps the edits and comments of `domain.toml`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs
import tomlkit

import dlx
import dlx_dialogue
from dlx_catalogue.staging import write_files_atomically
from dlx_catalogue.table import Table, normalize_column_name
from dlx_dialogue import CONFIG_FILE, DOMAIN_FORMAT, TABLE_FILE, Domain, DomainConfig


def update_domain_directory(directory: Path, table: Table) -> tuple[Domain, list[str]]:
    """Replace the rows of a domain, and return it with notes. On invalid input, write nothing.

    Args:
        directory: an existing domain directory.
        table: the new rows. A column is left out unless the directory already has or uses it.
    """
    with dlx_dialogue.load_domain_config(directory) as config:
        header = dlx_dialogue.read_header(directory / TABLE_FILE, is_escaped=config.is_escaped)
        # An unused column stays too, since `domain.toml` may have its labels and synonyms.
        names = dict.fromkeys([*header, *sorted(config.used_columns)])
        columns = _select_columns(list(names), table, config)
        stored_decimal_mark = config.decimal
        config = attrs.evolve(
            config, format=DOMAIN_FORMAT, decimal=table.decimal_mark or config.decimal
        )
        absent_values = _find_absent_values(config, columns)
        domain = dlx_dialogue.build_domain(
            attrs.evolve(config, absent_values=absent_values), columns
        )
    document = tomlkit.parse((directory / CONFIG_FILE).read_text(encoding="utf-8-sig"))
    document["format"] = DOMAIN_FORMAT
    if config.decimal != stored_decimal_mark:  # The reader formatted typed numbers itself.
        document["decimal"] = config.decimal
    for slot, values in absent_values.items():
        document.setdefault("absent_values", tomlkit.table())[slot] = list(values)
    files = {
        CONFIG_FILE: tomlkit.dumps(document).encode(),
        TABLE_FILE: dlx_dialogue.format_table(columns),
    }
    write_files_atomically(directory, files)
    notes = [
        f'No row has "{value}" in the column "{slot}". Its synonyms apply again once one does.'
        for slot, values in absent_values.items()
        for value in values
        if value not in config.absent_values.get(slot, ())
    ]
    kept_names = set(map(normalize_column_name, columns))
    if omitted := [name for name in table.columns if name not in kept_names]:
        notes.append(
            f"Left out: {', '.join(omitted)}. To add a column, list it in search or details of "
            f"{CONFIG_FILE}, and update again."
        )
    return domain, notes


def _select_columns(
    names: Sequence[str], table: Table, config: DomainConfig
) -> dict[str, Sequence[str]]:
    """Return the cells of each column in `names`. An unused one that `table` lacks is empty."""
    empty_cells = [""] * len(next(iter(table.columns.values())))
    for name in names:
        if name in config.used_columns and normalize_column_name(name) not in table.columns:
            suggestion = dlx.format_suggestion(name, table.columns)
            raise dlx_dialogue.DomainConfigError(
                f'the new table has no column "{name}". {suggestion} '
                "Rename the column in the table, or remove it from name, search and details."
            )
    return {name: table.columns.get(normalize_column_name(name), empty_cells) for name in names}


def _find_absent_values(
    config: DomainConfig, columns: Mapping[str, Sequence[str]]
) -> dict[str, tuple[str, ...]]:
    """Return `config.absent_values` plus the values that have synonyms but no row in `columns`."""
    absent_values = dict(config.absent_values)
    if not config.synonyms:
        return absent_values
    domain = dlx_dialogue.build_domain(attrs.evolve(config, synonyms={}), columns)
    for slot in filter(domain.columns.__contains__, config.synonyms):
        targets = dlx_dialogue.find_synonym_targets(domain, slot)
        values = config.synonyms[slot]
        if absent := [each for each in values if dlx_dialogue.casefold_text(each) not in targets]:
            absent_values[slot] = tuple(dict.fromkeys([*absent_values.get(slot, ()), *absent]))
    return absent_values
