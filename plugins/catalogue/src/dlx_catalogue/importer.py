"""Conversion of a table file to a domain directory."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import attrs

import dlx
import dlx_dialogue
from dlx_catalogue import readers, schema_inference, writer
from dlx_catalogue.options import ReaderOptions, SchemaOptions


class ImportResult(NamedTuple):
    """The new domain, the reason for each column's role, and remarks for the user."""

    domain: dlx_dialogue.Domain
    reasons: Mapping[str, str]
    notes: list[str]


def import_table(
    file: Path,
    output_directory: Path,
    reader_options: ReaderOptions | None = None,
    schema_options: SchemaOptions | None = None,
) -> ImportResult:
    """Read a table, infer its schema and write a domain directory, as `dlx domain new` does.

    Args:
        file: the table, in any supported format.
        output_directory: the domain directory, whose files are replaced.
        reader_options: how to parse `file`. By default, all is inferred.
        schema_options: overrides of the inferred schema.

    Raises:
        dlx.InputError: `file` is invalid, or `output_directory` cannot be written.
    """
    schema_options = schema_options or SchemaOptions()
    try:
        table = readers.read_table(file, reader_options or ReaderOptions())
        decimal_mark = schema_options.decimal or table.decimal_mark
        schema_options = attrs.evolve(schema_options, decimal=decimal_mark)
        schema = schema_inference.infer_schema(table, schema_options, file)
        domain = dlx_dialogue.build_domain(schema.config, schema.columns)
    except (dlx.InputError, dlx_dialogue.DomainConfigError) as error:
        raise dlx.InputError(f"{file}: {error}") from error
    backup_notes = writer.write_domain_directory(output_directory, schema)
    return ImportResult(domain, schema.reasons, [*table.notes, *schema.notes, *backup_notes])
