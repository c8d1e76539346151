"""When runs will end."""

import polars as pl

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

    def _promised_forecast(self) -> pl.DataFrame:
        """The rows of `forecast` for jobs with a deadline or a longest duration, which is quick."""
        if self._timeliness().roster.jobs.filter(is_promised).is_empty():
            return pl.DataFrame()
        return self._shown(self._once("promised forecast", lambda: self._forecast(is_promised)))

    def _forecast(self, wanted: pl.Expr) -> pl.DataFrame:
        return forecast(
            self._timeliness(),
            self.table,
            self._upstream_jobs(),
            wanted=wanted,
            log_delay=thresholds(self.settings).log_delay,
            timezone=self.settings.display_timezone,
        )
