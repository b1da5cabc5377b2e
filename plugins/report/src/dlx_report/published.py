"""Reads published results from a CSV file, including the dialects that spreadsheets export."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import attrs
lazy import chardet

import dlx
from dlx_report.runs import RunSet, SectionKey, TaskKey
from dlx_report.text import format_count, format_label, format_list, format_option_value

MAX_FILE_BYTES = 10_000_000
PUBLISHED_SUFFIX = " (published)"
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
HEADER_PATTERN = re.compile(r'(^|[,;\t])[ "]*variant[ "]*($|[,;\t])', re.IGNORECASE)
MISSING_VALUES = ("", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a", "na")

type _MatchKey = tuple[str | float, ...]
"""The normalized values of the columns that identify a task."""


@attrs.frozen(kw_only=True)
class PublishedResult:
    """One row of the CSV file, matched to a task of one report section."""

    variant: str  # ends with PUBLISHED_SUFFIX
    section_key: SectionKey
    task: TaskKey
    metrics: Mapping[str, float]
    citation: str


def read_published_results(
    path: Path, run_set: RunSet, metrics: Collection[str]
) -> tuple[list[PublishedResult], list[str]]:
    """Read published results, and match them to the tasks of a report.

    Args:
        path: The CSV file.
        run_set: The runs whose axes and settings the rows are matched against.
        metrics: The metric names that are valid as columns.

    Returns:
        The matched results, and warnings about excluded rows and columns.
    """
    (_, header), *rows = _read_rows(path)
    spec_keys = dict.fromkeys(key for run in run_set.runs for key in run.settings)
    axes = [*run_set.axes, *run_set.agent_axes]
    columns = [_resolve_column_name(name, axes, spec_keys, metrics) for name in header]
    _validate_columns(path, columns, run_set, metrics)
    key_columns = [name for name in columns if name and (name in axes or name in spec_keys)]
    agent_columns = [name for name in key_columns if name in run_set.agent_axes]
    task_index = _index_tasks(run_set, key_columns)

    results, unmatched_lines = [], []
    variant_spellings: dict[str, str] = {}
    first_lines: dict[tuple[str, _MatchKey], int] = {}
    for line_number, cells in rows:
        location = f"{path}, line {line_number}"
        row = _parse_row(cells, columns, location)
        variant = variant_spellings.setdefault(row["variant"].casefold(), row["variant"])
        match_key = tuple(_normalize_value(row[name]) for name in key_columns)
        if (first_line := first_lines.setdefault((variant, match_key), line_number)) != line_number:
            raise dlx.InputError(
                f'{location} repeats the variant "{variant}" and the task of line {first_line}. '
                "Remove one of the rows."
            )
        values = {
            metric: _parse_metric_value(row[metric], metric, location)
            for metric in metrics
            if row.get(metric, "").casefold() not in MISSING_VALUES
        }
        if match_key not in task_index:
            unmatched_lines.append(f"line {line_number}")
        settings = "".join(f" {name}={format_option_value(row[name])}" for name in agent_columns)
        results += [
            PublishedResult(
                variant=variant + settings + PUBLISHED_SUFFIX,
                section_key=section_key,
                task=task,
                metrics=values,
                citation=row["source"],
            )
            for section_key, task in sorted(task_index.get(match_key, ()))
        ]

    warnings = []
    if unmatched_lines:
        row_count = format_count(len(unmatched_lines), "published row")
        warnings.append(
            f"Excluded: {row_count} with no matching task ({format_list(unmatched_lines)})."
        )
    if unknown := [raw for raw, name in zip(header, columns, strict=True) if raw and not name]:
        warnings.append(
            f"Excluded: published columns that are not an axis or metric ({format_list(unknown)})."
        )
    return results, warnings


def _read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """Return the line number and the cells of the header and each later row of `path`."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise dlx.InputError(f"{path} is over {MAX_FILE_BYTES:,} bytes. Pass a smaller file.")
        encoding = chardet.detect(
            content, include_encodings=ENCODINGS, max_bytes=len(content) + 1, compat_names=False
        )["encoding"]
        text = content.decode(encoding or "utf-8")
        header = next(filter(HEADER_PATTERN.search, text.splitlines()), "")
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=max(",;\t", key=header.count))
        rows = [
            (reader.line_num, [format_label(" ".join(cell.split())) for cell in cells])
            for cells in reader
        ]
    except (OSError, UnicodeError, csv.Error) as error:
        reason = getattr(error, "strerror", None) or error
        raise dlx.InputError(f"cannot read {path}: {reason}. Pass a UTF-8 CSV file.") from error
    rows = [(line, cells) for line, cells in rows if any(cells) and not cells[0].startswith("```")]
    if not rows:
        raise dlx.InputError(f"{path} is empty. Add a header and one row per result.")
    # A title or Excel's "sep=;" may precede the header.
    is_header = ["variant" in map(str.casefold, cells) for _, cells in rows]
    return rows[is_header.index(True) :] if any(is_header) else rows


