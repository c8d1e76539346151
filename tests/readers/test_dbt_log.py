import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import dilog
from dilog.actions import dbt_results
from tests.readers.reading import OWN_SAMPLES, problems, read, sample
from tests.support import assert_same_history

LOG = (OWN_SAMPLES / "dbt-log/dbt.log").read_text(encoding="utf-8")
BUILD = sample("dbt/run_results.json")


def uuid(number):
    return f"{number:08}-0000-4000-8000-000000000000"


def entry(clock, message):
    return f"\x1b[0m{clock}.000000 [debug] [MainThread]: {message}\n"


def begun(number, clock, line="build"):
    arguments = {"invocation_command": f"dbt {line}", "log_path": "/srv/shop/logs"}
    header = f"{'=' * 30} {clock}.000000 | {uuid(number)} {'=' * 30}\n"
    return header + entry(clock, f"running dbt with arguments {arguments}")


def ended(clock, verdict, seconds=10):
    return entry(clock, f"Command `dbt build` {verdict} at {clock} after {seconds} seconds")


def results(number, end, nodes=BUILD["results"][:1]):
    told = {"invocation_id": uuid(number), "invocation_started_at": None, "generated_at": end}
    metadata = BUILD["metadata"] | told
    return {"metadata": metadata, "args": {"which": "build"}, "elapsed_time": 10, "results": nodes}


def saved(text, at):
    Path("dbt.log").write_text(text, encoding="utf-8")
    os.utime("dbt.log", (at.timestamp(), at.timestamp()))
    return "dbt.log"


def starts(history):
    return [f"{time:%d %H:%M}" for time in history.runs().sort("run_id")["started_at"]]


@pytest.mark.parametrize("days_later", [0, 0.5, 30])
def test_a_real_log_of_text_and_json_gives_every_invocation(days_later):
    written = datetime(2027, 1, 1, 21, 43, 14, tzinfo=UTC)
    history = dilog.scan(saved(LOG, written + timedelta(days_later, minutes=days_later)))
    runs = history.runs()
    assert sorted(runs.select("job", "status", "steps_succeeded", "steps_failed").rows()) == [
        ("shop build", "failed", 0, 0),
        ("shop build", "failed", 4, 2),
        ("shop build", "succeeded", 3, 0),
        ("shop source freshness", "failed", 1, 1),
    ]
    assert (set(runs["workspace"]), runs["rerun_of"].count()) == ({"shop/prod"}, 1)
    assert problems(history) == []


NIGHTS = "".join(
    begun(n, "23:59:55") + ended("00:00:05", verdict)
    for n, verdict in enumerate(["succeeded", "failed", "failed"], 1)
)


def test_the_files_time_gives_the_date_and_the_zone():
    history = dilog.scan(saved(NIGHTS, datetime(2026, 3, 10, 5, 0, 5, tzinfo=UTC)))
    assert starts(history) == ["08 04:59", "09 04:59", "10 04:59"]
    assert set(history.runs()["duration_s"]) == {10}
    assert history.runs()["note"].is_null().to_list() == [True, False, False]


def test_results_date_a_log_that_was_copied_later_in_any_order_of_loads(tmp_path):
    log = saved(NIGHTS, datetime(2026, 8, 1, 12, 7, tzinfo=UTC))
    Path("results.json").write_text(json.dumps(results(2, "2026-03-09T05:00:05Z")))
    scanned = dilog.scan(log, "results.json")
    assert starts(scanned) == ["08 04:59", "09 04:59", "10 04:59"]
    # The command failed, although its one node did not.
    assert scanned.runs()["status"].to_list() == ["failed", "failed", "succeeded"]
    for number, order in enumerate([(log, "results.json"), ("results.json", log)]):
        store = dilog.Store(tmp_path / str(number))
        for file in order:
            store.load(file)
        assert_same_history(store.history(), scanned)


def test_a_run_that_could_not_connect_is_of_its_project_and_has_failed():
    log = begun(1, "02:00:00") + entry("02:00:09", "Encountered an error:\nDatabase Error\n  no")
    empty = results(1, "2026-03-02T02:00:09Z", [])
    runs = read(log + ended("02:00:10", "failed"), empty).runs()
    assert runs.select("job", "status", "error_message").rows() == [
        ("shop build", "failed", "Database Error\n  no")
    ]


def statuses(log):
    return read(log).runs().sort("run_id")["status"].to_list()


