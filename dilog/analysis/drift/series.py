"""The runs that can be compared with each other, series by series, and the volume of each."""

import numpy as np
import polars as pl

from dilog.analysis.drift.calendars import MONTH_EDGE_DAYS
from dilog.analysis.drift.panel import Floats, Whole
from dilog.model.schema import SERIES, happened_at
from dilog.model.status import is_succeeded

MIN_RUNS = 16
# In order of preference, when they explain equally much.
MEASURES = ("rows_read", "rows_written", "bytes_read", "bytes_written")

# A run that succeeded over a failed step did not do its usual work.
is_comparable = (
    is_succeeded
    & ~pl.any_horizontal("is_debug", "is_partial", "provisional")
    & (pl.col("steps_failed") == 0)
    & pl.col("duration_s").is_finite()
    & (pl.col("duration_s") >= 0)
    & happened_at.is_not_null()
)


def gathered(table: pl.LazyFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row per series, and its comparable runs: series after series, oldest first.

    The runs have `row`, their place in `table`. A series has `runs`, `measure` and `left_out`,
    the runs that lack that measure.
    """
    rows = (
        table.with_row_index("row")
        .select(
            *SERIES,
            *MEASURES,
            *("row", "duration_s", "environment", "application"),
            at=happened_at,
            is_comparable=is_comparable.fill_null(False),
            loop=pl.when(pl.col("depth") > 0).then("root_run_id"),
        )
        .collect()
    )
    place = pl.col("row").filter("is_comparable")
    series = (
        rows.lazy()
        .group_by(SERIES)
        .agg(pl.col("environment", "application").last(), members=place, last_run_at=pl.max("at"))
        .sort(SERIES)
        .with_row_index("series")
        .collect(engine="in-memory")
    )
    members = series.select("series", row="members").explode("row").drop_nulls()
    present = [name for name in MEASURES if rows[name].count()]
    runs = members.hstack(rows.select("at", "duration_s", "loop", *present)[members["row"]])
    return _with_volume(series.drop("members"), runs, present)


def _with_volume(
    series: pl.DataFrame, runs: pl.DataFrame, measures: list[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    owner = runs["series"].to_numpy().astype(np.intp)
    counts = np.bincount(owner, minlength=series.height)
    from_end = np.cumsum(counts)[owner] - np.arange(len(owner))
    log_duration = np.log(runs["duration_s"].to_numpy() + 0.01)
    choice, best = np.full(series.height, -1), np.full(series.height, -np.inf)
    volume = np.ones(len(owner))
    for number, name in enumerate(measures):
        values = runs[name].cast(pl.Float64).to_numpy()
        known = values >= 0
        having = np.bincount(owner, known, series.height)
        is_usable = (
            (having >= np.maximum(np.minimum(MIN_RUNS, counts), 0.4 * counts))
            & (np.bincount(owner, known & (from_end <= 10), series.height) >= 3)
            & (np.bincount(owner, values > 0, series.height) > 0)
        )
        merit = np.zeros(series.height)
        if len(measures) > 1:
            merit = having * _explained(owner[known], values[known], log_duration[known], len(best))
        wins = is_usable & (merit > best + 4)
        choice[wins], best[wins] = number, merit[wins]
        volume = np.where(wins[owner], np.where(known, values, np.nan), volume)
    runs = runs.drop(measures).with_columns(volume=volume).filter(pl.col("volume").is_not_nan())
    kept = np.bincount(runs["series"].to_numpy(), minlength=series.height)
    loops = (
        runs.drop_nulls("loop")
        .group_by("series")
        .agg(is_pooled=pl.len() > 1.5 * pl.col("loop").n_unique())
    )
    return series.with_columns(
        runs=kept,
        left_out=counts - kept,
        measure=pl.Series([*measures, None], dtype=pl.String).gather(choice),
    ).join(loops, on="series", how="left", maintain_order="left"), runs.drop("loop")


def _explained(owner: Whole, volume: Floats, log_duration: Floats, series: int) -> Floats:
    """The deviance per run that a measure saves in the differences between successive runs."""
    same, owner = owner[1:] == owner[:-1], owner[1:]
    x, y = (np.clip(np.diff(values), -1, 1) * same for values in (np.log1p(volume), log_duration))
    xy, xx, yy = (np.bincount(owner, product, series) for product in (x * y, x * x, y * y))
    saved: Floats = -np.log1p(-np.minimum(np.maximum(xy, 0) ** 2 / (xx * yy + 1e-12), 0.999))
    return saved


def calendar_of(at: pl.Series, timezone: str) -> pl.DataFrame:
    """The `day` number, `hour`, `weekday` and `month_edge` of each time, on the user's clock."""
    clock = (
        at.dt.convert_time_zone(timezone).dt.replace_time_zone(None) if timezone != "UTC" else at
    )
    hours = clock.dt.epoch("s") // 3600
    days = (hours // 24).cast(pl.Int32)
    date = pl.col("day").cast(pl.Date)
    into, left = date.dt.day(), date.dt.days_in_month() - date.dt.day()
    edges = (
        days.unique()
        .to_frame("day")
        .with_columns(
            edge=pl.when(into <= MONTH_EDGE_DAYS)
            .then(into)
            .when(left < MONTH_EDGE_DAYS)
            .then(MONTH_EDGE_DAYS + 1 + left)
            .otherwise(0)
        )
    )
    return pl.DataFrame(
        {
            "day": days,
            "hour": (hours % 24).cast(pl.Int8),
            "weekday": ((days + 3) % 7).cast(pl.Int8),  # Monday is 0
            "month_edge": days.replace_strict(edges["day"], edges["edge"], return_dtype=pl.Int8),
        }
    )