def _resolve_column_name(
    name: str, axes: Sequence[str], spec_keys: Collection[str], metrics: Collection[str]
) -> str:
    """Return the canonical form of the column `name`, or "" if it is unknown or ambiguous.

    Matching ignores case. The last component of an axis or a simulator key matches that key.
    """
    for candidate in ("variant", "source", *metrics, *axes, *spec_keys):
        if candidate.casefold() == name.casefold():
            return candidate
    task_keys = {*axes, *(key for key in spec_keys if key.startswith("simulator."))}
    matches = [key for key in task_keys if key.rpartition(".")[2].casefold() == name.casefold()]
    return matches[0] if len(matches) == 1 else ""


def _validate_columns(
    path: Path, columns: Sequence[str], run_set: RunSet, metrics: Collection[str]
) -> None:
    """Raise `dlx.InputError` that lists every missing or duplicate name in `columns`."""
    varying_axes = [
        axis
        for index, axis in enumerate(run_set.axes)
        if len({run.task[index] for run in run_set.runs}) > 1
    ]
    errors = [
        f'it has no column "{name}". Add one.'
        for name in ("variant", *varying_axes, "source")
        if name not in columns
    ]
    errors += [
        f'it has {columns.count(name)} columns for "{name}". Keep one.'
        for name in dict.fromkeys(columns)
        if name and columns.count(name) > 1
    ]
    if not any(metric in columns for metric in metrics):
        errors.append(f"it has no metric column. Add one of: {', '.join(metrics)}.")
    if errors:
        raise dlx.InputError("\n  ".join([f"{path} has an invalid header:", *errors]))


def _index_tasks(
    run_set: RunSet, key_columns: Sequence[str]
) -> dict[_MatchKey, set[tuple[SectionKey, TaskKey]]]:
    """Map each combination of `key_columns` values in `run_set` to its sections and tasks."""
    task_index: dict[_MatchKey, set[tuple[SectionKey, TaskKey]]] = {}
    for run in run_set.runs:
        task_labels = dict(zip(run_set.axes, run.task, strict=True))
        settings = {**task_labels, **run.settings, **run.sweep_axes}
        match_key = tuple(_normalize_value(settings.get(name, "")) for name in key_columns)
        task_index.setdefault(match_key, set()).add((run.section_key, run.task))
    return task_index


def _parse_row(cells: Sequence[str], columns: Sequence[str], location: str) -> dict[str, str]:
    """Map `columns` to `cells`, with "" for missing trailing cells. Errors name `location`."""
    if any(cells[len(columns) :]):
        raise dlx.InputError(
            f"{location} has {len(cells)} cells, but the header has {len(columns)}. "
            "Quote text that contains the delimiter."
        )
    row = dict.fromkeys(columns, "") | dict(zip(columns, cells, strict=False))
    for column in ("variant", "source"):
        if not row[column]:
            raise dlx.InputError(f"{location} has no {column}. Set it in every row.")
    return row


def _parse_metric_value(text: str, metric: str, location: str) -> float:
    value = _parse_number(text.removesuffix("%"))
    if value is None:
        raise dlx.InputError(f'{location}: {metric} is "{text}". Use a number or an empty cell.')
    value /= 100 if text.endswith("%") else 1
    if metric == "success" and not 0 <= value <= 1:
        raise dlx.InputError(f"{location}: success is {text}. Use 0 to 1, or 0% to 100%.")
    return value


def _parse_number(text: str) -> float | None:
    try:
        number = float(unicodedata.normalize("NFKC", text).replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _normalize_value(text: str) -> str | float:
    """Return `text` as a number or casefolded: spreadsheets write 1 as 1.0 and true as TRUE."""
    number = _parse_number(text)
    label = unicodedata.normalize("NFKC", format_option_value(text))
    return label.casefold() if number is None else number
