"""What is news: the findings now, set against those that were announced before."""

from collections.abc import Callable
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

import polars as pl

from dilog.alerts import messages
from dilog.alerts.delivery import Message
from dilog.alerts.messages import RECOVERED, UNWATCHED, Entry
from dilog.analysis.findings.doubts import kind_of_loss
from dilog.analysis.findings.finding import Finding, Row
from dilog.analysis.findings.marks import AGAIN, Mark, change, joined, marks_of, read_marks
from dilog.analysis.findings.owning import share_of
from dilog.analysis.findings.situation import job_of
from dilog.analysis.findings.thresholds import AT_RISK, CRITICAL, DOUBTS, INFO, KINDS, SEVERITIES
from dilog.analysis.runs.search import Filters
from dilog.analysis.timeliness.expected import OVERDUE
from dilog.analysis.timeliness.verdicts import PAUSED, RETIRED, STOPPED
from dilog.history import History
from dilog.history.attention import attention
from dilog.model.schema import JOB
from dilog.settings.expectations import thresholds
from dilog.store.notes import Entries

OPEN, OVER, GONE, SUMMARIES = "open", "over", "gone", "summaries"
ENTRY: dict[str, type] = {
    **dict.fromkeys(("state", "kind", "severity", "sentence", "since", "link"), str),
    **dict.fromkeys(("about", "covers", "unsent"), list),
    "told_at": float,
}
"""What alerts.json keeps of a finding. One that is `gone` stays until its last message is out.

One that is newer than 0.1.0 also has `marks`, `incidents`, `was_acknowledged`, `parts`, `fields`
and `repeated_at`. One that `is_held` waits for the digest, perhaps with the word for its `ending`.
"""

_GIVE_UP = _RETIRED_AFTER = timedelta(days=7)


def is_sound(entry: Entry) -> bool:
    """Whether the lists of an ENTRY hold what they should."""

    def is_message(message: Any) -> bool:
        return (
            isinstance(message, dict)
            and are_texts([message.get(name) for name in ("title", "body", "type")])
            and are_texts(message.get("delivered"))
            and are_texts(message.get("incidents", []))
            and isinstance(message.get("fields", {}), dict)
        )

    def are_texts(values: Any) -> bool:
        return isinstance(values, list) and all(isinstance(value, str) for value in values)

    try:
        read_marks(entry.get("marks", []))
    except ValueError:
        return False
    return (
        are_texts(entry.get("incidents", []))
        and are_texts(entry.get("parts", []))
        and isinstance(entry.get("repeated_at", 0.0), float)
        and isinstance(entry.get("fields", {}), dict)
        and len(entry["about"]) == len(JOB)
        and are_texts([*entry["covers"], *(name for name in entry["about"] if name is not None)])
        and all(map(is_message, entry["unsent"]))
    )


class Outlook:
    """What one check has found, whoever is to hear of it."""

    def __init__(self, history: History, least: str, dashboard: str) -> None:
        self.whole, self.dashboard = history.with_filters(Filters()), dashboard
        verdict, self.attention = self.whole.verdict(), attention(self.whole)
        self.rows = pl.concat([verdict.findings, verdict.doubts, verdict.acknowledged]).to_dicts()
        self.grave = SEVERITIES[SEVERITIES.index(least) :]
        verdict = history.verdict()
        shown = pl.concat([verdict.findings, verdict.doubts])
        self.wanted = set(shown.filter(shown["severity"].is_in(self.grave))["finding_id"])
        self.failing = set(map(job_of, self.whole.outcomes().filter(state="failed").to_dicts()))
        activity = self.whole.activity().filter(is_quiet=False)
        self.heard = set(activity.select("system", "workspace").iter_rows())
        self.parts = {part for each in self.attention.by_id.values() for part in _open_parts(each)}

    def lacks_input(self, job: tuple[Any, ...], step: str | None) -> bool:
        """Whether a job or step has yet to run on fresh input, though the cause may be mended."""
        if not self.whole._is_connected():
            return False
        stale = self.whole._stale().filter(~pl.col("is_origin")).select(*JOB, "step").rows()
        return (*job, step) in stale


