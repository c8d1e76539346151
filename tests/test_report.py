from datetime import timedelta
from html.parser import HTMLParser

import pytest

from dilog import DilogError, charts
from dilog.history.reporting.figures import grid
from dilog.history.reporting.periods import Period
from dilog.report.drawing import drawn
from dilog.settings import Settings
from tests.records import adf_pipeline, write
from tests.support import T0, cli, history_of

HOSTILE = '<img src=//x.example/a> ![b](http://x.example/b) | `c` **d** $e$ &lt; "</style>'


def night(day, status="succeeded", job="load", hours=0, **facts):
    start = T0 + timedelta(days=day, hours=hours)
    run = {"run_id": f"{job} {day} {hours}", "name": job, "status": status, "workspace": "w"}
    return run | {"started_at": start, "duration_s": 600.0} | facts


def history(odd_nights, job="load"):
    """40 nightly runs, but for the given nights. The last week is nights 33 to 39."""
    rows = [run for day in range(40) for run in odd_nights.get(day, [night(day, job=job)])]
    return history_of(rows).at(T0 + timedelta(days=39, hours=12))


def figures(report):
    rows = (line.strip("| ").split(" | ") for line in report.splitlines() if line.startswith("| "))
    return {row[0]: row[1:] for row in rows}


def test_a_run_and_its_reruns_count_once_against_the_period_before():
    timeout = {"status": "failed", "error_code": "T1", "error_message": "Timed out"}
    report = history(
        {
            28: [night(28, **timeout)],
            34: [
                night(34, **timeout),
                night(34, hours=2, rerun_of="load 34 0", **timeout),
                night(34, hours=3, rerun_of="load 34 2"),
            ],
            36: [],
            39: [night(39, **timeout)],
        }
    ).report("markdown")
    shown = figures(report)
    assert shown["Delivered on time"] == ["57.1% (4 of 7)", "85.7% (6 of 7)"]
    assert shown["Succeeded at the first try"] == ["66.6% (4 of 6)", "85.7% (6 of 7)"]
    assert shown["Succeeded in the end"] == ["83.3% (5 of 6)", "85.7% (6 of 7)"]
    assert shown["Unresolved failures"] == ["1", "0"]
    assert shown["T1"] == ["Timed out", "load", "2", "1"]
    assert shown["Missed runs"] == ["load", "1", "0"]


def test_a_past_period_is_shown_as_it_stood():
    past = history({20: [night(20, "failed")]}).filter(since="2026-03-16", until="2026-03-22")
    assert figures(past.report("markdown"))["Unresolved failures"] == ["1", "0"]


def test_drift_is_new_only_in_the_period_that_reveals_it():
    slow = {day: [night(day, duration_s=1200.0 + day % 3)] for day in range(25, 40)}
    assert figures(history(slow).filter(since="16d").report("markdown"))["Newly slower"] == [
        "1",
        "0",
    ]
    assert "Slower since before this period" in history(slow).filter(since="2d").report("markdown")


def test_a_retried_step_is_no_first_try_and_a_log_of_successes_is_not_rated():
    step = {"name": "copy", "parent_run_id": "load 39 0"}
    tries = [night(39, "failed", run_id="a", **step), night(39, run_id="b", attempt=2, **step)]
    odd = {39: [night(39), *tries], 38: [night(38, successes_only=True)]}
    counts = history(odd).filter(since="7d").deliveries().row(0, named=True)
    assert counts == {
        "deliveries": 7,
        "rated": 6,
        "first_try": 5,
        "delivered": 6,
        "due": 7,
        "on_time": 7,
    }


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_names_and_messages_stay_text_and_nothing_is_loaded():
    from markdown_it import MarkdownIt

    hostile = history({39: [night(39, "failed", HOSTILE, error_message=HOSTILE)]}, job=HOSTILE)
    markdown = MarkdownIt("commonmark").enable("table").render(hostile.report("markdown"))
    for markup in (hostile.report(), markdown, hostile.filter(job=HOSTILE)._repr_html_()):
        page = Page(markup)
        assert HOSTILE in page.text
        assert not page.tags & {"img", "script", "a", "link", "code", "strong"}
        assert not page.attributes & {"src", "href", "xlink:href"}
    html = hostile.report()
    assert html.index("still failing") < html.index("<svg") < html.index("Top causes")


def test_a_period_without_runs_says_what_there_is():
    later = history({}).at(T0 + timedelta(days=400))
    assert "Nothing ran in this period. The history has 40 runs of 1 job" in later.report()
    assert "0 runs" in history_of([{"run_id": "x", "mention": True}]).report()
    with pytest.raises(DilogError, match="must start before"):
        later.filter(since="2030-01-01").report()


def test_the_command_picks_the_form_from_the_files_ending(tmp_path):
    logs = write(tmp_path / "a.json", [adf_pipeline("a", 0)])
    assert cli("report", logs, "--now", "latest").stdout.startswith("# Data load report")
    for name, start in (("r.html", "<!doctype html>"), ("r.md", "# Data load report")):
        assert cli("report", logs, "--now", "latest", "--output", name).exit_code == 0
        assert (tmp_path / name).read_text(encoding="utf-8").startswith(start)


