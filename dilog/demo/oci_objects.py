"""Writes simulated runs as OCI service logs, in the objects that Connector Hub leaves in a bucket.

No line of a failed run has been published, so those follow the frame of the known messages.
"""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import count
from pathlib import Path
from random import Random

import numpy as np
import polars as pl
from zlib_ng import zlib_ng

from dilog.demo.estate import Run
from dilog.demo.simulation import uuid

Line = tuple[int, str, str, str, str, str]
"""Epoch milliseconds, level, message, object id, request id and workspace id."""

_LINE = {"ms": pl.Int64} | dict.fromkeys(
    ("logLevel", "message", "objectId", "opcRequestId", "workspaceId"), pl.String
)
_TASK_TYPES = {
    "data flow": "INTEGRATION_TASK",
    "data loader": "DATA_LOADER_TASK",
    "pipeline": "PIPELINE_TASK",
    "SQL": "SQL_TASK",
}
_WINDOW_MS, _WINDOW_START_MS, _OVERLAP_MS = 25 * 60_000, 12 * 60_000, 75_000
_HEX = pl.Series([f"{number:04x}" for number in range(2**16)])
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def ocid(kind: str, name: str) -> str:
    """An id of the real length and form, which says that it is a sample."""
    region = "" if kind in ("tenancy", "compartment") else "uk-london-1"
    digits = base64.b32encode(hashlib.sha512(f"{kind} {name}".encode()).digest()).decode().lower()
    return f"ocid1.{kind}.oc1.{region}.{f'sample{name}{digits}'[:60]}"


CONNECTOR = ocid("serviceconnector", "")


def write(folder: Path, runs: Sequence[Run]) -> None:
    """Objects by time of arrival. Their windows overlap, and a run may span several."""
    logged = records([line for run in runs for line in lines(run)])
    held_back = pl.col("ms") * 7919 % _OVERLAP_MS
    window = (pl.col("arrived") + held_back - _WINDOW_START_MS) // _WINDOW_MS
    for part in logged.with_columns(window=window).partition_by("window"):
        write_object(folder, [part])


