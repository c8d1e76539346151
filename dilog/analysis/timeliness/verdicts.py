"""How each job stands with its schedule, and which sources have gone quiet."""

import math

import polars as pl

from dilog.analysis.findings.thresholds import Thresholds
from dilog.analysis.runs.keys import begins
from dilog.analysis.timeliness.cadence.clocks import DAY
from dilog.analysis.timeliness.declared import has_cron, has_promise
from dilog.analysis.timeliness.expected import CANNOT_TELL, LATE, MISSED, ON_TIME, OVERDUE, UPCOMING
from dilog.analysis.timeliness.roster import SOURCE, Roster

IRREGULAR, RETIRED, STOPPED, TOO_NEW = "irregular", "retired", "stopped", "too few runs"
MISSED_DEADLINE, PAUSED = "missed deadline", "paused"
VERDICTS = (
    *(OVERDUE, MISSED_DEADLINE, MISSED, LATE, CANNOT_TELL, ON_TIME),
    *(IRREGULAR, TOO_NEW, PAUSED, STOPPED, RETIRED),
)
LONG_STOPPED, _LONG_STOPPED_TURNS = 45 * DAY, 5

_FEWEST_RUNS = 6
# How often a job may skip a turn and still be said to keep a schedule, or to keep it strictly.
_MOST_SKIPS, _FEW_SKIPS, _BY_CHANCE = 0.12, 0.03, 0.002
_LONE_SILENCE, _UNSCHEDULED_SILENCE = 3 * DAY, 4 * DAY

_outcome, _due, _last_data = pl.col("outcome"), pl.col("due"), pl.col("last_data")
_is_absent = _outcome.is_in([MISSED, OVERDUE])
_is_declared = pl.col("cron").is_not_null()
_is_scheduled, _is_paced = pl.col("is_scheduled"), pl.col("is_paced")


def with_record(jobs: pl.DataFrame, expected: pl.DataFrame) -> pl.DataFrame:
    """Add each job's record. `absent` counts the dues since its last run that nothing answered.

    `absent_heard` counts those of them that its source's logs have gone past.
    """

    def of_job(name: str) -> pl.Expr:
        return pl.lit(jobs[name]).gather(pl.col("id"))

    has_passed, is_trailing = _outcome != UPCOMING, pl.col("is_trailing")
    record = (
        expected.with_columns(
            is_trailing=_is_absent & (_due > of_job("last_t")),
            is_heard=pl.col("alarm") < of_job("last_data"),
            is_skip=_is_absent & (begins("id") | ~_is_absent.shift()),
        )
        .group_by("id")
        .agg(
            turns=(has_passed & ~is_trailing).sum(),
            turn=(_due.last() - _due.first()) / (pl.len() - 1).clip(1),
            skips=(pl.col("is_skip") & ~is_trailing).sum(),
            absent=is_trailing.sum(),
            absent_heard=(is_trailing & pl.col("is_heard")).sum(),
            absent_since=pl.when(is_trailing).then(_due).min(),
            absent_alarm=pl.when(is_trailing).then("alarm").min(),
            last_outcome=_outcome.filter(has_passed).last(),
            next_due=pl.when(~has_passed).then(_due).min(),
            usual_grace=pl.col("grace").min(),
        )
    )
    # One skip is forgiven, so that it is not what excuses itself.
    skip_rate = (pl.col("skips").cast(pl.Int64) - 1).clip(0) / pl.col("turns").clip(1)
    is_habit = (skip_rate > _FEW_SKIPS) & (pl.col("skips") > 3) & ~_is_declared
    return jobs.join(record, on="id", how="left", maintain_order="left").with_columns(
        is_scheduled=pl.col("turns").is_not_null() & (_is_declared | (skip_rate <= _MOST_SKIPS)),
        patience=pl.when(is_habit)
        .then((math.log(_BY_CHANCE) / skip_rate.log()).ceil())
        .otherwise(1),
    )


def with_absence(
    jobs: pl.DataFrame, gaps: pl.DataFrame, now: int, limits: Thresholds
) -> pl.DataFrame:
    """Add whether each job `is_overdue`, `was_overdue` when its logs last came, or `is_ended`.

    A job that `is_paced` has no schedule, and is held to its longest usual gap in `gaps`.
    """
    alarm, absent = pl.col("gap_alarm") + pl.col("unseen") + limits.log_delay, pl.col("absent")
    is_recent = now - pl.col("gap_alarm") <= limits.recent
    is_paced = ~_is_scheduled & (pl.col("is_established") | (pl.col("is_steady") & is_recent))

    def is_overdue(misses: pl.Expr, time: pl.Expr | int) -> pl.Expr:
        by_schedule = (misses >= pl.col("patience")) | ((misses >= 1) & (alarm < time))
        by_gap = _is_paced & (alarm < time)
        return pl.when(_is_scheduled).then(by_schedule).otherwise(by_gap).fill_null(False)

    idle = _last_data.clip(upper_bound=now) - pl.col("last_t")
    heard_share = idle / (now - pl.col("last_t")).clip(1)

    def by_pace(name: str, value: pl.Expr | str) -> pl.Expr:
        return pl.when(_is_scheduled).then(name).when(_is_paced).then(value).alias(name)

    jobs = (
        jobs.join(gaps, on="id", how="left", maintain_order="left")
        .with_columns(is_paced=is_paced.fill_null(False))
        .with_columns(
            by_pace("absent", "gap_misses"),
            by_pace("absent_heard", (pl.col("gap_misses") * heard_share).clip(1).cast(pl.Int64)),
            by_pace("absent_since", "gap_due"),
            by_pace("absent_alarm", alarm),
            by_pace("turn", "pace"),
            is_overdue=is_overdue(absent, now),
            was_overdue=is_overdue(pl.col("absent_heard"), _last_data),
        )
    )
    may_end = pl.col("is_overdue") & ~has_cron
    retired = pl.col("retired") | (may_end & pl.col("has_retired_caller"))
    is_old = idle > pl.max_horizontal(LONG_STOPPED, _LONG_STOPPED_TURNS * pl.col("turn"))
    if limits.retire_after is not None:
        is_old = pl.lit(False)
        is_past_it = _last_data - pl.col("absent_since") > limits.retire_after
        retired |= may_end & (absent >= 2) & is_past_it
    is_stopped = may_end & is_old & ~retired & ~has_promise
    is_ended = retired | is_stopped | pl.col("is_paused")
    return jobs.with_columns(retired=retired, is_stopped=is_stopped, is_ended=is_ended)


