"""Detection and splitting of set-valued cells."""

import collections
import csv
import re
import statistics
from collections.abc import Sequence

# These also occur inside one value, as in an address or a URL.
AMBIGUOUS_SEPARATORS = (",", " / ", " + ", "/")
SEPARATORS = (";", "|", "•", "·", "、", "\N{FULLWIDTH COMMA}", *AMBIGUOUS_SEPARATORS)
SET_NAME_WORDS = frozenset(
    [
        "tags",
        "labels",
        "keywords",
        "features",
        "amenities",
        "facilities",
        "genres",
        "categories",
        "ingredients",
        "allergens",
        "colors",
        "colours",
        "sizes",
        "languages",
        "skills",
        "topics",
        "activities",
        "services",
        "options",
        "toppings",
    ]
)
MAX_MEAN_ELEMENT_LENGTH = 25
MAX_MEAN_ELEMENT_WORDS = 3.5

_LIST_LITERAL = re.compile(r"\[(.*)\]")
_QUOTED = re.compile(r"""\s*(["']).*\1\s*""")


def split_cell(cell: str, separator: str) -> list[str]:
    """Return the elements of `a, b` or of a list literal such as `["a", "b"]`."""
    if match := _LIST_LITERAL.fullmatch(cell):
        quoted = _QUOTED.fullmatch(match[1])
        quote = quoted[1] if quoted else '"'
        parts = next(csv.reader([match[1]], quotechar=quote, skipinitialspace=True), [])
    else:
        parts = cell.split(separator)
    return [element for part in parts if (element := part.strip())]


def find_separator(cells: Sequence[str]) -> str:
    """Return the first of `SEPARATORS` that at least a tenth as many cells have as any other."""
    counts = {separator: sum(separator in cell for cell in cells) for separator in SEPARATORS}
    return next(mark for mark, count in counts.items() if 10 * count >= max(counts.values()))


def is_set_column(cells: Sequence[str], name_words: Sequence[str]) -> bool:
    """Return whether the distinct `cells` are lists, as opposed to addresses, names or prose."""
    separator = find_separator(cells)
    lists = [elements for cell in cells if (elements := split_cell(cell.casefold(), separator))]
    elements = [element for elements in lists for element in elements]
    if not elements or all(re.fullmatch(r"-?\d+\.\d{4,}", element) for element in elements):
        return False  # Coordinates are a pair, not a set.
    if 2 * sum(bool(_LIST_LITERAL.fullmatch(cell)) for cell in cells) > len(cells):
        return True
    if len(elements) == len(lists):
        return False
    if SET_NAME_WORDS.intersection(name_words[-1:]):
        return True
    if (
        statistics.fmean(map(len, elements)) > MAX_MEAN_ELEMENT_LENGTH
        or statistics.fmean(element.count(" ") + 1 for element in elements) > MAX_MEAN_ELEMENT_WORDS
    ):
        return False
    counts = collections.Counter(element for elements in lists for element in set(elements))
    if separator not in AMBIGUOUS_SEPARATORS:
        return len(counts) < len(elements)
    if separator == "/" and 2 * len(counts) > len(lists):
        return False  # Paths have about one distinct part each.
    # The first part of an address belongs to that address alone, while a set's elements recur.
    # In "Smith, John" they recur too, but the length and each part's position are fixed.
    recurring_count = sum(counts[elements[0]] > 1 for elements in lists)
    later_elements = {element for elements in lists for element in elements[1:]}
    moved_count = sum(elements[0] in later_elements for elements in lists)
    is_positional = len(set(map(len, lists))) == 1 and 5 * moved_count < len(lists)
    return 2 * recurring_count >= len(lists) and not is_positional
