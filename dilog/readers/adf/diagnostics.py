"""Azure Data Factory diagnostic logs: a record for each change of status."""

import polars as pl

from dilog.model.schema import TEXT_MAP
from dilog.parsing.times import instant
from dilog.readers.adf import common as adf
from dilog.readers.adf.inputs import INPUT
from dilog.readers.format import Context, Format, Parsed, Record
from dilog.readers.values import filled, per_value, texts

_PROPERTIES = pl.Struct(
    {
        "Message": pl.String,
        "Parameters": TEXT_MAP,
        "UserProperties": TEXT_MAP,
        "TriggeredPipelines": TEXT_MAP,
        "SystemParameters": pl.Struct(texts("ExecutionStart")),
        "Predecessors": pl.List(
            pl.Struct(texts("Id", "Name", "InvokedByType", "PipelineRunId", "PipelineName"))
        ),
        "Input": INPUT,
        "Output": adf.OUTPUT,
        "Error": adf.ERROR,
    }
)
_KINDS = {
    f"{prefix}{kind.title()}Runs": kind
    for prefix in ("", "Sandbox", "Integration")
    for kind in ("pipeline", "activity", "trigger")
}
_LEVELS = {"INFORMATIONAL": "INFO", "WARNING": "WARN"}
_SHARED = ("file", "line", "row", "status", "observed_at", "start", "end", "resource", "is_debug")


def _recognises(record: Record) -> bool:
    """Any Azure resource log or metric, since a storage account mixes them with run logs."""
    return (
        "resourceId" in record
        and "time" in record
        and ("category" in record or "metricName" in record)
    )


def _read(records: pl.LazyFrame, _: Context) -> Parsed:
    category = pl.col("category")
    records = (
        records.unnest("properties")
        .with_columns(
            kind=category.replace_strict(_KINDS, default=None),
            observed_at=instant(pl.col("time")),
            resource="resourceId",
            is_debug=category.str.starts_with("Sandbox"),
        )
        .cache()
    )
    invoker = pl.col("Predecessors").list.first().struct
    pipelines = records.filter(kind="pipeline").select(
        *_SHARED,
        run_id="runId",
        name="pipelineName",
        group_id="groupId",
        execution_start=pl.col("SystemParameters").struct["ExecutionStart"],
        message="Message",
        parameters="Parameters",
        invoker_id=invoker["Id"],
        invoker_name=invoker["Name"],
        invoker_type=invoker["InvokedByType"],
        invoker_run_id=invoker["PipelineRunId"],
        invoker_pipeline=invoker["PipelineName"],
        failure_type="failureType",
    )
    activities = records.filter(kind="activity").select(
        *_SHARED,
        run_id="activityRunId",
        name="activityName",
        pipeline_run_id="pipelineRunId",
        pipeline_name="pipelineName",
        type="activityType",
        retries="activityRetryCount",
        input="Input",
        output="Output",
        error="Error",
        user_properties="UserProperties",
    )
    triggers = (
        records.filter(kind="trigger")
        .select("row", "Parameters", name="triggerName", pipelines="TriggeredPipelines")
        .with_columns(scheduled_at=instant(pl.col("Parameters").map.get("ScheduleTime")))
    )
    observations, problems = adf.all_runs(pipelines, activities, triggers)
    return Parsed(
        observations=observations,
        problems=problems,
        kinds=records.select("row", kind=pl.col("kind") + " record"),
        lines=_lines(records.drop_nulls("kind")),
    )


def _lines(records: pl.LazyFrame) -> pl.LazyFrame:
    """Each change of status as a log line."""
    code = "error " + filled(pl.col("Error").struct["errorCode"])
    error = filled(pl.coalesce(pl.col("Error").struct["message"], "Message"))
    return records.select(
        "row",
        time="observed_at",
        level=per_value(pl.col("level"), lambda level: level.str.to_uppercase().replace(_LEVELS)),
        message=pl.concat_str("operationName", code, error, separator=": ", ignore_nulls=True),
        run_id=pl.coalesce(
            "activityRunId", "runId", pl.col("TriggeredPipelines").map.values().list.first()
        ).str.to_lowercase(),
    )


FORMAT = Format(
    name="adf-diagnostics",
    title="Azure Data Factory diagnostic logs",
    system=adf.SYSTEM,
    version=4,
    recognises=_recognises,
    fields={
        **texts(
            "time", "category", "level", "resourceId", "operationName", "status", "start", "end"
        ),
        **texts("runId", "groupId", "pipelineName", "pipelineRunId", "triggerName", "failureType"),
        **texts("activityRunId", "activityName", "activityType", "activityRetryCount"),
        "properties": _PROPERTIES,
    },
    read=_read,
    envelopes=("records",),
)
