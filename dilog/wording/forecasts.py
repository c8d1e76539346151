"""A row of `History.forecast()` as the second half of a sentence."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from dilog.wording.words import duration


def outlook(row: Mapping[str, Any], now: datetime, timezone: str) -> str:
    """`expected about 07:32, will miss 06:00 (90% range 07:29 to 07:35 UTC)`."""
    zone = ZoneInfo(timezone)
    if row["expected_end"] is None:
        return "there is no telling when it will end"

    def local(name: str) -> datetime:
        time: datetime = (row[name] + timedelta(seconds=30)).astimezone(zone)
        return time

    end = local("expected_end")

    def clock(name: str, beside: datetime = end) -> str:
        time = local(name)
        day = "" if time.date() == beside.date() else f"{time:%a} {time.day} {time:%b} "
        other_clock = f" {time:%Z}" if time.utcoffset() != end.utcoffset() else ""
        return f"{day}{time:%H:%M}{other_clock}"

    words = f"expected about {clock('expected_end', now.astimezone(zone))}"
    if deadline := row["deadline"]:
        is_sure = not row["earliest_end"] <= deadline < row["latest_end"]
        verbs = ("probably miss", "miss") if row["at_risk"] else ("probably make", "make")
        verb = "has missed" if deadline < now else f"will {verbs[is_sure]}"
        words += f", {verb} {clock('deadline')}"
        if row["limit"] == "too long":
            words += f", its limit of {_allowed(row)}"
    return f"{words} (90% range {clock('earliest_end')} to {clock('latest_end')} {end:%Z})"


def outgrowing(row: Mapping[str, Any], timezone: str) -> str:
    """`at this growth it passes its deadline around 14 March`."""
    day = row["outgrows_at"].astimezone(ZoneInfo(timezone))
    limit = f"limit of {_allowed(row)}" if row["limit"] == "too long" else "deadline"
    return f"at this growth it passes its {limit} around {day.day} {day:%B}"


def _allowed(row: Mapping[str, Any]) -> str:
    return duration((row["deadline"] - row["expected_start"]).total_seconds())
