"""Files that other people's systems wrote, against counts that an independent script made."""

import json
from collections import Counter

import pytest

import dilog
from dilog.model.status import FINAL
from tests.support import SAMPLES, cli, needs_samples

pytestmark = needs_samples
EXPECTED = json.loads((SAMPLES / "expected.json").read_bytes()) if SAMPLES.is_dir() else {}


def each(*prefixes):
    return pytest.mark.parametrize("name", [n for n in EXPECTED if n.startswith(prefixes)])


def all_runs(name):
    result = cli("runs", SAMPLES / name, "--steps", "--format", "json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def records(name):
    return dilog.scan(SAMPLES / name).files()["records"].sum()


@each("adf/diagnostic", "adf/rest")
def test_adf(name):
    runs, files = all_runs(name), dilog.scan(SAMPLES / name).files()
    logged = [run for run in runs if run["source_status"]]
    pipelines = [run for run in logged if run["kind"] == "pipeline"]
    activities = [run for run in logged if run["kind"] != "pipeline"]
    assert EXPECTED[name] == {
        "records": files["records"].sum(),
        "pipeline_runs": len(pipelines),
        "pipeline_failed": sum(run["status"] == "failed" for run in pipelines),
        "pipeline_unfinished": sum(run["status"] not in FINAL for run in pipelines),
        "pipeline_reruns": sum(run["rerun_of"] is not None for run in pipelines),
        "runs_seen_only_via_activities": len(runs) - len(logged),
        "activity_runs": len(activities),
        "activity_failed": sum(run["status"] == "failed" for run in activities),
        "activity_unfinished": sum(run["status"] not in FINAL for run in activities),
        "trigger_runs": files.filter(files["kind"].str.starts_with("trigger"))["records"].sum(),
    }


@each("dbt/")
def test_dbt(name):
    runs, expected = all_runs(name), EXPECTED[name]
    invocations = [run for run in runs if run["depth"] == 0]
    nodes = [run for run in runs if run["depth"] == 1]
    assert len(invocations) == expected.get("distinct_invocations", 1)
    assert Counter(node["source_status"] for node in nodes) == expected["by_status"]
    is_failed = {"error", "fail"} & set(expected["by_status"])
    assert any(run["status"] == "failed" for run in invocations) == bool(is_failed)
    assert sum(run["bytes_read"] or 0 for run in invocations) == (
        expected["bytes_processed_sum"] or 0
    )
    if "invocation_id" in expected:
        (run,) = invocations
        assert run["run_id"] == expected["invocation_id"]
        assert all(
            run["attributes"][k] == expected[k] for k in ("schema", "dbt_version", "command")
        )
        assert run["is_debug"] == (expected["command"] == "generate")
        # The expected sum is raw, and so includes the rows that tests claim.
        results = json.loads((SAMPLES / name).read_bytes())["results"]
        tests = (r["adapter_response"] for r in results if "test" in r["unique_id"].split(".")[0])
        claimed = sum(max(0, answer.get("rows_affected", 0)) for answer in tests)
        assert (run["rows_written"] or 0) + claimed == (
            expected["rows_affected_sum_nonnegative"] or 0
        )


@each("openlineage/")
def test_openlineage(name):
    expected = EXPECTED[name]
    if not expected["distinct_run_ids"]:
        result = cli("runs", SAMPLES / name)
        assert (result.exit_code, "not run logs" in result.stderr) == (2, True)
        return
    runs = all_runs(name)
    parents = {run["parent_run_id"] for run in runs}
    absent = {run["run_id"] for run in runs if not run["source_status"]} & parents
    seen = [run for run in runs if run["run_id"] not in absent]
    counted = [run for run in seen if run["rows_written"] is not None and run["is_leaf"]]
    states = Counter(
        run["source_status"] if run["status"] in FINAL else "UNFINISHED" for run in seen
    )
    found = {
        "events": records(name),
        "distinct_run_ids": len(seen),
        "runs_by_final_state": states,
        "runs_with_parent": sum(run["depth"] > 0 for run in seen),
        "runs_whose_parent_is_absent": sum(run["parent_run_id"] in absent for run in seen),
        "runs_without_start": sum(run["started_at"] is None for run in seen),
        "runs_with_row_count": len(counted),
        "output_rows": sum(run["rows_written"] for run in counted) if counted else None,
    }
    assert found == {key: expected[key] for key in found}
    # The script did not look for Spark's own facet, which dilog also reads.
    errors = expected["runs_with_error_message"] + ("failed_spark" in name)
    assert sum(run["error_message"] is not None for run in seen) == errors
