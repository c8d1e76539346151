"""What was read and written."""

import polars as pl

from dilog.analysis.lineage import datasets, names
from dilog.analysis.lineage.datasets import USE
from dilog.history.base import HistoryBase
from dilog.model.schema import KEY, SERIES, happened_at


class DatasetQuestions(HistoryBase):
    """What was read and written."""

    def datasets(self) -> pl.DataFrame:
        """A row per run or step and dataset that it read or wrote, oldest first."""
        said = self._said()
        rows = datasets.of_runs(self.filters.apply(self.table, happened_at), said).join(
            names.resolved(said, {}).lazy(), names.NAMING, nulls_equal=True, maintain_order="left"
        )
        return rows.select(*KEY, "root_run_id", *SERIES[1:], *USE, "dataset").collect()

    def _edges(self) -> pl.DataFrame:
        """A row per series, `direction` and `dataset`, as things are now.

        With the direction "exposure", a dbt `exposure` reads the dataset. That row has no `job`,
        and nor has a dbt model that only the manifest knows.
        """

        def find() -> pl.DataFrame:
            uses = self._said().filter("is_current")
            return (
                uses.join(names.resolved(uses, {}), on=names.NAMING, nulls_equal=True)
                .select(*SERIES, "direction", "dataset", exposure=pl.lit(None, pl.String))
                .unique()
            )

        return self._once("edges", find)

    def _said(self) -> pl.DataFrame:
        return self._once("said", lambda: datasets.said(self.table))
