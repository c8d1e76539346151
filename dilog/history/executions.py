"""The questions of the HTTP API, about executions, on an index that answers in milliseconds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from dilog.analysis.failures import outages
from dilog.analysis.runs import facets, totals
from dilog.analysis.runs.paging import Page
from dilog.analysis.runs.search import EXACT, Filters, find_run, select_lines, select_runs, with_id
from dilog.analysis.runs.totals import as_jobs
from dilog.history import History, lookups
from dilog.model.errors import DilogError, UnknownNameError
from dilog.model.schema import JOB, KEY, LINEAGE, MAPS
from dilog.model.status import is_failed, is_succeeded

_ROOT = ("system", "scope", "root_run_id")
_OF_STEPS = (
    *(*_ROOT, "run_id", "step", "name", "item", "target"),
    *("rows_read", "rows_written", "null_values", "transformed_values", "total_values"),
)
_INDEXED = (
    *("run_id", "shared_id", "scope", "root_run_id", "job", "name", "step", "depth", "is_job"),
    *(*EXACT, "owner", "run_name", "error_code", "error_message", "source", "target"),
    *("started_at", "ended_at", "last_seen_at", "duration_s", "is_debug"),
)


@dataclass(frozen=True)
class Asked:
    """Which executions are meant: the shared filters, and what they cannot say."""

    filters: Filters
    tests: Sequence[pl.Expr] = field(default=())
    """Of `source`, `target`, `userId` and `organisationId`."""

    @property
    def dates(self) -> Filters:
        """Only its dates."""
        return Filters(since=self.filters.since, until=self.filters.until)


class NoMatchError(DilogError):
    """Nothing has the id that a `field` of the request gives."""

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(reason)
        self.field = field


class SeveralMatchesError(NoMatchError):
    """More than one thing has it."""


class Executions:
    """Executions are top-level runs, and the called runs of a workflow that is asked for."""

    @staticmethod
    def of(history: History) -> "Executions":
        """Those of a history, indexed once for all its views."""
        return history._once("executions", lambda: Executions(history))

    def __init__(self, history: History) -> None:
        self.history, self._table = history, history.table.collect()
        # The service that wrote a line is its `record_id`, which no answer of a History has.
        self._lines = history.lines.with_columns(file="record_id")
        self._steps = self._table.select(
            place=pl.row_index(), root=pl.col("root_run_id").hash()
        ).filter(self._table.select((pl.col("depth") > 0) & "is_leaf" & "last_attempt").to_series())
        owners = {
            name: pl.col("attributes").map.get(name).cast(pl.Categorical)
            for name in ("userId", "organisationId")
        }
        # Narrow enough to search fast. `place` leads to the whole row.
        jobs = self._table.lazy().with_row_index("place").filter("is_job")
        self._jobs = jobs.select("place", *_INDEXED, **owners).collect().rechunk()

    def search(self, asked: Asked, **how: Any) -> facets.Found:
        """As `History.search`, which has the options."""
        found = facets.search(self._owned(asked), self.known(asked.filters), steps=False, **how)
        rows = self._rows_at(found.page.rows["place"])
        return replace(found, page=replace(found.page, rows=rows))

    def known(self, filters: Filters) -> Filters:
        """The filters as this history applies them. An owner that it lacks is an error."""
        try:
            return self.history.with_filters(filters).filter().filters
        except UnknownNameError as error:
            raise NoMatchError("owner", str(error)) from error

    def leaf_steps(self, runs: pl.DataFrame) -> pl.DataFrame:
        """The names and volumes of the leaf steps in the families of these runs."""
        roots = runs["root_run_id"].hash()
        places = self._steps.filter(pl.col("root").is_in(roots.implode()))["place"]
        return self._table[list(_OF_STEPS)][places]

    def execution(self, run_id: str, place: Filters) -> pl.DataFrame:
        """The one run with this id."""
        jobs = place.apply(self._table.lazy().filter("is_job"))
        found = with_id(jobs, run_id, or_its_start=False)
        return _only(found, "execution_id", f"execution has the id {run_id!r}")

    def last_execution(self, workflow: str, place: Filters) -> pl.DataFrame:
        """The newest run of the one job with this name."""
        runs = as_jobs(self._jobs.lazy()).filter(~pl.col("is_debug"), job=workflow)
        last = place.apply(runs).unique(JOB, keep="last").collect()
        return self._rows_at(
            _only(last, "workflowId", f"workflow has the id {workflow!r}")["place"]
        )

    def failures(self, asked: Asked) -> pl.DataFrame:
        """Each failure in the matching executions, newest first."""
        matches = self._matches(asked).select("system", "workspace", "root_run_id")
        return _among(self.history.filter(owner=asked.filters.owner).failures(each=True), matches)

    def timeliness(self, asked: Asked) -> pl.DataFrame:
        """A row per matching workflow, judged by the clock."""
        rows = self.history.with_filters(asked.dates).timeliness()
        if asked.filters == asked.dates and not asked.tests:
            return rows  # with the pipelines that others call
        return _among(rows, as_jobs(self._matches(asked, any_date=True)).select(JOB))

    def completeness(self, asked: Asked) -> pl.DataFrame:
        """A row per asset that the matching workflows load."""
        filters = replace(asked.dates, job=asked.filters.job, owner=asked.filters.owner)
        callers = self._matches(asked, any_date=True).select(JOB)
        return _among(self.history.with_filters(filters).completeness(), callers)

    def summary(self, asked: Asked) -> pl.DataFrame:
        """One row of totals."""
        table, places = self._table.lazy(), self._matches(asked).select("place")
        runs = table.with_row_index("place").join(places, on="place", how="semi")
        return totals.summary(runs, table).collect()

    def metrics(self, asked: Asked) -> dict[str, Any]:
        """Counts of the matching executions, and of their workflows by how they stand."""
        runs = as_jobs(self._matches(asked))
        figures = runs.select(
            total_executions=pl.len(),
            successful_executions=is_succeeded.sum(),
            failed_executions=is_failed.sum(),
            avg_execution_time=pl.col("duration_s").mean(),
        )
        spells = _among(self.history.with_filters(asked.dates).outages(), runs.select(JOB))
        states = outages.pipeline_counts(runs, spells).select(pl.selectors.ends_with("pipelines"))
        return figures.collect().hstack(states).row(0, named=True)

    def logs(self, page: int, size: int) -> Page:
        """A page of all log lines, newest first."""
        return lookups.newest_logs(self.history, page=page, size=size, lines=self._lines)

    def logs_of(self, run_id: str, place: Filters) -> pl.DataFrame:
        """The lines of a run and its steps, oldest first. They may arrive before the run does."""
        lines = self._lines
        if with_id(self._jobs.lazy(), run_id, or_its_start=False).height:
            run = self.execution(run_id, place)
            family = self._table.filter(**run.select(_ROOT).row(0, named=True))
            tree = find_run(family.lazy(), run["run_id"][0])
            own = lines.filter(pl.col("run_id").is_in(tree["run_id"].implode()))
            own = own.join(tree.lazy(), on=KEY, how="semi")
            return select_lines(own, tree.lazy(), Filters()).collect()
        if (found := lookups.lines_without_run(self.history, lines, run_id)).is_empty():
            raise NoMatchError("execution_id", f"no execution has the id {run_id!r}")
        return found

    def _rows_at(self, places: pl.Series) -> pl.DataFrame:
        """What documents need of some rows. Gathering from a Map would first copy all of it."""
        attributes = self._table["attributes"]
        own = pl.concat([attributes.clear(), *(attributes.slice(place, 1) for place in places)])
        plain = [name for name in self._table.columns if name not in (*MAPS, *LINEAGE)]
        return self._table[plain][places].with_columns(own)

    def _owned(self, asked: Asked) -> pl.LazyFrame:
        # A quick first cut, which spares most rows the filter's patterns.
        jobs = ((pl.col("depth") > 0) | pl.col("job").str.starts_with(j) for j in asked.filters.job)
        tests = [*asked.tests, *jobs]
        return (self._jobs.filter(tests) if tests else self._jobs).lazy()

    def _matches(self, asked: Asked, *, any_date: bool = False) -> pl.LazyFrame:
        """Workflows are chosen at `any_date`, since one that has stopped has no recent run."""
        filters = self.known(asked.filters)
        filters = replace(filters, since=None, until=None) if any_date else filters
        return select_runs(self._owned(asked), filters)


def _only(found: pl.DataFrame, field: str, what: str) -> pl.DataFrame:
    if found.is_empty():
        raise NoMatchError(field, f"no {what}")
    if found.height > 1:
        places = "; ".join(map("{0[0]}, {0[1]}".format, found["system", "workspace"].rows()[:10]))
        raise SeveralMatchesError(field, f"more than one {what}. Add system or workspace: {places}")
    return found


def _among(rows: pl.DataFrame, keys: pl.LazyFrame) -> pl.DataFrame:
    names = keys.collect_schema().names()
    kept = rows.lazy().join(keys, on=names, how="semi", nulls_equal=True, maintain_order="left")
    return kept.collect()
