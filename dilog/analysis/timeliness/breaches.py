"""Runs that broke what was declared: a deadline, a longest duration, fewest rows, a dependency."""

import polars as pl

from dilog.analysis.timeliness.cadence import WINDOW
from dilog.analysis.timeliness.cadence.clocks import HOUR, instant
from dilog.analysis.timeliness.declared import outside_holidays
from dilog.analysis.timeliness.roster import ABOUT, Roster
from dilog.model.schema import Schema, complete
from dilog.wording.expressions import spelled_count, spelled_duration, spelled_time

DEADLINE, TOO_LONG, DEPENDENCY, TOO_FEW_ROWS = "deadline", "too long", "dependency", "too few rows"

_COLUMNS: Schema = {
    **dict.fromkeys(("id", "at", "t"), pl.Int64()),
    **dict.fromkeys(("breach", "run_id", "needs", "detail"), pl.String()),
    **dict.fromkeys(("is_latest", "is_open"), pl.Boolean()),
}
# Without a schedule, a success is too old to rely on if it has served before and is this old.
_STALE = 20 * HOUR
_t, _end, _due = pl.col("t"), pl.col("end"), pl.col("due")


def broken_limits(
    roster: Roster, expected: pl.DataFrame, deadlines: pl.DataFrame, now: int, timezone: str
) -> pl.DataFrame:
    """A row per breach. `is_latest`: the job has not kept that promise since.

    The roster's jobs have their verdicts. Nothing is held against a job after its logs stop.
    """
    jobs = roster.jobs.filter(~pl.col("is_ended"))
    found = {
        DEADLINE: _deadlines(deadlines, timezone),
        TOO_LONG: _too_long(jobs, roster),
        TOO_FEW_ROWS: _too_few_rows(jobs, roster),
        DEPENDENCY: _dependencies(jobs, roster, expected),
    }
    rows = pl.concat(
        complete(rows.lazy().with_columns(breach=pl.lit(name)), _COLUMNS)
        for name, rows in found.items()
    )
    return rows.filter(pl.col("at") > now - WINDOW).collect()


def named(broken: pl.DataFrame, jobs: pl.DataFrame) -> pl.DataFrame:
    """The `broken_limits` under their jobs' names, newest first."""
    return (
        broken.join(jobs.select("id", *ABOUT), on="id")
        .sort(-pl.col("at"), "id", "breach", "needs")
        .select(
            instant(pl.col("at")).alias("broken_at"),
            *("breach", *ABOUT[:3], "detail", "is_latest"),
            pl.col("is_open").fill_null(False),
            *("needs", "run_id", *ABOUT[3:]),
        )
    )


def _runs_of(jobs: pl.DataFrame, roster: Roster, *columns: str) -> pl.DataFrame:
    """The runs of the jobs that declare the first of `columns`, with these."""
    declaring = jobs.drop_nulls(columns[0]).select("id", *columns)
    return roster.runs.join(declaring, on="id", maintain_order="left")


def _latest(*keys: str) -> pl.Expr:
    return pl.struct("id", *keys).is_last_distinct()


def _too_long(jobs: pl.DataFrame, roster: Roster) -> pl.DataFrame:
    is_open, limit = pl.col("is_open"), pl.col("max_duration")
    length = pl.when(is_open).then(pl.col("known_until") - _t).otherwise("duration_s")
    verb = pl.when(is_open).then(pl.lit("Still running after")).otherwise(pl.lit("Took"))
    return (
        _runs_of(jobs, roster, "max_duration", "known_until")
        .filter(~is_open | (length > limit))
        .with_columns(is_latest=_latest() | is_open)
        .filter(length > limit)
        .with_columns(
            at=_t + limit,
            detail=pl.format(
                "{} {}; at most {} is allowed.",
                verb,
                spelled_duration(length),
                spelled_duration(limit),
            ),
        )
    )


def _too_few_rows(jobs: pl.DataFrame, roster: Roster) -> pl.DataFrame:
    runs = _runs_of(jobs, roster, "min_rows").filter("is_good", ~pl.col("is_partial"))
    return (
        runs.filter(outside_holidays(runs, jobs, "t"))
        .drop_nulls("rows_written")
        .with_columns(is_latest=_latest())
        .filter(pl.col("rows_written") < pl.col("min_rows"))
        .with_columns(
            at=pl.coalesce(_end, _t),
            detail=pl.format(
                "Wrote {}; at least {} expected.",
                spelled_count(pl.col("rows_written"), "row"),
                spelled_count(pl.col("min_rows")),
            ),
        )
    )


