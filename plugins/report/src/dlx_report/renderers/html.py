"""Renders `report.html`, a self-contained page with no scripts or external resources."""

import base64
from collections.abc import Sequence

import jinja2

from dlx_report.document import Report
from dlx_report.plots import RenderedPlot
from dlx_report.published import PUBLISHED_SUFFIX


def render_html(report: Report, section_plots: Sequence[Sequence[RenderedPlot]]) -> str:
    """Return an HTML page with every table and plot.

    Args:
        report: The content to render.
        section_plots: The plots of each section of `report`, which are embedded as SVG.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dlx_report", "renderers"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return environment.get_template("page.html").render(
        report=report,
        sections=zip(report.sections, section_plots, strict=True),
        published_suffix=PUBLISHED_SUFFIX,
    )