def test_a_run_without_an_end_has_died_once_another_has_begun():
    assert statuses(begun(1, "02:00:00") + begun(2, "03:00:00")) == ["failed", "running"]


def test_runs_at_once_keep_their_own_ends():
    log = begun(1, "02:00:00") + begun(2, "02:00:30")
    log += ended("02:00:40", "succeeded", 10) + ended("02:00:50", "failed", 50)
    assert statuses(log) == ["failed", "succeeded"]


def test_an_interrupted_run_is_cancelled():
    log = begun(1, "02:00:00") + entry("02:00:05", "Exited because of keyboard interrupt")
    assert statuses(log + ended("02:00:10", "failed")) == ["cancelled"]


def test_a_retry_that_ran_nothing_repairs_nothing():
    broken = results(1, "2026-03-02T02:00:10Z", [BUILD["results"][0] | {"status": "error"}])
    log = begun(1, "02:00:00") + ended("02:00:10", "failed") + begun(2, "03:00:00", "retry")
    log += ended("03:00:10", "succeeded").replace("dbt build", "dbt retry")
    found = read(log, broken).at("latest").check()
    assert found.select("kind", "job").rows() == [("failing", "shop build")]


def test_a_rotated_log_and_a_broken_event_are_told():
    log = ended("01:00:00", "failed") + begun(1, "02:00:00") + '{"data": {"log\n'
    assert [problem[:2] for problem in sorted(problems(read(log)))] == [
        (1, "warning"),
        (4, "error"),
    ]


@pytest.mark.parametrize(
    ("line", "workspace", "job"),
    [
        (
            "--debug run -s b a --exclude c -t prod",
            "shop/prod",
            "shop run --select a b --exclude c",
        ),
        ("run --select=b -s a -f", "shop", "shop run --select a b --full-refresh"),
        ("test --selector nightly --target=ci", "shop/ci", "shop test --selector nightly"),
        ("run-operation grant --args {a: 1}", "shop", "shop run-operation grant"),
        ("docs generate", "shop", "shop docs generate"),
    ],
)
def test_a_command_line_names_the_job_as_the_results_do(line, workspace, job):
    assert read(begun(1, "02:00:00", line)).runs().select("workspace", "job").row(0) == (
        workspace,
        job,
    )


FUSION = f"""==================== 2026-03-02T02:00:00.000000Z | {uuid(1)} ====================
02:00:00.100000 [info ]: dbt-fusion 2.0.0-preview.1
02:00:01.000000 [debug]: Compiled SQL for node model.shop.orders at target/orders.sql
02:00:02.000000 [info ]:  Succeeded [  1.50s] model main.orders (view)
02:00:03.000000 [error]: dbt0227: No column ID found
02:00:03.100000 [info ]:     Failed [  0.14s] model main.revenue (table)
02:00:04.000000 [info ]:
==================== Execution Summary =====================
Finished 'build' with 1 error for target 'prod' [4.0s]
"""


def test_fusions_log_gives_its_target_and_its_steps():
    names = ("workspace", "job", "status", "duration_s", "failed_step", "error_message")
    assert read(FUSION).runs().select(names).rows() == [
        ("shop/prod", "shop build", "failed", 4, "revenue", "dbt0227: No column ID found")
    ]


def project(log):
    Path("dbt_project.yml").write_text("name: 'shop'\n")
    for name, text in {"logs/dbt.log": log, "target/run_results.json": json.dumps(BUILD)}.items():
        Path(name).parent.mkdir()
        Path(name).write_text(text)
    return datetime.now(UTC) - timedelta(seconds=1)


def test_dilog_run_gives_fusion_its_selector_whatever_is_loaded_later():
    _, records = dbt_results.find(["uv", "run", "dbt", "build", "-s", "a+"], project(FUSION))
    assert read(records, FUSION).runs()["job"].to_list() == ["shop build --select a+"]


def test_dilog_run_takes_neither_old_results_nor_another_commands_log():
    start = project(begun(1, "02:00:00") + begun(2, "02:00:01", "build -s a"))
    assert dbt_results.find(["dbt", "build"], start)[0] == uuid(1)
    run_id, records = dbt_results.find(["dbt", "test", "--nope"], start)
    assert read(records).runs().select("run_id", "job").rows() == [(run_id, "shop test")]
    assert dbt_results.find(["python", "load.py"], start) is None
