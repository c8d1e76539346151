"""Airflow's database, events, REST answers and command output: real ones, of airflow_dags/."""

import json
import os
import shutil
import sqlite3
import subprocess
import zlib
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import dilog
from tests.readers.reading import read
from tests.support import assert_same_history, missing

CASES = Path(__file__).parent.parent / "cases" / "airflow"
FETCHED = [("sales.fetch", 1, "failed", False), ("sales.fetch", 2, "succeeded", True)]
BROKEN = [
    *FETCHED,
    ("sales.load[0]", 1, "succeeded", True),
    ("sales.load[1]", 1, "failed", True),
    ("sales.publish", 1, "skipped", True),
]
SOUND = [*FETCHED, *((name, 1, "succeeded", True) for name, *_ in BROKEN[2:])]


def database(version="3.3", name="airflow.db", then=""):
    with closing(sqlite3.connect(name)) as connection:
        connection.executescript((CASES / f"{version}.sql").read_text() + then)
    return f"sqlite:///{name}"


def events(version="3.3"):
    return CASES / f"{version}.jsonl"


def told(*sources):
    """Each run's status and tries, oldest first."""
    history = dilog.scan(*sources)
    assert history.problems().is_empty()
    tries = history.runs(steps=True).sort("run_name", "attempt")
    columns = ("run_name", "attempt", "status", "last_attempt")
    runs = history.runs().sort("started_at").select("status", "run_id").rows()
    return [
        (status, tries.filter(parent_run_id=run).select(columns).rows()) for status, run in runs
    ]


def assert_told_alike(url, log, expected):
    for sources in ([url], [log], [url, log]):
        assert told(*sources) == expected
        history = dilog.scan(*sources)
        run = history.runs().filter(status="failed").row(0, named=True)
        assert (run["job"], run["failed_step"], run["steps_failed"]) == ("sales", "sales.load", 1)
        failed = history.runs(steps=True).filter(run_id=run["failed_run_id"])
        assert failed["attributes"].item()["map_index"] == "1"
        assert run["parameters"] == {"broken": "south"}
        said = [run["attributes"][key] for key in ("owner", "tags", "schedule", "timezone")]
        assert said == ["finance", "daily, erp", "30 2 * * *", "Europe/Berlin"]
    times = [dilog.scan(s).runs().select("run_name", "started_at", "ended_at") for s in (url, log)]
    assert times[0].equals(times[1])


