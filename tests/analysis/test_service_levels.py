import pytest

from dilog import DilogError
from dilog.settings import Settings
from tests.schedules import DAY, HOUR, MINUTE, NOW, failed, run, runs, starts, watched
from tests.support import ROOT, cli, cli_json

CASES = ROOT / "tests" / "cases"
NIGHTS = starts("02:00", days=29)
BY_FOUR = {"job": "job", "deadline": "04:00"}


def nights(odd, **facts):
    """30 runs of an hour at 02:00, but for the given nights."""
    return [
        row
        for n, start in enumerate(NIGHTS)
        for row in (odd[n](start) if n in odd else [run("job", start, 60, **facts)])
    ]


def level(history):
    return history.sla().select("turns", "breaches", "attainment", "verdict").row(0)


def causes(history):
    return history.breaches().reverse().select("cause", "why").rows()


def test_each_missed_deadline_has_its_cause_and_a_mended_failure_is_none():
    odd = {
        2: lambda t: [],
        10: lambda t: [failed(run("job", t))],
        12: lambda t: [failed(run("job", t)), run("job", t + 20 * MINUTE, 60)],
        15: lambda t: [run("job", t, 150)],
        20: lambda t: [run("job", t + 90 * MINUTE, 60)],
        25: lambda t: [],
    }
    history = watched(nights(odd), expect=[BY_FOUR | {"target": "80%"}])
    assert level(history) == (30, 5, pytest.approx(25 / 30), "met")
    assert history.sla()["target"].item() == "by 04:00 UTC, 80% of the time"
    assert causes(history) == [
        ("did not run", None),
        ("failed", "ORA-00942: table or view does not exist"),
        ("ran slow", "Took 2h 30m, against a usual 1h 00m"),
        ("started late", "1h 30m later than usual"),
        ("did not run", None),
    ]
    assert history.timeliness().filter(job="job")["missed_deadlines"].item() == 5
    week = history.filter(since="7d")
    assert level(week) == (7, 1, pytest.approx(6 / 7), "met")
    assert week.deliveries().select("due", "on_time").row(0) == (7, 6)


def test_what_is_not_yet_due_or_not_in_the_logs_is_unknown():
    expect = [BY_FOUR, {"job": "misspelt", "max_duration": "1h"}]
    history = watched(nights({}), NIGHTS[-1] + 90 * MINUTE, expect=expect)
    assert history.sla().select("job", "turns", "attainment", "verdict").rows() == [
        ("misspelt", 0, None, "unknown"),
        ("job", 29, 1.0, "met"),
    ]
    assert level(history.filter(job="job", until=NIGHTS[0] - DAY)) == (0, 0, None, "unknown")
    stopped = watched(nights({}), NOW + 20 * DAY, alive=False, expect=[BY_FOUR])
    assert level(stopped)[1] == 0
    assert level(watched(nights({}), expect=[{"job": "job", "min_rows": 5}]))[2:] == (
        None,
        "unknown",
    )


def test_a_night_that_breaks_two_promises_is_one_broken_turn():
    expect = [BY_FOUR | {"max_duration": "90m", "cron": "0 2 * * *"}]
    odd = {5: lambda t: [run("job", t, 150)], 6: lambda t: [run("job", t, 100)]}
    history = watched(nights(odd), expect=expect)
    assert level(history) == (30, 2, pytest.approx(28 / 30), "missed")
    assert history.breaches()["breach"].sort().to_list() == ["deadline", "too long", "too long"]


