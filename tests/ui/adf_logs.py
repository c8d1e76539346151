"""Small Data Factory diagnostic logs to drop on a page or to serve."""

import json
from datetime import timedelta

from tests.support import T0

FACTORY = "/SUBSCRIPTIONS/1/RESOURCEGROUPS/RG/PROVIDERS/MICROSOFT.DATAFACTORY/FACTORIES/SHOP"


def run(job, day=0, *, steps=(("copy", 60),), error=None, rows=1000, text="x"):
    """The records of one run. `steps` are names with seconds; with `error`, the last one fails."""
    run_id, start = f"run-{len(job)}-{day}", T0 + timedelta(days=day)

    def record(category, first, last, has_failed, **fields):
        status = "Failed" if has_failed else "Succeeded"
        return {
            "time": last.isoformat(),
            "resourceId": FACTORY,
            "category": category,
            "level": "Error" if has_failed else "Informational",
            "operationName": f"{fields.get('activityName', job)} - {status}",
            "status": status,
            "start": first.isoformat(),
            "end": last.isoformat(),
            "pipelineName": job,
            **fields,
        }

    records, time = [], start
    for place, (name, seconds) in enumerate(steps):
        has_failed = bool(error) and place == len(steps) - 1
        properties = {
            "Output": {} if has_failed or rows is None else {"rowsRead": rows, "rowsCopied": rows},
            "Error": {"errorCode": text, "message": error} if has_failed else {},
            "UserProperties": {"Source": text, "Destination": text},
        }
        ids = {"activityRunId": f"{run_id}-{place}", "pipelineRunId": run_id}
        end = time + timedelta(seconds=seconds)
        fields = {"activityName": name, "activityType": "Copy", "properties": properties, **ids}
        records.append(record("ActivityRuns", time, end, has_failed, **fields))
        time = end
    properties = {"Parameters": {text: text}, "Predecessors": [{"Name": text}]}
    return [
        *records,
        record("PipelineRuns", start, time, error, runId=run_id, properties=properties),
    ]


def write(path, *runs):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps(record) + "\n" for records in runs for record in records)
    path.write_text("".join(lines), encoding="utf-8")
    return path
