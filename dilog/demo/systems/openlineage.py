"""A sample Airflow DAG, which reports OpenLineage events to a file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dilog.demo.estate import Job, Run, Schedule, Step, Workspace
from dilog.demo.writing import Record, stamp, write_lines

SYSTEM = "openlineage"
WORKSPACE = Workspace("airflow-sample", "airflow-sample", "prod")
_DAG = Step(
    "product_feed",
    "DAG",
    steps=(
        Step("product_feed.rank_products", "TASK", 25, 70, 54_000, target="feed.ranked_products"),
        Step("product_feed.notify_search", "TASK", 8),
    ),
)
JOBS = (Job(WORKSPACE, _DAG, Schedule((5,), 0, age_days=30)),)
_PRODUCER = "https://github.com/apache/airflow/tree/providers-openlineage/2.1.0"


def write(folder: Path, runs: Sequence[Run]) -> None:
    """As the file transport writes them."""
    write_lines(folder / "events.jsonl", (event for run in runs for event in records(run)))


def records(run: Run, parent: Run | None = None) -> Iterator[Record]:
    """The events of a run and its tasks, in order."""
    yield _event(run, parent, "START") | {"eventTime": stamp(run.started_at, "+00:00")}
    for task in run.children:
        yield from records(task, run)
    statistics = {"outputStatistics": {"rowCount": run.rows, "size": run.bytes}}
    output = {"namespace": "s3://sample-lake", "name": run.step.target, "outputFacets": statistics}
    yield _event(run, parent, "COMPLETE") | {"outputs": [output] if run.step.target else []}


def _event(run: Run, parent: Run | None, kind: str) -> Record:
    facets: Record = {"airflowDagRun": {"dagRun": {"conf": {}, "run_type": "scheduled"}}}
    if parent:
        facets = {
            "parent": {"run": {"runId": parent.run_id}, "job": _job(parent)},
            "airflow": {"taskInstance": {"try_number": 1, "pool": "default_pool"}},
        }
    job_type = {"integration": "AIRFLOW", "jobType": run.step.kind, "processingType": "BATCH"}
    return {
        "eventTime": stamp(run.ended_at, "+00:00"),
        "eventType": kind,
        "inputs": [],
        "job": _job(run) | {"facets": {"jobType": job_type}},
        "outputs": [],
        "producer": _PRODUCER,
        "run": {"runId": run.run_id, "facets": facets},
    }


def _job(run: Run) -> Record:
    return {"namespace": WORKSPACE.id, "name": run.step.name}
