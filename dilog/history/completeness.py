"""Which loads are incomplete."""

import polars as pl

from dilog.analysis.completeness import assets, loads, loops
from dilog.history.base import HistoryBase
from dilog.history.decisions import RETIRED
from dilog.settings.expectations import thresholds


class CompletenessQuestions(HistoryBase):
    """Which loads fell short, and which items a loop left out."""

    def completeness(self) -> pl.DataFrame:
        """A row per job, step and item that loads rows: totals, shares and its last `verdict`."""
        return assets.by_asset(self.filters.apply(self._loads(), pl.col("loaded_at")))

    def loads(self, *, short: bool = False) -> pl.DataFrame:
        """A row per load and its usual volume, newest first; `short` keeps those falling short."""
        found = self._short_loads().lazy() if short else self._loads()
        return assets.described(self.filters.apply(found, pl.col("loaded_at")).collect())

    def missing_items(self) -> pl.DataFrame:
        """A row per run whose loop left out items that it usually has, newest first."""
        found = self._gaps().drop("absences")
        if self.filters.item:
            found = found.filter(
                pl.col("missing").list.set_intersection(self.filters.item).list.len() > 0
            )
        return self._shown(found, pl.col("started_at"))

    def _gaps(self) -> pl.DataFrame:
        accepted = self._accepted_as("missing items", RETIRED)
        return self._once("missing items", lambda: loops.missing_items(self.table, accepted))

    def _loads(self) -> pl.LazyFrame:
        def judged() -> pl.DataFrame:
            limits, zone = thresholds(self.settings), self.settings.display_timezone
            return loads.judged(self.table, limits, self._accepted_as(*loads.VERDICTS), zone)

        return assets.each_load(self.table, self._once("loads", judged))

    def _short_loads(self) -> pl.DataFrame:
        is_short = pl.col("verdict") != loads.COMPLETE
        return self._once("short loads", lambda: self._loads().filter(is_short).collect())


def items_left_out(history: CompletenessQuestions) -> pl.DataFrame:
    """A row per item that the runs of `missing_items` lack, with when it was last loaded."""
    gaps = history._shown(history._gaps(), pl.col("started_at"))
    return loops.by_item(gaps, history.table)
