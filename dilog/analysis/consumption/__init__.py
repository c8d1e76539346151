"""What runs use: time, rows, bytes and billing units, and how many run at once."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from dilog.analysis.runs import timeline
from dilog.analysis.runs.keys import job_key, root_key
from dilog.analysis.runs.periods import grain
from dilog.model.errors import DilogError
from dilog.model.schema import JOB, TIME, happened_at, total
from dilog.model.status import is_failed

GROUPS = {
    "system": ("system",),
    "environment": ("environment",),
    "workspace": ("system", "workspace"),
    "application": ("system", "workspace", "application"),
    "job": JOB,
    "owner": ("owner",),
    "trigger": ("trigger",),
}
PERIODS = {"hour": "1h", "day": "1d", "week": "1w", "month": "1mo", "year": "1y"}
SUMS = (
    "duration_s",
    "work_s",
    "queue_s",
    "rows_read",
    "rows_written",
    "bytes_read",
    "bytes_written",
)
BILLED = "billed_"


def keys_of(by: str | Iterable[str] | None, period: str | None) -> list[str]:
    """The columns that name a row of totals."""
    by = [by] if isinstance(by, str) else list(by or ())
    if unknown := [name for name in by if name not in GROUPS]:
        raise DilogError(
            f"Consumption cannot be grouped by {unknown[0]!r}. Choose from {', '.join(GROUPS)}."
        )
    keys = list(dict.fromkeys(column for name in by for column in GROUPS[name]))
    return keys if period is None else ["period", *keys]


def consumption(
    runs: pl.LazyFrame, steps: pl.LazyFrame, keys: Sequence[str], period: str | None, timezone: str
) -> pl.DataFrame:
    """Totals of `runs` by group and period, largest first. `steps` supplies what was billed."""
    if period is not None:
        runs = runs.with_columns(period=start_of(period, happened_at, timezone))
    bills = _bills(steps)
    units = [name for name in bills.columns if name != "_root"]
    if units:
        # A master may call one job many times, and its bill must count once.
        once = pl.when(root_key.is_first_distinct()).then(root_key)
        runs = runs.with_columns(_root=once).join(bills.lazy(), on="_root", how="left")
    totals = {
        "runs": pl.len(),
        **({} if "job" in keys else {"jobs": job_key.n_unique()}),
        "failed": is_failed.sum(),
        "hours": total(pl.col("duration_s")) / 3600,
        **{name: total(pl.col(name)) for name in (*SUMS, *units)},
        "failed_time_s": total(pl.when(is_failed).then("duration_s")),
    }
    rows = (runs.group_by(keys).agg(**totals) if keys else runs.select(**totals)).collect()
    in_all = pl.col("duration_s").sum()
    return (
        rows.with_columns(
            share_rate=pl.when(in_all > 0).then(pl.col("duration_s") / in_all),
        )
        .sort(*keys[: period is not None], -pl.col("duration_s").round(3), *keys, nulls_last=True)
        .drop(name for name in units if not rows[name].count())
    )


def _bills(steps: pl.LazyFrame) -> pl.DataFrame:
    """A row per top-level run and a column per unit. Every attempt is paid for."""
    is_own = pl.col("depth") == 0
    billed = (
        steps.filter(pl.col("billing_units").is_not_null())
        .select("depth", "billing_units", _root=root_key, unit=pl.col("billing_unit").fill_null(""))
        .filter(is_own | ~is_own.any().over("_root", "unit"))
        .collect()
    )
    columns = {unit: _column_of(unit) for unit in billed["unit"].unique()}
    column = pl.col("unit").replace_strict(columns, return_dtype=pl.String)
    return (
        billed.with_columns(unit=column)
        .group_by("_root")
        .agg(
            total(pl.when(pl.col("unit") == name).then("billing_units")).alias(name)
            for name in sorted(set(columns.values()))
        )
    )


def _column_of(unit: str) -> str:
    """`DIUHours` becomes `billed_diu_hours`, and `coreHour` `billed_core_hours`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", unit)
    name = "_".join(re.findall(r"[^\W_]+", spaced.lower())) or "units"
    return BILLED + re.sub(r"hour$", "hours", name)


def _every(period: str) -> str:
    if period not in PERIODS:
        raise DilogError(f"{period!r} is not a period. Choose from {', '.join(PERIODS)}.")
    return PERIODS[period]


