"""Parsing of numbers with units and currencies."""

import functools
import re
import unicodedata
from typing import NamedTuple

from dlx_dialogue.formats.normalization import Quantity, parse_quantity

ZERO_WORDS = frozenset({"free", "free of charge", "no charge", "gratis", "gratuit", "kostenlos"})

_CURRENCY_NAMES = {
    "$": "usd us$ dollar dollars",
    "£": "gbp pound pounds",
    "€": "eur euro euros",
    "¥": "jpy cny rmb yen yuan 円 元",
    "₹": "inr rs rupee rupees",
    "₩": "krw won",
    "₽": "rub ruble rubles",
    "chf": "franc francs",
    **dict.fromkeys(("a$", "c$", "r$", "hk$", "nz$", "kr", "zł"), ""),
    **dict.fromkeys(("aud", "brl", "cad", "czk", "dkk", "mxn", "nok", "pln", "sek"), ""),
}
# By dimension and symbol, the size of a unit and its other spellings, where _ is a space.
_MEASURES: dict[str, dict[str, tuple[float, str]]] = {
    "duration": {
        "s": (1, "sec secs second seconds"),
        "min": (60, "mins minute minutes"),
        "h": (3600, "hr hrs hour hours"),
        "days": (86400, "day"),
        "weeks": (604800, "week wks"),
    },
    "age": {"months": (1, "month"), "years": (12, "year yr yrs")},
    "mass": {
        "mg": (0.001, "milligram milligrams"),
        "g": (1, "gram grams"),
        "kg": (1000, "kgs kilo kilos kilogram kilograms"),
        "t": (1e6, "tonne tonnes ton tons"),
        "oz": (28.349523125, "ounce ounces"),
        "lb": (453.59237, "lbs"),
    },
    "length": {
        "mm": (0.001, "millimetre millimetres millimeter millimeters"),
        "cm": (0.01, "centimetre centimetres centimeter centimeters"),
        "m": (1, "metre metres meter meters"),
        "km": (1000, "kilometre kilometres kilometer kilometers"),
        "in": (0.0254, 'inch inches "'),
        "ft": (0.3048, "foot feet"),
        "yd": (0.9144, "yard yards"),
        "mi": (1609.344, "mile miles"),
    },
    "area": {
        "m²": (1, "m2 sqm sq_m square_metre square_metres square_meter square_meters"),
        "sq ft": (0.09290304, "ft2 ft² sqft square_foot square_feet"),
        "acres": (4046.8564224, "acre"),
        "hectares": (1e4, "hectare"),
    },
    "volume": {
        "ml": (1, "millilitre millilitres milliliter milliliters"),
        "cl": (10, ""),
        "l": (1000, "litre litres liter liters"),
        "m³": (1e6, "m3 cubic_metre cubic_metres cubic_meter cubic_meters"),
    },
    "data": {
        "MB": (1, "megabyte megabytes"),
        "GB": (1e3, "gigabyte gigabytes"),
        "TB": (1e6, "terabyte terabytes"),
    },
    "power": {"W": (1, "watt watts"), "kW": (1e3, "kilowatt kilowatts")},
    "bit rate": {"Mbps": (1, "megabit megabits"), "Gbps": (1e3, "gigabit gigabits")},
    "temperature": {"°C": (1, "celsius degrees")},
    "ratio": {"%": (1, "percent")},
}
_MULTIPLIERS = {"k": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}

# The commonest notation, which skips the general parser in a column of 100,000 numbers.
_PLAIN_NUMBER = re.compile(r"([$£€]?)(-?(?:\d{1,15}|[1-9]\d{0,2}(?:,\d{3}){1,4})(?:\.\d+)?)")
_CURRENCY_PREFIX = re.compile(r"([a-z]{0,2}[$£€¥₹₩₽]|[a-z]{3} (?=\S))?\s*(.*)")
_SCORE = re.compile(r"(\d+(?:[.,]\d+)?) ?/ ?(?:5|10|100)")
_COMPOUND = re.compile(r"(\d+ ?[^\W\d_]+),? ?(\d+ ?[^\W\d_]+)")


