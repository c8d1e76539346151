"""What became of each job that failed: its outages, and whether it is failed or resolved."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from dilog.analysis.failures.failed_runs import ABOUT
from dilog.analysis.failures.outcomes import OUTAGE, PIPELINE, RETIRED, STILL_FAILING
from dilog.analysis.runs.keys import among, job_key, key_of
from dilog.model.schema import JOB
from dilog.wording.words import counted, duration

_is_open, _is_retired = (pl.col("outcome") == word for word in (STILL_FAILING, RETIRED))


def outages(failed_jobs: pl.DataFrame) -> pl.DataFrame:
    """A row per unbroken series of failed runs of a job and item, and the success that ended it."""
    latest = ("run_id", "scope", "failed_step", "called_by", "window", "lost_since", *ABOUT)
    return (
        failed_jobs.lazy()
        .group_by(OUTAGE)
        .agg(
            pl.col("outcome", "recovered_at", "recover_s", *latest).last(),
            failed_run_id=pl.coalesce("failed_run_id", "run_id").last(),
            failed_runs=pl.len(),
            first_run_id=pl.col("run_id").first(),
            first_failed_at=pl.col("failed_at").min(),
            last_failed_at=pl.col("failed_at").max(),
        )
        .sort("last_failed_at", *PIPELINE, "run_id")
        .collect()
    )


def with_retired(rows: pl.DataFrame, retired: pl.DataFrame) -> pl.DataFrame:
    """Failures or outages. What is `retired`, a job or only its `item`, is not still failing."""
    if retired.is_empty():
        return rows
    jobs = retired.filter(pl.col("item").is_null()).select(key=job_key)["key"]
    items = retired.select(key=key_of(*JOB, "item"))["key"]
    is_retired = among(job_key, jobs) | among(key_of(*JOB, "item"), items)
    is_ended = (pl.col("outcome") == STILL_FAILING) & is_retired
    return rows.with_columns(outcome=pl.when(is_ended).then(pl.lit(RETIRED)).otherwise("outcome"))


def by_pipeline(spells: pl.DataFrame) -> pl.DataFrame:
    """A row per job and item from its `outages`: failing ones first, then the latest to recover."""
    state = (
        pl.when(_is_open.any()).then(pl.lit("failed"))
        .when(_is_retired.any()).then(pl.lit(RETIRED))
        .otherwise(pl.lit("resolved"))
    )  # fmt: skip
    return (
        spells.lazy()
        .sort(_is_open, _is_retired, maintain_order=True)
        .group_by(PIPELINE)
        .agg(
            pl.exclude("recover_s").last(),
            state=state,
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
    job = job_key
    active = job_runs.filter(~pl.col("is_debug")).select(active_pipelines=job.n_unique())
    states = spells.lazy().select(
        failed_pipelines=job.filter(_is_open).n_unique(),
        resolved_pipelines=job.n_unique() - job.filter(_is_open | _is_retired).n_unique(),
        outages=pl.len(),
        median_recover_s=pl.col("recover_s").median(),
        mean_recover_s=pl.col("recover_s").mean(),
    )
    return active.join(states, how="cross").collect()


def pipelines_in_words(counts: Mapping[str, Any], *, is_past: bool = False) -> str:
    """The row of `History.pipelines()`. That of a past period says nothing of later failures."""
    failed, resolved = counts["failed_pipelines"], counts["resolved_pipelines"]
    state = f"{failed:,} {'are' if failed > 1 else 'is'} failing" if failed else "None is failing"
    if is_past:
        state = f"{failed:,} failed and never recovered" if failed else ""
    usually = f"the median time to recover is {duration(counts['median_recover_s'])}"
    recovered = f"{resolved:,} failed and recovered; {usually}" if resolved else ""
    outcomes = ", and ".join(filter(None, (state, recovered))) or "None failed"
    return f"{counted(counts['active_pipelines'], 'pipeline')} ran. {outcomes}."
