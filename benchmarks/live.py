"""The HTTP API route by route, its search against DuckDB, and the queue consumer's pace.

python -m benchmarks.live [routes|search|intake|refusals|consume]
"""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import count, islice
from pathlib import Path
from statistics import mean, median

import duckdb
import httpx2
import pika
import polars as pl

import dilog
from benchmarks.commands import PROMISES
from benchmarks.harness import DILOG, prepared, print_table, scratch, time_call
from benchmarks.inputs import END, large_observations
from benchmarks.servers import ROLL_UP, demo_store, large_store, peak_mb
from dilog.model.rollup import run_table
from dilog.readers.oci.task_events import TYPE_START
from dilog.readers.values import text_map
from dilog.store.manifest import Manifest
from dilog.store.writer import writing
from tests.service.broker import Broker, wait_until
from tests.service.messages import execution, log, stream
from tests.service.server import answer, serving

ROWS = 2_200_000  # about half are top-level runs, and the rest their steps
QUEUES, BACKLOG, RATE, STEADY_S = ("execution", "execution-log"), 100_000, 2_000, 30
FACETS = {"status": "status", "workflowType": "kind", "failedBlockId": "failed_step"}
SEARCHED = "job, item, run_id, run_name, failed_step, error_code, error_message, source, target"
NEWEST = "started_at desc"

# A request, and for DuckDB its condition and order.
SEARCHES = {
    "Everything, newest first": ({}, "true", NEWEST),
    "Failed, of one user, oldest first": (
        {
            "query": {"text": "*", "userId": 1, "organisationId": 1},
            "facets": {"status": ["failed"]},
            "sortBy": {"field": "created_at", "asc": True},
        },
        "attributes['userId'] = '1' and attributes['organisationId'] = '1'",
        "started_at",
    ),
    "Two facets chosen, longest first": (
        {
            "facets": {"status": ["completed"], "workflowType": ["pipeline"]},
            "sortBy": {"field": "duration"},
        },
        "true",
        "duration_s desc",
    ),
    "Text `ora-00942`": (
        {"query": {"text": "ora-00942"}},
        " or ".join(f"contains(lower({name}), 'ora-00942')" for name in SEARCHED.split(", ")),
        NEWEST,
    ),
    "One workflow": ({"query": {"workflowId": "job_00042"}}, "job = 'job_00042'", NEWEST),
    "One week, over a minute long": (
        {"query": {"dateRange": {"start": "2026-06-23"}, "durationRange": {"min": 60}}},
        "started_at >= '2026-06-23T00:00:00Z' and duration_s >= 60",
        NEWEST,
    ),
}


def requests(run: dict) -> dict:
    """For each route, the body of its nth request."""
    month, now = {"query": {"dateRange": {"start": "2026-06-01"}}}, END.isoformat()
    questions = ("search", "metrics", "summary", "failures", "timeliness", "completeness")
    of_everything = ("check", "forecast", "sla", "breaches", "costs", "datasets", "freshness")
    place = {name: run[name] for name in ("workflowId", "system", "workspace")}
    job = {"namespace": "shop", "name": "orders"}
    return {
        **dict.fromkeys(("GET /executions", "GET /executions/{execution_id}"), lambda n: None),
        **dict.fromkeys((f"GET /{name}" for name in of_everything), lambda n: None),
        "GET /impact?name=run:{execution_id}": lambda n: None,
        "GET /lineage?name=job:{workflowId}&workspace={workspace}": lambda n: None,
        **dict.fromkeys((f"POST /executions/{name}" for name in questions), lambda n: month),
        **dict.fromkeys(
            ("GET /execution-logs", "GET /execution-logs/{execution_id}"), lambda n: None
        ),
        "POST /executions": lambda n: execution(f"posted-{n}", createdAt=now, finishedAt=now),
        "POST /execution-logs": lambda n: log(f"posted-{n}") | {"timestamp": now},
        "POST /api/v1/lineage": lambda n: {
            "eventType": "COMPLETE",
            "eventTime": now,
            "run": {"runId": f"posted-{n}"},
            "job": job,
        },
        "POST /events/oci": lambda n: {
            "eventType": f"{TYPE_START}createtaskrun.begin",
            "eventTime": now,
            "data": {"additionalDetails": {"taskRunKey": f"posted-{n}"}},
        },
        "PUT /executions/schedule": lambda n: place | {"nextSchedule": now},
    }


