"""Notifications, as a webhook receiver on loopback sees them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from apprise.plugins import pagerduty
from apprise.plugins.custom_json import NotifyJSON

from dilog import DilogError, Settings, scan
from dilog.alerts import Alerts
from tests.fronts import CASES
from tests.records import adf_pipeline, write
from tests.schedules import DAY, HOUR, NOW, failed, run, runs, starts, watched
from tests.support import cli

HEALTHY = runs("job", starts())
FAILING = [*HEALTHY[:-1], failed(HEALTHY[-1])]
FIXED = [*FAILING, run("job", NOW - HOUR)]


def news(hook, history, paths=("/s3cret",), **settings):
    """The titles that one check sends."""
    before = len(hook.received)
    urls, settings = [hook.url + path for path in paths], {"repeat": "never", **settings}
    hook.sent = Alerts(Settings({"alerts": {"urls": urls, **settings}})).send(history)
    return [message["title"].removeprefix("dilog: ") for message in hook.received[before:]]


def test_a_finding_is_told_once_and_its_recovery_once(hook):
    assert news(hook, watched(HEALTHY)) == []
    assert news(hook, watched(FAILING), dashboard="https://dilog.example/") == [
        "Critical, failing: job"
    ]
    assert "https://dilog.example/run?id=job+07150200&in=prod" in hook.received[0]["message"]
    assert news(hook, watched(FAILING)) == []
    assert news(hook, watched(FIXED)) == ["Recovered, failing: job"]
    assert news(hook, watched(FIXED)) == []
    assert news(hook, watched(FAILING)) == ["Critical, failing: job"]
    assert [message["type"] for message in hook.received] == ["failure", "success", "failure"]


def test_an_alert_carries_no_secret(hook, monkeypatch):
    monkeypatch.setenv("DILOG_ALERT_URLS", hook.url)
    Path("runs.csv").write_text(
        "run_id,job,status,started_at,error_message\n"
        "token=S3K,load pwd=S3K,failed,2026-03-01 02:00:00,sqlplus etl/S3K@dw exited 1\n"
    )
    cli("check", "runs.csv", "--now", "latest")
    assert "sqlplus etl/" in hook.received[0]["message"]
    assert "S3K" not in json.dumps(hook.received) + Path(".dilog/alerts.json").read_text()


def test_what_was_not_delivered_is_repeated_in_order_and_only_there(hook):
    both, hook.down = ("/a", "/s3cret"), {"/s3cret"}
    assert len(news(hook, watched(FAILING), both)) == 1
    assert hook.sent.problems == [
        "1 notification could not be delivered to target 2 of [alerts] urls."
    ]
    assert len(news(hook, watched(FIXED), both)) == 1
    assert "s3cret" not in Path(".dilog/alerts.json").read_text()
    hook.down = set()
    assert news(hook, watched(FIXED), both) == ["Critical, failing: job", "Recovered, failing: job"]
    assert [message["path"] for message in hook.received] == ["/a", "/a", "/s3cret", "/s3cret"]
    assert json.loads(Path(".dilog/alerts.json").read_text())["entries"] == {}


def test_a_failure_that_grows_into_a_burst_recovers_once(hook):
    def broken(count):
        jobs = [runs(f"job {n}", starts(f"02:0{n}")) for n in range(6)]
        return [
            row
            for n, rows in enumerate(jobs)
            for row in (*rows[:-1], failed(rows[-1]) if n < count else rows[-1])
        ]

    def fixed(count):
        return broken(6) + [run(f"job {n}", NOW - HOUR) for n in range(count)]

    assert news(hook, watched(broken(1))) == ["Critical, failing: job 0"]
    assert news(hook, watched(broken(5))) == ["Critical, burst"]
    assert news(hook, watched(broken(6))) == news(hook, watched(fixed(5))) == []
    assert news(hook, watched(fixed(6))) == ["Recovered, burst"]


def test_an_overdue_job_recovers_when_it_runs_and_may_be_overdue_again(hook):
    late = [*HEALTHY[:-1], run("job", NOW - HOUR)]
    assert news(hook, watched(HEALTHY[:-1])) == ["Critical, overdue: job"]
    assert news(hook, watched(late)) == ["Recovered, overdue: job"]
    assert news(hook, watched(late)) == []
    assert news(hook, watched(late, NOW + DAY)) == ["Critical, overdue: job"]


def test_logs_that_stop_are_no_recovery(hook):
    rows = HEALTHY[:-1] + runs("other", starts("09:00"))
    assert news(hook, watched(rows, alive=False)) == ["Critical, overdue: job"]
    assert news(hook, watched(rows, NOW + 5 * DAY, alive=False)) == ["Critical, no data"]


def test_an_older_miss_is_no_recovery_when_the_logs_stop(hook):
    rows = HEALTHY[:-4] + HEALTHY[-3:-1]
    assert news(hook, watched(rows, alive=False)) == ["Critical, overdue: job"]
    assert news(hook, watched(rows, NOW + 3 * DAY, alive=False)) == ["Critical, no data"]


def test_a_second_workspace_that_falls_silent_is_news(hook):
    rows = runs("old", starts(end=NOW - 20 * DAY), workspace="dev") + HEALTHY
    assert news(hook, watched(rows, alive=False)) == ["Critical, no data"]
    assert news(hook, watched(rows, NOW + 5 * DAY, alive=False)) == ["Critical, no data"]
    assert news(hook, watched(rows, NOW + 6 * DAY, alive=False)) == []


def test_a_job_that_was_given_up_has_not_recovered(hook):
    news(hook, watched(HEALTHY[:-1]))
    assert news(hook, watched(HEALTHY[:-1], NOW + 10 * DAY)) == []
    assert news(hook, watched(HEALTHY[:-1], NOW + 50 * DAY)) == ["No longer watched, overdue: job"]


def test_a_filter_or_another_source_is_no_recovery(hook):
    assert news(hook, watched(FAILING).filter(job="pulse")) == []
    assert len(news(hook, watched(FAILING))) == 1
    assert news(hook, watched(FAILING).filter(job="pulse")) == []
    assert news(hook, watched(runs("job", starts(), workspace="dev"), alive=False)) == []
    assert news(hook, watched(FAILING)) == []


def test_acknowledged_and_minor_findings_are_not_told(hook):
    history = watched(FAILING)
    history.ack(history.check()["finding_id"][0], "1h")
    assert news(hook, history) == []
    missed = watched(HEALTHY[:-2] + HEALTHY[-1:], NOW + 2 * HOUR)
    assert news(hook, missed, severity="critical") == []
    assert news(hook, missed) == ["Warning, missed: job"]
    assert news(hook, watched(HEALTHY)) == []


def test_a_flood_ends_in_one_digest(hook):
    rows = [
        failed(run(f"job {n}", NOW - (1 + 3 * n) * HOUR), f"{'x' * n} broke") for n in range(25)
    ]
    titles = news(hook, watched(rows))
    assert (len(titles), titles[-1]) == (21, "5 more changes")
    assert news(hook, watched(rows)) == []


def test_log_text_stays_text(hook):
    text = "<b>x</b> [y](http://z) @everyone <!channel> \x1b[31m"
    rows = [failed(run("<i>*job*", NOW - HOUR), text)]
    news(hook, watched(rows), ("/t", "/h?format=html", "/m?format=markdown"))
    plain, html, markdown = (message["message"] for message in hook.received)
    assert not any(piece in plain for piece in ("@everyone", "<!channel", "\x1b"))
    assert "&lt;b&gt;" in html
    assert "<b>" not in html
    assert r"\[y\]" in markdown
    assert hook.received[0]["title"] == "dilog: Critical, failing: i job"


def test_urls_come_from_the_environment_and_are_never_shown(hook, monkeypatch):
    Path("dilog.toml").write_text('[alerts]\nurls = ["${HOOK}/a", "nope://s3cret", "${UNSET}"]')
    monkeypatch.setenv("HOOK", hook.url)
    monkeypatch.setenv("DILOG_ALERT_URLS", hook.url + "/b")
    result = cli("check", "--test-alerts")
    assert [message["path"] for message in hook.received] == ["/a", "/b"]
    assert result.exit_code == 2
    assert "target 2 of [alerts] urls is not a URL" in result.stderr
    assert "UNSET, which is not set" in result.stderr
    assert "s3cret" not in result.output


def test_check_on_a_source_notifies_once(hook, monkeypatch):
    Path("runs.csv").write_text(
        "run_id,job,status,started_at\n1,load,failed,2026-07-15T02:00:00Z\n"
    )
    monkeypatch.setenv("DILOG_ALERT_URLS", hook.url)
    command = ("check", "runs.csv", "--now", "2026-07-15T12:00")
    assert (cli(*command, "--no-alerts").exit_code, hook.received) == (1, [])
    assert "Sent 1 notification." in cli(*command).stderr
    assert (cli(*command).exit_code, len(hook.received)) == (1, 1)


@pytest.mark.parametrize("content", ["{", '{"version": 1, "entries": {"a": {}}}', '{"version": 2}'])
def test_a_damaged_or_newer_record_is_an_error(hook, content):
    Path(".dilog").mkdir()
    Path(".dilog/alerts.json").write_text(content)
    with pytest.raises(DilogError, match=r"alerts\.json (is damaged|was written by a newer)"):
        news(hook, watched(FAILING))


@pytest.mark.parametrize(
    "damage",
    [{"about": []}, {"about": [[], [], []]}, {"covers": [[]]}, {"unsent": [1]}, {"unsent": [{}]}],
)
def test_damage_inside_an_entry_is_an_error(hook, damage):
    history, file = watched(FAILING[-1:]), Path(".dilog/alerts.json")
    news(hook, history)
    record = json.loads(file.read_text())
    (entry,) = record["entries"].values()
    entry |= damage
    file.write_text(json.dumps(record))
    with pytest.raises(DilogError, match=r"alerts\.json is damaged"):
        news(hook, history)


def test_a_closed_pipe_costs_no_alert_and_is_no_finding(hook, tmp_path):
    logs = write(tmp_path / "a.log", [adf_pipeline("a", 0, status="Failed")])
    command = [sys.executable, "-m", "dilog", "check", logs, "--now", "latest"]
    reader, writer = os.pipe()
    os.close(reader)
    settings = os.environ | {"DILOG_ALERT_URLS": hook.url}
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=settings, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr, len(hook.received)) == (141, "Sent 1 notification.\n", 1)


def nights(*errors):
    """A history in which the last nights failed with these errors; None is a success."""
    rows = [run("job", starts()[-1] + (n + 1) * DAY) for n in range(len(errors))]
    ends = [failed(row, error) if error else row for row, error in zip(rows, errors, strict=True)]
    return watched(HEALTHY + ends, NOW + len(errors) * DAY)


LOCKED, DENIED = "ORA-00060: deadlock detected", "ORA-01017: logon denied"


def test_a_new_cause_alerts_but_one_that_was_told_does_not(hook):
    assert news(hook, nights(LOCKED)) == ["Critical, failing: job"]
    assert news(hook, nights(LOCKED, LOCKED)) == []
    assert news(hook, nights(LOCKED, LOCKED, DENIED)) == ["Critical, failing: job"]
    assert "logon denied.\nIt is different." in hook.received[-1]["message"]
    assert news(hook, nights(LOCKED, LOCKED, DENIED, LOCKED)) == []


def test_trouble_that_is_back_alerts_though_no_check_saw_the_recovery(hook):
    news(hook, nights(LOCKED))
    assert news(hook, nights(LOCKED, None, LOCKED)) == ["Critical, failing: job"]


def test_a_second_miss_in_a_week_alerts(hook):
    rows = runs("job", starts(end=NOW + 3 * DAY))
    assert news(hook, watched(rows[:-5] + rows[-4:])) == ["Warning, missed: job"]
    assert news(hook, watched(rows[:-5] + rows[-4:], NOW + DAY)) == []
    twice = [*rows[:-5], *rows[-4:-2], rows[-1]]
    assert news(hook, watched(twice, NOW + 3 * DAY)) == ["Warning, missed: job"]


def test_acknowledged_findings_alert_once_when_they_return(hook):
    mild, worse = (scan(CASES / f"{name}.csv.gz").at("latest") for name in ("mild", "worse"))
    news(hook, mild)
    for key in mild.check()["finding_id"]:
        mild.ack(key, "30d")
    assert news(hook, mild) == []
    assert set(news(hook, worse)) == {
        "Critical, failing: fail_then_other",
        "Critical, overdue: late_then_dead",
        "Warning, empty load: low_then_empty",
        "Warning, slower: slow_then_slower",
    }
    assert news(hook, worse) == []


def test_what_cannot_be_judged_is_told_once(hook):
    rows = [*HEALTHY[:-1], HEALTHY[-1] | {"status": "unknown"}]
    assert news(hook, watched(rows)) == ["Cannot tell, unknown status"]
    assert news(hook, watched(rows)) == []
    assert news(hook, watched(HEALTHY)) == ["Recovered, unknown status"]


def test_an_upgrade_sends_nothing_twice_and_misses_nothing_worse(hook):
    shutil.copytree(CASES / "notes-0.1.0", ".dilog")
    mild, worse = (scan(CASES / f"{name}.csv.gz").at("latest") for name in ("mild", "worse"))
    assert news(hook, mild) == news(hook, mild) == []
    shutil.copytree(CASES / "notes-0.1.0", ".dilog", dirs_exist_ok=True)
    assert {"Critical, failing: fail_then_other", "Critical, overdue: late_then_dead"} <= set(
        news(hook, worse)
    )


@pytest.mark.parametrize("is_upgrade", [True, False])
def test_an_upgrade_does_not_alert_about_a_job_that_was_already_retired(hook, is_upgrade):
    if is_upgrade:  # all that 0.1.0 leaves when it has nothing to tell
        Path(".dilog").mkdir()
        Path(".dilog/alerts.lock").touch()
    history = scan(CASES / "stops_9d.csv").at("latest")
    assert len(news(hook, history)) == (0 if is_upgrade else 1)
    assert news(hook, history) == []


@pytest.fixture
def pager(hook, monkeypatch):
    """Gives the events that one check sends to PagerDuty's plug-in, aimed at the receiver."""
    address = f"http://127.0.0.1:{hook.server_port}/enqueue"
    for region in pagerduty.PAGERDUTY_API_LOOKUP:
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, region, address)
    monkeypatch.setattr(pagerduty.NotifyPagerDuty, "request_rate_per_sec", 0)

    def events(history, **settings):
        before = len(hook.received)
        settings = {"repeat": "never", **settings}
        alerts = Alerts(Settings({"alerts": {"urls": ["pagerduty://dummy@dummy"], **settings}}))
        assert alerts.send(history).problems == []
        return [(event["event_action"], event["dedup_key"]) for event in hook.received[before:]]

    return events


