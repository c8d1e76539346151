"""Counts and typical figures: of each job, and of everything."""

import polars as pl

from dilog.model.schema import JOB, happened_at, total
from dilog.model.status import is_failed, is_succeeded, is_unfinished

_status = pl.col("status")
# A log that records only successes says nothing about how often a job fails.
_is_rated = ~pl.col("successes_only") & ~pl.col("is_debug")
_rated = ((is_succeeded | is_failed) & _is_rated).sum()
success_rate = pl.when(_rated > 0).then((is_succeeded & _is_rated).sum() / _rated)


def as_jobs(runs: pl.LazyFrame) -> pl.LazyFrame:
    """The runs of every job: top-level ones, and called ones under their own name."""
    is_called = pl.col("depth") > 0
    return runs.filter("is_job").with_columns(
        job=pl.when(is_called).then("name").otherwise("job"),
        called_by=pl.when(is_called).then("job"),
        step=pl.lit(None, pl.String),
    )


def runs_of_job(runs: pl.LazyFrame, system: str, workspace: str | None, job: str) -> pl.LazyFrame:
    """The rows of `as_jobs` for one job, whether or not another job called it."""
    is_named = (pl.col("job") == job) | (pl.col("name") == job)
    there = runs.filter(is_named, pl.col("workspace").eq_missing(workspace), system=system)
    return as_jobs(there).filter(job=job)


def jobs(job_runs: pl.LazyFrame) -> pl.LazyFrame:
    """A row per job, from the result of `as_jobs`. Typical figures are those of successful runs."""
    usual = pl.when(is_succeeded & ~pl.col("is_debug") & ~pl.col("is_partial"))
    return (
        job_runs.group_by(JOB)
        .agg(
            runs=pl.len(),
            succeeded=is_succeeded.sum(),
            failed=is_failed.sum(),
            success_rate=success_rate,
            last_status=_status.last(),
            last_run_at=happened_at.last(),
            last_run_id=pl.col("run_id").last(),
            median_duration_s=usual.then("duration_s").median(),
            p95_duration_s=usual.then("duration_s").quantile(0.95, "linear"),
            median_work_s=usual.then("work_s").median(),
            median_rows_written=usual.then("rows_written").median(),
            first_run_at=happened_at.min(),
            called_by=pl.col("called_by").max(),
            successes_only=pl.col("successes_only").all(),
        )
        .sort("job", "system", "workspace")
    )


def summary(runs: pl.LazyFrame, all_runs: pl.LazyFrame) -> pl.LazyFrame:
    """One row of totals over `runs`. `all_runs` supplies their steps."""
    steps = all_runs.filter(pl.col("depth") > 0).join(
        runs.select("system", "scope", root_run_id="run_id"),
        on=["system", "scope", "root_run_id"],
        how="semi",
    )
    of_runs = runs.select(
        runs=pl.len(),
        jobs=pl.struct(JOB).n_unique(),
        succeeded=is_succeeded.sum(),
        failed=is_failed.sum(),
        cancelled=(_status == "cancelled").sum(),
        skipped=(_status == "skipped").sum(),
        unfinished=is_unfinished.sum(),
        unknown=(_status == "unknown").sum(),
        reruns=pl.col("rerun_of").count(),
        success_rate=success_rate,
        successes_only=pl.col("successes_only").sum(),
        succeeded_over_failed_steps=(is_succeeded & (pl.col("steps_failed") > 0)).sum(),
        steps_failed=pl.col("steps_failed").sum(),
        median_duration_s=pl.col("duration_s").median(),
        **{
            name: total(pl.col(name))
            for name in ("duration_s", "work_s", "rows_read", "rows_written")
        },
        **{name: total(pl.col(name)) for name in ("bytes_read", "bytes_written")},
        first_run_at=happened_at.min(),
        last_run_at=happened_at.max(),
    )
    of_steps = steps.select(steps=pl.len(), steps_unfinished=is_unfinished.sum())
    together = of_runs.join(of_steps, how="cross")
    names = of_runs.collect_schema().names()
    cut = names.index("steps_failed")
    return together.select(*names[:cut], "steps", "steps_unfinished", *names[cut:])
