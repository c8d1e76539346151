"""Azure Data Factory's pipeline, activity and trigger runs, whichever export they come in.

Each export's reader renames its fields to the names used here.
"""

import polars as pl
import polars.selectors as cs

from dilog.model.items import named_value, stable
from dilog.model.schema import total
from dilog.model.status import Status
from dilog.parsing.numbers import count, number
from dilog.parsing.times import instant, unless_placeholder
from dilog.readers.adf import inputs
from dilog.readers.values import (
    attempt_after,
    checked,
    filled,
    per_value,
    status,
    text_map,
    texts,
    with_times,
)

SYSTEM = "adf"
STATUSES = {
    **dict.fromkeys(("queued", "waiting", "waitingondependency", "notstarted"), Status.QUEUED),
    **dict.fromkeys(("inprogress", "canceling", "cancelling"), Status.RUNNING),
    **dict.fromkeys(("succeeded", "completed"), Status.SUCCEEDED),
    **dict.fromkeys(("failed", "timedout"), Status.FAILED),
    **dict.fromkeys(("cancelled", "canceled"), Status.CANCELLED),
    **dict.fromkeys(("skipped", "inactive", "deduped"), Status.SKIPPED),
}
KINDS = {
    "Copy": "copy",
    "ExecuteDataFlow": "data flow",
    "SqlServerStoredProcedure": "SQL",
    "Script": "SQL",
}
CONTAINERS = ["ForEach", "IfCondition", "Until", "Switch"]

ERROR = pl.Struct(texts("errorCode", "message", "failureType"))
_STORE = pl.Struct(texts("type"))
_PHASES = pl.Struct(texts("queuingDuration", "timeToFirstByte", "transferDuration"))
_SINK = pl.Struct(
    {"rowsWritten": pl.String, "sources": pl.Map(pl.String, pl.Struct(texts("rowsRead")))}
)
EXECUTION_DETAILS = pl.List(
    pl.Struct({"source": _STORE, "sink": _STORE, "detailedDurations": _PHASES})
)
OUTPUT = pl.Struct(
    {
        **texts("rowsRead", "rowsCopied", "rowsSkipped", "dataRead", "dataWritten", "filesRead"),
        **texts("filesWritten", "copyDuration", "usedParallelCopies", "usedDataIntegrationUnits"),
        **texts("usedCloudDataMovementUnits", "effectiveIntegrationRuntime", "pipelineRunId"),
        "executionDetails": EXECUTION_DETAILS,
        "errors": pl.List(pl.Struct(texts("Message"))),
        "billingReference": pl.Struct(
            {"billableDuration": pl.List(pl.Struct(texts("duration", "unit")))}
        ),
        "runStatus": pl.Struct(
            {"computeAcquisitionDuration": pl.String, "metrics": pl.Map(pl.String, _SINK)}
        ),
    }
)

Read = tuple[list[pl.LazyFrame], list[pl.LazyFrame]]
"""Observations and problems."""

_output, _each = pl.col("output").struct, pl.element()
_FACTORY = r"^.*/(?:factories|workspaces)/([^/]+)"
_FACTORY_ID = r"^(.+/(?:factories|workspaces)/[^/]+)"
_NOT_YET = "1601-01-01T00:00:00Z"


def pipeline_runs(records: pl.LazyFrame) -> Read:
    """Needs `run_id`, `name`, `status`, `observed_at`, `start`, `end`, `resource`, `is_debug`,
    `group_id`, `execution_start`, `message`, `parameters` (a map) and the caller's `invoker_id`,
    `invoker_name`, `invoker_type` and `invoker_run_id`. May have `invoker_pipeline` and
    `failure_type`. Times are ISO text or parsed.
    """
    records, problems = _usable(records)
    absent = {"invoker_pipeline", "failure_type"}.difference(records.collect_schema())
    records = records.with_columns(**dict.fromkeys(absent, pl.lit(None, pl.String)))
    run_id, group = pl.col("run_id"), pl.col("group_id").str.to_lowercase()
    caller = filled(pl.col("invoker_run_id").str.to_lowercase())
    is_called = caller.is_not_null() | pl.col("invoker_type").eq_missing("PipelineActivity")
    rerun_of = pl.when(group != run_id).then(filled(group))
    waited = unless_placeholder(instant(pl.col("execution_start"))) - unless_placeholder(
        pl.col("start")
    )
    runs = records.select(
        *_shared(),
        kind=pl.lit("pipeline"),
        is_job=True,
        rerun_of=rerun_of,
        # A rerun from a failed activity skips the ones before it, and no record says if it did.
        is_partial=pl.when(rerun_of.is_not_null()).then(True),
        parent_run_id=caller,
        called_by=pl.when(is_called).then(pl.col("invoker_id").str.to_lowercase()),
        queue_s=(waited.dt.total_microseconds() / 1e6).clip(0),
        trigger=pl.when(~is_called).then(filled(pl.col("invoker_name"))),
        error_message=filled(pl.col("message")),
        parameters="parameters",
        attributes=text_map(
            resource=_of_resource(_FACTORY_ID),
            trigger_type=pl.col("invoker_type"),
            failure_type=filled(pl.col("failure_type")),
        ),
    )
    return [runs, _pipelines_named(records, caller, "invoker_pipeline")], problems


