"""Which jobs are late, missed a run or are overdue. docs/timeliness.md has the definitions."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from dilog.analysis.findings.thresholds import Thresholds
from dilog.analysis.runs.keys import among, begins, job_key, key_of
from dilog.analysis.timeliness import cadence, declared, verdicts
from dilog.analysis.timeliness.cadence import wording
from dilog.analysis.timeliness.cadence.clocks import DAY, instant
from dilog.analysis.timeliness.deadlines import deadlines
from dilog.analysis.timeliness.expected import (
    CANNOT_TELL,
    LATE,
    MISSED,
    ON_TIME,
    OUTCOME,
    OVERDUE,
    UPCOMING,
    expected_runs,
)
from dilog.analysis.timeliness.gaps import usual_gaps
from dilog.analysis.timeliness.moves import moves
from dilog.analysis.timeliness.roster import ABOUT, SOURCE, Roster, roster
from dilog.analysis.timeliness.stated import with_stated

_DUES_AHEAD, _DUES_UNHEARD = 8 * DAY, 22 * DAY
_outcome, _verdict, _due = pl.col("outcome"), pl.col("verdict"), pl.col("due")


@dataclass(frozen=True)
class Timeliness:
    """The whole analysis, in numbers. Its methods give the tables that people read."""

    roster: Roster
    expected: pl.DataFrame
    deadlines: pl.DataFrame
    sources: pl.DataFrame
    now: int

    def by_job(self, since: datetime | None = None, until: datetime | None = None) -> pl.DataFrame:
        """A row per job, the worst first. The dates choose which expected runs are counted."""
        period = (since.timestamp() if since else 0, until.timestamp() if until else self.now + 1)
        counted = self.expected.filter(
            _due.is_between(*period, closed="left"), ~_outcome.is_in([UPCOMING, CANNOT_TELL])
        )
        counts = counted.group_by("id").agg(
            expected_runs=pl.len(),
            late_starts=(_outcome == LATE).sum(),
            missed_runs=_outcome.is_in([MISSED, OVERDUE]).sum(),
            on_time_rate=(_outcome == ON_TIME).mean(),
        )
        broken = (
            self.deadlines.filter(pl.col("at").is_between(*period, closed="left"))
            .group_by("id")
            .agg(missed_deadlines=pl.col("is_broken").sum())
        )
        is_scheduled, is_paced = pl.col("is_scheduled"), pl.col("is_paced")
        is_overdue, absent_since = _verdict == OVERDUE, pl.col("absent_since")
        announced = pl.when(pl.col("announced") > self.now).then("announced")
        is_expected = ~pl.col("is_ended") & ~pl.col("is_quiet")
        in_a_row = pl.when("is_quiet").then("absent_heard").otherwise("absent")
        # A job without a schedule has no expected runs to count, only its present silence.
        unlisted = pl.when(is_paced, is_overdue, period[1] > self.now).then(in_a_row)
        pace = wording.of_pace(pl.col("pace").clip(1)).struct
        return (
            self.roster.jobs.join(counts, on="id", how="left")
            .join(broken, on="id", how="left")
            .with_columns(missed_runs=pl.coalesce("missed_runs", unlisted).cast(pl.UInt32))
            .select(
                *ABOUT[:3],
                "verdict",
                cadence=pl.when(is_scheduled)
                .then("cadence")
                .when(is_paced)
                .then(pace["cadence"])
                .when(_verdict == verdicts.IRREGULAR)
                .then(_verdict),
                schedule=pl.when(is_scheduled)
                .then("schedule")
                .when(is_paced)
                .then(pace["schedule"]),
                last_run_at=instant(pl.col("last_t")),
                next_expected_at=instant(
                    pl.coalesce(pl.when(is_expected, is_scheduled).then("next_due"), announced)
                ),
                next_deadline_at=instant(pl.when(is_expected).then("next_deadline")),
                due_at=pl.when(is_overdue).then(instant(absent_since)),
                overdue_s=pl.when(is_overdue).then(self.now - absent_since),
                missed_in_a_row=pl.when(is_overdue).then(in_a_row).cast(pl.Int64),
                **{name: name for name in (*counts.columns[1:], "missed_deadlines")},
                grace_s=pl.when(is_scheduled).then("usual_grace"),
                alarm_after=pl.when(is_scheduled).then("patience").cast(pl.Int64),
                longest_gap_s=pl.when(is_paced).then("longest_gap"),
                **{name: name for name in ("runs", "called_by", "last_run_id", *ABOUT[3:])},
            )
            .with_columns(pl.col("overdue_s", "grace_s", "longest_gap_s").cast(pl.Float64))
            .sort(
                _verdict.cast(pl.Enum(verdicts.VERDICTS)),
                pl.col("on_time_rate").fill_null(1),
                "job",
                *SOURCE,
            )
        )

    def by_due(self, outcomes: list[str] | None = None) -> pl.LazyFrame:
        """A row per expected run up to each job's next, or per one of `outcomes`; newest first.

        `same_since_at` is the first due of an unbroken string with this outcome.
        """
        is_next = _due == pl.col("next_due")
        spell_begins = begins("id") | (_outcome != _outcome.shift())
        about = self.roster.jobs.lazy().select("id", *ABOUT, "next_due")
        return (
            self.expected.lazy()
            .with_columns(spell=pl.when(spell_begins).then(_due).forward_fill())
            .filter(_outcome.is_in(outcomes) if outcomes else True)
            .with_columns(due_at=instant(_due))
            .join(about, on="id")
            .filter((_outcome != UPCOMING) | is_next)
            .sort(-_due * 2**24 + pl.col("id"))
            .select(
                "due_at",
                *ABOUT[:3],
                _outcome.cast(pl.String),
                instant(pl.col("t")).alias("started_at"),
                pl.col("delay").cast(pl.Float64).alias("delay_s"),
                pl.col("grace").cast(pl.Float64).alias("grace_s"),
                "run_id",
                instant(pl.col("spell")).alias("same_since_at"),
                *ABOUT[3:],
            )
        )

    def moves(self, recent: int) -> pl.DataFrame:
        """A row per job whose learnt start has moved in the last `recent` seconds."""
        jobs = self.roster.jobs.filter(~pl.col("is_ended")).select("id", *ABOUT)
        return (
            moves(self.expected, self.now - recent)
            .join(jobs, on="id")
            .select(
                *ABOUT,
                due_at=instant(_due),
                started_at=instant(pl.col("t")),
                delay_s="delay",
            )
        )

    def by_source(self) -> pl.DataFrame:
        """A row per system and workspace, quiet ones first."""
        last = pl.col("last_data")
        return self.sources.sort("is_quiet", descending=True, maintain_order=True).select(
            *SOURCE,
            "is_quiet",
            last_data_at=instant(last),
            silence_s=(self.now - last).clip(0).cast(pl.Float64),
            jobs="jobs",
            environment="environment",
        )


def timeliness(
    table: pl.LazyFrame,
    now: datetime,
    declare: Callable[[pl.DataFrame], pl.DataFrame],
    retired: pl.DataFrame,
    limits: Thresholds,
    timezone: str,
) -> Timeliness:
    """Hold every job to its schedule, or else to its longest usual gap.

    `declare` gives the DECLARED columns of a frame of jobs. People have `retired` some jobs.
    """
    seconds = int(now.timestamp())
    found = roster(table, seconds)
    jobs, starts = with_stated(found.jobs.hstack(declare(found.jobs)), table), found.starts()

    def starts_of(jobs: pl.DataFrame, is_wanted: pl.Expr) -> pl.DataFrame:
        return starts.filter(jobs.select(is_wanted).to_series().gather(starts["id"]))

    is_watched = ~pl.col("irregular") & ~pl.col("retired") & ~pl.col("is_paused")
    to_learn = starts_of(jobs, is_watched & pl.col("cron").is_null())
    learnt = cadence.learn(to_learn, seconds, _horizon(jobs, seconds, limits), timezone)
    watched = jobs.filter(is_watched)
    words = pl.concat([learnt.jobs, declared.cron_words(watched)])
    dues = pl.concat([learnt.dues, declared.cron_dues(watched, seconds)])

    jobs = jobs.join(words, on="id", how="left", maintain_order="left")
    expected = expected_runs(dues, Roster(jobs, found.runs), seconds, limits.log_delay)
    jobs = verdicts.with_record(jobs, expected)
    is_loose = ~pl.col("is_scheduled") | (pl.col("patience") > 1)
    gaps = usual_gaps(starts_of(jobs, is_watched & is_loose), seconds, declared.holidays_of(jobs))
    jobs = verdicts.with_absence(_with_retired(jobs, retired), gaps, seconds, limits)
    sources = verdicts.sources(jobs, found, seconds, limits.log_delay)
    jobs = verdicts.with_sources(jobs, sources, seconds - limits.log_delay)
    expected = _judged(expected, jobs)
    promised = deadlines(Roster(jobs, found.runs), expected, seconds)
    jobs = verdicts.with_verdict(jobs, promised)
    return Timeliness(Roster(jobs, found.runs), expected, promised, sources, seconds)


def _horizon(jobs: pl.DataFrame, now: int, limits: Thresholds) -> pl.Series:
    """How far each job's dues are listed: not through a long silence of the job or its source."""
    last, heard = pl.col("last_t"), pl.col("last_data")
    is_awaited = heard - last <= max(verdicts.LONG_STOPPED, (limits.retire_after or 0) + 8 * DAY)
    until = pl.when(is_awaited | declared.has_promise).then(heard).otherwise(last) + _DUES_UNHEARD
    return jobs.select(until.clip(upper_bound=now + _DUES_AHEAD)).to_series()


