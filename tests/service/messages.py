"""Messages as the Monitoring Engine's senders write them."""

import json
from datetime import timedelta

from tests.support import T0


def time_of(minutes, seconds=0):
    moment = T0 + timedelta(minutes=minutes, seconds=seconds)
    return moment.replace(tzinfo=None).isoformat(timespec="microseconds")


def execution(name, minutes=0, status="completed", workflow="orders", seconds=2.5, **changes):
    is_good, is_failed = status == "completed", status == "failed"
    figures = {"inputRecords": 40, "outputRecords": 38, "transformedValues": 5, "nullValues": 19}
    block = {"displayName": "Mapping", "inputColumns": 4, "outputColumns": 5, **figures}
    error = {"blockId": "Mapper", "originalField": "Born", "mappedField": "birthDate"}
    return {
        "executionId": name,
        "workflowId": workflow,
        "workflowType": "data-checkin",
        "jobId": "21",
        "inputAssetIds": [],
        "outputAssetIds": [16],
        "userId": 1,
        "organisationId": 1,
        "status": status,
        "duration": seconds if is_good or is_failed else None,
        "createdAt": time_of(minutes),
        "finishedAt": time_of(minutes, seconds) if is_good or is_failed else None,
        "stats": [{"blockId": "Mapper", "taskId": "task-1", **block}] * is_good,
        "errors": [{**error, "errorCode": 2003}] * is_failed,
        "failedTaskId": "task-1" if is_failed else None,
        "failedBlockId": "Mapper" if is_failed else None,
        "metrics": [{"assetId": 16, "transformedRecords": 3, "totalValues": 190, **figures}]
        * is_good,
    } | changes


def log(name, minutes=0, message="Workflow submitted"):
    return {
        "execution_id": name,
        "context": "ExecutionService",
        "level": "info",
        "message": message,
        "timestamp": time_of(minutes) + "+00:00",
    }


def stream(first, count, queues=("execution", "execution-log")):
    """(queue, body) pairs: for each execution, its three statuses and two log lines."""
    for n in range(first, first + count):
        name, workflow = f"{n * 48271 % 99999989:08}-{n}", f"workflow-{n % 50}"
        for status in ("queued", "running", "failed" if n % 23 == 0 else "completed"):
            yield queues[0], json.dumps(execution(name, n / 60, status, workflow)).encode()
        for text in ("Workflow submitted", f"Loaded {n} records"):
            yield queues[1], json.dumps(log(name, n / 60, text)).encode()
