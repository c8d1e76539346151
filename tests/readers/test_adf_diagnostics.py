import json

import pytest

from tests.readers.azure import activity, called_by, pipeline, stamp, trigger
from tests.readers.reading import by_name, problems, read, values
from tests.records import at, key

WRAPPED = {"errorCode": "ActionFailed", "message": "An inner activity failed"}
BROKEN = {"errorCode": "2200", "message": "No such table", "failureType": "UserError"}
COPY = {
    "rowsRead": 371,
    "rowsCopied": 364,
    "rowsSkipped": 7,
    "copyDuration": 23,
    "dataRead": 5_000_000_000,
    "dataWritten": 4200,
    "usedParallelCopies": 4,
    "usedCloudDataMovementUnits": 8,
    "effectiveIntegrationRuntime": "DefaultIntegrationRuntime (East US)",
    "durationInQueue": {"integrationRuntimeQueue": 0},
    "billingReference": {"billableDuration": [{"duration": 0.0667, "unit": "DIUHours"}]},
    "executionDetails": [
        {
            "source": {"type": "Oracle"},
            "sink": {"type": "AzureBlob"},
            "detailedDurations": {
                "queuingDuration": 13,
                "timeToFirstByte": 2,
                "transferDuration": 8,
            },
        }
    ],
}
FIGURES = ("rows_read", "rows_written", "rows_rejected", "bytes_read", "bytes_written")
RECORDS = [
    pipeline("load", "Queued", 0, 0),
    activity("copy", "load", "Succeeded", 3, 30, Output=COPY),
    pipeline("load", "Succeeded", 0, 31),
]


def wrapped(indent=None):
    return [json.dumps({"records": [record]}, indent=indent) for record in RECORDS]


@pytest.mark.parametrize(
    "content",
    [
        RECORDS,
        {"records": RECORDS},
        json.dumps(RECORDS),
        "\r\n".join(wrapped()),
        "".join(wrapped()),
        "\n".join(wrapped(2)),
        "".join(wrapped(2)).encode("utf-16"),
    ],
    ids=["lines", "old blob", "array", "CRLF wrappers", "back to back", "pretty", "UTF-16"],
)
def test_every_framing_gives_the_same_run(content):
    history = read(content)
    run = by_name(history)["load"]
    assert values(run, "workspace", "status", "duration_s") == ("shop", "succeeded", 31)
    assert (run["rows_written"], history.files()["records"].sum(), problems(history)) == (
        364,
        3,
        [],
    )


def test_a_final_record_stands_whatever_comes_after_it_and_gives_the_start():
    late = activity("copy", "load", "InProgress", 3.14, 99)
    step = by_name(read([activity("copy", "load", "Succeeded", 3, 30), late]))["copy"]
    assert values(step, "status", "started_at", "ended_at") == ("succeeded", at(3), at(30))


def test_an_unfinished_run_has_no_end_in_1601():
    run = by_name(read([pipeline("load", "InProgress", 0, 2), RECORDS[0]]))["load"]
    assert values(run, "status", "ended_at", "duration_s") == ("running", None, None)


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (("Queued", "Waiting", "WaitingOnDependency"), "queued"),
        (("InProgress", "In Progress", "Canceling", "Cancelling"), "running"),
        (("Cancelled", "Canceled"), "cancelled"),
        (("Failed", "TimedOut"), "failed"),
        (("Skipped", "Inactive"), "skipped"),
        (("Levitating",), "unknown"),
    ],
)
def test_status_words(words, status):
    runs = read([pipeline(word, word, 0, 5) for word in words]).runs()
    assert set(runs.select("source_status", "status").rows()) == {(w, status) for w in words}


def test_a_pipeline_has_its_queue_time_parameters_trigger_and_schedule():
    started = {"ExecutionStart": "2026-03-02T02:00:04.5+00:00"}
    parameters = {"region": "north", "tables": ["a", "b"], "limit": 5, "password": "hunter2"}
    record = pipeline("load", "Succeeded", 0, 60, SystemParameters=started, Parameters=parameters)
    record["properties"]["Predecessors"] = [{"Name": "at two", "InvokedByType": "ScheduleTrigger"}]
    (run,) = read([trigger("load"), record | {"env_ver": 4, "name": "x"}]).runs().to_dicts()
    assert values(run, "queue_s", "trigger", "scheduled_at") == (4.5, "at two", at(0))
    assert run["parameters"] == parameters | {
        "tables": '["a","b"]',
        "limit": "5",
        "password": "***",
    }


