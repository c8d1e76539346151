"""What feeds what, and what is stale because of what."""

import polars as pl

from dilog.analysis.lineage import graph
from dilog.analysis.lineage.graph import Graph
from dilog.analysis.timeliness.breaches import declared_needs
from dilog.history.health import HealthQuestions
from dilog.model.schema import JOB


class LineageQuestions(HealthQuestions):
    """What feeds what, and what is stale because of what."""

    def _upstream_jobs(self) -> pl.DataFrame:
        """A row per job and job that feeds it directly, or that it `needs`."""

        def find() -> pl.DataFrame:
            pairs = pl.concat([graph.upstream_jobs(self._graph()), self._needs()])
            return pairs.unique().sort(pl.all())

        return self._once("upstream jobs", find)

    def _graph(self) -> Graph:
        def build() -> Graph:
            edges, series = self._edges(), self._job_series()
            if (needs := self._needs()).height:
                edges = pl.concat([edges, graph.declared_edges(needs, series)], how="diagonal")
            return graph.graph(edges, series)

        return self._once("graph", build)

    def _job_series(self) -> pl.DataFrame:
        has_needs = any("needs" in entry for entry in self.settings.checked.get("expect", []))
        return self._once(
            "job series", lambda: graph.job_series(self.table, only_called=not has_needs)
        )

    def _needs(self) -> pl.DataFrame:
        jobs = self._job_series().select(*JOB[:2], "environment", job="name").unique(JOB)
        return declared_needs(jobs.hstack(self._expectations().of_jobs(jobs).select("needs")))
