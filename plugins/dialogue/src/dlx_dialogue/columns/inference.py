"""Inference of a column's type, unit and notation from its name and cells."""

import collections
import enum
import re
from collections.abc import Callable, Mapping, Sequence

import attrs

from dlx_dialogue.columns import datetimes, numbers, sets
from dlx_dialogue.formats.normalization import compute_spelling_key

SAMPLE_SIZE = 1000  # distinct cells
MIN_PARSED_FRACTION = 0.8
MAX_WORD_VALUES = 3  # such as "on request", among more numbers than that
MAX_MEAN_CATEGORY_LENGTH = 50

MISSING_WORDS = frozenset(
    {"na", "n.a", "nan", "inf", "-inf", "infinity", "-infinity", "null", "--", "—"}
    | {"unknown", "tbd", "tba", "tbc"}
)
"""Spelling keys that mean an unknown cell among numbers, times, dates or Booleans."""
BOOLEANS = dict.fromkeys(
    ["yes", "y", "true", "t", "1", "ja", "oui", "si", "sí", "✓", "✔", "✅", "是"], 1.0
) | dict.fromkeys(["no", "n", "false", "f", "0", "nein", "non", "nee", "✗", "✘", "❌", "否"], 0.0)
IDENTIFIER_WORDS = frozenset(
    ["id", "uuid", "guid", "key", "sku", "isbn", "ean", "upc", "barcode", "serial", "ref"]
)
"""The last words of column names that denote an identifier."""
CONTACT_WORDS = frozenset(
    [
        "phone",
        "telephone",
        "tel",
        "fax",
        "mobile",
        "phonenumber",
        "email",
        "url",
        "website",
        "link",
        "address",
        "postcode",
        "postal",
        "zip",
        "zipcode",
        "plz",
    ]
)
"""The last words of column names that denote contact details."""
# By ambiguous unit, the words of a column name that confirm it, as in `width_in`.
MEASURE_WORDS = {
    "in": {"width", "height", "length", "depth", "diameter", "size", "screen"},
    "min": {"duration", "time", "runtime", "wait"},
}
# Each scale lists its levels in ascending order, with the spellings of a level joined by "/".
SCALES = tuple(
    {word: rank for rank, level in enumerate(scale.split(", ")) for word in level.split("/")}
    for scale in (
        "free, cheap/budget/inexpensive, moderate/mid-range/midrange/mid/medium/standard, "
        "expensive/premium, luxury",
        "none, very low, low, medium/moderate/mid/average, high, very high",
        "xxs, xs/tiny, s/small, m/medium, l/large/big, xl/huge/extra large, xxl, xxxl",
        "light, medium/mid weight, heavy",
        "short, medium, long",
        "slow, medium, fast",
        "mild, medium, hot/spicy, very hot",
        "easy/beginner, medium/moderate/intermediate, hard/difficult/advanced, expert",
        "poor/bad, fair/average, good, very good, excellent",
        "monday/mon, tuesday/tue, wednesday/wed, thursday/thu, friday/fri, "
        "saturday/sat, sunday/sun",
        *(", ".join(symbol * count for count in range(1, 6)) for symbol in "$£€¥*★"),
    )
)

_CAMEL_CASE_BOUNDARY = r"(?<=[a-z])(?=[A-Z])"
_CODE = re.compile(r"0\d+(?:[- ]\d+)*|\+\d+(?: \d+)+|\+\d{9,}|\d{16,}")
_NUMBER_AND_LETTER = re.compile(r"\d+[A-KM-UX-Z]")  # L, V and W are units.


class ColumnType(enum.StrEnum):
    """The type of a column, which determines how its cells are parsed and compared."""

    CATEGORY = "category"
    BOOLEAN = "boolean"
    NUMBER = "number"
    TIME = "time"
    DATE = "date"
    SET = "set"
    TEXT = "text"


SCALAR_TYPES = (ColumnType.NUMBER, ColumnType.TIME, ColumnType.DATE)
"""The column types whose cells are parsed to numbers."""
WORD_TYPES = (ColumnType.CATEGORY, ColumnType.SET, ColumnType.TEXT)
"""The column types whose cells are compared as text."""


@attrs.frozen(kw_only=True)
class ColumnOptions:
    """The declared properties of a column. Each one that is None or empty is inferred.

    Attributes:
        type: the column's type.
        unit: the unit of its numbers.
        order: the values of a category, in ascending order.
        decimal_mark: the decimal mark, where the cells permit both.
        date_order: the order of day and month, where the cells permit both.
        is_search_slot: whether the system asks for it, which makes text a category.
    """

    type: ColumnType | None = None
    unit: str | None = None
    order: Sequence[str] = ()
    decimal_mark: str = "."
    date_order: datetimes.DateOrder | None = None
    is_search_slot: bool = False


