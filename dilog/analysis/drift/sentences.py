"""A verdict in plain words."""

from collections.abc import Mapping
from datetime import date, datetime
from math import exp, expm1
from typing import Any

import polars as pl

from dilog.analysis.drift.series import MIN_RUNS
from dilog.model.moments import zone
from dilog.model.schema import JOB
from dilog.wording.words import counted, duration

Row = Mapping[str, Any]
NO_VOLUME, COST_UNKNOWN = "no volume", "cost of volume unknown"
CAVEATS = {
    NO_VOLUME: "These runs record too little volume to rule out a change in the data.",
    COST_UNKNOWN: "Volume and time cannot be told apart: volume has moved, but varies too little "
    "from run to run to show what it costs.",
}
_NAMED, _UNTIMED = 6, "No durations are recorded."
_ERRATIC = 0.6  # noise in log duration: one run in ten is then off by a factor of nearly 3


def day(when: date, timezone: str | None = None) -> str:
    """`3 Mar 2026`, of a date or of a time in `timezone`."""
    when = when.astimezone(zone(timezone)) if timezone and isinstance(when, datetime) else when
    return f"{when.day} {when:%b %Y}"


def name(row: Row) -> str:
    """`load-sales / copy (dw.orders)`."""
    path = " / ".join(part for part in (row["job"], row["step"]) if part)
    return f"{path} ({row['item']})" if row["item"] else path


def change_column(verdicts: pl.DataFrame) -> str:
    """What to call `change_pct` in a table: with volumes, it is not the change of the durations."""
    return "change_pct" if (verdicts["caveat"] == NO_VOLUME).any() else "at_equal_volume_pct"


def overall(verdicts: pl.DataFrame) -> str:
    """What the drift table comes to, counted in jobs."""

    def jobs(rows: pl.DataFrame) -> int:
        return rows.n_unique(JOB)

    judged = jobs(verdicts.filter(pl.col("verdict") != "too_few_runs"))
    if not judged and verdicts.height and (verdicts["sentence"] == _UNTIMED).all():
        return _UNTIMED
    if not judged:
        return f"No job has the {MIN_RUNS} comparable runs that a verdict needs."
    slower = verdicts.filter(verdict="slower")
    # A job's loss includes those of its steps. A filter may have let only the steps through.
    lost = slower.filter("is_lead") if slower["is_lead"].any() else slower.head(1)
    text = f"None of {counted(judged, 'job')} has slowed for the same data."
    if count := jobs(slower):
        same = "" if (slower["caveat"] == NO_VOLUME).any() else " for the same data"
        text = (
            f"{count:,} of {counted(judged, 'job')} {'has' if count == 1 else 'have'} slowed"
            f"{same}, losing {duration(sum(lost['lost_per_day_s']))} a day."
        )
    if sudden := jobs(verdicts.drop_nulls("slow_runs")):
        lately = f"{counted(sudden, 'job')} took far longer than expected in the latest runs."
        text = f"{lately} {text}" if count else lately
    more = verdicts.filter(verdict="more_data").join(slower, JOB, "anti", nulls_equal=True)
    if grown := jobs(more):
        why = "with" if more["caveat"].count() else "only because of"
        text += f" {grown:,} {'takes' if grown == 1 else 'take'} longer {why} more data."
    return text


def episode(row: Row, timezone: str) -> str:
    """A row of `together.episodes`."""
    more = row["jobs"] - len(names := row["names"][:_NAMED])
    return (
        f"{row['jobs']} jobs slowed together around {day(row['since'], timezone)}, so look at what "
        f"they share: {', '.join(names)}{f' and {more} more' if more else ''}."
    )


def streak(row: Row, when: str) -> str:
    """The slow runs that a series ends in, without a full stop."""
    count, factor = row["slow_runs"], exp(row["slow_change"])
    runs = f"The last {count} runs, {when}, took about" if count > 1 else f"The run {when} took"
    volume = f" for {'their' if count > 1 else 'its'} {_noun(row)}" if row["measure"] else ""
    return (
        f"{runs} {duration(row['slow_s'])}, {factor:,.{int(factor < 9.95)}f} times the "
        f"{duration(row['slow_s'] / factor)} expected{volume}"
    )