@pytest.mark.parametrize(
    ("promise", "expected"),
    [
        ({"cron": "0 2 * * *"}, ["failed", "did not run", "started late"]),
        ({"max_duration": "90m"}, ["failed", "did not run", "ran slow"]),
        ({"min_rows": 10}, ["failed", "did not run", "wrote too little"]),
    ],
    ids=str,
)
def test_without_a_deadline_each_turn_needs_a_success(promise, expected):
    odd = {
        10: lambda t: [failed(run("job", t)), failed(run("job", t + HOUR))],
        12: lambda t: [failed(run("job", t)), run("job", t + HOUR, 60, rows_written=50)],
        15: lambda t: [],
        20: lambda t: [run("job", t + 20 * MINUTE, 100, rows_written=0)],
    }
    history = watched(nights(odd, rows_written=50), expect=[{"job": "job", **promise}])
    assert level(history)[:2] == (30, 3)
    assert [cause for cause, _ in causes(history)] == expected


def test_a_job_without_a_schedule_that_always_overruns_never_keeps_its_deadline():
    rows = runs("job", NIGHTS[-4:], minutes=150)
    assert level(watched(rows, expect=[BY_FOUR | {"irregular": True}]))[:3] == (4, 4, 0)


def test_a_start_that_moves_past_the_deadline_goes_on_missing_it():
    odd = dict.fromkeys(range(15, 30), lambda t: [run("job", t + 150 * MINUTE, 60)])
    history = watched(nights(odd), expect=[BY_FOUR])
    assert level(history)[:2] == (30, 15)
    assert {cause for cause, _ in causes(history)} == {"started late"}
    assert "deadline" in history.check()["kind"]


def test_a_late_start_is_blamed_on_the_job_that_it_waited_for():
    feed = [run("feed", t - HOUR, 150 if t == NIGHTS[20] else 30) for t in NIGHTS]
    odd = dict.fromkeys((20, 24), lambda t: [run("job", t + 91 * MINUTE, 60)])
    history = watched([*feed, *nights(odd)], expect=[BY_FOUR | {"needs": "feed"}])
    assert causes(history) == [
        ("upstream late", "feed was still running"),
        ("started late", "1h 31m later than usual"),
    ]


def test_a_table_breaks_its_promise_on_each_day_that_it_is_too_old():
    odd = {10: lambda t: [failed(run("job", t, target="dw.sales"), "Disk full")]}
    odd |= dict.fromkeys((20, 21), lambda t: [])
    expect = [{"table": "dw.sales", "max_age": "26h", "target": 0.95}]
    history = watched(nights(odd, target="dw.sales"), expect=expect)
    assert level(history) == (30, 3, pytest.approx(0.9), "missed")
    assert causes(history) == [("failed", "Disk full"), *[("did not run", None)] * 2]


def test_a_period_may_reach_back_further_than_one_analysis():
    times = starts("02:00", days=249)
    rows = [run("job", t, 150 if n % 10 == 0 else 60) for n, t in enumerate(times)]
    history = watched(rows, expect=[BY_FOUR])
    assert level(history)[:2] == (100, 10)
    assert level(history.filter(since="2y"))[:2] == (250, 25)
    assert level(history.filter(since=times[0], until=times[30]))[:2] == (30, 3)


@pytest.mark.parametrize("target", [0, 101, "most", True], ids=str)
def test_a_target_is_a_share(target):
    with pytest.raises(DilogError, match=r"\[\[expect\]\] number 1, target"):
        Settings({"expect": [BY_FOUR | {"target": target}]})


def test_the_command_agrees_with_the_list_of_breaches(tmp_path):
    asked = (CASES / "chain.csv", "--now", "latest")
    assert "No promise matches" in cli("sla", *asked).stderr
    (tmp_path / "dilog.toml").write_text('[[expect]]\njob = "finance_mart"\ndeadline = "05:50"\n')
    (row,) = cli_json("sla", *asked)
    assert (row["job"], row["owner"]) == ("finance_mart", "cy")
    listed = [(r["job"], r["breach"]) for r in cli_json("timeliness", "--breaches", *asked)]
    missed = [("finance_mart", "deadline")] * row["breaches"]
    assert (sorted(listed), len(missed)) == ([("build_fact", "dependency"), *missed], 10)
