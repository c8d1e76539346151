"""Findings about failures and hidden trouble."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from dilog.analysis.failures import checks, trouble
from dilog.analysis.findings.finding import Finding, Row
from dilog.analysis.findings.situation import Situation, because, continued, job_of, listed
from dilog.analysis.findings.thresholds import CRITICAL, INFO, WARNING
from dilog.analysis.runs.keys import among
from dilog.analysis.timeliness.verdicts import IRREGULAR, RETIRED, STOPPED
from dilog.model.schema import JOB
from dilog.wording.words import counted

_MOSTLY = 0.5
_TROUBLE_KINDS = {
    trouble.RUNNING_LONG: "running long",
    trouble.NO_FINAL_RECORD: "no final record",
    trouble.OVER_FAILED_STEP: "hidden failure",
    trouble.AFTER_RETRIES: "retries",
}


def failing(outages: pl.DataFrame, accepted: pl.DataFrame, now: Situation) -> Iterator[Finding]:
    """From the outages that have not ended, oldest first, each with its last run's `cause_ids`."""
    windows = defaultdict(list)
    for row in undecided(outages, accepted).to_dicts():
        if not (_lasts(row, row["last_failed_at"], now) or _ended_it(row, now)):
            continue
        if row["window"]:
            windows[job_of(row), row["called_by"]].append(row)
            continue
        times, since = row["failed_runs"], row["first_failed_at"]
        how = f"has failed {times:,} times in a row since" if times > 1 else "failed on"
        sentence = f"{now.subject(row)} {how} {now.when(since)}"
        yield _failure(row, sentence, now, since=since, weight=times, offers=_offer(row, now))
    for lost in windows.values():
        yield _lost_windows(lost, now)


def _lost_windows(lost: Sequence[Row], now: Situation) -> Finding:
    """One finding for a job, so that an outage of many windows is told once."""
    last, tries = lost[-1], sum(row["failed_runs"] for row in lost)
    names = listed(sorted({row["window"] for row in lost}))
    return _failure(
        {**last, "item": None},
        f"{now.name(last)} never loaded {counted(len(lost), 'window')} ({names}); "
        f"{counted(tries, 'try', 'tries')} failed, the last on {now.when(last['last_failed_at'])}",
        now,
        since=min(row["first_failed_at"] for row in lost),
        episode=last["lost_since"],
        weight=tries,
        offers="accept",
    )


def _failure(row: Row, opening: str, now: Situation, **evidence: Any) -> Finding:
    where = f", at step {row['failed_step']}" if row["failed_step"] else ""
    is_minor = row["called_by"] or now.job(row).get("verdict") in (IRREGULAR, STOPPED)
    finding = Finding.of(
        row,
        "failing",
        WARNING if is_minor else CRITICAL,
        f"{opening}{where}{because(row)}",
        step=row["failed_step"],
        cause=row["cause_id"],
        **evidence,
    )
    # A second step that begins to fail beside the first is news too.
    others = sorted(set(row["cause_ids"] or ()) - {finding.cause})
    silent = replace(finding, sentence="", offers=None)
    return replace(finding, members=tuple(replace(silent, cause=other) for other in others))


def cancelled(spells: pl.DataFrame, now: Situation) -> Iterator[Finding]:
    """Regular jobs whose latest runs were cut short. One run that a person cancelled is a note."""
    for row in spells.to_dicts():
        if not now.job(row).get("schedule") or not _lasts(row, row["last_at"], now):
            continue
        times, since = row["times"], row["first_at"]
        how = f"was cancelled {times:,} times from" if times > 1 else "was cancelled on"
        said = row["source_status"] or "cancelled"
        word = "" if "cancel" in said.lower() else f" ({said})"
        yield Finding.of(
            row,
            "cancelled",
            WARNING if times > 1 or row["was_killed"] else INFO,
            f"{now.name(row)} {how} {now.when(since)}{word}, and has not succeeded since"
            f"{because(row)}",
            since=since,
            offers=_offer(row, now),
            weight=times,
        )


def _lasts(row: Row, time: datetime | None, now: Situation) -> bool:
    """A failure of a regular job counts until the job is retired; one of an ad hoc job ages out."""
    job = now.job(row)
    is_regular = job.get("schedule") and job["verdict"] not in (RETIRED, STOPPED)
    return bool(is_regular) or now.still_counts(row, time)


def _ended_it(row: Row, now: Situation) -> bool:
    """Whether it is the last run of a job that stopped long ago, perhaps because of it."""
    job = now.job(row)
    return job.get("verdict") == STOPPED and row["last_failed_at"] >= job["last_run_at"]


