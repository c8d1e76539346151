"""What is getting slower."""

import polars as pl

from dilog.analysis.drift import ranking
from dilog.history.base import HistoryBase


class DriftQuestions(HistoryBase):
    """What is getting slower, since when and where; and why one run took as long as it did."""

    def drift(self) -> pl.DataFrame:
        """A verdict for each job, step and item, the most time lost first.

        `verdict` is `slower`, `more_data`, `faster`, `stable` or `too_few_runs`. The whole history
        is fitted, so no filter changes a verdict.
        """
        return self._shown(self._drift().verdicts).drop("series")

    def _drift(self) -> ranking.Drift:
        zone = self.settings.display_timezone
        return self._once("drift", lambda: ranking.analyse(self.table, zone))
