"""Trouble, fine or cannot tell: the same through the command, the page and the report."""

import os
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

import dilog
from dilog.charts.theme import STATUS_COLOURS
from dilog.history import views
from tests.fronts import CASES, Overview, said
from tests.schedules import DAY, HOUR, NOW, failed, run, runs, starts, step, told, watched
from tests.service.server import answer, client_of, fault
from tests.support import cli, cli_json

GREEN_NOTICE = f'class="notice" style="--tone:{STATUS_COLOURS["succeeded"]}"'


def write(file, rows, ago=timedelta()):
    """A run table of (job, status, days before the clock), last changed so long ago."""
    now = datetime.now(UTC).replace(microsecond=0)
    lines = [f"{job},{status},{(now - days * DAY).isoformat()},60\n" for job, status, days in rows]
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text("job,status,started_at,duration_s\n" + "".join(lines))
    os.utime(file, ((now - ago).timestamp(),) * 2)
    return file


def damage(file, ago=timedelta()):
    Path(file).write_bytes(b"\x1f\x8b\x08\x00broken" + file.encode())
    os.utime(file, ((datetime.now(UTC) - ago).timestamp(),) * 2)


def later(days):
    return ("--now", (datetime.now(UTC) + days * DAY).isoformat())


def load(name):
    shutil.copyfile(CASES / name, "runs.csv.gz")
    cli("load", "runs.csv.gz")


def acknowledge_all():
    for row in cli_json("check", "--now", "latest"):
        assert cli("ack", row["finding_id"], "--now", "latest", "--until", "30d").exit_code == 0


@pytest.mark.parametrize("is_stored", [False, True])
def test_unknown_statuses_cannot_be_judged(monkeypatch, is_stored):
    write("runs.csv", [("load", "Erledigt prima", 1.1), ("load", "Ging schief", 0.1)])
    cli("load", "runs.csv")
    code, fronts = said(monkeypatch, *([] if is_stored else ["runs.csv"]))
    assert code == 3
    for text in fronts:
        assert "Cannot tell whether all is well." in text
        assert "Cannot judge load" in text
        assert not any(calm in text for calm in ("Nothing failed", "No job is failing"))
    verdict = answer(client_of().get("/check"))
    assert (verdict["state"], verdict["doubts"][0]["kind"]) == ("cannot tell", "unknown status")


def test_an_unknown_status_counts_while_recent_and_for_its_own_job():
    rows = runs("job", starts())
    old, new = (rows[at] | {"status": "unknown"} for at in (5, -2))
    assert watched([*rows[:5], old, *rows[6:]]).verdict().state == "fine"
    history = watched([*rows[:-2], new, rows[-1]])
    assert history.verdict().state == "cannot tell"
    assert history.filter(job="pulse").verdict().state == "fine"
    assert watched([*rows, step(rows[-1], "copy", status="unknown")]).verdict().doubts.height == 1


def test_a_doubt_can_be_acknowledged_until_another_job_has_it():
    rows = [run("a", NOW - HOUR, status="unknown")]
    history = watched(rows)
    history.ack(history.verdict().doubts["finding_id"][0], "7d")
    assert watched([*rows, rows[0] | {"run_id": "next"}]).verdict().headline == (
        "Nothing new; 1 acknowledged."
    )
    assert watched([*rows, run("b", NOW - HOUR, status="unknown")]).verdict().state == "cannot tell"


def test_a_finding_outranks_a_doubt_and_never_exits_0():
    write("logs/runs.csv", [("a", "failed", 0.1)])
    damage("logs/cut.json.gz")
    result = cli("check", "logs")
    assert result.exit_code == 1
    assert "1 critical; not everything could be judged." in result.stdout
    assert cli("check", "logs", "--fail-on", "never").exit_code == 0
    assert cli("check", "logs", "--job", "a", "--format", "json").exit_code == 1


def test_an_unread_file_is_said_from_the_store_too_but_not_for_ever(monkeypatch):
    write("logs/runs.csv", [("a", "ok", days + 0.1) for days in range(-9, 20)])
    Path("logs/notes.txt").write_text("Nothing to do with runs.")
    assert cli("check", "logs").exit_code == 0
    damage("logs/cut.json.gz")
    cli("load", "logs")
    code, fronts = said(monkeypatch, now="now")
    assert code == 3
    assert all("Some input was not read" in text and "cut.json.gz" in text for text in fronts)
    assert cli("check", "--job", "a").exit_code == 3
    assert cli("check", *later(8)).exit_code == cli("check", "logs", *later(8)).exit_code == 0

    cli("ack", dilog.Store().history().verdict().doubts["finding_id"][0], "--until", "7d")
    assert cli("check").exit_code == 0
    damage("logs/another.json.gz")
    assert cli("check", "--refresh").exit_code == 3


