"""A sample parameter table, which holds only each table's latest load."""

from collections.abc import Sequence
from pathlib import Path

from dilog.demo.estate import Job, Run, Schedule, Step, Workspace
from dilog.demo.writing import write_csv

SYSTEM = "adf"
WORKSPACE = Workspace("sql-sample-01", "sql-sample-01", "prod")
JOBS = (
    Job(WORKSPACE, Step("Finance.dbo.Budgets", "table load", 40), Schedule((3,), 25, age_days=2)),
)


def write(folder: Path, runs: Sequence[Run]) -> None:
    """The table as it stands after the last run."""
    rows = (
        {
            "server_name": WORKSPACE.id,
            "src_db": "Finance",
            "src_schema": "dbo",
            "src_name": "Budgets",
            "dst_name": "Budgets",
            "pipeline_status": "success",
            "pipeline_datetime": f"{run.ended_at:%Y-%m-%d %H:%M:%S}",
        }
        for run in runs[-1:]
    )
    write_csv(folder / "pipeline_parameter.csv", rows)
