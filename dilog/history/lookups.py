"""What the fronts look up in a history to lay out a page. None of it is a public question."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from dilog.analysis.runs import recent_lines, search, timeline, totals
from dilog.analysis.runs.contents import levels
from dilog.analysis.runs.matching import is_at_level
from dilog.analysis.runs.ownership import owner_of_job
from dilog.analysis.runs.paging import Page
from dilog.analysis.runs.search import Filters, newest_first
from dilog.analysis.runs.short_ids import address, typable
from dilog.analysis.runs.totals import as_jobs, runs_of_job
from dilog.history.base import HistoryBase
from dilog.history.failures import FailureQuestions
from dilog.model.schema import JOB, happened_at
from dilog.wording.display import workspace_text

_SHORT_ID, _LONGEST_ID = 8, 16


@dataclass(frozen=True)
class Extent:
    """How many top-level runs a history has, and since when."""

    runs: int
    first_at: datetime | None


def extent(history: HistoryBase) -> Extent:
    """The size of the whole history, whatever the filters."""
    top = history.table.filter(depth=0).select(pl.len(), happened_at.min())
    return history._once("extent", lambda: Extent(*top.collect().row(0)))


def contents(history: HistoryBase) -> pl.DataFrame:
    """How many runs and how many steps there are, and in what state, whatever the filters."""
    return history._once("contents", lambda: levels(history.table).collect())


def names(history: HistoryBase, column: str) -> dict[str, str]:
    """Every value of `job`, `system`, `workspace` or the like, with its label, in order."""

    def find() -> dict[str, str]:
        if column == "owner":
            return {name: name for name in history._owner_names()}
        value = pl.col(column)
        values = as_jobs(history.table).select(value.drop_nulls().unique())
        labelled = values.select(value, label=workspace_text(value))
        return dict(labelled.sort(pl.col("label").str.to_lowercase()).collect().iter_rows())

    return history._once(("names", column), find)


def owner(history: HistoryBase, job: Mapping[str, str | None]) -> str | None:
    """The present owners of the job with this `system`, `workspace` and name."""
    row = pl.DataFrame([job], dict.fromkeys(JOB, pl.String))
    found: str | None = row.select(owner_of_job(history._owners())).item()
    return found


def newest_logs(
    history: HistoryBase,
    *,
    level: str | None = None,
    page: int = 1,
    size: int = 100,
    lines: pl.LazyFrame | None = None,
) -> Page:
    """A page of `logs()`, newest first. Of a long history, only enough is read to fill it."""
    lines = history.lines if lines is None else lines
    hours = history._once("lines by hour", lambda: recent_lines.lines_by_hour(history.lines))
    if level is not None:
        lines = lines.filter(is_at_level(level))
    if history._is_past:
        lines = lines.filter(pl.col("time") <= history.now)
    return recent_lines.newest_lines(
        lines, hours, history.table, history.filters, page=page, size=size
    )


def job_totals(runs: pl.DataFrame) -> pl.DataFrame:
    """The row of `jobs()` for the result of `job_runs`."""
    return totals.jobs(newest_first(runs.lazy())).collect()


def with_spans(history: HistoryBase, runs: pl.DataFrame) -> pl.DataFrame:
    """Add `from_at` and `to_at`: the time to draw each run or step over."""
    return timeline.spans(runs.lazy(), history.now).collect()


def exact_id(history: HistoryBase, run: pl.DataFrame) -> str:
    """An id that means the first row and no other run, also where ids are only counters."""
    return str(typable(run.head(1), "run_id", history.table).item())


def enclosing_job(history: HistoryBase, run: pl.DataFrame) -> pl.DataFrame:
    """The innermost run of a job that holds the first row, or that row if it is one."""
    root = run.select("system", "scope", "root_run_id").row(0, named=True)
    family = history.table.filter(**root).collect() if run["depth"][0] else run
    while run["depth"][0] and not (run["is_job"][0] and run["name"][0]):
        run = family.filter(run_id=run["parent_run_id"][0])
    return run


def as_job(run: pl.DataFrame) -> pl.DataFrame:
    """The first row as a run of its own job, with `called_by`."""
    return as_jobs(run.head(1).lazy()).collect()


def neighbours(history: HistoryBase, run: pl.DataFrame) -> dict[str, dict[str, Any]]:
    """The `scope` and `run_id` of the runs next to the first row: of its job, and its reruns."""
    row = as_job(run).row(0, named=True)
    runs = runs_of_job(history.table, row["system"], row["workspace"], row["job"])
    own = (pl.col("run_id") == row["run_id"]) & (pl.col("scope") == row["scope"])
    tests = {
        "previous run": own.shift(-1),
        "next run": own.shift(),
        "its rerun": pl.col("rerun_of") == row["run_id"],
        "the run it repeats": pl.col("run_id").eq_missing(row["rerun_of"]),
    }
    known = runs.select("scope", "run_id", "rerun_of").collect()
    found = {name: known.filter(test).drop("rerun_of") for name, test in tests.items()}
    return {name: near.row(0, named=True) for name, near in found.items() if near.height}


def lines_without_run(history: HistoryBase, lines: pl.LazyFrame, run_id: str) -> pl.DataFrame:
    """The log lines that name a run which is not in the history, oldest first."""
    return search.select_lines(
        lines.filter(run_id=run_id), history.table.clear(), Filters()
    ).collect()


def told_apart(runs: pl.DataFrame) -> pl.DataFrame:
    """With an address in `run_id` where several of these runs have one id."""
    is_repeated = pl.col("run_id").is_duplicated()
    return runs.with_columns(run_id=pl.when(is_repeated).then(address).otherwise("run_id"))


def unknown_jobs(history: HistoryBase) -> list[str]:
    """The names and patterns in the filters that no run has."""
    runs = history.table.select("job", "step")
    return [
        name
        for name in history.filters.job
        if Filters(job=(name,)).apply(runs).head(1).collect().is_empty()
    ]


def with_typable_ids(history: FailureQuestions, rows: pl.DataFrame, *, short: bool) -> pl.DataFrame:
    """Rows whose ids each name one run or cause of the whole history: `7@orders` for one `7`."""
    table = (history.at("now") if history._is_past else history).table
    for name in rows.select(pl.col(pl.String)).columns:
        if name.endswith("run_id") or name == "rerun_of":
            rows = rows.with_columns(typable(rows, name, table, _LONGEST_ID if short else None))
        elif name == "cause_id" and short and rows[name].count():
            known = history._faults()[name].drop_nulls().unique()
            known = known.filter(known.str.head(_SHORT_ID).is_unique())
            rows = rows.with_columns(pl.col(name).replace(known, known.str.head(_SHORT_ID)))
    return rows
