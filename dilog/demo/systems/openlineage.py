"""Sample Airflow DAGs, which report OpenLineage events to a file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dilog.demo.estate import Job, Run, Schedule, Step, Story, Workspace
from dilog.demo.writing import Record, stamp, write_lines

SYSTEM = "openlineage"
WORKSPACE = Workspace("airflow-sample", "airflow-sample", "prod")
_ORDERS = "dw.marts.fct_orders"
_DUE, _PRICED, _SENT = "billing.due_orders", "billing.priced_orders", "billing.invoices"
_DAG = Step(
    "product_feed",
    "DAG",
    steps=(
        Step("product_feed.rank_products", "TASK", 25, 70, 54_000, target="feed.ranked_products"),
        Step("product_feed.notify_search", "TASK", 8),
    ),
)
_BILLING = Step(
    "billing",
    "DAG",
    steps=(
        Step("billing.collect_orders", "TASK", 8, 150, 42_000, source=_ORDERS, target=_DUE),
        Step("billing.price_orders", "TASK", 20, 900, 42_000, source=_DUE, target=_PRICED),
        Step("billing.send_invoices", "TASK", 15, 400, 42_000, source=_PRICED, target=_SENT),
    ),
)
JOBS = (
    Job(WORKSPACE, _DAG, Schedule((5,), 0, age_days=30)),
    Job(
        WORKSPACE,
        _BILLING,
        Schedule((-1,), 30, age_days=30, follows_the_end=True),
        (Story("backlog", 0),),
    ),
)
SETTINGS = """\
[[expect]]
job = "billing"
deadline = "90m"
"""
_OWNERS = {"billing": "finance"}
_PRODUCER = "https://github.com/apache/airflow/tree/providers-openlineage/2.1.0"


def write(folder: Path, runs: Sequence[Run]) -> None:
    """As the file transport writes them."""
    write_lines(folder / "events.jsonl", (event for run in runs for event in records(run)))


def records(run: Run, parent: Run | None = None) -> Iterator[Record]:
    """The events of a run and its tasks, in order."""
    yield _event(run, parent, "START") | {"eventTime": stamp(run.started_at, "+00:00")}
    for task in run.children:
        yield from records(task, run)
    if run.is_running:
        return
    statistics = {"outputStatistics": {"rowCount": run.rows, "size": run.bytes}}
    outputs = [dataset | {"outputFacets": statistics} for dataset in _datasets(run.step.target)]
    yield _event(run, parent, "COMPLETE") | {"outputs": outputs}


def _datasets(name: str | None) -> list[Record]:
    if name is None:
        return []
    namespace = "s3://sample-lake" if name.startswith("feed.") else "oracle://dw.example.com:1522"
    return [{"namespace": namespace, "name": name}]


def _event(run: Run, parent: Run | None, kind: str) -> Record:
    facets: Record = {"airflowDagRun": {"dagRun": {"conf": {}, "run_type": "scheduled"}}}
    if parent:
        facets = {
            "parent": {"run": {"runId": parent.run_id}, "job": _job(parent)},
            "airflow": {"taskInstance": {"try_number": 1, "pool": "default_pool"}},
        }
    job_type = {"integration": "AIRFLOW", "jobType": run.step.kind, "processingType": "BATCH"}
    job_facets: Record = {"jobType": job_type}
    if owner := _OWNERS.get(run.step.name):
        job_facets["ownership"] = {"owners": [{"name": owner}]}
    return {
        "eventTime": stamp(run.ended_at, "+00:00"),
        "eventType": kind,
        "inputs": _datasets(run.step.source),
        "job": _job(run) | {"facets": job_facets},
        "outputs": [],
        "producer": _PRODUCER,
        "run": {"runId": run.run_id, "facets": facets},
    }


def _job(run: Run) -> Record:
    return {"namespace": WORKSPACE.id, "name": run.step.name}
