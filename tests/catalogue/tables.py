"""Builders of input files, and a reader of the table that `dlx domain new` writes."""

import io
import zipfile

import openpyxl

from dlx_dialogue.formats import table_file


def create_workbook(rows):
    """Return an openpyxl workbook whose active sheet has `rows`."""
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def serialize_workbook(workbook, replacements=None):
    """Return the bytes of `workbook`, with `replacements` applied to each XML part."""
    original, content = io.BytesIO(), io.BytesIO()
    workbook.save(original)
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(content, "w") as target:
        for name in source.namelist():
            xml = source.read(name).decode()
            for old, new in (replacements or {}).items():
                xml = xml.replace(old, new)
            target.writestr(name, xml, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def read_columns(result):
    """Return the columns of the table.csv of a successful `create_domain` call, by name."""
    assert result.exit_code == 0, result.output
    columns = table_file.read_columns(result.directory / "table.csv", is_escaped=True)
    return {name: list(cells) for name, cells in columns.items()}
