"""One thing that needs attention. There are few, so they are plain objects."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal, Self

import polars as pl

from dilog.analysis.findings.thresholds import DOUBTS, KINDS, SEVERITIES
from dilog.model.owners import SEPARATOR
from dilog.model.schema import TIME, Schema

Row = Mapping[str, Any]
Job = tuple[str | None, str | None, str | None]

COLUMNS: Schema = {
    **dict.fromkeys(("finding_id", "severity", "kind", "sentence"), pl.String()),
    **dict.fromkeys(("system", "workspace", "job", "step", "item"), pl.String()),
    **dict.fromkeys(("since", "episode"), TIME),
    "offers": pl.String(),
    "is_over": pl.Boolean(),
    **dict.fromkeys(("run_id", "cause_id", "burst_id", "page"), pl.String()),
    **dict.fromkeys(("jobs", "also", "covers"), pl.List(pl.String)),
    **dict.fromkeys(("environment", "application", "owner"), pl.String()),
    "owners": pl.List(pl.String),
}

# A finding keeps its id when it turns from one of these kinds into another.
_SAME_TROUBLE = {
    **dict.fromkeys(("overdue", "missed", "moved", "late"), "schedule"),
    **dict.fromkeys(("empty load", "low volume", "rows lost", "null values"), "volume"),
    **dict.fromkeys(("running long", "no final record"), "unfinished"),
}
_PAGES = {
    **dict.fromkeys(KINDS, "timeliness"),
    **dict.fromkeys(DOUBTS, "sources"),
    **dict.fromkeys(("burst", "failing", "hidden failure", "retries", "cancelled"), "failures"),
    **dict.fromkeys(
        ("running long", "no final record", "stale source", "test warning"), "failures"
    ),
    **dict.fromkeys(("missing items", "empty load", "low volume"), "completeness"),
    **dict.fromkeys(("rows lost", "null values"), "completeness"),
    **dict.fromkeys(("slower", "more data"), "drift"),
}


@dataclass(frozen=True)
class Finding:
    """`is_over`: it has ended, but is recent enough to know about. `weight` ranks within a kind."""

    kind: str
    severity: str
    sentence: str
    system: str | None = None
    workspace: str | None = None
    environment: str | None = None
    application: str | None = None
    job: str | None = None
    step: str | None = None
    item: str | None = None
    owner: str | None = None
    concerns: tuple[str | None, ...] = ()
    """Who hears of it besides the owner. None stands for whoever looks after the unowned."""

    called_by: str | None = None
    needs: str | None = None
    becomes: str | None = None
    """The kind of finding that it foretells, whose id it has."""

    anchor: str | None = None
    """What it is about in place of a job, for its id: a table, a burst, a time."""

    run_id: str | None = None
    cause_id: str | None = None
    burst_id: str | None = None
    since: datetime | None = None
    episode: datetime | None = None
    """When this spell of trouble began: the first failure, miss or short load since the series was
    last well. It must not move while the trouble lasts. An acknowledgement ends when it moves on,
    and `accept` takes what came from then on as usual. Without it, `since` stands in."""

    cause: str | None = None
    """A key that changes only when the trouble is a different one, such as the cause of a failure
    or the name of a missing item. A new key ends an acknowledgement and alerts. Kind and severity
    need not be in it. For several at once, give a member with an empty sentence for each."""

    offers: Literal["retire", "accept"] | None = None
    """The decision that ends it. Deciding adds a row to `History.accepted` for this finding's
    series, and for that of each member that offers the same."""

    is_over: bool = False
    is_downstream: bool = False
    """It is told as part of another job's finding, which explains it."""

    weight: float = 0
    members: tuple["Finding", ...] = ()
    """The findings that are the same trouble, and are told as part of this one."""

    left_stale: tuple[Row, ...] = ()
    """The series that lack fresh input because of it, nearest first, each with its `tables`."""

    @classmethod
    def of(cls, row: Row, kind: str, severity: str, sentence: str, **evidence: Any) -> Self:
        """A finding whose other fields are the columns of `row` that have their names."""
        known = {field.name: row[field.name] for field in fields(cls)[3:] if field.name in row}
        known.pop("cause", None)  # a column of that name is a title, which can be reworded
        return cls(kind, severity, sentence, **(known | evidence))

    @property
    def finding_id(self) -> str:
        """The same for as long as the same job has the same sort of trouble."""
        about = (self.system, self.workspace, self.anchor or self.job)
        name = repr((self.becomes or _SAME_TROUBLE.get(self.kind, self.kind), *about))
        return hashlib.sha256(name.encode()).hexdigest()[:10]

    @property
    def top_job(self) -> Job:
        """The top-level job."""
        return (self.system, self.workspace, self.called_by or self.job)

    @property
    def rank(self) -> tuple[int, int, float, str]:
        """Lowest for what needs attention first."""
        severity = -SEVERITIES.index(self.severity)
        return (severity, KINDS.index(self.kind), -self.weight, self.sentence)

    def whole(self) -> list["Finding"]:
        """This finding and all that it stands for."""
        return [self, *(each for member in self.members for each in member.whole())]

    def row(self) -> dict[str, Any]:
        """The values of COLUMNS."""
        whole = self.whole()
        at_fault = _owners([each for each in whole if not each.is_downstream])
        return vars(self) | {
            "finding_id": self.finding_id,
            "offers": next((each.offers for each in whole if each.offers), None),
            "episode": self.episode or self.since,
            "page": _PAGES[self.kind],
            "owner": self.owner if self.job else SEPARATOR.join(at_fault) or None,
            "owners": _owners(whole),
            "jobs": sorted({each.job for each in whole if each.job}),
            "also": [each.sentence for each in whole[1:] if each.sentence],
            "covers": sorted({each.finding_id for each in whole}),
        }


def _owners(parts: list[Finding]) -> list[str]:
    texts = {text for each in parts for text in (each.owner, *each.concerns) if text}
    return sorted({name for text in texts for name in text.split(SEPARATOR)})
