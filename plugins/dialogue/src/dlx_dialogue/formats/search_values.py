"""The values of a search slot: its categories, or the bins of its numbers, times or dates."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

from dlx_dialogue.columns.column import Column
from dlx_dialogue.columns.inference import ColumnType
from dlx_dialogue.formats import normalization
from dlx_dialogue.formats.domain_config import DomainConfig, DomainConfigError, parse_bin_edges

_OUTER_BIN_TEMPLATES = {
    ColumnType.NUMBER: ("under {}", "{} or more"),
    ColumnType.TIME: ("before {}", "{} or later"),
    ColumnType.DATE: ("before {}", "{} or later"),
}


class SearchValues(NamedTuple):
    """A search slot's value in each row, its distinct values in order, and its bins by label."""

    cells: list[str]
    values: list[str]
    bins: dict[str, tuple[float, float]]


def compute_search_values(
    slot: str, cells: Sequence[str], column: Column, config: DomainConfig
) -> SearchValues:
    """Bin or merge the normalized `cells` of the search slot `slot`."""
    bins, bin_labels = _assign_bins(slot, cells, column, config)
    # In a binned column, a word such as "free" is a separate value.
    spellings = normalization.find_canonical_spellings(
        cell for cell in cells if cell not in bin_labels
    )
    if config.format > 1 and column.is_ordered and column.type is not ColumnType.CATEGORY:
        # "5" and "5.0", or "Y" and "yes", are one value.
        first_spellings: dict[float | str, str] = {}
        for cell, spelling in spellings.items():
            number = column.get_cell_number(cell)
            spellings[cell] = first_spellings.setdefault(
                spelling if number is None else number, spelling
            )
    values = [*bins, *sorted(set(spellings.values()), key=normalization.casefold_text)]
    if not values:
        raise DomainConfigError(
            f'search: "{slot}" is unknown in every row. Search by another column.'
        )
    value_by_cell = spellings | bin_labels
    return SearchValues(
        [value_by_cell.get(cell, normalization.NOT_AVAILABLE) for cell in cells],
        list(dict.fromkeys(values)),
        bins,
    )


def _assign_bins(
    slot: str, cells: Sequence[str], column: Column, config: DomainConfig
) -> tuple[dict[str, tuple[float, float]], dict[str, str]]:
    """Return the intervals by bin label, and the bin label of each cell that is in a bin."""
    if slot not in config.ranges:
        return {}, {}
    edge_type, edges = parse_bin_edges(slot, config.ranges[slot])
    if edge_type is not column.type:
        raise DomainConfigError(
            f'ranges: "{slot}" has the type {column.type}, but each of its edges is a '
            f"{edge_type}. Correct types or ranges."
        )
    texts = [column.format_number(edge) for edge in edges]
    bins = normalization.build_bins(edges, texts, *_OUTER_BIN_TEMPLATES[edge_type])
    if config.format == 1 and edge_type is ColumnType.NUMBER:
        quantities = ((c, normalization.parse_quantity(c, config.decimal)) for c in set(cells))
        numbers = {cell: quantity.number for cell, quantity in quantities if quantity}
    else:
        numbers = {
            cell: number
            for cell in set(cells)
            if (number := column.get_cell_number(cell)) is not None
            and (edge_type is not ColumnType.NUMBER or not cell.replace(" ", "").isalpha())
        }
    if not numbers:
        key = "date_order" if edge_type is ColumnType.DATE else "decimal"
        raise DomainConfigError(
            f'ranges: "{slot}" contains no {edge_type}s. Check {key}, or remove its ranges.'
        )
    labels = list(bins)
    return bins, {cell: labels[bisect.bisect(edges, number)] for cell, number in numbers.items()}
