"""Deliveries: a top-level run and its reruns, counted once. docs/report.md has the definitions."""

import polars as pl

from dilog.analysis.outcomes import root_key
from dilog.analysis.timeliness.breaches import DEADLINE, TOO_LONG
from dilog.analysis.timeliness.expected import LATE, MISSED, ON_TIME, OVERDUE
from dilog.model.schema import JOB, happened_at
from dilog.model.status import is_failed, is_finished, is_succeeded

_GROUP = ("system", "scope", "delivery")


def attempts(runs: pl.LazyFrame, reruns: pl.DataFrame) -> pl.LazyFrame:
    """Top-level runs with their `delivery`. `reruns` is that of `outcomes.setbacks`."""
    troubled = runs.filter(pl.col("is_fault") | (pl.col("attempt") > 1)).select(_root=root_key)
    return (
        runs.filter(~pl.col("is_debug"), depth=0)
        .with_columns(_root=root_key)
        .join(reruns.lazy(), on="_root", how="left")
        .join(troubled.unique().with_columns(is_troubled=True), on="_root", how="left")
        .with_columns(delivery=pl.coalesce("_repeats", "run_id"))
    )


def deliveries(tries: pl.LazyFrame) -> pl.LazyFrame:
    """A row per delivery of `attempts`, dated by its first run."""
    is_first = pl.col("run_id") == pl.col("delivery")
    return tries.group_by(_GROUP).agg(
        pl.col("workspace", "job", "item", "environment", "application", "successes_only").first(),
        at=happened_at.min(),
        success_started_at=pl.when(is_succeeded).then(happened_at).min(),
        is_delivered=is_succeeded.any(),
        is_decided=(is_succeeded | is_failed).any() & (is_succeeded.any() | is_finished.all()),
        is_first_try=(is_first & is_succeeded & pl.col("is_troubled").is_null()).any(),
    )


def first_tries(found: pl.LazyFrame) -> pl.LazyFrame:
    """One row: how many `deliveries` there were, and how many came through at once or at all."""
    is_rated = pl.col("is_decided") & ~pl.col("successes_only")
    return found.select(
        deliveries=pl.len(),
        rated=is_rated.sum(),
        first_try=(is_rated & pl.col("is_first_try")).sum(),
        delivered=(is_rated & pl.col("is_delivered")).sum(),
    )


def punctual(expected: pl.DataFrame, found: pl.LazyFrame, breaches: pl.DataFrame) -> pl.LazyFrame:
    """One row: how many runs were `due`, and how many of them were delivered `on_time`."""
    outcome = pl.col("outcome")
    broke = breaches.filter(pl.col("breach").is_in([DEADLINE, TOO_LONG]))["run_id"].drop_nulls()
    waited = (pl.col("success_started_at") - pl.col("started_at")).dt.total_seconds()
    is_on_time = (
        (outcome == ON_TIME)
        & ((waited == 0) | (pl.col("delay_s") + waited <= pl.col("grace_s")))
        & ~pl.col("run_id").is_in(broke.implode())
    )
    return (
        expected.lazy()
        .filter(outcome.is_in([ON_TIME, LATE, MISSED, OVERDUE]))
        # A called pipeline is delivered with its caller, so only top-level jobs count.
        .join(found.select(JOB).unique(), on=JOB, how="semi", nulls_equal=True)
        .join(
            found,
            left_on=[*JOB, "run_id"],
            right_on=[*JOB, "delivery"],
            how="left",
            nulls_equal=True,
        )
        .filter(pl.col("run_id").is_null() | pl.col("is_decided"))
        .select(due=pl.len(), on_time=is_on_time.sum())
    )


def by_cause(failures: pl.DataFrame, tries: pl.LazyFrame) -> pl.LazyFrame:
    """A row per cause in `History.failures(each=True)`, by the number of deliveries that it hit."""
    roots = tries.select(*JOB, "delivery", root_run_id="run_id")
    return (
        failures.lazy()
        .join(roots, on=[*JOB, "root_run_id"], nulls_equal=True)
        .group_by("cause_id")
        .agg(
            pl.col("code", "cause").min(),
            hit=pl.struct(*JOB, "delivery").n_unique(),
            jobs=pl.col("job").unique().sort(),
        )
        .sort("hit", "cause_id", descending=[True, False])
    )