def test_damage_that_is_long_past_does_not_count():
    write("logs/new.csv", [("a", "ok", 0.1)])
    damage("logs/cut.json.gz", ago=30 * DAY)
    assert cli("check", "logs").exit_code == 0
    with Path(write("more/old.csv", [("a", "ok", 40), ("a", "ok", 39)])).open("a") as file:
        file.write("a,ok,not a time,60\n")
    assert cli("check", "more", "--now", "latest").exit_code == 3
    assert cli("check", "more", "logs").exit_code == 0


def test_a_failed_refresh_is_said_until_one_succeeds(monkeypatch):
    write("logs/runs.csv", [("a", "ok", 0.1)])
    cli("load", "logs")
    Path("logs").rename("elsewhere")
    assert cli("check", "--refresh").exit_code == 3
    code, fronts = said(monkeypatch, now="now")
    assert code == 3
    assert all("The last refresh failed" in text for text in fronts)
    Path("elsewhere").rename("logs")
    assert cli("check", "--refresh").exit_code == 0
    assert dilog.Store().history().after_failed_refresh("no room").verdict().state == "cannot tell"


def test_days_of_silence_without_a_schedule_cannot_be_judged():
    write("runs.csv", [("a", "ok", 3.2), ("a", "ok", 3)])
    result = cli("check", "runs.csv")
    assert (result.exit_code, "cannot tell whether 1 job ran since" in result.stdout) == (3, True)
    weekly = runs("job", starts(days=90, on=lambda day: day.weekday() == 4))
    assert watched(weekly, alive=False).verdict().state == "fine"


def test_no_runs_are_no_all_clear():
    assert watched([], alive=False).verdict().state == "cannot tell"
    assert cli("check", write("a.csv", [("a", "ok", 0.1)]), "--now", "2d").exit_code == 3


def test_a_name_that_matches_nothing_is_an_error(monkeypatch):
    write("runs.csv", [("stage_orders", "ok", 0.1), ("publish", "ok", 0.1)])
    code, fronts = said(monkeypatch, "runs.csv", job="stage_order")
    assert code == 2
    for text in fronts:
        assert "There is no job named 'stage_order'. The nearest is 'stage_orders'." in text
    assert cli("report", "runs.csv", "--job", "stage_order").exit_code == 0
    assert cli("check", "runs.csv", "--workspace", "prod", "--fail-on", "never").exit_code == 2
    assert cli("check", "runs.csv", "--job", "publish", "--job", "nope").exit_code == 2
    cli("load", "runs.csv")
    assert fault(client_of().get("/check?workspace=prod")) == (404, "workspace")


def test_a_calm_verdict_says_what_it_covered(monkeypatch):
    code, fronts = said(monkeypatch, CASES / "night.csv")
    assert code == 0
    assert all("Nothing needs attention. 3 jobs checked, as of Thu 31 Dec" in t for t in fronts)
    assert GREEN_NOTICE in Overview(monkeypatch, CASES / "night.csv", now="latest").markup


def test_acknowledged_findings_return_when_they_are_worse_or_different(monkeypatch):
    load("mild.csv.gz")
    acknowledge_all()
    code, fronts = said(monkeypatch)
    assert code == 0
    assert all("Nothing new; 4 acknowledged." in text for text in fronts)
    assert GREEN_NOTICE not in Overview(monkeypatch, now="latest").markup

    load("worse.csv.gz")
    code, fronts = said(monkeypatch)
    assert code == 1
    for words in ("late_then_dead is 34h 05m overdue", "loaded no rows", "ORA-01017"):
        assert all(words in text for text in fronts)
    returned = {row["job"]: row["returned"] for row in cli_json("check", "--now", "latest")}
    assert returned["late_then_dead"] == returned["low_then_empty"] == "worse"
    assert returned["fail_then_other"] == "back after a recovery"


