"""Findings that somebody has acknowledged until a date: acks.json in the store's folder."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from dilog.analysis.findings.finding import Finding
from dilog.analysis.findings.marks import Mark, read_marks
from dilog.model.errors import DilogError
from dilog.model.moments import Moment, is_span, moment, span
from dilog.model.schema import TIME, Schema
from dilog.model.secrets import masked_text
from dilog.store.notes import Notes

_COLUMNS: Schema = {
    "finding_id": pl.String(),
    "set_aside_until": TIME,
    "note": pl.String(),
    "sentence": pl.String(),
    "set_aside_at": TIME,
    "set_aside_by": pl.String(),
}
_ENTRY: dict[str, type] = dict.fromkeys(("until", "at", "note", "sentence"), str)


class Acks:
    """The acknowledgements of one store."""

    def __init__(self, folder: Path) -> None:
        self._notes = Notes(folder / "acks.json", _ENTRY)

    def current(self, now: datetime) -> pl.DataFrame:
        """Those whose date has not passed, the first to end first."""
        try:
            rows = [
                (
                    key,
                    _time(ack["until"]),
                    ack["note"] or None,
                    ack["sentence"],
                    _time(ack["at"]),
                    ack.get("by"),
                )
                for key, ack in self._notes.read().items()
            ]
            acks = pl.DataFrame(rows, _COLUMNS, orient="row")
        except (ValueError, OverflowError, pl.exceptions.PolarsError) as error:
            raise self._notes.damaged(error) from error
        return acks.filter(pl.col("set_aside_until") > now).sort("set_aside_until", "finding_id")

    def marks(self) -> dict[str, list[Mark]]:
        """What each finding was like. One of dilog 0.1.0 has no marks, and covers any change."""
        try:
            entries = self._notes.read().items()
            return {key: read_marks(ack["marks"]) for key, ack in entries if "marks" in ack}
        except ValueError as error:
            raise self._notes.damaged(error) from error

    def add(
        self,
        finding: Finding,
        marks: Sequence[Mark],
        until: datetime,
        now: datetime,
        note: str,
        by: str | None,
    ) -> None:
        """Acknowledge a finding, in place of any earlier acknowledgement of it."""
        if until <= now:
            raise DilogError(f"{until:%Y-%m-%d %H:%M} UTC has passed. Give a later date, or 7d.")
        with self._notes.changing() as acks:
            holding = self.current(min(now, datetime.now(UTC)))["finding_id"]
            for ended in set(acks) - set(holding):
                del acks[ended]
            acks[finding.finding_id] = {
                "until": until.isoformat(),
                "at": now.isoformat(),
                "by": by,
                "note": as_kept(note),
                "sentence": finding.sentence,
                "marks": marks,
            }

    def remove(self, start: str) -> str:
        """Take back the acknowledgement whose id starts so. Returns its finding's sentence."""
        finding_id = whole_id(start, self._notes.read(), "`dilog ack` lists what is acknowledged.")
        with self._notes.changing() as acks:
            return str(acks.pop(finding_id, {}).get("sentence", ""))


def as_kept(note: str) -> str:
    """A note without secrets, or the bytes that a terminal in another encoding passes on."""
    return masked_text(note.encode(errors="replace").decode())


def end_of(until: Moment, now: datetime, timezone: str) -> datetime:
    """When an acknowledgement ends: after a length of time such as `7d`, or after a date."""
    if is_span(until):
        return now + span(str(until))
    return moment(until, now, timezone, end=True)


def whole_id(start: str, ids: Iterable[str], hint: str) -> str:
    """The one id that starts so."""
    found = sorted({key for key in ids if start and key.startswith(start.lower())})
    if not found:
        raise DilogError(f"No finding has the id {start!r}. {hint}")
    if len(found) > 1:
        raise DilogError(f"More than one finding matches {start!r}: {', '.join(found[:6])}.")
    return found[0]


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)