def sentence(row: Row) -> str:
    """How the series runs now."""
    if not row["slow_runs"]:
        return _level(row)
    lately = streak(row, f"{'since' if row['slow_runs'] > 1 else 'on'} {day(row['slow_since'])}")
    if row["verdict"] == "slower":
        return f"{lately}. It was already {_level(row)}"
    return lately + (f", most of it in {row['main_step']}." if row["main_step"] else ".")


def _noun(row: Row) -> str:
    return str(row["measure"] or "").partition("_")[0]


def _level(row: Row) -> str:
    verdict, noun = row["verdict"], _noun(row)
    if row["is_untimed"]:
        return _UNTIMED
    if verdict == "too_few_runs":
        runs = f"Only {counted(row['runs'], 'comparable run')}"
        return f"{runs if row['runs'] else 'No comparable run'}; a verdict needs {MIN_RUNS}."
    before, after = duration(row["before_s"]), duration(row["after_s"])
    if verdict == "stable" and max(row["before_s"], row["after_s"]) < 1:
        return "Stable: under a second."
    if verdict == "stable" and row["noise"] > _ERRATIC:
        return "No drift, but the duration varies widely from run to run."
    if verdict == "stable" and abs(row["change_pct"]) >= 100 * expm1(row["least"]):
        return (
            f"No clear drift: the latest runs differ by {row['change_pct']:+.0f}%, at about "
            f"{after}, but that may be noise or a spell."
        )
    if verdict == "stable":
        return f"Stable at about {after}" + (" for today's volume." if noun else ".")
    when = f"since {day(row['since'])}"
    if verdict == "more_data":
        cause = "which may be all of it" if row["entangled"] else "which explains it"
        longer = "Longer" if row["shape"] == "sudden" else "Gradually longer"
        return f"{longer} {when}, from {before} to {after}, but it handles more {noun}, {cause}."
    same = f" for the same {noun}" if noun else ""
    when += "" if row["shape"] == "sudden" else ", gradually"
    effect = "losing" if verdict == "slower" else "saving"
    where = f", most of it in {row['main_step']}" if row["main_step"] else ""
    return (
        f"{abs(row['change_pct']):.0f}% {verdict}{same} {when}: from {before} to {after}, "
        f"{effect} {duration(abs(row['lost_per_day_s']))} a day{where}."
    )


def note(row: Row) -> str | None:
    """What qualifies the verdict, if anything."""
    drifted, notes = row["verdict"] in ("slower", "faster"), []
    if row["caveat"]:
        notes.append(CAVEATS[row["caveat"]])
    if row["verdict"] == "slower" and (row["volume_change_pct"] or 0) <= -15:
        notes.append(f"Volume fell {-row['volume_change_pct']:.0f}%, which masks it.")
    if row["part"]:
        notes.append(f"The change is mostly in the {row['part']}.")
    if drifted and row["again"]:
        notes.append(f"It got {row['verdict']} again on {day(row['again'])}.")
    if row["slight_since"]:
        notes.append(
            f"It has changed by {row['change_pct']:+.1f}% since {day(row['slight_since'])}, "
            "which is too little to count as drift."
        )
    if row["slowed_with"]:
        notes.append(f"{counted(row['slowed_with'], 'other job')} slowed at the same time.")
    if row["verdict"] == "stable" and row["spell_end"]:
        notes.append(f"A slow spell ended on {day(row['spell_end'])}.")
    if row["is_doubtful"] and not row["slow_runs"]:
        notes.append("Some recent runs suggest a change, but the others do not bear it out.")
    if row["verdict"] == "slow_lately":
        notes.append("It is too soon to say whether this will last.")
    elif row["is_slow_lately"] and not row["slow_runs"]:
        notes.append(f"The last {row['unsettled_runs']} runs were slow: too soon to call it drift.")
    if row["is_pooled"]:
        notes.append(
            "This step runs several times in a run and its items cannot be told apart, so they "
            "are pooled; the item_parameters setting separates them."
        )
    if row["borrows"] and row["measure"] and row["since"]:
        notes.append("This step records no volume, so that of its run stands in.")
    if row["accepted_runs"]:
        notes.append("Its earlier durations were accepted as normal.")
    if row["left_out"]:
        notes.append(f"Left out: {counted(row['left_out'], 'run')} without a volume.")
    return " ".join(notes) or None
