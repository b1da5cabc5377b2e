"""Parsing of times of day and dates."""

import contextlib
import datetime
import functools
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

lazy import dateutil.parser

type DateOrder = Literal["dmy", "mdy"]

MINUTES_PER_DAY = 1440

_TIME_WORDS = {"noon": 720.0, "midday": 720.0, "midnight": 0.0}
# A timetable continues past midnight as 24:08, which date libraries reject.
_TIME_24_HOUR = re.compile(r"([0-2]?\d)[:h]([0-5]\d)(?::([0-5]\d))?(?: ?(?:h|hrs|uhr))?")
_TIME_12_HOUR = re.compile(r"(0?[1-9]|1[0-2])(?:[:.]([0-5]\d)(?::([0-5]\d))?)? ?([ap])\.? ?m\.?")
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?(?:[ T].*)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/]|\.(?=\d\d?\.\d{4}|\d\d\.\d\d))(\d\d?)\2(\d\d){1,2}(?: .*)?")
_MONTH_NAME = re.compile(r"(?i)(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)")
_CJK_DATE = re.compile(r"(\d{4})年(\d\d?)月(\d\d?)日")
_MAX_DATE_LENGTH = 50


def parse_time(text: str) -> float | None:
    """Return the minutes since midnight of `17:30`, `5:30 pm`, `5pm` or `noon`, or else None.

    Args:
        text: any string.
    """
    text = unicodedata.normalize("NFKC", text).casefold()
    if match := _TIME_12_HOUR.fullmatch(text):
        hours = int(match[1]) % 12 + 12 * (match[4] == "p")
    elif match := _TIME_24_HOUR.fullmatch(text):
        hours = int(match[1])
    else:
        return _TIME_WORDS.get(text)
    return 60 * hours + int(match[2] or 0) + int(match[3] or 0) / 60


def format_time(minutes: float) -> str:
    """Format `minutes` since midnight as `HH:MM`, or as `HH:MM:SS` if it is fractional."""
    whole_minutes, seconds = divmod(round(60 * minutes), 60)
    text = f"{whole_minutes // 60:02}:{whole_minutes % 60:02}"
    return f"{text}:{seconds:02}" if seconds else text


def parse_date(text: str, order: DateOrder | None = None) -> float | None:
    """Return the ordinal day of a complete date, with its time of day as the fraction, or None.

    Args:
        text: any string, such as `2024-05-03`, `3 May 2024` or `03/05/2024`.
        order: the order of day and month in a numeric date. Without it, a date that has two
            readings gives None.
    """
    text = _CJK_DATE.sub(r"\1-\2-\3", unicodedata.normalize("NFKC", text))
    if len(text) > _MAX_DATE_LENGTH:
        return None
    if _YEAR_FIRST.fullmatch(text):
        with contextlib.suppress(ValueError):
            return _convert_to_days(datetime.datetime.fromisoformat(text))
        return _parse_complete_date(text, day_first=False)
    if match := _YEAR_LAST.fullmatch(text):
        implied_order = infer_date_order([text])
        if order and implied_order not in (None, order):
            return None
        if not (order or implied_order or int(match[1]) == int(match[3])):
            return None
        return _parse_complete_date(text, day_first=(order or implied_order) == "dmy")
    return _parse_complete_date(text, day_first=True) if _MONTH_NAME.search(text) else None


def _parse_complete_date(text: str, *, day_first: bool) -> float | None:
    """Return the days of `text`, or None if its year, month or day would come from a default."""
    parse = functools.partial(dateutil.parser.parse, text, dayfirst=day_first, ignoretz=True)
    try:
        moment = parse(default=datetime.datetime(4, 1, 1))
        # Parsing is slow, so it is repeated with other defaults only if a field equals its default.
        is_complete = (moment.year != 4 and moment.month != 1 and moment.day != 1) or (
            moment == parse(default=datetime.datetime(8, 3, 2))
        )
    except ValueError, ArithmeticError:
        return None
    return _convert_to_days(moment) if is_complete else None


def _convert_to_days(moment: datetime.datetime) -> float:
    minutes = 60 * moment.hour + moment.minute + moment.second / 60
    return moment.toordinal() + minutes / MINUTES_PER_DAY


def format_date(days: float) -> str:
    """Format the ordinal day `days` as an ISO date, limited to the years 1 to 9999."""
    ordinal = min(max(int(days), 1), datetime.date.max.toordinal())
    return datetime.date.fromordinal(ordinal).isoformat()


def infer_date_order(cells: Iterable[str]) -> DateOrder | None:
    """Return the order that a day above 12 implies, or None if no cell has one or cells differ."""
    orders: set[DateOrder] = set()
    for match in filter(None, map(_YEAR_LAST.fullmatch, cells)):
        if int(match[1]) > 12:
            orders.add("dmy")
        if int(match[3]) > 12:
            orders.add("mdy")
    return orders.pop() if len(orders) == 1 else None


def has_two_readings(text: str) -> bool:
    """Return whether `text` is a numeric date whose day and month can be exchanged."""
    match = _YEAR_LAST.fullmatch(text)
    return match is not None and int(match[1]) != int(match[3]) and not infer_date_order([text])
