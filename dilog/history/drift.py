"""What is getting slower."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from dilog.analysis.drift import comparison, one_run, ranking, sentences, together
from dilog.analysis.drift.where import Subject
from dilog.analysis.runs.keys import among, job_key
from dilog.analysis.runs.search import find_run
from dilog.analysis.runs.totals import runs_of_job
from dilog.history.base import HistoryBase
from dilog.model.errors import DilogError
from dilog.model.schema import JOB, MAPS, SERIES, TIME, happened_at
from dilog.model.status import is_succeeded
from dilog.settings.expectations import min_change_pct
from dilog.wording.display import workspace_text

__all__ = ["DriftQuestions", "sentences"]

Series = str | Mapping[str, Any]
"""A job's name, or a row of `drift()`, or as much of one as tells it apart."""

_is_slowdown = pl.col("is_lead") & pl.col("verdict").is_in(["slower", "slow_lately"])


class DriftQuestions(HistoryBase):
    """What is getting slower, since when and where; and why one run took as long as it did."""

    def drift(self, timezone: str | None = None) -> pl.DataFrame:
        """A verdict for each job, step and item, the most time lost first.

        `verdict` is `slow_lately`, `slower`, `more_data`, `faster`, `stable` or `too_few_runs`.
        The whole history is fitted, so no filter changes a verdict. Sentences give their dates in
        `timezone`, by default that of the settings.
        """
        zone = timezone or self.settings.display_timezone
        return self._shown(
            self._once(("drift in", zone), lambda: ranking.in_words(self._verdicts(), zone))
        )

    def slowdowns(self) -> pl.DataFrame:
        """The rows of `drift()` that are slower or slow lately, each at its outermost step."""
        slower = self._shown(self._verdicts().filter(_is_slowdown))
        return ranking.in_words(slower, self.settings.display_timezone)

    def _slowed_among(self, jobs: pl.DataFrame) -> pl.DataFrame:
        """Those of these jobs that are in `slowdowns()`. Only they are fitted, which is quick."""
        theirs = self.table.filter(among(job_key, jobs.select(job_key).to_series()))
        return self._shown(self._fitted(theirs).verdicts.filter(_is_slowdown)).select(JOB)

    def slowed_together(self) -> pl.DataFrame:
        """The times at which more jobs slowed at once than chance explains."""
        shown = self._shown(self._verdicts())["episode"].drop_nulls()
        return together.episodes(self._verdicts().filter(pl.col("episode").is_in(shown.implode())))

    def drift_runs(self, series: Series) -> pl.DataFrame:
        """The comparable runs of a job or of a row of `drift()`, with what was expected of each."""
        return self._subject(series).runs

    def drift_split(self, series: Series) -> pl.DataFrame:
        """The added time of a job or of a row of `drift()`, by step and phase."""
        return self._subject(series).split()

    def drift_changes(self, series: Series) -> pl.DataFrame:
        """The parameters, attributes and settings that changed when the duration did."""
        return self._subject(series).changes()

    def explain(self, run_id: str, timezone: str | None = None) -> pl.DataFrame:
        """A run, then its steps: what earlier runs led one to expect, and what was `unusual`.

        The first row has a `sentence`, and if the job had slowed by then, a `before_run_id` from
        before that. `on_chain` marks the steps that set the run's length.
        """
        tree, zone = self._tree(run_id), self.settings.display_timezone
        head = tree.with_columns(at=happened_at).row(0, named=True)
        own = self.table.filter(_is_like(head, SERIES), happened_at <= pl.lit(head["at"], TIME))
        so_far = own.drop(MAPS).collect()
        verdicts = self._fitted(so_far.lazy()).verdicts
        slowdown = one_run.slowdown_at(so_far, verdicts, timezone or zone)
        return one_run.explained(tree, self.table, zone, min_change_pct(self.settings), slowdown)

    def compare(self, run_id: str, other: str = "previous") -> pl.DataFrame:
        """A run beside another, step by step; by default beside the last success before it.

        `differences` has the settings that differ, those that rarely change first, and not those
        that differ in every run. The first row sums them up in a `sentence`. Of several runs with
        the id `other`, the one of the same job is meant.
        """
        tree = self._tree(run_id)
        head, others = tree.row(0, named=True), self._others(tree)
        if other == "previous":
            named = others.filter(is_succeeded, "is_earlier", ~pl.col("is_partial")).head(1)
            if named.is_empty():
                raise DilogError(
                    f"No run of this job succeeded before {run_id!r}. Name another run."
                )
        else:
            named = others.filter(run_id=str(other))
        runs = self.table
        if named.height == 1:
            scope, other = named.select("scope", "run_id").row(0)
            runs = runs.filter(system=head["system"], scope=scope)
        distance = (pl.col("started_at") - pl.lit(tree.select(happened_at)[0, 0], TIME)).abs()
        roots = others.bottom_k(comparison.NEARBY_RUNS, by=distance)["root_run_id"]
        is_near = pl.col("root_run_id").is_in([*roots, head["root_run_id"]])
        nearby = self.table.filter(_is_like(head, JOB), is_near).collect()
        return comparison.compared(tree, find_run(runs, other), nearby)

    def other_runs(self, run_id: str) -> pl.DataFrame:
        """The other runs of the same job, step and item, newest first, with `is_earlier`.

        Those of a called job are all its runs, whoever called it.
        """
        return self._others(self._tree(run_id))

    def _others(self, tree: pl.DataFrame) -> pl.DataFrame:
        run = tree.with_columns(at=happened_at).row(0, named=True)
        alike = self.table.filter(_is_like(run, SERIES))
        if run["is_job"] and (job := run["name" if run["depth"] else "job"]):
            alike = runs_of_job(self.table, run["system"], run["workspace"], job)
        is_itself = _is_like(run, ("scope", "run_id"))
        return (
            alike.filter(_is_like(run, ("item",)), ~is_itself, ~pl.col("is_debug"))
            .select(
                *("system", "scope", "run_id", "root_run_id", "status", "duration_s", "is_partial"),
                started_at=happened_at,
                is_earlier=happened_at < pl.lit(run["at"], TIME),
            )
            .sort("started_at", "run_id", descending=True, nulls_last=True)
            .collect()
        )

    def _fitted(self, table: pl.LazyFrame) -> ranking.Drift:
        zone, least = self.settings.display_timezone, min_change_pct(self.settings)
        return ranking.analyse(table, zone, least, self._accepted_as("slower", "more data"))

    def _verdicts(self) -> pl.DataFrame:
        return self._once("drift", lambda: self._fitted(self.table).verdicts)

    def _subject(self, series: Series) -> Subject:
        """The detail comes from fitting one job again, which saves keeping a fit of every run."""
        verdict = self._verdict_of(series)
        key = tuple(verdict[name] for name in SERIES)
        latest: dict[Any, Subject] = self._once("drift subject", dict)
        subject = latest.get(key)
        if subject is None:
            family = self.table.filter(_is_like(verdict, JOB)).collect()
            subject = Subject(verdict, family, self._fitted(family.lazy()))
            latest.clear()
            latest[key] = subject
        return subject

    def _verdict_of(self, series: Series) -> dict[str, Any]:
        wanted = {"step": None, **({"job": series} if isinstance(series, str) else series)}
        named = tuple(name for name in SERIES if name in wanted)
        found = self._verdicts().filter(_is_like(wanted, named))
        if found.height > 1:
            found = self._shown(found)
        if found.is_empty():
            name = "/".join(str(wanted[n]) for n in ("job", "step", "item") if wanted.get(n))
            raise DilogError(f"No job or step is called {name!r}. drift() lists them.")
        if found.height > 1:
            parts = ("system", workspace_text(pl.col("workspace")), "item")
            places = found.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).head(6)
            raise DilogError(
                f"{found['job'][0]!r} has several series: {', '.join(places.to_series())}. "
                "Filter by workspace or item, or give a row of drift()."
            )
        return found.row(0, named=True)


def _is_like(row: Mapping[str, Any], columns: tuple[str, ...]) -> pl.Expr:
    return pl.all_horizontal(pl.col(name).eq_missing(row[name]) for name in columns)
