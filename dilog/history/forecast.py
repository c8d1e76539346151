"""When runs will end."""

from concurrent.futures import ThreadPoolExecutor

import polars as pl

from dilog.analysis.findings.thresholds import AT_RISK, OUTGROWING
from dilog.analysis.forecast import forecast, is_promised
from dilog.history.health import HealthQuestions
from dilog.history.lineage import LineageQuestions
from dilog.settings.expectations import thresholds


class ForecastQuestions(LineageQuestions, HealthQuestions):
    """When runs will end."""

    def forecast(self) -> pl.DataFrame:
        """A row per running run, and per other job's next run: its `expected_end` and `deadline`.

        `earliest_end` to `latest_end` is a 90% range, and `basis` says what it rests on. Those
        `at_risk` come first. `outgrows_at` is when steady growth would carry a job past its
        deadline. `since` and `until` hide no row.
        """
        return self._shown(self._once("forecast", lambda: self._forecast(pl.lit(True))))

    def _warnings_ahead(self) -> pl.DataFrame:
        """The rows of `forecast` that are at risk or outgrowing. Only promises are forecast."""
        is_ignored = {AT_RISK, OUTGROWING} <= set(thresholds(self.settings).ignore)
        if is_ignored or self._timeliness().roster.jobs.filter(is_promised).is_empty():
            return pl.DataFrame()
        rows = self._once("promised forecast", lambda: self._forecast(is_promised))
        return self._shown(rows.filter(pl.col("at_risk") | pl.col("outgrows_at").is_not_null()))

    def _forecast(self, wanted: pl.Expr) -> pl.DataFrame:
        with ThreadPoolExecutor(1) as pool:  # learning schedules leaves a core idle at times
            listing = pool.submit(self._upstream_jobs)
            analysis, fed_by = self._timeliness(), listing.result()
        return forecast(
            analysis,
            self.table,
            fed_by,
            wanted=wanted,
            log_delay=thresholds(self.settings).log_delay,
            timezone=self.settings.display_timezone,
        )