def _offer(row: Row, now: Situation) -> str | None:
    """An item may have left its job for good, and a job that no longer runs may be done with."""
    has_stopped = not now.is_recent(row, now.job(row).get("last_run_at"))
    return "retire" if row.get("item") or has_stopped else None


def undecided(rows: pl.DataFrame, accepted: pl.DataFrame) -> pl.DataFrame:
    """Without the jobs and items that were retired, and the lost windows that were accepted."""
    item, kind = pl.col("item_right"), pl.col("kind")
    is_decided = (kind == "retired") & (item.is_null() | (item == pl.col("item")))
    if "window" in rows:
        was_known = pl.col("last_failed_at") <= pl.col("decided_at")
        is_decided |= (kind == "failing") & pl.col("window").is_not_null() & was_known
    decided = (
        rows.with_row_index()
        .join(accepted.select(*JOB, "item", "kind", "decided_at"), on=JOB, nulls_equal=True)
        .filter(is_decided)
    )
    return rows.filter(~among(pl.row_index(), decided["index"]))


def bursts(found: pl.DataFrame, failures: pl.DataFrame, now: Situation) -> Iterator[Finding]:
    """Every recent or unfinished burst. `failures` are those that belong to one."""
    places = ("system", "workspace", "job", "environment", "application")
    hit = failures.select("burst_id", *places).unique().partition_by("burst_id", as_dict=True)
    for row in found.to_dicts():
        jobs, left = hit[(row["burst_id"],)].to_dicts(), row["jobs_still_failing"]
        is_recent = any(now.is_recent(job, row["last_failed_at"]) for job in jobs)
        if not is_recent and not left:
            continue
        state = f"{listed(row['not_recovered'])} {'have' if left > 1 else 'has'} not recovered"
        names = listed(sorted({now.name(job) for job in jobs}))
        yield Finding.of(
            row,
            "burst",
            INFO,
            f"{counted(row['jobs'], 'job')} failed together from {now.when(row['started_at'])} "
            f"({names}; {state if left else 'all have recovered'}){because(row)}",
            since=row["started_at"],
            anchor=row["burst_id"],
            is_over=not left,
            weight=row["jobs"] * is_recent,
            members=tuple(
                Finding.of(job, "burst", INFO, "", anchor=row["burst_id"] + job["job"])
                for job in jobs
            ),
        )


def hidden(
    found: pl.DataFrame, failures: pl.DataFrame, accepted: pl.DataFrame, now: Situation
) -> Iterator[Finding]:
    """Current hidden trouble. What is unfinished when the logs stop may well have finished."""
    burst_of = dict(failures.select("run_id", "burst_id").iter_rows())
    for row in undecided(found.filter("is_current"), accepted).to_dicts():
        if row["trouble"] in (checks.STALE_SOURCE, checks.TEST_WARNS):
            yield from _unmet_check(row, now)
            continue
        kind = _TROUBLE_KINDS[row["trouble"]]
        is_unfinished = kind in ("running long", "no final record")
        if is_unfinished and now.is_quiet(row):
            continue
        is_failure, last_at = kind == "hidden failure", row["last_at"]
        counts = _lasts(row, last_at, now) if is_failure else now.still_counts(row, last_at)
        if kind != "running long" and not counts:
            continue
        detail = continued(row["detail"]).replace(". It ", "; it ").rstrip(".")
        is_growing = row["trend"] == "growing"
        if kind == "retries" and not is_growing and row["recent_rate"] < _MOSTLY:
            continue
        yield Finding.of(
            row,
            kind,
            INFO if kind == "retries" and not is_growing else WARNING,
            f"{now.subject(row)}: {detail}{because(row)}",
            since=row["first_at"] if kind == "retries" else row["last_at"],
            burst_id=burst_of.get(row["run_id"]) if is_failure else None,
            episode=row["failing_since"],
            cause=row["cause_id"] if is_failure else None,
            offers=_offer(row, now) if is_failure else None,
            weight=row["affected"],
        )


def _unmet_check(row: Row, now: Situation) -> Iterator[Finding]:
    """A source that is past its `error_after` has also failed its job, and leads that finding."""
    if not _lasts(row, row["last_at"], now):
        return
    is_source, since = row["trouble"] == checks.STALE_SOURCE, row["failing_since"]
    state = (
        f"source {row['step']} has been stale" if is_source else f"test {row['step']} has warned"
    )
    why = because({"error": (row["error"] or "").removeprefix("Stale: ")})
    yield Finding.of(
        row,
        "stale source" if is_source else "test warning",
        CRITICAL if row["code"] == "error" else WARNING,
        f"{now.name(row)}: {state} since {now.when(since)}{why}",
        since=since,
        cause=row["step"],
        offers=_offer(row, now),
        weight=row["affected"],
    )
