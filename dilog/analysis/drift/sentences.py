"""A verdict in plain words."""

from datetime import datetime
from typing import Any

from dilog.analysis.drift.series import MIN_RUNS
from dilog.model.words import counted, duration

Row = dict[str, Any]


def day(time: datetime) -> str:
    """`3 Mar 2026`."""
    return f"{time.day} {time:%b %Y}"


def sentence(row: Row) -> str:
    """How the series runs now."""
    verdict, noun = row["verdict"], (row["measure"] or "").partition("_")[0]
    if verdict == "too_few_runs":
        return f"Only {counted(row['runs'], 'comparable run')}; a verdict needs {MIN_RUNS}."
    before, after = duration(row["before_s"]), duration(row["after_s"])
    if verdict == "stable":
        return f"Stable at about {after}" + (" for today's volume." if noun else ".")
    when = f"{'' if row['shape'] == 'sudden' else 'gradually '}since {day(row['since'])}"
    if verdict == "more_data":
        cause = "which may be all of it" if row["entangled"] else "which explains it"
        return f"Longer {when}, from {before} to {after}, but it handles more {noun}, {cause}."
    same = f" for the same {noun}" if noun else ""
    effect = "losing" if verdict == "slower" else "saving"
    return (
        f"{abs(row['change_pct']):.0f}% {verdict}{same} {when}: from {before} to {after}, "
        f"{effect} {duration(abs(row['lost_per_day_s']))} a day."
    )


def note(row: Row) -> str | None:
    """What qualifies the verdict, if anything."""
    drifted, notes = row["verdict"] in ("slower", "faster"), []
    if row["entangled"]:
        notes.append(
            "Volume and time cannot be told apart: volume has moved, but varies too little "
            "from run to run to show what it costs."
        )
    if drifted and not row["measure"]:
        notes.append("These runs record too little volume to rule out a change in the data.")
    if row["verdict"] == "slower" and (row["volume_change_pct"] or 0) <= -15:
        notes.append(f"Volume fell {-row['volume_change_pct']:.0f}%, which masks it.")
    if row["part"]:
        notes.append(f"The change is mostly in the {row['part']}.")
    if drifted and row["again"]:
        notes.append(f"It got {row['verdict']} again on {day(row['again'])}.")
    if row["verdict"] == "stable" and row["spell_end"]:
        notes.append(f"A slow spell ended on {day(row['spell_end'])}.")
    if row["is_slow_lately"]:
        notes.append(f"The last {row['unsettled_runs']} runs were slow: too few to call it drift.")
    if row["is_pooled"]:
        notes.append(
            "This step runs several times in a run and its items cannot be told apart, so they "
            "are pooled; the item_parameters setting separates them."
        )
    if row["left_out"]:
        notes.append(f"Left out: {counted(row['left_out'], 'run')} without a volume.")
    return " ".join(notes) or None
