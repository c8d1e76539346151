"""Runs by hour, day, week or month: their outcomes in all, and job by job."""

from datetime import datetime, timedelta

import polars as pl

from dilog.analysis.runs.totals import success_rate
from dilog.model.schema import JOB, happened_at, total
from dilog.model.status import is_failed, is_succeeded

_by_name = pl.col("job").str.to_lowercase()
_GRAINS = {"1h": timedelta(days=3), "1d": timedelta(days=100), "1w": timedelta(days=700)}


def grain(first: datetime, last: datetime) -> str:
    """The finest of `1h`, `1d`, `1w` and `1mo` that cuts a span into about 100 parts at most."""
    return next((every for every, most in _GRAINS.items() if last - first <= most), "1mo")


def _period(every: str, timezone: str) -> pl.Expr:
    """Days are the zone's own. Converting each quarter of an hour is cheaper than each run."""
    start = pl.col("quarter").dt.convert_time_zone(timezone).dt.truncate(every).alias("from_at")
    # Where the clocks go back at one o'clock, a day has two midnights.
    return start if every == "1h" else start.min().over(start.dt.date())


def _with_periods(runs: pl.LazyFrame, every: str, timezone: str) -> pl.LazyFrame:
    runs = runs.with_columns(quarter=happened_at.dt.truncate("15m"))
    periods = runs.select(pl.col("quarter").unique()).with_columns(_period(every, timezone))
    return runs.join(periods, on="quarter", maintain_order="left")


def _with_ends(rows: pl.LazyFrame, every: str) -> pl.LazyFrame:
    return rows.with_columns(to_at=pl.col("from_at").dt.offset_by(every)).with_columns(
        pl.col("from_at", "to_at").dt.convert_time_zone("UTC")
    )


def headline(runs: pl.LazyFrame) -> pl.LazyFrame:
    """One row of the figures that are compared between periods."""
    return runs.select(
        runs=pl.len(),
        failed=is_failed.sum(),
        success_rate=success_rate,
        duration_s=total(pl.col("duration_s")),
        rows_written=total(pl.col("rows_written")),
    )


def outcomes(runs: pl.LazyFrame, every: str, timezone: str) -> pl.LazyFrame:
    """The number of `runs` with each `status`, `from_at` one time `to_at` the next."""
    counts = _with_periods(runs, every, timezone).group_by("from_at", "status").agg(runs=pl.len())
    return _with_ends(counts, every).sort("from_at", "status")


def worst_first(job_runs: pl.LazyFrame) -> pl.LazyFrame:
    """The jobs: those whose last run failed, then by their number of failures, then by name."""
    return (
        job_runs.group_by(JOB)
        .agg(is_failing=is_failed.last(), failed=is_failed.sum())
        .sort(~pl.col("is_failing"), -pl.col("failed").cast(pl.Int64), _by_name, *JOB)
        .select(JOB)
    )


def of_jobs(job_runs: pl.LazyFrame, jobs: pl.DataFrame) -> pl.LazyFrame:
    """The runs of these jobs, with the `place` that each job has among them."""
    return job_runs.filter(pl.col("job").is_in(jobs["job"].implode())).join(
        jobs.lazy().select(*JOB, place=pl.row_index()),
        on=JOB,
        nulls_equal=True,
        maintain_order="left",
    )


def grid(job_runs: pl.LazyFrame, every: str, timezone: str) -> pl.LazyFrame:
    """A cell per job and period, from `of_jobs`. Its `status` and `run_id` are of its worst run."""
    status = pl.col("status")
    badness = status.replace_strict(
        {"failed": 4, "cancelled": 3, "running": 2, "queued": 2, "succeeded": 1}, default=0
    )
    cells = (
        _with_periods(job_runs, every, timezone)
        .group_by("place", *JOB, "from_at")
        .agg(
            pl.col("status", "scope", "run_id").sort_by(badness, happened_at).last(),
            runs=pl.len(),
            failed=is_failed.sum(),
            is_recovered=is_failed.any() & is_succeeded.last(),
        )
    )
    return _with_ends(cells, every).sort("place", "from_at")
