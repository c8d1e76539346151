import random
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dilog
from dilog.readers.accounts import DROPPED
from dilog.readers.tables.statuses import meaning
from dilog.wording.exports import exported
from tests.readers.reading import problems
from tests.readers.tables.saving import as_workbook, table
from tests.records import json_lines
from tests.support import SAMPLES, needs_samples

CASES = Path(__file__).parents[2] / "cases"
OK, FAILED, UNKNOWN = "succeeded", "failed", "unknown"


def oldest_first(history):
    return history.runs().sort("started_at", "ended_at")


@pytest.mark.parametrize(
    ("name", "job", "statuses"),
    [
        ("no_job_column.csv", "no_job_column", [OK, FAILED]),
        ("cron.csv", "backup", [OK, FAILED, FAILED]),
        ("partly.csv", "partly_job", [OK, FAILED, OK]),
        ("unknown_status_header.csv", "load_orders", [OK, FAILED]),
        ("codes.csv", "code_job", [OK, FAILED, OK]),
        ("controlm_words.csv", "load", [OK, FAILED]),
        ("airflow_queue.csv", "d1", [OK]),
        ("airflow_cli_rule.txt", "d1", [OK]),
    ],
)
def test_a_case_is_read_with_no_option_and_no_doubt(name, job, statuses):
    history = dilog.scan(CASES / name)
    assert oldest_first(history).select("job", "status").rows() == [(job, s) for s in statuses]
    assert problems(history) == []


def test_a_day_and_a_clock_in_two_columns_are_joined():
    runs = oldest_first(dilog.scan(CASES / "split.csv"))
    assert runs.select("job", "started_at", "status", "duration_s").row(1) == (
        "hourly_sync",
        datetime(2026, 12, 1, 9, 15, tzinfo=UTC),
        FAILED,
        60,
    )


def test_columns_without_a_role_are_kept():
    first = oldest_first(dilog.scan(CASES / "chain.csv")).filter(job="stage_orders")
    assert first.select("owner", "cost", "cost_unit").row(0) == ("ana", 0.87, "USD")
    [task] = dilog.scan(CASES / "airflow_queue.csv").runs(steps=True).filter(depth=1)["attributes"]
    assert task == {"queue": "default"}


def test_drift_names_the_column_that_changed():
    changes = dilog.scan(CASES / "extra_column.csv").drift_changes("flat-load")
    assert changes.select("setting", "before", "after").rows() == [
        ("attribute batch_size", "5000", "500")
    ]


def daily(header, *rows):
    """A table whose first column is a time, a day apart."""
    return table(header, *(f"2026-03-{n + 10}T02:00:05Z,{row}" for n, row in enumerate(rows)))


def named(content, name="log.csv"):
    data = content.encode() if isinstance(content, str) else content
    return dilog.scan(dilog.Upload(name, data), allow_empty=True)


def in_folder(files):
    for name, content in files.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_text(content, encoding="utf-8")
    return dilog.scan("in", allow_empty=True)


