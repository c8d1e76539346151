"""What failed, and why."""

from dataclasses import replace

import polars as pl

from dilog.analysis.failures import bursts, causes, outages, outcomes, trouble
from dilog.analysis.failures.causes import BREAKDOWNS
from dilog.analysis.failures.causes.text import with_causes
from dilog.analysis.failures.checks import unmet_checks
from dilog.analysis.failures.failed_runs import Setbacks, setbacks
from dilog.analysis.failures.outages import pipeline_counts
from dilog.analysis.failures.outcomes import BY_RERUN, BY_RETRY, RETIRED, STILL_FAILING, Outcomes
from dilog.analysis.failures.targets import with_targets
from dilog.analysis.failures.windows import with_windows
from dilog.analysis.runs.totals import as_jobs
from dilog.history.base import HistoryBase
from dilog.model.errors import DilogError
from dilog.model.schema import JOB, SERIES, happened_at

__all__ = [
    "BREAKDOWNS",
    "BY_RERUN",
    "BY_RETRY",
    "RETIRED",
    "STILL_FAILING",
    "FailureQuestions",
    "is_of_the_past",
    "pipeline_counts",
    "pipelines_in_words",
]

_EACH = (
    *("failed_at", *SERIES, "run_id", "cause_id", "code", "cause", "error", "field", "outcome"),
    *("recovered_at", "recover_s", "recovered_run_id", "lost_s", "burst_id", "status"),
    *("job_status", "attempt", "was_retried", "started_at", "duration_s", "error_code"),
    *("error_message", "root_run_id", "environment", "application", "kind", "trigger", "is_debug"),
)
_OUTAGE = (
    *("outcome", "failed_runs", "first_failed_at", "last_failed_at", "recovered_at", "recover_s"),
    *("failed_step", "cause_id", "code", "cause", "error", "error_message", "burst_id", "run_id"),
    *("first_run_id", "failed_run_id", "recovered_run_id", "called_by", "environment"),
    *("application", "trigger"),
)


