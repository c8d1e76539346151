"""A sample dbt project, whose run_results.json is kept after each build.

It reads what Data Factory copies, and feeds two dashboards.
"""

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
_MARGINS = Step(
    f"{_PROJECT} build --select tag:margins",
    "invocation",
    steps=(Step("stg_supplier_prices", "model", 3), Step("fct_margins", "model", 6, 40, 380_000)),
)
JOBS = (
    Job(WORKSPACE, _BUILD, Schedule((4,), 30, age_days=21)),
    Job(WORKSPACE, _MARGINS, Schedule((4,), 40, age_days=21)),
)
_SOURCES = {
    "orders": "dw.orders",
    "customers": "dw.dim_customer",
    "supplier_prices": "stage.supplier_prices",
}
_PARENTS = {
    "stg_orders": ["orders"],
    "fct_orders": ["stg_orders"],
    "dim_customers": ["customers"],
    "unique_fct_orders_id": ["fct_orders"],
    "stg_supplier_prices": ["supplier_prices"],
    "fct_margins": ["fct_orders", "stg_supplier_prices"],
}
_DASHBOARDS = {"Sales": ["fct_orders", "dim_customers"], "CFO": ["fct_margins"]}


def write(folder: Path, runs: Sequence[Run]) -> None:
    """A file for each invocation, and the manifest of the last."""
    write_lines(folder / "manifest.json", [_manifest(runs[-1])])
    for run in runs:
        write_lines(folder / f"run_results_{run.started_at:%Y%m%dT%H%M}.json", records(run))


def records(run: Run) -> Iterator[Record]:
    """The invocation, with its results inside."""
    select = run.step.name.partition("--select")[2].split()
    yield {
        "metadata": _metadata(run, "run-results/v6"),
        "results": [_result(node) for node in run.children],
        "elapsed_time": run.duration_s,
        "args": {"which": "build", "target": "prod", "select": select, "exclude": [], "vars": {}},
    }


def _metadata(run: Run, schema: str) -> Record:
    return {
        "dbt_schema_version": f"https://schemas.getdbt.com/dbt/{schema}.json",
        "dbt_version": "1.10.2",
        "generated_at": stamp(run.ended_at),
        "invocation_id": run.run_id,
        "invocation_started_at": stamp(run.started_at),
        "env": {},
    }


def _manifest(run: Run) -> Record:
    steps = [step for job in JOBS for step in job.design.steps]
    ids = {step.name: _node_id(step) for step in steps}
    ids |= {name: f"source.{_PROJECT}.warehouse.{name}" for name in _SOURCES}

    def depending_on(parents: list[str]) -> Record:
        return {"depends_on": {"nodes": [ids[parent] for parent in parents]}}

    return {
        "metadata": _metadata(run, "manifest/v12") | {"project_name": _PROJECT},
        "nodes": {
            ids[step.name]: {
                "name": step.name,
                "relation_name": _relation(step),
                "config": {"materialized": _materialized(step), "meta": {"owner": "analytics"}},
                **depending_on(_PARENTS[step.name]),
            }
            for step in steps
        },
        "sources": {
            ids[name]: {"name": name, "relation_name": table} for name, table in _SOURCES.items()
        },
        "exposures": {
            f"exposure.{_PROJECT}.{name.lower()}": {
                "name": name.lower(),
                "label": f"{name} dashboard",
                "type": "dashboard",
                "owner": {"name": "finance"},
                **depending_on(parents),
            }
            for name, parents in _DASHBOARDS.items()
        },
    }


def _node_id(step: Step) -> str:
    return f"{step.kind}.{_PROJECT}.{step.name}"


def _relation(step: Step) -> str | None:
    return None if step.kind == "test" else f'"dw"."marts"."{step.name}"'


def _materialized(step: Step) -> str:
    return "test" if step.kind == "test" else "table" if step.rows else "view"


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
        "unique_id": _node_id(node.step),
        "relation_name": _relation(node.step),
    }
