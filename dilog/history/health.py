"""What is late."""

from concurrent.futures import ThreadPoolExecutor

import polars as pl

from dilog.analysis.runs.keys import job_key
from dilog.analysis.timeliness import Timeliness, breaches, freshness, timeliness
from dilog.analysis.timeliness.expected import LATE, MISSED, OVERDUE
from dilog.history.datasets import DatasetQuestions
from dilog.history.decisions import RETIRED
from dilog.settings.expectations import thresholds


class HealthQuestions(DatasetQuestions):
    """What is late."""

    def timeliness(self, timezone: str | None = None) -> pl.DataFrame:
        """A row per job, the worst first: its schedule, `verdict`, and next expected run.

        `since` and `until` choose which expected runs are counted, and change no verdict. A learnt
        schedule is worded in `timezone`, by default the one for display.
        """
        rows = self._shown(self._timeliness().by_job(self.filters.since, self.filters.until))
        if timezone is None or timezone == self.settings.display_timezone:
            return rows
        words = self._once(
            ("schedules", timezone),
            lambda: self._timeliness_in(timezone).by_job().select(job_key, "schedule"),
        )
        return rows.with_columns(
            schedule=job_key.replace_strict(*words, default=pl.col("schedule"))
        )

    def expected_runs(self, *, odd: bool = False) -> pl.DataFrame:
        """A row per time that a job was due, newest first; with `odd`, the late and missed."""
        outcomes = [LATE, MISSED, OVERDUE] if odd else None
        return self.filters.apply(self._timeliness().by_due(outcomes), pl.col("due_at")).collect()

    def _broken_limits(self) -> pl.DataFrame:
        """Each time that a declared deadline, duration, row count or dependency was not kept."""
        analysis, zone = self._timeliness(), self._zone_of_words
        facts = (analysis.roster, analysis.expected, analysis.deadlines, analysis.now, zone)
        return self._once(("broken limits", zone), lambda: breaches.broken_limits(*facts))

    def _loaded(self) -> pl.DataFrame:
        """Every table, judged by its own loads alone."""

        def judge() -> pl.DataFrame:
            with ThreadPoolExecutor(1) as pool:  # learning schedules leaves a core idle at times
                listing = pool.submit(lambda: freshness.writes(self._telling(), self._uses()))
                analysis, written = self._timeliness(), listing.result()
            tables = freshness.last_loads(written, self.now)
            tables = tables.with_columns(self._expectations().of_tables(tables))
            return freshness.freshness(tables, written, analysis)

        return self._once("freshness", judge)

    def activity(self) -> pl.DataFrame:
        """A row per workspace: when it was last heard from, and whether it `is_quiet`."""
        return self._shown(self._timeliness().by_source())

    def _timeliness(self) -> Timeliness:
        return self._once("timeliness", lambda: self._timeliness_in(self.settings.display_timezone))

    def _timeliness_in(self, zone: str) -> Timeliness:
        declare, limits = self._expectations().of_jobs, thresholds(self.settings)
        retired = self.accepted().filter(pl.col("item").is_null(), kind=RETIRED)
        return timeliness(self.table, self.now, declare, retired, limits, zone)
