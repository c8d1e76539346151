"""Builds Azure Data Factory's records, as diagnostic logs and as REST rows. Times are seconds."""

from tests.records import at, key

FACTORY = "/SUBSCRIPTIONS/S1/RESOURCEGROUPS/DATA/PROVIDERS/MICROSOFT.DATAFACTORY/FACTORIES/SHOP"
_UNFINISHED = ("Queued", "InProgress", "Canceling")
_NO_ERROR = {"errorCode": "", "message": "", "failureType": "", "target": ""}


def stamp(seconds):
    return None if seconds is None else at(seconds).strftime("%Y-%m-%dT%H:%M:%S.%f0Z")


def _record(category, name, status, start, time, properties):
    return {
        "Level": 4,
        "correlationId": key("misleading"),
        "time": stamp(time + 0.05),
        "resourceId": FACTORY,
        "category": category,
        "level": "Error" if status == "Failed" else "Informational",
        "operationName": f"{name} - {status}",
        "start": stamp(start),
        "end": "1601-01-01T00:00:00Z" if status in _UNFINISHED else stamp(time),
        "status": status,
        "properties": {"UserProperties": {}, "Annotations": []} | properties,
        "tags": "{}",
    } | ({"failureType": "UserError"} if status == "Failed" else {})


def pipeline(run, status, start, time, **properties):
    manual = {"Name": "Manual", "Id": "839df9df", "InvokedByType": "Manual"}
    known = {"Parameters": {}, "Predecessors": [manual], "Message": ""}
    record = _record("PipelineRuns", run, status, start, time, known | properties)
    return record | {"runId": key(run), "groupId": key(run), "pipelineName": run}


def activity(run, parent, status, start, time, type="Copy", name=None, retries=0, **properties):
    known = {"Input": {"source": {"type": "SqlSource"}}, "Output": None, "Error": _NO_ERROR}
    return _record("ActivityRuns", name or run, status, start, time, known | properties) | {
        "activityRunId": key(run),
        "pipelineRunId": key(parent),
        "pipelineName": parent,
        "activityName": name or run,
        "activityType": type,
        "activityRetryCount": retries,
    }


def trigger(run):
    properties = {
        "Parameters": {"ScheduleTime": "2026-03-02T02:00:00Z", "triggerObject": {"code": "OK"}},
        "TriggeredPipelines": {run: key(run)},
    }
    record = _record("TriggerRuns", "at two", "Succeeded", 0, 0, properties)
    return record | {"triggerId": "0858597CU19", "triggerName": "at two"}


def called_by(step, parent):
    return {
        "Name": key("no name"),
        "Id": key(step),
        "InvokedByType": "PipelineActivity",
        "PipelineName": parent,
        "PipelineRunId": key(parent),
    }


def rest_pipeline(run, status, start, end, **fields):
    return {
        "id": f"{FACTORY}/pipelineruns/{key(run)}",
        "runId": key(run),
        "debugRunId": None,
        "runGroupId": key(run),
        "pipelineName": run,
        "parameters": {"region": "north"},
        "invokedBy": {"id": "79c06f12", "name": "at two", "invokedByType": "ScheduleTrigger"},
        "runStart": stamp(start),
        "runEnd": stamp(end),
        "durationInMs": end and (end - start) * 1000,
        "status": status,
        "message": "",
        "lastUpdated": stamp(end or start),
    } | fields


def rest_activity(run, parent, status, start, end, **fields):
    return {
        "activityRunId": key(run),
        "activityName": run.split()[0],
        "activityType": "Copy",
        "activityRunStart": stamp(start),
        "activityRunEnd": stamp(end),
        "pipelineName": parent,
        "pipelineRunId": key(parent),
        "status": status,
        "retryAttempt": None,
        "output": {},
        "error": _NO_ERROR,
        "userProperties": {},
    } | fields
