"""Trouble that a list of failed runs does not show. docs/methods.md has the definitions."""

from datetime import datetime

import polars as pl

from dilog.analysis.failures.checks import STALE_SOURCE, TEST_WARNS
from dilog.analysis.failures.failed_runs import Setbacks
from dilog.analysis.failures.outcomes import BY_RETRY, STILL_FAILING
from dilog.analysis.runs.keys import among, root_key, series_key
from dilog.model.schema import SERIES, TIME, Schema, complete, total
from dilog.model.status import is_finished, is_succeeded, is_unfinished
from dilog.wording.expressions import spelled_duration

RUNNING_LONG, NO_FINAL_RECORD = "running long", "no final record"
OVER_FAILED_STEP, AFTER_RETRIES = "succeeded over a failed step", "passes after retries"
TROUBLES = (
    RUNNING_LONG,
    OVER_FAILED_STEP,
    STALE_SOURCE,
    TEST_WARNS,
    AFTER_RETRIES,
    NO_FINAL_RECORD,
)

_ABOUT = (*SERIES, "environment", "application")
COLUMNS: Schema = {
    **dict.fromkeys(("trouble", *SERIES), pl.String()),
    "is_current": pl.Boolean(),
    **dict.fromkeys(("affected", "runs"), pl.Int64()),
    **dict.fromkeys(("recent_rate", "earlier_rate"), pl.Float64()),
    "trend": pl.String(),
    **dict.fromkeys(("first_at", "last_at", "failing_since"), TIME),
    **dict.fromkeys(("elapsed_s", "usual_s", "lost_s"), pl.Float64()),
    **dict.fromkeys(("detail", "run_id", "root_run_id", "cause_id", "cause"), pl.String()),
    **dict.fromkeys(("code", "error"), pl.String()),
    **dict.fromkeys(_ABOUT[-2:], pl.String()),
}

_RECENT_PASSES, _HORIZONS, _TREND_SCORE, _OFTEN = 10, (30, 120, 1000), 3.0, 0.3
_USUAL_RUNS, _FEWEST_RUNS = 50, 3
_TIMES_MEDIAN, _TIMES_P95, _MARGIN_S = 2.0, 1.5, 600

_is_real, _from = ~pl.col("is_debug"), pl.col("_from")
_why = pl.col("cause_id", "cause", "code", "error").last()
_latest = pl.col(*_ABOUT, "run_id", "root_run_id").last()


def trouble(
    known: Setbacks, faults: pl.DataFrame, checks: pl.LazyFrame, now: datetime
) -> pl.DataFrame:
    """A row per kind of trouble and series: what is going on now first."""
    runs, odd = known.outline.lazy().filter(_is_real), known.rows.filter(_is_real)
    open_runs = _open_runs(runs, odd.filter(is_unfinished), now)
    found = {
        RUNNING_LONG: _running_long(runs, open_runs),
        OVER_FAILED_STEP: _over_failed_steps(runs, faults),
        AFTER_RETRIES: _after_retries(runs, odd, faults),
        NO_FINAL_RECORD: _without_final_record(runs, open_runs),
    }
    named = [rows.with_columns(trouble=pl.lit(name)) for name, rows in found.items()]
    rows = pl.concat(pl.collect_all(complete(rows, COLUMNS) for rows in (*named, checks)))
    is_passing_blip = (pl.col("trouble") == AFTER_RETRIES) & (pl.col("trend") != "growing")
    return rows.sort(
        ~pl.col("is_current"),
        is_passing_blip,
        pl.col("trouble").cast(pl.Enum(TROUBLES)),
        -pl.col("affected"),
        *SERIES,
        "run_id",
    )


def _of_series(runs: pl.LazyFrame, wanted: pl.DataFrame) -> pl.LazyFrame:
    is_wanted = among(pl.col("_series"), wanted["_series"])
    return runs.filter(is_wanted) if wanted.height else runs.clear()


def _after_retries(runs: pl.LazyFrame, odd: pl.DataFrame, faults: pl.DataFrame) -> pl.LazyFrame:
    retried = (
        odd.filter(is_succeeded, pl.col("attempt") > 1)
        .group_by("_series")
        .agg(_latest, affected=pl.len(), first_at=_from.min(), last_at=_from.max())
    )
    retries, age = pl.col("retries"), pl.col("age")
    passes = (
        _of_series(runs.filter(is_succeeded), retried)
        .select("_series", retries=pl.col("attempt") - 1)
        .with_columns(age=pl.int_range(pl.len() - 1, -1, -1).over("_series"))
    )
    # The Cochran-Armitage test for a trend, over a short, a middling and a long past.
    scores = [
        (
            -pl.corr(retries.filter(age < last), age.filter(age < last)) * (age < last).sum().sqrt()
        ).fill_nan(0)
        for last in _HORIZONS
    ]
    rates = passes.group_by("_series").agg(
        runs=pl.len(),
        recent_rate=(retries > 0).filter(age < _RECENT_PASSES).mean(),
        earlier_rate=(retries > 0).filter(age >= _RECENT_PASSES).mean(),
        rise=pl.max_horizontal(scores),
        fall=pl.min_horizontal(scores),
    )
    costs = (
        faults.lazy()
        .filter(pl.col("outcome") == BY_RETRY)
        .group_by(_series=series_key)
        .agg(_why, lost_s=total(pl.col("duration_s")))
    )
    recent, earlier = pl.col("recent_rate"), pl.col("earlier_rate")
    is_growing = (pl.col("rise") >= _TREND_SCORE) & (recent >= _OFTEN) & (recent >= earlier)
    trend = (
        pl.when(is_growing).then(pl.lit("growing"))
        .when(pl.col("fall") <= -_TREND_SCORE, recent < earlier).then(pl.lit("shrinking"))
        .otherwise(pl.lit("steady"))
    )  # fmt: skip
    last = pl.col("runs").clip(upper_bound=_RECENT_PASSES)
    lately = pl.format(
        "Needed a retry in {} of its last {} passes", (recent * last).round().cast(pl.Int64), last
    )
    before = pl.format(", against {}% before", (earlier * 100).round().cast(pl.Int64))
    return (
        retried.lazy()
        .join(rates, on="_series")
        .join(costs, on="_series", how="left")
        .with_columns(
            trend=trend, is_current=recent >= _OFTEN, detail=lately + before.fill_null("") + "."
        )
    )


