"""The parts of the Timeliness and Completeness pages, and a job's schedule for its own page."""

from dataclasses import replace

import polars as pl

from dilog import ui
from dilog.charts.health_charts import load_volumes, punctuality, start_delays
from dilog.history import History
from dilog.model.display import workspace_text
from dilog.model.schema import SERIES
from dilog.model.words import counted, duration
from dilog.ui.links import Row
from dilog.ui.tables import Cell
from dilog.ui.text import Tone

_TONES: dict[str, Tone] = {
    **dict.fromkeys(("on time", "fresh", "complete"), "good"),
    **dict.fromkeys(("overdue", "missed", "stale", "never loaded", "empty load"), "bad"),
    **dict.fromkeys(("late", "low volume", "rows lost", "null values"), "warning"),
}
_NAMED = 3


def _badges(column: str) -> dict[str, Cell]:
    return {column: lambda row: ui.badge(row[column], _TONES.get(row[column], "quiet"))}


def _job_links(rows: pl.DataFrame) -> list[ui.Html | str]:
    """`: a, b, c and 2 more.`"""
    parts: list[ui.Html | str] = []
    for row in rows.unique(SERIES[:3], maintain_order=True).head(_NAMED).to_dicts():
        parts += [", " if parts else ": ", ui.link(row["job"], ui.job_url(row))]
    more = rows.n_unique(SERIES[:3]) - _NAMED
    return [*parts, f" and {more:,} more. " if more > 0 else ". "]


def quiet_sources(history: History) -> None:
    """A notice of the workspaces whose logs have stopped."""
    quiet = history.activity().filter("is_quiet").with_columns(workspace_text(pl.col("workspace")))
    for row in quiet.head(5).to_dicts():
        ui.notice(
            f"No data from {row['workspace'] or row['system']} since "
            f"{ui.when(row['last_data_at'])}, so there is no telling whether its "
            f"{counted(row['jobs'], 'job')} ran.",
            tone="warning",
        )
    if quiet.height > 5:
        ui.note(f"{counted(quiet.height - 5, 'more workspace')} went quiet too.")


def timeliness_lead(jobs: pl.DataFrame) -> None:
    """The answer in a sentence, and the headline figures."""
    overdue, scheduled = jobs.filter(verdict="overdue"), jobs.drop_nulls("schedule")
    missing = jobs.filter(pl.col("missed_runs") > 0, pl.col("verdict") != "overdue")
    parts: list[ui.Html | str] = ["No job is overdue. "]
    if overdue.height:
        verb = "is" if overdue.height == 1 else "are"
        parts = [
            ui.strong(f"{counted(overdue.height, 'job')} {verb} overdue"),
            *_job_links(overdue),
        ]
    elif scheduled.is_empty():
        parts = ["No job keeps a schedule yet. Learning one takes about a week of runs. "]
    elif (scheduled["verdict"] == "cannot tell").any():
        parts = ["No job is known to be overdue. "]
    if missing.height:
        parts += [
            f"{counted(missing.height, 'job')} missed a run in this period",
            *_job_links(missing),
        ]
    ui.lead(*parts)
    due, late, missed = (
        int(jobs[n].sum()) for n in ("expected_runs", "late_starts", "missed_runs")
    )
    ui.figures(
        ui.Figure("On a schedule", f"{scheduled.height:,} of {jobs.height:,}"),
        ui.Figure("Started on time", f"{1 - (late + missed) / due:.1%}" if due else ""),
        ui.Figure("Late starts", f"{late:,}", href=ui.here(view="late")),
        ui.Figure("Missed runs", f"{missed:,}", href=ui.here(view="late")),
        ui.Figure("Overdue now", f"{overdue.height:,}"),
    )


def schedules(history: History, jobs: pl.DataFrame) -> None:
    """Every expected run as a chart, then the jobs."""
    expected = history.expected_runs()
    if expected.height:
        ui.chart(punctuality(expected, ui.timezone()), "Each expected run of each job")
    columns = ["job", "workspace", "verdict", "schedule", "last_run_at", "next_expected_at"]
    ui.table(
        jobs,
        [*columns, "overdue_s", "late_starts", "missed_runs"],
        labels={"late_starts": "Late", "missed_runs": "Missed"},
        links={"next_expected_at": lambda row: None},
        cells=_badges("verdict"),
        download="timeliness",
    )
    ui.note(f"Learnt schedules are worded in {history.settings.display_timezone}.")


def late_runs(history: History) -> None:
    """The late starts and missed runs."""
    ui.table(
        history.expected_runs(odd=True),
        ["due_at", "job", "workspace", "outcome", "started_at", "delay_s"],
        cells=_badges("outcome"),
        download="late-runs",
        empty="No run was late or missed in this period.",
    )


def tables(history: History) -> None:
    """When each target table was last loaded."""
    columns = ["table", "verdict", "last_loaded_at", "age_s", "usual_gap_s", "max_age_s"]
    ui.table(
        history.freshness(),
        [*columns, "rows_written", "job", "workspace"],
        labels={"usual_gap_s": "Usually every", "max_age_s": "Allowed age"},
        cells=_badges("verdict"),
        download="freshness",
        empty="No run names a target table.",
    )


