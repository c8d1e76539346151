"""Charts of what failed. Times are drawn in `timezone`."""

from collections.abc import Callable
from datetime import datetime

import altair as alt
import polars as pl

from dilog.charts.theme import (
    BASELINE,
    STATUS_COLOURS,
    Chart,
    lane_labels,
    looks,
    tooltips,
)
from dilog.charts.time_axis import time_x

_FAILED = STATUS_COLOURS["failed"]
_OPEN, _CLOSED, _RETIRED = "still failing", "recovered", "retired"
_STATES = {
    _OPEN: (_FAILED, "diamond"),
    _CLOSED: (BASELINE, "circle"),
    _RETIRED: (BASELINE, "square"),
}
_LANE, _LABEL_WIDTH, _SLOTS = 26, 330, 120


def cause_timeline(
    causes: pl.DataFrame,
    failures: pl.DataFrame,
    timezone: str = "UTC",
    *,
    window: tuple[datetime, datetime] | None = None,
    link: Callable[[str], str] | None = None,
) -> Chart:
    """A lane for each row of `History.failures()`, with its `failures(each=True)` as dots.

    A dot stands for the failures of a stretch of time, and leads to the latest. `window` is the
    time to show, and `link` gives the address of a `cause_id`.
    """
    name = pl.concat_str("code", "cause", separator=": ", ignore_nulls=True)
    lanes = causes.select("cause_id", place=pl.row_index(), name=name)
    if link:
        lanes = lanes.with_columns(link=pl.Series(map(link, lanes["cause_id"]), dtype=pl.String))
    dots, tips = tooltips(
        _dots(failures, lanes),
        ["failures", "failed_at", "job", "outcome"],
        timezone,
        failed_at="Latest",
    )
    lane = alt.Y(
        "place:O", axis=alt.Axis(title=None, labels=False, ticks=False, domain=False, grid=True)
    )
    sizes = alt.Scale(domain=[1, max([5, *dots["failures"]])], range=[70, 330], zero=False)
    marks = (
        alt.Chart(dots)
        .mark_point(filled=True, opacity=0.9)
        .encode(
            *looks(dots, "state", _STATES),
            x=time_x("failed_at", window or dots["failed_at"], timezone),
            y=lane,
            size=alt.Size("failures:Q", scale=sizes, legend=None),
            tooltip=tips,
        )
    )
    names = lane_labels(lanes, _LABEL_WIDTH).encode(y=lane)
    return alt.LayerChart(layer=[marks, names]).properties(height=alt.Step(_LANE))


def _dots(failures: pl.DataFrame, lanes: pl.DataFrame) -> pl.DataFrame:
    """At most _SLOTS for a lane, however many failures there are."""
    elapsed = (pl.col("failed_at") - pl.col("failed_at").min()).dt.total_seconds()
    worst = (pl.when((pl.col("outcome") == s).any()).then(pl.lit(s)) for s in (_OPEN, _RETIRED))
    return (
        failures.drop_nulls("failed_at")
        .join(lanes, on="cause_id")
        .sort("failed_at")
        .group_by("place", slot=elapsed * _SLOTS // (elapsed.max() + 1), maintain_order=True)
        .agg(
            pl.col("failed_at", "job", "workspace", "run_id", "outcome").last(),
            failures=pl.len(),
            state=pl.coalesce(*worst, pl.lit(_CLOSED)),
        )
    )


def failures_by_hour(hours: pl.DataFrame, timezone: str = "UTC") -> Chart:
    """Bars of `History.failures(by="hour")`."""
    rows, tips = tooltips(hours.drop_nulls("hour"), ["hour", "failures", "jobs", "commonest_cause"])
    chart: Chart = (
        alt.Chart(rows.select("hour", "failures", pl.selectors.starts_with("tip_")), height=240)
        .mark_bar(color=_FAILED)
        .encode(
            x=alt.X(
                "hour:O",
                title=f"Hour of the day ({timezone})",
                scale=alt.Scale(domain=list(range(24))),
                axis=alt.Axis(labelAngle=0, format="02d"),
            ),
            y=alt.Y(
                "failures:Q",
                title="Failures",
                axis=alt.Axis(tickMinStep=1, tickCount=4, format=",d"),
            ),
            tooltip=tips,
        )
    )
    return chart
