"""A sample Fabric notebook, as workspace monitoring logs it."""

from collections.abc import Sequence
from pathlib import Path

from dilog.demo.estate import Job, Run, Schedule, Step, Workspace
from dilog.demo.writing import stamp, write_csv

SYSTEM = "adf"
WORKSPACE = Workspace("Sample Finance", "fabric-sample-finance", "prod")
JOBS = (Job(WORKSPACE, Step("nb_forecast", "Notebook", 210), Schedule((4,), 45, age_days=14)),)


def write(folder: Path, runs: Sequence[Run]) -> None:
    """A row when a job starts, and one when it ends."""
    rows = (
        {
            "Timestamp": stamp(end or run.started_at),
            "ItemKind": run.step.kind,
            "ItemName": run.job.name,
            "WorkspaceName": WORKSPACE.id,
            "JobInstanceId": run.run_id,
            "JobInvokeType": "Scheduled",
            "JobStatus": "Completed" if end else "In progress",
            "JobStartTime": stamp(run.started_at),
            "JobEndTime": end and stamp(end),
        }
        for run in runs
        for end in (None, run.ended_at)
    )
    write_csv(folder / "ItemJobEventLogs.csv", rows)
