"""One look for every chart, readable on light and dark backgrounds."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

import altair as alt
import numpy as np
import polars as pl

from dilog.model.schema import JOB
from dilog.wording.display import readable, workspace_text
from dilog.wording.words import label

Chart = alt.Chart | alt.LayerChart | alt.VConcatChart | alt.HConcatChart | alt.FacetChart

SUBJECT, BASELINE, WARNING = "#3b82c4", "#9aa3ad", "#e08a1e"
STATUS_COLOURS = {
    "succeeded": "#2e9e6b",
    "failed": "#d9453d",
    "running": SUBJECT,
    "queued": "#8fb8de",
    "cancelled": WARNING,
    "skipped": "#c3c8ce",
    "unknown": "#8a7fb5",
}
STATUS_SHAPES = {
    "succeeded": "circle",
    "failed": "M-1-.6L-.6-1L0-.4L.6-1L1-.6L.4 0L1 .6L.6 1L0 .4L-.6 1L-1 .6L-.4 0Z",
    "running": "triangle-right",
    "queued": "triangle-up",
    "cancelled": "square",
    "skipped": "stroke",
    "unknown": "diamond",
}
STATUS_LOOKS = {
    status: (colour, STATUS_SHAPES[status]) for status, colour in STATUS_COLOURS.items()
}
STATUS_SIGNS = {
    "succeeded": "✓",
    "failed": "✕",
    "running": "▸",
    "queued": "…",
    "cancelled": "■",
    "skipped": "»",
    "unknown": "?",
}

_IS_PHONE = "windowSize()[0] < 700"
_ROUND_SECONDS = (15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 4 * 3600, 12 * 3600)

# Vega expression: seconds as 45s, 4m 12s or 3h 05m.
DURATION_LABEL = (
    "datum.value < 60 ? format(datum.value, '~r') + 's' : datum.value < 3600"
    " ? floor(datum.value / 60) + 'm'"
    " + (round(datum.value % 60) ? ' ' + round(datum.value % 60) + 's' : '')"
    " : floor(datum.value / 3600) + 'h'"
    " + (round(datum.value % 3600 / 60) ? ' ' + round(datum.value % 3600 / 60) + 'm' : '')"
)


def legend(side: Literal["top", "bottom"]) -> alt.Legend:
    """In one line; on a phone, where that would be cut off, in two columns."""
    return alt.Legend(orient=side, title=None, columns=alt.ExprRef(f"{_IS_PHONE} ? 2 : 0"))


def status_colour(rows: pl.DataFrame, field: str = "status") -> alt.Color:
    """Each status in its one colour; the legend lists only those that occur."""
    colours = STATUS_COLOURS | {"missed deadline": "#d770cf"}
    present = [status for status in colours if status in set(rows[field].cast(pl.String))]
    scale = alt.Scale(domain=present, range=[colours[status] for status in present])
    return alt.Color(f"{field}:N", scale=scale, title=None, legend=legend("top"))


def looks(
    rows: pl.DataFrame, field: str, known: Mapping[str, tuple[str, str]]
) -> tuple[alt.Color, alt.Shape]:
    """A colour and a shape for each value of `field` that occurs, under one legend."""
    present = [name for name in known if name in set(rows[field])]
    colours, shapes = (
        alt.Scale(domain=present, range=[known[name][part] for name in present]) for part in (0, 1)
    )
    return (
        alt.Color(f"{field}:N", scale=colours, legend=legend("top")),
        alt.Shape(f"{field}:N", scale=shapes, legend=legend("top")),
    )


def count_axis(title: str) -> alt.Axis:
    """An axis for amounts of any size: 0, 800, 20k, 1.5M, 2bn."""
    large = "replace(format(datum.value, '~s'), 'G', 'bn')"
    labels = f"datum.value < 1000 ? format(datum.value, '~r') : {large}"
    return alt.Axis(title=title, tickCount=5, labelExpr=labels)


def label_limit(width: int) -> alt.ExprRef:
    """The room for a name beside a plot: `width`, but less on a phone."""
    return alt.ExprRef(f"{_IS_PHONE} ? 115 : {width}")


def lane_labels(lanes: pl.DataFrame, width: int = 250) -> alt.Chart:
    """The `name` of each lane as a mark, because a label on an axis cannot be clicked."""
    labels: alt.Chart = (
        alt.Chart(lanes)
        .mark_text(align="right", dx=-10, limit=label_limit(width), color=SUBJECT, fontSize=12)
        .encode(x=alt.value(0), text="name:N", tooltip=alt.Tooltip("name:N", title="Name"))
    )
    return labels


def job_lanes(rows: pl.DataFrame) -> pl.DataFrame:
    """A `name` for each `place`: the job, with its workspace if the rows have several."""
    lanes = rows.select("place", *JOB).unique().sort("place")
    where = pl.coalesce(workspace_text(pl.col("workspace")), "system")
    is_mixed = lanes.select(pl.struct("system", "workspace").n_unique() > 1).item()
    return lanes.with_columns(
        name=pl.format("{} · {}", "job", where) if is_mixed else pl.col("job")
    )


def duration_axis(title: str | None = "Duration", seconds: pl.Series | None = None) -> alt.Axis:
    """An axis for seconds. Given the `seconds` drawn, its ticks fall on round minutes or hours."""
    axis = alt.Axis(title=title, labelExpr=DURATION_LABEL, tickCount=6)
    longest = 0.0 if seconds is None else float(np.max(seconds.drop_nulls().to_numpy(), initial=0))
    if longest > 60:
        days = 86400 * math.ceil(longest / 6 / 86400)
        step = next((step for step in _ROUND_SECONDS if longest / step <= 6), days)
        axis.values = [step * tick for tick in range(9)]
    return axis


def tooltips(
    rows: pl.DataFrame, columns: Sequence[str], timezone: str = "UTC", **titles: str
) -> tuple[pl.DataFrame, list[alt.Tooltip]]:
    """Add each column in words, as `tip_<column>`, and give the tooltips that show those."""
    texts = readable(rows.select(columns), timezone)
    tips = [
        alt.Tooltip(f"tip_{name}:N", title=titles.get(name, label(name)))
        for name in columns
        if (texts[name] != "").any()
    ]
    return rows.hstack(texts.select(pl.all().name.prefix("tip_"))), tips