def write_object(folder: Path, parts: Iterable[pl.DataFrame]) -> None:
    """Write `records` as one object, named after the first and the last to arrive."""
    draft = folder / CONNECTOR / "draft"
    draft.parent.mkdir(exist_ok=True)
    arrivals = []
    gzip = zlib_ng.compressobj(wbits=16 + zlib_ng.MAX_WBITS)
    with draft.open("wb") as file:
        for part in parts:
            file.write(gzip.compress(part["json"].str.join("").cast(pl.Binary).item()))
            arrivals += [part["arrived"][0], part["arrived"][-1]]
        file.write(gzip.flush())
    first, last = (datetime.fromtimestamp(pick(arrivals) // 1000, UTC) for pick in (min, max))
    names = (f"{first:%Y%m%dT%H%M%SZ}_{last:%Y%m%dT%H%M%SZ}.{n}.log.gz" for n in count())
    draft.rename(next(path for path in map(draft.with_name, names) if not path.exists()))


def records(logged: Sequence[Line]) -> pl.DataFrame:
    """Each line's record as `json`, in the order in which they `arrived` (epoch milliseconds)."""
    frame = pl.DataFrame(logged, schema=_LINE, orient="row")
    random = np.random.default_rng(list(logged[0][3].encode()))
    quads = (pl.lit(_HEX.gather(part)) for part in random.integers(0, 2**16, (8, frame.height)))
    nanoseconds = pl.Series(random.integers(3 * 10**9, 29 * 10**9, frame.height))
    arrival = pl.col("ms") * 10**6 + nanoseconds
    record = pl.format(
        '{{"data":{},"id":"{}","oracle":{{"compartmentid":"{}","ingestedtime":"{}",'
        '"loggroupid":"{}","logid":"{}","tenantid":"{}"}},"source":"{}","specversion":"1.0",'
        '"time":"{}","type":"public.log.dis.execute"}}\n',
        pl.struct(pl.exclude("ms")).struct.json_encode(),
        pl.format("{}{}-{}-{}-{}-{}{}{}", *quads),
        pl.lit(ocid("compartment", "")),
        arrival.cast(pl.Datetime("ns")).dt.strftime("%Y-%m-%dT%H:%M:%S%.9fZ"),
        pl.lit(ocid("loggroup", "")),
        pl.lit(ocid("log", "")),
        pl.lit(ocid("tenancy", "")),
        "workspaceId",
        pl.col("ms").cast(pl.Datetime("ms")).dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ"),
    )
    return frame.select("ms", arrived=arrival // 10**6, json=record).sort(
        "arrived", maintain_order=True
    )


def lines(run: Run) -> list[Line]:
    """Everything that a top-level run and its tasks log."""
    random, workspace = Random(run.run_id), run.job.workspace.id
    request = "/".join(f"{random.getrandbits(128):032X}" for _ in range(3))
    submitted = f"ACTION: {_TASK_TYPES[run.step.kind]}-TASK-RUN- Submit on TASK {run.run_id}"
    # The service stamps some of its records to the whole second.
    second = _ms(run.started_at) // 1000 * 1000
    logged = [(second, "INFO", f"{submitted} - SUCCESS", run.run_id, request, workspace)]
    for task, parent in _with_parents(run, None):
        logged += [
            (ms, level, message, task.run_id, request, workspace)
            for ms, level, message in _messages(task, parent)
        ]
    return logged


def _with_parents(run: Run, parent: Run | None) -> Iterator[tuple[Run, Run | None]]:
    yield run, parent
    for child in run.children:
        yield from _with_parents(child, run)


def _messages(run: Run, parent: Run | None) -> list[tuple[int, str, str]]:
    """A pipeline logs that it is running, and no outcome."""
    head = f"EXECUTE on TaskRun {f'{parent.run_id}/' if parent else ''}{run.run_id} - "
    start, end = _ms(run.started_at), _ms(run.ended_at)
    key = _task_key(run.job.workspace.id, run.step.name)
    opening = [
        f"TaskRun Created. Details: Task Key: {key} Task Name: {run.step.name}",
        *(f"Parameter Name= {name} ; Value= {value}" for name, value in _parameters(run, parent)),
        "RUNNING",
        "Output values -->",
    ]
    messages = [(start + 3 * n, "INFO", head + text) for n, text in enumerate(opening)]
    if run.children:
        return messages
    if run.step.kind != "SQL":
        code = f"Code Execution on TASK {run.run_id} - "
        validated = (
            "Successfully finished step validation with response "
            f"PreTaskResponse(DI Object [class=Task, key={key}], isValid=true)"
        )
        on_cluster = f"Execution on TASK {run.run_id} - Started execution on the cluster"
        messages += [
            (start + 900, "INFO", code + "BEGIN"),
            (start + 2400, "INFO", code + validated),
            (start // 1000 * 1000 + 9000, "INFO", on_cluster),
        ]
    if run.failed:
        messages.append((end - 40, "ERROR", f"Execution on TASK {run.run_id} - {run.error}"))
    return messages + [(end + n, "INFO", head + text) for n, text in enumerate(_outputs(run))]


def _parameters(run: Run, parent: Run | None) -> Iterator[tuple[str, object]]:
    time = run.started_at
    yield "SYS.TASK_RUN_KEY", run.run_id
    yield "SYS.TASK_RUN_NAME", _run_name(run)
    yield "SYS.PARENT_TASK_RUN_KEY", parent.run_id if parent else "null"
    yield "SYS.PARENT_TASK_RUN_NAME", _run_name(parent) if parent else "null"
    day = f"{_DAYS[time.weekday()]} {_MONTHS[time.month - 1]} {time.day:02}"  # in any locale
    yield "SYS.TASK_START_TIME", f"{day} {time.time().isoformat('seconds')} GMT {time.year}"
    if run.attempt > 1:
        yield "SYS.RETRY_ATTEMPT", run.attempt - 1
    yield from run.step.parameters.items()


def _outputs(run: Run) -> Iterator[str]:
    yield f"SYS.START_TIME_TIMESTAMP = {run.started_at.isoformat(' ', 'milliseconds')[:23]}"
    yield f"SYS.END_TIME_TIMESTAMP = {run.ended_at.isoformat(' ', 'milliseconds')[:23]}"
    yield f"SYS.DURATION = {round(run.duration_s * 1000)}"
    if (size := run.bytes) is not None:
        yield f"SYS.NO_OF_INSERTS = {run.rows}"
        yield f"SYS.DATA_READ = {size}"
        yield f"SYS.DATA_WRITTEN = {size * 4 // 5}"
    if run.failed and run.step.kind != "data flow":
        yield f"SYS.ERROR_MESSAGE = {run.error}"
    yield f"SYS.STATUS = {'ERROR' if run.failed else 'SUCCESS'}"


def _run_name(run: Run) -> str:
    return f"{run.step.name}_{_ms(run.started_at)}_{int(run.run_id[:8], 16) % 10**8:08}"


@cache
def _task_key(workspace: str, name: str) -> str:
    return uuid(Random(f"{workspace} {name}"))


def _ms(time: datetime) -> int:
    return round(time.timestamp() * 1000)
