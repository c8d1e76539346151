"""Learns when each job is due from when it has started. docs/methods.md has the method.

Times here are seconds since 1970, and a job is a number, `id`.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from dilog.analysis.runs.keys import among, begins, place, with_group
from dilog.analysis.timeliness.cadence import interval, monthly, times_of_day, weekly, wording
from dilog.analysis.timeliness.cadence.clocks import DAY, HOUR, Clocks
from dilog.model.schema import Schema

WINDOW, _RARE_WINDOW = 100 * DAY, 400 * DAY
DUES: Schema = {
    **dict.fromkeys(("id", "due", "slot"), pl.Int64()),
    **dict.fromkeys(("may_shift", "is_sure"), pl.Boolean()),
}
"""`slot` numbers a time of day that follows the job's starts. `may_shift`: clocks have just
changed, so the due may be an hour out. `is_sure`: the schedule was known by then."""

_JOBS = {"id": pl.Int64, "cadence": pl.String, "schedule": pl.String}

_t, _due, _gap = pl.col("t"), pl.col("due"), pl.col("gap")


@dataclass(frozen=True)
class Cadences:
    """The jobs that keep a schedule, and when they are due."""

    jobs: pl.DataFrame
    """`id`, `cadence` and `schedule`."""

    dues: pl.DataFrame
    """In the schema DUES."""


def learn(starts: pl.DataFrame, now: int, until: pl.Series, timezone: str) -> Cadences:
    """Learn from `id` and `t`, in that order, and list dues `until` a time for each `id`.

    `timezone` is only for the wording.
    """
    starts = _recent(starts)
    if starts.is_empty():
        return Cadences(pl.DataFrame(schema=_JOBS), pl.DataFrame(schema=DUES))
    clocks = Clocks(*starts.select(_t.min() - DAY, last=_t.max() + 250 * DAY).row(0))
    hit_days = times_of_day.hits(starts, clocks)
    slots = times_of_day.slots(hit_days)

    even = interval.fit(starts)
    # Until a job has seen every day of the week, its pace tells more than its weekdays.
    is_young = pl.col("age") < 7 * DAY
    is_off_beat = _gap.is_between(2 * HOUR, 20 * HOUR) & ((DAY / _gap + 0.15) % 1 > 0.3)
    paced = even.filter(is_young | is_off_beat)
    week = weekly.fit(starts, hit_days, slots.join(paced, on="id", how="anti"))
    by_week = _in_utc(weekly.dues(week, hit_days, until), clocks)
    starts = starts.join(by_week.select("id").unique(), on="id", how="anti", maintain_order="left")
    even = even.join(week, on="id", how="anti")
    # Every other Monday is often the first and the third too; a month of 31 days often repeats.
    starts_by_month = starts.join(even.filter(_gap < 28.5 * DAY), on="id", how="anti")
    slots = slots.join(starts_by_month, on="id", how="semi")
    by_month = _in_utc(monthly.fit(starts_by_month, hit_days, slots, timezone), clocks)
    even = even.join(by_month, on="id", how="anti")
    by_gap = interval.dues(
        starts.join(even, on="id", how="semi", maintain_order="left"), now, until
    )

    fixed = pl.concat(
        _with_doubt(dues, clocks).select("id", "due", "may_shift")
        for dues in (by_month, by_gap.with_columns(slot="id"))
    ).with_columns(slot=pl.lit(None, pl.Int64), is_sure=True)

    last_week = by_week.filter(_due > _due.max().over("id") - 7 * DAY + 61 * 60)
    return Cadences(
        pl.concat(
            [
                wording.of_week(last_week, week, timezone),
                wording.of_month(by_month.filter(_due <= now + 31 * DAY), timezone),
                wording.of_interval(even),
            ]
        ),
        pl.concat([_with_doubt(by_week, clocks).select(*DUES), fixed.select(*DUES)]),
    )


def _recent(starts: pl.DataFrame) -> pl.DataFrame:
    """The starts to learn from, with the `pause` before each and their job's usual `gap`."""
    starts = starts.with_columns(pause=pl.when(~begins("id")).then(_t.diff()))
    pauses = pl.col("pause").tail(60)
    jobs = (
        starts.group_by("id")
        .agg(
            gap=pauses.median().cast(pl.Int64).clip(1),
            is_even=((pauses - pauses.median()).abs() <= 0.3 * pauses.median()).mean() >= 0.5,
            last=_t.last(),
            runs=pl.len(),
        )
        .filter(pl.col("runs") >= 3)
        .select(
            "id",
            "gap",
            reach=times_of_day.REACH,
            first=pl.col("last") - pl.when(_gap > 10 * DAY).then(_RARE_WINDOW).otherwise(WINDOW),
        )
    )
    return with_group(starts, jobs).filter(_t >= pl.col("first")).drop("first")


def _in_utc(dues: pl.DataFrame, clocks: Clocks) -> pl.DataFrame:
    wall = dues["wall"].to_numpy()
    due = wall - clocks.shift(dues["clock"].to_numpy(), wall - HOUR)
    return dues.with_columns(due=due).sort(place(_due))


def _with_doubt(dues: pl.DataFrame, clocks: Clocks) -> pl.DataFrame:
    """Until a slot has come round twice after a change of clocks, nobody knows if it followed."""
    before = _due.shift(2).over("slot").fill_null(_due - DAY)
    # Round the clock, only the hour of the change itself can go missing.
    busy = dues.filter(pl.col("slot").is_first_distinct()).group_by("id").len()
    is_all_day = among(pl.col("id"), busy.filter(pl.col("len") >= 24)["id"])
    since = dues.select(pl.when(is_all_day).then(_due - 6 * HOUR).otherwise(before)).to_series()
    passed = np.searchsorted(clocks.changes, dues["due"].to_numpy() + 3 * HOUR)
    return dues.with_columns(may_shift=passed > np.searchsorted(clocks.changes, since.to_numpy()))
