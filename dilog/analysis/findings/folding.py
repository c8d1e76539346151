"""One trouble is one finding: what follows from another, or is the same news, is folded into it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from dilog.analysis.findings.downstream import Downstream
from dilog.analysis.findings.finding import Finding
from dilog.analysis.findings.situation import Situation, listed
from dilog.analysis.findings.thresholds import CRITICAL, SEVERITIES
from dilog.wording.words import counted

# What keeps a job from delivering, causes before their consequences.
_HELD_UP = (
    *("failing", "running long", "overdue", "no final record", "hidden failure", "too long"),
    *("deadline", "dependency", "stale table"),
)
_FAMILIES = {
    **dict.fromkeys((*_HELD_UP, "stale source", "cancelled"), "held up"),
    **dict.fromkeys(("empty load", "low volume", "rows lost", "null values"), "volume"),
    **dict.fromkeys(("slower", "more data"), "drift"),
    **dict.fromkeys(("missed", "moved", "late"), "schedule"),
}
_OFF_SCHEDULE = {
    "overdue": "are overdue",
    "missed": "missed a run",
    "moved": "have moved",
    "late": "started late",
}
_MANY_JOBS, _TOGETHER_S = 5, 3 * 3600


def folded(
    findings: Iterable[Finding], now: Situation, downstream: Downstream | None
) -> list[Finding]:
    """The findings that are left to tell, what needs attention first."""
    found = _by_job(_into_bursts(list(findings)))
    found = _into_upstream(found, downstream) if downstream else found
    # A job that two others call can lead a finding of each, and an id must name only one.
    twins = _grouped(_by_source(found, now), lambda finding: finding.finding_id).values()
    found = sorted(
        (_with_members(same[0], same[1:]) for same in twins), key=lambda finding: finding.rank
    )
    return list(map(downstream.told, found)) if downstream else found


def _grouped(
    findings: Iterable[Finding], key: Callable[[Finding], Hashable]
) -> dict[Hashable, list[Finding]]:
    groups = defaultdict(list)
    for finding in findings:
        groups[key(finding)].append(finding)
    return groups


def _with_members(lead: Finding, members: list[Finding]) -> Finding:
    """As severe as the worst of them, and over only when all are."""
    whole = [lead, *members]
    return replace(
        lead,
        severity=max((each.severity for each in whole), key=SEVERITIES.index),
        is_over=all(each.is_over for each in whole),
        members=(*lead.members, *members),
    )


def _into_bursts(findings: list[Finding]) -> list[Finding]:
    """A burst takes the jobs that are still failing from it, with all that this holds up."""
    bursts = {each.burst_id: each for each in findings if each.kind == "burst"}
    struck = {
        each.top_job: each.burst_id
        for each in findings
        if each.kind != "burst" and each.burst_id in bursts
    }

    def burst_of(finding: Finding) -> str | None:
        if finding.kind in ("failing", "hidden failure"):
            return finding.burst_id if finding.burst_id in bursts else None
        return (
            struck.get(finding.top_job) if finding.kind in (*_HELD_UP[-3:], "cancelled") else None
        )

    groups = _grouped((each for each in findings if each.kind != "burst"), burst_of)
    told = groups.pop(None, [])
    for burst_id, burst in bursts.items():
        if members := groups.get(burst_id):
            told.append(replace(_with_members(burst, members), severity=CRITICAL))
        elif burst.weight:
            told.append(burst)
    return told


def _by_job(findings: list[Finding]) -> list[Finding]:
    """A top-level job has one finding of each family. A wait for another job is that job's."""
    held_up = {each.top_job for each in findings if each.kind in _HELD_UP[:3]}

    def family(finding: Finding) -> Hashable:
        needed = (finding.system, finding.workspace, finding.needs)
        if finding.job is None:
            return finding.finding_id
        if finding.kind == "stale table" and finding.top_job not in held_up:
            return finding.finding_id
        kind = finding.becomes or finding.kind
        if kind in _HELD_UP[-4:-1] and not held_up & {finding.top_job, needed}:
            return (finding.top_job, kind)
        job = needed if finding.needs and needed in held_up else finding.top_job
        return (job, _FAMILIES.get(kind, kind))

    def precedence(finding: Finding) -> tuple[object, ...]:
        kind = finding.becomes or finding.kind
        cause = _HELD_UP.index(kind) if kind in _HELD_UP else 0
        is_called = finding.called_by is not None and cause < 5
        is_past = kind == "deadline" and finding.is_over  # a run at risk now comes first
        return (finding.kind == "cancelled", is_called, cause, is_past, finding.rank)

    groups = (sorted(group, key=precedence) for group in _grouped(findings, family).values())
    return [_with_members(group[0], group[1:]) for group in groups]


def _into_upstream(findings: list[Finding], downstream: Downstream) -> list[Finding]:
    """A finding takes in those of other jobs that it explains, but no decision about them."""

    def following(finding: Finding) -> Finding:
        members = tuple(map(following, finding.members))
        return replace(finding, offers=None, is_downstream=True, members=members)

    taken = downstream.explained(findings)
    gone = {place for places in taken.values() for place in places}
    return [
        _with_members(finding, [following(findings[other]) for other in taken.get(place, [])])
        for place, finding in enumerate(findings)
        if place not in gone
    ]


def _by_source(findings: list[Finding], now: Situation) -> list[Finding]:
    """Many jobs of one workspace that fail to start at about one time have one cause."""

    def source(finding: Finding) -> Hashable:
        is_absent = finding.kind in _OFF_SCHEDULE
        return (finding.kind, finding.system, finding.workspace) if is_absent else None

    groups = _grouped(findings, source)
    told = groups.pop(None, [])
    for group in groups.values():
        for spell in _spells(group):
            told += [_many(spell, now)] if len(spell) >= _MANY_JOBS else spell
    return told


def _spells(findings: list[Finding]) -> list[list[Finding]]:
    def time(finding: Finding) -> float:
        return finding.since.timestamp() if finding.since else 0

    spells: list[list[Finding]] = []
    for finding in sorted(findings, key=time):
        if not spells or time(finding) - time(spells[-1][-1]) > _TOGETHER_S:
            spells.append([])
        spells[-1].append(finding)
    return spells


def _many(spell: list[Finding], now: Situation) -> Finding:
    first = spell[0]
    source = now.sources[first.top_job[:2]]
    what = _OFF_SCHEDULE[first.kind]
    lead = Finding.of(
        source,
        first.kind,
        first.severity,
        f"{counted(len(spell), 'job')} in {source['shown'] or first.system} {what}, the first due "
        f"{now.when(first.since)}: {listed([str(each.job) for each in spell])}.",
        anchor=f"{first.since:%Y-%m-%dT%H}",
        since=first.since,
        offers=first.offers,
        is_over=first.is_over,
        weight=1e9 + len(spell),
    )
    return _with_members(lead, spell)
