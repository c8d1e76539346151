"""Charts of what is late or incomplete. Times are drawn in `timezone`."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import polars as pl

from dilog.charts.theme import (
    BASELINE,
    STATUS_COLOURS,
    STATUS_SHAPES,
    SUBJECT,
    WARNING,
    Chart,
    count_axis,
    job_lanes,
    lane_labels,
    looks,
    tooltips,
)
from dilog.charts.time_axis import time_x
from dilog.model.schema import JOB

_BAD, _CROSS = STATUS_COLOURS["failed"], STATUS_SHAPES["failed"]
_OUTCOMES = {
    "on time": (BASELINE, "circle"),
    "late": (WARNING, "triangle-up"),
    "missed": (_BAD, _CROSS),
    "overdue": (_BAD, "square"),
    "cannot tell": (STATUS_COLOURS["unknown"], "diamond"),
    "upcoming": (SUBJECT, "triangle-right"),
}
_VERDICTS = {
    "complete": (SUBJECT, "circle"),
    "empty load": (_BAD, _CROSS),
    "low volume": (WARNING, "triangle-down"),
    "rows lost": (WARNING, "square"),
    "null values": (WARNING, "diamond"),
}
MOST_LANES = 25
_MOST_MARKS, _LANE = 4000, 21
_DUE_TIPS = ("job", "outcome", "due_at", "started_at", "delay_s")


def punctuality(expected: pl.DataFrame, timezone: str = "UTC") -> Chart:
    """A lane per job and a mark per run, from `History.expected_runs()`.

    It shows the 25 jobs with the most late and missed runs, and the next runs that are near.
    """
    due, has_passed = pl.col("due_at"), pl.col("outcome") != "upcoming"
    first, last = due.filter(has_passed).min(), due.filter(has_passed).max()
    expected = expected.filter((due <= last + (last - first) / 8).fill_null(True))
    is_odd = pl.col("outcome").is_in(["late", "missed", "overdue"])
    lanes = job_lanes(
        expected.group_by(JOB)
        .agg(odd=is_odd.sum())
        .sort(-pl.col("odd").cast(pl.Int64), pl.col("job").str.to_lowercase(), *JOB)
        .head(MOST_LANES)
        .with_row_index("place")
    )
    shown = expected.join(
        lanes.select(*JOB, "place"), on=JOB, nulls_equal=True, maintain_order="left"
    )
    rows, tips = _marks(
        _thinned(shown, "outcome", "on time"), "due_at", _DUE_TIPS, timezone, "place"
    )
    lane = alt.Y("place:O", axis=None)
    labels = lane_labels(lanes).encode(y=lane)
    marks = _points(rows, "outcome", _OUTCOMES, timezone).encode(y=lane, tooltip=tips)
    return alt.LayerChart(layer=[marks, labels]).properties(height=alt.Step(_LANE))


def start_delays(expected: pl.DataFrame, timezone: str = "UTC") -> Chart:
    """How long after it was due each run of one job started, under the line of its grace."""
    shown = _thinned(expected, "outcome", "on time").with_columns(
        minutes=pl.col("delay_s").fill_null(0) / 60, grace=pl.col("grace_s") / 60
    )
    rows, tips = _marks(shown, "due_at", _DUE_TIPS[1:], timezone, "minutes", "grace")
    delay = alt.Y("minutes:Q", title="Minutes after due")
    marks = _points(rows, "outcome", _OUTCOMES, timezone).encode(y=delay, tooltip=tips)
    grace = _line(rows, "grace", timezone, strokeDash=[4, 4], interpolate="step")
    return alt.LayerChart(layer=[grace, marks]).properties(height=200)


def load_volumes(loads: pl.DataFrame, timezone: str = "UTC") -> Chart:
    """The rows of each load of one asset against its usual volume, from `History.loads()`."""
    columns = ("loaded_at", "verdict", "rows_read", "rows_written", "rows_rejected", "usual_rows")
    shown = _thinned(loads, "verdict", "complete")
    rows, tips = _marks(shown, "loaded_at", columns, timezone, "volume", "usual_rows")
    volume = alt.Y("volume:Q", axis=count_axis("Rows"))
    marks = _points(rows, "verdict", _VERDICTS, timezone).encode(y=volume, tooltip=tips)
    return alt.LayerChart(layer=[_line(rows, "usual_rows", timezone), marks]).properties(height=240)


def _thinned(rows: pl.DataFrame, field: str, plain: str) -> pl.DataFrame:
    """The latest exceptions, and an even sample of the rest, as many as a browser draws quickly."""
    is_plain = pl.col(field) == plain
    rest = rows.filter(is_plain)
    odd = rows.filter(~is_plain).head(_MOST_MARKS // 2)
    return pl.concat([rest.gather_every(rest.height // (_MOST_MARKS - odd.height) + 1), odd])


def _marks(
    rows: pl.DataFrame, time: str, told: tuple[str, ...], timezone: str, *drawn: str
) -> tuple[pl.DataFrame, list[alt.Tooltip]]:
    rows, tips = tooltips(rows, told, timezone)
    kept = pl.selectors.by_name(*JOB, "run_id", "outcome", "verdict", *drawn, require_all=False)
    return rows.select(kept | pl.selectors.starts_with("tip_"), at=time), tips


def _time(rows: pl.DataFrame, timezone: str) -> alt.X:
    return time_x("at", rows["at"], timezone)


def _line(rows: pl.DataFrame, field: str, timezone: str, **style: Any) -> alt.Chart:
    line = alt.Chart(rows.select("at", field).drop_nulls())
    drawn: alt.Chart = line.mark_line(color=BASELINE, strokeWidth=1.5, **style).encode(
        x=_time(rows, timezone), y=f"{field}:Q"
    )
    return drawn


def _points(
    rows: pl.DataFrame, field: str, known: Mapping[str, tuple[str, str]], timezone: str
) -> alt.Chart:
    """The first of `known` is the ordinary one, and is drawn small."""
    is_plain = alt.FieldEqualPredicate(field=field, equal=next(iter(known)))
    size = alt.when(is_plain).then(alt.value(22)).otherwise(alt.value(110))
    points = alt.Chart(rows).mark_point(filled=True, opacity=1)
    drawn: alt.Chart = points.encode(*looks(rows, field, known), x=_time(rows, timezone), size=size)
    return drawn
