"""A sample data check-in workflow, as the Monitoring Engine indexes it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dilog.demo.estate import Job, Run, Schedule, Step, Workspace
from dilog.demo.writing import Record, id_of, stamp, write_lines

SYSTEM = "monitoring-engine"
WORKSPACE = Workspace("organisation 900", "check-in-sample", "prod")
_BLOCKS = {"FilesHarvester": "Harvester", "DataMapper": "Mapping", "ExportData": "Loader"}
_COLUMNS = 12
_WORKFLOW = Step(id_of("sample meter readings"), "data-checkin", 8, 30, 96_000, is_steady=True)
JOBS = (Job(WORKSPACE, _WORKFLOW, Schedule((6,), 15, age_days=30)),)


def write(folder: Path, runs: Sequence[Run]) -> None:
    """A dump of each of the two indices."""
    write_lines(folder / "execution.jsonl", (record for run in runs for record in records(run)))
    write_lines(folder / "execution_log.jsonl", (line for run in runs for line in _lines(run)))


def records(run: Run) -> Iterator[Record]:
    """The execution."""
    rows = run.rows or 0
    figures = {
        "inputRecords": rows,
        "outputRecords": rows,
        "transformedValues": rows,
        "nullValues": rows // 50,
    }
    shape = {"inputColumns": _COLUMNS, "outputColumns": _COLUMNS}
    totals = {"transformedRecords": rows, "totalValues": rows * _COLUMNS}
    yield {
        "executionId": run.run_id,
        "workflowId": run.step.name,
        "workflowType": run.step.kind,
        "jobId": "21",
        "inputAssetIds": [],
        "outputAssetIds": [16],
        "userId": 1,
        "organisationId": 900,
        "status": "completed",
        "duration": run.duration_s,
        "createdAt": stamp(run.started_at, ""),
        "finishedAt": stamp(run.ended_at, ""),
        "stats": [
            {"blockId": block, "taskId": id_of(block), "displayName": name} | figures | shape
            for block, name in _BLOCKS.items()
        ],
        "errors": [],
        "failedTaskId": None,
        "failedBlockId": None,
        "metrics": [{"assetId": 16} | figures | totals],
    }


def _lines(run: Run) -> Iterator[Record]:
    for time, message in ((run.started_at, "Execution started"), (run.ended_at, "Data loaded")):
        yield {
            "execution_id": run.run_id,
            "context": "ExecutionService",
            "level": "info",
            "message": message,
            "timestamp": stamp(time, "+00:00"),
        }
