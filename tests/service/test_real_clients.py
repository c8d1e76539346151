"""A real `dilog serve`, and the programs that people point at it."""

import subprocess
import sys
import uuid
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import Job, JobEvent, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import error_message_run, output_statistics_output_dataset
from openlineage.client.transport.http import HttpConfig, HttpTransport

import dilog
from tests.records import json_lines, oci_pipeline
from tests.service.messages import execution, log
from tests.service.server import answer, serving
from tests.support import missing
from tests.ui.browser import Visitor, chromium, chromium_path, dashboard


@pytest.mark.programs
def test_runs_from_the_openlineage_client_outlive_a_kill_and_appear_in_the_dashboard(tmp_path):
    if not chromium_path():
        missing("chromium")
    rows = output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(rowCount=4321)
    table = OutputDataset("warehouse", "dw.orders", outputFacets={"outputStatistics": rows})
    error = {"errorMessage": error_message_run.ErrorMessageRunFacet("disk is full", "python")}
    endings = {"load_orders": (RunState.COMPLETE, {}), "score_churn": (RunState.FAIL, error)}
    start, end = ((datetime.now(UTC) - timedelta(minutes=n)).isoformat() for n in (5, 3))
    with serving(DILOG_API_TOKEN="s3cret") as server:
        config = {"url": server.url, "compression": "gzip", "timeout": 60}
        config["auth"] = {"type": "api_key", "apiKey": "s3cret"}
        client = OpenLineageClient(transport=HttpTransport(HttpConfig.from_dict(config)))
        for name, (state, facets) in endings.items():
            run, job = str(uuid.uuid4()), Job("shop", name)
            client.emit(JobEvent(eventTime=start, job=job))
            client.emit(RunEvent(eventType=RunState.START, eventTime=start, run=Run(run), job=job))
            client.emit(
                RunEvent(
                    eventType=state, eventTime=end, run=Run(run, facets), job=job, outputs=[table]
                )
            )
    runs = dilog.Store().history().runs().sort("job")
    assert runs.select("job", "status", "rows_written", "error_message").rows() == [
        ("load_orders", "succeeded", 4321, None),
        ("score_churn", "failed", 4321, "disk is full"),
    ]
    with dashboard(folder=tmp_path) as ui, chromium() as browser:
        text = Visitor(browser, ui.url).open("runs").text
    assert all(words in text for words in ("load_orders", "score_churn", "disk is full")), text


def test_schemathesis_finds_no_server_error_and_no_answer_of_another_shape():
    dilog.Store().load(dilog.Upload("oci.jsonl", json_lines(oci_pipeline("oci", 0))))
    with serving() as server, httpx2.Client(base_url=server.url, timeout=60) as api:
        answer(api.post("/executions", json=[execution("a"), execution("b", 9, "failed")]))
        answer(api.post("/execution-logs", json=log("a")))
        routes = sum(map(len, answer(api.get("/openapi.json"))["paths"].values()))
        checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
        done = subprocess.run(
            [
                *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"),
                *("--checks", checks, "--phases", "examples,fuzzing", "--max-examples", "15"),
                *("--seed", "1", "--request-timeout", "60", "--suppress-health-check", "all"),
            ],
            capture_output=True,
            text=True,
            timeout=600,
        )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert f"Tested: {routes}" in done.stdout
    assert dilog.Store().verify() == []
