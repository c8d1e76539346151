"""A sample ADF pipeline that was exported twice, from the Studio and from PowerShell."""

from collections.abc import Sequence
from pathlib import Path

from dilog.demo.estate import Job, Run, Schedule, Step, Workspace
from dilog.demo.writing import stamp, write_csv

SYSTEM = "adf"
WORKSPACE = Workspace("adf-sample-hr", "adf-sample-hr", "prod")
JOBS = (Job(WORKSPACE, Step("pl_sync_staff", "pipeline", 75), Schedule((3,), 45, age_days=14)),)


def write(folder: Path, runs: Sequence[Run]) -> None:
    """Only the one names the trigger, and only the other the factory."""
    studio = (
        {
            "Pipeline name": run.job.name,
            "Run start (UTC)": f"{run.started_at:%Y-%m-%d %H:%M:%S}",
            "Run end (UTC)": f"{run.ended_at:%Y-%m-%d %H:%M:%S}",
            "Duration": "{}m {}s".format(*divmod(round(run.duration_s), 60)),
            "Triggered by": "tr_nightly",
            "Status": "Succeeded",
            "Run": "Original",
            "Run ID": run.run_id,
        }
        for run in runs
    )
    powershell = (
        {
            "ResourceGroupName": "sample",
            "DataFactoryName": WORKSPACE.id,
            "RunId": run.run_id,
            "PipelineName": run.job.name,
            "RunStart": stamp(run.started_at),
            "RunEnd": stamp(run.ended_at),
            "DurationInMs": round(run.duration_s * 1000),
            "Status": "Succeeded",
        }
        for run in runs
    )
    write_csv(folder / "studio.csv", studio)
    write_csv(folder / "powershell.csv", powershell)