def test_a_failing_caller_hides_its_called_job_only_in_its_own_workspace():
    def called(workspace, caller_status):
        caller = night(39, caller_status, "master", workspace=workspace, run_id=workspace)
        child = night(39, "failed", "child", run_id=workspace + "/c", workspace=workspace)
        return [caller, child | {"parent_run_id": workspace, "is_job": True}]

    report = history({39: called("dev", "failed") + called("prod", "succeeded")}).report("markdown")
    assert figures(report)["Unresolved failures"] == ["2", "0"]


def test_a_run_that_starts_just_before_the_period_answers_for_its_time_in_it():
    early = history({33: [night(33, hours=-0.1)]}).filter(since=T0 + timedelta(days=33))
    assert early.deliveries().select("deliveries", "due", "on_time").row(0) == (6, 7, 7)


@pytest.mark.parametrize("limit", [{"deadline": "5m"}, {"max_duration": "5m"}], ids=str)
def test_a_breach_is_not_held_against_another_jobs_run_with_the_same_id(limit):
    rows = [
        night(day, job=job, run_id=str(day), scope=job)
        for job in ("strict", "easy")
        for day in range(40)
    ]
    settings = Settings({"expect": [{"job": "strict", **limit}]})
    week = history_of(rows, settings).at(T0 + timedelta(days=39, hours=12)).filter(since="7d")
    assert week.deliveries().select("due", "on_time").row(0) == (14, 7)


def test_the_period_before_has_its_own_count_of_newly_slower_jobs():
    slow = {day: [night(day, duration_s=1200.0 + day % 3)] for day in range(27, 40)}
    assert figures(history(slow).report("markdown"))["Newly slower"] == ["0", "1"]
    slow |= {day: [night(day, duration_s=1200.0 + day % 3)] for day in range(16, 27)}
    assert figures(history(slow).report("markdown"))["Newly slower"] == ["0", "0"]


def test_an_unresolved_failure_is_shown_without_its_stack():
    error = 'ORA-00904: "BIN": invalid identifier'
    stack = f"java.sql.SQLException: {error}" + "\n\tat oracle.jdbc.T4C.run(T4C.java:450)" * 5
    report = history({39: [night(39, "failed", error_message=stack)]}).report("markdown")
    assert figures(report)["load"][-1] == error


def test_a_control_character_in_a_name_costs_nothing():
    page = history({39: [night(39, "failed", "a\x01\0b")]}, job="a\x01\0b").report("html")
    assert page.count("<svg") == page.count("<figure>") > 0
    assert r"a\x01\x00b" in page
    assert "\x01" not in page


def test_a_chart_that_aborts_the_renderer_costs_only_itself():
    def chart(title):
        return {"title": title, "mark": "point", "data": {"values": [{}]}}

    first, aborted, last = drawn([chart("first"), chart("a\x01b"), chart("last")])
    assert "first" in first
    assert aborted is None
    assert "last" in last


def test_a_report_says_which_charts_are_missing(monkeypatch):
    monkeypatch.setattr("sys.executable", "no-such-program")
    page = history({}).report("html")
    assert page.count("could not be drawn") == page.count("<figure>") > 0
    assert "Delivered on time" in page


def promised(odd, **settings):
    rows = [run for day in range(40) for run in odd.get(day, [night(day)])]
    expect = [{"job": "load", "deadline": "02:30"}]
    whole = history_of(rows, Settings({"expect": expect, **settings}))
    return whole.at(T0 + timedelta(days=39, hours=12))


def test_the_report_opens_with_three_lines_and_the_service_levels():
    odd = {35: [night(35, duration_s=3600.0)], 39: [night(39, "failed", error_message="Disk full")]}
    report = promised(odd, prices={"currency": "EUR", "hour": 6}).report("markdown")
    assert report.split("\n\n")[2].splitlines() == [
        "- 7 runs took place, and 85.7% succeeded in the end, against 100% in the period before. "
        "1 job is still failing: load.",
        "- 71.4% of the 7 scheduled runs came on time. Promises met: 0 of 1. Missed: load.",
        "- The runs cost 12.00 EUR, against 7.00 EUR before; 1.00 EUR of it was wasted. "
        "No job was found to be slower.",
    ]
    assert "| load | by 02:30 UTC | 71.4% | 2 | missed | failed |" in report.split("## ")[1]
    assert "cost" not in promised(odd).report("markdown").lower()


def test_the_grid_colours_a_missed_deadline_also_on_a_day_without_a_run():
    cells = grid(Period.chosen(promised({35: [night(35, duration_s=3600.0)], 37: []})))
    late, good = "missed deadline", "succeeded"
    assert cells["status"].to_list() == [good, good, late, good, late, good, good]
    assert (
        late
        in charts.status_grid(cells).to_dict()["layer"][0]["encoding"]["color"]["scale"]["domain"]
    )
