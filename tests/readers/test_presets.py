"""The mappings that ship with dilog, in each form in which their tools are exported."""

import json
import re
import sqlite3
import tomllib
from contextlib import closing
from datetime import UTC, datetime
from functools import cache

import polars as pl
import pytest

import dilog
from dilog.readers import presets
from dilog.readers.tables.mappings import as_toml
from dilog.settings import Settings
from tests.readers.reading import OWN_SAMPLES, problems, read, sample
from tests.readers.tables.saving import as_csv, as_parquet, as_workbook, sample_rows
from tests.support import ROOT

NAMES = sorted({known.name for known in presets.FORMATS})
CASES = ROOT / "tests" / "cases"


def sample_of(name):
    [path] = (OWN_SAMPLES / name).iterdir()
    return path


@cache
def runs_of(name):
    return read(sample_of(name).read_bytes()).runs(steps=True).drop("file")


def shown(history, *columns, steps=False):
    assert problems(history) == []
    return history.runs(steps=steps).sort("started_at", "depth").select(columns).rows()


def day(number):
    return datetime(2026, 3, number, 2, tzinfo=UTC)


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"odi-errors"}))
def test_every_sample_tells_of_the_same_nights(name):
    runs = runs_of(name).filter(depth=0).sort("started_at")
    nights = [(day(13), "succeeded", 312), (day(14), "failed", 60), (day(15), "running", None)]
    assert runs.select("started_at", "status", "duration_s").rows() in (nights, nights[:2])
    assert set(runs["job"]) == {"load_orders"}
    assert runs.filter(status="running")["ended_at"].count() == 0
    [error] = runs["error_message"].drop_nulls().to_list() or ["orders was not found"]
    assert error.endswith("orders was not found")


@pytest.mark.parametrize("name", NAMES)
def test_a_sample_reads_the_same_in_other_kinds_of_file(name):
    path = sample_of(name)
    if path.suffix == ".csv":
        rows = sample_rows(f"{name}/{path.name}")
        frame = pl.read_csv(path, null_values="NULL")
        files = [frame.write_json(), as_parquet(frame), as_workbook(rows)]
    else:
        found = sample(f"{name}/{path.name}")
        records = found if isinstance(found, list) else found.get("data") or found["JobRuns"]
        flat = pl.json_normalize(records, max_level=0 if name == "aws-glue" else 9)
        cells = [
            [json.dumps(v) if isinstance(v, dict | list) else v for v in r] for r in flat.rows()
        ]
        files = [records, {"runs": records}, as_parquet(pl.DataFrame(records))]
        files += [as_csv([flat.columns, *cells]), as_workbook([flat.columns, *cells])]
    for content in files:
        history = read(content)
        assert problems(history) == []
        assert history.runs(steps=True).drop("file").rows() == runs_of(name).rows()


def test_a_preset_is_a_mapping_that_can_be_pasted_into_the_settings():
    for known in presets.FORMATS:
        pasted = Settings(tomllib.loads(as_toml(known.mapping)))
        assert pasted.checked["mappings"] == [known.mapping]


@pytest.mark.parametrize(
    ("file", "runs"),
    [
        ("ssis.csv", [("succeeded", 600), ("failed", 60), ("failed", 60)]),
        ("sql_agent.csv", [("succeeded", 4500), ("failed", 90)]),
        ("sql_agent_words.csv", [("succeeded", 1023), ("failed", 6974), ("succeeded", 1010)]),
        ("nested_state.json", [("failed", 60)]),
        ("controlm_words.csv", [("succeeded", 300), ("failed", 60)]),
        ("unknown_status_header.csv", [("succeeded", 300), ("failed", 60)]),
        ("talend_no_header.txt", [("failed", 3)]),
        ("informatica.csv", [("succeeded", 660), ("failed", 60)]),
    ],
)
def test_an_export_is_read_with_no_set_up(file, runs):
    assert shown(dilog.scan(CASES / file), "status", "duration_s") == runs


def test_a_dbt_cloud_run_lasts_without_its_queue():
    run = sample("dbt-cloud/runs.json")["data"][0] | {"job": None, "run_duration": "00:00:40"}
    run |= {"duration": "00:06:56", "finished_at": "2026-03-13 02:00:40+00:00"}
    assert shown(read({"data": run}), "job", "duration_s", "queue_s") == [("55", 40, 376)]
    run = {"id": "1", "job_id": "55", "status": "Succeeded", "started_at": 1773367200}
    run |= {"finished_at": 1773367240, "duration": 416, "queued_duration": 376, "run_duration": 40}
    assert shown(read({"data": [run]}), "job", "duration_s", "queue_s") == [("55", 40, 376)]


def test_a_control_m_job_that_still_waits_is_queued():
    job = {"jobId": "c:1", "ctm": "c", "name": "a", "status": "Wait Condition"}
    jobs = [job, *sample("control-m/statuses.jsonl")[:1]]
    assert shown(read({"statuses": jobs}), "status") == [("queued",), ("succeeded",)]


@pytest.mark.parametrize(
    "header",
    ["session,step,message,time", "SESSION_NAME,STEP_NAME,ERROR_MESSAGE,ERROR_DATE"],
)
def test_each_row_of_an_odi_error_table_is_a_failure(header):
    history = read(f"{header}\nLOAD,Merge,ORA-00942,2026-03-13 02:00:00\n")
    found = shown(history, "job", "item", "status", "error_message", "started_at")
    assert found == [("LOAD", "Merge", "failed", "ORA-00942", day(13))]


AGENT = "job_name,step_id,step_name,run_status,run_date,run_time,run_duration,retries_attempted\n"


