"""A column of dates, read by one format, to periods. A date counts as written: no time zone is converted."""

import calendar
import datetime
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..data.table import cell_text
from ..models.errors import StanceError, shown
from ..models.marks import MISSING

_FORMATS = ["%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "unix"]
_MONTHS = ["%Y %m", "%m %Y", "%Y %b", "%b %Y"]
_COARSE_FORMATS = {"day": [], "week": [], "month": _MONTHS, "quarter": _MONTHS, "year": [*_MONTHS, "%Y"]}
_ORDERED = {"day-first": ["%d %m %Y", "%d %m %y"], "month-first": ["%m %d %Y", "%m %d %y"], "year-first": ["%y %m %d"]}
PERIODS, DATE_ORDERS, NO_DATE = tuple(_COARSE_FORMATS), tuple(_ORDERED), "no date"
_TIME = re.compile(
    r"[T\s:]\d\d?:\d\d(:\d\d([.,]\d+)?)?(\s*[ap]\.?m\.?)?(\s*(Z|[A-Z]{2,4}T|UTC))?(\s*[-+][\d:]+)?", re.I
)
_FILLER = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(of|at)\b", re.I)


def day_of(cell: Any) -> str:
    """The date without its time of day, so that the millions of rows in a corpus have few different values."""
    text = cell_text(cell).strip()
    if re.match(r"\d{4}-\d\d-\d\d(?!\d|.*\d{4}-\d\d-)", text):  # One date, not a range.
        return text[:10]
    if compact := re.fullmatch(r"((?:19|20)\d\d)(\d\d)(\d\d)(T?(\d\d){1,3}Z?)?(\.0*)?", text):
        return "-".join(compact.groups()[:3])
    if unix := re.fullmatch(r"(1\d{9}|[3-9]\d{8})(\d{3}){0,2}(\.\d*)?", text):  # With 19 digits it may be a post's id.
        return str(int(unix[1]) // 86400 * 86400)
    return "" if text in MISSING else _TIME.sub("", text).strip(" ,")


def periods_of(days: Mapping[str, str], period: str, order: str | None) -> dict[str, str]:
    """The period of each value of `day_of`. `days` gives the place where each first stands."""
    forms = [*_FORMATS, *_COARSE_FORMATS[period], *(f for o in _ORDERED if order in (None, o) for f in _ORDERED[o])]
    readings: dict[str, dict[str, str]] = {form: {"": NO_DATE} for form in forms}
    for day in filter(None, days):
        own = {form: _name(date, period) for form in forms if (date := _parse(day, form))}
        readings = {form: names for form, names in readings.items() if form in own}
        if not readings:
            why = "is not written like the dates above it" if own else f"does not tell its {period} for certain"
            raise StanceError(f"{days[day]}: {shown(day)} {why}. Write all dates like 2024-03-31.")
        for form, names in readings.items():
            names[day] = own[form]
    first, *others = readings.values()
    for day in (day for day in first if any(names[day] != first[day] for names in others)):
        raise StanceError(f"{days[day]}: {day!r} has several readings. Pass --date-order {' or '.join(DATE_ORDERS)}.")
    return first


def _parse(day: str, form: str) -> datetime.date | None:
    if form == "unix":
        return datetime.datetime.fromtimestamp(int(day), datetime.UTC) if re.fullmatch(r"\d{9}|1\d{9}", day) else None
    parts = re.findall(r"\d+|[A-Za-zÀ-ž]+", _FILLER.sub("", day).title())
    parts = [part[:3] if part in (*calendar.month_name, "Sept") else part for part in parts]
    with suppress(ValueError):
        return datetime.datetime.strptime(" ".join(parts), form)
    return None


def _name(date: datetime.date, period: str) -> str:
    if period == "quarter":
        return f"{date.year}-Q{(date.month + 2) // 3}"
    return date.strftime({"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}[period])