def time_routes(store: Path) -> dict[str, list[str]]:
    """The first and the usual time of each route, on a copy of a store."""
    folder, numbers, times = scratch("routes") / "store", count(), {}
    shutil.copytree(store, folder)
    settings = folder.with_name("dilog.toml")
    settings.write_text(PROMISES)
    with (
        serving("--store", folder, "--settings", settings) as server,
        httpx2.Client(timeout=120) as client,
    ):

        def timed(route, body=lambda n: None, repeats=1, **path) -> str:
            method, url = route.replace(" ", f" {server.url}").format(**path).split()
            timing = time_call(
                lambda: answer(client.request(method, url, json=body(next(numbers)))),
                repeats=repeats,
            )
            return f"{timing.seconds * 1000:,.0f} ms"

        times["Reading the store, at the first request"] = [timed("GET /executions"), ""]
        chosen = {"facets": {"system": ["oci-di"], "workflowType": ["pipeline"]}}
        run = answer(client.post(f"{server.url}/executions/search", json=chosen))["results"][0]
        paths = answer(client.get(f"{server.url}/openapi.json"))["paths"]
        assert {f"{verb.upper()} {path}" for path in paths for verb in paths[path]} == {
            route.partition("?")[0] for route in requests(run)
        }
        for route, body in requests(run).items():
            times[f"`{route.replace('{execution_id}', '<id>')}`"] = [
                timed(route, body, repeats, execution_id=run["executionId"], **run)
                for repeats in (1, 5)
            ]
        times["The first search after a commit"] = [timed("POST /executions/search"), ""]
        return times | {"Peak memory": [peak_mb(server), ""]}


def routes() -> None:
    small, large = (time_routes(store) for store in (demo_store(), large_store()))
    print_table(
        ["Request", "Demo, first", "then", "1 million runs, first", "then"],
        [[name, *small[name], *large[name]] for name in small],
    )


def refusals() -> None:
    """Each on a new server, which by itself takes about 110 MB."""
    bodies = {
        "200 MB": b" " * 200_000_000,
        "200 MB in 0.2 MB of gzip": gzip.compress(b" " * 200_000_000),
        "Nested 9 million deep": b"[" * 9_000_000,
        "3 million empty messages": b"[" + b"{}," * 3_000_000 + b"{}]",
    }
    rows = []
    for name, body in bodies.items():
        encoding = "gzip" if "gzip" in name else "identity"
        headers = {"Content-Type": "application/json", "Content-Encoding": encoding}
        with (
            serving("--store", scratch("refusals")) as server,
            httpx2.Client(timeout=120) as client,
        ):
            client.get(f"{server.url}/docs")
            refused = client.post(f"{server.url}/executions", content=body, headers=headers)
            seconds = f"{refused.elapsed.total_seconds():.2f} s"
            rows.append([name, refused.status_code, seconds, peak_mb(server)])
    print_table(["Body", "Status", "Refused in", "Peak memory"], rows)


def searched_store() -> Path:
    """A store that has a run table and nothing else, which is all that a search reads."""

    def write(folder: Path) -> None:
        owner = pl.col("job").str.tail(5).cast(pl.Int64)
        owners = text_map(userId=owner % 50 + 1, organisationId=owner % 5 + 1)
        runs = run_table(large_observations(ROWS))
        runs = runs.with_columns(attributes=pl.when(depth=0).then(owners))
        with writing(folder, create=True) as writer:
            writer.manifest.parts["runs"] = writer.written("runs", runs)
            writer.commit()

    return prepared(f"live-{ROWS}-{ROLL_UP}", write)


def in_duckdb(database, request: dict, condition: str, order: str) -> tuple[int, list[str]]:
    """One pass counts for all facets, and one finds the page. It fetches no steps."""
    chosen = " and ".join(
        f"{FACETS[name]} in {tuple(values)}".replace("completed", "succeeded")
        for name, values in request.get("facets", {}).items()
    )
    matching = f"from runs where depth = 0 and ({condition})"
    counts = database.sql(
        f"select {', '.join(FACETS.values())}, {chosen or 'true'}, count(*) {matching} group by all"
    ).fetchall()
    page = database.sql(
        "select run_id, job, kind, status, duration_s, started_at, ended_at, failed_step, "
        f"error_code, error_message, source, target, attributes {matching} and {chosen or 'true'} "
        f"order by {order} limit 10"
    ).pl()
    return sum(row[-1] for row in counts if row[-2]), page["run_id"].to_list()


def search() -> None:
    folder, database = searched_store(), duckdb.connect()
    parts = [str(folder / part.file) for part in Manifest.read(folder).parts["runs"]]
    database.sql("set parquet_metadata_cache = true")
    database.sql(f"create view runs as from read_parquet({parts})")
    rows = []
    with serving("--store", folder) as server, httpx2.Client(timeout=120) as client:

        def ask(request):
            body = request | {"pagination": {"pageSize": 10}}
            return answer(client.post(f"{server.url}/executions/search", json=body))

        for name, case in SEARCHES.items():
            found, (total, page) = ask(case[0]), in_duckdb(database, *case)
            assert found["pagination"]["total"] == total > 0, name
            assert {run["executionId"] for run in found["results"]} == set(page), name
            ours = time_call(lambda case=case: ask(case[0]), repeats=9).seconds
            theirs = time_call(lambda case=case: in_duckdb(database, *case), repeats=9).seconds
            times = (f"{seconds * 1000:.0f} ms" for seconds in (ours, theirs))
            rows.append([name, f"{total:,}", *times, f"{theirs / ours:.1f}x"])
        peak = peak_mb(server)
    print_table(["Search", "Matches", "dilog, over HTTP", "DuckDB", "Faster"], rows)
    print(f"The server's peak memory: {peak}\n")


