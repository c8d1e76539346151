import tomllib
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dilog
from dilog.readers.tables.mappings import as_toml
from dilog.readers.tables.preview import first_table
from dilog.wording.exports import exported
from tests.readers.reading import OWN_SAMPLES, by_name, problems, read, values
from tests.readers.tables.saving import as_workbook, assert_same_runs, sample_text, table
from tests.support import cli, cli_json

FOREIGN = table(
    "Protokoll", "Nr;Prozess;Tag;Uhrzeit;Dauer;Ergebnis", "7;Umsatz;03/04/2026;02:00;1,5;gut"
)
MAPPING = {
    "name": 'Night "log"',
    "system": "talend",
    "timezone": "Europe/Berlin",
    "day_order": "dmy",
    "duration_unit": "min",
    "columns": {
        "run_id": "Nr",
        "job": "prozess",
        "started_at": ["Tag", "Uhrzeit"],
        "duration_s": "Dauer",
        "status": "Ergebnis",
    },
    "statuses": {"Gut": "succeeded"},
}


@pytest.fixture(scope="module")
def everything():
    return dilog.scan(OWN_SAMPLES, timezone="UTC", settings=dilog.Settings())


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_an_export_of_every_formats_runs_and_steps_reads_back_the_same(everything, kind):
    history = read(exported(everything.runs(steps=True), kind))
    assert problems(history) == []
    assert_same_runs(history, everything)


def test_an_export_without_steps_keeps_each_runs_outcome_and_figures(everything):
    kept = (
        "system",
        "job",
        "run_id",
        "status",
        "started_at",
        "duration_s",
        "rows_written",
        "error_message",
    )
    history = read(exported(everything.runs(), "csv"))
    assert_frame_equal(history.runs().select(kept), everything.runs().select(kept))


def test_parquet_durations_are_read_as_a_length_and_as_text():
    long = timedelta(seconds=90.5)
    row = {"job": "a", "run_id": "1", "started_at": "2026-03-04T02:00:00Z", "status": "failed"}
    rows = pl.DataFrame([row | {"duration_s": long, "error_message": long}])
    history = read(exported(rows, "parquet"))
    assert problems(history) == []
    assert history.runs().select("duration_s", "error_message").rows() == [(90.5, "PT1M30.5S")]


def test_text_that_was_guarded_against_spreadsheets_comes_back_as_it_was():
    row = {
        "run_id": "-a",
        "job": "=sum",
        "status": "failed",
        "end": "2026-03-13T02:00Z",
        "error": "'x' @ -1",
    }
    content = exported(read([row]).runs(), "csv")
    assert b"'=sum" in content
    assert values(by_name(read(content))["=sum"], "run_id", "error_message") == ("-a", "'x' @ -1")


def test_rows_with_a_job_and_a_step_are_the_steps_of_their_run():
    history = read(sample_text("run-table/airflow_tasks.csv"))
    runs = history.runs().sort("job").select("job", "status", "duration_s", "steps_failed")
    assert runs.rows() == [("sales", "succeeded", 180, 0), ("stock", "failed", 20, 1)]


@pytest.mark.parametrize(("step", "expected"), [("ok", "running"), ("failed", "failed")])
def test_steps_can_fail_a_run_whose_own_row_is_unfinished_but_not_finish_it(step, expected):
    rows = ("1,a,,running,2026-03-13 02:00,", f"1,a,x,{step},2026-03-13 02:00,2026-03-13 02:05")
    history = read(table("run_id,job,step,status,start,end", *rows))
    assert history.runs()["status"].to_list() == [expected]


def test_rows_that_name_a_parent_hang_under_it():
    rows = ("1,,master,2026-03-13 02:00", "2,1,child,2026-03-13 02:01")
    runs = by_name(read(table("run_id,parent_id,job,started_at", *rows)))
    assert values(runs["child"], "job", "step", "depth") == ("master", "child", 1)


def test_a_row_at_the_start_and_one_at_the_end_are_one_run():
    rows = ("1,a,started,2026-03-13 02:00,", "1,a,done,2026-03-13 02:00,2026-03-13 02:05")
    history = read(table("run_id,job,status,start,end", *rows))
    assert history.runs().select("status", "duration_s").rows() == [("succeeded", 300)]
    assert problems(history) == []


def test_one_id_for_two_starts_is_two_runs():
    history = read(table("run_id,job,start", "1,a,2026-03-13 02:00", "1,a,2026-03-14 02:00"))
    assert history.runs()["run_id"].to_list() == ["1", "1~20260313T020000"]
    assert not problems(history)


def test_a_table_needs_no_ids_and_a_job_may_be_called_na_or_total():
    rows = ("NA,true,2026-03-13 02:00", "NA,false,2026-03-14 02:00", "Total,true,2026-03-12 02:00")
    runs = read(table("job,success,start", *rows)).runs()
    assert runs.select("job", "status").rows() == [
        ("NA", "failed"),
        ("NA", "succeeded"),
        ("Total", "succeeded"),
    ]


def test_a_status_that_is_not_known_is_not_guessed():
    history = read(table("job,status,start", "a,0,2026-03-13 02:00"))
    assert history.runs().select("status", "source_status").row(0) == ("unknown", "0")
    assert "statuses" in history.problems()["reason"].item()


def test_a_mapping_in_the_settings_reads_a_foreign_table():
    Path("log.csv").write_text(FOREIGN, encoding="utf-8")
    assert cli("runs", "log.csv").exit_code == 2
    Path("dilog.toml").write_text(as_toml(MAPPING), encoding="utf-8")
    assert tomllib.loads(as_toml(MAPPING)) == {"mappings": [MAPPING]}
    assert cli("load", "log.csv").exit_code == 0
    [run] = cli_json("runs")
    assert values(run, "system", "job", "status", "duration_s") == (
        "talend",
        "Umsatz",
        "succeeded",
        90,
    )
    assert run["started_at"].startswith("2026-04-03T00:00:00")


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"columns": {"jobname": "x"}}, "'jobname' is not a column"),
        ({"columns": {"job": 3}}, "columns.job must be text"),
        ({"statuses": {"gut": "fine"}}, "'fine' is not a status"),
        ({"decimal": ","}, "',' is not a decimal"),
        ({"colums": {}}, "'colums' is not a key"),
    ],
)
def test_a_wrong_mapping_is_explained(change, advice):
    with pytest.raises(dilog.DilogError, match=advice):
        read(FOREIGN, mappings=[MAPPING | change])


@pytest.mark.parametrize(
    "content",
    [
        b"Log\nNr,Status\n7,gut\n",
        as_workbook([["Log"], ["Nr", "Status"], [7, "gut"]]),
        b'{"all": [{"Nr": 7, "Status": "gut"}]}',
    ],
)
def test_the_preview_finds_the_table_in_a_file_of_no_known_format(content):
    rows = first_table("log", content)
    assert rows.to_dicts() == [{"Nr": "7", "Status": "gut"}]


def test_the_preview_finds_no_table_in_prose():
    assert first_table("notes.md", b"# Notes\n\nNothing here.\n") is None
