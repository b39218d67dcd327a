"""Dates in their usual spellings, to periods. A date counts as written: no time zone is converted."""

import datetime
import re
from collections.abc import Mapping
from typing import Any

from dateutil import parser

from ..models.errors import StanceError, shown
from .table import cell_text

PERIODS = ("day", "week", "month", "quarter", "year")
DATE_ORDERS = ("day-first", "month-first")
NO_DATE = "no date"
_TIME = re.compile(
    r"[T\s]\d{1,2}:\d\d(:\d\d([.,]\d+)?)?(\s*[ap]\.?m\.?)?(\s*(Z|UTC|GMT|[A-Z]{1,3}[SD]T))?(\s*[-+]\d\d:?\d\d)?", re.I
)
_EPOCH = re.compile(r"(\d{9,10})(\d{3})?(\.\d*)?")
_SERIAL = re.compile(r"([2-7]\d{4})(\.\d*)?")  # A spreadsheet's count of days.
_DAY_AND_MONTH = re.compile(r"(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d\d)\.?")


def day_of(cell: Any) -> str:
    """The date without its time of day, so that the millions of rows in a corpus have few different values."""
    text = cell_text(cell).strip()
    if text.lower() in ("na", "n/a", "nat", "null"):
        return ""
    if text[4:5] == text[7:8] == "-":
        return text[:10]
    if epoch := _EPOCH.fullmatch(text):
        return str(datetime.date(1970, 1, 1) + datetime.timedelta(int(epoch[1]) // 86400))
    if serial := _SERIAL.fullmatch(text):
        return str(datetime.date(1899, 12, 30) + datetime.timedelta(int(serial[1])))
    return _TIME.sub("", text).strip(" ,")


def periods_of(days: Mapping[str, str], period: str, order: str | None) -> dict[str, str]:
    """The period of each value of `day_of`. `days` gives the place where each first stands."""
    day_first = _is_day_first(days, order)
    return {day: _period(day, place, period, day_first) if day else NO_DATE for day, place in days.items()}


def _is_day_first(days: Mapping[str, str], order: str | None) -> bool:
    pairs = {day: (int(m[1]), int(m[2])) for day in days if (m := _DAY_AND_MONTH.fullmatch(day))}
    day_first = any(first > 12 for first, _ in pairs.values())
    unclear = [day for day, (first, second) in pairs.items() if first != second]
    if order is None and unclear and day_first == any(second > 12 for _, second in pairs.values()):
        raise StanceError(
            f"{days[unclear[0]]}: the dates do not show whether {unclear[0]!r} has the day or the month first. "
            "Pass --date-order day-first or --date-order month-first."
        )
    return day_first if order is None else order == "day-first"


def _period(day: str, place: str, period: str, day_first: bool) -> str:
    if re.fullmatch(r"\d\d-\d\d-\d\d", day):  # With dashes, the year may as well come first.
        raise StanceError(f"{place}: cannot tell which number of {day!r} is the year. Write years with four digits.")
    try:
        if numbers := _DAY_AND_MONTH.fullmatch(day):
            number, month = (numbers[1], numbers[2]) if day_first else (numbers[2], numbers[1])
            year = parser.parserinfo().convertyear(int(numbers[3]))
            return _name(datetime.date(year, int(month), int(number)), period)
        # What a date leaves out is filled from two defaults; it is too vague if the period then differs.
        defaults = (datetime.datetime(2000, 1, 1), datetime.datetime(2004, 12, 28))
        (name,) = {_name(parser.parse(day, default=default, ignoretz=True), period) for default in defaults}
    except (ValueError, OverflowError):
        raise StanceError(f"{place}: cannot tell the {period} of {shown(day)}. Write dates like 2024-03-31.") from None
    return name


def _name(date: datetime.date, period: str) -> str:
    if period == "quarter":
        return f"{date.year}-Q{(date.month + 2) // 3}"
    return date.strftime({"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}[period])


def start_of(name: str) -> datetime.date:
    """The first day of a period."""
    if "Q" in name:
        return datetime.date(int(name[:4]), 3 * int(name[-1]) - 2, 1)
    return datetime.date.fromisoformat(name if "W" in name else (name + "-01-01")[:10])
