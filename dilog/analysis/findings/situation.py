"""What findings are judged against: the time, the thresholds and each job's standing."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from dilog.analysis.failures.causes.titles import NO_MESSAGE
from dilog.analysis.findings.finding import Job, Row
from dilog.analysis.findings.thresholds import Thresholds
from dilog.analysis.timeliness.verdicts import RETIRED, STOPPED
from dilog.model.schema import JOB
from dilog.wording.display import workspace_text
from dilog.wording.words import counted

FRESH_S = 2 * 86400
"""For this long, something that is over is still news."""

_NAMES_SHOWN, _SHORT_MESSAGE, _LONGEST_CAUSE = 5, 120, 300


class Situation:
    """From the tables of timeliness by job and by source."""

    def __init__(
        self,
        jobs: pl.DataFrame,
        sources: pl.DataFrame,
        now: datetime,
        limits: Thresholds,
        timezone: str,
    ) -> None:
        self.now, self.limits, self._zone = now, limits, ZoneInfo(timezone)
        self.jobs: dict[Job, Row] = {job_of(row): row for row in jobs.to_dicts()}
        shown = sources.with_columns(shown=workspace_text(pl.col("workspace")))
        self.sources = {job_of(row)[:2]: row for row in shown.to_dicts()}
        self._namesakes = set(jobs.filter(pl.col("job").is_duplicated())["job"])

    def job(self, row: Row) -> Row:
        """The timeliness of the job that a row is about."""
        return self.jobs.get(job_of(row), {})

    def is_quiet(self, row: Row) -> bool:
        """Whether the logs of its source have stopped."""
        return bool(self.sources.get(job_of(row)[:2], {}).get("is_quiet"))

    def is_recent(self, row: Row, time: datetime | None, seconds: float | None = None) -> bool:
        """Recent by the clock or, if the source's logs have stopped, by their end."""
        end = self.sources[job_of(row)[:2]]["last_data_at"] if self.is_quiet(row) else self.now
        length = timedelta(seconds=self.limits.recent if seconds is None else seconds)
        return time is None or end - time <= length

    def still_counts(self, row: Row, time: datetime | None) -> bool:
        """Whether something at `time` is recent, or of the last run of a job that is still due."""
        job = self.job(row)
        if job.get("verdict") in (RETIRED, STOPPED):
            return False
        is_of_last_run = bool(job.get("schedule") and time and time >= job["last_run_at"])
        return is_of_last_run or self.is_recent(row, time)

    def name(self, row: Row) -> str:
        """The job, with its workspace if another has the same name."""
        place = self.sources.get(job_of(row)[:2], {}).get("shown") or row["system"]
        return f"{row['job']} ({place})" if row["job"] in self._namesakes else str(row["job"])

    def subject(self, row: Row) -> str:
        """The job, step and item."""
        step = f", step {row['step']}" if row.get("step") else ""
        is_news = row.get("item") and row["item"] not in step
        return self.name(row) + step + (f" for {row['item']}" if is_news else "")

    def when(self, time: datetime | None) -> str:
        """`Mon 2 Mar 02:00 UTC`, with the year if it is long ago."""
        if time is None:
            return "an unknown time"
        local = time.astimezone(self._zone)
        year = f" {local.year}" if self.now - time > timedelta(days=180) else ""
        return f"{local:%a} {local.day} {local:%b}{year} {local:%H:%M %Z}"


def job_of(row: Row) -> Job:
    """A row's system, workspace and job."""
    system, workspace, job = (row.get(name) for name in JOB)
    return (system, workspace, job)


def listed(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - _NAMES_SHOWN
    rest = f" and {counted(more, 'other')}" if more > 0 else ""
    return ", ".join(names[:_NAMES_SHOWN]) + rest


def error_of(row: Row) -> str:
    """The error on one line, without its wrappers or stack; empty if there is none.

    These are a run's own words. Only a row about several runs falls back on their cause's title.
    """
    message, code = (row.get(name) or "" for name in ("error_message", "code"))
    words = row.get("error") or row.get("cause") or ""
    if words == NO_MESSAGE:
        return f"code {code}, with no message" if code else ""
    text = words.rstrip(".") + (f" ({code})" if code.removeprefix("HTTP ") not in words else "")
    coded = re.search(rf"\b{re.escape(code)}: .*", message) if code else None
    plain = None if re.search(r"\n|Message=|^\{", message) else message
    short = [part for part in (plain, coded and coded[0]) if part and len(part) <= _SHORT_MESSAGE]
    text = short[0] if short else text
    text = re.sub(r"\s+", " ", text).strip().rstrip(".")
    return text if len(text) <= _LONGEST_CAUSE else text[: _LONGEST_CAUSE - 1] + "…"


def because(row: Row) -> str:
    """The end of a sentence: the error, or just the full stop."""
    text = error_of(row)
    stop = "" if text.endswith(("!", "?", "…")) else "."
    return f": {text}{stop}" if text else "."


def continued(detail: str) -> str:
    """A sentence as the second half of another."""
    return detail[:1].lower() + detail[1:]
