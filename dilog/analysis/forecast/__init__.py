"""When each running or next-due run will end. docs/methods.md has the method."""

import polars as pl

from dilog.analysis.forecast import upstream
from dilog.analysis.forecast.progress import with_progress
from dilog.analysis.forecast.replay import STEPS, UPSTREAM, VOLUME
from dilog.analysis.forecast.turns import past_runs, turns
from dilog.analysis.forecast.usual import with_usual
from dilog.analysis.runs.keys import among, job_key, key_of, with_group
from dilog.analysis.timeliness import Timeliness
from dilog.analysis.timeliness.breaches import DEADLINE, TOO_LONG
from dilog.analysis.timeliness.cadence.clocks import DAY, MINUTE
from dilog.analysis.timeliness.declared import has_deadline
from dilog.analysis.timeliness.roster import ABOUT
from dilog.model.schema import JOB, TIME

RUNNING, QUEUED, WAITING, OVERDUE, DUE = "running", "queued", "waiting", "overdue", "due"
NOT_STARTED, NEEDS_RERUN = "not started", "not rerun"
FEW_RUNS = 5

is_promised = ~pl.col("is_ended") & (has_deadline | pl.col("max_duration").is_not_null())
"""Of the roster's jobs: whether a run of it can be at risk."""

_LOOK_AHEAD, _SPANS_AHEAD = 180 * DAY, 4
_start, _runs, _deadline = pl.col("start"), pl.col("runs"), pl.col("deadline")


def forecast(
    analysis: Timeliness,
    table: pl.LazyFrame,
    fed_by: pl.DataFrame,
    *,
    wanted: pl.Expr,
    log_delay: int,
    timezone: str,
) -> pl.DataFrame:
    """A row per running or next-due run of the `wanted` jobs; those at risk first, then by end.

    `fed_by` has a row per job and job that feeds it. The choice of jobs changes no figure.
    """
    roster, now = analysis.roster, analysis.now
    shown = roster.jobs.filter(wanted)["id"]
    edges = _edges(fed_by, roster.jobs)
    ids = _with_ancestors(shown, edges)
    edges = edges.filter(among(pl.col("id"), ids))
    facts = ("id", *ABOUT, "called_by", "known_until", "max_duration")
    rows = with_group(turns(analysis, ids, log_delay), roster.jobs.select(*facts, job_key=job_key))
    rows, past = with_usual(rows, past_runs(analysis, rows), timezone)
    rows = with_progress(rows, past, upstream.feeds(rows, past, edges, roster), table)
    rows = upstream.with_waits(rows, upstream.waits(past, edges, roster), roster, now)
    rows = with_group(rows, past.group_by("turn").agg(first_t=pl.col("t").first()), "turn")
    rows = _with_deadlines(rows.filter(among(pl.col("id"), shown)), analysis.deadlines)
    return _told(rows, roster.jobs["job"], now)


def _edges(fed_by: pl.DataFrame, jobs: pl.DataFrame) -> pl.DataFrame:
    numbers = jobs.select("id", job_key)
    return (
        fed_by.select(job_key, feeder=key_of(*(f"upstream_{name}" for name in JOB)))
        .join(numbers, on="key")
        .join(numbers.select(upstream="id", feeder="key"), on="feeder")
        .select("id", "upstream")
        .filter(pl.col("id") != pl.col("upstream"))
        .unique()
    )


def _with_ancestors(ids: pl.Series, edges: pl.DataFrame) -> pl.Series:
    new = ids
    while len(new):
        above = edges.filter(among(pl.col("id"), new), ~among(pl.col("upstream"), ids))
        new = above["upstream"].unique()
        ids = pl.concat([ids, new])
    return ids


def _with_deadlines(rows: pl.DataFrame, deadlines: pl.DataFrame) -> pl.DataFrame:
    """Add the `deadline`: that of the turn unless another run has met it, or its longest length."""
    own = deadlines.select("id", "opens", "at", met="end", met_by="run_id").sort("opens")
    rows = (
        rows.with_columns(anchor=pl.coalesce("due", _start.cast(pl.Int64)))
        .sort("anchor")
        .join_asof(own, left_on="anchor", right_on="opens", by="id", check_sortedness=False)
    )
    is_unmet = pl.col("met").is_null() | (pl.col("met_by") == pl.col("run_id"))
    at, longest = pl.when(is_unmet).then("at"), _start + pl.col("max_duration")
    deadline = pl.min_horizontal(at, pl.when(upstream.is_planned).then(longest))
    return rows.with_columns(
        deadline=deadline,
        limit=pl.when(at == deadline)
        .then(pl.lit(DEADLINE))
        .when(deadline.is_not_null())
        .then(pl.lit(TOO_LONG)),
        allowed=pl.min_horizontal(pl.col("at") - pl.col("due"), "max_duration"),
    )


