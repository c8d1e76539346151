import json
import random
from datetime import UTC, datetime

import duckdb
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import dilog
from tests.records import (
    WORKSPACE,
    at,
    json_lines,
    key,
    oci_end,
    oci_line,
    oci_pipeline,
    oci_says,
    oci_start,
    oci_task,
)


def scanned(*files):
    return dilog.scan(*(dilog.Upload(f"{n}.log", json_lines(f)) for n, f in enumerate(files)))


def run(lines, name):
    return scanned(lines).run(key(name)).row(0, named=True)


def test_a_task_has_every_attribute_of_the_target_table():
    figures = {"NO_OF_INSERTS": "12.0", "NO_OF_UPDATES": 3, "DATA_READ": "3.6E7", "DATA_WRITTEN": 9}
    submit = oci_line(
        0.5, f"ACTION: INTEGRATION_TASK-TASK-RUN- Submit on TASK {key('c')} - SUCCESS"
    )
    task = run([*oci_start("p", 0), *oci_task("p/c", 1, 62, **figures), submit], "c")
    expected = {
        "system": "oci-di", "workspace": WORKSPACE, "name": "c", "kind": "data flow",
        "run_name": "c_1772416800000_12345678", "task_key": key("task c"), "parent_name": "p",
        "parent_run_id": key("p"), "status": "succeeded", "source_status": "SUCCESS",
        "started_at": at(2), "ended_at": at(62), "duration_s": 60, "bytes_read": 36_000_000,
        "bytes_written": 9, "rows_inserted": 12, "rows_updated": 3, "rows_written": 15,
    }  # fmt: skip
    assert {name: task[name] for name in expected} == expected


def test_every_parameter_and_output_is_kept_whatever_its_text():
    text = 'a - b = c ; Value= "d"\nsecond line é'
    task = run(oci_start("t", 0, FILTER=text, EMPTY="") + oci_end("t", 1, 5, CUSTOM="x = y"), "t")
    assert (task["parameters"]["FILTER"], task["parameters"]["EMPTY"]) == (text, "")
    assert task["parameters"]["SYS.PARENT_TASK_RUN_KEY"] is None
    assert task["outputs"]["SYS.CUSTOM"] == "x = y"


def test_other_messages_stay_as_log_lines_and_make_no_run():
    messages = [
        f"Code Execution on TASK {key('t')} - BEGIN",
        f"Code Execution on TASK {key('t')} - Successfully finished with response X(a = b",
        f"Execution on TASK {key('t')} - Started execution on the cluster",
        f"Execution on TASK {key('lost')} - Started execution on the cluster",
        f"ACTION: SQL_TASK-TASK-RUN- Submit on TASK {key('t')} - SUCCESS",
        "Published a data flow",
        "Something - new",
    ]
    history = scanned(oci_start("t", 0) + [oci_line(5 + n, m) for n, m in enumerate(messages)])
    assert history.runs().select("name", "status").rows() == [("t", "running")]
    assert history.logs()["message"].to_list()[-7:] == messages
    assert history.logs(key("t")).height == 7 + 4
    assert history.problems().is_empty()


def test_the_error_is_the_logged_message_or_else_the_error_lines():
    errors = [
        oci_says("t", 3, "Task failed", "ERROR"),
        oci_line(4, f"Execution on TASK {key('t')} - ORA-00942: no table", "ERROR"),
        oci_line(4.5, "java.lang.Exception", "ERROR", objectId=key("t")),
    ]
    failed = oci_task("t", 0, 5, "ERROR")
    assert (
        run(failed + errors, "t")["error_message"]
        == "Task failed\nORA-00942: no table\njava.lang.Exception"
    )
    assert (
        run(oci_task("t", 0, 5, "ERROR", ERROR_MESSAGE="why") + errors, "t")["error_message"]
        == "why"
    )
    assert run(oci_task("t", 0, 5) + errors, "t")["error_message"] is None


@pytest.mark.parametrize(
    ("last", "outcome"),
    [("SUCCESS", "succeeded"), ("ERROR", "failed"), ("TERMINATED", "cancelled")],
)
def test_a_pipeline_that_logs_only_running_ends_as_its_steps_did(last, outcome):
    pipeline = run(oci_start("p", 0) + oci_task("p/a", 1, 9) + oci_task("p/b", 10, 19, last), "p")
    assert (pipeline["status"], pipeline["status_inferred"], pipeline["kind"]) == (
        outcome,
        True,
        "pipeline",
    )


def test_a_pipeline_cut_off_in_mid_step_is_never_a_success():
    lines = oci_pipeline("p", 0)
    outcomes = [run(lines[:length], "p") for length in range(1, len(lines))]
    is_mid_step = [
        sum("Created" in m for m in messages) - 1 != sum("SYS.STATUS" in m for m in messages)
        or length < 8
        for length in range(1, len(lines))
        for messages in [[line["data"]["message"] for line in lines[:length]]]
    ]
    assert sum(is_mid_step) > 15
    for outcome, is_cut in zip(outcomes, is_mid_step, strict=True):
        assert (outcome["status"], outcome["provisional"]) == (
            ("running", False) if is_cut else ("succeeded", True)
        )


