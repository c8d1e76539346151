"""A job that stops is trouble until a person retires it, or it is long gone."""

from datetime import UTC, datetime

import pytest

from tests.schedules import DAY, HOUR, NOW, failed, run, runs, standing, starts, step, told, watched
from tests.support import ROOT, cli, cli_json

CASES = ROOT / "tests" / "cases"


def stopped(days, job="job", **facts):
    return runs(job, starts(end=NOW - days * DAY), **facts)


@pytest.mark.parametrize(
    ("file", "misses"),
    [
        ("stops_9d.csv", {"orders": 9}),
        ("schedules.csv.gz", {"stopped_9d": 10, "weekly_stopped": 2}),
    ],
)
def test_the_commands_count_the_misses_of_a_job_that_stopped(file, misses):
    asked = (CASES / file, "--now", "latest")
    check, report = cli("check", *asked), cli("report", *asked).stdout
    jobs = {job["job"]: job for job in cli_json("timeliness", *asked)}
    assert check.exit_code == 1
    for job, count in misses.items():
        assert (jobs[job]["verdict"], jobs[job]["missed_runs"]) == ("overdue", count)
        for text in (check.stdout, report):
            assert any(job in line and f"missed {count} runs" in line for line in text.split("\n"))


@pytest.mark.parametrize("days", [9, 30, 44])
def test_it_is_one_episode_with_every_miss_counted(days):
    history = watched(stopped(days))
    first_miss = starts(end=NOW - (days - 1) * DAY)[-1]
    assert history.check().select("kind", "severity", "episode", "offers").rows() == [
        ("overdue", "critical", first_miss, "retire")
    ]
    assert standing(history)["missed_runs"] == standing(history)["missed_in_a_row"] == days


def test_it_stays_a_finding_when_its_source_falls_silent_later():
    rows = stopped(9) + runs("a", starts()) + runs("b", starts())
    history = watched(rows, NOW + 20 * DAY, alive=False)
    assert told(history) == [("no data", None), ("overdue", "job")]
    assert standing(history)["missed_in_a_row"] == 8


def test_a_job_that_failed_and_was_then_disabled_is_still_failing():
    *good, last = stopped(12)
    assert told(watched([*good, failed(last)])) == [("failing", "job")]


def test_jobs_that_are_long_gone_are_one_quiet_line_and_are_retired_together():
    *earlier, before, last = stopped(50, "a")
    history = watched([*earlier, failed(before), last, *stopped(400, "b")])
    (line,) = history.check().to_dicts()
    assert (line["kind"], line["severity"], line["jobs"]) == ("stopped", "info", ["a", "b"])
    history.retire(line["finding_id"])
    assert told(history) == []
    assert standing(history, "b")["verdict"] == "retired"


def test_a_job_that_ended_on_a_failure_is_a_warning_until_it_is_retired():
    *good, last = stopped(200)
    history = watched([*good, failed(last)])
    assert history.check().select("kind", "severity", "offers").row(0) == (
        *("failing", "warning", "retire"),
    )
    history.retire("job")
    assert told(history) == []


@pytest.mark.parametrize("promise", [{"deadline": "06:00"}, {"max_duration": "3h"}])
def test_a_job_with_a_promise_is_never_long_gone(promise):
    history = watched(stopped(70), expect=[{"job": "job", **promise}])
    assert told(history) == [("overdue", "job")]
    assert history.sla().select("breaches", "turns", "verdict").row(0) == (70, 100, "missed")


def test_a_rare_job_is_long_gone_only_after_five_turns():
    def monthly(days):
        times = starts(days=200, end=NOW - days * DAY, on=lambda day: day.day == 1)
        return watched(runs("job", times))

    assert standing(monthly(100))["missed_in_a_row"] == 3
    assert told(monthly(200)) == [("stopped", None)]


def test_a_declared_schedule_is_never_long_gone():
    found = watched(stopped(300), expect=[{"job": "job", "cron": "0 2 * * *"}]).check()
    assert "missed at least" in found["sentence"].item()
    assert found["episode"].item() < NOW - 299 * DAY


def test_retiring_a_job_keeps_its_record_and_takes_its_called_jobs_along():
    masters = stopped(9, "master", target="dw.sales")
    history = watched(masters + [step(each, "child", is_job=True) for each in masters])
    history.retire("master")
    job = standing(history, "master")
    assert (job["verdict"], job["expected_runs"], job["missed_runs"]) == ("retired", 41, 0)
    assert (told(history), history.freshness()["verdict"].item()) == ([], "retired")


def test_a_retired_job_that_runs_again_is_watched_again():
    watched(stopped(9)).retire("job")
    later = NOW + 9 * DAY
    rows = stopped(9) + runs("job", starts(days=5, end=later - 3 * DAY))
    assert told(watched(rows, later)) == [("overdue", "job")]


def test_a_silent_source_can_be_retired():
    history = watched(stopped(9, "a", workspace="old") + stopped(9, "b", workspace="old"))
    history.retire(history.check().filter(kind="no data")["finding_id"].item())
    assert told(history) == []


def test_retire_after_retires_jobs_and_nothing_else_does():
    assert told(watched(stopped(15), check={"retire_after": "7d"})) == []
    history = watched(stopped(60), check={"retire_after": "90d"})
    assert (told(history), standing(history)["missed_runs"]) == ([("overdue", "job")], 60)


def test_ad_hoc_and_debug_jobs_age_out():
    afternoon = datetime(2026, 7, 1, 13, tzinfo=UTC)
    tries = [afternoon + day * DAY + n * n * HOUR / 50 for day in range(3) for n in range(12)]
    rows = runs("experiment", tries) + stopped(9, "debugged", is_debug=True)
    assert told(watched([*rows, failed(run("once", afternoon))])) == []


def test_an_acknowledged_late_start_returns_as_overdue():
    *earlier, last = starts()
    rows = runs("job", [*earlier, last + 2 * HOUR])
    history = watched(rows)
    history.ack(history.check().filter(kind="late")["finding_id"].item(), "30d")
    assert told(history) == []
    assert told(watched(rows, NOW + DAY)) == [("overdue", "job")]


def test_an_acknowledgement_holds_while_the_job_stays_away_and_when_it_is_back():
    history = watched(stopped(3))
    history.ack(history.check()["finding_id"].item(), "30d")
    assert told(watched(stopped(3), NOW + 10 * DAY)) == []
    assert told(watched([*stopped(3), run("job", starts()[-1] + DAY)], NOW + DAY)) == []
