"""Findings about deadlines that will be missed."""

from collections.abc import Iterator

import polars as pl

from dilog.analysis.findings.finding import Finding, Row
from dilog.analysis.findings.situation import Situation, job_of
from dilog.analysis.findings.thresholds import AT_RISK, INFO, OUTGROWING, WARNING
from dilog.analysis.forecast import DUE, FEW_RUNS, NEEDS_RERUN, NOT_STARTED, OVERDUE, WAITING
from dilog.analysis.timeliness.breaches import TOO_LONG
from dilog.wording.forecasts import outgrowing, outlook

_STATES = {
    OVERDUE: "has not started; if it does now",
    NOT_STARTED: "has not started; if it does now",
    NEEDS_RERUN: "has not been rerun; if it is now",
    DUE: "has its next run at risk",
}


def forecasts(
    rows: pl.DataFrame, breaches: pl.DataFrame, now: Situation, timezone: str
) -> Iterator[Finding]:
    """Runs that will probably miss their deadline, until that is a breach; and jobs that grow."""
    broken = {(job_of(row), row["breach"]): row for row in breaches.filter("is_latest").to_dicts()}
    for row in rows.to_dicts():
        if not row["at_risk"]:
            sentence = f"{now.name(row)} is taking longer: {outgrowing(row, timezone)}."
            yield Finding.of(row, OUTGROWING, INFO, sentence, run_id=None)
        elif not now.is_quiet(row) and _is_news(row, broken.get((job_of(row), row["limit"])), now):
            state = _STATES.get(row["state"], f"is {row['state']}")
            state += f" for {row['waits_for']}" if row["state"] == WAITING else ""
            few = f", from {row['basis']}" if row["earlier_runs"] < FEW_RUNS else ""
            yield Finding.of(
                row,
                AT_RISK,
                WARNING,
                f"{now.name(row)} {state}: {outlook(row, now.now, timezone)}{few}.",
                since=row["due_at"] or row["expected_start"],
                # The start of a run that is not due moves on with the clock.
                episode=row["deadline"] if row["state"] in (NOT_STARTED, NEEDS_RERUN) else None,
                becomes=row["limit"],
                needs=row["waits_for"],
            )


def _is_news(row: Row, breach: Row | None, now: Situation) -> bool:
    """A breach says more than its forecast, and more than that the next run will be like it."""
    if breach is None:
        return True
    if row["limit"] == TOO_LONG and breach["is_open"]:
        return False
    is_ahead = row["state"] == DUE and row["due_at"] > now.now
    is_told = is_ahead and now.still_counts(breach, breach["broken_at"])
    return breach["broken_at"] < row["deadline"] and not is_told
