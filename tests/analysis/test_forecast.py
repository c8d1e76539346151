"""When runs will end, and the findings and alerts that follow."""

import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import dilog
from benchmarks.forecast_cases import KINDS, caught
from dilog.alerts import Alerts
from dilog.settings import Settings
from tests.service.server import answer, client_of
from tests.support import cli, cli_json, history_of

DAY = datetime(2026, 3, 11, tzinfo=UTC)
BY_SIX = {"job": "nightly", "deadline": "06:00"}


def at(hours, day=0):
    return DAY + timedelta(days=day, hours=hours)


def run(day, start, minutes, job="nightly", **more):
    begins = at(start, day)
    end = {"status": "succeeded", "ended_at": begins + timedelta(minutes=minutes)}
    return {"run_id": f"{job}{day}", "name": job, "started_at": begins, **end, **more}


def nights(minutes=lambda day: 180 + day % 5, days=30, **more):
    return [run(day, 2, minutes(day), **more) for day in range(-days, 0)]


def in_steps(day, minutes):
    rows, start = [run(day, 2, sum(minutes))], 2
    for number, length in enumerate(minutes):
        rows.append(run(day, start, length, f"step {number}", parent_run_id=f"nightly{day}"))
        start += length / 60
    return rows


def stepped(today, spread):
    dice, rows = random.Random(1), in_steps(0, today)
    for day in range(-30, 0):
        size = dice.lognormvariate(0, spread)
        rows += in_steps(day, [30 * size * dice.lognormvariate(0, 0.02) for _ in range(5)])
    return rows


def seen(rows, time, *expect, **settings):
    return history_of(rows, Settings({"expect": list(expect), **settings})).at(time)


def only(history, job="nightly"):
    (row,) = history.forecast().filter(job=job).to_dicts()
    return row


def minutes_off(row, end):
    return abs((row["expected_end"] - end).total_seconds()) / 60


def test_a_late_start_is_at_risk_before_its_deadline(tmp_path):
    lines = [f"{r['run_id']},nightly,succeeded,{r['started_at']},{r['ended_at']}" for r in nights()]
    log, settings = tmp_path / "runs.csv", tmp_path / "dilog.toml"
    header, last = "run_id,job,status,started_at,ended_at", f"x,nightly,running,{at(4.5)},"
    log.write_text("\n".join([header, *lines, last]))
    settings.write_text('[[expect]]\njob = "nightly"\ndeadline = "06:00"')
    options = (log, "--settings", settings, "--now", "2026-03-11T05:50")
    checked = cli("check", *options)
    assert checked.exit_code == 1
    assert "expected about 07:32, will miss 06:00" in " ".join(checked.stdout.split())
    (row,) = cli_json("forecast", *options)
    assert (row["run_id"], row["at_risk"]) == ("x", True)
    assert row["earliest_end"] < row["expected_end"] < row["latest_end"]
    assert "## Deadlines at risk" in dilog.scan(log).at(at(5.8)).report("markdown")


def test_the_api_forecasts_by_the_clock(tmp_path):
    start = datetime.now(UTC) - timedelta(minutes=5)
    (tmp_path / "runs.csv").write_text(f"run_id,job,status,started_at\nx,new,running,{start}")
    cli("load", "runs.csv")
    (row,) = answer(client_of().get("/forecast?job=new"))["results"]
    assert (row["state"], row["basis"]) == ("running", "no earlier success to go by")


@pytest.mark.parametrize("kind", ["stalls, no rows", "three lanes"])
def test_finished_steps_beat_the_mean_of_the_last_ten(kind):
    history, truths = caught(KINDS[kind], 25)
    rows = truths.join(history.forecast(), on="job")
    ours, theirs = ((rows[n] - rows["end"]).abs().median() for n in ("expected_end", "last_ten"))
    assert rows.height == 25
    assert ours < theirs / 6


@pytest.mark.parametrize("spread", [0, 0.2])
@pytest.mark.parametrize("today", [[30, 120, 30, 30, 30], [60] * 5])
def test_one_stalled_step_is_no_big_day(today, spread):
    row = only(seen(stepped(today, spread), at(5.1)))
    assert minutes_off(row, at(2 + sum(today) / 60)) < 12


def test_a_step_that_hangs_still_has_the_others_after_it():
    row = only(seen(stepped([30, 600, 30, 30, 30], 0.2), at(6)))
    assert row["earliest_end"] > at(7.3)
    assert "slower than expected" in row["basis"]


@pytest.mark.parametrize("without_outcome", ["nightly0", "nightly"])
def test_a_run_that_is_only_the_sum_of_its_steps_so_far_is_running(without_outcome):
    rows = [
        {"run_id": row["run_id"], "name": "nightly"}
        if row["run_id"].startswith(without_outcome)
        else row
        for row in stepped([60] * 2, 0.2)
    ]
    row = only(seen([{"steps_decide": True} | row for row in rows], at(4.2), BY_SIX))
    assert (row["run_id"], row["at_risk"]) == ("nightly0", True)
    assert minutes_off(row, at(7)) < 12


def test_no_end_is_in_the_past_or_taken_from_the_future():
    short, long = (seen([*nights(), run(0, 2, length)], at(7)) for length in (301, 500))
    assert short.forecast().equals(long.forecast())
    assert at(7) < only(short)["earliest_end"] < only(short)["latest_end"]


def test_an_overdue_run_is_taken_to_start_now():
    history = seen([*nights(), run(0, 3.9, 30, "a log that shows starts")], at(4), BY_SIX)
    row = only(history)
    assert (row["state"], row["run_id"], row["deadline"]) == ("overdue", None, at(6))
    assert minutes_off(row, at(7)) < 4
    (finding,) = history.check().to_dicts()
    assert finding["kind"] == "overdue"
    assert "will miss 06:00" in finding["also"][0]