@pytest.mark.parametrize(
    ("header", "rows", "statuses"),
    [
        ("run_ts,rows", ("5", "7"), [OK, OK]),
        ("ts,what_happened", ("ok", "fail: timeout"), [OK, FAILED]),
        ("ts,estado", ("Éxito", "Fallido"), [OK, FAILED]),
        ("ts,ok", ("1", "0"), [OK, FAILED]),
        ("ts,halted", ("False", "True"), [OK, FAILED]),
        ("ts,error", ("False", "True"), [OK, FAILED]),
        ("ts,rc", ("0", "2"), [OK, FAILED]),
        ("ts,http_status", ("200", "503"), [OK, FAILED]),
        ("ts,err_text", ("", "disk full", "none"), [OK, FAILED, OK]),
        ("ts,notes", ("0 errors", "Error: disk full"), [OK, FAILED]),
        ("ts,status,exit_code", ("finished,0", "finished,1", "success,1"), [OK, FAILED, OK]),
        ("ts,status,conclusion", ("completed,success", "completed,failure"), [OK, FAILED]),
        ("ts,api_status,db_status", ("ok,ok", "ok,error"), [OK, FAILED]),
        ("ts,status,prev_status", ("ok,failed", "failed,ok"), [OK, FAILED]),
        ("ts,level,rows,duration_s", ("INFO,5,1.5", "ERROR,0,2.5"), [OK, FAILED]),
        ("ts,a_ok,b_ok", ("1,1", "0,0", "1,0"), [OK, FAILED, UNKNOWN]),
        ("ts,rows,error_count", ("5,0", "5,3"), [OK, UNKNOWN]),
        ("ts,success,failed", ("25,0", "20,5"), [OK, UNKNOWN]),
        ("ts,flag", ("ok", "borked", "ok"), [OK, UNKNOWN, OK]),
        ("ts,script,result", ("a,0", "a,1"), [UNKNOWN, UNKNOWN]),
        ("ts,script,result", ("a,250", "a,31"), [OK, OK]),
        ("ts,rows,message", ("5,fine", "0,Could not connect"), [OK, FAILED]),
        ("ts,执行结果", ("执行成功", "执行失败"), [OK, FAILED]),
        ("ts,status", ("running", "ok", "ok", "ok"), ["running", OK, OK, OK]),
        ("ts,status", ("ok", "failed", "running"), [OK, FAILED, "running"]),
        ("ts,message", ("Job started", "Job failed: disk full"), [FAILED]),
        ("ts,outcome", ("purple", "mauve"), [UNKNOWN, UNKNOWN]),
        ("ts,rows,status", ("5,1", "5,0"), [UNKNOWN, UNKNOWN]),
        ("ts,rows,status", ("5,ok", "5,"), [OK, UNKNOWN]),
    ],
)
def test_the_outcome_is_found_wherever_it_is_and_a_doubt_is_said(header, rows, statuses):
    history = named(daily(header, *rows), "etl_log.csv")
    assert oldest_first(history)["status"].to_list() == statuses
    assert any("unknown" in reason for *_, reason in problems(history)) == (UNKNOWN in statuses)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (
            OK,
            "OK|Ended OK|success: 0 failed|ok (2 errors ignored)|no_new_data|✅|no errors found ok",
        ),
        (
            FAILED,
            "SOFT_FAIL|PARTIAL|Ended Not OK|completed with errors|"
            "not successful|Could not be loaded|❌ Failed|404",
        ),
        (UNKNOWN, "7|purple|done but late|not updated|not running"),
    ],
)
def test_a_phrase_means_what_its_words_say(status, words):
    assert {word: meaning(word) for word in words.split("|")} == dict.fromkeys(
        words.split("|"), status
    )


def test_a_failure_far_down_in_a_column_that_was_empty_is_no_success():
    rows = [f"{1_772_000_000 + 3600 * n},5," for n in range(150)] + ["1773000000,0,FAILED"]
    history = named(table("run_ts,rows,extra", *rows))
    assert oldest_first(history)["status"][-2:].to_list() == [OK, UNKNOWN]
    assert "'extra' may tell of a failure" in history.problems()["reason"].item()


def test_a_key_that_only_a_late_failure_has_is_its_error():
    rows = [{"run_ts": 1_772_000_000 + 3600 * n, "rows": 5} for n in range(150)]
    history = named(json_lines([*rows, {"run_ts": 1_773_000_000, "err": "disk full"}]), "a.jsonl")
    assert oldest_first(history).select("status", "error_message").row(-1) == (FAILED, "disk full")


def test_the_time_of_the_run_goes_before_the_dates_of_its_data():
    rows = ("2026-01-01,2026-01-31,2026-03-02,2026-03-02 02:00:05,ok",)
    run = named(table("start_date,end_date,run_date,timestamp,status", *rows)).runs()
    assert run.select("started_at", "ended_at").row(0) == (
        datetime(2026, 3, 2, 2, 0, 5, tzinfo=UTC),
        None,
    )


