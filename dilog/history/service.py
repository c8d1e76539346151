"""What was promised, and how often it was kept."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from dilog.analysis.runs.keys import key_of
from dilog.analysis.runs.ownership import owner_now
from dilog.analysis.service import causes, levels, tables, turns
from dilog.analysis.timeliness import freshness
from dilog.analysis.timeliness.cadence import WINDOW
from dilog.analysis.timeliness.cadence.clocks import instant
from dilog.analysis.timeliness.roster import ABOUT, SOURCE
from dilog.history.lineage import LineageQuestions
from dilog.history.lookups import extent
from dilog.model.schema import JOB, TIME, Schema, complete

_TEXTS = (*ABOUT, "table")
_PROMISES: Schema = {
    **dict.fromkeys((*_TEXTS, "target", "note"), pl.String()),
    "target_rate": pl.Float64(),
}
_TURNS: Schema = {
    **dict.fromkeys((*_TEXTS, "breach", "cause", "why", "detail", "needs", "run_id"), pl.String()),
    **dict.fromkeys(("is_latest", "is_open"), pl.Boolean()),
    "turn": pl.Int64(),
    "at": TIME,
}
_WINDOW, _HINDSIGHT = timedelta(seconds=WINDOW), timedelta(days=7)
# A table is the same whichever job wrote it last.
_key = key_of(*SOURCE, "table", pl.when(pl.col("table").is_null()).then("job"))
_at = pl.col("at")


@dataclass(frozen=True)
class _Service:
    promises: pl.DataFrame
    turns: pl.DataFrame


class ServiceQuestions(LineageQuestions):
    """Service levels, and each breach with its cause."""

    def sla(self) -> pl.DataFrame:
        """A row per job or table with a promise in `[[expect]]`, the worst first.

        `attainment` is the share of its `turns` that were kept, and null if there were none.
        `breaches` counts the others. Without `since`, the period is the last 100 days.
        """
        found = levels.levels(self._service().promises, self._turns())
        owner = owner_now(self._owners(), JOB) if found.height else pl.lit(None, pl.String)
        return self._shown(found).with_columns(owner=owner)

    def breaches(self) -> pl.DataFrame:
        """Each time that a promise or dependency was not kept, newest first, with its `cause`.

        `why` has the error or the figures, and `run_id` the run to blame.
        """
        found = self._turns().drop_nulls("breach").sort(_at, descending=True, maintain_order=True)
        return self._shown(found).select(
            _at.alias("broken_at"),
            *("breach", *JOB, "table", "cause", "why", "detail", "is_latest"),
            pl.col("is_open").fill_null(False),
            *("needs", "run_id", *ABOUT[3:]),
        )

    def _turns(self) -> pl.DataFrame:
        """Those of the period, oldest first. Each 100 days take an analysis."""
        since, until = self.filters.since, self.filters.until
        since = since or min(until or self.now, self.now) - _WINDOW
        found, end = [self._service().turns], self.now - _WINDOW
        while end > since and self._service().promises.height and end > self._first_at():
            if not until or until > end + _HINDSIGHT - _WINDOW:
                found.append(self._turns_up_to(end))
            end += _HINDSIGHT - _WINDOW
        rows = pl.concat(found).filter(_at >= since, _at < until if until else True)
        return rows.sort("at", "job", "table", *SOURCE, "breach", "needs")

    def _first_at(self) -> datetime:
        return extent(self).first_at or self.now

    def _turns_up_to(self, end: datetime) -> pl.DataFrame:
        def find() -> pl.DataFrame:
            rows = self.at(end + _HINDSIGHT)._service().turns.filter(_at <= end)
            return rows.with_columns(is_latest=False, is_open=False)

        return self._once(("turns", end, self._zone_of_words), find)

    def _service(self) -> _Service:
        def analyse() -> _Service:
            if not self.settings.checked.get("expect") and not self._is_connected():
                return _Service(_stacked([], _PROMISES), _stacked([], _TURNS))
            has_tables = self._expectations().has_tables
            parts = [self._of_jobs(), *([self._of_tables()] if has_tables else [])]
            unseen = self._unseen().with_columns(note=pl.lit("No log mentions it: check the name."))
            rows = _stacked([part.turns.with_columns(instant(_at)) for part in parts], _TURNS)
            return _Service(
                _stacked([*(part.promises for part in parts), unseen], _PROMISES),
                causes.with_errors(rows, self.table),
            )

        return self._once(("service", self._zone_of_words), analyse)

    def _of_jobs(self) -> _Service:
        analysis, zone = self._timeliness(), self._zone_of_words
        jobs = analysis.roster.jobs
        rows = turns.turns(analysis, self._broken_limits(), zone)
        rows = causes.with_job_causes(rows, analysis, self._upstream_jobs)
        rows = rows.join(jobs.select("id", *ABOUT), on="id")
        return _Service(levels.promises_of_jobs(jobs), rows)

    def _of_tables(self) -> _Service:
        analysis, same = self._timeliness(), (*SOURCE, "table")
        heard = analysis.roster.jobs.select(*JOB, "known_until")
        promised = self._loaded().drop_nulls("max_age_s")
        written = freshness.writes(self._telling(), self._uses())
        promised = (
            promised.with_columns(self._expectations().targets_of_tables(promised))
            .join(written.select(*same, "key").unique(same), on=same, nulls_equal=True)
            .join(heard, on=JOB, how="left", nulls_equal=True)
            .with_columns(
                pl.col("known_until").fill_null(analysis.now),
                max_age=pl.col("max_age_s").cast(pl.Int64),
            )
        )
        writes = written.select(
            *("key", "run_id", "t"),
            loaded=pl.col("loaded_at").dt.epoch("s"),
            failed=pl.col("failed_at").dt.epoch("s"),
        )
        rows = tables.table_turns(
            promised.select("key", "max_age", "known_until"),
            writes.join(promised, on="key", how="semi"),
            analysis.now,
            zone=self.settings.display_timezone,
            told_in=self._zone_of_words,
        )
        rows = rows.join(promised.select("key", *_TEXTS), on="key")
        return _Service(levels.promises_of_tables(promised), rows)

    def _unseen(self) -> pl.DataFrame:
        """The promises of names that no log mentions."""
        declared = self._expectations()
        jobs = declared.unmatched("job", self._timeliness().roster.jobs)
        jobs = jobs.hstack(declared.of_jobs(jobs)).with_columns(
            application=None, verdict=pl.lit(""), is_stated=False, is_scheduled=True, is_quiet=False
        )
        found = [levels.promises_of_jobs(jobs)]
        if declared.has_tables:
            names = declared.unmatched("table", self._loaded())
            names = names.with_columns(
                declared.of_tables(names),
                declared.targets_of_tables(names),
                job=None,
                application=None,
            )
            found.append(levels.promises_of_tables(names))
        return _stacked(found, _PROMISES)


def _stacked(frames: list[pl.DataFrame], schema: Schema) -> pl.DataFrame:
    whole = [complete(frame.lazy(), schema) for frame in frames]
    return pl.concat([pl.LazyFrame(schema=schema), *whole]).with_columns(_key).collect()
