"""Recognition of numbers, times and dates in a sequence of words."""

import calendar
import datetime
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from dateutil.relativedelta import relativedelta

from dlx_chat.nlu.english.tokenizer import parse_ordinal
from dlx_chat.nlu.english.vocabulary import iter_section
from dlx_dialogue import parse_time


class Scalar(NamedTuple):
    """A number, time or date, or an interval such as "the morning" or "the 1990s".

    Attributes:
        kind: `hour` is a time that may be a.m. or p.m. A `day` or `month` is an incomplete date
            in `text`, which depends on the column. A `weekday` counts from Monday as 0.
        low: the number, the minutes since midnight, the ordinal day, the weekday, or the day
            of a `month`.
        high: the inclusive upper end of an interval, or else `low`.
        unit: the unit, if it is part of the expression.
        text: a date for `dateutil` to parse.
        scale: the multiplier that `low` and `high` include, such as 1000 for "20k".
    """

    kind: Literal["number", "time", "hour", "date", "day", "month", "weekday"]
    low: float = 0
    high: float = 0
    unit: str = ""
    text: str = ""
    scale: float = 1


_SCALES = {"k": 1e3, "grand": 1e3, "thousand": 1e3, "hundred": 100, "million": 1e6, "mil": 1e6}
_DECADES = (
    "twenties",
    "thirties",
    "forties",
    "fifties",
    "sixties",
    "seventies",
    "eighties",
    "nineties",
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
CALENDAR_WORDS = (
    *_WEEKDAYS,
    "tomorrow",
    "morning",
    "afternoon",
    "evening",
    "february",
    "september",
)
_PERIODS = {
    phrase: Scalar("time", parse_time(start) or 0, parse_time(end) or 0)
    for phrase, (start, end) in iter_section("day_periods")
}
_MONTH_PARTS = dict(iter_section("month_parts"))
_AMOUNTS = dict(iter_section("amounts"))
_CLOCK_OFFSETS = {"half past": 30, "half": 30, "quarter past": 15, "quarter to": -15}
_DAY_OFFSETS = {"yesterday": -1, "today": 0, "tomorrow": 1, "day after tomorrow": 2}

_NUMBER = r"-?\d{1,15}(?:\.\d+)?"
_HOUR = r"(?:[01]?\d|2[0-4]|one)"
_MERIDIEM = r"(?P<meridiem>am|pm|in the (?:morning|afternoon|evening)|at night|tonight)"
_DAY = r"(?:[0-3]?\d(?:st|nd|rd|th)?|first|second|third|[a-z]{2,8}(?<!wi)(?<!or)(?<!ou)(?<!on)th)"
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_YEAR = r"(?:19|20)\d\d"
_WEEKDAY = f"(?P<weekday>{'|'.join(_WEEKDAYS)})"


def _build_number(number: float, unit: str = "", scale: float = 1) -> Scalar:
    return Scalar("number", number * scale, number * scale, unit, scale=scale)


def _read_count(word: str) -> float:
    return 1 if word in ("one", "a", "an") else float(word)


def _parse_number(match: re.Match[str]) -> Scalar:
    number = _read_count(match["number"]) + 0.5 * bool(match["half"])
    return _build_number(number, scale=_SCALES.get(match["scale"], 1))


def _parse_amount(match: re.Match[str]) -> Scalar:
    return _build_number(float(f"{match['whole']}.{match['cents']}"), match["unit"])


def _parse_duration(match: re.Match[str]) -> Scalar:
    minutes = 30 if match["half"] else float(match["minutes"] or 0)
    return _build_number(60 * _read_count(match["hours"]) + minutes, "min")


def _parse_clock(match: re.Match[str]) -> Scalar:
    groups = match.groupdict()
    hour, meridiem = int(_read_count(match["hour"])), groups.get("meridiem")
    if meridiem and hour <= 12:
        hour = hour % 12 + 12 * (meridiem not in ("am", "in the morning"))
    offset = _CLOCK_OFFSETS.get(groups.get("offset", ""))
    minutes = 60 * hour + (offset or int(groups.get("minute") or 0))
    minutes += 24 * 60 * (minutes < 0)  # "quarter to 12 am"
    is_ambiguous = not meridiem and hour < 12 and not match["hour"].startswith("0")
    return Scalar("hour" if is_ambiguous else "time", minutes, minutes)


def _parse_decade(match: re.Match[str]) -> Scalar:
    year = 20 + 10 * _DECADES.index(match[0]) if match[0] in _DECADES else int(match[0][:-1])
    year += 0 if year > 100 else 1900 if year >= 30 else 2000
    return Scalar("number", year, year + 9)


def _parse_day(match: re.Match[str]) -> Scalar:
    words = [word for word in match[0].split() if word not in ("of", "the", *_WEEKDAYS)]
    return Scalar("day", text=" ".join(str(parse_ordinal(word) or word) for word in words))


def _parse_month(match: re.Match[str]) -> Scalar:
    part = match.groupdict().get("part", "")
    first_day, last_day = _MONTH_PARTS.get(part, (1, 31))
    return Scalar("month", first_day, last_day, text=match[0].removeprefix(part).strip())


def get_today() -> datetime.date:
    """Return the local date, from which "tomorrow" and "five years old" are counted."""
    return datetime.date.today()


def _build_dates(first: datetime.date, day_count: int = 1) -> Scalar:
    return Scalar("date", first.toordinal(), first.toordinal() + day_count - 1)


def _parse_relative_period(match: re.Match[str]) -> Scalar:
    today, step = get_today(), {"last": -1, "next": 1}.get(match["step"], 0)
    monday = today - datetime.timedelta(today.weekday() - 7 * step)
    match match["period"]:
        case "week":
            return _build_dates(monday, 7)
        case "weekend":
            return _build_dates(monday + datetime.timedelta(5), 2)
        case "month":
            first = today + relativedelta(months=step, day=1)
            return _build_dates(first, calendar.monthrange(first.year, first.month)[1])
        case "year":
            return _build_number(today.year + step)
    start = today + datetime.timedelta(-7 if step < 0 else step)
    return _build_dates(start + relativedelta(weekday=_WEEKDAYS.index(match["period"])))


def _parse_recent_period(match: re.Match[str]) -> Scalar:
    count = int(match["count"] or 1) * (1 if match["step"] == "next" else -1)
    today, period = get_today(), match["period"]
    if period == "year":
        return Scalar("number", today.year + min(count, 0), today.year + max(count, 0))
    days = {"day": 1, "week": 7}.get(period, 0)
    other = today + relativedelta(months=count * (period == "month"), days=count * days)
    return _build_dates(min(today, other), abs(other - today).days + 1)


def _parse_weekdays(match: re.Match[str]) -> Scalar:
    if match["weekday"]:
        index = _WEEKDAYS.index(match["weekday"])
        return Scalar("weekday", index, index)
    return Scalar("weekday", 5, 6) if "weekend" in match[0] else Scalar("weekday", 0, 4)


# Of the patterns that match at a word, the first applies.
_RULES: list[tuple[str, Callable[[re.Match[str]], Scalar]]] = [
    (r"\d{4}-\d\d?-\d\d?|\d\d?[/.]\d\d?[/.]\d{2,4}", _parse_day),
    (r"(?P<number>\d)/(?:5|10)(?P<half>)(?P<scale>)", _parse_number),
    (r"\d\d?/\d\d?", _parse_day),
    (rf"(?:{_WEEKDAY} (?:the )?)?{_DAY} (?:of )?{_MONTH}(?: {_YEAR})?", _parse_day),
    (rf"(?:{_WEEKDAY} )?{_MONTH} (?:the )?{_DAY}(?! [ap]m)(?: {_YEAR})?", _parse_day),
    (rf"(?P<part>{'|'.join(_MONTH_PARTS)}) {_MONTH}(?: {_YEAR})?", _parse_month),
    (rf"{_MONTH} (?:of )?{_YEAR}", _parse_month),
    # "May" is a month only after a preposition.
    (
        rf"(?!may){_MONTH}"
        r"|(?:(?<=[io][nrf] )|(?<=to )|(?<=and )|(?<=ore )|(?<=ter )|(?<=ing )|^)may"
        r"(?! (?:i|we|be|have) )",
        _parse_month,
    ),
    (
        rf"(?P<step>this|next|last|coming) "
        rf"(?P<period>week|weekend|month|year|{'|'.join(_WEEKDAYS)})",
        _parse_relative_period,
    ),
    (
        r"(?:(?<=the )|(?<=in )|^)(?P<step>last|past|next) "
        r"(?:(?P<count>\d{1,3}) )?(?P<period>day|week|month|year)s?",
        _parse_recent_period,
    ),
    (
        "|".join(_DAY_OFFSETS),
        lambda match: _build_dates(get_today() + datetime.timedelta(_DAY_OFFSETS[match[0]])),
    ),
    (rf"(?:{_WEEKDAY}|weekend|weekday)s?", _parse_weekdays),
    ("|".join(_AMOUNTS), lambda match: _build_number(*_AMOUNTS[match[0]])),
    (
        r"(?P<whole>\d+) (?P<unit>pounds?|dollars?|euros?) (?P<cents>[1-9]\d)(?= at | or |$)",
        _parse_amount,
    ),
    ("half an?", lambda _: _build_number(0.5)),
    (
        r"(?P<hours>\d+|one|an) (?:h|hrs?|hours?)"
        r"(?: (?P<half>and a half)|(?: and)? (?P<minutes>[0-5]?\d) (?:m|mins?|minutes?))",
        _parse_duration,
    ),
    (r"(?P<hours>\d+|one|an) (?:h|hrs?|hours?) (?P<minutes>15|30|45)(?P<half>)", _parse_duration),
    (r"(?P<hours>one|an) hours?(?P<minutes>)(?P<half>)", _parse_duration),
    (
        rf"(?P<offset>half past|half|quarter past|quarter to) (?P<hour>{_HOUR})(?: {_MERIDIEM})?",
        _parse_clock,
    ),
    (rf"(?P<hour>{_HOUR})(?:[:. ](?P<minute>[0-5]\d))?(?: o ?clock)? {_MERIDIEM}", _parse_clock),
    (rf"(?P<hour>{_HOUR})(?::(?P<minute>[0-5]\d)| o ?clock)", _parse_clock),
    (
        rf"(?:(?<=after )|(?<=before )|(?<=at )|(?<=by ))(?P<hour>{_HOUR}) (?P<minute>15|30|45)",
        _parse_clock,
    ),
    ("|".join(_PERIODS), lambda match: _PERIODS[match[0]]),
    (rf"(?:19|20)?\d0s|{'|'.join(_DECADES)}", _parse_decade),
    (
        rf"(?P<number>{_NUMBER}|one|a(?= grand))(?P<half> and a half)?"
        rf"(?: (?P<scale>{'|'.join(_SCALES)}))?",
        _parse_number,
    ),
]
_PATTERNS = [(re.compile(rf"(?:{pattern})(?!\S)"), parse) for pattern, parse in _RULES]
_ANY_PATTERN = re.compile(
    rf"(?<!\S)(?:{'|'.join(re.sub(r'\?P<\w+>', '?:', pattern) for pattern, _ in _RULES)})(?!\S)"
)


def find_scalars(words: Sequence[str]) -> Iterator[tuple[int, int, Scalar]]:
    """Yield the start index, the end index and the value of each scalar in `words`."""
    text = " ".join(words)
    offsets = itertools.accumulate((len(word) + 1 for word in words), initial=0)
    indices = {offset: index for index, offset in enumerate(offsets)}
    for candidate in _ANY_PATTERN.finditer(text):
        for pattern, parse in _PATTERNS:
            if match := pattern.match(text, candidate.start()):
                yield indices[match.start()], indices[match.end() + 1], parse(match)
                break
