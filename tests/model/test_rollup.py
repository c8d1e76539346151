from dilog.model.rollup import run_table
from tests.records import at
from tests.support import history_of, observations


def step(run_id, parent=None, status="succeeded", start=0, seconds=10, **facts):
    times = {"started_at": at(start), "ended_at": at(start + seconds) if seconds else None}
    return (
        {"run_id": run_id, "name": run_id, "parent_run_id": parent, "status": status}
        | times
        | facts
    )


def table(*rows):
    return {row["run_id"]: row for row in run_table(observations(list(rows))).to_dicts()}


def test_figures_reach_the_top_from_any_depth_and_levels_are_not_added():
    runs = table(
        step("top", seconds=100),
        step("mid", "top", seconds=50),
        step("a", "mid", seconds=20, rows_read=5),
        step("b", "mid", seconds=25, rows_read=7),
        step("c", "top", seconds=3),
    )
    top = runs["top"]
    assert (top["duration_s"], top["work_s"], top["rows_read"], top["steps_succeeded"]) == (
        100,
        48,
        12,
        3,
    )
    assert top["bytes_read"] is None
    assert [runs["b"][c] for c in ("job", "step", "depth", "root_run_id", "parent_name")] == [
        "top",
        "mid/b",
        2,
        "top",
        "mid",
    ]


def test_a_figure_that_the_tool_gave_for_a_parent_stands():
    assert table(step("p", rows_read=3), step("a", "p", rows_read=50))["p"]["rows_read"] == 3


def test_a_parent_known_only_through_its_children_is_unknown_and_spans_them():
    parent = table(step("a", "p", workspace="w"), step("b", "p", start=20))["p"]
    assert (parent["status"], parent["duration_s"], parent["workspace"]) == ("unknown", 30, "w")


def test_a_mention_alone_makes_no_run():
    runs = table(
        step("a"),
        {"run_id": "m", "mention": True},
        {"run_id": "a", "mention": True, "trigger": "t"},
    )
    assert list(runs) == ["a"]
    assert runs["a"]["trigger"] == "t"


def test_a_retry_replaces_rows_and_outcome_but_not_time():
    runs = table(
        {"run_id": "p", "steps_decide": True},
        step("first", "p", "failed", name="copy", rows_written=40, error_message="timeout"),
        step("second", "p", start=20, name="copy", attempt=2, rows_written=100),
    )
    parent = runs["p"]
    assert (parent["status"], parent["rows_written"], parent["work_s"]) == ("succeeded", 100, 20)
    assert (parent["steps_succeeded"], parent["steps_failed"], parent["error_message"]) == (
        1,
        0,
        None,
    )
    assert (runs["first"]["is_fault"], runs["first"]["last_attempt"]) == (True, False)


def test_one_retry_in_a_loop_replaces_only_one_failure():
    runs = table(
        step("p", status="failed"),
        step("a", "p", "failed", name="copy"),
        step("b", "p", "failed", name="copy", start=5),
        step("c", "p", name="copy", start=20, attempt=2),
    )
    assert (runs["p"]["steps_succeeded"], runs["p"]["steps_failed"]) == (1, 1)


def test_siblings_of_one_name_are_iterations_and_all_count():
    runs = table(step("p"), *(step(f"i{n}", "p", name="copy", rows_read=1) for n in range(3)))
    assert (runs["p"]["steps_succeeded"], runs["p"]["rows_read"]) == (3, 3)


def test_a_fault_inside_containers_counts_once_and_their_time_is_not_added():
    runs = table(
        step("p", status="failed", seconds=40, error_message="Operation on target failed"),
        step("loop", "p", "failed", seconds=35, is_container=True),
        step("if", "p", "failed", seconds=30, is_container=True),
        step("copy", "p", "failed", seconds=20, error_message="no such table", error_code="2200"),
    )
    parent = runs["p"]
    assert (parent["steps_failed"], parent["work_s"], parent["failed_step"]) == (1, 20, "copy")
    assert (parent["error_code"], parent["error_message"]) == ("2200", "no such table")
    assert [name for name, run in runs.items() if run["is_fault"]] == ["copy"]


def test_the_innermost_container_counts_when_no_leaf_failed():
    runs = table(
        step("p", status="failed", seconds=40),
        step("loop", "p", "failed", seconds=35, is_container=True),
        step("if", "p", "failed", seconds=30, is_container=True),
    )
    assert (runs["p"]["steps_failed"], runs["p"]["failed_step"]) == (1, "if")


def test_a_parent_shows_the_deepest_step_that_failed_first():
    runs = table(
        step("p", status="failed", seconds=99),
        step("late", "p", "failed", seconds=50, error_message="consequence"),
        step("call", "p", "failed", seconds=60),
        step("early", "call", "failed", seconds=5, error_message="cause"),
    )
    assert [runs["p"][c] for c in ("failed_step", "error_message", "steps_failed")] == [
        "call/early",
        "cause",
        2,
    ]


def test_a_success_over_a_failed_step_stays_a_success():
    parent = table(step("p"), step("a", "p", "failed"))["p"]
    assert (parent["status"], parent["steps_failed"]) == ("succeeded", 1)


def test_steps_decide_in_the_order_failed_running_cancelled_succeeded():
    def outcome(*statuses):
        parent = {"run_id": "p", "status": "running", "steps_decide": True}
        return table(parent, *(step(f"s{n}", "p", s) for n, s in enumerate(statuses)))["p"][
            "status"
        ]

    assert outcome("running", "failed", "cancelled") == "failed"
    assert outcome("succeeded", "queued", "cancelled") == "running"
    assert outcome("succeeded", None) == "running"
    assert outcome("succeeded", "cancelled") == "cancelled"
    assert outcome("succeeded", "skipped") == "succeeded"
    assert outcome() == "running"


def test_a_child_pipeline_hangs_under_its_caller_once_that_is_known():
    child = step("child", "p", called_by="call")
    assert table(step("p"), child)["child"]["step"] == "child"
    assert table(step("p"), step("call", "p"), child)["child"]["step"] == "call/child"


def test_a_cycle_of_parents_is_reported_and_loses_no_run():
    history = history_of([step("a", "b"), step("b", "a"), step("c", "a"), step("self", "self")])
    assert dict(history.runs(steps=True).select("run_id", "depth").rows()) == {
        "a": 0,
        "b": 0,
        "c": 1,
        "self": 0,
    }
    assert history.problems()["reason"].str.contains("cycle").sum() == 3


def test_steps_inherit_the_table_that_a_generic_pipeline_worked_on():
    runs = table(
        step("p", parameters={"TableName": "sales_20260302"}), step("a", "p"), step("b", "a")
    )
    assert runs["b"]["item"] == "sales_*"


def test_a_run_is_the_same_beside_runs_of_a_tool_that_has_definitions():
    own = step("own", place="dw.orders")
    other = step("other", place="1", defined_by="design")
    assert table(own, other)["own"] == table(own)["own"]
    assert table(own, other)["other"]["kind"] == "step"
