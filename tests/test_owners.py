"""Whose a run or finding is, the filter, and who is told."""

import json
import shutil
from pathlib import Path

import pytest

from dilog import DilogError, Settings, Store, scan
from dilog.alerts import Alerts
from tests.fronts import CASES
from tests.schedules import DAY, HOUR, MINUTE, NOW, failed, run, runs, starts, step, watched
from tests.service.server import answer, client_of, fault
from tests.support import ROOT, cli, history_of
from tests.webhook import receiver

LAST = starts()[-1]
DENIED = "ORA-01017: logon denied"


def failing(job, owner, at="02:00", error="ORA-00942: table or view does not exist"):
    *earlier, last = runs(job, starts(at, days=9), owner=owner)
    return [*earlier, failed(last, error)]


def told(hook, history, owners=("ana", "bo"), fallback=True, **settings):
    """What one check sends, as `path: title`."""
    before = len(hook.received)
    settings |= {"owners": {name: f"{hook.url}/{name}" for name in owners}}
    settings |= {"urls": [hook.url + "/rest"] * fallback}
    hook.sent = Alerts(Settings({"alerts": settings})).send(history)
    return sorted(
        message["path"][1:] + message["title"].removeprefix("dilog")
        for message in hook.received[before:]
    )


def heard(hook, name):
    return json.dumps([message for message in hook.received if message["path"] == f"/{name}"])


@pytest.mark.parametrize(
    ("header", "cell", "mapping", "owner"),
    [
        ("Team", "ana; bo", None, "ana, bo"),
        ("owner", "airflow", None, None),
        ("Run As", "svc_etl", None, None),
        ("who", "ana", {"owner": "who"}, "ana"),
        ("owner", "svc_etl", {"owner": []}, None),
    ],
)
def test_a_tables_column_names_the_owner(header, cell, mapping, owner):
    Path("t.csv").write_text(f"run_id,job,step,status,{header}\n1,load,copy,failed,{cell}\n")
    mappings = [{"needs": [header], "columns": mapping}] if mapping else []
    history = scan("t.csv", settings=Settings({"mappings": mappings}))
    assert history.runs(steps=True)["owner"].to_list() == [owner, owner]


def test_events_name_owners_and_airflows_default_is_none():
    def event(name, *owners):
        facets = {"ownership": {"owners": [{"name": owner} for owner in owners]}}
        job = {"namespace": "n", "name": name, "facets": facets}
        return {"eventType": "FAIL", "eventTime": str(NOW), "run": {"runId": name}, "job": job}

    events = [event("a", "user:bo", "team:Sales"), event("b", "airflow"), event("c", "***")]
    Path("e.jsonl").write_text("\n".join(map(json.dumps, events)))
    history = scan("e.jsonl")
    assert history.jobs()["owner"].to_list() == ["team:Sales, user:bo", None, None]
    assert history.filter(owner="sales").runs()["job"].to_list() == ["a"]


def test_a_dbt_test_belongs_to_its_models_owner():
    steps = scan(ROOT / "tests/samples/dbt-manifest", ROOT / "tests/samples/dbt-log").runs(
        steps=True
    )
    assert dict(steps.drop_nulls("owner").select("name", "owner").rows()) == {
        "orders": "sales",
        "not_null_orders_email": "sales",
        "revenue": "Finance",
        "weekly_sales": "Finance",
    }


def test_settings_outrank_logs_but_a_step_keeps_its_own_owner():
    top = run("fin_load", LAST, owner="old")
    rows = [top, step(top, "a"), step(top, "b", owner="bo"), step(top, "inner", is_job=True)]
    rows.append(step(top, "c", owner="bo", target="dw.marts.sales"))
    expect = [{"job": "inner", "owner": "cy"}, {"job": "FIN_*", "owner": ["ana", "al"]}]
    expect.append({"table": "marts.*", "owner": "di"})
    table = history_of(rows, Settings({"expect": expect})).runs(steps=True)
    assert dict(table.select("name", "owner").rows()) == {
        "fin_load": "ana, al",
        "a": "ana, al",
        "b": "bo",
        "c": "di",
        "inner": "cy",
    }


def test_the_filter_narrows_every_answer_and_refuses_an_unknown_name():
    whole = watched(failing("a", "ana") + failing("b", "bo, cy", "06:00", DENIED))
    own = whole.filter(owner="CY")
    for question in ("runs", "jobs", "timeliness", "drift", "outages", "check", "consumption"):
        assert set(getattr(own, question)()["job"]) == {"b"}, question
    assert own.check()["owner"].to_list() == ["bo, cy"]
    assert own.verdict().jobs == 1
    assert "Only owner CY." in own.report("markdown")
    with pytest.raises(DilogError, match=r"no owner named 'anna'\. The nearest is 'ana'"):
        whole.filter(owner="anna")


