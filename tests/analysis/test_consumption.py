from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dilog.model.errors import DilogError
from tests.analysis.failing import DAY, at, daily, latest, run
from tests.support import history_of


def billed(units, unit="DIUHours"):
    return {"billing_units": units, "billing_unit": unit}


@pytest.fixture(scope="module")
def master():
    return latest(
        run("m", "S", 0, 60, name="master"),
        run("c1", "S", 1, 20, name="child", parent="m", is_job=True),
        run("x1", "F", 2, 5, name="copy", parent="c1", rows_written=9, **billed(1.0)),
        run("x2", "S", 8, 10, name="copy", parent="c1", rows_written=100, attempt=2, **billed(2.0)),
        run("c2", "S", 25, 10, name="child", parent="m", is_job=True),
        run("x3", "S", 26, 5, name="copy", parent="c2", rows_written=50, **billed(4.0)),
        run("f", "S", 30, 20, name="flow", parent="m", **billed(8.0, "coreHour")),
        run("o", "F", 0, 30, name="other"),
    )


def test_levels_are_not_added_together_and_units_stay_apart(master):
    columns = (
        "job",
        "runs",
        "hours",
        "rows_written",
        "billed_diu_hours",
        "billed_core_hours",
        "failed_time_s",
    )
    assert master.consumption().select(columns).rows() == [
        ("master", 1, 1.0, 150, 7.0, 8.0, None),
        ("other", 1, 0.5, None, None, None, 1800),
    ]
    assert master.consumption(None).select("runs", "jobs", "hours").rows() == [(2, 2, 1.5)]


def test_a_called_job_can_be_asked_for_and_is_not_counted_twice_beside_its_master(master):
    columns = ("job", "runs", "hours", "billed_diu_hours")
    child = master.filter(job="child").consumption()
    assert child.select(columns).rows() == [("child", 2, 0.5, 7.0)]
    assert "billed_core_hours" not in child
    both = master.filter(job=["child", "master"]).consumption()
    assert both.select(columns).rows() == [("master", 1, 1.0, 7.0)]


def test_a_bill_that_the_tool_gave_for_the_whole_run_stands():
    history = latest(run("a", "S", 0, **billed(5.0)), run("s", "S", 0, parent="a", **billed(3.0)))
    assert history.consumption()["billed_diu_hours"].to_list() == [5.0]


def test_periods_are_those_of_the_time_zone():
    history = latest(run("a", "S", 0), run("b", "S", 6 * 60))
    assert history.consumption(None, period="day")["runs"].to_list() == [2]
    days = history.consumption(["system", "job"], period="day", timezone="America/New_York")
    assert days["period"].to_list() == [datetime(2026, 3, day, 5, tzinfo=UTC) for day in (1, 2)]


def test_a_wrong_group_or_period_lists_the_choices(master):
    with pytest.raises(DilogError, match="Choose from system, environment"):
        master.consumption("colour")
    with pytest.raises(DilogError, match="Choose from hour, day"):
        master.concurrency("fortnight")


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(1, 130)), min_size=1, max_size=8))
def test_concurrency_agrees_with_counting_minute_by_minute(spans):
    history = latest(*(run(f"r{n}", "S", *span) for n, span in enumerate(spans)))
    found = history.concurrency("hour")
    first, last = min(start for start, _ in spans) // 60, (max(map(sum, spans)) - 1) // 60
    assert found["period"].to_list() == [at(60 * hour) for hour in range(first, last + 1)]
    for hour, row in enumerate(found.to_dicts(), first):
        levels = [sum(s <= 60 * hour + m < s + length for s, length in spans) for m in range(60)]
        assert (row["peak"], row["average"]) == (
            max(levels),
            pytest.approx(sum(levels) / 60, abs=1e-5),
        )
        assert row["peak_at"] == (
            at(60 * hour + levels.index(max(levels))) if any(levels) else None
        )


def test_steps_are_counted_without_their_parents(master):
    assert master.concurrency("hour", steps=True)["peak"].to_list() == [2]


def test_a_run_that_began_before_the_dates_counts_and_a_lost_one_does_not():
    history = history_of(
        [run("lost", "R", -5 * DAY), run("long", "S", 0, 150), run("now", "R", 140, name="b")]
    )
    found = history.at(at(180)).filter(since=at(120)).concurrency("hour")
    assert found.select("period", "peak").rows() == [(at(120), 2)]


@pytest.mark.parametrize(
    "zone", ["Europe/London", "America/Havana", "America/Santiago", "Asia/Kolkata"]
)
@pytest.mark.parametrize("period", ["hour", "day", "month"])
def test_no_time_is_lost_when_clocks_change(zone, period):
    history = latest(run("long", "S", 0, 260 * DAY), *daily("S"))
    found = history.concurrency(period, timezone=zone)
    assert found["average"][2:-1].unique().to_list() == [1.0]
    assert found["peak"].max() == 2
    assert history.consumption(None, period=period, timezone=zone)["runs"].sum() == 2
