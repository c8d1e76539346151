"""Charts of drift, from `History.drift_runs`, `drift_split` and `explain`."""

import altair as alt
import polars as pl

from dilog.charts.theme import (
    BASELINE,
    STATUS_COLOURS,
    STATUS_LOOKS,
    SUBJECT,
    WARNING,
    Chart,
    count_axis,
    duration_axis,
    label_limit,
    looks,
    tooltips,
)
from dilog.charts.time_axis import time_x
from dilog.model.status import is_failed, is_succeeded
from dilog.wording.words import label

_MOST_POINTS, _MOST_BARS, _HEIGHT = 1500, 12, 330
_PERIODS = {"before": BASELINE, "after": SUBJECT}
_LINES = {"expected": SUBJECT, "expected without the change": BASELINE}
_TOO_SOON, _PARTIAL = "too few earlier runs", "partial rerun"
_VERDICTS = {
    "usual": (SUBJECT, "circle"),
    "unusually slow": (WARNING, "triangle-up"),
    "unusually fast": (STATUS_COLOURS["succeeded"], "triangle-down"),
    _TOO_SOON: (BASELINE, "circle"),
    _PARTIAL: (BASELINE, "triangle-down"),
    **STATUS_LOOKS,
}
_LEGEND = alt.Legend(orient="top", title=None, labelLimit=240)


def drift(runs: pl.DataFrame, timezone: str = "UTC") -> Chart:
    """Duration over time, with the band in which 19 runs of 20 fall and the change marked."""
    points, tips = _points(runs, timezone)
    x = time_x("started_at", points["started_at"], timezone)
    scale = _duration_scale(points)

    def y(column: str) -> alt.Y:
        return alt.Y(f"{column}:Q", axis=duration_axis(seconds=points["drawn_s"]), scale=scale)

    fit = points.select("started_at", "^expected.*$", "without_drift_s", "period")
    band = alt.Chart(fit).mark_area(color=SUBJECT, opacity=0.15, clip=True, aria=False)
    lines = fit.select(
        "started_at",
        pl.col("expected_s").alias("expected"),
        pl.when(pl.col("period") == "after", pl.col("without_drift_s") != pl.col("expected_s"))
        .then("without_drift_s")
        .alias("expected without the change"),
    ).unpivot(index="started_at", variable_name="line")
    lines = lines.drop_nulls()
    curves = (
        alt.Chart(lines)
        .mark_line(strokeWidth=1.4, clip=True, aria=False)
        .encode(x, y("value"), _colour("line", lines, _LINES))
    )
    dots = _dots(points).encode(x, y("drawn_s"), tooltip=tips)
    onset = alt.Chart(fit.filter(period="after").head(1).select("started_at")).encode(x)
    return alt.LayerChart(
        layer=[
            band.encode(x, y("expected_low_s"), y2="expected_high_s:Q"),
            curves,
            onset.mark_rule(color=WARNING, strokeWidth=2, strokeDash=[5, 3]),
            onset.mark_text(text="change", color=WARNING, align="right", dx=-5, dy=6, y=0),
            dots,
        ],
        height=_HEIGHT,
    )


def drift_by_volume(runs: pl.DataFrame, timezone: str = "UTC") -> Chart:
    """Duration against volume. More data moves runs along a line; drift lifts them off it."""
    points, tips = _points(runs.drop_nulls("volume"), timezone)
    points = points.with_columns(pl.col("period").fill_null("runs"))
    x = alt.X("volume:Q", axis=count_axis(_measure(runs)))
    y = alt.Y(
        "drawn_s:Q", axis=duration_axis(seconds=points["drawn_s"]), scale=_duration_scale(points)
    )
    colour = _colour("period", points, {**_PERIODS, "runs": SUBJECT})
    trend = (
        alt.Chart(points.filter(~pl.col("is_spike")).select("volume", "drawn_s", "period"))
        .transform_regression("volume", "drawn_s", groupby=["period"])
        .mark_line(strokeWidth=1.4, clip=True, aria=False)
    )
    dots = _dots(points).encode(x, y, colour, tooltip=tips)
    return alt.LayerChart(layer=[trend.encode(x, y, colour), dots], height=_HEIGHT)


