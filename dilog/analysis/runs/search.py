"""The filters that every question shares, and finding one run."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

import polars as pl

from dilog.analysis.runs.matching import STEP_WORDS, matching, with_step_words
from dilog.analysis.runs.ownership import is_owned
from dilog.analysis.runs.short_ids import address, is_digest, typable
from dilog.model.errors import AmbiguousNameError, DilogError, UnknownNameError
from dilog.model.schema import KEY, happened_at

EXACT = (
    "system",
    "workspace",
    "environment",
    "application",
    "status",
    "kind",
    "item",
    "trigger",
    "failed_step",
)
_LONGEST_SEARCH, _MOST_FOUND, _MOST_OFFERED, _LONGEST_OFFERED = 1000, 200, 6, 70
NO_NAME = "(none)"
"""As a workspace or the like to filter by: the rows that have none."""


@dataclass(frozen=True)
class Filters:
    """Which rows to show. An empty tuple or None lets everything through."""

    since: datetime | None = None
    until: datetime | None = None
    job: tuple[str, ...] = ()
    system: tuple[str, ...] = ()
    workspace: tuple[str, ...] = ()
    environment: tuple[str, ...] = ()
    application: tuple[str, ...] = ()
    status: tuple[str, ...] = ()
    kind: tuple[str, ...] = ()
    item: tuple[str, ...] = ()
    trigger: tuple[str, ...] = ()
    failed_step: tuple[str, ...] = ()
    owner: tuple[str, ...] = ()
    search: str | None = None
    min_duration_s: float | None = None
    max_duration_s: float | None = None
    owners: Callable[[], pl.DataFrame] | None = field(default=None, compare=False, repr=False)
    """Gives the present owners, for results that name none. A History fills it in."""

    def __post_init__(self) -> None:
        if len(self.search or "") > _LONGEST_SEARCH:
            raise DilogError(f"A search can have up to {_LONGEST_SEARCH:,} characters.")
        # Bytes of a command line that are not UTF-8 arrive as halves of surrogate pairs.
        if re.search(r"[\ud800-\udfff]", "".join((self.search or "", *self.job, *self.owner))):
            raise DilogError("The search or a name is not valid UTF-8.")

    @property
    def job_names(self) -> list[str]:
        """`job`, with each pattern replaced by the names that it stands for."""
        return [name for job in self.job for name in getattr(job, "names", [job])]

    def apply(self, rows: pl.LazyFrame, time: pl.Expr | None = None) -> pl.LazyFrame:
        """Keep the rows of any result that match, as far as it has the columns.

        `since` and `until` apply to `time`, and without it not at all.
        """
        schema = rows.collect_schema()
        tests = [pl.lit(True)]
        tests += [
            pl.col(name).cast(pl.String).fill_null(NO_NAME).is_in(getattr(self, name))
            for name in EXACT
            if getattr(self, name) and name in schema
        ]
        if self.job and "job" in schema:
            tests.append(self._is_of_job(has_steps="step" in schema))
        if self.owner:
            present = self.owners() if self.owners else None
            tests.append(is_owned(self.owner, present, schema.names()))
        if time is not None:
            tests += [time >= self.since] if self.since else []
            tests += [time < self.until] if self.until else []
        if "duration_s" in schema and self.min_duration_s is not None:
            tests.append(pl.col("duration_s") >= self.min_duration_s)
        if "duration_s" in schema and self.max_duration_s is not None:
            tests.append(pl.col("duration_s") <= self.max_duration_s)
        return matching(rows.filter(tests), self.search)

    def _is_of_job(self, *, has_steps: bool) -> pl.Expr:
        """A job that another one calls is found by its name in the path of steps."""
        names, job = self.job_names, pl.col("job")
        is_top = job.is_in(names) | job.str.replace(r" \[\S{1,8}\]$", "").is_in(names)
        is_called = ("/" + pl.col("step") + "/").str.contains_any([f"/{name}/" for name in names])
        return is_top | is_called if has_steps else is_top


def select_runs(runs: pl.LazyFrame, filters: Filters, *, steps: bool = False) -> pl.LazyFrame:
    """Top-level runs, and called runs of a job that was asked for; with `steps`, every depth."""
    if not steps:
        is_asked_for = (
            pl.col("is_job") & pl.col("name").is_in(filters.job_names) if filters.job else False
        )
        top = runs.filter((pl.col("depth") == 0) | is_asked_for)
        runs = with_step_words(top, runs, filters.search)
    return filters.apply(runs, happened_at).drop(STEP_WORDS, strict=False)


def newest_first(runs: pl.LazyFrame) -> pl.LazyFrame:
    """The reverse order."""
    return runs.with_row_index("_row").sort("_row", descending=True).drop("_row")


def with_id(runs: pl.LazyFrame, run_id: str, *, or_its_start: bool = True) -> pl.DataFrame:
    """The runs that have this id or address; else the outermost with this digest or start."""
    own, run_id = pl.col("run_id"), str(run_id)  # an id like 245 gets typed as a number
    tests = [own == run_id, pl.col("shared_id") == run_id]
    tests += [address == run_id] if "@" in run_id else []
    if or_its_start:
        tests += [*is_digest(run_id), own.str.to_lowercase().str.starts_with(run_id.lower())]
    for test in tests if run_id else ():
        found = runs.filter(test).filter(pl.col("depth") == pl.col("depth").min())
        if (rows := found.head(_MOST_FOUND).collect()).height:
            return rows
    return runs.clear().collect()


def find_run(runs: pl.LazyFrame, run_id: str, job: Filters | None = None) -> pl.DataFrame:
    """The run that `with_id` finds, and its steps in tree order. `job` decides among several."""
    found = with_id(runs, run_id)
    if found.is_empty():
        raise UnknownNameError(f"No run has the id {run_id!r}.")
    if found.height > 1 and job and (of_job := with_id(job.apply(runs), run_id)).height:
        found = of_job
    if found.height > 1:
        choices = typable(found.head(_MOST_OFFERED), "run_id", runs, _LONGEST_OFFERED)
        more = ", or more of the id" if found.height > _MOST_OFFERED else ""
        raise AmbiguousNameError(
            f"More than one run matches {run_id!r}. Give one of these: {', '.join(choices)}{more}."
        )
    system, scope, run_id, root = found.select(*KEY, "root_run_id").row(0)
    family = runs.filter(system=system, scope=scope, root_run_id=root).collect()
    level = family.filter(run_id=run_id).select("run_id", path=pl.concat_list(pl.lit(0, pl.UInt32)))
    children, levels = family.select("run_id", "parent_run_id", place=pl.row_index()), []
    while level.height:
        levels.append(level)
        level = children.join(level, left_on="parent_run_id", right_on="run_id").select(
            "run_id", path=pl.concat_list("path", pl.col("place").cast(pl.UInt32))
        )
    return family.join(pl.concat(levels), on="run_id").sort("path").drop("path")


def select_lines(lines: pl.LazyFrame, runs: pl.LazyFrame, filters: Filters) -> pl.LazyFrame:
    """Each distinct log line once, oldest first, with the job and step it belongs to."""
    about_runs = (
        "workspace",
        "environment",
        "application",
        "job",
        "step",
        "item",
        "status",
        "kind",
        "trigger",
        "owner",
    )
    shown = (
        "time",
        "level",
        "message",
        "system",
        "workspace",
        "job",
        "step",
        "run_id",
        "root_run_id",
    )
    joined = lines.join(runs.select(*KEY, "root_run_id", *about_runs), on=KEY, how="left")
    identity = ("time", *KEY, "record_id", "level", "message", "occurrence")
    return (
        replace(filters, search=None)
        .apply(joined, pl.col("time"))
        .drop("status", "kind")  # a line does not say "failed" because its run did
        .pipe(matching, filters.search)
        .sort(*identity, "file")
        .filter(pl.any_horizontal(pl.col(c).ne_missing(pl.col(c).shift()) for c in identity))
        .select(*shown, "file")
    )