class Unit(NamedTuple):
    """A unit, which converts to the others of its `dimension` by the ratio of their `size`."""

    symbol: str
    dimension: str
    size: float = 1.0
    names: tuple[str, ...] = ()
    is_currency: bool = False


_KNOWN_UNITS = [
    *(
        Unit(symbol, symbol, 1.0, (symbol, *names.split()), is_currency=True)
        for symbol, names in _CURRENCY_NAMES.items()
    ),
    *(
        Unit(
            symbol, dimension, size, (symbol.lower(), *(n.replace("_", " ") for n in names.split()))
        )
        for dimension, units in _MEASURES.items()
        for symbol, (size, names) in units.items()
    ),
]
UNITS_BY_NAME = {name: unit for unit in _KNOWN_UNITS for name in unit.names}
"""The known units and currencies, by each lower-case spelling."""
UNLISTED_DIMENSION = "unlisted "  # the prefix of the dimension of any other unit
NO_UNIT = Unit("", "")


@functools.lru_cache
def find_unit(name: str) -> Unit:
    """Return the unit spelled `name`. An unlisted one converts only to its singular or plural.

    Args:
        name: a symbol or a name, in any letter case.
    """
    key = name.casefold().removesuffix(".")
    if not key:
        return NO_UNIT
    stem = key.removesuffix("s")
    return UNITS_BY_NAME.get(key) or Unit(name, UNLISTED_DIMENSION + stem, 1.0, (stem, f"{stem}s"))


def parse_measure(text: str, decimal_mark: str) -> Quantity | None:
    """Parse `12`, `$1.2k`, `20 € per night`, `1 h 30 min` or `free`, or else return None.

    Args:
        text: a normalized cell.
        decimal_mark: "." or ",".
    """
    if decimal_mark == "." and (plain := _PLAIN_NUMBER.fullmatch(text)):
        return Quantity(float(plain[2].replace(",", "")), plain[1])
    text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    # A unit cannot contain a digit.
    text = re.sub(r"(?<=m)3$", "³", re.sub(r"(?<=[mt])2$", "²", text))
    if score := _SCORE.fullmatch(text):
        text = score[1]
    if text.casefold() in ZERO_WORDS:
        return Quantity(0.0, "")
    if compound := _COMPOUND.fullmatch(text):
        return _add_measures(*(parse_measure(part, decimal_mark) for part in compound.groups()))
    quantity = parse_quantity(text, decimal_mark)
    if quantity is None or not (match := _CURRENCY_PREFIX.fullmatch(quantity.unit)):
        return None
    prefix, suffix = match.groups("")
    if not ((currency := prefix.strip()) in UNITS_BY_NAME and UNITS_BY_NAME[currency].is_currency):
        if quantity.unit == "k":
            return Quantity(quantity.number * _MULTIPLIERS["k"], "")
        return Quantity(quantity.number, quantity.unit.removesuffix("+"))
    if suffix in _MULTIPLIERS:
        return Quantity(quantity.number * _MULTIPLIERS[suffix], currency)
    is_same_currency = find_unit(suffix).dimension == find_unit(currency).dimension
    is_redundant = is_same_currency or suffix in ("", "+", ",-", ".-")
    return Quantity(quantity.number, currency if is_redundant else f"{currency} {suffix}")


def _add_measures(major: Quantity | None, minor: Quantity | None) -> Quantity | None:
    """Return the sum of two measures of one dimension in the unit of `minor`, or else None."""
    if major is None or minor is None:
        return None
    if minor.unit == "m" and find_unit(major.unit).dimension == "duration":
        minor = minor._replace(unit="min")
    number = convert_measure(major, find_unit(minor.unit))
    return None if number is None else Quantity(number + minor.number, minor.unit)


def convert_measure(quantity: Quantity, unit: Unit) -> float | None:
    """Return `quantity` in `unit`, or None if their dimensions differ. A bare number is kept."""
    if not quantity.unit or quantity.unit in unit.names:
        return quantity.number
    source = find_unit(quantity.unit)
    if source.dimension != unit.dimension:
        return None
    # Rounding makes 1.1 kg equal to 1100 g.
    return float(f"{quantity.number * source.size / unit.size:.15g}")
