"""What is sent by the clock: reminders of critical findings, and the daily digest."""

from datetime import datetime, time, timedelta

from dilog.alerts import messages
from dilog.alerts.messages import Entry
from dilog.alerts.news import OPEN, SUMMARIES, Ledger
from dilog.analysis.findings.thresholds import CRITICAL

_SINGLE_REMINDERS = 3
# A timer's checks are a few seconds early or late.
_LEEWAY_S = 60


def remind(ledger: Ledger, every_s: float) -> None:
    """Queue a reminder of each critical finding that nobody has acknowledged."""
    now, due = ledger.now, []
    for entry in ledger.unacknowledged():
        if entry["severity"] == CRITICAL and now - entry["repeated_at"] >= every_s - _LEEWAY_S:
            entry["repeated_at"] = now
            due.append(entry)
    if len(due) > _SINGLE_REMINDERS:
        queued = [(_summaries(ledger), messages.reminders(due))]
    else:
        queued = [(entry, messages.reminder(entry)) for entry in due]
    for entry, message in queued:  # a target that was down needs only the last one
        waiting = [m for m in entry["unsent"] if m.get("fields", {}).get("event") != "reminder"]
        entry |= {"unsent": [*waiting, message], "repeated_at": now}


def digest(ledger: Ledger, at: time, local: datetime) -> None:
    """At the day's first check from `at` on, queue one message of all that was held back."""
    summaries, due = _summaries(ledger), datetime.combine(local.date(), at, local.tzinfo)
    last = summaries["told_at"]
    if local < due and not last:
        summaries["told_at"] = ledger.now
    elif last < (due if local >= due else due - timedelta(days=1)).timestamp():
        held = [entry for entry in ledger.entries.values() if entry.get("is_held")]
        if told := [entry for entry in held if not entry["was_acknowledged"]]:
            summaries["unsent"].append(messages.digest(told))
        summaries["told_at"] = ledger.now
        for entry in held:
            entry["is_held"] = entry["state"] == OPEN


def _summaries(ledger: Ledger) -> Entry:
    """The entry for messages about many findings. Its `told_at` is the time of the last digest."""
    blank: Entry = dict.fromkeys(("kind", "severity", "sentence", "since", "link"), "")
    blank |= {"state": SUMMARIES, "about": [None] * 3, "covers": [], "unsent": [], "told_at": 0.0}
    return ledger.entries.setdefault(SUMMARIES, blank)
