"""What ran during a window of time."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import polars as pl

from dilog.model.schema import JOB, TIME, happened_at
from dilog.model.status import is_unfinished

Row = Mapping[str, Any]
_SLICES = 200


def spans(runs: pl.LazyFrame, now: datetime) -> pl.LazyFrame:
    """Add `from_at` and `to_at`. A run under way lasts until `now`, unless it was lost."""
    is_under_way = is_unfinished & ~pl.col("no_final_record")
    length = pl.duration(microseconds=(pl.col("duration_s") * 1e6).cast(pl.Int64, strict=False))
    start = pl.coalesce("started_at", pl.col("ended_at") - length, happened_at)
    end = pl.coalesce(
        "ended_at", pl.when(is_under_way).then(pl.lit(now, TIME)), start + length, "last_seen_at"
    )
    return runs.with_columns(from_at=start, to_at=pl.max_horizontal(start, end))


def during(runs: pl.LazyFrame, start: datetime, end: datetime) -> pl.LazyFrame:
    """The `spans` that reach into a window, cut to it."""
    return runs.filter(pl.col("from_at") < end, pl.col("to_at") >= start).with_columns(
        pl.col("from_at", "to_at").clip(pl.lit(start, TIME), pl.lit(end, TIME))
    )


def in_order(runs: pl.LazyFrame, around: Row | None) -> pl.LazyFrame:
    """The jobs of some spans by first start, after that of a run and those that overlap it."""
    is_own = overlaps = pl.lit(False)
    if around:
        is_own = pl.all_horizontal(pl.col(name).eq_missing(around[name]) for name in JOB)
        overlaps = (pl.col("from_at") < around["to_at"]) & (pl.col("to_at") > around["from_at"])
    return (
        runs.with_columns(nearness=2 * is_own.cast(pl.Int8) + overlaps.cast(pl.Int8))
        .group_by(JOB)
        .agg(pl.col("from_at").min(), pl.col("nearness").max())
        .sort(-pl.col("nearness"), "from_at", *JOB)
        .select(JOB)
    )


def _slice(time: str, start: datetime, end: datetime) -> pl.Expr:
    passed = (pl.col(time) - start).dt.total_microseconds()
    return (
        (passed / ((end - start).total_seconds() * 1e6) * _SLICES)
        .cast(pl.Int64)
        .clip(0, _SLICES - 1)
    )


def bars(runs: pl.LazyFrame, start: datetime, end: datetime) -> pl.LazyFrame:
    """The spans of each `place`. Those too close to tell apart are one bar of several `runs`."""
    return (
        runs.group_by("place", *JOB, "status", slice=_slice("from_at", start, end))
        .agg(
            pl.col("from_at").min(),
            pl.col("to_at").max(),
            pl.col("scope", "run_id", "started_at", "duration_s").last(),
            runs=pl.len(),
        )
        .sort("place", "status", "from_at")
        .drop("slice")
    )
