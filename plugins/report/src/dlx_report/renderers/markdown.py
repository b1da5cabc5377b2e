"""Renders `tables.md`."""

import re

from tabulate import tabulate

from dlx_report.document import Report
from dlx_report.tables import ReportTable


def render_markdown(report: Report) -> str:
    """Return every table of `report` as a Markdown pipe table, with its title and notes."""
    blocks = [f"# {_escape_markdown(report.name)}"]
    blocks += map(_escape_markdown, [report.description, *report.warnings])
    for section in report.sections:
        blocks += [f"## {_escape_markdown(section.title)}", *map(_escape_markdown, section.notes)]
        for table in (*section.summary_tables, *section.per_task_tables):
            blocks += [f"### {_escape_markdown(table.title)}", _render_table(table)]
            blocks += map(_escape_markdown, table.notes)
    return "\n\n".join(blocks) + "\n"


def _render_table(table: ReportTable) -> str:
    header, *body = ([*map(_escape_markdown, row)] for row in (table.header, *table.rows))
    return tabulate(
        body, header, tablefmt="pipe", colalign=table.column_alignments, disable_numparse=True
    )


def _escape_markdown(text: str) -> str:
    """Escape `text`, with HTML entities where some dialects support no backslash escape."""
    text = re.sub(r"[&<>$~]", lambda match: f"&#{ord(match[0])};", text)
    text = re.sub(r"[\\`*_\[\]|]|(?<!&)#|^[-+](?= )", r"\\\g<0>", text)
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", text)
