"""Normalization of table cells: whitespace, spelling variants, numbers, bins and entity names.

The output of these functions determines the domain hash.
"""

import collections
import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

NOT_AVAILABLE = "not available"
"""The value of a cell whose content is unknown."""

_TRANSLATION_TABLE = (
    dict.fromkeys([*range(32), *range(127, 160)], " ")  # control characters
    | dict.fromkeys([0x200B, 0xFEFF])  # zero-width characters
    | dict.fromkeys(range(0xD800, 0xE000), "\ufffd")  # lone surrogates, which JSON can contain
)
_SIGN = r"[-+−]?"
_CURRENCY = r"(?:[A-Z]{0,2}[$£€¥₹₩₽]|[A-Z]{3} )"
_QUANTITY = re.compile(
    rf"({_SIGN})({_CURRENCY}?) ?({_SIGN})([.,]?\d(?:[\d.,' ]*\d)?)([eE][-+]\d\d?)? ?(\D{{0,12}})"
)
# Digit groups have three digits. In Indian notation, all but the last have two.
_NUMERAL_BY_DECIMAL_MARK = {
    decimal_mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([{separator}' ]\d{{2,3}})*[{separator}' ]\d{{3}})"
        rf"([{decimal_mark}]\d+)?"
    )
    for decimal_mark, separator in (".,", ",.")
}


class Quantity(NamedTuple):
    """A number with its case-folded unit or currency, which is empty if there is none."""

    number: float
    unit: str


def normalize_text(text: str) -> str:
    """Apply NFC, replace control characters with spaces, and collapse and strip whitespace.

    Args:
        text: any string.
    """
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_TRANSLATION_TABLE))
    return " ".join(text.split())


def casefold_text(text: str) -> str:
    """Return the key for case-insensitive comparison: `normalize_text(text)`, case-folded.

    Args:
        text: any string.
    """
    return normalize_text(text).casefold()


def parse_quantity(text: str, decimal_mark: str) -> Quantity | None:
    """Parse a number such as `12.5`, `1.4E+01`, `$1,200` or `3 kg`. Return None for other text.

    Args:
        text: a normalized cell.
        decimal_mark: "." or ",".
    """
    match = _QUANTITY.fullmatch(text)
    if not match:
        return None
    outer_sign, currency, inner_sign, numeral, exponent, suffix = match.groups("")
    if not _NUMERAL_BY_DECIMAL_MARK[decimal_mark].fullmatch(numeral):
        return None
    number = float(re.sub(rf"[^\d{decimal_mark}]", "", numeral).replace(",", ".") + exponent)
    if not math.isfinite(number):
        return None
    is_negative = bool((outer_sign + inner_sign).strip("+"))
    return Quantity(-number if is_negative else number, casefold_text(currency + suffix))


def normalize_cells(cells: Sequence[str], unknown_markers: Iterable[str]) -> list[str]:
    """Normalize `cells`, and replace empty ones and `unknown_markers` with `NOT_AVAILABLE`."""
    markers = {"", NOT_AVAILABLE, *map(casefold_text, unknown_markers)}
    normalized = {cell: normalize_text(cell) for cell in set(cells)}
    known = {cell: text for cell, text in normalized.items() if text.casefold() not in markers}
    return [known.get(cell, NOT_AVAILABLE) for cell in cells]


def compute_spelling_key(text: str) -> str:
    """Return `text` without the differences of letter case, character width or a final period."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def find_canonical_spellings(cells: Iterable[str]) -> dict[str, str]:
    """Map each known value in `cells`, which may be a `Counter`, to its most frequent spelling."""
    counts = collections.Counter(cells)
    del counts[NOT_AVAILABLE]
    keys = {text: compute_spelling_key(text) for text in counts}
    canonical: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text.isupper(), text.swapcase())):
        canonical.setdefault(keys[text], text)
    return {text: canonical[keys[text]] for text in counts}


def build_bins(
    bin_edges: Sequence[float], texts: Sequence[str], first_template: str, last_template: str
) -> dict[str, tuple[float, float]]:
    """Map each bin's label to its interval `[low, high)`, given increasing edges and their text."""
    inner_labels = (f"{low} to {high}" for low, high in itertools.pairwise(texts))
    labels = [first_template.format(texts[0]), *inner_labels, last_template.format(texts[-1])]
    return dict(zip(labels, itertools.pairwise([-math.inf, *bin_edges, math.inf]), strict=True))


def assign_unique_names(cells: Sequence[str]) -> list[str]:
    """Return a unique name per row: `item 7` for an empty cell, `Rex (2)` for the second Rex."""
    names = [normalize_text(cell) or f"item {row}" for row, cell in enumerate(cells, start=1)]
    existing_keys = {name.casefold() for name in names}
    occurrences: collections.Counter[str] = collections.Counter()
    for row, name in enumerate(names):
        key = name.casefold()
        occurrences[key] += 1
        if occurrences[key] > 1:
            while f"{key} ({occurrences[key]})" in existing_keys:
                occurrences[key] += 1
            names[row] = f"{name} ({occurrences[key]})"
    return names
