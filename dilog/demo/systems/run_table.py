"""A sample script that appends a row to a table of its own after each run."""

from collections.abc import Sequence
from pathlib import Path

from dilog.demo.estate import Job, Run, Schedule, Step, Workspace
from dilog.demo.writing import write_csv

SYSTEM = "table"
WORKSPACE = Workspace("sample-scripts", "sample-scripts", "prod")
_SCRIPT = Step("fetch-exchange-rates", "script", 11, 2, 170, is_steady=True)
JOBS = (Job(WORKSPACE, _SCRIPT, Schedule((0,), 30, age_days=30)),)


def write(folder: Path, runs: Sequence[Run]) -> None:
    """As a spreadsheet saves it in much of Europe."""
    rows = (
        {
            "Run ID": run.started_at.toordinal(),
            "Project": WORKSPACE.id,
            "Job": run.job.name,
            "Status": "OK",
            "Start time": f"{run.started_at:%d.%m.%Y %H:%M:%S}",
            "Duration (s)": f"{run.duration_s:.1f}".replace(".", ","),
            "Rows loaded": run.rows,
        }
        for run in runs
    )
    write_csv(folder / "job_log.csv", rows, delimiter=";")