def intake() -> None:
    """A post against a request that stores nothing and an fsync, taken in turn."""
    folder, numbers = scratch("intake"), count()
    job = {"namespace": "shop", "name": "orders"}
    no_run = {"eventType": "COMPLETE", "eventTime": END.isoformat(), "job": job}
    with serving("--store", folder / "store") as server, (folder / "synced").open("ab") as file:

        def sender():
            connection = HTTPConnection(server.url.removeprefix("http://"), timeout=120)

            def post(path, body):
                headers = {"Content-Type": "application/json"}
                connection.request("POST", path, json.dumps(body).encode(), headers)
                with connection.getresponse() as response:
                    assert response.status == 200, response.read()
                    response.read()

            return post

        def fsync(_):
            os.write(file.fileno(), b" " * 500)
            os.fsync(file.fileno())

        def many(_):
            post = sender()
            for _ in range(20):
                post("/executions", execution(f"e{next(numbers)}"))

        post, lineage = sender(), "/api/v1/lineage"
        steps = {
            "A request that stores nothing": lambda n: post(lineage, no_run),
            "An fsync": fsync,
            "An OpenLineage event": lambda n: post(lineage, no_run | {"run": {"runId": f"r{n}"}}),
            "An execution": lambda n: post("/executions", execution(f"e{n}")),
        }
        times = {name: [] for name in steps}
        for n in islice(numbers, 500):
            for name, step in steps.items():
                started = time.perf_counter()
                step(n)
                times[name].append(1000 * (time.perf_counter() - started))
        started = time.perf_counter()
        with ThreadPoolExecutor(64) as pool:
            list(pool.map(many, range(64)))
        pace = 64 * 20 / (time.perf_counter() - started)
    rows = [[name, f"{median(ms):.2f} ms", f"{mean(ms):.2f} ms"] for name, ms in times.items()]
    print_table(["One sender", "Median", "Mean"], rows)
    print(f"64 senders post {pace:,.0f} executions a second.\n")


def consume() -> None:
    store = dilog.Store(scratch("consume"))
    backlog, steady = [*stream(0, BACKLOG // 5)], [*stream(BACKLOG // 5, RATE * STEADY_S // 5)]

    def files():
        listed = sum(map(len, Manifest.read(store.path).parts.values()))
        return listed, sum(1 for _ in (store.path / "parts").iterdir())

    def has(messages):
        status = store.status()
        return (status.runs, status.lines) == (messages // 5, messages // 5 * 2)

    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        command = [*DILOG, "consume", broker.url, "--store", store.path]
        broker.publish(backlog, QUEUES)
        drain = time_call(
            lambda: subprocess.run([*command, "--until-empty"], check=True, capture_output=True),
            repeats=1,
        ).seconds
        assert has(BACKLOG)
        rows = [[f"A backlog of {BACKLOG:,}", f"{BACKLOG / drain:,.0f}", "", *files()]]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as consumer:
            try:
                sent_s = _publish_steadily(broker, steady)
                ended = time.perf_counter()
                wait_until(lambda: time.sleep(0.2) or has(BACKLOG + len(steady)))
                behind = f"{time.perf_counter() - ended:.1f} s"
            finally:
                consumer.send_signal(signal.SIGTERM)
        pace = f"{len(steady) / sent_s:,.0f}"
        rows.append([f"Then a steady stream for {STEADY_S} s", pace, behind, *files()])
    size = sum(len(body) for _, body in backlog) / BACKLOG
    print_table(
        ["Load", "Messages a second", "Last one stored after", "Current parts", "Files on disk"],
        rows,
    )
    print(f"A message has {size:.0f} bytes on average.\n")


def _publish_steadily(broker: Broker, messages: list) -> float:
    left, persistent = iter(messages), pika.BasicProperties(delivery_mode=2)
    with broker.connect() as connection:
        channel, started = connection.channel(), time.perf_counter()
        for tenth in range(1, STEADY_S * 10 + 1):
            for queue, body in islice(left, RATE // 10):
                channel.basic_publish("", queue, body, persistent)
            time.sleep(max(0, started + tenth / 10 - time.perf_counter()))
    return time.perf_counter() - started


def main() -> None:
    parts = {part.__name__: part for part in (routes, search, intake, refusals, consume)}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
