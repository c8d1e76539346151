"""What a finding was like when somebody was told of it, and whether it has changed since."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from dilog.analysis.findings.finding import Finding
from dilog.analysis.findings.situation import Situation
from dilog.analysis.findings.thresholds import KINDS, SEVERITIES

AGAIN, WORSE, DIFFERENT = "back after a recovery", "worse", "different"

# What follows from a job that is held up, and is no news of its own.
_CONSEQUENCES = ("deadline", "dependency", "stale table", "too long", "at risk")


class Mark(NamedTuple):
    """One part of a finding. All fields are text, as the notes of a store keep them."""

    subject: str
    kind: str
    severity: str
    cause: str
    episode: str
    seen_to: str
    """How long the spell is known to have lasted. One that begins after this is another."""

    def is_milder_than(self, other: "Mark") -> bool:
        """By severity, or by kind: an empty load is worse than a low one."""
        is_lower = SEVERITIES.index(self.severity) < SEVERITIES.index(other.severity)
        return is_lower or KINDS.index(self.kind) > KINDS.index(other.kind)


def marks_of(finding: Finding, now: Situation) -> list[Mark]:
    """The finding's own mark, then one for each member that is trouble in its own right."""
    members = [
        part
        for part in finding.whole()[1:]
        if (part.kind not in _CONSEQUENCES or (part.is_downstream and part.kind == "deadline"))
        and (finding.is_over or not part.is_over)
    ]
    return list(dict.fromkeys(_mark(part, now) for part in (finding, *members)))


def _mark(part: Finding, now: Situation) -> Mark:
    # Which step fails first can be chance. The cause tells failures apart.
    step = None if part.kind == "failing" else part.step
    episode = _text(part.episode or part.since)
    last_run = None if part.is_over else now.job(vars(part)).get("last_run_at")
    return Mark(
        subject="/".join((part.finding_id, step or "", part.item or "")),
        kind=part.kind,
        severity=part.severity,
        cause=part.cause or "",
        episode=episode,
        seen_to=max(episode, _text(last_run)),
    )


def _text(time: datetime | None) -> str:
    """Times that sort as text."""
    return time.astimezone(UTC).isoformat(timespec="microseconds") if time else ""


def change(before: Sequence[Mark], marks: Iterable[Mark]) -> str | None:
    """AGAIN, WORSE or DIFFERENT; None if `before` covers all the marks."""
    known = _by_subject(before)
    for mark in marks:
        if mark.subject not in known:
            return DIFFERENT
        ever_as_bad = [old for old in known[mark.subject] if not old.is_milder_than(mark)]
        as_bad = [old for old in ever_as_bad if mark.episode <= old.seen_to]
        if not as_bad:
            return AGAIN if ever_as_bad else WORSE
        if not any(old.cause == mark.cause or old.kind != mark.kind for old in as_bad):
            return DIFFERENT
    return None


def joined(before: Sequence[Mark], marks: Sequence[Mark]) -> list[Mark]:
    """The marks, and the earlier ones of the same spells: causes that alternate are told once."""
    known = _by_subject(before)
    earlier = [
        old._replace(episode=mark.episode, seen_to=mark.seen_to)
        for mark in marks
        for old in known.get(mark.subject, [])
        if mark.episode <= old.seen_to
    ]
    return list(dict.fromkeys([*marks, *earlier]))


def _by_subject(marks: Iterable[Mark]) -> dict[str, list[Mark]]:
    found: dict[str, list[Mark]] = {}
    for mark in marks:
        found.setdefault(mark.subject, []).append(mark)
    return found


def read_marks(stored: Any) -> list[Mark]:
    """Marks from JSON. A ValueError if they make no sense."""
    try:
        marks = [Mark(*values) for values in stored]
    except TypeError as error:
        raise ValueError("a mark has the wrong shape") from error
    for mark in marks:
        is_text = all(isinstance(value, str) for value in mark)
        if not is_text or mark.kind not in KINDS or mark.severity not in SEVERITIES:
            raise ValueError("a mark makes no sense")
    return marks