def drift_by_step(split: pl.DataFrame) -> Chart:
    """The seconds that each step and phase has added to a run."""
    is_of_job = pl.col("step").is_null()
    name = pl.concat_str(
        pl.when(is_of_job & pl.col("phase").is_null()).then(pl.lit("the job")).otherwise("step"),
        pl.when(~is_of_job).then("item"),
        "phase",
        separator=" · ",
        ignore_nulls=True,
    )
    # Long steps that added nothing stay in view: they are what the eye compares with.
    weight = pl.col("added_s").abs() + pl.col("after_s") / 100
    bars = split.with_columns(pl.col("added_s").round(1), name=name).filter(
        weight.rank("ordinal", descending=True) <= 8
    )
    bars, tips = tooltips(
        bars, ["name", "before_s", "after_s", "added_s", "share_rate"], share_rate="Share"
    )
    tone = alt.when(alt.datum.added_s > 0).then(alt.value(WARNING)).otherwise(alt.value(BASELINE))
    base = alt.Chart(bars.select("name", "added_s", "^tip_.*$")).encode(_names(), tooltip=tips)
    drawn = base.mark_bar().encode(alt.X("added_s:Q", axis=None), color=tone)
    words = (
        base.transform_calculate(end="max(datum.added_s, 0)")
        .mark_text(align="left", dx=5, color=BASELINE)
        .encode(x="end:Q", text="tip_added_s:N")
    )
    return alt.LayerChart(layer=[drawn, words], height=alt.Step(26))


def run_against_usual(explained: pl.DataFrame) -> Chart:
    """The longest steps of a run as dots, each over the range that was expected of it."""
    steps = explained.slice(1).filter("is_leaf").drop_nulls("duration_s")
    weight = pl.max_horizontal("duration_s", "expected_s")
    # A step that broke off is not usual, however short it was, and is always drawn.
    verdict = pl.coalesce(
        pl.when(~is_succeeded).then(pl.col("status").cast(pl.String)),
        "unusually " + pl.col("unusual"),
        pl.when("is_partial").then(pl.lit(_PARTIAL)),
        pl.when(pl.col("expected_s").is_null()).then(pl.lit(_TOO_SOON)).otherwise(pl.lit("usual")),
    )
    rank = pl.struct(is_failed, weight.alias("weight")).rank("ordinal", descending=True)
    steps = steps.with_columns(
        name=pl.concat_str("step", "item", separator=" · ", ignore_nulls=True), verdict=verdict
    ).filter(rank <= _MOST_BARS)
    steps, tips = tooltips(
        steps,
        ["name", "verdict", "duration_s", "expected_s", "extra_s", "on_chain"],
        on_chain="Set the run's length",
    )
    longest = steps.select(weight).to_series()
    base = alt.Chart(steps.drop("started_at", "status")).encode(_names(), tooltip=tips)
    usual = base.mark_bar(color=BASELINE, opacity=0.45, height=12).encode(
        alt.X("expected_low_s:Q", axis=duration_axis("Duration; grey is expected", longest)),
        x2="expected_high_s:Q",
    )
    dots = base.mark_point(filled=True, size=90, opacity=1).encode(
        *looks(steps, "verdict", _VERDICTS), x="duration_s:Q"
    )
    return alt.LayerChart(layer=[usual, dots], height=alt.Step(26))


def _measure(runs: pl.DataFrame) -> str:
    return label(str(runs["measure"].first() or "volume"))


def _names() -> alt.Y:
    axis = alt.Axis(labelLimit=label_limit(300), ticks=False)
    return alt.Y("name:N", sort=None, title=None, axis=axis)


def _colour(field: str, rows: pl.DataFrame, colours: dict[str, str]) -> alt.Color:
    present = [name for name in colours if name in rows[field]]
    scale = alt.Scale(domain=present, range=[colours[name] for name in present])
    return alt.Color(f"{field}:N", scale=scale, legend=_LEGEND)


def _points(runs: pl.DataFrame, timezone: str) -> tuple[pl.DataFrame, list[alt.Tooltip]]:
    """A long history is thinned evenly, but keeps its latest runs and the first of the change."""
    row, every = pl.int_range(pl.len()), max(1, -(-runs.height // _MOST_POINTS))
    runs = runs.filter(
        (row % every == 0) | (row >= pl.len() - 100) | pl.col("period").is_first_distinct()
    )
    runs, tips = tooltips(
        runs, ["started_at", "duration_s", "expected_s", "volume"], timezone, volume=_measure(runs)
    )
    # One wild run would flatten all others, so it is drawn as an arrow at the top.
    ceiling = 1.6 * pl.col("duration_s").filter(~pl.col("is_spike")).max()
    drawn = runs.with_columns(drawn_s=pl.min_horizontal("duration_s", ceiling))
    return drawn.drop("step", "item", "measure"), tips


def _duration_scale(points: pl.DataFrame) -> alt.Scale:
    top = points.select(pl.col("drawn_s").max().fill_null(1)).item()
    return alt.Scale(domain=[0, 1.08 * top or 1], nice=False)


def _dots(points: pl.DataFrame) -> alt.Chart:
    is_cut = alt.datum.drawn_s < alt.datum.duration_s
    shape = alt.when(is_cut).then(alt.value("triangle-up")).otherwise(alt.value("circle"))
    size = 40 if points.height < 300 else 14
    marks = alt.Chart(points).mark_point(filled=True, size=size, opacity=0.8, color=SUBJECT)
    dots: alt.Chart = marks.encode(shape=shape)
    return dots