def _with_retired(jobs: pl.DataFrame, retired: pl.DataFrame) -> pl.DataFrame:
    """Add what people have decided to `retired`, and whether the job `has_retired_caller`."""
    jobs = jobs.with_columns(pl.col("retired") | among(job_key, retired.select(job_key)["key"]))
    callers = jobs.filter("retired").select(job_key)["key"]
    return jobs.with_columns(has_retired_caller=among(key_of(*SOURCE, "called_by"), callers))


def _judged(expected: pl.DataFrame, jobs: pl.DataFrame) -> pl.DataFrame:
    """Nothing is expected of an unscheduled or ended job, or known after the logs stop."""

    def of_job(value: pl.Expr) -> pl.Expr:
        return pl.lit(jobs.select(value).to_series()).gather(pl.col("id"))

    last = pl.when(~pl.col("is_scheduled")).then(0).when("is_ended").then("last_t").otherwise(2**34)
    blind_from = pl.when("is_quiet").then("last_data")
    is_unknown = pl.col("t").is_null() & (pl.col("alarm") > of_job(blind_from))
    return expected.filter(pl.col("opens") <= of_job(last)).with_columns(
        outcome=pl.when(is_unknown, _outcome != UPCOMING)
        .then(pl.lit(CANNOT_TELL, OUTCOME))
        .otherwise(_outcome)
    )
