"""Faceted search, paging, and the aggregates behind the dashboard's charts."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dilog
from dilog import DilogError, charts
from dilog.analysis.runs import recent_lines
from dilog.analysis.runs.paging import page_of
from dilog.history import lookups
from tests.support import T0, history_of


@pytest.fixture(scope="module")
def sample():
    return dilog.demo.history(end="2026-03-31T12:00", days=6).in_memory()


def run(run_id, hours, seconds=60, status="succeeded", name="load", **facts):
    start = T0 + timedelta(hours=hours)
    end = start + timedelta(seconds=seconds) if seconds is not None else None
    return dict(run_id=run_id, name=name, status=status, started_at=start, ended_at=end, **facts)


@pytest.mark.parametrize("steps", [False, True])
@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"status": "failed", "system": "adf"},
        {"job": ["pl_build_dimensions", "load-sales"], "since": "5d"},
        {"search": "ORA-12541 listener", "min_duration": "1s"},
    ],
)
def test_search_lists_the_runs_and_each_facet_ignores_only_its_own_filter(sample, filters, steps):
    history = sample.filter(**filters)
    found = history.search(facets=["status", "system", "kind"], steps=steps, size=10_000)
    assert found.page.total > 0
    assert_frame_equal(found.page.rows, history.runs(steps=steps))
    for name, counts in found.facets.items():
        others = history.with_filters(replace(history.filters, **{name: ()})).runs(steps=steps)
        expected = others[name].cast(pl.String).drop_nulls().value_counts()
        assert dict(counts.iter_rows()) == dict(expected.iter_rows())


def test_the_job_facet_promises_what_choosing_a_job_gives(sample):
    history = sample.filter(status="succeeded")
    counts = dict(history.filter(job="load-sales").search().facets["job"].iter_rows())
    assert "pl_build_dimensions" in counts
    assert counts == {job: history.filter(job=job).search().page.total for job in counts}


def test_pages_of_a_sorted_search_cover_the_whole_result_once(sample):
    first = sample.search(sort="-rows_written", size=100).page
    pages = [
        sample.search(sort="-rows_written", size=100, page=n + 1).page for n in range(first.pages)
    ]
    expected = sample.runs().sort(
        "rows_written", descending=True, nulls_last=True, maintain_order=True
    )
    assert first.pages > 1
    assert (
        pl.concat(page.rows for page in pages)["run_id"].to_list() == expected["run_id"].to_list()
    )


def test_a_page_past_the_end_is_the_last_and_an_empty_result_has_one():
    rows = pl.DataFrame({"n": range(7)})
    assert page_of(rows, number=99, size=3).rows["n"].to_list() == [6]
    assert page_of(rows.clear(), number=0).pages == 1


@pytest.mark.parametrize(
    "wrong", [{"sort": "nope"}, {"sort": "parameters"}, {"facets": ["run_id"]}, {"size": 0}]
)
def test_a_search_that_cannot_be_answered_says_why(sample, wrong):
    with pytest.raises(DilogError):
        sample.search(**wrong)


@pytest.mark.parametrize(
    "filters", [{}, {"search": "load-sales execute"}, {"since": "30h", "until": "5h"}]
)
def test_newest_logs_are_the_logs_backwards_however_little_is_read(sample, monkeypatch, filters):
    history = sample.filter(**filters)
    expected = history.logs().reverse()
    assert lookups.newest_logs(history).total == expected.height
    monkeypatch.setattr(recent_lines, "_LINES_COUNTED", 10)
    monkeypatch.setattr(recent_lines, "_LINES_AT_FIRST", 10)
    page = lookups.newest_logs(history, page=2, size=5)
    assert_frame_equal(page.rows, expected.slice(5, 5))
    assert not page.is_counted


def test_the_period_before_is_as_long_and_needs_a_history_that_covers_it():
    history = history_of(
        [run(f"r{day}", 24 * day, status="failed" if day == 2 else "succeeded") for day in range(9)]
    ).at(T0 + timedelta(days=8, hours=1))
    assert history.filter(since="4d").headline().select("period", "runs", "failed").rows() == [
        ("this", 4, 0),
        ("previous", 4, 1),
    ]
    assert history.filter(since="6d").headline()["period"].to_list() == ["this"]


def test_days_are_those_of_the_zone_even_when_its_clocks_change():
    history = history_of([run(f"r{hour}", hour) for hour in range(24 * 9)]).at("latest")
    days = history.runs_over_time("America/New_York")
    short = days.filter(pl.col("from_at") == datetime(2026, 3, 8, 5, tzinfo=UTC)).row(0, named=True)
    assert (short["runs"], short["to_at"] - short["from_at"]) == (23, timedelta(hours=23))
    assert days["runs"].sum() == 24 * 9


def test_the_grid_puts_failing_jobs_first_and_shows_the_worst_run_of_a_day():
    history = history_of(
        [
            run("fine", 0, name="a"),
            run("broke", 96, name="b", status="failed"),
            run("fixed", 97, name="b"),
            run("broken", 120, name="c", status="failed"),
        ]
    ).at("latest")
    grid = history.status_grid()
    assert grid.marks.select("job", "status", "run_id", "runs", "is_recovered").rows() == [
        ("c", "failed", "broken", 1, False),
        ("b", "failed", "broke", 2, True),
        ("a", "succeeded", "fine", 1, False),
    ]
    assert history.status_grid(page=2, size=2).marks["job"].to_list() == ["a"]


def test_the_timeline_has_what_reaches_into_the_window_and_merges_what_is_too_close():
    history = history_of(
        [
            run("before", 0, name="before"),
            run("long", 0, 3 * 3600, name="long"),
            run("open", 2.5, None, "running", name="open"),
            *(run(f"tick{n}", 2 + n / 3600, 1, name="tick") for n in range(3600)),
        ]
    ).at(T0 + timedelta(hours=4))
    marks = history.filter(since="2h").timeline().marks
    spans = marks.group_by("job").agg(
        pl.col("from_at").min(), pl.col("to_at").max(), pl.sum("runs")
    )
    hour = timedelta(hours=1)
    assert sorted(spans.rows()) == [
        ("long", T0 + 2 * hour, T0 + 3 * hour, 1),
        ("open", T0 + 2.5 * hour, T0 + 4 * hour, 1),
        ("tick", T0 + 2 * hour, T0 + 3 * hour, 3600),
    ]
    assert marks.height < 110


def test_a_called_job_has_runs_and_steps_of_its_own():
    history = history_of(
        [
            run("master", 0, 100, name="master"),
            run("child", 0, 80, name="a.b", parent_run_id="master", is_job=True),
            run("copy", 0, 60, name="copy", parent_run_id="child"),
            run("merge", 0.02, 20, name="merge", parent_run_id="child"),
            run("alike", 0, 5, name="axb", parent_run_id="master", is_job=True),
            run("other", 0, 5, name="other", parent_run_id="alike"),
        ]
    )
    assert history.job_runs("test", None, "a.b").select("run_id", "called_by").rows() == [
        ("child", "master")
    ]
    assert history.job_steps("test", None, "a.b").select("step", "time_rate").rows() == [
        ("copy", 0.75),
        ("merge", 0.25),
    ]


def test_runs_that_share_a_counter_are_told_apart_by_their_scope():
    history = history_of(
        [
            run("7", 0, name="orders", scope="a"),
            run("7", 1, name="stock", scope="b"),
            run("8", 1, name="copy", scope="b", parent_run_id="7"),
        ]
    )
    assert history.find_runs("7")["job"].to_list() == ["orders", "stock"]
    stock = history.find_runs("7", scope="b")
    assert history.run(lookups.exact_id(history, stock))["name"].to_list() == ["stock", "copy"]
    assert history.find_runs("").is_empty()


def test_a_run_knows_the_runs_next_to_it():
    history = history_of(
        [run("a", 0), run("x", 1, name="other"), run("b", 2), run("c", 3, rerun_of="b")]
    )
    near = lookups.neighbours(history, history.run("b"))
    assert {name: run["run_id"] for name, run in near.items()} == {
        "previous run": "a",
        "next run": "c",
        "its rerun": "c",
    }


def test_step_time_has_the_quartiles_of_each_job():
    history = history_of([run(f"r{n}", n, 10 * (n + 1)) for n in range(5)])
    figures = history.step_time().select("min_s", "q1_s", "median_s", "mean_s", "q3_s", "max_s")
    assert figures.row(0) == (10, 20, 30, 30, 40, 50)


def test_each_chart_of_runs_is_valid_and_is_drawn_on_true_time(sample):
    zone, runs = "Asia/Tokyo", sample.filter(job="pl_master_nightly").runs()
    drawn = [
        charts.runs_over_time(sample.runs_over_time(zone), zone),
        charts.status_grid(sample.status_grid(zone).marks, zone),
        charts.timeline(sample.timeline().marks, zone),
        charts.gantt(sample.run(runs["run_id"][0]), zone),
        charts.elapsed(runs, zone),
        charts.step_time(sample.step_time()),
        charts.durations(runs, zone),
    ]
    assert all(chart.to_dict()["datasets"] for chart in drawn)
    assert drawn[-1].layer[-1].data["from_at"].max() == runs["started_at"][0]


@pytest.mark.parametrize(
    "filters", [{"search": "k" * 1001}, {"search": "\udce9"}, {"job": "\udce9"}]
)
def test_text_that_cannot_be_searched_for_is_refused_in_words(sample, filters):
    with pytest.raises(DilogError, match="search"):
        sample.filter(**filters)
