"""The text that a worksheet displays for a cell."""

import datetime
import functools
import re
from typing import Any

from dlx_catalogue.table import format_cell

_LITERAL = re.compile(r'"[^"]*"|\\.|\[[^]]*\]')  # quoted or escaped text, a color or a locale
_SECONDS_PER_DAY = 86_400


def format_sheet_cell(sheet: Any, row: int, column: int, value: object) -> str:
    """Return the displayed text of a cell, made explicit where its value would be misread.

    Args:
        sheet: a `duke_sheets.Worksheet`.
        row: the 0-based row index.
        column: the 0-based column index.
        value: the value of the cell, or the stored result of its formula.
    """
    style = sheet.get_cell_style_at(row, column)
    code = style.number_format.format_string if style else "General"
    if code == ";;;":  # the customary format that hides a cell
        return ""
    if isinstance(value, bool) or not isinstance(value, int | float):
        if isinstance(value, str) and "@" in code:
            return _format_text(value, code)
        return format_cell(value)
    if code.lower() in ("general", "@"):
        return format_cell(value)  # Its displayed precision depends on the column's width.
    text: str = sheet.get_formatted_value_at(row, column).strip()
    if style.number_format.is_date_format:
        return _format_numeric_date(value, code, is_1904=sheet.date_1904) or text
    # Accounting formats show zero as a dash, and a negative number in parentheses or in red.
    if value == 0 and not any(map(str.isdigit, text)):
        return text.replace("-", "0")
    if value < 0 and "-" not in text and re.search("[1-9]", text):
        return f"-{text.strip('()')}"
    return text


def _format_text(text: str, code: str) -> str:
    """Add the literal text around the `@` of the format `code`, which duke_sheets omits."""
    section = code.rpartition(";")[2]
    tokens = re.findall(r'"([^"]*)"|\\(.)|[_*].|\[[^]]*\]|(.)', section)
    return "".join(
        text if plain == "@" else quoted + escaped + plain for quoted, escaped, plain in tokens
    )


@functools.cache
def _get_date_precision(code: str) -> str | None:
    """Return the finest unit of `code`, if it shows a date in an ambiguous or numeric form."""
    tokens = _LITERAL.sub("", code).lower()
    if not (re.search(r"(?<!d)d{1,2}(?!d)", tokens) and "m" in tokens and "y" in tokens):
        return None
    if "mmm" in tokens and "yyyy" in tokens and "h" not in tokens:
        return None
    return "seconds" if "s" in tokens else "minutes" if "h" in tokens else "days"


def _format_numeric_date(serial: float, code: str, *, is_1904: bool) -> str | None:
    """Return a date such as 01/02/26 in ISO 8601, or None if `code` does not show such a date."""
    if not (precision := _get_date_precision(code)):
        return None
    # The 1900 system counts a 29 February 1900.
    epoch = datetime.datetime(*(1904, 1, 1) if is_1904 else (1899, 12, 30 + (0 < serial < 60)))
    try:
        moment = epoch + datetime.timedelta(seconds=round(serial * _SECONDS_PER_DAY))
    except OverflowError:
        return None
    if precision == "days" or moment.time() == datetime.time():
        return moment.date().isoformat()
    return moment.isoformat(" ", precision)
