"""The time axis of every chart: drawn on true time, and labelled in a chosen zone.

Vega knows only UTC and the browser's zone, so the ticks and their labels are worked out here.
"""

import json
import math
from collections.abc import Sequence
from datetime import UTC, datetime, time
from typing import Any

import altair as alt
import polars as pl

from dilog.model.moments import zone

_MOST_TICKS, _QUARTER_S, _DAY_S = 10, 900, 86400
_SECONDS = (15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 3 * 3600, 6 * 3600, 12 * 3600)
_DAYS = {"1d": 1, "2d": 2, "1w": 7, "2w": 14, "1mo": 30, "3mo": 91, "6mo": 182}
_FIRST_S, _LAST_S = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1000, 9000))


def time_x(
    field: str, times: pl.Series | Sequence[datetime], timezone: str, **options: Any
) -> alt.X:
    """`field` on an axis that covers `times` and a little more. `options` are the axis's.

    Give all layers of a chart the same one.
    """
    scale, axis = alt.Scale(type="utc"), alt.Axis(**{"title": timezone, "grid": False, **options})
    if len(known := pl.Series(times).drop_nulls()):
        first, last = known.dt.epoch("ms").sort()[[0, -1]] / 1000
        margin = max((last - first) / 60, 60)
        start, end = (min(max(s, _FIRST_S), _LAST_S) for s in (first - margin, last + margin))
        ticks = _ticks(start, end, timezone)
        values = json.dumps([round(tick.timestamp() * 1000) for tick in ticks])
        # A bare number would become datetime(number), which Streamlit's Vega reads as a year.
        scale.domain = [alt.ExprRef(str(round(seconds * 1000))) for seconds in (start, end)]
        axis.values = alt.ExprRef(values)
        axis.labelExpr = f"{json.dumps(_labels(ticks))}[indexof({values}, +datum.value)]"
        axis.labelOverlap, axis.labelSeparation, axis.labelFlush = "greedy", 8, False
    return alt.X(f"{field}:T", scale=scale, axis=axis)


def _ticks(start: float, end: float, timezone: str) -> list[datetime]:
    """Round times of the zone between two instants. An hour that comes twice has two."""
    local, least = zone(timezone), (end - start) / _MOST_TICKS
    if step := next((step for step in _SECONDS if step >= least), None):
        grain = min(step, _QUARTER_S)
        instants = range(math.ceil(start / grain) * grain, int(end) + 1, grain)
        times = (datetime.fromtimestamp(instant, local) for instant in instants)
        return [t for t in times if (t.hour * 3600 + t.minute * 60 + t.second) % step == 0]
    years = f"{math.ceil(least / 365 / _DAY_S)}y"
    every = next((every for every, days in _DAYS.items() if days * _DAY_S >= least), years)
    first, last = (datetime.fromtimestamp(instant, local).date() for instant in (start, end))
    days = pl.select(pl.date_range(pl.lit(first).dt.truncate(every), last, every)).to_series()
    midnights = (datetime.combine(day, time(), local) for day in days)
    return [midnight for midnight in midnights if start <= midnight.timestamp() <= end]


def _labels(ticks: list[datetime]) -> list[str]:
    """Where the clocks change, each time of day says which one it is on: `01:30 BST`."""
    offsets = {tick.replace(fold=fold).utcoffset() for tick in ticks for fold in (0, 1)}
    name = " %Z" if len(offsets) > 1 else ""

    def label(tick: datetime) -> str:
        if tick.time() != time() or tick.fold:
            return tick.strftime(("%H:%M:%S" if tick.second else "%H:%M") + name)
        return f"{tick.day} {tick:%b}" + f" {tick.year}" * (tick.month == tick.day == 1)

    return [*map(label, ticks)]
