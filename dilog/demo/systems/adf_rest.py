"""A sample factory without diagnostic logs, whose runs were saved from the REST API."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dilog.demo.estate import Job, Run, Schedule, Step, Workspace
from dilog.demo.writing import Record, stamp, write_document

SYSTEM = "adf"
WORKSPACE = Workspace("adf-sample-finance", "adf-sample-finance", "prod")
_FACTORY = (
    "/SUBSCRIPTIONS/SAMPLE/RESOURCEGROUPS/SAMPLE/PROVIDERS/MICROSOFT.DATAFACTORY/FACTORIES/"
    + WORKSPACE.id.upper()
)
_LEDGER = Step(
    "pl_general_ledger",
    "pipeline",
    steps=(
        Step("copy_journals", "Copy", 14, 40, 120_000),
        Step("post_balances", "SqlServerStoredProcedure", 35),
    ),
)
JOBS = (Job(WORKSPACE, _LEDGER, Schedule((4,), 10, age_days=30)),)


def write(folder: Path, runs: Sequence[Run]) -> None:
    """One response for the pipeline runs and one for their activities."""
    rows = [row for run in runs for row in records(run)]
    for name, key in (("pipeline-runs", "runId"), ("activity-runs", "activityRunId")):
        write_document(folder / f"{name}.json", {"value": [row for row in rows if key in row]})


def records(run: Run) -> Iterator[Record]:
    """A pipeline run, then its activity runs."""
    yield {
        "id": f"{_FACTORY}/pipelineruns/{run.run_id}",
        "runId": run.run_id,
        "runGroupId": run.run_id,
        "pipelineName": run.step.name,
        "parameters": {"ledger": "GB01"},
        "invokedBy": {"name": "tr_ledger_daily", "invokedByType": "ScheduleTrigger"},
        "runStart": stamp(run.started_at, "0Z"),
        "runEnd": stamp(run.ended_at, "0Z"),
        "durationInMs": round(run.duration_s * 1000),
        "status": "Succeeded",
        "message": "",
        "lastUpdated": stamp(run.ended_at, "0Z"),
        "isLatest": True,
    }
    for step in run.children:
        figures = {"rowsRead": step.rows, "rowsCopied": step.rows, "dataRead": step.bytes}
        yield {
            "activityRunId": step.run_id,
            "activityName": step.step.name,
            "activityType": step.step.kind,
            "activityRunStart": stamp(step.started_at, "0Z"),
            "activityRunEnd": stamp(step.ended_at, "0Z"),
            "durationInMs": round(step.duration_s * 1000),
            "pipelineName": run.step.name,
            "pipelineRunId": run.run_id,
            "status": "Succeeded",
            "retryAttempt": None,
            "output": {} if step.rows is None else figures,
            "error": {"errorCode": "", "message": "", "failureType": "", "target": step.step.name},
            "userProperties": {},
        }
