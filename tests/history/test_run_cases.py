"""Comparing, explaining and searching runs, on files that once misled."""

import json
from datetime import timedelta

import pytest

import dilog
from dilog.history import NO_NAME, lookups
from tests.support import ROOT, T0, history_of

CASES = ROOT / "tests" / "cases"


@pytest.fixture(scope="module")
def steps():
    return dilog.scan(CASES / "steps.csv.gz").in_memory()


def run(run_id, day, name="load", **facts):
    start = T0 + timedelta(days=day)
    times = {"started_at": start, "ended_at": start + timedelta(minutes=1)}
    return {"run_id": run_id, "name": name, "status": "succeeded", **times, **facts}


def test_a_comparison_leaves_out_what_differs_in_every_run():
    compared = dilog.scan(CASES / "many_parameters.csv").compare("p19", "p18")
    assert compared["differences"][0] == "parameter threads: 1 against 8"
    assert compared["sentence"][0] == "What differs: parameter threads: 1 against 8."


def test_a_comparison_leads_with_the_rarest_change_of_any_step():
    rows = []
    for day in range(12):
        settings = {"cycle": "ab"[day % 2], "token": f"t{day}"}
        rows += [
            run(f"r{day}", day, parameters=settings),
            run(
                f"s{day}", day, "copy", parent_run_id=f"r{day}", attributes={"zone": str(day > 10)}
            ),
        ]
    assert history_of(rows).compare("r11")["sentence"][0] == (
        "What differs: attribute zone in copy: True against False; parameter cycle: b against a."
    )


def test_of_runs_with_one_id_a_comparison_takes_that_of_the_same_job(steps):
    assert steps.find_runs("91").height > 1
    compared = steps.compare("121", "91")
    assert compared.select("other_run_id", "other_scope").row(0) == ("91", "/prod/hourly")
    assert steps.compare("121", "91@prod/masked")["other_scope"][0] == "/prod/masked"


def test_a_called_job_compares_with_its_runs_under_any_caller():
    history = history_of(
        [
            run("alone", 0, "child", parameters={"mode": "full"}),
            run("master", 1, "master"),
            run("called", 1, "child", parent_run_id="master", is_job=True),
            run("copy", 1, "copy", parent_run_id="called"),
        ]
    )
    compared = history.compare("called")
    assert compared.select("step", "other_run_id", "differences").rows() == [
        (None, "alone", "parameter mode: (not set) against full"),
        ("copy", None, "only in this run"),
    ]
    job = lookups.enclosing_job(history, history.find_runs("copy"))
    assert lookups.neighbours(history, job)["previous run"]["run_id"] == "alone"


def test_a_run_that_is_as_slow_as_the_last_weeks_says_so_first(steps):
    explained = steps.explain("120@prod/masked")
    assert explained.columns[0] == "sentence"
    assert explained["sentence"][0].startswith("As slow as the runs before it")
    assert "80% slower since 5 Oct 2026" in explained["sentence"][0]
    assert explained["before_run_id"][0] == "83"
    healthy = steps.explain("60@prod/masked").row(0, named=True)
    assert (healthy["sentence"][:11], healthy["before_run_id"]) == ("Not unusual", None)


def test_steps_add_up_to_the_time_lost_when_volume_fell(steps):
    assert steps.drift_split("masked")["added_s"].sum() == pytest.approx(155, abs=5)


def test_drift_is_dated_in_the_zone_that_is_asked_for(steps):
    def sentence(zone):
        return steps.drift(zone).filter(job="masked")["sentence"][0]

    assert "since 5 Oct" in sentence(None)
    assert "since 4 Oct" in sentence("Pacific/Honolulu")


def test_a_filter_can_mean_no_workspace():
    history = dilog.scan(CASES / "twins.csv").filter(workspace=NO_NAME)
    assert history.drift()["workspace"].to_list() == [None]


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("sales prod failed", ["b"]),
        ("sales succeeded", ["c", "a"]),
        ("DEV", ["c"]),
        ("e77", ["b"]),
        ("region", ["a"]),
        ("emea", ["a"]),
        ("region=emea", ["a"]),
        ("finance", ["c"]),
        ("batch_size", ["b"]),
        ("sales 500 dw.facts", ["b"]),
        ("emea batch_size", []),
    ],
)
def test_a_search_finds_what_the_page_of_a_run_shows(words, found):
    step = {"parameters": {"BATCH_SIZE": "500"}, "target": "dw.facts", "parent_run_id": "b"}
    history = history_of(
        [
            run("a", 0, "sales", workspace="prod", parameters={"region": "EMEA"}),
            run("b", 1, "sales", workspace="prod", status="failed", error_code="E77"),
            run("b1", 1, "copy", workspace="prod", **step),
            run("c", 2, "sales", workspace="dev", owner="finance"),
        ]
    ).filter(search=words)
    assert history.runs()["run_id"].to_list() == found
    assert history.search().page.rows.equals(history.runs())


def test_errors_include_critical_lines_and_a_line_is_found_by_its_own_words():
    history = dilog.scan(CASES / "execution.jsonl", CASES / "execution_log.jsonl")
    assert "CRITICAL" in history.logs(level="error")["level"]
    assert history.logs(level="warning")["message"].to_list() == ["E4711 slow"]
    assert history.filter(search="wf-crit critical").logs().height == 1
    assert history.filter(search="failed").logs().is_empty()


def test_a_data_factory_line_has_its_error_code(tmp_path):
    record = {
        "time": "2026-03-02T02:00:00Z",
        "resourceId": "/SUBSCRIPTIONS/S/FACTORIES/F",
        "category": "ActivityRuns",
        "operationName": "copy - Failed",
        "activityRunId": "a",
        "properties": {"Error": {"errorCode": "2200", "message": "No route"}},
    }
    (tmp_path / "PT1H.json").write_text(json.dumps(record))
    lines = dilog.scan(tmp_path, allow_empty=True).filter(search="2200").logs()
    assert lines["message"].to_list() == ["copy - Failed: error 2200: No route"]
