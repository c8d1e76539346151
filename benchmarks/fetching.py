"""Loading from a database and from the vendors' APIs, which a server on loopback stands in for."""

import json
import os
import sqlite3
import sys
import threading
from contextlib import closing
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from benchmarks.harness import DILOG, Timing, prepared, print_table, scratch, time_process
from dilog import Store
from tests.readers.azure import rest_activity, rest_pipeline
from tests.records import WORKSPACE, at, key
from tests.sources.oci_server import write_config

PAGE = 100
SINCE = ("--since", "2026-01-01")
# No real login is looked for, and the SDK sends tokens over HTTPS only.
_ADF = """
import functools, sys, azure.identity, dilog.cli, dilog.sources.adf_api as api
from azure.core.pipeline.policies import HeadersPolicy
azure.identity.DefaultAzureCredential = object
api.connect = functools.partial(
    api.connect, base_url=sys.argv.pop(1), authentication_policy=HeadersPolicy({})
)
dilog.cli.main()
"""


class Vendors(BaseHTTPRequestHandler):
    """`server.runs` runs. Each of ADF's has three activities."""

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path.endswith("/applications"):
            self.answer({"items": [{"key": key("sales"), "name": "sales"}]})
            return
        numbers, more = self.page(parse_qs(url.query).get("page", [0])[0])
        runs = [
            {"key": key(n), "name": "load", "status": "SUCCESS", "taskType": "SQL_TASK"}
            | {"startTimeMillis": (start := int(at(n).timestamp()) * 1000), "endTimeMillis": start}
            for n in numbers
        ]
        self.answer({"items": runs}, more)

    def do_POST(self):
        query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        rows, more = [], None
        if "querypipelineruns" in self.path.lower():
            numbers, more = self.page(query.get("continuationToken", 0))
            rows = [rest_pipeline(n, "Succeeded", n, 60, pipelineName="load") for n in numbers]
        elif "queryactivityruns" in self.path.lower():
            run = self.path.split("/")[-2]
            rows = [
                rest_activity(f"{run} {n}", "", "Succeeded", n, 9, pipelineRunId=run)
                for n in range(3)
            ]
        self.answer({"value": rows, "continuationToken": more})

    def page(self, first):
        numbers = range(int(first), min(int(first) + PAGE, self.server.runs))
        return numbers, str(numbers.stop) if numbers.stop < self.server.runs else None

    def answer(self, body, next_page=None):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        if next_page:
            self.send_header("opc-next-page", next_page)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def write_database(folder, runs: int) -> None:
    rows = (
        (n, f"job {n % 500}", "failed" if n % 50 == 0 else "ok", str(at(n * 30)), n % 900, n)
        for n in range(runs)
    )
    with closing(sqlite3.connect(folder / "runs.db")) as database, database:
        database.execute(
            "create table log (run_id, job, status, started_at, duration_s, rows_read)"
        )
        database.executemany("insert into log values (?, ?, ?, ?, ?, ?)", rows)


def time_load(command: list, runs: int) -> Timing:
    store, repeats = scratch("fetched"), 3 if runs <= PAGE else 1
    timing = time_process(
        [*command, "--store", store], repeats=repeats, before=lambda: scratch("fetched")
    )
    assert Store(store).status().runs == runs
    return timing


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Vendors)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    os.environ["OCI_CONFIG_FILE"] = str(write_config(scratch("oci")))
    factory = ("--subscription", "s", "-g", "data", "--factory", "shop")

    def database(runs: int) -> list:
        folder = prepared(f"database-{runs}", partial(write_database, runs=runs))
        return [*DILOG, "load", f"sqlite:///{folder}/runs.db?table=log"]

    adf = [sys.executable, "-c", _ADF, url, "adf", "fetch", *factory, *SINCE]
    oci = [*DILOG, "oci", "fetch", "--workspace", WORKSPACE, "--endpoint", url, *SINCE]
    rows = []
    for title, command, large in (
        ("`dilog load sqlite:///…`", database, 1_000_000),
        ("`dilog adf fetch`", lambda _: adf, 2_000),
        ("`dilog oci fetch`", lambda _: oci, 50_000),
    ):
        timings = []
        for server.runs in (PAGE, large):
            timings.append(time_load(command(server.runs), server.runs))
        rows.append([title, timings[0], f"{large:,} runs: {timings[1]}"])
    print_table(["Command", f"{PAGE} runs", "Many runs"], rows)


if __name__ == "__main__":
    main()
