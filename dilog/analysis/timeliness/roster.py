"""The jobs and their runs, numbered: `id` is a job, and times are seconds since 1970."""

from dataclasses import dataclass

import polars as pl

from dilog.analysis.runs.keys import job_key, members, place
from dilog.analysis.runs.totals import as_jobs
from dilog.analysis.timeliness.cadence.clocks import DAY
from dilog.model.schema import JOB, happened_at
from dilog.model.status import is_succeeded, is_unfinished

SOURCE = ("system", "workspace")
ABOUT = (*JOB, "environment", "application")


@dataclass(frozen=True)
class Roster:
    """`jobs` has a row per `id`, in order; `runs` is in order of `id`, then of start `t`."""

    jobs: pl.DataFrame
    runs: pl.DataFrame

    def starts(self) -> pl.DataFrame:
        """The starts that a scheduler may have made: no reruns, and a loop's calls only once."""
        is_repeat = (pl.col("root") == pl.col("root").shift()) & (pl.col("id").diff() == 0)
        return self.runs.filter(~pl.col("is_rerun"), ~is_repeat.fill_null(False)).select("id", "t")

    def first_from(self, rows: pl.DataFrame, time: pl.Expr | str) -> pl.Series:
        """For each row, the position in `runs` of its job's first start at or after `time`."""
        places = self.runs.select(place("t")).to_series()
        return places.search_sorted(rows.select(place(time)).to_series(), "left").cast(pl.Int64)

    def at(self, positions: pl.Series, ids: pl.Series, *columns: str) -> pl.DataFrame:
        """These columns of the runs at `positions`; null where that is no run of the job."""
        inside = positions.set((positions < 0) | (positions >= self.runs.height), None)
        own = inside.set((self.runs["id"].gather(inside) != ids).fill_null(False), None)
        return self.runs.select(pl.col(columns).gather(own))


def roster(table: pl.LazyFrame, now: int) -> Roster:
    """Every job, called ones too, without debug runs."""
    runs = (
        as_jobs(table)
        .filter(~pl.col("is_debug"))
        .select(
            *ABOUT,
            "called_by",
            "run_id",
            "status",
            "status_inferred",
            "steps_succeeded",
            "duration_s",
            "rows_written",
            "is_partial",
            key=job_key,
            root=pl.col("root_run_id").hash(),
            t=happened_at.dt.epoch("s"),
            start=happened_at.dt.epoch("us") / 1e6,
            end=pl.col("ended_at").dt.epoch("s"),
            item=pl.when(pl.col("item").is_not_null()).then(pl.col("item").hash()),
            seen=pl.max_horizontal("last_seen_at", "ended_at", "started_at").dt.epoch("s"),
            announced=pl.col("next_scheduled_at").dt.epoch("s"),
            is_rerun=pl.col("rerun_of").is_not_null() | (pl.col("attempt") > 1),
            is_good=is_succeeded,
            is_open=is_unfinished & ~pl.col("no_final_record"),
            shows_start=is_unfinished | pl.col("first_log_at").is_not_null(),
        )
        .filter(pl.col("t").is_between(0, now + DAY))
        .collect()
    )
    groups = members(runs["key"])
    names = (*ABOUT, "called_by", "announced")
    numbers = (
        runs.select(*names, last_run_id="run_id", last_t="t")[groups["last"]]
        .with_columns(groups["row"])
        .sort("job", *SOURCE)
        .with_columns(id=pl.int_range(pl.len()))
    )
    order = numbers.select("id", "row").explode("row", empty_as_null=False)
    runs = runs.drop(*names, "key").rechunk()[order["row"]].with_columns(order["id"].set_sorted())
    facts = runs.group_by("id").agg(
        pl.col("seen").max(),
        pl.col("shows_start").any(),
        runs=pl.len(),
        first_t=pl.col("t").first(),
        usual_s=pl.col("duration_s").tail(20).median(),
    )
    jobs = numbers.drop("row").join(facts, on="id", maintain_order="left")
    # Some logs tell of a run only when it is over, so it is `unseen` for that long.
    unseen = pl.when(pl.col("shows_start").any().over(SOURCE)).then(0).otherwise("usual_s")
    jobs = jobs.with_columns(
        unseen=unseen.fill_null(0).cast(pl.Int64), last_data=pl.col("seen").max().over(SOURCE)
    )
    return Roster(jobs, runs)
