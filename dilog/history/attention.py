"""What needs attention now, from all the analyses."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from dilog.analysis.failures.cancelled import cancelled_spells
from dilog.analysis.findings import doubts, of_drift, of_forecasts, of_loads, of_runs, of_schedules
from dilog.analysis.findings.downstream import Downstream
from dilog.analysis.findings.finding import COLUMNS, Finding
from dilog.analysis.findings.folding import folded
from dilog.analysis.findings.owning import with_owners
from dilog.analysis.findings.situation import Situation
from dilog.analysis.findings.thresholds import DOUBTS
from dilog.analysis.runs.search import Filters
from dilog.analysis.timeliness import breaches
from dilog.analysis.timeliness.declared import outside_holidays
from dilog.history.topics import Topics
from dilog.model.owners import SEPARATOR
from dilog.model.schema import JOB, SERIES
from dilog.settings.expectations import thresholds

_REACH = ("system", "workspace", "environment", "application", "job", "step", "item", "run_id")
_READ_BY_ALL = (
    *("system", "workspace", "application", "job", "step", "item", "name", "run_id", "root_run_id"),
    *("depth", "is_job", "is_debug", "is_partial", "status"),
    *("started_at", "ended_at", "last_seen_at", "duration_s"),
)


@dataclass(frozen=True)
class Attention:
    """The findings and doubts of a whole history, whoever has acknowledged them."""

    situation: Situation
    jobs: pl.DataFrame
    by_id: dict[str, Finding]
    rows: pl.DataFrame
    reach: pl.DataFrame
    """A row per part of a finding, for the filters."""


def analyse(history: Topics) -> None:
    """Do the work behind `check` and the report now, side by side: each alone idles a core."""
    history._once("analysed", lambda: _analyse(history.with_filters(Filters())))


def _analyse(history: Topics) -> None:
    whole = history if history._in_memory else history._with_columns_in_memory(_READ_BY_ALL)
    parts = (
        whole._verdicts,
        whole._timeliness,
        whole._outages,
        whole._short_loads,
        whole.missing_items,
        lambda: whole._is_connected() and whole._unmet(),
        whole._warnings_ahead,
    )
    with ThreadPoolExecutor(min(os.cpu_count() or 1, len(parts))) as pool:
        for part in [pool.submit(part) for part in parts]:
            part.result()


def attention(history: Topics) -> Attention:
    """The findings as objects, whatever the filters. `verdict` gives them as frames."""
    key = ("findings", history._zone_of_words)
    return history._once(key, lambda: _gather(history.with_filters(Filters())))


def _gather(history: Topics) -> Attention:
    limits, zone = thresholds(history.settings), history._zone_of_words
    analyse(history)
    jobs = history.timeliness(zone)
    now = Situation(jobs, history.activity(), history.now, limits, zone)

    def is_wanted(finding: Finding) -> bool:
        places = {each.environment for each in finding.whole()}
        is_watched = not limits.environments or places & {*limits.environments}
        is_anywhere = finding.kind == "never seen" or (
            finding.kind in DOUBTS and not finding.system
        )
        return finding.kind not in limits.ignore and bool(is_watched or is_anywhere)

    is_connected = history._is_connected()
    downstream = Downstream(history._record(), history._unmet(), now) if is_connected else None
    found = folded(filter(is_wanted, _symptoms(history, now)), now, downstream)
    found += filter(is_wanted, _doubts(history, now))
    if history._owners().height:
        found = with_owners(found, history._owners(), _steps_at_fault(history, found), now)
    reach = [
        vars(part)
        | {"finding_id": finding.finding_id, "message": finding.sentence}
        | {"owner": SEPARATOR.join(filter(None, (part.owner, *part.concerns)))}
        | ({"job": part.anchor} if part.kind == "never seen" else {})
        for finding in found
        for part in finding.whole()
    ]
    reach += [
        {**row, "finding_id": finding.finding_id} for finding in found for row in finding.left_stale
    ]
    return Attention(
        now,
        jobs,
        {finding.finding_id: finding for finding in found},
        pl.DataFrame([finding.row() for finding in found], COLUMNS),
        pl.DataFrame(reach, dict.fromkeys(("finding_id", "message", "owner", *_REACH), pl.String)),
    )


def _steps_at_fault(history: Topics, found: list[Finding]) -> pl.DataFrame:
    """The steps that failed in the runs of failing jobs, then those that this held back."""
    ids = [part.run_id for each in found for part in each.whole() if part.kind == "failing"]
    is_within = pl.col("root_run_id").is_in(ids) & pl.col("step").is_not_null()
    is_held_back = (pl.col("system") == "dbt") | (pl.col("source_status") == "upstream_failed")
    skipped = history.table.filter(is_within, is_held_back, status="skipped")
    return pl.concat(
        [
            history._faults().filter(is_within, was_retried=False),
            skipped.select(*SERIES, "root_run_id", "status").collect(),
        ],
        how="diagonal",
    )


def _doubts(history: Topics, now: Situation) -> Iterator[Finding]:
    yield from doubts.lost_input(history.tables.problems, history.table, now)
    yield from doubts.unknown_statuses(history.table, now)
    yield from doubts.old_data(history.table, history.newest_record_at(), now)


def _symptoms(history: Topics, now: Situation) -> Iterator[Finding]:
    in_bursts = history._faults().drop_nulls("burst_id")
    recent = history.with_filters(Filters(since=history.now - timedelta(seconds=now.limits.recent)))
    expectations, jobs = history._expectations(), history._timeliness().roster.jobs
    yield from of_runs.failing(history._open_outages(), history.accepted(), now)
    yield from of_runs.cancelled(cancelled_spells(history.table), now)
    yield from of_runs.bursts(history.bursts(), in_bursts, now)
    yield from of_runs.hidden(history.trouble(), in_bursts, history.accepted(), now)
    yield from of_drift.drift(history._verdicts(), now)
    short = history.loads(short=True).join(
        jobs.select("id", *JOB), on=JOB, how="left", nulls_equal=True, maintain_order="left"
    )
    on_workdays = outside_holidays(
        short.with_columns(t=pl.col("loaded_at").dt.epoch("s")), jobs, "t"
    )
    yield from of_loads.short_loads(short.filter(on_workdays), now)
    yield from of_loads.missing_items(history._gaps(), now)
    yield from of_schedules.quiet_sources(now)
    yield from of_schedules.overdue(now)
    moves = history._timeliness().moves(now.limits.recent)
    yield from of_schedules.off_schedule(recent.expected_runs(odd=True), moves, now)
    broken = breaches.named(history._broken_limits(), jobs)
    yield from of_schedules.breaches(broken, now)
    ahead = history._warnings_ahead()
    yield from of_forecasts.forecasts(ahead, broken, now, history._zone_of_words)
    yield from of_schedules.never_seen(expectations.unmatched("job", jobs))
    is_of_one_table = (pl.col("system") == "table") & pl.col("item").is_not_null()
    if history.table.filter(is_of_one_table, depth=0).select("depth").head(1).collect().height:
        tables = of_runs.undecided(history._loaded(), history.accepted())
        yield from of_schedules.left_out_tables(tables, now)
    if expectations.has_tables:
        yield from of_schedules.stale_tables(history._loaded(), now)
        yield from of_schedules.never_seen(expectations.unmatched("table", history._loaded()))
