"""What became of each job that failed: its outages, and whether it is failed or resolved."""

import polars as pl

from dilog.analysis.outcomes import (
    ABOUT,
    STILL_FAILING,
    Setbacks,
    key_of,
    next_success,
    root_key,
    run_key,
    seconds_between,
    series_key,
    sure_successes,
    with_outcomes,
)
from dilog.analysis.totals import as_jobs
from dilog.model.schema import JOB

PIPELINE = (*JOB, "item")


def outages(runs: pl.LazyFrame, faults: pl.DataFrame, known: Setbacks) -> pl.DataFrame:
    """A row per unbroken series of failed runs of a job and item, and the success that ended it."""
    failed_jobs = as_jobs(known.failed.lazy()).filter(~pl.col("is_debug"))
    failed = failed_jobs.with_columns(_series=series_key).collect()
    successes = sure_successes(as_jobs(runs), failed, known)
    found = with_outcomes(failed, known.retries, next_success(failed, successes))
    found = _with_open_items(found, faults)
    latest = ("run_id", "scope", "failed_step", "called_by", *ABOUT)
    return (
        found.lazy()
        .group_by(*PIPELINE, "recovered_run_id")
        .agg(
            pl.col("outcome", "recovered_at", *latest).last(),
            failed_run_id=pl.coalesce("failed_run_id", "run_id").last(),
            failed_runs=pl.len(),
            first_run_id=pl.col("run_id").first(),
            first_failed_at=pl.col("failed_at").min(),
            last_failed_at=pl.col("failed_at").max(),
        )
        .with_columns(recover_s=seconds_between("first_failed_at", "recovered_at"))
        .sort("last_failed_at", *PIPELINE, "run_id")
        .collect()
    )


def _with_open_items(failed_runs: pl.DataFrame, faults: pl.DataFrame) -> pl.DataFrame:
    """A job that failed on one item and then succeeded without it has an outage of that item."""
    taken = ("item", "outcome", "recovered_at", "recovered_run_id")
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
        for key in (root_key, run_key)
    ).unique("_of", keep="last")
    own = pl.when(pl.col("called_by").is_null()).then("run_id").otherwise("failed_run_id")
    passed, recovered = pl.col("_its_passed_at"), pl.col("recovered_at")
    outlasts = (
        pl.col("_fault").is_not_null()
        & recovered.is_not_null()
        & (passed > recovered).fill_null(True)
    )
    is_open = outlasts.any().over("_series", "_its_item", "_its_passed_at")
    sources = {
        **{name: f"_its_{name}" for name in taken},
        "failed_run_id": "_fault",
        "failed_step": "_fault_step",
    }
    return (
        failed_runs.with_columns(_of=key_of("system", "scope", own))
        .join(slowest, on="_of", how="left", maintain_order="left")
        .with_columns(
            pl.when(is_open).then(its).otherwise(name).alias(name) for name, its in sources.items()
        )
    )


def by_pipeline(spells: pl.DataFrame) -> pl.DataFrame:
    """A row per job and item from its `outages`: failing ones first, then the latest to recover."""
    is_open = pl.col("outcome") == STILL_FAILING
    return (
        spells.lazy()
        .sort(is_open, maintain_order=True)
        .group_by(PIPELINE)
        .agg(
            pl.exclude("recover_s").last(),
            state=pl.when(is_open.any()).then(pl.lit("failed")).otherwise(pl.lit("resolved")),
            outages=pl.len(),
            all_failed_runs=pl.col("failed_runs").sum(),
            recover_s=pl.col("recover_s").last(),
            median_recover_s=pl.col("recover_s").median(),
        )
        .sort(
            "state",
            "last_failed_at",
            *PIPELINE,
            descending=[False, True, *[False] * 4],
            nulls_last=True,
        )
        .collect()
    )


def pipeline_counts(job_runs: pl.LazyFrame, spells: pl.DataFrame) -> pl.DataFrame:
    """One row: how many jobs ran, are failing and have recovered, and how long recovery takes."""
    job, is_open = key_of(*JOB), pl.col("outcome") == STILL_FAILING
    active = job_runs.filter(~pl.col("is_debug")).select(active_pipelines=job.n_unique())
    states = spells.lazy().select(
        failed_pipelines=job.filter(is_open).n_unique(),
        resolved_pipelines=job.n_unique() - job.filter(is_open).n_unique(),
        outages=pl.len(),
        median_recover_s=pl.col("recover_s").median(),
        mean_recover_s=pl.col("recover_s").mean(),
    )
    return active.join(states, how="cross").collect()
