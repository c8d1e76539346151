"""A sample OCI workspace without service logs, whose task runs were listed through the API."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dilog.demo.estate import Job, Run, Schedule, Step, Workspace
from dilog.demo.oci_objects import ocid
from dilog.demo.writing import Record, id_of, stamp, write_document

SYSTEM = "oci-di"
WORKSPACE = Workspace(ocid("disworkspace", "people"), "oci-sample-people", "prod")
_TASK = Step("load-timesheets", "DATA_LOADER_TASK", 45, 30, 21_000)
JOBS = (Job(WORKSPACE, _TASK, Schedule((5,), 40, age_days=30)),)


def write(folder: Path, runs: Sequence[Run]) -> None:
    """One list, with the workspace added to each run as docs/formats/oci.md says."""
    items = [record for run in runs for record in records(run)]
    write_document(folder / "task-runs.json", {"items": items})


def records(run: Run) -> Iterator[Record]:
    """The task run."""
    start, end = (round(time.timestamp() * 1000) for time in (run.started_at, run.ended_at))
    task = {"type": run.step.kind, "key": id_of(run.step.name), "name": run.step.name}
    yield {
        "key": run.run_id,
        "modelType": "TASK_RUN",
        "name": f"{run.step.name}_{start}_{start % 10**8:08}",
        "status": "SUCCESS",
        "taskType": run.step.kind,
        "startTimeMillis": start,
        "endTimeMillis": end,
        "recordsWritten": run.rows,
        "bytesProcessed": run.bytes,
        "metadata": {
            "timeUpdated": stamp(run.ended_at),
            "aggregatorKey": task["key"],
            "aggregator": task,
        },
        "workspaceId": WORKSPACE.id,
        "applicationName": "People",
    }
