"""`dilog adf fetch`, through the real SDK, against a server on loopback."""

import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from azure.core.pipeline.policies import HeadersPolicy

import dilog
from dilog.sources import adf_api
from tests.readers.azure import rest_activity, rest_pipeline
from tests.records import at, key
from tests.support import cli, cli_json

FETCH = ("adf", "fetch", "--subscription", "s1", "-g", "data", "--factory", "shop")
NAMES = [f"job{n}" for n in range(5)]


class Service(BaseHTTPRequestHandler):
    """Two rows a page, and each request is throttled the first time."""

    def do_POST(self):
        server, path = self.server, self.path.split("?")[0]
        query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        asked = path.removeprefix(
            "/subscriptions/s1/resourceGroups/data/providers/Microsoft.DataFactory/factories/shop/"
        ).lower()
        with server.lock:
            is_throttled = (asked, query) not in server.requests
            server.requests.append((asked, query))
            server.throttled += is_throttled
        if is_throttled:
            self.answer(429, {"error": {"code": "TooManyRequests", "message": "Slow down"}})
        elif asked in server.forbidden:
            self.answer(403, {"error": {"code": "AuthorizationFailed", "message": "Not allowed"}})
        elif asked not in server.rows:
            self.answer(404, {"error": {"code": "ResourceNotFound", "message": "No such factory"}})
        else:
            first, rows = int(query.get("continuationToken", 0)), server.rows[asked]
            more = {"continuationToken": str(first + 2)} if first + 2 < len(rows) else {}
            self.answer(200, {"value": rows[first : first + 2]} | more)

    def answer(self, code, body):
        content = json.dumps(body).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        if code == 429 and self.server.throttled % 2:
            self.send_header("Retry-After", "0.01")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def activities_of(name):
    return f"pipelineruns/{key(name)}/queryactivityruns"


@pytest.fixture
def service(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Service)
    server.lock, server.requests, server.throttled, server.forbidden = threading.Lock(), [], 0, []
    trigger = {
        "triggerRunId": "08CU1",
        "triggerName": "at two",
        "triggerRunTimestamp": "2026-03-02T02:00:01Z",
        "properties": {"ScheduleTime": "3/2/2026 2:00:00 AM"},
        "triggeredPipelines": {"job0": key("job0")},
    }
    runs = [rest_pipeline(name, "Succeeded", 0, 60, id=None) for name in NAMES[:-1]]
    server.rows = {
        "querypipelineruns": [*runs, rest_pipeline(NAMES[-1], "InProgress", 0, None)],
        "querytriggerruns": [trigger],
    } | {
        activities_of(name): [
            rest_activity(f"copy {name} {n}", name, "Succeeded", n, 9, output={"rowsCopied": 10})
            for n in range(3)
        ]
        for name in NAMES
    }
    # No real login is ever looked for, and the SDK sends tokens over HTTPS only.
    monkeypatch.setattr("azure.identity.DefaultAzureCredential", object)
    connect = partial(
        adf_api.connect,
        base_url=f"http://127.0.0.1:{server.server_port}",
        authentication_policy=HeadersPolicy({"Authorization": "Bearer dummy"}),
        retry_backoff_factor=0.001,
        use_env_settings=False,
    )
    monkeypatch.setattr(adf_api, "connect", connect)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_every_page_is_loaded_although_the_service_throttles(service):
    assert cli(*FETCH, "--since", "2026-03-01").exit_code == 0
    runs = {run["job"]: run for run in dilog.Store().history().runs().to_dicts()}
    assert sorted(runs) == NAMES
    assert {(run["workspace"], run["rows_written"]) for run in runs.values()} == {("shop", 30)}
    assert runs["job0"]["scheduled_at"] == at(0)
    assert service.throttled >= 5
    assert service.requests[0][1]["lastUpdatedAfter"] == "2026-03-01T00:00:00+00:00"


def test_a_second_fetch_asks_only_about_runs_that_had_not_finished(service):
    cli(*FETCH)
    service.requests.clear()
    service.rows["querypipelineruns"][-1] = rest_pipeline("job4", "Failed", 0, 90)
    assert cli(*FETCH).exit_code == 0
    assert {asked for asked, _ in service.requests if "activity" in asked} == {
        activities_of("job4")
    }
    assert sorted(run["status"] for run in cli_json("runs")) == ["failed", *["succeeded"] * 4]
    assert "no new runs" in cli(*FETCH).stdout


def test_a_fetch_that_breaks_off_keeps_whole_runs_and_the_next_completes_it(service):
    service.forbidden.append(activities_of("job2"))
    result = cli(*FETCH)
    assert (result.exit_code, "Not allowed" in result.stderr) == (3, True)
    assert sorted(run["job"] for run in cli_json("runs")) == NAMES[:2]
    service.forbidden.clear()
    assert cli(*FETCH).exit_code == 0
    assert len(cli_json("runs", "--steps")) == 20


def test_a_wrong_factory_is_a_plain_error(service):
    result = cli(*FETCH[:-1], "other")
    assert result.exit_code == 2
    assert "No such factory. Check the subscription" in result.stderr
    assert not dilog.Store().exists()