def _open_parts(finding: Finding) -> list[str]:
    """Each job or step in trouble, as `id/step`."""
    parts = (part for part in finding.whole() if not part.is_over and part.kind != "burst")
    return sorted({f"{part.finding_id}/{part.step or ''}" for part in parts if part.job})


class Ledger:
    """What one route was told. It changes that route's entries of alerts.json in place."""

    def __init__(
        self,
        entries: Entries,
        outlook: Outlook,
        is_served: Callable[[str | None], bool],
        *,
        has_digest: bool,
    ) -> None:
        self.entries, self._outlook, self._has_digest = entries, outlook, has_digest
        self._whole, self._situation = outlook.whole, outlook.attention.situation
        self._jobs, self._failing = self._situation.jobs, outlook.failing
        self.now = self._whole.now.timestamp()
        self._shares: dict[str, Finding] = {}
        self._found: dict[str, Row] = {}
        self._wanted: set[str] = set()
        is_served = cache(is_served)
        for row in outlook.rows:
            share = share_of(outlook.attention.by_id[row["finding_id"]], is_served)
            if share and (key := share.finding_id) not in self._found:
                # The id to acknowledge is that of the whole finding.
                own = share.row() | {"finding_id": row["finding_id"]}
                self._shares[key], self._found[key] = share, row | own
                if row["finding_id"] in outlook.wanted and share.severity in outlook.grave:
                    self._wanted.add(key)

    def adopt(self, told: Entries) -> None:
        """Take as told what 0.1.0 told, and what it retired: jobs that stopped over a week ago."""
        sources = self._situation.sources

        def was_retired(job: Row) -> bool:
            if job["verdict"] != OVERDUE or job["cadence"] == "cron" or job["longest_gap_s"]:
                return bool(job["verdict"] == STOPPED)
            heard = sources[job_of(job)[:2]]["last_data_at"]
            return bool(job["missed_in_a_row"] >= 2 and heard - job["due_at"] > _RETIRED_AFTER)

        retired = {key for key, job in self._jobs.items() if was_retired(job)}
        for key, row in self._found.items():
            jobs = {part.top_job for part in self._shares[key].whole() if part.job}
            if key in self.entries:
                continue
            if key in told:
                self.entries[key] = deepcopy(told[key]) | {"unsent": []}
            elif (jobs and jobs <= retired) or (row["finding_id"] in told and key in self._wanted):
                self.entries[key] = {"unsent": [], "told_at": self.now, **self._facts(key)}

    def update(self, recoveries: bool) -> None:
        """Queue a message for what is wanted and is new or has changed, and for each recovery."""
        for key, entry in self.entries.items():  # as 0.1.0 left them
            entry.setdefault("repeated_at", self.now)
            entry.setdefault("fields", messages.fields_of_old(key, entry))
            for message in entry["unsent"]:
                message.setdefault("incidents", [key])
                message.setdefault("closes", message["type"] == "success")
        known = {k: entry for k, entry in self.entries.items() if entry["state"] in (OPEN, OVER)}
        for key, row in self._found.items():
            is_wanted = key in self._wanted
            if key in known:
                self._follow(key, row, is_wanted, recoveries)
            elif is_wanted:
                self._begin(key, row, known)
        for key in known:
            if key not in self._found:
                self._end(key, recoveries)

    def unacknowledged(self) -> list[Entry]:
        """The entries of the wanted findings that are still open, the most urgent first."""
        entries = (self.entries[key] for key in self._found if key in self._wanted)
        return [entry for entry in entries if entry["state"] == OPEN]

    def unsent(self) -> list[list[Message]]:
        """The waiting messages of each finding, the most urgent finding first."""
        order = {key: place for place, key in enumerate(self._found)}
        keys = sorted(self.entries, key=lambda key: order.get(key, len(order)))
        return [self.entries[key]["unsent"] for key in keys]

    def tidy(self, targets: set[str]) -> None:
        """Forget messages that every target has, or that are too old to matter."""
        for key, entry in list(self.entries.items()):
            queued_at = max(entry["told_at"], entry.get("repeated_at", 0.0))
            is_stale = self.now - queued_at > _GIVE_UP.total_seconds()
            waiting = [m for m in entry["unsent"] if not targets <= set(m["delivered"])]
            entry["unsent"] = [] if is_stale else waiting
            is_awaited = self._has_digest and entry.get("is_held")
            if entry["state"] == GONE and not entry["unsent"] and not is_awaited:
                del self.entries[key]

    def _begin(self, key: str, row: Row, known: Entries) -> None:
        """Announce a finding, unless it is an announced one under a new id, or what that left."""
        kin = [entry for entry in known.values() if set(entry["covers"]) & set(row["covers"])]
        alike = [entry for entry in kin if entry["kind"] == row["kind"] or row["is_over"]]
        if row["kind"] == "no data":  # another workspace that falls silent is news
            alike = [entry for entry in kin if set(row["covers"]) <= set(entry["covers"])]
        before = [mark for entry in alike for mark in read_marks(entry.get("marks", []))]
        subjects = {mark.subject for mark in before}
        how = change(before, (mark for mark in self._marks(key) if mark.subject in subjects))
        entry = self.entries.setdefault(key, {"unsent": [], "told_at": self.now})
        entry |= self._facts(key) | {"incidents": [], "repeated_at": self.now, "ending": None}
        entry["is_held"] = any(each.get("is_held") for each in alike)
        if not alike or row["returned"] or (how and not row["is_over"]):
            self._announce(key, row["returned"] or how)

    def _follow(self, key: str, row: Row, is_wanted: bool, recoveries: bool) -> None:
        entry, facts = self.entries[key], self._facts(key)
        before = read_marks(entry["marks"]) if "marks" in entry else self._as_once_told(key)
        how = self._change(key, before, row)
        if entry["kind"] == AT_RISK and row["is_over"] and facts["since"] > entry["since"]:
            entry |= facts  # it was missed, and the run has ended since
            self._announce(key, how)
            self._close(key, RECOVERED, None)
        elif entry["state"] == OPEN and row["is_over"]:
            if self._is_unheard(entry):  # all that is left to see is something older
                return
            is_told = recoveries and job_of(row) not in self._failing
            self._close(key, RECOVERED, row["sentence"] if is_told else None)
        elif how:
            if not is_wanted:  # it is still news to a later check that wants it
                entry["was_acknowledged"] = facts["was_acknowledged"]
                return
            entry |= facts
            self._announce(key, how)
        entry |= facts | {"marks": joined(before, facts["marks"])}

    def _change(self, key: str, before: list[Mark], row: Row) -> str | None:
        entry = self.entries[key]
        if row["returned"] and entry.get("was_acknowledged"):
            return str(row["returned"])
        marks = self._marks(key)
        if row["job"] is None and row["kind"] not in ("no data", "unknown status"):
            subjects = {mark.subject for mark in before}  # one more job in a burst is no news
            marks = [mark for mark in marks if mark.subject in subjects]
        is_reopened = entry["state"] == OVER and not row["is_over"] and "marks" in entry
        return change(before, marks) or (AGAIN if is_reopened else None)

    def _as_once_told(self, key: str) -> list[Mark]:
        """Marks for an entry of 0.1.0, which kept the kind and a time, but no cause or parts."""
        entry = self.entries[key]
        told_at = datetime.fromtimestamp(entry["told_at"], UTC).isoformat(timespec="microseconds")
        own, *members = self._marks(key)
        kind = entry["kind"] if entry["kind"] in KINDS else own.kind
        # Its `since` has no fraction if that is zero, and `~` sorts after any.
        return [own._replace(kind=kind, seen_to=max(told_at, entry["since"][:19] + "~")), *members]

    def _end(self, key: str, recoveries: bool) -> None:
        """A finding that is no longer there has recovered, unless it is merely out of sight."""
        entry = self.entries[key]
        heirs = [
            heir
            for heir, row in self._found.items()
            if not row["is_over"] and set(entry["covers"]) & set(row["covers"])
        ]
        about = tuple(entry["about"])
        if entry["kind"] != "never seen" and self._is_unheard(entry) and not heirs:
            return
        is_fed = entry["kind"] == "stale table" and not entry["since"]
        if is_fed and not heirs and self._outlook.lacks_input(about, entry["fields"]["step"]):
            return
        if heirs and not any(heir in self.entries for heir in heirs):
            return
        is_told = recoveries and entry["state"] == OPEN
        if heirs:  # its incidents stay open until the heir ends
            heir = next(heir for heir in heirs if heir in self.entries)
            self.entries[heir]["incidents"] = self._incidents(heir) + self._incidents(key)
            entry["is_held"] = False
        elif self._is_handed_over(key):
            entry["is_held"] = False
            self._close(key, UNWATCHED, None)
        elif is_told and self._has_lapsed(key, about):
            self._close(key, UNWATCHED, entry["sentence"])
        else:
            is_unfinished = entry["kind"] in ("running long", "overdue", AT_RISK)
            has_failed = about in self._failing and is_unfinished
            was = f"It was: {entry['sentence']}" if is_told and not has_failed else None
            self._close(key, RECOVERED, was)
        entry["state"] = GONE

    def _is_handed_over(self, key: str) -> bool:
        """Whether the trouble goes on, and is now another owner's."""
        if parts := self.entries[key].get("parts"):
            return not self._outlook.parts.isdisjoint(parts)
        return key in self._outlook.attention.by_id

    def _is_unheard(self, entry: Entry) -> bool:
        system, workspace, job = entry["about"]
        return bool(job or workspace) and (system, workspace) not in self._outlook.heard

    def _has_lapsed(self, key: str, about: tuple[Any, ...]) -> bool:
        """Whether it dropped out by age or by a decision, with nothing put right."""
        entry, job = self.entries[key], self._jobs.get(about)
        decided = self._whole.accepted().filter(finding_id=key)["decided_at"]
        if any(time.timestamp() >= entry["told_at"] for time in decided):
            return True
        if entry["kind"] in ("unread input", "failed refresh"):
            errors = self._whole.problems().filter(severity="error")
            return entry["kind"] in errors.select(kind_of_loss).to_series()
        if entry["kind"] == "old data":
            newest = self._whole.newest_record_at()
            return newest is None or newest.isoformat() <= entry["since"]
        if job is None:
            return False
        is_anothers = any(part.startswith(key) for part in self._outlook.parts)
        idle = (self._whole.now - job["last_run_at"]).total_seconds()
        return (
            job["verdict"] == RETIRED
            or (job["verdict"] == PAUSED and entry["kind"] != "failing")
            or idle > thresholds(self._whole.settings).recent
            or (entry["kind"] == "failing" and about in self._failing and not is_anothers)
            or (entry["kind"] == "slower" and entry["severity"] == INFO)
        )

    def _facts(self, key: str) -> Entry:
        row = self._found[key]
        fields = messages.fields_of(row, self._outlook.dashboard)
        return {
            **{name: row[name] for name in ("kind", "severity", "sentence", "covers")},
            "state": OVER if row["is_over"] else OPEN,
            "since": fields["since"] or "",
            "about": list(job_of(row)),
            "link": fields["link"],
            "marks": self._marks(key),
            "parts": _open_parts(self._shares[key]),
            "fields": fields,
            "was_acknowledged": row["set_aside_until"] is not None,
        }

    def _marks(self, key: str) -> list[Mark]:
        return marks_of(self._shares[key], self._situation)

    def _incidents(self, key: str) -> list[str]:
        """The incidents that a finding has open. 0.1.0 gave them no key to resolve them by."""
        return list(self.entries[key].get("incidents", []))

    def _announce(self, key: str, how: str | None) -> None:
        """A doubt does not wait for the digest: until then, failures could go unseen."""
        entry = self.entries[key]
        is_held = self._has_digest and entry["severity"] != CRITICAL and entry["kind"] not in DOUBTS
        entry |= {"told_at": self.now, "repeated_at": self.now, "is_held": is_held, "ending": None}
        if not is_held:
            # An open incident pages nobody again, so each piece of news opens its own.
            incident = f"{key}-{self.now:.0f}-{len(self._incidents(key))}"
            entry["unsent"].append(messages.news(entry, how, incident))
            entry["incidents"] = [*self._incidents(key), incident]

    def _close(self, key: str, word: str, sentence: str | None) -> None:
        """Resolve a finding's incidents. Without a sentence, nobody else is told."""
        entry = self.entries[key]
        if self._has_digest and entry.get("is_held"):
            entry["ending"] = word
            sentence = sentence if self._incidents(key) else None
        if sentence or self._incidents(key):
            entry["unsent"].append(messages.end(entry, word, sentence))
            entry |= {"told_at": self.now, "incidents": []}
