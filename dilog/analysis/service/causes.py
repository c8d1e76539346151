"""Why each promise was broken: a `cause` from a few, and `why` in words."""

from collections.abc import Callable

import polars as pl

from dilog.analysis.failures.causes.text import with_causes
from dilog.analysis.runs.keys import among
from dilog.analysis.runs.totals import as_jobs
from dilog.analysis.service.turns import NO_SUCCESS, SCHEDULE, is_bad
from dilog.analysis.timeliness import Timeliness
from dilog.analysis.timeliness.breaches import DEADLINE, DEPENDENCY, TOO_FEW_ROWS, TOO_LONG, unmet
from dilog.analysis.timeliness.cadence.clocks import HOUR, MINUTE
from dilog.model.schema import JOB
from dilog.wording.expressions import spelled_duration

FAILED, STARTED_LATE, RAN_SLOW, DID_NOT_RUN = "failed", "started late", "ran slow", "did not run"
UPSTREAM_LATE, WROTE_LITTLE, NOT_KNOWN = "upstream late", "wrote too little", "not known"

_LATEST_START, _LONGEST_ERROR = 6 * HOUR, 200
_t, _at, _breach, _cause = pl.col("t"), pl.col("at"), pl.col("breach"), pl.col("cause")


def with_job_causes(
    turns: pl.DataFrame, analysis: Timeliness, upstream: Callable[[], pl.DataFrame]
) -> pl.DataFrame:
    """Add `cause`, `why` and the `run_id` to blame. `upstream` gives what feeds each job."""
    is_of_turn = _breach.is_in([DEADLINE, SCHEDULE, NO_SUCCESS]).fill_null(False)
    plain = {TOO_LONG: RAN_SLOW, TOO_FEW_ROWS: WROTE_LITTLE, DEPENDENCY: UPSTREAM_LATE}
    others = turns.filter(~is_of_turn).with_columns(
        cause=_breach.replace_strict(plain, default=None, return_dtype=pl.String)
    )
    rows = _with_runs(turns.filter(is_of_turn).drop("t", "run_id"), analysis)
    rows = _with_own_causes(rows.join(_usual(analysis), on="id", how="left"))
    if rows["cause"].is_in([STARTED_LATE, DID_NOT_RUN]).any():
        rows = _with_upstream(rows, analysis, upstream())
    return pl.concat([others, rows.select(*others.columns, "why")], how="diagonal")


def _with_runs(rows: pl.DataFrame, analysis: Timeliness) -> pl.DataFrame:
    """Add the turn's first run, and its last `bad` one that started in time to count."""
    runs = analysis.roster.runs.join(rows, on="id", how="semi").sort("t")
    # Where a day's turn ends with its deadline, a start soon after that is still the day's.
    closes = pl.when(pl.col("closes") > _at).then("closes").otherwise(_at + _LATEST_START)
    closes = pl.when(pl.col("closes").is_null()).then(2**34).otherwise(closes)
    first = runs.select("id", "t", "end", "run_id", "status", "is_open", "is_good")
    bad = runs.filter(is_bad).select("id", bad_t="t", bad_id="run_id", bad_status="status")
    return (
        rows.rename({"is_open": "is_breach_open"})
        .with_columns(closes=closes)
        .with_columns(until=pl.when(_breach == DEADLINE).then(_at).otherwise(pl.col("closes") - 1))
        .sort("opens")
        .join_asof(
            first,
            left_on="opens",
            right_on="t",
            by="id",
            strategy="forward",
            check_sortedness=False,
        )
        .sort("until")
        .join_asof(bad, left_on="until", right_on="bad_t", by="id", check_sortedness=False)
        .with_columns(
            pl.when(_t < pl.col("closes")).then(pl.col(first.columns[1:])),
            pl.when(pl.col("bad_t") >= pl.col("opens"), _breach != SCHEDULE).then(
                pl.col(bad.columns[1:])
            ),
        )
        .join(
            analysis.expected.select("id", "opens", "due").unique(["id", "opens"]),
            on=["id", "opens"],
            how="left",
        )
    )


def _usual(analysis: Timeliness) -> pl.DataFrame:
    """On the days when a job kept its deadline, how long before it it started, and what it took."""
    return (
        analysis.deadlines.filter(~pl.col("is_broken"))
        .join(analysis.roster.runs.select("id", "run_id", "t", "end"), on=["id", "run_id", "end"])
        .group_by("id")
        .agg(lead=(_at - _t).median().cast(pl.Int64), usual_s=(pl.col("end") - _t).median())
    )


