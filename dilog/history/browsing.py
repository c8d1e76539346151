"""Looking through the runs: search with facets, and the figures of the dashboard."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import polars as pl

from dilog.analysis.runs import facets as faceted
from dilog.analysis.runs import job_profile, periods, timeline
from dilog.analysis.runs.paging import Page, page_of
from dilog.analysis.runs.search import Filters, newest_first, select_runs, with_id
from dilog.analysis.runs.timeline import Row
from dilog.analysis.runs.totals import as_jobs, runs_of_job
from dilog.history.base import HistoryBase
from dilog.history.lookups import extent
from dilog.model.schema import JOB, LINEAGE, happened_at


@dataclass(frozen=True)
class Lanes:
    """A page of `jobs`, and the `marks` to draw for them, which refer to a job by its `place`."""

    jobs: Page
    marks: pl.DataFrame


class BrowsingQuestions(HistoryBase):
    """Search with facets, and runs by day, by job and against the period before."""

    def search(
        self,
        *,
        facets: Sequence[str] = ("status", "system", "workspace", "job"),
        steps: bool = False,
        sort: str | None = None,
        page: int = 1,
        size: int = 25,
    ) -> faceted.Found:
        """A page of `runs()` with counts for `facets`, each of which ignores its own filter.

        `sort` is a column, with a `-` before it for downwards; by default the newest come first.
        """
        runs = self.table.drop(*LINEAGE)
        return faceted.search(
            runs, self.filters, facets=facets, steps=steps, sort=sort, page=page, size=size
        )

    def headline(self) -> pl.DataFrame:
        """The main figures, with `period` `this` and, if the history covers it, `previous`."""
        views = {"this": self.filters}
        since, first = self.filters.since, extent(self).first_at
        if since and first and since - first >= 0.9 * (length := self._window()[1] - since):
            views["previous"] = replace(self.filters, since=since - length, until=since)
        return pl.concat(
            periods.headline(select_runs(self.table, filters)).select(
                pl.lit(name).alias("period"), pl.all()
            )
            for name, filters in views.items()
        ).collect()

    def runs_over_time(self, timezone: str | None = None) -> pl.DataFrame:
        """Top-level runs by `status` and by hour, day, week or month, whichever fits the period."""
        runs = select_runs(self.table, self.filters)
        return periods.outcomes(runs, *self._calendar(timezone)).collect()

    def status_grid(self, timezone: str | None = None, *, page: int = 1, size: int = 30) -> Lanes:
        """The worst outcome of each job in each day (or hour, week, month), the worst job first."""
        runs = self._job_runs()
        jobs = page_of(periods.worst_first(runs).collect(), None, page, size)
        cells = periods.grid(periods.of_jobs(runs, jobs.rows), *self._calendar(timezone))
        return Lanes(jobs, cells.collect())

    def timeline(self, *, page: int = 1, size: int = 30, around: Row | None = None) -> Lanes:
        """The runs of each job that were under way at some time in the period.

        `around` is a run with its `from_at` and `to_at`. Its job comes first, then those that
        overlap it.
        """
        spans = timeline.spans(self.filters.apply(as_jobs(self.table)), self.now)
        runs = timeline.during(spans, *self._window())
        jobs = page_of(timeline.in_order(runs, around).collect(), None, page, size)
        return Lanes(
            jobs, timeline.bars(periods.of_jobs(runs, jobs.rows), *self._window()).collect()
        )

    def step_time(self) -> pl.DataFrame:
        """A row per job: the mean and quartiles of the summed step time of its runs."""
        return job_profile.spread(select_runs(self.table, self.filters)).collect()

    def job_runs(self, system: str, workspace: str | None, job: str) -> pl.DataFrame:
        """The runs of one job in the period, newest first, whether or not another job called it."""
        runs = runs_of_job(self.table, system, workspace, job)
        return newest_first(self._in_period(runs)).collect()

    def job_steps(self, system: str, workspace: str | None, job: str) -> pl.DataFrame:
        """A row per step of one job in the period: its usual duration and share of the time."""
        there = self.table.filter(pl.col("workspace").eq_missing(workspace), system=system)
        steps = job_profile.steps_of(self._in_period(there), job)
        return job_profile.steps(steps).collect()

    def find_jobs(self, name: str) -> pl.DataFrame:
        """The `system` and `workspace` of each job of this name, whatever the filters."""
        known = self._once("jobs", lambda: as_jobs(self.table).select(JOB).unique().collect())
        return known.filter(job=name).sort(JOB)

    def find_runs(
        self, run_id: str, workspace: str | None = None, scope: str | None = None
    ) -> pl.DataFrame:
        """Each run or step with this id, or else with one that starts so, whatever the filters."""
        place = {"workspace": workspace, "scope": scope}
        runs = self.table.filter(True, **{name: value for name, value in place.items() if value})
        return with_id(runs, run_id)

    def _job_runs(self) -> pl.LazyFrame:
        return self.filters.apply(as_jobs(self.table), happened_at)

    def _in_period(self, runs: pl.LazyFrame) -> pl.LazyFrame:
        return Filters(self.filters.since, self.filters.until).apply(runs, happened_at)

    def _window(self) -> tuple[datetime, datetime]:
        start = self.filters.since or extent(self).first_at or self.now
        return start, max(self.filters.until or self.now, start + timedelta(seconds=1))

    def _calendar(self, timezone: str | None) -> tuple[str, str]:
        start, end = self._window()
        every = periods.grain(max(start, extent(self).first_at or start), end)
        return every, timezone or self.settings.display_timezone
