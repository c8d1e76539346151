"""Every page, drawn in this process on data that is unlike the demo."""

import re
from html import unescape
from pathlib import Path

from dilog.ui.frame import PAGES
from tests.fronts import CASES, Overview
from tests.support import ROOT

NO_LINES, NO_ROWS = "There are no log lines", "No run that matches reports how many rows"
NO_LINEAGE = "No log says what a job reads or writes"


def written(name, *lines):
    Path(name).write_text("\n".join(lines) + "\n")
    return Path(name).absolute()


def shown(app, page, **query):
    """The words of a page, with a space between cells. It must not have failed."""
    markup = app.open(page, now="latest", **query).markup
    assert not app.app.exception, page
    assert "Start over" not in markup, page
    return " ".join(
        unescape(re.sub("</?(td|th|div|p|h.|dt|dd)\\b[^>]*>|(<[^>]*>)", _gap, markup)).split()
    )


def _gap(element):
    return " " if element[1] else ""


def assert_pages(app, says, name, run_id, **query):
    assert says.keys() == PAGES.keys()
    own = {"job": {"name": name}, "run": {"id": run_id}}
    for page, words in says.items():
        assert words in shown(app, page, **query, **own.get(page, {})), page


def test_a_log_of_one_column(monkeypatch):
    log = written("backup.csv", "started_at", *(f"2026-03-0{day} 02:00:00" for day in (1, 2, 3)))
    says = {
        "overview": "1 job checked, as of Tue 3 Mar 02:00 UTC",
        "runs": "3 runs over all time",
        "jobs": "1 job ran over all time",
        "timeline": "1 job ran between Mon 2 Mar 2026, 02:00 UTC and Tue 3 Mar",
        "logs": NO_LINES,
        "failures": "Nothing failed in this period",
        "drift": "No durations are recorded",
        "timeliness": "No job keeps a schedule yet",
        "completeness": NO_ROWS,
        "consumption": "3 runs, of unknown length",
        "lineage": NO_LINEAGE,
        "sources": "each row was read as a run, but little says that it is.",
        "job": "The last run, on Tue 3 Mar 2026, 02:00 UTC",
        "run": "It started on Tue 3 Mar 2026, 02:00 UTC and succeeded.",
    }
    assert_pages(Overview(monkeypatch, log), says, "backup", "backup@1772503200000")


def test_what_dbt_itself_wrote(monkeypatch):
    samples = ROOT / "tests" / "samples"
    app = Overview(monkeypatch, samples / "dbt-log", samples / "dbt-manifest")
    says = {
        "overview": "depends on a node named 'gone' which was not found",
        "runs": "4 runs over all time",
        "jobs": "2 failed last time",
        "timeline": "ran between",
        "logs": NO_LINES,
        "failures": "4 failures from 4 causes",
        "drift": "No comparable run; a verdict needs 16",
        "timeliness": "On a schedule 0 of 2",
        "completeness": "The last load of each of 2 assets was whole",
        "consumption": "4 runs took 29s",
        "lineage": "5 tables and Weekly sales are stale",
        "sources": "19 records from 2 files",
        "job": "Success rate 33.3%",
        "run": 'Referenced column "nope" not found',
    }
    assert_pages(app, says, "shop build", "7269ceb0-6c6f-4083-ba49-49fc27b74ce4")


def test_ids_that_repeat(monkeypatch):
    log = written(
        "runs.csv",
        "job,run_id,status,started_at,ended_at,rows_written,source,target",
        "orders,1,succeeded,2026-03-01T02:00:00Z,2026-03-01T02:05:00Z,10,erp,stage",
        "orders,1,failed,2026-03-02T02:00:00Z,2026-03-02T02:01:00Z,,erp,stage",
        "stock,1,succeeded,2026-03-02T03:00:00Z,2026-03-02T03:07:00Z,5,stage,mart",
    )
    says = {
        "overview": "orders failed on Mon 2 Mar 02:01 UTC",
        "runs": "3 runs over all time",
        "jobs": "2 jobs ran over all time. 1 failed last time.",
        "timeline": "2 jobs ran between",
        "logs": NO_LINES,
        "failures": "1 job is still failing",
        "drift": "Only 1 comparable run",
        "timeliness": "On a schedule 0 of 2",
        "completeness": "Rows written 15",
        "consumption": "3 runs took 13m 00s",
        "lineage": "orders failed: 2 tables are stale",
        "sources": "3 records from 1 file",
        "job": "Success rate 50.0%",
        "run": "More than one has the id 1",
    }
    assert_pages(Overview(monkeypatch, log), says, "orders", "1")


def test_a_change_of_clocks(monkeypatch):
    says = {
        "overview": "as of Sun 25 Oct 01:40 GMT",
        "runs": "01:10:00 GMT b-second ✓succeeded clocks 30m 00s 2026-10-25 01:50:00 BST c-across",
        "jobs": "2026-10-25 01:10:00 BST",
        "timeline": "Sat 24 Oct 2026, 02:40 BST and Sun 25 Oct 2026, 01:40 GMT, with up to 2 runs",
        "logs": NO_LINES,
        "failures": "Nothing failed in this period",
        "drift": "No job has the 16 comparable runs",
        "timeliness": "2026-10-25 01:10:00 GMT",
        "completeness": NO_ROWS,
        "consumption": "At most 2 runs at once, as on Sun 25 Oct 2026, 01:30 BST",
        "lineage": NO_LINEAGE,
        "sources": "9 records from 1 file",
        "job": "The last run, on Sun 25 Oct 2026, 01:50 BST",
        "run": "Started 2026-10-25 01:50:00 BST Ended 2026-10-25 01:05:00 GMT Duration 15m 00s",
    }
    app = Overview(monkeypatch, CASES / "clock_change.csv")
    assert_pages(app, says, "c-across", "d3", tz="Europe/London")


def test_no_data_at_all(monkeypatch):
    app = Overview(monkeypatch)
    assert_pages(app, dict.fromkeys(PAGES, "No runs yet") | {"sources": "Sources"}, "a", "1")
    assert app.open("sources").app.get("file_uploader")


def test_findings_and_breaches_are_told_in_the_visitors_zone_and_stay_the_same(monkeypatch):
    written(
        "dilog.toml",
        *("[[expect]]", 'job = "finance_mart"', 'deadline = "05:50"'),
        *("[[expect]]", 'table = "stg.orders"', 'max_age = "20h"'),
    )
    app = Overview(monkeypatch, CASES / "chain.csv")
    for page, query in (("overview", {"findings": "all"}), ("timeliness", {"view": "declared"})):
        at_home, abroad = (shown(app, page, tz=tz, **query) for tz in ("UTC", "Asia/Tokyo"))
        assert "UTC" not in abroad.replace("by 05:50 UTC", "")  # the promise, as it was declared
        assert "deadline, Fri 1 Jan 05:50 UTC" in at_home
        assert "deadline, Fri 1 Jan 14:50 JST" in abroad
        counts = r"\d+ findings?|[\d.]+% \d+ \d+"
        assert re.findall(counts, at_home) == re.findall(counts, abroad) != []


def test_a_doubt_names_a_page_and_its_boxes_and_no_command(monkeypatch):
    log = written("a.csv", "job,status,started_at", "a,zzz,2026-03-01 02:00")
    unread = written("b.csv", "job,status,started_at", "b,ok,01/02/2026 02:00")
    said = shown(Overview(monkeypatch, log, unread), "overview")
    assert "The Sources page names any status word" in said
    assert "“Order of dates” set to dmy" in said
    assert not re.search("--|`dilog", said)
