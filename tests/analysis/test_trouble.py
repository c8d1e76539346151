import pytest

from tests.analysis.failing import DAY, at, daily, latest, run
from tests.support import history_of


def with_retries(pattern):
    """A daily job whose step needs as many retries as each digit says."""
    rows = daily("S" * len(pattern))
    for day, retries in enumerate(pattern):
        rows += [
            run(f"{day}.{n}", status, day * DAY + n, name="copy", parent=f"load-{day}", attempt=n)
            for n, status in enumerate("F" * int(retries) + "S", 1)
        ]
    return latest(*rows)


@pytest.mark.parametrize(
    ("pattern", "trend", "is_current"),
    [
        ("0" * 40 + "0010010110111011", "growing", True),
        ("1" * 20 + "2" * 5 + "3" * 5, "growing", True),
        ("01" * 30, "steady", True),
        ("0" * 59 + "3", "steady", False),
        ("1" * 20 + "0" * 20, "shrinking", False),
        ("1", "steady", True),
    ],
)
def test_whether_retries_are_growing(pattern, trend, is_current):
    assert with_retries(pattern).trouble().select("trouble", "trend", "is_current").rows() == [
        ("passes after retries", trend, is_current)
    ]


def test_retries_are_counted_with_their_cost_and_cause():
    row = with_retries("1" + "0" * 17 + "12").trouble().row(0, named=True)
    assert (row["affected"], row["runs"], row["lost_s"], row["cause"]) == (3, 20, 240, "Disk full")
    assert row["detail"] == "Needed a retry in 2 of its last 10 passes, against 10% before."


@pytest.mark.parametrize(("steps", "is_current"), [("SFF", True), ("FFS", False)])
def test_a_success_over_a_failed_step_is_current_until_the_step_passes(steps, is_current):
    mails = [run(f"m{n}", s, n * DAY, name="mail", parent=f"load-{n}") for n, s in enumerate(steps)]
    found = latest(*daily("SSS"), *mails).trouble()
    assert found.select("trouble", "step", "affected", "runs", "is_current").rows() == [
        ("succeeded over a failed step", "mail", 2, 3, is_current)
    ]


@pytest.mark.parametrize(
    ("minutes", "expected"),
    [(5, []), (45, [("running long", None)]), (DAY, [("no final record", None)])],
)
def test_an_unfinished_run_is_first_running_long_and_then_lost(minutes, expected):
    history = history_of([*daily("SSSSSR"), run("s", "R", 5 * DAY, name="copy", parent="load-5")])
    assert history.at(at(5 * DAY + minutes)).trouble().select("trouble", "step").rows() == expected


def test_running_long_says_by_how_much_and_survives_a_date_filter():
    history = history_of(daily("SSSSSR")).at(at(5 * DAY + 120)).filter(since="1h")
    assert (
        history.trouble()["detail"].item() == "Still running after 2h 00m; it usually takes 1m 00s."
    )


def test_a_job_that_is_sometimes_slow_is_not_running_long():
    runs = [run(f"r{n}", "S", n * DAY, length) for n, length in enumerate([5, 5, 60, 5, 5])]
    history = history_of([*runs, run("now", "R", 5 * DAY)]).at(at(5 * DAY + 70))
    assert history.trouble().is_empty()


def test_without_history_the_tools_own_expectation_serves():
    history = history_of([run("a", "R", 0, declared_s=600.0), run("b", "R", 0, name="new")])
    assert history.at(at(60)).trouble().select("run_id", "usual_s").rows() == [("a", 600)]


def test_a_lost_run_is_old_news_once_a_later_one_has_finished():
    found = latest(*daily("SRSS")).trouble()
    assert found.select("trouble", "run_id", "is_current").rows() == [
        ("no final record", "load-1", False)
    ]


def test_a_step_that_outlives_its_job_has_no_final_record():
    found = latest(run("a", "S", 0, 5), run("s", "R", 1, name="copy", parent="a")).trouble()
    assert found.select("trouble", "step").rows() == [("no final record", "copy")]


def test_debug_runs_are_no_trouble():
    assert latest(*daily("SRSS", is_debug=True)).trouble().is_empty()


def test_a_lost_run_does_not_mark_one_with_its_id_in_another_repository():
    history = latest(run("7", "R", 0, scope="old"), run("7", "R", 3 * DAY, scope="new"))
    assert history.runs().select("scope", "no_final_record").rows() == [
        ("new", False),
        ("old", True),
    ]
