"""What was promised of each job and table, and how often it was kept."""

import polars as pl

from dilog.analysis.timeliness.declared import has_cron, has_promise
from dilog.analysis.timeliness.roster import ABOUT
from dilog.analysis.timeliness.verdicts import PAUSED, RETIRED
from dilog.model.schema import JOB
from dilog.wording.expressions import spelled_count, spelled_duration

MISSED, UNKNOWN, MET = "missed", "unknown", "met"

_share, _turns, _breaches = pl.col("target_rate"), pl.col("turns"), pl.col("breaches")


def promises_of_jobs(jobs: pl.DataFrame) -> pl.DataFrame:
    """A row per job of the roster that has one: the `target` in words, and any `note`."""
    zone = pl.col("timezone")
    words = [
        pl.when(has_cron).then(pl.format("on cron {} ({})", pl.col("cron").list.join("; "), zone)),
        pl.format("by {} {}", pl.col("deadline_time").dt.to_string("%H:%M"), zone),
        pl.format("by {} after it is due", spelled_duration(pl.col("deadline_after"))),
        "within " + spelled_duration(pl.col("max_duration")),
        "at least " + spelled_count(pl.col("min_rows"), "row"),
    ]
    verdict = pl.col("verdict")
    note = (
        pl.when(verdict.is_in([PAUSED, RETIRED])).then("The job is " + verdict + ".")
        .when(pl.col("deadline_after").is_not_null(), ~pl.col("is_scheduled"))
        .then(pl.lit("It has no schedule to count its deadline from."))
        .when("is_quiet").then(pl.lit("Its logs have stopped; later turns are not counted."))
    )  # fmt: skip
    return jobs.filter(has_promise).select(
        *ABOUT,
        "target_rate",
        target=pl.concat_str(words, separator=", ", ignore_nulls=True),
        note=note,
    )


def promises_of_tables(tables: pl.DataFrame) -> pl.DataFrame:
    """The same for tables with a `max_age_s`."""
    words = pl.format("at most {} old", spelled_duration(pl.col("max_age_s")))
    return tables.select(*ABOUT, "table", "target_rate", target=words)


def levels(promises: pl.DataFrame, turns: pl.DataFrame) -> pl.DataFrame:
    """A row per promise, the worst first. Both frames have a `key`, and `turns` is oldest first."""
    is_breach = pl.col("breach").is_not_null()
    last = pl.col("at", "cause", "why", "run_id").filter(is_breach).last()
    counts = (
        turns.drop_nulls("turn")
        .group_by("key")
        .agg(
            last.name.prefix("last_"),
            turns=pl.col("turn").n_unique(),
            breaches=pl.col("turn").filter(is_breach).n_unique(),
            counted_since=pl.col("at").min(),
        )
    )
    attainment = pl.col("attainment")
    verdict = (
        pl.when(_turns == 0).then(pl.lit(UNKNOWN))
        .when(attainment >= _share.fill_null(1) - 1e-12).then(pl.lit(MET))
        .otherwise(pl.lit(MISSED))
    )  # fmt: skip
    percent = (100 * _share).round(6).cast(pl.String).str.strip_suffix(".0")
    return (
        promises.join(counts, on="key", how="left")
        .with_columns(attainment=(_turns - _breaches) / _turns)
        .with_columns(pl.col("turns", "breaches").fill_null(0))
        .select(
            *JOB,
            "table",
            pl.concat_str("target", percent + "% of the time", separator=", ", ignore_nulls=True),
            *("attainment", "breaches", "turns", verdict.alias("verdict"), "target_rate"),
            pl.col("last_at").alias("last_breach_at"),
            *("last_cause", "last_why", pl.col("last_run_id").alias("last_breach_run_id")),
            "counted_since",
            pl.coalesce("note", pl.when(_turns == 0).then(pl.lit("Nothing was due or measured."))),
            *ABOUT[3:],
        )
        .sort(pl.col("verdict").cast(pl.Enum([MISSED, UNKNOWN, MET])), attainment, "job", "table")
    )
