"""What became of each failure. This is the one place that decides what has recovered, and when.

A failed run has recovered when its job next succeeds, on the same item. Its failures share that
outcome, and the runs of one outage share one time to recover. Only a failure that did not fail its
run has an outcome of its own. docs/failures.md has the details.
"""

from typing import NamedTuple

import polars as pl

from dilog.analysis.failures.failed_runs import Setbacks
from dilog.analysis.runs.keys import among, key_of, run_key
from dilog.analysis.runs.totals import as_jobs
from dilog.model.schema import JOB

RETIRED = "retired"
STILL_FAILING, BY_RETRY, BY_RERUN = "still failing", "fixed by a retry", "fixed by a rerun"
BY_LATER_RUN, DEBUG_RUN = "followed by a success", "debug run"

PIPELINE = (*JOB, "item")
OUTAGE = (*PIPELINE, "recovered_run_id")

_OUTCOME = ("outcome", "recovered_at", "recovered_run_id")
_RECOVERY = ("recovered_at", "recovered_run_id", "_how")
_is_top = pl.col("depth") == 0


class Outcomes(NamedTuple):
    """Both are in order of time, and have `outcome`, `recovered_at` and `recover_s`."""

    faults: pl.DataFrame
    """A row per failure, at its deepest step, with the time it cost."""
    failed_jobs: pl.DataFrame
    """A row per failed run of a job, called or not."""


def outcomes(known: Setbacks) -> Outcomes:
    """What became of every failure and every failed run."""
    steps = _faults(known)
    jobs = _with_open_items(_failed_jobs(known), steps).with_columns(
        recover_s=_time_to_recover(pl.col("failed_at").min().over(OUTAGE))
    )
    shared = (*_OUTCOME, "recover_s")
    of_run = jobs.filter(_is_top).select(
        "_root", "_outlasts", pl.col(*shared, "item").name.prefix("_run_")
    )
    # The outage of one item says nothing of the rest of the run.
    is_same_outage = ~pl.col("_outlasts") | pl.col("item").eq_missing(pl.col("_run_item"))
    is_mended = pl.col("was_retried") & ~_is_top & (pl.col("outcome") == BY_RETRY)
    follows_run = pl.col("_outlasts").is_not_null() & is_same_outage & ~is_mended
    # A rerun made good this very run, even if the job had recovered before it.
    was_rerun = (pl.col("outcome") == BY_RERUN) & (pl.col("_run_outcome") == BY_LATER_RUN)
    faults = (
        steps.with_columns(recover_s=_time_to_recover(pl.col("failed_at")))
        .join(of_run.unique("_root"), on="_root", how="left", maintain_order="left")
        .with_columns(_run_outcome=pl.when(was_rerun).then("outcome").otherwise("_run_outcome"))
        .with_columns(
            pl.when(follows_run).then(f"_run_{name}").otherwise(name).alias(name) for name in shared
        )
    )
    return Outcomes(faults.drop(pl.selectors.starts_with("_")), jobs)


def _time_to_recover(start: pl.Expr) -> pl.Expr:
    return (pl.col("recovered_at") - start).dt.total_microseconds().clip(0) / 1e6


def _faults(known: Setbacks) -> pl.DataFrame:
    """Each failure, with the outcome of its own step."""
    failed = known.failed.filter("is_fault")
    roots = known.outline.lazy().filter(_is_top, among(pl.col("_root"), failed["_root"]))
    failed = failed.join(
        roots.select(
            "_root",
            _job="_series",
            _job_item="_item",
            _job_s="duration_s",
            job_status="status",
            _job_trigger="trigger",
        ).collect(),
        on="_root",
        how="left",
        maintain_order="left",
    ).with_columns(has_own_item=key_of("item").ne_missing(pl.col("_job_item")))
    successes = _sure_successes(known.outline.lazy(), failed, known)
    # A step may be gone from later runs. Their success says nothing of another item, though.
    of_job = failed.filter(pl.col("step").is_not_null(), ~pl.col("has_own_item"))
    found = _with_outcomes(
        failed,
        known,
        _reruns(failed, successes, known),
        _next_success(failed, successes, known),
        _next_success(
            of_job.with_columns(_series="_job"), successes.filter(_is_top, "_is_whole"), known
        ),
    )
    share = pl.when(pl.col("job_status") == "failed").then(
        pl.col("_job_s") / pl.len().over("_root")
    )
    return found.with_columns(
        lost_s=pl.coalesce(share, "duration_s"), trigger=pl.coalesce("trigger", "_job_trigger")
    )


def _failed_jobs(known: Setbacks) -> pl.DataFrame:
    failed = as_jobs(known.failed.lazy()).filter(~pl.col("is_debug"))
    found = failed.with_columns(_series="_pipeline").collect()
    job_runs = known.outline.lazy().filter("is_job").with_columns(_series="_pipeline")
    successes = _sure_successes(job_runs, found, known)
    # A job that names an item whenever it succeeds can fail before it has one.
    of_no_item = (
        found.filter(pl.col("item").is_null())
        .join(
            successes.select("_series").unique().collect(),
            on="_series",
            how="anti",
            maintain_order="left",
        )
        .with_columns(_series="_own_job")
    )
    on_any_item = job_runs.filter(among(pl.col("_own_job"), of_no_item["_series"]))
    on_any_item = _sure_successes(on_any_item.with_columns(_series="_own_job"), of_no_item, known)
    on_any_item = on_any_item.filter(pl.len().over("_series") > 1)  # once is no habit
    return _with_outcomes(
        found,
        known,
        _next_success(found, successes, known),
        _next_success(of_no_item, on_any_item, known),
    )