@pytest.mark.parametrize(
    "content",
    [
        table("date,start_time,end_time,job,status", "2026-03-02,23:50:00,00:10:00,a,ok"),
        table("Date,Start,End,Result", "2026-03-02,11:50 PM,12:10 AM,ok"),
        table("run_date,run_time,took,status", "2026-03-02,23:50:00,00:20:00,ok"),
        table("run_time,minutes_elapsed,status", "2026-03-02 23:50,20,ok"),
        table("run_id,duration_min,status", "20260302T235000Z,20,ok"),
    ],
)
def test_a_run_over_midnight_has_its_start_and_its_duration_however_they_are_given(content):
    history = named(content)
    start = datetime(2026, 3, 2, 23, 50, tzinfo=UTC)
    assert history.runs().select("started_at", "duration_s").rows() == [(start, 1200)]
    assert problems(history) == []


def test_two_times_that_fit_alike_are_both_named():
    history = named(daily("fetched_at,scraped_at,status", "2026-01-01T00:00:07Z,ok"))
    assert "'fetched_at' was read as the start, but 'scraped_at'" in problems(history)[0][2]


EVENTS = (
    "2026-03-02 02:00:00,orders,started",
    "2026-03-02 02:00:30,stock,started",
    "2026-03-02 02:01:00,orders,finished",
    "2026-03-02 02:02:00,stock,error",
    "2026-03-02 02:02:00,stock,finished",
    "2026-03-03 02:00:00,orders,started",
    "2026-03-04 02:00:00,orders,started",
    "2026-03-04 02:00:00,orders,finished",
)


@pytest.mark.parametrize("rows", [EVENTS, EVENTS[::-1]])
@pytest.mark.parametrize("header", ["timestamp,job,event", "timestamp,script,status"])
def test_a_row_for_each_event_gives_runs_with_durations(header, rows):
    history = named(table(header, *rows))
    assert oldest_first(history).select("job", "status", "duration_s").rows() == [
        ("orders", OK, 60),
        ("stock", FAILED, 90),
        ("orders", "running", None),
        ("orders", OK, 0),
    ]
    assert problems(history) == []


def test_events_with_an_id_may_overlap_and_have_the_status_apart():
    rows = ("02:00,a1,start,", "02:01,b2,start,", "02:03,a1,end,error", "02:05,b2,end,ok")
    history = named(table("ts,run_id,event,status", *(f"2026-03-02 {row}" for row in rows)))
    assert oldest_first(history).select("run_id", "status", "duration_s").rows() == [
        ("a1", FAILED, 180),
        ("b2", OK, 240),
    ]


def test_a_column_that_tells_apart_the_rows_of_one_moment_is_the_job():
    rows = [f"2026-03-0{day} 02:00:0{n},{x},cron,ok" for day in "12" for n, x in enumerate("xyz")]
    runs = named(table("ts,district,source,status", *(r.replace(",y,", ",yy,") for r in rows)))
    assert set(runs.runs()["job"]) == {"x", "yy", "z"}


def test_equal_rows_of_one_day_without_a_clock_are_each_a_run():
    rows = ("2026-03-02,failed", "2026-03-02,failed", "2026-03-02,ok")
    assert named(table("run_date,status", *rows)).runs().height == 3


LOG = daily("run_ts,status,rows,seconds", "ok,5,1.5", "error,0,2.5", "ok,7,3.5")


def test_a_file_reads_the_same_in_every_form_and_by_its_own_mapping():
    rows = pl.read_csv(LOG.encode(), try_parse_dates=True)
    wanted = named(LOG)
    mappings = tomllib.loads(wanted.readings()["mapping"].item())["mappings"]
    histories = [
        named(exported(rows, "parquet")),
        named(exported(rows, "json")),
        named(rows.write_ndjson()),
        named(f'{{"updated": "2026-03-13 10:00", "runs": {rows.write_json()}}}'),
        named(as_workbook([["Log"], *(line.split(",") for line in LOG.splitlines())])),
        dilog.scan(dilog.Upload("log.csv", LOG.encode()), mappings=mappings),
    ]
    assert wanted.runs()["duration_s"].to_list() == [3.5, 2.5, 1.5]
    for history in histories:
        assert_frame_equal(history.runs(), wanted.runs())