def test_an_inferred_success_settles_once_the_logs_move_on():
    assert run(oci_pipeline("p", 0) + oci_start("q", 600), "p")["provisional"]
    assert not run(oci_pipeline("p", 0) + oci_start("q", 1200), "p")["provisional"]


def test_a_later_success_of_the_same_run_beats_its_error():
    lines = oci_task("t", 0, 5, "ERROR", ERROR_MESSAGE="busy") + oci_end("t", 60, 70)
    assert [run(lines, "t")[c] for c in ("status", "duration_s", "error_message")] == [
        "succeeded",
        10,
        None,
    ]


def test_a_counted_retry_is_an_attempt():
    retry = oci_start("p/b", 20, "a", **{"SYS.RETRY_ATTEMPT": 1}) + oci_end("p/b", 21, 30)
    assert (
        run(oci_start("p", 0) + oci_task("p/a", 1, 9, "ERROR") + retry, "p")["status"]
        == "succeeded"
    )


def test_grandchildren_name_and_reach_a_pipeline_whose_own_lines_are_lost():
    runs = scanned(oci_task("top/mid/leaf", 0, 9, NO_OF_INSERTS=4)).runs(steps=True).sort("depth")
    assert runs.select("run_id", "name", "rows_inserted", "status").rows() == [
        (key("top"), None, 4, "succeeded"),
        (key("mid"), "mid", 4, "succeeded"),
        (key("leaf"), "leaf", 4, "succeeded"),
    ]


def test_tasks_of_one_name_are_told_apart_unless_one_replaced_the_other():
    def jobs(*tasks):
        lines = [
            line
            for n, task in enumerate(tasks)
            for line in oci_start(f"r{n}", 100 * n, "load", task)
        ]
        return scanned(lines).filter(job="load").jobs()["runs"].to_list()

    assert jobs("a", "b", "a", "b") == [2, 2]
    assert jobs("a", "a", "b", "b") == [4]


def test_a_value_that_cannot_be_read_is_reported_and_the_run_is_kept():
    history = scanned(
        [*oci_task("t", 0, 5, NO_OF_INSERTS="many"), oci_line(1, "x") | {"time": "noon"}]
    )
    assert history.runs()["status"].to_list() == ["succeeded"]
    assert history.problems().select("line", "reason").rows() == [
        (12, "SYS.NO_OF_INSERTS is 'many', which cannot be read"),
        (13, "the record has no readable time"),
    ]


def test_logs_of_other_services_are_passed_over():
    flow = {
        "data": {"action": "ACCEPT"},
        "oracle": {},
        "time": "2026-03-02T02:00:00Z",
        "type": "com.oraclecloud.vcn",
    }
    lookalike = oci_start("x", 0)[0] | {"type": "com.oraclecloud.logging.custom"}
    history = scanned([flow, *oci_task("t", 0, 5), flow, lookalike])
    assert (history.runs().height, history.problems().height, history.logs().height) == (1, 0, 11)


def test_secrets_are_masked_in_parameters_and_lines():
    history = scanned(oci_start("t", 0, DB_PASSWORD="hunter2", URL="https://x/y?sig=hunter2"))
    assert "hunter2" not in history.runs().write_json() + history.logs().write_json()


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda entries: entries,
        lambda entries: [{"data": entry} for entry in entries],
        lambda entries: {"results": [{"data": e} for e in entries], "summary": {"resultCount": 9}},
        lambda entries: {"data": {"fields": None, "results": [{"data": e} for e in entries]}},
    ],
)
def test_search_exports_read_like_the_objects(wrap, indent):
    lines = oci_pipeline("p", 0)
    entries = [{"datetime": 1, "logContent": line} for line in lines]
    pages = "".join(
        json.dumps(wrap(page), indent=indent) + "\n" for page in (entries[:9], entries[9:], [])
    )
    history = dilog.scan(
        dilog.Upload("pages.json", pages.encode("utf-16" if indent else "utf-8-sig"))
    )
    assert history.problems().is_empty()
    assert_frame_equal(
        history.runs(steps=True).drop("file"), scanned(lines).runs(steps=True).drop("file")
    )


ESTATE = [
    *oci_pipeline("p", 0),
    *oci_task("p/deep/x", 130, 140, "ERROR"),
    oci_says("p/deep/x", 139, "first", "ERROR"),
    oci_says("p/deep/x", 139.5, "second", "ERROR"),
    *oci_task("again", 200, 210, "ERROR", NO_OF_INSERTS=9),
    *oci_end("again", 201, 210.2, NO_OF_INSERTS=10),  # contradicts the above within one second
    *oci_end("again", 300, 310, "RUNNING", DATA_READ=1),
    *oci_start("cut", 400),
]


@given(st.integers(), st.integers(1, 6))
def test_shuffling_doubling_and_splitting_change_nothing(seed, files):
    chance = random.Random(seed)
    lines = ESTATE + chance.sample(ESTATE, 30)
    chance.shuffle(lines)
    mixed, clean = scanned(*(lines[n::files] for n in range(files))), scanned(ESTATE)
    assert_frame_equal(
        mixed.runs(steps=True).drop("file"), clean.runs(steps=True).drop("file"), check_exact=True
    )
    assert_frame_equal(mixed.logs().drop("file"), clean.logs().drop("file"))