def _over_failed_steps(runs: pl.LazyFrame, faults: pl.DataFrame) -> pl.LazyFrame:
    hidden = faults.filter(_is_real, ~pl.col("was_retried"), pl.col("job_status") == "succeeded")
    rows = hidden.group_by(_series=series_key).agg(
        _latest,
        _why,
        affected=root_key.n_unique(),
        is_current=(pl.col("outcome") == STILL_FAILING).any(),
        first_at=pl.col("failed_at").min(),
        failing_since=pl.col("failed_at").filter(pl.col("outcome") == STILL_FAILING).min(),
        last_at=pl.col("failed_at").max(),
        lost_s=total(pl.col("lost_s")),
    )
    counts = _of_series(runs, rows).group_by("_series").agg(runs=pl.col("_root").n_unique())
    detail = pl.format(
        "Failed in {} of {} runs while the job reported success.", "affected", "runs"
    )
    return rows.lazy().join(counts, on="_series").with_columns(detail=detail)


def _open_runs(runs: pl.LazyFrame, unfinished: pl.DataFrame, now: datetime) -> pl.DataFrame:
    """Unfinished runs and steps. One `is_lost` if it is long overdue, or its job has ended."""
    root, has_ended = pl.col("_root"), is_finished & ~pl.col("status_inferred")
    ended = runs.filter(pl.col("depth") == 0, has_ended, among(root, unfinished["_root"]))
    return unfinished.with_columns(
        since=_from,
        elapsed_s=(pl.lit(now, TIME) - _from).dt.total_seconds().cast(pl.Float64),
        is_lost=pl.col("no_final_record") | among(root, ended.select(root).collect().to_series()),
    )


def _highest(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Of a run and its steps, only the topmost: the others are the same news."""
    return rows.filter(pl.col("depth") == pl.col("depth").min().over("_root"))


def _running_long(runs: pl.LazyFrame, open_runs: pl.DataFrame) -> pl.LazyFrame:
    running = open_runs.filter(~pl.col("is_lost"))
    lengths = pl.col("duration_s").tail(_USUAL_RUNS)
    usual = (
        _of_series(runs.filter("_is_sure", ~pl.col("is_partial")), running)
        .drop_nulls("duration_s")
        .group_by("_series")
        .agg(runs=pl.len(), median=lengths.median(), p95=lengths.quantile(0.95, "higher"))
        .filter(pl.col("runs") >= _FEWEST_RUNS)
    )
    usual_s = pl.coalesce("median", "declared_s")
    limit = pl.max_horizontal(
        usual_s * _TIMES_MEDIAN, pl.col("p95") * _TIMES_P95, usual_s + _MARGIN_S
    )
    late = running.lazy().join(usual, on="_series", how="left").filter(pl.col("elapsed_s") > limit)
    return (
        _highest(late)
        .with_columns(
            usual_s=usual_s, affected=1, is_current=True, first_at="since", last_at="since"
        )
        .with_columns(
            detail=pl.format(
                "Still {} after {}; it usually takes {}.",
                pl.col("status").cast(pl.String),
                spelled_duration(pl.col("elapsed_s")),
                spelled_duration(pl.col("usual_s")),
            )
        )
    )


def _without_final_record(runs: pl.LazyFrame, open_runs: pl.DataFrame) -> pl.LazyFrame:
    rows = (
        _highest(open_runs.lazy().filter("is_lost"))
        .sort("since", "run_id")
        .group_by("_series")
        .agg(
            _latest,
            pl.col("elapsed_s", "status").last(),
            affected=pl.len(),
            first_at=pl.col("since").min(),
            last_at=pl.col("since").max(),
        )
        .collect()
    )
    others = (
        _of_series(runs, rows)
        .group_by("_series")
        .agg(
            runs=pl.len(),
            usual_s=pl.col("duration_s").filter(is_succeeded).median(),
            last_finished=_from.filter(is_finished).max(),
        )
    )
    started = pl.format(" It started {} ago.", spelled_duration(pl.col("elapsed_s"))).fill_null("")
    return (
        rows.lazy()
        .join(others, on="_series")
        .with_columns(
            is_current=(pl.col("last_finished") < pl.col("last_at")).fill_null(True),
            detail=pl.format(
                "Last seen {}, and no end was logged.", pl.col("status").cast(pl.String)
            )
            + started,
        )
    )
