import json
import textwrap

import pytest

from tests.readers.reading import by_name, problems, read, sample, values
from tests.records import at, key

EVENTS = sample("openlineage/events.jsonl")


def event(type, seconds, run="r", name="job", facets=None, **fields):
    return {
        "eventTime": at(seconds).isoformat(),
        "eventType": type,
        "run": {"runId": key(run), "facets": facets},
        "job": {"namespace": "prod", "name": name},
    } | fields


def one(*events, **options):
    (run,) = read(list(events), **options).runs().to_dicts()
    return run


def logged(prefix, written=json.dumps):
    lines = (f"{prefix} starting {{1}}\n{prefix} {written(event)}\n" for event in EVENTS)
    return "".join(lines)


@pytest.mark.parametrize(
    "files",
    [
        [EVENTS],
        EVENTS,
        [json.dumps(EVENTS)],
        [f"```json\n{json.dumps(EVENTS)}\n```"],
        [{"totalCount": 10, "events": EVENTS}],
        [logged("26/03/02 02:00:00 INFO ConsoleTransport:")],
        [logged("[2026-03-02T02:00:00.1+0000] {console.py:29} INFO -")],
        [logged("INFO ConsoleTransport:", lambda event: json.dumps(event, indent=2))],
        [logged("INFO ConsoleTransport:", lambda e: "\r\n".join(textwrap.wrap(json.dumps(e), 61)))],
    ],
    ids=[
        "lines",
        "files",
        "array",
        "fenced",
        "Marquez",
        "Spark",
        "Airflow",
        "pretty log",
        "wrapped log",
    ],
)
def test_every_container_gives_the_same_tree(files):
    history = read(*files)
    runs = by_name(history)
    assert values(runs["sales"], "status", "duration_s", "kind") == ("failed", 41, "DAG")
    assert runs["sales"]["failed_step"] == "sales.publish"
    assert values(runs["load.insert"], "step", "runtime") == ("sales.load/load.insert", "spark")
    assert problems(history) == []


def test_a_cut_event_in_a_log_is_reported_on_its_line():
    lines = logged("INFO ConsoleTransport:").splitlines()
    lines[3] = lines[3][:90]
    history = read("\n".join(lines))
    assert [line for line, *_ in problems(history)] == [4]
    assert history.files()["records"].sum() == len(EVENTS) - 1


def test_each_dataset_counts_once_with_its_latest_statistics():
    assert values(by_name(read(EVENTS))["sales"], "rows_written", "bytes_written") == (100, 10_000)


def test_statistics_under_facets_and_of_inputs_are_read():
    run = one(
        event(
            "COMPLETE",
            9,
            inputs=[{"name": n, "inputFacets": {"inputStatistics": {"size": 5}}} for n in "ba"],
            outputs=[{"name": "c", "facets": {"outputStatistics": {"rowCount": 3}}}],
        )
    )
    assert values(run, "bytes_read", "rows_read", "rows_written") == (10, None, 3)
    assert values(run, "source", "target") == ("a, b", "c")


def test_a_run_lasts_from_its_first_start_and_without_one_has_no_duration():
    assert one(event("START", 0), event("START", 5), event("ABORT", 9))["duration_s"] == 9
    run = one(event("RUNNING", 5), event("COMPLETE", 9), event("OTHER", 20))
    assert values(run, "status", "ended_at", "duration_s") == ("succeeded", at(9), None)


def test_a_run_that_never_closes_is_no_success():
    assert one(event("START", 0), event(None, 5))["status"] == "running"


@pytest.mark.parametrize("facet", ["errorMessage", "spark.exception"])
def test_error_text(facet):
    assert one(event("FAIL", 9, facets={facet: {"message": "Boom"}}))["error_message"] == "Boom"


def test_airflow_retries_queue_time_and_a_parent_that_is_missing():
    def attempt(number):
        parent = {"run": {"runId": key("dag")}, "job": {"namespace": "prod", "name": "dag"}}
        task = {"try_number": number, "queued_dttm": at(number * 100 - 4).isoformat()}
        return {"parentRun": parent, "airflow": {"taskInstance": task}}

    history = read(
        [
            event("FAIL", 110, "1", facets=attempt(1)),
            event("START", 200, "2", facets=attempt(2)),
            event("COMPLETE", 210, "2", facets=attempt(2)),
        ]
    )
    run = by_name(history)["dag"]
    assert values(run, "status", "steps_failed", "steps_succeeded") == ("unknown", 0, 1)
    assert history.run(key("2")).select("attempt", "queue_s").row(0) == (2, 4)


def test_failed_assertions_are_noted_on_a_run_that_completed():
    def tested(place, *outcomes):
        assertions = [{"success": outcome} for outcome in outcomes]
        return {"name": place, place: {"dataQualityAssertions": {"assertions": assertions}}}

    inputs = [tested("facets", True, False), tested("inputFacets", False), {"name": "other"}]
    run = one(event("COMPLETE", 9, inputs=inputs))
    assert values(run, "status", "note") == ("succeeded", "2 of 3 data quality assertions failed.")


def test_a_date_in_a_name_does_not_make_a_new_job():
    run = one(event("COMPLETE", 9, name="load_2026-03-01"))
    assert values(run, "job", "run_name") == ("load_*", "load_2026-03-01")


@pytest.mark.parametrize(
    ("time", "seconds"),
    [
        ("2026-03-02T03:00:00", 0),
        ("2026-03-02T02:00:00.123456789Z", 0.123456),
        ("2026-03-02T12:00:00+10:00", 0),
        ("2026-03-29T02:30:00", 27 * 86400 - 1800),
    ],
)
def test_the_zone_option_applies_only_to_times_without_one(time, seconds):
    run = one(event("COMPLETE", 0, eventTime=time), timezone="Europe/Paris")
    assert run["ended_at"] == at(seconds)


def test_dataset_and_job_events_are_passed_over_and_a_bad_time_is_reported():
    job = event("COMPLETE", 0, run="none")
    del job["run"]
    dataset = {"eventTime": job["eventTime"], "dataset": {"name": "d"}}
    history = read([event("START", 0), job, dataset, event("FAIL", 0, eventTime="later")])
    assert problems(history) == [(4, "error", "eventTime is not a readable time")]
    assert history.runs().height == 1
