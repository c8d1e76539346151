"""The eleven routes of the Monitoring Engine."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

import dilog
from dilog.ingest import cache
from tests.records import adf_pipeline, json_lines, key, oci_pipeline
from tests.service.messages import execution, log, time_of
from tests.service.server import answer, client_of, fault
from tests.support import SAMPLES, needs_samples

OCI, ADF = key("oci"), key("adf")
OTHER = {"workflowType": "analytics", "userId": 2, "organisationId": 7, "outputAssetIds": [160]}
EXECUTIONS = [
    execution("a", 0),
    execution("b", 60, "failed"),
    execution("c", 120, seconds=7.5),
    execution("d", 1500, "failed", "churn", 30, inputAssetIds=[16, 3], **OTHER),
    execution("e", 1560, "running", "churn", **OTHER),
]


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """Five executions, and before them a run each of OCI and ADF."""
    folder = tmp_path_factory.mktemp("store")
    others = [*oci_pipeline("oci", -9000), adf_pipeline("adf", -8000)]
    dilog.Store(folder).load(dilog.Upload("others.jsonl", json_lines(others)))
    api = client_of(folder)
    answer(api.post("/executions", json=EXECUTIONS))
    lines = [log("a", 1, "second"), log("a", 0, "first"), log("b", 60), log("not yet", 2000)]
    answer(api.post("/execution-logs", json=lines))
    return api


def ask(api, route="search", **body):
    return answer(api.post(f"/executions/{route}", json=body))


def ids(found):
    return [result["executionId"] for result in found["results"]]


def counts(found, facet):
    return [tuple(choice.values()) for choice in found["facets"][facet]]


def shape(value):
    if isinstance(value, dict):
        return {name: shape(member) for name, member in value.items()}
    return [shape(member) for member in value[:1]] if isinstance(value, list) else None


@needs_samples
def test_the_documents_own_samples_work_unchanged_and_answers_have_its_shapes(api):
    text = (SAMPLES.parent / "background" / "monitoring-engine.txt").read_text()
    samples = re.findall(r"^\{$.*?^\}$", text, re.MULTILINE | re.DOTALL)
    completed, failed, line, search, found, metrics, figures = samples

    def post(path, body):
        return answer(api.post(path, content=body, headers={"Content-Type": "application/json"}))

    for sample in (completed, failed):
        post("/executions", sample)
        sent = json.loads(sample)
        assert answer(api.get(f"/executions/{sent['executionId']}")) == sent
    post("/execution-logs", line)
    assert answer(api.get("/execution-logs"))["results"] == [json.loads(line)]
    assert post("/executions/search", search)["results"] == [json.loads(failed)]
    of_completed = post("/executions/search", search.replace('"failed"', '"completed"'))
    assert shape(of_completed) == shape(json.loads(found))
    assert shape(post("/executions/metrics", metrics)["results"]) == shape(
        json.loads(figures)["results"]
    )


def test_an_execution_comes_back_as_it_was_sent(filled):
    for sent in EXECUTIONS:
        assert answer(filled.get(f"/executions/{sent['executionId']}")) == sent
    assert fault(filled.get(f"/executions/{OCI[:8]}")) == (404, "execution_id")


def test_runs_of_other_systems_have_the_same_shape_with_their_steps_as_blocks(filled):
    run, model = answer(filled.get(f"/executions/{OCI}")), EXECUTIONS[0]
    steps = filled.app.state.store.history().run(OCI).filter("is_leaf")
    assert set(run) == {*model, "system", "workspace"}
    assert (run["system"], run["status"], run["workflowType"]) == (
        "oci-di",
        "completed",
        "pipeline",
    )
    assert [(b["blockId"], b["outputRecords"]) for b in run["stats"]] == steps.select(
        "step", "rows_written"
    ).rows()
    assert set(run["stats"][0]) == set(model["stats"][0])


def test_lists_are_paged_and_a_page_past_the_end_is_empty(filled):
    pages = [answer(filled.get(f"/executions?pageSize=3&index={n}")) for n in range(4)]
    assert [*map(ids, pages)] == [["e", "d", "c"], ["b", "a", ADF], [OCI], []]
    assert pages[3]["pagination"] == {"index": 3, "page": 4, "pageSize": 3, "total": 7}


def test_a_facets_counts_ignore_its_own_selection_and_obey_the_others(filled):
    chosen = {"status": ["failed"], "workflowType": ["data-checkin"], "failedBlockId": []}
    found = ask(filled, facets=chosen)
    assert ids(found) == ["b"]
    assert counts(found, "status") == [("completed", 2, False), ("failed", 1, True)]
    assert counts(found, "workflowType") == [("analytics", 1, False), ("data-checkin", 1, True)]
    assert counts(found, "failedBlockId") == [("Mapper", 1, False)]
    assert set(found["facets"]) == set(chosen)
    assert ids(ask(filled, facets={"failedBlockId": ["Mapper"]})) == ["d", "b"]
    assert ("adf", 1, True) in counts(ask(filled, facets={"system": ["adf"]}), "system")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"text": "BIRTHDATE ord*"}, "b"),
        ({"text": "(.*"}, ""),
        ({"workflowId": "churn"}, "ed"),
        ({"userId": 2}, "ed"),
        ({"userId": "1", "organisationId": 1}, "cba"),
        ({"userId": 1, "organisationId": 7}, ""),
        ({"userId": 0}, ""),
        ({"inputAssetIds": [3, 99]}, "d"),
        ({"outputAssetIds": [16]}, "cba"),
        ({"dateRange": {"start": time_of(60), "end": time_of(120)}}, "cb"),
        ({"dateRange": {"start": "2026-03-03", "end": "2026-03-03"}}, "ed"),
        ({"userId": 1, "durationRange": {"min": 3, "max": 7.5}}, "c"),
    ],
)
def test_each_field_of_a_query_filters(filled, query, expected):
    assert ids(ask(filled, query=query)) == list(expected)


def test_sorting_puts_the_unknown_last(filled):
    def order(**sort):
        return "".join(ids(ask(filled, facets={"system": ["monitoring-engine"]}, sortBy=sort)))

    assert order(field="created_at", asc=True) == "abcde"
    assert order(field="finishedAt") == "dcbae"
    assert order(field="duration", asc=True) == "bacde"


def test_metrics_count_executions_and_how_their_workflows_stand(filled):
    assert ask(filled, "metrics", facets={"system": ["monitoring-engine"]})["results"] == {
        "totalExecutions": 5,
        "successfulExecutions": 2,
        "failedExecutions": 2,
        "avgExecutionTime": (2.5 + 2.5 + 7.5 + 30) / 4,
        "activePipelines": 2,
        "failedPipelines": 1,
        "resolvedPipelines": 1,
    }
    failed = ask(filled, "metrics", query={"userId": 1}, facets={"status": ["failed"]})["results"]
    assert (failed["failedPipelines"], failed["resolvedPipelines"]) == (0, 1)


def test_the_analyses_are_of_the_matching_executions(filled):
    def rows(route, **query):
        return ask(filled, route, query=query)["results"]

    assert ids(ask(filled, "failures")) == ["d", "b"]
    [failure] = rows("failures", userId=1)
    assert (failure["workflowId"], failure["code"], failure["recoverSeconds"]) == (
        "orders",
        "2003",
        3605,
    )
    assert len(rows("timeliness")) == 4
    assert [row["workflowId"] for row in rows("timeliness", organisationId=7)] == ["churn"]
    [asset] = rows("completeness", userId=1)
    assert (asset["target"], asset["rowsWritten"], asset["nullRate"]) == ("asset 16", 76, 0.1)
    totals = rows("summary", workflowId="orders")
    assert (totals["runs"], totals["failed"], totals["durationSeconds"]) == (3, 1, 12.5)


def test_logs_of_all_executions_and_of_one(filled):
    assert answer(filled.get("/execution-logs?pageSize=2"))["results"] == [
        log("not yet", 2000),
        log("b", 60),
    ]
    assert answer(filled.get("/execution-logs/a"))["results"] == [
        log("a", 0, "first"),
        log("a", 1, "second"),
    ]
    assert answer(filled.get("/execution-logs/not yet"))["pagination"]["total"] == 1
    assert answer(filled.get("/execution-logs/c"))["results"] == []
    assert {
        line["execution_id"] for line in answer(filled.get(f"/execution-logs/{OCI}"))["results"]
    } == {OCI}
    assert fault(filled.get("/execution-logs/z")) == (404, "execution_id")


def test_every_question_has_an_answer_on_an_empty_store(api):
    for path in ("/executions", "/execution-logs"):
        assert answer(api.get(path))["results"] == []
    for route in ("search", "failures", "timeliness", "completeness"):
        assert answer(api.post(f"/executions/{route}"))["results"] == []
    assert ask(api, "summary")["results"]["runs"] == 0
    assert ask(api, "metrics")["results"]["avgExecutionTime"] is None


def test_the_last_schedule_put_stands_on_the_last_execution_and_changes_nothing_else(api):
    dilog.Store().load(dilog.Upload("oci.jsonl", json_lines(oci_pipeline("oci", 0))))
    answer(
        api.post("/executions", json=[execution("a"), execution("b", 9, nextSchedule=time_of(99))])
    )
    before = dilog.Store().history().runs(steps=True).drop("next_scheduled_at", "file")
    soon = datetime.now(UTC).replace(tzinfo=None) + timedelta(days=1)
    for run in ("b", OCI):
        workflow = answer(api.get(f"/executions/{run}"))["workflowId"]
        for time in (soon + timedelta(days=5), soon):
            body = {"workflowId": workflow, "nextSchedule": time.isoformat()}
            updated = answer(api.put("/executions/schedule", json=body))
        assert updated == answer(api.get(f"/executions/{run}"))
        assert datetime.fromisoformat(updated["nextSchedule"]) == soon
    assert "nextSchedule" not in answer(api.get("/executions/a"))
    assert dilog.Store().history().runs(steps=True).select(before.columns).equals(before)
    for row in ask(api, "timeliness")["results"]:
        assert row["nextExpectedAt"].startswith(soon.isoformat(timespec="seconds"))
    unknown = api.put("/executions/schedule", json=body | {"workflowId": "none"})
    assert fault(unknown) == (404, "workflowId")


def test_other_writers_show_at_once_and_in_a_large_store_soon(api, monkeypatch):
    def load(name):
        dilog.Store().load(dilog.Upload(f"{name}.json", json_lines([execution(name)])))

    def total():
        return ask(api)["pagination"]["total"]

    assert total() == 0
    load("a")
    assert total() == 1
    monkeypatch.setattr(cache, "LARGE_ROWS", 0)
    monkeypatch.setattr(cache, "LAG_S", 3600)
    load("b")
    assert total() == 1
    answer(api.post("/executions", json=execution("own")))
    assert total() == 3
    load("c")
    monkeypatch.setattr(cache, "LAG_S", 0)
    assert total() == 4


def test_no_stored_oddity_breaks_a_later_answer(api):
    odd = [
        execution("early", createdAt="0001-01-01T00:00:00", finishedAt=None),
        execution("late", createdAt="9999-12-31T23:59:59", finishedAt=None, duration=1e10),
        execution("never", 0, "failed", createdAt="9999-12-31T23:59:59", nextSchedule="9999-01-01"),
        execution("masked", stats=[{"blockId": "Vault", "displayName": "Get secret: abc"}]),
        execution("a/b c", inputAssetIds=["x", "007"], userId="007", errors=[{}], stats=[{}]),
        {"executionId": "bare", "status": "failed"},
    ]
    answer(api.post("/executions", json=odd))
    answer(api.post("/execution-logs", json=log("early") | {"timestamp": "0001-01-01"}))
    answer(api.post("/execution-logs", json=log("late") | {"timestamp": "9998-12-31T23:59:59"}))
    unchecked = execution("queued", stats=[None], inputAssetIds=[None, 1.5, {}], metrics=[7])
    dilog.Store().load(dilog.Upload("queue.json", json_lines([unchecked])))
    for route in ("search", "failures", "timeliness", "completeness", "summary", "metrics"):
        ask(api, route)
    assert len(answer(api.get("/execution-logs"))["results"]) == 2
    for name in [sent["executionId"] for sent in (*odd, unchecked)]:
        assert answer(api.get(f"/executions/{name}"))["executionId"] == name
        answer(api.get(f"/execution-logs/{name}"))
    assert answer(api.get("/executions/masked"))["stats"][0]["blockId"] == "Vault"
    assert answer(api.get("/executions/a/b c"))["userId"] == "007"


def test_a_name_in_two_workspaces_has_to_be_narrowed(api):
    answer(api.post("/executions", json=[execution("a"), execution("b", organisationId=2)]))
    body = {"workflowId": "orders", "nextSchedule": time_of(60)}
    assert fault(api.put("/executions/schedule", json=body)) == (409, "workflowId")
    narrowed = api.put("/executions/schedule", json=body | {"workspace": "organisation 1"})
    assert answer(narrowed)["executionId"] == "a"


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"query": {"userId": [1]}}, "query.userId"),
        ({"query": {"workflow": "x"}}, "query.workflow"),
        ({"query": {"dateRange": {"end": "soon"}}}, "query.dateRange.end"),
        ({"facets": {"status": ["failed", "bad"]}}, "facets.status[1]"),
        ({"sortBy": {"field": "stats"}}, "sortBy.field"),
        ({"pagination": {"pageSize": 0}}, "pagination.pageSize"),
        ([], "body"),
    ],
)
def test_an_error_names_the_field(filled, body, field):
    assert fault(filled.post("/executions/search", json=body)) == (422, field)
