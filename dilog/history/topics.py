"""The questions of every topic, side by side. Few topics know more than the base."""

from dataclasses import replace

import polars as pl

from dilog.analysis.failures import deliveries
from dilog.history.browsing import BrowsingQuestions
from dilog.history.completeness import CompletenessQuestions
from dilog.history.consumption import ConsumptionQuestions
from dilog.history.failures import FailureQuestions
from dilog.history.forecast import ForecastQuestions
from dilog.history.runs import RunQuestions
from dilog.history.service import ServiceQuestions
from dilog.model.schema import JOB
from dilog.settings.expectations import thresholds


class Topics(
    ServiceQuestions,
    RunQuestions,
    BrowsingQuestions,
    FailureQuestions,
    ForecastQuestions,
    CompletenessQuestions,
    ConsumptionQuestions,
):
    """With deliveries, which draw on failures and on schedules."""

    def deliveries(self) -> pl.DataFrame:
        """One row that counts a run and its reruns once: `deliveries`; of the `rated` ones those
        that passed at the `first_try` or were `delivered`; of those `due`, the ones `on_time`.
        """
        expected = self.with_filters(replace(self.filters, status=(), search=None)).expected_runs()
        # A run may have started a little before the period in which it was due.
        since = self.filters.since
        since = since and min([since, *expected["started_at"].drop_nulls().bottom_k(1)])
        found = deliveries.deliveries(self._windowed(), self._setbacks(), since).collect().lazy()
        return pl.concat(
            [
                deliveries.first_tries(self.filters.apply(found, pl.col("at"))).collect(),
                deliveries.punctual(expected, found, self.table, self.breaches()).collect(),
            ],
            how="horizontal",
        )

    def deliveries_by_cause(self) -> pl.DataFrame:
        """A row per cause of failure, with the number of deliveries that it `hit`."""
        return deliveries.by_cause(self._shown(self._faults(), pl.col("failed_at")))

    def _retired(self) -> pl.DataFrame:
        """With those that the settings retire, and the jobs that only a retired one called."""
        decided, entries = super()._retired(), self.settings.checked.get("expect", [])
        may_be_more = decided.height or any(entry.get("retired") for entry in entries)
        if not (may_be_more or thresholds(self.settings).retire_after):
            return decided  # and no schedule has to be learnt
        jobs = self._timeliness().roster.jobs.filter("retired").select(JOB)
        return pl.concat([decided, jobs], how="diagonal")
