"""Charts of what ran. Times are drawn in `timezone`."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import altair as alt
import polars as pl

from dilog.charts.theme import (
    BASELINE,
    STATUS_LOOKS,
    STATUS_SIGNS,
    SUBJECT,
    WARNING,
    Chart,
    duration_axis,
    job_lanes,
    lane_labels,
    legend,
    looks,
    status_colour,
    tooltips,
)
from dilog.charts.time_axis import time_x
from dilog.model.schema import JOB, happened_at
from dilog.wording.expressions import clock_text

_LANE = 21
_ROOM_FOR_WORDS = "windowSize()[0] < 700 ? 1 : 250"
_KEPT = ("link", "run_id", "scope", *JOB)
_STACK = ["failed", "cancelled", "unknown", "skipped", "queued", "running", "succeeded"]


def _drawn(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Only what is drawn or linked."""
    kept = rows.select(n for n in rows.columns if n in (*columns, *_KEPT) or n.startswith("tip_"))
    return kept.with_columns(pl.col(pl.Enum).cast(pl.String))


def _with_period(rows: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Add `period` as words, and leave a gap between neighbours."""
    start, length = pl.col("from_at"), pl.col("to_at") - pl.col("from_at")
    local = start.dt.convert_time_zone(timezone).dt
    words = (
        pl.when(length <= pl.duration(hours=1))
        .then(clock_text(start, timezone, "%a %-d %b, %H:%M"))
        .when(length <= pl.duration(hours=25))
        .then(local.to_string("%a %-d %b %Y"))
        .when(length <= pl.duration(days=8))
        .then(local.to_string("Week of %-d %b %Y"))
        .otherwise(local.to_string("%B %Y"))
    )
    return rows.with_columns(period=words, to_at=start + length * 0.88)


def _time(rows: pl.DataFrame, timezone: str, **axis: object) -> alt.X:
    return time_x("from_at", pl.concat([rows["from_at"], rows["to_at"]]), timezone, **axis)


def _lanes(names: pl.DataFrame, *layers: alt.Chart) -> alt.LayerChart:
    """A named lane for each `place`."""
    labels = lane_labels(names)
    lane = alt.Y("place:O", axis=None, scale=alt.Scale(paddingInner=0.18, paddingOuter=0.1))
    layered = alt.LayerChart(layer=[layer.encode(y=lane) for layer in (*layers, labels)])
    return layered.properties(height=alt.Step(_LANE))


def _signs(marks: alt.Chart, rows: pl.DataFrame) -> alt.Chart:
    """A sign on each mark that did not succeed, so that colour is not the only cue."""
    signed = rows.filter(pl.col("status") != "succeeded").with_columns(
        sign=pl.col("status").replace_strict(STATUS_SIGNS, default="!"),
        from_at=pl.col("from_at") + (pl.col("to_at") - pl.col("from_at")) / 2,
    )
    signs: alt.Chart = (
        alt.Chart(signed)
        .mark_text(fontSize=10, fontWeight="bold", color="#1c2430", aria=False)
        .encode(x=marks.encoding.x, text="sign:N", tooltip=marks.encoding.tooltip)
    )
    return signs


def runs_over_time(counts: pl.DataFrame, timezone: str = "UTC") -> Chart:
    """Stacked bars of `History.runs_over_time()`, with failures at the bottom."""
    level = pl.col("status").cast(pl.String).cast(pl.Enum(_STACK))
    top = pl.col("runs").cum_sum().over("from_at")
    rows = _with_period(counts, timezone).sort("from_at", level)
    rows, tips = tooltips(rows, ["period", "status", "runs"], timezone)
    rows = rows.with_columns(top=top, bottom=top - pl.col("runs"))
    bars: Chart = (
        alt.Chart(_drawn(rows, "from_at", "to_at", "status", "top", "bottom"), height=250)
        .mark_rect()
        .encode(
            x=_time(rows, timezone, labelAlign="left"),
            x2="to_at:T",
            y=alt.Y("top:Q", title="Runs", axis=alt.Axis(tickMinStep=1, tickCount=4, format=",d")),
            y2="bottom:Q",
            color=status_colour(rows),
            tooltip=tips,
        )
    )
    return bars


def status_grid(cells: pl.DataFrame, timezone: str = "UTC") -> Chart:
    """Jobs by days, from `History.status_grid().marks`. A failure put right that day is pale."""
    rows, tips = tooltips(
        _with_period(cells, timezone), ["job", "period", "status", "runs", "failed"], timezone
    )
    rows = _drawn(rows, "place", "from_at", "to_at", "status", "is_recovered")
    is_pale = alt.datum.is_recovered | (alt.datum.status == "succeeded")
    boxes = (
        alt.Chart(rows)
        .mark_rect(cornerRadius=2)
        .encode(
            x=_time(rows, timezone, orient="top", title=None, labelAlign="left"),
            x2="to_at:T",
            color=status_colour(rows).legend(legend("bottom")),
            opacity=alt.when(is_pale).then(alt.value(0.55)).otherwise(alt.value(1)),
            tooltip=tips,
        )
    )
    return _lanes(job_lanes(cells), boxes, _signs(boxes, rows))


def timeline(
    bars: pl.DataFrame,
    timezone: str = "UTC",
    window: tuple[datetime, datetime] | None = None,
    marked: Mapping[str, Any] | None = None,
) -> Chart:
    """A lane for each job, from `History.timeline().marks`.

    The time of a `marked` run, `from_at` to `to_at`, is shaded across all lanes.
    """
    told = ["job", "status", "started_at", "duration_s", "runs"]
    lanes = _spans(bars, job_lanes(bars), told, timezone, window)
    if marked:
        times = pl.DataFrame({name: [marked[name]] for name in ("from_at", "to_at")})
        shade = (
            alt.Chart(times.select(pl.all().clip(*window)) if window else times)
            .mark_rect(
                color=SUBJECT, fillOpacity=0.12, stroke=SUBJECT, strokeDash=[4, 3], aria=False
            )
            .encode(x=lanes.layer[0].encoding.x, x2="to_at:T")
        )
        lanes.layer = [shade, *lanes.layer]
    return lanes


def gantt(steps: pl.DataFrame, timezone: str = "UTC", lanes: int = 20) -> Chart:
    """The steps of `History.run()` against time. The passes of a loop share a lane.

    Of more than `lanes` names, those with a failure and then the longest are drawn.
    """
    spans = steps.with_columns(
        name=pl.coalesce("step", "job"),
        from_at=happened_at,
        to_at=pl.coalesce("ended_at", "last_seen_at", happened_at),
    ).drop_nulls("from_at")
    worst = pl.col("run_id", "scope", "workspace").sort_by(
        "is_fault", pl.col("duration_s").fill_null(0)
    )
    names = (
        spans.group_by("name")
        .agg(worst.last(), pl.min("from_at"), pl.col("is_fault").any(), pl.sum("duration_s"))
        .top_k(lanes, by=["is_fault", "duration_s", "name"])
        .sort("from_at", "name")
        .select("name", "run_id", "scope", "workspace", place=pl.row_index())
    )
    spans = spans.join(names.select("name", "place"), on="name").sort("status", "from_at")
    told = ["name", "item", "status", "started_at", "duration_s"]
    return _spans(spans, names, told, timezone, None)


def _spans(
    spans: pl.DataFrame,
    names: pl.DataFrame,
    told: list[str],
    timezone: str,
    window: tuple[datetime, datetime] | None,
) -> alt.LayerChart:
    rows, tips = tooltips(spans, told, timezone)
    rows = _drawn(rows, "place", "from_at", "to_at", "status")
    colour = status_colour(rows).legend(legend("bottom"))
    times = window or pl.concat([rows["from_at"], rows["to_at"]])
    x = time_x("from_at", times, timezone, orient="top", grid=True)
    bars = (
        alt.Chart(rows)
        # The stroke keeps a run of seconds visible in a window of days.
        .mark_rect(strokeWidth=3, strokeJoin="round")
        .encode(
            x=x,
            x2="to_at:T",
            color=colour,
            stroke=alt.Stroke("status:N", scale=colour["scale"], legend=None),
            tooltip=tips,
        )
    )
    return _lanes(names, bars, _signs(bars, rows))


def durations(runs: pl.DataFrame, timezone: str = "UTC") -> Chart:
    """A point for each run of a job, by start and duration, against the usual duration."""
    told = ["started_at", "status", "duration_s", "rows_written", "failed_step"]
    rows, tips = tooltips(
        runs.drop_nulls("duration_s").with_columns(from_at=happened_at), told, timezone
    )
    rows = _drawn(rows, "from_at", "duration_s", "status").sort("status")
    x = time_x("from_at", rows["from_at"], timezone)
    height = alt.Y("duration_s:Q", axis=duration_axis(seconds=rows["duration_s"]))
    points = (
        alt.Chart(rows)
        .mark_point(filled=True, size=70, opacity=0.9)
        .encode(*looks(rows, "status", STATUS_LOOKS), x=x, y=height, tooltip=tips)
    )
    usual = rows.filter(status="succeeded").select(pl.col("duration_s").median()).drop_nulls()
    rule = alt.Chart(usual).mark_rule(color=BASELINE, strokeDash=[4, 4]).encode(y=height)
    word = rule.mark_text(text="usual", color=BASELINE, align="left", x="width", dx=8)
    return alt.LayerChart(layer=[rule, word, points], height=290)


def elapsed(runs: pl.DataFrame, timezone: str = "UTC") -> Chart:
    """A bar of elapsed time for each of a few runs, in their order."""
    start = clock_text(happened_at, timezone, "%-d %b %H:%M")
    placed = runs.with_row_index("place").with_columns(
        name=pl.concat_str(pl.coalesce("step", "job"), start, separator=" · ", ignore_nulls=True)
    )
    rows, tips = tooltips(placed, ["job", "status", "started_at", "duration_s", "work_s"], timezone)
    rows = _drawn(rows, "place", "name", "duration_s", "status")
    length = alt.X("duration_s:Q", axis=duration_axis("Elapsed time", rows["duration_s"]))
    bars = alt.Chart(rows).mark_bar().encode(x=length, color=status_colour(rows), tooltip=tips)
    words = (
        alt.Chart(
            rows.with_columns(
                words=pl.format(
                    "{}  {}", pl.col("status").replace_strict(STATUS_SIGNS), "tip_duration_s"
                )
            )
        )
        .mark_text(align="left", dx=5, color=BASELINE)
        .encode(x=length, text="words:N")
    )
    return _lanes(rows, bars, words)


def step_time(spread: pl.DataFrame) -> Chart:
    """A box plot of `History.step_time()`: range, quartiles, and median and average in words."""
    figures = ["min_s", "q1_s", "median_s", "mean_s", "q3_s", "max_s"]
    placed = spread.with_row_index("place")
    rows, tips = tooltips(
        placed, ["job", "runs", *figures], q1_s="Lower quartile", q3_s="Upper quartile"
    )
    rows = rows.with_columns(words=pl.format("median {}, average {}", "tip_median_s", "tip_mean_s"))
    base = alt.Chart(_drawn(rows, "place", "words", *figures)).encode(tooltip=tips)
    named = ["median", "average"]
    key = alt.Scale(domain=named, range=[SUBJECT, WARNING])
    colour = alt.Color("figure:N", scale=key, legend=alt.Legend(orient="top", title=None))
    median, average = (base.transform_calculate(figure=f"'{name}'") for name in named)

    def at(column: str) -> alt.X:
        return alt.X(f"{column}:Q", axis=duration_axis("Summed step time", spread["max_s"]))

    return _lanes(
        job_lanes(placed),
        base.mark_rule(color=BASELINE).encode(x=at("min_s"), x2="max_s:Q"),
        base.mark_bar(color=SUBJECT, opacity=0.45).encode(x=at("q1_s"), x2="q3_s:Q"),
        median.mark_tick(thickness=3, opacity=1).encode(x=at("median_s"), color=colour),
        average.mark_point(shape="diamond", filled=True, size=70, opacity=1).encode(
            x=at("mean_s"), color=colour
        ),
        base.mark_text(
            align="left", x="width", dx=10, color=BASELINE, limit=alt.ExprRef(_ROOM_FOR_WORDS)
        ).encode(text="words:N"),
    )
