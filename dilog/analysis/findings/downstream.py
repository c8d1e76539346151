"""What a finding has left stale, and which other jobs' findings follow from it."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import polars as pl

from dilog.analysis.findings.finding import Finding, Job, Row
from dilog.analysis.findings.situation import Situation, job_of
from dilog.analysis.findings.thresholds import INFO
from dilog.analysis.lineage import step_runs as lapse
from dilog.analysis.lineage.graph import STEP, TABLE
from dilog.analysis.lineage.impact import Record
from dilog.analysis.lineage.sentences import stale_clause
from dilog.analysis.lineage.staleness import done_before
from dilog.analysis.lineage.step_runs import NEVER, milliseconds
from dilog.analysis.timeliness.verdicts import RETIRED, STOPPED
from dilog.model.datasets import EXPOSURE
from dilog.model.schema import JOB, SERIES

_FAILURES = (lapse.FAILED, lapse.CANCELLED, lapse.SKIPPED)
_CAUSES = {
    **dict.fromkeys(("failing", "hidden failure", "cancelled"), _FAILURES),
    **dict.fromkeys(("overdue", "running long", "no final record"), (lapse.LATE,)),
    "stale table": (lapse.LATE, lapse.LEFT_OUT),
    "missing items": (lapse.LEFT_OUT,),
    "empty load": (lapse.EMPTY,),
    "stale source": (lapse.STALE_SOURCE,),
}
_WAITS, _VOLUMES = ("overdue", "deadline", "at risk", "stale table"), ("empty load", "low volume")


@dataclass(frozen=True, eq=False)
class Effect:
    """From the `seeds`, trouble has `reached` these nodes `since` a time in milliseconds."""

    seeds: set[int]
    reached: set[int]
    since: int


class Downstream:
    """From the record of all steps, and the dependencies that were `unmet`."""

    def __init__(self, record: Record, unmet: pl.DataFrame, now: Situation) -> None:
        self._graph, self._runs, self._now = record.graph, record.runs, now
        lasting = record.present.filter(until=NEVER)
        self._done = done_before(record.runs, lasting)
        self._lapses = defaultdict(list)
        for row in lasting.join(record.graph.jobs, on="node").to_dicts():
            self._lapses[job_of(row)].append(row)
        self._readers = defaultdict(set)
        for row in unmet.filter("is_latest").to_dicts():
            self._readers[job_of(row)].add(row["node"])
        self._do_not_wait = set(unmet.filter(~pl.col("is_slight")).select(JOB).unique().rows())
        self._waiting: dict[Effect, set[int]] = {}
        self._names = record.graph.nodes["name"].to_list()

    def told(self, finding: Finding) -> Finding:
        """With what is stale, also in a clause, if anything reads what it should have written."""
        graph, parts = self._graph, [p for p in finding.whole() if not p.is_over]
        effects = [effect for part in parts if (effect := self._staleness(part))]
        reached = set().union(*(effect.reached for effect in effects))
        is_further = any(
            graph.kinds[node] != STEP and not reached.isdisjoint(graph.down[node])
            for node in reached
        )
        if not (is_further or finding.kind == "dependency"):
            return finding
        tables, exposures = (
            [self._names[node] for node in reached if graph.kinds[node] == kind]
            for kind in (TABLE, EXPOSURE)
        )
        clause = stale_clause(tables, exposures)
        return replace(
            finding,
            sentence=f"{finding.sentence} {clause}." if clause else finding.sentence,
            left_stale=self._fed_by(reached) if finding.severity != INFO else (),
        )

    def _fed_by(self, reached: set[int]) -> tuple[Row, ...]:
        """The series that read any of these nodes and are among them, unless they have ended."""
        graph = self._graph
        fed = {node for node in reached if not reached.isdisjoint(graph.up[node])}
        return tuple(
            self._series[node]
            | {"tables": [self._names[n] for n in graph.down[node] if graph.kinds[n] == TABLE]}
            for node in graph.in_order(sorted(fed), reached)
            if node in fed
            and node in self._series
            and self._now.job(self._series[node]).get("verdict") not in (RETIRED, STOPPED)
        )

    def explained(self, findings: list[Finding]) -> dict[int, list[int]]:
        """By their places in the list: the findings that each takes in. A failure is never one."""
        follows = {*_WAITS, *_VOLUMES, "dependency"}
        left = {
            place: finding.whole()
            for place, finding in enumerate(findings)
            if all(part.kind in follows and part.job for part in finding.whole())
        }
        about = defaultdict(list)
        for place, parts in left.items():
            for node in self._steps_of(parts[0]):
                about[node].append(place)
        leads = [
            (effect.since, finding.rank, place, part, effect)
            for place, finding in enumerate(findings if left else [])
            for part in finding.whole()
            if finding.severity != INFO and not part.is_over and (effect := self._effect(part))
        ]
        taken: dict[int, list[int]] = defaultdict(list)
        gone: set[int] = set()
        for _, _, place, part, effect in sorted(leads, key=lambda lead: lead[:3]):
            if place in gone:
                continue
            near = {other for node in effect.reached for other in about.get(node, ())}
            for other in sorted(near - gone - taken.keys() - {place}):
                is_other = left[other][0].top_job != part.top_job
                if is_other and all(self._follows(each, part, effect) for each in left[other]):
                    taken[place].append(other)
                    gone.add(other)
        return taken

    def _staleness(self, part: Finding) -> Effect | None:
        job = job_of(vars(part))
        rows = [row for row in self._lapses[job] if row["cause"] in _CAUSES.get(part.kind, ())]
        if part.kind == "dependency" and self._readers[job]:
            return self._from(self._readers[job], _time(part.since))
        if not rows:
            return None
        spared = set().union(*(self._done.get(row["root"], ()) for row in rows))
        since = min(row["since"] for row in rows)
        return self._from({row["seed"] for row in rows}, since, spared)

    def _effect(self, part: Finding) -> Effect | None:
        if part.kind == "low volume":
            return self._from(self._steps_of(part), _time(part.since))
        return self._staleness(part)

    def _from(self, seeds: set[int], since: int, spared: set[int] | None = None) -> Effect:
        return Effect(seeds, set(self._graph.reach(seeds, without=spared or ())), since)

    def _follows(self, part: Finding, cause: Finding, effect: Effect) -> bool:
        """Whether the one came after the other, and is what would come of it."""
        job, since = job_of(vars(part)), effect.since // 1000 * 1000
        up = self._graph.up
        if not (steps := self._steps_of(part) & effect.reached):
            return False
        if part.kind == "dependency":
            writers = {w for step in steps for table in up[step] for w in up[table]}
            is_needed = any(self._names[node] == part.needs for node in writers & effect.reached)
            return is_needed and cause.kind not in _VOLUMES and _time(part.since) >= since
        if part.kind in _VOLUMES:
            return _time(part.since) >= since
        last_run = _time(self._now.job(vars(part)).get("last_run_at"))
        if cause.kind in (*_VOLUMES, "dependency") or job in self._do_not_wait or last_run >= since:
            return False
        return self._due(part) >= since and not steps.isdisjoint(self._held_up(effect))

    def _due(self, part: Finding) -> int:
        """When what a finding waits for was due."""
        if part.kind != "stale table":
            return _time(part.since)
        lapses = self._lapses[job_of(vars(part))]
        own = (row["since"] for row in lapses if self._names[row["seed"]] == part.anchor)
        return min(own, default=0)

    def _held_up(self, effect: Effect) -> set[int]:
        """What lies downstream, as far as no step on the way has gone ahead regardless."""
        if effect not in self._waiting:
            starts = self._last_starts
            ahead = {n for n in effect.reached - effect.seeds if starts.get(n, 0) >= effect.since}
            self._waiting[effect] = set(self._graph.reach(effect.seeds, without=ahead))
        return self._waiting[effect]

    def _steps_of(self, part: Finding) -> set[int]:
        """Those of its job; for a load, only the step and item that it is about."""
        steps = self._steps.get(job_of(vars(part)), [])
        return {
            node
            for node, *series in steps
            if part.kind not in _VOLUMES
            or all(
                None in pair or pair[0] == pair[1]
                for pair in zip(series, (part.step, part.item), strict=True)
            )
        }

    @cached_property
    def _steps(self) -> dict[Job, list[tuple[int, str | None, str | None]]]:
        steps = defaultdict(list)
        members = self._graph.jobs.join(self._graph.steps.select("node", "step", "item"), on="node")
        for row in members.select(*JOB, "node", "step", "item").iter_rows():
            steps[row[:3]].append(row[3:])
        return steps

    @cached_property
    def _series(self) -> dict[int, dict[str, str | None]]:
        return {row.pop("node"): row for row in self._graph.steps["node", *SERIES].to_dicts()}

    @cached_property
    def _last_starts(self) -> dict[int, int]:
        started = self._runs.of_steps.lazy().filter(~pl.col("is_skipped"))
        return dict(started.group_by("node").agg(pl.col("t").max()).collect().iter_rows())


def _time(time: datetime | None) -> int:
    return milliseconds(time) if time else 0
