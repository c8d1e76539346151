"""OpenLineage events, from Airflow, Spark, Flink, dbt and others. A run is all events of one id."""

import polars as pl

from dilog.model.datasets import READ, WRITE
from dilog.model.items import stable
from dilog.model.status import Status, is_finished
from dilog.parsing.numbers import count
from dilog.parsing.times import instant, unless_placeholder
from dilog.readers.airflow import facets as airflow
from dilog.readers.airflow.common import waited
from dilog.readers.format import Context, Format, Parsed, Record
from dilog.readers.values import checked, filled, per_value, status, text_map, texts

STATUSES = {
    "start": Status.RUNNING,
    "running": Status.RUNNING,
    "complete": Status.SUCCEEDED,
    "fail": Status.FAILED,
    "abort": Status.CANCELLED,
}
_KINDS = {"dag": "DAG", "sql_job": "SQL", "query": "SQL"}
_INTEGRATION = r"(?:/integration|github\.com/apache)/([\w-]+)"

_PARENT = pl.Struct(
    {"run": pl.Struct(texts("runId")), "job": pl.Struct(texts("namespace", "name"))}
)
_ERROR = pl.Struct(texts("message", "stackTrace"))
_RUN_FACETS = {
    "parent": _PARENT,
    "parentRun": _PARENT,
    "errorMessage": _ERROR,
    "spark.exception": _ERROR,
    "nominalTime": pl.Struct(texts("nominalStartTime")),
    **airflow.FACETS,
}
_JOB_TYPE = pl.Struct(texts("integration", "jobType", "processingType"))
_OWNERSHIP = pl.Struct({"owners": pl.List(pl.Struct(texts("name")))})
_JOB_FACETS = pl.Struct({"jobType": _JOB_TYPE, "ownership": _OWNERSHIP})
_STATISTICS = pl.Struct(texts("rowCount", "size"))
_INPUT_FACETS = pl.Struct(
    {
        "inputStatistics": _STATISTICS,
        "dataQualityAssertions": pl.Struct({"assertions": pl.List(pl.Struct(texts("success")))}),
    }
)
_OUTPUT_FACETS = pl.Struct({"outputStatistics": _STATISTICS})
_SYMLINKS = pl.Struct({"identifiers": pl.List(pl.Struct(texts("namespace", "name")))})

_each = pl.element()


def _datasets(facets: str, shape: pl.Struct) -> pl.List:
    """Some producers put a dataset's statistics under `facets`."""
    others = pl.Struct({**shape.to_schema(), "symlinks": _SYMLINKS})
    return pl.List(pl.Struct({**texts("namespace", "name"), facets: shape, "facets": others}))


def _recognises(record: Record) -> bool:
    return "eventTime" in record and ("run" in record or "job" in record or "dataset" in record)


def _read(records: pl.LazyFrame, context: Context) -> Parsed:
    # Events about a dataset or a job as such have no run.
    has_run = pl.col("run").is_not_null()
    kinds = records.select("row", kind=pl.when(has_run).then(pl.lit("run event")))
    word, time = pl.col("eventType"), instant(pl.col("eventTime"), context.options.timezone)
    events = (
        records.filter(has_run)
        .with_columns(word.str.to_uppercase())
        .with_columns(
            pl.col("run").struct["facets"].struct.unnest(),
            run_id=filled(pl.col("run").struct["runId"].str.to_lowercase()),
            observed_at=unless_placeholder(time),
            status=pl.when(word != "OTHER").then(status(word, STATUSES)),
            source_status=pl.when(word != "OTHER").then(word),
        )
    )
    events, rejected = checked(
        events.with_columns(final=is_finished.fill_null(False)),
        {
            "the event has no run.runId": pl.col("run_id").is_null(),
            "eventTime is not a readable time": pl.col("observed_at").is_null(),
        },
    )
    events = events.with_columns(parent=pl.coalesce("parent", "parentRun"))
    observations = [
        _runs(events),
        _parents(events),
        _volumes(events, "input", "read"),
        _volumes(events, "output", "written"),
        *airflow.observations(events, _parent_id),
    ]
    return Parsed(observations, kinds, problems=[rejected])


_parent_id = filled(pl.col("parent").struct["run"].struct["runId"].str.to_lowercase())


