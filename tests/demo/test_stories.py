"""Each story shows in the run table, whenever the history ends."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from dilog import demo
from dilog.demo.simulation import simulate
from dilog.demo.systems import systems

# Between two nightly jobs on a month's last day, and at midnight on a weekend.
ENDS = [datetime(2026, 3, 31, 2, tzinfo=UTC), datetime(2027, 1, 10, 0, tzinfo=UTC)]
ago = pl.col("ago")


@pytest.fixture(scope="module", params=ENDS, ids=str)
def runs(request):
    days = (request.param - pl.col("started_at")).dt.total_days()
    return demo.history(end=request.param).table.with_columns(ago=days).collect()


def told(kind):
    stories = [story for story in demo.STORIES if story.kind == kind]
    assert stories
    return pytest.mark.parametrize("story", stories, ids=lambda story: story.job)


def of_job(runs, story):
    return runs.filter(system=story.system, workspace=story.workspace, job=story.job)


def of_step(runs, story):
    rows = of_job(runs, story).filter(pl.col("step").eq_missing(story.step))
    return rows.filter(item=story.item) if story.item else rows


def ratio(rows, column, later, earlier):
    return rows.filter(later)[column].median() / rows.filter(earlier)[column].median()


@told("slower")
def test_a_step_got_slower_at_equal_volume_when_its_set_up_changed(runs, story):
    rows, since = of_step(runs, story).filter(status="succeeded"), ago <= story.days_ago
    assert ratio(rows, "duration_s", since, ~since) > 1.7
    assert 0.85 < ratio(rows, "rows_written", since, ~since) < 1.15
    set_up = pl.concat_str(
        "runtime", "parallelism", pl.col("parameters").map.get("BATCH_SIZE"), ignore_nulls=True
    )
    assert rows.select(since, set_up).n_unique() == rows.select(set_up).n_unique() == 2


@told("more_data")
def test_a_job_takes_longer_only_because_it_grew(runs, story):
    rows, periods = (
        of_step(runs, story).filter(status="succeeded"),
        (ago < 14, ago > story.days_ago),
    )
    assert 1.8 < ratio(rows, "duration_s", *periods) < ratio(rows, "rows_written", *periods)


@told("outage")
def test_the_outage_broke_a_job_and_a_rerun_fixed_it(runs, story):
    fault = of_step(runs, story).filter("is_fault", ago=story.days_ago).row(0, named=True)
    assert "ORA-12541" in fault["error_message"]
    assert fault["ended_at"].hour == 2
    later = of_job(runs, story).filter(pl.col("started_at") > fault["ended_at"], depth=0)
    rerun = later.row(0, named=True)
    assert (rerun["status"], rerun["started_at"].hour) == ("succeeded", 7)
    assert rerun["rerun_of"] == (fault["root_run_id"] if story.system == "adf" else None)


@told("flaky")
def test_a_step_needs_a_retry_more_and_more_often(runs, story):
    retried = of_step(runs, story).filter(~pl.col("last_attempt"))["ago"]
    assert (retried < 14).sum() >= 2 * retried.is_between(14, 27).sum() > 0
    assert set(of_job(runs, story).filter(depth=0)["status"]) == {"succeeded"}


@told("missed")
def test_one_night_is_missing(runs, story):
    assert set(range(90)) - set(of_job(runs, story)["ago"]) == {story.days_ago}


@told("still_failing")
def test_a_job_has_not_succeeded_since_it_failed(runs, story):
    rows = of_job(runs, story).filter(depth=0)
    assert rows.select(((pl.col("status") == "failed") == (ago <= story.days_ago)).all()).item()
    assert rows["failed_step"][-1] == story.step


@told("missing_item")
def test_the_latest_loop_left_out_a_table(runs, story):
    items = of_job(runs, story).filter(step=story.step)
    assert set(items["item"]) - set(items.filter(ago=story.days_ago)["item"]) == {story.item}


@told("empty_load")
def test_a_load_succeeded_with_no_rows(runs, story):
    empty = of_step(runs, story).filter(rows_written=0)
    assert empty.select("ago", "status").rows() == [(story.days_ago, "succeeded")]


@told("hidden_failure")
def test_a_job_succeeded_over_a_failed_step(runs, story):
    rows = of_job(runs, story).filter(pl.col("steps_failed") > 0, depth=0)
    assert rows.select("ago", "status", "failed_step").rows() == [
        (story.days_ago, "succeeded", story.step)
    ]


def test_nothing_else_went_wrong_in_the_last_two_weeks(runs):
    faults = runs.filter("is_fault", ago < 14).select("workspace", "job", "step")
    failing = {(story.workspace, story.job, story.step) for story in demo.STORIES if story.error}
    assert set(faults.rows()) == failing
    assert not (runs["provisional"] | runs["no_final_record"]).any()


@pytest.mark.parametrize("seed", range(3))
def test_no_run_crosses_the_hour_at_which_a_history_could_end(seed):
    jobs = [job for system in systems().values() for job in system.JOBS]
    for run in simulate(jobs, seed, datetime(2026, 8, 31, 23, tzinfo=UTC), 35):
        logged = run.ended_at + timedelta(seconds=30)
        assert logged.hour == run.started_at.hour, run.job.name