def breaches(history: History) -> None:
    """What was declared and not kept."""
    ui.table(
        history.breaches(),
        ["broken_at", "job", "workspace", "breach", "detail"],
        download="breaches",
        empty="Nothing was broken. Declare deadlines, limits and dependencies in dilog.toml.",
    )


def job_cadence(history: History, system: str | None, workspace: str | None, job: str) -> None:
    """One job's schedule, and how it has kept to it."""
    own = history.with_filters(replace(history.filters, job=(job,), status=(), search=None))
    is_it = (pl.col("job") == job) & pl.col("workspace").eq_missing(workspace)
    is_it &= pl.col("system").eq_missing(system)
    found = own.timeliness().filter(is_it)
    if found.is_empty():
        return
    row = found.row(0, named=True)
    ui.heading("Schedule")
    overdue = row["overdue_s"] and f"{duration(row['overdue_s'])}, since {ui.when(row['due_at'])}"
    zone = "" if row["cadence"] == "cron" else f" ({history.settings.display_timezone}, learnt)"
    ui.fields(
        {
            "Now": _badges("verdict")["verdict"](row),
            "Runs": row["schedule"] and row["schedule"] + zone,
            "Overdue": overdue or None,
            "Next expected": row["next_expected_at"] and ui.when(row["next_expected_at"]),
            "Late after": duration(row["grace_s"]),
        }
    )
    expected = own.expected_runs().filter(is_it)
    if expected.height > 1:
        ui.chart(
            start_delays(expected, ui.timezone()), "How long after it was due each run started"
        )
    if (broken := own.breaches().filter(is_it)).height:
        ui.table(broken, ["broken_at", "breach", "detail"], key="breaches", page_size=5)


def completeness_lead(assets: pl.DataFrame, loops: pl.DataFrame) -> None:
    """The answer in a sentence, and the headline figures."""
    short, gaps = assets.filter(pl.col("verdict") != "complete"), loops.filter("is_latest")
    parts: list[ui.Html | str] = []
    if short.height:
        subject = f"The last load of {counted(short.height, 'asset')} fell short"
        parts += [ui.strong(subject), *_job_links(short)]
    if gaps.height:
        parts += [ui.strong(f"{counted(gaps.height, 'loop')} left out items"), *_job_links(gaps)]
    ui.lead(*(parts or [f"The last load of each of {counted(assets.height, 'asset')} was whole."]))

    def summed(column: str) -> str:
        return ui.rounded(float(assets[column].sum())) if assets[column].count() else ""

    ui.figures(
        ui.Figure("Loads", summed("loads")),
        ui.Figure("Fell short", summed("short_loads")),
        ui.Figure("Loops with gaps", f"{loops.height:,}"),
        ui.Figure("Rows written", summed("rows_written")),
        ui.Figure("Rows rejected", summed("rows_rejected")),
    )


def _asset_key(row: Row) -> str:
    return "|".join(row[name] or "" for name in SERIES)


def asset_volumes(history: History, assets: pl.DataFrame) -> None:
    """The loads of the chosen asset, by default the worst, then all assets."""
    key = pl.concat_str([pl.col(name).fill_null("") for name in SERIES], separator="|")
    chosen = (
        assets.filter(key == (ui.param("asset") or "")).vstack(assets.head(1)).row(0, named=True)
    )
    names = dict.fromkeys(
        chosen[name] for name in ("job", "step", "target", "item") if chosen[name]
    )
    ui.heading(" · ".join(names))
    own = history.with_filters(replace(history.filters, job=(chosen["job"],)))
    loads = own.loads().filter(key == _asset_key(chosen))
    ui.chart(load_volumes(loads, ui.timezone()), "The rows of each load")
    ui.note(
        "The grey line is the usual volume for that time of the week. Choose another asset below."
    )
    shown = assets.with_columns(asset=pl.coalesce("target", "item", "step", "job"))
    columns = ["asset", "job", "workspace", "verdict", "last_rows", "usual_rows", "short_loads"]
    shares = {
        f"{name}_rate": name.capitalize() for name in ("written", "rejected", "null", "transformed")
    }
    ui.table(
        shown,
        [*columns, *shares],
        labels=shares
        | {
            "verdict": "Last load",
            "last_rows": "Rows",
            "usual_rows": "Usual",
            "short_loads": "Fell short",
        },
        links={"asset": lambda row: ui.here(asset=_asset_key(row))},
        cells=_badges("verdict"),
        is_marked=lambda row: _asset_key(row) == _asset_key(chosen),
        download="completeness",
    )


def shortfalls(history: History, loops: pl.DataFrame) -> None:
    """The loops that left out items and the loads that fell short, if there are any."""
    if loops.height:
        ui.heading("Missing from a loop")
        columns = ["started_at", "job", "step", "detail"]
        ui.table(loops, columns, key="loops", page_size=5, download="missing-items")
    if (short := history.loads(short=True)).height:
        ui.heading("Loads that fell short")
        columns = ["loaded_at", "job", "step", "item", "verdict", "detail"]
        ui.table(
            short,
            columns,
            key="short",
            cells=_badges("verdict"),
            page_size=5,
            download="short-loads",
        )
