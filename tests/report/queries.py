"""Builds a report and reads its text and its estimates."""

import csv
import io

import pytest

from dlx_report.builder import build_report
from dlx_report.renderers.csv import render_csv
from dlx_report.renderers.terminal import render_terminal


def read_estimates(report):
    return list(csv.DictReader(io.StringIO(render_csv(report))))


def query_report(*directories, **options):
    """Return the report's terminal text, and a function that selects values from its CSV rows."""
    report = build_report(directories, **options)
    rows = read_estimates(report)

    def select_values(statistic, key_column="variant", measure="reward", **filters):
        criteria = {"statistic": statistic, "measure": measure, **filters}.items()
        matches = [
            (row[key_column], float(row["value"])) for row in rows if criteria <= row.items()
        ]
        assert len(matches) == len(dict(matches))
        return pytest.approx(dict(matches))

    return " ".join(render_terminal(report).split()), select_values
