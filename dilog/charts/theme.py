"""One look for every chart, readable on light and dark backgrounds."""

import altair as alt
import polars as pl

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
    "failed": "cross",
    "running": "triangle-right",
    "queued": "triangle-up",
    "cancelled": "square",
    "skipped": "stroke",
    "unknown": "diamond",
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

# Vega expression: seconds as 45s, 4m 12s or 3h 05m.
DURATION_LABEL = (
    "datum.value < 60 ? format(datum.value, '~r') + 's' : datum.value < 3600"
    " ? floor(datum.value / 60) + 'm'"
    " + (round(datum.value % 60) ? ' ' + round(datum.value % 60) + 's' : '')"
    " : floor(datum.value / 3600) + 'h'"
    " + (round(datum.value % 3600 / 60) ? ' ' + round(datum.value % 3600 / 60) + 'm' : '')"
)


def status_colour(rows: pl.DataFrame, field: str = "status") -> alt.Color:
    """Each status in its one colour; the legend lists only those that occur."""
    present = [status for status in STATUS_COLOURS if status in set(rows[field].cast(pl.String))]
    scale = alt.Scale(domain=present, range=[STATUS_COLOURS[status] for status in present])
    return alt.Color(f"{field}:N", scale=scale, title=None, legend=alt.Legend(orient="top"))


def duration_axis(title: str | None = "Duration") -> alt.Axis:
    """An axis for seconds."""
    return alt.Axis(title=title, labelExpr=DURATION_LABEL, tickCount=6)


def wall_clock(time: pl.Expr, timezone: str) -> pl.Expr:
    """A time for a chart: the wall clock of `timezone`, marked UTC. Draw it with `time_scale`.

    A browser would otherwise shift it to its own zone.
    """
    return time.dt.convert_time_zone(timezone).dt.replace_time_zone("UTC")


def time_scale() -> alt.Scale:
    """The scale for `wall_clock` times."""
    return alt.Scale(type="utc")