class FailureQuestions(HistoryBase):
    """What failed, why, and what became of it."""

    def failures(
        self,
        *,
        each: bool = False,
        by: str | None = None,
        cause: str | None = None,
        timezone: str | None = None,
    ) -> pl.DataFrame:
        """A row per cause, those that need attention first; with `each`, per failure, newest first.

        `by` gives a row per `job`, `step`, `item`, `code`, `field`, `hour`, `day` or `outcome`
        instead; hours and days are in `timezone`, by default the one for display. `cause` keeps
        the failures of one `cause_id`, and its start is enough. A cause's `first_at`, `is_new`,
        `trend` and `recent_failures` are of the whole history.
        """
        if each and by:
            raise DilogError("Ask for each failure or for a breakdown, not both.")
        faults = self._shown(self._faults(), pl.col("failed_at"))
        faults = outages.with_retired(faults, self._retired())
        if cause is not None:
            faults = faults.filter(cause_id=self._cause_id(cause))
        if each:
            return faults.select(_EACH).reverse()
        if by not in (None, "cause"):
            return causes.breakdown(faults, str(by), timezone or self.settings.display_timezone)
        standing = self._once(
            "causes", lambda: causes.standing(self._faults(), self.table, self.now)
        )
        return causes.causes(faults, standing)

    def outcomes(self) -> pl.DataFrame:
        """A row per job and item that failed: its last outage, and a `state`.

        That is failed, resolved, or retired for one that never recovered and is not expected to.
        """
        return outages.by_pipeline(self._outages()).select(
            *outcomes.PIPELINE,
            "state",
            *_OUTAGE[:6],
            "outages",
            "all_failed_runs",
            "median_recover_s",
            *_OUTAGE[6:],
        )

    def outages(self) -> pl.DataFrame:
        """A row per unbroken series of failed runs of a job and item, newest first."""
        return self._outages().select(*outcomes.PIPELINE, *_OUTAGE).reverse()

    def pipelines(self) -> pl.DataFrame:
        """One row: the active, failed and resolved pipelines, and the time to recover."""
        job_runs = replace(self.filters, status=()).apply(as_jobs(self.table), happened_at)
        return pipeline_counts(job_runs, self._outages())

    def bursts(self) -> pl.DataFrame:
        """A row per burst, newest first. It is shown whole if any of its failures matches."""
        members = self._faults().drop_nulls("burst_id")
        shown = self._shown(members, pl.col("failed_at"))
        return bursts.bursts(members.filter(pl.col("burst_id").is_in(shown["burst_id"].implode())))

    def trouble(self) -> pl.DataFrame:
        """Hidden trouble: retries, successes over failed steps, lost runs and runs far overdue."""
        found = self._once(
            "trouble",
            lambda: trouble.trouble(
                self._setbacks(), self._faults(), unmet_checks(self.table), self.now
            ),
        )
        return self._overlapping(
            found,
            pl.col("first_at"),
            pl.when(pl.col("trouble") != trouble.RUNNING_LONG).then("last_at"),
        )

    def _retired(self) -> pl.DataFrame:
        """The jobs that are no longer expected to run; with an `item`, only that."""
        return self.accepted().filter(kind=RETIRED).select(*JOB, "item")

    def _setbacks(self) -> Setbacks:
        return self._once("setbacks", lambda: setbacks(self._windowed(), self.now))

    def _windowed(self) -> pl.LazyFrame:
        return self._once("windowed", lambda: with_windows(with_targets(self.table)))

    def _outcomes(self) -> Outcomes:
        return self._once("outcomes", lambda: outcomes.outcomes(self._setbacks()))

    def _faults(self) -> pl.DataFrame:
        def find() -> pl.DataFrame:
            faults = with_causes(self._outcomes().faults)
            return bursts.with_bursts(faults, self._setbacks().outline)

        return self._once("faults", find)

    def _outages(self) -> pl.DataFrame:
        def find() -> pl.DataFrame:
            fault = ("system", "scope", "failed_run_id")
            why = self._faults().select(
                *fault[:2], "cause_id", "code", "cause", "error", "burst_id", failed_run_id="run_id"
            )
            spells = outages.outages(self._outcomes().failed_jobs)
            spells = outages.with_retired(spells, self._retired())
            return spells.join(why, on=fault, how="left", maintain_order="left")

        return self._overlapping(
            self._once("outages", find), pl.col("first_failed_at"), pl.col("recovered_at")
        )

    def _open_outages(self) -> pl.DataFrame:
        """With the `cause_ids` of all that failed in the last run of each."""
        causes_of = (
            self._faults()
            .filter(outcome=STILL_FAILING, was_retried=False)
            .group_by("system", "scope", run_id="root_run_id")
            .agg(cause_ids=pl.col("cause_id").unique())
        )
        return (
            self._outages()
            .filter(outcome=STILL_FAILING)
            .join(
                causes_of,
                on=["system", "scope", "run_id"],
                how="left",
                maintain_order="left",
            )
        )

    def _overlapping(self, rows: pl.DataFrame, start: pl.Expr, end: pl.Expr) -> pl.DataFrame:
        """The rows that match and whose time reaches into the chosen dates. No `end` means now."""
        if self.filters.since:
            rows = rows.filter((end >= self.filters.since).fill_null(True))
        if self.filters.until:
            rows = rows.filter(start < self.filters.until)
        return self._shown(rows)

    def _cause_id(self, start: str) -> str:
        ids = self._faults()["cause_id"].unique().sort()
        found = ids.filter(ids.str.starts_with(start.lower()))
        if found.is_empty() or not start:
            raise DilogError(f"No cause has the id {start!r}. `dilog failures` lists them.")
        if found.len() > 1:
            raise DilogError(f"More than one cause matches {start!r}: {', '.join(found.head(6))}.")
        return str(found.item())


def is_of_the_past(history: FailureQuestions) -> bool:
    """Whether the chosen period has ended, so that its failures tell nothing of the present."""
    return history.filters.until is not None and history.filters.until <= history.now


def pipelines_in_words(history: FailureQuestions) -> str:
    """How many pipelines ran, are failing and have recovered."""
    counts = history.pipelines().row(0, named=True)
    return outages.pipelines_in_words(counts, is_past=is_of_the_past(history))
