"""The views of the Failures page, and the causes on a job's page."""

import polars as pl
import streamlit as st

from dilog import ui
from dilog.charts.consumption_charts import ranked_bars
from dilog.charts.failure_charts import cause_timeline, failures_by_hour
from dilog.charts.theme import STATUS_COLOURS
from dilog.history import History
from dilog.history.failures import (
    BREAKDOWNS,
    BY_RERUN,
    BY_RETRY,
    RETIRED,
    STILL_FAILING,
    pipelines_in_words,
)
from dilog.model.schema import JOB
from dilog.ui.links import Row
from dilog.ui.tables import Cell
from dilog.ui.text import Part, Tone
from dilog.wording.words import counted, duration

_NOTHING = "Nothing failed in this period."
_LANES, _BARS = 12, 15
_TONES: dict[str, Tone] = {
    **dict.fromkeys(("new", "rising", "growing", STILL_FAILING), "bad"),
    **dict.fromkeys(("falling", "shrinking", BY_RETRY, BY_RERUN), "good"),
}
_LABELS = {
    "lost_s": "Time lost",
    "recover_s": "Time to recover",
    "median_recover_s": "Median time to recover",
    "job_names": "Jobs",
    "jobs": "Jobs hit",
    "affected": "Runs hit",
    "jobs_still_failing": "Not recovered",
}


def cause_url(cause_id: str) -> str:
    """A link to one cause."""
    return ui.url("failures", cause=cause_id)


def _badges(rows: pl.DataFrame, *columns: str) -> dict[str, Cell]:
    """An empty column gets none, so that the table leaves it out."""
    filled = (name for name in columns if name in rows and rows[name].count())
    return {name: ui.badges(name, _TONES)[name] for name in filled}


def _to_cause(row: Row) -> str | None:
    return cause_url(row["cause_id"]) if row["cause_id"] else None


def _table(
    rows: pl.DataFrame, columns: list[str], key: str, *, empty: str = _NOTHING, page_size: int = 25
) -> None:
    """Causes link to their own page, and a count of failed runs to the last failed step."""
    ui.table(
        rows,
        columns,
        key=key,
        labels=_LABELS,
        links={
            **dict.fromkeys(("cause", "commonest_cause", "error"), _to_cause),
            "first_failed_at": lambda row: ui.run_url(row, "first_run_id"),
            "failed_runs": lambda row: ui.run_url(row, "failed_run_id"),
        },
        cells=_badges(rows, "trend", "outcome"),
        download=key,
        empty=empty,
        page_size=page_size,
    )


def _timeline(history: History, causes: pl.DataFrame, cause: str | None = None) -> None:
    failures = history.failures(each=True, cause=cause)
    # Up to the present, so that a cause that has stopped looks it.
    end = min(history.filters.until or history.now, history.now)
    start = history.filters.since or failures.select(pl.col("failed_at").min()).item()
    if start is None or failures.is_empty():
        return
    drawn = cause_timeline(
        causes.head(_LANES), failures, ui.timezone(), window=(start, end), link=cause_url
    )
    ui.chart(drawn, "When the failures of each cause happened")


def with_status(history: History, status: str) -> int:
    """How many runs that match have this status."""
    return int(history.filter(status=status).runs(lazy=True).select(pl.len()).collect().item())


def beside_failures(history: History, cancelled: int, unknown: int) -> list[Part]:
    """Sentences on what neither counts as failing nor went well."""
    retired = history.outcomes().filter(state=RETIRED).n_unique(JOB)
    sentences = (
        (retired, f"{counted(retired, 'retired job')} never recovered", ui.here(view="outcomes")),
        (
            cancelled,
            f"{counted(cancelled, 'run was', 'runs were')} cancelled",
            ui.here(view="cancelled"),
        ),
        (
            unknown,
            f"The outcome of {counted(unknown, 'run')} is not known",
            ui.url("runs", status="unknown"),
        ),
    )
    return [
        part for count, said, href in sentences if count for part in (" ", ui.link(said, href), ".")
    ]


def causes(history: History, found: pl.DataFrame) -> None:
    """When each cause struck, and the table of causes."""
    _timeline(history, found)
    columns = ["cause", "code", "failures", "jobs", "still_failing", "trend", "lost_s", "last_at"]
    _table(found, columns, "causes")
    ui.note(
        "New, rising and unresolved causes come first. A * stands for whatever differs. "
        "A step counts even if a retry or its job succeeded, so failures can outnumber failed runs."
    )


def each(history: History, cause: str | None = None) -> None:
    """Every failure, newest first. Its time and step lead to the step in its run."""
    columns = ["failed_at", "job", "step", "item", "outcome", "error_message" if cause else "error"]
    _table(history.failures(each=True, cause=cause), columns, "failures")