@pytest.mark.parametrize("recoveries", [True, False])
def test_a_recovery_resolves_its_incidents(pager, recoveries):
    opened = pager(nights(LOCKED)) + pager(nights(LOCKED, DENIED))
    assert [action for action, _ in set(opened)] == ["trigger", "trigger"]
    resolved = pager(nights(LOCKED, DENIED, None), recoveries=recoveries)
    assert resolved == [("resolve", key) for _, key in opened]


def test_a_burst_resolves_the_incident_of_the_failure_that_began_it(pager):
    rows = [failed(run(f"job {n}", NOW - 3 * HOUR + n * HOUR / 60)) for n in range(5)]
    opened = pager(watched(rows[:1])) + pager(watched(rows))
    resolved = pager(watched(rows + [run(f"job {n}", NOW - HOUR) for n in range(5)]))
    assert sorted(resolved) == sorted(("resolve", key) for _, key in opened)
    assert len(opened) == 2


def test_no_message_is_longer_than_its_service_takes(hook, pager, monkeypatch):
    rows = [failed(run(f"{n} " + "long name " * 110, NOW - (1 + 3 * n) * HOUR)) for n in range(25)]
    assert len(pager(watched(rows))) == 25
    assert max(len(event["payload"]["summary"]) for event in hook.received) <= 1024
    shutil.rmtree(".dilog")
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 2000)
    assert news(hook, watched(rows))[-1] == "5 more changes"
    assert hook.received[-1]["message"].startswith("`dilog check` lists them all.")
    assert len(hook.received[-1]["message"]) <= 2000


def test_old_data_that_turns_into_silence_has_not_recovered(hook):
    rows = [run("job", NOW - 3 * DAY)]
    assert news(hook, watched(rows, alive=False)) == ["Cannot tell, old data"]
    assert "Recovered, old data" not in news(hook, watched(rows, NOW + 3 * DAY, alive=False))
