"""What Airflow's own facets add to its OpenLineage events."""

import polars as pl

from dilog.model.items import stable
from dilog.model.schema import TEXT_MAP
from dilog.model.status import STATUS, Status
from dilog.parsing.numbers import count
from dilog.parsing.times import instant
from dilog.readers.airflow import common
from dilog.readers.values import filled, per_value, texts

_DAG_AND_RUN = {
    "dag": pl.Struct(
        {
            **texts("dag_id", "owner", "tags", "timetable_summary", "schedule_interval"),
            "timetable": pl.Struct(texts("expression", "timezone")),
        }
    ),
    "dagRun": pl.Struct(
        {
            **texts("dag_id", "run_id", "run_type", "start_date", "logical_date", "execution_date"),
            "conf": TEXT_MAP,
        }
    ),
}
_TASK = pl.Struct(texts("try_number", "map_index", "queued_dttm", "pool", "log_url"))
FACETS = {
    "airflowDagRun": pl.Struct(_DAG_AND_RUN),
    "airflow": pl.Struct(
        {**_DAG_AND_RUN, "taskInstance": _TASK, "task": pl.Struct(texts("owner"))}
    ),
    "airflow_mappedTask": pl.Struct(texts("mapIndex")),
    "airflowState": pl.Struct({"tasksState": TEXT_MAP}),
    "processing_engine": pl.Struct(texts("version")),
}

task = pl.col("airflow").struct["taskInstance"].struct
task_owner = pl.col("airflow").struct["task"].struct["owner"]
dag_run = pl.col("airflowDagRun").struct["dagRun"].struct

_job = pl.col("job").struct
_is_task = pl.col("airflow").is_not_null()
map_index = count(pl.coalesce(task["map_index"], pl.col("airflow_mappedTask").struct["mapIndex"]))
place = pl.when(_is_task).then(common.place(_job["name"], map_index))


def observations(events: pl.LazyFrame, parent_id: pl.Expr) -> list[pl.LazyFrame]:
    """Of events that have a `run_id`, and their facets as columns."""
    return [_attempts(events), _never_run(events), *_dag_runs(events, parent_id)]


def _attempts(events: pl.LazyFrame) -> pl.LazyFrame:
    """Before 2.10, `try_number` is one too high once a try has succeeded. So its START stands."""
    number, word = count(task["try_number"]), pl.col("source_status")
    is_old = pl.col("processing_engine").struct["version"].str.contains(r"^2\.\d\.")
    is_ahead = is_old & (word == "COMPLETE") & (number > 1)
    return events.filter(number > 0).select(
        "row",
        "run_id",
        "observed_at",
        attempt=pl.when(is_ahead).then(number - 1).otherwise(number),
        final=word.eq_missing("START"),
        mention=True,
    )


def _never_run(events: pl.LazyFrame) -> pl.LazyFrame:
    """A task whose upstream failed sends no event. The DAG's last one names it."""
    states = pl.col("airflowState").struct["tasksState"].map.entries()
    tasks = (
        events.select("row", "run_id", "observed_at", dag=_job["name"], states=states)
        .drop_nulls("states")
        .explode("states")
        .unnest("states")
        .filter(pl.col("value") == "upstream_failed")
        .with_columns(place=pl.format("{}.{}", "dag", "key"))
    )
    return tasks.select(
        "row",
        "observed_at",
        "place",
        run_id=pl.format("{}/{}", "run_id", "place"),
        parent_run_id="run_id",
        name=per_value(pl.col("place"), stable),
        run_name="place",
        kind=pl.lit(common.TASK),
        runtime=pl.lit(common.RUNTIME),
        status=pl.lit(Status.SKIPPED, STATUS),
        source_status="value",
    )


def _dag_runs(events: pl.LazyFrame, parent_id: pl.Expr) -> list[pl.LazyFrame]:
    """The events of a DAG run and of its tasks all describe it. `dags test` sends no START."""

    def described(name: str) -> pl.Expr:
        return pl.coalesce(pl.col(f).struct[name] for f in ("airflowDagRun", "airflow"))

    dag, run = pl.col("dag").struct, pl.col("run").struct
    timetable = dag["timetable"].struct
    runs = (
        events.select(
            "file",
            "observed_at",
            run_id=pl.when(_is_task).then(parent_id).otherwise("run_id"),
            dag=described("dag"),
            run=described("dagRun"),
        )
        .drop_nulls(["run_id", "run"])
        .select(
            "file",
            "run_id",
            "observed_at",
            dag_id=pl.coalesce(dag["dag_id"], run["dag_id"]),
            run_name=filled(run["run_id"]),
            trigger=run["run_type"],
            logical=instant(pl.coalesce(run["logical_date"], run["execution_date"])),
            started_at=instant(run["start_date"]),
            owner=dag["owner"],
            tags=dag["tags"],
            schedule=pl.coalesce(
                timetable["expression"], dag["timetable_summary"], dag["schedule_interval"]
            ),
            timezone=timetable["timezone"],
        )
        .group_by(pl.exclude("observed_at"))
        .agg(pl.col("observed_at").max())
        .cache()
    )
    facts = runs.select(
        *("file", "run_id", "observed_at", "run_name", "trigger", "started_at"),
        kind=pl.lit(common.DAG),
        attributes=common.dag_attributes(),
        mention=True,
        exactness=0,
    )
    return [facts, *common.aliases(runs, "observed_at")]