def test_a_folder_tells_namesakes_apart_and_a_copy_or_a_rotated_file_adds_nothing():
    other = LOG.replace(".5", ".25")
    files = {"sales/logs/etl.csv": LOG, "stock/etl.csv": other, "sales/kept/for/later/etl.csv": LOG}
    runs = in_folder(files | {"sales/logs/etl.csv.1": "".join(LOG.splitlines(True)[:2])}).runs()
    assert sorted(runs.select("workspace", "job").rows()) == 3 * [("sales", "etl")] + 3 * [
        ("stock", "etl")
    ]


def test_a_store_agrees_with_a_scan_as_the_file_grows():
    store, lines = dilog.Store("store"), table("timestamp,job,event", *EVENTS).splitlines(True)
    for length in (2, 4, len(lines)):
        scanned = in_folder({"events.csv": "".join(lines[:length])})
        store.load("in")
        assert_frame_equal(store.history().runs(), scanned.runs())
        assert_frame_equal(store.history().readings(), scanned.readings())


@pytest.mark.parametrize(
    "content",
    [
        daily("order_date,order_id,customer,amount,status", "1,Ann,9.5,completed"),
        daily("created_at,transaction_id,amount,currency,status", "t1,9.5,EUR,failed"),
        daily("scraped_at,product,price,url", "Pen,1.5,https://example.com/pen"),
        daily("timestamp,sensor,reading", "s1,0.5", "s1,0.7"),
        daily("timestamp,user_id,action,success", "7,login,true"),
        daily("timestamp,level,message", "INFO,Starting", "ERROR,No such file"),
    ],
)
def test_other_data_in_a_folder_is_skipped_with_a_reason(content):
    history = in_folder({"export.csv": content})
    assert history.runs().is_empty()
    assert history.problems()["severity"].to_list() == ["skipped"]


def test_the_script_that_writes_a_log_is_not_read_as_one():
    script = '    "run_id", "job", "status",\n    "a", "b", "c",\n'
    history = in_folder({"etl.py": script, "log.csv": "job,status,start\na,ok,2026-03-02 02:00\n"})
    assert history.runs()["job"].to_list() == ["a"]
    assert history.problems()["reason"].to_list() == ["it is source code or a document"]


def test_a_time_is_enough_in_a_file_that_was_named_but_it_is_doubtful():
    history = named(table("timestamp", "2026-03-02 02:00:05", "2026-03-03 02:00:07"), "nightly.csv")
    assert history.runs().select("job", "status").rows() == 2 * [("nightly", OK)]
    assert "little says that it is" in history.problems()["reason"].item()


def test_a_refusal_names_what_was_missing():
    [(_, severity, reason)] = problems(named(table("file,status", "a.csv,ok")))
    assert severity == "error"
    assert "no column holds a date or a time (it has 'file' and 'status')" in reason


def test_a_table_that_its_headers_identify_keeps_its_ids_when_a_better_time_is_found():
    row = "orders,2026-03-02,2026-03-02 02:00:05,ok"
    run = named(table("job,run_date,timestamp,status", row)).runs()
    assert run.select("run_id", "started_at").row(0) == (
        "orders@1772409600000",
        datetime(2026, 3, 2, 2, 0, 5, tzinfo=UTC),
    )


def test_a_copy_under_another_name_adds_nothing_to_a_scan_or_a_store():
    scanned = in_folder({"etl.csv": LOG, "etl_from_ann.csv": LOG})
    dilog.Store("store").load("in")
    assert scanned.runs().height == dilog.Store("store").history().runs().height == 3


