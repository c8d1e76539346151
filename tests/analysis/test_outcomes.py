import pytest

from tests.analysis.failing import DAY, at, daily, latest, run
from tests.support import history_of

FAILING, RETRY, RERUN, LATER = (
    "still failing",
    "fixed by a retry",
    "fixed by a rerun",
    "followed by a success",
)


def outcomes_of(history):
    return dict(history.failures(each=True).select("run_id", "outcome").rows())


def states(history):
    return history.outcomes().select("job", "item", "state").rows()


def test_time_to_recover_runs_from_the_first_failure_to_the_end_of_the_next_success():
    history = latest(*daily("SFFCSF"))
    columns = ("outcome", "failed_runs", "first_run_id", "recovered_run_id", "recover_s")
    assert history.outages().select(columns).rows() == [
        (FAILING, 1, "load-5", None, None),
        (LATER, 2, "load-1", "load-4", 3 * 86400),
    ]
    row = history.outcomes().row(0, named=True)
    assert (row["state"], row["outages"], row["all_failed_runs"]) == ("failed", 2, 3)
    assert (row["cause"], row["median_recover_s"]) == ("Disk full", 3 * 86400)


@pytest.mark.parametrize(
    "later",
    [
        [run("b", "R", 60)],
        [run("b", "C", 60)],
        [run("b", "S", 60, is_debug=True)],
        [run("b", "S", 60, item="other")],
        [run("b", "S", 60, workspace="dev")],
        [run("b", "S", 60, system="odi")],
        [run("b", "S", 60, name="other")],
        [run("b", "S", -5, 60)],
        [run("b", "R", 60), run("b1", "S", 61, name="copy", parent="b")],
        [
            {"run_id": "b", "name": "load", "steps_decide": True, "first_log_at": at(60)},
            run("b1", "S", 61, name="copy", parent="b"),
        ],
    ],
    ids=[
        *("running", "cancelled", "debug", "item", "workspace", "system", "job", "earlier"),
        *("step of an unfinished run", "provisional"),
    ],
)
def test_what_resolves_nothing(later):
    history = latest(run("a", "F", 0, 5), run("a1", "F", 1, name="copy", parent="a"), *later)
    assert outcomes_of(history) == {"a1": FAILING}
    assert states(history) == [("load", None, "failed")]


def test_a_provisional_success_resolves_once_the_logs_have_moved_on():
    history = latest(
        run("a", "F", 0),
        {"run_id": "b", "name": "load", "steps_decide": True, "first_log_at": at(60)},
        run("b1", "S", 61, name="copy", parent="b"),
        run("c", "S", 120, name="other"),
    )
    assert outcomes_of(history) == {"a": LATER}


def test_a_retry_fixes_its_attempts_and_one_that_fails_too_does_not():
    def attempts(parent, statuses):
        return [
            run(f"{parent}{n}", status, 2 * n, name="copy", parent=parent, attempt=n)
            for n, status in enumerate(statuses, 1)
        ]

    history = latest(
        run("a", "S", 0, 10),
        *attempts("a", "FFS"),
        run("b", "F", 0, 10, name="other"),
        *attempts("b", "FF"),
    )
    assert outcomes_of(history) == {"a1": RETRY, "a2": RETRY, "b1": FAILING, "b2": FAILING}
    assert history.failures(each=True).filter(run_id="a1")["recover_s"].item() == 240
    assert states(history) == [("other", None, "failed")]


def test_the_retry_of_a_call_fixes_the_failures_below_it():
    history = latest(
        run("top", "S", 0, 20),
        run("call1", "F", 1, 5, name="call", kind="call", parent="top"),
        run("child1", "F", 2, 3, name="child", parent="call1", is_job=True),
        run("copy1", "F", 3, name="copy", parent="child1"),
        run("call2", "S", 10, 5, name="call", kind="call", parent="top", attempt=2),
        run("child2", "S", 11, 3, name="child", parent="call2", is_job=True),
    )
    assert outcomes_of(history) == {"copy1": RETRY}
    assert history.outcomes().select("job", "outcome", "called_by").rows() == [
        ("child", RETRY, "load")
    ]


