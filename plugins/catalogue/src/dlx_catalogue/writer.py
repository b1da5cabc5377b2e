"""Writer for a domain directory."""

import itertools
from collections.abc import Mapping
from pathlib import Path

import tomli_w

import dlx
from dlx_catalogue.schema_inference import InferredSchema
from dlx_catalogue.staging import write_files_atomically
from dlx_dialogue import (
    CONFIG_FILE,
    DOMAIN_FILES,
    DOMAIN_FORMAT,
    TABLE_FILE,
    DomainConfig,
    format_table,
)

MAX_LINE_LENGTH = 100

KEY_COMMENTS = {
    "entity": "The entity type of a row.",
    "source": "The origin of the table, which results cite.",
    "name": "The column that identifies a row. Without this key, the rows are numbered.",
    "search": "The columns to search by, which the system asks about.",
    "details": "The columns that the system never asks about. A column in neither list is unused.",
    "unknown": "Cell values that are equivalent to an empty cell.",
    "decimal": "The decimal mark of a number such as 1,500.",
    "date_order": 'How a date such as 03/04/2024 is read: date_order = "dmy" or "mdy".',
}
TABLE_COMMENTS = {
    "types": 'Overrides of inferred column types, as in tags = "set" or zip = "text".',
    "units": 'The unit of a column whose numbers have none, as in price = "EUR".',
    "order": 'The ascending values of a category, as in tier = ["basic", "plus", "max"].',
    "ranges": 'The bin edges of a search column, as in price = [50, 100] or opens = ["09:00"].',
    "labels": 'The display name of a column, as in pricerange = "price range".',
    "slot_synonyms": 'Synonyms of a column, as in phone = ["number", "telephone"].',
    "synonyms": 'Synonyms of a value, as in area.centre = ["downtown"].',
    "wording": "Overrides of the system's sentence templates, by template name.",
}


def validate_output_directory(directory: Path, input_file: Path, *, force: bool) -> None:
    """Raise `dlx.InputError` if writing a domain would overwrite a file that must be kept.

    Args:
        directory: the output directory.
        input_file: the source table, which is never overwritten.
        force: whether an existing domain may be overwritten.
    """
    output_files = [directory / name for name in DOMAIN_FILES]
    if input_file.resolve() in [file.resolve() for file in output_files]:
        raise dlx.InputError(f"the domain would overwrite {input_file}. Give another --out.")
    for file in output_files:
        if file.exists() and not force:
            raise dlx.InputError(
                f"{file} exists. Give another --out or --force, or replace only the table with "
                "dlx domain update."
            )


def write_domain_directory(directory: Path, schema: InferredSchema) -> list[str]:
    """Write `schema` to `directory`, and return a note if its `domain.toml` had to be backed up."""
    file = directory / CONFIG_FILE
    files = {
        TABLE_FILE: format_table(schema.columns),
        CONFIG_FILE: _format_config(schema.config).encode(),
    }
    notes = []
    if file.exists() and (previous := file.read_bytes()) != files[CONFIG_FILE]:
        paths = (directory / f"{CONFIG_FILE}.{number}.bak" for number in itertools.count(1))
        backup = next(path for path in paths if not path.exists() or path.read_bytes() == previous)
        files = {backup.name: previous} | files
        notes.append(
            f"Replaced {CONFIG_FILE}, and saved the previous one as {backup}. "
            "To keep synonyms, wording and roles in place, use dlx domain update instead."
        )
    write_files_atomically(directory, files)
    return notes


def _format_config(config: DomainConfig) -> str:
    sections = [
        f"# A dlx domain. Its rows are in {TABLE_FILE}. Validate an edit with dlx domain show.\n"
        f"format = {DOMAIN_FORMAT}\n"
    ]
    for key, comment in KEY_COMMENTS.items():
        value = getattr(config, key)
        sections.append(f"# {comment}\n{_format_toml({} if value is None else {key: value})}")
    for key, comment in TABLE_COMMENTS.items():
        sections.append(f"# {comment}\n[{key}]\n{_format_toml(getattr(config, key))}")
    return "\n".join(sections)


def _format_toml(table: Mapping[str, object]) -> str:
    """Format `table` as TOML, with each array on one line if it fits `MAX_LINE_LENGTH`."""
    entries = []
    for key, value in table.items():
        multiline = tomli_w.dumps({key: value})
        inline = multiline.replace("[\n    ", "[").replace(",\n    ", ", ").replace(",\n]", "]")
        entries.append(inline if len(inline) <= MAX_LINE_LENGTH else multiline)
    return "".join(entries)