@pytest.mark.programs
def test_real_airflow_gives_the_same_runs_from_its_database_its_events_and_both(tmp_path):
    if not (program := shutil.which(os.environ.get("TEST_AIRFLOW", "airflow"))):
        missing("Airflow (set TEST_AIRFLOW to its program)")
    log = tmp_path / "events.jsonl"
    transport = {"type": "file", "log_file_path": str(log), "append": True}
    inherited = ("PATH", "HOME", "SYSTEMROOT")
    environment = {name: os.environ[name] for name in inherited if name in os.environ} | {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__DAGS_FOLDER": shutil.copytree(
            Path(__file__).parent / "airflow_dags", tmp_path / "dags"
        ),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__OPENLINEAGE__NAMESPACE": "prod",
        "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps(transport),
        "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "false",
        "DO_NOT_TRACK": "1",
    }

    def airflow(*arguments, code=0):
        command = [program, *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == code, done.stdout + done.stderr

    airflow("db", "migrate")
    airflow("dags", "test", "sales", "--conf", '{"broken": "south"}', code=1)
    assert_told_alike("sqlite:///airflow.db", log, [("failed", BROKEN)])


def test_airflow_3_reads_alike_from_its_database_its_events_and_both():
    assert_told_alike(database(), events(), [("failed", BROKEN), ("succeeded", SOUND)])


def test_airflow_2_9_has_its_earlier_tries_and_no_retry_after_a_success():
    # Its backfill left a row for the mapped task as a whole, of which no event tells.
    with_row = [*FETCHED, ("sales.load", 1, "skipped", True), *BROKEN[2:]]
    url, log = database("2.9"), events("2.9")
    assert told(url) == told(url, log) == [("failed", with_row)]
    assert told(log) == [("failed", BROKEN)]
    ends = [line for line in log.read_text().splitlines() if '"START"' not in line]
    assert read("\n".join(ends)).runs(steps=True)["attempt"].max() == 2


def test_a_try_number_that_rises_with_the_success_is_no_retry():
    history = dilog.scan(CASES.parent / "airflow_2_9.jsonl")
    assert set(history.runs(steps=True)["attempt"]) == {1}


def test_a_run_from_both_keeps_the_id_and_error_of_its_events():
    columns = ("system", "workspace", "run_id", "error_message")
    both, alone = (dilog.scan(*s).runs(steps=True) for s in ([database(), events()], [events()]))
    assert sorted(both.select(columns).rows()) == sorted(alone.select(columns).rows())
    assert "No rates for south" in both["error_message"]


def test_a_dag_is_one_job_though_only_some_of_its_runs_sent_events():
    later = [line for line in events().read_text().splitlines() if "2026-03-03" in line]
    history = dilog.scan(database(), dilog.Upload("events.jsonl", "\n".join(later).encode()))
    assert history.jobs().select("workspace", "job", "runs").rows() == [("default", "sales", 2)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_store_merges_them_in_either_order_and_parts_them_again(order):
    store, sources = dilog.Store(), [database("2.9"), events("2.9")][::order]
    for source in sources:
        store.load(source)
    assert_same_history(store.history(), dilog.scan(*sources))
    store.undo()
    assert_same_history(store.history(), dilog.scan(sources[0]))


def test_dev_and_prod_stay_apart_though_their_runs_have_the_same_ids():
    moved = "UPDATE dag_run SET state = 'success', start_date = replace(start_date, '.000', '.001')"
    runs = dilog.scan(database(), database(name="dev.db", then=moved), events()).runs()
    found = runs.group_by("workspace").agg(pl.col("status").sort()).sort("workspace")
    assert found["status"].to_list() == [["succeeded", "succeeded"], ["succeeded", "failed"]]


def test_a_run_that_waits_in_dev_is_not_taken_for_that_of_prod():
    dev = database(name="dev.db", then="UPDATE dag_run SET state = 'queued', start_date = NULL")
    assert dilog.scan(dev, events()).jobs()["runs"].to_list() == [2, 2]


def test_the_file_of_a_database_is_answered_with_its_url():
    database()
    with pytest.raises(dilog.DilogError, match="sqlite:///PATH"):
        dilog.scan("airflow.db")


def test_a_run_that_was_marked_in_airflow_has_the_status_of_the_database():
    url = database(then="UPDATE dag_run SET state = 'success'")
    assert [status for status, _ in told(url, events())] == ["succeeded", "succeeded"]


def test_the_tries_of_a_cleared_run_count_once():
    url = database(then="UPDATE dag_run SET start_date = '2027-01-02 00:00:00' WHERE id = 1")
    first = [json.loads(line) for line in events().read_text().splitlines()]
    end = json.dumps(next(e for e in first if e["job"]["name"] == "sales"))
    again = end.replace("48625f414fa0", "000000000001").replace("upstream_failed", "success")
    again = again.replace('"start_date": "2026-03-02T01:30', '"start_date": "2027-01-02T00:00')
    history = dilog.scan(url, events(), dilog.Upload("again.json", again.encode()))
    assert (history.runs().height, history.runs(steps=True).height) == (3, 13)


@pytest.mark.parametrize("name", ["states-for-dag-run.json", "states-for-dag-run.txt"])
def test_tasks_with_only_a_logical_date_are_one_run_and_find_its_id(name):
    last_tries = [("sales.fetch", 1, "succeeded", True), *BROKEN[2:]]
    assert told(CASES / name) == [("failed", last_tries)]
    assert told(CASES / name, CASES / "list-runs.json") == [
        ("failed", last_tries),
        ("succeeded", []),
    ]
    assert told(CASES / name, database()) == told(events())


def test_tasks_without_any_date_are_the_run_of_their_file():
    tasks = [
        t | {"logical_date": ""}
        for t in json.loads((CASES / "states-for-dag-run.json").read_text())
    ]
    assert read(json.dumps(tasks)).runs()["status"].to_list() == ["failed"]


def test_rest_answers_are_the_runs_with_their_last_tries():
    answers = (CASES / "dagRuns.json", CASES / "taskInstances.json")
    assert told(*answers) == [("failed", BROKEN[1:]), ("succeeded", SOUND[1:])]
    assert told(*answers, CASES / "list-runs.json") == told(*answers)
    assert told(*answers, database(), events()) == told(events())


def test_a_run_is_not_over_while_a_task_waits():
    task = {"dag_id": "a", "dag_run_id": "r", "start_date": "2026-03-02T02:00:00Z"}
    tasks = [task | {"task_id": "x", "state": "success"}, task | {"task_id": "y", "state": None}]
    assert read({"task_instances": tasks}).runs()["status"].to_list() == ["running"]


def test_a_list_of_runs_shares_its_ids_with_a_table_of_task_instances():
    run = json.loads((CASES / "list-runs.json").read_text())[0]
    table = (
        f"dag_id,run_id,task_id,state,start_date\nsales,{run['run_id']},a,success,2026-03-03 02:00"
    )
    assert read(json.dumps([run]), table).runs().select("run_id", "steps_succeeded").rows() == [
        (run["run_id"], 1)
    ]


@pytest.mark.parametrize("titles", ["execution_date,task_name", "dag_run_id,task_name"])
def test_a_table_of_ones_own_loses_no_failure(titles):
    rows = [f"a,2026-03-02,{task},2026-03-02 02:00" for task in ("x,failed", "y,success")]
    history = read("\n".join([f"dag_id,{titles},state,start_date", *rows]))
    assert history.files()["format"].to_list() == ["run-table"]
    assert "failed" in history.runs()["status"]


UNPAUSED = "UPDATE dag SET is_paused = 0;"


@pytest.mark.parametrize(
    ("change", "expect", "verdict", "schedule"),
    [
        (UNPAUSED, "", "overdue", "30 2 * * * (Europe/Berlin)"),
        ("", "", "paused", None),
        (UNPAUSED, 'cron = "30 1 2,3 3 *"', "on time", "30 1 2,3 3 * (UTC)"),
        ("", 'cron = "30 1 * * *"', "overdue", "30 1 * * * (UTC)"),
        (
            f"{UNPAUSED} UPDATE dag SET timetable_summary = '@daily'",
            "",
            "overdue",
            "0 0 * * * (Europe/Berlin)",
        ),
        (
            f"{UNPAUSED} UPDATE dag SET timetable_summary = '1 day, 0:00:00'",
            "",
            "too few runs",
            None,
        ),
        (f"{UNPAUSED} UPDATE dag SET timetable_summary = 'a b c d e'", "", "too few runs", None),
    ],
)
def test_a_stated_schedule_stands_unless_one_is_declared(change, expect, verdict, schedule):
    if expect:
        Path("dilog.toml").write_text(f'[[expect]]\njob = "sales"\n{expect}')
    ended = """UPDATE dag_run SET end_date = start_date;
        DELETE FROM task_instance; DELETE FROM task_instance_history;"""
    history = dilog.scan(database(then=ended + change)).at("2026-03-04 12:00")
    assert history.timeliness().select("verdict", "schedule").rows() == [(verdict, schedule)]


def test_the_time_zone_is_found_in_a_compressed_dag():
    packed = zlib.compress(b'{"dag": {"timezone": "Asia/Tokyo"}}').hex()
    change = f"""ALTER TABLE serialized_dag ADD data_compressed BLOB;
        UPDATE serialized_dag SET data = NULL, data_compressed = X'{packed}'"""
    run = dilog.scan(database(then=change)).runs().row(0, named=True)
    assert run["attributes"]["timezone"] == "Asia/Tokyo"


def test_events_state_the_schedule_too():
    assert dilog.scan(events()).timeliness()["schedule"].item() == "30 2 * * * (Europe/Berlin)"


def test_the_failure_of_a_paused_dag_still_needs_attention():
    history = dilog.scan(database("2.9")).at("2027-01-02 12:00")
    assert history.check()["kind"].to_list() == ["failing", "retries"]
