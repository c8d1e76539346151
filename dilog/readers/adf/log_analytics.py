"""ADF and Synapse runs in Log Analytics: its own tables, or the older AzureDiagnostics."""

from collections.abc import Set
from dataclasses import replace

import polars as pl

from dilog.model.schema import Nature
from dilog.readers.adf import common as adf
from dilog.readers.adf.inputs import INPUT
from dilog.readers.adf.rows import adf_runs
from dilog.readers.format import Context, Format, Parsed, Record
from dilog.readers.tables.nested import parsed_json
from dilog.readers.tables.table import Column, Kind, filled_in
from dilog.readers.values import texts

# AzureDiagnostics has a column for each of these, and so have many people's queries.
_FIGURES = (
    *("rowsRead", "rowsCopied", "rowsSkipped", "dataRead", "dataWritten"),
    *("filesRead", "filesWritten", "copyDuration", "usedParallelCopies"),
)
_COLUMNS = {
    "observed_at": Column(Kind.TIME, "TimeGenerated", clock="utc"),
    "tenant": Column(Kind.TEXT, "TenantId"),
    "table": Column(Kind.TEXT, "Type"),
    "category": Column(Kind.TEXT, "Category"),
    "resource": Column(Kind.TEXT, "ResourceId"),
    "status": Column(Kind.TEXT, "Status status_s"),
    "started_at": Column(Kind.TIME, "Start start_t", clock="utc"),
    "ended_at": Column(Kind.TIME, "End end_t", clock="utc"),
    "pipeline_name": Column(Kind.NAME, "PipelineName pipelineName_s"),
    "run": Column(Kind.ID, "RunId runId_g runId_s"),
    "group_id": Column(Kind.ID, "groupId_g"),
    "pipeline_run_id": Column(Kind.ID, "PipelineRunId pipelineRunId_g pipelineRunId_s"),
    "activity_run": Column(Kind.ID, "ActivityRunId activityRunId_g activityRunId_s"),
    "activity": Column(Kind.NAME, "ActivityName activityName_s"),
    "type": Column(Kind.TEXT, "ActivityType activityType_s"),
    "retries": Column(Kind.COUNT, "activityRetryCount_d"),
    "trigger": Column(Kind.TEXT, "TriggerName triggerName_s"),
    "predecessors": Column(Kind.JSON, "Predecessors Predecessors_s"),
    "system_parameters": Column(
        Kind.JSON, "SystemParameters", gathers=r"SystemParameters_(ExecutionStart)_s"
    ),
    "execution_start": Column(Kind.TIME, "SystemParameters_ExecutionStart_t", clock="utc"),
    "parameters": Column(Kind.JSON, "Parameters", gathers=r"Parameters_(.+)_[sdgb]"),
    "user_properties": Column(Kind.JSON, "UserProperties", gathers=r"UserProperties_(.+)_[sdgb]"),
    "input": Column(Kind.JSON, "Input"),
    "output": Column(Kind.JSON, "Output"),
    "error": Column(Kind.JSON, "Error"),
    "error_code": Column(Kind.CODE, "ErrorCode Error_errorCode_s Error_errorCode_d"),
    "error_message": Column(Kind.TEXT, "ErrorMessage Error_message_s"),
    "pipeline_message": Column(Kind.TEXT, "Message"),
    "failure_type": Column(Kind.TEXT, "FailureType failureType_s Error_failureType_s"),
    "effectiveIntegrationRuntime": Column(
        Kind.TEXT, "EffectiveIntegrationRuntime Output_effectiveIntegrationRuntime_s"
    ),
    "pipelineRunId": Column(Kind.ID, "Output_pipelineRunId_g"),
    "executionDetails": Column(Kind.JSON, "Output_executionDetails_s"),
    **{name: Column(Kind.COUNT, f"Output_{name}_d {name}") for name in _FIGURES},
}
_CALLERS = pl.List(pl.Struct(texts("Id", "Name", "InvokedByType", "PipelineRunId", "PipelineName")))
_RUNS = r"(?i)^(?:ADF|Synapse)?(?:Sandbox|Integration)?(?:Pipeline|Activity|Trigger)Runs?$"
_CUT = "Output is cut off, as Log Analytics does to long values; only its first figures were read"


def _recognises(found: Record) -> bool:
    """Any Log Analytics table, so that one of other logs is reported as that."""
    columns = found.keys()
    is_run = bool(columns & {"run", "activity_run"}) and "pipeline_name" in columns
    if "observed_at" in columns:
        return is_run or len(columns & {"tenant", "table", "category", "resource", "activity"}) > 1
    return (
        is_run
        and "started_at" in columns
        and bool(columns & {"resource", "predecessors", "activity_run"})
    )


