"""What was read and written."""

import polars as pl

from dilog.analysis.lineage import datasets, names
from dilog.history.base import HistoryBase
from dilog.model.schema import KEY, SERIES, happened_at
from dilog.settings.expectations import Expectations


class DatasetQuestions(HistoryBase):
    """What was read and written."""

    def datasets(self) -> pl.DataFrame:
        """A row per run or step, `direction` ("read" or "write") and `dataset`, oldest first.

        `namespace` and `name` are the tool's own. A row `is_assumed` if it comes from the job's
        other runs or a later manifest. Only a run whose `status` is "succeeded" surely wrote.
        """
        runs = self.filters.apply(self._telling(), happened_at)
        about = (*KEY, "root_run_id", *SERIES[1:], "status")
        uses = self._uses().select(
            "said", "direction", "namespace", "name", "dataset", "is_assumed"
        )
        found = runs.select(*about, "said").join(uses.lazy(), "said", maintain_order="left_right")
        return found.drop("said").collect()

    def _edges(self) -> pl.DataFrame:
        """A row per series, `direction` and `dataset`, as things are now.

        With the direction "exposure", a dbt `exposure` reads the dataset. That row has no `job`,
        and nor has a dbt model that only the manifest knows.
        """
        columns = (*SERIES, "direction", "dataset", "exposure")
        return self._once(
            "edges",
            lambda: self._uses().filter("is_current").select(columns).unique(maintain_order=True),
        )

    def _uses(self) -> pl.DataFrame:
        def find() -> pl.DataFrame:
            expected = self._expectations()
            declare = expected.with_datasets if expected.has_datasets else None
            uses = datasets.uses(self._telling(), self.table, declare)
            return names.with_datasets(uses, self.settings.checked.get("datasets", {}))

        return self._once("uses", find)

    def _telling(self) -> pl.LazyFrame:
        return datasets.telling(self.table, every_job=self._expectations().has_datasets)

    def _expectations(self) -> Expectations:
        return self._once("expectations", lambda: Expectations(self.settings, self.now))
