"""Conversion of a scalar to the scale of a column."""

import calendar
import datetime
import math

import dateutil.parser
import numpy as np

from dlx_chat.nlu.english import literals
from dlx_chat.nlu.english.literals import Scalar
from dlx_chat.nlu.english.vocabulary import DIMENSION_CONCEPTS, iter_section
from dlx_chat.nlu.index.schema import YEARS, Schema
from dlx_dialogue import Column, ColumnType, find_unit

type Interval = tuple[float, float]
"""Inclusive bounds on the scale of `Column.numbers`."""

MINUTES_PER_HOUR, DAYS_PER_MONTH = 60, 30
NOON = 12 * MINUTES_PER_HOUR
LAST_AFTERNOON_HOUR = 6  # "After 5" means 17:00, and "after 7" means 07:00.
MAX_DURATION_HOURS = 30  # A column of durations without a unit is in minutes if it exceeds this.
MAX_YEAR_GAP = 50  # between a number that is a year and the range of a column of dates

_CURRENCY_FAMILIES = dict(iter_section("currency_families"))


def convert_scalar(scalar: Scalar, slot: str, schema: Schema) -> list[Interval]:
    """Return the intervals of `slot` that `scalar` denotes, or none if it does not fit the slot."""
    if (bounds := schema.get_range(slot)) is None:
        return []
    column = schema.columns[slot]
    match column.type:
        case ColumnType.TIME:
            return _convert_time(scalar, bounds)
        case ColumnType.DATE:
            return _convert_date(scalar, column, bounds)
    if scalar.kind != "number" or (factor := _find_unit_factor(scalar.unit, slot, schema)) is None:
        return []
    if scalar.scale == 1000 and not scalar.unit and column.unit == "km" and bounds[1] < 1000:
        factor = 1e-3  # "a 10k run"
    return [(round(scalar.low * factor, 9), round(scalar.high * factor, 9))]


def _find_unit_factor(unit_name: str, slot: str, schema: Schema) -> float | None:
    """Return the size of the unit `unit_name` in the unit of `slot`, or None if they differ."""
    if not unit_name:
        return 1
    unit, target = find_unit(unit_name), schema.get_unit(slot)
    is_duration = slot in schema.get_slots("duration") and "length" not in schema.label_words[slot]
    if is_duration and not target.symbol:
        target = find_unit(
            "min" if (schema.get_range(slot) or (0, 0))[1] > MAX_DURATION_HOURS else "h"
        )
    if unit_name == "cent" and slot in schema.get_slots("money", "price"):
        return 0.01 if target.is_currency or not target.symbol else 1
    if unit_name in ("pound", "pounds") and target.dimension == "mass":
        unit = find_unit("lb")
    if unit_name == "m" and target.dimension == "duration":
        unit = find_unit("min")
    if unit.dimension in (target.dimension, _CURRENCY_FAMILIES.get(target.dimension)):
        return unit.size / target.size
    if (unit.dimension, target.symbol) in (("age", "days"), ("age", "weeks")):
        return unit.size * DAYS_PER_MONTH * find_unit("days").size / target.size
    if target.symbol:
        return None
    if unit_name == "m" and slot in schema.get_slots("price", "salary"):
        return 1e6
    # Without a unit of its own, a column takes the user's if it measures the same thing.
    concepts = (
        ("price", "salary") if unit.is_currency else DIMENSION_CONCEPTS.get(unit.dimension, ())
    )
    return 1 if slot in schema.get_slots(*concepts) else None


def _convert_time(scalar: Scalar, bounds: Interval) -> list[Interval]:
    if scalar.kind == "time":
        return [(scalar.low, scalar.high)]
    minutes = scalar.low
    if scalar.kind == "number" and not scalar.unit and scalar.low >= 0:
        # "9", "9.30" and "930".
        hours, remainder = divmod(round(scalar.low * (1 if scalar.low >= 100 else 100)), 100)
        if hours > 24 or remainder >= MINUTES_PER_HOUR:
            return []
        minutes = MINUTES_PER_HOUR * hours + remainder
    elif scalar.kind != "hour":
        return []
    is_too_early = (
        minutes < bounds[0] - 2 * MINUTES_PER_HOUR
        and minutes + NOON <= bounds[1] + 2 * MINUTES_PER_HOUR
    )
    is_afternoon = (
        scalar.kind == "number" and 1 <= minutes // MINUTES_PER_HOUR <= LAST_AFTERNOON_HOUR
    )
    minutes += NOON * (
        minutes < NOON
        and (is_too_early or (is_afternoon and minutes + NOON <= bounds[1] + 2 * MINUTES_PER_HOUR))
    )
    return [(minutes, minutes)]


def _convert_date(scalar: Scalar, column: Column, bounds: Interval) -> list[Interval]:
    first, last = (datetime.date.fromordinal(int(bound)) for bound in bounds)
    match scalar.kind:
        case "date":
            return [(scalar.low, scalar.high)]
        case "weekday":
            days = np.unique(np.floor(column.numbers[~np.isnan(column.numbers)]))
            weekdays = (days - 1) % 7  # Ordinal day 1 is a Monday.
            return [
                (day, day) for day in days[(weekdays >= scalar.low) & (weekdays <= scalar.high)]
            ]
        case "number" if (
            not scalar.unit and scalar.low in YEARS and scalar.low > first.year - MAX_YEAR_GAP
        ):
            start, end = (
                datetime.date(int(scalar.low), 1, 1),
                datetime.date(int(scalar.high), 12, 31),
            )
            return [(start.toordinal(), end.toordinal())]
        case "day" | "month":
            return _complete_date(scalar, first, last, is_day_first=column.date_order != "mdy")
    return []


def _complete_date(
    scalar: Scalar, first: datetime.date, last: datetime.date, *, is_day_first: bool
) -> list[Interval]:
    """Give a date the year that is nearest to the column's range, and within it, the next one."""
    today = literals.get_today()
    years = range(first.year, last.year + 1)
    is_day_first &= not scalar.text[:4].isdigit()
    candidates: list[Interval] = []
    for year in sorted(years, key=lambda year: abs(year - today.year))[:3]:
        default = datetime.datetime(year, first.month, 1)
        try:
            date = dateutil.parser.parse(scalar.text, default=default, dayfirst=is_day_first).date()
        except ValueError, OverflowError:
            continue
        start = end = date.toordinal()
        if scalar.kind == "month":
            last_day = min(int(scalar.high), calendar.monthrange(date.year, date.month)[1])
            start, end = start + int(scalar.low) - 1, start + last_day - 1
        candidates.append((start, end))

    def compute_rank(interval: Interval) -> tuple[float, bool, float]:
        gap = max(first.toordinal() - interval[1], interval[0] - last.toordinal(), 0)
        return gap, interval[1] < today.toordinal(), math.fabs(interval[0] - today.toordinal())

    return sorted(candidates, key=compute_rank)[:1]
