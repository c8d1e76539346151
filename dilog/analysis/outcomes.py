"""What became of each failure. docs/failures.md has the definitions."""

from dataclasses import dataclass

import polars as pl

from dilog.model.schema import KEY, SERIES, happened_at
from dilog.model.status import is_failed, is_succeeded, is_unfinished

STILL_FAILING, BY_RETRY, BY_RERUN = "still failing", "fixed by a retry", "fixed by a rerun"
BY_LATER_RUN, DEBUG_RUN = "followed by a success", "debug run"
OUTCOMES = (STILL_FAILING, BY_RETRY, BY_RERUN, BY_LATER_RUN, DEBUG_RUN)

ABOUT = ("environment", "application", "trigger", "error_code", "error_message")
_KEPT = (
    *SERIES,
    *("scope", "run_id", "root_run_id", "name", "kind", "status", "attempt", "depth", "is_job"),
    *("started_at", "duration_s", "is_debug", "is_fault", "failed_step", "failed_run_id", *ABOUT),
)
_RECOVERY = ("recovered_at", "recovered_run_id", "_how")
_ended_at = pl.coalesce("ended_at", "last_seen_at", "started_at")
_is_attempt = ~pl.col("last_attempt") | (pl.col("attempt") > 1)
_is_sure_success = is_succeeded & ~pl.col("provisional") & ~pl.col("is_debug")


def key_of(*columns: str | pl.Expr) -> pl.Expr:
    """One number for several columns, which joins far faster. Never shown or kept."""
    parts = [pl.col(column) if isinstance(column, str) else column for column in columns]
    return pl.struct(part.alias(str(place)) for place, part in enumerate(parts)).hash()


series_key = key_of(*SERIES)
root_key = key_of("system", "scope", "root_run_id")
run_key = key_of(*KEY)
_parent_key = key_of("system", "scope", "parent_run_id")


@dataclass(frozen=True)
class Setbacks:
    """The few runs that did not simply succeed, which one pass over the table finds."""

    failed: pl.DataFrame
    """Failed runs at every depth, oldest first. `_retried` is the replaced attempt one is in."""
    retries: pl.DataFrame
    """The failures that a later attempt in the same run made good."""
    reruns: pl.DataFrame
    """Each `_root` that is a rerun, and the original that it `_repeats`."""
    unsettled: pl.Series
    """Each `_root` that is unfinished or provisional."""


def setbacks(runs: pl.LazyFrame) -> Setbacks:
    """What both the faults and the outages start from."""
    is_top, is_unsettled = pl.col("depth") == 0, is_unfinished | pl.col("provisional")
    rows = (
        runs.filter(
            is_failed
            | is_unsettled
            | _is_attempt
            | (pl.col("steps_failed") > 0)
            | pl.col("rerun_of").is_not_null()
        )
        .select(
            *_KEPT,
            *("parent_run_id", "rerun_of", "last_attempt", "provisional", "steps_failed"),
            failed_at=_ended_at,
            _id=run_key,
            _series=series_key,
            _root=root_key,
        )
        .sort("failed_at", *KEY)
        .collect()
    )
    reruns = _with_originals(rows.filter(is_top).drop_nulls("rerun_of"))
    failed = (
        rows.filter(is_failed)
        .join(_replaced(rows), on="_id", how="left", maintain_order="left")
        .join(reruns, on="_root", how="left", maintain_order="left")
        .with_columns(
            was_retried=pl.col("_retried").is_not_null(),
            _group=pl.coalesce("_repeats", "root_run_id"),
        )
    )
    return Setbacks(
        failed, _retries(rows, failed), reruns, rows.filter(is_top, is_unsettled)["_root"]
    )


def faults(runs: pl.LazyFrame, known: Setbacks) -> pl.DataFrame:
    """A row per failure, at its deepest step, with its outcome and the time it cost."""
    failed = known.failed.filter("is_fault")
    roots = runs.filter(pl.col("depth") == 0, pl.col("run_id").is_in(_all(failed["root_run_id"])))
    failed = failed.join(
        roots.select(
            _root=root_key,
            _job=series_key,
            _job_item="item",
            _job_s="duration_s",
            job_status="status",
            _job_trigger="trigger",
        ).collect(),
        on="_root",
        how="left",
        maintain_order="left",
    )
    successes = sure_successes(runs, failed, known)
    # A step may be gone from later runs. Their success says nothing of another item, though.
    of_job = pl.when(pl.col("item").eq_missing(pl.col("_job_item"))).then("_job")
    whole = successes.filter(pl.col("depth") == 0, pl.col("steps_failed") == 0)
    found = with_outcomes(
        failed,
        known.retries,
        _reruns(failed, successes),
        next_success(failed, successes),
        next_success(
            failed.filter(pl.col("step").is_not_null()).with_columns(_series=of_job), whole
        ),
    )
    share = pl.when(pl.col("job_status") == "failed").then(
        pl.col("_job_s") / pl.len().over("_root")
    )
    return found.with_columns(
        lost_s=pl.coalesce(share, "duration_s"),
        has_own_item=pl.col("item").ne_missing(pl.col("_job_item")),
        trigger=pl.coalesce("trigger", "_job_trigger"),
    ).drop(pl.selectors.starts_with("_"))


def _all(values: pl.Series) -> pl.Series:
    return values.unique().implode()


