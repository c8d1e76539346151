"""Charts of what the runs used. Times are drawn in `timezone`."""

import altair as alt
import polars as pl

from dilog.charts.theme import (
    BASELINE,
    SUBJECT,
    Chart,
    count_axis,
    lane_labels,
    tooltips,
)
from dilog.charts.time_axis import time_x
from dilog.wording.display import workspace_text
from dilog.wording.words import label

_NAMES = ("job", "application", "owner", "trigger", "workspace", "environment", "system")
_LINKED_BY = ("job", "system", "workspace")
_BAR, _LABEL_WIDTH = 22, 300
_PERIODS = {"hour": "1h", "day": "1d", "week": "1w", "month": "1mo", "year": "1y"}


def _axis(measure: str) -> alt.Axis:
    axis = count_axis(label(measure))
    if "bytes" in measure:
        axis.labelExpr = "upper(format(datum.value, '~s')) + 'B'"
    if measure in ("runs", "failures"):
        axis.tickMinStep = 1
    return axis


def largest(totals: pl.DataFrame, measure: str = "hours", *, most: int = 15) -> Chart:
    """Bars of the `most` rows of `History.consumption()` that are largest in one column."""
    rows = totals.drop_nulls(measure).sort(measure, descending=True, maintain_order=True).head(most)
    return ranked_bars(rows, measure, [name for name in _NAMES if name in rows])


def ranked_bars(rows: pl.DataFrame, measure: str, names: list[str], colour: str = SUBJECT) -> Chart:
    """A bar for each row, in order. Those of `names` that differ between rows make its label."""
    telling = [name for name in names if rows[name].n_unique() > 1 or name == names[0]]
    parts = [workspace_text(pl.col(n)) if n == "workspace" else pl.col(n) for n in telling[:2]]
    rows, tips = tooltips(rows, [*names, measure])
    rows = rows.select(
        *(name for name in _LINKED_BY if name in rows and "job" in names),
        pl.selectors.starts_with("tip_"),
        place=pl.row_index(),
        value=measure,
        name=pl.concat_str(
            parts[0].fill_null("(none)"), *parts[1:], separator=" · ", ignore_nulls=True
        ),
    )
    lane = alt.Y("place:O", axis=None)
    bars = alt.Chart(rows).mark_bar(color=colour).encode(x=alt.X("value:Q", axis=_axis(measure)))
    layers = [
        layer.encode(y=lane, tooltip=tips) for layer in (bars, lane_labels(rows, _LABEL_WIDTH))
    ]
    return alt.LayerChart(layer=layers, height=alt.Step(_BAR))


def _periods(rows: pl.DataFrame, period: str, timezone: str) -> pl.DataFrame:
    """Where each period's bar starts and ends, with a gap to the next."""
    start = pl.col("period").dt.convert_time_zone("UTC")
    clock = start.dt.convert_time_zone(timezone).dt.replace_time_zone(None)
    length = clock.dt.offset_by(_PERIODS[period]) - clock
    return rows.drop_nulls("period").with_columns(start=start, end=start + length * 0.88)


def _time(rows: pl.DataFrame, timezone: str) -> alt.X:
    return time_x("start", pl.concat([rows["start"], rows["end"]]), timezone)


def consumption_over_time(
    totals: pl.DataFrame, period: str, measure: str = "hours", timezone: str = "UTC"
) -> Chart:
    """Bars of one column of `History.consumption(None, period=period)`."""
    rows, tips = tooltips(
        totals, list(dict.fromkeys(["period", measure, "runs"])), timezone, period="From"
    )
    drawn = _periods(rows, period, timezone).select(
        "start", "end", pl.selectors.starts_with("tip_"), value=measure
    )
    chart: Chart = (
        alt.Chart(drawn, height=240)
        .mark_rect(color=SUBJECT)
        .encode(
            x=_time(drawn, timezone),
            x2="end:T",
            y=alt.Y("value:Q", axis=_axis(measure)),
            y2=alt.datum(0),
            tooltip=tips,
        )
    )
    return chart


def concurrency(levels: pl.DataFrame, period: str, timezone: str = "UTC") -> Chart:
    """The peak of each period of `History.concurrency(period)`, with its average in front."""
    rows, tips = tooltips(
        levels, ["period", "peak", "peak_at", "average"], timezone, period="From", peak_at="Peak at"
    )
    drawn = _periods(rows, period, timezone).drop("period", "peak_at")
    drawn = drawn.unpivot(["peak", "average"], index=pl.selectors.exclude("peak", "average"))
    colours = alt.Scale(domain=["peak", "average"], range=[BASELINE, SUBJECT])
    chart: Chart = (
        alt.Chart(drawn, height=240)
        .mark_rect()
        .encode(
            x=_time(drawn, timezone),
            x2="end:T",
            y=alt.Y("value:Q", title="At once", axis=alt.Axis(tickMinStep=1, tickCount=4)),
            y2=alt.datum(0),
            color=alt.Color(
                "variable:N", scale=colours, title=None, legend=alt.Legend(orient="top")
            ),
            tooltip=tips,
        )
    )
    return chart
