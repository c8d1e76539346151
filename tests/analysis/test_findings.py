"""What `check` finds, how it ranks it, and that one trouble is one finding."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from benchmarks import estate
from dilog import DilogError, demo
from tests.schedules import DAY, HOUR, MINUTE, NOW, failed, run, runs, starts, step, told, watched
from tests.support import history_of

LAST = starts()[-1]
KIND_OF_STORY = {
    "slower": "slower",
    "more_data": "more data",
    "flaky": "retries",
    "still_failing": "failing",
    "outage": "burst",
    "missed": "missed",
    "missing_item": "missing items",
    "empty_load": "empty load",
    "hidden_failure": "hidden failure",
    "backlog": "at risk",
}


def failing(job, times=1, clock="02:00", **facts):
    rows = runs(job, starts(clock), **facts)
    return [*rows[:-times], *map(failed, rows[-times:])]


def test_the_demo_yields_its_stories_and_nothing_else():
    found = demo.history(end=NOW).check()
    stories = {(KIND_OF_STORY[story.kind], story.job) for story in demo.STORIES}
    each = [{(kind, job) for job in jobs} for kind, jobs in found.select("kind", "jobs").rows()]
    assert stories <= set().union(*each)
    assert all(finding & stories for finding in each)
    assert found["sentence"][0].endswith('"BIN_LOCATION": invalid identifier.')


def test_a_healthy_estate_is_quiet_just_after_a_change_of_clocks():
    seed, end = 1, datetime(2026, 3, 30, 8, 17, tzinfo=UTC)
    jobs = estate.jobs(seed, end)
    found = estate.history(jobs, seed, end).check()
    assert len(jobs) == 200
    assert not set(found["kind"]) & set(estate.LATENESS)
    assert found.height <= 2


def test_what_is_planted_in_the_estate_is_found():
    jobs = estate.jobs(7, NOW, scale=0.4)
    planted = estate.with_troubles(jobs, NOW)
    found = estate.history(jobs, 7, NOW).check().explode("jobs")
    assert len(planted) > 10
    assert planted.items() <= set(found.select("jobs", "kind").rows())


def test_a_failing_job_is_critical_and_keeps_its_id():
    first, later = (watched(failing("job", 3), now).check() for now in (NOW - 2 * DAY, NOW))
    assert first["finding_id"].to_list() == later["finding_id"].to_list()
    assert later.select("severity", "sentence").row(0) == (
        "critical",
        "job has failed 3 times in a row since Mon 13 Jul 02:05 UTC: "
        "ORA-00942: table or view does not exist.",
    )


def test_a_recovered_failure_and_an_abandoned_job_are_no_findings():
    rows = [*failing("job"), run("job", LAST + HOUR), failed(run("experiment", NOW - 20 * DAY))]
    assert told(watched(rows)) == []


def test_a_monthly_job_fails_until_it_runs_again():
    rows = runs("job", starts(days=130, on=lambda day: day.day == 1))
    assert told(watched([*rows[:-1], failed(rows[-1])])) == [("failing", "job")]


@pytest.mark.parametrize(
    ("status", "kind"), [("failed", "failing"), ("succeeded", "hidden failure")]
)
def test_a_master_and_its_failed_child_are_one_finding(status, kind):
    master = run("master", LAST, status=status)
    child = step(master, "child", is_job=True, status="failed")
    history = watched([master, child, failed(step(child, "copy"))])
    assert told(history) == told(history.filter(job="child")) == [(kind, "master")]


def test_what_a_failure_holds_up_is_told_with_it():
    expect = [
        {"job": "a", "deadline": "04:00"},
        {"job": "b", "needs": ["a"]},
        {"table": "dw.a", "max_age": "26h"},
    ]
    found = watched(failing("a", target="dw.a") + runs("b", starts("03:00")), expect=expect).check()
    assert found.select("kind", "job").rows() == [("failing", "a")]
    assert found["also"].list.len().to_list() == [3]


def test_a_burst_is_one_finding_until_its_jobs_have_recovered():
    rows = [row for n in range(6) for row in failing(f"job {n}", clock=f"02:0{n}")]
    history = watched(rows)
    assert history.check().select("kind", "severity").rows() == [("burst", "critical")]
    assert told(history.filter(job="job 2")) == [("burst", None)]
    assert told(history.filter(job="pulse")) == []
    after = watched(rows + [run(f"job {n}", LAST + HOUR) for n in range(6)]).check()
    assert after.select("finding_id", "severity", "is_over").rows() == [
        (history.check()["finding_id"][0], "info", True)
    ]


def test_a_night_that_many_jobs_missed_is_one_finding():
    rows = [row for n in range(8) for row in runs(f"job {n}", starts(f"02:0{n}")[:-1])]
    found = watched(rows).check()
    assert found["sentence"][0].startswith("8 jobs in prod are overdue")
    assert found.height == 1


def test_a_run_that_hangs_and_blocks_the_next_is_one_finding():
    times = [NOW - 150 * MINUTE - n * HOUR for n in range(300)]
    rows = [*runs("job", times[1:]), run("job", times[0], status="running", ended_at=None)]
    assert watched(rows).check().select("kind", "severity").rows() == [("running long", "critical")]


def test_kinds_and_environments_can_be_left_out():
    rows = failing("a") + failing("b", workspace="dev", clock="09:00") + runs("c", starts()[:-1])
    names = {"prod": {"environment": "live"}}
    check = {"ignore": ["overdue"], "environments": ["live"]}
    assert told(watched(rows, check=check, workspaces=names)) == [("failing", "a")]


def test_jobs_outside_the_watched_environments_do_not_count_as_checked():
    rows = runs("a", starts()) + failing("b", workspace="test")
    names = {"prod": {"environment": "live"}}
    right, mistyped = (
        watched(rows, alive=False, check={"environments": [name]}, workspaces=names).verdict()
        for name in ("live", "lvie")
    )
    assert (right.state, right.jobs) == ("fine", 1)
    assert (mistyped.state, mistyped.jobs) == ("cannot tell", 0)


@pytest.mark.parametrize(
    ("words", "severities"),
    [
        (["Cancelled"], ["info"]),
        (["Cancelled"] * 2, ["warning"]),
        (["KILLED"], ["warning"]),
        (["Aborted", "ok"], []),
    ],
)
def test_a_regular_job_whose_runs_are_cut_short_is_a_finding(words, severities):
    rows = runs("job", starts())
    for row, word in zip(rows[-len(words) :], words, strict=True):
        row.update(source_status=word, status="succeeded" if word == "ok" else "cancelled")
    found = watched([*rows, run("by hand", LAST, status="cancelled")]).check()
    assert found.select("kind", "severity").rows() == [("cancelled", each) for each in severities]


def test_a_cancelled_run_after_a_failure_is_told_with_it():
    rows = [*failing("job"), run("job", LAST + HOUR, status="cancelled")]
    assert told(watched(rows)) == [("failing", "job")]


@pytest.mark.parametrize(
    ("nights", "failing_items"),
    [
        ([("orders", "F"), ("payroll", "S")], ["orders"]),
        ([("t1", "S"), ("t2", "S"), ("t1", "F"), ("t2", "S")], ["t1"]),
        ([("orders", "F"), ("payroll", "S"), ("orders", "S")], []),
        ([("orders", "S"), (None, "F"), ("payroll", "S")], []),
        ([("out_1.csv", "S"), ("out_2.csv", "F"), ("out_3.csv", "S")], []),
        ([("orders", "S"), ("orders", "F")], [None]),
    ],
)
def test_the_success_of_one_target_does_not_resolve_another(nights, failing_items):
    rows = [
        run("job", LAST + n * HOUR, system="table", target=t) for n, (t, _) in enumerate(nights)
    ]
    rows = [failed(row) if how == "F" else row for row, (_, how) in zip(rows, nights, strict=True)]
    assert watched(rows).check()["item"].to_list() == failing_items


def per_table(*names):
    times = (starts(f"02:{n}0") for n in range(len(names)))
    return [runs("job", at, system="table", item=n) for n, at in zip(names, times, strict=True)]


def test_a_failure_before_any_table_ends_with_the_next_success():
    crash = failed(run("job", LAST - 9 * DAY - HOUR, system="table"))
    first, second = per_table("a", "b")
    assert told(watched([*first, *second, crash])) == []


def test_a_table_that_its_job_goes_on_without_is_a_finding_until_it_is_retired():
    first, second, third = per_table("a", "b", "c")
    assert told(watched([*first, *second[:-1], *third[:-1]], LAST + 8 * MINUTE)) == []
    history = watched([*first, *second[:-8], *third])
    found = history.check()
    assert found.select("kind", "severity", "item").rows() == [("stale table", "warning", "b")]
    history.retire(found["finding_id"][0])
    assert told(history) == []


def test_a_success_with_a_date_far_ahead_ends_no_failure():
    now = datetime.now(UTC)
    rows = [failed(run("job", now - HOUR)), run("job", now + 400 * DAY)]
    assert told(history_of(rows)) == [("failing", "job")]


def test_a_job_that_is_held_back_night_after_night_is_a_finding():
    rows = runs("job", starts())
    held = [row | {"status": "skipped", "source_status": "upstream_failed"} for row in rows[-3:]]
    assert told(watched([*rows[:-3], *held])) == [("cancelled", "job")]


def test_dates_in_the_filters_hide_no_finding():
    assert told(watched(failing("job")).filter(since="1h")) == [("failing", "job")]


def test_an_acknowledged_finding_comes_back_after_its_date():
    history = watched(failing("job"))
    history.ack(history.check()["finding_id"][0][:5], "2026-07-15", "vendor is on it")
    assert told(history) == []
    assert history.check(set_aside=True)["note"].to_list() == ["vendor is on it"]
    assert told(watched(failing("job"), NOW + 13 * HOUR)) == [("failing", "job")]
    with pytest.raises(DilogError, match="has passed"):
        history.ack(history.acks()["finding_id"][0], "2026-07-01")


def test_a_job_that_used_to_load_nothing_has_more_data_without_a_percentage():
    times = starts(days=90)
    volumes = [0] * 50 + [1000 + 370 * (n * 7 % 5) for n in range(len(times) - 50)]
    rows = [
        run("job", start, 1 + volume / 200, rows_read=volume)
        for start, volume in zip(times, volumes, strict=True)
    ]
    (sentence,) = watched(rows).check()["sentence"]
    assert sentence.startswith("job: more data since")


def test_a_note_that_is_not_text_is_kept_as_far_as_it_is():
    history = watched([failed(run("job", LAST))])
    history.ack(history.check()["finding_id"][0], "1d", "caf\udce9")
    assert history.acks()["note"].to_list() == ["caf?"]


@pytest.mark.parametrize(
    "damage", [{"until": "9999-12-31T23:59-12:00"}, {"at": "soon"}, {"note": "\udce9"}]
)
def test_a_damaged_acknowledgement_is_an_error(damage):
    ack = {"until": "2030-01-01T00:00Z", "at": "2026-01-01T00:00Z", "note": "", "sentence": ""}
    Path(".dilog").mkdir()
    Path(".dilog/acks.json").write_text(json.dumps({"version": 1, "entries": {"a": ack | damage}}))
    with pytest.raises(DilogError, match=r"acks\.json is damaged"):
        watched([]).acks()
