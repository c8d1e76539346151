"""What a notification says, from what alerts.json keeps of a finding."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from dilog.alerts.delivery import Message, inert, summary
from dilog.analysis.findings.finding import Row
from dilog.analysis.findings.marks import AGAIN
from dilog.analysis.findings.thresholds import CRITICAL, DOUBTS, INFO, WARNING
from dilog.history.evidence import evidence
from dilog.model.schema import JOB
from dilog.wording.words import counted

Entry = dict[str, Any]

FIELDS = (
    *("finding_id", "severity", "kind", "sentence", "owner", "system", "workspace", "environment"),
    *("job", "step", "item", "run_id", "since", "is_over", "jobs", "also", "link"),
)
"""What a JSON webhook gets of a finding."""

RECOVERED, UNWATCHED = "Recovered", "No longer watched"
_TYPES = {CRITICAL: "failure", WARNING: "warning", INFO: "info"}
_ALSO_SHOWN = 3


def fields_of(row: Row, dashboard: str) -> dict[str, Any]:
    """The FIELDS of a finding, as JSON has them."""
    values = {name: row.get(name) for name in FIELDS} | {"link": _link(row, dashboard)}
    return {k: v.isoformat() if isinstance(v, datetime) else v for k, v in values.items()}


def fields_of_old(key: str, entry: Entry) -> dict[str, Any]:
    """As far as an entry of 0.1.0 has them."""
    known = {**entry, **dict(zip(JOB, entry["about"], strict=True)), "finding_id": key}
    return {name: known.get(name) or None for name in FIELDS}


def news(entry: Entry, how: str | None, incident: str) -> Message:
    """A finding that is new, or has changed."""
    word = "Cannot tell" if entry["kind"] in DOUBTS else entry["severity"].capitalize()
    is_repeat = how == AGAIN and entry["fields"]["is_over"]  # no recovery was told in between
    remark = "It has happened again." if is_repeat else how and f"It is {how}."
    return _about(entry, word, remark, "changed" if how else "new", [incident])


def reminder(entry: Entry) -> Message:
    """At an on-call service it repeats the open incident."""
    remark, incidents = "Nobody has acknowledged it.", entry.get("incidents", [])[-1:]
    return _about(entry, "Still critical", remark, "reminder", incidents)


def reminders(entries: Sequence[Entry]) -> Message:
    """Many of those as one."""
    title = f"{counted(len(entries), 'critical finding')} that nobody has acknowledged"
    lines = [_line(entry) for entry in entries]
    return summary(title, lines, "failure", "reminder", [entry["fields"] for entry in entries])


def digest(entries: Sequence[Entry]) -> Message:
    """The day's warnings, those that have ended last."""
    ordered = sorted(entries, key=lambda entry: bool(entry.get("ending")))
    return summary(
        f"daily digest, {counted(len(entries), 'finding')}",
        [_line(entry) for entry in ordered],
        "warning",
        "digest",
        [entry["fields"] | ({"is_over": True} if entry.get("ending") else {}) for entry in ordered],
    )


def end(entry: Entry, word: str, sentence: str | None) -> Message:
    """It resolves the finding's incidents. Without a sentence, nobody else is told."""
    return Message(
        title=_title(word, entry),
        body=f"{word}. {inert(sentence)}\n{entry['link']}" if sentence else "",
        type="success" if word == RECOVERED else "info",
        delivered=[],
        incidents=list(entry.get("incidents", [])),
        closes=True,
        fields={"event": word.lower(), "finding": entry["fields"] | {"is_over": True}},
    )


def _about(
    entry: Entry, word: str, remark: str | None, event: str, incidents: list[str]
) -> Message:
    fields = entry["fields"]
    more = len(fields["also"]) - _ALSO_SHOWN
    lines = [
        inert(entry["sentence"]),
        remark,
        entry["link"],
        fields["owner"] and inert(f"Owner: {fields['owner']}"),
        *(inert(f"Also: {sentence}") for sentence in fields["also"][:_ALSO_SHOWN]),
        f"And {more:,} more." if more > 0 else None,
        f"To acknowledge it: dilog ack {fields['finding_id']} --until 7d",
    ]
    return Message(
        title=_title(word, entry),
        body="\n".join(filter(None, lines)),
        type=_TYPES[entry["severity"]],
        delivered=[],
        incidents=incidents,
        fields={"event": event, "finding": fields},
    )


def _line(entry: Entry) -> str:
    return inert(f"{entry.get('ending') or entry['fields']['finding_id']}: {entry['sentence']}")


def _title(word: str, entry: Entry) -> str:
    """Apprise does not escape a title, so a job's name keeps only its plain characters there."""
    job = re.sub(r"[^\w. -]+", " ", entry["about"][2] or "").strip()[:80]
    return f"dilog: {word}, {entry['kind']}" + (f": {job}" if job else "")


def _link(row: Row, dashboard: str) -> str:
    page, query, section = evidence(row)
    return f"{dashboard}/{page}?{urlencode(query, doseq=True)}{section}"
