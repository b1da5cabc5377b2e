"""Renders a report's main tables for a terminal."""

import textwrap
from collections.abc import Sequence

import click
from tabulate import tabulate

from dlx_report.document import Report
from dlx_report.tables import ReportTable

MAX_PER_TASK_ROWS = 40
LINE_WIDTH = 100


def render_terminal(report: Report) -> str:
    """Return the summary tables of `report`, and each section's first per-task table if short."""
    lines = [click.style(report.name, bold=True)]
    lines += _wrap_paragraphs([report.description, *report.warnings])
    for section in report.sections:
        lines += ["", click.style(section.title, bold=True), *_wrap_paragraphs(section.notes)]
        for table in section.per_task_tables[:1]:
            if len(table.rows) <= MAX_PER_TASK_ROWS:
                lines += _render_table(table, max_columns=5)
        for table in section.summary_tables:
            lines += _render_table(table, max_columns=8)
    return "\n".join(lines)


def _render_table(table: ReportTable, max_columns: int) -> list[str]:
    lines = []
    for page in table.iter_pages(max_rows=len(table.rows), max_columns=max_columns):
        grid = tabulate(
            [page.header, *page.rows],  # `headers=` would widen every column by two characters.
            tablefmt="plain",
            colalign=page.column_alignments,
            disable_numparse=True,
        )
        lines += ["", click.style(page.title, bold=True), grid, *_wrap_paragraphs(page.notes)]
    return lines


def _wrap_paragraphs(paragraphs: Sequence[str]) -> list[str]:
    return [
        textwrap.fill(paragraph, LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
        for paragraph in paragraphs
    ]