@attrs.frozen(kw_only=True)
class CellFormat:
    """The type and notation of a column's cells.

    Attributes:
        type: the column's type.
        unit: the unit of its numbers.
        decimal_mark: the decimal mark of its numbers.
        date_order: the order of day and month in its numeric dates, if it is known.
        separator: the separator of a set's elements.
        ranks: by spelling key, the rank of each value of a Boolean or an ordered category.
        warning: why the cells cannot be compared although they look ordered, and the remedy.
    """

    type: ColumnType
    unit: numbers.Unit = numbers.NO_UNIT
    decimal_mark: str = "."
    date_order: datetimes.DateOrder | None = None
    separator: str = ","
    ranks: Mapping[str, float] = attrs.Factory(dict)
    warning: str | None = None

    def parse_cell(self, cell: str) -> float | None:
        """Return the number that orders `cell`, or None if it has none."""
        match self.type:
            case ColumnType.NUMBER:
                quantity = numbers.parse_measure(cell, self.decimal_mark)
                return numbers.convert_measure(quantity, self.unit) if quantity else None
            case ColumnType.TIME:
                return datetimes.parse_time(cell)
            case ColumnType.DATE:
                return datetimes.parse_date(cell, self.date_order)
        return self.ranks.get(compute_spelling_key(cell)) if self.ranks else None


def is_missing_word(cell: str) -> bool:
    """Return whether `cell` is a spelling of one of `MISSING_WORDS`."""
    return not cell[-1:].isdigit() and compute_spelling_key(cell) in MISSING_WORDS


def split_column_name(name: str) -> list[str]:
    """Return the lower-case words of a column name such as `trainID` or `zip_code`.

    Args:
        name: the column name.
    """
    return re.findall(r"[^\W\d_]+", re.sub(_CAMEL_CASE_BOUNDARY, " ", name).casefold())


def infer_cell_format(name: str, counts: Mapping[str, int], options: ColumnOptions) -> CellFormat:
    """Infer what `options` leaves open, from the row `counts` of the distinct known cells."""
    stride = len(counts) // SAMPLE_SIZE + 1
    sample = {cell: counts[cell] for cell in list(counts)[::stride]}
    if options.type or options.order:
        return _build_format(options.type or ColumnType.CATEGORY, name, sample, counts, options)
    words = split_column_name(name)
    head = [word for word in words if word not in ("number", "no", "nr", "code", "line")][-1:]
    is_code = not (IDENTIFIER_WORDS | CONTACT_WORDS).isdisjoint(head)
    present = {cell: count for cell, count in sample.items() if not is_missing_word(cell)}
    if present and all(compute_spelling_key(cell) in BOOLEANS for cell in present):
        # A lone "1" is a number, and a lone "N" or "F" is a category.
        truth_values = {BOOLEANS[compute_spelling_key(cell)] for cell in present}
        is_evident = len(truth_values) == 2 or all(len(cell) > 1 for cell in present)
        if is_evident and IDENTIFIER_WORDS.isdisjoint(head):
            return _build_format(ColumnType.BOOLEAN, name, present, counts, options)
    warning = None
    if present and not is_code:
        for column_type in (ColumnType.TIME, ColumnType.DATE, ColumnType.NUMBER):
            cell_format = _build_format(column_type, name, present, counts, options)
            if _is_format_of(cell_format, present, words):
                if cell_format.warning is None:
                    return cell_format
                # Numbers before assorted words, as in "12 High St", are not meant as measures.
                is_assorted = cell_format.unit.dimension.startswith(numbers.UNLISTED_DIMENSION)
                warning = None if is_assorted else cell_format.warning
                break
        else:
            if sets.is_set_column(list(sample), words):
                return _build_format(ColumnType.SET, name, sample, counts, options)
    is_short = sum(map(len, sample)) <= MAX_MEAN_CATEGORY_LENGTH * len(sample)
    category = _build_format(ColumnType.CATEGORY, name, sample, counts, options)
    has_repeats = len(counts) <= 0.8 * sum(counts.values())
    if category.ranks or options.is_search_slot or (is_short and has_repeats and not is_code):
        return attrs.evolve(category, warning=warning)
    return CellFormat(type=ColumnType.TEXT, warning=warning)


def _build_format(
    column_type: ColumnType,
    name: str,
    sample: Mapping[str, int],
    counts: Mapping[str, int],
    options: ColumnOptions,
) -> CellFormat:
    """Return the notation under which `sample` is read as `column_type`."""
    match column_type:
        case ColumnType.BOOLEAN:
            return CellFormat(type=column_type, ranks=BOOLEANS)
        case ColumnType.NUMBER:
            return _build_number_format(name, sample, options)
        case ColumnType.DATE:
            order = datetimes.infer_date_order(counts) or options.date_order
            return CellFormat(
                type=column_type,
                date_order=order,
                warning=None if order else _describe_ambiguous_date(sample),
            )
        case ColumnType.SET:
            return CellFormat(type=column_type, separator=sets.find_separator(list(sample)))
        case ColumnType.CATEGORY:
            ranks = {compute_spelling_key(value): rank for rank, value in enumerate(options.order)}
            return CellFormat(type=column_type, ranks=ranks or _find_scale(counts))
    return CellFormat(type=column_type)


