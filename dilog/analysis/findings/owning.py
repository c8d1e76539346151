"""Whose each finding is, and one owner's share of a finding that concerns several."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from dilog.analysis.findings.finding import Finding, Row
from dilog.analysis.findings.situation import Situation, because, listed
from dilog.analysis.findings.thresholds import DOUBTS, INFO, SEVERITIES, WARNING
from dilog.analysis.runs.ownership import owner_now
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

    return [owned(finding, None) for finding in findings]


def _series(part: Finding) -> tuple[str | None, ...]:
    return tuple(getattr(part, name) for name in SERIES)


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
    if finding.job is None:
        return _among_others(finding, own, spoken)
    if not spoken:
        return replace(finding, members=tuple(own))
    lead = spoken[0]
    cause = f" It follows from trouble with {finding.job}" * (lead.job != finding.job)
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
        jobs = len({part.top_job for part in finding.whole() if part.job})
        sentence = f"{spoken[0].sentence} It is one of {jobs:,} jobs in the same trouble."
        rest = (replace(part, sentence="") if part is spoken[0] else part for part in own)
        return replace(finding, sentence=sentence, members=tuple(rest))
    names = listed(sorted({str(part.job) for part in own}))
    sentence = _AMONG_OTHERS.get(finding.kind, "").format(names) or finding.sentence
    share = replace(finding, sentence=sentence, members=tuple(own))
    return replace(share, severity=INFO, is_over=True) if finding.kind == "burst" else share
