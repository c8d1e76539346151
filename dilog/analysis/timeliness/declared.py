"""What is declared of jobs, and when those with a cron schedule are due."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import polars as pl
from cronsim import CronSim

from dilog.analysis.runs.keys import place
from dilog.analysis.timeliness.cadence import WINDOW
from dilog.analysis.timeliness.cadence.clocks import DAY
from dilog.model.schema import Schema

DECLARED: Schema = {
    "cron": pl.List(pl.String),
    "timezone": pl.String(),
    **dict.fromkeys(("grace", "deadline_after", "max_duration"), pl.Int64()),
    "deadline_time": pl.Time(),
    "needs": pl.List(pl.String),
    **dict.fromkeys(("min_rows", "target_rate"), pl.Float64()),
    "holidays": pl.List(pl.Struct({"start": pl.Int64, "end": pl.Int64})),
    **dict.fromkeys(("irregular", "retired"), pl.Boolean()),
}
"""What can be declared of a job. Lengths and times are in seconds."""

has_deadline = pl.any_horizontal(pl.col("deadline_time", "deadline_after").is_not_null())
has_cron = pl.col("cron").is_not_null() & ~pl.col("is_stated")
has_promise = has_deadline | has_cron
has_promise |= pl.any_horizontal(pl.col("max_duration", "min_rows").is_not_null())

MOST_DUES, _FEWEST_DUES = 5_000, 4


def cron_dues(jobs: pl.DataFrame, now: int) -> pl.DataFrame:
    """DUES, from about each job's first run to its next two."""
    crons = jobs.select("id", "cron", "cron_zone", "first_t").explode("cron").drop_nulls("cron")
    distinct = crons.select("cron", "cron_zone").unique()
    times = [_times(cron, timezone, now) for cron, timezone in distinct.iter_rows()]
    return (
        crons.join(
            distinct.with_columns(due=pl.Series(times, dtype=pl.List(pl.Int64))),
            on=["cron", "cron_zone"],
        )
        .explode("due", empty_as_null=False)
        .filter(pl.col("due") >= pl.col("first_t") - 300)
        .select("id", "due", slot=pl.lit(None, pl.Int64), may_shift=False, is_sure=True)
        .unique()
    )


def cron_words(jobs: pl.DataFrame) -> pl.DataFrame:
    """`id`, `cadence` and `schedule` of the jobs that have a cron schedule."""
    return jobs.drop_nulls("cron").select(
        "id",
        cadence=pl.lit("cron"),
        schedule=pl.format("{} ({})", pl.col("cron").list.join("; "), "cron_zone"),
    )


def holidays_of(jobs: pl.DataFrame) -> pl.DataFrame:
    """The `id`, `start` and `end` of each holiday of each job."""
    return jobs.select("id", "holidays").explode("holidays").drop_nulls().unnest("holidays")


def outside_holidays(rows: pl.DataFrame, jobs: pl.DataFrame, time: str) -> pl.Series:
    """Whether each row's `time` is on none of its job's holidays."""
    days = holidays_of(jobs).select(start=place("start"), end=place("end")).sort("start")
    times = rows.select(place(time).fill_null(-1)).to_series()
    begun, ended = (days[edge].search_sorted(times, "right") for edge in ("start", "end"))
    return begun == ended


def _times(cron: str, timezone: str, now: int) -> list[int]:
    def seconds(start: int, *, reverse: bool) -> Iterator[int]:
        times = CronSim(cron, datetime.fromtimestamp(start, ZoneInfo(timezone)), reverse=reverse)
        return (int(time.timestamp()) for time in times)

    back = seconds(now + 1, reverse=True)
    past = [*islice(back, _FEWEST_DUES)]
    past += takewhile(lambda due: due > now - WINDOW - DAY, islice(back, MOST_DUES))
    return [*past, *islice(seconds(now, reverse=False), 2)]
