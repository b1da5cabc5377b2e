"""Writes `report.html` and the `report/` directory."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

import dlx
from dlx.storage import write_file_atomically
from dlx_report.document import Report
from dlx_report.plots import draw_plots
from dlx_report.renderers.csv import render_csv
from dlx_report.renderers.html import render_html
from dlx_report.renderers.latex import render_latex
from dlx_report.renderers.markdown import render_markdown

FILE_LIST_NAME = ".written"
"""The file that lists a report's files, so that the next report deletes only those."""


def write_report(report: Report, output_directory: str | os.PathLike[str]) -> Path:
    """Write every file of a report, and return the path of `report.html`.

    Args:
        report: The content to render.
        output_directory: The parent of `report.html` and `report/`. It is created if missing.
    """
    html_file, files_directory = (
        Path(output_directory, "report.html"),
        Path(output_directory, "report"),
    )
    try:
        files_directory.mkdir(parents=True, exist_ok=True)
        section_plots = draw_plots(report)
        files = {
            "estimates.csv": render_csv(report).encode("utf-8-sig"),
            "tables.md": render_markdown(report).encode(),
            "tables.tex": render_latex(report).encode(),
        }
        for plot in (plot for plots in section_plots for plot in plots):
            files |= {f"{plot.name}.png": plot.png, f"{plot.name}.svg": plot.svg}
        _replace_files(files_directory, files)
        write_file_atomically(html_file, render_html(report, section_plots).encode())
    except (PermissionError, NotADirectoryError, FileExistsError, IsADirectoryError) as error:
        raise dlx.InputError(
            f"cannot write to {error.filename}: {error.strerror}. Choose another --out."
        ) from error
    except OSError as error:
        raise dlx.RunError(
            f"cannot write to {output_directory}: {error.strerror or error}. "
            "Fix the cause, or choose another --out."
        ) from error
    return html_file


def _replace_files(directory: Path, files: Mapping[str, bytes]) -> None:
    """Write `files` to `directory`, and delete the previous report's other files."""
    file_list = directory / FILE_LIST_NAME
    with contextlib.suppress(FileNotFoundError):
        stale_names = set(file_list.read_text(errors="replace").split()) - files.keys()
        for path in [path for path in directory.iterdir() if path.name in stale_names]:
            path.unlink()
    write_file_atomically(file_list, "\n".join(files).encode())
    for name, content in files.items():
        write_file_atomically(directory / name, content)
