"""The output files of a report, and the escaping of special characters in each format."""

import csv
import html.parser
import shutil
import subprocess
from xml.etree import ElementTree

import click
import pytest
from report.factories import make_trial, write_run, write_sweep

from dlx_report import plots
from dlx_report.builder import build_report
from dlx_report.renderers.latex import render_latex
from dlx_report.renderers.markdown import render_markdown
from dlx_report.renderers.terminal import render_terminal
from support import invoke_cli

LABELS = ["<b>", "=1+1", "a_b%", "$x$", "a|b", "_[ε]\\*", "ε±1", "q\u0307", "007", "1e3"]


class ParsedPage(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def label_report(tmp_path_factory):
    """Report on `LABELS` as variants and tasks. Return the directory and the terminal output."""
    directory = tmp_path_factory.mktemp("labels")
    trials = [
        make_trial(variant, domain, seed, *([seed, 2 + seed - i] if i else [3]), step=100 * bool(i))
        for i, variant in enumerate([*LABELS, "red\x1b[31m\n"])
        for domain in LABELS
        for seed in (1, 2)
    ]
    write_sweep(directory, trials, name="<b>")
    (directory / "published.csv").write_text("variant,domain,reward,source\n<b>,$x$,3,=1+1 <b> $x$")
    result = invoke_cli("report", directory, "--measure", "reward")
    assert result.exit_code == 0, result.output
    return directory, result.output


def read_output_file(label_report, name):
    return (label_report[0] / name).read_text(encoding="utf-8-sig")


def test_terminal_shows_labels_verbatim_and_escapes_control_characters(label_report):
    first_cells = {line.split()[0] for line in label_report[1].splitlines() if line}

    assert {*LABELS, r"red\x1b[31m\n"} <= first_cells


def test_html_escapes_labels_and_has_no_external_resources(label_report):
    text = read_output_file(label_report, "report.html")
    page = ParsedPage(text)

    assert {*LABELS, "<b> (published)"} <= set(page.texts)
    assert not page.tags & {"b", "script"}
    assert [link[:5] for link in page.links] == ["data:"] * 4  # the icon and three plots
    assert "url(" not in text


def test_csv_escapes_formulas_and_keeps_negative_numbers(label_report):
    rows = list(csv.DictReader(read_output_file(label_report, "report/estimates.csv").splitlines()))

    for column in ("variant", "simulator.domain"):
        assert {*LABELS, "'=1+1"} - {row[column] for row in rows} == {"=1+1"}
    assert not any(text.startswith("=") for row in rows for text in row.values())
    assert min(float(row["value"]) for row in rows) < 0


def test_markdown_escapes_labels(label_report):
    markdown = pytest.importorskip("markdown")
    text = read_output_file(label_report, "report/tables.md")

    page = ParsedPage(markdown.markdown(text, extensions=["tables"]))

    assert set(LABELS) <= set(page.texts)
    assert not page.tags & {"b", "em", "a"}
    assert "$" not in text  # GitHub parses it as a math delimiter.


def test_latex_escapes_labels(label_report):
    first_cells = {
        line.split(" & ")[0]
        for line in read_output_file(label_report, "report/tables.tex").splitlines()
    }

    assert {"=1+1", r"a\_b\%", r"\$x\$", r"a{\textbar}b", "007", "1e3"} <= first_cells
    assert r"\ensuremath{<}b\ensuremath{>}" in first_cells
    assert r"\_{[}\ensuremath{\varepsilon}{]}{\textbackslash}{*}" in first_cells
    assert r"\ensuremath{\varepsilon}\ensuremath{\pm}1" in first_cells


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("e\u0301", r"\'e"),
        ("q\u0307", "q\u0307"),
        ("жук 日本 ✓", "жук 日本 ✓"),
        ("a---b", "a-{}-{}-b"),
        ("-1.50", "$-$1.50"),
        ('"a"', r"\texttt{\char34}a\texttt{\char34}"),
    ],
)
def test_latex_needs_no_extra_package_and_forms_no_ligature(tmp_path, label, expected):
    write_sweep(tmp_path, [make_trial(label, None, 1, 5)])

    assert f"\n{expected} & 1 & 100 & " in render_latex(build_report([tmp_path]))


@pytest.mark.parametrize("render", [render_terminal, render_markdown])
def test_columns_are_aligned_by_display_width(tmp_path, render):
    # Each label is 4 terminal columns wide: a combining mark has width 0, and an ideograph 2.
    labels = ["abcd", "q\u0307x\u0302yz", "日本", "ε±ε±"]
    write_sweep(tmp_path, [make_trial(label, None, 1, 5) for label in labels])

    lines = click.unstyle(render(build_report([tmp_path]))).splitlines()

    rows = [next(line for line in lines if label in line and "5.00" in line) for label in labels]
    assert [row.replace(label, "abcd") for row, label in zip(rows, labels, strict=True)] == [
        rows[0]
    ] * 4


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_with_pdflatex(label_report, tmp_path):
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    # pdfLaTeX cannot typeset a combining mark that has no precomposed form.
    tables = read_output_file(label_report, "report/tables.tex").replace("\u0307", "")
    text = "\n".join([preamble, tables, r"\end{document}"])
    (tmp_path / "paper.tex").write_text(text, encoding="utf-8")

    command = ["pdflatex", "-draftmode", "-interaction=nonstopmode", "paper.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True)

    assert process.returncode == 0, process.stdout.decode(errors="replace")


def test_plots_show_labels_verbatim(label_report):
    svg = ElementTree.parse(label_report[0] / "report/tasks-reward.svg")
    texts = {element.text for element in svg.iterfind(".//{*}text")}

    assert {*LABELS, *(f"domain {label}" for label in LABELS), "<b> (published)"} <= texts
    assert (label_report[0] / "report/tasks-reward.png").read_bytes().startswith(b"\x89PNG")


def test_panel_limit_is_applied_and_stated_in_the_caption(tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "MAX_PANELS", 2)
    write_sweep(
        tmp_path, [make_trial("a", domain, 1, 5, step=0) for domain in ("cr", "日本", "lap")]
    )

    [[_, per_task_plot]] = plots.draw_plots(build_report([tmp_path], metrics=["reward"]))

    assert "Only the first 2 of 3 tasks" in per_task_plot.caption
    assert "domain 日本".encode() in per_task_plot.svg
    assert b"domain lap" not in per_task_plot.svg


def test_new_report_deletes_only_stale_files_of_the_previous_report(tmp_path):
    runs = [write_run(tmp_path / name, [1], settings={"policy.use": name}) for name in "ab"]
    files_directory = tmp_path / "out/report"
    invoke_cli("report", *runs, "--measure", "reward", "--out", files_directory.parent)
    assert (files_directory / "differences.png").exists()
    (files_directory / "user.png").touch()

    invoke_cli("report", runs[0], "--measure", "train.reward", "--out", files_directory.parent)

    assert sorted(file.name for file in files_directory.glob("*.png")) == ["curves.png", "user.png"]
