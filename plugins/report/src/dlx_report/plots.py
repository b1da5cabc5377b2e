"""Draws learning curves and paired differences as PNG and SVG."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from dlx import Floats
from dlx_report.comparison import Comparison, TaskSet, format_metric_name, get_display_scale
from dlx_report.document import Report, ReportSection
from dlx_report.text import format_count

MAX_PANELS = 24
MAX_VARIANTS = 16

# The Okabe-Ito palette, which is colour-blind safe, with brown substituted for yellow.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#8c613c"]
MARKERS = "D^svP<X>"
RC_PARAMS: dict[str, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "dlx",  # A fixed salt makes the SVG output deterministic.
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#ebebeb",
    "axes.axisbelow": True,
    "lines.linewidth": 1.4,
    "legend.frameon": False,
}

# In inches. The layout is fixed because Matplotlib's layout engines multiply the drawing time.
FIGURE_WIDTH, LEFT_MARGIN, BOTTOM_MARGIN, ROW_GAP, LEGEND_ROW_HEIGHT = 10.0, 0.7, 0.6, 0.7, 0.2


@attrs.frozen(kw_only=True)
class RenderedPlot:
    """One figure in both image formats. `name` is its file name without the extension."""

    name: str
    caption: str
    is_per_task: bool
    png: bytes
    svg: bytes


class _CurvePanel(NamedTuple):
    title: str
    tasks: TaskSet
    metric: str


class _ConfidenceBand(NamedTuple):
    steps: Sequence[int]
    lower: Floats  # [steps]
    upper: Floats  # [steps]
    colour: str


def draw_plots(report: Report) -> list[list[RenderedPlot]]:
    """Return the plots of each section of `report`."""
    with matplotlib.style.context(["default", RC_PARAMS]), warnings.catch_warnings():
        # A missing glyph is a box in the PNG, and is rendered with the viewer's fonts in the SVG.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        return [
            list(_draw_section_plots(section, f"{number}-" if len(report.sections) > 1 else ""))
            for number, section in enumerate(report.sections, start=1)
        ]


def _draw_section_plots(section: ReportSection, name_prefix: str) -> Iterator[RenderedPlot]:
    def render_figure(
        figure: Figure, name: str, caption: str, *, is_per_task: bool = False
    ) -> RenderedPlot:
        footer = f"{section.title}."
        figure.text(0.995, 0.002, footer, ha="right", va="bottom", size=7, color="#666666")
        png, svg = io.BytesIO(), io.BytesIO()
        figure.savefig(png, format="png", dpi=150)
        figure.savefig(svg, format="svg", metadata={"Date": None})
        return RenderedPlot(
            name=name_prefix + name,
            caption=caption,
            is_per_task=is_per_task,
            png=png.getvalue(),
            svg=svg.getvalue(),
        )

    comparison, metrics = section.comparison, section.comparison.metrics
    if not metrics:
        return
    notes = (
        "Bands are 95% intervals. Where there is none, thin lines are single seeds. "
        "A horizontal dashed line is a policy that does not train."
    )
    if comparison.published_results:
        notes += " Published results are at the right edge, regardless of their training length."
    notes += _format_truncation_note(MAX_VARIANTS, len(comparison.runs), "variants")
    for number, tasks in enumerate(comparison.task_sets, start=1):
        panels = [_CurvePanel(format_metric_name(metric), tasks, metric) for metric in metrics]
        scope = comparison.format_task_set(tasks)
        figure = _draw_curves(comparison, panels, f"Mean {scope}")
        name = "curves" if number == 1 else f"curves-{number}"
        yield render_figure(figure, name, f"Learning curves {scope}. {notes}")
    if diagnostic_metrics := comparison.diagnostic_metrics:
        tasks = comparison.task_sets[0]
        panels = [_CurvePanel(format_metric_name(m), tasks, m) for m in diagnostic_metrics]
        title = f"Training diagnostics {comparison.format_task_set(tasks)}"
        caption = f"{title}. {notes}{_format_truncation_note(MAX_PANELS, len(panels), 'metrics')}"
        figure = _draw_curves(comparison, panels[:MAX_PANELS], title)
        yield render_figure(figure, "diagnostics", caption)
    if variant_tasks := list(comparison.iter_baseline_comparisons()):
        caption = (
            f"Paired differences from {comparison.baseline}, with 95% intervals. "
            "Where there is none, crosses are single seeds."
        )
        caption += _format_truncation_note(MAX_VARIANTS, len(variant_tasks), "variants")
        figure = _draw_differences(comparison, variant_tasks[:MAX_VARIANTS])
        yield render_figure(figure, "differences", caption)
    slugs = [re.sub(r"[^a-z0-9]+", "-", metric.lower())[:60] for metric in metrics]
    for index, metric in enumerate(metrics if len(comparison.tasks) > 1 else ()):
        panels = [_CurvePanel(comparison.format_task(t), (t,), metric) for t in comparison.tasks]
        title = f"Mean {format_metric_name(metric)} on each task"
        name = f"tasks-{slugs[index]}" + f"-{index}" * (slugs[index] in slugs[:index])
        caption = f"{title}. {notes}{_format_truncation_note(MAX_PANELS, len(panels), 'tasks')}"
        figure = _draw_curves(comparison, panels[:MAX_PANELS], title)
        yield render_figure(figure, name, caption, is_per_task=True)


def _draw_curves(comparison: Comparison, panels: Sequence[_CurvePanel], title: str) -> Figure:
    variants = {v for panel in panels for v in comparison.find_covering_variants(panel.tasks)}
    handles = {
        variant: Line2D([], [], **style)
        for variant, style in _get_line_styles(comparison).items()
        if variant in variants
    }
    labels = [_truncate_middle(variant, 90) for variant in handles]
    entry_width = 0.7 + 0.07 * max(map(len, labels), default=1)
    column_count = max(1, min(len(labels), int(FIGURE_WIDTH / entry_width)))
    figure, subplots = _create_subplots(
        len(panels),
        title,
        top_margin=0.85 + LEGEND_ROW_HEIGHT * math.ceil(len(labels) / column_count),
        panel_height=2.3 if len(panels) <= 6 else 1.4,
    )
    anchor = (0.5, 1 - 0.33 / figure.get_figheight())
    figure.legend(
        handles.values(), labels, loc="upper center", bbox_to_anchor=anchor, ncols=column_count
    )
    figure.supxlabel("training dialogues", y=0.14 / figure.get_figheight(), size=9)
    for axes, panel in zip(subplots, panels, strict=True):
        _draw_curve_panel(axes, comparison, panel)
    return figure


def _draw_curve_panel(axes: Axes, comparison: Comparison, panel: _CurvePanel) -> None:
    scale, line_styles = get_display_scale(panel.metric), _get_line_styles(comparison)
    max_step, bands = 0, []
    for variant, style in line_styles.items():
        if curve := comparison.estimate_curve(variant, panel.tasks, panel.metric):
            steps, estimate, means = curve.steps, curve.estimate, curve.estimate.value
            max_step = max(max_step, steps[-1])
            if steps[-1]:
                axes.plot(steps, means * scale, marker="o" if len(steps) == 1 else "", **style)
            else:
                axes.axhline(means[0] * scale, **style)
                axes.update_datalim([(0, means[0] * scale)])
            if not np.isnan(estimate.low).all():
                lower, upper = estimate.low * scale, estimate.high * scale
                bands.append(_ConfidenceBand(steps, lower, upper, style["color"]))
            elif max(estimate.seed_count_range) > 1:
                _draw_seed_curves(axes, steps, estimate.seed_values * scale, style["color"])
    axes.xaxis.set_visible(max_step > 0)
    max_step = max_step or 1
    for variant, style in line_styles.items():
        published_mean = comparison.compute_published_mean(variant, panel.tasks, panel.metric)
        if published_mean is not None:
            axes.plot([max_step], [published_mean * scale], zorder=3, **style)

    x_max = 1.04 * max_step
    _draw_confidence_bands(axes, bands, x_max)
    if comparison.step:
        axes.axvline(comparison.step, color="#888888", linewidth=0.8)
    axes.set_xlim(0, x_max)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.set_title("\n".join(textwrap.wrap(_truncate_middle(panel.title, 72), 40)), y=1)


def _draw_seed_curves(axes: Axes, steps: Sequence[int], values: Floats, colour: str) -> None:
    """Draw a thin line for each distinct row of the [seeds, steps] `values`."""
    style: dict[str, Any] = {"color": colour, "linewidth": 0.6, "alpha": 0.6}
    for row in np.unique(values, axis=0):
        if steps[-1]:
            axes.plot(steps, row, marker="x" if len(steps) == 1 else "", **style)
        else:
            axes.axhline(row[0], **style)
            axes.update_datalim([(0, row[0])])


def _draw_confidence_bands(axes: Axes, bands: Sequence[_ConfidenceBand], x_max: float) -> None:
    """Draw `bands`, extending the y range of `axes` by at most a quarter in each direction.

    Without that limit, the wide band of a three-seed variant would flatten the curves. The band of
    a policy that does not train spans 0 to `x_max`.
    """
    axes.autoscale_view()
    y_min, y_max = axes.get_ylim()
    if math.isclose(y_min, y_max):  # A constant, such as a fixed epsilon, with rounding errors.
        y_min, y_max = y_min - abs(y_min) / 20, y_max + abs(y_max) / 20
    band_min = min([y_min, *(float(np.nanmin(band.lower)) for band in bands)])
    band_max = max([y_max, *(float(np.nanmax(band.upper)) for band in bands)])
    max_padding = (y_max - y_min) / 4
    axes.set_ylim(max(band_min, y_min - max_padding), min(band_max, y_max + max_padding))
    for steps, lower, upper, colour in bands:
        if len(steps) == 1 and steps[0]:
            axes.vlines(steps, lower, upper, color=colour, alpha=0.5)
        else:
            x_values = steps if steps[-1] else [0, x_max]
            axes.fill_between(x_values, lower, upper, color=colour, alpha=0.13, lw=0)


def _draw_differences(
    comparison: Comparison, variant_tasks: Sequence[tuple[str, TaskSet]]
) -> Figure:
    line_styles, row_count = _get_line_styles(comparison), len(variant_tasks)
    labels = [
        _truncate_middle(variant, 40)
        + (f" ({format_count(len(tasks), 'task')})" if tasks != comparison.tasks else "")
        for variant, tasks in variant_tasks
    ]
    left_margin = 0.45 + 0.075 * max(map(len, labels))
    figure, subplots = _create_subplots(
        len(comparison.metrics),
        f"Paired differences from {_truncate_middle(comparison.baseline, 80)}",
        top_margin=0.7,
        panel_height=0.3 + 0.22 * row_count,
        left_margin=left_margin,
    )
    for axes, metric in zip(subplots, comparison.metrics, strict=True):
        scale = get_display_scale(metric)
        axes.axvline(0, color="#888888", linewidth=0.8)
        for row, (variant, tasks) in enumerate(variant_tasks):
            if estimate := comparison.estimate_difference(variant, tasks, metric):
                colour = line_styles.get(variant, {}).get("color", "#666666")
                axes.plot(estimate.value * scale, [row], "o", color=colour, ms=5)
                if estimate.has_interval:
                    axes.hlines([row], estimate.low * scale, estimate.high * scale, color=colour)
                elif max(estimate.seed_count_range) > 1:
                    values = estimate.seed_values[:, 0] * scale
                    axes.plot(values, np.full_like(values, row), "x", color=colour, ms=4)
        axes.set_yticks(range(row_count), labels)
        axes.tick_params(labelleft=axes.get_position().x0 * FIGURE_WIDTH < left_margin + 0.01)
        axes.set_ylim(row_count - 0.4, -0.6)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.set_title(_truncate_middle(format_metric_name(metric), 36), y=1)
    return figure


def _create_subplots(
    panel_count: int,
    title: str,
    *,
    top_margin: float,
    panel_height: float,
    left_margin: float = LEFT_MARGIN,
) -> tuple[Figure, list[Axes]]:
    """Create a figure with `panel_count` subplots in up to three columns. Sizes are in inches."""
    column_count = 2 if panel_count == 4 else min(panel_count, 3)
    row_count = math.ceil(panel_count / column_count)
    height = top_margin + row_count * panel_height + (row_count - 1) * ROW_GAP + BOTTOM_MARGIN
    figure = Figure(figsize=(FIGURE_WIDTH, height))
    figure.suptitle(_truncate_middle(title, 110), y=1 - 0.1 / height, weight="bold", size=10)
    grid = figure.add_gridspec(
        row_count,
        column_count,
        left=left_margin / FIGURE_WIDTH,
        right=0.98,
        top=1 - top_margin / height,
        bottom=BOTTOM_MARGIN / height,
        hspace=ROW_GAP / panel_height,
        wspace=0.22,
    )
    return figure, [figure.add_subplot(grid[index]) for index in range(panel_count)]


def _get_line_styles(comparison: Comparison) -> dict[str, dict[str, Any]]:
    """Return the `Line2D` properties of each plotted variant, which are equal in all plots."""
    styles: dict[str, dict[str, Any]] = {}
    for index, (variant, tasks) in enumerate(list(comparison.runs.items())[:MAX_VARIANTS]):
        is_trained = any(runs[0].final_step for runs in tasks.values())
        line_style = "--" if not is_trained else "-" if index < len(COLOURS) else "-."
        styles[variant] = {"color": COLOURS[index % len(COLOURS)], "linestyle": line_style}
    for variant, marker in zip(comparison.published_results, MARKERS, strict=False):
        styles[variant] = {
            "color": "black",
            "linestyle": "",
            "marker": marker,
            "mfc": "none",
            "ms": 5,
        }
    return styles


def _truncate_middle(text: str, max_length: int) -> str:
    """Shorten `text` to `max_length` by eliding its middle: labels often differ only at the end."""
    if len(text) <= max_length:
        return text
    return f"{text[: max_length // 2 - 1]}…{text[-max_length // 2 :]}"


def _format_truncation_note(max_count: int, total_count: int, plural_noun: str) -> str:
    if total_count <= max_count:
        return ""
    return f" Only the first {max_count} of {total_count:,} {plural_noun} are drawn."
