"""The parts of the Job page, and links to it."""

from collections.abc import Iterable

import polars as pl
import streamlit as st

from dilog import charts, ui
from dilog.history import NO_NAME, Filters, History, lookups
from dilog.model.schema import JOB
from dilog.ui.links import UUID
from dilog.ui.text import Part
from dilog.wording.display import readable
from dilog.wording.words import duration

_RUNS_DRAWN, _NAMED = 1000, 3


def named(rows: pl.DataFrame) -> list[Part]:
    """The jobs of some rows, to end a sentence: `: a, b, c and 2 more.`"""
    parts: list[Part] = []
    for row in rows.unique(JOB, maintain_order=True).head(_NAMED).to_dicts():
        parts += [", " if parts else ": ", ui.link(row["job"], ui.job_url(row))]
    more = rows.n_unique(JOB) - _NAMED
    return [*parts, f" and {more:,} more. " if more > 0 else ". "]


def naming_hint(jobs: Iterable[str]) -> None:
    """How to name those of these jobs that their logs know only by an id."""
    if ids := [job for job in jobs if UUID.fullmatch(job.lower())]:
        has = "One job has only an id" if len(ids) == 1 else f"{len(ids):,} jobs have only ids"
        entry = (ui.code(f'[jobs."{ids[0]}"]'), " with ", ui.code('name = "load_sales"'))
        ui.note(f"{has}: the log gives no name. To name one, add to dilog.toml ", *entry, ".")


def place_of(history: History, name: str) -> tuple[str, str | None]:
    """The system and workspace of the job in the URL. The page ends unless there is just one."""
    known, tool, workspace = history.find_jobs(name), ui.param("tool"), ui.param("in")
    known = known.filter(system=tool) if tool else known
    if workspace or (tool and known["workspace"].has_nulls()):
        known = known.filter(pl.col("workspace").eq_missing(workspace))
    if known.is_empty():
        message = f"There is no job named {name} here." if name else "No job is chosen."
        ui.empty(message, ui.link("See all jobs", ui.url("jobs")))
    if known.height > 1:
        ui.title(name)
        ui.lead(f"{known.height} jobs have this name. Choose one.")
        ui.table(known, ["job", "system", "workspace"])
        st.stop()
    return known["system"][0], known["workspace"][0]


def narrowed(history: History, system: str, workspace: str | None, name: str) -> History:
    """One job over the chosen period, whatever the other filters that the link has carried."""
    period, place = (history.filters.since, history.filters.until), (workspace or NO_NAME,)
    return history.with_filters(Filters(*period, job=(name,), system=(system,), workspace=place))


def heading(
    history: History, runs: pl.DataFrame, system: str, workspace: str | None, name: str
) -> None:
    """The job's name and where it runs, with links to the other views of it."""
    job = {"system": system, "workspace": workspace, "job": name}
    where = readable(pl.DataFrame([job], dict.fromkeys(job, pl.String))).row(0)[:2]
    st.set_page_config(page_title=f"{name} · dilog")
    ui.title(name)
    parts: list[Part] = [" · ".join(filter(None, where))]
    if owner := lookups.owner(history, job):
        parts.append(f" · owned by {owner}")
    for caller in runs["called_by"].drop_nulls().unique().sort().head(3):
        parts += [" · called by ", ui.link(caller, ui.job_url({**job, "job": caller}))]
    for section in ("drift", "schedule", "runs") if runs.height else ():
        parts += [" · ", ui.link(f"{section.capitalize()} ↓", f"{ui.here()}#{section}")]
    has_namesakes = history.find_jobs(name).filter(system=system).height > 1
    only = {**job, "workspace": workspace or (NO_NAME if has_namesakes else None)}
    for page in ("timeline", "logs"):
        parts += [
            " · ",
            ui.link(page.capitalize(), ui.url(page, **only, environment=None, owner=None)),
        ]
    ui.note(*parts)
    naming_hint([name])


def standing(history: History, runs: pl.DataFrame) -> None:
    """How the last run went, and the job's figures. `runs` are newest first."""
    job = lookups.job_totals(runs).row(0, named=True)
    last = runs.row(0, named=True)
    status = readable(
        runs.head(1).select("status", "provisional", "no_final_record", "steps_failed")
    )
    ui.lead(
        ui.link(f"The last run, on {ui.when(job['last_run_at'])}", ui.run_url(last)),
        ": ",
        ui.status(status["status"][0]),
    )
    rate = job["success_rate"]
    ui.figures(
        ui.Figure("Runs", f"{job['runs']:,}", ui.period_text()),
        ui.Figure(
            "Success rate",
            "" if rate is None else f"{rate:.1%}",
            f"{job['failed']:,} failed",
            "bad" if job["failed"] else None,
        ),
        ui.Figure(
            "Usual duration", duration(job["median_duration_s"]), "median of successful runs"
        ),
        ui.Figure(
            "95th percentile",
            duration(job["p95_duration_s"]) if job["runs"] >= 20 else "",
            "1 run in 20 is slower",
        ),
        ui.Figure("Usual rows", ui.rounded(job["median_rows_written"]), "written by a run"),
    )
    if job["successes_only"]:
        ui.note("Its log records only successes, so it has no success rate.")


def durations(runs: pl.DataFrame) -> None:
    """A chart of how long each run took. `runs` are newest first."""
    if not runs["duration_s"].count():
        return
    ui.chart(charts.durations(runs.head(_RUNS_DRAWN), ui.timezone()), "The duration of each run")
    if runs.height > _RUNS_DRAWN:
        ui.note(f"The chart shows the newest {_RUNS_DRAWN:,} runs.")


def steps(rows: pl.DataFrame) -> None:
    """The job's steps, with the one that the URL names marked."""
    if rows.is_empty():
        return
    ui.heading("Steps")
    columns = ["step", "kind", "items", "last_status", "runs", "failed", "median_duration_s"]
    ui.table(
        rows,
        [*columns, "time_rate", "median_rows_written"],
        key="steps",
        labels={"time_rate": "Share of step time"},
        links={"step": lambda row: ui.run_url(row, "last_run_id") + "#details"},
        is_marked=lambda row: row["step"] == ui.param("step"),
    )
