"""The Timeline around one run: the link to it, and the run that the link marks."""

import math
from datetime import timedelta

import polars as pl

from dilog import ui
from dilog.history import History, lookups
from dilog.ui.links import CARRIED, Row

_HOUR = timedelta(hours=1)
_KEPT = ("since", "until", "tz", "now")


def url_around(history: History, run: pl.DataFrame) -> str | None:
    """A window that holds the whole of a run, with every job in it, whatever the filters."""
    start, end = lookups.with_spans(history, run).select("from_at", "to_at").row(0)
    if start is None:
        return None
    length = end - start
    hours = math.ceil((length + 2 * max(length / 10, _HOUR)) / _HOUR)
    return ui.url(
        "timeline",
        to=(end + (hours * _HOUR - length) / 2).isoformat(timespec="minutes"),
        window=f"{hours}h",
        run=lookups.exact_id(history, run),
        **{name: None for name in CARRIED if name not in _KEPT},
    )


def marked_run(history: History) -> Row | None:
    """The run that the URL names, with its `from_at` and `to_at`."""
    if not (run_id := ui.param("run")):
        return None
    found = lookups.as_job(history.find_runs(run_id))
    return next(
        lookups.with_spans(history, found).drop_nulls("from_at").iter_rows(named=True), None
    )