@pytest.mark.parametrize(
    ("then", "returned"),
    [
        (["same", "same"], None),
        (["other"], "different"),
        (["well", "same"], "back after a recovery"),
    ],
)
def test_an_acknowledgement_covers_one_episode_with_one_cause(then, returned):
    rows = runs("job", starts())
    rows[-1] = failed(rows[-1])
    history = watched(rows)
    history.ack(history.check()["finding_id"][0], "30d")
    for days, outcome in enumerate(then, 1):
        row = run("job", starts()[-1] + days * DAY)
        other = failed(row, "ORA-01017: invalid username/password; logon denied")
        rows.append({"same": failed(row), "other": other, "well": row}[outcome])
    found = watched(rows, NOW + len(then) * DAY).check()
    assert found["returned"].to_list() == ([returned] if returned else [])


def test_another_failing_item_is_not_hidden_by_an_acknowledgement():
    rows = [failed(run("job", NOW - 3 * HOUR, item="a"))]
    history = watched(rows)
    history.ack(history.check()["finding_id"][0], "7d")
    assert told(watched([*rows, failed(run("job", NOW - HOUR, item="b"))])) == [("failing", "job")]


def test_an_acknowledgement_of_the_first_release_holds_until_its_date():
    shutil.copytree(CASES / "notes-0.1.0", ".dilog")
    history = dilog.scan(CASES / "worse.csv.gz").at("latest")
    assert history.verdict().acknowledged.select("job", "note").rows() == [
        ("low_then_empty", "Known")
    ]
    assert history.at("2027-01-06T00:01").verdict().acknowledged.is_empty()


@pytest.mark.parametrize(("is_stored", "hours", "kind"), [(0, 9, "overdue"), (1, 50, "no data")])
def test_the_page_goes_by_the_clock(monkeypatch, is_stored, hours, kind):
    """The last job of the night never started; or nothing has come for two days."""
    night = pl.read_csv(CASES / "night.csv", try_parse_dates=True).tail(80)
    shift = datetime.now(UTC).replace(tzinfo=None) - hours * HOUR - night["started_at"].max()
    night.with_columns(pl.col("started_at") + shift).write_csv("night.csv")
    cli("load", "night.csv")
    sources = [] if is_stored else ["night.csv"]
    (finding,) = cli_json("check", *sources)
    assert finding["kind"] == kind
    page = Overview(monkeypatch, *sources)
    for text in (page.text, cli("report", *sources).stdout):
        assert "1 finding: 1 critical." in text
    assert ("Show as of the newest record" in page.text) == (kind == "no data")


def test_an_archive_opens_as_of_its_newest_record_but_a_store_never(monkeypatch):
    write("runs.csv", [("a", "ok", 100 + days) for days in range(20)])
    page = Overview(monkeypatch, "runs.csv")
    assert "As of the newest record" in page.text
    assert "Nothing needs attention" in page.text
    assert "No data since" in Overview(monkeypatch, "runs.csv", now="now").text
    cli("load", "runs.csv")
    assert "No data since" in Overview(monkeypatch).text


def test_the_clock_of_an_open_dashboard_moves_on(tmp_path):
    shown = views.Views(dilog.scan(write("runs.csv", [("a", "ok", 0.1)])), tmp_path)
    first = shown.get()
    assert shown.get() is first
    first.now -= 2 * timedelta(minutes=1)
    assert shown.get().now > first.now + timedelta(minutes=1)


def test_latest_is_the_same_on_every_front(monkeypatch):
    file = CASES / "far_future.csv"
    assert len(cli_json("runs", file, "--now", "latest", "--since", "7d")) == 8
    assert dilog.scan(file).at("latest").filter(since="7d").runs().height == 8
    assert "Runs8" in Overview(monkeypatch, file, since="7d").text
    assert all("19 Mar" in text for text in said(monkeypatch, file)[1])


@pytest.mark.parametrize(
    ("header", "cell", "is_said"),
    [("rows", "5", True), ("status", "ok", False), ("error", "", False), ("exit_code", "0", False)],
)
def test_the_verdict_says_when_a_log_cannot_show_a_failure(header, cell, is_said):
    Path("plain.csv").write_text(f"job,started_at,{header}\nload,2026-12-01 01:00,{cell}\n")
    Path("full.csv").write_text("job,started_at,status\nsync,2026-12-01 01:00,ok\n")
    history = dilog.scan("plain.csv", "full.csv").at("latest")
    sentence = "The log of 1 job has no column for an outcome or an error"
    assert (sentence in history.verdict().coverage) == is_said
    assert sentence not in history.filter(job="sync").verdict().coverage
