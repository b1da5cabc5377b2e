"""Tables, intervals and learning curves from dlx runs."""

lazy from dlx_report.builder import build_report
lazy from dlx_report.document import Report
lazy from dlx_report.estimates import Estimate
lazy from dlx_report.writer import write_report

__all__ = ["Estimate", "Report", "build_report", "write_report"]