def test_agent_steps_join_the_run_during_which_they_began():
    rows = (
        "dw,1,Copy,2,20260313,235901,10,0\ndw,1,Copy,1,20260314,411,10,1\n"
        "dw,0,(Auftragsergebnis),1,20260313,235900,521,0\n"
        "dw,1,Copy,1,20260315,0,10,0\ndw,2,Merge,0,20260315,10,5,0\ndw,1,Copy,1,20260316,0,10,0\n"
    )
    history = read(AGENT + rows)
    assert shown(history, "status", "steps_succeeded", "steps_failed") == [
        ("succeeded", 1, 0),
        ("failed", 1, 1),
        ("succeeded", 1, 0),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "job_name,run_status,run_date,run_time,run_duration\na,ok,2026-03-13,02:00:00,130\n",
        "job_id,run_id,job,state,start_time,duration_s\n1,2,a,OK,2026-03-13 02:00,130\n",
        "session,step,message,time,status,duration_s\na,b,c,2026-03-13 02:00,ok,130\n",
    ],
)
def test_a_home_made_table_with_a_tools_headers_is_not_taken_for_the_tools(content):
    history = read(content)
    assert history.runs()["system", "status", "duration_s"].rows() == [("table", "succeeded", 130)]


def test_tables_with_one_header_are_each_judged_by_their_own_rows():
    header = "job_name,run_status,run_date,run_time,run_duration\n"
    history = read(header + "a,ok,2026-03-13,02:00:00,130\n", header + "a,1,20260314,20000,130\n")
    assert history.runs()["system", "duration_s"].rows() == [
        ("sql-server-agent", 90),
        ("table", 130),
    ]


def test_the_hours_of_a_databricks_timeline_are_one_run():
    content = (
        "job_id,run_id,period_start_time,period_end_time,result_state\n"
        "7,1,2026-03-13T03:00:00Z,2026-03-13T04:00:00Z,\n"
        "7,1,2026-03-13T02:00:00Z,2026-03-13T03:00:00Z,\n"
        "7,1,2026-03-13T04:00:00Z,2026-03-13T04:10:00Z,TIMED_OUT\n"
    )
    assert shown(read(content), "status", "started_at", "duration_s") == [("failed", day(13), 7800)]


def test_databricks_without_the_older_state_and_with_more_pages():
    runs = [
        {k: v for k, v in r.items() if k != "state"} for r in sample("databricks-jobs/runs.jsonl")
    ]
    history = read({"runs": runs, "has_more": True, "next_page_token": "x"})
    assert history.runs()["status"].to_list() == ["running", "failed", "succeeded"]
    assert "more pages follow" in history.problems()["reason"].item()


def test_a_github_run_is_one_run_in_the_api_the_plain_list_and_its_jobs():
    url = "https://github.example/acme/dw/actions/runs/9"
    run = {"id": 9, "name": "ci", "workflow_id": 1, "status": "completed", "conclusion": "failure"}
    run |= {"run_started_at": "2026-03-13T02:00:00Z", "updated_at": "2026-03-13T02:01:23Z"}
    job = {"id": 5, "run_id": 9, "workflow_name": "ci", "name": "test", "conclusion": "failure"}
    job |= {"started_at": "2026-03-13T02:00:05Z", "completed_at": "2026-03-13T02:01:20Z"}
    listed = "completed\tfailure\tFix it\tci\tmain\tpush\t9\t1m23s\t2026-03-13T02:00:00Z\n"
    assert shown(read(listed), "job", "run_id", "status", "duration_s") == [
        ("ci", "9", "failed", 83)
    ]
    history = read(
        {"total_count": 1, "workflow_runs": [run | {"html_url": url}]},
        {"total_count": 1, "jobs": [job | {"html_url": f"{url}/job/5"}]},
    )
    assert shown(history, "workspace", "duration_s", "failed_step") == [("acme/dw", 83, "test")]


def test_the_queries_of_the_manual_run_on_copies_of_the_tables(tmp_path):
    page = (ROOT / "docs/formats/others.md").read_text(encoding="utf-8")
    agent, ssis = re.findall(
        r"(?s)```sql\n(.*?)```", re.sub(r"msdb\.dbo\.|SSISDB\.catalog\.", "", page)
    )
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        database.executescript(f"""
            CREATE TABLE sysjobs AS SELECT 'j' job_id, 'dw' name;
            CREATE TABLE sysjobhistory
                (instance_id, job_id, step_id, step_name, run_status, run_date, run_time,
                run_duration);
            INSERT INTO sysjobhistory VALUES (1, 'j', 1, 'Copy', 0, 20260313, 20000, 130),
                (2, 'j', 0, '(Job outcome)', 0, 20260313, 20000, 130),
                (3, 'j', 1, 'Copy', 1, 20260314, 20000, 130);
            CREATE TABLE executions AS SELECT 8 execution_id, 'DW' folder_name, 'a' package_name,
                4 status, '2026-03-14 02:00:00 +00:00' start_time;
            CREATE TABLE operation_messages
                (operation_message_id, operation_id, message_type, message);
            INSERT INTO operation_messages
                VALUES (1, 8, 70, 'hi'), (2, 8, 120, 'bad'), (3, 8, 120, 'so');
            CREATE TABLE agent AS {agent};
            CREATE TABLE ssis AS {ssis};
        """)
    history = dilog.scan(*(f"sqlite:///{tmp_path / 'db'}?table={t}" for t in ("agent", "ssis")))
    assert shown(history, "run_id", "status", "failed_step", "error_message") == [
        ("2", "failed", "Copy", None),
        ("8", "failed", None, "bad"),
    ]
