"""What is news: the findings now, set against those that were announced before."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

import polars as pl

from dilog.alerts.delivery import Message, inert
from dilog.analysis.findings.doubts import kind_of_loss
from dilog.analysis.findings.finding import Row
from dilog.analysis.findings.marks import AGAIN, Mark, change, joined, marks_of, read_marks
from dilog.analysis.findings.situation import job_of
from dilog.analysis.findings.thresholds import CRITICAL, DOUBTS, INFO, KINDS, SEVERITIES, WARNING
from dilog.analysis.runs.search import Filters
from dilog.analysis.timeliness.expected import OVERDUE
from dilog.analysis.timeliness.verdicts import PAUSED, RETIRED, STOPPED
from dilog.history import History
from dilog.history.attention import attention
from dilog.model.schema import JOB
from dilog.settings.expectations import thresholds
from dilog.store.notes import Entries

OPEN, OVER, GONE = "open", "over", "gone"
ENTRY: dict[str, type] = {
    **dict.fromkeys(("state", "kind", "severity", "sentence", "since", "link"), str),
    **dict.fromkeys(("about", "covers", "unsent"), list),
    "told_at": float,
}
"""What alerts.json keeps of a finding. One that is `gone` stays until its last message is out.

One that is newer than 0.1.0 also has `marks`, `incidents` and `was_acknowledged`.
"""

_TYPES = {CRITICAL: "failure", WARNING: "warning", INFO: "info"}
_ALSO_SHOWN, _GIVE_UP = 3, timedelta(days=7)
_RETIRED_AFTER = timedelta(days=7)
Entry = dict[str, Any]


def is_sound(entry: Entry) -> bool:
    """Whether the lists of an ENTRY hold what they should."""

    def is_message(message: Any) -> bool:
        return (
            isinstance(message, dict)
            and are_texts([message.get(name) for name in ("title", "body", "type")])
            and are_texts(message.get("delivered"))
            and are_texts(message.get("incidents", []))
        )

    def are_texts(values: Any) -> bool:
        return isinstance(values, list) and all(isinstance(value, str) for value in values)

    try:
        read_marks(entry.get("marks", []))
    except ValueError:
        return False
    return (
        are_texts(entry.get("incidents", []))
        and len(entry["about"]) == len(JOB)
        and are_texts([*entry["covers"], *(name for name in entry["about"] if name is not None)])
        and all(map(is_message, entry["unsent"]))
    )


class Ledger:
    """Changes the entries of alerts.json in place."""

    def __init__(self, entries: Entries, history: History, dashboard: str) -> None:
        self._entries, self._history, self._dashboard = entries, history, dashboard
        for key, entry in entries.items():
            for message in entry["unsent"]:  # as 0.1.0 left it
                message.setdefault("incidents", [key])
                message.setdefault("closes", message["type"] == "success")
        self._whole = history.with_filters(Filters())
        self._now = history.now.timestamp()
        verdict, self._attention = self._whole.verdict(), attention(self._whole)
        rows = pl.concat([verdict.findings, verdict.doubts, verdict.acknowledged])
        self._found = {row["finding_id"]: row for row in rows.to_dicts()}
        self._jobs = self._attention.situation.jobs
        self._failing = set(map(job_of, self._whole.outcomes().filter(state="failed").to_dicts()))
        activity = self._whole.activity().filter(is_quiet=False)
        self._heard = set(activity.select("system", "workspace").iter_rows())

    def adopt_retired(self) -> None:
        """Take as told what 0.1.0 had retired by itself: jobs that stopped over a week ago."""
        sources = self._attention.situation.sources

        def was_retired(job: Row) -> bool:
            if job["verdict"] != OVERDUE or job["cadence"] == "cron" or job["longest_gap_s"]:
                return bool(job["verdict"] == STOPPED)
            heard = sources[job_of(job)[:2]]["last_data_at"]
            return bool(job["missed_in_a_row"] >= 2 and heard - job["due_at"] > _RETIRED_AFTER)

        parts = {key: finding.whole() for key, finding in self._attention.by_id.items()}
        retired = {key for key, job in self._jobs.items() if was_retired(job)}
        for key, row in self._found.items():
            jobs = {part.top_job for part in parts[key] if part.job}
            if key not in self._entries and jobs and jobs <= retired:
                self._entries[key] = {"unsent": [], "told_at": self._now, **self._facts(row)}

    def update(self, least: str, recoveries: bool) -> None:
        """Queue a message for what is new or has changed, if this severe, and for each recovery."""
        known = {key: entry for key, entry in self._entries.items() if entry["state"] != GONE}
        verdict, grave = self._history.verdict(), SEVERITIES[SEVERITIES.index(least) :]
        shown = pl.concat([verdict.findings, verdict.doubts])
        wanted = set(shown.filter(shown["severity"].is_in(grave))["finding_id"])
        for key, row in self._found.items():
            is_wanted = key in wanted
            if key in known:
                self._follow(key, row, is_wanted, recoveries)
            elif is_wanted:
                self._begin(key, row, known)
        for key in known:
            if key not in self._found:
                self._end(key, recoveries)

    def unsent(self) -> list[list[Message]]:
        """The waiting messages of each finding, the most urgent finding first."""
        order = {key: place for place, key in enumerate(self._found)}
        keys = sorted(self._entries, key=lambda key: order.get(key, len(order)))
        return [self._entries[key]["unsent"] for key in keys]

    def tidy(self, targets: set[str]) -> None:
        """Forget messages that every target has, or that are too old to matter."""
        for key, entry in list(self._entries.items()):
            is_stale = self._now - entry["told_at"] > _GIVE_UP.total_seconds()
            waiting = [m for m in entry["unsent"] if not targets <= set(m["delivered"])]
            entry["unsent"] = [] if is_stale else waiting
            if entry["state"] == GONE and not entry["unsent"]:
                del self._entries[key]

    def _begin(self, key: str, row: Row, known: Entries) -> None:
        """Announce a finding, unless it is an announced one under a new id, or what that left."""
        kin = [entry for entry in known.values() if set(entry["covers"]) & set(row["covers"])]
        alike = [entry for entry in kin if entry["kind"] == row["kind"] or row["is_over"]]
        if row["kind"] == "no data":  # another workspace that falls silent is news
            alike = [entry for entry in kin if set(row["covers"]) <= set(entry["covers"])]
        before = [mark for entry in alike for mark in read_marks(entry.get("marks", []))]
        subjects = {mark.subject for mark in before}
        how = change(before, (mark for mark in self._marks(row) if mark.subject in subjects))
        entry = self._entries.setdefault(key, {"unsent": [], "told_at": self._now})
        entry |= self._facts(row) | {"incidents": []}
        if not alike or row["returned"] or (how and not row["is_over"]):
            self._announce(entry, row, row["returned"] or how)

    def _follow(self, key: str, row: Row, is_wanted: bool, recoveries: bool) -> None:
        entry, facts = self._entries[key], self._facts(row)
        before = read_marks(entry["marks"]) if "marks" in entry else self._as_once_told(entry, row)
        how = self._change(entry, before, row)
        if entry["state"] == OPEN and row["is_over"]:
            if self._is_unheard(entry):  # all that is left to see is something older
                return
            is_told = recoveries and job_of(row) not in self._failing
            self._close(key, "Recovered", row["sentence"] if is_told else None, "success")
        elif how:
            if not is_wanted:  # it is still news to a later check that wants it
                entry["was_acknowledged"] = facts["was_acknowledged"]
                return
            entry |= facts
            self._announce(entry, row, how)
        entry |= facts | {"marks": joined(before, facts["marks"])}

    def _change(self, entry: Entry, before: list[Mark], row: Row) -> str | None:
        if row["returned"] and entry.get("was_acknowledged"):
            return str(row["returned"])
        marks = self._marks(row)
        if row["job"] is None and row["kind"] not in ("no data", "unknown status"):
            subjects = {mark.subject for mark in before}  # one more job in a burst is no news
            marks = [mark for mark in marks if mark.subject in subjects]
        is_reopened = entry["state"] == OVER and not row["is_over"] and "marks" in entry
        return change(before, marks) or (AGAIN if is_reopened else None)

    def _as_once_told(self, entry: Entry, row: Row) -> list[Mark]:
        """Marks for an entry of 0.1.0, which kept the kind and a time, but no cause or parts."""
        told_at = datetime.fromtimestamp(entry["told_at"], UTC).isoformat(timespec="microseconds")
        own, *members = self._marks(row)
        kind = entry["kind"] if entry["kind"] in KINDS else own.kind
        # Its `since` has no fraction if that is zero, and `~` sorts after any.
        return [own._replace(kind=kind, seen_to=max(told_at, entry["since"][:19] + "~")), *members]

    def _end(self, key: str, recoveries: bool) -> None:
        """A finding that is no longer there has recovered, unless it is merely out of sight."""
        entry = self._entries[key]
        heirs = [
            heir
            for heir, row in self._found.items()
            if not row["is_over"] and set(entry["covers"]) & set(row["covers"])
        ]
        about = tuple(entry["about"])
        if entry["kind"] != "never seen" and self._is_unheard(entry) and not heirs:
            return
        if heirs and not any(heir in self._entries for heir in heirs):
            return
        is_told = recoveries and entry["state"] == OPEN
        if heirs:  # its incidents stay open until the heir ends
            heir = next(heir for heir in heirs if heir in self._entries)
            self._entries[heir]["incidents"] = self._incidents(heir) + self._incidents(key)
        elif is_told and self._has_lapsed(key, about):
            self._close(key, "No longer watched", entry["sentence"], "info")
        else:
            has_failed = about in self._failing and entry["kind"] in ("running long", "overdue")
            was = f"It was: {entry['sentence']}" if is_told and not has_failed else None
            self._close(key, "Recovered", was, "success")
        entry["state"] = GONE

    def _is_unheard(self, entry: Entry) -> bool:
        system, workspace, job = entry["about"]
        return bool(job or workspace) and (system, workspace) not in self._heard

    def _has_lapsed(self, key: str, about: tuple[Any, ...]) -> bool:
        """Whether it dropped out by age or by a decision, with nothing put right."""
        entry, job = self._entries[key], self._jobs.get(about)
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
        idle = (self._history.now - job["last_run_at"]).total_seconds()
        return (
            job["verdict"] == RETIRED
            or (job["verdict"] == PAUSED and entry["kind"] != "failing")
            or idle > thresholds(self._history.settings).recent
            or (entry["kind"] == "failing" and about in self._failing)
            or (entry["kind"] == "slower" and entry["severity"] == INFO)
        )

    def _facts(self, row: Row) -> Entry:
        return {
            **{name: row[name] for name in ("kind", "severity", "sentence", "covers")},
            "state": OVER if row["is_over"] else OPEN,
            "since": row["since"].isoformat() if row["since"] else "",
            "about": list(job_of(row)),
            "link": self._link(row),
            "marks": self._marks(row),
            "was_acknowledged": row["set_aside_until"] is not None,
        }

    def _marks(self, row: Row) -> list[Mark]:
        return marks_of(self._attention.by_id[row["finding_id"]], self._attention.situation)

    def _incidents(self, key: str) -> list[str]:
        """The incidents that a finding has open. 0.1.0 gave them no key to resolve them by."""
        return list(self._entries[key].get("incidents", []))

    def _announce(self, entry: Entry, row: Row, how: str | None) -> None:
        also = [f"Also: {sentence}" for sentence in row["also"][:_ALSO_SHOWN]]
        if (more := len(row["also"]) - _ALSO_SHOWN) > 0:
            also.append(f"And {more:,} more.")
        key = row["finding_id"]
        lines = [
            inert(row["sentence"]),
            *([f"It is {how}."] if how else []),
            entry["link"],
            *map(inert, also),
            f"To acknowledge it: dilog ack {key} --until 7d",
        ]
        news = "Cannot tell" if row["kind"] in DOUBTS else row["severity"].capitalize()
        # An open incident pages nobody again, so each piece of news opens its own.
        incident = f"{key}-{self._now:.0f}-{len(self._incidents(key))}"
        entry["unsent"].append(
            Message(
                title=_title(news, entry),
                body="\n".join(lines),
                type=_TYPES[row["severity"]],
                delivered=[],
                incidents=[incident],
            )
        )
        entry |= {"told_at": self._now, "incidents": [*self._incidents(key), incident]}

    def _close(self, key: str, news: str, sentence: str | None, tone: str) -> None:
        """Resolve a finding's incidents. Without a sentence, nobody else is told."""
        entry = self._entries[key]
        if sentence or self._incidents(key):
            entry["unsent"].append(
                Message(
                    title=_title(news, entry),
                    body=f"{news}. {inert(sentence)}\n{entry['link']}" if sentence else "",
                    type=tone,
                    delivered=[],
                    incidents=self._incidents(key),
                    closes=True,
                )
            )
            entry |= {"told_at": self._now, "incidents": []}

    def _link(self, row: Row) -> str:
        """The run that shows the trouble, else the job, else the page."""
        place = {"tool": row["system"], "in": row["workspace"]}
        if row["run_id"] and row["page"] != "drift":
            page, query = "run", {"id": row["run_id"], "in": row["workspace"]}
        elif row["job"]:
            page, query = "job", {"name": row["job"], **place}
        else:
            page, query = row["page"], {}
        given = urlencode({name: value for name, value in query.items() if value})
        return f"{self._dashboard}/{page}{'?' if given else ''}{given}"


def _title(news: str, entry: Entry) -> str:
    """Apprise does not escape a title, so a job's name keeps only its plain characters there."""
    job = re.sub(r"[^\w. -]+", " ", entry["about"][2] or "").strip()[:80]
    return f"dilog: {news}, {entry['kind']}" + (f": {job}" if job else "")
