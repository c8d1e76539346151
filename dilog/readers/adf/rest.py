"""Azure Data Factory's run queries, from REST, az, the SDK or PowerShell; also Synapse, Fabric."""

import polars as pl

from dilog.model.schema import TEXT_MAP, Nature
from dilog.parsing.spellings import pascal, snake, spellings
from dilog.parsing.times import instant
from dilog.readers.adf import common as adf
from dilog.readers.adf.inputs import INPUT
from dilog.readers.format import Context, Format, Parsed, Record
from dilog.readers.values import filled, texts

_INVOKER = pl.Struct(texts("id", "name", "invokedByType", "pipelineRunId", "pipelineName"))
_STYLES = (snake, pascal)
_FIELDS = {
    **texts("id", "dataFactoryName", "pipelineName", "status", "message"),
    **texts("runId", "runGroupId", "debugRunId", "runStart", "runEnd", "lastUpdated"),
    "parameters": TEXT_MAP,
    "invokedBy": _INVOKER,
    **texts("activityRunId", "pipelineRunId", "activityName", "activityType", "retryAttempt"),
    **texts("activityRunStart", "activityRunEnd"),
    "input": INPUT,
    "output": adf.OUTPUT,
    "error": adf.ERROR,
    "userProperties": TEXT_MAP,
    **texts("triggerRunId", "triggerName"),
    "triggeredPipelines": TEXT_MAP,
    "properties": pl.Struct(texts("ScheduleTime")),
}
# Tables of Log Analytics and of audit logs have the same ids, but none of these times.
_SIGNS = spellings(_STYLES, "runStart", "activityRunStart", "triggerRunTimestamp", "invokedBy")
_IDS = spellings(_STYLES, "runId", "activityRunId", "triggerRunId")
_NAMES = spellings(_STYLES, "pipelineName", "activityName", "triggerName")
_SHARED = ("file", "line", "row", "status", "resource", "is_debug")


def _recognises(record: Record) -> bool:
    return not (_SIGNS.isdisjoint(record) or _IDS.isdisjoint(record) or _NAMES.isdisjoint(record))


def _iso(texts: pl.Series) -> pl.Series:
    """Triggers write `6/16/2018 12:43:14 AM`, and PowerShell 5 may wrap a `/Date(ms)/`."""
    if not texts.str.contains("/", literal=True).any():
        return texts
    time = instant(pl.first().str.replace(r".*(/Date\(.*?\)/).*", "$1"), order="mdy")
    return texts.to_frame().select(time.dt.to_string("iso:strict").fill_null(texts)).to_series()


def _read(records: pl.LazyFrame, _: Context) -> Parsed:
    times = pl.col(
        "runStart", "runEnd", "lastUpdated", "activityRunStart", "activityRunEnd", "ScheduleTime"
    )
    records = (
        records.unnest("properties")
        .with_columns(
            times.map_batches(_iso, pl.String, is_elementwise=True),
            kind=pl.when(
                pl.col("activityRunId").is_not_null() | pl.col("activityName").is_not_null()
            )
            .then(pl.lit("activity run"))
            .when(pl.col("triggerRunId").is_not_null())
            .then(pl.lit("trigger run"))
            .otherwise(pl.lit("pipeline run")),
            resource=pl.coalesce("id", "/factories/" + pl.col("dataFactoryName")),
            is_debug=pl.when(filled(pl.col("debugRunId")).is_not_null()).then(True),
        )
        .cache()
    )
    invoker = pl.col("invokedBy").struct
    pipelines = records.filter(kind="pipeline run").select(
        *_SHARED,
        "message",
        "parameters",
        run_id="runId",
        name="pipelineName",
        observed_at=instant(pl.coalesce("lastUpdated", "runEnd", "runStart")),
        start="runStart",
        end="runEnd",
        group_id="runGroupId",
        execution_start=pl.lit(None, pl.String),
        invoker_id=invoker["id"],
        invoker_name=invoker["name"],
        invoker_type=invoker["invokedByType"],
        invoker_run_id=invoker["pipelineRunId"],
        invoker_pipeline=invoker["pipelineName"],
    )
    activities = records.filter(kind="activity run").select(
        *_SHARED,
        "input",
        "output",
        "error",
        run_id="activityRunId",
        name="activityName",
        observed_at=instant(pl.coalesce("activityRunEnd", "activityRunStart")),
        start="activityRunStart",
        end="activityRunEnd",
        pipeline_run_id="pipelineRunId",
        pipeline_name="pipelineName",
        type="activityType",
        retries="retryAttempt",
        user_properties="userProperties",
    )
    triggers = records.filter(kind="trigger run").select(
        "row",
        name="triggerName",
        scheduled_at=instant(pl.col("ScheduleTime")),
        pipelines="triggeredPipelines",
    )
    observations, problems = adf.all_runs(pipelines, activities, triggers)
    return Parsed(
        observations, records.select("row", "kind"), problems=problems, idle=triggers.select("row")
    )


FORMAT = Format(
    name="adf-rest",
    title="Azure Data Factory, Synapse and Fabric run queries",
    system=adf.SYSTEM,
    version=3,
    recognises=_recognises,
    fields=_FIELDS,
    styles=_STYLES,
    read=_read,
    nature=Nature.STATE,
    envelopes=("value", "Value"),
)
