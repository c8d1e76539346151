"""A mistake in [[expect]] or [check] names its place and how to put it right."""

import pytest

from dilog import DilogError
from tests.schedules import NOW, run, standing, watched


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("load", "number 1 must be a table"),
        ({"cron": "0 2 * * *"}, "needs a job or a table"),
        ({"table": "t"}, "needs the table's max_age"),
        ({"job": "a", "corn": "x"}, "'corn' is not a setting"),
        ({"job": "a", "cron": "61 2 * * *"}, "cron: .* Bad minute"),
        ({"job": "a", "cron": "* * * * * *"}, "needs five fields"),
        ({"job": "a", "timezone": "Mars"}, "not a time zone"),
        ({"job": "a", "grace": 5}, "grace: '5' is not a length of time"),
        ({"job": "a", "deadline": "25:00"}, "neither a time of day"),
        ({"job": "a", "needs": [1]}, "must be text"),
        ({"job": "a", "min_rows": -1}, "must be a number"),
        ({"job": "a", "holidays": "soon"}, "list of dates"),
        ({"job": "a", "holidays": {"2026-12-25": True}}, "list of dates"),
        ({"job": "a", "holidays": ["9999-12-31"]}, "list of dates"),
        ({"job": "a", "cron": "1" * 5000 + " * * * *"}, "not a cron schedule"),
        ({"job": "a", "cron": "0 0 30 2 *"}, "not a cron schedule"),
        ({"job": "a", "retired": "yes"}, "true or false"),
    ],
)
def test_a_wrong_expectation_is_explained(entry, complaint):
    with pytest.raises(DilogError, match=complaint):
        watched([], expect=[entry]).timeliness()


@pytest.mark.parametrize(
    ("check", "complaint"),
    [
        ({"fail_on": "bad"}, "not a severity"),
        ({"ignore": ["lateness"]}, "no kind of finding"),
        ({"low_volume": 50}, "from 0 to 1"),
    ],
)
def test_a_wrong_threshold_is_explained(check, complaint):
    with pytest.raises(DilogError, match=rf"\[check\].*{complaint}"):
        watched([], check=check).check()


def test_a_later_entry_overrides_an_earlier_one_in_its_own_place():
    expect = [
        {"job": "load (*", "cron": "@daily", "grace": "1h"},
        {"job": "load (a)", "workspace": "prod", "cron": ["0 2 * * *", "30 14 * * *"]},
        {"job": "load (a)", "workspace": "dev", "grace": "1m"},
    ]
    job = standing(watched([run("load (a)", NOW)], expect=expect), "load (a)")
    assert (job["schedule"], job["grace_s"]) == ("0 2 * * *; 30 14 * * * (UTC)", 3600)


@pytest.mark.parametrize("value", [0, "5", True, float("nan"), float("inf"), 10**400])
def test_a_wrong_least_change_is_explained(value):
    with pytest.raises(DilogError, match=r"\[drift\], min_change_pct: it must be a number"):
        watched([], drift={"min_change_pct": value}).drift()


def test_only_the_star_is_special_in_a_name_and_many_do_not_hang():
    rows = [run(name, NOW) for name in ("a" * 60, "b?[x] 1", "bbx 1")]
    expect = [{"job": name, "retired": True} for name in ("*a" * 25 + "c", "B?[x]*")]
    retired = watched(rows, expect=expect).timeliness().filter(verdict="retired")
    assert retired["job"].to_list() == ["b?[x] 1"]