def _with_own_causes(rows: pl.DataFrame) -> pl.DataFrame:
    """Of a late start and a long run, the one that lost more time is the cause."""
    delay, status, usual = _t - pl.col("ready"), pl.col("bad_status"), pl.col("usual_s")
    took = pl.coalesce("end", pl.max_horizontal(_at, _t)) - _t
    is_late = (_t > _at) | (delay > pl.coalesce((took - usual).clip(0), 15 * MINUTE))
    cause = (
        pl.when(status.is_not_null()).then(pl.lit(FAILED))
        .when(_t.is_null()).then(pl.lit(DID_NOT_RUN))
        .when(pl.col("status") == "skipped").then(pl.lit(DID_NOT_RUN))
        .when(pl.col("status") == "unknown").then(pl.lit(NOT_KNOWN))
        .when(is_late | (_breach == SCHEDULE)).then(pl.lit(STARTED_LATE))
        .otherwise(pl.lit(RAN_SLOW))
    )  # fmt: skip
    against = (", against a usual " + spelled_duration(usual)).fill_null("")
    why = (
        pl.when(status == "cancelled").then(pl.lit("It was cancelled"))
        .when(status == "failed").then(None)
        .when(status.is_not_null()).then(pl.lit("It has no final record"))
        .when(pl.col("status").is_in(["skipped", "unknown"]))
        .then(pl.format("Its status is {}", "status"))
        .when(_breach != DEADLINE).then(None)
        .when(_cause == STARTED_LATE, delay > 0).then(spelled_duration(delay) + " later than usual")
        .when(_cause == RAN_SLOW, pl.col("end").is_not_null())
        .then("Took " + spelled_duration(took) + against)
    )  # fmt: skip
    return (
        rows.with_columns(ready=pl.coalesce(_at - pl.col("lead"), "due"))
        .with_columns(cause=cause)
        .with_columns(why=why, run_id=pl.coalesce("bad_id", "run_id"), is_open="is_breach_open")
        .with_columns(t=pl.coalesce("bad_t", _t))
    )


def _with_upstream(rows: pl.DataFrame, analysis: Timeliness, pairs: pl.DataFrame) -> pl.DataFrame:
    """Blame a job that feeds this one, if it had not delivered when this one usually starts."""
    jobs = analysis.roster.jobs
    feeding = jobs.select(
        pl.col(JOB).name.prefix("upstream_"), needed="id", since="first_t", until="known_until"
    )
    edges = (
        pairs.join(jobs.select("id", *JOB), on=JOB, nulls_equal=True)
        .join(feeding, on=feeding.columns[:3], nulls_equal=True)
        .select("id", "needed", "since", "until", "upstream_job")
    )
    rows = rows.with_row_index("row")
    starts = (
        rows.filter(_cause.is_in([STARTED_LATE, DID_NOT_RUN]))
        .select("row", "id", t=pl.coalesce("ready", _at), before="opens")
        .join(edges, on="id")
        .filter(_t.is_between("since", "until"))
    )
    blamed = (
        unmet(starts, analysis.roster, analysis.expected)
        .drop_nulls("reason")
        .sort("upstream_job")
        .group_by("row")
        .agg(blame=pl.format("{} {}", "upstream_job", "reason").str.join("; "))
    )
    return rows.join(blamed, on="row", how="left").with_columns(
        cause=pl.when(pl.col("blame").is_null()).then(_cause).otherwise(pl.lit(UPSTREAM_LATE)),
        why=pl.coalesce("blame", "why"),
    )


def with_errors(rows: pl.DataFrame, table: pl.LazyFrame) -> pl.DataFrame:
    """Give the breaches that a failed run caused its error as their `why`."""
    ids = rows.filter(_cause == FAILED, pl.col("why").is_null())["run_id"]
    if ids.is_empty():
        return rows
    failed = table.filter(among(pl.col("run_id"), ids), status="failed").collect().lazy()
    runs = pl.concat(
        each.select(*JOB, "run_id", "error_code", "error_message")
        for each in (as_jobs(failed), failed)
    )
    message = pl.col("error_message")
    is_plain = (message.str.len_chars() <= _LONGEST_ERROR) & ~message.str.contains(
        r"\n|Message=|^\{"
    )
    errors = with_causes(runs.unique([*JOB, "run_id"], keep="first").collect()).select(
        *JOB,
        "run_id",
        error=pl.when(is_plain)
        .then(message)
        .otherwise(pl.concat_str("code", "error", separator=": ", ignore_nulls=True))
        .str.head(_LONGEST_ERROR)
        .replace("", None),
    )
    return (
        rows.join(errors, on=[*JOB, "run_id"], how="left", nulls_equal=True, maintain_order="left")
        .with_columns(why=pl.coalesce("why", pl.when(_cause == FAILED).then("error")))
        .drop("error")
    )
