"""A sample dbt project, whose run_results.json is kept after each build."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dilog.demo.estate import Job, Run, Schedule, Step, Workspace
from dilog.demo.writing import Record, stamp, write_lines

SYSTEM = "dbt"
_PROJECT = "sample_marts"
WORKSPACE = Workspace(f"{_PROJECT}/prod", "dbt-sample", "prod")
_BUILD = Step(
    f"{_PROJECT} build",
    "invocation",
    steps=(
        Step("stg_orders", "model", 3),
        Step("fct_orders", "model", 6, 55, 380_000),
        Step("dim_customers", "model", 5, 20, 310_000, is_steady=True),
        Step("unique_fct_orders_id", "test", 4),
    ),
)
JOBS = (Job(WORKSPACE, _BUILD, Schedule((4,), 30, age_days=21)),)


def write(folder: Path, runs: Sequence[Run]) -> None:
    """A file for each invocation."""
    for run in runs:
        write_lines(folder / f"run_results_{run.started_at:%Y%m%dT%H%M}.json", records(run))


def records(run: Run) -> Iterator[Record]:
    """The invocation, with its results inside."""
    yield {
        "metadata": {
            "dbt_schema_version": "https://schemas.getdbt.com/dbt/run-results/v6.json",
            "dbt_version": "1.10.2",
            "generated_at": stamp(run.ended_at),
            "invocation_id": run.run_id,
            "invocation_started_at": stamp(run.started_at),
            "env": {},
        },
        "results": [_result(node) for node in run.children],
        "elapsed_time": run.duration_s,
        "args": {"which": "build", "target": "prod", "select": [], "exclude": [], "vars": {}},
    }


def _result(node: Run) -> Record:
    is_test = node.step.kind == "test"
    code = "CREATE VIEW" if node.rows is None else "SELECT"
    timing = {"started_at": stamp(node.started_at), "completed_at": stamp(node.ended_at)}
    return {
        "status": "pass" if is_test else "success",
        "timing": [{"name": "execute"} | timing],
        "thread_id": "Thread-1",
        "execution_time": node.duration_s,
        "adapter_response": {} if is_test else {"code": code, "rows_affected": node.rows or -1},
        "message": None if is_test else code,
        "failures": 0 if is_test else None,
        "unique_id": f"{node.step.kind}.{_PROJECT}.{node.step.name}",
        "relation_name": None if is_test else f'"dw"."marts"."{node.step.name}"',
    }
