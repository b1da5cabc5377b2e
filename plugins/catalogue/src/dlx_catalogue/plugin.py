"""The commands `dlx domain new`, `dlx domain update` and `dlx domain show`."""

import functools
import json
import shlex
from pathlib import Path
from typing import Any

import attrs
import click

import dlx
import dlx_dialogue
from dlx_catalogue.options import FORMATS, ReaderOptions, SchemaOptions
lazy from dlx_catalogue import domain_lookup, importer, readers, summary, updater, writer
lazy from dlx_catalogue.table import parse_column_names


@click.group()
def domain() -> None:
    """Create a domain from a table, update its table, or describe a domain."""


_column_list_option = functools.partial(click.option, metavar="COLUMNS", multiple=True)


@domain.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--out",
    "output_directory",
    type=click.Path(path_type=Path),
    help="The output directory.  [default: under domains/]",
)
@click.option(
    "--force", is_flag=True, help="Replace an existing domain. Its domain.toml is backed up."
)
@click.option("--entity", metavar="NOUN", help='The entity type of a row, such as "hotel".')
@click.option("--name", metavar="COLUMN", help="The column that identifies a row.")
@click.option("--no-name", is_flag=True, help="Number the rows instead of using a name column.")
@_column_list_option(
    "--search",
    help="The only columns to search by. Separate them with commas, or repeat the option.",
)
@_column_list_option("--detail", help="Columns that the system never asks about.")
@_column_list_option("--ignore", help="Columns to exclude from the domain and its table.csv.")
@click.option(
    "--range",
    metavar="COLUMN[=EDGES]",
    multiple=True,
    help="Bin a search column, optionally at given edges, as in price=50,100 or opens=09:00.",
)
@click.option("--no-ranges", is_flag=True, help="Bin only the columns given with --range.")
@click.option(
    "--unknown",
    metavar="TEXT",
    multiple=True,
    help="A cell value that is equivalent to an empty cell.  [default: ?, -, n/a, null, ...]",
)
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark of numbers.")
@click.option(
    "--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read a date such as 03/04/2024."
)
@click.option(
    "--type",
    metavar="COLUMN=TYPE",
    multiple=True,
    help="Set a column's type: category, boolean, number, time, date, set or text.",
)
@click.option(
    "--format",
    type=click.Choice(FORMATS),
    help="The file format.  [default: by content and extension]",
)
@click.option("--table", metavar="NAME", help="The sheet, SQLite table or JSON key to read.")
@click.option("--encoding", metavar="NAME", help="The encoding of a text file, such as cp1251.")
@click.option("--delimiter", metavar="CHAR", help='The field delimiter, such as ";" or tab.')
@click.option(
    "--header-row",
    metavar="N",
    type=click.IntRange(min=0),
    help="The line or row number of the header, or 0 if there is no header.",
)
@click.option(
    "--include-hidden", is_flag=True, help="Also read a workbook's hidden rows, columns and sheets."
)
def new(file: Path, output_directory: Path | None, force: bool, **options: Any) -> None:
    """Create a domain from a CSV, TSV, JSON, JSON Lines, xlsx or SQLite FILE."""
    output_directory = output_directory or Path("domains", file.stem)
    writer.validate_output_directory(output_directory, file, force=force)
    reader_options = {key: options.pop(key) for key in attrs.fields_dict(ReaderOptions)}
    options["ignore"] = reader_options["ignore"]
    result = importer.import_table(
        file, output_directory, ReaderOptions(**reader_options), SchemaOptions(**options)
    )
    click.echo(summary.format_summary(*result))
    click.echo()
    click.echo(f"output  {output_directory}")
    click.echo(f"edit    {output_directory / dlx_dialogue.CONFIG_FILE}")
    override = shlex.quote(f"simulator.domain={output_directory.resolve()}")
    click.echo(f"chat    dlx chat {shlex.quote(str(output_directory))}")
    click.echo(f"train   dlx run slotnet_lap --set {override}")


_READER_KEYS = attrs.fields_dict(ReaderOptions).keys()


@domain.command(params=[option for option in new.params if option.name in _READER_KEYS])
@click.argument("directory", type=click.Path(path_type=Path))
@click.argument("file", type=click.Path(path_type=Path))
def update(directory: Path, file: Path, **options: Any) -> None:
    """Replace the rows of the domain in DIRECTORY with those of FILE, and keep its domain.toml."""
    writer.validate_output_directory(directory, file, force=True)
    try:
        table = readers.read_table(file, ReaderOptions(**options))
    except dlx.InputError as error:
        raise dlx.InputError(f"{file}: {error}") from error
    for name in parse_column_names(options["ignore"]):
        table.columns.pop(name, None)
    updated_domain, notes = updater.update_domain_directory(directory, table)
    click.echo(summary.format_summary(updated_domain, notes=[*table.notes, *notes]))


@domain.command()
@click.argument("name_or_path", metavar="DOMAIN")
@click.option(
    "--data",
    "data_directory",
    type=click.Path(path_type=Path),
    help="A PyDial checkout. Without it, cr, sfr and lap are generated stand-ins.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every search value.")
def show(name_or_path: str, data_directory: Path | None, as_json: bool) -> None:
    """Describe DOMAIN: a domain directory, a PyDial *-rules.json file, or cr, sfr or lap."""
    loaded_domain = domain_lookup.load_domain(name_or_path, data_directory)
    if as_json:
        click.echo(json.dumps(summary.build_json_summary(loaded_domain), indent=2))
    else:
        click.echo(summary.format_summary(loaded_domain))


@dlx.hookimpl
def dlx_commands() -> list[click.Command]:
    return [domain]
