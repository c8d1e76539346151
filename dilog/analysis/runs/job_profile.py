"""One job among the others: its steps, and how its time is spread."""

import polars as pl

from dilog.model.schema import JOB, happened_at
from dilog.model.status import is_succeeded


def steps_of(runs: pl.LazyFrame, job: str) -> pl.LazyFrame:
    """The steps of a job, with `step` counted from it even where another job called it."""
    below = pl.col("step").str.extract(f"(?:^|/){pl.escape_regex(job)}/(?s)(.+)")
    is_own = pl.col("job") == job
    return (
        runs.filter(pl.col("depth") > 0, is_own | pl.col("step").str.contains(job, literal=True))
        .with_columns(step=pl.when(is_own).then("step").otherwise(below))
        .drop_nulls("step")
    )


def steps(step_runs: pl.LazyFrame) -> pl.LazyFrame:
    """A row per step, in the order they first ran. `time_rate` is its share of all step time."""
    usual = pl.when(is_succeeded & ~pl.col("is_debug"))
    worked = pl.col("worked_s")
    return (
        step_runs.group_by("step", maintain_order=True)
        .agg(
            pl.col("system", "workspace", "scope", "kind").last(),
            items=pl.when(pl.col("item").drop_nulls().n_unique() > 1).then(
                pl.col("item").drop_nulls().n_unique()
            ),
            runs=pl.len(),
            failed=pl.col("is_fault").sum(),
            median_duration_s=usual.then("duration_s").median(),
            median_rows_written=usual.then("rows_written").median(),
            worked_s=pl.col("duration_s").filter(pl.col("is_leaf") & ~pl.col("is_container")).sum(),
            last_status=pl.col("status").last(),
            last_run_at=happened_at.last(),
            last_run_id=pl.col("run_id").last(),
        )
        .with_columns(time_rate=pl.when(worked > 0).then(worked / worked.sum()))
        .drop("worked_s")
    )


def spread(runs: pl.LazyFrame) -> pl.LazyFrame:
    """The quartiles of each job's summed step time, the longest first.

    A job without steps is its own one step.
    """
    time = pl.coalesce("work_s", "duration_s")
    quantiles = {"min_s": 0, "q1_s": 0.25, "median_s": 0.5, "q3_s": 0.75, "max_s": 1}
    return (
        runs.filter(time.is_not_null())
        .group_by(JOB)
        .agg(
            runs=pl.len(),
            mean_s=time.mean(),
            **{name: time.quantile(share, "linear") for name, share in quantiles.items()},
        )
        .sort("median_s", *JOB, descending=[True, False, False, False], nulls_last=True)
    )