# The rules of Oracle's three views, stated afresh: only creation, parameter and output lines count.
RULES = r"""
with facts as (
    select time, regexp_extract(data.message, 'TaskRun (\S+) - ', 1) as path,
           regexp_extract(data.message, 'Task Name: (.*)', 1) as created,
           regexp_extract(data.message, ' - (SYS\.\w+) = (.*)', ['name', 'value']) as output
    from read_json(?, columns = {time: 'timestamp', data: 'struct(message varchar)'})
    where regexp_matches(
        data.message, '^EXECUTE on TaskRun \S+ - (TaskRun Created|Parameter Name=|SYS\.\w+ = )')
), tasks as (
    select path, max(created) as name, min(time) as first_log, max(time) as last_log,
           min(output.value) filter (output.name = 'SYS.STATUS') as status,
           min(output.value) filter (output.name = 'SYS.START_TIME_TIMESTAMP')::timestamp started,
           min(output.value) filter (output.name = 'SYS.END_TIME_TIMESTAMP')::timestamp as ended,
           min(output.value) filter (output.name = 'SYS.DURATION')::double / 1000 as seconds,
           min(output.value) filter (output.name = 'SYS.NO_OF_INSERTS')::bigint as inserts,
           min(output.value) filter (output.name = 'SYS.DATA_READ')::bigint as bytes_read,
           min(output.value) filter (output.name = 'SYS.DATA_WRITTEN')::bigint as bytes_written
    from facts group by path
)
select split_part(path, '/', 1) as run_id, max(name) filter (path not like '%/%') as job,
       if(count(*) filter (status <> 'SUCCESS') = 0, 'succeeded', 'failed') as status,
       count(*) filter (status = 'SUCCESS') as steps_succeeded,
       count(*) filter (status <> 'SUCCESS') as steps_failed,
       min(first_log) as first_log_at, max(last_log) as last_log_at,
       min(started) as steps_started_at, max(ended) as steps_ended_at,
       epoch(max(last_log) - min(first_log)) as duration_s, sum(seconds) as work_s,
       sum(inserts)::bigint as rows_inserted, sum(bytes_read)::bigint as bytes_read,
       sum(bytes_written)::bigint as bytes_written
from tasks group by 1 order by 1
"""


def test_finished_pipelines_have_the_figures_of_the_sql_views(tmp_path):
    dilog.demo.write(tmp_path, end=datetime(2026, 3, 2, 12, tzinfo=UTC), days=30)
    files = sorted(map(str, tmp_path.rglob("*.log.gz")))
    runs = dilog.scan(*files).runs(steps=True)
    # The views count a retried attempt as an error; dilog does not.
    retried = runs.filter(~pl.col("last_attempt"))["root_run_id"].implode()
    finished = runs.filter(
        pl.col("status").is_in(["succeeded", "failed"]),
        ~pl.col("run_id").is_in(retried),
        depth=0,
        is_leaf=False,
    )
    expected = (
        pl.DataFrame(duckdb.sql(RULES, params=[files]))
        .join(finished, on="run_id", how="semi")
        .sort("run_id")
    )
    actual = finished.select(expected.columns).with_columns(
        pl.col(pl.Datetime).dt.replace_time_zone(None)
    )
    assert finished.height > 50
    assert set(finished["status"]) == {"succeeded", "failed"}
    assert_frame_equal(actual.sort("run_id"), expected, check_dtypes=False, rel_tol=1e-9)


def test_a_retry_in_a_loop_replaces_the_failure_of_its_own_table():
    def load(path, start, table, status, **more):
        lines = oci_start(path, start, "load", TABLE_NAME=table, **more)
        return lines + oci_end(path, start + 1, start + 5, status, ERROR_MESSAGE=f"{table} broke")

    steps = load("p/a", 1, "A", "ERROR") + load("p/b", 10, "B", "ERROR")
    retry = load("p/c", 20, "B", "SUCCESS", **{"SYS.RETRY_ATTEMPT": 1})
    assert run(oci_start("p", 0) + steps + retry, "p")["error_message"] == "A broke"


def test_a_pipeline_that_logs_its_outcome_lasts_until_then():
    lines = [*oci_start("p", 0), *oci_task("p/s", 2, 10), oci_says("p", 500, "ERROR")]
    assert run(lines, "p")["duration_s"] == 500


def test_an_error_line_that_looks_like_an_output_is_still_the_error():
    lines = [*oci_task("t", 0, 5, "ERROR"), oci_says("t", 4, "code = DIS_123, no table", "ERROR")]
    assert run(lines, "t")["error_message"] == "code = DIS_123, no table"


def test_an_absurd_retry_count_does_not_overflow():
    lines = oci_start("t", 0, **{"SYS.RETRY_ATTEMPT": 2**63 - 1})
    assert run(lines, "t")["attempt"] == 2**31 + 1