def test_a_trigger_alone_is_no_run():
    history = read([trigger("load")])
    assert (history.runs().height, history.files()["kind"].to_list()) == (0, ["trigger record"])


def test_a_pipeline_known_only_through_its_activities_has_a_name_and_no_outcome():
    run = by_name(read(RECORDS[1:2]))["load"]
    assert values(run, "run_id", "status", "workspace") == (key("load"), "unknown", "shop")


def test_a_rerun_names_the_original_and_may_be_partial():
    again = pipeline("again", "Succeeded", 100, 110) | {"groupId": key("load").upper()}
    runs = by_name(read([pipeline("load", "Failed", 0, 50), again]))
    assert values(runs["again"], "rerun_of", "is_partial") == (key("load"), True)
    assert values(runs["load"], "rerun_of", "is_partial") == (None, False)


def test_a_retry_replaces_the_failed_attempt_but_its_time_counts():
    first = activity("1", "load", "Failed", 0, 10, name="copy", Error=BROKEN, Output=COPY)
    second = activity("2", "load", "Succeeded", 40, 60, name="copy", retries=1, Output=COPY)
    history = read([first, second, pipeline("load", "Succeeded", 0, 61)])
    run = by_name(history)["load"]
    assert values(run, "steps_failed", "steps_succeeded", "work_s") == (0, 1, 30)
    assert values(run, "rows_written", "error_message") == (364, None)
    assert history.runs(steps=True)["attempt"].max() == 2


@pytest.mark.parametrize("link", ["output", "predecessor", "both"])
def test_a_child_pipeline_hangs_under_the_activity_that_called_it(link):
    output = {} if link == "predecessor" else {"pipelineRunId": key("child")}
    above = [] if link == "output" else [called_by("call", "master")]
    runs = by_name(
        read(
            [
                pipeline("master", "Succeeded", 0, 50),
                activity("call", "master", "Succeeded", 1, 49, "ExecutePipeline", Output=output),
                pipeline("child", "Succeeded", 2, 48, Predecessors=above),
                activity("copy", "child", "Succeeded", 3, 33, Output=COPY),
            ]
        )
    )
    assert values(runs["copy"], "job", "step") == ("master", "call/child/copy")
    assert values(runs["child"], "is_job", "trigger") == (True, None)
    assert values(runs["master"], "rows_written", "work_s") == (364, 30)


def test_a_child_names_a_parent_that_is_missing():
    child = pipeline("child", "Succeeded", 2, 48, Predecessors=[called_by("call", "master")])
    assert values(by_name(read([child]))["child"], "job", "step") == ("master", "child")


def test_a_fault_inside_containers_counts_once_and_their_time_is_not_added():
    history = read(
        [
            pipeline("load", "Failed", 0, 43, Message="Operation on target each failed"),
            activity("each", "load", "Failed", 1, 42, "ForEach", Error=WRAPPED),
            activity("if", "load", "Failed", 2, 41, "IfCondition", Error=WRAPPED),
            activity("1", "load", "Succeeded", 3, 33, name="copy", UserProperties={"Table": "a"}),
            activity("2", "load", "Failed", 3, 40, name="copy", Error=BROKEN),
        ]
    )
    run, steps = by_name(history)["load"], history.runs(steps=True)
    assert values(run, "steps_failed", "steps_succeeded", "work_s") == (1, 1, 67)
    assert values(run, "failed_step", "error_code", "error_message") == (
        "copy",
        "2200",
        "No such table",
    )
    assert steps.filter("is_fault")["run_id"].to_list() == [key("2")]
    assert steps["item"].drop_nulls().to_list() == ["a"]


def test_a_handled_failure_leaves_the_pipeline_succeeded():
    failed = activity("copy", "load", "Failed", 1, 9, Error=BROKEN)
    run = by_name(read([failed, pipeline("load", "Succeeded", 0, 10)]))["load"]
    assert values(run, "status", "steps_failed") == ("succeeded", 1)


def copied(output, **properties):
    record = activity("copy", "load", "Failed", 3, 30, Output=output, **properties)
    return by_name(read([record]))["copy"]


