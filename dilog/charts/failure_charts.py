"""Charts of what failed. Times are drawn in `timezone`."""

from collections.abc import Callable
from datetime import datetime

import altair as alt
import polars as pl

from dilog.charts.theme import (
    BASELINE,
    STATUS_COLOURS,
    SUBJECT,
    Chart,
    time_axis,
    time_scale,
    tooltips,
    wall_clock,
)

_FAILED = STATUS_COLOURS["failed"]
_STATES = ["still failing", "over"]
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
    lanes = causes.select(
        "cause_id",
        place=pl.row_index(),
        name=pl.concat_str("code", "cause", separator=": ", ignore_nulls=True),
    )
    at = pl.col("failed_at")
    slot = (
        (at - at.min()).dt.total_seconds()
        * _SLOTS
        // ((at.max() - at.min()).dt.total_seconds() + 1)
    )
    is_open = (pl.col("outcome") == "still failing").any()
    dots = (
        failures.drop_nulls("failed_at")
        .join(lanes, on="cause_id")
        .sort("failed_at")
        .group_by("place", slot=slot, maintain_order=True)
        .agg(
            pl.col("failed_at", "job", "workspace", "run_id", "outcome").last(),
            failures=pl.len(),
            state=pl.when(is_open).then(pl.lit(_STATES[0])).otherwise(pl.lit(_STATES[1])),
        )
    )
    dots, tips = tooltips(
        dots, ["failures", "failed_at", "job", "outcome"], timezone, failed_at="Latest"
    )
    lane = alt.Y("place:O", axis=None)
    legend = alt.Legend(orient="top", title=None)
    most = max(dots["failures"].to_list(), default=1)
    marks = (
        alt.Chart(dots.with_columns(wall_clock(at, timezone)))
        .mark_point(filled=True, opacity=0.8)
        .encode(
            x=alt.X("failed_at:T", scale=_scale(window, timezone), axis=time_axis(timezone)),
            y=lane,
            size=alt.Size(
                "failures:Q",
                scale=alt.Scale(domain=[1, max(most, 5)], range=[60, 330], zero=False),
                legend=None,
            ),
            color=alt.Color(
                "state:N", scale=alt.Scale(domain=_STATES, range=[_FAILED, BASELINE]), legend=legend
            ),
            shape=alt.Shape(
                "state:N",
                scale=alt.Scale(domain=_STATES, range=["diamond", "circle"]),
                legend=legend,
            ),
            tooltip=tips,
        )
    )
    if link:
        lanes = lanes.with_columns(link=pl.Series(map(link, lanes["cause_id"]), dtype=pl.String))
    names = (
        alt.Chart(lanes)
        .mark_text(align="right", dx=-8, limit=_LABEL_WIDTH, color=SUBJECT, fontSize=12)
        .encode(x=alt.value(0), y=lane, text="name:N", tooltip=alt.Tooltip("name:N", title="Cause"))
    )
    rules = alt.Chart(lanes.select("place")).mark_rule(color=BASELINE, opacity=0.25).encode(y=lane)
    return alt.LayerChart(layer=[rules, marks, names]).properties(height=alt.Step(_LANE))


def _scale(window: tuple[datetime, datetime] | None, timezone: str) -> alt.Scale:
    scale = time_scale()
    scale.padding = 14
    if window:
        ends = pl.DataFrame({"at": window}).select(wall_clock(pl.first(), timezone).dt.epoch("ms"))
        scale.domain = ends.to_series().to_list()
    return scale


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