def _find_scale(counts: Mapping[str, int]) -> Mapping[str, float]:
    """Return the first of `SCALES` that has every cell, on two or more levels, or else `{}`."""
    for scale in SCALES:
        has_every_cell = all(compute_spelling_key(cell) in scale for cell in counts)
        if has_every_cell and len({scale[compute_spelling_key(cell)] for cell in counts}) > 1:
            return scale
    return {}


def _describe_ambiguous_date(sample: Mapping[str, int]) -> str | None:
    for cell in sample:
        if datetimes.has_two_readings(cell):
            return (
                f'"{cell}" can be day/month or month/day, so its dates cannot be compared. '
                'Set date_order = "dmy" or "mdy" in domain.toml, or give --date-order.'
            )
    return None


def _build_number_format(
    name: str, sample: Mapping[str, int], options: ColumnOptions
) -> CellFormat:
    """Choose the decimal mark that parses more cells, and the most frequent unit."""
    marks = [options.decimal_mark, "," if options.decimal_mark == "." else "."]
    parsed = {
        mark: [quantity for cell in sample if (quantity := numbers.parse_measure(cell, mark))]
        for mark in marks
    }
    mark = max(marks, key=lambda mark: len(parsed[mark]))
    unit_counts = collections.Counter(quantity.unit for quantity in parsed[mark] if quantity.unit)
    units = [numbers.find_unit(unit) for unit, _ in unit_counts.most_common()]
    warning = None
    if len({unit.dimension for unit in units}) > 1 and not options.unit:
        other = next(unit for unit in units if unit.dimension != units[0].dimension)
        warning = (
            f'"{units[0].symbol}" does not convert to "{other.symbol}", so its numbers cannot all '
            "be compared. Use one unit in the table."
        )
    unit = numbers.find_unit(options.unit) if options.unit else _find_unit_in_name(name)
    if units and not options.unit and unit.dimension != units[0].dimension:
        unit = units[0]
    if unit.symbol and unit.symbol.casefold() not in numbers.UNITS_BY_NAME and not options.unit:
        # Parsing folds the letter case of a unit such as "mAh".
        size = len(unit.symbol)
        spellings = (cell[-size:] for cell in sample if cell[-size:].casefold() == unit.symbol)
        unit = unit._replace(symbol=next(spellings, unit.symbol))
    return CellFormat(type=ColumnType.NUMBER, unit=unit, decimal_mark=mark, warning=warning)


def _find_unit_in_name(name: str) -> numbers.Unit:
    """Return the unit in a column name such as `mass (g)` or `price_eur`, or else `NO_UNIT`."""
    if match := re.search(r"[(\[](?:in )?([^()\[\]]+)[)\]]$", name):
        return numbers.UNITS_BY_NAME.get(match[1].casefold(), numbers.NO_UNIT)
    words = re.findall(r"[^\W_]+", re.sub(_CAMEL_CASE_BOUNDARY, " ", name).casefold())
    if "per" in words[1:]:  # In "hours_per_week", the unit is what precedes "per".
        return numbers.UNITS_BY_NAME.get(words[words.index("per", 1) - 1], numbers.NO_UNIT)
    if not MEASURE_WORDS.get("".join(words[-1:]), set()).isdisjoint(words):
        return numbers.UNITS_BY_NAME[words[-1]]
    # As a last word, these are as often something else: "price_min", "check_in", "games_won".
    if len(words) < 2 or words[-1] in ("min", "in", "won", "s", "second", "day", "month", "year"):
        return numbers.NO_UNIT
    return numbers.UNITS_BY_NAME.get(words[-1], numbers.NO_UNIT)


def _is_format_of(cell_format: CellFormat, sample: Mapping[str, int], words: Sequence[str]) -> bool:
    """Return whether nearly all of `sample` parses, apart from a few words such as "on request"."""
    parse: Callable[[str], object] = cell_format.parse_cell
    if cell_format.type is ColumnType.NUMBER:
        if _are_codes(sample, words):
            return False
        parse = lambda cell: numbers.parse_measure(cell, cell_format.decimal_mark)  # noqa: E731
    elif cell_format.type is ColumnType.DATE:
        parse = lambda cell: (  # noqa: E731
            datetimes.parse_date(cell, "dmy") or datetimes.parse_date(cell, "mdy")
        )
    parsed = {cell: count for cell, count in sample.items() if parse(cell) is not None}
    if not any(map(_has_digit, parsed)):
        return False
    if sum(parsed.values()) >= MIN_PARSED_FRACTION * sum(sample.values()):
        return True
    others = sample.keys() - parsed.keys()
    is_minority = len(others) <= MAX_WORD_VALUES and len(others) < len(parsed)
    return is_minority and not any(map(_has_digit, others))


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _are_codes(sample: Mapping[str, int], words: Sequence[str]) -> bool:
    """Return whether cells only look numeric: zero-padded, like `5G`, or long and equally so."""
    if "code" in words[-1:] or any(_CODE.fullmatch(cell) for cell in sample):
        return True
    if all(_NUMBER_AND_LETTER.fullmatch(cell) for cell in sample):
        return True
    lengths = set(map(len, sample))
    return len(lengths) == 1 and min(lengths) >= 9 and all(map(str.isdecimal, sample))