def breakdown(history: History, cause: str | None = None) -> None:
    """Failures by job, step, item, code, field or hour."""
    options = {name: f"By {name}" for name in ("job", "step", "item", "code", "field", "hour")}
    by = ui.choice("Group by", "by", options)
    rows = history.failures(by=by, cause=cause, timezone=ui.timezone())
    names = [name for name in reversed(BREAKDOWNS[by]) if name != "system"]
    if by == "hour":
        ui.chart(failures_by_hour(rows, ui.timezone()), "Failures by hour of the day")
    elif rows["failures"].n_unique() > 1:
        bars = ranked_bars(rows.head(_BARS), "failures", names, STATUS_COLOURS["failed"])
        ui.chart(bars, f"Failures by {by}")
    if by in ("code", "field"):
        rows = rows.with_columns(pl.col(by).fill_null(f"(no {by})"))
    figures = ["failures", "still_failing", "lost_s", "last_at"]
    columns = [*names, *figures, *(() if cause else ("causes", "commonest_cause"))]
    _table(rows, columns, f"by-{by}")


def outcomes(history: History) -> None:
    """The jobs that failed, and what became of them."""
    ui.say(pipelines_in_words(history))
    columns = ["job", "item", "workspace", "outcome", "failed_runs", "first_failed_at", "recover_s"]
    _table(
        history.outcomes(),
        [*columns, "error"],
        "outcomes",
        empty="No job failed in this period.",
    )
    ui.note("Each job's latest outage. Time to recover runs from first failure to next success.")


def bursts(history: History, found: pl.DataFrame) -> None:
    """The bursts, and the failures of the chosen one."""
    ui.note("In a burst, three or more jobs begin to fail together, far more than is usual.")
    if found.is_empty():
        ui.say("There was none in this period.")
        return
    chosen = (
        ui.param("burst") if ui.param("burst") in set(found["burst_id"]) else found["burst_id"][0]
    )
    ui.table(
        found,
        ["started_at", "jobs", "failures", "jobs_still_failing", "recovered_at", "code", "cause"],
        key="bursts",
        labels=_LABELS,
        links={"started_at": lambda row: ui.here(burst=row["burst_id"]), "cause": _to_cause},
        is_marked=lambda row: found.height > 1 and row["burst_id"] == chosen,
        page_size=10,
    )
    members = history.failures(each=True).filter(burst_id=chosen).reverse()
    ui.heading("The burst of ", ui.when(found.filter(burst_id=chosen)["started_at"][0]))
    _table(
        members, ["failed_at", "job", "workspace", "step", "outcome", "recover_s", "error"], "burst"
    )


def cancelled(history: History) -> None:
    """The runs that were cut short, newest first."""
    ui.table(
        history.filter(status="cancelled").runs(lazy=True),
        ["started_at", "job", "workspace", "source_status", "duration_s", "error_message"],
        key="cancelled",
        labels={"source_status": "The tool's status"},
        download="cancelled-runs",
        empty="No run was cancelled in this period.",
    )
    ui.note("A run that was cancelled or killed is no failure, and has delivered nothing either.")


def trouble(found: pl.DataFrame) -> None:
    """What a list of failed runs does not show."""

    def kind(row: Row) -> Part:
        return ui.badge(row["trouble"], "warning" if row["is_current"] else "quiet")

    ui.table(
        found,
        ["trouble", "job", "step", "detail", "trend", "last_at", "error"],
        key="trouble",
        links={"error": _to_cause},
        cells={"trouble": kind, **_badges(found, "trend")},
        download="trouble",
        empty="No retries, no successes over failed steps, and no lost or overlong runs.",
    )
    if found.height:
        ui.note("What is going on now comes first, in colour.")


def one_cause(history: History, cause_id: str) -> None:
    """All about one cause."""
    found = history.failures(cause=cause_id)
    ui.note(ui.link("All failures", ui.url("failures")))
    if found.is_empty():
        ui.empty("This cause made nothing fail in this period.")
    cause = found.row(0, named=True)
    trend = cause["trend"] and ui.badge(cause["trend"], _TONES.get(cause["trend"], "quiet"))
    ui.title(cause["code"] or "Cause", " ", trend)
    ui.lead(cause["cause"])
    ui.figures(
        ui.Figure("Failures", f"{cause['failures']:,}", f"in {counted(cause['jobs'], 'job')}"),
        ui.Figure("Still failing", f"{cause['still_failing']:,}"),
        ui.Figure("Time lost", duration(cause["lost_s"])),
        ui.Figure("Median time to recover", duration(cause["median_recover_s"])),
    )
    ui.fields(
        {
            "First seen": ui.when(cause["first_at"]) if cause["first_at"] else None,
            "Last seen": ui.link(ui.when(cause["last_at"]), ui.run_url(cause))
            if cause["last_at"]
            else None,
            "Id": ui.code(cause["cause_id"]),
        }
    )
    if cause["example"]:
        st.code(
            cause["example"],
            language=None,
            wrap_lines=True,
            height=240 if len(cause["example"]) > 900 else "content",
        )
    _timeline(history, found, cause["cause_id"])
    ui.heading("Where it happens")
    breakdown(history, cause["cause_id"])
    ui.heading("Each failure")
    each(history, cause["cause_id"])


def job_causes(own: History) -> None:
    """Why one job fails, and its hidden trouble. Shows nothing if there is neither."""
    if (found := own.failures()).height:
        ui.heading("Why it fails")
        columns = ["cause", "code", "failures", "still_failing", "lost_s", "last_at"]
        _table(found, columns, "causes", page_size=10)
    if (hidden := own.trouble()).height:
        ui.heading("Hidden trouble")
        trouble(hidden)