def _concerns(columns: Set[str]) -> pl.Expr:
    signs = [pl.col(n).is_not_null() for n in ("pipeline_name", "activity_run") if n in columns]
    if "category" in columns:
        signs.append(pl.col("category").str.contains(_RUNS))
    return pl.any_horizontal(signs) if signs else pl.lit(False)


def _read(rows: pl.LazyFrame, _: Context) -> Parsed:
    rows = filled_in(rows, _COLUMNS)
    source = pl.concat_str("table", "category", ignore_nulls=True)
    rows = rows.with_columns(
        is_debug=pl.when(source != "").then(source.str.contains("Sandbox")),
        observed_at=pl.coalesce("observed_at", "ended_at", "started_at"),
    ).cache()
    is_activity = pl.any_horizontal(pl.col("activity", "activity_run").is_not_null())
    is_trigger = (
        ~is_activity
        & pl.col("run").is_null()
        & (source.str.contains("Trigger") | pl.col("trigger").is_not_null())
    )
    activities, cut = _activities(rows.filter(is_activity))
    parsed = adf_runs(_pipelines(rows.filter(~is_activity & ~is_trigger)), activities)
    triggers = rows.filter(is_trigger).select("row", kind=pl.lit("trigger row"))
    kinds = pl.concat([parsed.kinds, triggers])
    return replace(parsed, kinds=kinds, problems=[*parsed.problems, cut], idle=triggers)


def _pipelines(rows: pl.LazyFrame) -> pl.LazyFrame:
    caller = pl.col("predecessors").list.first().struct
    rows = rows.with_columns(
        parsed_json("predecessors", _CALLERS),
        parsed_json("system_parameters", pl.Struct(texts("ExecutionStart"))),
    )
    return rows.with_columns(
        run_id="run",
        name="pipeline_name",
        message=pl.coalesce("error_message", "pipeline_message"),
        execution_start=pl.coalesce(
            pl.col("system_parameters").struct["ExecutionStart"],
            pl.col("execution_start").dt.to_string("iso:strict"),
        ),
        invoker_id=caller["Id"],
        invoker_name=caller["Name"],
        invoker_type=caller["InvokedByType"],
        invoker_run_id=caller["PipelineRunId"],
        invoker_pipeline=caller["PipelineName"],
    )


def _activities(rows: pl.LazyFrame) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    rows = rows.with_columns(
        parsed_json("input", INPUT),
        parsed_json("output", adf.OUTPUT),
        parsed_json("error", adf.ERROR),
        parsed_json("executionDetails", adf.EXECUTION_DETAILS),
        text="output",
    )
    # A Lookup's rows are what usually overflows, and hold no figures.
    is_cut = pl.col("text").str.starts_with('{"') & pl.col("output").is_null()
    rows = rows.with_columns(text=pl.when(is_cut, type="Copy").then("text")).cache()
    cut = rows.drop_nulls("text").select(
        "file", "line", reason=pl.lit(_CUT), severity=pl.lit("warning")
    )
    given: dict[str, str | pl.Expr] = {
        name: pl.coalesce(
            pl.col(name).cast(str), pl.col("text").str.extract(rf'"{name}":\s*(\d+)[,}}]')
        )
        for name in _FIGURES
    }
    given |= {
        name: name for name in ("effectiveIntegrationRuntime", "pipelineRunId", "executionDetails")
    }
    # Anonymised exports have one id throughout, which would make an activity its own ancestor.
    pipeline, child = pl.col("pipeline_run_id"), pl.col("output").struct["pipelineRunId"]
    own_id = pl.when(pl.col("activity_run") == pipeline).then(
        pl.format("{}/{}", pipeline, "activity")
    )
    rows = rows.with_columns(
        run_id=pl.coalesce(own_id, "activity_run"),
        name="activity",
        output=_merged("output", adf.OUTPUT, **given),
        error=_merged(
            "error",
            adf.ERROR,
            errorCode="error_code",
            message="error_message",
            failureType="failure_type",
        ),
    )
    other = pl.when(child.ne_missing(pipeline)).then(child).alias("pipelineRunId")
    return rows.with_columns(pl.col("output").struct.with_fields(other)), cut


def _merged(name: str, shape: pl.Struct, **flat: str | pl.Expr) -> pl.Expr:
    """A struct, with the gaps in these fields filled."""
    fields = {field: pl.col(name).struct[field] for field in shape.to_schema()}
    fields |= {field: pl.coalesce(fields[field], value) for field, value in flat.items()}
    return pl.struct(fields.values())


FORMAT = Format(
    name="adf-log-analytics",
    title="Azure Data Factory and Synapse runs from Log Analytics",
    system=adf.SYSTEM,
    version=3,
    columns=_COLUMNS,
    recognises=_recognises,
    read=_read,
    nature=Nature.EVENT,
    # A saved table may have lost fractions of a second that the diagnostic log has.
    exactness=1,
    concerns=_concerns,
)
