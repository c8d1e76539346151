"""A sample Synapse pipeline, as the Azure portal exports it from Log Analytics."""

from collections.abc import Sequence
from pathlib import Path

from dilog.demo.estate import Job, Run, Schedule, Step, Workspace
from dilog.demo.writing import Row, stamp, write_csv

SYSTEM = "adf"
WORKSPACE = Workspace("syn-sample", "syn-sample", "prod")
_RESOURCE = (
    f"/subscriptions/0/resourcegroups/sample/providers/microsoft.synapse/workspaces/{WORKSPACE.id}"
)
_STEPS = (Step("score_customers", "SynapseNotebook", 140), Step("publish_scores", "Script", 18))
JOBS = (
    Job(
        WORKSPACE,
        Step("pl_churn_scores", "pipeline", steps=_STEPS),
        Schedule((3,), 35, age_days=21),
    ),
)


def write(folder: Path, runs: Sequence[Run]) -> None:
    """One query over both tables, with each run's last row."""
    write_csv(folder / "query_data.csv", (_row(top, run) for top in runs for run in top.walk()))


def _row(top: Run, run: Run) -> Row:
    activity = {
        "PipelineRunId": top.run_id,
        "ActivityRunId": run.run_id,
        "ActivityName": run.step.name,
        "ActivityType": run.step.kind,
    }
    return {
        "TimeGenerated [UTC]": stamp(run.ended_at),
        "Category": f"Integration{'Pipeline' if run is top else 'Activity'}Runs",
        "Status": "Succeeded",
        "Start [UTC]": stamp(run.started_at),
        "End [UTC]": stamp(run.ended_at),
        "PipelineName": top.job.name,
        "_ResourceId": _RESOURCE,
    } | ({"RunId": run.run_id} if run is top else activity)