def test_a_failed_run_is_at_risk_once_a_rerun_would_end_too_late():
    rows = [*nights(), run(0, 2, 10, status="failed")]
    asked = history_of(rows, Settings({"expect": [BY_SIX]}))
    early, late = (
        asked.at(at(hour)).forecast().select("state", "at_risk", "deadline") for hour in (2.5, 4)
    )
    assert early.rows() == [("due", False, at(6, 1))]
    assert late.rows() == [("not rerun", True, at(6))]


def test_the_range_holds_for_lanes_in_any_order_that_log_only_ends():
    history, truths = caught(KINDS["three lanes in any order, only ends"], 40)
    rows = truths.join(history.forecast(), on="job")
    assert rows.select(pl.col("end").is_between("earliest_end", "latest_end").mean()).item() > 0.8


def test_few_runs_give_a_wide_range_and_none_give_no_end():
    few = only(seen([*nights(days=2), run(0, 2, 180)], at(2.1)))
    assert few["basis"] == "only 2 earlier runs"
    assert few["latest_end"] - few["earliest_end"] > timedelta(hours=1)
    first = only(seen([run(0, 2, 180)], at(2.1), BY_SIX))
    assert (first["expected_end"], first["at_risk"]) == (None, False)


@pytest.mark.parametrize("time", [1, 2.1])
@pytest.mark.parametrize(
    "minutes",
    [
        lambda day: 200 if day > -5 else 100,
        lambda day: 200 if day % 7 == 0 else 100,
        lambda day: 200 if at(0, day).day == 11 else 100,
    ],
    ids=["shift", "weekday", "day of month"],
)
def test_a_new_level_and_the_calendar_count(minutes, time):
    rows = [*nights(lambda day: minutes(day) + day % 3, 100), run(0, 2, 200)]
    assert minutes_off(only(seen(rows, at(time))), at(2 + 201 / 60)) < 10


def test_a_deadline_follows_the_local_clock():
    rows = [run(day, 0, 250) for day in range(-10, 19)]  # Berlin's clocks change on day 18
    promise = BY_SIX | {"timezone": "Europe/Berlin"}
    before, after = (only(seen(rows, at(1, day), promise)) for day in (17, 18))
    assert (before["deadline"], before["at_risk"]) == (at(5, 17), False)
    assert (after["deadline"], after["at_risk"]) == (at(4, 18), True)


@pytest.mark.parametrize(
    ("deadline", "ending", "times", "titles"),
    [
        ("06:00", {}, (6.1, 7.6), ["Critical, deadline", "Recovered, deadline"]),
        ("4h", {}, (7.6,), ["Warning, deadline"]),
        ("06:00", {"ended_at": at(5.9)}, (5.95,), ["Recovered, at risk"]),
        ("06:00", {"ended_at": at(5.9), "status": "failed"}, (5.95,), ["Critical, failing"]),
    ],
)
def test_an_alert_of_risk_recovers_only_with_the_job(hook, deadline, ending, times, titles):
    rows = [*nights(), run(0, 4.5, 180) | ending]
    alerts = Alerts(Settings({"alerts": {"urls": [hook.url]}}))
    for time in (5.8, *times):
        alerts.send(seen(rows, at(time), BY_SIX | {"deadline": deadline}))
    told = [message["title"] for message in hook.received]
    assert told == [f"dilog: {title}: nightly" for title in ("Warning, at risk", *titles)]


def test_a_longest_duration_is_a_deadline():
    rows, promise = stepped([60] * 5, 0.2), {"job": "nightly", "max_duration": "4h"}
    found = [seen(rows, at(t), promise).check().row(0, named=True) for t in (4.1, 6.1)]
    assert [row["kind"] for row in found] == ["at risk", "too long"]
    assert found[0]["finding_id"] == found[1]["finding_id"]
    assert "will miss 06:00, its limit of 4h 00m" in found[0]["sentence"]


def chain(does_wait):
    dice, rows = random.Random(2), []
    for day in range(-30, 1):
        size = dice.uniform(0.5, 1.5) if day else 1.45
        start = 1 if day else 3
        rows.append(run(day, start, 60 * size, "copy", rows_written=round(1000 * size)))
        rows.append(run(day, start + size + 0.01 if does_wait else 5, 100 * size))
    return rows


def test_a_run_waits_for_upstream_only_if_it_has_before():
    needs = {"job": "nightly", "needs": ["copy"]}
    waiting = seen(chain(does_wait=True), at(3.2), needs)
    assert only(waiting)["waits_for"] == "copy"
    assert only(waiting)["expected_start"] > at(3.5)
    assert waiting.filter(job="nightly", since="1h").forecast().to_dicts() == [only(waiting)]
    assert only(seen(chain(does_wait=False), at(3.2), needs))["waits_for"] is None


def test_the_volume_upstream_tells_the_size_of_the_next_run():
    row = only(seen(chain(does_wait=False), at(4.6), {"job": "nightly", "needs": ["copy"]}))
    assert minutes_off(row, at(5 + 145 / 60)) < 3


def test_only_steady_growth_is_carried_forward():
    growing = seen(nights(lambda day: 210 + day + day % 3), at(1), BY_SIX)
    assert abs(only(growing)["outgrows_at"] - at(2, 29)) < timedelta(days=1)
    assert "at this growth it passes its deadline around" in growing.check()["sentence"][0]
    dice = random.Random(3)
    for minutes in (lambda day: 210 if day > -15 else 170, lambda day: dice.gauss(200, 10)):
        rows = seen(nights(minutes), at(1), BY_SIX).forecast()
        assert rows.select(pl.col("outgrows_at").count()).item() == 0