def _told(rows: pl.DataFrame, names: pl.Series, now: int) -> pl.DataFrame:
    def time(seconds: pl.Expr) -> pl.Expr:
        return (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(TIME)

    middle = _start + pl.col("usual")
    before, after = upstream.together("early", "shorter"), upstream.together("late", "longer")
    width = before + after
    unit = pl.when(width > 4 * MINUTE).then(MINUTE).when(width > 10).then(1).otherwise(1e-3)

    def end(seconds: pl.Expr) -> pl.Expr:
        """No more exact than the range allows, and after now."""
        return (seconds / unit).round().clip((now / unit).round(3).floor() + 1) * unit

    reached = pl.col("anchor") + (pl.col("allowed") - pl.col("grown")) / pl.col("growth")
    horizon = (_SPANS_AHEAD * (now - pl.col("first_t"))).clip(upper_bound=_LOOK_AHEAD)
    state = (
        pl.when("is_running").then(pl.lit(RUNNING))
        .when(pl.col("run_id").is_not_null()).then(pl.lit(QUEUED))
        .when("is_rerun").then(pl.lit(NEEDS_RERUN))
        .when(pl.col("waits_for").is_not_null()).then(pl.lit(WAITING))
        .when("is_overdue").then(pl.lit(OVERDUE))
        .when(pl.col("due").is_not_null()).then(pl.lit(DUE))
        .otherwise(pl.lit(NOT_STARTED))
    )  # fmt: skip
    return (
        rows.with_columns(
            at_risk=((end(middle) > _deadline) | (_deadline < now)).fill_null(False),
            waited_job=pl.lit(names).gather(pl.col("waits_for")),
        )
        .filter(upstream.is_planned | pl.col("at_risk"))
        .filter(pl.col("is_rerun") | ~pl.col("is_rerun").any().over("id"))
        .select(
            *JOB,
            "run_id",
            expected_end=time(end(middle)),
            earliest_end=time(end(middle - before)),
            latest_end=time(end(middle + after)),
            deadline=time(_deadline),
            at_risk="at_risk",
            state=state,
            expected_start=time(_start),
            due_at=time(pl.col("due")),
            limit="limit",
            waits_for="waited_job",
            outgrows_at=pl.when(reached.is_between(now, now + horizon)).then(time(reached.round())),
            basis=_basis(),
            earlier_runs=_runs,
            **{name: name for name in ("called_by", *ABOUT[3:])},
        )
        .sort(~pl.col("at_risk"), "expected_end", *JOB, "run_id", nulls_last=True)
    )


def _basis() -> pl.Expr:
    """What a forecast rests on, in a few words."""

    def counted(count: pl.Expr, noun: str) -> pl.Expr:
        return pl.format(
            "{} " + noun + "{}", count, pl.when(count != 1).then(pl.lit("s")).fill_null("")
        )

    def says(test: pl.Expr, words: str) -> pl.Expr:
        return pl.when(test).then(pl.lit(words))

    used, done = pl.col("used").list, pl.col("steps_done")
    earlier = (
        pl.when(_runs == 0).then(pl.lit("no earlier success to go by"))
        .when(_runs < FEW_RUNS).then("only " + counted(_runs, "earlier run"))
        .otherwise(counted(_runs, "earlier run"))
    )  # fmt: skip
    is_late = pl.col("is_overdue") | ~upstream.is_planned
    return pl.concat_str(
        earlier,
        pl.when(done > 0).then(counted(done, "finished step")),
        says(used.contains(STEPS) & ~used.contains(VOLUME), "the pace so far"),
        says(used.contains(VOLUME), "the volume so far"),
        says(used.contains(UPSTREAM), "the volume upstream"),
        "the end of " + pl.col("waited_job"),
        says(is_late & pl.col("waits_for").is_null() & (_runs > 0), "if it starts now"),
        says(pl.col("is_outlasting"), "already slower than expected"),
        separator=", ",
        ignore_nulls=True,
    )
