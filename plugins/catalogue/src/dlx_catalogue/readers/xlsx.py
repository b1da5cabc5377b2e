"""Reader for xlsx workbooks."""

import io
import re
import zipfile
from typing import Any, Literal
from xml.parsers import expat

lazy import duke_sheets

import dlx
from dlx_catalogue import limits
from dlx_catalogue.layout import MISSING_RESULT
from dlx_catalogue.options import ReaderOptions
from dlx_catalogue.readers.xlsx_sheet import SheetReader, format_hidden_note
from dlx_catalogue.table import Table, build_table, parse_column_names, select_table

_CALCULATE_ON_LOAD = re.compile(rb'fullCalcOnLoad="(1|true)"')


def read_xlsx(content: bytes, options: ReaderOptions) -> Table:
    """Read the sheet `options.table`, or else the only visible table, from workbook `content`."""
    workbook, is_stale = _load_workbook(content)
    notes: list[str] = []
    sheet = _select_sheet(workbook, options, notes)
    reader = SheetReader(sheet, include_hidden=options.include_hidden, is_stale=is_stale)
    rows = reader.read_rows(notes)
    try:
        table = build_table(rows, options.header_row)
    except dlx.InputError as error:
        raise dlx.InputError(" ".join([str(error), *notes])) from error
    ignored_names = parse_column_names(options.ignore)
    _validate_formula_results(table, ignored_names)
    # --ignore may name a column that is hidden.
    for name in sorted(ignored_names & reader.hidden_labels):
        table.columns.setdefault(name, [""] * len(next(iter(table.columns.values()))))
    decimal_mark: Literal["."] | None = "." if reader.has_separators else None
    return table._replace(notes=[*notes, *table.notes], decimal_mark=decimal_mark)


def _load_workbook(content: bytes) -> tuple[Any, bool]:
    """Return the workbook, and whether it asks to be recalculated when it is opened."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > limits.MAX_FILE_SIZE:
                raise dlx.InputError(
                    f"it expands to {size:,} bytes, over the limit of {limits.MAX_FILE_SIZE:,}. "
                    "Save the sheet as CSV."
                )
            if corrupt_member := archive.testzip():  # It also verifies the declared sizes.
                raise zipfile.BadZipFile(f"{corrupt_member} is corrupt")
            for name in archive.namelist():
                if name.startswith("xl/") and name.endswith(".xml"):
                    # duke_sheets reads a truncated sheet as far as it goes, without an error.
                    with archive.open(name) as part:
                        expat.ParserCreate().ParseFile(part)
            is_stale = any(
                _CALCULATE_ON_LOAD.search(archive.read(name))
                for name in archive.namelist()
                if name.endswith("workbook.xml")
            )
        return duke_sheets.Workbook.from_bytes(content), is_stale
    except dlx.InputError, KeyboardInterrupt:
        raise
    except BaseException as error:  # any error of zip, zlib or XML, or a Rust panic
        raise dlx.InputError(
            f"it is not a readable xlsx workbook ({error}). "
            "Save it as xlsx or CSV, without a password."
        ) from error


def _select_sheet(workbook: Any, options: ReaderOptions, notes: list[str]) -> Any:
    all_sheets = map(workbook.get_sheet, range(workbook.sheet_count))
    sheets = {sheet.name: sheet for sheet in all_sheets if _count_rows(sheet, min_width=1)}
    if options.table is not None:
        return sheets[select_table(list(sheets), options.table)]
    visible_names = [
        name
        for name, sheet in sheets.items()
        if options.include_hidden or sheet.visibility == "visible"
    ]
    if hidden_names := [name for name in sheets if name not in visible_names]:
        notes.append(format_hidden_note("sheet", hidden_names))
        if not visible_names:
            raise dlx.InputError(f"its visible sheets are empty. {notes[-1]}")
    table_names = [name for name in visible_names if _count_rows(sheets[name], min_width=2) > 1]
    selected_name = select_table(table_names or visible_names, None)
    if other_names := [name for name in visible_names if name != selected_name]:
        notes.append(f"Skipped sheets without a table: {', '.join(other_names)}. See --table.")
    return sheets[selected_name]


def _count_rows(sheet: Any, min_width: int) -> int:
    """Count the rows of `sheet` that have at least `min_width` values, stopping at 2."""
    count = 0
    for row in sheet.iterate_rows(include_formulas=True):
        count += sum(bool(cell.value or cell.formula) for cell in row.cells) >= min_width
        if count == 2:
            break
    return count


def _validate_formula_results(table: Table, ignored_names: set[str]) -> None:
    """Reject a formula without a result, unless its row was skipped or its column is ignored."""
    for name, cells in table.columns.items():
        if name not in ignored_names:
            for cell in [name.upper(), *cells]:
                if cell.startswith(MISSING_RESULT):
                    raise dlx.InputError(
                        f"the formula in cell {cell[1:]} has no cached value, because the workbook "
                        "was never calculated. Recalculate and save it in a spreadsheet program, "
                        "or exclude the column with --ignore."
                    )
