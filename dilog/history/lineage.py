"""What feeds what, and what is stale because of what."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import polars as pl

from dilog.analysis.completeness.loads import EMPTY
from dilog.analysis.findings.of_runs import undecided
from dilog.analysis.lineage import dependencies, graph, impact, lapses, loaders, step_runs, subjects
from dilog.analysis.lineage.graph import Graph
from dilog.analysis.lineage.impact import Record
from dilog.analysis.lineage.sentences import impact_sentence, why_stale
from dilog.analysis.lineage.standing import IN_DOUBT
from dilog.analysis.lineage.subjects import RUN, Subject
from dilog.analysis.runs.keys import among, job_key
from dilog.analysis.runs.ownership import owner_now, owner_of_job
from dilog.analysis.runs.search import Filters
from dilog.analysis.runs.totals import as_jobs
from dilog.analysis.timeliness.breaches import declared_needs
from dilog.analysis.timeliness.freshness import with_stale
from dilog.history.completeness import CompletenessQuestions
from dilog.history.decisions import RETIRED
from dilog.history.health import HealthQuestions
from dilog.model.errors import UnknownNameError
from dilog.model.schema import JOB, SERIES
from dilog.model.status import is_finished
from dilog.settings.expectations import thresholds

_OF_A_TREE = (
    *(*SERIES, "scope", "run_id", "shared_id", "root_run_id", "parent_run_id", "depth"),
    *("status", "steps_failed", "kind", "source", "target"),
)


@dataclass(frozen=True)
class Impact:
    """The rows of `History.impact`, and what they come to."""

    sentence: str
    rows: pl.DataFrame


class LineageQuestions(HealthQuestions, CompletenessQuestions):
    """What feeds what, and what is stale because of what."""

    def impact(self, what: str) -> pl.DataFrame:
        """A row per table, job and exposure downstream of a run, step, job or table, nearest first.

        Each has its `kind`, `name`, `hops` and `state`, whether it `is_stale`, and whether it
        `ran_on_stale_input`. `job:NAME`, `table:NAME` and `run:ID` say which is meant. The filters
        `system` and `workspace` choose among namesakes, and `owner` chooses rows.
        """
        return impact_of(self, what).rows

    def lineage(self, what: str) -> pl.DataFrame:
        """What feeds a job or table and what it feeds: the columns of `impact`, and `direction`."""
        subject = self._meant_by(what)
        if subject is None:
            raise subjects.unknown(self._graph(), self._all_jobs(), what, "job or table")
        below = impact.downstream(self._graph(), subject)
        causes = self._graph().reach([*subject.nodes, *below], upwards=True)
        return self._with_owners(impact.around(self._record_of(causes, causes), subject, causes))

    def freshness(self) -> pl.DataFrame:
        """A row per target table: its last load, when the next is or was due. Stale ones first.

        A table that was loaded on time from stale input is stale too, as in `impact`.
        """
        tables = self._loaded()
        if self._is_connected():
            stale = self._stale().filter(kind=graph.TABLE)
            tables = with_stale(
                tables, stale.select("stale_since", "is_origin", dataset="name", why=why_stale)
            )
        tables = tables.with_columns(target="table", owner=owner_now(self._owners(), SERIES))
        return self._shown(tables).drop("target")

    def _stale(self) -> pl.DataFrame:
        """The rows of `impact` for all that is stale now."""
        return self._once("stale", lambda: impact.all_stale(self._record()))

    def _broken_limits(self) -> pl.DataFrame:
        """A job depends on those that it `needs`, and on those that write what it reads."""
        declared = super()._broken_limits()
        if not self._is_connected():
            return declared
        return pl.concat([declared, self._unmet().select(declared.columns)], how="vertical_relaxed")

    def _upstream_jobs(self) -> pl.DataFrame:
        """A row per job and job that feeds it directly, or that it `needs`."""

        def find() -> pl.DataFrame:
            pairs = pl.concat([graph.upstream_jobs(self._graph()), self._needs()])
            return pairs.unique().sort(pl.all())

        return self._once("upstream jobs", find)

    def _graph(self) -> Graph:
        def build() -> Graph:
            edges, series = self._edges(), self._job_series()
            if (items := self._load_items()).height:
                uses = loaders.with_load_items(self._uses().filter("is_current"), items)
                edges = uses.select(edges.columns).unique()
            if (needs := self._needs()).height:
                edges = pl.concat([edges, graph.declared_edges(needs, series)], how="diagonal")
            return graph.graph(edges, series)

        return self._once("graph", build)

    def _load_items(self) -> pl.DataFrame:
        return self._once("load items", lambda: loaders.load_items(self._uses()))

    def _item(self) -> pl.Expr:
        """The item by which the graph knows a row of the run table."""
        return self._once("item", lambda: loaders.item_of_runs(self._telling(), self._load_items()))

    def _facts_of(self, jobs: pl.Series) -> pl.DataFrame:
        table = self.table.filter(among(pl.col("job"), jobs))
        return step_runs.run_facts(table.with_columns(self._item()))

    def _is_connected(self) -> bool:
        """Whether anything reads a table that has a writer or a check."""
        nodes, links = self._graph().nodes, self._graph().links
        read = links.filter(nodes["kind"].gather(links["a"]) == graph.TABLE)
        is_dbt = (nodes["system"].gather(read["b"]) == "dbt").any()
        return bool(is_dbt or read["a"].is_in(links["b"].implode()).any())

    def _job_series(self) -> pl.DataFrame:
        has_needs = any("needs" in entry for entry in self.settings.checked.get("expect", []))
        return self._once(
            "job series", lambda: graph.job_series(self.table, only_called=not has_needs)
        )

    def _all_jobs(self) -> pl.DataFrame:
        def find() -> pl.DataFrame:
            series = graph.job_series(self.table, only_called=False)
            return series.select(*JOB[:2], "environment", job="name")

        return self._once("all jobs", find)

    def _needs(self) -> pl.DataFrame:
        jobs = self._job_series().select(*JOB[:2], "environment", job="name").unique(JOB)
        return declared_needs(jobs.hstack(self._expectations().of_jobs(jobs).select("needs")))

    def _meant_by(self, what: str) -> Subject | None:
        own = self.filters
        place = Filters(system=own.system, workspace=own.workspace, environment=own.environment)
        return subjects.subject(self._graph(), self._all_jobs(), self._uses(), what, place)

    def _record(self) -> Record:
        """Of every step."""
        jobs = self._graph().steps["job"].unique()
        return self._once("record", lambda: self._recorded(self._facts_of(jobs), self, self))

    def _record_of(self, causes: Iterable[int], nodes: Iterable[int]) -> Record:
        """The runs of these nodes and of their writers, and the lapses of the `causes`."""
        if "record" in self._memory.results:
            return self._record()
        known = self._graph()

        def jobs_of(nodes: Iterable[int]) -> pl.Series:
            workers = known.of(nodes)["worker"].drop_nulls()
            return known.steps.filter(among(pl.col("worker"), workers))["job"].unique()

        nodes, causes = list(nodes), list(causes)
        written = known.links.filter(pl.col("a").is_in(causes))["b"]
        writers = known.links.filter(pl.col("b").is_in([*nodes, *written]))["a"]
        readers = known.links.filter(pl.col("a").is_in(causes))["b"]
        checks = known.steps.filter(among(pl.col("node"), readers), system="dbt", writes=False)
        suspects, wanted = jobs_of(causes), jobs_of([*causes, *nodes, *writers, *checks["node"]])
        # A job is overdue only if its source has been heard from since.
        heard = self.table.group_by(JOB[:2]).agg(pl.col("last_seen_at").max()).collect()
        timed = self._only_jobs(suspects, among(pl.col("last_seen_at"), heard["last_seen_at"]))
        with ThreadPoolExecutor(1) as pool:
            pool.submit(timed._timeliness)
            facts = self._facts_of(wanted)
        steps = known.steps.filter(among(pl.col("top"), facts.filter("has_no_rows")["top"]))
        counted = steps.filter(among(pl.col("job"), suspects))["job"].unique()
        return self._recorded(facts, timed, self._only_jobs(counted) if counted.len() else None)

    def _only_jobs(self, names: pl.Series, *or_else: pl.Expr) -> Self:
        """A history of only these top-level jobs, which is quicker to analyse."""
        view = self._fresh().with_filters(Filters())
        is_kept = pl.any_horizontal(among(pl.col("job"), names), *or_else)
        view._quicker_table = self.table.filter(is_kept)
        return view

    def _recorded(self, facts: pl.DataFrame, timed: Self, counted: Self | None) -> Record:
        """The histories say which jobs were late, and which loads were empty."""
        known, analysis = self._graph(), timed._timeliness()
        empty = counted._short_loads().filter(verdict=EMPTY) if counted else pl.DataFrame()
        runs = step_runs.step_runs(known, facts, empty)
        now = step_runs.milliseconds(self.now)
        found = lapses.lapses(known, runs, lapses.late_turns(analysis), now)
        has_ages, behind = self._expectations().has_tables, lapses.left_behind(known, runs)
        if has_ages or behind.len():
            view = (timed if has_ages else timed._only_jobs(behind)).with_filters(Filters())
            # Only the whole history says which names are one table.
            view._once("uses", self._uses)
            view._once("timeliness", timed._timeliness)
            found = pl.concat([found, lapses.of_tables(known, view._loaded())])
        gone = self._accepted_as("missing items", RETIRED).with_columns(kind=pl.lit(RETIRED))
        kept = undecided(known.steps, gone)["node"]
        retired = known.steps["node"].filter(~known.steps["node"].is_in(kept.implode()))
        recent = thresholds(self.settings).recent
        found = lapses.written_over(known, runs, found, analysis, recent)
        present = lapses.present(known, found, analysis, retired, recent)
        quiet = analysis.roster.jobs.filter(pl.col("is_quiet") | pl.col("is_ended"))
        return Record(known, runs, found, present, quiet.select(job_key)["key"])

    def _unmet(self) -> pl.DataFrame:
        """The dependencies that were not met, of those that nobody has declared."""

        def find() -> pl.DataFrame:
            recent = thresholds(self.settings).recent
            found = dependencies.unmet(self._record(), self._timeliness(), recent)
            declared = self._needs().select(*JOB, needs="upstream_job")
            return found.join(declared, on=declared.columns, how="anti", nulls_equal=True)

        return self._once("unmet", find)

    def _with_owners(self, rows: pl.DataFrame) -> pl.DataFrame:
        callers = self._graph().jobs.filter(among(pl.col("job"), rows["job"]))["called_by"]
        jobs = pl.concat([rows["job"], callers]).unique()
        present = (self if "owners" in self._memory.results else self._only_jobs(jobs))._owners()
        of_its_steps = pl.when(pl.col("step").is_null()).then(owner_of_job(present))
        known = pl.coalesce(owner_now(present, SERIES), of_its_steps)
        owner = pl.when(pl.col("job").is_not_null()).then(known)
        return (
            Filters(owner=self.filters.owner).apply(rows.lazy().with_columns(owner=owner)).collect()
        )


def impact_of(history: LineageQuestions, what: str) -> Impact:
    """The answer of `History.impact`, with its sentence."""
    kind, name = subjects.split_kind(what)
    if subject := None if kind == RUN else history._meant_by(what):
        name, rows = subject.name, _of_subject(history, subject)
        has_failed = not rows["is_stale"].any() and _has_failed(history, subject)
    elif kind in (None, RUN) and (tree := _tree(history, name)).height:
        name = "/".join(filter(None, tree.select("job", "step").row(0)))
        rows, has_failed = _of_run(history, tree), impact.has_failed(tree)
    else:
        raise subjects.unknown(history._graph(), history._all_jobs(), what, "job, table or run")
    return Impact(impact_sentence(name, rows, has_failed=has_failed), history._with_owners(rows))


def has_lineage(history: LineageQuestions, job: Mapping[str, str | None]) -> bool:
    """Whether anything is known of what a job reads or writes."""
    is_it = (pl.col(name).eq_missing(job[name]) for name in JOB)
    return history._graph().jobs.filter(is_it).height > 0


def choices(history: LineageQuestions) -> dict[str, str]:
    """Every table and job of the graph, with its label. The first is worth a look."""
    known = history._graph()
    troubled = history._record().present.filter(until=step_runs.NEVER)["seed"]
    return subjects.choices(known, troubled)


def _tree(history: LineageQuestions, run_id: str) -> pl.DataFrame:
    """A run and its steps, in the few columns that are needed; empty if there is none."""
    narrow = history._fresh()
    narrow._quicker_table = history.table.select(_OF_A_TREE)
    try:
        return narrow._tree(run_id).with_columns(history._item())
    except UnknownNameError:
        return pl.DataFrame()


def _has_failed(history: LineageQuestions, subject: Subject) -> bool:
    """Whether it is a job whose last run failed."""
    if subject.job is None:
        return False
    runs = as_jobs(history.table).filter(job_key == subject.job, ~pl.col("is_debug"), is_finished)
    return impact.has_failed(runs.select("status", "steps_failed").last().collect())


def _of_subject(history: LineageQuestions, subject: Subject) -> pl.DataFrame:
    reach = impact.downstream(history._graph(), subject)
    causes = history._graph().reach(subject.nodes, upwards=True)
    return impact.of_subject(history._record_of(causes, reach), subject, causes, reach)


def _of_run(history: LineageQuestions, tree: pl.DataFrame) -> pl.DataFrame:
    """A job's last run may have gone well, and yet have passed on stale input."""
    known = history._graph()
    steps = known.steps.filter(top=tree.select(job_key).item(0, 0))["node"]
    has_checks = tree["kind"].is_in(["test", "source"]).any()
    checked = [table for step in steps for table in known.up[step]] if has_checks else []
    record = history._record_of(steps, known.reach([*steps, *checked]))
    rows, latest = impact.of_run(record, tree), impact.last_writers(record, tree)
    if rows["is_stale"].any() or (rows["state"] == IN_DOUBT).any() or not latest:
        return rows
    present = _of_subject(history, Subject("", latest, []))
    return present if present["is_stale"].any() else rows
