"""Whose each finding is, and one owner's share of a finding that concerns several."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from dilog.analysis.findings.finding import Finding, Row
from dilog.analysis.findings.situation import Situation, because, job_of, listed
from dilog.analysis.findings.thresholds import DOUBTS, INFO, SEVERITIES, WARNING
from dilog.analysis.runs.ownership import owner_now
from dilog.model.owners import plain_names
from dilog.model.schema import JOB, SERIES

# When a whole job has these, its steps did not deliver either.
_STOP_STEPS = (
    *("failing", "cancelled", "overdue", "missed", "stopped", "deadline", "no data"),
    *("running long", "no final record", "unknown status"),
)
_AMONG_OTHERS = {
    "burst": "{} failed together with other jobs, and recovered.",
    "unknown status": "Cannot judge {}: the status of recent runs is not known.",
    "stopped": "{} stopped long ago.",
}


def with_owners(
    findings: Sequence[Finding], present: pl.DataFrame, steps: pl.DataFrame, now: Situation
) -> list[Finding]:
    """Give each part its present owner. `steps` failed, or were held back, in failing runs."""
    places = {_series(part) for finding in findings for part in finding.whole()}
    places |= {_series_of(row) for finding in findings for row in finding.left_stale}
    rows = pl.DataFrame(list(places), dict.fromkeys(SERIES, pl.String), orient="row")
    owners = rows.select(
        own=owner_now(present, SERIES),
        of_job=owner_now(present, JOB),
        anybody=owner_now(present, SERIES, anybody=True),
    )
    known = dict(zip(places, owners.rows(), strict=True))
    of_run = defaultdict(list)
    for step in steps.with_columns(owner=owner_now(present, SERIES)).to_dicts():
        of_run[(*(step[name] for name in JOB), step["root_run_id"])].append(step)

    def owned(part: Finding, lead: Finding | None) -> Finding:
        own, of_job, anybody = known[_series(part)] if part.job else (part.owner, None, None)
        others: tuple[str | None, ...] = ()
        if part.kind == "failing" and part.step:
            others = (of_job,) if of_job else ()
        elif lead and lead.step and not part.step and lead.top_job == part.top_job:
            own = own or lead.owner  # what a step's trouble did to its job
        elif part.kind in _STOP_STEPS and anybody != own:
            own, others = own or anybody, (own, anybody)
        part = replace(part, owner=own, concerns=others)
        members = [owned(member, part) for member in part.members]
        if part.kind == "failing" and part.sentence:
            members += _other_steps(part, of_run[(*_series(part)[:3], part.run_id)], now)
        return replace(part, members=tuple(members))

    def with_stale(finding: Finding) -> Finding:
        stale = [{**row, "owner": known[_series_of(row)][0]} for row in finding.left_stale]
        return replace(finding, members=(*finding.members, *_stale_parts(finding, stale, now)))

    return [with_stale(owned(finding, None)) for finding in findings]


def _series(part: Finding) -> tuple[str | None, ...]:
    return _series_of(vars(part))


def _series_of(row: Row) -> tuple[str | None, ...]:
    return tuple(row[name] for name in SERIES)


def _stale_parts(finding: Finding, stale: Sequence[Row], now: Situation) -> list[Finding]:
    """A part for each job of the owners who have no share in the trouble, but lack its data.

    The part stays, without a sentence, once its owner has more to hear: it has not recovered.
    """
    lasting = [part for part in finding.whole() if not part.is_over]
    at_fault = {
        name
        for part in lasting
        if part is finding or not (part.is_downstream or part.needs)
        for owner in (part.owner, *part.concerns)
        for name in plain_names(owner)
    }
    told = {part.owner for part in lasting if part.sentence}
    by_owner = defaultdict(list)
    for row in stale:
        if not plain_names(row["owner"]) <= at_fault:
            by_owner[row["owner"]].append(row)
    parts = []
    for owner, rows in by_owner.items():
        tables = list(dict.fromkeys(table for row in rows for table in row["tables"]))
        so = f", so {listed(tables)} {'is' if len(tables) == 1 else 'are'} stale" if tables else ""
        sentence = "" if owner in told else f"{now.name(rows[0])} lacks fresh input{so}."
        firsts = {job_of(row): row for row in reversed(rows)}
        parts += [
            Finding.of(
                row,
                "stale table",
                WARNING,
                sentence if row is rows[0] else "",
                environment=now.job(row).get("environment"),
                is_downstream=True,
            )
            for row in firsts.values()
        ]
    return parts


def _other_steps(failing: Finding, steps: Sequence[Row], now: Situation) -> list[Finding]:
    """A run names only the step that failed first. Each other owner gets a sentence too."""
    told, parts = {failing.owner}, []
    if not any(step["owner"] for step in steps):
        return []
    for step in steps:
        name, owner = f"{now.name(step)}, step {step['step']}", step["owner"]
        part = replace(failing, step=step["step"], owner=owner, members=(), offers=None)
        if step["status"] != "skipped" and step["step"] != failing.step:
            sentence = f"{name} failed on {now.when(step['failed_at'])}{because(step)}"
            part = replace(part, cause=step["cause_id"], cause_id=step["cause_id"])
            parts.append(replace(part, sentence="" if owner in told else sentence))
        elif step["status"] == "skipped" and owner and owner not in told:
            sentence = f"{name} was skipped, because another step of its run failed."
            held_back = replace(part, kind="cancelled", severity=WARNING, cause=None, cause_id=None)
            parts.append(replace(held_back, sentence=sentence, concerns=()))
        else:
            continue
        told.add(owner)
    return parts


def share_of(finding: Finding, is_served: Callable[[str | None], bool]) -> Finding | None:
    """The finding as it is told to some owners: without the jobs that are only another's."""
    every = finding.whole()
    if finding.kind in DOUBTS and not finding.system:  # missing input may be anybody's
        return finding
    parts = [part for part in every if part.job] or [finding]
    own = [part for part in parts if any(map(is_served, (part.owner, *part.concerns)))]
    if len(own) == len(parts):
        return finding
    if not own:
        return None
    own = [replace(part, members=()) for part in own]
    spoken = sorted((part for part in own if part.sentence), key=lambda part: part.is_over)
    if finding.job is None and not (spoken and all(part.is_downstream for part in own)):
        return _among_others(finding, own, spoken)
    if not spoken:
        return replace(finding, members=tuple(own))
    lead = spoken[0]
    culprit = finding.job or "several jobs"
    cause = f" It follows from trouble with {culprit}" * (lead.job != finding.job)
    whose = f", which is owned by {finding.owner}." if finding.owner else "."
    return replace(
        lead,
        sentence=lead.sentence + (cause and cause + whose),
        severity=max((part.severity for part in own), key=SEVERITIES.index),
        members=tuple(part for part in own if part is not lead),
    )


def _among_others(finding: Finding, own: list[Finding], spoken: list[Finding]) -> Finding:
    """A finding about many jobs keeps its id, and speaks only of these."""
    if spoken:
        jobs = len(
            {part.top_job for part in finding.whole() if part.job and not part.is_downstream}
        )
        sentence = f"{spoken[0].sentence} It is one of {jobs:,} jobs in the same trouble."
        rest = (replace(part, sentence="") if part is spoken[0] else part for part in own)
        return replace(finding, sentence=sentence, members=tuple(rest))
    names = listed(sorted({str(part.job) for part in own}))
    sentence = _AMONG_OTHERS.get(finding.kind, "").format(names) or finding.sentence
    share = replace(finding, sentence=sentence, members=tuple(own))
    return replace(share, severity=INFO, is_over=True) if finding.kind == "burst" else share
