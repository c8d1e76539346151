from datetime import UTC, datetime

import pytest

from dilog import DilogError
from dilog.model.moments import moment, seconds
from dilog.wording import words

NOW = datetime(2026, 7, 10, 12, tzinfo=UTC)


def test_durations_and_sizes_read_naturally():
    seconds = (None, 0, 0.016, 1.84, 59.7, 252, 3599.9, 11100, 187200)
    assert [*map(words.duration, seconds)] == [
        "",
        "0s",
        "0.016s",
        "1.8s",
        "1m 00s",
        "4m 12s",
        "1h 00m",
        "3h 05m",
        "2d 4h",
    ]
    assert [*map(words.duration, (-0.004, -0.0, -0.2, -252))] == ["0s", "0s", "-0.2s", "-4m 12s"]
    assert [*map(words.size, (512, 36_464_760, 999_999))] == ["512 B", "36.5 MB", "1.0 MB"]


def test_times_are_relative_or_in_the_users_zone():
    assert moment("1d 12h", NOW) == datetime(2026, 7, 9, tzinfo=UTC)
    assert moment("2026-07-01", NOW, "Europe/London") == datetime(2026, 6, 30, 23, tzinfo=UTC)
    assert moment("2026-07-01", NOW, end=True) == datetime(2026, 7, 2, tzinfo=UTC)
    assert moment("2026-07-01T06:00+02:00", NOW, "Asia/Tokyo") == datetime(
        2026, 7, 1, 4, tzinfo=UTC
    )


@pytest.mark.parametrize(
    ("text", "first", "after"),
    [
        ("today", "2026-07-11", "2026-07-12"),  # in Auckland, NOW is already the 11th
        ("Yesterday", "2026-07-10", "2026-07-11"),
        ("this week", "2026-07-06", "2026-07-13"),
        ("last week", "2026-06-29", "2026-07-06"),
        ("this month", "2026-07-01", "2026-08-01"),
        ("last-month", "2026-06-01", "2026-07-01"),
        ("last year", "2025-01-01", "2026-01-01"),
        ("2026-12", "2026-12-01", "2027-01-01"),
    ],
)
def test_a_period_runs_from_midnight_to_midnight_in_the_users_zone(text, first, after):
    zone = "Pacific/Auckland"
    assert moment(text, NOW, zone) == moment(first, NOW, zone)
    assert moment(text, NOW, zone, end=True) == moment(after, NOW, zone)


def test_lengths_may_be_spelt_out():
    typed = ("90", "5 min", "2 hours", "1 hr 30 mins", "1 day", "45 seconds", "1h30m")
    assert [*map(seconds, typed)] == [90, 300, 7200, 5400, 86400, 45, 5400]
    assert moment("2 days ago", NOW) == moment("2d", NOW)
    with pytest.raises(DilogError, match="not a length"):
        seconds("2 months")


@pytest.mark.parametrize("text", ["2026-13", "01/02/2026", "7", "0001-01-01T00:00+02:00"])
def test_other_text_is_refused_with_an_example(text):
    with pytest.raises(DilogError, match="2026-03-01"):
        moment(text, NOW)