def test_a_file_without_a_header_is_read_by_its_values_and_says_so():
    history = named(daily("", "load_orders,ok,5", "load_orders,failed,0").lstrip())
    assert oldest_first(history).select("job", "status").rows() == [
        ("load_orders", OK),
        ("load_orders", FAILED),
    ]
    assert "it has no header" in history.problems()["reason"].item()


def test_keys_inside_an_object_about_the_run_are_read():
    rows = [
        {"run_ts": f"2026-03-0{day} 02:00", "result": {"status": status, "rows": 5, "host": "a"}}
        for day, status in ((2, "ok"), (3, "failed"))
    ]
    runs = oldest_first(named(json_lines(rows), "etl.jsonl"))
    assert runs.select("status", "rows_read").rows() == [(OK, 5), (FAILED, 5)]


@pytest.mark.parametrize("inside", [{"a": {"status": "failed"}}, {"errors": 3}, {"ok": False}])
def test_bad_news_deep_in_a_row_leaves_its_outcome_unknown(inside):
    fine = {"a": {"status": "ok", "error": None}, "errors": 0, "failed": False}
    rows = [{"run_ts": f"2026-03-0{n} 02:00", "parts": p} for n, p in ((2, fine), (3, inside))]
    assert oldest_first(named(json_lines(rows), "etl.jsonl"))["status"].to_list() == [OK, UNKNOWN]


def test_a_message_is_the_error_only_of_a_run_that_did_not_succeed():
    runs = oldest_first(named(daily("run_ts,status,message", "ok,all fine", "error,disk full")))
    assert runs.select("note", "error_message").rows() == [("all fine", None), (None, "disk full")]


@pytest.mark.parametrize(
    "content",
    [
        "When,,How much,\n" + LOG,
        LOG + "Total,,12,7.5\n",
        "# nightly\n" + pl.read_csv(LOG.encode()).write_ndjson(),
    ],
)
def test_what_stands_around_a_table_changes_nothing(content):
    assert_frame_equal(named(content).runs(), named(LOG).runs())


def test_no_mix_of_headers_and_cells_crashes_or_loses_a_record():
    headers = [
        "ts",
        "date",
        "time",
        "start",
        "end",
        "run_id",
        "id",
        "job",
        "step",
        "status",
        "result",
        "ok",
        "error",
        "rows",
        "duration",
        "exit_code",
        "message",
        "event",
        "level",
        "stats",
        "queue",
        "attempt",
        "name",
        "run_time",
    ]
    cells = (
        *("2026-03-02 02:00:05", "2026-03-22", "02:00:05", "1772400000", "ok", "failed", "started"),
        *("0", "1", "2.5", "true", "", "a b", "INFO", '"{""rows"": 5}"', "1m 5s", "-", "✅"),
    )
    chance = random.Random(1)
    for _ in range(40):
        titles = ["ts", *chance.sample(headers, 4)]
        kinds = [cells[:1], *(chance.sample(cells, chance.choice((1, 1, 3))) for _ in range(4))]
        rows = [",".join(map(chance.choice, kinds)) for _ in range(3)]
        history = named(table(",".join(titles), *rows))
        assert history.runs().height or history.problems().height, (titles, rows)
        assert DROPPED not in history.problems()["reason"], (titles, rows)


@needs_samples
def test_public_home_made_tables_in_one_folder_give_the_right_runs():
    answers = pl.read_csv(SAMPLES / "home-made.tsv", separator="\t", try_parse_dates=True)
    answers = answers.filter(~pl.col("file").str.ends_with(".log")).sort("file")
    runs = dilog.scan(SAMPLES / "home-made").runs()
    found = runs.group_by(pl.col("file").str.extract(r"[\w.]+$", 0)).agg(
        pl.len(), (pl.col("status") == FAILED).sum(), pl.col("started_at").min().dt.truncate("1s")
    )
    tables = found.join(answers, on="file", how="semi").sort("file")
    assert tables.rows() == answers.select("file", "runs", "failed", "first_start").rows()
