"""What ran."""

from typing import Literal, overload

import polars as pl

from dilog.analysis.runs import totals
from dilog.analysis.runs.matching import is_at_level
from dilog.analysis.runs.ownership import owner_of_job
from dilog.analysis.runs.search import newest_first, select_lines, select_runs
from dilog.history.base import HistoryBase
from dilog.model.family import BROKEN_LINK
from dilog.model.schema import ACCOUNTS, COUNTS, KEY, LINEAGE, PROBLEMS, complete, happened_at
from dilog.wording.readings import headers_by_role, reading


class RunQuestions(HistoryBase):
    """Runs, jobs, log lines and the files they came from."""

    @overload
    def runs(self, *, steps: bool = False, lazy: Literal[False] = False) -> pl.DataFrame: ...
    @overload
    def runs(self, *, steps: bool = False, lazy: Literal[True]) -> pl.LazyFrame: ...
    def runs(self, *, steps: bool = False, lazy: bool = False) -> pl.DataFrame | pl.LazyFrame:
        """Top-level runs, newest first; with `steps`, every depth. `lazy` gives a LazyFrame."""
        runs = newest_first(select_runs(self.table, self.filters, steps=steps)).drop(*LINEAGE)
        return runs if lazy else runs.collect()

    def run(self, run_id: str) -> pl.DataFrame:
        """One run, then its steps in tree order. The start of an id is enough."""
        return self._tree(run_id).drop(*LINEAGE)

    @overload
    def logs(
        self, run_id: str | None = None, *, level: str | None = None, lazy: Literal[False] = False
    ) -> pl.DataFrame: ...
    @overload
    def logs(
        self, run_id: str | None = None, *, level: str | None = None, lazy: Literal[True]
    ) -> pl.LazyFrame: ...
    def logs(
        self, run_id: str | None = None, *, level: str | None = None, lazy: bool = False
    ) -> pl.DataFrame | pl.LazyFrame:
        """Log lines, oldest first: all of them, or those of one run and its steps."""
        lines, runs = self.lines, self.table
        if run_id is not None:
            tree = self.run(run_id)
            runs = tree.lazy()
            lines = lines.filter(pl.col("run_id").is_in(tree["run_id"].implode())).join(
                runs, on=KEY, how="semi"
            )
        if level is not None:
            lines = lines.filter(is_at_level(level))
        if self._is_past:
            lines = lines.filter(pl.col("time") <= self.now)
        found = select_lines(lines, runs, self.filters)
        return found if lazy else found.collect()

    def jobs(self) -> pl.DataFrame:
        """A row per job, including pipelines that another one calls, with its present `owner`."""
        jobs = totals.jobs(self.filters.apply(totals.as_jobs(self.table), happened_at))
        return jobs.with_columns(owner=owner_of_job(self._owners())).collect()

    def summary(self) -> pl.DataFrame:
        """One row of totals over the top-level runs."""
        return totals.summary(select_runs(self.table, self.filters), self.table).collect()

    def problems(self) -> pl.DataFrame:
        """What was not read, or read with a doubt: `file`, `line`, `reason`, `severity`."""
        cycles = self.tables.runs.filter(pl.col("note") == BROKEN_LINK).select(
            "file", reason=pl.format("run {}: {}", "run_id", "note"), severity=pl.lit("warning")
        )
        problems = pl.concat(complete(each, PROBLEMS) for each in (self.tables.problems, cycles))
        return problems.unique().sort("file", "line", "reason").collect()

    def files(self) -> pl.DataFrame:
        """What was recognised: the number of `records` by `file`, `format` and `kind`."""
        return self.tables.files.sort("file", "format", "kind").collect()

    def accounts(self) -> pl.DataFrame:
        """For each `file`, its `records`, and how many were `used`, `repeated`, `rejected` or
        `passed_over`. `runs` and `steps` are those that the file gives by itself.
        """
        counted = self.tables.accounts.drop_nulls("records")
        return counted.select("file", *COUNTS).sort("file").collect()

    def readings(self) -> pl.DataFrame:
        """For each `file` that was read as a table of runs: its `reading` in a sentence, the
        headers of its `roles` as JSON, and the `mapping` for dilog.toml that says the same.
        """
        found = (
            complete(self.tables.accounts, ACCOUNTS).drop_nulls("mapping").sort("file").collect()
        )
        ways = found["roles"].drop_nulls().unique()
        sentences = {roles: reading(headers_by_role(roles)) for roles in ways}
        told = pl.col("roles").replace_strict(sentences, default=None, return_dtype=pl.String)
        return found.select("file", told.alias("reading"), "roles", "mapping")
