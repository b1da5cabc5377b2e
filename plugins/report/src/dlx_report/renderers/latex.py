"""Renders `tables.tex`."""

import re

from pylatexenc import latexencode  # type: ignore[import-untyped]

from dlx_report.document import Report
from dlx_report.tables import ReportTable

# These rules take precedence over pylatexenc's defaults.
_OVERRIDE_RULES = [
    # Outside Latin-1 and Greek, the defaults include macros such as \cyrzh that need more
    # packages. XeLaTeX and LuaLaTeX read those characters directly.
    (r"[^\x00-\xff\u0391-\u03c9]", r"\g<0>"),
    # At the start of a row, [ or * would be parsed as an argument of the preceding \\.
    (r"[\[\]*]", r"{\g<0>}"),
    # The default font encoding has other glyphs or ligatures for these ASCII characters.
    (r"\|", r"{\\textbar}"),
    (r"`", r"{\\textasciigrave}"),
    (r'"', r"\\texttt{\\char34}"),
    (r"-(?=-)", "-{}"),
    # The sign of a negative value is a minus, not a hyphen.
    (r"(?<![^ ({])-(?=\d+\.\d)", "$-$"),
]
_ENCODER = latexencode.UnicodeToLatexEncoder(
    conversion_rules=[
        latexencode.UnicodeToLatexConversionRule(
            latexencode.RULE_REGEX,
            [(re.compile(pattern), replacement) for pattern, replacement in _OVERRIDE_RULES],
        ),
        "defaults",
    ],
    unknown_char_warning=False,
)


def render_latex(report: Report) -> str:
    """Return every table of `report` as booktabs floats, split to fit a page."""
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for section in report.sections:
        for table in (*section.summary_tables, *section.per_task_tables):
            # A float is copied into a paper on its own, so each caption repeats the report's notes.
            notes = [f"{section.title}.", report.description, *report.warnings, *table.notes]
            for page in table.iter_pages(max_rows=40, max_columns=8):
                lines += _render_table(page, caption=" ".join([f"{page.title}.", *notes]))
    return "\n".join(lines) + "\n"


def _render_table(table: ReportTable, caption: str) -> list[str]:
    # tabulate's booktabs format would escape the cells a second time.
    header, *body = (
        " & ".join(map(_ENCODER.unicode_to_latex, row)) + r" \\"
        for row in (table.header, *table.rows)
    )
    column_spec = "".join(alignment[0] for alignment in table.column_alignments)
    return [
        "",
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{_ENCODER.unicode_to_latex(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{column_spec}}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
