"""Each declared deadline, past and next, and whether a success met it."""

import polars as pl

from dilog.analysis.timeliness.cadence import WINDOW
from dilog.analysis.timeliness.cadence.clocks import DAY, instant
from dilog.analysis.timeliness.declared import has_deadline, outside_holidays
from dilog.analysis.timeliness.roster import Roster
from dilog.model.schema import Schema

DEADLINES: Schema = {
    **dict.fromkeys(("id", "at", "opens", "end"), pl.Int64()),
    "run_id": pl.String(),
    "is_broken": pl.Boolean(),
}
"""A success since `opens` must be there `at` the deadline; the first has this `end` and `run_id`.
`is_broken` is null until the logs reach the deadline."""

_LEARNING, _NEAR = 15 * DAY, DAY // 4
_end, _due, _at = pl.col("end"), pl.col("due"), pl.col("at")


def deadlines(roster: Roster, expected: pl.DataFrame, now: int) -> pl.DataFrame:
    """DEADLINES, oldest first. Each due has one, and a job without a schedule is due daily."""
    jobs = roster.jobs.filter(has_deadline, ~pl.col("is_ended"))
    if jobs.is_empty():
        return pl.DataFrame(schema=DEADLINES)
    limits = pl.concat(
        _limits(same_zone, expected, now) for same_zone in jobs.partition_by("timezone")
    )
    successes = (
        roster.runs.filter("is_good")
        .join(jobs, on="id", how="semi", maintain_order="left")
        .select("id", "run_id", "t", end=pl.coalesce(_end, "t"))
    )
    # A day opens at the deadline before it, so a run that overran that one does not count.
    is_first_to_end = _end == _end.cum_min(reverse=True).over("id")
    successes = pl.concat(
        [
            successes.with_columns(counts_at=_end, is_daily=False),
            successes.filter(is_first_to_end).with_columns(counts_at="t", is_daily=True),
        ]
    )
    return (
        limits.group_by("id", "at")
        .agg(pl.col("opens", "known_until").min(), pl.col("is_daily").all())
        .sort("opens", "at")
        .join_asof(
            successes.sort("counts_at"),
            left_on="opens",
            right_on="counts_at",
            by=["id", "is_daily"],
            strategy="forward",
            check_sortedness=False,
        )
        .with_columns(
            is_broken=pl.when(_at <= pl.col("known_until")).then(_end.is_null() | (_end > _at))
        )
        .select(*DEADLINES)
    )


def _limits(jobs: pl.DataFrame, expected: pl.DataFrame, now: int) -> pl.DataFrame:
    """For jobs of one zone, the deadline `at` which a success since `opens` must be there."""
    zone = jobs["timezone"][0]

    def deadline_on(day: pl.Expr) -> pl.Expr:
        def local(wall: pl.Expr) -> pl.Expr:
            return wall.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")

        wall = day.dt.combine(pl.col("deadline_time"))
        return pl.coalesce(local(wall), local(wall.dt.offset_by("1h"))).dt.epoch("s")

    def deadline_after(time: pl.Expr) -> pl.Expr:
        day = instant(time).dt.convert_time_zone(zone).dt.date()
        today, tomorrow = deadline_on(day), deadline_on(day.dt.offset_by("1d"))
        return pl.when(today > time).then(today).otherwise(tomorrow)

    scheduled = expected.select("id", "due", "opens", "grace").join(
        jobs.filter("is_scheduled").drop("grace"), on="id"
    )
    by_schedule = scheduled.with_columns(
        at=pl.coalesce(_due + pl.col("deadline_after"), deadline_after(_due))
    )
    # A learnt start that drifts past the deadline misses it, and does not earn another day.
    is_learnt = pl.col("cadence").is_in(["daily", "weekdays", "weekly", "monthly"])
    has_crossed = is_learnt & (_at - _due <= _NEAR).any().over("id")
    by_schedule = by_schedule.with_columns(
        at=pl.when(has_crossed, pl.col("deadline_after").is_null())
        .then(pl.min_horizontal(_at, deadline_after(_due - _NEAR)))
        .otherwise(_at)
    )
    days = pl.int_ranges(pl.max_horizontal("first_t", now - WINDOW), now + DAY // 2, DAY // 2)
    daily = (
        jobs.drop_nulls("deadline_time")
        .with_columns(due=days)
        .explode("due", empty_as_null=False)
        .with_columns(at=deadline_after(_due))
        .with_columns(opens=pl.col("at") - DAY)
    )
    daily = pl.concat(
        [daily.filter(~pl.col("is_scheduled")), _while_learning(daily, by_schedule, zone)]
    )
    daily = daily.filter(outside_holidays(daily, jobs, "at"))
    return pl.concat(
        rows.select("id", "at", "opens", "known_until", is_daily=rows is daily)
        for rows in (by_schedule, daily)
    )


def _while_learning(daily: pl.DataFrame, by_schedule: pl.DataFrame, zone: str) -> pl.DataFrame:
    """A promise holds before the job's schedule has been learnt too, on its first weekdays."""
    weekday = instant(_at).dt.convert_time_zone(zone).dt.weekday()
    is_by_day = pl.col("cadence").is_in(["daily", "weekdays", "intraday", "hourly"])
    learnt = (
        by_schedule.filter(is_by_day)
        .with_columns(learnt_at=_at.min().over("id") + _LEARNING)
        .filter(_at <= pl.col("learnt_at"))
        .select("id", "learnt_at", weekday=weekday)
        .unique()
    )
    return (
        daily.with_columns(weekday=weekday)
        .join(learnt, on=["id", "weekday"])
        .filter(_at < pl.col("learnt_at"))
        .join(by_schedule, on=["id", "at"], how="anti")
        .select(daily.columns)
    )
