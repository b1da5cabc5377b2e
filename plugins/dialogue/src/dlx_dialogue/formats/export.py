"""The part of a domain directory that a run stores."""

from pathlib import Path

import tomli_w

import dlx.storage
from dlx_dialogue.acts import SYSTEM_ACT_TYPES
from dlx_dialogue.formats.domain_config import KEYS_BY_COLUMN
from dlx_dialogue.formats.domain_directory import (
    CONFIG_FILE,
    TABLE_FILE,
    find_name_slot,
    load_domain_config,
)
from dlx_dialogue.formats.table_file import format_table, read_columns


def export_domain_files(directory: Path) -> dict[str, bytes]:
    """Return the files of an equivalent domain directory that has only the columns in use.

    Comments are omitted, since they can mention other columns.

    Args:
        directory: a valid domain directory.
    """
    with load_domain_config(directory) as config:
        table = read_columns(directory / TABLE_FILE, is_escaped=config.is_escaped)
    columns = {name: cells for name, cells in table.items() if name in config.used_columns}
    document = dlx.storage.read_toml_file(directory / CONFIG_FILE)
    for key in document.keys() & KEYS_BY_COLUMN:
        document[key] = {name: value for name, value in document[key].items() if name in columns}
    if config.wording:
        # A per-slot template is named as in `request_phone`.
        unused = table.keys() - columns.keys()
        document["wording"] = {
            name: text
            for name, text in config.wording.items()
            if name.partition("_")[2] not in unused or name in SYSTEM_ACT_TYPES
        }
    if (name_slot := find_name_slot(config, table)) != find_name_slot(config, columns):
        # An omitted column determined this slot's name. Empty cells give the same entity names.
        document["name"] = name_slot
        columns[name_slot] = [""] * len(columns[config.search[0]])
    content = format_table(columns)
    if not config.is_escaped and content != format_table(columns, is_escaped=False):
        # Format 2 would escape it too, but reads some cells differently, and so changes the hash.
        document["escape_formulas"] = True
    return {CONFIG_FILE: tomli_w.dumps(document).encode(), TABLE_FILE: content}
