"""The filter bar, and the history as it leaves it."""

from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import NoReturn
from zoneinfo import available_timezones

import streamlit as st

from dilog.history import Filters, History, lookups
from dilog.history.views import ARCHIVE_AGE
from dilog.model.moments import moment, zone
from dilog.ui import visitor
from dilog.ui.links import CARRIED, here, param, params
from dilog.ui.text import Part, link, show, strong, tag
from dilog.ui.widgets import bound, change, multiselect, select
from dilog.wording.words import label

ALL_TIME = "all"
_PERIODS = {
    "24h": "Last 24 hours",
    "7d": "Last 7 days",
    "30d": "Last 30 days",
    "90d": "Last 90 days",
    "1y": "Last year",
    ALL_TIME: "All time",
}
_CALENDAR = ("today", "yesterday", "this month", "last month")
"""Periods that have an end too, which the URL gives as `until` in the same word."""

_DATES = "dates"
_NAMES = ("system", "environment", "workspace", "owner", "job")
_FEW_RUNS = 1000
_EARLIEST, _LATEST = datetime(1900, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)


def history(*, filtered: bool = True) -> History:
    """The visitor's history, by the clock unless the banner says otherwise."""
    whole = visitor.history()._told_in(timezone())
    if not filtered:
        return whole
    since, until = _period()
    chosen = Filters(
        since=None if since == ALL_TIME else typed_time(since),
        until=typed_time(until, end=True) if until else None,
        system=tuple(params("system")),
        environment=tuple(params("environment")),
        workspace=tuple(params("workspace")),
        job=tuple(params("job")),
    )
    return whole.with_filters(chosen).filter(owner=params("owner"))


def typed_time(text: str, *, end: bool = False) -> datetime:
    """A time from the URL, kept far enough from the ends of the calendar to count from."""
    return min(max(moment(text, visitor.history().now, timezone(), end=end), _EARLIEST), _LATEST)


@cache
def _zones() -> list[str]:
    return ["UTC", *sorted(name for name in available_timezones() if "/" in name)]


def timezone() -> str:
    """The zone in which the visitor reads and types times."""
    chosen = param("tz")
    return chosen if chosen in _zones() else visitor.history().settings.display_timezone


def when(time: datetime | None) -> str:
    """A time in a sentence: `Mon 2 Mar 2026, 02:00 UTC`."""
    if time is None:
        return ""
    local = time.astimezone(zone(timezone()))
    return f"{local:%a} {local.day} {local:%b %Y, %H:%M %Z}"


def _period() -> tuple[str, str | None]:
    """A handful of runs opens whole, and so does an old store, so that it is not out of sight."""
    whole, newest = visitor.history(), visitor.views().newest_at
    is_old = newest is not None and whole.now - newest > ARCHIVE_AGE
    is_whole = param("until") or is_old or lookups.extent(whole).runs <= _FEW_RUNS
    return param("since") or (ALL_TIME if is_whole else "30d"), param("until")


def period_text() -> str:
    """The period at the end of a sentence."""
    since, until = _period()
    if since in _PERIODS and not until:
        return "over all time" if since == ALL_TIME else f"in the {_PERIODS[since].lower()}"
    if since == until and since in _CALENDAR:
        return since
    return "in this period"


def whole_history() -> dict[str, str | None]:
    """The parameters of a link that leaves every filter behind."""
    return {**dict.fromkeys(_NAMES), "since": ALL_TIME, "until": None}


def empty(message: str, *advice: Part) -> NoReturn:
    """End the page with why it is empty and what to do; by default, to widen the filters."""
    show(tag("div", tag("p", strong(message)), tag("p", *(advice or _ways_out())), css="empty"))
    st.stop()


def _ways_out() -> list[Part]:
    """Links that widen a view in which nothing matches."""
    ways: list[Part] = []
    if _period() != (ALL_TIME, None):
        ways += [link("Show all time", here(since=ALL_TIME, until=None))]
    if chosen := set(st.query_params) - {"since", "until", "tz", "now"}:
        cleared = here(**dict.fromkeys(chosen))
        ways += [" · " if ways else None, link("Clear the filters", cleared)]
    return ways


def bar(names: tuple[str, ...] = CARRIED) -> None:
    """Draw these filters. One that has nothing to choose between is left out."""
    whole = visitor.history()
    with st.container(horizontal=True, vertical_alignment="bottom", key="filters"):
        if "since" in names:
            _choose_period(whole.now)
        for name in (name for name in _NAMES if name in names):
            # Even one owner has less than everything, where some jobs have none.
            if len(options := lookups.names(whole, name)) > (name != "owner") or params(name):
                multiselect(label(name), name, options)
        default = whole.settings.display_timezone
        select("Time zone", "tz", [default, *_zones()], default, width=150)


def _choose_period(now: datetime) -> None:
    since, until = _period()
    today = now.astimezone(zone(timezone())).date()

    def write_period(chosen: str) -> None:
        if chosen == _DATES:
            change(since=str(today - timedelta(days=6)), until=str(today))
        else:
            change(since=chosen, until=chosen if chosen in _CALENDAR else None)

    labels = {**_PERIODS, **{name: name.capitalize() for name in _CALENDAR}, _DATES: "Dates…"}
    is_preset = (since in _PERIODS and not until) or (since in _CALENDAR and until == since)
    st.selectbox(
        "Period",
        labels,
        format_func=labels.__getitem__,
        width=135,
        **bound("period", since if is_preset else _DATES, write_period),
    )
    if not is_preset:
        _choose_days(now, today)


def _choose_days(now: datetime, today: date) -> None:
    """Two boxes, since one for a range stays half filled after a single click."""
    filters = history().filters
    end = filters.until - timedelta(microseconds=1) if filters.until else now
    start = min(filters.since or lookups.extent(visitor.history()).first_at or end, end)
    first, last = (time.astimezone(zone(timezone())).date() for time in (start, end))

    def write_first(day: date | None) -> None:
        change(since=str(day or ALL_TIME), until=str(max(day or last, last)))

    def write_last(day: date | None) -> None:
        change(since=str(min(day or first, first)), until=str(day) if day else None)

    for title, day, write in (("From", first, write_first), ("To", last, write_last)):
        st.date_input(
            title,
            None,
            min_value=min(first, date(2000, 1, 1)),
            max_value=max(last, today),
            format="YYYY-MM-DD",
            width=135,
            **bound(title, day, write),
        )