def test_a_top_level_retry_is_a_retry():
    assert outcomes_of(latest(run("a", "F", 0), run("b", "S", 5, attempt=2))) == {"a": RETRY}


def test_a_rerun_is_credited_even_if_the_next_run_passed_first():
    history = latest(*daily("FS"), run("again", "S", DAY + 60, rerun_of="load-0"))
    assert outcomes_of(history) == {"load-0": RERUN}
    assert history.outages()["recovered_run_id"].to_list() == ["load-1"]


@pytest.mark.parametrize("repeated", ["a", "b"])
def test_the_last_of_several_reruns_fixes_them_all(repeated):
    history = latest(
        run("a", "F", 0), run("b", "F", 10, rerun_of="a"), run("c", "S", 20, rerun_of=repeated)
    )
    assert outcomes_of(history) == {"a": RERUN, "b": RERUN}
    assert history.outages().select("outcome", "failed_runs").rows() == [(RERUN, 2)]


def test_reruns_of_each_other_do_not_loop():
    history = latest(run("a", "F", 0, rerun_of="b"), run("b", "F", 10, rerun_of="a"))
    assert outcomes_of(history) == {"a": FAILING, "b": FAILING}


def test_one_turn_of_a_loop_does_not_make_up_for_another():
    def loop(top, start):
        turns = [
            run(f"{top}{n}", s, start + 2 * n, name="copy", parent=top) for n, s in enumerate("SFS")
        ]
        return [run(top, "F", start, 10), *turns]

    assert outcomes_of(latest(*loop("a", 0), *loop("b", DAY))) == {"a1": FAILING, "b1": FAILING}


def test_a_clean_run_without_the_step_resolves_it():
    history = latest(*daily("FS"), run("old", "F", 0, name="removed", parent="load-0"))
    assert outcomes_of(history) == {"old": LATER}


def test_a_job_stays_failed_on_a_table_until_that_table_loads():
    def copy(day, status, table):
        return run(f"copy-{day}", status, day * DAY, name="copy", parent=f"load-{day}", item=table)

    runs = [
        *daily("FSFSS"),
        *(copy(n, *turn) for n, turn in enumerate(["FA", "SB", "FA", "SB", "SA"])),
    ]
    for day in (2, 3):
        before = history_of(runs).at(at(day * DAY + 60))
        assert outcomes_of(before) == {"copy-0": FAILING, "copy-2": FAILING}
        assert states(before) == [("load", "A", "failed")]
    after = latest(*runs).outages()
    assert after.select("item", "failed_runs", "recover_s").rows() == [("A", 2, 4 * 86400)]


def test_a_failed_debug_run_has_a_cause_and_is_no_outage():
    history = latest(run("a", "F", 0, is_debug=True))
    assert outcomes_of(history) == {"a": "debug run"}
    assert history.outcomes().is_empty()


def test_pipelines_are_counted_in_the_period_and_a_status_filter_hides_no_recovery():
    history = latest(
        *daily("FS" + "S" * 18, name="long ago"),
        *daily("S" * 18 + "FS", name="resolved"),
        *daily("S" * 19 + "F", name="failed"),
        *daily("SS", name="retired"),
    )
    counts = ("active_pipelines", "failed_pipelines", "resolved_pipelines", "median_recover_s")
    assert history.pipelines().select(counts).row(0) == (4, 1, 2, 86400)
    narrowed = history.filter(since="7d", status="failed")
    assert narrowed.pipelines().select(counts).row(0) == (3, 1, 1, 86400)
    assert states(narrowed) == [("failed", None, "failed"), ("resolved", None, "resolved")]
    assert outcomes_of(narrowed) == {"resolved-18": LATER, "failed-19": FAILING}
