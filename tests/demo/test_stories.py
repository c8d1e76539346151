"""Each story shows in the run table or in its answer, whenever the history ends."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from dilog import demo
from dilog.demo.simulation import simulate
from dilog.demo.systems import systems

# Between two nightly jobs on a month's last day, and at midnight on a weekend.
ENDS = [datetime(2026, 3, 31, 2, tzinfo=UTC), datetime(2026, 1, 11, 0, tzinfo=UTC)]
ago = pl.col("ago")


@pytest.fixture(scope="module", params=ENDS, ids=str)
def end(request):
    return request.param


@pytest.fixture(scope="module")
def history(end):
    return demo.history(end=end).in_memory()


@pytest.fixture(scope="module")
def runs(end, history):
    return history.table.with_columns(ago=(end - pl.col("started_at")).dt.total_days()).collect()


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


def test_lineage_leads_from_data_factory_through_dbt_to_airflow_and_the_dashboards(history):
    around = history.lineage("fct_orders")
    jobs = around.filter(kind="job").select("direction", "system", "name").rows()
    assert ("upstream", "adf", "pl_load_orders") in jobs
    assert ("downstream", "openlineage", "billing") in jobs
    assert set(around.filter(kind="exposure")["name"]) == {"Sales dashboard", "CFO dashboard"}


@told("empty_load")
def test_the_empty_copy_leaves_two_models_and_one_dashboard_stale(history, story):
    stale = history.impact(story.job).filter("is_stale", pl.col("kind") != "job")
    assert stale["name"].to_list() == [
        story.item,
        "dw.marts.stg_supplier_prices",
        "dw.marts.fct_margins",
        "CFO dashboard",
    ]


@told("backlog")
def test_a_running_run_will_miss_its_deadline(history, end, story):
    [run] = history.forecast().filter("at_risk").to_dicts()
    assert (run["job"], run["state"]) == (story.job, "running")
    assert end + timedelta(hours=1) <= run["deadline"] < run["earliest_end"]


@told("backlog")
def test_the_backlog_is_under_way_at_every_hour(story):
    [job] = (job for job in systems()[story.system].JOBS if job.name == story.job)
    for hour in range(24):
        last = simulate([job], hour, ENDS[1] + timedelta(hours=hour), 2)[-1]
        assert [run.is_running for run in last.walk()] == [True, False, True]


def test_owners_come_from_the_logs_and_the_settings(history):
    owners = dict(history.lineage("fct_orders").select("name", "owner").rows())
    assert owners["pl_load_orders"] == "data-platform"
    assert owners["dw.marts.fct_orders"] == "analytics"
    assert owners["billing"] == "finance"


def test_the_outage_cost_one_job_its_service_level(history):
    assert history.sla().select("job", "verdict", "breaches", "last_cause").rows() == [
        ("pl_master_nightly", "missed", 1, "failed"),
        ("load-usage", "met", 1, "failed"),
        ("billing", "met", 0, None),
    ]


def test_the_slowdowns_waste_the_most_money(history):
    worst = history.filter(since="30d").costs().top_k(2, by="wasted_cost")
    assert set(worst["job"]) == {story.job for story in demo.STORIES if story.kind == "slower"}
    assert (worst["slowdown_cost"] > 0.8 * worst["wasted_cost"]).all()


def test_nothing_else_went_wrong_in_the_last_two_weeks(runs):
    faults = runs.filter("is_fault", ago < 14).select("workspace", "job", "step")
    failing = {(story.workspace, story.job, story.step) for story in demo.STORIES if story.error}
    assert set(faults.rows()) == failing
    assert not runs["no_final_record"].any()
    assert set(runs.filter("provisional")["job"]) <= {"billing"}


@pytest.mark.parametrize("seed", range(3))
def test_no_run_crosses_the_hour_at_which_a_history_could_end(seed):
    jobs = [job for system in systems().values() for job in system.JOBS]
    jobs = [job for job in jobs if not job.schedule.follows_the_end]
    for run in simulate(jobs, seed, datetime(2026, 8, 31, 23, tzinfo=UTC), 35):
        logged = run.ended_at + timedelta(seconds=30)
        assert logged.hour == run.started_at.hour, run.job.name
