"""The domain model: slots, their values and the table of entities."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence

import attrs

lazy from dlx_dialogue.columns.column import Column
lazy from dlx_dialogue.columns.inference import ColumnOptions, ColumnType

# Simulators size their fixed-length records by these limits.
MAX_SLOTS = 96
"""The maximum number of slots in a domain."""
MAX_ROWS = 1_000_000
"""The maximum number of rows in a domain."""
MAX_INDEX_BITS = 2**33  # row count times the number of search values: 1 GiB of bitsets

# attrs evaluates annotations but not aliases, so these keep the imports lazy at start-up.
type _OptionsBySlot = Mapping[str, ColumnOptions]
type _ColumnsBySlot = dict[str, Column]

_DIGIT_PAIR = ("1", "0")
_YES_NO_PAIRS = (_DIGIT_PAIR, ("yes", "no"), ("y", "n"), ("true", "false"))


@attrs.frozen(kw_only=True)
class Domain:
    """An ontology and its database. The hash omits `source` and all later attributes.

    Attributes:
        entity: the entity type, such as "laptop".
        columns: for each requestable slot, its value in each row.
        values: for each informable slot, the values that a user can state.
        search: the system-requestable slots, in alphabetical order.
        name: the slot that identifies an entity.
        source: the origin of the data, which results cite.
        from_table: whether the domain is a user's table, where no slot name is special.
        labels: the display name of each slot.
        slot_synonyms: synonyms by slot.
        synonyms: synonyms by slot and value.
        ranges: by slot and value, the bin `low <= number < high`. The outer bounds are infinite.
        wording: NLG template overrides by template name.
        originals: by slot, the cells before binning and before spelling variants are merged.
        column_options: by slot, the declared properties of the column, which are not inferred.
    """

    entity: str
    columns: Mapping[str, Sequence[str]]
    values: Mapping[str, Sequence[str]]
    search: Sequence[str]
    name: str = "name"
    source: str
    from_table: bool = False

    labels: Mapping[str, str] = attrs.Factory(dict)
    slot_synonyms: Mapping[str, Sequence[str]] = attrs.Factory(dict)
    synonyms: Mapping[str, Mapping[str, Sequence[str]]] = attrs.Factory(dict)
    ranges: Mapping[str, Mapping[str, tuple[float, float]]] = attrs.Factory(dict)
    wording: Mapping[str, str] = attrs.Factory(dict)
    originals: Mapping[str, Sequence[str]] = attrs.Factory(dict)
    column_options: _OptionsBySlot = attrs.Factory(dict)
    _typed_columns: _ColumnsBySlot = attrs.field(factory=dict, init=False, eq=False, repr=False)

    @property
    def row_count(self) -> int:
        """The number of entities."""
        return len(self.columns[self.name])

    def get_column(self, slot: str) -> Column:
        """Return a column with its type and parsed values, which are computed on first use.

        Args:
            slot: a key of `columns`.
        """
        if slot not in self._typed_columns:
            options = self.column_options.get(slot) or ColumnOptions(
                type=ColumnType.TEXT if slot == self.name else None,
                is_search_slot=slot in self.search,
            )
            cells = self.originals.get(slot, self.columns[slot])
            self._typed_columns[slot] = Column(slot, cells, options, self.ranges.get(slot))
        return self._typed_columns[slot]

    def cache_columns(self, columns: Iterable[Column]) -> None:
        """Keep columns that a reader has already parsed, for `get_column`.

        Args:
            columns: columns that equal those which `get_column` would create.
        """
        self._typed_columns.update((column.name, column) for column in columns)

    def get_display_value(self, slot: str, row: int) -> str:
        """Return a cell as the source table has it: in its own letter case, and not binned.

        Args:
            slot: a key of `columns`.
            row: the row index.
        """
        return self.originals.get(slot, self.columns[slot])[row]

    def compute_hash(self) -> str:
        """Return 12 hexadecimal digits of the SHA-256 of the attributes that simulators read."""
        parts = [self.entity, self.columns, self.values, self.search, self.name]
        if self.from_table:  # In a user's table, `entity` and letter case affect only the NLG.
            text = json.dumps(parts[1:], ensure_ascii=False).lower()
        else:
            text = json.dumps(parts)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def compute_cell_hash(self) -> str:
        """Return a hash of what exact constraints read but `compute_hash` omits.

        That is each column's type and unit, and each row's number in an ordered column.
        """
        digest = hashlib.sha256()
        for column in map(self.get_column, self.columns):
            digest.update(json.dumps([column.name, column.type, column.unit]).encode())
            if column.is_ordered:
                digest.update(column.numbers.astype("<f8").tobytes())
        return digest.hexdigest()[:12]


def find_yes_no_indices(
    values: Sequence[str], *, digits_only: bool = False, allow_partial: bool = False
) -> tuple[int | None, int | None]:
    """Return the indices of the values that mean yes and no, or None for each that is absent.

    A slot is Boolean if its values are 1 and 0, yes and no, y and n, or true and false, in any
    letter case. Any other slot gives `(None, None)`.

    Args:
        values: the distinct values of a slot.
        digits_only: accept only 1 and 0, as PyDial does.
        allow_partial: also accept a slot that has only one value of a pair.
    """
    # A third value already rules out every pair, and a name slot can have a million.
    indices = {value.casefold(): index for index, value in enumerate(values[:3])}
    for yes, no in [_DIGIT_PAIR] if digits_only else _YES_NO_PAIRS:
        if indices.keys() == {yes, no} or (allow_partial and indices.keys() < {yes, no}):
            return indices.get(yes), indices.get(no)
    return None, None
