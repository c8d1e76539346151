"""A sample ADF pipeline that keeps its own audit log: a table, and lately one-row files."""

import csv
from collections.abc import Sequence
from pathlib import Path

from dilog.demo.estate import Job, Run, Schedule, Step, Workspace
from dilog.demo.writing import Row, stamp, write_csv

SYSTEM = "adf"
WORKSPACE = Workspace("adf-sample-lake", "adf-sample-lake", "prod")
_TABLES = {"Orders": 240_000, "Stores": 640}
_COPIES = (Step("Copy", "copy", 12, rows / 6000, rows, target=t) for t, rows in _TABLES.items())
JOBS = (
    Job(
        WORKSPACE,
        Step("pl_sql_to_lake", "pipeline", steps=tuple(_COPIES)),
        Schedule((3,), 10, age_days=21),
    ),
)


def write(folder: Path, runs: Sequence[Run]) -> None:
    """The last run's rows are in files of their own, in their tables' folders."""
    write_csv(folder / "pipeline_log.csv", (_row(r, c) for r in runs[:-1] for c in r.children))
    for run in runs[-1:]:
        for copy in run.children:
            table = str(copy.step.target)
            path = (
                folder / f"sql01/Sales/dbo/{table}/metadata/{run.started_at:%Y-%m-%d}/{table}.csv"
            )
            write_csv(path, [_row(run, copy)], has_header=False, quoting=csv.QUOTE_ALL)


def _row(run: Run, copy: Run) -> Row:
    seconds = round(copy.duration_s)
    return {
        "DataFactory_Name": WORKSPACE.id,
        "Pipeline_Name": run.job.name,
        "RunId": run.run_id,
        "Source": copy.step.target,
        "Destination": copy.step.target,
        "TriggerType": "ScheduleTrigger",
        "TriggerId": f"{run.started_at:0858%Y%m%d}CU01",
        "TriggerName": "tr_nightly",
        "TriggerTime": stamp(run.scheduled_at or run.started_at, "0Z"),
        "rowsCopied": copy.rows,
        "RowsRead": copy.rows,
        "No_ParallelCopies": 1,
        "copyDuration_in_secs": seconds,
        "effectiveIntegrationRuntime": "ir-selfhosted-01",
        "Source_Type": "SqlServer",
        "Sink_Type": "AzureBlobFS",
        "Execution_Status": "Succeeded",
        "CopyActivity_Start_Time": stamp(copy.started_at, "0Z"),
        "CopyActivity_End_Time": stamp(copy.ended_at, "0Z"),
        "CopyActivity_queuingDuration_in_secs": 3,
        "CopyActivity_timeToFirstByte_in_secs": 1,
        "CopyActivity_transferDuration_in_secs": max(seconds - 3, 0),
    }