def _deadlines(deadlines: pl.DataFrame, timezone: str) -> pl.DataFrame:
    at, is_open = pl.col("at"), _end.is_null()
    late_by = spelled_duration(_end - at)
    return (
        deadlines.drop_nulls("is_broken")
        .with_columns(is_latest=_latest())
        .filter("is_broken")
        .with_columns(
            is_open=is_open,
            detail=pl.format(
                "Had not succeeded by its deadline, {}; {}.",
                spelled_time(instant(at), timezone),
                pl.when(is_open)
                .then(pl.lit("it still has not"))
                .otherwise("it did " + late_by + " later"),
            ),
        )
    )


def _dependencies(jobs: pl.DataFrame, roster: Roster, expected: pl.DataFrame) -> pl.DataFrame:
    """When a job starts, the latest run of what it needs must have succeeded, this turn."""
    if jobs["needs"].is_null().all():
        return pl.DataFrame()
    starts = (
        roster.runs.select("id", "t", "run_id", before=_t.shift().over("id"))
        .join(_needed(jobs, roster.jobs), on="id")
        .filter(_t.is_between("needed_from", "needed_until"))
    )
    return (
        unmet(starts, roster, expected)
        .with_columns(is_latest=_latest("needed", "needs"))
        .drop_nulls("reason")
        .with_columns(
            at=_t, detail=pl.format("Started when {}, which it needs, {}.", "needs", "reason")
        )
    )


def unmet(starts: pl.DataFrame, roster: Roster, expected: pl.DataFrame) -> pl.DataFrame:
    """Add the `reason`, if the job `needed` had not delivered between `before` and `t`."""
    starts = starts.sort("t")
    ids = starts["needed"]
    latest = roster.first_from(starts.select("t", id="needed"), _t + 1) - 1
    needed = roster.at(latest, ids, "t", "end", "is_good", "is_open")
    turns = expected.select(needed="id", due="due", opens="opens").sort("due")
    rows = starts.hstack(needed.select(pl.all().name.prefix("its_"))).join_asof(
        turns, left_on="t", right_on="due", by="needed", check_sortedness=False
    )
    its_start, its_end = pl.col("its_t"), pl.col("its_end")
    is_stale = (
        pl.when(_due.is_not_null())
        .then(its_start < pl.col("opens"))
        .otherwise((its_start < pl.col("before")) & (_t - its_start > _STALE))
    )
    reason = (
        pl.when(its_start.is_null()).then(pl.lit("has no run in the logs"))
        .when(pl.col("its_is_open") | (its_end > _t)).then(pl.lit("was still running"))
        .when(~pl.col("its_is_good")).then(pl.lit("had not succeeded"))
        .when(is_stale).then("had not run for " + spelled_duration(_t - its_start))
    )  # fmt: skip
    return rows.with_columns(reason=reason)


def declared_needs(jobs: pl.DataFrame) -> pl.DataFrame:
    """A row per job and known job that it `needs`, whose columns begin with `upstream_`."""
    jobs = jobs.with_columns(id=pl.int_range(pl.len()), first_t=0, known_until=0)
    pairs, names = _needed(jobs, jobs).filter(pl.col("needed") >= 0), jobs.select(ABOUT[:3])
    upstream = names[pairs["needed"]].select(pl.all().name.prefix("upstream_"))
    return names[pairs["id"]].hstack(upstream)


def _needed(jobs: pl.DataFrame, all_jobs: pl.DataFrame) -> pl.DataFrame:
    """The job that each name stands for: in the same workspace, else environment, else anywhere."""
    others = all_jobs.select(
        "system", "workspace", "environment", needed="id", needed_from="first_t",
        needed_until="known_until", name=pl.col("job").str.to_lowercase(),
    )  # fmt: skip

    def is_same(name: str) -> pl.Expr:
        return pl.col(name).eq_missing(pl.col(f"{name}_right"))

    nearness = (is_same("system") & is_same("workspace")) * 2 + is_same("environment")
    return (
        jobs.select("id", "system", "workspace", "environment", "needs")
        .explode("needs")
        .drop_nulls("needs")
        .join(others, left_on=pl.col("needs").str.to_lowercase(), right_on="name", how="left")
        .filter(nearness == nearness.max().over("id", "needs"))
        .select(
            "id",
            "needs",
            pl.col("needed").fill_null(-1),
            pl.col("needed_from").fill_null(0),
            pl.col("needed_until").fill_null(2**34),
        )
    )