def sources(jobs: pl.DataFrame, roster: Roster, now: int, log_delay: int) -> pl.DataFrame:
    """A row per system and workspace, with `last_data` and whether it `is_quiet`.

    It is quiet when nothing at all has come from it while two of its jobs fell due, or one job
    again and again for days; or, without schedules, for far longer than ever before.
    """
    is_ended = pl.col("is_ended")
    fell_silent = pl.col("is_overdue") & ~is_ended & (pl.col("absent_alarm") >= _last_data)
    silent_jobs, silence = pl.col("silent_jobs"), now - log_delay - pl.col("last_data")
    found = jobs.group_by(SOURCE).agg(
        pl.col("environment").max(),
        jobs=pl.len(),
        is_in_use=(~is_ended & ~pl.col("irregular")).any(),
        last_data=_last_data.first(),
        silent_jobs=(fell_silent & pl.col("called_by").is_null()).sum(),
        silent_turns=pl.when(fell_silent).then("absent").max(),
    )
    doubtful = found.filter(silent_jobs == 0, silence > _UNSCHEDULED_SILENCE)
    pauses = (
        roster.runs.select("id", "t")
        .join(
            jobs.join(doubtful, on=SOURCE, how="semi", nulls_equal=True).select("id", *SOURCE),
            on="id",
        )
        .group_by(SOURCE)
        .agg(longest_pause=pl.col("t").sort().diff().max().fill_null(0))
    )
    is_quiet = (
        (silent_jobs >= 2)
        | ((silent_jobs == 1) & (pl.col("silent_turns") >= 3) & (silence > _LONE_SILENCE))
        | (pl.col("is_in_use") & (silence > 3 * pl.col("longest_pause")))
    )
    return (
        found.join(pauses, on=SOURCE, how="left", nulls_equal=True)
        .select(*SOURCE, "environment", "jobs", "last_data", is_quiet=is_quiet.fill_null(False))
        .sort(SOURCE)
    )


def with_sources(jobs: pl.DataFrame, of_sources: pl.DataFrame, now: int) -> pl.DataFrame:
    """Add `is_quiet`, and `known_until`: what had happened by then is in the logs."""
    quiet = of_sources.select(*SOURCE, "is_quiet")
    return jobs.join(quiet, on=SOURCE, nulls_equal=True, maintain_order="left").with_columns(
        known_until=pl.when("is_quiet").then(_last_data).otherwise(now)
    )


def with_verdict(jobs: pl.DataFrame, deadlines: pl.DataFrame) -> pl.DataFrame:
    """Add `verdict`, and the `next_deadline`."""
    last, is_broken = pl.col("last_outcome"), pl.col("is_broken")
    is_watched = _is_scheduled | _is_paced
    verdict = (
        pl.when("retired").then(pl.lit(RETIRED))
        .when("is_paused").then(pl.lit(PAUSED))
        .when("is_stopped").then(pl.lit(STOPPED))
        .when("is_quiet", ~pl.col("was_overdue")).then(pl.lit(CANNOT_TELL))
        .when("is_overdue").then(pl.lit(OVERDUE))
        .when(is_broken).then(pl.lit(MISSED_DEADLINE))
        .when(~is_watched, pl.col("runs") < _FEWEST_RUNS, ~pl.col("irregular"))
        .then(pl.lit(TOO_NEW))
        .when(~is_watched).then(pl.lit(IRREGULAR))
        .when(_is_scheduled, last == LATE).then(pl.lit(LATE))
        .when(_is_scheduled, last == MISSED, pl.col("patience") == 1).then(pl.lit(MISSED))
        .otherwise(pl.lit(ON_TIME))
    )  # fmt: skip
    promises = deadlines.group_by("id").agg(
        is_broken.drop_nulls().last(),
        next_deadline=pl.col("at").filter(is_broken.is_null(), pl.col("end").is_null()).min(),
    )
    return jobs.join(promises, on="id", how="left", maintain_order="left").with_columns(
        verdict=verdict
    )