def seconds_between(start: str, end: str) -> pl.Expr:
    """From one column of times to another; never negative."""
    return (pl.col(end) - pl.col(start)).dt.total_microseconds().clip(0) / 1e6


def _with_originals(reruns: pl.DataFrame) -> pl.DataFrame:
    """Some tools name the first run of a group, and others only the run just before."""
    links = reruns.select("system", "scope", "run_id", "_root", _repeats="rerun_of")
    # Each round doubles the reach, and a cycle of reruns ends with the rounds.
    for _ in range(links.height.bit_length()):
        earlier = links.select("system", "scope", _repeats="run_id", _further="_repeats")
        links = links.join(earlier, on=["system", "scope", "_repeats"], how="left")
        if not links["_further"].count():
            break
        links = links.with_columns(_repeats=pl.coalesce("_further", "_repeats")).drop("_further")
    return links.select("_root", "_repeats")


def _replaced(rows: pl.DataFrame) -> pl.DataFrame:
    """Every attempt that a retry replaced, and the runs below it, each with the nearest such."""
    found = [rows.filter(~pl.col("last_attempt")).select("_id", _retried="_id")]
    steps = rows.filter("last_attempt", pl.col("depth") > 0).select("_id", _parent=_parent_key)
    while found[-1].height:
        found.append(steps.join(found[-1], left_on="_parent", right_on="_id").drop("_parent"))
    return pl.concat(found)


def _retries(rows: pl.DataFrame, failed: pl.DataFrame) -> pl.DataFrame:
    attempts = rows.filter(_is_attempt).select(
        "attempt",
        "last_attempt",
        "run_id",
        _retried="_id",
        _step=key_of("system", "scope", "parent_run_id", "name", "item"),
        _at="failed_at",
        _is_good=_is_sure_success & (pl.col("steps_failed") == 0),
    )
    # No tool says which attempt a retry repeats: in a loop, they are paired in order of time.
    place = pl.int_range(pl.len()).over("_step", "attempt").alias("_place")
    earlier = attempts.filter(~pl.col("last_attempt")).select("_retried", "_step", "attempt", place)
    ends = (
        attempts.filter("last_attempt")
        .join(earlier.select("_step", _of="attempt").unique(), on="_step", maintain_order="left")
        .filter(pl.col("attempt") > pl.col("_of"))
        .with_columns(attempt="_of")
        .select(
            "_step", "attempt", place, "_is_good", recovered_at="_at", recovered_run_id="run_id"
        )
    )
    fixed = earlier.join(ends.filter("_is_good"), on=["_step", "attempt", "_place"])
    return (
        failed.select("_id", "_retried")
        .join(fixed, on="_retried")
        .with_columns(_how=pl.lit(BY_RETRY))
    )


def sure_successes(runs: pl.LazyFrame, failed: pl.DataFrame, known: Setbacks) -> pl.DataFrame:
    """The successes among `runs` that can end a failure, in the order in which they started."""
    # One turn of a loop that passes does not make up for another that fails in the same run.
    spoiled = failed.filter(~pl.col("was_retried")).select(key_of("_series", "_root")).to_series()
    return (
        runs.filter(_is_sure_success, happened_at.is_not_null())
        .select(
            "depth",
            "steps_failed",
            _series=series_key,
            _root=root_key,
            _from=happened_at,
            _is_retry=pl.col("attempt") > 1,
            recovered_at=_ended_at,
            recovered_run_id="run_id",
        )
        .filter(
            ~pl.col("_root").is_in(_all(known.unsettled)),
            ~key_of("_series", "_root").is_in(_all(spoiled)),
        )
        .join(known.reruns.lazy(), on="_root", how="left", maintain_order="left")
        .collect()
    )


def next_success(failed: pl.DataFrame, successes: pl.DataFrame) -> pl.DataFrame:
    """The failures after which a success of their series started, with the first that did."""
    is_retry = (
        pl.col("_is_retry") & (pl.col("depth") == 0) & (pl.col("_root") != pl.col("_root_right"))
    )
    return (
        failed.select("_id", "_series", "_root", "_group", "failed_at")
        .drop_nulls(["failed_at", "_series"])
        .join_asof(
            successes,
            left_on="failed_at",
            right_on="_from",
            by="_series",
            strategy="forward",
            check_sortedness=False,
        )
        .drop_nulls("recovered_run_id")
        .with_columns(
            _how=pl.when(pl.col("_repeats") == pl.col("_group"))
            .then(pl.lit(BY_RERUN))
            .when(is_retry)
            .then(pl.lit(BY_RETRY))
            .otherwise(pl.lit(BY_LATER_RUN))
        )
    )


def _reruns(failed: pl.DataFrame, successes: pl.DataFrame) -> pl.DataFrame:
    """The failures whose own run was repeated with success, even if others passed in between."""
    reruns = successes.drop_nulls("_repeats").with_columns(_series=key_of("_series", "_repeats"))
    return next_success(failed.with_columns(_series=key_of("_series", "_group")), reruns)


def with_outcomes(failed: pl.DataFrame, *ways: pl.DataFrame) -> pl.DataFrame:
    """Give each failure its outcome: its own retry or rerun, else the first success after it."""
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
            recover_s=seconds_between("failed_at", "recovered_at"),
        )
    )
