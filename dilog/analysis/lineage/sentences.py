"""An impact in words."""

from collections.abc import Sequence

import polars as pl

from dilog.analysis.lineage.graph import TABLE
from dilog.analysis.lineage.standing import CANNOT_TELL, CAUGHT_UP, IN_DOUBT
from dilog.analysis.lineage.step_runs import (
    CANCELLED,
    EMPTY,
    FAILED,
    LATE,
    LEFT_OUT,
    SKIPPED,
    STALE_SOURCE,
)
from dilog.analysis.lineage.subjects import JOB_KIND
from dilog.model.datasets import EXPOSURE
from dilog.wording.words import counted, listed

HAPPENED = {
    FAILED: "failed",
    CANCELLED: "was cancelled",
    EMPTY: "loaded no rows",
    STALE_SOURCE: "is past its freshness",
    SKIPPED: "did not run",
    LATE: "was late",
    LEFT_OUT: "was left out",
}
why_stale = pl.format(
    "{}{} {}",
    pl.when("is_origin").then(pl.lit("")).otherwise(pl.lit("it lacks fresh input: ")),
    "caused_by",
    pl.col("cause").replace_strict(HAPPENED, default=None, return_dtype=pl.String),
)
"""For a table's row of an impact."""


def stale_clause(tables: Sequence[str], exposures: Sequence[str]) -> str:
    """`3 tables and Weekly sales are stale`; empty if nothing is."""
    names = [*_named(tables, "table", 1), *_named(sorted(exposures), "exposure", 2)]
    verb = "is" if len(tables) + len(exposures) == 1 else "are"
    return f"{listed(names)} {verb} stale" if names else ""


def impact_sentence(name: str, rows: pl.DataFrame, *, has_failed: bool) -> str:
    """What happened and what is stale; or what would be."""
    stale = rows.filter("is_stale")
    if stale.height:
        ran = stale.filter("ran_on_stale_input", kind=JOB_KIND)["name"].to_list()
        waiting = stale.filter(~pl.col("ran_on_stale_input"), kind=JOB_KIND)["name"].to_list()
        parts = [
            stale_clause(
                *(stale.filter(kind=kind)["name"].to_list() for kind in (TABLE, EXPOSURE))
            ),
            _they_have(ran, "run on stale input"),
            _they_have(waiting, "yet to run on fresh input"),
        ]
        is_held_up = has_failed and (stale["cause"] == SKIPPED).all()
        why = f"{name} failed" if is_held_up else _causes(stale)
        return f"{why}: {'; '.join(filter(None, parts))}."
    if rows.is_empty():
        what = f"{name} failed, but the logs do not say what it should have written"
        what = what if has_failed else f"The logs do not say what {name} writes"
        return f"{what}. In dilog.toml, [[expect]] has `writes` for that."
    every = listed([part for kind in (TABLE, JOB_KIND, EXPOSURE) for part in _counted(rows, kind)])
    if (rows["state"] == IN_DOUBT).any():
        return f"{name} failed a test. Nothing is stale, but it puts {every} in doubt."
    if (rows["state"] == CAUGHT_UP).any():
        return f"{_causes(rows.drop_nulls('cause'))}, but nothing is stale: all has caught up."
    if has_failed:
        return f"{name} failed, though not in a step that is known to write. It reaches {every}."
    if (rows["state"] == CANNOT_TELL).any():
        unsure = "Cannot tell what is stale: the logs have stopped, or do not say how a run ended."
        return f"{unsure} Trouble in {name} would reach {every}."
    return f"Nothing is stale because of {name}. Trouble in it would reach {every}."


def _causes(rows: pl.DataFrame) -> str:
    causes = rows.select("caused_by", "cause").unique(maintain_order=True).rows()
    causes = [each for each in causes if each[1] != SKIPPED] or causes
    more = [f"{len(causes) - 2:,} more went wrong"] if len(causes) > 2 else []
    return listed([*(f"{step} {HAPPENED[cause]}" for step, cause in causes[:2]), *more])


def _they_have(jobs: Sequence[str], what: str) -> str:
    verb = "have" if len(jobs) > 1 else "has"
    return f"{listed(_named(jobs, 'job', 2))} {verb} {what}" if jobs else ""


def _named(names: Sequence[str], noun: str, most: int) -> list[str]:
    return list(names) if len(names) <= most else [counted(len(names), noun)]


def _counted(rows: pl.DataFrame, kind: str) -> list[str]:
    count = rows.filter(kind=kind).height
    return [counted(count, kind)] if count else []