def a_period_later(period: str, time: pl.Expr, timezone: str) -> pl.Expr:
    """The same place in the next hour, day, week, month or year."""
    if period == "hour":
        return time + timedelta(hours=1)
    wall = (
        time.dt.convert_time_zone(timezone).dt.replace_time_zone(None).dt.offset_by(_every(period))
    )
    tries = (
        each.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null")
        for each in (wall, wall + timedelta(hours=1))
    )
    return pl.coalesce(tries).dt.convert_time_zone("UTC")


def start_of(period: str, time: pl.Expr, timezone: str) -> pl.Expr:
    """When the hour, day, week, month or year of each time began."""
    local = time.dt.convert_time_zone(timezone)
    return local.dt.truncate(_every(period)).dt.convert_time_zone("UTC")


def busy_spans(
    runs: pl.LazyFrame, now: datetime, since: datetime | None, until: datetime | None
) -> pl.DataFrame:
    """The `start` and `end` of each run that has begun, cut to the dates."""
    return (
        timeline.spans(runs.filter(~pl.col("status").is_in(["queued", "skipped"])), now)
        .select(
            start=pl.col("from_at").clip(lower_bound=pl.lit(since, TIME) if since else None),
            end=pl.col("to_at").clip(upper_bound=pl.lit(until, TIME) if until else None),
        )
        .filter(pl.col("end") > pl.col("start"))
        .collect()
    )


def fitting_period(first: datetime, last: datetime) -> str:
    """The period that cuts this span into a readable number of parts."""
    return next(name for name, every in PERIODS.items() if every == grain(first, last))


def concurrency(spans: pl.DataFrame, period: str | None, timezone: str) -> pl.DataFrame:
    """A row per period: the most runs at once, when that was, and the average."""
    if period is not None:
        _every(period)
    if spans.is_empty():
        return pl.DataFrame(
            schema={"period": TIME, "peak": pl.Int64, "peak_at": TIME, "average": pl.Float64}
        )
    first, last = spans.select(pl.col("start").min(), pl.col("end").max()).row(0)
    period = period or fitting_period(first, last)
    bounds = _bounds(first, last, period, timezone)
    starts, ends, edges = (
        times.dt.epoch("us").sort().to_numpy() for times in (spans["start"], spans["end"], bounds)
    )
    # The count can only peak where a run starts or a period does.
    times = np.sort(np.concatenate([starts, edges[:-1]]), kind="stable")
    counts = np.searchsorted(starts, times, "right") - np.searchsorted(ends, times, "right")
    cuts = np.searchsorted(times, edges[:-1])
    peaks = np.maximum.reduceat(counts, cuts)
    at_peak = np.flatnonzero(counts == np.repeat(peaks, np.diff(cuts, append=len(times))))
    busy = _time_since(starts, edges) - _time_since(ends, edges)
    return pl.DataFrame(
        {
            "period": bounds[:-1],
            "peak": peaks.astype(np.int64),
            "peak_at": pl.Series(times[at_peak[np.searchsorted(at_peak, cuts)]]).cast(TIME),
            "average": (busy / np.diff(edges)).round(6).clip(0),
        }
    ).with_columns(peak_at=pl.when(pl.col("peak") > 0).then("peak_at"))


def _bounds(first: datetime, last: datetime, period: str, timezone: str) -> pl.Series:
    """Where each period from `first` to `last` starts, and where the last one ends."""
    # Adding whole days would not do: where clocks change at midnight, one day has no 00:00.
    step = "1h" if period == "hour" else "12h"
    reach = {"hour": 1, "day": 2, "week": 8, "month": 32, "year": 367}[period]
    times = pl.datetime_range(pl.lit(first, TIME), pl.lit(last + timedelta(days=reach), TIME), step)
    bounds = pl.select(start_of(period, times, timezone).unique().sort()).to_series()
    return bounds.head(int((bounds < last).sum()) + 1)


def _time_since(times: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each period between `edges`: how much of it lies after each of `times`, summed."""
    before = np.searchsorted(times, edges)
    inside = times[: before[-1]]
    period = np.searchsorted(edges, inside, "right") - 1
    rest = np.bincount(period, edges[period + 1] - inside, minlength=len(edges) - 1)
    return np.asarray(rest + before[:-1] * np.diff(edges).astype(float))
