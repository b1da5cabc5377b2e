"""The format-independent content of a report, which is the input of every renderer."""

import functools
from collections.abc import Sequence

import attrs

from dlx_report.comparison import Comparison
from dlx_report.estimates import Estimate, iter_estimates
from dlx_report.tables import ReportTable


@attrs.frozen(kw_only=True)
class ReportSection:
    """The tables for one data kind, simulator and rules version."""

    title: str
    comparison: Comparison
    notes: Sequence[str]
    summary_tables: Sequence[ReportTable]
    per_task_tables: Sequence[ReportTable]  # one per metric


@attrs.frozen(kw_only=True)
class Report:
    """The sections of a report, with the description and warnings that apply to all of them."""

    name: str
    description: str
    warnings: Sequence[str]
    sections: Sequence[ReportSection] = attrs.field(repr=False)

    @functools.cached_property
    def estimates(self) -> list[Estimate]:
        """The unrounded estimates of all sections."""
        return [each for section in self.sections for each in iter_estimates(section.comparison)]
