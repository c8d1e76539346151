"""Charts are drawn on true time and labelled in the chosen zone, whatever the clocks do."""

import json
import re
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import dilog
from dilog import charts
from dilog.charts.time_axis import time_x
from dilog.report.drawing import drawn
from dilog.wording.display import readable
from tests.support import ROOT, history_of

LONDON = "Europe/London"


def ticks(start, hours, zone):
    start = datetime.fromisoformat(start).replace(tzinfo=UTC)
    axis = time_x("at", [start, start + timedelta(hours=hours)], zone).to_dict()["axis"]
    labels = json.loads(axis["labelExpr"].partition("[indexof")[0])
    times = (datetime.fromtimestamp(ms / 1000, UTC) for ms in json.loads(axis["values"]["expr"]))
    return {f"{time:%d %H:%M}": label for time, label in zip(times, labels, strict=True)}


@pytest.mark.parametrize(
    ("start", "hours", "zone", "some"),
    [
        ("2026-10-25T00:00", 4, LONDON, {"25 00:30": "01:30 BST", "25 01:30": "01:30 GMT"}),
        ("2026-10-25T01:05", 0.5, LONDON, {"25 01:10": "01:10 GMT"}),
        ("2026-03-29T00:00", 4, LONDON, {"29 00:30": "00:30 GMT", "29 01:00": "02:00 BST"}),
        ("2026-10-22T00:00", 168, LONDON, {"24 23:00": "25 Oct", "26 00:00": "26 Oct"}),
        ("2026-06-01T12:00", 24, "Asia/Kathmandu", {"01 18:15": "2 Jun", "02 00:15": "06:00"}),
        ("2026-09-03T00:00", 168, "America/Santiago", {"06 04:00": "6 Sep", "07 03:00": "7 Sep"}),
        ("2020-06-01T00:00", 60_000, "Asia/Tokyo", {"31 15:00": "1 Jan 2027"}),
    ],
)
def test_ticks_fall_on_round_times_of_the_zone(start, hours, zone, some):
    assert some.items() <= ticks(start, hours, zone).items()


def test_a_time_that_comes_twice_says_which_it_is():
    times = [datetime(2026, 10, 25, hour, 30, tzinfo=UTC) for hour in range(3)]
    assert readable(pl.DataFrame({"at": [*times, None]}), LONDON)["at"].to_list() == [
        *("2026-10-25 01:30:00 BST", "2026-10-25 01:30:00 GMT", "2026-10-25 02:30:00", "")
    ]


def test_a_report_draws_true_lengths_across_a_change_of_clocks(monkeypatch):
    monkeypatch.setenv("TZ", "America/New_York")
    history = dilog.scan(ROOT / "tests/cases/clock_change.csv").at("latest").filter(since="2h")
    chart = charts.timeline(history.timeline().marks, LONDON).properties(width=600)
    (picture,) = drawn([chart.to_dict()])
    widths = dict(re.findall(r'job: ([\w-]+)[^>]*? d="M[^h]+h([-\d.]+)', picture, re.IGNORECASE))
    hour = float(widths["d-hour"])
    minutes = {job: round(60 * float(width) / hour) for job, width in widths.items()}
    assert minutes == {"a-first": 30, "b-second": 30, "c-across": 15, "d-hour": 60}
    assert ">01:30 BST<" in picture
    assert ">01:30 GMT<" in picture


@pytest.mark.parametrize(
    ("zone", "day"),
    [(LONDON, "2026-10-25"), ("America/Santiago", "2026-09-06"), ("America/Havana", "2026-11-01")],
)
@pytest.mark.parametrize("days", [1, 4])
def test_bars_by_hour_and_day_neither_overlap_nor_lose_a_run(zone, day, days):
    first = datetime.fromisoformat(day).replace(tzinfo=UTC) - timedelta(days=days)
    starts = [first + timedelta(hours=n) for n in range(48 * days)]
    runs = [
        {
            "run_id": str(start),
            "name": "a",
            "status": "succeeded",
            "started_at": start,
            "ended_at": start,
        }
        for start in starts
    ]
    bars = charts.runs_over_time(history_of(runs).at("latest").runs_over_time(zone), zone).data
    assert bars["top"].sum() == len(runs)
    assert bars["tip_period"].is_unique().all()
    assert (bars["from_at"] < bars["to_at"]).all()
    assert (bars["to_at"] <= bars["from_at"].shift(-1)).all()
