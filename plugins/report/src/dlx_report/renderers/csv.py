"""Renders `estimates.csv`, with one unrounded estimate per row."""

import csv
import io

from dlx.storage import escape_csv_formula
from dlx_report.document import Report
from dlx_report.estimates import Estimate

# The axes are inserted between these.
LEADING_COLUMNS = ["data", "simulator", "rules", "statistic", "variant", "baseline"]
TRAILING_COLUMNS = [
    *("tasks", "seeds", "measure", "value", "low", "high"),
    *("interval", "published", "seed_values", "rank"),
]


def render_csv(report: Report) -> str:
    """Return every estimate of `report` as CSV, with formula-like text escaped."""
    first = report.sections[0].comparison
    columns = [*LEADING_COLUMNS, *first.axes, *first.agent_axes, *TRAILING_COLUMNS]
    if any(estimate.non_standard for estimate in report.estimates):
        columns.append("non_standard")
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(escape_csv_formula, columns))
    for row in map(_convert_to_row, report.estimates):
        cells = map(row.get, columns)
        writer.writerow(escape_csv_formula(c) if isinstance(c, str) else c for c in cells)
    return buffer.getvalue()


def _convert_to_row(estimate: Estimate) -> dict[str, str | float | None]:
    row: dict[str, str | float | None] = {
        **estimate.axes,
        "data": estimate.data_kind,
        "simulator": estimate.simulator,
        "rules": estimate.rules_version,
        "statistic": estimate.statistic,
        "variant": estimate.variant,
        "baseline": estimate.baseline,
        "tasks": estimate.task_count,
        "seeds": estimate.seed_count,
        "measure": estimate.metric,
        "value": estimate.value,
        "published": estimate.citation,
        "rank": estimate.rank,
        "non_standard": estimate.non_standard,
    }
    if estimate.low is not None:
        row |= {"interval": "seeds", "low": estimate.low, "high": estimate.high}
    elif estimate.seed_count:
        row |= {"interval": "none", "seed_values": str(list(estimate.seed_values))}
    return row
