"""Runs on a schedule, for the tests of timeliness, completeness and findings."""

from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from dilog.settings import Settings
from tests.support import history_of

NOW = datetime(2026, 7, 15, 12, tzinfo=UTC)  # a Wednesday, far from any change of clocks
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


def starts(*clock, days=40, zone="UTC", end=NOW, on=lambda day: True):
    """The times before `end` at these wall-clock times ("02:30"), on the days that `on` likes."""
    dates = (end.date() - n * DAY for n in range(days, -2, -1))
    times = (
        datetime.combine(day, time.fromisoformat(at), ZoneInfo(zone)).astimezone(UTC)
        for day in dates
        for at in clock or ["02:00"]
        if on(day)
    )
    return [start for start in times if start <= end]


def run(job, start, minutes=5, **facts):
    return {
        "run_id": f"{facts.get('workspace', '')}{job} {start:%m%d%H%M}",
        "workspace": "prod",
        "name": job,
        "status": "succeeded",
        "started_at": start,
        "ended_at": start + minutes * MINUTE,
    } | facts


def runs(job, times, **facts):
    return [run(job, start, **facts) for start in times]


def step(parent, name, **facts):
    run_id = f"{parent['run_id']}/{name}/{facts.get('item')}"
    own = {"run_id": run_id, "parent_run_id": parent["run_id"], "name": name}
    return {key: parent[key] for key in ("status", "started_at", "ended_at")} | own | facts


def failed(row, message="ORA-00942: table or view does not exist"):
    return row | {"status": "failed", "error_message": message}


def watched(rows, now=NOW, *, alive=True, **settings):
    """The history at `now`. With `alive`, one more job shows that the logs are still coming."""
    pulse = [run("pulse", now - 10 * MINUTE)] if alive else []
    return history_of([*rows, *pulse], Settings(settings)).at(now)


def standing(history, job="job"):
    return history.timeliness().filter(job=job).row(0, named=True)


def told(history):
    """The kind and job of each finding."""
    return history.check().select("kind", "job").rows()
