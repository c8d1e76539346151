"""A sample pipeline in Microsoft Fabric, known by its item id alone."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dilog.demo.estate import Job, Run, Schedule, Step, Workspace
from dilog.demo.writing import Record, id_of, stamp, write_document

SYSTEM = "adf"
WORKSPACE = Workspace("fabric-sample", "fabric-sample", "prod")
_PIPELINE = Step(id_of("sample Fabric item"), "pipeline", steps=(Step("Tidy lakehouse", "", 150),))
JOBS = (Job(WORKSPACE, _PIPELINE, Schedule((5,), 20, age_days=14)),)


def write(folder: Path, runs: Sequence[Run]) -> None:
    """The job instances, and their activity runs, which alone name the workspace."""
    instances = [record for run in runs for record in records(run)]
    write_document(folder / "job-instances.json", {"value": instances})
    activities = [_activity(step, run) for run in runs for step in run.children]
    write_document(folder / "activity-runs.json", {"value": activities})


def records(run: Run) -> Iterator[Record]:
    """The job instance. Its times have no zone."""
    yield {
        "id": run.run_id,
        "itemId": run.step.name,
        "jobType": "Pipeline",
        "invokeType": "Scheduled",
        "status": "Completed",
        "failureReason": None,
        "rootActivityId": id_of(run.run_id),
        "startTimeUtc": stamp(run.started_at, "0"),
        "endTimeUtc": stamp(run.ended_at, "0"),
    }


def _activity(step: Run, run: Run) -> Record:
    return {
        "id": f"/PROVIDERS/MICROSOFT.TRIDENT/WORKSPACES/{WORKSPACE.id}/pipelineruns/{run.run_id}",
        "activityRunId": step.run_id,
        "activityName": step.step.name,
        "activityType": "TridentNotebook",
        "activityRunStart": stamp(step.started_at, "0Z"),
        "activityRunEnd": stamp(step.ended_at, "0Z"),
        "pipelineName": run.step.name,
        "pipelineRunId": run.run_id,
        "status": "Succeeded",
    }
