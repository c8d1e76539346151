"""Small histories for the tests of failures and consumption."""

from datetime import timedelta

from tests.support import T0, history_of

DAY = 24 * 60
STATUSES = {"F": "failed", "S": "succeeded", "R": "running", "C": "cancelled"}


def at(minutes):
    return T0 + timedelta(minutes=minutes)


def run(run_id, status, start, length=1, *, name="load", parent=None, error="Disk full", **facts):
    """A run that starts `start` minutes after T0. `status` is a key of STATUSES."""
    return {
        "run_id": run_id,
        "name": name,
        "parent_run_id": parent,
        "status": STATUSES[status],
        "started_at": at(start),
        "ended_at": None if status == "R" else at(start + length),
        "error_message": error if status == "F" else None,
        **facts,
    }


def daily(statuses, *, name="load", minute=0, **facts):
    """A run a day, such as `SSFS`."""
    return [
        run(f"{name}-{day}", status, day * DAY + minute, name=name, **facts)
        for day, status in enumerate(statuses)
    ]


def latest(*runs):
    return history_of(list(runs)).at("latest")