def _with_open_items(failed_runs: pl.DataFrame, faults: pl.DataFrame) -> pl.DataFrame:
    """A job that failed on one item and then succeeded without it has an outage of that item."""
    taken = ("item", *_OUTCOME)
    of_items = faults.filter("has_own_item", ~pl.col("was_retried")).sort(
        "passed_at", nulls_last=True, maintain_order=True
    )
    # A top-level run answers for all its faults, and so for the one that lasted longest.
    slowest = pl.concat(
        of_items.select(
            pl.col(*taken, "passed_at").name.prefix("_its_"),
            _of=key,
            _fault="run_id",
            _fault_step="step",
        )
        for key in (pl.col("_root"), run_key)
    ).unique("_of", keep="last")
    own = pl.when(pl.col("called_by").is_null()).then("run_id").otherwise("failed_run_id")
    passed, recovered = pl.col("_its_passed_at"), pl.col("recovered_at")
    outlasts = (
        pl.col("_fault").is_not_null()
        & recovered.is_not_null()
        & (passed > recovered).fill_null(True)
    )
    sources = {
        **{name: f"_its_{name}" for name in taken},
        "failed_run_id": "_fault",
        "failed_step": "_fault_step",
    }
    return (
        failed_runs.with_columns(_of=key_of("system", "scope", own))
        .join(slowest, on="_of", how="left", maintain_order="left")
        .with_columns(_outlasts=outlasts.any().over("_series", "_its_item", "_its_passed_at"))
        .with_columns(
            pl.when("_outlasts").then(its).otherwise(name).alias(name)
            for name, its in sources.items()
        )
    )


def _sure_successes(outline: pl.LazyFrame, failed: pl.DataFrame, known: Setbacks) -> pl.LazyFrame:
    """The successes that can end a failure, in the order in which they started."""
    # One turn of a loop that passes does not make up for another that fails in the same run.
    turn = key_of("_series", "_root")
    spoiled = failed.filter(~pl.col("was_retried")).select(turn).to_series()
    return (
        outline.filter(
            "_is_sure",
            pl.col("_from").is_not_null(),
            ~among(pl.col("_root"), known.unsettled),
            ~among(turn, spoiled),
        )
        .select("_series", "_root", "_from", "_row", "depth", "_is_whole")
        .collect()
        .lazy()
    )


def _next_success(failed: pl.DataFrame, successes: pl.LazyFrame, known: Setbacks) -> pl.DataFrame:
    """The failures after which a success of their series started, with the first that did."""
    candidates = successes.filter(among(pl.col("_series"), failed["_series"]))
    ended = (
        failed.select("_id", "_series", "delivery", "failed_at", _failed_root="_root")
        .drop_nulls("failed_at")
        .join_asof(
            candidates.select("_series", "_from", "_row").collect(),
            left_on="failed_at",
            right_on="_from",
            by="_series",
            strategy="forward",
            check_sortedness=False,
        )
        .drop_nulls("_row")
    )
    passes = known.outline.select(
        "_root", "depth", "attempt", recovered_at="_to", recovered_run_id="run_id"
    )
    is_retry = (pl.col("attempt") > 1) & _is_top & (pl.col("_root") != pl.col("_failed_root"))
    return (
        ended.hstack(passes[ended["_row"]])
        .join(known.reruns, on="_root", how="left", maintain_order="left")
        .with_columns(
            _how=pl.when(pl.col("_repeats") == pl.col("delivery"))
            .then(pl.lit(BY_RERUN))
            .when(is_retry)
            .then(pl.lit(BY_RETRY))
            .otherwise(pl.lit(BY_LATER_RUN))
        )
    )


def _reruns(failed: pl.DataFrame, successes: pl.LazyFrame, known: Setbacks) -> pl.DataFrame:
    """The failures whose own run was repeated with success, even if others passed in between."""
    if known.reruns.is_empty():
        failed, successes = failed.clear(), successes.clear()
    reruns = successes.join(known.reruns.lazy(), on="_root", maintain_order="left")
    return _next_success(
        failed.with_columns(_series=key_of("_series", "delivery")),
        reruns.with_columns(_series=key_of("_series", "_repeats")),
        known,
    )


def _with_outcomes(failed: pl.DataFrame, known: Setbacks, *later: pl.DataFrame) -> pl.DataFrame:
    """Give each failure its outcome: its own retry or rerun, else the first success after it."""
    ways = (known.retries.with_columns(_how=pl.lit(BY_RETRY)), *later)
    best = (
        pl.concat(way.select("_id", *_RECOVERY) for way in ways)
        .sort(pl.col("_how") == BY_LATER_RUN, "recovered_at", maintain_order=True)
        .with_columns(passed_at=pl.col("recovered_at").min().over("_id"))
        .unique("_id", keep="first")
    )
    is_real = ~pl.col("is_debug")
    return (
        failed.join(best, on="_id", how="left", maintain_order="left")
        .with_columns(pl.when(is_real).then(pl.col(_RECOVERY)))
        .with_columns(
            outcome=pl.when(is_real)
            .then(pl.col("_how").fill_null(STILL_FAILING))
            .otherwise(pl.lit(DEBUG_RUN)),
        )
    )