def _runs(events: pl.LazyFrame) -> pl.LazyFrame:
    job, time = pl.col("job").struct, pl.col("observed_at")
    job_type = job["facets"].struct["jobType"].struct
    owners = job["facets"].struct["ownership"].struct["owners"].list.eval(_each.struct["name"])
    task, dag_run = airflow.task, airflow.dag_run
    error = pl.coalesce("errorMessage", "spark.exception").struct
    started = pl.when(pl.col("source_status") == "START").then(time)
    runtime = pl.coalesce(
        job_type["integration"].str.to_lowercase(),
        per_value(pl.col("producer"), lambda producer: producer.str.extract(_INTEGRATION)),
    )
    return events.select(
        "row",
        "run_id",
        "observed_at",
        "status",
        "source_status",
        parent_run_id=pl.when(_parent_id != pl.col("run_id")).then(_parent_id),
        **_identity(pl.col("job")),
        # Only some events of a DAG run have its id.
        run_name=pl.when(job_type["jobType"].ne_missing("DAG")).then(
            pl.coalesce(dag_run["run_id"], airflow.place, job["name"])
        ),
        kind=job_type["jobType"].str.to_lowercase().replace(_KINDS),
        is_job=job_type["jobType"].is_in(["DAG", "APPLICATION"]),
        # Unlike started_at, this takes the earliest: Spark and Airflow's sensors repeat START.
        first_log_at=started,
        ended_at=pl.when("final").then(time),
        queue_s=waited(instant(task["queued_dttm"]), started),
        place=airflow.place,
        parameters=dag_run["conf"],
        runtime=runtime,
        owner=pl.coalesce(filled(owners.list.sort().list.join(", ")), airflow.task_owner),
        # Spark renames a query as it plans it, and reports a start and an end for each of its jobs.
        never_reused=pl.when(runtime == "spark").then(True),
        error_message=pl.coalesce(filled(error["message"]), filled(error["stackTrace"])),
        source=_names("inputs"),
        target=_names("outputs"),
        datasets=_read_and_written(),
        note=_failed_assertions(),
        attributes=text_map(
            processing_type=job_type["processingType"],
            nominal_start=pl.col("nominalTime").struct["nominalStartTime"],
            pool=task["pool"],
            map_index=airflow.map_index,
            log_url=task["log_url"],
        ),
    )


def _identity(job: pl.Expr) -> dict[str, pl.Expr]:
    return {
        "workspace": filled(job.struct["namespace"]),
        "name": per_value(filled(job.struct["name"]), stable),
    }


def _names(datasets: str) -> pl.Expr:
    names = pl.col(datasets).list.eval(_each.struct["name"])
    several = pl.when(names.list.len() > 1).then(names)  # sorting a list of one is as slow as any
    return filled(pl.coalesce(several.list.unique().list.sort(), names).list.join(", "))


def _read_and_written() -> pl.Expr:
    dataset = _each.struct
    link = dataset["facets"].struct["symlinks"].struct["identifiers"].list.first().struct

    def entries(side: str, direction: str) -> pl.Expr:
        entry = pl.struct(
            direction=pl.lit(direction),
            namespace=filled(dataset["namespace"]),
            table=filled(dataset["name"]),
            link_namespace=link["namespace"],
            link_table=link["name"],
        )
        return pl.col(side).list.eval(entry).fill_null([])

    both = pl.concat_list(entries("inputs", READ), entries("outputs", WRITE))
    return pl.when(both.list.len() > 0).then(both)


def _facet(dataset: pl.Expr, side: str, name: str) -> pl.Expr:
    return pl.coalesce(dataset.struct[place].struct[name] for place in (f"{side}Facets", "facets"))


def _failed_assertions() -> pl.Expr:
    """A dbt test run is COMPLETE even when its assertions fail."""
    assertions = _facet(_each, "input", "dataQualityAssertions").struct["assertions"]
    outcomes = pl.col("inputs").list.eval(assertions.explode().struct["success"].drop_nulls())
    failed = outcomes.list.count_matches("false")
    note = pl.format("{} of {} data quality assertions failed.", failed, outcomes.list.len())
    return pl.when(failed > 0).then(note)


def _parents(events: pl.LazyFrame) -> pl.LazyFrame:
    """What events say of their parents, whose own events may be missing."""
    job = pl.col("parent").struct["job"]
    return (
        events.select("file", run_id=_parent_id, **_identity(job))
        .drop_nulls("run_id")
        .unique()
        .with_columns(observed_at=None, exactness=0, mention=True)
    )


def _volumes(events: pl.LazyFrame, side: str, verb: str) -> pl.LazyFrame:
    """A part for each dataset: its statistics may come on any event, and on several."""
    dataset = pl.col(f"{side}s")
    figures = _facet(dataset, side, f"{side}Statistics").struct
    names = (dataset.struct[key].fill_null("") for key in ("namespace", "name"))
    volumes = {f"rows_{verb}": count(figures["rowCount"]), f"bytes_{verb}": count(figures["size"])}
    return (
        events.select("file", "run_id", "observed_at", "final", dataset)
        .explode(f"{side}s")
        .select(
            "file", "run_id", "observed_at", "final", **volumes, part=pl.format("{} {}", *names)
        )
        .filter(pl.any_horizontal(pl.col(*volumes).is_not_null()))
    )


FORMAT = Format(
    name="openlineage",
    title="OpenLineage events",
    system="openlineage",
    version=5,
    recognises=_recognises,
    fields={
        **texts("eventType", "eventTime", "producer"),
        "run": pl.Struct({**texts("runId"), "facets": pl.Struct(_RUN_FACETS)}),
        "job": pl.Struct({**texts("namespace", "name"), "facets": _JOB_FACETS}),
        "inputs": _datasets("inputFacets", _INPUT_FACETS),
        "outputs": _datasets("outputFacets", _OUTPUT_FACETS),
    },
    read=_read,
    envelopes=("events",),
    logged_as=r'\{\s*"event(?:Time|Type)"',  # the console transport
)