@pytest.mark.parametrize("written", [lambda value: value, json.dumps], ids=["objects", "strings"])
def test_a_copy_gives_its_figures_and_error(written):
    output = COPY | {"billingReference": written(COPY["billingReference"])}
    step = copied(written(output), Error=written(BROKEN), Input=written({"query": "secret sauce"}))
    assert values(step, *FIGURES) == (371, 364, 7, 5_000_000_000, 4200)
    assert values(step, "queue_s", "first_byte_s", "transfer_s", "parallelism") == (13, 2, 8, 4)
    assert values(step, "billing_units", "billing_unit") == (0.0667, "DIUHours")
    assert values(step, "runtime", "error_code") == (COPY["effectiveIntegrationRuntime"], "2200")
    assert step["outputs"] == {"copyDuration": "23", "usedDataIntegrationUnits": "8"}
    assert step["attributes"]["source_type"] == "Oracle"
    assert "sauce" not in str(step)


@pytest.mark.parametrize(
    "output",
    [
        None,
        "",
        {"SecureOutput": "**********"},
        {"executionDetails": [{"status": "Failed"}], "errors": []},
        {"value": [1, True], "runStatus": "fine", "executionDetails": {"runtime": []}},
        [1, 2],
    ],
)
def test_an_output_without_figures_leaves_them_unknown(output):
    assert values(copied(output), *FIGURES, "queue_s", "error_message") == (None,) * 7


def test_a_staged_copy_adds_its_two_legs():
    step = copied(COPY | {"executionDetails": COPY["executionDetails"] * 2})
    assert values(step, "queue_s", "transfer_s", "rows_written") == (26, 16, 364)


def test_a_copy_without_an_error_message_takes_the_one_in_its_output():
    assert copied({"errors": [{"Code": 9, "Message": "Disk full"}]})["error_message"] == "Disk full"


def test_a_data_flow_counts_each_source_once_and_its_start_up_in_seconds():
    orders, rates = {"orders": {"rowsRead": 100}}, {"rates": {"rowsRead": 5}}
    metrics = {
        "good": {"rowsWritten": 90, "sources": orders | rates},
        "bad": {"rowsWritten": 10, "sources": orders},
    }
    step = copied({"runStatus": {"computeAcquisitionDuration": 539_000, "metrics": metrics}})
    assert values(step, "rows_read", "rows_written", "queue_s") == (105, 100, 539)


def test_debug_runs_are_marked_and_synapse_is_read():
    debug = pipeline("trial", "Succeeded", 0, 5) | {"category": "SandboxPipelineRuns"}
    synapse = pipeline("load", "Succeeded", 0, 5) | {
        "category": "IntegrationPipelineRuns",
        "resourceId": "/SUBSCRIPTIONS/S/PROVIDERS/MICROSOFT.SYNAPSE/WORKSPACES/LAKE",
    }
    runs = by_name(read([debug, synapse]))
    assert runs["trial"]["is_debug"]
    assert values(runs["load"], "workspace", "is_debug") == ("lake", False)


def test_metrics_and_ssis_records_are_passed_over(tmp_path):
    base = {"time": stamp(0), "resourceId": RECORDS[0]["resourceId"]}
    others = [
        base | {"metricName": "PipelineSucceededRuns", "timeGrain": "PT1M", "count": 1},
        base | {"category": "SSISPackageEventMessages", "properties": "text"},
    ]
    assert problems(read(others + RECORDS)) == []
    ((_, _, reason),) = problems(read(others))
    assert reason == "it holds other logs, not run logs"


def test_status_changes_are_log_lines():
    lines = read([RECORDS[0], pipeline("load", "Failed", 0, 9, Message="Boom")]).logs()
    assert lines.select("level", "message").rows() == [
        ("INFO", "load - Queued"),
        ("ERROR", "load - Failed: Boom"),
    ]


def test_a_record_without_an_id_or_with_a_bad_time_is_reported_on_its_line():
    history = read([RECORDS[0], RECORDS[0] | {"runId": ""}, RECORDS[2] | {"end": "soon"}])
    assert problems(history) == [
        (2, "error", "the record has no run id"),
        (3, "error", "end is 'soon', which cannot be read"),
    ]
    assert by_name(history)["load"]["status"] == "succeeded"


def test_a_resource_group_called_workspaces_is_not_taken_for_the_factory():
    resource = (
        "/SUBSCRIPTIONS/S/RESOURCEGROUPS/WORKSPACES/PROVIDERS/MICROSOFT.DATAFACTORY/FACTORIES/F"
    )
    history = read([pipeline("a", "Succeeded", 0, 9) | {"resourceId": resource}])
    assert history.runs()["workspace"].to_list() == ["f"]
