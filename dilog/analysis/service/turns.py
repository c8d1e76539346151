"""The turns of the jobs that have a promise, and the breaches in each."""

import polars as pl

from dilog.analysis.timeliness import Timeliness
from dilog.analysis.timeliness.breaches import DEADLINE, DEPENDENCY
from dilog.analysis.timeliness.cadence import WINDOW
from dilog.analysis.timeliness.cadence.clocks import instant
from dilog.analysis.timeliness.declared import has_cron, has_deadline, has_promise
from dilog.analysis.timeliness.expected import LATE, MISSED, OVERDUE
from dilog.model.status import is_unfinished
from dilog.wording.expressions import spelled_duration, spelled_time

SCHEDULE, NO_SUCCESS = "schedule", "no success"

is_bad = pl.col("status").is_in(["failed", "cancelled"]) | (is_unfinished & ~pl.col("is_open"))

_t, _at, _outcome = pl.col("t"), pl.col("at"), pl.col("outcome")


def turns(analysis: Timeliness, broken: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """The `broken` limits and the other breaches, each with its `turn`; and a row per kept turn.

    A kept turn has no `breach`. A dependency is no promise to others, and has no turn.
    """
    jobs = analysis.roster.jobs.filter(has_promise, ~pl.col("is_ended"))
    deliveries = _deliveries(analysis, jobs.filter(~has_deadline), timezone)
    deadlines = analysis.deadlines.select("id", "at", "opens", "is_broken")
    every = pl.concat([deadlines, deliveries], how="diagonal").with_columns(turn=_at)
    is_deadline = pl.col("breach") == DEADLINE
    limits = (
        broken.with_columns(began=pl.coalesce(_t, _at))
        .sort("began")
        .join_asof(
            every.select("id", "opens", "turn").sort("opens"),
            left_on="began",
            right_on="opens",
            by="id",
            check_sortedness=False,
        )
        .with_columns(
            turn=pl.when(is_deadline)
            .then(_at)
            .when(pl.col("breach") != DEPENDENCY)
            .then(pl.coalesce("turn", "began"))
        )
        .drop("began", "opens")
    )
    rest = every.filter(~pl.col("is_broken") | pl.col("breach").is_not_null())
    rows = pl.concat([limits, rest.drop("is_broken", "opens")], how="diagonal")
    windows = every.sort("id", "at").select(
        "id", "turn", "opens", "is_broken", closes=pl.col("opens").shift(-1).over("id")
    )
    return rows.filter(_at > analysis.now - WINDOW).join(windows, on=["id", "turn"], how="left")


def _deliveries(analysis: Timeliness, jobs: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Without a deadline, each turn must bring a success, and start on time if that is declared."""
    dues = analysis.expected.join(jobs, on="id", how="semi")
    is_measured = (pl.col("max_duration").is_not_null() & pl.col("duration_s").is_not_null()) | (
        pl.col("min_rows").is_not_null() & pl.col("rows_written").is_not_null()
    )
    facts = (
        _with_turn(analysis.roster.runs, jobs, dues)
        .group_by("id", at="turn")
        .agg(
            pl.col("is_good", "is_open").any(),
            is_bad=is_bad.any(),
            is_measured=(pl.col("is_good") & is_measured).any(),
            first_t=_t.min(),
        )
    )
    is_due, is_declared = _outcome.is_not_null(), pl.col("is_declared")
    is_absent = _outcome.is_in([MISSED, OVERDUE]) & (is_declared | (pl.col("patience") == 1))
    is_late = is_declared & (_outcome == LATE)
    breach = (
        pl.when("is_bad", ~pl.col("is_good"), ~pl.col("is_open")).then(pl.lit(NO_SUCCESS))
        .when(is_absent | is_late).then(pl.lit(SCHEDULE))
    )  # fmt: skip
    is_kept = pl.col("is_good") & ((is_declared & is_due) | pl.col("is_measured"))
    rows = (
        dues.select("id", "opens", "outcome", "delay", at="due")
        .join(facts, on=["id", "at"], how="full", coalesce=True)
        .join(jobs.select("id", "patience", is_declared=has_cron), on="id")
        .with_columns(breach=breach, opens=pl.coalesce("opens", "first_t"))
        .with_columns(
            is_broken=pl.when(pl.col("breach").is_not_null()).then(True).when(is_kept).then(False)
        )
    )
    when = spelled_time(instant(_at), timezone)
    is_failed, is_told = pl.col("breach") == NO_SUCCESS, pl.col("breach").is_not_null()
    late_by = spelled_duration(pl.when(is_told).then("delay"))
    detail = (
        pl.when(is_failed, is_due).then(pl.format("Was due {}, and no run succeeded.", when))
        .when(is_failed).then(pl.format("Ran {}, and did not succeed later that day.", when))
        .when(is_late).then(pl.format("Was due {}, and started {} late.", when, late_by))
        .when(is_told).then(pl.format("Was due {}, and did not start.", when))
    )  # fmt: skip
    is_latest = _at == pl.when(pl.col("is_broken").is_not_null()).then(_at).max().over("id")
    return rows.select(
        *("id", "at", "opens", "is_broken", "breach"),
        detail=detail,
        is_latest=is_latest,
        is_open=is_latest & ~pl.col("is_good").fill_null(False),
    )


def _with_turn(runs: pl.DataFrame, jobs: pl.DataFrame, dues: pl.DataFrame) -> pl.DataFrame:
    """A run belongs to its due; without one, to the next success of its day."""
    runs = runs.join(jobs.select("id", "timezone", "max_duration", "min_rows"), on="id")
    days = [
        pl.when(timezone=zone).then(instant(_t).dt.convert_time_zone(zone).dt.date())
        for zone in jobs["timezone"].unique()
    ]
    answers = dues.select("id", "t", answers="due").unique(["id", "t"], keep="first")
    is_loose = pl.col("due").is_null() & pl.col("answers").is_null()
    own = pl.when("is_good").then(_t).backward_fill().fill_null(_t.last())
    return (
        runs.sort("t")
        .join_asof(
            dues.select("id", "opens", "due").sort("opens"),
            left_on="t",
            right_on="opens",
            by="id",
            check_sortedness=False,
        )
        .join(answers, on=["id", "t"], how="left", maintain_order="left")
        .with_columns(day=pl.coalesce(*days, pl.lit(None, pl.Date)), is_loose=is_loose)
        .with_columns(turn=pl.coalesce("answers", "due", own.over("id", "day", "is_loose")))
    )
