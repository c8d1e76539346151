"""Moments and spans of time as users type them."""

import re
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from dilog.model.errors import DilogError

Moment = str | date | datetime

CHOICES = {
    "day_order": ("dmy", "mdy", "ymd"),
    "decimal": ("point", "comma"),
    "duration_unit": ("ms", "s", "min", "h", "d", "hhmmss"),
}
"""What the options for reading dates, numbers and lengths of time may be."""

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_UNIT = r"(?:sec(?:ond)?|min(?:ute)?|h(?:ou)?r|day|week|year)s?|[smhdwy]"
_PART = rf"(\d{{1,9}}(?:\.\d+)?)\s*({_UNIT})\s*"
_DAYS = {"today": "this day", "yesterday": "last day"}


@cache
def zone(name: str) -> ZoneInfo:
    """The time zone of an IANA name."""
    import polars as pl

    try:
        found = ZoneInfo(name)
        pl.Series([0]).cast(pl.Datetime).dt.convert_time_zone(name)  # it knows no `localtime`
        return found
    except (KeyError, ValueError, OSError, pl.exceptions.ComputeError) as error:
        raise DilogError(
            f"{name!r} is not a time zone. Use a name such as Europe/London."
        ) from error


def is_span(value: Moment) -> bool:
    """Whether this is a length of time."""
    return isinstance(value, str) and bool(re.fullmatch(f"(?:{_PART})+", value.strip()))


def span(text: str) -> timedelta:
    """`90s`, `5 min`, `1h 30m`, `7d`, `2 weeks` or `1y`."""
    if not is_span(text):
        raise DilogError(f"{text!r} is not a length of time. Write it like 90s, 30m, 12h or 7d.")
    seconds = sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(_PART, text))
    return timedelta(seconds=min(seconds, 1000 * _SECONDS["y"]))


def seconds(length: str) -> float:
    """A span in seconds, which a bare number is already."""
    is_bare = re.fullmatch(r"[0-9.]+", length.strip())
    return span(length + "s" if is_bare else length).total_seconds()


def moment(value: Moment, now: datetime, timezone: str = "UTC", *, end: bool = False) -> datetime:
    """A UTC time from `7d` (before `now`), a period or an ISO time, by default in `timezone`.

    A period is a date, `2026-12`, `today`, `yesterday`, or `this` or `last` with `week` (from
    Monday), `month` or `year`. It means its first instant, or with `end` the first after it.
    """
    try:
        given = value.strip() if isinstance(value, str) else value
        if isinstance(given, str) and is_span(length := given.removesuffix(" ago")):
            return now - span(length)
        unit, later = "day", 0
        if isinstance(given, str):
            given, unit, later = _parsed(given, now.astimezone(zone(timezone)).date())
        if not isinstance(given, datetime):
            given = datetime.combine(_start(given, unit, later + end), time())
        return (given if given.tzinfo else given.replace(tzinfo=zone(timezone))).astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise DilogError(
            f"{value!r} is not a time. Write it like 7d, yesterday, last month, 2026-03, "
            "2026-03-01 or 2026-03-01T06:00."
        ) from error


def start_before(start: datetime, end: datetime, timezone: str) -> datetime:
    """The start of the period before this one: as long, or as many whole months."""
    first, last = (each.astimezone(zone(timezone)) for each in (start, end))
    if all(each.day == 1 and each.time() == time() for each in (first, last)) and first.year > 100:
        months = min(12 * (last.year - first.year) + last.month - first.month, 1200)
        day = _start(first.date(), "month", -months)
        return datetime.combine(day, time(), first.tzinfo).astimezone(UTC)
    return start - min(end - start, timedelta(days=36500), start - datetime.min.replace(tzinfo=UTC))


def _parsed(text: str, today: date) -> tuple[date, str, int]:
    """A date or time, the unit of its period, and how many periods later the one meant is."""
    words = _DAYS.get(text.lower(), text.lower())
    if text.lower() in _DAYS or re.fullmatch(r"(this|last)[ _-]+(week|month|year)", words):
        return today, words[4:].strip(" _-"), -words.startswith("last")
    if re.fullmatch(r"\d{4}-\d\d", text):
        return date.fromisoformat(f"{text}-01"), "month", 0
    return date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text), "day", 0


def _start(day: date, unit: str, later: int) -> date:
    """The first day of the period that is so many periods later than that of `day`."""
    if unit == "year":
        return date(day.year + later, 1, 1)
    if unit == "month":
        years, month = divmod(day.month - 1 + later, 12)
        return date(day.year + years, month + 1, 1)
    if unit == "week":
        return day + timedelta(days=7 * later - day.weekday())
    return day if day == date.max else day + timedelta(days=later)