def test_the_api_takes_an_owner():
    Path("t.csv").write_text("run_id,job,status,owner\n1,a,failed,ana\n2,b,failed,bo\n")
    Store().load("t.csv")
    with client_of() as client:
        findings = answer(client.get("/check?owner=bo"))["findings"]
        assert [finding["owner"] for finding in findings] == ["bo"]
        for route in ("check", "forecast", "sla", "breaches", "costs", "datasets", "freshness"):
            assert fault(client.get(f"/{route}?owner=nobody"))[:2] == (404, "owner")
        for question in ("search", "failures"):
            found = client.post(f"/executions/{question}", json={"query": {"owner": "ana"}})
            assert len(answer(found)["results"]) == 1


def test_the_present_owner_has_the_finding_and_a_former_one_no_all_clear(hook):
    *earlier, last = failing("a", "ana")
    before = watched([*earlier, last])
    assert told(hook, before) == ["ana: Critical, failing: a"]
    after = watched([*earlier, last, failed(run("a", NOW - HOUR, owner="bo"))])
    assert told(hook, after) == ["bo: Critical, failing: a"]
    assert after.filter(owner="ana").runs().height == len(earlier) + 1
    assert after.filter(owner="ana").verdict().state == "cannot tell"


def test_two_owners_findings_reach_two_webhooks(hook, monkeypatch):
    Path("runs.csv").write_text(
        "run_id,job,status,started_at,team,error\n"
        "1,load_orders,failed,2026-07-15T02:00:00Z,ana,login failed: password=S3K\n"
        "2,load_stock,failed,2026-07-15T06:00:00Z,bo,disk full\n"
    )
    Path("dilog.toml").write_text('[alerts.owners]\nana = "${ANA}"\nBo = ["${BO}"]')
    with receiver() as other:
        monkeypatch.setenv("ANA", hook.url)
        monkeypatch.setenv("BO", other.url)
        for _ in range(2):
            assert "Owner: bo" in cli("check", "runs.csv", "--now", "2026-07-15T12:00").stdout
    (first,), (second,) = hook.received, other.received
    assert (first["event"], second["finding"]["job"]) == ("new", "load_stock")
    expected = {"job": "load_orders", "owner": "ana", "severity": "critical", "run_id": "1"}
    assert first["finding"].items() >= expected.items()
    assert "S3K" not in json.dumps(first)
    assert cli("failures", "runs.csv", "--owner", "nobody").exit_code == 2


def test_the_fallback_has_the_unowned_and_owners_without_a_target(hook):
    rows = failing("a", "ana") + failing("c", "cy, ana", "04:00") + failing("d", None, "06:00")
    history = watched(rows)
    told(hook, history, fallback=False)
    assert "Nobody is told of 1 finding" in hook.sent.problems[0]
    assert told(hook, history) == ["rest: Critical, failing: c", "rest: Critical, failing: d"]
    assert heard(hook, "ana").count('"new"') == 2


def test_each_owner_hears_only_their_part_of_a_burst(hook):
    jobs = [failing(f"{owner}_{n}", owner, f"02:0{n}") for n in range(3) for owner in ("ana", "bo")]
    rows = [row for job in jobs for row in job]
    hook.down = {"/bo"}
    assert told(hook, watched(rows)) == ["ana: Critical, burst"]
    hook.down = set()
    assert told(hook, watched(rows)) == ["bo: Critical, burst"]
    rows += [run(f"ana_{n}", NOW - HOUR, owner="ana") for n in range(3)]
    assert told(hook, watched(rows)) == ["ana: Recovered, burst"]
    assert "bo_" not in heard(hook, "ana")
    assert "ana_" not in heard(hook, "bo")


def test_a_job_that_waits_for_anothers_is_told_why(hook):
    expect = [{"job": "mart", "needs": "stage"}]
    rows = failing("stage", "ana") + runs("mart", starts("03:00", days=9), owner="bo")
    assert len(told(hook, watched(rows, expect=expect))) == 2
    assert "trouble with stage, which is owned by ana" in heard(hook, "bo")
    assert "ORA-00942" not in heard(hook, "bo")


def chain(first):
    """`first` feeds bo's job, which feeds cy's. di's has nothing to do with them."""
    rows = [row | {"target": "stg"} for row in first]
    rows += runs("fact", starts("03:00", days=9), owner="bo", source="stg", target="dw")
    rows += runs("mart", starts("04:00", days=9), owner="cy", source="dw", target="sales")
    return rows + runs("other", starts(days=9), owner="di", target="else")