def activity_runs(records: pl.LazyFrame) -> Read:
    """Needs `run_id`, `name`, `status`, `observed_at`, `start`, `end`, `resource`, `is_debug`,
    `pipeline_run_id`, `pipeline_name`, `type`, `retries`, `input` (inputs.INPUT), `output`
    (OUTPUT), `error` (ERROR) and `user_properties` (a map).
    """
    records, problems = _usable(records)
    records = records.with_columns(
        source=_property("source", "source_table"),
        target=_property("destination", "target", "sink", "table", "table_name", "entity"),
    )
    error, source, target = pl.col("error").struct, pl.col("source"), pl.col("target")
    pipeline_run = filled(pl.col("pipeline_run_id").str.to_lowercase())
    activities = records.select(
        *_shared(),
        *_figures(),
        parent_run_id=pipeline_run,
        kind=pl.col("type").replace(KINDS),
        is_container=pl.col("type").is_in(CONTAINERS),
        attempt=attempt_after(pl.col("retries")),
        error_code=filled(error["errorCode"]),
        error_message=pl.coalesce(
            filled(error["message"]), _output["errors"].list.first().struct["Message"]
        ),
        source=source,
        target=target,
        datasets=inputs.datasets(pl.col("input"), source, target),
        item=stable(pl.coalesce(target, source)),
        parameters="user_properties",
        attributes=text_map(
            failure_type=filled(error["failureType"]),
            source_type=_output["executionDetails"].list.first().struct["source"].struct["type"],
            sink_type=_output["executionDetails"].list.last().struct["sink"].struct["type"],
        ),
    )
    pipelines = _pipelines_named(records, pipeline_run, "pipeline_name")
    calls = pl.col("type").is_in(["ExecutePipeline", "InvokePipeline"])
    children = records.select(
        "file",
        run_id=pl.when(calls).then(_output["pipelineRunId"]).str.to_lowercase(),
        called_by="run_id",
    )
    return [activities, pipelines, _mentions(children)], problems


def trigger_runs(records: pl.LazyFrame) -> Read:
    """Needs `name`, `scheduled_at` (a time) and `pipelines` (a map of name to run id)."""
    started = records.select(
        "row", "scheduled_at", trigger="name", run_id=pl.col("pipelines").map.values()
    ).explode("run_id")
    return [_mentions(started.with_columns(pl.col("run_id").str.to_lowercase()))], []


def all_runs(pipelines: pl.LazyFrame, activities: pl.LazyFrame, triggers: pl.LazyFrame) -> Read:
    """The three kinds of one export together."""
    kinds = ((pipeline_runs, pipelines), (activity_runs, activities), (trigger_runs, triggers))
    results = [read(records) for read, records in kinds]
    return (
        [frame for observations, _ in results for frame in observations],
        [frame for _, problems in results for frame in problems],
    )


def _property(*names: str) -> pl.Expr:
    def value(properties: pl.Series) -> pl.Series:
        return properties.to_frame().with_columns(value=named_value(properties, names))["value"]

    return pl.col("user_properties").map_batches(value, pl.String, is_elementwise=True)


def _pipelines_named(records: pl.LazyFrame, run_id: pl.Expr, name: str) -> pl.LazyFrame:
    """The pipeline runs above these records, whose own records may be missing."""
    facts = records.select("file", "is_debug", run_id=run_id, name=filled(pl.col(name)))
    return _mentions(facts).with_columns(kind=pl.lit("pipeline"), is_job=True)


