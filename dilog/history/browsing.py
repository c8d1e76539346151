"""Looking through the runs: search with facets, and the figures of the dashboard."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from dilog.analysis.totals import as_jobs
from dilog.history.runs import RunQuestions
from dilog.model.display import workspace_text
from dilog.model.schema import happened_at


@dataclass(frozen=True)
class Extent:
    """How many top-level runs a history has, and since when."""

    runs: int
    first_at: datetime | None


class BrowsingQuestions(RunQuestions):
    """Search with facets, and runs by day, by job and against the period before."""

    def extent(self) -> Extent:
        """The size of the whole history, whatever the filters."""
        top = self.table.filter(depth=0).select(pl.len(), happened_at.min())
        return self._once("extent", lambda: Extent(*top.collect().row(0)))

    def names(self, column: str) -> dict[str, str]:
        """Every value of `job`, `system`, `workspace` or the like, with its label, in order."""

        def find() -> dict[str, str]:
            value = pl.col(column)
            values = as_jobs(self.table).select(value.drop_nulls().unique())
            labelled = values.select(value, label=workspace_text(value))
            return dict(labelled.sort(pl.col("label").str.to_lowercase()).collect().iter_rows())

        return self._once(("names", column), find)
