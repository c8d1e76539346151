"""A table is judged by when its writer was due, and by whether that write succeeded."""

from datetime import UTC, datetime

import dilog
from dilog import demo
from tests.schedules import DAY, HOUR, NOW, failed, run, runs, starts, step, watched
from tests.support import ROOT, cli, cli_json

CASES = ROOT / "tests" / "cases"
LAST = starts()[-1]


def judged(history):
    return {
        table: (verdict, due, reason)
        for table, verdict, due, reason in history.freshness()[
            "table", "verdict", "due_at", "reason"
        ].rows()
    }


def test_a_table_whose_job_is_overdue_is_stale_since_it_was_due():
    history = dilog.scan(CASES / "schedules.csv.gz").at("latest")
    stale = {name: f"{t[1]:%d %b %H:%M}" for name, t in judged(history).items() if t[0] != "fresh"}
    assert stale == {
        "dw.month_close": "01 Nov 03:00",
        "dw.weekday_skipped": "02 Nov 06:00",
        "dw.weekly": "26 Oct 02:30",
        "dw.stopped9": "24 Oct 01:30",
        "dw.retired": "03 Sep 01:00",
    }
    assert "| dw.month_close | monthly_close |" in history.report("markdown")


def test_the_demos_stale_tables_were_left_out_or_loaded_empty():
    stale = demo.history(end=NOW).freshness().filter(verdict="stale")
    empty = "pl_supplier_prices/copy_prices loaded no rows"
    assert stale.select("table", "reason").rows() == [
        ("stage.shipments", "its job ran without writing it"),
        ("stage.supplier_prices", empty),
        ("dw.marts.stg_supplier_prices", f"it lacks fresh input: {empty}"),
        ("dw.marts.fct_margins", f"it lacks fresh input: {empty}"),
    ]


def test_each_output_of_a_run_is_a_table():
    tables = cli_json("timeliness", CASES / "ol_two_outputs.jsonl", "--tables", "--now", "latest")
    assert [(t["table"], t["verdict"]) for t in tables] == [
        ("customers", "fresh"),
        ("orders", "fresh"),
    ]


def test_a_column_named_table_names_the_table():
    tables = judged(dilog.scan(CASES / "night.csv").at("2026-12-31T08:00Z"))
    assert tables["dw.orders"][0] == "fresh"
    due = datetime(2026, 12, 31, 6, tzinfo=UTC)
    assert tables["mart.sales"] == ("stale", due, "its job did not run")


def test_a_failed_write_is_stale_at_once_until_a_rerun_succeeds():
    *good, last = runs("job", starts(), target="t")
    rows = [*good, failed(last)]
    assert judged(watched(rows, LAST + HOUR))["t"] == ("stale", LAST, "its last write failed")
    rerun = run("job", LAST + 2 * HOUR, target="t")
    assert judged(watched([*rows, rerun]))["t"] == ("fresh", LAST + DAY, None)


def test_a_table_waits_for_a_run_that_is_under_way():
    rows = [*runs("job", starts()[:-1], target="t"), run("job", LAST, minutes=180)]
    assert judged(watched(rows, LAST + 2 * HOUR))["t"][0] == "fresh"
    assert judged(watched(rows))["t"] == ("stale", LAST, "its job ran without writing it")


def test_a_table_that_a_daily_job_writes_on_weekdays_has_its_own_gap():
    def at(now, last_write):
        jobs = runs("job", starts(end=now))
        is_written = [j for j in jobs if j["started_at"].weekday() < 5]
        steps = [step(j, "copy", target="t") for j in is_written if j["started_at"] < last_write]
        return judged(watched(jobs + steps, now))["t"][0]

    sunday = datetime(2026, 7, 12, 20, tzinfo=UTC)
    assert at(sunday, sunday) == "fresh"
    assert at(sunday + 2 * DAY, sunday) == "stale"


def test_the_report_names_each_missed_deadline():
    asked = (CASES / "chain.csv", "--settings", CASES / "sla.toml", "--now", "latest")
    december = ("--since", "2026-12-01", "--until", "2026-12-31")
    report = cli("report", *asked, *december).stdout
    assert "| Missed deadlines | 9 | 0 |" in report
    assert report.count("| finance_mart | Had not succeeded by its deadline") == 9
    worst = cli_json("timeliness", *asked, *december)[0]
    assert (worst["verdict"], worst["missed_deadlines"]) == ("missed deadline", 9)
    assert worst["next_deadline_at"].startswith("2027-01-02T05:50")