def _mentions(facts: pl.LazyFrame) -> pl.LazyFrame:
    return (
        facts.drop_nulls("run_id")
        .unique()
        .with_columns(observed_at=None, exactness=0, mention=True)
    )


def _usable(records: pl.LazyFrame) -> tuple[pl.LazyFrame, list[pl.LazyFrame]]:
    records, rejected = checked(
        records, {"the record has no run id": filled(pl.col("run_id")).is_null()}
    )
    records = records.with_columns(
        pl.col("run_id").str.to_lowercase(),
        # The end of an unfinished run is written shorter than real times, and is slow to parse.
        (cs.by_name("end") & cs.string()).replace(_NOT_YET, None),
        pl.col("resource").str.replace(r"(?i)/(?:pipeline|activity)runs/.*", ""),
    )
    records, unreadable = with_times(records, "start", "end")
    return records, [rejected, *unreadable]


def _of_resource(pattern: str) -> pl.Expr:
    return per_value(
        pl.col("resource"),
        lambda resource: resource.str.to_lowercase().str.extract(pattern),
    )


def _shared() -> list[pl.Expr]:
    return [
        pl.col("row", "run_id", "observed_at", "is_debug"),
        filled(pl.col("name")),
        _of_resource(_FACTORY).alias("workspace"),
        status(pl.col("status"), STATUSES),
        pl.col("status").alias("source_status"),
        pl.col("start").alias("started_at"),
        pl.col("end").alias("ended_at"),
    ]


def _rows_of_sources(sinks: pl.Series) -> pl.Series:
    """Each sink of a data flow repeats the sources that feed it, so a source counts once."""
    unknown = pl.repeat(None, len(sinks), dtype=pl.Int64, eager=True)
    if not sinks.count():
        return unknown
    flows = (
        sinks.to_frame("sink")
        .with_row_index("row")
        .explode("sink")
        .select("row", source=pl.col("sink").struct["sources"].map.entries())
        .drop_nulls()
        .explode("source")
        .unnest("source")
        .group_by("row", "key")
        .agg(rows=count(pl.col("value").struct["rowsRead"]).max())
        .group_by("row")
        .agg(total(pl.col("rows")))
    )
    return unknown.scatter(flows["row"], flows["rows"])


def _figures() -> list[pl.Expr]:
    """What Copy and data-flow activities report. An absent figure is unknown, not 0."""
    flow = _output["runStatus"].struct
    sinks = flow["metrics"].map.values()
    billed = _output["billingReference"].struct["billableDuration"]

    def summed(values: pl.Expr, value: pl.Expr) -> pl.Expr:
        return values.list.eval(value).list.agg(total(_each))

    def phase(name: str) -> pl.Expr:
        return summed(
            _output["executionDetails"], number(_each.struct["detailedDurations"].struct[name])
        )

    figures = {
        "rows_read": pl.coalesce(
            count(_output["rowsRead"]),
            sinks.map_batches(_rows_of_sources, pl.Int64, is_elementwise=True),
        ),
        "rows_written": pl.coalesce(
            count(_output["rowsCopied"]), summed(sinks, count(_each.struct["rowsWritten"]))
        ),
        "rows_rejected": count(_output["rowsSkipped"]),
        "bytes_read": count(_output["dataRead"]),
        "bytes_written": count(_output["dataWritten"]),
        "queue_s": pl.coalesce(
            phase("queuingDuration"), number(flow["computeAcquisitionDuration"]) / 1000
        ),
        "first_byte_s": phase("timeToFirstByte"),
        "transfer_s": phase("transferDuration"),
        "parallelism": count(_output["usedParallelCopies"]),
        "runtime": _output["effectiveIntegrationRuntime"],
        "billing_units": summed(billed, number(_each.struct["duration"])),
        "billing_unit": billed.list.first().struct["unit"],
        "outputs": text_map(
            copyDuration=_output["copyDuration"],
            filesRead=_output["filesRead"],
            filesWritten=_output["filesWritten"],
            usedDataIntegrationUnits=pl.coalesce(
                _output["usedDataIntegrationUnits"], _output["usedCloudDataMovementUnits"]
            ),
        ),
    }
    return [figure.alias(name) for name, figure in figures.items()]
