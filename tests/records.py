"""Builds OCI and ADF records by hand, for tests that need particular ones."""

import gzip
import io
import json
import uuid
import zipfile
from datetime import timedelta

from tests.support import T0

WORKSPACE = "ocid1.disworkspace.oc1.uk-london-1.aaaaaaaatestworkspace"


def key(name):
    """A UUID that is always the same for a name."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, str(name)))


def at(seconds):
    return T0 + timedelta(seconds=seconds)


def oci_line(seconds, message, level="INFO", **data):
    time = at(seconds).isoformat(timespec="milliseconds").replace("+00:00", "Z").replace(".000", "")
    return {
        "data": {
            "logLevel": level,
            "message": message,
            "objectId": "NA",
            "opcRequestId": "A/B/C",
            "workspaceId": WORKSPACE,
        }
        | data,
        "id": key(f"{time} {message}"),
        "oracle": {"ingestedtime": time, "logid": "ocid1.log.oc1..test"},
        "source": WORKSPACE,
        "specversion": "1.0",
        "time": time,
        "type": "public.log.dis.execute",
    }


def oci_says(path, seconds, text, level="INFO"):
    """A line of the run at `path`, such as "parent/child"."""
    return oci_line(
        seconds, f"EXECUTE on TaskRun {'/'.join(map(key, path.split('/')))} - {text}", level
    )


def oci_start(path, seconds, name=None, task=None, **parameters):
    *above, own = path.split("/")
    name = name or own
    known = {
        "SYS.TASK_RUN_KEY": key(own),
        "SYS.TASK_RUN_NAME": f"{name}_1772416800000_12345678",
        "SYS.PARENT_TASK_RUN_KEY": key(above[-1]) if above else "null",
        "SYS.PARENT_TASK_RUN_NAME": f"{above[-1]}_1772416800000_12345678" if above else "null",
    }
    texts = [
        f"TaskRun Created. Details: Task Key: {key(task or f'task {name}')} Task Name: {name}",
        *(f"Parameter Name= {k} ; Value= {v}" for k, v in (known | parameters).items()),
        "RUNNING",
        "Output values -->",
    ]
    return [oci_says(path, seconds + n / 100, text) for n, text in enumerate(texts)]


def oci_end(path, start, end, status="SUCCESS", **outputs):
    def stamp(seconds):
        return at(seconds).isoformat(" ", "milliseconds").removesuffix("+00:00")

    known = {
        "STATUS": status,
        "START_TIME_TIMESTAMP": stamp(start),
        "END_TIME_TIMESTAMP": stamp(end),
        "DURATION": round((end - start) * 1000),
    }
    pairs = enumerate((known | outputs).items())
    return [oci_says(path, end + 0.5 + n / 100, f"SYS.{k} = {v}") for n, (k, v) in pairs]


def oci_task(path, start, end, status="SUCCESS", name=None, **outputs):
    return oci_start(path, start, name) + oci_end(path, start + 1, end, status, **outputs)


def oci_pipeline(name, start, steps=2):
    """A pipeline that logs no outcome, and its successful steps, a minute each."""
    lines = oci_start(name, start, "nightly")
    for n in range(steps):
        begin = start + 2 + 60 * n
        lines += oci_task(
            f"{name}/{name}-{n}", begin, begin + 55, name=f"step {n}", NO_OF_INSERTS=100
        )
    return lines


def adf_pipeline(name, seconds, status="Succeeded", **fields):
    time = at(seconds).isoformat().replace("+00:00", "Z")
    return {
        "time": time,
        "resourceId": "/SUBSCRIPTIONS/S/PROVIDERS/MICROSOFT.DATAFACTORY/FACTORIES/F",
        "category": "PipelineRuns",
        "level": "Informational",
        "operationName": f"ingest - {status}",
        "runId": key(name),
        "pipelineName": "ingest",
        "start": at(seconds - 30).isoformat(),
        "end": time,
        "status": status,
    } | fields


def json_lines(records):
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()


def write(path, records):
    """Write JSON Lines, gzipped if the name says so."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = json_lines(records)
    path.write_bytes(gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)
    return path


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()
