"""Writes simulated runs as Azure Data Factory diagnostic logs: a blob per category and hour."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from dilog.demo.estate import CONTAINERS, Run
from dilog.demo.writing import Record, stamp, write_lines

# Shorter than real ids, because Windows limits a path to 260 characters.
_FACTORIES = "/SUBSCRIPTIONS/SAMPLE/RESOURCEGROUPS/RG/PROVIDERS/MICROSOFT.DATAFACTORY/FACTORIES"
_ACTIVITY_TYPES = {
    "copy": "Copy",
    "data flow": "ExecuteDataFlow",
    "SQL": "SqlServerStoredProcedure",
    "lookup": "Lookup",
    "web": "WebActivity",
    "loop": "ForEach",
    "branch": "IfCondition",
    "call": "ExecutePipeline",
}
_UNFINISHED = "1601-01-01T00:00:00Z"
_EMITTED_AFTER = timedelta(milliseconds=60)
_QUEUED_FOR = timedelta(milliseconds=400)


def write(folder: Path, runs: Sequence[Run]) -> None:
    """A container for each category, laid out as Azure Monitor does."""
    blobs: defaultdict[tuple[str, str, str], list[Record]] = defaultdict(list)
    for run in runs:
        for record in _top_level(run):
            blobs[record["category"], record["resourceId"], record["time"][:13]].append(record)
    for (category, resource, hour), records in blobs.items():
        blob = folder / (
            f"insights-logs-{category.lower()}/resourceId={resource}"
            f"/y={hour[:4]}/m={hour[5:7]}/d={hour[8:10]}/h={hour[11:]}/m=00/PT1H.json"
        )
        blob.parent.mkdir(parents=True, exist_ok=True)
        records.sort(key=lambda record: record["time"])
        write_lines(blob, records)


def _top_level(run: Run) -> Iterator[Record]:
    if run.scheduled_at is None:
        manual = {"Name": "Manual", "Id": run.run_id.replace("-", ""), "InvokedByType": "Manual"}
        yield from _pipeline(run, manual)
        return
    name = f"tr_{run.step.name.removeprefix('pl_')}"
    trigger_id = f"0858{int(run.run_id.replace('-', ''), 16) % 10**25:025}CU12"
    yield _record(run, "TriggerRuns", name, "Succeeded", run.started_at) | {
        "triggerId": trigger_id,
        "triggerName": name,
        "triggerType": "ScheduleTrigger",
        "triggerEvent": f"ScheduleTrigger - {_stamp(run.started_at)}",
        "properties": {
            "Parameters": {
                "TriggerTime": _stamp(run.started_at),
                "ScheduleTime": f"{run.scheduled_at:%Y-%m-%dT%H:%M:%SZ}",
            },
            "TriggeredPipelines": {run.step.name: run.run_id},
        },
    }
    yield from _pipeline(run, {"Name": name, "Id": trigger_id, "InvokedByType": "ScheduleTrigger"})


def _pipeline(run: Run, invoker: Record) -> Iterator[Record]:
    requested = {"PipelineRunRequestTime": _stamp(run.started_at).replace("Z", "+00:00")}
    begun = requested | {"ExecutionStart": _stamp(run.started_at + _QUEUED_FOR)}
    for status, time, system, message in (
        ("Queued", run.started_at, requested, None),
        ("InProgress", run.started_at + _QUEUED_FOR, begun, ""),
        (_outcome(run), run.ended_at, begun, _message(run)),
    ):
        yield _record(run, "PipelineRuns", run.step.name, status, time) | {
            "runId": run.run_id,
            "pipelineName": run.step.name,
            "groupId": run.rerun_of or run.run_id,
            "properties": {
                "Parameters": {"environment": run.job.workspace.environment},
                "SystemParameters": system,
                "Predecessors": [invoker],
                "UserProperties": {},
                "Annotations": ["sample data"],
                "Message": message,
            },
        }
    for activity in run.children:
        yield from _activity(activity, run)


def _activity(run: Run, pipeline: Run) -> Iterator[Record]:
    """What runs inside a ForEach or an If points to the pipeline, not to its container."""
    step = run.step
    fine = {"errorCode": "", "message": "", "failureType": "", "target": step.name}
    failure = {
        "errorCode": "ActionFailed" if step.kind in CONTAINERS else run.error_code,
        "message": _message(run),
        "failureType": "UserError",
        "target": step.name,
    }
    tables = {"Source": step.source, "Destination": step.target} if step.target else {}
    for status, time, output, error in (
        ("InProgress", run.started_at, None, fine),
        (_outcome(run), run.ended_at, _output(run), failure if run.failed else fine),
    ):
        yield _record(run, "ActivityRuns", step.name, status, time) | {
            "correlationId": pipeline.run_id,
            "activityRunId": run.run_id,
            "pipelineRunId": pipeline.run_id,
            "pipelineName": pipeline.step.name,
            "activityName": step.name,
            "activityType": _ACTIVITY_TYPES[step.kind],
            "activityIterationCount": 1,
            "activityRetryCount": run.attempt - 1,
            "recoveryStatus": "Run" if pipeline.rerun_of and output is not None else "None",
            "properties": {
                "Input": {},
                "Output": output,
                "Error": error,
                "UserProperties": tables,
                "Annotations": [],
            },
        }
    for child in run.children:
        if step.kind in CONTAINERS:
            yield from _activity(child, pipeline)
        else:
            caller = {"Name": step.name, "Id": run.run_id, "InvokedByType": "PipelineActivity"}
            above = {"PipelineName": pipeline.step.name, "PipelineRunId": pipeline.run_id}
            yield from _pipeline(child, caller | above)


def _record(run: Run, category: str, name: str, status: str, time: datetime) -> Record:
    record = {
        "Level": 4,
        "correlationId": run.run_id,
        "time": _stamp(time + _EMITTED_AFTER),
        "resourceId": f"{_FACTORIES}/{run.job.workspace.id.upper()}",
        "category": category,
        "level": "Error" if status == "Failed" else "Informational",
        "operationName": f"{name} - {status}",
        "start": _stamp(run.started_at),
        "status": status,
        "location": "uksouth",
        "tags": "{}",
    }
    if category != "TriggerRuns":
        record["end"] = _stamp(time) if status == _outcome(run) else _UNFINISHED
    if status == "Failed":
        record["failureType"] = "UserError"
    return record


def _outcome(run: Run) -> str:
    return "Failed" if run.failed else "Succeeded"


def _message(run: Run) -> str:
    """Each level wraps the error of the one below."""
    if not (run.failed and run.children):
        return run.error or ""
    inner = next(child for child in run.children if child.error == run.error)
    if run.step.kind in CONTAINERS:
        return (
            "Activity failed because an inner activity failed; "
            f"Inner activity name: {inner.step.name}, Error: {_message(inner)}"
        )
    if run.step.kind == "call":
        return _message(inner)
    return f"Operation on target {inner.step.name} failed: {_message(inner)}"


def _output(run: Run) -> Record:
    if run.step.kind == "call":
        return {"pipelineName": run.children[0].step.name, "pipelineRunId": run.children[0].run_id}
    if run.rows is None:
        return {}
    return _copy_output(run) if run.step.kind == "copy" else _data_flow_output(run)


def _copy_output(run: Run) -> Record:
    seconds, queued = int(run.duration_s) - 2, 4 + int(run.run_id[0], 16) % 4
    phases = {"queuingDuration": queued, "timeToFirstByte": 1, "transferDuration": seconds - queued}
    return {
        "dataRead": run.bytes,
        "dataWritten": run.bytes,
        "rowsRead": run.rows,
        "rowsCopied": run.rows,
        "copyDuration": seconds,
        "throughput": round((run.bytes or 0) / 1024 / seconds, 3),
        "errors": [],
        "effectiveIntegrationRuntime": run.step.runtime,
        "usedDataIntegrationUnits": 4,
        "usedParallelCopies": run.step.parallelism,
        "billingReference": _bill("DataMovement", 4 * math.ceil(seconds / 60) / 60, "DIUHours"),
        "executionDetails": [
            {
                "source": {"type": "SqlServer"},
                "sink": {"type": "Oracle"},
                "status": "Succeeded",
                "start": _stamp(run.started_at),
                "duration": seconds,
                "detailedDurations": phases,
            }
        ],
    }


def _data_flow_output(run: Run) -> Record:
    start_up_ms = round(run.step.overhead_s * (740 + int(run.run_id[:2], 16) / 4))
    sink = {"rowsWritten": run.rows, "sources": {"source": {"rowsRead": run.rows}}}
    return {
        "runStatus": {"computeAcquisitionDuration": start_up_ms, "metrics": {"sink": sink}},
        "effectiveIntegrationRuntime": "ir-dataflow-8core (UK South)",
        "billingReference": _bill("executedataflow", 8 * run.duration_s / 3600, "coreHour"),
    }


def _bill(activity: str, amount: float, unit: str) -> Record:
    billable = {"meterType": "AzureIR", "duration": round(amount, 6), "unit": unit}
    return {"activityType": activity, "billableDuration": [billable]}


def _stamp(time: datetime) -> str:
    return stamp(time, "0Z")
