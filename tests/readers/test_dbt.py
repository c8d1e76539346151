import pytest

from tests.readers.reading import by_name, problems, read, sample, values
from tests.records import at

BUILD = sample("dbt/run_results.json")
MODEL = BUILD["results"][0]


def invocation(results=(MODEL,), **args):
    (run,) = read(BUILD | {"results": results, "args": args}).runs().to_dicts()
    return run


def test_an_invocation_is_a_run_whose_nodes_decide_it():
    runs = by_name(read(BUILD))
    run = runs["shop build --select tag:daily"]
    assert values(run, "status", "duration_s", "failed_step") == ("failed", 40, "revenue")
    assert values(run, "steps_succeeded", "steps_failed") == (3, 1)
    assert values(runs["orders"], "kind", "started_at", "duration_s") == ("model", at(2), 18.5)
    assert values(runs["report"], "status", "started_at") == ("skipped", None)


def test_rows_of_tests_and_unknown_rows_are_not_counted():
    runs = by_name(read(BUILD))
    assert runs["shop build --select tag:daily"]["rows_written"] == 1500
    assert [runs[name]["rows_written"] for name in ("order_view", "unique_orders_id")] == [None] * 2


def test_without_a_start_time_the_elapsed_time_gives_one():
    old = BUILD | {"metadata": BUILD["metadata"] | {"invocation_started_at": None}}
    assert read(old).runs()["started_at"].item() == at(1.5)


@pytest.mark.parametrize(
    ("word", "status"),
    [
        ("warn", "succeeded"),
        ("fail", "failed"),
        ("runtime error", "failed"),
        ("partial success", "failed"),
        ("no-op", "skipped"),
        ("reused", "skipped"),
    ],
)
def test_status_words(word, status):
    assert invocation([MODEL | {"status": word}])["status"] == status


@pytest.mark.parametrize(
    ("args", "job"),
    [
        ({"which": "run", "select": ["b", "a"]}, "shop run --select a b"),
        ({"which": "run", "models": "a", "vars": "{day: 1}"}, "shop run --select a"),
        ({"which": "test", "exclude": ["tag:slow"]}, "shop test --exclude tag:slow"),
        ({"which": "build", "selector": "nightly"}, "shop build --selector nightly"),
        ({"which": "run", "full_refresh": True}, "shop run --full-refresh"),
    ],
)
def test_a_job_is_the_project_the_command_and_the_selector(args, job):
    assert invocation(**args)["job"] == job


def test_targets_do_not_pool_and_variables_are_parameters():
    run = invocation(which="run", target="prod", vars={"day": "2026-03-01"})
    assert values(run, "workspace", "parameters") == ("shop/prod", {"day": "2026-03-01"})


def test_the_project_is_not_a_package_that_it_installed():
    guests = [MODEL | {"unique_id": f"model.elementary.m{n}"} for n in range(3)]
    assert invocation([*guests, MODEL])["workspace"] == "shop"
    others = [MODEL | {"unique_id": f"model.stripe.m{n}"} for n in range(3)]
    assert invocation([*others, MODEL], project_dir="C:\\dbt\\Shop\\")["workspace"] == "shop"


@pytest.mark.parametrize("command", ["generate", "compile"])
def test_commands_that_run_nothing_are_debug_runs(command):
    assert invocation(which=command)["is_debug"]


def test_an_empty_selection_is_no_success():
    run = invocation([], which="run", project_dir="/srv/shop")
    assert values(run, "job", "status") == ("shop run", "skipped")


def test_an_old_test_says_how_many_rows_failed_and_nodes_without_ids_stay_apart():
    old = {"unique_id": "test.shop.not_null_id", "status": "fail", "message": 7}
    blank = MODEL | {"unique_id": "", "failures": "text"}
    run = invocation([old, blank, blank])
    assert values(run, "error_message", "steps_succeeded") == ("Failing rows: 7", 2)


def test_the_other_files_of_a_target_folder_are_not_runs():
    manifest = {"metadata": {"dbt_schema_version": "https://example.com/dbt/manifest/v12.json"}}
    history = read(manifest | {"nodes": {}})
    assert (history.runs().height, len(problems(history))) == (0, 1)
