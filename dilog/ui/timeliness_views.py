"""The parts of the Timeliness page, and a job's schedule for its own page."""

import polars as pl

from dilog import ui
from dilog.charts.health_charts import MOST_LANES, punctuality, start_delays
from dilog.history import History
from dilog.model.schema import JOB
from dilog.ui.job_views import named
from dilog.ui.text import Part, Tone
from dilog.wording.display import workspace_text
from dilog.wording.words import counted, duration

_TONES: dict[str, Tone] = {
    **dict.fromkeys(("on time", "fresh", "met"), "good"),
    **dict.fromkeys(("overdue", "missed", "missed deadline", "stale", "never loaded"), "bad"),
    "late": "warning",
}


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


def lead(jobs: pl.DataFrame) -> None:
    """The answer in a sentence, and the headline figures."""
    overdue, scheduled = jobs.filter(verdict="overdue"), jobs.drop_nulls("schedule")
    missing = jobs.filter(pl.col("missed_runs") > 0, pl.col("verdict") != "overdue")
    parts: list[Part] = ["No job is overdue. "]
    if overdue.height:
        verb = "is" if overdue.height == 1 else "are"
        parts = [
            ui.strong(f"{counted(overdue.height, 'job')} {verb} overdue"),
            *named(overdue),
        ]
    elif scheduled.is_empty():
        parts = ["No job keeps a schedule yet. Learning one takes about a week of runs. "]
    elif (scheduled["verdict"] == "cannot tell").any():
        parts = ["No job is known to be overdue. "]
    if missing.height:
        parts += [
            f"{counted(missing.height, 'job')} missed a run in this period",
            *named(missing),
        ]
    if (broken := jobs.filter(pl.col("missed_deadlines") > 0)).height:
        count = counted(int(broken["missed_deadlines"].sum()), "missed deadline")
        parts += [ui.strong(f"{count} in this period"), *named(broken)]
    if (stopped := jobs.filter(verdict="stopped")).height:
        parts += [f"{counted(stopped.height, 'job')} stopped long ago", *named(stopped)]
    if (paused := jobs.filter(verdict="paused")).height:
        parts += [f"{counted(paused.height, 'job is', 'jobs are')} paused", *named(paused)]
    ui.lead(*parts)
    due, late, missed = (
        int(jobs[n].sum()) for n in ("expected_runs", "late_starts", "missed_runs")
    )
    on_time = (jobs["on_time_rate"] * jobs["expected_runs"]).sum()
    ui.figures(
        ui.Figure("On a schedule", f"{scheduled.height:,} of {jobs.height:,}"),
        ui.Figure("Started on time", f"{on_time / due:.1%}" if due else ""),
        ui.Figure("Late starts", f"{late:,}", href=ui.here(view="late")),
        ui.Figure("Missed runs", f"{missed:,}", href=ui.here(view="late")),
        ui.Figure("Overdue now", f"{overdue.height:,}"),
    )


def service_levels(history: History) -> None:
    """How often each promise was kept; nothing if none is declared."""
    levels = history.sla()
    if levels.is_empty():
        return
    ui.heading("Service levels")
    met, unknown = (levels.filter(verdict=verdict).height for verdict in ("met", "unknown"))
    period = ui.period_text() if history.filters.since else "in the last 100 days"
    ui.say(
        ui.strong(f"{met:,} of {counted(levels.height, 'promise')} met"),
        f" {period}",
        f"; {unknown:,} cannot be judged. " if unknown else ". ",
        ui.link("Each breach and its cause", ui.here(view="declared"))
        if levels["breaches"].sum()
        else None,
    )
    columns = ["job", "table", "workspace", "verdict", "target", "attainment", "breaches", "turns"]
    ui.table(
        levels,
        [*columns, "last_breach_at", "last_cause", "note"],
        key="sla",
        labels={"turns": "Times due"},
        cells=ui.badges("verdict", _TONES),
        links={"job": lambda row: ui.job_url(row) if row["system"] else None},
        page_size=8,
        download="service-levels",
    )


def schedules(history: History, jobs: pl.DataFrame) -> None:
    """Every expected run as a chart, then the jobs."""
    expected = history.expected_runs()
    if expected.height:
        ui.chart(punctuality(expected, ui.timezone()), "Each expected run of each job")
        if expected.n_unique(JOB) > MOST_LANES:
            ui.note(f"The chart has the {MOST_LANES} jobs with the most late and missed runs.")
    columns = ["job", "workspace", "verdict", "schedule", "last_run_at", "next_expected_at"]
    ui.table(
        jobs,
        [*columns, "overdue_s", "late_starts", "missed_runs", "missed_deadlines"],
        labels={"late_starts": "Late", "missed_runs": "Missed"},
        links={"next_expected_at": lambda row: None},
        cells=ui.badges("verdict", _TONES),
        download="schedules",
    )
    if jobs["schedule"].count():
        ui.note(f"Learnt schedules are worded in {ui.timezone()}.")


def late_runs(history: History) -> None:
    """The late starts and missed runs."""
    ui.table(
        history.expected_runs(odd=True),
        ["due_at", "job", "workspace", "outcome", "started_at", "delay_s"],
        cells=ui.badges("outcome", _TONES),
        download="late-runs",
        empty="No run was late or missed in this period.",
    )


def tables(history: History) -> None:
    """When each target table was last loaded."""
    columns = ["table", "verdict", "last_loaded_at", "age_s", "due_at", "reason", "max_age_s"]
    ui.table(
        history.freshness(),
        [*columns, "rows_written", "job", "workspace"],
        labels={"max_age_s": "Allowed age"},
        links={"due_at": lambda row: None},
        cells=ui.badges("verdict", _TONES),
        download="freshness",
        empty="No run names a target table.",
    )


def breaches(history: History) -> None:
    """What was declared and not kept."""
    ui.table(
        history.breaches(),
        ["broken_at", "job", "table", "workspace", "breach", "cause", "why", "detail"],
        download="breaches",
        empty="No deadline or limit was missed. Declare them in dilog.toml.",
    )


def job_cadence(own: History, workspace: str | None, job: str) -> None:
    """One job's schedule, and how it has kept to it."""
    is_it = (pl.col("job") == job) & pl.col("workspace").eq_missing(workspace)
    found = own.timeliness(ui.timezone()).filter(is_it)
    if found.is_empty():
        return
    row = found.row(0, named=True)
    ui.heading("Schedule")
    overdue = row["overdue_s"] and f"{duration(row['overdue_s'])}, since {ui.when(row['due_at'])}"
    zone = "" if row["cadence"] == "cron" else f" ({ui.timezone()}, learnt)"
    ui.fields(
        {
            "Now": ui.badge(row["verdict"], _TONES.get(row["verdict"], "quiet")),
            "Runs": row["schedule"] and row["schedule"] + zone,
            "Overdue": overdue or None,
            "Next expected": row["next_expected_at"] and ui.when(row["next_expected_at"]),
            "Next deadline": row["next_deadline_at"] and ui.when(row["next_deadline_at"]),
            "Late after": duration(row["grace_s"]),
            "Longest usual gap": duration(row["longest_gap_s"]),
        }
    )
    expected = own.expected_runs().filter(is_it)
    if expected.height > 1:
        ui.chart(
            start_delays(expected, ui.timezone()), "How long after it was due each run started"
        )
        ui.note("A start above the dashed line is late.")
    if (broken := own.breaches().filter(is_it)).height:
        ui.table(
            broken, ["broken_at", "breach", "cause", "why", "detail"], key="breaches", page_size=5
        )