def test_an_owner_hears_that_their_table_is_stale_until_it_has_caught_up(hook):
    rows, owners = chain(failing("stage", "ana")), ("ana", "bo", "cy", "di")
    assert told(hook, watched(rows, LAST + 30 * MINUTE), owners, repeat="never") == [
        "ana: Critical, failing: stage",
        "bo: Warning, stale table: fact",
        "cy: Warning, stale table: mart",
    ]
    why = "so sales is stale. It follows from trouble with stage, which is owned by ana."
    assert why in heard(hook, "cy")
    assert "ORA-00942" not in heard(hook, "cy")
    reruns = [
        run("stage", NOW, owner="ana", target="stg"),
        run("fact", NOW + HOUR, owner="bo", source="stg", target="dw"),
        run("mart", NOW + 2 * HOUR, owner="cy", source="dw", target="sales"),
    ]
    assert [
        told(hook, watched(rows + reruns[:n], NOW + n * HOUR - MINUTE), owners, repeat="never")
        for n in range(4)
    ] == [
        ["bo: Warning, dependency: fact"],
        ["ana: Recovered, failing: stage"],
        ["bo: Recovered, dependency: fact", "cy: Warning, dependency: mart"],
        ["cy: Recovered, dependency: mart", "cy: Recovered, stale table: mart"],
    ]


def test_no_answer_is_calm_about_what_lacks_fresh_input():
    history = watched(chain(failing("stage", "ana")))
    for only in ({"owner": "cy"}, {"job": "mart"}):
        own = history.filter(**only)
        assert own.check()["job"].to_list() == ["stage"]
        assert own.freshness()["table", "verdict", "reason", "owner"].rows() == [
            ("sales", "stale", "it lacks fresh input: stage failed", "cy")
        ]
    assert history.filter(owner="di").verdict().state == "fine"


def test_a_burst_is_only_a_warning_to_an_owner_downstream(hook):
    rows = [row for n in range(5) for row in failing(f"ana_{n}", "ana", f"02:0{n}")]
    history = watched(rows + chain(failing("stage", "ana")))
    assert told(hook, history, ("ana", "bo", "cy")) == [
        "ana: Critical, burst",
        "bo: Warning, dependency: fact",
        "cy: Warning, stale table: mart",
    ]
    assert history.check()["owner"].to_list() == ["ana"]


def test_a_deadline_that_is_missed_again_had_no_recovery(hook):
    rows = runs("a", starts(days=9), owner="ana")
    for now in (NOW - DAY, NOW):
        told(hook, watched(rows, now, expect=[{"job": "a", "deadline": "02:01"}]))
    assert "It has happened again." in hook.received[-1]["message"]


def test_each_failed_or_held_back_step_reaches_its_owner(hook):
    def build(at, **states):
        top = failed(run("build", at))
        steps = (step(top, f"of_{name}", owner=name, **state) for name, state in states.items())
        return [top, *steps]

    good, bad = {"status": "succeeded"}, {"error_message": DENIED}
    held = {"status": "skipped", "source_status": "upstream_failed"}
    rows = build(LAST, ana=bad, bo=bad, cy=held, di=good)
    owners = ("ana", "bo", "cy", "di")
    assert told(hook, watched(rows), owners) == [
        "ana: Critical, failing: build",
        "bo: Critical, failing: build",
        "cy: Warning, cancelled: build",
    ]
    assert "of_ana" not in heard(hook, "bo")
    assert watched(rows).filter(owner="di").verdict().state == "fine"
    rows += build(LAST + HOUR, ana=good, bo=bad, cy=held, di=good)
    assert told(hook, watched(rows), owners) == ["ana: Recovered, failing: build"]


def test_a_critical_finding_is_repeated_until_it_is_acknowledged(hook):
    history = watched(failing("a", "ana"))
    assert len(told(hook, history)) == 1
    assert told(hook, history.at(NOW + 3 * HOUR)) == []
    assert told(hook, history.at(NOW + 4 * HOUR)) == ["ana: Still critical, failing: a"]
    assert told(hook, history.at(NOW + 5 * HOUR)) == []
    history.ack(history.check()["finding_id"][0], "1d")
    assert told(hook, history.at(NOW + 9 * HOUR)) == []


def test_a_digest_replaces_warnings(hook):
    def hidden(job, owner):
        top = run(job, LAST, owner=owner)
        return [top, failed(step(top, "copy"), f"{job} broke")]

    rows = hidden("a", "ana") + hidden("b", "ana") + failing("c", "bo", "06:00")
    daily = {"digest": "13:00", "repeat": "never"}
    assert told(hook, watched(rows), **daily) == ["bo: Critical, failing: c"]
    again = run("b", NOW + MINUTE, owner="ana")
    rows += [again, step(again, "copy")]
    assert told(hook, watched(rows, NOW + 30 * MINUTE), **daily) == []
    assert told(hook, watched(rows, NOW + HOUR), **daily) == ["ana: daily digest, 2 findings"]
    assert [each["is_over"] for each in hook.received[-1]["findings"]] == [False, True]
    assert told(hook, watched(rows, NOW + 2 * HOUR), **daily) == []
    assert "ana: daily digest, 1 finding" in told(hook, watched(rows, NOW + DAY + HOUR), **daily)


def test_the_record_of_the_first_release_causes_no_storm(hook):
    shutil.copytree(CASES / "notes-0.1.0", ".dilog")
    settings = Settings({"expect": [{"job": "*", "owner": "ana"}]})
    assert told(hook, scan(CASES / "mild.csv.gz", settings=settings).at("latest")) == []
